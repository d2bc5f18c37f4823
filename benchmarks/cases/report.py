"""What `--report` adds to a command in a fresh process: its seconds, imports included, and its size."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.harness import Row, Run, case

_PROGRAM = "import sys, math; x, y = map(float, sys.argv[1:]); print(math.sin(5 * x) * y)"


def _row(work, command, table, *options):
    """The report is a command's last step, so it takes the time between its last two messages."""
    with tempfile.TemporaryDirectory() as folder:
        if isinstance(table, pd.DataFrame):
            table.to_parquet(table := Path(folder, "table.parquet"))
        data = [str(Path(table).resolve())] if table else []
        arguments = [sys.executable, "-m", "sinapsa", command, *data, "-q", "--report", "r.html", *options]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        start = time.perf_counter()
        with subprocess.Popen(arguments, cwd=folder, text=True, **pipes) as process:
            lines = [(time.perf_counter(), line) for line in process.stdout]
        if process.returncode or not lines[-1][1].startswith("Wrote"):
            raise RuntimeError("".join(line for _, line in lines))
        seconds, page = lines[-1][0] - lines[-2][0], Path(folder, "r.html").read_bytes()
    note = f"{len(page) / 1e6:.2f} MB; the command before it took {lines[-2][0] - start:.1f} s"
    note += "; a lesser copy was tested" * (b"used a copy" in page)
    return Row(work, Run(None, seconds, np.nan, np.nan), np.nan, note=note)


def _table(rows, inputs, targets=1):
    """Noisy waves, each along a direction of its own in the first ten inputs."""
    generator = np.random.default_rng(0)
    X = generator.random((rows, inputs))
    waves = np.sin(X[:, :10] @ generator.normal(size=(min(inputs, 10), targets)) * 2)
    values = np.hstack([waves + 0.05 * generator.normal(size=waves.shape), X])
    names = [f"y{k}" for k in range(targets)] + [f"x{k}" for k in range(inputs)]
    return pd.DataFrame(values, columns=names)


def _fit_public(data, name, model):
    path = data.folder / f"{name}.csv"
    target = pd.read_csv(path, nrows=0).columns[-1]
    return _row(f"fit {name}, {model}", "fit", path, "-t", target, "--model", model)


@case
def report_radial(data):
    """Public tables, the default model. Goal, here and in the other report cases: under 5 s and 3 MB."""
    for name in "mcycle", "concrete", "power_plant":
        yield _fit_public(data, name, "rbf")


@case
def report_copies(data):
    """The models that keep no held-out predictions, so that the report must fit a copy."""
    for name, model in ("concrete", "compact"), ("letter", "mlp"), ("letter", "lvq"):
        yield _fit_public(data, name, model)


@case
def report_rows(data):
    """A million rows."""
    yield _row("fit 1,000,000 rows of 2 inputs, rbf", "fit", _table(10**6, 2), "-t", "y0")
    yield _row(
        "fit 1,000,000 rows of 10, compact", "fit", _table(10**6, 10), "-t", "y0", "--model", "compact"
    )


@case
def report_centers(data):
    """The dearest models to draw: a centre at each of a million rows, and the largest with an exact band."""
    rough = "-t", "y0", "--kernel", "matern12", "--width", "0.3", "--smoothing", "0.01", "--no-additive"
    yield _row("fit 1,000,000 centres, rbf", "fit", _table(10**6, 2), *rough, "--solver", "iterative")
    yield _row("fit 5,000 rows of 200 inputs, rbf", "fit", _table(5000, 200), *rough)


@case
def report_wide(data):
    """Many inputs, targets and classes."""
    linear, fixed = ["--model", "perceptron"], ["--kernel", "matern32", "--width", "1", "--smoothing", "0.01"]
    yield _row("fit 5,000 rows of 500 inputs, perceptron", "fit", _table(5000, 500), "-t", "y0", *linear)
    targets = ["-t", ",".join(f"y{k}" for k in range(300))]
    yield _row("fit 300 targets of 2 inputs, rbf", "fit", _table(3000, 2, 300), *targets, *fixed)
    six = "-t", "y0,y1,y2,y3,y4,y5", "--model", "compact", "--centers", "60"
    yield _row("fit 6 targets of 3 inputs, compact", "fit", _table(5000, 3, 6), *six)
    table = _table(20_000, 12)
    table["y0"] = "class " + (table[["x0", "x1"]] * [15, 20]).astype(int).astype(str).agg("-".join, axis=1)
    yield _row("fit 300 classes of 12 inputs, lvq", "fit", table, "-t", "y0", "--model", "lvq")


@case
def report_others(data):
    """The pages of map, compare and sample."""
    letter, rows = data.folder / "letter.csv", ["--label", "letter", "-o", "rows.csv"]
    yield _row("map letter", "map", letter, *rows)
    yield _row("map letter on 100 by 100 units", "map", letter, *rows, "--shape", "100x100")
    yield _row("compare on Runge's function", "compare", None, "--function", "runge")
    bounds = "--bounds", "x=0:1", "--bounds", "y=0:1", "--budget", "100", "-o", "model.npz"
    program = sys.executable, "-S", "-c", _PROGRAM, "{x}", "{y}"
    yield _row("sample 100 runs", "sample", None, *bounds, "--", *program)
