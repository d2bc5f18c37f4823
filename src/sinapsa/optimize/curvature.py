"""The Gauss-Newton model of an error, and the damped systems that it gives."""

import ctypes
from functools import cache
from typing import Any

import numpy as np
from numba.extending import get_cython_function_address
from scipy.linalg import blas, lapack

from sinapsa.compute import triangular
from sinapsa.compute.arrays import Array
from sinapsa.compute.gpu.devices import (
    block_numbers,
    is_on_gpu,
    on_gpu,
    to_device_of,
    to_host,
    work_namespace,
)
from sinapsa.compute.matrices import add_square, diagonal_of, solve_factored, trace_of_inverse
from sinapsa.compute.threads import parallel_map, row_blocks
from sinapsa.optimize.problem import Problem

# Up to this order the rows are shared among our own threads; beyond it, BLAS's threads repay waking them.
SMALL_ORDER = 1500
_BLOCK_ENTRIES = 2**16
_WORTH_SHARING = 2e7
_WORTH_SINGLE = 100


def system_order(problem: Problem, weights: int) -> int:
    return min(weights, problem.rows * problem.residuals_per_row)


@cache
def _syrk(letter: str) -> Any:
    """SciPy's own wrapper would hold the GIL."""
    address = get_cython_function_address("scipy.linalg.cython_blas", f"{letter}syrk")
    return ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * 10)(address)


def _add_products(block: Any, total: Any) -> None:
    """total += block @ block.T, in the lower triangle of the Fortran-ordered `total`."""
    if is_on_gpu(total):
        add_square(total, block)
        return
    block = np.ascontiguousarray(block, dtype=total.dtype)
    letter, number = ("s", ctypes.c_float) if total.dtype == np.float32 else ("d", ctypes.c_double)
    order, depth = (ctypes.byref(ctypes.c_int(size)) for size in block.shape)
    one = ctypes.byref(number(1.0))
    _syrk(letter)(b"L", b"T", order, depth, one, block.ctypes.data, depth, one, total.ctypes.data, order)


class Curvature:
    """H = J J' / rows and the error's gradient J r / rows. H is summed over blocks of rows.

    The arrays are kept from one iteration to the next: fresh memory costs as much as the arithmetic.
    The matrices lie where the work runs, and the vectors on the host.
    """

    gradient: Array
    sums: Any

    def __init__(self, problem: Problem, order: int) -> None:
        self.problem, self.rows = problem, problem.rows
        self._xp = work_namespace()
        self._factor, self._shift = self._xp.zeros((order, order), order="F"), 1.0
        self._shares: list[Any] = []

    @staticmethod
    def of(problem: Problem, weights: int) -> "Curvature":
        order = system_order(problem, weights)
        return (Curvature if order == weights else RowCurvature)(problem, order)

    @property
    def largest(self) -> float:
        return float(diagonal_of(self.sums).max()) / self.rows

    def measure(self, weights: Array, single: bool) -> None:
        """H may be summed in float32 if `single`; the gradient is always float64."""
        problem, size, per_row = self.problem, len(weights), self.problem.residuals_per_row
        # An odd number of packs: a stride that is a power of two would crowd a block into few cache lines.
        residuals = max(block_numbers(_BLOCK_ENTRIES) // size, 224)
        blocks = row_blocks(self.rows, 32 * (residuals // (32 * per_row) | 1))
        shared = (
            size <= SMALL_ORDER
            and self.rows * per_row * size * (size + 200) > _WORTH_SHARING
            and not on_gpu()
        )
        # The shares do not depend on the number of threads, so neither does the result.
        count = 1 if not shared else 2 if len(blocks) < 64 else 8
        dtype = np.float32 if single and size >= _WORTH_SINGLE and not on_gpu() else np.float64
        if not self._shares or self._shares[0].dtype != dtype:
            self._shares = [self._xp.empty((size, size), dtype, order="F") for _ in range(count)]

        def add(share: int) -> Array:
            sums, gradient = self._shares[share], np.zeros(size)
            sums[:] = 0.0
            for rows in blocks[share::count]:
                jacobian, residuals = problem.linearize(weights, rows)
                if shared or on_gpu():
                    gradient += to_host(jacobian @ to_device_of(jacobian, residuals))
                else:
                    gradient += blas.dgemv(1.0, jacobian.T, residuals, trans=1)
                _add_products(jacobian, sums)
            return gradient

        self.gradient = (np.sum(parallel_map(add, range(count)), axis=0) if shared else add(0)) / self.rows
        self.sums = self._shares[0]
        for more in self._shares[1:]:
            self.sums += more

    def factorize(self, shift: float) -> bool:
        """Prepare to solve with H + shift. False if rounding has left that matrix indefinite."""
        self._factor[:], self._shift = self.sums, shift
        diagonal_of(self._factor)[:] += shift * self.rows
        if on_gpu():
            return triangular.factor(self._factor)
        return not lapack.dpotrf(self._factor, lower=True, overwrite_a=True, clean=False)[1]

    def _divided(self, vector: Array) -> Array:
        return solve_factored(self._factor, vector)

    def solve(self, vector: Array) -> Array:
        """(H + shift)^-1 vector."""
        return self._divided(self.rows * vector)

    def step(self, pull: Array) -> Array:
        """-(H + shift)^-1 (gradient + pull)."""
        return -self.solve(self.gradient + pull)

    def complexity(self, decay: float) -> tuple[float, float] | None:
        """Over the eigenvalues h of H: the sums of h / (h + decay) and of log(1 + h / decay)."""
        if not self.factorize(decay):
            return None
        shift = decay * self.rows
        log_volume = float(np.log(to_host(diagonal_of(self._factor)) ** 2 / shift).sum())
        return len(self._factor) - shift * trace_of_inverse(self._factor), log_volume


class RowCurvature(Curvature):
    """The same steps from J' J, which is the smaller matrix when there are fewer residuals than weights.

    J itself is never formed: each layer adds (A A') * (D D') to J' J, at a cost by units, not by weights.
    """

    def measure(self, weights: Array, single: bool) -> None:
        self.layers, self.residuals = self.problem.factors(weights)
        if not self._shares:
            self._shares = [self._xp.zeros_like(self._factor) for _ in range(2)]
        self.sums, left, right = *self._shares, self._factor
        self.sums[:] = 0.0
        for layer in self.layers:
            for factor, out in zip(layer, (left, right), strict=True):
                add_square(out, factor.T, keep=False)
            left *= right
            self.sums += left
        self.gradient = self._to_weights(self.residuals) / self.rows

    def _to_weights(self, vector: Array) -> Array:
        """J vector."""
        parts = [
            blas.dgemm(1.0, (deltas * vector).T, signals.T, trans_a=True) for signals, deltas in self.layers
        ]
        return np.concatenate([part.ravel(order="F") for part in parts])

    def _to_rows(self, vector: Array) -> Array:
        """J' vector."""
        total, at = np.zeros(len(self.residuals)), 0
        for signals, deltas in self.layers:
            matrix = vector[at : at + len(signals) * len(deltas)].reshape(len(signals), len(deltas))
            total += np.einsum("mj,jm->m", blas.dgemm(1.0, signals.T, matrix.T, trans_b=True), deltas)
            at += matrix.size
        return total

    def solve(self, vector: Array) -> Array:
        return (vector - self._to_weights(self._divided(self._to_rows(vector)))) / self._shift

    def step(self, pull: Array) -> Array:
        # Through `solve`, the gradient would cancel against itself when the shift is small.
        step = -self._to_weights(self._divided(self.residuals))
        return step - self.solve(pull) if pull.any() else step
