"""A model's values on a grid: a curve, a surface, or the regions of its classes."""

from collections.abc import Sequence

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.patches import Patch


def curve(axes: Axes, x: np.ndarray, y: np.ndarray, band: Sequence[np.ndarray] | None = None) -> None:
    axes.plot(x, y, label="prediction")
    if band is not None:
        axes.fill_between(x, band[0], band[1], alpha=0.2, linewidth=0, label="95% of new observations")
        axes.legend()
    axes.margins(x=0)


def surface(axes: Axes, x: np.ndarray, y: np.ndarray, values: np.ndarray, label: str) -> None:
    """`values[i, j]` belongs to `x[i]` and `y[j]`."""
    mesh = axes.pcolormesh(x, y, values.T, shading="nearest", rasterized=True)
    if np.ptp(values) > 1e-12 * np.abs(values).max():  # contours of a constant trace its rounding
        axes.contour(x, y, values.T, levels=10, colors="white", linewidths=0.4, alpha=0.6, linestyles="solid")
    axes.figure.colorbar(mesh, ax=axes, label=label)


def class_curves(axes: Axes, x: np.ndarray, probabilities: np.ndarray, classes: Sequence[str]) -> None:
    axes.set_prop_cycle(color=_class_colors(len(classes)))
    axes.plot(x, probabilities)
    axes.set_ylim(-0.02, 1.02)
    axes.margins(x=0)
    _class_legend(axes, classes, range(len(classes)))


def class_regions(
    axes: Axes, x: np.ndarray, y: np.ndarray, codes: np.ndarray, classes: Sequence[str]
) -> None:
    """`codes[i, j]` is the index of the class at `x[i]` and `y[j]`."""
    colors = ListedColormap(_class_colors(len(classes)))
    axes.pcolormesh(x, y, codes.T, cmap=colors, vmin=-0.5, vmax=len(classes) - 0.5, rasterized=True)
    _class_legend(axes, classes, np.unique(codes).tolist())


def _class_colors(count: int) -> np.ndarray:
    if count > 20:
        return colormaps["turbo"](np.linspace(0, 1, count))
    return colormaps["tab10" if count <= 10 else "tab20"](np.arange(count))


def _class_legend(axes: Axes, classes: Sequence[str], shown: Sequence[int]) -> None:
    colors = _class_colors(len(classes))
    patches = [Patch(color=colors[i]) for i in shown]
    names = [classes[i] for i in shown]
    axes.legend(patches, names, loc="upper left", bbox_to_anchor=(1, 1), ncols=1 + len(shown) // 18)
