"""An input far from all the others does little harm, and unusual but real inputs are kept."""

import numpy as np
import pytest
from sklearn.base import clone, is_classifier

import sinapsa
from sinapsa.estimators.strays import bridged, stray_rows

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

MODELS = [
    sinapsa.MLPRegressor(6, max_iter=30),
    sinapsa.MLPClassifier(6, max_iter=30),
    sinapsa.CompactRBFRegressor(8, max_iter=10),
    sinapsa.ProbabilisticClassifier(),
    sinapsa.Adaline(),
    sinapsa.Perceptron(max_iter=30),
    sinapsa.Madaline(3, n_init=1),
    sinapsa.CascadeCorrelation(2, n_candidates=2),
    sinapsa.CascadeRegressor(2, n_candidates=2),
    sinapsa.FixedPointRegressor(3, max_iter=15),
    sinapsa.LVQClassifier(3, scale=True),
    sinapsa.CategoricalLearning(5, scale=True),
    sinapsa.Counterpropagation(30),
    sinapsa.SOMClassifier(),
    sinapsa.SOMMLPRegressor(mlp=sinapsa.MLPRegressor((), solver="lm")),
    sinapsa.SOMMLPClassifier(mlp=sinapsa.MLPClassifier((), solver="lbfgs", alpha=1.0)),
]


def table(seed=0):
    rng = np.random.default_rng(seed)
    X = rng.random((300, 3))
    return X, np.sin(4 * X[:, 0]) + X[:, 1] ** 2 + 0.02 * rng.normal(size=300)


@pytest.mark.parametrize("model", MODELS, ids=lambda model: type(model).__name__)
def test_stray_inputs_do_little_harm(model):
    (X, y), (queries, truth) = table(), table(1)
    y, truth = (y > 0.8, truth > 0.8) if is_classifier(model) else (y, truth)
    clean, spoiled = (clone(model).set_params(random_state=0) for _ in range(2))
    assert not len(clean.fit(X, y).outliers_)
    X[7, 0], X[50, 0], X[90, 1] = -9999, 1000, 1000
    assert spoiled.fit(X, y).outliers_.tolist() == [7, 50, 90]
    assert spoiled.score(queries, truth) > clean.score(queries, truth) - 0.06


def test_positions_count_rows_of_weight_zero_and_strays_are_outside():
    X, y = table()
    X[[3, 7], 0] = -9999
    model = sinapsa.Adaline().fit(X, y, np.arange(300) > 4)
    assert model.outliers_.tolist() == [7]
    assert model.outside(X[6:9]).tolist() == [False, True, False]
    assert not len(sinapsa.Adaline(scale=False).fit(X, y).outliers_)


def test_skewed_inputs_and_rare_flags_are_data():
    rng, y = np.random.default_rng(0), table()[1]
    rare = np.arange(300) < 3
    X = np.c_[rng.lognormal(0, 2, (300, 5)), rare, 1e4 * rare[::-1], rare * rng.lognormal(size=300)]
    assert not len(stray_rows(X, y))
    X[20, 0] = X[30, 5] = -9999
    assert stray_rows(X, y).tolist() == [20, 30]


def test_far_rows_that_their_targets_confirm_are_data():
    X, y = table()
    X[:4, 0] += 100
    far = np.arange(300) < 4
    assert len(stray_rows(X, y)) == 4
    assert not len(stray_rows(X, y + 5 * far))
    assert not len(stray_rows(X, far, labels=True))
    assert not len(stray_rows(X[3:], far[3:], labels=True))


def test_a_glitch_in_a_sequence_is_bridged_unless_the_targets_answer_it():
    steps = np.sin(np.arange(200.0) / 5)[:, None]
    spoiled = steps.copy()
    spoiled[100] = -9999
    np.testing.assert_allclose(bridged(spoiled, steps), steps, atol=0.03)
    np.testing.assert_array_equal(bridged(spoiled, np.roll(spoiled, 3)), spoiled)
    assert sinapsa.RecurrentRegressor(3, max_iter=20).fit(spoiled).score(steps) > 0.99
