"""Cross-validation of every entrant on the same folds of a table."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
from sklearn.multioutput import MultiOutputRegressor
from sklearn.utils import check_array, check_X_y, get_tags
from sklearn.utils.multiclass import check_classification_targets

from sinapsa.arguments import whole
from sinapsa.comparison.entrants import Attempt, attempt, baselines, chosen, fitted, networks
from sinapsa.comparison.holdout import assign_folds
from sinapsa.comparison.ranking import Comparison, Score
from sinapsa.compute.arrays import Array, Indices, sample_rows
from sinapsa.compute.progress import stage
from sinapsa.estimators.checks import check_groups
from sinapsa.estimators.folds import FOLDS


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
) -> Comparison:
    X, y, classify = _checked(X, y, classify)
    total = len(X)
    rows = sample_rows(total, total if max_rows is None else whole("max_rows", max_rows, least=5), seed)
    X, y = X[rows], y[rows]
    groups = None if groups is None else check_groups(groups, total)[rows]
    usual_folds = FOLDS if groups is None else int(np.clip(len(np.unique(groups)), 2, FOLDS))
    folds = whole("folds", usual_folds if folds is None else folds, least=2)
    fold_of = assign_folds(X, y if classify else np.zeros(len(X), np.intp), folds, seed, groups)
    built_in = networks(classify, seed) | baselines(classify, len(X), X.shape[1], seed)
    entrants = chosen(built_in, models, extra)

    scores = []
    with stage("Cross-validating") as advance:
        for place, (name, estimator) in enumerate(entrants.items()):
            if y.ndim == 2 and hasattr(estimator, "__sklearn_tags__"):
                # The wrapper that scales the SVM's target claims several outputs, which the SVM lacks.
                several = get_tags(estimator).target_tags.multi_output and name != "svm"
                estimator = estimator if several else MultiOutputRegressor(estimator)
            attempts = []
            for fold in range(folds):
                train = fold_of != fold
                fit = partial(
                    fitted, estimator, X[train], y[train], None if groups is None else groups[train]
                )
                attempts.append(attempt(fit, X[~train]))
                advance((place + (fold + 1) / folds) / len(entrants))
                if attempts[-1].predictions is None:
                    break
            scores.append(_score(name, attempts, y, fold_of, classify))
    measure = "error rate" if classify else "RMSE" if y.ndim == 1 else "relative RMSE"
    share = f"{len(X):,} rows" if len(X) == total else f"a random {len(X):,} of {total:,} rows"
    share += "" if groups is None else ", with groups kept whole"
    return Comparison.ranked(scores, measure, f"{folds}-fold cross-validation on {share}")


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
    # Several outputs have no common unit, so each error is taken relative to its output's spread.
    scale = np.where(np.ptp(y, axis=0) > 0, y.std(axis=0), 1.0) if y.ndim == 2 else 1.0
    losses = []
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
