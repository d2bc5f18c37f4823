"""An error estimate for the models that make none, from rows held out of further fits."""

import time
import warnings
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone, is_classifier
from sklearn.utils.validation import has_fit_parameter

from sinapsa.compute.arrays import Array, Indices, sample_rows
from sinapsa.estimators.folds import FOLDS, deal_folds
from sinapsa.optimize import Adam

_ENOUGH_ROWS = 150
# Limits on the copy that is fitted only to be drawn.
_COPY_SECONDS, _COPY_ROWS, _COPY_NUMBERS, _COPY_PRODUCTS = 2.2, 25_000, 1e6, 2e9
_ENOUGH_TO_DRAW = 60


@dataclass(frozen=True)
class HeldOut:
    """`predicted` is (rows, targets) or one class a row, for the training rows at the positions `rows`."""

    rows: np.ndarray
    predicted: np.ndarray
    method: str
    chance: np.ndarray = field(default_factory=lambda: np.zeros(0))  # that it gave each row's true class
    lesser_copy: bool = False  # whether it comes from a copy with fewer rows or steps than a fold would have


def assign_folds(X: Array, labels: Indices, folds: int, seed: int, groups: Indices | None = None) -> Indices:
    """Each row's fold. Groups, or else rows with equal inputs, share one; labels are dealt out evenly."""
    if groups is not None:
        return deal_folds(groups, folds)
    _, first, group = np.unique(X + 0.0, axis=0, return_index=True, return_inverse=True)
    if len(first) < max(folds, 5):
        raise ValueError(f"{folds} folds need {max(folds, 5)} or more distinct rows, not {len(first)}.")
    order = np.lexsort((np.random.default_rng(seed).random(len(first)), labels[first]))
    return deal_folds(group.ravel(), folds, order)


def fit_and_test(estimator: Any, X: np.ndarray, y: np.ndarray, groups: np.ndarray | None) -> HeldOut | None:
    """Fit, and see that `report_` holds an error estimate that respects the groups.

    If the estimator makes none, it is fitted again without one fold after another, until enough has been
    tested. Those predictions are returned.
    """
    if has_fit_parameter(estimator, "groups"):
        estimator.fit(X, y, groups=groups)
        return None
    estimator.fit(X, y)
    if groups is None and {"expected_rmse", "expected_accuracy"} & set(estimator.report_):
        return None
    held = cross_predict(estimator, X, y, groups, _ENOUGH_ROWS)
    if held is None:
        if groups is not None:
            warnings.warn("Too little is left without whole groups, so none were left out.", stacklevel=2)
        return None
    if is_classifier(estimator):
        estimator.report_["expected_accuracy"] = float(np.mean(held.predicted == y[held.rows]))
    else:
        estimator.report_["expected_rmse"] = rms(held.predicted - by_target(y[held.rows])).tolist()
    estimator.report_["error_method"] = held.method
    if groups is not None:
        estimator.report_["groups"] = int(groups.max()) + 1
    return held


def rms(misses: np.ndarray) -> Any:
    """Down the rows, without overflow."""
    size = np.abs(misses).max(axis=0) + 1e-300
    return size * np.sqrt(np.mean((misses / size) ** 2, axis=0))


