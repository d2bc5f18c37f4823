"""From leave-one-out residuals to standard deviations, intervals and class probabilities."""

from dataclasses import dataclass

import numpy as np
from scipy import optimize, special

from sinapsa.compute.arrays import Array, Record, check_shape
from sinapsa.solvers.system import sample_rows

_KEPT_QUANTILES = 1000
# Student's law counts as this many residuals beside the observed ones, and so decides for small samples.
_LAW_WEIGHT = 30


@dataclass(frozen=True, eq=False)
class Spread(Record):
    """For each output, the kernel's variance and the distribution of |error| / standard deviation."""

    variances: Array
    quantiles: Array
    count: float

    def __post_init__(self) -> None:
        check_shape("variances", self.variances, None)
        check_shape("quantiles", self.quantiles, None, len(self.variances))

    @classmethod
    def from_residuals(cls, residuals: Array, unit_variances: Array, optimism: float) -> "Spread":
        known = np.isfinite(unit_variances)
        if not known.any():
            return cls(np.full(residuals.shape[1], np.inf), np.ones((1, residuals.shape[1])), 1.0)
        scores = np.abs(residuals[known]) / np.sqrt(unit_variances[known, None])
        sizes = np.sqrt(np.mean(scores**2, axis=0))
        kept = min(len(scores), _KEPT_QUANTILES)
        levels = (np.arange(kept) + 0.5) / kept
        quantiles = np.quantile(scores / np.where(sizes > 0, sizes, 1), levels, axis=0, method="inverted_cdf")
        return cls((optimism * sizes) ** 2, quantiles, len(scores) / optimism)

    def multipliers(self, level: float) -> Array:
        """For each output, how many standard deviations hold this fraction of the errors."""
        freedom = max(1.0, self.count - 1)
        levels = np.arange(len(self.quantiles) + 1) / len(self.quantiles)

        def shortfall(size: float, quantiles: Array) -> float:
            observed = self.count * np.interp(size, np.r_[0, quantiles], levels)
            law = _LAW_WEIGHT * (2 * special.stdtr(freedom, size) - 1)
            return (observed + law) / (self.count + _LAW_WEIGHT) - level

        top = max(float(self.quantiles.max()), special.stdtrit(freedom, (1 + level) / 2)) + 1
        return np.array([optimize.brentq(shortfall, -1e-9, top, (column,)) for column in self.quantiles.T])


def fit_softmax(scores: Array, labels: Array, weights: Array) -> tuple[float, Array]:
    """The slope and offsets that make softmax(slope * scores + offsets) predict one-hot `labels` best."""
    rows = sample_rows(len(scores), 20_000)
    scores, labels, weights = scores[rows], labels[rows], weights[rows]
    # Platt's softened labels keep the slope finite when the classes separate.
    doubt = (labels @ (1 / (weights @ labels + 2)))[:, None]
    labels = labels * (1 - doubt) + (1 - labels) * doubt / (labels.shape[1] - 1)

    def cost(parameters: Array) -> tuple[float, Array]:
        logs = special.log_softmax(parameters[0] * scores + parameters[1:], axis=1)
        excess = weights[:, None] * (np.exp(logs) - labels)
        value = -weights @ (labels * logs).sum(axis=1) + 0.5 * parameters[1:] @ parameters[1:]
        return value, np.r_[(excess * scores).sum(), excess.sum(axis=0) + parameters[1:]]

    start = np.r_[4.0, np.zeros(labels.shape[1])]
    # With no skill, leaving a row out tilts the scores against it; a negative slope would learn that.
    bounds = [(0.5, None)] + [(None, None)] * labels.shape[1]
    best = optimize.minimize(cost, start, jac=True, method="L-BFGS-B", bounds=bounds).x
    return float(best[0]), best[1:]
