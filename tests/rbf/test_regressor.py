import copy
import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import interpolate
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import cross_val_score

from sinapsa import RBFClassifier, RBFRegressor, load, save
from sinapsa.compute import triangular
from sinapsa.kernels.profiles import PROFILES
from sinapsa.solvers import dense

rng = np.random.default_rng(0)
X, QUERIES = rng.random((80, 2)), rng.random((30, 2))
CLEAN = np.sin(4 * X[:, 0]) + X[:, 1] ** 2
NOISY = CLEAN + 0.05 * rng.normal(size=80)


def column(values):
    return np.asarray(values, float)[:, None]


@pytest.mark.parametrize("gap", [0, 1e-13])
def test_twins_are_merged(gap):
    model = RBFRegressor(smoothing=0).fit(column([0, 1, 1 + gap, 2]), [0, 1, 3, 4])
    np.testing.assert_allclose(model.predict(column([0, 1, 2])), [0, 2, 4], atol=1e-6)
    assert model.report_["merged_rows"] == 1


def test_copies_of_rows_change_nothing_and_do_not_vouch_for_each_other():
    once, twice = RBFRegressor().fit(X, NOISY), RBFRegressor().fit(np.r_[X, X], np.r_[NOISY, NOISY])
    np.testing.assert_allclose(twice.predict(QUERIES), once.predict(QUERIES))
    np.testing.assert_allclose(twice.loo_residuals_, np.tile(once.loo_residuals_, 2))
    assert twice.report_["expected_rmse"] == pytest.approx(once.report_["expected_rmse"])


def test_many_repeats_of_few_inputs_give_their_means_and_the_noise():
    groups = np.random.default_rng(1).integers(4, size=2000)
    y = np.round(np.array([0.0, 1, 0.5, 3])[groups] + np.random.default_rng(2).normal(size=2000))
    mean, std = RBFRegressor().fit(np.eye(4)[groups], y).predict(np.eye(4), return_std=True)
    np.testing.assert_allclose(mean, [y[groups == g].mean() for g in range(4)], atol=0.03)
    np.testing.assert_allclose(std, 1.04, rtol=0.2)


@pytest.mark.parametrize(
    "options", [{}, {"kernel": "thin_plate_spline"}, {"kernel": "quintic"}, {"degree": 2}]
)
@pytest.mark.parametrize("rows", [2, 3, 25])
def test_lines_constants_repeated_columns_and_short_tables(options, rows):
    t = np.linspace(0, 1, rows)
    inputs = np.c_[t, 2 * t + 1, t, np.full(rows, 0.1)]
    model = RBFRegressor(smoothing=0, **options).fit(inputs, np.sin(3 * t))
    np.testing.assert_allclose(model.predict(inputs), np.sin(3 * t), atol=1e-5)


def test_a_constant_target_a_single_row_and_a_single_point():
    mean, std = RBFRegressor().fit(X, np.full(80, 7.0)).predict(QUERIES, return_std=True)
    np.testing.assert_allclose([mean, std], [[7] * 30, [0] * 30], atol=1e-9)
    lone = RBFRegressor().fit(X[:1], [3.0])
    assert (lone.predict(QUERIES)[0], lone.report_["expected_rmse"]) == (pytest.approx(3), [np.inf])
    assert RBFRegressor().fit(np.ones((4, 2)), [-1, 2, 3, 4]).predict(QUERIES) == pytest.approx(2)


def test_a_forced_width_that_cannot_meet_the_data_warns_once():
    x = column(np.linspace(0, 1, 60))
    with pytest.warns(ConvergenceWarning, match="residual of .*smaller width") as caught:
        model = RBFRegressor("gaussian", 100, 0).fit(x, np.sin(6 * x[:, 0]))
    assert (len(caught), model.report_["converged"]) == (1, False)


def test_no_smoothing_meets_noisy_data():
    np.testing.assert_allclose(RBFRegressor(smoothing=0).fit(X, NOISY).predict(X), NOISY, atol=1e-5)


@pytest.mark.parametrize("unit", [1, 1000])
def test_a_noisy_sine_needs_no_options(unit):
    x = np.linspace(0, 10, 200)
    model = RBFRegressor().fit(column(unit * x), np.sin(x) + 0.1 * np.random.default_rng(3).normal(size=200))
    assert np.std(model.predict(column(unit * x)) - np.sin(x)) < 0.05


@pytest.mark.parametrize("options", [{}, {"kernel": "cubic"}, {"centers": 30, "target_transform": None}])
def test_loo_residuals_equal_refits(options):
    model, others = RBFRegressor(**options).fit(X[:30], NOISY[:30]), ~np.eye(30, dtype=bool)
    refits = [
        model.refit(X[:30][kept], NOISY[:30][kept]).predict(X[i : i + 1])[0] for i, kept in enumerate(others)
    ]
    np.testing.assert_allclose(model.loo_residuals_, NOISY[:30] - refits, atol=1e-7)