def decided(classes: np.ndarray, probabilities: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The likeliest class, and the probability of the true one, which training may never have met."""
    codes = pd.Index(classes).get_indexer(y)
    chance = np.where(codes < 0, 0, probabilities[np.arange(len(y)), codes])
    return classes[probabilities.argmax(axis=1)], chance.clip(0, 1)


def by_target(values: np.ndarray) -> np.ndarray:
    return values.reshape(len(values), -1)


def cross_predict(
    estimator: Any, X: np.ndarray, y: np.ndarray, groups: np.ndarray | None, enough: int
) -> HeldOut | None:
    classify = is_classifier(estimator)
    labels = pd.factorize(y, sort=True)[0] if classify else np.zeros(len(y), np.intp)
    # A group's rows err together, so it counts as one trial.
    trials = len(y) if groups is None else int(groups.max()) + 1
    count = FOLDS if groups is None else min(FOLDS, trials)
    try:
        folds = assign_folds(X, labels, count, seed=0, groups=groups)
    except ValueError:  # too few rows to tell
        return None
    tested = [folds == fold for fold in range(min(count, -(-enough * count // trials)))]
    if any((~rows).sum() < 2 or (classify and np.ptp(labels[~rows]) == 0) for rows in tested):
        return None

    def test(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        model = clone(estimator).fit(X[~rows], y[~rows])
        if classify:
            return decided(model.classes_, model.predict_proba(X[rows]), y[rows])
        return by_target(model.predict(X[rows])), np.zeros(0)

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # the real fit has already given them
        predicted, chance = map(np.concatenate, zip(*map(test, tested), strict=True))
    method = f"{len(tested)} of {count} folds{' of whole groups' * (groups is not None)}"
    positions = np.concatenate([np.flatnonzero(rows) for rows in tested])
    return HeldOut(positions, predicted, f"{method}, held out from further fits", chance)


def held_out_predictions(estimator: Any, X: np.ndarray, y: np.ndarray) -> HeldOut | None:
    """From the model's residuals, or else from a copy fitted in a hurry."""
    report = estimator.report_
    if not np.isfinite(report.get("expected_rmse", report.get("expected_accuracy", np.nan))).all():
        return None
    if not hasattr(estimator, "loo_residuals_"):
        return _from_copy(estimator, X, y)
    rows, residuals = np.arange(len(y)), estimator.loo_residuals_
    if not is_classifier(estimator):
        return HeldOut(rows, by_target(y - residuals), report["error_method"])
    probabilities = -residuals
    probabilities[rows, pd.Index(estimator.classes_).get_indexer(y)] += 1
    predicted, chance = decided(estimator.classes_, probabilities, y)
    return HeldOut(rows, predicted, report["error_method"], chance)


def _from_copy(estimator: Any, X: np.ndarray, y: np.ndarray) -> HeldOut | None:
    """The copy takes over the size that the model chose, and trains for as many steps as the time allows."""
    # Several targets have more pictures, which leave less time.
    deadline, report = time.monotonic() + _COPY_SECONDS * (1 if y.ndim == 1 else 0.5), estimator.report_
    copy = clone(estimator).set_params(verbose=False, **_chosen_size(report))
    steps_name = "epochs" if "epochs" in copy.get_params() else "max_iter"
    affordable = min(_COPY_NUMBERS / X.shape[1], _COPY_PRODUCTS / report.get("centers", 1) ** 2)
    some = sample_rows(len(y), int(np.clip(affordable, 1000, _COPY_ROWS)))
    steps, all_steps, enough = 1, max(report["iterations"], 1), _ENOUGH_TO_DRAW
    while True:
        start = time.monotonic()
        held = cross_predict(copy.set_params(**{steps_name: steps}), X[some], y[some], None, enough)
        if held is None:
            return None
        now = time.monotonic()
        growth = (deadline - now) / max(now - start, 1e-3)
        if steps < all_steps and int(growth * steps) >= 1.5 * steps:
            steps = min(int(growth * steps), all_steps)
        elif steps == all_steps and enough < len(some) < growth * len(held.rows):
            enough = len(some)  # there is time for every fold
        else:
            return replace(held, rows=some[held.rows], lesser_copy=steps < all_steps or len(some) < len(y))


def _chosen_size(report: dict[str, Any]) -> dict[str, Any]:
    if "prototypes_per_class" in report:
        return {"prototypes_per_class": report["prototypes_per_class"], "validate": False}
    if "layers" in report:
        # Naming the rate keeps Adam, where fewer rows would call for a far slower rule.
        return {"hidden_layer_sizes": tuple(report["layers"][1:-1]), "learning_rate_init": Adam.rate}
    return {"centers": report["centers"]}
