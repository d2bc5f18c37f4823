"""Samples so close together that the function cannot differ between them, though noise and faults can.

A lone high sample may be a narrow peak, a gross error or loud noise. One more call beside it tells which.
"""

import numpy as np
from scipy.spatial import KDTree

from sinapsa.compute.arrays import Array, Indices

# Distances are shares of a sample's spacing: the distance to this neighbour, which is no twin.
_SPACING_NEIGHBOR, _STEP = 4, 0.005


class Twins:
    """Among these points of the unit box."""

    def __init__(self, unit: Array) -> None:
        self.unit, self.tree = unit, KDTree(unit)
        self.spacings = self.tree.query(unit, [min(_SPACING_NEIGHBOR + 1, len(unit))])[0][:, 0]

    def of(self, row: int, within: float) -> Indices:
        found = self.tree.query_ball_point(self.unit[row], within * self.spacings[row], return_sorted=True)
        return np.array([other for other in found if other != row], np.intp)

    def pairs(self, within: float) -> Indices:
        """Each sample with its nearest neighbour, if they are twins: (pairs, 2)."""
        distances, rows = self.tree.query(self.unit, 2)
        return np.unique(np.sort(rows[distances[:, 1] <= within * self.spacings], axis=1), axis=0)

    def beside(self, row: int, rng: np.random.Generator) -> Array:
        """A place for a new twin, inside the box if the sample is."""
        step = rng.standard_normal(self.unit.shape[1])
        step *= _STEP * self.spacings[row] / np.linalg.norm(step)
        return self.unit[row] + np.where(np.abs(self.unit[row] + step - 0.5) > 0.5, -step, step)
