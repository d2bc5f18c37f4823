"""An error estimate for the models that make none of their own."""

import warnings
from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier

from sinapsa.comparison.folds import assign_folds

_FOLDS, _ENOUGH_ROWS = 5, 150


def add_expected_error(estimator: Any, X: np.ndarray, y: np.ndarray) -> None:
    """Fit again without one fold after another, until enough rows have been tested, and fill in `report_`."""
    if {"expected_rmse", "expected_accuracy"} & set(estimator.report_):
        return
    classify = is_classifier(estimator)
    labels = np.unique(y, return_inverse=True)[1] if classify else np.zeros(len(y), np.intp)
    try:
        folds = assign_folds(X, labels, _FOLDS, seed=0)
    except ValueError:  # too few rows to tell
        return
    used = min(_FOLDS, -(-_ENOUGH_ROWS * _FOLDS // len(y)))
    if classify and any(np.ptp(labels[folds != fold]) == 0 for fold in range(used)):
        return
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # the real fit has already given them
        tested = [folds == fold for fold in range(used)]
        predicted = np.concatenate(
            [clone(estimator).fit(X[~rows], y[~rows]).predict(X[rows]) for rows in tested]
        )
    observed = np.concatenate([y[rows] for rows in tested])
    if classify:
        estimator.report_["expected_accuracy"] = float(np.mean(predicted == observed))
    else:
        misses = (predicted - observed).reshape(len(observed), -1)
        estimator.report_["expected_rmse"] = (
            np.hypot.reduce(misses, initial=0) / len(misses) ** 0.5
        ).tolist()
    estimator.report_["error_method"] = f"{used} of {_FOLDS} folds, held out from further fits"
