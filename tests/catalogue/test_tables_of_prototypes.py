"""Counterpropagation and categorical learning."""

import numpy as np
import pytest
from scipy.stats import norm

from sinapsa import CategoricalLearning, Counterpropagation


def test_counterpropagation_learns_a_mapping_both_ways():
    def mapping(X):
        return np.column_stack([1000 * np.exp(X[:, 0]), X[:, 0] + X[:, 1] ** 3 + X[:, 1]])

    X, queries = np.split(np.random.default_rng(0).uniform(-1, 1, (3500, 2)), [3000])
    model = Counterpropagation(random_state=0).fit(X, mapping(X))
    assert model.score(queries, mapping(queries)) > 0.99
    assert np.sqrt(np.mean((model.predict_inverse(mapping(queries)) - queries) ** 2)) < 0.05
    with pytest.raises(ValueError, match="1 columns, but the model was fitted to 2"):
        model.predict_inverse([1.0, 2.0])


def test_the_inverse_of_a_square_is_a_root_and_not_the_mean_of_both():
    x, squares = np.linspace(-2, 2, 1000)[:, None], np.linspace(0.5, 3.5, 20)
    roots = Counterpropagation(100, random_state=0).fit(x, x[:, 0] ** 2).predict_inverse(squares)
    np.testing.assert_allclose(roots[:, 0] ** 2, squares, atol=0.1)


def test_noise_gets_few_units_and_is_averaged_away():
    rng = np.random.default_rng(0)
    x = rng.uniform(-3, 3, (1000, 1))
    model = Counterpropagation(random_state=0).fit(x, np.sin(x[:, 0]) + 0.5 * rng.normal(size=1000))
    assert model.n_units_ <= 64
    assert np.std(model.predict(x) - np.sin(x[:, 0])) < 0.2


def test_counterpropagation_classifies_from_indicators_and_refuses_names():
    X = np.random.default_rng(0).normal(size=(600, 2))
    y = (X[:, 0] * X[:, 1] > 0).astype(int)
    shares = Counterpropagation(40, random_state=0).fit(X[:400], np.eye(2)[y[:400]]).predict(X[400:])
    np.testing.assert_allclose(shares.sum(axis=1), 1)
    assert np.mean(shares.argmax(axis=1) == y[400:]) > 0.88
    with pytest.raises(ValueError, match="CategoricalLearning"):
        Counterpropagation().fit(X, np.where(y, "same", "differ"))


def test_categorical_learning_finds_each_cluster_and_nears_the_bayes_rate():
    rng, corners = np.random.default_rng(0), 1.5 * np.array([[-1, -1], [1, 1], [-1, 1], [1, -1]])
    cluster = rng.integers(4, size=22_000)
    X, y = corners[cluster] + rng.normal(size=(22_000, 2)), cluster // 2
    model = CategoricalLearning(random_state=0).fit(X[:2000], y[:2000])
    bayes = 2 * norm.cdf(-1.5) * norm.cdf(1.5)
    assert 1 - model.score(X[2000:], y[2000:]) == pytest.approx(bayes, abs=0.01)
    assert 1 - model.report_["expected_accuracy"] == pytest.approx(bayes, abs=0.02)
    assert np.linalg.norm(model.weights_[:, None] - corners, axis=2).min(axis=0).max() < 0.25


def test_a_class_is_untouched_by_the_rows_of_another():
    X, y = np.random.default_rng(0).normal(size=(200, 2)), np.arange(200) % 2
    near, far = (
        CategoricalLearning(3, scale=False, random_state=0).fit(X + gap * y[:, None], y) for gap in (0, 50)
    )
    np.testing.assert_array_equal(near.weights_[:3], far.weights_[:3])


def test_scaling_is_chosen_where_it_helps():
    X = np.random.default_rng(0).normal(size=(300, 6))
    for units, helps in ([1e-3, 1, 1, 1, 1, 1], True), ([1e3, 1, 1, 1, 1, 1], False):
        report = CategoricalLearning(4, random_state=0).fit(X * units, np.abs(X[:, 0]) > 0.7).report_
        assert report["scale"] is helps
        assert report["loss"] < 0.2


def test_a_rare_class_does_not_claim_half_of_the_overlap():
    rng = np.random.default_rng(0)
    y = (rng.random(6000) < 0.1).astype(int)
    X = rng.normal(size=(6000, 2)) + y[:, None]
    assert CategoricalLearning(random_state=0).fit(X[:1000], y[:1000]).score(X[1000:], y[1000:]) > 0.85


def test_copies_of_rows_do_not_vouch_for_their_twins():
    rng = np.random.default_rng(0)
    X, y = np.tile(rng.normal(size=(100, 4)), (3, 1)), np.tile(rng.integers(2, size=100), 3)
    assert CategoricalLearning(random_state=0).fit(X, y).report_["expected_accuracy"] < 0.7
    assert Counterpropagation(random_state=0).fit(X, y).n_units_ <= 8
