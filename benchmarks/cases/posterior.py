"""How close the iterative and reduced solvers' error bars come to the dense solver's, which are exact."""

import numpy as np

from benchmarks.harness import case, rmse
from sinapsa import RBFRegressor

_SOLVERS = {"iterative": {"solver": "iterative"}, "1,000 centres": {"centers": 1000}}


def _function(X):
    return np.sin(6 * X[:, 0]) * np.abs(X[:, 1] - 0.4) + np.cos(3 * X.sum(axis=1))


def _table(inputs, noise, rows=8000):
    rng = np.random.default_rng(inputs)
    X = rng.random((rows, inputs))
    # Close enough together to be correlated.
    return X, _function(X) + noise * rng.normal(size=rows), 0.3 + 0.3 * rng.random((500, inputs))


@case
def posterior(data):
    """8,000 rows, 500 queries, the same hyperparameters. Ratios to the dense answer: median (5% to 95%)."""
    yield "| Table | Solver | Std | Std, `noise=False` | Correlations, RMS gap | True error |"
    yield "|---" * 6 + "|"
    for inputs, noise in (2, 0.003), (2, 0.2), (6, 0.003), (6, 0.2):
        X, y, queries = _table(inputs, noise)
        dense = RBFRegressor("matern32", additive=False, warp=False).fit(X, y)
        exact = _answers(dense, queries)
        for name, options in _SOLVERS.items():
            model = dense.set_params(**{"solver": "auto", "centers": "auto"} | options).refit(X, y)
            found = _answers(model, queries)
            ratios = [np.quantile(found[k] / exact[k], [0.5, 0.05, 0.95]) for k in (0, 1)]
            cells = " | ".join("{:.2f} ({:.2f} to {:.2f})".format(*ratio) for ratio in ratios)
            gap, error = rmse(found[2], exact[2]), found[3] / exact[3]
            yield f"| {inputs} inputs, noise {noise} | {name} | {cells} | {gap:.3f} | {error:.2f} |"


def _answers(model, queries):
    mean, covariance = model.predict(queries, return_cov=True, noise=False)
    stds = np.sqrt(covariance.diagonal())
    correlations, error = covariance / stds / stds[:, None], rmse(mean, _function(queries))
    return model.predict(queries, return_std=True)[1], stds, correlations, error
