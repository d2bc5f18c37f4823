"""Pictures of a search for the best design."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from sinapsa.compute.arrays import Array
from sinapsa.plots.errors import dots
from sinapsa.plots.text import as_written, name_ticks, plain_log, wrapped

_GREY, _RED = "#9aa3ad", "#c0392b"
_CHOSEN: dict[str, Any] = {
    "marker": "*",
    "s": 170,
    "color": "C1",
    "edgecolors": "white",
    "linewidths": 0.6,
    "zorder": 5,
}


def input_axis(axes: Axes, side: str, log: bool, discrete: bool, labels: Sequence[str]) -> None:
    """The scale and ticks of an input along the side "x" or "y". Labels stand at 0, 1, 2..."""
    axis = axes.xaxis if side == "x" else axes.yaxis
    if labels:
        crowded = side == "x" and len(labels) * max(map(len, labels)) > 32
        name_ticks(axis, labels, 14, **({"rotation": 90} if crowded else {}))
        axes.set(**{f"{side}lim": (-0.5, len(labels) - 0.5)})
    elif log:
        axes.set(**{f"{side}scale": "log"})
        plain_log(axis)
    else:
        axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10], integer=bool(discrete)))


def _focus(axes: Axes, side: str, shown: Array, others: Array) -> None:
    """A scale for all of `shown` and most of the `others`, since a few runs are often far off."""
    near = np.r_[shown, np.quantile(others, [0.1, 0.9]) if len(others) else []]
    low, high = near.min(), near.max()
    if 0 < 30 * low < high:
        input_axis(axes, side, True, False, ())
        axes.set(**{f"{side}lim": (low / (high / low) ** 0.06, high * (high / low) ** 0.06)})
    elif high - low > 1e-12 * abs(high):
        axes.set(**{f"{side}lim": (low - 0.08 * (high - low), high + 0.08 * (high - low))})


def _legend(axes: Axes) -> None:
    axes.legend(
        loc="lower left",
        bbox_to_anchor=(0, 1),
        ncols=4,
        columnspacing=1,
        handletextpad=0.4,
        borderaxespad=0.2,
    )


def convergence(
    axes: Axes, runs: Array, values: Array, feasible: np.ndarray, best: Array, failed: Array
) -> None:
    """Each run's value, the `best` up to it (NaN before the first), and the numbers of the `failed` runs."""
    for rows, color, label in (feasible, "C0", "runs"), (~feasible, _GREY, "infeasible"):
        if rows.any():
            dots(axes, runs[rows], values[rows], color=color, label=label)
    last = max([runs.max(), *failed])
    axes.step(np.r_[runs, last], np.r_[best, best[-1]], where="post", color="C1", label="best so far")
    if len(failed):
        style: Any = {"color": _RED, "transform": axes.get_xaxis_transform(), "clip_on": False}
        axes.plot(failed, np.zeros(len(failed)), "x", markersize=4, label="failed", **style)
    _focus(axes, "y", best[np.isfinite(best)], values)
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    _legend(axes)


def remaining(axes: Axes, runs: Array, gaps: Array, last: int) -> None:
    """How far the best so far was from the final best, on a logarithmic scale that ends where it is found."""
    floor = gaps[gaps > 0].min() / 3
    axes.step(runs, np.maximum(gaps, floor / 10), where="post", color="C1")
    input_axis(axes, "y", True, False, ())
    axes.set(xlim=(0, max(last, 1)), ylim=(floor, 2 * np.nanmax(gaps)))
    axes.yaxis.set_minor_formatter("")
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))


def trade_off(
    axes: Axes,
    points: Array,
    feasible: np.ndarray,
    front: np.ndarray,
    chosen: int,
    third: tuple[str, Array] | None,
) -> None:
    """Two objectives of every run, with the rows of the `front` marked, and coloured by any `third`."""
    off = ~np.isin(np.arange(len(points)), front)
    for rows, style in (
        (off & feasible, {"color": _GREY, "label": "bettered"}),
        (~feasible, {"facecolors": "none", "edgecolors": _GREY, "linewidths": 0.6, "label": "infeasible"}),
    ):
        if rows.any():
            dots(axes, *points[rows].T, **style)
    if third:
        marks = axes.scatter(
            points[front, 0], points[front, 1], c=third[1][front], s=30, zorder=3, label="front"
        )
        as_written(axes.figure.colorbar(marks, ax=axes, label=wrapped(third[0], 40, 2)).ax.yaxis.label)
    else:
        axes.plot(*points[front].T, "o-", markersize=4.5, linewidth=0.6, label="front")
    axes.scatter(*points[chosen], label="most balanced", **_CHOSEN)
    for k, side in enumerate("xy"):
        _focus(axes, side, points[front, k], points[feasible, k])
    _legend(axes)


def slice_through(
    axes: Axes, x: Array, curve: Array, infeasible: np.ndarray, chosen: tuple[float, float], levels: bool
) -> None:
    """`curve` holds the prediction and the ends of its band. With `levels`, nothing lies between the x."""
    middle, low, high = curve
    if levels:
        for rows, color in (~infeasible, "C0"), (infeasible, _GREY):
            axes.vlines(x[rows], low[rows], high[rows], color=color, alpha=0.35, linewidth=4)
            axes.plot(x[rows], middle[rows], "o", color=color, markersize=5)
    else:
        axes.fill_between(x, low, high, alpha=0.15, linewidth=0)
        axes.plot(x, middle, color=_GREY, linestyle="--", linewidth=1.2)
        axes.plot(x, np.where(infeasible, np.nan, middle), color="C0", linewidth=1.8)
    axes.scatter(*chosen, **_CHOSEN)
    # Far from the runs the band can dwarf the curve.
    least, most = min(middle.min(), chosen[1]), max(middle.max(), chosen[1])
    reach = max(most - least, 0.05 * abs(chosen[1]))
    bottom, top = max(min(low.min(), least), least - reach / 2), min(max(high.max(), most), most + reach / 2)
    if top - bottom > 1e-9 * abs(top):
        axes.set_ylim(bottom - 0.08 * (top - bottom), top + 0.08 * (top - bottom))
    axes.ticklabel_format(axis="y", useOffset=False)
