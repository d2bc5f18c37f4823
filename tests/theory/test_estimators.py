import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_iris
from sklearn.ensemble import BaggingRegressor
from sklearn.linear_model import LinearRegression, RidgeClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsRegressor
from sklearn.neural_network import MLPRegressor as PeerPerceptron
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeRegressor, ExtraTreeRegressor

import sinapsa
from sinapsa.theory import bias_variance, damage_tolerance

X = np.linspace(0, 1, 40)[:, None]
WAVE = np.sin(6 * X[:, 0])


def noisy(rng):
    return X, WAVE + 0.5 * rng.normal(size=len(X))


def test_least_squares_has_the_textbook_bias_and_variance():
    found = bias_variance(LinearRegression(), noisy, X, WAVE, rounds=300)
    line = LinearRegression().fit(X, WAVE).predict(X)
    assert found.squared_bias == pytest.approx(np.mean((line - WAVE) ** 2), rel=0.01)
    assert found.variance == pytest.approx(0.5**2 * 2 / 40, rel=0.15)
    assert found.error == pytest.approx(found.squared_bias + found.variance)


def test_more_neighbours_trade_variance_for_bias():
    few, many = (bias_variance(KNeighborsRegressor(k), noisy, X, WAVE) for k in (1, 20))
    assert few.variance > 10 * many.variance
    assert many.squared_bias > 10 * few.squared_bias


def test_a_fixed_seed_does_not_hide_the_variance_of_the_fit_itself():
    tree = make_pipeline(ExtraTreeRegressor(max_depth=2, random_state=0))
    assert bias_variance(tree, lambda rng: (X, WAVE), X, WAVE, rounds=5).variance > 0.01
    assert tree[0].random_state == 0


@pytest.mark.parametrize("classifier", [GaussianNB(), RidgeClassifier()], ids=repr)
def test_a_classifier_on_resampled_rows_with_a_rare_class(classifier):
    table, y = pd.DataFrame({"x": X[:, 0]}), np.array(["rare"] + ["low"] * 19 + ["high"] * 20)
    found = bias_variance(classifier, (table, y), table[1:], y[1:], rounds=12)
    assert found.mean[-1] == pytest.approx([1, 0, 0], abs=0.01)
    assert found.spread[:, 0].argmax() in range(16, 23)
    assert found.error == pytest.approx(found.squared_bias + found.variance)


def test_a_linear_model_loses_what_is_cut_and_the_square_of_the_noise():
    inputs = np.random.default_rng(0).normal(size=(1000, 50))
    y = inputs.sum(axis=1)
    model = LinearRegression().fit(inputs, y)
    cut, shaken = (
        damage_tolerance(model, inputs, y, levels=[0, 0.3, 1], damage=how) for how in ("cut", "noise")
    )
    assert cut.mean == pytest.approx([1, 0.7, 0], abs=0.05)
    assert shaken.mean == pytest.approx([1, 0.91, 0], abs=0.12)
    assert (cut.weights, cut.intact, model.score(inputs, y)) == (50, 1, 1)


@pytest.mark.parametrize(
    "model",
    [
        sinapsa.RBFRegressor("gaussian", width=0.3, smoothing=1e-3),
        sinapsa.MLPRegressor((4,), tol=0.1),
        sinapsa.RecurrentRegressor(3),
        make_pipeline(
            StandardScaler(), PeerPerceptron(hidden_layer_sizes=5, solver="lbfgs", tol=0.01, random_state=0)
        ),
        BaggingRegressor(LinearRegression(), random_state=0),
    ],
    ids=lambda model: type(model).__name__,
)
def test_weights_are_found_behind_caches_pipelines_and_ensembles(model):
    intact = model.fit(X, WAVE).score(X, WAVE)
    curve = damage_tolerance(model, X, WAVE, levels=[0, 1], repeats=2)
    assert curve.mean[0] == curve.intact == intact == model.score(X, WAVE)
    assert curve.mean[1] < intact - 0.3


def test_a_support_vector_machine():
    flowers, kinds = load_iris(return_X_y=True)
    assert damage_tolerance(SVC().fit(flowers, kinds), flowers, kinds, levels=[0.5], repeats=3).mean < 0.8


def test_a_distributed_memory_fades_by_degrees():
    patterns = np.random.default_rng(0).choice([-1, 1], (8, 100))

    def recalled(memory, cues, _):
        return np.mean(np.sign(cues @ memory.weights_) == patterns)

    curve = damage_tolerance(
        sinapsa.Hopfield().fit(patterns), patterns, scoring=recalled, levels=[0.3, 0.7, 0.9]
    )
    assert 1 >= curve.mean[0] > 0.99 > curve.mean[1] > 0.9 > curve.mean[2] > 0.7


def test_refusals_and_weights_given_by_hand():
    tree = DecisionTreeRegressor().fit(X, WAVE)
    assert damage_tolerance(tree, X, WAVE, levels=[0.5], weights=lambda t: [t.tree_.value]).mean < 0.7
    with pytest.raises(ValueError, match="Found no weights"):
        damage_tolerance(tree, X, WAVE)
    with pytest.raises(ValueError, match="does not depend"):
        damage_tolerance(tree, X, WAVE, repeats=1, weights=lambda t: [t.tree_.value.copy()])
    with pytest.raises(ValueError, match="levels must"):
        damage_tolerance(tree, X, WAVE, levels=[50])
    with pytest.raises(ValueError, match="must be a pair"):
        bias_variance(tree, X, X, WAVE)
    with pytest.raises(ValueError, match="y_test has"):
        bias_variance(tree, (X, WAVE), X, np.c_[WAVE, WAVE], rounds=2)
