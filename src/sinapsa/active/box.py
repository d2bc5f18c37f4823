"""The region to sample, and its map onto the unit box."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sinapsa.arguments import unmasked
from sinapsa.compute.arrays import Array

MOST_INPUTS = 30
# A network merges inputs that agree to ten digits of their range, which would blur the lowest decades.
MOST_DECADES = 9


def usable(answers: Array) -> NDArray[np.bool_]:
    """False for NaN, and for sizes that only a diverged run gives and whose squares would overflow."""
    return np.abs(answers) <= 1e100


@dataclass(frozen=True, eq=False)
class Box:
    low: Array
    high: Array
    log: NDArray[np.bool_]
    names: tuple[str, ...] | None

    @classmethod
    def read(cls, bounds: Any) -> "Box":
        """From (low, high) or (low, high, "log") for each input, in a list or under names."""
        names = tuple(map(str, bounds)) if isinstance(bounds, Mapping) else None
        try:
            entries = list(bounds.values() if names else bounds)
        except TypeError:
            raise ValueError(f"bounds must hold (low, high) for each input; got {bounds!r}.") from None
        if entries and not names and np.isscalar(entries[0]):
            entries = [entries]
        if not 1 <= len(entries) <= MOST_INPUTS:
            raise ValueError(f"bounds must describe 1 to {MOST_INPUTS} inputs, not {len(entries)}.")
        labels = [repr(name) for name in names] if names else [f"input {k}" for k in range(len(entries))]
        low, high, log = map(np.array, zip(*map(_axis, labels, entries), strict=True))
        return cls(low, high, log, names)

    @property
    def inputs(self) -> int:
        return len(self.low)

    def describe(self) -> list[list[Any]]:
        axes = zip(self.low.tolist(), self.high.tolist(), self.log, strict=True)
        return [[low, high, "log"] if log else [low, high] for low, high, log in axes]

    def straighten(self, X: Array) -> Array:
        """Logarithms on the logarithmic axes."""
        return np.log(X, out=np.array(X, float), where=self.log)

    def unit(self, X: Array) -> Array:
        low, high = self.straighten(self.low), self.straighten(self.high)
        return (self.straighten(X) - low) / (high - low)

    def raw(self, unit: Array) -> Array:
        low, high = self.straighten(self.low), self.straighten(self.high)
        X = low + unit * (high - low)
        X = np.clip(np.exp(X, out=X, where=self.log), self.low, self.high)
        return np.where(unit == 0, self.low, np.where(unit == 1, self.high, X))

    def rows(self, X: Any, name: str = "X") -> Array:
        """Points as (rows, inputs). A flat array is one point, or with a single input one point an entry."""
        if self.names and set(self.names) <= set(getattr(X, "columns", ())):
            X = X[list(self.names)]
        points = np.array(unmasked(name, X), dtype=float)
        if points.ndim < 2 and (self.inputs == 1 or points.size in (0, self.inputs)):
            points = points.reshape(-1, self.inputs)
        if points.shape[1:] != (self.inputs,):
            raise ValueError(f"{name} must have shape (points, {self.inputs}), not {points.shape}.")
        if not np.isfinite(points).all():
            raise ValueError(f"{name} contains NaN or infinity.")
        if (points[:, self.log] <= 0).any():
            raise ValueError(f"{name} must be positive along a logarithmic axis.")
        return points


def _axis(label: str, entry: Any) -> tuple[float, float, bool]:
    try:
        low, high, *scale = entry
        low, high = float(low), float(high)
        if scale not in ([], ["log"]):
            raise ValueError
    except (TypeError, ValueError):
        raise ValueError(
            f"The bounds of {label} must be (low, high) or (low, high, 'log'); got {entry!r}."
        ) from None
    if not (low < high and np.isfinite(high - low)):
        raise ValueError(f"The bounds of {label} must be finite, with low under high; got {low} and {high}.")
    if high - low < 1e-10 * abs(high):
        raise ValueError(f"The bounds of {label} agree to ten digits; sample the offset from {low} instead.")
    if scale and low <= 0:
        raise ValueError(f"A logarithmic axis needs positive bounds, but {label} starts at {low}.")
    if scale and high / low > 1.001 * 10**MOST_DECADES:
        raise ValueError(
            f"A logarithmic axis spans at most {MOST_DECADES} decades; sample the exponent of {label}."
        )
    return low, high, bool(scale)
