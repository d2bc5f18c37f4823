import json
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from multiprocessing import get_context
from threading import Barrier

import numpy as np
import pandas as pd
import pytest

import sinapsa
from sinapsa import approximate

SQUARE = [(0, 1), (0, 1)]
Q = np.random.default_rng(0).random((4000, 2))


def wave(x):
    return np.sin(3 * x[..., 0]) + x[..., 1]


def peak(x):
    return 1 / (1 + 200 * ((x - 0.4) ** 2).sum(axis=-1)) - x[..., 0]


def rmse(result, function, points=Q):
    return np.sqrt(np.mean((result.predict(points) - function(points)) ** 2, axis=0))


def test_active_points_beat_sobol_points_and_both_know_their_error():
    active, sobol = (approximate(peak, SQUARE, 120, design=design) for design in ("active", "sobol"))
    assert rmse(active, peak) < 0.1 * rmse(sobol, peak)
    for result in (active, sobol):
        assert 1 / 3 < result.error / rmse(result, peak) < 3
    assert json.loads(json.dumps(active.report_))["expected_rmse"] == [active.error]


@pytest.mark.parametrize("design", ["active", "sobol", "random", "grid"])
def test_designs_follow_their_seed(design):
    first, again, other = (approximate(wave, SQUARE, 25, design=design, random_state=s) for s in (1, 1, 2))
    assert first.X.shape == (25, 2)
    assert np.array_equal(first.X, again.X)
    assert np.array_equal(first.X, other.X) == (design == "grid")
    assert np.array_equal(first.y, [wave(x) for x in first.X])


def test_tolerance_stops_early_and_a_missed_one_warns():
    result = approximate(wave, SQUARE, 300, tol=1e-4)
    assert result.converged
    assert len(result.X) < 80
    assert max(result.error, rmse(result, wave)) < 1e-4
    with pytest.warns(RuntimeWarning, match="budget after 25 calls"):
        assert not approximate(peak, SQUARE, 25, tol=1e-9).converged


def test_time_limit(monkeypatch):
    calls = []
    monkeypatch.setattr(time, "monotonic", lambda: len(calls))
    result = approximate(lambda x: calls.append(x) or wave(x), SQUARE, 100, time_limit=7.5)
    assert (result.stopped, len(calls)) == ("time_limit", 8)


def test_starting_samples_are_kept_and_do_not_end_the_search():
    x = np.array([0.9, 0.95, 1.0])
    result = approximate(lambda x: max(0.5 - x[0], 0) ** 3, (0, 1), 100, tol=1e-4, start=(x, 0 * x))
    assert np.array_equal(result.X[:3, 0], x)
    assert result.predict([0.1]) == pytest.approx(0.064, abs=3e-4)


def test_outputs_count_alike_whatever_their_units():
    def three(x):
        return np.stack([1e9 * wave(x), 1e-9 * peak(x), 0.1 + 0 * wave(x)], axis=-1)

    result = approximate(three, SQUARE, 120)
    assert result.error.shape == (3,)
    assert np.all(rmse(result, three) < [1e7, 1e-11, 1e-12])


def test_a_logarithmic_axis_saves_in_raw_units_under_its_name(tmp_path):
    def response(x):
        return np.sin(np.log(x[..., 0])) * x[..., 1]

    result = approximate(response, {"rate": (1e-5, 10, "log"), "depth": (1, 2)}, 80)
    assert 0.3 < np.mean(result.X[:, 0] < 1e-2) < 0.7
    sinapsa.save(result.model, tmp_path / "model.npz")
    model, frame = sinapsa.load(tmp_path / "model.npz"), pd.DataFrame({"depth": [1.5], "rate": [3e-5]})
    assert (
        model.predict(frame) == result.predict(frame) == pytest.approx(1.5 * np.sin(np.log(3e-5)), abs=1e-3)
    )
    assert model.gradient(frame)[0, 0] == pytest.approx(1.5 * np.cos(np.log(3e-5)) / 3e-5, rel=1e-2)


