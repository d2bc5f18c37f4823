import numpy as np
import pytest

from sinapsa import RBFRegressor
from sinapsa.estimators.merging import merge_rows
from sinapsa.rbf.input_map import WARP
from sinapsa.rbf.options import Options
from sinapsa.rbf.tuning import focus
from sinapsa.rbf.tuning.likelihood import Likelihood
from sinapsa.rbf.tuning.roles import Roles
from sinapsa.rbf.tuning.structure import SCALES, Structure
from sinapsa.rbf.tuning.subsets import TuningSet
from sinapsa.rbf.tuning.tails import firm_inputs

STRUCTURES = [
    Structure("matern52", "radial", "matern32", warp=True),
    Structure("gaussian", "radial", log=True, degree=1),
    Structure("matern12", "tensor", "matern12", warp=True),
    Structure("matern32", "tensor", degree=-1),
    Structure("thin_plate_spline", "radial", "matern32", degree=1),
    Structure(None, "additive", "inverse_quadratic", warp=True),
    Structure("matern32", "tensor", "matern32", warp=True, roles=Roles((0, 2))),
    Structure("matern52", "radial", "matern52", warp=True, roles=Roles((1,), (SCALES, WARP))),
    Structure("matern12", "radial", warp=True, rank=2, units=(0.3, 0.5, 0.4), second=("matern12", "tensor")),
    Structure("gaussian", "radial", "matern32", rank=1, units=(0.5, 0.0, 1.0), second=("matern52", "radial")),
    Structure(
        "matern32", warp=True, roles=Roles((0, 2)), rank=1, units=(1, 0, 1), second=("matern12", "tensor")
    ),
]


def rmse(a, b):
    return np.sqrt(np.mean((a - b) ** 2))


@pytest.mark.parametrize("structure", STRUCTURES)
@pytest.mark.parametrize("outputs", [1, 3])
def test_the_gradient_of_the_evidence_matches_differences(structure, outputs):
    rng = np.random.default_rng(0)
    X = rng.random((90, 3))[rng.integers(90, size=130)]
    targets = 3 + np.sin(X @ rng.normal(size=(3, outputs))) + 0.1 * rng.normal(size=(130, outputs))
    samples, _ = merge_rows(X, targets, 10 ** rng.uniform(-5, 1, 130))
    data = TuningSet(samples, np.array_split(np.arange(len(samples)), 2), Options())
    likelihood = Likelihood(data, structure)
    variables = likelihood.variables
    start = variables.moved(likelihood.prior_means, 0.5 * rng.normal(size=len(variables)))
    gradient, information, _ = likelihood.derivatives(likelihood.evaluate(start))
    steps = 1e-5 * np.eye(len(variables))
    costs = np.array([likelihood.evaluate(variables.moved(start, s)).cost for s in [*steps, *-steps]])
    differences = np.subtract(*costs.reshape(2, -1)) / 2e-5
    np.testing.assert_allclose(gradient, differences, rtol=1e-3, atol=2e-3)
    assert np.linalg.eigvalsh(information).min() > -1e-6


def test_idle_inputs_get_no_relevance_and_the_noise_is_found():
    rng = np.random.default_rng(0)
    X = rng.random((250, 6))
    model = RBFRegressor().fit(X, 2 * np.sin(5 * X[:, 1]) + 3 * X[:, 4] + 0.2 * rng.normal(size=250))
    assert model.relevance_.sum() == pytest.approx(1)
    assert model.relevance_[1] > model.relevance_[4] > 0.15 > 10 * model.relevance_[[0, 2, 3, 5]].max()
    assert model.report_["noise"][0] == pytest.approx(0.2, rel=0.2)


def test_the_profile_follows_the_smoothness():
    x = np.linspace(0, 1, 200)[:, None]
    walk = np.random.default_rng(0).normal(size=200).cumsum()
    assert RBFRegressor().fit(x, np.sin(9 * x[:, 0])).kernel_ == "gaussian"
    assert RBFRegressor().fit(x, walk).kernel_ in ("matern12", "thin_plate_spline")


