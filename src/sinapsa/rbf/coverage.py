"""Where the samples lie: which inputs take only a few levels, and how far a row is from every sample."""

import numpy as np

from sinapsa.compute.arrays import Array, sample_rows
from sinapsa.compute.neighbors import NeighborSearch

_FEW_LEVELS, _MOST_LEVELS = 7, 30
# No row is far if it is within this share of the box, and within the spacing of evenly spread samples.
_NEAR = 0.25


def stepped_inputs(X: Array, flags: bool = False) -> dict[int, Array]:
    """The inputs whose levels are each used by several of these distinct points, with those levels.

    An input of 0 and 1 is a flag or a category, with nothing between, unless the whole design is the corners
    of the unit box. With `flags` it is listed all the same.
    """
    ordered = np.sort(X, axis=0)
    # Levels that were computed in different ways may differ in their last digits.
    starts = np.diff(ordered, axis=0, prepend=-np.inf) > 1e-7 * (ordered[-1] - ordered[0])
    counts, binary = starts.sum(axis=0), ((X == 0) | (X == 1)).all(axis=0)
    skipped = binary & (not flags and not (binary.all() and len(X) == 2 ** X.shape[1]))
    # A handful of runs has only levels, and may meet a polynomial by symmetry alone.
    handful, found = len(X) <= 4 * X.shape[1] + 3, {}
    for k in np.flatnonzero((counts > 1) & (counts <= _MOST_LEVELS) & ~skipped).tolist():
        uses = np.median(np.diff(np.flatnonzero(starts[:, k]), append=len(X)))
        if uses >= 2 or (handful and counts[k] <= _FEW_LEVELS):
            found[k] = ordered[starts[:, k], k]
    return found


class Coverage:
    """Of points in the unit box. A design spans the gaps between its levels, so those add no distance."""

    def __init__(self, points: Array) -> None:
        self.levels = stepped_inputs(points[sample_rows(len(points), 5000)], flags=True)
        self.search, inputs = NeighborSearch(points), max(1, int(np.count_nonzero(np.ptp(points, axis=0))))
        spacings = self.search.query(points[sample_rows(len(points), 500)], min(2, len(points)))[0][:, -1]
        # Gaps between random points are more uneven in few dimensions.
        widest = (1 + 1.5 / inputs**0.5) * float(np.quantile(spacings, 0.99)) ** 0.5
        self.reach = max(widest, min(2 * len(points) ** (-1 / inputs), _NEAR))

    def excess(self, points: Array) -> Array:
        """How much further each point is from the nearest sample than a row like the samples would be."""
        points = points.clip(-1e6, 1e6)
        for k, levels in self.levels.items():
            inside = points[:, k].clip(levels[0], levels[-1])
            points[:, k] += levels[np.searchsorted((levels[1:] + levels[:-1]) / 2, inside)] - inside
        return np.maximum(np.sqrt(self.search.query(points, 1)[0][:, 0]) - self.reach, 0)
