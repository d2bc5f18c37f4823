"""Copies, chance ties, categories and outliers: what real tables do to an error estimate."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import NotFittedError

from sinapsa import RBFClassifier, RBFRegressor, load, save


def smooth_table(rows, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.random((rows, 3))
    return X, np.sin(4 * X[:, 0]) + X[:, 1] ** 2 + 0.1 * rng.normal(size=rows)


def assert_honest(model, X, y, error):
    low, high = model.predict_interval(X)
    found = np.sqrt(np.mean((model.predict(X) - y) ** 2))
    assert found < error
    assert model.report_["expected_rmse"][0] == pytest.approx(found, rel=0.25)
    assert 0.9 < np.mean((low <= y) & (y <= high)) < 0.99


@pytest.mark.parametrize("export", [np.float32, lambda array: array.round(4) if array.ndim == 2 else array])
@pytest.mark.parametrize("copies", [5, 150])
def test_rounded_copies_do_not_vouch_for_each_other(export, copies):
    X, y = smooth_table(150)
    model = RBFRegressor().fit(np.r_[X, export(X[:copies])], np.r_[y, export(y[:copies])])
    assert model.report_["merged_rows"] == copies
    assert_honest(model, *smooth_table(1000, 1), error=0.125)


def test_rows_that_differ_in_a_rare_flag_are_not_copies():
    X = np.c_[np.r_[np.linspace(0, 1, 200), 0], np.arange(201) == 200]
    assert RBFRegressor().fit(X, np.sin(X[:, 0])).report_["merged_rows"] == 0


def test_whole_weights_are_not_taken_for_repeats():
    X, y = smooth_table(150)
    remeasured = y[:5] + 0.14 * np.random.default_rng(2).normal(size=5)
    model = RBFRegressor().fit(np.r_[X, X[:5]], np.r_[y, remeasured], np.full(155, 100))
    assert_honest(model, *smooth_table(1000, 1), error=0.125)


@pytest.mark.parametrize("levels", [2, 6])
def test_a_category_alone(levels):
    rng = np.random.default_rng(0)
    groups = rng.integers(levels, size=2600)
    X, y = np.eye(levels)[groups], 3 * groups + rng.normal(size=2600)
    model = RBFRegressor().fit(X[:600], y[:600])
    assert_honest(model, X[600:], y[600:], error=1.05)
    without = model.refit(X[1:600], y[1:600]).predict(X[:1])[0]
    assert model.loo_residuals_[0] == pytest.approx(y[0] - without, abs=1e-6)


@pytest.mark.parametrize("chances", [(0.1, 0.9), (0.0, 1.0)])
def test_classes_of_a_categorical_table(chances):
    rng = np.random.default_rng(0)
    codes = rng.integers(5, size=(2000, 2))
    chance = np.take(chances, codes[:, 0] == codes[:, 1])
    X, y = np.eye(5)[codes].reshape(2000, 10), rng.random(2000) < chance
    model = RBFClassifier().fit(X, y)
    assert np.abs(model.predict_proba(X)[:, 1] - chance).mean() < 0.04
    assert model.report_["expected_accuracy"] == pytest.approx(chances[1], abs=0.03)


def test_one_wild_input_value_does_not_hide_that_input():
    X, y = smooth_table(150)
    X[0, 0] = 99_999
    queries, truth = smooth_table(1000, 1)
    assert np.std(RBFRegressor().fit(X, y).predict(queries) - truth) < 0.15


def test_a_category_seen_once_has_a_real_residual():
    X, y = smooth_table(60)
    model = RBFRegressor(degree=1).fit(np.c_[X, np.arange(60) == 0], y + 5 * (np.arange(60) == 0))
    assert model.loo_residuals_[0] > 3


def test_a_rare_flag_has_its_relevance():
    X, y = smooth_table(3000)
    flag = np.arange(3000) < 6
    model = RBFRegressor("matern52", 1.0, 0.01).fit(np.c_[X, flag], y + 10 * flag)
    assert 0.1 < model.relevance_[3] < 0.6


def test_a_failed_fit_leaves_no_stale_model():
    X, y = smooth_table(20)
    model = RBFRegressor().fit(X, y)
    with pytest.raises(ValueError, match="Negative"):
        model.fit(X[:, :1], y, -np.ones(20))
    with pytest.raises(NotFittedError):
        model.predict(X[:, :1])


def test_reports_are_json_and_widths_may_be_a_series(tmp_path):
    X, y = smooth_table(20)
    frame = pd.DataFrame(X, columns=list("abc"))
    save(RBFRegressor(width=frame.std()).fit(frame, y), tmp_path / "model.npz")
    np.testing.assert_allclose(load(tmp_path / "model.npz").width_, frame.std())
    report = RBFRegressor().fit(frame.assign(c=1.0), y).report_
    assert json.loads(json.dumps(report, allow_nan=False))["width"][2] is None
