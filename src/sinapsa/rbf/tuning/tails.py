"""Which polynomial tails the rows can carry. A tail has no prior, so only the rows hold its slopes down."""

import numpy as np
from scipy.linalg import lstsq, qr

from sinapsa.compute.arrays import Array, Indices, sample_rows
from sinapsa.kernels.polynomials import monomial_count, monomial_powers
from sinapsa.rbf.hyperparameters import tail_at

# A slope has to stand without this many rows, or a tenth of them if that is fewer.
_FEW_ROWS = 5
_MOST_EXACT_TERMS = 500


def firm_inputs(unit: Array) -> Indices:
    """The inputs whose slopes these points of the unit box measure well.

    What measures a slope is the spread of its input about what the other inputs predict. Without its few
    largest rows, that must be worth one row at the edge of the box. Otherwise noise becomes a slope that
    carries predictions far beyond the targets, within the box.
    """
    columns, kept = 2 * (unit - unit.mean(axis=0)), np.arange(unit.shape[1])
    spared = len(unit) - min(_FEW_ROWS, len(unit) // 10)
    while len(kept):
        basis, triangle, order = qr(columns[:, kept], mode="economic", pivoting=True, check_finite=False)
        spreads = np.sort((basis * triangle.diagonal()) ** 2, axis=0)[:spared].sum(axis=0)
        firm = np.sort(kept[order[: len(spreads)][spreads >= 1]])
        if len(firm) == len(kept):
            break
        kept = firm
    return kept


def spanned_dimensions(unit: Array) -> int:
    return int(np.linalg.matrix_rank(unit - unit.mean(axis=0), tol=1e-8 * len(unit) ** 0.5))


def exact_degree(unit: Array, values: Array) -> int | None:
    """The degree, from 1 to 3, of a polynomial that meets the values although the rows overdetermine it."""
    inputs = dimensions = unit.shape[1]
    for degree in (1, 2, 3):
        terms = monomial_count(inputs, degree)
        if terms > _MOST_EXACT_TERMS or (degree > 1 and monomial_count(dimensions, degree) >= len(unit)):
            return None
        # Nearly every table is refuted by a few more rows than terms.
        for size in dict.fromkeys([min(terms + 10, len(unit)), len(unit)]):
            rows = sample_rows(len(unit), size)
            tail = tail_at(unit[rows], monomial_powers(inputs, degree))
            coefficients, _, rank, _ = lstsq(tail, values[rows], 1e-13, lapack_driver="gelsy")
            left = values[rows] - tail @ coefficients
            if not np.all(np.abs(left) <= 1e-12 * np.abs(values).max(axis=0)):
                break
        else:
            return degree if rank < len(unit) else None
        if degree == 1:
            dimensions = rank - 1
    return None
