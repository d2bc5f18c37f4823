"""What a run is worth at each point of a region, and the point where it is worth most."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize

from sinapsa.active.optimum.improvement import Improvement, log_probability
from sinapsa.active.optimum.region import Region
from sinapsa.active.optimum.surrogate import Surrogate
from sinapsa.compute.arrays import Array

_DRAWS, _PARENTS = 100, 5
# A climb keeps this many standard deviations inside each limit, and a little more for rounding.
_CAUTION, _ROUNDING = 0.5, 1e-7
_CLIMB_STEPS, _DIFFERENCE = 12, 1e-4
# A climb may end just beyond a limit or on a known point, so these shares of the way back are tried too.
_RETREATS = np.array([[0], [0.001], [0.01], [0.1], [0.3]])


@dataclass(frozen=True, eq=False)
class Acquisition:
    """The logarithm of the expected improvement times the probability that every limit is met."""

    objectives: list[Surrogate]
    improvement: Improvement
    constraints: list[Surrogate]
    limits: Array
    """Tamed, (constraints, 2)."""
    daring: float
    """Multiplies the objectives' standard deviations."""

    def gain(self, points: Array) -> Array:
        means, stds = np.swapaxes([each.predict(points) for each in self.objectives], 0, 1)
        return self.improvement(means, self.daring * stds)

    def _room(self, points: Array) -> tuple[Array, Array]:
        """Each constraint's two limits less its mean, (constraints, 2, points), and its std."""
        means, stds = np.swapaxes([each.predict(points) for each in self.constraints], 0, 1)
        return self.limits[:, :, None] - means[:, None], stds[:, None]

    def margins(self, points: Array) -> Array:
        """A row for each finite limit, which is positive where that is likely to be met."""
        if not self.constraints:
            return np.empty((0, len(points)))
        (room, stds), spreads = self._room(points), [[[each.spread]] for each in self.constraints]
        return ((room * [[-1], [1]] - _CAUTION * stds) / spreads - _ROUNDING)[np.isfinite(self.limits)]

    def __call__(self, points: Array) -> Array:
        if not self.constraints:
            return self.gain(points)
        return self.gain(points) + log_probability(*np.divide(*self._room(points)).swapaxes(0, 1)).sum(axis=0)


def best_point(
    acquisition: Acquisition,
    region: Region,
    allowed: Callable[[Array], NDArray[np.bool_]],
    rng: np.random.Generator,
) -> tuple[Array, float]:
    """By random draws and then a climb. The score is minus infinity if no point was `allowed`."""
    # A front has many gaps to choose among.
    box, draws = region.box, _DRAWS * (1 if len(acquisition.objectives) == 1 else 3)
    points, scores = region.centers[:0], np.zeros(0)

    def consider(*batches: Array) -> None:
        nonlocal points, scores
        more = np.vstack(batches)
        worth = acquisition(more)
        points = np.vstack([points, more])
        scores = np.append(scores, np.where(allowed(more) & ~np.isnan(worth), worth, -np.inf))

    consider(region.near(region.centers, draws, 1, rng), region.anywhere(draws * (region.shape is None), rng))
    consider(region.near(points[np.argsort(-scores)[:_PARENTS]], draws, 0.4, rng))
    start = points[scores.argmax()]
    numeric, continuous = ~box.categorical[box.owners], ~box.discrete[box.owners]
    starts = [start]
    if (numeric != continuous).any():
        # Integers climb as if they were continuous, and the other inputs then make up for their rounding.
        relaxed = _climb(acquisition, region, start, numeric)[None]
        starts.append(region.legal(relaxed)[0])
        consider(starts[1], region.near(relaxed, _DRAWS // 3, 0.1, rng))
    for start in starts if continuous.any() else ():
        end = _climb(acquisition, region, start, continuous)
        consider(end + _RETREATS * (start - end))
    return points[scores.argmax()], scores.max()


def _climb(acquisition: Acquisition, region: Region, start: Array, free: NDArray[np.bool_]) -> Array:
    """To the most gain within the limits. An optimum often lies where several meet, which draws never hit."""
    basis = region.basis(free)
    probes = np.vstack([np.zeros(len(start)), _DIFFERENCE * basis])
    known: dict[bytes, Array] = {}
    origin: list[float] = []

    def at(move: Array) -> Array:
        """A row for the cost and for each limit: its value, and then its slopes."""
        if (key := move.tobytes()) not in known:
            points = start + move @ basis + probes
            gains, moved = acquisition.gain(points), points.T[free]
            rows = [gains, moved, 1 - moved, acquisition.margins(points)]
            if region.shape is not None:
                squares = (((points - region.centers[0]) @ region.shape) ** 2).sum(axis=1)
            if not known:
                origin.extend([gains[0], 1 if region.shape is None else max(1, squares[0])])
            # Far from any hope the logarithm falls steeply, which would mislead the line search.
            rows[0] = np.arcsinh((origin[0] - gains) / 3)
            if region.shape is not None:
                rows.append(origin[1] - squares)
            known[key] = table = np.vstack(rows)
            table[:, 1:] = (table[:, 1:] - table[:, :1]) / _DIFFERENCE
        return known[key]

    found = minimize(
        lambda move: at(move)[0, 0],
        np.zeros(len(basis)),
        jac=lambda move: at(move)[0, 1:],
        method="SLSQP",
        constraints={
            "type": "ineq",
            "fun": lambda move: at(move)[1:, 0],
            "jac": lambda move: at(move)[1:, 1:],
        },
        options={"maxiter": _CLIMB_STEPS, "ftol": 1e-5 if acquisition.constraints else 1e-3},
    )
    end = start + np.nan_to_num(found.x) @ basis
    # An optimum on a bound should lie exactly there.
    return np.where(np.abs(end - 0.5) > 0.5 - 1e-9, end > 0.5, end)
