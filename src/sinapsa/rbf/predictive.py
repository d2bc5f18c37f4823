"""A fitted network: the posterior and its calibration, answering in the user's units."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import optimize, special
from scipy.linalg import lapack

from sinapsa.compute.arrays import Array, Record, check_shape
from sinapsa.compute.memory import require_memory
from sinapsa.rbf.posterior import Posterior
from sinapsa.rbf.relevance import overall, relevance
from sinapsa.rbf.target_map import TargetMap

# Student's law counts as this many residuals beside the observed ones, and so decides for small samples.
_LAW_WEIGHT = 30


@dataclass(frozen=True, eq=False)
class Calibration(Record):
    """What the held-out residuals say, for each output."""

    variances: Array
    """The kernel's variance."""
    shifts: Array
    """Added to the posterior's mean, so that the target map's inverse gives a mean."""
    scores: Array
    """Evenly spaced quantiles of |error| / standard deviation."""
    count: float
    """How many residuals the scores are worth."""

    def __post_init__(self) -> None:
        check_shape("variances", self.variances, None)
        check_shape("shifts", self.shifts, len(self.variances))
        check_shape("scores", self.scores, None, len(self.variances))

    def quantile(self, probability: float) -> Array:
        """Of error / standard deviation, for each output."""
        freedom, inside = max(1.0, self.count - 1), abs(2 * probability - 1)
        levels = np.arange(len(self.scores) + 1) / len(self.scores)

        def shortfall(size: float, scores: Array) -> float:
            observed = self.count * np.interp(size, np.r_[0, scores], levels)
            law = _LAW_WEIGHT * (2 * special.stdtr(freedom, size) - 1)
            return (observed + law) / (self.count + _LAW_WEIGHT) - inside

        top = max(float(self.scores.max()), special.stdtrit(freedom, (1 + inside) / 2)) + 1
        sizes = [optimize.brentq(shortfall, -1e-9, top, (column,)) for column in self.scores.T]
        return np.sign(probability - 0.5) * np.array(sizes)


@dataclass(frozen=True, eq=False)
class Network(Record):
    posterior: Posterior

    @cached_property
    def relevance_by_output(self) -> Array:
        return relevance(self.posterior.mean, self.posterior.center_inputs)

    @property
    def relevance(self) -> Array:
        return overall(self.relevance_by_output)


@dataclass(frozen=True, eq=False)
class Regression(Network):
    """Answers have the outputs on their last axis. With `noise`, they are of a new observation."""

    calibration: Calibration

    @property
    def target_map(self) -> TargetMap:
        return self.posterior.hyperparameters.target_map

    def means_of(self, values: Array) -> Array:
        return self.target_map.inverse(values + self.calibration.shifts)

    def mean(self, X: Array) -> Array:
        return self.means_of(self.posterior.mean(X))

    def gradient(self, X: Array) -> Array:
        """Shape (rows, outputs, inputs)."""
        slopes = self.posterior.gradient(X)
        if self.target_map.active:
            slopes *= self.target_map.slope(self.posterior.mean(X) + self.calibration.shifts)[:, :, None]
        return slopes

    def _variances(self, X: Array, noise: bool) -> Array:
        """Of the mapped targets, over the kernel's variance."""
        variances = self.posterior.variance(X) + (self.posterior.hyperparameters.noise_at(X) if noise else 0)
        return np.maximum(variances, 1e-300)

    def _joint(self, X: Array, noise: bool) -> tuple[Array, Array]:
        """The variances and the correlations."""
        rows, centers = len(X), min(len(self.posterior.centers), 10_000)
        needed = 8.0 * rows * (rows * (3 + len(self.calibration.variances)) + 2 * centers)
        require_memory(needed, f"The covariance of {rows:,} points", "Ask for fewer points at a time.")
        variances = self._variances(X, noise)
        stds = np.sqrt(variances)
        correlations = self.posterior.covariance(X) / stds / stds[:, None]
        np.fill_diagonal(correlations, 1)
        # Where the variance is no more than rounding, the quotient can be anything.
        return variances, correlations.clip(-1, 1, out=correlations)

    def std(self, X: Array, means: Array, noise: bool) -> Array:
        variances = self._variances(X, noise)[:, None] * self.calibration.variances
        return np.sqrt(self.target_map.variances(means, variances))

    def covariance(self, X: Array, noise: bool) -> tuple[Array, Array]:
        """The means, and their covariance: (rows, rows, outputs)."""
        shared, correlations = self._joint(X, noise)
        means, variances = self.mean(X), shared[:, None] * self.calibration.variances
        out = np.empty((*correlations.shape, means.shape[1]))
        for k, stds in enumerate(np.sqrt(self.target_map.variances(means, variances)).T):
            out[:, :, k] = self.target_map.correlations(correlations, variances[:, k], k) * np.outer(
                stds, stds
            )
        return means, out

    def quantiles(self, X: Array, probabilities: Sequence[float], noise: bool) -> Array:
        """Shape (probabilities, rows, outputs)."""
        middle = self.posterior.mean(X) + (not noise) * self.calibration.shifts
        stds = np.sqrt(self._variances(X, noise)[:, None] * self.calibration.variances)
        scores = np.array([self.calibration.quantile(probability) for probability in probabilities])[:, None]
        return self.target_map.inverse(middle + scores * np.where(scores == 0, 0, stds))

    def paths(self, X: Array, count: int, rng: np.random.Generator) -> Array:
        """Draws of the function, shape (count, rows, outputs)."""
        (variances, correlations), outputs = self._joint(X, noise=False), len(self.calibration.variances)
        require_memory(
            32.0 * count * len(X) * outputs, f"Drawing {count:,} paths", "Ask for fewer at a time."
        )
        # Pivoting copes with repeated points and smooth kernels, whose covariance is singular.
        lower, order, rank, _ = lapack.dpstrf(correlations.T, lower=True, overwrite_a=True)
        root = np.tril(lower[:, :rank])[np.argsort(order)]
        root *= np.sqrt(variances / np.einsum("ij,ij->i", root, root))[:, None]
        draws = np.moveaxis(rng.standard_normal((outputs, count, rank)) @ root.T, 0, -1)
        return self.means_of(self.posterior.mean(X) + draws * np.sqrt(self.calibration.variances))


@dataclass(frozen=True, eq=False)
class Classification(Network):
    """softmax(slope * scores + offsets), where the posterior's mean scores each class."""

    slope: float
    offsets: Array

    def means_of(self, values: Array) -> Array:
        """The probabilities, shape (rows, classes)."""
        return special.softmax(self.slope * all_classes(values) + self.offsets, axis=1)

    def mean(self, X: Array) -> Array:
        return self.means_of(self.posterior.mean(X))

    def gradient(self, X: Array) -> Array:
        probabilities, slopes = self.mean(X)[:, :, None], self.slope * self.posterior.gradient(X)
        slopes = all_classes(slopes, total=0)
        return probabilities * (slopes - (probabilities * slopes).sum(axis=1, keepdims=True))


def as_targets(y: Array, classes: Array | None) -> Array:
    """Shape (rows, outputs). Labels become indicators, and of two classes the second says all."""
    if classes is None:
        return np.asarray(y, dtype=float).reshape(len(y), -1)
    return (classes.searchsorted(y)[:, None] == np.arange(int(len(classes) == 2), len(classes))).astype(float)


def all_classes(values: Array, total: float = 1) -> Array:
    """With the first of two classes put back."""
    return np.concatenate([total - values, values], axis=1) if values.shape[1] == 1 else values
