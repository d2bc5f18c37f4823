"""The restricted likelihood of a network's settings, with its gradient and curvature.

The kernel is read as a covariance, the smoothing as noise, and each output has a variance of its own,
which is solved for. Several blocks of rows count as independent, which is what keeps large tables cheap.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.linalg import LinAlgError

from sinapsa.compute.arrays import Array
from sinapsa.compute.gpu.devices import to_host
from sinapsa.compute.matrices import diagonal_of, symmetric_product
from sinapsa.compute.threads import parallel_map
from sinapsa.kernels.derivatives import kernel_derivatives
from sinapsa.solvers.dense import Cholesky, left_out_residuals
from sinapsa.solvers.system import System


@dataclass(frozen=True, eq=False)
class Block:
    system: System
    values: Array
    noise_weights: Array
    """The derivative of the system's smoothing by the logarithm of the tuned part of it."""


class Slopes(NamedTuple):
    """One block's share, for each derivative D of its matrix; B maps values to weights a."""

    traces: Array
    """trace(B D) - a' D a"""
    overlaps: Array
    """a' D a"""
    information: Array
    """(D a)' B (D a) for each pair"""
    residuals: Array


Arrange = Callable[[list[Array], Array], Array]


class Evidence:
    """Raises LinAlgError if a block cannot be factored.

    `scatter` is each output's sum of squares within repeated points, in units of the smoothing, and
    `repeats` its degrees of freedom.
    """

    def __init__(self, blocks: list[Block], scatter: Array, repeats: float) -> None:
        self.blocks, self.scatter = blocks, scatter
        self.factors = parallel_map(lambda block: Cholesky(block.system), blocks)
        self.weights = [f.solve(block.values)[0] for f, block in zip(self.factors, blocks, strict=True)]
        self.freedom = repeats + sum(len(block.values) - block.system.tail.shape[1] for block in blocks)
        energy = scatter + sum((w * b.values).sum(axis=0) for w, b in zip(self.weights, blocks, strict=True))
        # Values have unit variance, so the floor only matters when the tail alone fits them.
        self.variances = np.maximum(energy / self.freedom, 1e-24)
        determinant = sum(factor.log_determinant for factor in self.factors)
        self.cost = 0.5 * float(self.freedom * np.log(self.variances).sum() + len(scatter) * determinant)
        if not np.isfinite(self.cost) or energy.min() < -1e-20:
            raise LinAlgError("Rounding has swamped the likelihood.")

    def slopes(self, motions: list[Array], arrange: Arrange) -> list[Slopes]:
        """Uses up the factors. `arrange` picks derivatives from those of `sensitivity` and the noise."""
        return parallel_map(lambda i: self._block_slopes(i, motions[i], arrange), range(len(self.blocks)))

    def _block_slopes(self, index: int, motion: Array, arrange: Arrange) -> Slopes:
        block, factor, weights = self.blocks[index], self.factors[index], self.weights[index]
        scaled = weights / np.sqrt(len(self.variances) * self.variances)
        # The outputs are draws from one distribution, so one mix of them estimates the curvature of all.
        vector = scaled @ _signs(len(self.variances))
        update = np.concatenate([factor.basis.T / factor.filler**0.5, (scaled / factor.shrink).T])
        update, shrink = np.ascontiguousarray(update), factor.shrink[:, 0].copy()
        inverse = factor.into_inverse()
        found = [
            kernel_derivatives(term, block.system.points, motion, vector, inverse, update, shrink)
            for term in block.system.kernel.terms
        ]
        precisions = factor.precisions(to_host(diagonal_of(inverse)))
        noise_trace = (precisions - (scaled**2).sum(axis=1)) @ block.noise_weights
        products = arrange([product for _, product in found], block.noise_weights * vector)
        columns = factor.project(factor.shrink * products.T)
        return Slopes(
            arrange([trace for trace, _ in found], np.asarray(noise_trace)),
            products @ vector,
            columns.T @ symmetric_product(inverse, columns),
            left_out_residuals(weights, precisions, block.values),
        )


@cache
def _signs(count: int) -> Array:
    return np.random.default_rng(0).choice([-1.0, 1.0], count)
