import json
import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.linear_model import LinearRegression

import sinapsa
from sinapsa import FixedPointRegressor, RecurrentRegressor
from sinapsa.recurrent import lagged, mackey_glass

CHAOS = mackey_glass(600, spacing=6)
NOISE = np.random.default_rng(0).normal(size=600)


def next_step_error(series, **options):
    model = RecurrentRegressor(**options).fit(series[:400])
    return np.sqrt(np.mean((model.predict(series)[399:-1] - series[400:]) ** 2))


def linear_error(series):
    X, y = lagged(series, 8)
    return np.sqrt(np.mean((LinearRegression().fit(X[:392], y[:392]).predict(X[392:]) - y[392:]) ** 2))


@pytest.fixture(scope="module")
def forecaster():
    return RecurrentRegressor(5).fit(CHAOS[:400])


@pytest.mark.parametrize(
    ("options", "factor"),
    [
        ({}, 50),
        ({"lags": 1}, 30),
        ({"feedback": "jordan"}, 5),
        ({"solver": "lbfgs"}, 5),
        ({"hidden_units": 48}, 5),
    ],
)
def test_beats_a_linear_autoregression_on_mackey_glass(options, factor):
    assert factor * next_step_error(CHAOS, **options) < linear_error(CHAOS)


@pytest.mark.parametrize("seed", range(3))
def test_noise_is_filtered_and_not_learned(seed):
    assert next_step_error(CHAOS + 0.03 * NOISE, random_state=seed) < 0.05
    assert next_step_error(NOISE, random_state=seed) < 1.05 * NOISE[400:].std()
    assert next_step_error(NOISE.cumsum(), random_state=seed) < 1.15 * NOISE[400:].std()


def test_running_parity_needs_the_bound_lifted():
    bits = np.random.default_rng(0).integers(2, size=(80, 10, 1))
    parity = bits.cumsum(axis=1) % 2
    free, bound = (RecurrentRegressor(stable=how).fit(bits[:60], parity[:60]) for how in ("auto", True))
    assert (free.report_["stable"], bound.report_["stable"]) == (False, True)
    assert free.score(bits[60:], parity[60:]) > 0.95 > bound.score(bits[60:], parity[60:])


def test_one_target_at_the_end_recalls_the_first_step():
    X, y = np.random.default_rng(0).normal(size=(200, 20, 1)), np.full((200, 20), np.nan)
    y[:, -1] = X[:, 0, 0]
    model = RecurrentRegressor(5).fit(X[:150], y[:150])
    assert model.predict(X[150:]).shape == (50, 20)
    assert model.score(X[150:], y[150:]) > 0.95
    brief = RecurrentRegressor(5).fit(list(X[:150]), y[:150, -1])
    assert_array_equal(brief.predict(X[150:]), model.predict(X[150:])[:, -1])


def test_sequences_of_any_length_do_not_leak_into_each_other(forecaster):
    parts = [CHAOS[:50], CHAOS[70:71], CHAOS[100:130]]
    for part, values, ahead in zip(
        parts, forecaster.predict(parts), forecaster.forecast(parts, 4), strict=True
    ):
        assert_array_equal(values, forecaster.predict(part))
        assert_array_equal(ahead, forecaster.forecast(part, 4))
    assert [len(values) for values in forecaster.predict([part.tolist() for part in parts])] == [50, 1, 30]


def test_a_forecast_is_its_predictions_fed_back(forecaster):
    path = CHAOS[:450].tolist()
    for _ in range(5):
        path.append(forecaster.predict(path)[-1])
    assert_allclose(forecaster.forecast(CHAOS[:450], 5), path[450:])
    assert_allclose(path[450:], CHAOS[450:455], atol=0.03)


def test_columns_are_forecast_together_in_their_own_units():
    angle = 0.3 * np.arange(130)
    table = pd.DataFrame({"big": 5e8 + 1e6 * np.sin(angle), "small": 1e-6 * np.cos(angle), "still": 7.0})
    model = RecurrentRegressor(3).fit(table[:120])
    assert (np.abs(model.forecast(table[:120], 10) - table[120:]).max() < [1e4, 1e-8, 1e-3]).all()
    with pytest.raises(ValueError, match="has the columns"):
        model.predict(table[["small", "big", "still"]])


@pytest.mark.parametrize("series", [np.full(30, 2.5), np.arange(50.0), np.arange(3.0)], ids=len)
def test_degenerate_series(series):
    ahead = RecurrentRegressor(3).fit(series).forecast(series, 2)
    slope = series[1] - series[0]
    assert_allclose(ahead, series[-1] + slope * np.array([1, 2]), atol=0.05 if len(series) > 3 else 3)


def test_the_data_is_left_alone_and_threads_change_nothing(monkeypatch):
    X = np.random.default_rng(0).normal(size=(200, 40, 1))
    y, fits = np.roll(X, 1, axis=1), []
    X.flags.writeable = y.flags.writeable = False
    for threads in "12":
        monkeypatch.setenv("SINAPSA_NUM_THREADS", threads)
        with pytest.warns(ConvergenceWarning, match="max_iter=3"):
            fits.append(RecurrentRegressor(solver="lbfgs", max_iter=3).fit(X, y))
    assert_array_equal(fits[0].network_.weights, fits[1].network_.weights)
    assert len(fits[0].validation_loss_curve_) == 3


