"""Error bars for rows with a blank input: those of a mixture, over the values that it took in training.

The prediction stays that of the filled row, and its error bar never narrows.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import special

from sinapsa.compute.arrays import Array, Indices
from sinapsa.estimators.seeds import generator
from sinapsa.frames.inputs import LEVELS, USUAL_GAPS, Input, spans

_BLOCK_NUMBERS = 2**21
# A blank matters if it moves the answer by this share of the expected error and of the target's standard
# deviation, or moves a class's probability by this much.
_OF_ERROR, _OF_SPREAD, _OF_PROBABILITY = 0.7, 0.01, 0.1
# Each member of a mixture is known by its quantiles at these normal scores.
_SCORES = np.linspace(-4, 4, 81)


@dataclass(frozen=True, eq=False)
class Blanks:
    """The answers for the rows X. `blank` says which inputs each lacks.

    `answer(method, points, rows, ...)` takes the filled values for true. Each point stands for a row.
    """

    estimator: Any
    inputs: Sequence[Input]
    X: Array
    blank: NDArray[np.bool_]
    answer: Callable[..., Any]

    def matter(self) -> np.ndarray:
        """Whether each row has a blank that training seldom had, and its blanks could change the answer."""
        found, report = np.zeros(len(self.X), bool), self.estimator.report_
        if hasattr(self.estimator, "classes_"):
            predict, least = self.estimator.predict_proba, _OF_PROBABILITY
        else:
            error, spread = (np.array(report.get(key, 0), float) for key in ("expected_rmse", "target_std"))
            predict, least = self.estimator.predict, np.fmax(_OF_ERROR * error, _OF_SPREAD * spread)
        for rows, completed, _ in self._completions(self._gaps < USUAL_GAPS):
            shifts = _by_row(predict(completed)) - predict(self.X[rows]).reshape(len(rows), 1, -1)
            found[rows] = (_rms(shifts) > least).any(axis=1)
        return found

    def predict(self, return_std: bool = False, return_cov: bool = False, noise: bool = True) -> Any:
        answer = self._filled("predict", return_std, return_cov, noise)
        if not (return_std or return_cov):
            return answer
        means, own = answer[0].reshape(len(self.X), -1), answer[1]
        bars = own.reshape(-1, means.shape[1]).copy()
        for rows, completed, origins in self._completions():
            others, stds = map(_by_row, self.answer("predict", completed, origins, True, False, noise))
            # The gaps of training have already put their share of the spread into the noise.
            counted = noise * np.where(self.blank[rows], self._gaps, 1).min(axis=1)
            total = np.hypot(_rms(stds), _rms(others - means[rows, None]) * np.sqrt(1 - counted)[:, None])
            # What one row lacks says nothing of another, so of a covariance only the diagonal grows.
            at = rows if return_std else rows * (len(self.X) + 1)
            bars[at] = np.fmax(bars[at], total if return_std else total**2)
        return answer[0], bars.reshape(own.shape)

    def predict_interval(self, level: float = 0.95, noise: bool = True) -> tuple[Array, Array]:
        ends = np.stack(self._filled("predict_interval", level, noise), axis=-1)
        ends = self._mixed(ends, np.array([1 - level, 1 + level]) / 2, noise)
        return ends[..., 0], ends[..., 1]

    def predict_quantiles(self, quantiles: Any, noise: bool = True) -> Array:
        return self._mixed(self._filled("predict_quantiles", quantiles, noise), np.ravel(quantiles), noise)

    def sample_y(self, n_samples: int = 1, random_state: Any = 0) -> Array:
        rng = generator(random_state)
        own = self._filled("sample_y", n_samples, int(rng.integers(2**31)))
        paths = own.reshape(len(self.X), -1, n_samples).copy()
        logged = logged_targets(self.estimator, paths.shape[1])
        for rows, completed, _ in self._completions():
            others = _by_row(self.estimator.predict(completed))
            means = self.estimator.predict(self.X[rows]).reshape(len(rows), 1, -1)
            with np.errstate(all="ignore"):
                shifts = np.where(logged, np.nan_to_num(np.log(others / means)), others - means)
            drawn = shifts[
                np.arange(len(rows))[:, None], rng.integers(0, len(LEVELS), (len(rows), n_samples))
            ]
            paths[rows] = moved(self.estimator, paths[rows], drawn.swapaxes(1, 2))
        return paths.reshape(own.shape)

    @property
    def _gaps(self) -> Array:
        return np.array([source.gaps for source in self.inputs])

    def _filled(self, method: str, *args: Any) -> Any:
        return self.answer(method, self.X, np.arange(len(self.X)), *args)

    def _completions(self, among: Any = True) -> Iterator[tuple[Indices, Array, Indices]]:
        """In blocks, the rows with a blank `among` the inputs, and a copy of each for every level."""
        blank, places, count = self.blank, spans(self.inputs), len(LEVELS)
        wanted = np.flatnonzero((blank & among).any(axis=1))
        # Each input has an order of its own, so that several blanks form a Latin hypercube.
        values = {
            k: np.random.default_rng(k).permutation(self.inputs[k].likely(self.estimator.bounds_[places[k]]))
            for k in np.flatnonzero(blank[wanted].any(axis=0)).tolist()
        }
        width = self.X.shape[1] + len(_SCORES) * np.size(self.estimator.report_.get("target_std", 1))
        size = _BLOCK_NUMBERS // (count * width) + 1
        for start in range(0, len(wanted), size):
            rows = wanted[start : start + size]
            completed = np.repeat(self.X[rows, None], count, axis=1)
            for k, likely in values.items():
                completed[blank[rows, k], :, places[k]] = likely
            yield rows, completed.reshape(-1, self.X.shape[1]), rows.repeat(count)

    def _mixed(self, own: Array, probabilities: Array, noise: bool) -> Array:
        quantiles = own.reshape(len(self.X), -1, len(probabilities)).copy()
        weights = np.tile(special.softmax(-(_SCORES**2) / 2), len(LEVELS)) / len(LEVELS)
        for rows, completed, origins in self._completions():
            members = self.answer("predict_quantiles", completed, origins, special.ndtr(_SCORES), noise)
            members = members.reshape(len(rows), len(LEVELS), -1, len(_SCORES)).swapaxes(1, 2)
            pooled = members.reshape(len(rows), -1, len(weights))
            order = pooled.argsort(axis=-1)
            below = weights[order].cumsum(axis=-1)[..., :-1]
            ranks = np.stack([(below < p).sum(axis=-1) for p in probabilities], axis=-1)
            mixed = np.take_along_axis(pooled, np.take_along_axis(order, ranks, -1), -1)
            outward = (mixed - quantiles[rows]) * (probabilities - 0.5) > 0
            quantiles[rows] = np.where(outward, mixed, quantiles[rows])
        return quantiles.reshape(own.shape)


def logged_targets(estimator: Any, count: int) -> np.ndarray:
    return np.array(getattr(estimator, "report_", {}).get("log_target", [False] * count), bool)


def moved(estimator: Any, values: Array, effects: Array) -> Array:
    """Both are (rows, targets, any). The values keep the targets' range."""
    logged = logged_targets(estimator, values.shape[1])[:, None]
    values = np.where(logged, values * np.exp(effects * logged), values + effects)
    for k, ends in enumerate(estimator.report_.get("target_range", [])):
        low, high = ends or (None, None)
        values[:, k] = values[:, k].clip(-np.inf if low is None else low, np.inf if high is None else high)
    return values


def _by_row(values: Array) -> Array:
    """Answers for completed rows, as (rows, levels, outputs)."""
    return values.reshape(len(values) // len(LEVELS), len(LEVELS), -1)


def _rms(values: Array) -> Array:
    return np.hypot.reduce(values, axis=1) / np.sqrt(values.shape[1])
