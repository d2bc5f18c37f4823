"""Cross-validation of every entrant on the same folds of a table."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.multioutput import MultiOutputRegressor
from sklearn.utils import check_array, check_X_y, get_tags
from sklearn.utils.multiclass import check_classification_targets

from sinapsa.arguments import whole
from sinapsa.comparison.entrants import Attempt, attempt, baselines, chosen, fitted_copy, networks
from sinapsa.comparison.holdout import assign_folds, rms
from sinapsa.comparison.ranking import Comparison, Score
from sinapsa.comparison.structured import (
    TELLING_RATIO,
    Split,
    forward_splits,
    misses_of,
    predict_split,
    stated_error,
    stated_horizon,
    subject_splits,
)
from sinapsa.compute.arrays import Array, Indices, sample_rows
from sinapsa.compute.progress import stage
from sinapsa.estimators.checks import check_groups
from sinapsa.estimators.folds import FOLDS
from sinapsa.frames.inputs import Input, encode
from sinapsa.frames.learning import learn_input
from sinapsa.frames.reading import as_table
from sinapsa.frames.table import Table
from sinapsa.tables.novelty import later_text
from sinapsa.tables.structure import Structure, find_structure


def compare_on_table(
    X: Any,
    y: Any,
    models: Sequence[str] | None,
    extra: Mapping[str, Any],
    seed: int,
    folds: int | None = None,
    max_rows: int | None = 5000,
    classify: bool | None = None,
    groups: Any = None,
    structure: Structure | str | None = "auto",
) -> Comparison:
    if not (isinstance(structure, Structure) or structure in ("auto", None)):
        raise ValueError(f"structure must be 'auto' or None; got {structure!r}.")
    table, inputs, X = _encoded(X)
    X, y, classify = _checked(X, y, classify)
    if not isinstance(structure, Structure):
        table = table or as_table(X)
        inputs = inputs or {i: Input(name, "number", (0.0,)) for i, name in enumerate(table.columns)}
        structure = (
            find_structure(table, inputs, X, y, classify, subjects=groups is None)
            if structure
            else Structure()
        )
    total = len(X)
    rows = sample_rows(total, total if max_rows is None else whole("max_rows", max_rows, least=5), seed)
    X, y = X[rows], y[rows]
    groups = None if groups is None else check_groups(groups, total)[rows]
    usual_folds = FOLDS if groups is None else int(np.clip(len(np.unique(groups)), 2, FOLDS))
    folds = whole("folds", usual_folds if folds is None else folds, least=2)
    fold_of = assign_folds(X, y if classify else np.zeros(len(X), np.intp), folds, seed, groups)
    built_in = networks(classify, seed) | baselines(classify, len(X), X.shape[1], seed)
    entrants = chosen(built_in, models, extra)
    structure = structure.take(rows)
    further = _further_tests(X, structure)

    scores = []
    with stage("Cross-validating") as advance:
        for place, (name, estimator) in enumerate(entrants.items()):
            if y.ndim == 2 and hasattr(estimator, "__sklearn_tags__"):
                # The wrapper that scales the SVM's target claims several outputs, which the SVM lacks.
                several = get_tags(estimator).target_tags.multi_output and name != "svm"
                estimator = estimator if several else MultiOutputRegressor(estimator)
            attempts: list[Attempt] = []
            last: list[Any] = []
            for fold in range(folds):
                train = fold_of != fold
                fit = partial(
                    _fit, last, estimator, X[train], y[train], None if groups is None else groups[train]
                )
                attempts.append(attempt(fit, X[~train]))
                advance((place + (fold + 1) / folds) / len(entrants))
                if attempts[-1].predictions is None:
                    break
            score = _score(name, attempts, y, fold_of, classify)
            for key, (_, splits) in further.items() if attempts[-1].predictions is not None else ():
                score = _with_further(score, key, last[0], X, y, splits, classify)
            scores.append(score)
    if "subject_error" in further and not _subjects_count(structure, scores, classify):
        scores = [replace(score, subject_error=np.nan) for score in scores]
        del further["subject_error"]
    measure = "error rate" if classify else "RMSE" if y.ndim == 1 else "relative RMSE"
    share = f"{len(X):,} rows" if len(X) == total else f"a random {len(X):,} of {total:,} rows"
    share += "" if groups is None else ", with groups kept whole"
    meanings = {key: rows for key, (rows, _) in further.items() if _least(scores, key) < np.inf}
    return Comparison.ranked(scores, measure, f"{folds}-fold cross-validation on {share}", **meanings)


def _encoded(X: Any) -> tuple[Table | None, dict[int, Input], Any]:
    """A data frame as a table. If it has text or dates, they become inputs as they do in `sinapsa fit`."""
    if not hasattr(X, "columns"):
        return None, {}, X
    table = as_table(X)
    if all(kind.kind in "biuf" for kind in table.cells.dtypes):
        return table, {}, X
    learnt = {i: learn_input(table, i, categorical=False, insisted=False) for i in range(len(table.columns))}
    if not (inputs := {i: source for i, source in learnt.items() if isinstance(source, Input)}):
        raise ValueError(
            f"X has no column to predict from: {'; '.join(filter(None, map(str, learnt.values())))}."
        )
    return table, inputs, encode(table, list(inputs.values()), list(inputs))[0]


def _fit(last: list[Any], estimator: Any, X: Array, y: Any, groups: Any) -> Callable[[Any], Any]:
    """The model stays in `last`, for the further tests to refit."""
    last[:] = [fitted_copy(estimator, X, y, groups)]
    return last[0].predict


def _further_tests(X: Array, structure: Structure) -> dict[str, tuple[str, list[Split]]]:
    """By the field of `Score` that it fills: what each test is for, and its splits."""
    tests, subject, time = {}, structure.subject, structure.time
    if subject and (splits := subject_splits(X, subject, quick=False)):
        tests["subject_error"] = f"a new {subject.name!r}", splits
    if time and (splits := forward_splits(X, time, quick=False)):
        tests["later_error"] = later_text(time.name, time.kind, stated_horizon(time.values)), splits
    return tests


def _with_further(
    score: Score, key: str, model: Any, X: Array, y: Any, splits: list[Split], classify: bool
) -> Score:
    misses = []
    for split in splits:
        result = attempt(lambda: partial(predict_split, model, X, y), split)
        if result.predictions is None:
            return replace(score, note=score.note or f"in a further test, {result.note}")
        misses.append(misses_of(result.predictions, y[split.test], classify) / _scale(y))
    error: Any = float(rms(stated_error(splits, misses, classify)))
    return replace(score, **{key: error})


def _subjects_count(structure: Structure, scores: list[Score], classify: bool) -> bool:
    usual = _least(scores, "error") + 0.01 * classify
    return (
        bool(structure.subject and structure.subject.certain)
        or _least(scores, "subject_error") > TELLING_RATIO * usual
    )


def _least(scores: list[Score], key: str) -> float:
    return float(np.nanmin([np.inf, *(getattr(score, key) for score in scores)]))


def _scale(y: Any) -> Any:
    """Several outputs have no common unit, so each error is taken relative to its output's spread."""
    return np.where(np.ptp(y, axis=0) > 0, y.std(axis=0), 1.0) if y.ndim == 2 else 1.0


