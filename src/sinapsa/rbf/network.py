"""A fitted regularization network: a function of the raw inputs, before any logarithm is undone."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from sinapsa.compute.arrays import Array, Record, check_shape
from sinapsa.compute.gpu.devices import on_gpu
from sinapsa.compute.threads import row_blocks
from sinapsa.kernels.polynomials import polynomial_gradient
from sinapsa.kernels.sums import KernelSum
from sinapsa.rbf.relevance import relevance
from sinapsa.rbf.settings import Settings, bend_slope
from sinapsa.solvers.system import System
from sinapsa.solvers.variance import variance_function

# Queries are taken this many numbers at a time, so that memory does not grow with their count.
_BLOCK_NUMBERS = 2**22


@dataclass(frozen=True, eq=False)
class Network(Record):
    settings: Settings
    centers: Array
    """In the kernel's coordinates."""
    masses: Array
    """The weight of the observations that each centre stands for."""
    weights: Array
    coefficients: Array
    order: int
    """The multipole order that sums the weights accurately enough, or 0 to sum directly."""
    exact_variance: bool

    def __post_init__(self) -> None:
        outputs = len(self.settings.logged)
        check_shape("centers", self.centers, None, self.settings.kernel.inputs)
        check_shape("masses", self.masses, len(self.centers))
        check_shape("weights", self.weights, len(self.centers), outputs)
        check_shape("coefficients", self.coefficients, len(self.settings.powers), outputs)

    @cached_property
    def _sum(self) -> KernelSum:
        return KernelSum(self.settings.kernel, self.centers, self.weights, self.order)

    @cached_property
    def _variances(self) -> dict[bool, Any]:
        return {}

    @property
    def _variance(self) -> Any:
        """Its factor stays on the device that made it."""
        settings, made = self.settings, self._variances
        if on_gpu() not in made:
            system = System(
                settings.kernel, self.centers, settings.smoothing / self.masses, settings.tail(self.centers)
            )
            made[on_gpu()] = variance_function(system, settings.powers, self.exact_variance)
        return made[on_gpu()]

    def _in_blocks(self, function: Any, X: Array) -> Array:
        size = max(_BLOCK_NUMBERS // (X.shape[1] + len(self.settings.powers)), len(self.centers))
        if len(X) <= size:
            return function(X)
        return np.concatenate([function(X[rows]) for rows in row_blocks(len(X), size)])

    def values(self, X: Array) -> Array:
        def block(X: Array) -> Array:
            points, tail = self.settings.features(X)
            return self._sum(points) + tail @ self.coefficients

        return self._in_blocks(block, X)

    def gradient(self, X: Array) -> Array:
        settings = self.settings

        def block(X: Array) -> Array:
            unit = settings.unit(X)
            slopes = self._sum.gradient(settings.features(X)[0]) * bend_slope(unit, settings.bends)[:, None]
            slopes += 2 * polynomial_gradient(2 * unit - 1, settings.powers, self.coefficients)
            return slopes / settings.span

        return self._in_blocks(block, X)

    def variance(self, X: Array) -> Array:
        """Of the function, in units of the kernel's variance. The first call factors the system again."""
        return self._in_blocks(lambda X: self._variance(*self.settings.features(X)), X)

    @cached_property
    def relevance(self) -> Array:
        return relevance(self.values, self.settings.raw(self.centers))
