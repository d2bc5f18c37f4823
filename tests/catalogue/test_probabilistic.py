"""Parzen windows against their formula and the Bayes rate."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import approx_fprime
from scipy.special import logsumexp, softmax
from scipy.stats import norm

from sinapsa import ProbabilisticClassifier
from sinapsa.parzen import classifier as probabilistic
from sinapsa.parzen.widths import LeaveOneOut
from sinapsa.parzen.windows import Windows


def gaussians(rows, seed, inputs=2):
    """Unit Gaussians 2 apart along the first input, so the Bayes error is Phi(-1)."""
    rng = np.random.default_rng(seed)
    y, X = rng.integers(2, size=rows), rng.normal(size=(rows, inputs))
    X[:, 0] += 2 * y - 1
    return X, y


@settings(deadline=None, max_examples=20, derandomize=True)
@given(st.integers(3, 150), st.integers(1, 5), st.sampled_from([0.01, 0.3, 5.0]), st.integers(0, 99))
def test_probabilities_follow_the_formula_however_far_the_query(rows, inputs, size, seed):
    rng = np.random.default_rng(seed)
    X, y, weights = rng.normal(size=(rows, inputs)), np.arange(rows) % 3, rng.uniform(0.5, 2, rows)
    width, priors = size * rng.uniform(1, 2, inputs), np.array([0.5, 0.2, 0.3])
    queries = rng.normal(size=(20, inputs)) * np.geomspace(1, 100, 20)[:, None]
    exponents = -0.5 * (((queries[:, None] - X) / width) ** 2).sum(axis=2)
    logs = [logsumexp(exponents[:, y == c], 1, weights[y == c] / weights[y == c].sum()) for c in range(3)]
    model = ProbabilisticClassifier(width, priors=priors).fit(X, y, weights)
    expected = softmax(np.transpose(logs) + np.log(priors), axis=1)
    np.testing.assert_allclose(model.predict_proba(queries), expected, atol=1e-7)


def test_it_approaches_the_bayes_rate_and_the_true_probabilities():
    (queries, labels), gaps = gaussians(20_000, 1), []
    for rows in 50, 3000:
        model = ProbabilisticClassifier().fit(*gaussians(rows, 0))
        gaps.append(np.abs(model.predict_proba(queries)[:, 1] - 1 / (1 + np.exp(-2 * queries[:, 0]))).mean())
    assert 1 - model.score(queries, labels) == pytest.approx(norm.cdf(-1), abs=0.006)
    assert gaps[1] < min(0.035, gaps[0] / 2)


def test_irrelevant_inputs_get_wide_windows():
    training, test = gaussians(500, 0, 12), gaussians(5000, 1, 12)
    own, shared = (ProbabilisticClassifier(width).fit(*training) for width in ("auto", "shared"))
    assert own.width_[1:].min() > 1.5 * own.width_[0]
    assert own.score(*test) > shared.score(*test) + 0.01


def test_widths_tuned_on_a_sample_still_serve_a_class_that_it_missed(monkeypatch):
    monkeypatch.setattr(probabilistic, "MOST_TUNING_CENTERS", 200)
    X, y = gaussians(3000, 0)
    X[0], y[0] = 20, 2
    model = ProbabilisticClassifier().fit(X, y)
    assert model.score(*gaussians(5000, 1)) > 0.825
    assert model.predict([[19, 19]]) == 2


@pytest.mark.parametrize("widths", [1, 3])
def test_the_gradient_matches_differences(widths):
    rng = np.random.default_rng(0)
    windows = Windows(rng.normal(size=(90, 3)), rng.uniform(1, 2, 90), np.array([0, 1, 50, 90]), np.ones(3))
    problem, point = LeaveOneOut(windows, rng.integers(1, 3, 90).astype(float), 0), -rng.random(widths)
    np.testing.assert_allclose(
        problem.error_and_gradient(point)[1], approx_fprime(point, problem.error), atol=1e-6
    )
    with pytest.raises(ValueError, match="starts"):
        replace(windows, starts=np.array([0, 50, 91]))


def test_a_copy_does_not_vouch_for_its_twin():
    X, y = gaussians(200, 0)
    once, twice = (ProbabilisticClassifier().fit(np.tile(X, (n, 1)), np.tile(y, n)) for n in (1, 2))
    np.testing.assert_allclose(twice.width_, once.width_)


def test_repeated_trials_at_few_settings_give_their_frequencies():
    rng = np.random.default_rng(0)
    X = rng.integers(2, size=(2000, 2))
    model = ProbabilisticClassifier().fit(X, X.sum(axis=1) % 2 ^ (rng.random(2000) < 0.1))
    np.testing.assert_allclose(model.predict_proba([[0, 0], [0, 1]])[:, 1], [0.1, 0.9], atol=0.04)


def test_many_widths_on_few_rows_do_not_learn_the_noise():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(600, 50)), rng.integers(2, size=600)
    model = ProbabilisticClassifier().fit(X[:100], y[:100])
    assert model.report_["expected_accuracy"] < 0.65
    assert np.mean((model.predict_proba(X[100:])[:, 1] - y[100:]) ** 2) < 0.3
