"""The coordinates in which a rule moves a network's weights, and in which the penalty measures them."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from sklearn.linear_model import RidgeCV

from sinapsa.compute.arrays import Array, Indices
from sinapsa.optimize import Problem
from sinapsa.recurrent.circuit import Circuit

_BASELINE_ENTRIES = 10**6


@dataclass(frozen=True)
class Coordinates:
    """The output weights are `baseline` plus `scale` times the free ones, so a penalty pulls the network
    towards a linear model, and not towards a constant.

    With a `gain`, the feedback matrix is U = A (I + A'A / 4r^2)^-1 for a free A. No singular value of U
    exceeds r = gain / the steepest slope, so a pass round the loop leaves at most `gain` of a disturbance.
    """

    circuit: Circuit
    gain: float | None = None
    baseline: Array | float = 0.0
    scale: float = 1.0

    @property
    def _loop(self) -> slice:
        (signals, units), fed = self.circuit.shapes[0], self.circuit.fed
        return slice(fed * units, signals * units)

    def _shrinking(self, free: Array, gain: float) -> tuple[Array, Array]:
        """A / 2r, and the inverse in the formula."""
        units = self.circuit.units
        reduced = free[self._loop].reshape(units, units) * (self.circuit.steepest / (2 * gain))
        return reduced, np.linalg.inv(np.eye(units) + reduced.T @ reduced).astype(float)

    def weights(self, free: Array) -> Array:
        weights = free.copy()
        weights[self._loop.stop :] *= self.scale
        hidden, _, direct = self.circuit.matrices(weights)
        direct += self.baseline
        if self.gain:
            hidden[self.circuit.fed :] @= self._shrinking(free, self.gain)[1]
        return weights

    def chain(self, free: Array, slopes: Array) -> Array:
        """Turn derivatives by the weights, (..., weights), into derivatives by the free ones."""
        slopes = np.array(slopes, order="C")
        slopes[..., self._loop.stop :] *= self.scale
        if self.gain:
            reduced, inverse = self._shrinking(free, self.gain)

            def through(rows: Array) -> Array:
                outer = rows.reshape(-1, *inverse.shape) @ inverse
                inner = inverse @ reduced.T @ outer
                return (outer - reduced @ (inner + inner.mT)).reshape(rows.shape)

            rows = slopes[..., self._loop]
            # For many rows, one large product is quicker than a few small ones each.
            many = rows.size > inverse.size**2
            rows[:] = rows @ through(np.eye(inverse.size)) if many else through(rows)
        return slopes


def linear_baseline(circuit: Circuit, inputs: Array, targets: Array, ages: Indices) -> tuple[Array, float]:
    """The direct weights of a ridge regression, and the leave-one-out error that it leaves to the layer."""
    direct, squares = np.zeros(circuit.shapes[-1]), np.ones(circuit.outputs)
    for output, column in enumerate(targets.T):
        steps = np.flatnonzero(~np.isnan(column))
        steps = steps[:: 1 + len(steps) * circuit.fed // _BASELINE_ENTRIES]
        if len(steps) >= 10:
            back = np.minimum(np.arange(circuit.lags), ages[steps, None])
            rows = inputs[steps[:, None] - back].reshape(len(steps), -1)
            ridge = RidgeCV(len(steps) * np.logspace(-6, 2, 9)).fit(rows, column[steps])
            direct[output], squares[output] = np.r_[ridge.coef_, ridge.intercept_], -ridge.best_score_
    return direct, float(np.clip(np.sqrt(squares.mean()), 1e-3, 1.0))


class InCoordinates(Problem):
    """`inner` as a function of the free weights, with its residuals in units of the `scale`."""

    def __init__(self, inner: Problem, coordinates: Coordinates) -> None:
        self.inner, self.coordinates, self.scale = inner, coordinates, coordinates.scale
        self.rows, self.residuals_per_row = inner.rows, inner.residuals_per_row

    def error(self, weights: Array) -> float:
        return self.inner.error(self.coordinates.weights(weights)) / self.scale**2

    def error_and_gradient(self, weights: Array, batch: Indices | None = None) -> tuple[float, Array]:
        error, gradient = self.inner.error_and_gradient(self.coordinates.weights(weights), batch)
        return error / self.scale**2, self.coordinates.chain(weights, gradient) / self.scale**2

    def linearize(self, weights: Array, rows: slice) -> tuple[Array, Array]:
        jacobian, residuals = self.inner.linearize(self.coordinates.weights(weights), rows)
        slopes = self.coordinates.chain(weights, jacobian.T)
        slopes /= self.scale
        return slopes.T, residuals / self.scale

    def pulled_back(self, weights: Array) -> Callable[[Array], Array] | None:
        coordinates = self.coordinates
        if (pull := self.inner.pulled_back(coordinates.weights(weights))) is None:
            return None
        return lambda trial: coordinates.chain(weights, pull(coordinates.weights(trial))) / self.scale**2