@pytest.mark.parametrize("kernel", [name for name in PROFILES if "matern" not in name])
def test_fixed_choices_give_the_classical_network(kernel):
    model = RBFRegressor(kernel, width=250.0, smoothing=0.01).fit(4e5 + X * [1e3, 2e3], NOISY)
    peer = interpolate.RBFInterpolator(X * [1e3, 2e3], NOISY, None, 0.01, kernel, 1 / 250)
    np.testing.assert_allclose(model.predict(4e5 + 1e3 * QUERIES), peer(1e3 * QUERIES), atol=1e-6)
    assert (model.kernel_, model.smoothing_, model.width_) == (kernel, 0.01, pytest.approx([250, 250]))


@pytest.mark.parametrize("stabilizer", ["radial", "tensor", "additive"])
def test_each_stabiliser_can_be_fixed(stabilizer):
    model = RBFRegressor(stabilizer=stabilizer, additive=False).fit(X, CLEAN)
    assert (model.report_["stabilizer"], model.report_["additive"]) == (stabilizer, False)
    np.testing.assert_allclose(
        model.predict(QUERIES), np.sin(4 * QUERIES[:, 0]) + QUERIES[:, 1] ** 2, atol=3e-3
    )


def test_a_fixed_tail_reproduces_its_polynomials():
    def quadratic(points):
        return 1 + points[:, 0] * points[:, 1] - 3 * points[:, 0] ** 2

    np.testing.assert_allclose(
        RBFRegressor(degree=2).fit(X, quadratic(X)).predict(5 * QUERIES), quadratic(5 * QUERIES), atol=1e-7
    )


@settings(max_examples=12, deadline=None, derandomize=True)
@given(st.integers(-6, 6), st.floats(-1e4, 1e4), st.integers(-6, 6), st.randoms(use_true_random=False))
def test_units_origins_and_row_order_do_not_matter(power, origin, target_power, random):
    order, scale = random.sample(range(80), 80), np.array([1, 10.0**power])
    moved = RBFRegressor().fit(((X + origin) * scale)[order], 10.0**target_power * NOISY[order])
    expected = RBFRegressor().fit(X, NOISY).predict(QUERIES)
    np.testing.assert_allclose(
        moved.predict((QUERIES + origin) * scale) / 10.0**target_power, expected, atol=1e-5
    )


@pytest.mark.parametrize("options", [{}, {"target_transform": "log", "warp": True}, {"kernel": "cubic"}])
def test_the_gradient_is_that_of_predict_inside_and_beyond_the_data(options):
    points, queries = (1 + X) ** 2 * [1, 50], (0.5 + 4 * QUERIES) * [1, 50]
    model = RBFRegressor(**options).fit(points, np.exp(np.c_[NOISY, NOISY * X[:, 1]]))
    steps = np.diag([1e-5, 5e-4])
    differences = [(model.predict(queries + h) - model.predict(queries - h)) / (2 * h.sum()) for h in steps]
    np.testing.assert_allclose(model.gradient(queries), np.stack(differences, axis=2), rtol=1e-4, atol=1e-5)


def test_two_polynomial_outputs_take_one_factorisation(monkeypatch):
    factored, factor = [], triangular.factor
    monkeypatch.setattr(triangular, "factor", lambda matrix: factored.append(1) or factor(matrix))
    x, y = X.T
    jacobian = RBFRegressor().fit(X, np.c_[x**2, x * y]).gradient(X)
    np.testing.assert_allclose(jacobian, np.transpose([[2 * x, 0 * x], [y, x]], (2, 0, 1)), atol=1e-8)
    assert len(factored) == 1


def test_extrapolation_is_flagged_and_keeps_its_level():
    x = column(np.linspace(0, 1, 40))
    model = RBFRegressor().fit(x, 100 + np.sin(6 * x[:, 0]))
    assert model.outside([[0.5], [1], [50]]).tolist() == [False, False, True]
    assert 80 < model.predict([[50]])[0] < 120
    diagonal = RBFRegressor().fit(np.c_[X[:, 0], X[:, 0] + 0.05 * X[:, 1]], NOISY)
    assert diagonal.outside([[0.5, 0.52], [0.2, 0.8]]).tolist() == [False, True]


