"""A quick Gaussian process of one output, for one step of the search."""

import os
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from sinapsa.compute.arrays import Array
from sinapsa.estimators.observations import Observations
from sinapsa.rbf.posterior import Posterior
from sinapsa.rbf.options import Options
from sinapsa.rbf.tuning.candidate import Candidate, Start
from sinapsa.rbf.tuning.likelihood import Likelihood
from sinapsa.rbf.tuning.structure import SCALES, Structure
from sinapsa.rbf.tuning.subsets import TuningSet
from sinapsa.rbf.prior import Values
from sinapsa.solvers.dense import Cholesky, factor_with_jitter

T = eval(os.environ.get("T", "{}"))
_SETTLED = 0.3


@dataclass(frozen=True)
class Taming:
    """asinh((y - anchor) / scale): straight near the anchor, and a logarithm far from it."""

    anchor: float
    scale: float

    def __call__(self, values: Array) -> Array:
        return np.arcsinh((values - self.anchor) / self.scale)

    def inverse(self, tamed: Array) -> Array:
        return self.anchor + self.scale * np.sinh(np.clip(tamed, -300, 300))


def likeliest_taming(factor: Cholesky, values: Array, anchors: list[float]) -> Taming:
    """Under the factor's hyperparameters, so that all the candidates cost one solve."""
    gaps = np.abs(values[:, None] - anchors)
    typical = np.array([np.median(gap[gap > 0]) for gap in gaps.T])
    scales = np.append(np.outer(typical, T.get("tames", [0.03, 0.1, 0.3, 1, 3])), 100 * gaps[:, 0].max())
    places = np.append(np.repeat(anchors, (len(scales) - 1) // len(anchors)), anchors[0])
    offsets = values[:, None] - places
    tamed = np.arcsinh(offsets / scales)
    tamed -= tamed.mean(axis=0)
    energies = np.maximum((factor.solve(tamed)[0] * tamed).sum(axis=0), 1e-24 * (tamed**2).sum(axis=0))
    freedom = 1 - factor.basis.shape[1] / len(values)
    best = (len(values) / 2 * np.log(energies) + np.log(np.hypot(offsets, scales)).sum(axis=0)).argmin()
    return Taming(places[best], scales[best])


class Surrogate:
    """Of tamed values, at points in the unit box's coordinates. The kernel sees them along `axes`.

    The hyperparameters take a few Newton steps from those of the `last` surrogate of this output.
    """

    def __init__(
        self,
        points: Array,
        values: Array,
        anchors: list[float],
        structure: Structure,
        last: "Surrogate | None" = None,
        axes: Array | None = None,
        rounds: int = 1,
    ) -> None:
        self.points, self.values, self.origin = points, values, points.mean(axis=0)
        self.axes = np.eye(points.shape[1]) if axes is None else axes
        turned = (points - self.origin) @ self.axes
        bounds, rows = np.transpose([turned.min(axis=0), turned.max(axis=0)]), np.arange(len(points))
        varies = np.ptp(values) > 0

        def tuning_set(targets: Array) -> TuningSet:
            observations = Observations.unmerged(turned, rows, bounds, targets[:, None], np.ones(len(rows)))
            return TuningSet(observations, [rows], Options())

        data = tuning_set(rows + 0.0)
        start: Values = dict(last.tuned) if last else {}
        if last and axes is not None:
            moved = np.linalg.solve(self.axes, last.metric)
            start[SCALES] = np.log(np.linalg.norm(moved, axis=1) * data.deviations(data.unit) * data.box.span).clip(-8, 3)
        hyperparameters = Likelihood(data, structure).hyperparameters(start)
        self.taming, self.tuned, self.variance, self.score = Taming(anchors[0], abs(values[0] - anchors[0]) or 1.0), start, 1e-6, np.inf
        if varies:
            factor = factor_with_jitter(hyperparameters.system(turned, data.weights))
            self.taming = likeliest_taming(factor, values, anchors)
        self.tamed = self.taming(values)
        candidate = Candidate(tuning_set(self.tamed), Start(structure, start, last.stds if last else {}))
        self.stds, self.error = {}, 1.0
        if np.isfinite(candidate.score):
            for _ in range(rounds if last else 4):
                if candidate.predicted_decrease > _SETTLED:
                    candidate.advance(_SETTLED)
            _, self.tuned, self.stds = candidate.start_for(structure)
            hyperparameters = candidate.likelihood.hyperparameters(candidate.values)
            self.variance, self.error = candidate.variance * self.tamed.var(), candidate.error
            self.score = candidate.score + np.log(np.hypot(values - self.taming.anchor, self.taming.scale)).sum()
        elif varies:
            self.variance = self.tamed.var()
        factor = factor_with_jitter(hyperparameters.system(turned, data.weights))
        self.posterior = Posterior(hyperparameters, factor.system.points, data.weights, *factor.solve(self.tamed[:, None]))
        self._spread = self.posterior
        self.noise = float(np.sqrt(self.variance * hyperparameters.noise.level))
        self._floor = 1e-16 * self.variance

    @cached_property
    def metric(self) -> Array:
        """Maps gaps between points to gaps in length scales."""
        return self.axes / np.minimum(self.posterior.hyperparameters.widths, 1e6)

    def assume(self, points: Array) -> None:
        """Take it that these points will be answered as predicted: they leave no doubt about them."""
        both = np.vstack([self.points, points])
        self._spread = Posterior.of_design(self.posterior.hyperparameters, (both - self.origin) @ self.axes)

    def mean(self, points: Array) -> Array:
        return self.posterior.mean((points - self.origin) @ self.axes)[:, 0]

    def std(self, points: Array) -> Array:
        return np.sqrt(self.variance * self._spread.variance((points - self.origin) @ self.axes) + self._floor)

    def gradient(self, points: Array) -> Array:
        return self.posterior.gradient((points - self.origin) @ self.axes)[:, 0] @ self.axes.T
