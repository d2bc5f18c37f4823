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
