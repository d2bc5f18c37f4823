"""A layer with feedback, as the compiled loops see it."""

from typing import NamedTuple

import numpy as np

from sinapsa.compute.arrays import Array
from sinapsa.compute.jit import inline
from sinapsa.compute.lanes import LANES
from sinapsa.compute.simd import aligned_zeros, full, load, store
from sinapsa.estimators.activations import activate


class Layer(NamedTuple):
    """h = f([x, 1, context] @ hidden) and y = readout @ h + direct @ [x, 1]. Rows are whole packs."""

    hidden: Array
    readout: Array
    direct: Array
    backward: Array
    """The context's rows of `hidden`, transposed: (units, context)."""
    forms: Array
    lags: int
    jordan: bool
    memory: float


def padded(matrix: Array) -> Array:
    out = aligned_zeros(len(matrix), -(-matrix.shape[1] // LANES) * LANES)
    out[:, : matrix.shape[1]] = matrix
    return out


# A call would cost as much as the step around it.
squash = inline(activate.py_func)


@inline
def combine(factors: Array, row: int, matrix: Array, out: Array, target: int) -> None:
    """out[target] = factors[row] @ matrix, over as many factors as the matrix has rows."""
    width = matrix.shape[1]
    for at in range(0, width, LANES):
        sums = full(0.0)
        for k in range(len(matrix)):
            sums += load(matrix, k * width + at) * factors[row, k]
        store(out, target * width + at, sums)


@inline
def add_outer(matrix: Array, left: Array, row: int, right: Array, source: int) -> None:
    """matrix += the outer product of left[row] and right[source]."""
    width = matrix.shape[1]
    for at in range(0, width, LANES):
        pack = load(right, source * width + at)
        for k in range(len(matrix)):
            store(matrix, k * width + at, load(matrix, k * width + at) + pack * left[row, k])


@inline
def like(matrix: Array, rows: int) -> Array:
    """Zeros of this many rows, each as wide as those of `matrix`."""
    return np.zeros((rows, matrix.shape[1]))
