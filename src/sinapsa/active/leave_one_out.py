"""How a network predicts each sample from the others, and what that says of the noise."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sinapsa.active.box import Box
from sinapsa.compute.arrays import Array, root_mean_square, sample_rows
from sinapsa.estimators.observations import Observations
from sinapsa.rbf.condition import condition
from sinapsa.rbf.discrepancy import Gaps, between_levels
from sinapsa.rbf.hyperparameters import Hyperparameters, Selection
from sinapsa.rbf.local_scale import fit_local_scale
from sinapsa.rbf.options import Options
from sinapsa.rbf.solve import Conditioned
from sinapsa.rbf.target_map import TargetMap

DENSE = Options(solver="dense")
ROUNDING = 1e-13
_ROUNDING_ROWS = 100
# The mean of |z| over the root mean square of z is 0.8 for normal noise, and far less for a missed feature.
EVENNESS_OF_NOISE = 0.65
# Less smoothing than this is there only for rounding.
_LEAST_NOISE = 1e-11

# The weight of an observation at each row: the inverse of its noise's relative variance.
Weighting = Callable[[Array], Array]


def unweighted(X: Array) -> Array:
    return np.ones(len(X))


def output_variances(y: Array, shares: Array) -> Array:
    """Over the box, to put the outputs on one scale. Infinite for a constant, so that it is ignored."""
    variances = shares @ (y - shares @ y) ** 2
    return np.where(variances > (ROUNDING * np.abs(y).max(axis=0)) ** 2, variances, np.inf)


def evenness(scores: Array) -> Any:
    return np.abs(scores).mean(axis=0) / np.sqrt((scores**2).mean(axis=0) + 1e-300)


@dataclass(frozen=True, eq=False)
class LeaveOneOut:
    """A solved network. Arrays have a row for each sample, in the order told."""

    selection: Selection
    """With the smoothing raised as far as rounding requires."""
    samples: Observations
    fit: Conditioned
    residuals: Array
    """In the outputs' units."""
    precisions: Array
    rounding: Array
    """For each output, the root mean square error of the solve and the sum, which the residuals miss."""
    weighting: Weighting
    varying: NDArray[np.bool_]
    """For each output, whether it was found to have noise that varies over the box."""

    @classmethod
    def of(
        cls, selection: Selection, X: Array, y: Array, weighting: Weighting = unweighted, varying: Any = False
    ) -> "LeaveOneOut":
        bounds, weights = np.column_stack([X.min(0), X.max(0)]), weighting(X)
        samples = Observations.unmerged(X, np.arange(len(X)), bounds, y, weights)
        target_map = TargetMap(selection.hyperparameters.target_map.logged & samples.positive)
        hyperparameters = replace(selection.hyperparameters, target_map=target_map)
        fit = condition(samples, Selection(hyperparameters, selection.optimism), DENSE)
        rows = sample_rows(len(samples), _ROUNDING_ROWS)
        slips = (fit.values - fit.misfits)[rows] - fit.posterior.mean(X[rows])
        precisions = 1 / (fit.variances + fit.noise)
        if jitter := fit.noise[0] - hyperparameters.noise_at(X[:1], weights[:1])[0]:
            hyperparameters = hyperparameters.with_smoothing(hyperparameters.noise.level + jitter)
        return cls(
            Selection(hyperparameters, selection.optimism),
            samples,
            fit,
            target_map.errors(fit.values, fit.residuals * (precisions > 0)[:, None]).clip(-1e120, 1e120),
            precisions,
            root_mean_square(slips * target_map.slope(fit.values[rows])),
            weighting,
            np.broadcast_to(varying, y.shape[1]),
        )

    def again(self, X: Array, y: Array) -> "LeaveOneOut":
        """The same network of other samples."""
        return self.of(self.selection, X, y, self.weighting, self.varying)

    @property
    def hyperparameters(self) -> Hyperparameters:
        return self.selection.hyperparameters

    def predict(self, X: Array) -> Array:
        return self.hyperparameters.target_map.inverse(self.fit.posterior.mean(X))

    def noise_at(self, X: Array) -> Array:
        """The variance of an observation at each row, over the kernel's."""
        return self.hyperparameters.noise_at(X, self.weighting(X))

    @cached_property
    def scores(self) -> Array:
        """The residuals of the mapped targets, over their standard deviations in the kernel's units."""
        return self.fit.residuals * np.sqrt(self.precisions)[:, None]

    def features(self, output: int) -> Array:
        """What the size of the noise may depend on: the inputs, and the output's own value."""
        held_out = (self.fit.values - self.fit.residuals)[:, output]
        return np.column_stack([self.hyperparameters.input_map.unit(self.samples.points()), held_out])

    @cached_property
    def trends(self) -> Array:
        """The root mean square of `scores`, as a smooth function of `features`."""
        trends, ones = np.zeros_like(self.scores), np.ones(len(self.scores))
        for k, scores in enumerate(self.scores.T):
            features = self.features(k)
            trends[:, k] = fit_local_scale(features, np.abs(scores), ones)(features)
        return trends

    def smooths(self, rows: Any = slice(None)) -> bool:
        """Whether the network puts a fair part of its residuals at these samples down to noise."""
        share = np.median((self.fit.noise * self.precisions)[rows])
        return bool(share > 0.2 and self.hyperparameters.noise.level > _LEAST_NOISE)

    @cached_property
    def noisy(self) -> NDArray[np.bool_]:
        """For each output, whether what the network smooths away is noise: spread evenly, or `varying`."""
        even = evenness(self.residuals * np.sqrt(self.precisions)[:, None]) > EVENNESS_OF_NOISE
        return even & self.smooths() | self.varying

    @cached_property
    def roughness(self) -> Array:
        """The kernel variance that the residuals call for at each sample, in the outputs' units."""
        own = self.residuals**2 * self.precisions[:, None]
        # Following the chance highs of noise would only unbalance the design.
        roughness = np.where(self.noisy, own.mean(axis=0), own)
        if not self.varying.any():
            return roughness
        slopes = self.hyperparameters.target_map.slope(self.fit.values - self.fit.misfits)
        return np.where(self.varying, (self.trends * slopes) ** 2, roughness)

    def noise(self, shares: Array) -> Array:
        """Each output's root mean square noise, given the share of the box around each sample."""
        return np.sqrt((shares * self.fit.noise) @ self.roughness) * self.noisy

    @cached_property
    def _gaps(self) -> Gaps:
        return between_levels(self.fit.posterior, self.samples.points(), self.fit.values.var(axis=0))

    def between_levels(self, box: Box) -> Array:
        """The mean squared error between the levels of a grid, which leaving out a sample cannot show."""
        gaps = self._gaps
        if not (gaps.levels and box.discrete.any()):
            return gaps.squares
        # Nothing lies between one integer and the next, or between a label's 0 and 1.
        possible = np.where(box.categorical, 2, box.levels)[box.owners]
        unseen = np.array([1 - len(one.levels) / possible[one.input] for one in gaps.levels])
        sizes = np.array([one.variances.mean(axis=0) for one in gaps.levels])
        return gaps.squares * (unseen.clip(0) @ sizes) / (sizes.sum(axis=0) + 1e-300)
