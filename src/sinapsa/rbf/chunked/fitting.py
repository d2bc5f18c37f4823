"""Fitting a table in chunks: select on a sample, then condition with sums that the workers take."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from sinapsa.compute.arrays import Array, Indices
from sinapsa.compute.progress import stage
from sinapsa.distributed.chunks import Chunk
from sinapsa.estimators.merging import merge_rows
from sinapsa.estimators.observations import Observations
from sinapsa.estimators.region import Region
from sinapsa.rbf.chunked.excerpt import Excerpt, Withheld
from sinapsa.rbf.chunked.review import Review, review
from sinapsa.rbf.classes.selection import select_classes
from sinapsa.rbf.classes.sites import LabelNoise
from sinapsa.rbf.condition import MANY_CENTERS, condition
from sinapsa.rbf.fitting import Fitted, check_targets, encode_rows, finish, fit_network, typical_row
from sinapsa.rbf.hyperparameters import Hyperparameters, Selections
from sinapsa.rbf.input_map import encode
from sinapsa.rbf.options import Options
from sinapsa.rbf.predictive import as_targets
from sinapsa.rbf.reduction import Population, solver_rows, streamed_blocks
from sinapsa.rbf.select import select
from sinapsa.solvers.reduced import Rows, Summed, sum_over


def fit_chunks(excerpt: Excerpt, targets: Array, options: Options, given: Selections | None) -> Fitted:
    """As `fit_network`. `targets` are those of the excerpt's sample."""
    survey, sample = excerpt.survey, excerpt.sample
    if len(targets) == survey.rows:
        fitted = fit_network(sample.X, targets, sample.weights, None, options, given)
        return replace(
            fitted, report=fitted.report | {"outliers": sample.rows[fitted.report["outliers"]].tolist()}
        )
    check_targets(targets, options, given)
    options = replace(options, outliers=False)
    points = encode_rows(sample.X, sample.weights, options)[0]
    merged, record_of_row = merge_rows(points, targets, sample.weights)
    # As in memory, copies of a row say no more than the row, unless they are chance ties.
    copies = len(merged.targets) < len(targets) and merged.counts.max() == 1
    distinct = min(excerpt.distinct_rows(record_of_row), survey.rows) if copies else survey.rows
    if copies and distinct < len(merged.targets) + 1:
        fitted = fit_network(sample.X, targets, sample.weights, None, options, given)
        network, region, report = fitted.network, fitted.region, fitted.report
        report |= {"rows": survey.rows, "merged_rows": survey.rows - len(merged)}
    else:
        network, report = _fit_population(excerpt, merged, targets, int(distinct), options, given)
        region, report = (
            Region.around(points, merged.bounds),
            {"rows": survey.rows, "merged_rows": 0, **report},
        )
    report |= {"sampled_rows": len(targets), "chunks": len(survey.chunks.sizes)}

    with stage("Checking every row"):
        whole = review(network, survey.classes, region.axes, survey.chunks)
    if "passes" in report and not options.labels:
        # A few wild rows can hold most of the error. The sample tells only how much larger the error is
        # on new rows than on fitted ones.
        seen = Review.of(network, None, region.axes, sample).rmse
        ratio = np.divide(whole.rmse, seen, out=np.ones_like(seen), where=seen > 0)
        report |= {key: (ratio * report[key]).tolist() for key in ("expected_rmse", "loo_rmse")}
        report["target_std"] = np.sqrt(whole.scatter / whole.weight).tolist()
    return Fitted(network, whole.region, survey.bounds, typical_row(sample.X), report)