@pytest.mark.parametrize("failure", [lambda: np.nan, lambda: 1 / 0])
def test_a_failing_region_is_recorded_and_avoided(failure):
    result = approximate(lambda x: failure() if x[0] > 0.7 else wave(x), SQUARE, 100)
    assert len(result.X) + len(result.failures) == len(result.runs) == 100
    assert all(run.x[0] > 0.7 and ("nan" in run.message or "Zero" in run.message) for run in result.failures)
    assert sum(run.y is None for run in result.runs[50:]) < 15
    assert rmse(result, wave, Q * [0.7, 1]) < 1e-4


def test_rubbish_answers_are_failures():
    answers = iter([1.0, None, "text", 1j, [1, 2], [], [[1]], 1e300, {}, 2.0, [3.0]])
    result = approximate(lambda x: next(answers), SQUARE, 11)
    assert result.y.tolist() == [1, 2, 3]
    assert all(run.message for run in result.failures)


def test_when_the_first_runs_all_fail_their_message_is_shown():
    with pytest.raises(ValueError, match=r"first 10 runs failed.*IndexError: index 5"):
        approximate(lambda x: x[5], SQUARE)


def test_a_jump_does_not_take_the_budget():
    def step(x):
        return (x[..., 0] > 0.3) + np.sin(8 * x[..., 0])

    result, x = approximate(step, (0, 1), 80), Q[:, :1]
    assert np.count_nonzero(abs(result.X - 0.3) < 0.01) <= 20
    assert rmse(result, step, x[abs(x[:, 0] - 0.3) > 0.03]) < 2e-3


def test_noise_is_measured_and_not_chased():
    errors = {"active": [], "sobol": []}
    for seed in range(3):
        for design, found in errors.items():
            noise = iter(np.random.default_rng(seed).normal(0, 0.1, 200))
            result = approximate(
                lambda x, e=noise: wave(x) + next(e), SQUARE, 200, design=design, random_state=seed
            )
            assert result.noise == pytest.approx(0.1, rel=0.3)
            assert result.error < 0.05
            found.append(rmse(result, wave))
    # Three draws of the noise leave each mean uncertain by about a sixth.
    assert np.mean(errors["active"]) < 1.2 * np.mean(errors["sobol"])


def test_a_flat_function_is_searched_evenly():
    result = approximate(lambda x: 2 * x[0], (0, 1), 60)
    assert np.diff(np.sort(result.X[:, 0])).max() < 2.5 / 60


def test_threads_run_side_by_side():
    together = Barrier(4, timeout=20)
    with ThreadPoolExecutor(4) as pool:
        result = approximate(lambda x: 0 * together.wait() + wave(x), SQUARE, 40, executor=pool)
    assert len(np.unique(result.X, axis=0)) == 40


def test_processes():
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        assert approximate(np.sum, SQUARE, 8, executor=pool).y.shape == (8,)
        with pytest.raises(Exception, match=r"pickle|local object"):
            approximate(lambda x: 0, SQUARE, 8, executor=pool)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"budget": 0}, "budget"),
        ({"budget": 10**9}, "10,000"),
        ({"tol": -1}, "tol"),
        ({"tol": [1, 2]}, "2 entries"),
        ({"time_limit": np.nan}, "time_limit"),
        ({"design": "latin"}, "design"),
        ({"design": "grid", "budget": 3}, "at least 4"),
        ({"jobs": 2}, "executor"),
        ({"start": Q}, "pair"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(ValueError, match=message):
        approximate(wave, SQUARE, **options)


def test_samples_crowded_on_a_spike_are_not_lost_to_rounding(tmp_path):
    def spike(x):
        return x[..., 0] + 1 / (1 + ((x[..., 0] - 0.43) / 0.005) ** 2)

    result, points = approximate(spike, [(0, 1)], 600, random_state=1), np.linspace(0, 1, 20_001)[:, None]
    assert rmse(result, spike, points) < 1e-8
    assert 0.1 < result.error / rmse(result, spike, points) < 10
    sinapsa.save(result.model, tmp_path / "spike.npz")
    assert np.array_equal(sinapsa.load(tmp_path / "spike.npz").predict(points), result.predict(points))
