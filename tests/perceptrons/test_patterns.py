"""The defaults tell intricate patterns from noise."""

from itertools import product

import numpy as np
import pytest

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


@pytest.mark.parametrize("shape", [(200, 2), (100, 10)])
def test_noise_is_seldom_learned(shape):
    constants = 0
    for seed in range(4):
        rng = np.random.default_rng(seed)
        X, y = rng.uniform(size=shape), rng.normal(size=shape[0])
        constants += np.allclose(MLPRegressor().fit(X, y).predict(X), y.mean(), atol=0.05)
        shares = MLPClassifier().fit(X, y > 0.5).predict_proba(X)[:, 1]
        constants += np.allclose(shares, np.mean(y > 0.5), atol=0.05)
    assert constants >= 6  # the tests are statistical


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
