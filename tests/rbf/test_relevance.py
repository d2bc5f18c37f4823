"""Shares of the variation, against exact ones, and the rows on which they are measured."""

import numpy as np
import pytest

from sinapsa import RBFRegressor
from sinapsa.rbf.relevance import overall, relevance, tied_blocks

SLOPES = np.array([1.2, 1.1, 1.0, 0.5])


def shares_and_rows(function, X):
    asked = []
    shares = relevance(lambda rows: asked.append(rows) or function(rows)[:, None], X)
    return shares[0], np.vstack(asked)


@pytest.mark.parametrize("seed", range(4))
def test_a_plane_has_its_exact_shares(seed):
    X = np.random.default_rng(seed).random((300, 4))
    model = RBFRegressor("matern52", 1.0, 1e-6).fit(X, X @ SLOPES)
    np.testing.assert_allclose(model.relevance_, SLOPES**2 / (SLOPES @ SLOPES), atol=0.01)


def test_skewed_inputs_count_by_their_variance():
    X = np.random.default_rng(0).lognormal(size=(500, 4))
    exact = SLOPES**2 * X.var(axis=0)
    np.testing.assert_allclose(shares_and_rows(lambda X: X @ SLOPES, X)[0], exact / exact.sum(), atol=1e-6)


def test_interactions_count_among_many_idle_inputs():
    def ishigami(X):
        return np.sin(X[:, 0]) * (1 + 0.1 * X[:, 2] ** 4) + 7 * np.sin(X[:, 1]) ** 2

    shares = shares_and_rows(ishigami, np.random.default_rng(0).uniform(-np.pi, np.pi, (2000, 60)))[0]
    np.testing.assert_allclose(shares[:3], np.array([0.558, 0.442, 0.244]) / 1.244, atol=0.02)
    assert not shares[3:].any()


def test_each_output_has_a_row():
    X = np.random.default_rng(0).random((100, 3))
    rows = relevance(lambda X: np.c_[1e200 * X[:, 0], 1e-200 * X[:, 1], np.ones(len(X))], X)
    np.testing.assert_allclose(rows, [[1, 0, 0], [0, 1, 0], [0, 0, 0]])
    np.testing.assert_allclose(overall(rows), [0.5, 0.5, 0])


@pytest.mark.parametrize("dropped", [0, 1])
def test_a_category_stays_one_label(dropped):
    rng = np.random.default_rng(0)
    labels, levels = rng.integers(12, size=400), 0.3 * rng.normal(size=12 - dropped)
    X = np.c_[rng.random(400), np.eye(12)[labels, dropped:]]
    shares, rows = shares_and_rows(lambda X: X[:, 0] + X[:, 1:] @ levels, X)
    assert set(rows[:, 1:].sum(axis=1)) == {1 - dropped, 1}
    assert shares[0] == pytest.approx(1 / (1 + 12 * np.var(X[:, 1:] @ levels)), abs=0.02)


def test_a_subject_keeps_its_group():
    rng = np.random.default_rng(0)
    diets, subjects = rng.integers(4, size=50), np.repeat(np.arange(50), 10)
    X = np.c_[np.tile(np.arange(10.0), 50), subjects, diets[subjects]]
    shares, rows = shares_and_rows(lambda X: X[:, 0] + X[:, 2], X)
    np.testing.assert_allclose(rows[:, 2], diets[rows[:, 1].round().astype(int)])
    assert shares[0] > 0.8 > shares[2] > 0.1 > shares[1]


@pytest.mark.parametrize(
    "follow",
    [lambda a, b: a, lambda a, b: a + b, lambda a, b: a * b, lambda a, b: (a - 0.5) ** 2],
    ids=["copy", "sum", "product", "curve"],
)
def test_dependent_inputs_stay_on_their_ridge(follow):
    a, b, free, noise = np.random.default_rng(0).random((4, 300))
    X = np.c_[a, b, follow(a, b) + 0.01 * noise, free]
    rows = shares_and_rows(lambda X: X.sum(axis=1), X)[1]
    assert np.abs(rows[:, 2] - follow(rows[:, 0], rows[:, 1])).max() < 0.011


def test_copies_share_their_credit_and_a_bystander_gets_little():
    a, noise, other = np.random.default_rng(0).normal(size=(3, 1000))
    copies = shares_and_rows(lambda X: X[:, 0] + X[:, 2], np.c_[a, a + 0.01 * noise, other])[0]
    np.testing.assert_allclose(copies, [0.25, 0.25, 0.5], atol=0.04)
    assert shares_and_rows(lambda X: X[:, 0], np.c_[a, a + 0.7 * noise])[0][1] < 0.03


@pytest.mark.parametrize("shape", [(10, 3), (40, 8), (300, 200), (100, 300)])
def test_independent_inputs_are_not_tied(shape):
    assert len(tied_blocks(np.random.default_rng(0).random(shape))) == shape[1]
