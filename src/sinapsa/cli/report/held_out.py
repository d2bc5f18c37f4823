"""Held-out predictions to draw, for a model that estimated its own error."""

import time
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone, is_classifier

from sinapsa.cli.holdout import HeldOut, by_target, cross_predict, decided
from sinapsa.compute.arrays import sample_rows
from sinapsa.optimize import Adam

# Limits on the copy that is fitted only to be drawn.
_COPY_SECONDS, _COPY_ROWS, _COPY_NUMBERS, _COPY_PRODUCTS = 2.2, 25_000, 1e6, 2e9
_ENOUGH_TO_DRAW = 60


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
