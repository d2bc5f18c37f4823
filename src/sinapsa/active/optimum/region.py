"""Where one step may go, and random points there."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from sinapsa.active.box import Box
from sinapsa.compute.arrays import Array

# Steps range down to this share of their reach. Over the whole box, about so many inputs move at once.
_SHORTEST, _MOVED_INPUTS = 0.03, 5
_WIDE_STEP = 0.3


@dataclass(frozen=True, eq=False)
class Region:
    """The legal points with |(point - centers[0]) @ shape| <= 1, or with no `shape` the whole box."""

    box: Box
    centers: Array
    shape: Array | None = None

    def legal(self, points: Array) -> Array:
        box, points = self.box, points.clip(0, 1)
        return box.coordinates(box.snap(box.from_coordinates(points))) if box.discrete.any() else points

    def anywhere(self, count: int, rng: np.random.Generator) -> Array:
        return self.box.coordinates(self.box.snap(rng.random((count, self.box.inputs))))

    def near(self, points: Array, count: int, reach: float, rng: np.random.Generator) -> Array:
        """Steps from these points, at every scale up to `reach` times the region's size."""
        box, columns = self.box, points.shape[1]
        steps = rng.standard_normal((count, columns)) * reach * _SHORTEST ** rng.random((count, 1)) ** 2
        points = points[rng.integers(len(points), size=count)]
        if self.shape is None:
            points = points + _WIDE_STEP * steps * (rng.random(steps.shape) < _MOVED_INPUTS / columns)
        else:
            offsets = (points - self.centers[0]) @ self.shape + steps / columns**0.5
            offsets /= np.maximum(np.linalg.norm(offsets, axis=1, keepdims=True), 1)
            points = self.centers[0] + offsets @ np.linalg.inv(self.shape)
        if box.discrete.any():
            # However small the region, it reaches the next integer and every label.
            unit = box.snap(box.from_coordinates(points.clip(0, 1)))
            stepped = box.unit(
                (box.numbers(box.raw(unit)) + box.discrete * rng.choice([-1, 1], unit.shape)).clip(
                    box.low, box.high
                )
            )
            jumped = np.where(box.categorical, rng.random(unit.shape), stepped)
            moved = rng.random(unit.shape) < box.discrete / (2 * box.discrete.sum())
            points = box.coordinates(np.where(moved, jumped, unit))
        return self.legal(points)

    def basis(self, free: NDArray[np.bool_]) -> Array:
        """Rows that move only the `free` columns, each by about the region's size."""
        basis = np.eye(len(free))[free]
        if self.shape is None:
            return _WIDE_STEP * basis
        return np.linalg.inv(np.linalg.qr(self.shape[free].T, "r")).T @ basis
