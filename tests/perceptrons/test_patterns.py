"""The defaults tell intricate patterns from noise."""

from itertools import product

import numpy as np
import pytest
from sklearn.linear_model import RidgeCV

from sinapsa import MLPClassifier, MLPRegressor
from sinapsa.perceptrons.pattern import neighbour_score


def spirals(steps):
    angles = steps * np.pi / 16
    arm = (104 - steps)[:, None] * np.column_stack([np.cos(angles), np.sin(angles)])
    return np.vstack([arm, -arm]), np.repeat(["one", "other"], len(steps))


def test_two_spirals_are_learned():
    model = MLPClassifier().fit(*spirals(np.arange(97)))
    assert model.score(*spirals(np.arange(96) + 0.5)) > 0.95


@pytest.mark.parametrize("model", [MLPClassifier(), MLPRegressor(), MLPClassifier(8)], ids=repr)
@pytest.mark.parametrize("bits", [2, 3, 4, 5])
def test_parity_is_learned(model, bits):
    X = np.array(list(product([0, 1], repeat=bits)))
    assert model.fit(X, X.sum(axis=1) % 2).score(X, X.sum(axis=1) % 2) > 0.95


def test_two_classes_at_one_place_are_not_a_pattern():
    X = np.random.default_rng(0).uniform(size=(100, 2)).repeat(2, axis=0)
    assert neighbour_score(X, np.tile([[-0.5], [0.5]], (100, 1)), np.ones(200)) == 0


def draws(rows, inputs, count=3):
    """Inputs and noise, each with 500 more rows to test on."""
    for seed in range(count):
        rng = np.random.default_rng(seed)
        yield rng.normal(size=(rows + 500, inputs)), rng.normal(size=rows + 500)


@pytest.mark.parametrize(("rows", "inputs"), [(12, 3), (25, 8), (60, 10)])
def test_noise_is_hardly_learned(rows, inputs):
    spreads = []
    for X, y in draws(rows, inputs):
        values = MLPRegressor().fit(X[:rows], y[:rows]).predict(X[rows:])
        shares = MLPClassifier().fit(X[:rows], y[:rows] > 0).predict_proba(X[rows:])[:, 1]
        spreads += [values.var(), 4 * shares.var()]
    assert np.mean(spreads) < 0.15


@pytest.mark.parametrize(("rows", "inputs"), [(80, 25), (2500, 150)])
def test_a_weak_trend_is_found_as_ridge_regression_finds_it(rows, inputs):
    gaps = []
    for X, noise in draws(rows, inputs):
        y = X[:, 0] - X[:, 1] + 2 * noise
        model, ridge = (m.fit(X[:rows], y[:rows]) for m in (MLPRegressor(), RidgeCV(np.logspace(0, 4, 9))))
        gaps.append(ridge.score(X[rows:], y[rows:]) - model.score(X[rows:], y[rows:]))
        assert model.report_["shares"]["network"] < 0.5
    assert np.mean(gaps) < 0.04


def test_each_output_gets_its_own_mixture():
    errors = []
    for X, noise in draws(28, 2):
        y = np.column_stack([np.abs(X[:, 0]), noise, noise[::-1]])
        predicted = MLPRegressor().fit(X[:28], y[:28]).predict(X[28:])
        errors.append(((predicted - y[28:]) ** 2).mean(axis=0) / y.var(axis=0))
    assert (np.mean(errors, axis=0) < [0.15, 1.2, 1.2]).all()


def test_a_table_copied_whole_is_still_noise():
    X, y = next(draws(25, 8))
    assert MLPRegressor().fit(X[:25].repeat(2, axis=0), y[:25].repeat(2)).predict(X[25:]).var() < 0.3


@pytest.mark.parametrize("factor", [0, 1])
def test_a_constant_or_repeated_output_is_no_evidence(factor):
    X, noise = next(draws(60, 12))
    y = (X[:, 0] + noise)[:, None] * [1, factor]
    predicted = MLPRegressor().fit(X[:60], y[:60]).predict(X[60:])
    assert np.mean((predicted - y[60:])[:, 0] ** 2) < 0.9 * y[:, 0].var()


def test_one_row_for_each_class_is_learned():
    X = np.random.default_rng(0).integers(2, size=(10, 15))
    assert MLPClassifier().fit(X, np.arange(10)).score(X, np.arange(10)) == 1


@pytest.mark.parametrize("noise", [0.0, 0.3])
def test_partial_fit_keeps_a_default_fit_and_follows_a_change(noise):
    X, errors = next(draws(400, 2))
    X = np.tanh(X)
    y = 3 * X[:, 0] * X[:, 1] + noise * errors
    model = MLPRegressor().fit(X[:200], y[:200])

    def error(truth):
        return np.mean((model.predict(X[400:]) - truth[400:]) ** 2)

    before = error(y)
    for rows in slice(0, 200), slice(200, 201), slice(201, 220), slice(220, 400):
        model.partial_fit(X[rows], y[rows])
        assert error(y) < 1.5 * before
    for _ in range(20):
        model.partial_fit(X[:400], y[:400] + 1)
    assert error(y + 1) < 0.2


def test_levenberg_marquardt_starts_spread_along_one_input():
    x = np.linspace(0, 1, 300)[:, None]
    model = MLPRegressor(25, solver="lm", goal=1e-5, max_iter=40).fit(x, np.sin(30 * x[:, 0]))
    assert model.report_["stopped"] == "goal"


def test_a_trend_among_many_inputs_is_not_noise():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(600, 10))
    y = X[:, :3].sum(axis=1) + rng.normal(size=600)
    assert MLPRegressor().fit(X[:100], y[:100]).score(X[100:], y[100:]) > 0.4


def test_repeated_trials_sharpen_the_probabilities():
    rng = np.random.default_rng(0)
    X = rng.integers(4, size=(3000, 2))
    y = rng.random(3000) < 1 / (1 + np.exp(3 - X.sum(axis=1)))
    shares = MLPClassifier().fit(X, y).predict_proba([[0, 0], [3, 3]])[:, 1]
    np.testing.assert_allclose(shares, [0.047, 0.953], atol=0.025)


def test_repeated_trials_reveal_a_weak_trend():
    rng = np.random.default_rng(0)
    X = rng.integers(4, size=(3000, 2))
    model = MLPRegressor().fit(X, np.round(0.1 * X.sum(axis=1) + rng.normal(size=3000)))
    np.testing.assert_allclose(model.predict([[0, 0], [3, 3]]), [0, 0.6], atol=0.15)
