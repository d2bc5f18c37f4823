"""Effects of many labels are learnt from the target, and must not flatter the stated error."""

import numpy as np
import pandas as pd
import pytest

from sinapsa import RBFClassifier, RBFRegressor
from sinapsa.frames.effects import Training, label_tables
from sinapsa.frames.mixed import Effect, MixedModel, fixed_basis

pytestmark = pytest.mark.filterwarnings("ignore:Column 'shop' has categories")


def shops(labels, level=1.0, slope=0.0, rows=1400):
    rng = np.random.default_rng(0)
    code, x, (levels, slopes) = (
        rng.integers(labels, size=rows),
        rng.random(rows),
        rng.normal(size=(2, labels)),
    )
    y = np.sin(4 * x) + level * levels[code] + slope * slopes[code] * (x - 0.5) + rng.normal(0, 0.3, rows)
    return pd.DataFrame({"x": x, "shop": [f"s{k}" for k in code]}), y, code


def error(model, X, y):
    return np.sqrt(np.mean((model.predict(X) - y) ** 2))


def test_the_mixed_model_is_a_ridge_regression_that_finds_the_variances():
    X, y, code = shops(200)
    basis, ones = fixed_basis(X[["x"]].to_numpy()), np.ones(len(y))
    model = MixedModel(basis, [Effect(code, 200, ones)], y[:, None], ones)
    design = np.hstack([basis, np.eye(200)[code]])
    ridges = np.repeat(model._ridges, [basis.shape[1], 200])
    exact = np.linalg.solve(design.T @ design + np.diag(ridges), design.T @ y)[-200:]
    np.testing.assert_allclose(model.refit(ones)[0][0][:, 0], exact, atol=1e-3)
    assert ridges[-1] == pytest.approx(0.3**2, rel=0.3)


def test_a_rows_effect_ignores_its_own_target_and_its_copies():
    X, y, code = shops(300, rows=600)
    x, y, code = np.tile(X[["x"]].to_numpy(), (2, 1)), np.tile(y, 2), np.tile(code, 2)
    rows = [
        label_tables(x, [code], [302], Training(targets[:, None], np.ones(1200)), None)[1][0]
        for targets in (y, y + 2 * (np.arange(1200) % 600 == 0))
    ]
    moved = np.abs(rows[0] - rows[1])[:, 0]
    assert moved[[0, 600]].max() < 0.02 < 0.1 < moved[code == code[0]].max()


@pytest.mark.parametrize(("labels", "slope", "most"), [(60, 0, 0.37), (60, 4, 0.5), (400, 0, 0.85)])
def test_the_stated_error_is_honest(labels, slope, most):
    X, y, _ = shops(labels, slope=slope)
    model = RBFRegressor().fit(X[:500], y[:500])
    assert len(model.coordinates_.owners) <= 6
    assert (found := error(model, X[500:], y[500:])) < most
    # New rows get effects from more rows than the training rows did.
    assert 0.9 < model.report_["expected_rmse"][0] / found < 1.45
    low, high = model.predict_interval(X[500:800], 0.9)
    assert 0.84 < np.mean((low < y[500:800]) & (y[500:800] < high)) < 0.97


@pytest.mark.parametrize(("each", "noise"), [(4, 0.5), (8, 0.1), (10, 2.0)])
def test_columns_that_identify_a_label_do_not_give_the_target_away(each, noise):
    rng, rows = np.random.default_rng(1), 60 * each
    code, (level, east, north) = np.arange(rows + 900) % 60, rng.normal(size=(3, 60))
    X = pd.DataFrame({"shop": [f"s{k}" for k in code], "east": east[code], "north": north[code]})
    X["x"] = rng.random(len(X))
    y = level[code] + np.sin(3 * X["x"]) + rng.normal(0, noise, len(X))
    model = RBFRegressor().fit(X[:rows], y[:rows])
    assert 0.9 < model.report_["expected_rmse"][0] / error(model, X[rows:], y[rows:]) < 1.35
    low, high = model.predict_interval(X[rows:])
    assert np.mean((low < y[rows:]) & (y[rows:] < high)) > 0.92


