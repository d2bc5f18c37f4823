"""Many small systems, each on the neighbours of one point. A LAPACK call each would outweigh them."""

import numpy as np

from sinapsa.compute import simd
from sinapsa.compute.arrays import Array, Indices
from sinapsa.compute.jit import compiled
from sinapsa.compute.lanes import LANES
from sinapsa.compute.threads import for_rows
from sinapsa.kernels.kernel import Kernel
from sinapsa.kernels.loops import gradient_loop, matrix_loop, product_loop
from sinapsa.kernels.polynomials import fill_monomials, monomial


@compiled
def _eliminate(matrix: Array, size: int, columns: int, factors: Array) -> bool:
    """Partial pivoting in place; the right sides are columns `size` to `columns`. False if singular.

    Rows, and the scratch `factors`, need LANES spare entries. Below the diagonal, garbage is left.
    """
    stride = matrix.shape[1]
    for j in range(size):
        best, largest = j, 0.0
        for i in range(j, size):
            factors[np.uintp(i)] = entry = matrix[np.uintp(i), np.uintp(j)]
            if not abs(entry) <= largest:
                best, largest = i, abs(entry)
        if largest == 0:
            return False
        pivot, factors[best] = factors[best], factors[j]
        # True division, so that a repeated point leaves an exact zero and is reported.
        for at in range(j, size, LANES):
            simd.store(factors, at, simd.load(factors, at) / pivot)
        for at in range(j - j % 8, columns, LANES):
            row = simd.load(matrix, best * stride + at)
            simd.store(matrix, best * stride + at, simd.load(matrix, j * stride + at))
            simd.store(matrix, j * stride + at, row)
            for i in range(j + 1, size):
                simd.store(
                    matrix, i * stride + at, simd.load(matrix, i * stride + at) - factors[np.uintp(i)] * row
                )
    for column in range(size, columns):
        for j in range(size - 1, -1, -1):
            known = matrix[j, column] / matrix[j, j]
            matrix[j, column] = known
            for i in range(j):
                matrix[np.uintp(i), np.uintp(column)] -= matrix[np.uintp(i), np.uintp(j)] * known
    return True


