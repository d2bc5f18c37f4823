"""A model's values on a grid: a curve, a surface, or the regions of its classes."""

from collections.abc import Sequence

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap, LogNorm, Normalize
from matplotlib.patches import Patch


def curve(axes: Axes, x: np.ndarray, y: np.ndarray, band: Sequence[np.ndarray] | None = None) -> None:
    axes.plot(x, y, label="prediction")
    if band is not None:
        axes.fill_between(x, band[0], band[1], alpha=0.2, linewidth=0, label="95% of new observations")
        axes.legend()
    axes.margins(x=0)


def surface(
    axes: Axes, x: np.ndarray, y: np.ndarray, values: np.ndarray, outside: np.ndarray, label: str, log: bool
) -> None:
    """`values[i, j]` belongs to `x[i]` and `y[j]`. Those marked `outside` do not stretch the colours.

    With `log`, values that span more than a factor of 30 get a logarithmic scale.
    """
    trusted = values if outside.all() else values[~outside]
    low, high = trusted.min(), trusted.max()
    norm = (LogNorm if log and 0 < 30 * low < high else Normalize)(low, high)
    mesh = axes.pcolormesh(x, y, values.T, norm=norm, rasterized=True)
    if high - low > 1e-12 * np.abs(trusted).max():  # contours of a constant trace its rounding
        levels = norm.inverse(np.linspace(0.1, 0.9, 9))
        axes.contour(x, y, values.T, levels, colors="white", linewidths=0.4, alpha=0.6, linestyles="solid")
    clipped = ("neither", "min", "max", "both")[int(values.min() < low) + 2 * int(values.max() > high)]
    plain = "%g" if isinstance(norm, LogNorm) else None  # the usual labels need math text, which may be off
    axes.figure.colorbar(mesh, ax=axes, label=label, extend=clipped, format=plain).minorticks_off()


def hatch(axes: Axes, x: np.ndarray, y: np.ndarray, outside: np.ndarray) -> None:
    """Mark the part of a surface or of class regions where the model extrapolates."""
    region = axes.contourf(x, y, outside.T.astype(float), [0.5, 1.5], colors="none", hatches=["//"])
    region.set(edgecolor="0.6", linewidth=0)


def class_curves(axes: Axes, x: np.ndarray, probabilities: np.ndarray, classes: Sequence[str]) -> None:
    axes.set_prop_cycle(color=class_colors(len(classes)))
    axes.plot(x, probabilities)
    axes.set_ylim(-0.02, 1.02)
    axes.margins(x=0)
    class_legend(axes, classes, range(len(classes)))


def class_regions(
    axes: Axes, x: np.ndarray, y: np.ndarray, codes: np.ndarray, classes: Sequence[str]
) -> None:
    """`codes[i, j]` is the index of the class at `x[i]` and `y[j]`."""
    colors = ListedColormap(class_colors(len(classes)))
    axes.pcolormesh(x, y, codes.T, cmap=colors, vmin=-0.5, vmax=len(classes) - 0.5, rasterized=True)
    class_legend(axes, classes, np.unique(codes).tolist())


def class_colors(count: int) -> np.ndarray:
    if count > 20:
        return colormaps["turbo"](np.linspace(0, 1, count))
    return colormaps["tab10" if count <= 10 else "tab20"](np.arange(count))


def class_legend(axes: Axes, classes: Sequence[str], shown: Sequence[int]) -> None:
    colors = class_colors(len(classes))
    patches = [Patch(color=colors[i]) for i in shown]
    names = [classes[i] for i in shown]
    axes.legend(patches, names, loc="upper left", bbox_to_anchor=(1, 1), ncols=1 + len(shown) // 18)
