"""How a model did on rows that it had not seen."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from sinapsa import plots
from sinapsa.comparison.holdout import HeldOut, rms
from sinapsa.plots.errors import MOST_CLASSES, MOST_POINTS, confusion_counts
from sinapsa.reports.page import Page, to_precision

WORST_ROWS = 10
# From a training row's position: where the user finds it, and the text of its inputs by name.
Describe = Callable[[int], tuple[str, dict[str, str]]]


def of_numbers(
    page: Page,
    observed: np.ndarray,
    held: HeldOut,
    index: int,
    logged: bool,
    describe: Describe,
    odd: np.ndarray,
) -> dict[str, Any]:
    """Without the `odd` rows, which are listed apart and would squeeze the others into a corner."""
    kept = ~np.isin(held.rows, odd)
    held = replace(held, rows=held.rows[kept], predicted=held.predicted[kept])
    truth, guess = observed.reshape(len(observed), -1)[held.rows, index], held.predicted[:, index]
    misses = truth - guess
    sizes = np.abs(misses)
    log = bool(logged and guess.min() > 0 and truth.max() > 30 * truth.min() > 0)
    against, residuals = page.axes(), page.axes()
    plots.predicted_against_observed(against, truth, guess, log=log)
    plots.residuals(residuals, truth, guess, log=log)

    worst = pd.Series(sizes).nlargest(WORST_ROWS).index
    error, (half, most) = float(rms(misses)), np.quantile(sizes, [0.5, 0.95], method="higher")
    return {
        "against": against,
        "residuals": residuals,
        "log": log,
        "thinned": MOST_POINTS if len(truth) > MOST_POINTS else 0,
        "rmse": error,
        "half": half,
        "most": most,
        "largest": sizes.max(),
        "one_row_dominates": len(truth) >= 20 and (sizes.max() / (error or 1)) ** 2 > len(truth) / 2,
        "worst": [
            (*describe(row), to_precision(true, miss, 7), to_precision(true - miss, miss, 3), miss)
            for row, true, miss in zip(held.rows[worst], truth[worst], misses[worst], strict=True)
        ],
    }


def of_classes(page: Page, observed: np.ndarray, held: HeldOut, describe: Describe) -> dict[str, Any]:
    truth = observed[held.rows]
    counts = confusion_counts(truth, held.predicted)
    side = np.clip(2.8 + 0.17 * min(len(counts), MOST_CLASSES), 3.4, 7.5)
    matrix = page.axes(side, side * 0.95)
    plots.confusion(matrix, truth, held.predicted)

    right, rows, named = np.diag(counts), counts.sum(axis=1).to_numpy(), counts.sum(axis=0).to_numpy()
    mistaken_for = (counts.to_numpy() - np.diag(right)).argmax(axis=1)
    classes = [
        {
            "name": counts.index[k],
            "rows": int(rows[k]),
            "found": right[k] / rows[k],
            "correct": right[k] / named[k] if named[k] else None,
            "mistaken_for": counts.index[mistaken_for[k]] if right[k] < rows[k] else "",
        }
        for k in np.flatnonzero(rows)
    ]
    wrong = np.flatnonzero(truth != held.predicted)
    worst = wrong[np.lexsort((held.rows[wrong], held.chance[wrong]))[:WORST_ROWS]]
    return {
        "matrix": matrix,
        "size": len(counts),
        "accuracy": 1 - len(wrong) / len(truth),
        "mistakes": len(wrong),
        "classes": sorted(classes, key=lambda entry: entry["found"]),
        "graded": bool((held.chance % 1).any()),  # a perceptron's probabilities are only 0 and 1
        "worst": [(*describe(held.rows[k]), truth[k], held.predicted[k], held.chance[k]) for k in worst],
    }
