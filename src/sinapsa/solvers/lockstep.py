"""Local interpolation for a pack of queries at once, one system in each lane.

Lanes cannot pivot apart, so each system is made definite instead: adding c P P' to K changes no solution
that has P' w = 0. A lane whose pivots show that this failed is left to `interpolate_locally`.
"""

import numpy as np

from sinapsa.compute import simd
from sinapsa.compute.arrays import Array, Indices
from sinapsa.compute.jit import compiled, inline
from sinapsa.compute.lanes import LANES
from sinapsa.kernels import pairs
from sinapsa.kernels.kernel import Term

# A pivot this far below the size of the matrix has lost too many digits to trust without pivoting.
_LEAST_PIVOT = 1e-9


@inline
def _entry(row: int, column: int) -> int:
    return (row * (row + 1) // 2 + column) * LANES


@compiled
def _assemble(profile: int, scale: float, powers: Indices, near: Array, matrix: Array, tail: Array) -> None:
    """`near` is (points, inputs, LANES), relative to the query. The rows of the packed lower triangle are the
    points, the tail's terms, then the query; the last entry gets c."""
    (size, inputs), terms = near.shape[:2], len(powers)
    query, reach, largest = size + terms, simd.full(1e-300), simd.full(0.0)
    for i in range(size + 1):
        for j in range(min(i + 1, size)):
            r2 = simd.full(0.0)
            for k in range(inputs):
                gap = simd.load(near, (j * inputs + k) * LANES)
                if i < size:
                    gap -= simd.load(near, (i * inputs + k) * LANES)
                r2 += gap * gap
            value = pairs.radial_value(profile, r2 * scale**2)
            simd.store(matrix, _entry(i if i < size else query, j), value)
            if i == size:
                reach += r2 * (1 / size)
            elif j == 0:
                largest += abs(value) * (8 / size)
    unit = 1.0 / simd.sqrt(reach)
    for term in range(terms):
        for j in range(size):
            value = simd.full(1.0)
            for k in range(inputs):
                for _ in range(powers[term, k]):
                    value *= simd.load(near, (j * inputs + k) * LANES) * unit
            simd.store(tail, (j * terms + term) * LANES, value)
            simd.store(matrix, _entry(size + term, j), value * largest)
        for other in range(term + 1):
            simd.store(matrix, _entry(size + term, size + other), simd.full(0.0))
        simd.store(matrix, _entry(query, size + term), largest * (1.0 if term == 0 else 0.0))
    for i in range(size):
        for j in range(i + 1):
            product = simd.full(0.0)
            for term in range(terms):
                product += simd.load(tail, (i * terms + term) * LANES) * simd.load(
                    tail, (j * terms + term) * LANES
                )
            simd.store(matrix, _entry(i, j), simd.load(matrix, _entry(i, j)) + largest * product)
    simd.store(matrix, _entry(query, query), largest)


@compiled
def _factor(matrix: Array, size: int, full: int, row: Array, reciprocals: Array) -> int:
    """L D L' of the first `full` rows, applied to the two after them. The bits of the lanes that failed."""
    failed, scale = 0, 1.0 / simd.load(matrix, _entry(full, full))
    for i in range(full + 2):
        for j in range(min(i + 1, full)):
            value, start = simd.load(matrix, _entry(i, j)), _entry(j, 0)
            for k in range(j):
                value -= simd.load(row, k * LANES) * simd.load(matrix, start + k * LANES)
            simd.store(row, j * LANES, value)
            if j < i:
                simd.store(matrix, _entry(i, j), value * simd.load(reciprocals, j * LANES))
            else:
                simd.store(reciprocals, j * LANES, 1.0 / value)
                failed |= ~simd.below(value * scale * (-1.0 if j < size else 1.0), -_LEAST_PIVOT)
    return failed


@compiled
def _interpolate(
    profile: int,
    scale: float,
    powers: Indices,
    data: tuple,
    queries: Array,
    neighbors: Indices,
    work: tuple,
    out: Array,
) -> None:
    points, smoothing, values = data
    near, matrix, tail, row, reciprocals = work
    size, full = len(near), len(near) + len(powers)
    for first in range(0, len(queries), LANES):
        count = min(LANES, len(queries) - first)
        for lane in range(count):
            for j in range(size):
                for k in range(points.shape[1]):
                    near[j, k, lane] = (
                        points[np.uintp(neighbors[first + lane, j]), k] - queries[first + lane, k]
                    )
        _assemble(profile, scale, powers, near, matrix, tail)
        for j in range(full):
            simd.store(matrix, _entry(full + 1, j), simd.full(0.0))
        for j in range(size):
            diagonal, data_row = _entry(j, j), _entry(full + 1, j)
            for lane in range(count):
                neighbor = np.uintp(neighbors[first + lane, j])
                matrix[np.uintp(diagonal + lane)] += smoothing[neighbor]
                matrix[np.uintp(data_row + lane)] = values[neighbor, 0]
        failed, total = _factor(matrix, size, full, row, reciprocals), simd.full(0.0)
        for j in range(full):
            total += simd.load(row, j * LANES) * simd.load(matrix, _entry(full, j))
        simd.store(row, 0, total)
        for lane in range(count):
            out[first + lane] = np.nan if failed >> lane & 1 else row[lane]


def interpolate_in_lockstep(
    term: Term, powers: Indices, data: tuple[Array, ...], queries: Array, neighbors: Indices
) -> Array:
    """For one radial width; `data` is the points, smoothing and one column of values. NaN where it failed."""
    size, terms, out = neighbors.shape[1], len(powers), np.empty(len(queries))
    rows = size + terms + 2
    shapes = (
        (size, queries.shape[1], LANES),
        (rows * (rows + 1) // 2 * LANES,),
        (size * terms * LANES,),
        (rows * LANES,),
        (rows * LANES,),
    )
    work = tuple(simd.aligned_zeros(*shape) for shape in shapes)
    _interpolate(
        term.key[0], float(term.inverse_length_scales[0]), powers, data, queries, neighbors, work, out
    )
    return out
