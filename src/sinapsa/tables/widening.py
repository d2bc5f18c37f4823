"""Error bars for rows of new subjects and later dates.

Where the tests found a larger variance than the estimator claims, the difference joins it as a further random
effect. The rows of one subject share theirs, and that of time is a random walk. For a target whose logarithm
is fitted, the effect is a factor with mean 1.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import special

from sinapsa.compute.arrays import Array
from sinapsa.estimators.seeds import generator
from sinapsa.frames.blanks import logged_targets, moved
from sinapsa.tables.novelty import Novelty, Subjects, Timeline

_LARGEST_LOG_VARIANCE = 16


@dataclass(frozen=True, eq=False)
class Widened:
    """The answers of a regressor with error bars, for the rows X."""

    estimator: Any
    X: Array
    novelty: Novelty
    subjects: Subjects | None
    timeline: Timeline | None

    def predict(self, return_std: bool = False, return_cov: bool = False, noise: bool = True) -> Any:
        answer = self.estimator.predict(self.X, return_std, return_cov, noise)
        if not (return_std or return_cov):
            return answer
        means, own = answer[0].reshape(len(self.X), -1), answer[1]
        if return_std:
            stds, extra = own.reshape(means.shape), np.add(*self._extra)
            with np.errstate(over="ignore", invalid="ignore"):
                added = self._added(extra, stds**2 + means**2)
            return answer[0], np.where(extra > 0, np.hypot(stds, np.sqrt(added)), stds).reshape(own.shape)
        (by_subject, by_time), (codes, horizons) = self._extra, self._keys
        shared = (codes == codes[:, None])[..., None] * np.sqrt(by_subject * by_subject[:, None])
        shared += (horizons * horizons[:, None] > 0)[..., None] * np.minimum(by_time, by_time[:, None])
        added = self._added(shared, own.reshape(shared.shape) + means * means[:, None])
        return answer[0], own + added.reshape(own.shape)

    def predict_interval(self, level: float = 0.95, noise: bool = True) -> tuple[Array, Array]:
        ends = np.stack(self.estimator.predict_interval(self.X, level, noise), axis=-1)
        ends = self._stretched(ends, np.array([1 - level, 1 + level]) / 2, noise)
        return ends[..., 0], ends[..., 1]

    def predict_quantiles(self, quantiles: Any, noise: bool = True) -> Array:
        own = self.estimator.predict_quantiles(self.X, quantiles, noise)
        return self._stretched(own, np.ravel(quantiles), noise)

    def sample_y(self, n_samples: int = 1, random_state: Any = 0) -> Array:
        rng = generator(random_state)
        own = self.estimator.sample_y(self.X, n_samples, int(rng.integers(2**31)))
        paths = own.reshape(len(self.X), -1, n_samples)
        (by_subject, by_time), (codes, horizons) = self._extra, self._keys
        shared = rng.standard_normal(paths.shape)[np.unique(codes, return_inverse=True)[1]]
        effects = np.sqrt(by_subject)[..., None] * shared
        for side in horizons > 0, horizons < 0:
            for k, variances in enumerate(by_time.T):
                order = np.flatnonzero(side)[np.argsort(variances[side])]
                steps = np.sqrt(np.diff(variances[order], prepend=0))[:, None]
                effects[order, k] += np.cumsum(steps * rng.standard_normal((len(order), n_samples)), axis=0)
        effects -= (self._logged * (by_subject + by_time) / 2)[..., None]
        return moved(self.estimator, paths, effects).reshape(own.shape)

    @property
    def _keys(self) -> tuple[np.ndarray, Array]:
        return self.novelty.subjects, np.sign(self.novelty.horizons)

    @cached_property
    def _logged(self) -> np.ndarray:
        tested = self.subjects or self.timeline
        assert tested is not None
        return logged_targets(self.estimator, len(tested.errors))

    @cached_property
    def _variances(self) -> tuple[Array, Array, Array]:
        """The estimator's own, and those measured for subjects and for dates; (rows, targets) each."""
        new, logged = self.novelty.new, self._logged
        means, stds = (v.reshape(new.sum(), -1) for v in self.estimator.predict(self.X[new], return_std=True))
        own, by_subject, by_time = np.zeros((3, len(new), len(logged)))
        with np.errstate(all="ignore"):
            own[new] = np.where(logged, np.log1p(np.nan_to_num(stds / means) ** 2), stds**2)
        if self.subjects:
            by_subject[new] = self.subjects.size(means) ** 2 * (self.novelty.subjects[new, None] >= 0)
        if self.timeline:
            horizons = self.novelty.horizons[new]
            by_time[new] = self.timeline.size(horizons) ** 2 * (horizons[:, None] != 0)
        most = np.where(logged, _LARGEST_LOG_VARIANCE / 2, np.inf)
        return own, np.minimum(by_subject, most), np.minimum(by_time, most)

    @property
    def _extra(self) -> tuple[Array, Array]:
        """The variances that a new subject and a later date add."""
        own, by_subject, by_time = self._variances
        return (by_subject - own).clip(0), (by_time - own).clip(0)

    def _added(self, extra: Array, second_moments: Array) -> Array:
        """What an effect with this variance or covariance adds to the targets' own."""
        return np.where(self._logged, second_moments * np.expm1(extra * self._logged), extra)

    def _stretched(self, own: Array, probabilities: Array, noise: bool) -> Array:
        """Distances from the median add in squares. Student's law allows for the few trials."""
        quantiles = own.reshape(len(self.X), -1, len(probabilities))
        medians = self.estimator.predict_quantiles(self.X, 0.5, noise).reshape(len(self.X), -1, 1)
        squares = np.zeros(quantiles.shape)
        claimed, *measured = (variances[..., None] for variances in self._variances)
        for tested, variances in zip((self.subjects, self.timeline), measured, strict=True):
            if tested:
                needed = variances * special.stdtrit(tested.trials, probabilities) ** 2
                squares += np.fmax(needed - claimed * special.ndtri(probabilities) ** 2, 0)
        with np.errstate(all="ignore"):
            gaps = np.abs(np.where(self._logged[:, None], np.log(quantiles / medians), quantiles - medians))
            further = np.nan_to_num(np.hypot(gaps, np.sqrt(squares)) - gaps)
        return moved(self.estimator, quantiles, np.sign(probabilities - 0.5) * further).reshape(own.shape)
