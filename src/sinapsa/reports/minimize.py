"""The page about an optimised program: the best design, convergence, the trade-off and slices."""

from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from sinapsa.active.optimum.result import Optimum
from sinapsa.plots.optimum import convergence, input_axis, remaining, slice_through, trade_off
from sinapsa.plots.text import name_axes
from sinapsa.reports.optimum import cautions, cell_text, front_rows, headline, limits_text, output_rows
from sinapsa.reports.page import Page, new_page
from sinapsa.reports.sample import run_facts
from sinapsa.tables.model import TableModel

_MOST_SLICES, _SLICE_POINTS, _MOST_LEVELS_APART, _MOST_LISTED = 30, 161, 30, 200


def write_minimize_report(
    path: str, result: Optimum, model: TableModel | None, summary: dict[str, Any], ending: str, runs: str
) -> None:
    """`summary` is what `describe` gives, and `runs` names the table of runs."""
    box, kind = result.box, "best" if result.feasible else "closest"
    design, objectives = summary[kind], list(summary["objectives"])
    # The folder above the runs' own is no business of whoever the page is sent to.
    folder = design["folder"] and "/".join(Path(design["folder"]).parts[-2:])
    ranges = [
        ", ".join(labels) or limits_text(low, high)
        for low, high, labels in zip(box.low, box.high, box.labels, strict=True)
    ]
    with new_page() as page:
        page.write(
            path,
            "minimize.html",
            **run_facts(result.runs, ending),
            source=Path(runs).name,
            notes=[],
            feasible=result.feasible,
            objectives=summary["objectives"],
            constrained=bool(summary["constraints"]),
            headline=headline(summary | {kind: design | {"folder": folder}}),
            cautions=cautions(summary),
            inputs=[
                (name, cell_text(value), allowed, name in design["at_bounds"])
                for (name, value), allowed in zip(design["inputs"].items(), ranges, strict=True)
            ],
            outputs=output_rows(summary),
            progress=_progress(page, result, objectives),
            fronts=_fronts(page, result, objectives),
            front=front_rows(summary, summary["pareto"][:_MOST_LISTED]) if summary["pareto"] else [],
            front_size=len(summary["pareto"]),
            slices=_slices(page, result, model, objectives) if model and result.feasible else [],
        )


def _honest(result: Optimum) -> np.ndarray:
    return np.delete(np.arange(len(result.X)), result.penalties)


def _progress(page: Page, result: Optimum, objectives: list[str]) -> list[tuple[str, Axes]]:
    """Of each objective; or of the violation, while that is all there is to lower."""
    rows, numbers = _honest(result), np.array(result.run_numbers(np.arange(len(result.X))), float)
    failed = [number for number, run in enumerate(result.runs, 1) if run.y is None]
    failed += [number for number in numbers[result.penalties] if number > 0]
    values, bests = result.estimates[rows][:, list(result.goal.objectives)], result.best_so_far
    bests = bests.reshape(len(bests), -1)[rows]
    if not result.feasible:
        objectives, values = ["violation"], result.violations[rows, None]
        bests = np.minimum.accumulate(values)
    pictures, runs = [], np.nan_to_num(numbers[rows])
    for name, column, best in zip(objectives, values.T, bests.T, strict=True):
        axes = page.axes()
        convergence(axes, runs, column, result.eligible[rows], best, np.array(failed))
        name_axes(axes, "run", name)
        pictures.append((f"The best {name} so far", axes))
    # The last steps are too small to see beside the first.
    gaps = np.abs(bests[:, 0] - bests[-1, 0])
    if len(objectives) == 1 and result.feasible and (gaps > 0).any():
        remaining(axes := page.axes(), runs, gaps, len(result.runs))
        name_axes(axes, "run", "distance from the final best")
        pictures.append((f"The distance from the final {objectives[0]}", axes))
    return pictures


def _fronts(page: Page, result: Optimum, objectives: list[str]) -> list[tuple[str, Axes]]:
    """Each pair of objectives."""
    rows, pictures = _honest(result), []
    values = result.estimates[rows][:, list(result.goal.objectives)]
    front, chosen = np.searchsorted(rows, result.pareto), int(np.searchsorted(rows, result.best))
    for pair in combinations(range(len(objectives)) if result.feasible else (), 2):
        third = next(((name, values[:, k]) for k, name in enumerate(objectives) if k not in pair), None)
        axes, names = page.axes(4.8, 3.9), [objectives[k] for k in pair]
        trade_off(axes, values[:, pair], result.eligible[rows], front, chosen, third)
        name_axes(axes, *names)
        pictures.append((" against ".join(names[::-1]), axes))
    return pictures


def _slices(
    page: Page, result: Optimum, model: TableModel, objectives: list[str]
) -> list[tuple[str, list[Axes]]]:
    """For each objective, a picture along each input."""
    box, goal, names = result.box, result.goal, result.box.names or ()
    pictures: list[list[Axes]] = [[] for _ in objectives[: max(1, _MOST_SLICES // box.inputs)]]
    at = box.numbers(result.x)
    for k, name in enumerate(names):
        unit = np.tile(np.linspace(0, 1, _SLICE_POINTS)[:, None], box.inputs)
        x = np.union1d(box.numbers(box.raw(unit))[:, k], at[k])
        points = np.tile(at, (len(x), 1))
        points[:, k] = x
        X = box.encode(points)
        answers = np.array([model.estimator.predict(X), *model.estimator.predict_interval(X, noise=False)])
        answers = answers.reshape(3, len(x), -1)
        # The design itself lies on a limit as often as not, where the model's last digit would decide.
        infeasible = goal.excess(goal.columns(answers[0])).any(axis=1) & (x != at[k])
        for own, objective, column in zip(pictures, objectives, goal.objectives, strict=False):
            own.append(axes := page.axes(3.3, 2.5))
            chosen = at[k], result.estimates[result.best, column]
            apart = bool(box.labels[k]) or box.levels[k] <= _MOST_LEVELS_APART
            slice_through(axes, x, answers[..., column], infeasible, chosen, apart)
            input_axis(axes, "x", box.log[k], box.discrete[k], box.labels[k])
            name_axes(axes, name, objective, width=28)
    return list(zip(objectives, pictures, strict=False))