@compiled
def fill_kernel(
    kernel: tuple, points: Array, count: int, diagonal: int, scaled: Array, packs: Array, out: Array
) -> None:
    """out = K among the first `count` points, for a `stacked` kernel; `diagonal` is as in `matrix_loop`."""
    keys, scales, amplitudes, directions, mixings = kernel
    for term in range(len(keys)):
        for j in range(count):
            for k in range(points.shape[1]):
                scaled[j, k] = points[j, k] * scales[term, k]
            for rank in range(mixings.shape[1]):
                along = 0.0
                for k in range(points.shape[1]):
                    along += points[j, k] * directions[term, rank, k]
                for k in range(points.shape[1]):
                    scaled[j, k] += along * mixings[term, rank, k]
            for k in range(points.shape[1]):
                packs[j // LANES, k, j % LANES] = scaled[j, k]
        used = packs[: -(-count // LANES)]
        matrix_loop(
            keys[term, 0], keys[term, 1], amplitudes[term], scaled[:count], used, diagonal, term > 0, out
        )


@compiled
def _assemble(
    kernel: tuple,
    powers: Indices,
    near: Array,
    count: int,
    size: int,
    work: tuple,
) -> None:
    """The bordered matrix of the first `size` of `count` points, and in the next rows those of the others.

    The tail's coordinates are centred on the points' bounding box, which `work` keeps.
    """
    matrix, block, scaled, packs, tail, box = work
    terms, inputs = powers.shape
    for k in range(inputs):
        low = high = near[0, k]
        for j in range(size):
            low, high = min(low, near[j, k]), max(high, near[j, k])
        box[0, k], box[1, k] = (low + high) / 2, 2 / (high - low) if high > low else 1.0
        for j in range(count):
            scaled[j, k] = (near[j, k] - box[0, k]) * box[1, k]
    fill_monomials(scaled[:count], powers, np.intp(-1), tail)
    fill_kernel(kernel, near, count, -count - LANES, scaled, packs, block)
    stride = matrix.shape[1]
    for j in range(size):
        for at in range(0, size, LANES):
            simd.store(matrix, j * stride + at, simd.load(block, j * block.shape[1] + at))
        for term in range(terms):
            matrix[j, size + term] = matrix[size + term, j] = tail[j, term]
    for term in range(terms):
        for other in range(terms):
            matrix[size + term, size + other] = 0.0


def _workspace(size: int, powers: Indices, right_sides: int) -> tuple:
    terms, inputs = powers.shape
    packs = size // LANES + 1
    matrix = simd.aligned_zeros(size + terms, (size + terms + right_sides + LANES + 7) // 8 * 8)
    block, centers = simd.aligned_zeros(size + 1, packs * LANES), simd.aligned_zeros(packs, inputs, LANES)
    return (
        matrix,
        block,
        np.zeros((size + 1, inputs)),
        centers,
        np.zeros((size + 1, terms)),
        np.zeros((2, inputs)),
    )


def stacked(kernel: Kernel) -> tuple[Indices, Array, Array, Array, Array]:
    """A kernel's terms as arrays, for compiled code."""
    terms = kernel.terms
    directions, mixings = np.zeros((2, len(terms), max(len(t.mixing) for t in terms), kernel.inputs))
    for index, term in enumerate(terms):
        if term.directions is not None:
            directions[index, : len(term.mixing)] = term.directions.T
            mixings[index, : len(term.mixing)] = term.mixing
    return (
        np.array([t.key for t in terms], np.intp),
        np.array([t.inverse_length_scales for t in terms]),
        np.array([t.amplitudes for t in terms]),
        directions,
        mixings,
    )


@compiled
def _krige(
    kernel: tuple, powers: Indices, points: Array, smoothing: Array, queries: Array, neighbors: Indices,
    work: tuple, variances: Array,
) -> None:  # fmt: skip
    matrix, block, _, _, tail, _ = work
    terms, inputs = powers.shape
    near, right = np.empty((neighbors.shape[1] + 1, inputs)), np.empty(len(matrix))
    factors = np.zeros(len(matrix) + LANES)
    for i in range(len(queries)):
        size = 0
        while size < neighbors.shape[1] and neighbors[i, size] >= 0:
            for k in range(inputs):
                near[size, k] = points[neighbors[i, size], k] - queries[i, k]
            size += 1
        near[size] = 0.0
        _assemble(kernel, powers, near, size + 1, size, work)
        full = size + terms
        for j in range(size):
            # A trace of smoothing keeps nearly coincident neighbours from making the system singular.
            matrix[j, j] += smoothing[neighbors[i, j]] + 1e-14 * abs(block[size, j])
        for j in range(full):
            right[j] = matrix[j, full] = block[size, j] if j < size else tail[size, j - size]
        variances[i] = np.inf
        if size >= terms and _eliminate(matrix, full, full + 1, factors):
            variance, magnitude = block[size, size], 0.0
            for j in range(full):
                variance -= right[j] * matrix[j, full]
                magnitude += abs(right[j] * matrix[j, full])
            # Rounding can leave the variance at a nearly repeated point at or below zero.
            variances[i] = max(abs(variance), 1e-15 * magnitude)


def krige(
    kernel: Kernel, powers: Indices, points: Array, smoothing: Array, queries: Array, neighbors: Indices
) -> Array:
    """The variance of the function at each query, given its neighbours.

    A negative index ends a row of `neighbors`. The variance is infinite where the system is singular.
    """
    variances = np.empty(len(queries))
    terms, size = stacked(kernel), neighbors.shape[1]
    points, queries = np.ascontiguousarray(points), np.ascontiguousarray(queries)

    def solve(rows: slice) -> None:
        work = _workspace(size, powers, 1)
        _krige(
            terms,
            powers,
            points,
            smoothing,
            queries[rows],
            neighbors[rows],
            work,
            variances[rows],
        )

    for_rows(solve, len(queries), _cost(size))
    return variances


@compiled
def _interpolate(
    kernel: tuple, powers: Indices, points: Array, smoothing: Array, values: Array, queries: Array,
    neighbors: Indices, work: tuple, out: Array, slopes: Array,
) -> int:  # fmt: skip
    """The first query whose system is singular, or -1."""
    matrix, _, _, packs, _, box = work
    (profile, stabilizer), scales, amplitudes = kernel[0][0], kernel[1][0], kernel[2][0]
    (terms, inputs), size, outputs = powers.shape, neighbors.shape[1], values.shape[1]
    full = size + terms
    near, origin = np.empty((size, inputs)), np.empty(inputs)
    weights, query, unit = (
        np.zeros((len(packs), outputs, LANES)),
        np.empty((1, inputs)),
        np.empty((1, inputs)),
    )
    factors = np.zeros(len(matrix) + LANES)
    for i in range(len(queries)):
        same = i > 0
        for j in range(size):
            same = same and neighbors[i, j] == neighbors[i - 1, j]
        if not same:
            for k in range(inputs):
                origin[k] = points[neighbors[i, 0], k]
                for j in range(size):
                    near[j, k] = points[neighbors[i, j], k] - origin[k]
            _assemble(kernel, powers, near, size, size, work)
            for j in range(full):
                for output in range(outputs):
                    matrix[j, full + output] = values[neighbors[i, j], output] if j < size else 0.0
            for j in range(size):
                matrix[j, j] += smoothing[neighbors[i, j]]
            if not _eliminate(matrix, full, full + outputs, factors):
                return i
            for j in range(size):
                for output in range(outputs):
                    weights[j // LANES, output, j % LANES] = matrix[j, full + output]

        for k in range(inputs):
            query[0, k] = (queries[i, k] - origin[k]) * scales[k]
            unit[0, k] = (queries[i, k] - origin[k] - box[0, k]) * box[1, k]
        if len(slopes):
            gradient_loop(profile, stabilizer, amplitudes, query, packs, weights, slopes[i : i + 1])
        else:
            product_loop(profile, stabilizer, amplitudes, query, packs, weights, out[i : i + 1])
        for output in range(outputs):
            for k in range(inputs if len(slopes) else 0):
                slopes[i, output, k] *= scales[k]
                for term in range(terms):
                    slopes[i, output, k] += (
                        matrix[size + term, full + output] * box[1, k] * monomial(unit, 0, powers, term, k)
                    )
            for term in range(terms):
                out[i, output] += matrix[size + term, full + output] * monomial(unit, 0, powers, term, -1)
    return -1


class SingularNeighborhood(Exception):
    """Carries the indices of the points."""


def interpolate_locally(
    kernel: Kernel, powers: Indices, points: Array, smoothing: Array, values: Array, queries: Array,
    neighbors: Indices, gradient: bool,
) -> Array:  # fmt: skip
    """Each query's value, or gradient, in the interpolant of its own neighbours, for a one-term kernel.

    Consecutive queries with the same neighbours share a solve.
    """
    size, outputs = neighbors.shape[1], values.shape[1]
    out, slopes = (
        np.zeros((len(queries), outputs)),
        np.zeros((len(queries) * gradient, outputs, points.shape[1])),
    )
    terms = stacked(kernel)

    def solve(rows: slice) -> None:
        work = _workspace(size, powers, outputs)
        failed = _interpolate(
            terms,
            powers,
            points,
            smoothing,
            values,
            queries[rows],
            neighbors[rows],
            work,
            out[rows],
            slopes[rows],
        )
        if failed >= 0:
            raise SingularNeighborhood(neighbors[rows][failed])

    if outputs:
        for_rows(solve, len(queries), _cost(size))
    return slopes if gradient else out


def _cost(size: int) -> float:
    return size**2 * (4 + size / 10)
