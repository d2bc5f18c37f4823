"""The nearest-prototype search on a GPU. As on the CPU, NaN is a blank and ties go to the first."""

from functools import cache
from typing import Any

from sinapsa.compute.arrays import Array, Indices
from sinapsa.compute.gpu import cuda
from sinapsa.compute.gpu.devices import block_numbers, in_gpu_blocks, to_host
from sinapsa.compute.threads import row_blocks

_MOST_INPUTS_IN_REGISTERS = 40
_BEYOND_ALL = 1.7e308


@cache
def search_loop(inputs: int, blanks: bool) -> Any:
    """out = each row's nearest unit other than `barred`. `rows` is (inputs, rows), and `units` is flat.

    A thread takes two rows: with one, reading the units would take longer than the arithmetic.
    """
    thread, where = cuda.thread_function(), cuda.jit()
    unrolled = inputs if inputs <= _MOST_INPUTS_IN_REGISTERS else 4

    def plus_square(total: float, gap: float) -> float:
        if blanks:
            gap = gap if gap == gap else 0.0
        return total + gap * gap

    add = cuda.device_function(plus_square)

    def search(threads: int, rows: Any, units: Any, barred: Any, out: Any) -> None:
        a = thread(threads)
        b = min(a + threads, len(out) - 1)
        least_a = _BEYOND_ALL
        least_b = _BEYOND_ALL
        best_a = 0
        best_b = 0
        for j in range(len(units) // inputs):
            unit = units.begin() + j * inputs
            square_a = 0.0
            square_b = 0.0
            for k in where.range(inputs, unroll=unrolled):
                square_a = add(square_a, rows[k, a] - unit[k])
                square_b = add(square_b, rows[k, b] - unit[k])
            if square_a < least_a and j != barred[a]:
                least_a = square_a
                best_a = j
            if square_b < least_b and j != barred[b]:
                least_b = square_b
                best_b = j
        out[a] = best_a
        out[b] = best_b

    return cuda.loop(search)


def ranked_on_gpu(X: Array, weights: Array, places: int) -> Indices:
    """As `search.ranked`, answered where X lies."""
    xp, inputs = cuda.cupy(), weights.shape[1]
    units = xp.asarray(weights).ravel()

    def block(rows: Any) -> Any:
        loop = search_loop(inputs, bool(xp.isnan(rows).any()))
        columns = xp.ascontiguousarray(rows.T, dtype=float)
        found = xp.full((places + 1, len(rows)), -1, dtype=int)
        for place in range(places):
            loop(-(-len(rows) // 2), 1, columns, units, found[place], found[place + 1])
        return found[1:].T

    return in_gpu_blocks(block, X, inputs + places)


def winner_sums_on_gpu(X: Array, shares: Array, weights: Array, blanks: bool) -> Array:
    """Each unit's sum of the rows it wins, then their mass. The additions come in no fixed order."""
    xp, (units, inputs) = cuda.cupy(), weights.shape
    sums = xp.zeros((units, inputs + (inputs if blanks else 1)))
    for block in row_blocks(len(X), block_numbers() // sums.shape[1]):
        rows = xp.asarray(X[block])
        known = rows == rows if blanks else xp.ones((len(rows), 1))
        columns = xp.concatenate([xp.where(known, rows, 0.0) if blanks else rows, known], axis=1)
        xp.add.at(sums, ranked_on_gpu(rows, weights, 1)[:, 0], columns * xp.asarray(shares[block])[:, None])
    return to_host(sums)
