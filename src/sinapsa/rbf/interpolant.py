"""One global interpolant in the units it was given: what `RBFInterpolator` solves for."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from sinapsa.compute.arrays import Array, Indices, Record, check_shape
from sinapsa.kernels.kernel import Kernel
from sinapsa.kernels.polynomials import add_polynomial, check_powers, monomials, polynomial_gradient
from sinapsa.kernels.sums import KernelSum
from sinapsa.solvers.automatic import solve_to_tolerance
from sinapsa.solvers.system import System


def unit_tail(points: Array, powers: Indices) -> tuple[Array, Array, Array]:
    """The middle and half-width of the points' box, and the monomials of the points scaled into [-1, 1]."""
    low, high = points.min(axis=0), points.max(axis=0)
    middle, reach = (low + high) / 2, np.where(high == low, 1.0, (high - low) / 2)
    return middle, reach, monomials((points - middle) / reach, powers)


@dataclass(frozen=True, eq=False)
class Interpolant(Record):
    kernel: Kernel
    powers: Indices
    middle: Array
    reach: Array
    centers: Array
    """Relative to `middle`, so that map-sized offsets cost no digits."""
    weights: Array
    coefficients: Array
    order: int

    def __post_init__(self) -> None:
        check_powers(self.powers, self.kernel.inputs)
        check_shape("middle", self.middle, self.kernel.inputs)
        check_shape("reach", self.reach, self.kernel.inputs)
        check_shape("centers", self.centers, None, self.kernel.inputs)
        check_shape("weights", self.weights, len(self.centers), None)
        check_shape("coefficients", self.coefficients, len(self.powers), self.weights.shape[1])

    @classmethod
    def fit(
        cls,
        kernel: Kernel,
        powers: Indices,
        points: Array,
        smoothing: Array,
        values: Array,
        tol: float | None,
    ) -> tuple["Interpolant", dict[str, Any]]:
        with np.errstate(all="ignore"):
            middle, reach, tail = unit_tail(points, powers)
            system = System(kernel, points - middle, smoothing, tail)
            solved = solve_to_tolerance(system, values, powers, tol)
        return cls(
            kernel, powers, middle, reach, system.points, solved.weights, solved.coefficients, solved.order
        ), solved.report

    @cached_property
    def _sum(self) -> KernelSum:
        return KernelSum(self.kernel, self.centers, self.weights, self.order)

    def evaluate(self, queries: Array, gradient: bool) -> Array:
        centered = queries - self.middle
        if gradient:
            out = self._sum.gradient(centered)
            out += polynomial_gradient(centered / self.reach, self.powers, self.coefficients) / self.reach
        else:
            out = self._sum(centered)
            add_polynomial(centered / self.reach, self.powers, self.coefficients, out)
        return out