def test_an_additive_function_gets_an_additive_part():
    X = np.random.default_rng(0).random((700, 6))
    y = np.sin(7 * X + np.arange(6)).sum(axis=1)
    model = RBFRegressor().fit(X[:150], y[:150])
    assert model.report_["additive"]
    assert rmse(model.predict(X), y) < 0.05 * rmse(
        RBFRegressor(additive=False).fit(X[:150], y[:150]).predict(X), y
    )


def test_multiplicative_noise_gets_a_logarithm_and_still_predicts_the_mean():
    rng = np.random.default_rng(0)
    X = rng.random((1400, 2))
    median = np.exp(3 * X[:, 0] - X[:, 1])
    y = median * rng.lognormal(0, 0.5, 1400)
    model = RBFRegressor().fit(X[:400], y[:400])
    assert model.report_["log_target"] == [True]
    assert np.mean(model.predict(X) / median) == pytest.approx(np.exp(0.125), rel=0.05)
    low, high = model.predict_interval(X[400:])
    assert 0.92 < np.mean((low < y[400:]) & (y[400:] < high)) < 0.98
    assert np.all((low > 0) & (high - model.predict(X[400:]) > model.predict(X[400:]) - low))
    assert RBFRegressor(target_transform=None).fit(X[:400], y[:400]).report_["log_target"] == [False]


def test_skewed_inputs_are_warped():
    X = np.random.default_rng(0).lognormal(0, 1.5, (600, 2))
    y, inner = np.sin(np.log(X)).prod(axis=1), ((X > 0.1) & (X < 10)).all(axis=1)
    errors = [
        rmse(RBFRegressor(warp=warp).fit(X[:100], y[:100]).predict(X[inner]), y[inner])
        for warp in ("auto", False)
    ]
    assert errors[0] < 0.3 * errors[1]


def test_an_input_that_labels_batches_is_found():
    rng = np.random.default_rng(0)
    batches, X = rng.integers(80, size=900), rng.random((900, 3))
    X[:, 1] = rng.random(80)[batches]
    y = 5 * X[:, 0] + rng.normal(size=80)[batches] + 0.3 * rng.normal(size=900)
    assert rmse(RBFRegressor().fit(X[:400], y[:400]).predict(X[400:]), y[400:]) < 0.6


@pytest.mark.parametrize("inputs", [60, 700])
def test_wide_tables_are_not_overfitted(inputs):
    rng = np.random.default_rng(0)
    factors = rng.normal(size=(600, 4))
    X = factors @ rng.normal(size=(4, inputs)) + rng.normal(size=(600, inputs))
    y = factors[:, 0] + 0.3 * rng.normal(size=600)
    model = RBFRegressor().fit(X[:90], y[:90])
    error = rmse(model.predict(X[90:]), y[90:])
    assert error < 0.45
    assert error < 1.3 * model.report_["expected_rmse"][0]


def test_the_expected_error_of_a_small_sample_allows_for_tuning():
    ratios, covered = [], []
    for seed in range(12):
        rng = np.random.default_rng(seed)
        X = rng.random((430, 6))
        y = np.sin(X @ rng.normal(size=6)) + (X @ rng.normal(size=6)) ** 2 / 4
        model = RBFRegressor().fit(X[:30], y[:30])
        assert model.report_["expected_rmse"] > model.report_["loo_rmse"]
        ratios.append(rmse(model.predict(X[30:]), y[30:]) / model.report_["expected_rmse"][0])
        low, high = model.predict_interval(X[30:])
        covered.append(np.mean((low < y[30:]) & (y[30:] < high)))
    assert abs(np.log(ratios).mean()) < np.log(1.3)
    assert np.mean(covered) > 0.88


def friedman(X):
    return 10 * np.sin(np.pi * X[:, 0] * X[:, 1]) + 20 * (X[:, 2] - 0.5) ** 2 + 10 * X[:, 3] + 5 * X[:, 4]


def error_of(function, rows, inputs, noise, weights=None):
    """On new rows, without their noise. Then the model."""
    rng = np.random.default_rng(0)
    X, queries = rng.random((rows, inputs)), rng.random((400, inputs))
    model = RBFRegressor().fit(X, function(X) + noise * rng.normal(size=rows), weights)
    return rmse(model.predict(queries), function(queries)), model


