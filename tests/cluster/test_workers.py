"""A real cluster of two worker processes on the loopback interface."""

import json
import logging
import os
import signal
from functools import partial

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from dask.utils import key_split
from distributed import Client, LocalCluster

import sinapsa
from sinapsa import SOM, RBFClassifier, RBFRegressor, approximate
from sinapsa.estimators.merging import merge_rows
from sinapsa.rbf.reduction import solve_reduced

FIXED = {"kernel": "matern52", "width": 1.0, "smoothing": 0.01, "centers": 40}


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": logging.CRITICAL}
    options |= {"scheduler_kwargs": {"dashboard": False, "dashboard_address": "127.0.0.1:0"}}
    folder = str(tmp_path_factory.mktemp("workers"))
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, local_directory=folder, **options) as started,
        Client(started, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture
def client(cluster, _in_this_thread):
    cluster.wait_for_workers(2, timeout=60)
    # By name: a worker that restarts is sent the configuration, and a client cannot be sent.
    with cluster.as_current(), dask.config.set(scheduler="distributed"):
        yield cluster


@pytest.fixture(scope="module")
def fatal():
    # Defined in here, so that it travels by value to workers that cannot import this file.
    def watch(folder, reading, parent, block):
        count = len(list(folder.iterdir())) + 1
        (folder / str(count)).touch()
        if count == reading and os.getpid() != parent:
            os.kill(os.getpid(), signal.SIGKILL)
        return block

    def fatal(X, folder, reading):
        """X, whose last chunk kills the worker that reads it for this time, counted from 1."""
        last = X.blocks[-1].map_blocks(partial(watch, folder, reading, os.getpid()), meta=X[:0].compute())
        return np.concatenate([X.blocks[:-1], last])

    return fatal


@pytest.mark.parametrize("kind", [RBFRegressor, RBFClassifier])
def test_the_fit_is_the_one_in_memory_on_the_same_centres(client, table, cut, kind):
    X, y = table[0], table[1] if kind is RBFRegressor else 1.0 * (table[1] > 0.5)
    model = kind(**FIXED, tol=1e-5).fit(cut(X, 0, 1, 30_000, 30_000).persist(), cut(y, 20_000, 50_000))
    network, samples = model.network_.posterior, merge_rows(X, y[:, None], np.ones(len(y)))[0]
    plain = solve_reduced(samples, network.hyperparameters, network.centers, network.masses, 1e-5).posterior
    assert np.std(network.mean(X) - plain.mean(X)) < 2e-5 * y.std()
    frame = dd.from_pandas(pd.DataFrame(X[:99]), npartitions=2)
    answers = [model.predict(rows.persist()) for rows in (cut(X[:99], 9, 9), frame)]
    assert model.score(frame.persist(), y[:99]) == pytest.approx(model.score(X[:99], y[:99]))
    for answer in answers:  # by now nothing else refers to the persisted rows
        np.testing.assert_allclose(answer.compute(), model.predict(X[:99]), atol=1e-9)


def test_chunks_are_summed_where_they_are_read(client, table, tmp_path):
    dd.from_pandas(pd.DataFrame(np.column_stack(table), columns=list("abcy")), 8).to_parquet(tmp_path)
    frame = dd.read_parquet(tmp_path)
    client.run(lambda dask_worker: dask_worker.transfer_incoming_log.clear())
    RBFRegressor(**FIXED).fit(frame[["a", "b", "c"]], frame["y"])
    logs = client.run(lambda dask_worker: list(dask_worker.transfer_incoming_log)).values()
    moved = {key_split(key) for log in logs for entry in log for key in entry["keys"]}
    assert "model" in moved
    assert moved <= {"model", "count", "chunk", "sum"}


def test_a_worker_killed_in_mid_fit_changes_nothing(client, table, cut, fatal, tmp_path):
    X, y = cut(table[0], 10_000, 20_000, 30_000), table[1]
    calm, before = RBFRegressor(**FIXED).fit(X, y), set(client.nthreads())
    # The survey and the sample read it first; the fourth reading is the solver's second.
    shaken = RBFRegressor(**FIXED).fit(fatal(X, tmp_path, 4), y)
    assert before - set(client.nthreads())
    np.testing.assert_array_equal(shaken.network_.posterior.weights, calm.network_.posterior.weights)
    assert shaken.report_ == calm.report_


def test_a_worker_killed_while_a_map_draws_its_sample_changes_nothing(client, table, cut, fatal, tmp_path):
    X, before = cut(table[0], 10_000, 20_000), set(client.nthreads())
    shaken = SOM((4, 4), epochs=3, random_state=0).fit(fatal(X, tmp_path, 2))
    assert before - set(client.nthreads())
    np.testing.assert_array_equal(shaken.weights_, SOM((4, 4), epochs=3, random_state=0).fit(X).weights_)
    np.testing.assert_allclose(shaken.weights_, SOM((4, 4), epochs=3, random_state=0).fit(table[0]).weights_)


def test_a_worker_killed_in_mid_sampling_loses_no_run(client, tmp_path):
    parent, before = os.getpid(), set(client.nthreads())

    def simulate(x):
        assert os.getpid() != parent
        if x[0] > 0.9 and not (tmp_path / "killed").exists():
            (tmp_path / "killed").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return np.sin(3 * x[0])

    result = approximate(simulate, [(0, 1)], budget=16, executor=client, design="sobol")
    calm = approximate(lambda x: np.sin(3 * x[0]), [(0, 1)], budget=16, design="sobol")
    assert before - set(client.nthreads())
    assert result.model.report_["sampling"] == calm.model.report_["sampling"]
    np.testing.assert_array_equal(np.sort(result.X, axis=0), np.sort(calm.X, axis=0))
    np.testing.assert_allclose(result.predict([[0.3]]), calm.predict([[0.3]]))


def test_the_command_on_a_scheduler(client, cli, table, tmp_path):
    frame = pd.DataFrame(np.column_stack(table), columns=list("abcy"))
    frame.assign(half=frame["b"] > 0.5).to_parquet(tmp_path / "runs", partition_cols=["half"])
    arguments = "fit", tmp_path / "runs", "-t", "y", "--ignore", "half", "--json", "--centers", 40
    arguments += "--kernel", "matern52", "--width", 1, "--smoothing", 0.01
    done = client.run_on_scheduler(lambda dask_scheduler: dask_scheduler.n_tasks)
    there = cli(*arguments, "--scheduler", client.scheduler.address, "-o", tmp_path / "model.npz")
    assert there.status == 0, there.err
    assert client.run_on_scheduler(lambda dask_scheduler: dask_scheduler.n_tasks) > done
    here = json.loads(cli(*arguments).out)["report"]
    assert json.loads(there.out)["report"]["expected_rmse"] == pytest.approx(here["expected_rmse"])
    assert sinapsa.load(tmp_path / "model.npz").score(frame, frame["y"]) > 0.95
