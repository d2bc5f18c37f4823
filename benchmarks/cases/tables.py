"""Reading tables and `sinapsa predict`, beside pandas. The error is the largest against the true values."""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

import sinapsa
from benchmarks.harness import Row, Run, case, measure
from sinapsa.frames import values
from sinapsa.frames.table import ReadOptions
from sinapsa.tables.reader import read_table

# Prints the seconds and the peak resident megabytes of a command. A small parent keeps its own out of it.
_WATCH = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stderr=subprocess.DEVNULL)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024 / 1e6)
"""
_WITH_PANDAS = """
import sys, pandas, sinapsa
frame = pandas.read_csv(sys.argv[2])
frame.assign(y_predicted=sinapsa.load(sys.argv[1]).predict(frame)).to_csv(sys.argv[3], index=False)
"""


def _write_csv(frame, path):
    pyarrow.csv.write_csv(pa.table(frame), path, pyarrow.csv.WriteOptions(quoting_style="none"))


def _reading(label, path, truth, labels=(), missing=(), **options):
    def ours():
        table = read_table(str(path), ReadOptions(missing=missing), labels=labels)
        return [values.numbers(table, i) for i in range(truth.shape[1])]

    run, peer = measure(ours, enough=2), measure(lambda: pd.read_csv(path, **options), enough=2)
    error = np.nanmax(np.abs(np.transpose(run.result) - truth))
    peer_error = np.nanmax(np.abs(peer.result.iloc[:, : truth.shape[1]].to_numpy() - truth))
    return Row(label, run, error, "pandas.read_csv", peer, peer_error)


@case
def tables_read(data):
    """A million rows of 8 numbers, read and converted. Goal: a clean file in 1.5 times pandas' time."""
    full = np.random.default_rng(0).normal(size=(1_000_000, 8))
    short = full.round(4)
    gaps = np.where(np.abs(short) > 2.5, np.nan, short)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "data.csv")
        for label, truth in (
            ("17 digits", full),
            ("whole numbers", (100 * full).round()),
            ("4 decimals, 1% gaps", gaps),
            ("4 decimals", short),
        ):
            _write_csv(pd.DataFrame(truth, columns=list("abcdefgh")), path)
            yield _reading(label, path, truth)
        yield _reading("--missing", path, short, missing=("-999",))
        content = path.read_bytes()
        path.write_bytes(content.replace(b",", b";").replace(b".", b","))
        yield _reading("decimal commas", path, short, sep=";", decimal=",")
        path.write_bytes(content.replace(b",", b"  "))
        yield _reading("aligned with spaces", path, short, sep=r"\s+")
        grouped = np.column_stack([short[:, :-1], (100 * full[:, -1]).round()])
        _write_csv(pd.DataFrame(grouped, columns=list("abcdefgh")), path)
        yield _reading("--groups on one column", path, grouped, labels=["h"])


def _watched(*arguments):
    command = [sys.executable, "-c", _WATCH, sys.executable, *map(str, arguments)]
    seconds, megabytes = map(float, subprocess.check_output(command).split())
    return Run(None, seconds, seconds, megabytes)


def _function(X):
    return np.sin(3 * X[:, 0]) + X[:, 1] * X[:, 2] - X[:, 3]


def _predicting(rows, suffixes, with_peer):
    generator = np.random.default_rng(0)
    X, queries = generator.random((300, 4)), generator.random((rows, 4)).round(6)
    with tempfile.TemporaryDirectory() as folder:
        model, out = Path(folder, "model.npz"), Path(folder, "out.csv")
        frame = pd.DataFrame(queries, columns=list("abcd"))
        fitted = sinapsa.RBFRegressor().fit(pd.DataFrame(X, columns=frame.columns), _function(X))
        sinapsa.save(fitted, model)
        alone = measure(lambda: fitted.predict(frame[:1_000_000]), repeats=1)
        note = f"the model alone takes {alone.seconds:.2f} s a million rows"

        def error():
            wanted = pyarrow.csv.ConvertOptions(include_columns=["y_predicted"])
            return np.abs(pyarrow.csv.read_csv(out, convert_options=wanted)[0] - _function(queries)).max()

        writers = {"csv": _write_csv, "parquet": pd.DataFrame.to_parquet, "npy": lambda f, p: np.save(p, f)}
        for suffix in suffixes:
            writers[suffix](frame, path := Path(folder, f"data.{suffix}"))
            run = _watched("-m", "sinapsa", "predict", model, path, "--out", out)
            row = Row(f"{rows:,} rows, {suffix}", run, error(), note=note)
            if with_peer:
                row.peer_name, row.peer = "pandas", _watched("-c", _WITH_PANDAS, model, path, out)
                row.peer_error = error()
            yield row
            path.unlink()


@case
def tables_predict(data):
    """The whole command, on 4 inputs and 300 centres. Goal: ten million rows in under 500 MB."""
    yield from _predicting(1_000_000, ["csv"], with_peer=True)
    yield from _predicting(10_000_000, ["csv"], with_peer=False)


@case
def tables_predict_binary(data):
    """The same from Parquet and NPY. Goal: ten million rows in under 500 MB."""
    yield from _predicting(10_000_000, ["parquet", "npy"], with_peer=False)
