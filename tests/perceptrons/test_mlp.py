import json
import pickle
import tracemalloc
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_iris, make_friedman1
from sklearn.exceptions import ConvergenceWarning

from sinapsa import Adaline, MLPClassifier, MLPRegressor, Perceptron, load, save
from sinapsa.optimize import RULES, DivergenceError, Momentum
from sinapsa.perceptrons import Activation, Loss

capped = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
LINE = np.linspace(-3, 3, 200)[:, None]
SINE = np.sin(LINE[:, 0])
XOR = np.array([[0.0, 0], [0, 1], [1, 0], [1, 1]]), np.array([0, 1, 1, 0])
IRIS = load_iris(return_X_y=True)


def rmse(model, X, y):
    return np.sqrt(np.mean((model.predict(X) - y) ** 2))


def noisy_sine(rows, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.uniform(-3, 3, (rows, 1))
    return x, np.sin(x[:, 0]) + 0.1 * rng.normal(size=rows)


def differences(function, X):
    return np.stack([(function(X + h) - function(X - h)) / 2e-6 for h in 1e-6 * np.eye(X.shape[1])], axis=-1)


@capped
def test_a_sine_to_four_digits():
    errors = [rmse(MLPRegressor(10, random_state=seed).fit(LINE, SINE), LINE, SINE) for seed in range(10)]
    assert sorted(errors)[8] < 1e-4


@capped
@pytest.mark.parametrize("solver", RULES)
def test_every_solver_learns_a_sine(solver):
    model = MLPRegressor(6, solver=solver, max_iter=1500).fit(LINE[::4], SINE[::4])
    assert rmse(model, LINE, SINE) < 0.2
    assert model.n_iter_ == len(model.loss_curve_) == json.loads(json.dumps(model.report_))["iterations"]


@capped
def test_a_quick_wave_is_not_taken_for_noise():
    wave = np.sin(10 * LINE[:, 0])
    assert rmse(MLPRegressor().fit(LINE, wave), LINE, wave) < 0.01


def test_bayesian_regularization_does_not_overfit():
    model = MLPRegressor(30, solver="bayesian").fit(*noisy_sine(40))
    assert rmse(model, *noisy_sine(2000, seed=1)) < 0.125
    assert 3 < model.report_["effective_parameters"] < 12


def test_defaults_suit_the_problem():
    assert MLPClassifier(4).fit(*XOR).score(*XOR) == 1
    assert MLPRegressor().fit(LINE, SINE).report_["members"] == 1
    X, y = make_friedman1(1200, 5, noise=1, random_state=0)
    model = MLPRegressor().fit(X[:200], y[:200])
    assert (model.report_["solver"], model.report_["members"]) == ("bayesian", 12)
    assert rmse(model, X[200:], y[200:]) < 1.4
    with pytest.warns(ConvergenceWarning, match="max_iter=2"):
        report = MLPRegressor((200, 200), max_iter=2).fit(X, y).report_
    assert report["solver"] == "adam"
    assert "expected_rmse" in report


@capped
@pytest.mark.parametrize(("rows", "units"), [(300, (100, 100)), (30_000, (14, 14))])
def test_memory_does_not_grow_as_rows_times_weights(rows, units):
    X = np.random.default_rng(0).normal(size=(rows, 1)).repeat(2, axis=1)  # a singular matrix too
    model = MLPRegressor(units, solver="lm", max_iter=4).fit(X[:300], np.sin(X[:300, 0]))
    tracemalloc.start()
    model.fit(X, np.sin(X[:, 0]))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 0.5 * 8 * rows * model.report_["weights"]
    assert model.loss_curve_[-1] < 0.2 * model.loss_curve_[0]


def test_a_given_validation_set():
    (X, y), (X_val, y_val) = noisy_sine(25), noisy_sine(100, seed=1)
    model = MLPRegressor(30, solver="lm").fit(X, 100 * y, X_val=X_val, y_val=100 * y_val)
    curve, best = model.validation_loss_curve_, model.report_["best_iteration"] - 1
    assert best == np.argmin(curve) < len(curve) - 1 == len(model.loss_curve_) - 1
    for error, inputs, targets in (curve[best], X_val, y_val), (model.loss_curve_[best], X, y):
        assert error == pytest.approx(0.5 * (rmse(model, inputs, 100 * targets) / (100 * y.std())) ** 2)


@capped
def test_restarts_keep_the_best():
    def losses(n_init):
        return np.array(
            [MLPClassifier(2, solver="lm", n_init=n_init, random_state=s).fit(*XOR).loss_ for s in range(8)]
        )

    assert losses(8).max() < 1e-6 < losses(1).max()


@capped
@pytest.mark.parametrize(
    "activation", ["tanh", "product", "sigma-pi", [Activation("cosine", degree=3), "silu"]], ids=str
)
@pytest.mark.parametrize("loss", ["squared", "entropic"])
def test_gradient_by_the_inputs(activation, loss):
    X = np.random.default_rng(0).random((40, 3)) * [1, 5, 2] - [0, 2, 0]
    model = MLPRegressor((4, 3), activation, loss=loss, max_iter=5).fit(X, np.sin(X[:, :2]) * [3, 50])
    np.testing.assert_allclose(model.gradient(X), differences(model.predict, X), atol=1e-5)


@capped
@pytest.mark.parametrize(
    "loss", ["auto", "squared", "fahlman", "artanh", "sign-first", Loss("entropic", input_noise=0.5)], ids=str
)
@pytest.mark.parametrize("binary", [True, False])
def test_classifier_with_each_error(loss, binary):
    X, y = IRIS[0], np.array(["a", "b", "a" if binary else "c"])[IRIS[1]]
    model = MLPClassifier(6, solver=Momentum(0.03), loss=loss, max_iter=200).fit(X, y)
    assert model.score(X, y) == pytest.approx(model.report_["training_accuracy"])
    assert model.score(X, y) > 0.94
    np.testing.assert_allclose(model.predict_proba(X).sum(axis=1), 1)
    np.testing.assert_allclose(model.gradient(X), differences(model.predict_proba, X), atol=1e-5)


def test_units_that_multiply():
    X = np.random.default_rng(0).uniform(1, 3, (50, 2))
    power_law = MLPRegressor(1, "product", solver="lm", n_init=5).fit(X, 3 * X[:, 0] ** 2.5 / X[:, 1])
    assert power_law.predict([[10, 5]]) == pytest.approx(3 * 10**2.5 / 5, rel=1e-2)
    with pytest.raises(ValueError, match="input 1 to be above 0"):
        power_law.predict([[1, -1]])
    polynomial = MLPRegressor((), "sigma-pi", solver="lm").fit(X, X[:, 0] * X[:, 1] - X[:, 1] ** 2)
    assert polynomial.predict([[10, 5]]) == pytest.approx(25, rel=1e-3)


@pytest.mark.parametrize("activation", ["step", "sign"])
def test_threshold_units_need_a_rule_without_gradients(activation):
    with pytest.raises(ValueError, match=r"zero derivative.*random-search"):
        MLPClassifier(4, activation).fit(*XOR)
    assert MLPClassifier(4, activation, solver="random-search", goal=0.01).fit(*XOR).score(*XOR) == 1


@capped
def test_partial_fit_continues_the_rule_and_survives_divergence():
    solver = Momentum(0.05, batch_size=1, shuffle=False)
    whole, parts = MLPRegressor(5, solver=solver, max_iter=3).fit(LINE, SINE), MLPRegressor(5, solver=solver)
    for _ in range(3):
        parts.partial_fit(LINE, SINE)
    np.testing.assert_allclose(parts.predict(LINE), whole.predict(LINE))
    with pytest.raises(DivergenceError, match="learning rate 50"):
        parts.set_params(learning_rate_init=50).partial_fit(LINE, SINE)
    np.testing.assert_allclose(parts.predict(LINE), whole.predict(LINE))
    assert not hasattr(MLPRegressor(solver="lm"), "partial_fit")


def test_degenerate_targets_and_extreme_units():
    assert MLPRegressor().fit(LINE, np.full(200, 7.3)).predict([[0.0], [99.0]]).tolist() == [7.3, 7.3]
    assert MLPClassifier().fit(LINE, ["only"] * 200).predict([[1.0]]).tolist() == ["only"]
    model = MLPRegressor(10).fit(np.hstack([LINE * 1e-120, np.ones((200, 1))]), SINE * 1e200)
    assert model.predict([[1e-120, 5]]) == pytest.approx(np.sin(1) * 1e200, rel=1e-3)


@capped
def test_one_thread_and_two_give_the_same_weights(monkeypatch):
    X, y = make_friedman1(2000, 5, noise=1, random_state=0)
    found = []
    for threads in "12":
        monkeypatch.setenv("SINAPSA_NUM_THREADS", threads)
        found.append(MLPRegressor((12, 12), max_iter=4).fit(X, y).network_.weights)
    np.testing.assert_array_equal(*found)


@capped
@pytest.mark.parametrize(
    "model",
    [
        *(MLPRegressor(3, solver=rule, max_iter=3) for rule in RULES.values()),
        MLPClassifier(3, Activation("product"), loss=Loss("entropic", "tanh"), max_iter=3),
        Adaline(solver="online", max_iter=3),
        Perceptron(max_iter=3),
    ],
)
def test_save_and_pickle(model, tmp_path):
    X = pd.DataFrame(IRIS[0], columns=list("abcd"))
    expected = model.fit(X, IRIS[1]).predict(X)
    save(model, tmp_path / "model.npz")
    for copy in load(tmp_path / "model.npz"), pickle.loads(pickle.dumps(model)):
        np.testing.assert_array_equal(copy.predict(X), expected)
        assert (copy.get_params(), copy.report_) == (model.get_params(), model.report_)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"hidden_layer_sizes": (3, 0)}, "hidden_layer_sizes"),
        ({"activation": "sine"}, "activation must be"),
        ({"activation": ["tanh", "product"]}, "first layer"),
        ({"loss": "fahlman", "solver": "lm"}, "no gradient"),
        ({"loss": "sign-first", "solver": "cg"}, "Annealing"),
        ({"batch_size": 8, "solver": "lm"}, "batch_size does not apply"),
        ({"solver": "sgd", "learning_rate_init": 30}, "learning rate 30"),
        ({"init": [1.0, 2.0]}, "finite weights"),
        ({"alpha": -1}, "alpha"),
        ({"max_iter": 0}, "max_iter"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(ValueError, match=message):
        MLPRegressor(**options).fit(LINE, SINE)


def test_bad_queries_and_damaged_weights():
    model = MLPRegressor(10).fit(LINE, SINE)
    for query, message in (np.full((1, 1), np.nan), "NaN"), (np.ones((1, 2)), "expecting 1"):
        with pytest.raises(ValueError, match=message):
            model.predict(query)
    with pytest.raises(ValueError, match="weights must be"):
        replace(model.network_, weights=np.zeros(3))
