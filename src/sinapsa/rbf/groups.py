"""Tuning and measuring a network with whole groups of rows left out."""

import warnings
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.linalg import LinAlgError
from scipy import optimize
from scipy.linalg import lapack
from sklearn.exceptions import ConvergenceWarning

from sinapsa.compute.arrays import Array, Indices, sample_rows
from sinapsa.compute.gpu.devices import to_host
from sinapsa.compute.progress import stage
from sinapsa.compute.threads import parallel_map, serial_blas
from sinapsa.estimators.folds import deal_folds as deal_groups
from sinapsa.estimators.merging import merge_rows
from sinapsa.estimators.observations import Observations
from sinapsa.kernels.kernel import Kernel
from sinapsa.rbf.choices import Choices
from sinapsa.rbf.fitting import choose_settings, fit_network
from sinapsa.rbf.paths import Fit, system_of
from sinapsa.rbf.settings import Settings, transform_targets
from sinapsa.rbf.tuning.objective import Problem, least_smoothing
from sinapsa.rbf.tuning.search import Tuned
from sinapsa.solvers.dense import DENSE_ROWS, factor_with_jitter
from sinapsa.solvers.system import CHECKED_ROWS

_SEARCHED_ROWS, _SEARCHED_GROUPS, _SEARCH_STEPS = 800, 200, 20
# With fewer groups, one row from each says too little about the widths.
_ENOUGH_GROUPS = 20
_FOLDS = 5


@dataclass(frozen=True, eq=False)
class GroupedRows:
    """Rows as given: equal inputs in two groups must stay apart, to be left out at different times."""

    samples: Observations
    """With one point for each row."""
    groups: Indices

    @cached_property
    def members(self) -> list[Indices]:
        order = np.argsort(self.groups, kind="stable")
        return np.split(order, np.flatnonzero(np.diff(self.groups[order])) + 1)

    def thinned(self, groups: int, rows: int) -> "GroupedRows":
        """About so many rows of at most so many groups, each of which keeps its whole weight."""
        chosen = [self.members[k] for k in sample_rows(len(self.members), groups)]
        quota = rows // len(chosen)
        if sum(map(len, chosen)) > rows:
            kept = [group[sample_rows(len(group), quota, seed)] for seed, group in enumerate(chosen)]
        else:
            kept = chosen
        weights = self.samples.weights
        raised = [
            weights[few] * weights[whole].sum() / weights[few].sum()
            for few, whole in zip(kept, chosen, strict=True)
        ]
        picked, old = np.concatenate(kept), self.samples
        samples = Observations.unmerged(
            old.table, old.rows[picked], old.bounds, old.targets[picked], np.concatenate(raised)
        )
        return GroupedRows(samples, self.groups[picked])

    def losses(self, residuals: Array, settings: Settings) -> Array:
        """Each group's squared error in the targets' own units, over their variance."""
        targets = self.samples.targets
        with np.errstate(over="ignore"):
            errors = np.where(settings.logged, targets * np.expm1(-residuals), residuals)
            squares = (errors**2 / np.where(np.ptp(targets, axis=0) > 0, targets.var(axis=0), 1)).sum(axis=1)
        return np.bincount(self.groups, squares * self.samples.weights).astype(float)


def grouped_rows(
    merged: Observations, record_of_row: Indices, weights: Array, groups: Indices
) -> tuple[GroupedRows, Indices]:
    """Also each row's place among them, or -1. Copies within a group are one observation, as in `merged`."""
    rows = np.flatnonzero(record_of_row >= 0)
    if np.ptp(groups[rows]) == 0:
        raise ValueError("groups holds only one group; leaving one out takes two or more.")
    records, places = record_of_row[rows], np.full(len(record_of_row), -1)
    keys = np.where(merged.counts[records] > 1, -1 - rows, records * (groups.max() + 1) + groups[rows])
    _, first, copy_of = np.unique(keys, return_index=True, return_inverse=True)
    kept, places[rows] = np.unique(first[copy_of], return_inverse=True)
    scaled = np.bincount(places[rows], weights[rows]) * merged.record_weights.sum() / weights.sum()
    samples = Observations.unmerged(
        merged.table, rows[kept], merged.bounds, merged.targets[records[kept]], scaled
    )
    return GroupedRows(samples, groups[rows[kept]]), places


