"""Pineda's rule: relax to a fixed point, then relax the errors through the same connections backwards."""

import numpy as np

from sinapsa.compute.arrays import Array, Indices
from sinapsa.compute.jit import compiled, inline
from sinapsa.compute.lanes import LANES
from sinapsa.compute.simd import load, store, total
from sinapsa.compute.threads import for_rows
from sinapsa.estimators.rows import Examples
from sinapsa.optimize import Problem
from sinapsa.recurrent.circuit import Circuit
from sinapsa.recurrent.layer import Layer, combine, like, squash

GAIN = 0.9
"""The most that is left of a disturbance after one pass round the loop."""
_SETTLED = 1e-12
_MOST_PASSES = 300  # GAIN ** 300 is 2e-14


@inline
def _replaced(old: Array, new: Array) -> bool:
    """Copy `new` over `old`, and say whether that changed nothing that matters."""
    change = size = 0.0
    for at in range(0, new.shape[1], LANES):
        change += total(abs(load(new, at) - load(old, at)))
        size += total(abs(load(new, at)))
        store(old, at, load(new, at))
    return change <= _SETTLED * size


@compiled
def _relax(layer: Layer, inputs: Array, signals: Array, deltas: Array) -> None:
    """Each row's signals [x, 1, h] at h = f(signals @ hidden); and for as many outputs as `deltas` has room,
    the output's derivative by the units' sums, which solves delta = f' (readout + U delta)."""
    hidden, readout, direct, backward, forms, _, _, _ = layer
    units, fed, width = len(backward), direct.shape[1], hidden.shape[1]
    old, new, slopes = like(hidden, 1), like(hidden, 1), like(hidden, 1)
    for row in range(len(inputs)):
        for i in range(fed - 1):
            signals[row, i] = inputs[row, i]
        signals[row, fed - 1] = 1.0
        old[:] = 0.0
        for _ in range(_MOST_PASSES):
            for j in range(units):
                signals[row, fed + j] = old[0, j]
            combine(signals, row, hidden, new, 0)
            squash(forms, 0, new, new, slopes, 0, width)
            if _replaced(old, new):
                break
        for o in range(deltas.shape[1]):
            old[:] = 0.0
            for _ in range(_MOST_PASSES):
                combine(old, 0, backward, new, 0)
                for at in range(0, width, LANES):
                    store(new, at, (load(new, at) + load(readout, o * width + at)) * load(slopes, at))
                if _replaced(old, new):
                    break
            for j in range(units):
                deltas[row, o, j] = old[0, j]


def settle(layer: Layer, inputs: Array, derivatives: bool) -> tuple[Array, Array, Array]:
    """Outputs (rows, outputs), signals (rows, inputs + 1 + units), and deltas (rows, outputs or 0, units)."""
    (outputs, fed), units = layer.direct.shape, len(layer.backward)
    signals = np.empty((len(inputs), fed + units))
    deltas = np.empty((len(inputs), outputs if derivatives else 0, units))
    work = (2000 + 2 * layer.hidden.size) * (1 + deltas.shape[1])
    for_rows(lambda rows: _relax(layer, inputs[rows], signals[rows], deltas[rows]), len(inputs), work)
    return signals @ np.hstack([layer.direct, layer.readout[:, :units]]).T, signals, deltas


class FixedPointError(Problem):
    """Half the weighted mean, over rows and outputs, of the squared error at the fixed point."""

    def __init__(self, circuit: Circuit, examples: Examples) -> None:
        self.circuit, self.inputs, self.targets = (
            circuit,
            np.ascontiguousarray(examples.inputs),
            examples.targets,
        )
        self.roots = np.sqrt(examples.importance / examples.importance.mean() / circuit.outputs)[:, None]
        self.rows, self.residuals_per_row = len(examples), circuit.outputs

    def error(self, weights: Array) -> float:
        values = settle(self.circuit.layer(weights), self.inputs, derivatives=False)[0]
        return 0.5 * float((((values - self.targets) * self.roots) ** 2).sum()) / self.rows

    def error_and_gradient(self, weights: Array, batch: Indices | None = None) -> tuple[float, Array]:
        rows, fed = slice(None) if batch is None else batch, self.circuit.fed
        values, signals, deltas = settle(self.circuit.layer(weights), self.inputs[rows], derivatives=True)
        misfit = values - self.targets[rows]
        errors = misfit * self.roots[rows] ** 2 / len(misfit)
        by_hidden = signals.T @ np.einsum("ro,roj->rj", errors, deltas)
        parts = by_hidden, errors.T @ signals[:, fed:], errors.T @ signals[:, :fed]
        return 0.5 * float((errors * misfit).sum()), np.concatenate(parts, axis=None)

    def linearize(self, weights: Array, rows: slice) -> tuple[Array, Array]:
        values, signals, deltas = settle(self.circuit.layer(weights), self.inputs[rows], derivatives=True)
        roots, fed, own = self.roots[rows], self.circuit.fed, np.eye(self.circuit.outputs)
        signals *= roots
        parts = [np.einsum("rs,roj->rosj", signals, deltas)]
        parts += [np.einsum("op,rs->rops", own, part) for part in (signals[:, fed:], signals[:, :fed])]
        jacobian = np.hstack([part.reshape(values.size, -1) for part in parts])
        return jacobian.T, ((values - self.targets[rows]) * roots).ravel()
