"""A network and its examples, as the problem that a rule solves."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import softmax

from sinapsa.compute.arrays import Array, Indices, check_shape
from sinapsa.compute.gpu.devices import on_gpu, to_device
from sinapsa.compute.lanes import LANES
from sinapsa.compute.threads import for_rows
from sinapsa.estimators.rows import Examples
from sinapsa.optimize.problem import BatchGradient, Problem
from sinapsa.perceptrons import errors, online, passes
from sinapsa.perceptrons.errors import Loss
from sinapsa.perceptrons.layout import FAN_IN, FAN_OUT, SOURCE, TARGET, Layout
from sinapsa.perceptrons.partner import with_partner

_FEW_UNITS = 4
_WORTH_THREADS = 1e6
_WORTH_A_PARTNER = 1.5e5, 4e6


class Objective(Problem):
    """The weighted mean error of a network."""

    def __init__(self, layout: Layout, examples: Examples, loss: Loss, decay: float = 0.0) -> None:
        self.layout, self.rows, self.decay = layout, len(examples), float(decay)
        check_shape("inputs", examples.inputs, self.rows, layout.sizes[0])
        check_shape("targets", examples.targets, self.rows, layout.sizes[-1])
        check_shape("importance", examples.importance, self.rows)
        self.inputs = np.require(examples.inputs, requirements=["C", "W"])
        self.targets = np.require(examples.targets, requirements=["C", "W"])
        self.importance = examples.importance / examples.importance.mean()
        self.output = layout.activations[-1]
        self.kind = loss.kind(self.output)
        self.residuals_per_row = layout.sizes[-1]
        self.is_likelihood = loss.name == "entropic" and bool(np.isin(self.targets, (-1, 0, 1)).all())
        self.anneals, self.input_noise = loss.anneals, loss.input_noise
        self._gamma, self._examples = 1.0, (self.inputs, self.targets, self.importance)
        self._unscaled = np.zeros(layout.sizes[0]), np.ones(layout.sizes[0])
        self._all_rows, self._work = np.arange(self.rows), passes.workspace(layout.by_pack)

    def anneal(self, progress: float, rng: np.random.Generator) -> None:
        self._gamma = progress
        if self.input_noise:
            noise = (1 - progress) * self.input_noise * rng.standard_normal(self.inputs.shape)
            self._examples = self.inputs + noise, self.targets, self.importance

    def _network(self, weights: Array, work: tuple[Array, ...]) -> tuple[Any, ...]:
        if len(weights) != self.layout.weight_count:
            raise ValueError(f"The network has {self.layout.weight_count} weights, not {len(weights)}.")
        return self.layout.by_pack, self.layout.forms, weights, work

    def _sweep(
        self, weights: Array, examples: tuple[Array, ...], order: Indices, size: int
    ) -> tuple[float, Array]:
        """The mean error, and a gradient of `size` numbers: all the weights', or none."""
        cost, whole = self.layout.work_per_row * (3 if size else 1), len(order)

        def add(rows: Indices, work: tuple[Array, ...]) -> tuple[float, Array]:
            network, gradient = self._network(weights, work), np.zeros(size)
            error = passes.summed_error(*network, examples, self.kind, self._gamma, rows, whole, gradient)
            return error / whole, gradient

        if whole * cost < _WORTH_THREADS:
            return add(order, self._work)
        parts = for_rows(lambda rows: add(order[rows], passes.workspace(self.layout.by_pack)), whole, cost)
        return sum(error for error, _ in parts), np.sum([gradient for _, gradient in parts], axis=0)

    def error(self, weights: Array) -> float:
        return self._sweep(weights, self._examples, self._all_rows, 0)[0]

    def error_and_gradient(self, weights: Array, batch: Indices | None = None) -> tuple[float, Array]:
        return self._sweep(weights, self._examples, self._all_rows if batch is None else batch, len(weights))

    def in_batches(self, weights: Array, size: int, walk: Callable[[BatchGradient], float]) -> float:
        least, most = _WORTH_A_PARTNER
        # The weights and the gradient cross between the processors, which a few rows do not repay.
        if 4 * LANES <= size <= self.rows / 8 and least < 3 * size * self.layout.work_per_row < most:
            task = self._examples, self.kind, self._gamma
            return with_partner(walk, self._network(weights, self._work), task, size)
        return super().in_batches(weights, size, walk)

    def online_epoch(
        self, weights: Array, velocity: Array, order: Indices, rate: float, momentum: float
    ) -> float:
        layout, settings = self.layout, (rate, momentum, self.decay)
        if len(layout.sizes) == 2 and layout.sizes[1] <= _FEW_UNITS and not (momentum or self.decay):
            matrix, task = weights.reshape(-1, layout.sizes[1]), (self._examples, self.kind, self._gamma)
            by_unit = matrix[:-1].T.copy()
            error = online.delta_epoch(layout.forms, by_unit, matrix[-1], self._work, task, order, rate)
            matrix[:-1] = by_unit.T
            return error / len(order)
        padded, moving = layout.padded(weights), layout.padded(velocity)
        network = layout.by_row, layout.forms, padded, passes.workspace(layout.by_row)
        error = online.online_epoch(*network, self._examples, self.kind, self._gamma, order, moving, settings)
        weights[:], velocity[:] = padded[layout.places], moving[layout.places]
        return error / len(order)

    def _sums(self, weights: Array, X: Array, work: tuple[Array, ...]) -> Array:
        sums = np.empty((len(X), self.residuals_per_row))
        passes.output_sums(*self._network(weights, work), X, *self._unscaled, sums)
        return sums

    def _seeds_and_residuals(
        self, weights: Array, rows: slice, work: tuple[Array, ...]
    ) -> tuple[Array, Array]:
        sums, roots = self._sums(weights, self.inputs[rows], work), np.sqrt(self.importance[rows, None])
        seeds, residuals = errors.gauss_newton(self.kind, self.output, sums, self.targets[rows])
        return seeds * roots[:, None], residuals * roots

    def linearize(self, weights: Array, rows: slice) -> tuple[Array, Array]:
        if on_gpu():
            # The factors are small, so they make the journey and J is multiplied out there.
            layers, residuals = self._factors(weights, rows)
            products = [to_device(signals)[:, None] * to_device(deltas) for signals, deltas in layers]
            return np.concatenate([part.reshape(-1, len(residuals)) for part in products]), residuals
        work = passes.workspace(self.layout.by_pack)  # its own, since several threads call this
        seeds, residuals = self._seeds_and_residuals(weights, rows, work)
        packs = -(-len(seeds) // LANES)
        jacobian = np.empty((len(weights), packs, self.residuals_per_row, LANES))
        passes.derivatives(*self._network(weights, work), self.inputs[rows], seeds, False, jacobian)
        padded = np.zeros((packs * LANES, self.residuals_per_row))
        padded[: len(seeds)] = residuals
        return jacobian.reshape(len(weights), -1), padded.reshape(packs, LANES, -1).transpose(0, 2, 1).ravel()

    def factors(self, weights: Array) -> tuple[list[tuple[Array, Array]], Array]:
        return self._factors(weights, slice(None))

    def _factors(self, weights: Array, rows: slice) -> tuple[list[tuple[Array, Array]], Array]:
        (seeds, residuals), table = self._seeds_and_residuals(weights, rows, self._work), self.layout.by_pack
        by_unit = passes.deltas_and_values(table, self.layout.forms, weights, self.inputs[rows], seeds)
        deltas, values = (np.ascontiguousarray(part).reshape(len(part), -1) for part in by_unit)
        layers = [
            (
                values[layer[SOURCE] // LANES :][: layer[FAN_IN] + 1],
                deltas[layer[TARGET] // LANES :][: layer[FAN_OUT]],
            )
            for layer in table
        ]
        return layers, residuals.ravel()

    def sums(self, weights: Array) -> Array:
        return self._sums(weights, self.inputs, self._work)

    def outputs(self, weights: Array) -> Array:
        sums = self.sums(weights)
        return softmax(sums, axis=1) if self.kind == errors.SOFTMAX else self.output(sums)

    def pulled_back(self, weights: Array) -> Callable[[Array], Array]:
        def gradient(trial: Array) -> Array:
            # Moving the targets by as much as the outputs would move leaves the trial's residuals.
            examples = self.inputs, raised - self.outputs(trial), self.importance
            return self._sweep(weights, examples, self._all_rows, len(weights))[1]

        raised = self.targets + self.outputs(weights)
        return gradient
