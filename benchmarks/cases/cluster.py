"""Fits on a local Dask cluster, from Parquet files that the workers read again on each pass."""

import logging
import tempfile
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import psutil

from benchmarks.harness import Row, case, measure, rmse
from sinapsa import RBFRegressor

INPUTS = [f"x{k}" for k in range(8)]
FILE_ROWS, NOISE = 200_000, 0.1
FILE_BYTES = 8 * FILE_ROWS * (len(INPUTS) + 1)


def _frame(seed: int, rows: int):
    import pandas as pd

    rng = np.random.default_rng(seed)
    x = rng.random((len(INPUTS), rows))
    y = np.sin(3 * x[0] + 2 * x[1]) + x[2] * x[3] + x[4] ** 2 + NOISE * rng.normal(size=rows)
    return pd.DataFrame({**dict(zip(INPUTS, x, strict=True)), "y": y})


@contextmanager
def _folder(files: int):
    with tempfile.TemporaryDirectory() as folder:
        for index in range(files):
            path = Path(folder, f"{index:04}.parquet")
            _frame(index + 1, FILE_ROWS).to_parquet(path, compression=None, use_dictionary=False)
        yield folder


@contextmanager
def _workers(count: int, memory: float):
    from distributed import Client, LocalCluster

    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": logging.ERROR}
    with (
        LocalCluster(n_workers=count, threads_per_worker=1, memory_limit=int(memory), **options) as cluster,
        Client(cluster) as client,
    ):
        yield client


def _fit(client, folder: str, centers: int):
    """The run, its error on new rows, and a note. The workers have imported the library beforehand."""
    import dask.dataframe as dd

    def peak_megabytes():
        import resource

        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3

    def traffic():
        return psutil.net_io_counters(pernic=True)["lo"].bytes_sent

    small = _frame(0, 25_000)
    warm = dd.from_pandas(small, npartitions=4)
    RBFRegressor("matern52", 1.0, 0.1, centers=20).fit(warm[INPUTS], warm["y"])
    frame, before, workers = dd.read_parquet(folder), traffic(), set(client.nthreads())
    run = measure(lambda: RBFRegressor(centers=centers).fit(frame[INPUTS], frame["y"]), repeats=0)
    report, new = run.result.report_, _frame(0, 200_000)
    note = (
        f"{report['kernel']}; {report['passes']} solver passes over {report['chunks']} chunks; "
        f"expected_rmse {report['expected_rmse'][0]:.4f}; {(traffic() - before) / 1e6:.1f} MB sent; "
        f"workers peaked at {max(client.run(peak_megabytes).values()):.0f} MB, "
        f"{len(workers - set(client.nthreads()))} restarted"
    )
    return run, rmse(run.result.predict(new[INPUTS]), new["y"]), note


@case
def cluster_memory(data):
    """A table four times the workers' total memory limit fits. Writes 4.8 GB of temporary files."""
    memory = 600e6
    files = int(np.ceil(4 * 2 * memory / FILE_BYTES))
    with _folder(files) as folder, _workers(2, memory) as client:
        run, error, note = _fit(client, folder, 128)
    work = f"{files * FILE_ROWS:,} rows ({files * FILE_BYTES / 1e9:.2f} GB), 128 centres, 2 workers of 600 MB"
    yield Row(work, run, error, note=note)


@case
def cluster_scaling(data):
    """Two workers of one thread are 1.7 times as fast as one."""
    files, runs = 24, []
    with _folder(files) as folder:
        for count in 2, 1:
            with _workers(count, 2e9) as client:
                runs.append(_fit(client, folder, 1000))
    (two, error, note), (one, other_error, _) = runs
    work = f"{files * FILE_ROWS:,} rows, 1,000 centres, 2 workers"
    yield Row(work, two, error, "1 worker", one, other_error, note)
