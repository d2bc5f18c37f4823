"""What a run is worth at each point of a region, and the points where it is worth most."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.optimize import minimize

from sinapsa.active.box import Box
from sinapsa.active.optimum.improvement import Improvement, log_probability
from sinapsa.active.optimum.surrogate import Surrogate, T
from sinapsa.compute.arrays import Array


@dataclass(frozen=True, eq=False)
class Acquisition:
    """The logarithm of the expected improvement times the probability that every limit is met."""

    objectives: list[Surrogate]
    constraints: list[Surrogate]
    limits: Array
    """Tamed, (constraints, 2)."""
    improvement: Improvement
    daring: float = 1.0

    def gain(self, points: Array) -> Array:
        means, stds = np.swapaxes([(s.mean(points), s.std(points)) for s in self.objectives], 0, 1)
        return self.improvement(means, self.daring * stds)

    def margins(self, points: Array) -> tuple[Array, Array]:
        """How far inside its two limits each constraint is expected, (constraints, 2, points), and its std."""
        means, stds = np.swapaxes([(s.mean(points), s.std(points)) for s in self.constraints], 0, 1)
        return (self.limits[:, :, None] - means[:, None]) * [[-1], [1]], stds[:, None]

    def __call__(self, points: Array) -> Array:
        if not self.constraints:
            return self.gain(points)
        above, below = np.divide(*self.margins(points)).swapaxes(0, 1)
        return self.gain(points) + log_probability(-above, below).sum(axis=0)


@dataclass(frozen=True, eq=False)
class Region:
    """The legal points with |(point - center) @ shape| <= 1, or with no `shape` the whole box."""

    box: Box
    centers: Array
    shape: Array | None = None

    def legal(self, points: Array) -> Array:
        box, points = self.box, points.clip(0, 1)
        return box.coordinates(box.snap(box.from_coordinates(points))) if box.discrete.any() else points

    def draw(self, about: Array, count: int, reach: float, rng: np.random.Generator) -> Array:
        """Near these points, at every scale below `reach`."""
        columns = about.shape[1]
        steps = rng.standard_normal((count, columns)) / columns**0.5 * reach * 0.03 ** rng.random((count, 1)) ** 2
        points = about[rng.integers(len(about), size=count)]
        if self.shape is None:
            points = points + steps * 0.3 * columns**0.5 * (rng.random(steps.shape) < 5 / columns)
        else:
            offsets = (points - self.centers[0]) @ self.shape + steps
            offsets /= np.maximum(np.linalg.norm(offsets, axis=1, keepdims=True), 1)
            points = self.centers[0] + offsets @ np.linalg.inv(self.shape)
        if (discrete := self.box.discrete).any():
            # However small the region, it reaches the next integer and every label.
            unit, moved = self.box.from_coordinates(points), rng.random((count, len(discrete))) * 2 * discrete.sum() < discrete
            stepped = unit + rng.choice([-1, 1], unit.shape) / self.box.levels
            jumped = np.where(self.box.categorical, rng.random(unit.shape), stepped)
            points = self.box.coordinates(np.where(moved, jumped, unit).clip(0, 1))
        return self.legal(points)


def maximize(acquisition: Acquisition, region: Region, rng: np.random.Generator, fresh) -> tuple[Array, float]:
    box = region.box
    points = region.draw(region.centers, 128, 1.0, rng)
    if region.shape is None:
        points = np.vstack([points, box.coordinates(box.snap(rng.random((128, box.inputs))))])
    scores = np.where(fresh(points), acquisition(points), -np.inf)

    def add(more: Array) -> None:
        nonlocal points, scores
        points, scores = np.vstack([points, more]), np.append(scores, np.where(fresh(more), acquisition(more), -np.inf))

    add(region.draw(points[np.argsort(-scores)[:5]], 96, 0.4, rng))
    start = points[scores.argmax()]
    if (numeric := ~box.categorical[box.owners]).any():
        climbed = _climb(acquisition, region, start, numeric)
        if (box.discrete & ~box.categorical).any():
            near = np.vstack([region.legal(climbed[None]), region.draw(climbed[None], 32, 0.1, rng), start])
            add(near)
            if (continuous := ~box.discrete[box.owners]).any():
                add(_climb(acquisition, region, start, continuous)[None])
                start = near[0]
                climbed = _climb(acquisition, region, start, continuous)
        add(region.legal(climbed + np.array([[0], [0.001], [0.01], [0.1], [0.3]]) * (start - climbed)))
    return points[scores.argmax()], scores.max()


def _climb(acquisition: Acquisition, region: Region, start: Array, free) -> Array:
    """To the most gain that the constraints allow, moving only the `free` columns."""
    count = int(free.sum())
    basis = np.zeros((count, len(start)))
    basis[:, free] = 0.3 * np.eye(count) if region.shape is None else np.linalg.inv(np.linalg.qr(region.shape[free].T, "r")).T
    step = 1e-4
    probes = np.vstack([np.zeros(len(start)), step * basis])
    finite = np.isfinite(acquisition.limits)
    spreads = np.array([s.variance**0.5 for s in acquisition.constraints])[:, None, None]
    spreads = np.array([s.tamed.std() or 1.0 for s in acquisition.constraints])[:, None, None]
    if region.shape is not None:
        offset, stretch = (start - region.centers[0]) @ region.shape, basis @ region.shape
        reach = max(1.0, offset @ offset)
    cache: dict[bytes, Array] = {}

    def at(v: Array) -> Array:
        """Rows for the cost and each limit: its value, and then its slopes."""
        if (key := v.tobytes()) not in cache:
            points = start + v @ basis + probes
            rows = [-acquisition.gain(points)[None], points.T[free], 1 - points.T[free]]
            if acquisition.constraints:
                margins, stds = acquisition.margins(points)
                rows.append(((margins - T.get("kappa", 0.5) * stds) / spreads - 1e-7)[finite])
            rows = np.vstack(rows)
            rows[0] = np.arcsinh((rows[0] - level[0]) / 3) if cache else rows[0]
            if not cache:
                level.append(rows[0, 0])
                rows[0] = (rows[0] - level[0]) / 3
            rows[:, 1:] = (rows[:, 1:] - rows[:, :1]) / step
            if region.shape is not None:
                z = offset + v @ stretch
                rows = np.vstack([rows, np.append(reach - z @ z, -2 * stretch @ z)])
            cache[key] = rows
        return cache[key]

    level: list[float] = []
    limits = {"type": "ineq", "fun": lambda v: at(v)[1:, 0], "jac": lambda v: at(v)[1:, 1:]}
    options = {"maxiter": T.get("iters", 12), "ftol": T.get("ftol", 1e-3) if not acquisition.constraints else 1e-5}
    found = minimize(lambda v: at(v)[0, 0], np.zeros(count), jac=lambda v: at(v)[0, 1:], method="SLSQP", constraints=limits, options=options)
    return (start + np.nan_to_num(found.x) @ basis).clip(0, 1)
