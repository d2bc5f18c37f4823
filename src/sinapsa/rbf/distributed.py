"""Fitting a table in chunks: tune on a sample, then solve with sums that the workers take."""

import copy
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import validate_data

from sinapsa.compute.arrays import Array, Indices
from sinapsa.compute.progress import showing_progress, stage
from sinapsa.distributed.chunks import Chunk, Chunks
from sinapsa.distributed.lazy import named_like, trial_row
from sinapsa.distributed.survey import Survey, checked
from sinapsa.estimators.merging import merge_rows
from sinapsa.estimators.observations import Observations
from sinapsa.estimators.region import Region
from sinapsa.rbf.choices import Choices
from sinapsa.rbf.excerpt import Excerpt, Withheld, check_chunk
from sinapsa.rbf.fitting import MANY_CENTERS, fit_network
from sinapsa.rbf.paths import Fit
from sinapsa.rbf.reduction import Population, fit_reduced, solver_rows, streamed_blocks
from sinapsa.rbf.review import Review, review
from sinapsa.rbf.settings import Settings, transform_targets
from sinapsa.rbf.tuning.search import Tuned
from sinapsa.solvers.reduced import Rows, Summed, require_reduced_memory, sum_over


def fit_chunks(model: Any, X: Any, y: Any, sample_weight: Any, groups: Any, tuned: Tuned | None) -> Any:
    """Fit an `RBFRegressor` or an `RBFClassifier`, and return it."""
    vars(model).pop("network_", None)
    if groups is not None:
        raise ValueError("groups does not work with a table in chunks. Fit a part of it in memory instead.")
    try:
        with showing_progress(model.verbose):
            _Job(model, _training_chunks(model, X, y, sample_weight), tuned).run()
    except BaseException:
        vars(model).pop("network_", None)  # a late pass may fail too
        raise
    vars(model).pop("loo_residuals_", None)
    return model


def score_chunks(model: Any, X: Any, y: Any, sample_weight: Any) -> float:
    """R squared, averaged over the outputs, or the accuracy."""
    model._queries(trial_row(X))
    return review(model, _training_chunks(model, X, y, sample_weight)).score(is_classifier(model))


def _training_chunks(model: Any, X: Any, y: Any, sample_weight: Any) -> Chunks:
    if y is None and not isinstance(X, Chunks):
        raise ValueError(f"{type(model).__name__} requires y to be passed, but the target y is None.")
    return checked(Chunks.of(X, y, sample_weight), partial(check_chunk, is_classifier(model)))