def _checked(X: Any, y: Any, classify: bool | None) -> tuple[Array, Any, bool]:
    X, y = check_X_y(X, np.asarray(y), dtype=np.float64, multi_output=True)
    y = y[:, 0] if y.shape[1:] == (1,) else y
    if classify is None:
        classify = y.dtype.kind in "bSU" or (y.dtype == object and isinstance(y.flat[0], str | bool))
    if not classify:
        return X, check_array(y, dtype=np.float64, ensure_2d=False, input_name="y"), False
    check_classification_targets(y)
    classes, codes = np.unique(y, return_inverse=True)
    if y.ndim > 1 or len(classes) < 2:
        raise ValueError("To compare classifiers, y must be one column with two or more classes.")
    return X, codes, True


def _score(name: str, attempts: list[Attempt], y: Any, fold_of: Indices, classify: bool) -> Score:
    if attempts[-1].predictions is None:
        return Score(name, note=attempts[-1].note)
    scale, losses = _scale(y), []
    for fold, result in enumerate(attempts):
        truth = y[fold_of == fold]
        predictions = result.predictions.reshape(truth.shape)
        losses.append(np.mean(predictions != truth if classify else ((predictions - truth) / scale) ** 2))
    power = 1 if classify else 0.5
    return Score(
        name,
        error=float(np.average(losses, weights=np.bincount(fold_of)) ** power),
        uncertainty=float(np.std(np.power(losses, power), ddof=1) / np.sqrt(len(losses))),
        # The median leaves out the first fold's compilation.
        fit_seconds=float(np.median([result.fit_seconds for result in attempts])),
        predict_seconds=float(np.median([result.predict_seconds for result in attempts])),
        note=next((result.note for result in attempts if result.note), ""),
    )