def test_uncertainty_vanishes_at_exact_data_and_peaks_in_the_gap():
    x, grid = column([0, 0.05, 0.1, 0.15, 0.2, 0.8, 0.85, 0.9, 0.95, 1]), column(np.linspace(0, 1, 101))
    model = RBFRegressor().fit(x, np.sin(7 * x[:, 0]))
    std = model.predict(grid, return_std=True)[1]
    assert 0.35 < grid[std.argmax(), 0] < 0.65
    assert model.predict(x, return_std=True)[1].max() < 0.02 * std.max()


@pytest.mark.parametrize("level", [0.5, 0.95])
def test_intervals_cover_heavy_tailed_noise(level):
    rng = np.random.default_rng(0)
    inputs = rng.random((3400, 2))
    y = np.sin(5 * inputs[:, 0]) + 0.1 * rng.standard_t(3, 3400)
    model = RBFRegressor().fit(inputs[:400], y[:400])
    low, high = model.predict_interval(inputs[400:], level)
    assert np.mean((low < y[400:]) & (y[400:] < high)) == pytest.approx(level, abs=0.04)
    inner_low, inner_high = model.predict_interval(inputs[400:], level, noise=False)
    assert np.all((low < inner_low) & (inner_high < high))


def test_weights_discount_rows_and_their_scale_is_immaterial():
    spoiled, weights = NOISY + 50 * (np.arange(80) == 5), np.where(np.arange(80) == 5, 1e-9, 1.0)
    model = RBFRegressor().fit(X, spoiled, weights)
    assert np.abs(model.predict(X) - CLEAN).max() < 0.1
    np.testing.assert_allclose(
        RBFRegressor().fit(X, spoiled, 37.1 * weights).predict(X), model.predict(X), atol=1e-6
    )


def test_copies_predict_identically_and_a_loaded_model_solves_nothing(tmp_path, monkeypatch):
    model = RBFRegressor().fit(X, np.c_[NOISY, np.exp(NOISY)])
    expected = model.predict(QUERIES, return_std=True)
    save(model, tmp_path / "model.npz")
    copies = pickle.loads(pickle.dumps(model)), copy.deepcopy(model), load(tmp_path / "model.npz")
    for other in (*copies, clone(model).fit(X, np.c_[NOISY, np.exp(NOISY)])):
        np.testing.assert_array_equal(other.predict(QUERIES, return_std=True), expected)
    assert len(pickle.dumps(model)) < 8 * 80**2 / 2
    monkeypatch.delattr(dense, "Cholesky")
    np.testing.assert_array_equal(load(tmp_path / "model.npz").gradient(QUERIES), model.gradient(QUERIES))


def test_two_process_cross_validation():
    assert cross_val_score(RBFRegressor(), X, NOISY, cv=2, n_jobs=2).min() > 0.97


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"kernel": "rbf"}, "kernel must be 'auto' or one of"),
        ({"width": [1, 2, 3]}, "or 2 of them"),
        ({"width": 0}, "positive number"),
        ({"smoothing": -1}, "smoothing must be"),
        ({"centers": 2.5}, "whole number"),
        ({"kernel": "cubic", "degree": 0}, "needs degree 1"),
        ({"degree": 500}, "the limit is"),
        ({"kernel": "cubic", "stabilizer": "tensor"}, "positive definite"),
        ({"kernel": "cubic", "centers": 2}, "too few"),
        ({"centers": 5, "solver": "dense"}, "reduced solver"),
        ({"target_transform": "log"}, "positive targets"),
    ],
)
def test_bad_arguments_name_their_cause(options, message):
    with pytest.raises(ValueError, match=message):
        RBFRegressor(**options).fit(X, NOISY)


@pytest.mark.parametrize(
    ("inputs", "y", "message"),
    [
        (X * [1, np.nan], NOISY, "X contains NaN"),
        (X, NOISY + np.inf, "y contains infinity"),
        (X[:0], NOISY[:0], "0 sample"),
        (X, NOISY[1:], "inconsistent numbers"),
        (X * 1e200, NOISY, "the limit is"),
    ],
)
def test_bad_data_name_their_cause(inputs, y, message):
    with pytest.raises(ValueError, match=message):
        RBFRegressor().fit(inputs, y)


@pytest.mark.parametrize(("rows", "inputs", "frequency"), [(200, 1, 120), (300, 2, 19)])
def test_ripples_are_not_taken_for_noise(rows, inputs, frequency):
    X = np.random.default_rng(4).random((rows + 100, inputs))
    y = np.sin(frequency * X).prod(axis=1)
    assert RBFRegressor().fit(X[:rows], y[:rows]).score(X[rows:], y[rows:]) > 0.98
    assert RBFClassifier().fit(X[:rows], y[:rows] > 0).score(X[rows:], y[rows:] > 0) > 0.75
