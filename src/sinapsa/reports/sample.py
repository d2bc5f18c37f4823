"""The page about a sampled program: the model's page, and the runs."""

from collections import Counter
from pathlib import Path

import numpy as np

from sinapsa.active.result import Approximation, sample_key
from sinapsa.plots.errors import dots
from sinapsa.plots.text import name_axes, plain_log
from sinapsa.reports.fit import model_facts
from sinapsa.reports.page import Page, new_page
from sinapsa.tables.model import TableModel


def write_sample_report(
    path: str, model: TableModel, result: Approximation, ending: str, runs: str, start: dict[bytes, str]
) -> None:
    """`runs` names the table of runs. `start` tells where each starting sample, by its key, is found."""
    # The table of runs has its names in row 1.
    numbered = list(enumerate(result.runs, 2))
    places = {sample_key(run.x, run.y): str(row) for row, run in numbered if run.y is not None} | start
    failed = [(row, run.message) for row, run in numbered if run.y is None]
    first_rows = {message: row for row, message in reversed(failed)}
    reasons = Counter(message for _, message in failed)
    with new_page() as page:
        facts = model_facts(
            page,
            model,
            result.X,
            result.y,
            None,
            place=lambda row: places.get(sample_key(result.X[row], result.y[row]), ""),
            cell=lambda row, k: f"{result.X[row, k]:.7g}",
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
            ending=ending,
            runs=len(result.runs),
            seconds=sum(run.seconds for run in result.runs),
            failed=len(failed),
            reasons=[(message, count, first_rows[message]) for message, count in reasons.most_common()],
            placement=_placement(page, result, names, shown) if result.runs else None,
        )


def _placement(page: Page, result: Approximation, names: list[str], shown: list[int]) -> object:
    """The runs over two inputs; with one input, in the order they finished."""
    axes, count = page.axes(5.2, 3.9), len(result.runs)
    points = np.array([run.x for run in result.runs])[:, shown]
    x, y = points[:, 0], points[:, 1] if len(shown) == 2 else np.arange(1, count + 1)
    failed = np.array([run.y is None for run in result.runs])
    dots(axes, x[~failed], y[~failed])
    odd = [number - 1 for number in result.run_numbers(result.outliers) if number]
    axes.scatter(x[odd], y[odd], s=70, facecolors="none", edgecolors="#c0392b", linewidths=1)
    axes.scatter(
        x[failed], y[failed], s=22, marker="x", color="#c0392b", linewidths=1, rasterized=count > 200
    )
    name_axes(axes, *[*(names[k] for k in shown), "run"][:2])
    for k, side, scale in zip(
        shown, (axes.xaxis, axes.yaxis), (axes.set_xscale, axes.set_yscale), strict=False
    ):
        if result.box.log[k]:
            scale("log")
            plain_log(side)
    return axes
