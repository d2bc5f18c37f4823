"""Output weights for a fixed hidden layer: minimise sum_i w_i (z_i - F(x_i))^2 + ridge |v|^2."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from sinapsa.compact.network import CompactNetwork, HiddenLayer
from sinapsa.compute.arrays import Array

# For each row: below this ridge, rounding in the normal equations would show in the result.
LEAST_RIDGE = 1e-10
_DESCENT_TOLERANCE = 1e-7


@dataclass(frozen=True, eq=False)
class Rows:
    """Distinct points in random order. Inputs and targets are standardised; weights average about 1."""

    points: Array
    targets: Array
    weights: Array

    def __len__(self) -> int:
        return len(self.points)

    def __getitem__(self, index: Any) -> "Rows":
        return Rows(self.points[index], self.targets[index], self.weights[index])

    def squared_errors(self, network: CompactNetwork) -> Array:
        """The weighted sum for each output."""
        return self.weights @ (self.targets - network.values(self.points)) ** 2

    def rmse(self, network: CompactNetwork) -> Array:
        return np.sqrt(self.squared_errors(network) / self.weights.sum())

    def equations(self, layer: HiddenLayer) -> Array:
        """The weighted activations above the weighted targets, one column for each point."""
        stacked = np.concatenate([layer.activations(layer.project(self.points)), self.targets.T])
        stacked *= np.sqrt(self.weights)
        return stacked


def moments(layer: HiddenLayer, rows: Rows) -> tuple[Array, Array, Array]:
    """G'G, G'z and each output's z'z, weighted. G is never held whole."""

    def summed(blocks: list[slice]) -> Any:
        return sum(block @ block.T for block in (rows[block].equations(layer) for block in blocks))

    units = len(layer) + 1
    products: Any = sum(layer.over_blocks(summed, len(rows)))
    return products[:units, :units], products[:units, units:], products.diagonal()[units:]


def least_squares(layer: HiddenLayer, rows: Rows, ridge: float) -> CompactNetwork:
    units = len(layer) + 1
    if ridge >= LEAST_RIDGE * len(rows):
        gram, right, _ = moments(layer, rows)
        factor = cho_factor(gram + ridge * np.eye(units), check_finite=False)
        return CompactNetwork(layer, cho_solve(factor, right, check_finite=False))

    def triangle(blocks: list[slice]) -> Array:
        factor: Any = np.zeros((0, units + rows.targets.shape[1]))
        for block in blocks:
            factor = np.linalg.qr(np.concatenate([factor, rows[block].equations(layer).T]), mode="r")
        return factor

    penalty = np.sqrt(ridge) * np.eye(units, units + rows.targets.shape[1])
    augmented = np.concatenate([*layer.over_blocks(triangle, len(rows)), penalty])
    return CompactNetwork(layer, np.linalg.lstsq(augmented[:, :units], augmented[:, units:], 1e-12)[0])


def gradient_descent(
    layer: HiddenLayer, rows: Rows, ridge: float, goal: Array, epochs: int
) -> tuple[CompactNetwork, int, str]:
    """v += rate G'(z - G v) with Nesterov's momentum. Also returns the epochs taken and why it stopped."""
    gram, right, squares = moments(layer, rows)
    rate = 1 / (np.linalg.eigvalsh(gram)[-1] + ridge)
    weights = ahead = np.zeros_like(right)
    allowed, small = goal**2 * rows.weights.sum(), _DESCENT_TOLERANCE * np.abs(right).max()
    run = 0
    for epoch in range(epochs):
        correlations = right - gram @ ahead
        if (squares - (ahead * (right + correlations)).sum(axis=0) <= allowed).all():
            return CompactNetwork(layer, ahead), epoch, "goal"
        downhill = correlations - ridge * ahead
        if np.abs(downhill).max() <= small:
            return CompactNetwork(layer, ahead), epoch, "converged"
        step = ahead + rate * downhill - weights
        # Momentum starts afresh whenever it carries the weights uphill.
        run = run + 1 if np.vdot(step, downhill) > 0 else 0
        weights = weights + step
        ahead = weights + run / (run + 3) * step
    return CompactNetwork(layer, weights), epochs, "max_iter"
