"""Forecast US unemployment from its lagged values, beside a linear model and the naive forecast."""

import numpy as np
from matplotlib.figure import Figure
from sklearn.linear_model import LinearRegression
from statsmodels.datasets import macrodata

from sinapsa import RecurrentRegressor
from sinapsa.recurrent import lagged

CREDIT = "Data: US Bureau of Labor Statistics, as compiled by Skipper Seabold for statsmodels (public domain)"
LAGS, YEAR = 4, 4


def main(picture: str, small: bool = False):
    table = macrodata.load_pandas().data
    rate, dates = table["unemp"].to_numpy(), (table["year"] + (table["quarter"] - 1) / 4).to_numpy()
    origins = np.arange(len(rate) - (24 if small else 80), len(rate) - YEAR + 1)
    forecasts = {"recurrent network": [], "linear autoregression": [], "naive: no change": []}
    for origin in origins:
        # Every forecast comes from a model that has seen nothing but its past.
        past = rate[:origin]
        forecasts["recurrent network"].append(RecurrentRegressor(4, lags=LAGS).fit(past).forecast(past, YEAR))
        linear, path = LinearRegression().fit(*lagged(past, LAGS)), list(past)
        for _ in range(YEAR):
            path.append(linear.predict([path[: -LAGS - 1 : -1]])[0])
        forecasts["linear autoregression"].append(path[-YEAR:])
        forecasts["naive: no change"].append([past[-1]] * YEAR)

    figure, figures = Figure(figsize=(7, 4), layout="constrained"), {}
    axes, truth = figure.subplots(), rate[origins[:, None] + np.arange(YEAR)]
    axes.plot(dates[origins[0] :], rate[origins[0] :], color="0.8", linewidth=4, label="observed")
    for name, forecast in forecasts.items():
        quarter, *_, year = np.sqrt(np.mean((forecast - truth) ** 2, axis=0)).tolist()
        figures[name] = {"quarter": quarter, "year": year}
        print(f"{name}: RMSE {quarter:.3f} points a quarter ahead, {year:.3f} a year ahead")
        axes.plot(dates[origins + YEAR - 1], np.array(forecast)[:, -1], label=f"{name}, RMSE {year:.2f}")
    axes.set(title="US unemployment, as forecast a year earlier", ylabel="Per cent")
    axes.xaxis.get_major_locator().set_params(integer=True)
    axes.legend(frameon=False)
    figure.supxlabel(CREDIT, fontsize=8)
    figure.savefig(picture, dpi=90)
    return figures


if __name__ == "__main__":
    main("economic_series.png")
