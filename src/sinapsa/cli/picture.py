"""The picture that `sinapsa grid` saves."""

import math
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogFormatter

from sinapsa.cli.console import printable
from sinapsa.cli.models import classes_of
from sinapsa.files import replacing
from sinapsa.plots import grid as draw
from sinapsa.tables.grid import Grid
from sinapsa.tables.model import TableModel

MAX_PANELS = 12
# A name with two dollar signs is not a formula.
STYLE: Any = {"text.parse_math": False, "text.usetex": False, "date.converter": "concise"}


def save_picture(model: TableModel, plan: Grid, blocks: Iterator[np.ndarray], out: str) -> None:
    """One panel for each target."""
    count = len(model.targets)
    if count > MAX_PANELS:
        raise ValueError(f"a picture holds up to {MAX_PANELS} targets, not {count}; write .csv or .npy")
    parts = [(_evaluate(model, plan, points), model.estimator.outside(points)) for points in blocks]
    values, outside = (
        np.concatenate(part).reshape(plan.shape + part[0].shape[1:]) for part in zip(*parts, strict=True)
    )
    columns = math.ceil(math.sqrt(count))
    rows = math.ceil(count / columns)
    with rc_context(STYLE):
        figure = Figure(figsize=(7 * columns, 5.25 * rows), layout="constrained")
        for i in range(count):
            _panel(figure.add_subplot(rows, columns, i + 1), model, plan, values, outside, i)
        if outside.ndim == 2 and outside.any():
            figure.supxlabel("Hatched: outside the training data", fontsize="small")
        if plan.held:
            held = ", ".join(f"{name}\xa0=\xa0{value}" for name, value in plan.held.items())
            figure.suptitle(wrapped(f"At {held}", 100 * columns), fontsize="small")
        with replacing(out) as file:
            figure.savefig(file, format=Path(out).suffix[1:].lower(), dpi=150)


def _evaluate(model: TableModel, plan: Grid, points: np.ndarray) -> np.ndarray:
    """For classes, probabilities on a line and winners on a plane. Else (points, targets, value and band)."""
    estimator, on_line = model.estimator, len(plan.axes) == 1
    if classes_of(model):
        probabilities = estimator.predict_proba(points)
        return probabilities if on_line else probabilities.argmax(axis=1)
    band = estimator.predict_interval(points) if on_line and hasattr(estimator, "predict_interval") else ()
    return np.stack([part.reshape(len(points), -1) for part in (estimator.predict(points), *band)], axis=-1)


def _panel(
    axes: Axes, model: TableModel, plan: Grid, values: np.ndarray, outside: np.ndarray, index: int
) -> None:
    ticks = [
        (days * 86400e3).astype("datetime64[ms]") if axis.source.kind == "date" else days
        for axis, days in zip(plan.axes, plan.ticks(), strict=True)
    ]
    names = [wrapped(axis.source.name) for axis in plan.axes]
    target, classes = wrapped(model.targets[index]), [wrapped(label, 20) for label in classes_of(model)]
    if len(ticks) == 1 and classes:
        draw.class_curves(axes, ticks[0], values, classes)
        names.append(f"probability of {target}")
    elif len(ticks) == 1:
        prediction, *band = values[:, index].T
        draw.curve(axes, ticks[0], prediction, band or None)
        names.append(target)
    elif classes:
        draw.class_regions(axes, ticks[0], ticks[1], values, classes)
        axes.set_title(target)
    else:
        logged = model.estimator.report_.get("log_target", [False] * len(model.targets))[index]
        draw.surface(axes, ticks[0], ticks[1], values[..., index, 0], outside, target, logged)
    if outside.ndim == 2 and outside.any():
        draw.hatch(axes, ticks[0], ticks[1], outside)
    for axis, side, scale in zip(
        plan.axes, (axes.xaxis, axes.yaxis), (axes.set_xscale, axes.set_yscale), strict=False
    ):
        if axis.log:
            scale("log")
            side.set(major_formatter="{x:g}", minor_formatter=LogFormatter())  # the usual ones need math text
    if len(ticks) == 2:
        axes.set(xlim=ticks[0][[0, -1]], ylim=ticks[1][[0, -1]])
    axes.set(xlabel=names[0], ylabel=names[1])


def wrapped(text: str, width: int = 60) -> str:
    return textwrap.fill(printable(text), width, max_lines=3, placeholder=" ...")
