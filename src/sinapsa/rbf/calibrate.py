"""From held-out residuals to error bars or class probabilities, and to the error to expect."""

from typing import Any

import numpy as np

from sinapsa.compute.arrays import Array, root_mean_square
from sinapsa.estimators.observations import Observations
from sinapsa.estimators.softmax import fit_softmax
from sinapsa.rbf.options import Options
from sinapsa.rbf.predictive import Calibration, Classification, Regression, all_classes
from sinapsa.rbf.solve import Conditioned

_KEPT_QUANTILES = 1000


def calibrate(
    conditioned: Conditioned, observations: Observations, options: Options
) -> tuple[Regression | Classification, dict[str, Any]]:
    """The network, and its entries for the report."""
    held_out, variances = conditioned.held_out(observations)
    if options.labels:
        return _calibrate_classes(conditioned, observations, held_out)
    hyperparameters, weights = conditioned.posterior.hyperparameters, observations.record_weights
    target_map, targets = hyperparameters.target_map, observations.targets

    # An interpolant has no noise whose mean would lie above its median.
    inexact = root_mean_square(conditioned.misfits) >= 0.01 * root_mean_square(conditioned.residuals)
    shifts = target_map.smearing(target_map(targets) - held_out, weights) * inexact
    calibration = _error_bars(conditioned, observations, held_out, variances, shifts, options.smoothing != 0)
    network = Regression(conditioned.posterior, calibration)

    def size(errors: Array) -> Array:
        return np.sqrt(weights @ errors**2 / weights.sum())

    errors, known = size(targets - network.means_of(held_out)), np.isfinite(calibration.variances)
    noise = np.sqrt(calibration.variances * (conditioned.noise * observations.weights).mean())
    return network, {
        "expected_rmse": np.where(known, errors * conditioned.optimism, np.inf).tolist(),
        "loo_rmse": errors.tolist(),
        "target_std": size(targets - weights @ targets / weights.sum()).tolist(),
        "noise": (noise / conditioned.optimism * size(target_map.slope(target_map(targets)))).tolist(),
        "log_target": target_map.logged.tolist(),
    }


def _error_bars(
    conditioned: Conditioned,
    observations: Observations,
    held_out: Array,
    variances: Array,
    shifts: Array,
    with_noise: bool,
) -> Calibration:
    """Without `with_noise` the smoothing is no measure of noise, and repeats are not consulted."""
    means, outputs = conditioned.values[observations.owners], len(shifts)
    offsets = conditioned.posterior.hyperparameters.target_map(observations.targets) - means
    # Two independent measures of one variance: each point's error, and the scatter of repeats at a point.
    energy = (1 / (conditioned.variances + conditioned.noise)) @ conditioned.residuals**2
    count = float(np.isfinite(conditioned.variances).sum())
    if with_noise:
        unit_noise = (conditioned.noise * observations.weights)[observations.owners]
        energy += (observations.record_weights / unit_noise) @ offsets**2
        count += observations.repeats.sum()
    if not count:
        return Calibration(np.full(outputs, np.inf), shifts, np.ones((1, outputs)), 1.0)
    sizes = np.sqrt(energy / count)

    used = np.isfinite(variances) | np.isinf(variances).all()
    scores = np.abs(means + with_noise * offsets - held_out)[used] / np.sqrt(variances[used, None])
    levels = (np.arange(kept := min(len(scores), _KEPT_QUANTILES)) + 0.5) / kept
    scores = np.quantile(scores, levels, axis=0, method="inverted_cdf", weights=observations.counts[used])
    optimism = conditioned.optimism
    return Calibration(
        (optimism * sizes) ** 2,
        shifts,
        scores / np.where(sizes > 0, sizes, 1),
        max(1.0, float(count / optimism)),
    )


def _calibrate_classes(
    conditioned: Conditioned, observations: Observations, held_out: Array
) -> tuple[Classification, dict[str, Any]]:
    labels, weights = all_classes(observations.targets), observations.record_weights
    network = Classification(conditioned.posterior, *fit_softmax(all_classes(held_out), labels, weights))
    missed = network.means_of(held_out).argmax(axis=1) != labels.argmax(axis=1)
    error, baseline = np.average(missed, weights=weights), (weights @ labels).max() / weights.sum()
    return network, {
        "expected_accuracy": float(1 - min(error * conditioned.optimism, max(error, 1 - baseline))),
        "loo_accuracy": float(1 - error),
        "baseline_accuracy": float(baseline),
    }