class _Job:
    def __init__(self, model: Any, chunks: Chunks, tuned: Tuned | None) -> None:
        self.model, self.tuned, self.labels = model, tuned, is_classifier(model)
        self.survey = survey = Survey.of(chunks, by_class=self.labels)
        corners = survey.bounds.T
        validate_data(model, named_like(chunks, corners))
        self.choices, self.seed = model._read_arguments(corners, np.ones(2))
        self.centers = self.choices.centers or MANY_CENTERS
        require_reduced_memory(min(self.centers, survey.rows))
        if self.labels:
            # Repeated, or scikit-learn would warn that most labels are unique.
            check_classification_targets(np.repeat(survey.classes, 3))
        self.excerpt = Excerpt.draw(survey, self.centers, self.seed)

    def run(self) -> None:
        model, survey, sample = self.model, self.survey, self.excerpt.sample
        if len(sample.rows) == survey.rows:
            self._fit_sample()
            return
        if self.labels:
            model._learn_classes(survey.classes, len(sample.rows))
        else:
            model.flat_output_ = sample.y.ndim == 1
        points, targets = model._embed(sample.X), model._targets(sample.y)
        if model.embedding_:
            model.embedding_.level(points, np.arange(len(points)))
        merged, record_of_row = merge_rows(points, targets, sample.weights)
        # As in memory, copies of a row say no more than the row, unless they are chance ties.
        copies = len(merged.targets) < len(targets) and merged.counts.max() == 1
        distinct = min(self.excerpt.distinct_rows(record_of_row), survey.rows) if copies else survey.rows
        if copies and distinct < len(merged.targets) + 1:
            self._fit_sample()
            model.report_ |= {"rows": survey.rows, "merged_rows": survey.rows - len(merged)}
        else:
            fit, samples = self._solve(merged, targets, int(distinct))
            model._keep(fit, Region.around(points, merged.bounds), sample.X, survey.rows, merged_rows=0)
            model._calibrate(fit, samples)
        model.report_ |= {"sampled_rows": len(sample.rows), "chunks": len(survey.chunks.sizes)}
        with stage("Checking every row"):
            self._extend(review(model, survey.chunks))

    def _fit_sample(self) -> None:
        """For a sample that holds every distinct row."""
        model, sample = self.model, self.excerpt.sample
        rows = named_like(self.survey.chunks, sample.X)
        if self.tuned:
            model._fit(rows, sample.y, sample.weights, self.tuned)
        else:
            model.fit(rows, sample.y, sample.weights)

    def _solve(self, merged: Observations, targets: Array, distinct: int) -> tuple[Fit, Observations]:
        """Tuning sees repeats merged. The fit is judged at the rows as they were drawn."""
        survey, sample, embedding = self.survey, self.excerpt.sample, self.model.embedding_
        bounds, plain = merged.bounds.copy(), embedding.plain if embedding else np.arange(len(survey.bounds))
        bounds[: len(plain)] = survey.bounds[plain]
        order, weights = np.arange(len(targets)), sample.weights * survey.rows / survey.weight
        samples = Observations.unmerged(merged.table, order, bounds, targets, weights)
        shares = weights * self.excerpt.stands_for / self.excerpt.stands_for.min()
        count = self.choices.centers or min(self.centers, distinct // 2 + 1)
        rare = self.excerpt.rare_rows(count // 4) if self.labels else order[:0]
        shell, scale, passes = copy.copy(self.model), distinct / survey.weight, []

        def summed(settings: Settings, withheld: Indices) -> Summed:
            rows = partial(_solver_rows, shell, settings, scale, Withheld.among(sample.X, targets, withheld))

            def one_pass(function: Callable[[Rows], Array]) -> Array:
                passes.append(function)
                return survey.chunks.total(partial(_chunk_sum, rows, function))

            return one_pass

        def reduce(_: Observations, settings: Settings, centers: Array, masses: Array, tol: float) -> Fit:
            centers = np.concatenate([centers, settings.features(samples.points(rare))[0]])
            masses = np.append(masses * distinct / masses.sum(), np.ones(len(rare)))
            return fit_reduced(samples, settings, centers, masses, tol, Population(distinct, shares, summed))

        choices = self._reduced_choices(merged, count - len(rare))
        fit = fit_network(replace(merged, bounds=bounds), choices, self.seed, self.tuned, reduce)
        fit.report["passes"] = len(passes)
        return fit, replace(samples, record_weights=shares)

    def _reduced_choices(self, merged: Observations, centers: int) -> Choices:
        choices, least = self.choices, self.survey.least_targets
        if choices.solver not in (None, "reduced") or (choices.smoothing == 0 and not choices.centers):
            asked = "smoothing=0" if choices.solver in (None, "reduced") else f"solver={choices.solver!r}"
            raise ValueError(
                f"{asked} needs a centre at each of the {self.survey.rows:,} rows, and so all of them in "
                "memory. Leave it at 'auto' for a table in chunks, or load the table first."
            )
        logged = self.tuned.settings.logged if self.tuned else np.array(bool(choices.log))
        if logged.size in (1, least.size) and (logged & (least <= 0)).any():
            raise ValueError(f"Fitting the logarithm needs positive targets; the least is {least.min()}.")
        # The sample may have missed the only targets that have no logarithm.
        log = False if (merged.positive & (least <= 0)).any() else choices.log
        return replace(choices, solver="reduced", centers=centers, log=log)

    def _extend(self, whole: Review) -> None:
        """From what the sample showed to what all the rows show."""
        model, sample = self.model, self.excerpt.sample
        model.region_ = whole.region
        if model.embedding_:
            model.embedding_ = replace(model.embedding_, bounds=self.survey.bounds)
        if self.labels or "passes" not in model.report_:
            return
        # A few wild rows can hold most of the error. The sample tells only how much larger the error is
        # on new rows than on fitted ones.
        seen = Review.of(model, sample).rmse
        ratio = np.divide(whole.rmse, seen, out=np.ones_like(seen), where=seen > 0)
        for key in "expected_rmse", "loo_rmse":
            model.report_[key] = (ratio * model.report_[key]).tolist()
        model.report_["target_std"] = np.sqrt(whole.scatter / whole.weight).tolist()


def _solver_rows(shell: Any, settings: Settings, scale: float, withheld: Withheld, block: Chunk) -> Rows:
    targets = shell._targets(block.y)
    values, left_out = transform_targets(targets, settings.logged), withheld.finds(block.X, targets)
    return solver_rows(settings, shell._embed(block.X), values, scale * block.weights, left_out)


def _chunk_sum(rows: Callable[[Chunk], Rows], function: Callable[[Rows], Array], chunk: Chunk) -> Array:
    return sum_over((rows(chunk.only(block)) for block in streamed_blocks(*chunk.X.shape)), function)
