"""How a kernel matrix changes with an oblique norm, and with a term's variance.

A norm has too many parameters for a fused loop, but each derivative of a radial term has the form
S[i, j] (p[i] - p[j]) (q[i] - q[j]), with S the profile's slopes. Matrix products then take them all at once.
"""

import numpy as np
from scipy.linalg import blas

from sinapsa.compute import simd
from sinapsa.compute.arrays import Array
from sinapsa.compute.gpu.devices import to_host
from sinapsa.compute.jit import compiled
from sinapsa.compute.lanes import LANES
from sinapsa.kernels import pairs
from sinapsa.kernels.derivatives import fill_weights
from sinapsa.kernels.kernel import Term

# A kink's slope is unbounded where points coincide, and would turn rounding into a derivative.
_STEEPEST = 1e9


@compiled
def _fill(
    profile: int, stabilizer: int, amplitudes: Array, of_slopes: bool, points: Array, centers: Array,
    lower: Array, update: Array, shrink: Array, entries: Array, weighted: Array,
) -> None:  # fmt: skip
    """The upper triangles of a term's values or slopes, and of twice their product with W."""
    size = len(points)
    row, weights = np.zeros(len(centers) * LANES), np.zeros(len(centers) * LANES)
    for i in range(size):
        fill_weights(lower, i, update, shrink, weights)
        for pack in range(i // LANES, len(centers)):
            if of_slopes:
                entry = pairs.common_slope(profile, stabilizer, points, i, centers, pack)
            else:
                entry = pairs.value(profile, stabilizer, amplitudes, points, i, centers, pack)
            simd.store(row, pack * LANES, entry)
        if of_slopes:
            row[i] = 0.0
        source, factors, plain, product = row[i:size], weights[i:size], entries[i, i:], weighted[i, i:]
        for j in range(size - i):
            plain[j] = 0.0 if of_slopes and source[j] < -_STEEPEST else source[j]
            product[j] = plain[j] * factors[j]


def _matrices(term: Term, of_slopes: bool, points: Array, lower: Array, *weighting: Array) -> Array:
    """Column-major, and filled in the lower triangle."""
    scaled, out = term.scaled(points), np.zeros((2, len(points), len(points)))
    lower = np.ascontiguousarray(to_host(lower).T)
    _fill(*term.key, term.amplitudes, of_slopes, scaled, simd.packed(scaled), lower, *weighting, *out)
    return out.transpose(0, 2, 1)


def variance_derivative(
    term: Term, points: Array, motion: Array, vector: Array, lower: Array, update: Array, shrink: Array
) -> tuple[float, Array]:
    """As `kernel_derivatives`, by the logarithm of the whole term's variance."""
    values, weighted = _matrices(term, False, points, lower, update, shrink)
    return float(weighted.sum()), blas.dsymv(1.0, values, vector, lower=True)


def metric_derivatives(
    term: Term, points: Array, motion: Array, vector: Array, lower: Array, update: Array, shrink: Array,
    units: Array,
) -> tuple[Array, Array]:  # fmt: skip
    """As `kernel_derivatives`, followed along the first axis by each column of the directions, in `units`."""
    assert term.directions is not None
    (size, inputs), rank = points.shape, len(term.mixing)
    points = points - points.mean(axis=0)
    slopes, weighted = _matrices(term, True, points, lower, update, shrink)
    kinds = [points * term.inverse_length_scales, term.pull_back(term.scaled(points)), motion]
    columns = np.concatenate([*kinds, points * units, points @ term.directions], axis=1)
    # For each derivative, the columns that are its p and q.
    scale, pull, move, own = np.arange(4 * inputs).reshape(4, inputs)
    along = np.repeat(4 * inputs + np.arange(rank), inputs).reshape(rank, inputs)
    p, q = np.array([scale, pull, move, *along]), np.array([scale, move, move, *[own] * rank])
    nonzero = np.count_nonzero(columns, axis=0) > 0
    wanted = nonzero[p] & nonzero[q] & (np.arange(3 + rank) != 2)[:, None]
    used, (p, q) = np.unique([p[wanted], q[wanted]], return_inverse=True)
    columns = np.vstack([columns[:, used].T, np.ones(size)])
    first, second, both = columns[p], columns[q], columns[p] * columns[q]

    def times(matrix: Array, rows: Array) -> Array:
        return blas.dsymm(1.0, matrix, rows.T, lower=True).T

    traces, products = np.zeros(wanted.shape), np.zeros((*wanted.shape, size))
    sums = times(weighted, columns)
    traces[wanted] = both @ sums[-1] - np.einsum("ij,ij->i", first, sums[q])
    sums = times(slopes, columns * vector)
    products[wanted] = both * sums[-1] - first * sums[q] - second * sums[p] + times(slopes, both * vector)
    return traces, products