def _fit_population(
    excerpt: Excerpt,
    merged: Observations,
    targets: Array,
    distinct: int,
    options: Options,
    given: Selections | None,
) -> tuple[Any, dict[str, Any]]:
    """Selection sees repeats merged. The fit is judged at the rows as they were drawn."""
    survey, sample, passes = excerpt.survey, excerpt.sample, []
    corners = encode(options.encoders, survey.bounds.T).T
    # The table's corners bound an encoded input only if it comes from one input alone.
    alone = np.bincount(options.ties)[options.ties] == 1  # type: ignore[arg-type]
    merged = replace(merged, bounds=np.where(alone[:, None], np.sort(corners), merged.bounds))
    order, weights = np.arange(len(targets)), sample.weights * survey.rows / survey.weight
    observations = Observations.unmerged(merged.table, order, merged.bounds, targets, weights)
    shares = weights * excerpt.stands_for / excerpt.stands_for.min()
    count = options.centers or min(MANY_CENTERS, distinct // 2 + 1)
    rare = excerpt.rare_rows(count // 4) if options.labels else order[:0]

    def summed(hyperparameters: Hyperparameters, withheld: Indices) -> Summed:
        known = hyperparameters.with_encoders(options.encoders), Withheld.among(sample.X, targets, withheld)
        rows = partial(_solver_rows, *known, survey.classes, distinct / survey.weight)

        def one_pass(function: Callable[[Rows], Array]) -> Array:
            passes.append(function)
            return survey.chunks.total(partial(_chunk_sum, rows, function))

        return one_pass

    asked = _reduced_options(excerpt, merged, options, given)
    options, search = replace(asked, centers=count - len(rare)), select_classes if options.labels else select
    outputs, selection = given[0] if given else (np.arange(targets.shape[1]), search(merged, options))
    if isinstance(selection.hyperparameters.noise, LabelNoise):
        # That solver finds how many centres it needs, and sees to the rare classes itself.
        options = asked
    population = Population(merged, distinct, shares, rare, summed)
    conditioned = condition(observations, selection.supported_by(merged), options, population)
    conditioned.report["passes"] = len(passes)
    reweighted = replace(conditioned, noise=conditioned.noise * weights / shares)
    return finish([outputs], [reweighted], replace(observations, record_weights=shares), options)[:2]


def _reduced_options(
    excerpt: Excerpt, merged: Observations, options: Options, given: Selections | None
) -> Options:
    least = excerpt.survey.least_targets
    if options.solver not in (None, "reduced") or (options.smoothing == 0 and not options.centers):
        asked = "smoothing=0" if options.solver in (None, "reduced") else f"solver={options.solver!r}"
        raise ValueError(
            f"{asked} needs a centre at each of the {excerpt.survey.rows:,} rows, and so all of them in "
            "memory. Leave it at 'auto' for a table in chunks, or load the table first."
        )
    if given and len(given) > 1:
        raise ValueError("This model has a kernel for each group of outputs; use fit for a table in chunks.")
    logged = given[0][1].hyperparameters.target_map.logged if given else np.array(bool(options.log))
    if logged.size in (1, least.size) and (logged & (least <= 0)).any():
        raise ValueError(f"Fitting the logarithm needs positive targets; the least is {least.min()}.")
    # The sample may have missed the only targets that are negative, or have no logarithm.
    if options.ranges is None and ((least < 0) & (merged.targets.min(axis=0) >= 0)).any():
        options = replace(options, ranges=np.array([[-np.inf, np.inf]]))
    return replace(
        options, solver="reduced", log=False if (merged.positive & (least <= 0)).any() else options.log
    )


def _solver_rows(
    hyperparameters: Hyperparameters, withheld: Withheld, classes: Any, scale: float, block: Chunk
) -> Rows:
    targets = as_targets(block.y, classes)
    values, left_out = hyperparameters.target_map(targets), withheld.finds(block.X, targets)
    return solver_rows(hyperparameters, block.X, values, scale * block.weights, left_out)


def _chunk_sum(rows: Callable[[Chunk], Rows], function: Callable[[Rows], Array], chunk: Chunk) -> Array:
    return sum_over((rows(chunk.only(block)) for block in streamed_blocks(*chunk.X.shape)), function)
