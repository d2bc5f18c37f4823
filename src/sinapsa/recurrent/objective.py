"""The error of a recurrent network on sequences, as a problem for the training rules."""

import threading
from collections.abc import Callable

import numpy as np

from sinapsa.compute.arrays import Array, Indices
from sinapsa.compute.lanes import LANES
from sinapsa.compute.memory import require_memory
from sinapsa.compute.simd import aligned_zeros
from sinapsa.compute.threads import for_rows
from sinapsa.optimize import Problem
from sinapsa.recurrent import unfolding
from sinapsa.recurrent.circuit import Circuit
from sinapsa.recurrent.layer import Layer


def whole(edges: Indices) -> Indices:
    """Each sequence as one piece."""
    return np.column_stack([edges[:-1], edges[:-1], edges[1:]])


def _work(layer: Layer, pieces: Indices) -> float:
    """Of running the mean piece, in the units of `compute.threads`."""
    return float((pieces[:, 2] - pieces[:, 0]).sum()) / len(pieces) * (100 + layer.hidden.size / 8)


def outputs(layer: Layer, inputs: Array, edges: Indices, free: int = 0) -> Array:
    """(all steps, outputs). The last `free` inputs of each sequence are overwritten with forecasts."""
    out, pieces = np.empty((len(inputs), len(layer.readout))), whole(edges)
    for_rows(
        lambda some: unfolding.run(layer, inputs, pieces[some], free, out), len(pieces), _work(layer, pieces)
    )
    return out


class SequenceError(Problem):
    """Half the mean square over the targets that are not NaN. Each of them is a row."""

    def __init__(self, circuit: Circuit, inputs: Array, targets: Array, edges: Indices) -> None:
        self.circuit, self.inputs, self.targets, self.edges = circuit, inputs, targets, edges
        self.scored = np.flatnonzero(~np.isnan(targets))
        self.rows = len(self.scored)
        self._out, self._lock = np.empty_like(targets), threading.Lock()
        self._linearized_at: Array | None = None
        self._jacobian = np.empty((0, 0))
        self._kept = threading.local()

    def _history(self, layer: Layer, pieces: Indices) -> unfolding.History:
        """Each thread keeps its own between calls: fresh memory costs as much as the arithmetic."""
        steps, (signals, width) = int((pieces[:, 2] - pieces[:, 0]).max()) + 1, layer.hidden.shape
        if getattr(self._kept, "steps", 0) < steps:
            job = f"Going back through {steps - 1:,} steps"
            require_memory(
                8.0 * steps * (signals + 2 * width), job, "Use solver='adam', with a short window."
            )
            self._kept.history = tuple(aligned_zeros(steps, size) for size in (signals, width, width))
            self._kept.steps = steps
        return self._kept.history

    def _residuals(self, out: Array) -> Array:
        return (out - self.targets).ravel()[self.scored]

    def residuals(self, weights: Array) -> Array:
        return self._residuals(outputs(self.circuit.layer(weights), self.inputs, self.edges))

    def error(self, weights: Array) -> float:
        return 0.5 * float(np.mean(self.residuals(weights) ** 2))

    def error_and_gradient(self, weights: Array, batch: Indices | None = None) -> tuple[float, Array]:
        return self._over(weights, whole(self.edges), self.rows)

    def _over(self, weights: Array, pieces: Indices, count: float) -> tuple[float, Array]:
        layer, units = self.circuit.layer(weights), self.circuit.units

        def share(some: slice) -> Array:
            hidden, readout, direct = parts = tuple(aligned_zeros(*matrix.shape) for matrix in layer[:3])
            data = self.inputs, self.targets, pieces[some], self._history(layer, pieces[some])
            error = unfolding.through_time(layer, *data, self._out, parts)
            return np.concatenate([[error], hidden[:, :units], readout[:, :units], direct], axis=None)

        sums = np.sum(for_rows(share, len(pieces), 2 * _work(layer, pieces)), axis=0) / count
        return float(sums[0]), sums[1:]

    def _linearized(self, weights: Array) -> tuple[Array, Array]:
        """A step's derivatives need all earlier ones, so they are found together and handed out in blocks."""
        with self._lock:
            if self._linearized_at is None:
                width = -(-len(weights) // LANES) * LANES
                needed = 8.0 * self.rows * width
                require_memory(needed, "The Jacobian of these sequences", "Use solver='adam'.")
                self._jacobian = aligned_zeros(self.rows, width)
            if self._linearized_at is None or not np.array_equal(weights, self._linearized_at):
                layer, pieces = self.circuit.layer(weights), whole(self.edges)
                data = self.inputs, self.targets, pieces, self._history(layer, pieces)
                unfolding.sensitivities(layer, *data, self._out, self._jacobian)
                self._linearized_at, self._misfit = weights.copy(), self._residuals(self._out)
            return self._jacobian[:, : len(weights)].T, self._misfit

    def linearize(self, weights: Array, rows: slice) -> tuple[Array, Array]:
        jacobian, residuals = self._linearized(weights)
        return jacobian[:, rows], residuals[rows]

    def pulled_back(self, weights: Array) -> Callable[[Array], Array]:
        jacobian = self._linearized(weights)[0]
        return lambda trial: jacobian @ self.residuals(trial) / self.rows


class TruncatedError(SequenceError):
    """The same error for rules that step after every few rows. Here a row is a window of steps, which the
    network enters from rest a window earlier; so the gradient reaches back one to two windows."""

    def __init__(self, circuit: Circuit, inputs: Array, targets: Array, edges: Indices, window: int) -> None:
        super().__init__(circuit, inputs, targets, edges)
        steps = np.unique(self.scored // circuit.outputs)
        origins = edges[np.searchsorted(edges, steps, side="right") - 1]
        firsts = origins + (steps - origins) // window * window
        last = np.r_[firsts[1:] != firsts[:-1], True]
        self.pieces = np.column_stack([np.maximum(firsts - window, origins), firsts, steps + 1])[last]
        self.rows = len(self.pieces)

    def error_and_gradient(self, weights: Array, batch: Indices | None = None) -> tuple[float, Array]:
        pieces = self.pieces if batch is None else self.pieces[batch]
        return self._over(weights, pieces, len(self.scored) * len(pieces) / self.rows)