@pytest.mark.parametrize("kind", [RecurrentRegressor, FixedPointRegressor])
def test_save_pickle_and_clone(kind, tmp_path):
    X, y = lagged(CHAOS[:100], 2)
    model = kind(3).fit(X, y)
    sinapsa.save(model, tmp_path / "model.npz")
    for copy in (
        sinapsa.load(tmp_path / "model.npz"),
        pickle.loads(pickle.dumps(model)),
        clone(model).fit(X, y),
    ):
        assert_array_equal(copy.predict(X), model.predict(X))
        assert copy.report_ == json.loads(json.dumps(model.report_))
    with pytest.raises(ValueError, match="weights must be"):
        replace(model.network_, weights=model.network_.weights[:-1])


@pytest.mark.parametrize(
    ("options", "data", "message"),
    [
        ({}, ([1.0, np.nan, 2.0],), "X holds nan at step 1"),
        ({}, ([CHAOS, np.array([1, np.inf])],), "Sequence 1 of X holds inf"),
        ({}, (["a", "b"],), "real numbers"),
        ({}, (CHAOS * 1j,), "real numbers"),
        ({}, ([],), "not empty"),
        ({}, ([1.0],), "no target after the washout"),
        ({}, ([np.ones((5, 2)), np.ones((5, 3))],), "has 3 columns, and the first has 2"),
        ({}, (CHAOS, CHAOS[1:]), "600 steps in X and 599 in y"),
        ({}, ([CHAOS, CHAOS], [CHAOS]), "X holds 2 sequences, and y holds 1"),
        ({}, (np.ones((4, 5, 1)), np.ones(3)), "y holds 3 numbers"),
        ({"washout": 600}, (CHAOS,), "no target after the washout"),
        ({"hidden_units": 0}, (CHAOS,), "hidden_units must"),
        ({"hidden_units": 10**6}, (CHAOS,), "the limit is 10,000,000"),
        ({"feedback": "lstm"}, (CHAOS,), "feedback must"),
        ({"feedback": "jordan", "stable": True}, (CHAOS,), "Jordan's takes"),
        ({"activation": "step"}, (CHAOS,), "bounded slope"),
        ({"memory": 1}, (CHAOS,), "memory must"),
        ({"alpha": -1}, (CHAOS,), "alpha"),
        ({"validation_fraction": 1}, (CHAOS,), "validation_fraction"),
    ],
)
def test_bad_input_names_its_cause(options, data, message):
    model = RecurrentRegressor(**options)
    with pytest.raises(ValueError, match=message):
        model.fit(*data)
    with pytest.raises(NotFittedError):
        model.predict(CHAOS)


def test_bad_queries(forecaster):
    with pytest.raises(ValueError, match="has 2 columns"):
        forecaster.predict(np.ones((5, 2)))
    with pytest.raises(ValueError, match="steps must"):
        forecaster.forecast(CHAOS, 0)
    with pytest.raises(ValueError, match="without y"):
        RecurrentRegressor(2).fit(NOISE[:50], NOISE[:50]).forecast(NOISE)
    doubling = 1.2 ** np.arange(40)
    with pytest.raises(ValueError, match="grows without bound"):
        RecurrentRegressor(2).fit(doubling).forecast(doubling, 100_000)


def test_lagged_rows():
    X, y = lagged(np.arange(20).reshape(10, 2), 2, spacing=3, ahead=2)
    assert (X[0].tolist(), y[0].tolist(), len(X)) == ([6, 7, 0, 1], [10, 11], 5)
    with pytest.raises(ValueError, match="spans 4 steps"):
        lagged([1, 2, 3], 3)


def test_mackey_glass_solves_its_equation_and_is_chaotic():
    x = mackey_glass(3000)
    slope = 0.2 * x[:-18] / (1 + x[:-18] ** 10) - 0.1 * x[17:-1]
    assert_allclose((x[18:] - x[16:-2]) / 2, slope, atol=2e-3)
    gap = np.abs(x - mackey_glass(3000, start=1.2 + 1e-9))
    assert gap[-500:].max() > 1000 * gap[:100].max()


@pytest.mark.parametrize(("solver", "least"), [("auto", 0.999), ("lbfgs", 0.99)])
def test_a_fixed_point_network_learns_and_differentiates(solver, least):
    X = np.random.default_rng(0).uniform(-1, 1, (300, 2)) * [1, 100]
    y = np.column_stack([np.sin(2 * X[:, 0]), X[:, 0] * X[:, 1]])
    model = FixedPointRegressor(6, solver=solver, tol=0.1).fit(X[:200], y[:200])
    assert model.score(X[200:], y[200:]) > least
    way = np.array([1e-4, 2e-3])
    rise = (model.predict(X + way) - model.predict(X - way)) / 2
    assert_allclose(model.gradient(X) @ way, rise, rtol=1e-4, atol=1e-8)


def test_a_fixed_point_network_learns_xor():
    corners = [[0, 0], [0, 1], [1, 0], [1, 1]]
    assert_allclose(
        FixedPointRegressor().fit(corners, [0, 1, 1, 0]).predict(corners), [0, 1, 1, 0], atol=0.01
    )


@pytest.mark.parametrize("seed", [4, 5])
def test_a_layer_that_learned_only_noise_is_dropped(seed):
    noise = np.random.default_rng(seed).normal(size=700)
    model = RecurrentRegressor().fit(noise[:200])
    assert (model.report_["stopped"], model.score(noise[200:]) > -0.03) == ("no gain", True)
