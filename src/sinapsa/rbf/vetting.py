"""The likelihood and leave-one-out error look only at the samples. Here a fit is also judged between them."""

from dataclasses import replace

import numpy as np

from sinapsa.compute.arrays import Array, root_mean_square
from sinapsa.estimators.observations import Observations
from sinapsa.rbf.condition import condition
from sinapsa.rbf.coverage import Coverage
from sinapsa.rbf.discrepancy import between_levels
from sinapsa.rbf.hyperparameters import Selection
from sinapsa.rbf.options import Options
from sinapsa.rbf.select import select, selection_of
from sinapsa.rbf.solve import Conditioned

# Larger tables leave little room between their rows, and each further solve would be felt.
_MOST_ROWS, _PROBES, _ALTERNATIVES = 1500, 1000, 5
# A fit is doubted if its error between the samples is so many times that at them.
_DOUBT = 3.0
# An alternative has to lower the error to this share.
_GAIN = 0.7
# At the samples it may raise the error by this factor, or to this share of the spread.
_LOSS, _NEGLIGIBLE = 1.1, 0.01


def select_and_condition(observations: Observations, options: Options) -> tuple[Selection, Conditioned]:
    """With narrower options or another candidate, where the solve shows what the search could not see."""
    selection = select(observations, options)
    fit = condition(observations, selection, options)
    if options.solver == "iterative" and not (fit.report["converged"] or options.kernel):
        return select_and_condition(observations, replace(options, kernel="matern32"))
    if options.labels or not selection.candidates or len(observations) > _MOST_ROWS:
        return selection, fit
    if options.smoothing is None and _smearing_overshoots(fit, observations):
        return select_and_condition(observations, replace(options, smoothing=0.0))

    held_out, between, loose = _errors(fit, observations)
    if options.log is None and loose > _DOUBT * held_out:
        plain = select_and_condition(observations, replace(options, log=False))
        # A logarithm that is far closer at the samples keeps its place, unless it is wholly unsure.
        if _errors(plain[1], observations)[0] < (np.inf if loose > 1 else 2 * held_out):
            return plain
    if between > held_out:
        others = [selection_of(candidate) for candidate in selection.candidates[1 : 1 + _ALTERNATIVES]]
        pairs = [(other, condition(observations, other, options)) for other in others]
        found = [_errors(one, observations) for _, one in pairs]
        allowed = max(_LOSS * held_out, _NEGLIGIBLE)
        errors = [np.hypot.reduce(own) if own[0] <= allowed else np.inf for own in found]
        if pairs and min(errors) < _GAIN * np.hypot(held_out, between):
            return pairs[int(np.argmin(errors))]
    return selection, fit


def _errors(fit: Conditioned, observations: Observations) -> Array:
    """Over the targets' spread: the error at the samples, the stray between the levels of a design, and under
    a logarithm the error that the fit itself expects among the samples."""
    posterior, X = fit.posterior, observations.points()
    input_map, target_map = posterior.hyperparameters.input_map, posterior.hyperparameters.target_map
    spread = np.where(np.ptp(observations.targets, axis=0) > 0, observations.targets.std(axis=0), np.inf)
    with np.errstate(over="ignore", invalid="ignore"):
        errors = [root_mean_square(target_map.errors(fit.values, fit.residuals)) * fit.optimism]
        errors += [between_levels(posterior, X, 0 * fit.values[0]).strays ** 0.5, 0 * errors[0]]
        if target_map.active:
            # The region that the samples were drawn from reaches a little beyond them.
            unit = np.random.default_rng(0).uniform(-2 / len(X), 1 + 2 / len(X), (_PROBES, X.shape[1]))
            probes = input_map.box.inverse(unit[Coverage(input_map.unit(X)).excess(unit) == 0])
            scale = (fit.residuals**2 / (fit.variances + fit.noise)[:, None]).mean(axis=0)
            # On a copy, so that the fitted model does not keep the factor.
            variances = replace(posterior).variance(probes)[:, None] * scale * target_map.logged
            errors[2] = root_mean_square(np.sqrt(variances) * target_map.slope(posterior.mean(probes)))
        return np.nan_to_num(np.array(errors) / spread, nan=np.inf).max(axis=1)


def _smearing_overshoots(fit: Conditioned, observations: Observations) -> bool:
    """Whether a logarithm's mean would be far above the samples' own. Its misfits are then no noise."""
    target_map, weights = fit.posterior.hyperparameters.target_map, observations.weights
    if not target_map.active:
        return False
    means = target_map.inverse(fit.values - fit.misfits + target_map.smearing(fit.residuals, weights))
    return bool(
        (target_map.logged & (weights @ means > 2 * observations.record_weights @ observations.targets)).any()
    )
