"""Fit noisy samples of a surface with no options, print the error on held-out rows, and save a picture."""

import sys

import numpy as np
from matplotlib.figure import Figure

from sinapsa import RBFRegressor

NOISE = 0.05


def surface(points):
    x, y = points[:, 0], points[:, 1]
    return np.sin(6 * x) * np.cos(4 * y) + 1.5 * np.exp(-40 * ((x - 0.7) ** 2 + (y - 0.6) ** 2))


def draw(model, X, held_out, observed, path):
    figure = Figure(figsize=(12, 3.8), layout="constrained")
    plan, section, check = figure.subplots(1, 3)
    axis = np.linspace(0, 1, 150)
    grid = np.stack(np.meshgrid(axis, axis), axis=-1).reshape(-1, 2)
    filled = plan.contourf(axis, axis, model.predict(grid).reshape(150, 150), 20)
    plan.plot(*X.T, ".", color="black", markersize=2)
    plan.axhline(0.6, color="white", linestyle="--")
    plan.set(title="The fitted surface and its samples", xlabel="x", ylabel="y")
    figure.colorbar(filled)

    line = np.column_stack([np.linspace(0, 1.15, 150), np.full(150, 0.6)])
    section.fill_between(line[:, 0], *model.predict_interval(line), alpha=0.3, label="95% interval")
    section.plot(line[:, 0], model.predict(line), label="model")
    section.plot(line[:, 0], surface(line), "--", color="black", label="truth")
    section.set(title="Along y = 0.6, and past the data", xlabel="x")
    section.legend()

    check.plot(observed, model.predict(held_out), ".", markersize=3)
    check.axline((0, 0), slope=1, color="black", linewidth=0.8)
    check.set(title="Held-out rows", xlabel="observed", ylabel="predicted")
    figure.savefig(path, dpi=90)


def main(path="demo.png"):
    rng = np.random.default_rng(0)
    X = rng.random((1300, 2))
    y = surface(X) + NOISE * rng.normal(size=len(X))
    model = RBFRegressor().fit(X[:300], y[:300])
    low, high = model.predict_interval(X[300:])
    error = np.sqrt(np.mean((model.predict(X[300:]) - y[300:]) ** 2))
    print(f"Fitted 300 rows with noise {NOISE}; chose the {model.kernel_} kernel.")
    print(f"Expected RMSE on new rows:   {model.report_['expected_rmse'][0]:.4f}")
    print(f"RMSE on 1,000 held-out rows: {error:.4f}")
    print(f"Inside their 95% intervals:  {np.mean((low < y[300:]) & (y[300:] < high)):.1%}")
    draw(model, X[:300], X[300:], y[300:], path)
    print(f"Saved {path}.")


if __name__ == "__main__":
    main(*sys.argv[1:])