def warn_of_lone_classes(rows: GroupedRows, classes: Array) -> None:
    indicators = rows.samples.targets > 0
    if len(classes) == 2:
        indicators = np.column_stack([~indicators, indicators])
    alone = np.array([len(np.unique(rows.groups[members])) == 1 for members in indicators.T])
    if alone.any():
        warnings.warn(
            f"These classes occur in only one group each: {classes[alone].tolist()[:6]}. With that group "
            "left out they cannot be recognised, so the model is tuned as if they never were and may not "
            "predict them. Give them rows from more groups, or fit without groups.",
            stacklevel=5,
        )


def fit_groups(
    merged: Observations, rows: GroupedRows, choices: Choices, seed: int, given: Tuned | None
) -> Fit:
    """The network of all rows. The fit's arrays are for `rows`, each with its whole group left out."""
    finalists = [given] if given else _finalists(merged, rows, choices, seed)
    fits = [_measured(merged, rows, choices, seed, tuned) for tuned in finalists]
    return min(fits, key=lambda fit: rows.losses(fit.loo_residuals, fit.network.settings).sum())


def _measured(merged: Observations, rows: GroupedRows, choices: Choices, seed: int, tuned: Tuned) -> Fit:
    fit = fit_network(merged, choices, seed, tuned)
    settings, count = fit.network.settings, len(rows.members)
    tuned = replace(tuned, settings=settings)
    folds, held_out = count, None
    if fit.report["solver"] == "dense" and len(rows.groups) <= min(DENSE_ROWS, 2 * len(merged) + 1000):
        with suppress(LinAlgError):
            held_out = left_out_groups(rows, settings)
    if held_out is None:
        folds = min(count, _FOLDS)
        held_out = _by_folds(rows, settings, folds, lambda part: fit_network(part, choices, seed, tuned))
    residuals, variances = held_out
    method = f"each of {count:,} groups" if folds == count else f"{count:,} groups, in {folds} folds,"
    report = {key: value for key, value in fit.report.items() if key != "estimates"}
    return replace(
        fit,
        loo_residuals=residuals,
        loo_variances=variances,
        values=transform_targets(rows.samples.targets, settings.logged),
        report=report | {"groups": count, "error_method": f"{method} left out whole"},
    )


def left_out_groups(rows: GroupedRows, settings: Settings) -> tuple[Array, Array]:
    """Residuals and the function's variances, from one factorisation.

    If B maps values to weights w, a group's residuals are inv(B_gg) w_g, and inv(B_gg) is their
    covariance. Raises LinAlgError if one group alone determines a term of the tail.
    """
    samples = rows.samples
    factor = factor_with_jitter(system_of(samples, settings))
    weights = factor.solve(transform_targets(samples.targets, settings.logged))[0] / factor.shrink
    inverse = to_host(factor.into_inverse())
    residuals, variances = np.empty_like(weights), np.empty(len(weights))
    for group in rows.members:
        block, basis = inverse[group[:, None], group], factor.basis[group]
        lower, failed = lapack.dpotrf(block - basis @ basis.T / factor.filler, lower=True)
        if failed or (lower.diagonal() ** 2 < 1e-12 * block.diagonal()).any():
            raise LinAlgError("Without this group the tail is undetermined.")
        residuals[group] = lapack.dpotrs(lower, weights[group], lower=True)[0]
        variances[group] = lapack.dpotri(lower, lower=True, overwrite_c=True)[0].diagonal()
    variances = variances / factor.shrink[:, 0] ** 2 - factor.system.smoothing
    return residuals / factor.shrink, np.maximum(variances, 0)


