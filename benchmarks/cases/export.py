"""Exported code beside the model's own `predict`. The error is the largest gap, over the largest answer."""

import ctypes
import runpy
import subprocess
import tempfile
import warnings
from pathlib import Path

import numpy as np

import sinapsa
from benchmarks.harness import Row, case, measure

_DRIVER = """
void rows(const double *x, double *y, long count) {
    for (long i = 0; i < count; i++) model_predict(x + i * MODEL_INPUTS, y + i * MODEL_OUTPUTS);
}"""


def _compiled(path):
    (driver := path.with_name("driver.c")).write_text(f'#include "{path.name}"{_DRIVER}')
    library = path.with_name("model.so")
    subprocess.run(["gcc", "-std=c99", "-O2", "-shared", "-fPIC", driver, "-o", library, "-lm"], check=True)
    rows = ctypes.CDLL(str(library)).rows

    def predict(X):
        y = np.empty(len(X))
        rows(X.ctypes, y.ctypes, ctypes.c_long(len(X)))
        return y

    return predict


def _session(path):
    import onnxruntime

    session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    return lambda X: session.run(None, {"X": X})[0]


_LOADERS = {".c": _compiled, ".py": lambda path: runpy.run_path(str(path))["predict"], ".onnx": _session}


def _rows(name, model, queries):
    predict = getattr(model, "predict", model)
    own = measure(lambda: predict(queries), enough=0.3)
    for suffix, loader in _LOADERS.items():
        with tempfile.TemporaryDirectory() as folder:
            yield _row(name, model, queries, own, Path(folder, "model" + suffix), loader)


def _row(name, model, queries, own, path, loader):
    written = measure(lambda: sinapsa.export(model, path), enough=0.3, settle=False)
    loaded = measure(lambda: loader(path), repeats=0, settle=False)
    run = measure(lambda: loaded.result(queries), enough=0.5)
    single = measure(lambda: [loaded.result(queries[k : k + 1]) for k in range(20)], enough=0.1, settle=False)
    note = (
        f"export {written.seconds:.2g} s, {path.stat().st_size / 1e3:,.0f} kB, compile or load "
        f"{loaded.seconds:.2g} s, one row from Python {single.seconds / 20 * 1e6:,.0f} us"
    )
    error = np.abs(run.result - own.result).max() / np.abs(own.result).max()
    return Row(f"{name}, {len(queries):,} rows, {path.suffix}", run, error, "predict", own, note=note)


def _friedman(rows, seed=0):
    from sklearn.datasets import make_friedman1

    return make_friedman1(rows, n_features=8, noise=1, random_state=seed)


@case
def export_small(data):
    """Friedman's function of 8 inputs. Goal: agreement to rounding, in memory that stays flat."""
    warnings.simplefilter("ignore")  # short training is enough for timing
    X, y = _friedman(1000)
    queries = _friedman(100_000, 1)[0]
    yield from _rows("MLP 8-20-20-1", sinapsa.MLPRegressor((20, 20), max_iter=10).fit(X, y), queries)
    yield from _rows("compact, 20 centres", sinapsa.CompactRBFRegressor(20, max_iter=20).fit(X, y), queries)
    for additive in False, True:
        model = sinapsa.RBFRegressor("matern52", stabilizer="radial", additive=additive).fit(X, y)
        yield from _rows(f"RBF{' with additive term' * additive}, 1,000 centres", model, queries[:10_000])


@case
def export_large(data):
    """100,000 centres, and 266,000 weights. Goal: seconds to export and to compile."""
    warnings.simplefilter("ignore")
    rng = np.random.default_rng(0)
    points = rng.random((100_000, 2))
    spline = sinapsa.RBFInterpolator(points, np.sin(6 * points).prod(axis=1))
    yield from _rows("thin plate, 100,000 centres", spline, rng.random((1000, 2)))
    network = sinapsa.MLPRegressor((512, 512), "relu", solver="adam", max_iter=1).fit(*_friedman(1000))
    yield from _rows("MLP 8-512-512-1", network, _friedman(10_000, 1)[0])
