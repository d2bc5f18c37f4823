"""The picture that `sinapsa grid` saves."""

import math
from collections.abc import Iterator

import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure

from sinapsa.plots.response import Response
from sinapsa.plots.text import STYLE, save_figure, wrapped
from sinapsa.tables.grid import Grid
from sinapsa.tables.model import TableModel

MAX_PANELS = 12


def save_picture(model: TableModel, plan: Grid, blocks: Iterator[np.ndarray], out: str) -> None:
    """One panel for each target."""
    count = len(model.targets)
    if count > MAX_PANELS:
        raise ValueError(f"a picture holds up to {MAX_PANELS} targets, not {count}; write .csv or .npy")
    response = Response.over(model, plan, blocks)
    columns = math.ceil(math.sqrt(count))
    rows = math.ceil(count / columns)
    with rc_context(STYLE):
        figure = Figure(figsize=(7 * columns, 5.25 * rows), layout="constrained")
        for i in range(count):
            response.draw(figure.add_subplot(rows, columns, i + 1), i)
        if response.outside.any():
            mark = "Hatched" if len(plan.axes) == 2 else "Dotted"
            figure.supxlabel(f"{mark}: outside the training data", fontsize="small")
        if plan.held:
            held = ", ".join(f"{name}\xa0=\xa0{value}" for name, value in plan.held.items())
            figure.suptitle(wrapped(f"At {held}", 100 * columns), fontsize="small")
        save_figure(figure, out, dpi=150)
