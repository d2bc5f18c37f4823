"""Training rows with their repeats merged."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sinapsa.compute.arrays import Array, Indices
from sinapsa.compute.threads import row_blocks

# Inputs closer than this fraction of their range are one point: no kernel could tell them apart.
_RESOLUTION = 2.0**-33
# Squares of anything larger would overflow.
LARGEST = 1e100
_BLOCK_NUMBERS = 2**18


@dataclass(frozen=True, eq=False)
class Samples:
    """Distinct points, in an order that does not depend on the order of the rows.

    A record is a distinct pair of point and target. Copies of a record add to its weight but say nothing
    about noise; only differing targets at one point do.
    """

    table: Any
    """The user's inputs, never copied whole: they may be a memory-mapped file."""
    rows: Indices
    """A row of the table for each point."""
    bounds: Array
    targets: Array
    """One row for each record."""
    owners: Indices
    """The point of each record, ascending."""
    record_weights: Array
    """Scaled so that an ordinary observation weighs 1."""
    counts: Array
    """The number of observations that each record stands for."""

    def __len__(self) -> int:
        return len(self.rows)

    def points(self, which: Any) -> Array:
        return np.asarray(self.table[self.rows[which]], dtype=float)

    @cached_property
    def weights(self) -> Array:
        return np.bincount(self.owners, self.record_weights).astype(float)

    @cached_property
    def repeats(self) -> Array:
        """For each point, the degrees of freedom of its observations about their mean."""
        return np.bincount(self.owners, self.counts).astype(float) - 1

    @cached_property
    def positive(self) -> NDArray[np.bool_]:
        return self.targets.min(axis=0) > 0

    def summarize_at(self, points: Indices, transform: Callable[[Array], Array]) -> tuple[Array, Array]:
        """At these points, the weighted mean of the transformed targets and the sum of squares about it."""
        if len(self.targets) == len(self):
            return transform(self.targets[points]), np.zeros((len(points), self.targets.shape[1]))
        first = np.searchsorted(self.owners, points)
        counts = np.searchsorted(self.owners, points, side="right") - first
        starts = np.cumsum(counts) - counts
        records = np.arange(counts.sum()) + np.repeat(first - starts, counts)
        values, weights = transform(self.targets[records]), self.record_weights[records, None]
        # Offsets from each point's first record keep the mean of a lone record exact.
        offsets = values - np.repeat(values[starts], counts, axis=0)
        shifts = np.add.reduceat(weights * offsets, starts) / self.weights[points, None]
        scatter = np.add.reduceat(weights * (offsets - np.repeat(shifts, counts, axis=0)) ** 2, starts)
        return values[starts] + shifts, scatter


def merge_rows(X: Array, targets: Array, weights: Array) -> tuple[Samples, Indices]:
    """The samples, and the point of each row. Rows of zero weight are left out and get -1."""
    rows = np.flatnonzero(weights)
    blocks = [rows[block] for block in row_blocks(len(rows), _BLOCK_NUMBERS // X.shape[1])]
    ends = np.array([(part.min(axis=0), part.max(axis=0)) for part in map(X.__getitem__, blocks)], float)
    bounds = np.stack([ends[:, 0].min(axis=0), ends[:, 1].max(axis=0)], axis=1)
    for name, size in (("X", np.abs(bounds).max()), ("y", np.abs(targets[rows]).max())):
        if size > LARGEST:
            raise ValueError(
                f"{name} holds a value of size {size:.3g}; the limit is {LARGEST:g}. Rescale it."
            )
    cell = np.where(bounds[:, 1] > bounds[:, 0], np.ptp(bounds, axis=1), 1) * _RESOLUTION
    cells = (np.rint((X[block] - bounds[:, 0]) / cell).astype(np.uint64) for block in blocks)
    places = np.concatenate([_fingerprints(part) for part in cells])
    contents = _fingerprints((targets[rows] + 0.0).view(np.uint64))
    order = np.lexsort((contents, places))
    rows, places, contents = rows[order], places[order], contents[order]

    new_point = np.r_[True, places[1:] != places[:-1]]
    new_record = new_point | np.r_[True, contents[1:] != contents[:-1]]
    point_of_row = np.full(len(X), -1)
    point_of_row[rows] = np.cumsum(new_point) - 1
    owners = point_of_row[rows[new_record]]
    record_weights = np.add.reduceat(weights[rows], np.flatnonzero(new_record))

    counts = np.ones(len(owners))
    if np.all(record_weights == np.round(record_weights)):
        # Where targets differ, equal ones are chance ties rather than copies, so each of them counts.
        counts = np.where(np.bincount(owners)[owners] > 1, record_weights, 1.0)
    record_weights *= counts.sum() / record_weights.sum()
    records = targets[rows[new_record]]
    return Samples(X, rows[new_point], bounds, records, owners, record_weights, counts), point_of_row


def _fingerprints(words: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """64 bits a row, so that sorting takes the time and memory of one column however many there are."""
    mixed: Any = words + np.arange(1, words.shape[1] + 1, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    for shift, multiplier in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
        mixed ^= mixed >> np.uint64(shift)
        mixed *= np.uint64(multiplier)
    return mixed.sum(axis=1)
