"""The variance of an observation about the function, for any row."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

from sinapsa.compute.arrays import Array, Record
from sinapsa.rbf.local_scale import LocalScale
from sinapsa.rbf.prior import Block, Values

# The logarithm of the part of `level` that lies above the floor that rounding sets.
NUGGET = Block(lambda inputs: -6.0, common_std=8.0, stride=3.0, per_input=False)


@dataclass(frozen=True, eq=False)
class Noise(Record):
    """The same everywhere. A subclass adds fields and `blocks`, and says how the variance varies."""

    level: float
    """Over the kernel's variance: the public `smoothing`."""
    blocks: ClassVar[tuple[Block, ...]] = ()

    @classmethod
    def from_values(cls, level: float, values: Values) -> Self:
        return cls(level)

    def relative(self, unit: Array) -> Any:
        """The variance at each of these points of the unit box, over `level`."""
        return 1.0

    def log_derivatives(self, unit: Array) -> Values:
        """For each of `blocks`, the derivatives of log `relative`, shape (entries, points)."""
        return {}

    def variances(self, unit: Array, weights: Array) -> Array:
        return self.level * self.relative(unit) / weights


@dataclass(frozen=True, eq=False)
class LearntNoise(Noise):
    """Its shape comes from the residuals of an earlier fit, and is not tuned."""

    scale: LocalScale

    def relative(self, unit: Array) -> Any:
        return self.scale(unit) ** 2
