"""Rounds of expectation propagation, and the scores of each record with it left out."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from sinapsa.compute.arrays import Array, Indices, sample_rows
from sinapsa.estimators.observations import Observations
from sinapsa.rbf.classes.mode import Mode, find_mode
from sinapsa.rbf.classes.regressions import Regression
from sinapsa.rbf.classes.sites import Sites, cavity_variances, sites_at, temperature, tilt
from sinapsa.rbf.predictive import all_classes

# Rounds stop when the leave-one-out loss moves by less than this share.
_SETTLED = 0.02
_MOST_STEPS = 200
# The root of the log likelihood that a further step may yet gain, for each point.
TOL = 3e-3
# A fit for the check leaves out an eighth of the points at most. Small tables take several, or luck decides.
_LEAST_CHECKED, _MOST_CHECKED, _POINTS_PER_CHECKED = 70, 500, 8


class Propagated(NamedTuple):
    mode: Mode
    sites: Sites
    """Those for a further round."""
    without_point: Array
    """The variance of each point's scores with the point left out."""
    loo_ratio: float
    """How far the scores move when a point is left out, over what that variance says."""
    report: dict[str, Any]


def renewed(counts: Array, sites: Sites, mode: Mode, without_point: Array) -> Sites:
    """New precisions, with the same solution: a full Newton step could overshoot by far."""
    new = sites_at(counts, mode.scores, cavity_variances(counts, sites.precisions, without_point), mode.pulls)
    return new._replace(values=mode.values(new.precisions))


def propagate(
    counts: Array,
    sites: Sites,
    regression_for: Callable[[Array], Regression],
    rounds: int,
    checked: bool,
    tol: float = TOL,
    start: Mode | None = None,
) -> Propagated:
    """Up to `rounds` regressions, each made for the sites' precisions. If the variances are only a guide,
    they are `checked` by a fit without some points."""
    gain, mode, steps, ratio, loss, last = tol**2 * len(counts), start, 0, 1.0, np.inf, False
    for done in range(1, rounds + 1):
        regression, last = regression_for(sites.precisions), last or done == rounds
        mode = find_mode(
            counts, sites, regression, gain * (1 if last else 10), _MOST_STEPS if last else 10, mode
        )
        steps += mode.steps
        if checked and last:
            rows, moves = _moves_when_left_out(counts, sites, regression, mode, gain)
        without_point = regression.into_variances()
        del regression
        sites = renewed(counts, sites, mode, without_point)
        if last:
            break
        loss, before = tilt(counts, mode.scores, sites.variances, mode.pulls).losses.sum(), loss
        last = abs(loss - before) < 2 * _SETTLED * loss
    assert mode is not None
    if checked:
        # In units of each row's own spread, so that a few lone rows do not decide.
        pulls = mode.pulls[rows] / np.maximum(counts[rows].sum(axis=1, keepdims=True), 1)
        expected = np.vdot(without_point[rows, None] * mode.pulls[rows], pulls)
        ratio = float(np.clip(np.vdot(moves, pulls) / max(expected, 1e-300), 0.1, 2))
    report = progress_report(steps, (mode.left / len(counts)) ** 0.5, tol)
    return Propagated(mode, sites, without_point, ratio, report)


def _moves_when_left_out(
    counts: Array, sites: Sites, regression: Regression, mode: Mode, gain: float
) -> tuple[Indices, Array]:
    """Some points, and how far their scores fall in fits without them."""
    at_once = min(_MOST_CHECKED, len(counts) // _POINTS_PER_CHECKED + 1)
    rows = sample_rows(len(counts), max(at_once, _LEAST_CHECKED), seed=4)
    moves, fits = np.empty_like(mode.scores[rows]), -(-len(rows) // at_once)
    for first in range(fits):
        fewer, out = counts.copy(), rows[first::fits]
        fewer[out] *= 1e-9
        without = find_mode(fewer, sites, regression, gain, _MOST_STEPS // 3, mode)
        moves[first::fits] = (mode.scores - without.scores)[out]
    return rows, moves


def progress_report(steps: int, residual: float, tol: float) -> dict[str, Any]:
    converged = bool(residual <= tol)
    stopped = "reached tol" if converged else "iteration limit"
    return {"iterations": steps, "tol": tol, "residual": residual, "converged": converged, "stopped": stopped}


def typical_temperature(sites: Sites) -> float:
    """That of the points which shape the network."""
    temperatures = temperature(sites.variances, sites.values.shape[1])
    return float(np.quantile(temperatures, 0.5, weights=sites.precisions, method="inverted_cdf"))


def held_out_scores(observations: Observations, counts: Array, found: Propagated) -> Array:
    """For each record. Its whole point is left out, or where new rows will land on the old points, one
    observation."""
    owners, (scores, pulls, *_) = observations.owners, found.mode
    if not (observations.categorical and observations.repeats.any()):
        return (scores - found.loo_ratio * found.without_point[:, None] * pulls)[owners]
    sizes, outputs = counts.sum(axis=1, keepdims=True), scores.shape[1]
    cooling = (2 if outputs == 1 else 1) / temperature(found.sites.variances, outputs)[owners, None]
    unusual = (all_classes(observations.targets) - (counts / sizes)[owners])[:, -outputs:]
    own = ((pulls / sizes)[owners] + cooling * unusual) * (observations.record_weights / observations.counts)[
        :, None
    ]
    return scores[owners] - found.loo_ratio * found.sites.variances[owners, None] * own