def test_identifiers_of_pure_noise_do_no_harm():
    X, y, _ = shops(200, level=0)
    model, without = (RBFRegressor().fit(rows[:400], y[:400]) for rows in (X, X[["x"]]))
    assert error(model, X[400:], y[400:]) < 1.01 * error(without, X[["x"]][400:], y[400:])
    assert model.relevance_[1] == 0


def test_groups_keep_their_own_effects_out():
    X, y, code = shops(70, rows=400)
    assert RBFRegressor().fit(X, y, groups=code).report_["expected_rmse"][0] > 0.85


def test_the_order_of_the_rows_does_not_matter():
    X, y, _ = shops(70, rows=300)
    forward, backward = (RBFRegressor().fit(X[::step], y[::step]).predict(X) for step in (1, -1))
    np.testing.assert_allclose(forward, backward, atol=1e-3)


def test_a_label_alone_decides_among_several_classes():
    X, _, code = shops(80, rows=800)
    model = RBFClassifier().fit(X[["shop"]][:500], code[:500] % 4)
    assert model.score(X[["shop"]][500:], code[500:] % 4) > 0.95


def test_labels_may_differ_in_the_shape_of_a_curve():
    X, y, code = shops(60, level=0)
    y += np.sin(6 * X["x"] + code)
    assert error(RBFRegressor().fit(X[:900], y[:900]), X[900:], y[900:]) < 0.45


def test_two_columns_may_act_only_together():
    (X, y, code), rng = shops(55, level=0), np.random.default_rng(1)
    item, factors = rng.integers(55, size=len(y)), rng.normal(size=(2, 55))
    X, y = X.assign(item=[f"i{k}" for k in item]), y + factors[0, code] * factors[1, item]
    model = RBFRegressor().fit(X[:1000], y[:1000])
    assert (found := error(model, X[1000:], y[1000:])) < 0.45
    assert model.report_["expected_rmse"][0] == pytest.approx(found, rel=0.2)


def test_rows_of_no_weight_have_no_effect():
    X, y, _ = shops(60, rows=300)
    weights = np.arange(300) % 10 > 0
    one, other = (RBFRegressor().fit(X, targets, weights) for targets in (y, np.where(weights, y, 1e6)))
    np.testing.assert_allclose(one.predict(X), other.predict(X), atol=0.03)


def test_several_outputs_of_which_one_is_constant():
    X, y, code = shops(60, rows=400)
    targets = np.column_stack([y, np.cos(code), np.ones(400)])
    model = RBFRegressor().fit(X[:340], targets[:340])
    assert (np.abs(model.predict(X[340:]) - targets[340:]).mean(axis=0) < [0.35, 0.1, 1e-9]).all()
    assert (model.gradient(X).shape, model.relevance_by_output_.shape) == ((400, 3, 2), (3, 2))
    np.testing.assert_allclose(RBFRegressor().fit(X, np.ones(400)).predict(X), 1)


def test_a_rare_label_among_gaps_is_no_stray():
    x = np.linspace(0, 1, 300)
    metal = np.array(["tin", "zinc"] * 150, object)
    metal[[50, 120]], metal[[10, 200, 250]] = "lead", None
    model = RBFRegressor().fit(pd.DataFrame({"x": x, "metal": metal}), x)
    assert not len(model.outliers_)


@pytest.mark.parametrize("labels", [45, 60, 300])
def test_the_error_bars_of_the_function_allow_for_learning_the_labels(labels):
    rng = np.random.default_rng(2)
    effects, code, x = rng.normal(0, 15, labels), rng.integers(labels, size=1600), rng.random(1600)
    X, truth = pd.DataFrame({"x": x, "shop": [f"s{k}" for k in code]}), 30 * x + effects[code]
    model = RBFRegressor().fit(X[:600], truth[:600] + rng.normal(0, 5, 600))
    known = np.isin(code, code[:600]) & (np.arange(1600) >= 600)
    low, high = model.predict_interval(X[known], noise=False)
    assert np.mean((low < truth[known]) & (truth[known] < high)) > 0.85
    stds = [model.predict(X[known], return_std=True, noise=noise)[1] for noise in (False, True)]
    assert (stds[0] < stds[1]).all()
