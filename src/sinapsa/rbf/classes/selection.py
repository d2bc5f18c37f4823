"""The choice of a classifier's likelihood, and the search for hyperparameters under it."""

from dataclasses import replace

from sinapsa.estimators.observations import Observations
from sinapsa.rbf.classes.calibration import held_out_loss
from sinapsa.rbf.classes.conditioning import ConditionedLogits, quick_loss
from sinapsa.rbf.classes.sampling import for_tuning
from sinapsa.rbf.classes.search import search
from sinapsa.rbf.classes.sites import LabelNoise
from sinapsa.rbf.condition import condition
from sinapsa.rbf.hyperparameters import Selection
from sinapsa.rbf.options import Options
from sinapsa.rbf.select import select
from sinapsa.rbf.solve import Conditioned, solve_dense
from sinapsa.rbf.tuning.candidate import Candidate

_TRIAL_ROWS, _TUNED_ROWS = (400, 700), (1000, 8000)
# In the trial the softmax has neither a kernel of its own nor the additive part, so it gets this allowance.
_CLEARLY_LOWER = 0.8
_TRIAL_LEVEL, _SHORT_OF_CENTERS = 0.01, 0.1


def fit_classes(observations: Observations, options: Options) -> tuple[Selection, Conditioned]:
    """On a large table least squares can afford more centres. Where they are missed, the two compete."""
    selection = select_classes(observations, options)
    fit = condition(observations, selection, options)
    short = isinstance(fit, ConditionedLogits) and fit.lost_to_centers > _SHORT_OF_CENTERS
    if not short or options.centers:
        return selection, fit
    other = select(observations, for_least_squares(options))
    rivals = (selection, fit), (other, condition(observations, other, options))
    return min(rivals, key=lambda pair: held_out_loss(pair[1], observations))


def select_classes(observations: Observations, options: Options) -> Selection:
    """A given smoothing is that of least squares."""
    if options.smoothing is None and (scout := _scout(observations, options)):
        rows = for_tuning(observations, *_TUNED_ROWS, options.seed)
        if found := search(rows, options, scout):
            return found
    return select(observations, for_least_squares(options))


def for_least_squares(options: Options) -> Options:
    """Given more freedom, it fits the 0 and 1 of the indicators at the cost of the boundaries."""
    return replace(options, additive=bool(options.additive), warp=bool(options.warp))


def _scout(observations: Observations, options: Options) -> Candidate | None:
    """A quick fit of the indicators by least squares. None if that has clearly the lower held-out log loss.

    It does where many classes lie cleanly apart. Rows far from any boundary then still show where their
    class is, and the softmax ignores them.
    """
    rows = for_tuning(observations, *_TRIAL_ROWS, options.seed)
    plain = replace(
        for_least_squares(options),
        kernel=options.kernel or "matern52",
        stabilizer=options.stabilizer or "radial",
        degree=options.degree if options.kernel else 0,
        solver=None,
        centers=None,
    )
    if not (trial := select(rows, plain)).candidates:
        return None
    found = trial.hyperparameters
    squares = held_out_loss(solve_dense(rows, found), rows)
    softmax = quick_loss(rows, replace(found, noise=LabelNoise(_TRIAL_LEVEL)), checked=False)
    return None if squares < _CLEARLY_LOWER * softmax else trial.candidates[0]
