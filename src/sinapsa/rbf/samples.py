"""Training rows with their repeats merged."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sinapsa.compute.arrays import Array, Indices

# Inputs closer than this fraction of their range are one point: no kernel could tell them apart.
_RESOLUTION = 2.0**-33


@dataclass(frozen=True, eq=False)
class Samples:
    """Distinct points, in an order that does not depend on the order of the rows.

    A record is a distinct pair of point and target. Copies of a record add to its weight but say nothing
    about noise; only differing targets at one point do.
    """

    points: Array
    targets: Array
    """One row for each record."""
    owners: Indices
    """The point of each record, ascending."""
    record_weights: Array
    """Scaled so that an ordinary observation weighs 1."""
    repeats: Array
    """For each point, the degrees of freedom of its records about their mean."""

    def __len__(self) -> int:
        return len(self.points)

    @cached_property
    def weights(self) -> Array:
        return np.bincount(self.owners, self.record_weights).astype(float)

    @cached_property
    def bounds(self) -> Array:
        return np.stack([self.points.min(axis=0), self.points.max(axis=0)], axis=1)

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
    kept = slice(None) if len(rows) == len(X) else rows
    places = _fingerprints(_cells(column[kept]) for column in X.T)
    contents = _fingerprints((column[kept] + 0.0).view(np.uint64) for column in targets.T)
    order = np.lexsort((contents, places))
    rows, places, contents = rows[order], places[order], contents[order]

    new_point = np.r_[True, places[1:] != places[:-1]]
    new_record = new_point | np.r_[True, contents[1:] != contents[:-1]]
    point_of_row = np.full(len(X), -1)
    point_of_row[rows] = np.cumsum(new_point) - 1
    owners = point_of_row[rows[new_record]]
    record_weights = np.add.reduceat(weights[rows], np.flatnonzero(new_record))

    observations = np.bincount(owners).astype(float)
    if np.all(record_weights == np.round(record_weights)):
        # Where targets differ, equal ones are chance ties rather than copies, so each of them counts.
        observations = np.where(observations > 1, np.bincount(owners, record_weights), 1.0)
    record_weights *= observations.sum() / record_weights.sum()
    points = np.asarray(X[rows[new_point]], dtype=float)
    return Samples(points, targets[rows[new_record]], owners, record_weights, observations - 1), point_of_row


def _cells(column: Array) -> Any:
    column = np.asarray(column, dtype=float)
    low, span = column.min(), np.ptp(column) or 1.0
    return np.rint((column - low) / span / _RESOLUTION).astype(np.uint64)


def _fingerprints(columns: Any) -> Any:
    """64 bits a row, so that sorting takes the time and memory of one column however many there are."""
    mixed = np.zeros(1, np.uint64)
    for column in columns:
        mixed = mixed + column + np.uint64(0x9E3779B97F4A7C15)
        for shift, multiplier in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
            mixed = (mixed ^ (mixed >> np.uint64(shift))) * np.uint64(multiplier)
    return mixed
