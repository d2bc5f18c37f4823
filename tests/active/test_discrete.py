from concurrent.futures import ThreadPoolExecutor
from itertools import product

import numpy as np
import pandas as pd
import pytest

import sinapsa
from sinapsa import ActiveSampler, approximate
from sinapsa.active.designs import DESIGNS

MODULI = {"steel": 2.1, "alu": 0.7, "none": 1.1}
BOUNDS = {"t": (0, 1), "ribs": (0, 6, "int"), "metal": list(MODULI)}
ROWS = [[0.3, 2, "alu"], [0.9, 6, "steel"], [0.1, 0, "none"]]


def sag(x):
    return np.sin(3 * x[0]) * (1 + x[1]) / MODULI[x[2]]


def distinct(result):
    return len({tuple(run.x) for run in result.runs})


@pytest.mark.parametrize("bounds", [BOUNDS, list(BOUNDS.values())])
def test_a_mixed_model_predicts_from_rows_and_is_saved(bounds, tmp_path):
    def checked(x):
        assert (x.shape, [type(cell) for cell in x]) == ((3,), [float, int, str])
        return sag(x)

    result, expected = approximate(checked, bounds, budget=70), list(map(sag, ROWS))
    assert not result.failures
    assert result.y.tolist() == list(map(sag, result.X))
    assert result.predict(ROWS) == pytest.approx(expected, abs=0.01)
    assert result.error < 0.01
    sinapsa.save(result.model, tmp_path / "m.npz")
    model = sinapsa.load(tmp_path / "m.npz")
    frame = pd.DataFrame(ROWS, columns=model.feature_names_in_).iloc[:, ::-1]
    assert model.predict(frame).tolist() == model.predict(ROWS).tolist() == result.predict(ROWS).tolist()


def test_integers_alone_stay_in_an_array_of_floats():
    result = approximate(lambda x: x[0] * x[1], [(0, 1), (1, 500, "int", "log")], budget=30)
    assert result.X.dtype == float
    assert not (result.X[:, 1] % 1).any()
    assert isinstance(result.model, sinapsa.RBFRegressor)


@pytest.mark.parametrize("design", DESIGNS)
def test_a_small_space_is_run_once_and_reproduced(design):
    points = list(product(range(1, 13), MODULI))
    table = dict(zip(points, np.random.default_rng(0).normal(size=len(points)), strict=True))
    result = approximate(lambda x: table[tuple(x)], [(1, 12, "int", "log"), list(MODULI)], 90, design=design)
    assert (result.stopped, len(result.runs), distinct(result)) == ("design", 36, 36)
    assert result.predict(points) == pytest.approx(list(table.values()), abs=1e-6)


def test_failed_pending_and_resumed_points_are_not_run_again(tmp_path):
    def func(x):
        return np.nan if x[0] == 3 else x[0] ** 2 * MODULI[x[1]]

    bounds, path = [(0, 19, "int"), list(MODULI)], tmp_path / "c.jsonl"
    start = [[0, "alu"], [25, "alu"]], [0, 437.5]
    with ThreadPoolExecutor(4) as pool:
        approximate(func, bounds, 35, executor=pool, checkpoint=path, start=start)
        result = approximate(func, bounds, 99, executor=pool, checkpoint=path, start=start)
    assert (len(result.runs), distinct(result), len(result.failures)) == (59, 59, 3)
    with pytest.raises(ValueError, match="for the bounds"):
        approximate(func, [(0, 19), list(MODULI)], 99, checkpoint=path)


def test_asking_for_more_points_than_there_are():
    sampler = ActiveSampler([["a", "b"], (0, 2, "int")])
    X = sampler.ask(10)
    assert sorted(map(tuple, X)) == list(product("ab", range(3)))
    assert sampler.ask().shape == (0, 2)
    sampler.tell(X, X[:, 1])
    assert not len(sampler.pending)
    assert sampler.error < 1e-5


@pytest.mark.parametrize("seed", range(3))
def test_noise_on_integers_is_smoothed_and_the_error_is_honest(seed):
    def wave(x):
        return np.sin(x[0] / 8) * np.cos(x[1] / 10)

    rng, Q = np.random.default_rng(seed), np.array(list(product(range(31), repeat=2)))
    result = approximate(lambda x: wave(x) + 0.05 * rng.normal(), [(0, 30, "int")] * 2, 90, random_state=seed)
    error = np.sqrt(np.mean((result.predict(Q) - wave(Q.T)) ** 2))
    assert distinct(result) == 90
    assert error < 0.04
    assert 0.4 < result.error / error < 2.5


def test_a_twin_refutes_garbage_among_mixed_inputs():
    calls = iter(range(1, 99))
    result = approximate(lambda x: -9999 if next(calls) == 40 else sag(x), BOUNDS, budget=70)
    assert result.run_numbers(result.outliers) == [40]
    assert result.predict(ROWS) == pytest.approx(list(map(sag, ROWS)), abs=0.02)


def test_a_grid_holds_every_label_and_spends_the_rest_on_ranges():
    X = ActiveSampler(BOUNDS | {"ribs": (0, 2, "int")}, design="grid", budget=100).ask(100)
    assert [len(set(column)) for column in X.T] == [11, 3, 3]
