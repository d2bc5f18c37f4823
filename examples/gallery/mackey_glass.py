"""Forecast the chaotic Mackey-Glass series: a recurrent network, a perceptron on lags, a linear model."""

import numpy as np
from matplotlib.figure import Figure
from sklearn.linear_model import LinearRegression

from sinapsa import MLPRegressor, RecurrentRegressor
from sinapsa.recurrent import lagged, mackey_glass

SPACING, LAGS, AHEAD = 6, 8, 14


def iterated(model, series, origins, steps):
    """Forecasts from each origin, each fed back as the newest lag."""
    rows = np.array([series[origin - LAGS : origin][::-1] for origin in origins])
    for _ in range(steps):
        rows = np.column_stack([model.predict(rows[:, :LAGS]), rows])
    return rows[:, :steps][:, ::-1]


def main(picture: str, small: bool = False):
    known, steps = (200, 30) if small else (500, 100)
    series = mackey_glass(2 * known + steps, spacing=SPACING)
    origins, table = np.arange(known, 2 * known, 5), lagged(series[:known], LAGS)
    network = RecurrentRegressor().fit(series[:known])
    perceptron = MLPRegressor((10, 10), tol=0.03, random_state=0).fit(*table)
    forecasts = {
        "recurrent network": np.array(network.forecast([series[:origin] for origin in origins], steps)),
        "perceptron on lags": iterated(perceptron, series, origins, steps),
        "linear autoregression": iterated(LinearRegression().fit(*table), series, origins, steps),
    }
    truth, time = series[origins[:, None] + np.arange(steps)], SPACING * np.arange(1, steps + 1)

    figure, figures = Figure(figsize=(7, 5), layout="constrained"), {}
    path, growth = figure.subplots(2, sharex=True)
    path.plot(time, truth[0], color="0.8", linewidth=4)
    for name, forecast in forecasts.items():
        errors = np.sqrt(np.mean((forecast - truth) ** 2, axis=0))
        figures[name] = float(errors[AHEAD - 1])
        print(f"{name}: RMSE {figures[name]:.2g} at {SPACING * AHEAD} units of time ahead")
        path.plot(time, forecast[0], linewidth=1)
        growth.semilogy(time, errors, label=name)
    path.set(title="Mackey-Glass: forecasts fed back on themselves (the series in grey)", ylabel="x")
    growth.set(xlabel="Time ahead", ylabel=f"RMSE from {len(origins)} unseen starts")
    growth.legend(frameon=False)
    figure.savefig(picture, dpi=80)
    return figures


if __name__ == "__main__":
    main("mackey_glass.png")
