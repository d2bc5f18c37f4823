"""The page about a sampled program: the model's page, and the runs."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from sinapsa.active.checkpoint import Run
from sinapsa.active.result import Approximation, sample_key
from sinapsa.plots.errors import dots
from sinapsa.plots.optimum import input_axis
from sinapsa.plots.text import name_axes
from sinapsa.reports.fit import model_facts
from sinapsa.reports.optimum import cell_text
from sinapsa.reports.page import Page, new_page
from sinapsa.tables.model import TableModel


def write_sample_report(
    path: str, model: TableModel, result: Approximation, ending: str, runs: str, start: dict[bytes, str]
) -> None:
    """`runs` names the table of runs. `start` tells where each starting sample, by its key, is found."""
    # The table of runs has its names in row 1.
    numbered = list(enumerate(result.runs, 2))
    places = {sample_key(run.x, run.y): str(row) for row, run in numbered if run.y is not None} | start
    with new_page() as page:
        facts = model_facts(
            page,
            model,
            result.box.encode(result.X),
            result.y,
            None,
            place=lambda row: places.get(sample_key(result.X[row], result.y[row]), ""),
            cell=lambda row, k: cell_text(result.X[row, k]),
        )
        names = list(model.feature_names_in_)
        shown = sorted(names.index(entry["name"]) for entry in facts["inputs"][:2])
        page.write(
            path,
            "sample.html",
            **facts,
            source=Path(runs).name,
            notes=[],
            groups=0,
            **run_facts(result.runs, ending),
            placement=_placement(page, result, names, shown) if result.runs else None,
        )


def run_facts(runs: Sequence[Run], ending: str) -> dict[str, Any]:
    """What `runs.html` shows."""
    failed = [(row, run.message) for row, run in enumerate(runs, 2) if run.y is None]
    first_rows = {message: row for row, message in reversed(failed)}
    reasons = Counter(message for _, message in failed)
    return {
        "ending": ending,
        "runs": len(runs),
        "seconds": sum(run.seconds for run in runs),
        "failed": len(failed),
        "reasons": [(message, count, first_rows[message]) for message, count in reasons.most_common()],
    }


def _placement(page: Page, result: Approximation, names: list[str], shown: list[int]) -> object:
    """The runs over two inputs; with one input, in the order they finished."""
    axes, count = page.axes(5.2, 3.9), len(result.runs)
    points = result.box.numbers(np.array([run.x for run in result.runs]))[:, shown]
    # Runs at one level would hide each other.
    points += result.box.discrete[shown] * np.random.default_rng(0).uniform(-0.15, 0.15, points.shape)
    x, y = points[:, 0], points[:, 1] if len(shown) == 2 else np.arange(1, count + 1)
    failed = np.array([run.y is None for run in result.runs])
    dots(axes, x[~failed], y[~failed])
    odd = [number - 1 for number in result.run_numbers(result.outliers) if number]
    axes.scatter(x[odd], y[odd], s=70, facecolors="none", edgecolors="#c0392b", linewidths=1)
    axes.scatter(
        x[failed], y[failed], s=22, marker="x", color="#c0392b", linewidths=1, rasterized=count > 200
    )
    name_axes(axes, *[*(names[k] for k in shown), "run"][:2])
    for k, side in zip(shown, "xy", strict=False):
        input_axis(axes, side, result.box.log[k], result.box.discrete[k], result.box.labels[k])
    return axes
