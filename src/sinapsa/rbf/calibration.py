"""From leave-one-out residuals to standard deviations, intervals and class probabilities."""

from dataclasses import dataclass

import numpy as np
from scipy import optimize, special

from sinapsa.compute.arrays import Array, Record, check_shape
from sinapsa.estimators.observations import Observations
from sinapsa.rbf.paths import Fit
from sinapsa.rbf.settings import transform_targets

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
    def from_fit(cls, fit: Fit, samples: Observations, with_noise: bool) -> "Spread":
        """Without `with_noise` the smoothing is no measure of noise, and repeats are not consulted."""
        settings, outputs = fit.network.settings, fit.values.shape[1]
        known = np.isfinite(fit.loo_variances)
        offsets = transform_targets(samples.targets, settings.logged) - fit.values[samples.owners]
        # Two independent measures of one variance: each point's error, and the scatter of repeats at a point.
        energy = (1 / (fit.loo_variances + settings.smoothing / samples.weights)) @ fit.loo_residuals**2
        count = float(known.sum())
        if with_noise:
            energy += samples.record_weights @ offsets**2 / settings.smoothing
            count += samples.repeats.sum()
        if not count:
            return cls(np.full(outputs, np.inf), np.ones((1, outputs)), 1.0)
        sizes = np.sqrt(energy / count)

        held_out, variances = fit.held_out(samples)
        used = np.isfinite(variances) | np.isinf(variances).all()
        observed = fit.values[samples.owners] + with_noise * offsets
        scores = np.abs(observed - held_out)[used] / np.sqrt(variances[used, None])
        levels = (np.arange(kept := min(len(scores), _KEPT_QUANTILES)) + 0.5) / kept
        quantiles = np.quantile(scores, levels, axis=0, method="inverted_cdf", weights=samples.counts[used])
        return cls(
            (fit.optimism * sizes) ** 2,
            quantiles / np.where(sizes > 0, sizes, 1),
            max(1.0, float(count / fit.optimism)),
        )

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
