"""Finding the repeats among training rows, and what they mean."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from sinapsa.compute.arrays import Array, Indices, sample_rows
from sinapsa.compute.gpu.devices import to_device, to_host
from sinapsa.compute.neighbors import NeighborSearch
from sinapsa.compute.threads import row_blocks
from sinapsa.estimators.observations import Observations

# Squares of anything larger would overflow.
LARGEST = 1e100
# Inputs closer than this fraction of their range are one point: no kernel could tell them apart.
_RESOLUTION = 2.0**-33
# Rows with equal targets, closer than this fraction of the usual spacing, are one row saved twice.
_COPY_DISTANCE = 0.005
_MOST_LEVELS = 12
_BLOCK_NUMBERS = 2**18


def require_moderate(name: str, values: Array) -> None:
    if (size := max(values.max(), -values.min())) > LARGEST:
        raise ValueError(f"{name} holds a value of size {size:.3g}; the limit is {LARGEST:g}.")


def merge_rows(X: Array, targets: Array, weights: Array) -> tuple[Observations, Indices]:
    """The samples, and the record of each row. Rows of zero weight are left out and get -1."""
    rows = np.flatnonzero(weights)
    blocks = [rows[block] for block in row_blocks(len(rows), _BLOCK_NUMBERS // X.shape[1])]
    ends = np.array([(part.min(axis=0), part.max(axis=0)) for part in map(X.__getitem__, blocks)], float)
    bounds = np.stack([ends[:, 0].min(axis=0), ends[:, 1].max(axis=0)], axis=1)
    require_moderate("X", bounds)
    require_moderate("y", targets[rows])
    # An input that varies only by rounding is constant: stretched to the unit box, it would seem a signal.
    with np.errstate(over="ignore"):
        constant = (bounds.astype(np.float32) == bounds[:, ::-1]).any(axis=1)
    constant |= np.ptp(bounds, axis=1) <= 4 * np.spacing(np.abs(bounds[:, 1]))
    bounds[constant, 0] = bounds[constant, 1]
    span = np.where(constant, np.inf, np.ptp(bounds, axis=1))
    direction, places, along = np.random.default_rng(0).uniform(1, 2, len(span)), [], []
    columns = _column_order(X, targets, weights, blocks, bounds[:, 0], span)
    for block in blocks:
        unit = ((X[block] - bounds[:, 0]) / span)[:, columns]
        places.append(_fingerprints(np.rint(unit / _RESOLUTION).astype(np.uint64)))
        along.append(unit @ direction)
    keys = np.stack(
        [_fingerprints(np.add(targets[rows], 0.0, order="C").view(np.uint64)), np.concatenate(places)]
    )
    keys = keys[:, _originals(X, targets, rows, keys[1], np.concatenate(along))]
    order = _lexical_order(keys)
    rows, (contents, places) = rows[order], keys[:, order]

    new_point = np.r_[True, places[1:] != places[:-1]]
    new_record = new_point | np.r_[True, contents[1:] != contents[:-1]]
    record_of_row = np.full(len(X), -1)
    record_of_row[rows] = np.cumsum(new_record) - 1
    owners, records = np.cumsum(new_point)[new_record] - 1, targets[rows[new_record]]
    record_weights = np.add.reduceat(weights[rows], np.flatnonzero(new_record))

    categorical = takes_few_values(X, rows[new_point])
    counted = _ties_are_chance(contents[new_record], owners, record_weights, categorical)
    counts = record_weights.copy() if counted else np.ones(len(owners))
    record_weights *= counts.sum() / record_weights.sum()
    samples = Observations(X, rows[new_point], bounds, records, owners, record_weights, counts, categorical)
    return samples, record_of_row


def _column_order(
    X: Array, targets: Array, weights: Array, blocks: list[Indices], low: Array, span: Array
) -> Indices:
    """The columns sorted by what they hold, so that their given order has no say in the order of the points.

    Columns that hold the same values, as in a factorial design, are told apart by the targets.
    """
    moments, totals = np.zeros((2, len(span))), np.zeros(2)
    used = targets[np.concatenate(blocks)]
    least, ranges = used.min(axis=0), np.ptp(used, axis=0)
    for block in blocks:
        unit = (X[block] - low) / span
        heights = ((targets[block] - least) / np.where(ranges > 0, ranges, 1)) @ np.arange(1, len(least) + 1)
        factors = np.stack([weights[block] * heights, weights[block]])
        # The square also shows an effect that is symmetric about the middle.
        moments += factors @ (unit * (unit + np.pi))
        totals += factors.sum(axis=1)
    return np.lexsort((moments / np.where(totals > 0, totals, 1)[:, None]).round(9))


def _originals(X: Array, targets: Array, rows: Indices, places: Any, along: Array) -> Indices:
    """For each of the rows, the first of its rounded copies, as from two exports of one table."""
    with np.errstate(over="ignore"):
        single = targets[rows].astype(np.float32)
    keys = _fingerprints(np.add(single, np.float32(0), order="C").view(np.uint32).astype(np.uint64))
    order = _lexical_order(np.stack([along.view(np.uint64), keys]))  # from 0 up, doubles sort as their bits
    pairs = np.flatnonzero((keys[order[1:]] == keys[order[:-1]]) & (places[order[1:]] != places[order[:-1]]))
    if not len(pairs):
        return np.arange(len(rows))

    distinct = rows[np.unique(places, return_index=True)[1]]
    sample = np.asarray(X[distinct[sample_rows(len(distinct), 1000)]], float)
    low, high = np.quantile(sample, [0.02, 0.98], axis=0, method="nearest")
    # An input that hardly ever varies is a flag, and any change in it sets two rows apart.
    scales = 1 / np.where(high > low, high - low, 1e-6 * np.abs(high) + 1e-30)
    sample = (sample - low) * scales * (high > low)
    squares = NeighborSearch(sample).query(sample, min(4, len(sample)))[0][:, -1]
    reach = _COPY_DISTANCE * np.sqrt(np.median(squares)) * len(sample) / len(distinct)

    is_copy = np.zeros(len(rows), bool)
    for block in row_blocks(len(pairs), _BLOCK_NUMBERS // (X.shape[1] + targets.shape[1])):
        first, second = order[pairs[block]], order[pairs[block] + 1]
        one, other = targets[rows[first]], targets[rows[second]]
        same = ((one == other) | (one == single[second]) | (other == single[first])).all(axis=1)
        gaps = np.linalg.norm((X[rows[first]] - X[rows[second]].astype(float)) * scales, axis=1)
        is_copy[pairs[block] + 1] = same & (gaps < reach)
    # Exact copies carry a chain on; they have the same keys already.
    is_copy[1:] |= (places[order[1:]] == places[order[:-1]]) & (
        np.diff(targets[rows[order]], axis=0) == 0
    ).all(axis=1)
    originals = np.empty(len(rows), np.intp)
    originals[order] = order[np.flatnonzero(~is_copy)][np.cumsum(~is_copy) - 1]
    return originals


def _lexical_order(keys: NDArray[np.uint64]) -> Indices:
    """On millions of rows, a CPU would sort for as long as a GPU takes to solve."""
    return to_host(np.lexsort(to_device(keys)))


def takes_few_values(X: Array, rows: Indices) -> bool:
    """Whether every input is a category or a setting, so that new rows will land on the old points."""
    points = np.sort(X[rows[sample_rows(len(rows), 500)]], axis=0)
    levels = 1 + np.count_nonzero(np.diff(points, axis=0), axis=0)
    shared = np.count_nonzero(levels > 1) == 1 or levels.max() <= max(2, len(points) / 2)
    return bool(levels.max() <= _MOST_LEVELS and shared)


def _ties_are_chance(contents: Any, owners: Indices, weights: Array, categorical: bool) -> bool:
    """Whether equal rows are separate observations of a target that takes few values, and not copies."""
    if not np.all(weights == np.round(weights)) or weights.max() == 1:
        return False
    ties = np.unique(contents, return_counts=True)[1].astype(float)
    discrete = ties @ (ties - 1) > 0.02 * len(contents) * (len(contents) - 1)
    differing, repeated = np.bincount(owners) > 1, np.bincount(owners, weights) > 1
    return bool(discrete and (categorical or differing.sum() > 0.1 * repeated.sum()))


def _fingerprints(words: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """64 bits a row, so that sorting takes the time and memory of one column however many there are."""
    mixed: Any = words + np.arange(1, words.shape[1] + 1, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    for shift, multiplier in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
        mixed ^= mixed >> np.uint64(shift)
        mixed *= np.uint64(multiplier)
    return mixed.sum(axis=1)
