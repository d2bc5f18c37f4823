"""Covariances, paths and quantiles, against the textbook formulas and against each other."""

import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

from sinapsa import RBFRegressor

RNG = np.random.default_rng(0)
X, QUERIES = RNG.random((300, 2)), RNG.random((25, 2))
Y = np.sin(4 * X[:, 0]) * X[:, 1] + 0.05 * RNG.normal(size=300)
FIXED = {"kernel": "matern32", "width": 0.5, "smoothing": 0.01}
SOLVERS = [{}, {"solver": "iterative"}, {"centers": 150}]


def correlations(covariance):
    stds = np.sqrt(covariance.diagonal())
    return covariance / stds / stds[:, None]


@pytest.mark.parametrize("degree", [-1, 0, 1])
def test_the_dense_covariance_is_that_of_universal_kriging(degree):
    def kernel(a, b):
        r = 3**0.5 * cdist(a, b) / 0.5
        return (1 + r) * np.exp(-r)

    def tail(points):
        return np.c_[np.ones(len(points)), points][:, : {-1: 0, 0: 1, 1: 3}[degree]]

    weights = np.r_[np.full(150, 1.999), np.full(150, 0.001)]
    model = RBFRegressor(**FIXED, degree=degree).fit(X, Y, weights)
    terms = tail(X).shape[1]
    matrix = np.block(
        [[kernel(X, X) + np.diag(0.01 / weights), tail(X)], [tail(X).T, np.zeros((terms, terms))]]
    )
    right = np.r_[kernel(X, QUERIES), tail(QUERIES).T]
    expected = kernel(QUERIES, QUERIES) - right.T @ np.linalg.solve(matrix, right)
    scale = model.network_.calibration.variances[0]
    assert_allclose(model.predict(QUERIES, return_cov=True, noise=False)[1], scale * expected, atol=1e-10)
    noisy = scale * (expected + 0.01 * np.eye(25))
    assert_allclose(model.predict(QUERIES, return_cov=True)[1], noisy, atol=1e-10)


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("noise", [True, False])
@pytest.mark.parametrize("transform", [None, "log"])
def test_the_diagonal_is_the_square_of_the_standard_deviation(solver, noise, transform):
    model = RBFRegressor(**FIXED, **solver, target_transform=transform).fit(X, np.exp(np.c_[Y, 3 * Y]))
    mean, covariance = model.predict(QUERIES, return_cov=True, noise=noise)
    assert_array_equal(mean, model.predict(QUERIES))
    assert_allclose(covariance.diagonal().T, model.predict(QUERIES, return_std=True, noise=noise)[1] ** 2)
    assert np.linalg.eigvalsh(covariance.T).min() > -1e-12


@pytest.mark.parametrize("solver", SOLVERS[1:])
def test_the_other_solvers_come_close_to_the_dense_covariance(solver):
    exact, near = (
        RBFRegressor(**FIXED, **options).fit(X, Y).predict(QUERIES, return_cov=True, noise=False)[1]
        for options in ({}, solver)
    )
    assert np.abs(correlations(near) - correlations(exact)).max() < 0.15
    assert_allclose(near.diagonal() ** 0.5, exact.diagonal() ** 0.5, rtol=0.25)


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("transform", [None, "log"])
def test_paths_have_the_stated_mean_and_covariance(solver, transform):
    model = RBFRegressor(**FIXED, **solver, target_transform=transform).fit(X, np.exp(Y))
    queries = np.r_[QUERIES, QUERIES[:3]]
    paths = model.sample_y(queries, 20_000)
    mean, covariance = model.predict(queries, return_cov=True, noise=False)
    stds = np.sqrt(covariance.diagonal())
    assert np.abs((paths.mean(axis=1) - mean) / stds).max() < 0.06
    assert np.abs((np.cov(paths) - covariance) / stds / stds[:, None]).max() < 0.05
    assert_allclose(paths[-3:], paths[:3], atol=1e-5)


def test_paths_are_seeded_shaped_and_stay_on_an_exact_fit():
    x = np.linspace(0, 1, 40)[:, None]
    model = RBFRegressor().fit(x, np.c_[np.sin(3 * x), x**2 * np.exp(x)])
    grid = np.linspace(0, 1, 500)[:, None]
    paths = model.sample_y(grid, 3, random_state=1)
    assert paths.shape == (500, 2, 3)
    assert_array_equal(paths, model.sample_y(grid, 3, random_state=1))
    assert np.abs(paths[:, 0] - np.sin(3 * grid)).max() < 1e-4


@pytest.mark.parametrize("noise", [True, False])
def test_quantiles_rise_and_agree_with_intervals(noise):
    model = RBFRegressor(**FIXED, target_transform="log").fit(X, np.exp(Y))
    quantiles = model.predict_quantiles(QUERIES, [0.001, 0.1, 0.5, 0.9], noise=noise)
    assert (np.diff(quantiles) > 0).all()
    assert_allclose(quantiles[:, [1, 3]].T, model.predict_interval(QUERIES, 0.8, noise=noise))
    assert_array_equal(model.predict_quantiles(QUERIES, 0.5, noise=noise), quantiles[:, 2])
    lazy = model.predict_quantiles(da.from_array(QUERIES, (10, 2)), [0.001, 0.1, 0.5, 0.9], noise=noise)
    assert_allclose(lazy.compute(), quantiles)


def test_refusals():
    model = RBFRegressor(**FIXED).fit(X, Y)
    with pytest.raises(MemoryError, match=r"covariance of 2,000,000 points needs [\d,.]+ GB"):
        model.predict(np.zeros((2_000_000, 2)), return_cov=True)
    with pytest.raises(ValueError, match="not both"):
        model.predict(QUERIES, return_std=True, return_cov=True)
    with pytest.raises(ValueError, match="between 0 and 1"):
        model.predict_quantiles(QUERIES, [10, 90])
    with pytest.raises(ValueError, match="n_samples"):
        model.sample_y(QUERIES, 0)
    with pytest.raises(ValueError, match="all their rows at once"):
        model.sample_y(da.from_array(QUERIES))
