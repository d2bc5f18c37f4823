"""Whole processes, beside the time to import the two libraries that every fit needs."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.harness import Row, Run, case, measure

FIT = """
import numpy as np, sinapsa
X = np.random.default_rng(0).random((50, 2))
sinapsa.RBFRegressor().fit(X, np.sin(3 * X[:, 0]) + X[:, 1]).predict(X)
"""


def _process(*arguments, cold=False):
    with tempfile.TemporaryDirectory() as empty:
        environment = os.environ | ({"NUMBA_CACHE_DIR": empty} if cold else {})
        subprocess.run([sys.executable, *arguments], env=environment, check=True, capture_output=True)


@case
def startup(data):
    """New processes. Goal, in units of the imports: --help 0.3; a fit 1.7; with nothing compiled yet 7."""
    imports = measure(lambda: _process("-c", "import sklearn.base, numba"))

    def row(name, *arguments, cold=False):
        run = measure(lambda: _process(*arguments, cold=cold), repeats=0 if cold else 3, enough=20)
        return Row(name, run, np.nan, "imports", imports, note=f"{run.seconds / imports.seconds:.2f} units")

    with tempfile.TemporaryDirectory() as folder:
        table, X = Path(folder, "runs.csv"), np.random.default_rng(0).random((50, 2))
        columns = np.column_stack([X, np.sin(3 * X[:, 0]) + X[:, 1]])
        np.savetxt(table, columns, delimiter=",", header="a,b,y", comments="")
        command = "-m", "sinapsa", "fit", str(table), "--target", "y"
        yield row("sinapsa --help", "-m", "sinapsa", "--help")
        yield row("Fit and predict 50 rows", "-c", FIT)
        yield row("sinapsa fit, 50 rows", *command)
        yield row("Fit and predict, empty cache", "-c", FIT, cold=True)
        yield row("sinapsa fit, empty cache", *command, cold=True)


SMALL_FITS = """
import time, numpy as np, sinapsa
from sklearn.model_selection import cross_val_score
X = np.random.default_rng(0).random(({rows}, 4))
y, times = np.sin(3 * X).sum(axis=1) + 0.1 * np.cos(1e5 * X[:, 0]), []
for _ in range(4):
    start = time.perf_counter()
    cross_val_score(sinapsa.{model}(random_state=0), X, y, cv=6, n_jobs={jobs})
    times.append(time.perf_counter() - start)
print(min(times))
"""


@case
def oversubscribed(data):
    """Six fits in a row, and as two jobs. Goal: never over 1.2 times as slow as with one thread."""

    def timed(script, **limits):
        command = [sys.executable, "-W", "ignore", "-c", script]
        seconds = float(subprocess.check_output(command, env=os.environ | limits))
        return Run(None, seconds, np.nan, np.nan)

    for model, rows in ("RBFRegressor", 60), ("RBFRegressor", 400), ("MLPRegressor", 200):
        for jobs in 1, 2:
            script = SMALL_FITS.format(model=model, rows=rows, jobs=jobs)
            single = timed(script, OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
            yield Row(f"{model}, {rows} rows, {jobs} jobs", timed(script), np.nan, "one thread", single)
