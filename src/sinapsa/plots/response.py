"""A model's answers over a grid of one or two inputs, evaluated once and drawn for any target."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from sinapsa.frames.inputs import Input
from sinapsa.plots import grid as draw
from sinapsa.plots.text import name_axes, plain_log, wrapped
from sinapsa.tables.grid import Grid
from sinapsa.tables.model import TableModel


def along_axis(source: Input, values: np.ndarray) -> np.ndarray:
    """An input's values as Matplotlib should see them."""
    return (values * 86400e3).astype("datetime64[ms]") if source.kind == "date" else values


def with_band(estimator: Any, points: np.ndarray) -> tuple[np.ndarray, str]:
    """(points, targets, value and any band's two ends), and what the band means."""
    values = estimator.predict(points).reshape(len(points), -1)
    error = np.array(estimator.report_.get("expected_rmse", np.nan), float)
    if hasattr(estimator, "predict_interval"):
        band = [end.reshape(values.shape) for end in estimator.predict_interval(points)]
        meaning = "95% of new observations"
    else:
        band, meaning = [values - 2 * error, values + 2 * error], "twice the expected error"
    if not np.isfinite(band).all():
        band, meaning = [], ""
    return np.stack([values, *band], axis=-1), meaning


@dataclass(frozen=True)
class Response:
    model: TableModel
    plan: Grid
    values: np.ndarray
    """For classes, probabilities on a line and winners on a plane. Else (..., targets, value and band)."""
    outside: np.ndarray
    band: str

    @classmethod
    def over(cls, model: TableModel, plan: Grid, blocks: Iterable[np.ndarray] | None = None) -> "Response":
        estimator, on_line, parts, band = model.estimator, len(plan.axes) == 1, [], ""
        for points in blocks or plan.blocks():
            if hasattr(estimator, "classes_"):
                values = estimator.predict_proba(points)
                values = values if on_line else values.argmax(axis=1)
            elif on_line:
                values, band = with_band(estimator, points)
            else:
                values = estimator.predict(points).reshape(len(points), -1, 1)
            parts.append((values, estimator.outside(points)))
        values, outside = (
            np.concatenate(part).reshape(plan.shape + part[0].shape[1:]) for part in zip(*parts, strict=True)
        )
        return cls(model, plan, values, outside, band)

    def draw(self, axes: Axes, index: int = 0) -> None:
        """The target at `index`. Outside the training data, a curve is dotted and a surface hatched."""
        model, plan, values, outside = self.model, self.plan, self.values, self.outside
        ticks = [along_axis(axis.source, at) for axis, at in zip(plan.axes, plan.ticks(), strict=True)]
        names, target = [axis.source.name for axis in plan.axes], model.targets[index]
        classes = [wrapped(label, 20, 2) for label in getattr(model.estimator, "classes_", ())]
        if len(ticks) == 1 and classes:
            draw.class_curves(axes, ticks[0], values, classes, outside)
            names.append(f"probability of {target}")
        elif len(ticks) == 1:
            prediction, *band = values[:, index].T
            draw.curve(axes, ticks[0], prediction, band or None, self.band, outside)
            names.append(target)
        elif classes:
            draw.class_regions(axes, ticks[0], ticks[1], values, classes, wrapped(target, 20))
        else:
            logged = model.estimator.report_.get("log_target", [False] * len(model.targets))[index]
            draw.surface(
                axes, ticks[0], ticks[1], values[..., index, 0], outside, wrapped(target, 40, 2), logged
            )
        if outside.ndim == 2 and outside.any():
            draw.hatch(axes, ticks[0], ticks[1], outside)
        for axis, side, scale in zip(
            plan.axes, (axes.xaxis, axes.yaxis), (axes.set_xscale, axes.set_yscale), strict=False
        ):
            if axis.log:
                scale("log")
                plain_log(side)
        if len(ticks) == 2:
            axes.set(xlim=ticks[0][[0, -1]], ylim=ticks[1][[0, -1]])
        name_axes(axes, *names)