@pytest.mark.parametrize("inputs", [40, 151, 501])
def test_idle_inputs_drop_out_at_any_width(inputs):
    error, model = error_of(friedman, 300, inputs, 0.2)
    assert error < 0.12
    assert np.isfinite(model.width_[:5]).all()
    assert np.isfinite(model.width_).sum() < 8


def test_inputs_that_matter_only_together_are_found():
    assert error_of(lambda X: (X[:, 7] - 0.5) * (X[:, 90] - 0.5), 150, 200, 0.005)[0] < 0.005


def test_many_curved_inputs_share_an_additive_term(monkeypatch):
    monkeypatch.setattr(focus, "MOST_OWN_INPUTS", 5)
    error, model = error_of(lambda X: np.sin(7 * X).sum(axis=1), 400, 40, 0.1)
    assert model.report_["additive"]
    assert error < 1


def test_a_wide_table_of_constants_predicts_the_mean():
    model = RBFRegressor().fit(np.ones((6, 160)), np.arange(6.0))
    assert model.predict(np.ones((1, 160))) == pytest.approx(2.5)


@pytest.mark.parametrize("design", ["factorial", "random", "wide"])
def test_the_order_of_the_columns_does_not_matter(design):
    rng = np.random.default_rng(0)
    inputs = 30 if design == "wide" else 4
    X = np.indices([5] * 4).reshape(4, -1).T / 4 if design == "factorial" else rng.random((450, inputs))
    y = np.abs(X[:, 0] - 0.4) + np.sin(3 * X[:, 1] * X[:, 2]) + 0.05 * rng.normal(size=len(X))
    queries = rng.random((100, inputs))
    model, mirrored = RBFRegressor().fit(X, y), RBFRegressor().fit(X[:, ::-1], y)
    assert rmse(model.predict(queries), mirrored.predict(queries[:, ::-1])) < 1e-3


@pytest.mark.parametrize("weight", [1e8, 1e12])
def test_one_heavy_row_does_not_swamp_the_search(weight):
    weights = np.r_[weight, np.ones(299)]
    assert error_of(lambda X: np.sin(4 * X[:, 0]) + X[:, 1] ** 2, 300, 3, 0.02, weights)[0] < 0.01


def test_a_few_good_rows_among_many_of_no_weight_are_the_data():
    rng = np.random.default_rng(0)
    X, light = rng.random((350, 2)), np.arange(350) >= 40
    truth = np.sin(4 * X[:, 0]) + X[:, 1] ** 2
    y = truth + np.where(light, 1, 0.02) * rng.normal(size=350)
    assert rmse(RBFRegressor().fit(X, y, np.where(light, 1e-10, 1)).predict(X), truth) < 0.04


def test_a_polynomial_that_the_rows_overdetermine_is_taken():
    corners = np.array([[0.0, 0], [600, 0], [0, 400], [600, 400]])
    np.testing.assert_allclose(RBFRegressor().fit(corners, corners).predict([[150, 100]]), [[150, 100]])
    X = np.random.default_rng(0).random((20, 2))
    X, y = np.c_[X, np.ones(20)], X[:, 0] * X[:, 1] - X[:, 1] ** 2
    np.testing.assert_allclose(RBFRegressor().fit(X[:7], y[:7]).predict(X), y, atol=1e-8)


def test_a_tail_takes_no_slope_that_the_rows_hardly_measure():
    rng = np.random.default_rng(0)
    unit = rng.random((300, 6))
    unit[:, 1] = unit[:, 0] + 1e-3 * rng.normal(size=300)
    unit[:, 2] = np.arange(300) < 3
    unit[3:, 4] = unit[3:, 3]
    firm = set(firm_inputs(unit).tolist())
    assert [len(firm & some) for some in ({0, 1}, {2}, {3, 4}, {5})] == [1, 0, 1, 1]


def test_nearly_dependent_columns_do_not_blow_up():
    rng = np.random.default_rng(0)
    X = rng.random((400, 6))
    y = X[:, :5].sum(axis=1) + 0.3 * np.sin(9 * X[:, 0]) + 0.1 * rng.normal(size=400)
    X[:300, 5] = X[:300, 4] + 1e-6 * rng.normal(size=300)
    assert rmse(RBFRegressor().fit(X[:300], y[:300]).predict(X[300:]), y[300:]) < 0.4
