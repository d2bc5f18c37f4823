"""Everything about a network that is chosen before its weights are solved for."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sinapsa.compute.arrays import Array, Indices, Record, check_shape, sample_rows
from sinapsa.estimators.observations import Observations
from sinapsa.kernels.kernel import Kernel
from sinapsa.kernels.polynomials import check_powers, determined_powers, monomials


def bend(unit: Array, bends: Array) -> Array:
    """Map [0, 1] onto itself along a logarithm, and go on straight beyond it.

    A positive bend stretches the low end of an input, a negative one the high end, and 0 changes nothing.
    """
    if not bends.any():
        return unit
    rate = _rate(bends)
    growth, inside = np.expm1(rate), np.clip(unit, 0, 1)
    curved = np.log1p(growth * inside) / rate
    return curved if np.array_equal(inside, unit) else curved + (unit - inside) * bend_slope(unit, bends)


def _rate(bends: Array) -> Array:
    return np.where(bends == 0, 1e-100, bends)


def bend_slope(unit: Array, bends: Array) -> Array:
    rate = _rate(bends)
    return np.expm1(rate) / rate / (1 + np.expm1(rate) * np.clip(unit, 0, 1))


def tail_at(unit: Array, powers: Indices) -> Array:
    return monomials(2 * unit - 1, powers)


@dataclass(frozen=True, eq=False)
class Settings(Record):
    """Inputs go to the unit box by `low` and `span`. The tail sees them there, the kernel after `bends`."""

    low: Array
    span: Array
    bends: Array
    kernel: Kernel
    powers: Indices
    smoothing: float
    logged: NDArray[np.bool_]
    """For each output, whether its logarithm is fitted."""

    def __post_init__(self) -> None:
        for name in ("low", "span", "bends"):
            check_shape(name, getattr(self, name), self.kernel.inputs)
        check_powers(self.powers, self.kernel.inputs)

    def unit(self, X: Array) -> Array:
        return (X - self.low) / self.span

    def raw(self, points: Array) -> Array:
        """The inputs at these kernel coordinates."""
        return self.low + self.span * self._unbent(points)

    def tail(self, points: Array) -> Array:
        """The tail's monomials at these kernel coordinates."""
        return tail_at(self._unbent(points), self.powers)

    def _unbent(self, points: Array) -> Array:
        if not self.bends.any():
            return points
        rate, inside = _rate(self.bends), np.clip(points, 0, 1)
        unit = np.expm1(rate * inside) / np.expm1(rate)
        return unit + (points - inside) / bend_slope(unit, self.bends)

    def features(self, X: Array) -> tuple[Array, Array]:
        """The kernel's coordinates and the tail's monomials."""
        unit = self.unit(X)
        return bend(unit, self.bends), tail_at(unit, self.powers)

    def supported_by(self, samples: Observations) -> "Settings":
        """With the terms of the tail that these samples cannot determine left out."""
        if len(self.logged) != len(samples.positive) or (self.logged & ~samples.positive).any():
            raise ValueError(
                "These settings need as many outputs as before, positive where their logarithm is fitted."
            )
        unit = self.unit(samples.points(sample_rows(len(samples), 5000)))
        return replace(self, powers=determined_powers(2 * unit - 1, self.powers))

    @property
    def widths(self) -> Array:
        with np.errstate(divide="ignore"):
            return self.span / self.kernel.terms[0].inverse_length_scales

    def describe(self, widths: Array | None = None) -> dict[str, Any]:
        main, widths = self.kernel.terms[0], self.widths if widths is None else widths
        return {
            "kernel": main.profile,
            "stabilizer": main.stabilizer,
            "additive": len(self.kernel.terms) > 1,
            "warped": bool(self.bends.any()),
            "width": [width if width < np.inf else None for width in widths.tolist()],
            "smoothing": self.smoothing,
            "degree": int(self.powers.sum(axis=1).max(initial=-1)),
        }


def transform_targets(targets: Array, logged: NDArray[np.bool_]) -> Array:
    return np.log(targets, out=targets.copy(), where=logged) if logged.any() else targets
