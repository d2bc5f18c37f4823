import numpy as np
import pytest
from scipy.special import expit
from sklearn.datasets import load_digits

from sinapsa import RBFClassifier, load, save


def test_probabilities_are_calibrated():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2600, 3))
    chance = expit(2 * X[:, 0] - X[:, 1])
    y = rng.random(2600) < chance
    model = RBFClassifier().fit(X[:600], y[:600])
    assert np.abs(model.predict_proba(X[600:])[:, 1] - chance[600:]).mean() < 0.05
    assert model.report_["expected_accuracy"] == pytest.approx(model.score(X[600:], y[600:]), abs=0.04)


def test_labels_without_signal_get_their_frequencies():
    rng = np.random.default_rng(0)
    X, y = rng.random((300, 4)), rng.choice(["a", "b", "c"], 300, p=[0.7, 0.2, 0.1])
    model = RBFClassifier().fit(X, y)
    assert np.abs(model.predict_proba(rng.random((200, 4))) - [0.7, 0.2, 0.1]).mean() < 0.05
    assert model.report_["expected_accuracy"] < model.report_["baseline_accuracy"] + 0.03


def test_digits():
    X, y = load_digits(return_X_y=True)
    assert RBFClassifier().fit(X[::5], y[::5]).score(X[1::5], y[1::5]) > 0.94


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("options", [{}, {"solver": "iterative"}, {"centers": 30}])
def test_gradient_residuals_and_file(classes, options, tmp_path):
    X = np.random.default_rng(0).random((200, 2))
    labels = np.array(["low", "Low", "high"])[(classes * X.mean(axis=1)).astype(int)]
    model, queries = RBFClassifier("matern52", **options).fit(X, labels), 0.01 + X[:20]
    assert model.score(X, labels) > 0.95
    differences = [
        (model.predict_proba(queries + h) - model.predict_proba(queries - h)) / 2e-6 for h in 1e-6 * np.eye(2)
    ]
    np.testing.assert_allclose(model.gradient(queries), np.stack(differences, axis=2), atol=1e-4)
    np.testing.assert_allclose(model.loo_residuals_.sum(axis=1), 0, atol=1e-12)
    save(model, tmp_path / "model.npz")
    np.testing.assert_array_equal(load(tmp_path / "model.npz").predict_proba(X), model.predict_proba(X))


def test_one_class_is_refused():
    with pytest.raises(ValueError, match="only one class, 'a'"):
        RBFClassifier().fit([[0], [1]], ["a", "a"])
