"""Threads, forks, interrupts and the compile cache."""

import multiprocessing
import os
import subprocess
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from threadpoolctl import threadpool_info

from sinapsa import RBFInterpolator, RBFRegressor, save
from sinapsa.compute.threads import for_rows, parallel_map, serial_blas, thread_count

rng = np.random.default_rng(0)
POINTS, QUERIES = rng.random((400, 2)), rng.random((5000, 2))
VALUES = np.sin(5 * POINTS).sum(axis=1)


@pytest.mark.parametrize(("rows", "work"), [(0, 1e9), (1, 1e9), (7, 1), (1001, 1e4), (1001, 1e7)])
def test_pieces_cover_each_row_once(rows, work):
    pieces = for_rows(lambda piece: list(range(rows))[piece], rows, work)
    assert [row for piece in pieces for row in piece] == list(range(rows))


def test_an_interrupt_stops_the_remaining_work():
    done = []

    def work(item):
        if item == 3:
            raise KeyboardInterrupt
        done.append(np.linalg.eigvalsh(np.eye(60)))

    with pytest.raises(KeyboardInterrupt):
        parallel_map(work, range(100_000))
    assert len(done) < 50_000


def test_results_do_not_depend_on_the_thread_limit(monkeypatch):
    expected = RBFRegressor().fit(POINTS, VALUES).predict(QUERIES)
    monkeypatch.setenv("SINAPSA_NUM_THREADS", "1")
    assert thread_count() == 1
    np.testing.assert_array_equal(RBFRegressor().fit(POINTS, VALUES).predict(QUERIES), expected)


def test_blas_threads_are_restored_after_overlapping_users():
    with serial_blas():
        pass
    before = [pool["num_threads"] for pool in threadpool_info()]
    first, second = serial_blas(), serial_blas()
    first.__enter__(), second.__enter__()
    first.__exit__(None, None, None)
    assert {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"} == {1}
    second.__exit__(None, None, None)
    assert [pool["num_threads"] for pool in threadpool_info()] == before


def test_four_threads_predict_at_once():
    model = RBFRegressor().fit(POINTS, VALUES)
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda _: model.predict(QUERIES, return_std=True), range(8)))
    np.testing.assert_allclose(results, [model.predict(QUERIES, return_std=True)] * 8, atol=1e-7)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_forked_children_predict():
    fitted = RBFInterpolator(POINTS, VALUES)
    expected = fitted(QUERIES)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)
        with multiprocessing.get_context("fork").Pool(2) as pool:
            results = pool.map_async(fitted, [QUERIES] * 2).get(timeout=120)
    np.testing.assert_array_equal(results, [expected] * 2)


def test_an_old_processor_without_a_cache_folder_agrees_and_needs_no_scikit_learn():
    script = """
import sys, numpy as np, sinapsa
from numba.core import caching
caching.CacheImpl._locator_classes = []
x = np.linspace(0, 1, 40)[:, None]
print(sinapsa.RBFInterpolator(x, np.sin(x[:, 0]), kernel="matern52", epsilon=2)([[0.5]])[0])
assert "sklearn" not in sys.modules
"""
    environment = os.environ | {"NUMBA_CPU_NAME": "generic"}
    result = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert float(result.stdout) == pytest.approx(np.sin(0.5), abs=1e-7)


def test_the_command_explains_its_first_compilation_once(tmp_path):
    save(RBFInterpolator(POINTS[:20], VALUES[:20]), tmp_path / "model.npz")
    command = [sys.executable, "-m", "sinapsa", "grid", tmp_path / "model.npz", "--size", "2"]
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    runs = [
        subprocess.run(command, env=environment, capture_output=True, text=True, check=True) for _ in "12"
    ]
    assert [run.stderr.count("Compiling") for run in runs] == [1, 0]
    assert runs[0].stdout == runs[1].stdout
