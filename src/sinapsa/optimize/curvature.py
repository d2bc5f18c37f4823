"""The Gauss-Newton model of an error, and the damped systems that it gives."""

import ctypes
from functools import cache
from typing import Any

import numpy as np
from numba.extending import get_cython_function_address
from scipy.linalg import blas, lapack

from sinapsa.compute.arrays import Array
from sinapsa.compute.threads import parallel_map, row_blocks
from sinapsa.optimize.problem import Problem

# Up to this order the rows are shared among our own threads; beyond it, BLAS's threads repay waking them.
SMALL_ORDER = 1000
_BLOCK_ENTRIES = 2**16
_WORTH_SHARING = 2e7


def system_order(problem: Problem, weights: int) -> int:
    return min(weights, problem.rows * problem.residuals_per_row)


@cache
def _syrk(letter: str) -> Any:
    """SciPy's own wrapper would hold the GIL."""
    address = get_cython_function_address("scipy.linalg.cython_blas", f"{letter}syrk")
    return ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * 10)(address)


def _add_products(block: Any, total: Any) -> None:
    """total += block @ block.T, in the lower triangle of the Fortran-ordered `total`."""
    block = np.ascontiguousarray(block, dtype=total.dtype)
    letter, number = ("s", ctypes.c_float) if total.dtype == np.float32 else ("d", ctypes.c_double)
    order, depth = (ctypes.byref(ctypes.c_int(size)) for size in block.shape)
    one = ctypes.byref(number(1.0))
    _syrk(letter)(b"L", b"T", order, depth, one, block.ctypes.data, depth, one, total.ctypes.data, order)


class Curvature:
    """H = J J' / rows and the error's gradient J r / rows, at given weights.

    H is summed over blocks of rows, in float32 if `single`; the gradient is always float64. With fewer
    residuals than weights, J is smaller than H would be, and the same steps come from J' J.
    """

    def __init__(self, problem: Problem, weights: Array, single: bool) -> None:
        self.rows, self.jacobian = problem.rows, None
        if system_order(problem, len(weights)) < len(weights):
            self.jacobian, self.residuals = problem.linearize(weights, slice(0, problem.rows))
            self.sums = blas.dsyrk(1.0, self.jacobian.T, lower=True)
            gradient = blas.dgemv(1.0, self.jacobian.T, self.residuals, trans=1)
        else:
            self.sums, gradient = _summed(problem, weights, np.float32 if single else np.float64)
        self.gradient = gradient / self.rows
        self.largest = float(self.sums.diagonal().max()) / self.rows

    def _factor(self, shift: float) -> Array | None:
        matrix = np.array(self.sums, dtype=np.float64, order="F")
        np.einsum("ii->i", matrix)[:] += shift * self.rows
        factor, failed = lapack.dpotrf(matrix, lower=True, overwrite_a=True, clean=False)
        return None if failed else factor

    def step(self, shift: float, pull: Array) -> Array | None:
        """-(H + shift)^-1 (gradient + pull), or None if rounding has left that matrix indefinite."""
        if (factor := self._factor(shift)) is None:
            return None
        if self.jacobian is None:
            return lapack.dpotrs(factor, -self.rows * (self.gradient + pull), lower=True)[0]
        right = blas.dgemv(1 / shift, self.jacobian.T, pull) - self.residuals
        return (
            blas.dgemv(1.0, self.jacobian.T, lapack.dpotrs(factor, right, lower=True)[0], trans=1)
            - pull / shift
        )

    def complexity(self, decay: float) -> tuple[float, float] | None:
        """Over the eigenvalues h of H: the sums of h / (h + decay) and of log(1 + h / decay)."""
        if (factor := self._factor(decay)) is None:
            return None
        shift = decay * self.rows
        log_volume = float(np.log(factor.diagonal() ** 2 / shift).sum())
        inverse = lapack.dtrtri(factor, lower=True, overwrite_c=True)[0]  # its upper triangle is still zero
        return len(inverse) - shift * float(np.einsum("ij,ij->", inverse, inverse)), log_volume


def _summed(problem: Problem, weights: Array, dtype: Any) -> tuple[Any, Array]:
    size, per_row = len(weights), problem.residuals_per_row
    # An odd number of packs: a stride that is a power of two would crowd a block into few cache lines.
    block_rows = 32 * (max(_BLOCK_ENTRIES // size, 224, size // 3) // (32 * per_row) | 1)
    shared = size <= SMALL_ORDER and problem.rows * per_row * size * (size + 200) > _WORTH_SHARING
    blocks = row_blocks(problem.rows, block_rows)
    # The shares do not depend on the number of threads, so neither does the result.
    count = 1 if not shared else 2 if len(blocks) < 64 else 8

    def add(share: int) -> tuple[Any, Array]:
        sums, gradient = np.zeros((size, size), dtype, order="F"), np.zeros(size)
        for rows in blocks[share::count]:
            jacobian, residuals = problem.linearize(weights, rows)
            gradient += jacobian @ residuals if shared else blas.dgemv(1.0, jacobian.T, residuals, trans=1)
            _add_products(jacobian, sums)
        return sums, gradient

    (sums, gradient), *others = parallel_map(add, range(count))
    for more_sums, more_gradient in others:
        sums += more_sums
        gradient += more_gradient
    return sums, gradient