def _by_folds(
    rows: GroupedRows, settings: Settings, folds: int, fit: Callable[[Observations], Fit]
) -> tuple[Array, Array]:
    samples, fold_of = rows.samples, deal_groups(rows.groups, folds)
    residuals = transform_targets(samples.targets, settings.logged).copy()
    variances = np.full(len(samples), np.inf)
    for fold in range(folds):
        kept, held = np.flatnonzero(fold_of != fold), np.flatnonzero(fold_of == fold)
        part = merge_rows(samples.points(kept), samples.targets[kept], samples.weights[kept])[0]
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)  # the fit of all rows has spoken
            network = fit(part).network
        residuals[held] -= network.values(samples.points(held))
        checked = held[sample_rows(len(held), CHECKED_ROWS // folds)]
        variances[checked] = network.variance(samples.points(checked))
    return residuals, variances


def _finalists(merged: Observations, rows: GroupedRows, choices: Choices, seed: int) -> list[Tuned]:
    """Evidence takes rows as independent, and so prizes detail that only recognises a group. Its choice,
    and two that cannot be so misled, are each rescaled to predict unseen groups best."""
    usual = choose_settings(merged, choices, seed)
    if choices.width is not None and choices.smoothing is not None:
        return [usual]
    starts = [usual.settings]
    if choices.width is None:
        starts.append(_even_widths(merged, choices, seed))
        if len(rows.members) >= _ENOUGH_GROUPS and len(rows.groups) > 1.2 * len(rows.members):
            one_each = rows.thinned(DENSE_ROWS, min(DENSE_ROWS, len(rows.members))).samples
            starts.append(_tuned_on(one_each, merged, choices, seed))
    few = rows.thinned(_SEARCHED_GROUPS, _SEARCHED_ROWS)
    with serial_blas(), stage("Leaving groups out"):
        found = parallel_map(lambda start: _search(few, start, choices), starts)
    trials = [trial for search in found for trial in search]
    if not trials:
        return [usual]
    losses = np.array([losses for _, losses in trials])
    totals = losses.sum(axis=1)
    # Each group judged by the trial that the other groups favour shows how much choosing flatters.
    unflattered = losses[(totals[:, None] - losses).argmin(axis=0), np.arange(losses.shape[1])].sum()
    flattery = np.sqrt(np.clip(unflattered / max(totals.min(), 1e-300), 1, 4))
    best = replace(usual, settings=trials[totals.argmin()][0], optimism=float(usual.optimism * flattery))
    # A search on some of the rows saw sparser data, and may have smoothed away real detail.
    return [best] if len(few.groups) == len(rows.groups) else [best, usual]


def _even_widths(merged: Observations, choices: Choices, seed: int) -> Settings:
    problem = Problem(merged, [sample_rows(len(merged), 5000)], None, None, ties=choices.ties)
    width = problem.deviations(problem.unit) * problem.span * np.sqrt(problem.inputs)
    plain = replace(
        choices,
        kernel=choices.kernel or "matern52",
        stabilizer=choices.stabilizer or "radial",
        additive=bool(choices.additive),
        warp=bool(choices.warp),
        width=width,
    )
    return choose_settings(merged, plain, seed).settings


def _tuned_on(some: Observations, merged: Observations, choices: Choices, seed: int) -> Settings:
    part = merge_rows(some.points(slice(None)), some.targets, np.ones(len(some)))[0]
    # Bounds and logarithms must suit all the rows.
    part = replace(part, bounds=merged.bounds)
    choices = choices if merged.positive.all() else replace(choices, log=False)
    settings = choose_settings(part, choices, seed, like=merged).settings
    if choices.smoothing is not None:
        return settings
    return replace(settings, smoothing=settings.smoothing * float(some.weights.mean()))


def _search(rows: GroupedRows, start: Settings, choices: Choices) -> list[tuple[Settings, Array]]:
    """Settings with every width and the smoothing multiplied, each with the loss of each group."""
    start, trials = start.supported_by(rows.samples), []
    free = np.array([choices.width is None, choices.smoothing is None])

    def loss(logarithms: Array) -> float:
        wider, smoother = np.exp(np.clip(logarithms, [-5, -60], [5, 60]) * free)
        kernel = Kernel(
            tuple(
                replace(term, inverse_length_scales=term.inverse_length_scales / wider)
                for term in start.kernel.terms
            )
        )
        smoothing = max(start.smoothing * smoother, least_smoothing(kernel, DENSE_ROWS))
        settings = replace(start, kernel=kernel, smoothing=float(smoothing))
        try:
            losses = rows.losses(left_out_groups(rows, settings)[0], settings)
        except LinAlgError:
            return 1e300
        if not losses.sum() < 1e100:
            return 1e300
        trials.append((settings, losses))
        return float(np.log(losses.sum() + 1e-300))

    # The error is flat in the smoothing over many decades, so a scan has to find the slope first.
    levels = np.log(np.mean(rows.samples.weights) * np.logspace(-5, 1, 4) / start.smoothing)
    first = min((np.array([0.0, level]) for level in [0.0, *levels[levels > 1] * free[1]]), key=loss)
    options = {"initial_simplex": first + np.array([[0, 0], [0.7, 0], [0, 2]]), "maxfev": _SEARCH_STEPS}
    optimize.minimize(loss, first, method="Nelder-Mead", options=options | {"xatol": 0.3, "fatol": 0.003})
    return trials
