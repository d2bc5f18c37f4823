"""Networks fitted to a function's values alone approximate its derivative too."""

import numpy as np
from matplotlib.figure import Figure

from sinapsa import MLPRegressor, RBFRegressor


def function(x):
    return np.sin(3 * x) * np.exp(-(x**2) / 4)


def derivative(x):
    return (3 * np.cos(3 * x) - x / 2 * np.sin(3 * x)) * np.exp(-(x**2) / 4)


def main(picture: str, small: bool = False):
    x, grid = np.linspace(-3, 3, 60 if small else 120), np.linspace(-3, 3, 400)
    y = function(x) + 0.02 * np.random.default_rng(0).normal(size=len(x))
    differences = np.gradient(y, x)
    figures = {"differences": {"derivative": float(np.sqrt(np.mean((differences - derivative(x)) ** 2)))}}

    figure = Figure(figsize=(8, 3.4), layout="constrained")
    left, right = figure.subplots(1, 2)
    panels = (left, y, function, "samples"), (right, differences, derivative, "differences")
    for axes, points, exact, label in panels:
        axes.plot(x, points, ".", color="gray", markersize=4, label=label)
        axes.plot(grid, exact(grid), color="0.8", linewidth=5, zorder=0, label="exact")
        axes.set(title=f"The {exact.__name__}", xlabel="x")
    for model, style in (MLPRegressor(10), "-"), (RBFRegressor(), "--"):
        name = type(model.fit(x[:, None], y)).__name__
        values, slopes = model.predict(grid[:, None]), model.gradient(grid[:, None])[:, 0]
        figures[name] = {
            "function": float(np.sqrt(np.mean((values - function(grid)) ** 2))),
            "derivative": float(np.sqrt(np.mean((slopes - derivative(grid)) ** 2))),
        }
        left.plot(grid, values, style, linewidth=1.2, label=name)
        right.plot(grid, slopes, style, linewidth=1.2, label=name)
    left.legend(fontsize=7, loc="lower left")
    right.legend(fontsize=7, loc="upper left")
    figure.savefig(picture, dpi=90)

    for name, errors in figures.items():
        print(f"{name}: RMSE", ", ".join(f"{error:.3f} in the {part}" for part, error in errors.items()))
    return figures


if __name__ == "__main__":
    main("function_and_derivative.png")
