"""Where a map's units lie, and which of them touch."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from sinapsa.arguments import one_of, whole
from sinapsa.compute.arrays import Array, Indices, Record

MAX_UNITS = 250_000


def around(gap: Any, half_period: Any) -> Any:
    """The length of `gap` the shorter way round. For numbers, arrays and packs."""
    return half_period - abs(half_period - abs(gap))


@dataclass(frozen=True, eq=False)
class Lattice(Record):
    """Unit `row * columns + column` lies at (column, row). Odd hexagonal rows shift right by half."""

    rows: int
    columns: int
    topology: str = "rectangular"
    wrap: bool = False

    def __post_init__(self) -> None:
        one_of("topology", self.topology, ("rectangular", "hexagonal"))
        if whole("shape", self.rows) * whole("shape", self.columns) > MAX_UNITS:
            raise ValueError(f"shape gives {len(self):,} units; the limit is {MAX_UNITS:,}.")
        if self.hexagonal and self.wrap and self.rows % 2 and self.rows > 1:
            raise ValueError(
                f"Hexagons close into a torus only with an even number of rows, not {self.rows}."
            )

    def __len__(self) -> int:
        return self.rows * self.columns

    @property
    def hexagonal(self) -> bool:
        return self.topology == "hexagonal"

    @property
    def _spacing(self) -> Array:
        return np.array([1.0, 0.75**0.5 if self.hexagonal else 1.0])

    @cached_property
    def positions(self) -> Array:
        """(units, 2), with the nearest units 1 apart."""
        grid = np.empty((self.rows, self.columns, 2))
        grid[..., 0], grid[..., 1] = np.arange(self.columns), np.arange(self.rows)[:, None] * self._spacing[1]
        if self.hexagonal:
            grid[1::2, :, 0] += 0.5
        return grid.reshape(-1, 2)

    @cached_property
    def half_periods(self) -> Array:
        """An open lattice has a period so long that the way round is never shorter."""
        return np.array([self.columns, self.rows]) * self._spacing * (0.5 if self.wrap else 1.0)

    def squared_gaps(self, first: Any, second: Any, axis: int | None = None) -> Array:
        """Squared lattice distances between broadcast arrays of units, or their part along one axis."""
        if axis is None:
            return self.squared_gaps(first, second, 0) + self.squared_gaps(first, second, 1)
        places = self.positions[:, axis]
        return np.asarray(around(places[first] - places[second], self.half_periods[axis]) ** 2)

    def touch(self, first: Any, second: Any) -> Any:
        """Hexagons touch six others, and squares eight: corners count."""
        return self.squared_gaps(first, second) < 2.5

    @cached_property
    def edges(self) -> Indices:
        """Every pair of units that touch, once: (pairs, 2)."""
        units = np.arange(len(self))
        row, column = np.divmod(units, self.columns)
        steps = [(0, 1), (1, -1), (1, 0), (1, 1)]
        others = [
            (row + down) % self.rows * self.columns + (column + right) % self.columns for down, right in steps
        ]
        pairs = np.unique(np.sort(np.column_stack([np.tile(units, 4), np.concatenate(others)])), axis=0)
        return pairs[(pairs[:, 0] != pairs[:, 1]) & self.touch(*pairs.T)]
