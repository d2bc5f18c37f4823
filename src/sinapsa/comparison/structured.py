"""Tests on subjects that a model has not seen, and on dates after those that it has."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import isotonic_regression
from sklearn.base import clone, is_classifier

from sinapsa.comparison.holdout import by_target, rms
from sinapsa.compute.arrays import Array, Indices, sample_rows
from sinapsa.compute.progress import stage
from sinapsa.estimators.folds import FOLDS
from sinapsa.frames.blanks import logged_targets
from sinapsa.frames.table import counted
from sinapsa.tables.novelty import Subjects, Timeline
from sinapsa.tables.structure import Clue, Structure

# A column that only might hold subjects must raise the error by this factor.
TELLING_RATIO = 1.25
_MANY_ORIGINS, _FEW_ORIGINS = 12, 5
_QUICK_ROWS, _TESTED_ROWS, _ENOUGH_SUBJECTS, _LEAST_TRAINED = 1500, 2000, 30, 5
# The error is stated up to this share of the table's span ahead, and measured to three times as far.
_HORIZON, _REACH = 0.1, 3


@dataclass(frozen=True, eq=False)
class Split:
    train: Indices
    test: Indices
    queries: Array
    horizons: Array
    """How far each tested row lies after the last training row; 0 in a test of subjects."""
    stated: np.ndarray
    """Which tested rows count towards the stated error."""
    weight: float = 1.0


def subject_splits(X: Array, subject: Clue, quick: bool) -> list[Split]:
    """Folds of whole subjects: all of them, or in a large table until enough have been left out."""
    codes = subject.codes
    count = int(codes.max()) + 1
    # With few subjects, each is left out alone: a fifth of them would be much of what the model knows.
    folds = count if quick and count < 2 * FOLDS else min(count, FOLDS)
    enough = count if len(X) <= _QUICK_ROWS else _ENOUGH_SUBJECTS
    fold_of, splits = np.where(codes < 0, -1, codes % max(folds, 1)), []
    for fold in range(min(folds, -(-enough * folds // max(count, 1)))):
        train, test = np.flatnonzero(fold_of != fold), _some(np.flatnonzero(fold_of == fold))
        queries = X[test]
        # An unseen label is a blend of the known ones. So is a coded one that training lacks.
        if subject.kind == "category" and subject.place and not subject.coded:
            queries[:, subject.place] = X[train, subject.place].mean(axis=0)
        splits.append(Split(train, test, queries, np.zeros(len(test)), np.ones(len(test), bool)))
    return splits if all(len(split.train) >= _LEAST_TRAINED for split in splits) else []


def forward_splits(X: Array, time: Clue, quick: bool) -> list[Split]:
    """Each trains up to a date in the later half of the table. Later ones weigh more, being nearer to now."""
    times, distinct = time.values, np.unique(time.values[~np.isnan(time.values)])
    if len(distinct) < 4:
        return []
    origins = _MANY_ORIGINS if quick else _FEW_ORIGINS
    ends = np.linspace(0.5, 1 - 0.5 / origins, origins) * len(distinct)
    splits: list[Split] = []
    for end in np.unique(ends.astype(int).clip(2, len(distinct) - 1)):
        ahead, train = times - distinct[end - 1], np.flatnonzero(times < distinct[end])
        # After a long gap, the first date is tested however far it is.
        horizon = max(stated_horizon(times), distinct[end] - distinct[end - 1])
        test = _some(np.flatnonzero((ahead > 0) & (ahead <= _REACH * horizon)))
        if len(train) >= _LEAST_TRAINED:
            stated = ahead[test] <= max(horizon, ahead[test].min())
            splits.append(Split(train, test, X[test], ahead[test], stated, len(splits) + 1.0))
    return splits


def stated_horizon(times: Array) -> float:
    """A whole number of usual steps. The quartiles give the span, which a mistyped year would stretch."""
    distinct = np.unique(times[~np.isnan(times)])
    step, span = np.median(np.diff(distinct)), 2 * np.ptp(np.quantile(distinct, [0.25, 0.75]))
    return float(max(round(_HORIZON * span / step), 1) * step)


def _some(rows: Indices) -> Indices:
    return rows[sample_rows(len(rows), _TESTED_ROWS)]


def predict_split(model: Any, X: Array, y: np.ndarray, split: Split) -> np.ndarray:
    """From a copy of the fitted `model` that saw only the training rows. It is not tuned again if it can
    help it: a few hyperparameters carry little of the tested rows over."""
    known = y[split.train]
    classes = pd.unique(known) if hasattr(model, "classes_") else None
    if classes is not None and len(classes) == 1:
        return np.repeat(classes, len(split.test))
    if _refits(model) and (classes is None or len(classes) == len(model.classes_)):
        return model.refit(X[split.train], known).predict(split.queries)
    return clone(model, safe=False).fit(X[split.train], known).predict(split.queries)


def _refits(model: Any) -> bool:
    return callable(getattr(model, "refit", None))  # in scikit-learn's searches it is a flag


def stated_error(splits: Sequence[Split], misses: Sequence[Array], classify: bool) -> Array:
    """For each target. `misses` has (rows, targets) for each split; for classes, 1 where one is wrong."""
    weights = np.concatenate([split.weight * split.stated for split in splits])
    return _size(np.concatenate(misses), weights) ** (2 if classify else 1)


def misses_of(predicted: np.ndarray, observed: np.ndarray, classify: bool) -> Array:
    predicted = np.reshape(predicted, observed.shape)
    return by_target((predicted != observed).astype(float) if classify else predicted - observed)


def _size(misses: Array, weights: Array) -> Array:
    return rms(misses * np.sqrt(weights / weights.mean())[:, None])


@dataclass(frozen=True, eq=False)
class _Outcome:
    errors: Array
    guesses: Array
    predicted: Array
    misses: Array
    """In the logarithm, where that is fitted."""


def measure_structure(
    model: Any, X: Array, y: np.ndarray, structure: Structure
) -> tuple[Subjects | None, Timeline | None]:
    """Test a fitted model on what `structure` holds. The rows that it distrusts take no part."""
    subject, time = structure.subject, structure.time
    trusted = np.delete(np.arange(len(y)), np.asarray(getattr(model, "outliers_", ()), np.intp))
    X, y, tested = X[trusted], y[trusted], structure.take(trusted)
    quick = _refits(model) and len(y) <= _QUICK_ROWS
    subjects = timeline = None

    if subject and tested.subject:
        splits = subject_splits(X, tested.subject, quick)
        outcome = _run(model, X, y, splits, "Testing on new subjects")
        if outcome and (subject.certain or (outcome.errors > TELLING_RATIO * _usual_errors(model)).any()):
            codes = tested.subject.codes[np.concatenate([split.test for split in splits])]
            count, known = len(np.unique(codes)), pd.unique(subject.values[subject.codes >= 0])
            subjects = Subjects(
                subject.name,
                subject.kind,
                outcome.errors,
                outcome.guesses,
                f"{count:,} of the {len(known):,} left out whole, in {counted(len(splits), 'fold')}",
                count,
                *_by_prediction(outcome, codes),
                known.astype(str) if subject.kind == "category" else known,
            )
    if time and tested.time:
        splits = forward_splits(X, tested.time, quick)
        if outcome := _run(model, X, y, splits, "Testing on later dates"):
            timeline = Timeline(
                time.name,
                time.kind,
                outcome.errors,
                outcome.guesses,
                f"{counted(len(splits), 'forward test')}, each fitted to the earlier rows only",
                len(splits),
                *_by_horizon(outcome, splits),
                float(np.nanmin(tested.time.values)),
                float(np.nanmax(tested.time.values)),
                stated_horizon(tested.time.values),
            )
    return subjects, timeline


def _usual_errors(model: Any) -> Array:
    report = model.report_
    if is_classifier(model):
        return np.array([1.01 - report.get("expected_accuracy", 1.0)])
    if "loo_rmse" in report:  # `expected_rmse` may allow for rows between the numbers of two subjects
        return np.array(report["loo_rmse"]) * report.get("optimism", 1.0)
    return np.array(report.get("expected_rmse", 0.0))


def _run(model: Any, X: Array, y: np.ndarray, splits: Sequence[Split], title: str) -> _Outcome | None:
    if not splits:
        return None
    classify, predicted = is_classifier(model), []
    with stage(title) as advance, warnings.catch_warnings(), _silenced(model):
        warnings.simplefilter("ignore")  # the real fit has already given them
        for split in splits:
            try:
                predicted.append(predict_split(model, X, y, split))
            except ValueError:  # the model's arguments may need more rows than a test leaves
                return None
            advance(len(predicted) / len(splits))

    def error(answer: Callable[[int, Split], np.ndarray]) -> Array:
        misses = [misses_of(answer(i, split), y[split.test], classify) for i, split in enumerate(splits)]
        return stated_error(splits, misses, classify)

    def guess(_: int, split: Split) -> np.ndarray:
        known = y[split.train]
        return np.array([pd.Series(known).mode()[0] if classify else known.mean(axis=0)] * len(split.test))

    answers, observed = np.concatenate(predicted), y[np.concatenate([split.test for split in splits])]
    misses = misses_of(answers, observed, classify)
    means = np.zeros(misses.shape) if classify else by_target(answers)
    if not classify:
        logged = logged_targets(model, misses.shape[1])
        logs = [np.log(values[:, logged].clip(1e-300)) for values in (means, by_target(observed))]
        misses[:, logged] = logs[0] - logs[1]
    return _Outcome(error(lambda i, _: predicted[i]), error(guess), means, misses)


@contextmanager
def _silenced(model: Any) -> Iterator[None]:
    """Its copies would each draw their own progress bars."""
    verbose, model.verbose = model.verbose, False
    try:
        yield
    finally:
        model.verbose = verbose


def _by_prediction(outcome: _Outcome, codes: Indices) -> tuple[Array, Array]:
    """Up to five knots. One that rests on few subjects is drawn towards the overall size."""
    bins = int(np.clip(len(codes) // 40, 1, 5))
    knots, sizes = np.empty((2, bins, outcome.misses.shape[1]))
    for k, (means, misses) in enumerate(zip(outcome.predicted.T, outcome.misses.T, strict=True)):
        for i, rows in enumerate(np.array_split(np.argsort(means), bins)):
            trust = 1 - 5 / (5 + len(np.unique(codes[rows])))
            knots[i, k] = np.median(means[rows])
            sizes[i, k] = np.hypot(np.sqrt(trust) * rms(misses[rows]), np.sqrt(1 - trust) * rms(misses))
    return knots, sizes


def _by_horizon(outcome: _Outcome, splits: Sequence[Split]) -> tuple[Array, Array]:
    """A knot for each doubling of the horizon, with sizes that never fall."""
    horizons = np.concatenate([split.horizons for split in splits])
    weights = np.concatenate([np.full(len(split.test), split.weight) for split in splits])
    octaves = np.floor(np.log2(horizons.max() / horizons).clip(max=7))
    bins = [octaves == octave for octave in np.unique(octaves)[::-1]]
    knots = np.array([horizons[rows].mean() for rows in bins])
    sizes = np.array([_size(outcome.misses[rows], weights[rows]) for rows in bins])
    rising = [isotonic_regression(size, weights=np.sqrt(np.sum(bins, axis=1))).x for size in sizes.T]
    return np.repeat(knots[:, None], sizes.shape[1], axis=1), np.column_stack(rising)
