"""A whole fit on arrays: encode and merge the rows, select, condition, calibrate."""

import warnings
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from sinapsa.compute.arrays import Array, Indices, sample_rows
from sinapsa.estimators.merging import merge_rows
from sinapsa.estimators.observations import Observations
from sinapsa.estimators.region import Region
from sinapsa.rbf.calibrate import calibrate
from sinapsa.rbf.condition import condition
from sinapsa.rbf.groups import condition_on_groups, group_rows
from sinapsa.rbf.hyperparameters import Selection
from sinapsa.rbf.options import Options
from sinapsa.rbf.predictive import Classification, Regression
from sinapsa.rbf.select import select
from sinapsa.rbf.solve import Conditioned
from sinapsa.solvers.system import relative_size

# With smoothing=0, a fit that misses the samples by more than this, relative to their spread, warns.
_EXACT = 1e-5


@dataclass(frozen=True, eq=False)
class Fitted:
    """What an estimator keeps."""

    network: Regression | Classification
    region: Region
    """In the encoded inputs."""
    bounds: Array
    typical: Array
    report: dict[str, Any]
    held_out: Array | None = None
    """For each row, the prediction made without it."""


def fit_network(
    X: Array,
    targets: Array,
    weights: Array,
    groups: Indices | None,
    options: Options,
    given: Selection | None,
) -> Fitted:
    """`targets` is (rows, outputs). A `given` selection replaces the search."""
    points, rounding = encode_rows(X, weights, options)
    merged, record_of_row = merge_rows(points, targets, weights)
    observations, given = merged, given and given.supported_by(merged)
    if groups is not None:
        observations, record_of_row = group_rows(merged, record_of_row, weights, groups)
        conditioned = condition_on_groups(merged, observations, options, given)
    else:
        conditioned = condition(merged, given or select(merged, options), options)
        if options.solver == "iterative" and not (conditioned.report["converged"] or options.kernel or given):
            conditioned = condition(merged, select(merged, replace(options, kernel="matern32")), options)
    network, report = finish(conditioned, observations, options)

    held_out, unused = conditioned.held_out(observations)[0][record_of_row], record_of_row < 0
    if unused.any():
        held_out[unused] = network.posterior.mean(X[unused])
    used, rows = np.sort(merged.rows), int(np.count_nonzero(weights))
    return Fitted(
        network,
        Region.around(points, merged.bounds + np.outer(rounding, [-1, 1]), used),
        np.quantile(X[weights > 0], [0, 1], axis=0).T.astype(float) if options.encoders else merged.bounds,
        typical_row(X[merged.rows[sample_rows(len(merged), 10_000)]]),
        {"rows": rows, "merged_rows": rows - len(merged), **report},
        network.means_of(held_out),
    )


def encode_rows(X: Array, weights: Array, options: Options) -> tuple[Array, Array]:
    """The encoded inputs, and how far apart rounding alone may put two equal values of each.

    What varies by no more, such as the cosine of days 1 and 6 of 7, is made constant: stretched to the unit
    box, it would put every other angle 1e15 boxes away.
    """
    rounding = np.zeros(X.shape[1])
    for step in options.encoders:
        X, rounding = step(X), step.spread(rounding) + step.rounding
    if rounding.any():
        used = np.flatnonzero(weights)
        for k in np.flatnonzero(np.ptp(X[used], axis=0) < rounding):
            X[used, k] = X[used[0], k]
    return X, rounding


def typical_row(X: Array) -> Array:
    return np.sort(X.astype(float), axis=0)[(len(X) - 1) // 2].copy()


def finish(
    conditioned: Conditioned, observations: Observations, options: Options
) -> tuple[Regression | Classification, dict[str, Any]]:
    """The calibrated network of the user's inputs, and its report."""
    hyperparameters = conditioned.posterior.hyperparameters.with_encoders(options.encoders)
    solve = _check_solve(conditioned, options)
    if observations.categorical and observations.repeats.any():
        solve["error_method"] += ", for new rows at the same input values"
    network, errors = calibrate(conditioned, observations, options)
    network = replace(network, posterior=replace(network.posterior, hyperparameters=hyperparameters))
    return network, {**hyperparameters.describe(), **solve, "optimism": float(conditioned.optimism), **errors}


def _check_solve(conditioned: Conditioned, options: Options) -> dict[str, Any]:
    """The solver's report. Warns if the solve fell short."""
    report, values = dict(conditioned.report), conditioned.values
    if report["solver"] == "dense" and options.tol and report["residual"] > options.tol:
        report |= {"tol": options.tol, "converged": False, "stopped": "rounding error"}
    scale = np.maximum(values.std(axis=0), 1e-6 * np.abs(values).max(axis=0))
    missed = max(relative_size(conditioned.misfits, scale), report["residual"])
    if options.smoothing == 0 and report["solver"] != "reduced" and missed > max(_EXACT, options.tol or 0):
        report |= {"residual": missed, "converged": False, "stopped": "rounding error"}
        problem = f"With smoothing=0 the fit still misses the samples, by a residual of {missed:.2g}."
    elif not report["converged"]:
        problem = (
            f"The solve did not reach tol={report['tol']:.2g}; its residual is {report['residual']:.2g}."
        )
    else:
        return report
    remedy = (
        "Give a smaller width, a rougher kernel such as matern32, or more smoothing, or leave them at 'auto'."
    )
    warnings.warn(f"{problem} {remedy}", ConvergenceWarning, stacklevel=7)
    return report
