"""`sinapsa sample`."""

import os
import re
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, Option

import sinapsa
from sinapsa.cli.console import check_outputs, say, show, write_text
from sinapsa.cli.options import Json, Quiet, Report, check_report, reads_table, reporting, split_names

if TYPE_CHECKING:
    from sinapsa.active.checkpoint import Run
    from sinapsa.active.result import Approximation
    from sinapsa.frames.table import ReadOptions

MAX_JOBS = 256
_RUN_COLUMNS = "run_seconds", "run_error"
_SECONDS_BETWEEN_TABLES = 2.0
_STOPS = {
    "budget": "The budget is spent",
    "tol": "The estimated error is within --tol",
    "time_limit": "The time limit has passed",
    "design": "The grid is complete",
}

_MOST_ODD_RUNS = 15
_ODD_HEADINGS = {
    "outliers": "Runs left out as gross errors",
    "suspects": "Runs that stand out, but are trusted until a run beside them says otherwise",
}


@reads_table
def sample(
    command: Annotated[
        list[str], Argument(metavar="-- PROGRAM ARGUMENT...", help="With {NAME} for each input.")
    ],
    bounds: Annotated[list[str], Option(metavar="NAME=LOW:HIGH[:log]", help="An input; repeat for each.")],
    out: Annotated[str, Option("--out", "-o", metavar="MODEL.npz", help="Save the model here.")],
    reading: "ReadOptions",
    budget: Annotated[int, Option(min=2, help="The most runs, earlier ones included.")] = 300,
    tol: Annotated[list[float] | None, Option(help="Stop at this estimated RMSE; one, or one each.")] = None,
    target: Annotated[
        list[str] | None,
        Option("--target", "-t", metavar="NAME", help="Name each output, in the order printed."),
    ] = None,
    jobs: Annotated[int, Option("--jobs", "-j", min=1, max=MAX_JOBS, help="Runs at a time.")] = 1,
    timeout: Annotated[
        float | None, Option(metavar="SECONDS", help="End any longer run; no default.")
    ] = None,
    time_limit: Annotated[float | None, Option(metavar="SECONDS", help="Start no run after this.")] = None,
    design: Annotated[
        Literal["active", "sobol", "random", "grid"], Option(help="How to place runs.")
    ] = "active",
    runs: Annotated[
        str | None, Option(metavar="FILE.csv", help="All runs; MODEL.runs.csv by default.")
    ] = None,
    checkpoint: Annotated[
        str | None, Option(metavar="FILE", help="MODEL.checkpoint.jsonl by default.")
    ] = None,
    seed: Annotated[int, Option(min=0, max=2**32 - 1, help="Seed of the points.")] = 0,
    report: Report = None,
    as_json: Json = False,
    quiet: Quiet = False,
    start: Annotated[str | None, Option(metavar="DATA", help="A table of existing samples.")] = None,
) -> None:
    """Run a program where its answers teach most, and fit a model.

    The program runs without a shell and prints its results on its last line. The same command again
    resumes after an interruption. Example:

    sinapsa sample --bounds x=0:1 --bounds y=0:5 --out model.npz -- ./simulate {x} {y}
    """
    axes = _read_bounds(bounds)
    names = list(axes)
    if Path(out).suffix.lower() != ".npz":
        raise ValueError(f"--out takes a name for the model file, such as model.npz, not {out!r}")
    if timeout is not None and not 0 < timeout < 1e9:
        raise ValueError(f"--timeout takes a positive number of seconds, not {timeout}")
    runs = runs or str(Path(out).with_suffix(".runs.csv"))
    checkpoint = checkpoint or str(Path(out).with_suffix(".checkpoint.jsonl"))
    if "-" in (runs, checkpoint):
        raise ValueError("--runs and --checkpoint take names of files, not -")
    check_report(report)
    sources = [*filter(os.path.isfile, command), start]
    check_outputs(sources, out=out, runs=runs, checkpoint=checkpoint, report=report)

    from concurrent.futures import ThreadPoolExecutor

    from sinapsa.active.program import Program
    from sinapsa.active.result import with_names
    from sinapsa.active.runner import Campaign
    from sinapsa.active.sampler import ActiveSampler
    from sinapsa.frames.table import counted
    from sinapsa.reports.summary import summary_text

    sampler = ActiveSampler(axes, design=design, budget=budget, random_state=seed)
    program = Program(command, names, timeout)
    existing, targets, start_rows = (
        _read_start(start, reading, names, target) if start else (None, split_names(target), {})
    )
    if len({*names, *targets, *_RUN_COLUMNS}) < len(names) + len(targets) + len(_RUN_COLUMNS):
        raise ValueError(f"inputs and targets need different names, other than {' and '.join(_RUN_COLUMNS)}")
    campaign = Campaign(sampler, tol or None, time_limit, existing)
    campaign.command, campaign.outputs = command, len(targets) or None
    table = _RunTable(runs, campaign.runs, names, targets)
    campaign.after_run = table.refresh
    try:
        # The program's block ends first, so that the threads have nothing left to wait for.
        with _interruptible(), ThreadPoolExecutor(jobs) as threads, program:
            result = campaign.run(program, threads, jobs, checkpoint, not quiet)
    except KeyboardInterrupt:
        say(f"Interrupted. Finished runs are in {checkpoint}; the same command resumes.")
        raise
    finally:
        table.write()

    model = with_names(result.model.estimator, names, targets)
    odd = {
        kind: _describe_runs(result, rows, Path(runs).name, start_rows)
        for kind, rows in (("outliers", result.outliers), ("suspects", result.suspects))
    }
    model.estimator.report_["sampling"] |= odd
    sinapsa.save(model, out)
    say(f"{_STOPS[result.stopped]}: {counted(len(result.runs), 'run')}, listed in {runs}. Saved {out}.")
    if failures := result.failures:
        say(f"{counted(len(failures), 'run')} failed. The first: {failures[0].message}")
    show("\n\n".join([summary_text(model, as_json), *([] if as_json else _odd_sections(odd))]))
    if report is not None:
        with reporting(report, saved=out):
            from sinapsa.reports.sample import write_sample_report

            write_sample_report(report, model, result, _STOPS[result.stopped], runs, start_rows)


def _describe_runs(
    result: "Approximation", rows: Any, table: str, start: dict[bytes, str]
) -> list[dict[str, Any]]:
    """For these rows of the samples: the run's number, the row of the file that lists it, and its answer."""
    from sinapsa.active.result import sample_key

    # The table of runs has its names in row 1.
    return [
        {
            "run": number,
            "row": f"{number + 1} of {table}" if number else start[sample_key(result.X[row], result.y[row])],
            "y": result.y[row].reshape(-1).tolist(),
        }
        for row, number in zip(rows, result.run_numbers(rows), strict=True)
    ]


def _odd_sections(odd: dict[str, list[dict[str, Any]]]) -> Iterator[str]:
    for kind, runs in odd.items():
        lines = [
            (f"Run {run['run']}" if run["run"] else "A starting sample")
            + f" (row {run['row']}) gave {', '.join(f'{value:.7g}' for value in run['y'][:5])}"
            + (", ..." if run["y"][5:] else ".")
            for run in runs[:_MOST_ODD_RUNS]
        ]
        if more := len(runs) - len(lines):
            lines.append(f"And {more} more, which --json lists.")
        if lines:
            yield "\n  ".join([_ODD_HEADINGS[kind], *lines])


def _read_bounds(texts: list[str]) -> dict[str, tuple[Any, ...]]:
    axes: dict[str, tuple[Any, ...]] = {}
    for text in texts:
        found = re.fullmatch(r"\s*([^={}\s][^={}]*?)\s*=([^:]+):([^:]+)(:log)?", text)
        try:
            name, low, high, log = found.groups() if found else ("", "", "", "")
            axis = (float(low), float(high), *["log"] * bool(log))
        except ValueError:
            raise ValueError(f"--bounds takes NAME=LOW:HIGH or NAME=LOW:HIGH:log, not {text!r}") from None
        if name in axes:
            raise ValueError(f"--bounds names {name!r} twice")
        axes[name] = axis
    return axes


def _read_start(
    path: str, reading: "ReadOptions", names: list[str], wanted: list[str] | None
) -> tuple[Any, list[str], dict[bytes, str]]:
    """The samples, their outputs' names, and each sample's row. One with no output counts as a failed run."""
    import numpy as np

    from sinapsa.active.result import sample_key
    from sinapsa.frames.table import listed
    from sinapsa.frames.values import numbers
    from sinapsa.tables.reader import read_table

    table = read_table(path, reading)
    say(table.reading)
    inputs = [table.find(name) for name in names]
    others = [k for k, name in enumerate(table.columns) if k not in inputs and name not in _RUN_COLUMNS]
    if not wanted and len(others) != 1:
        raise ValueError(f"name the outputs in {table.name} with --target: {listed(table.columns, 30)}")
    outputs = table.find_all(wanted) or others
    X, y = (np.column_stack([numbers(table, column) for column in columns]) for columns in (inputs, outputs))
    for row, k in np.argwhere(np.isnan(X)):
        raise table.fault(
            table.cells.index[row], inputs[k], "is no number; every sample needs all its inputs"
        )
    if np.isnan(y).any(axis=1).all():
        raise ValueError(f"no row of {table.name} has a value for every output")
    say(*table.notes)
    rows = {
        sample_key(x, answer): f"{row} of {Path(table.name).name}"
        for x, answer, row in zip(X, y, table.cells.index, strict=True)
    }
    return (X, y if len(outputs) > 1 else y[:, 0]), [table.columns[column] for column in outputs], rows


class _RunTable:
    """The CSV of all runs. It is only a view: the checkpoint is what a resumed run reads."""

    def __init__(self, path: str, runs: list["Run"], names: list[str], targets: list[str]) -> None:
        self.path, self.runs, self.names, self.targets = path, runs, names, targets
        self.due = 0.0

    def refresh(self) -> None:
        if time.monotonic() > self.due:
            # Windows locks a file that a spreadsheet shows, and that is no reason to stop sampling.
            with suppress(PermissionError):
                self.write()
            self.due = time.monotonic() + _SECONDS_BETWEEN_TABLES

    def write(self) -> None:
        import numpy as np
        import pandas as pd

        from sinapsa.tables.model import output_names
        from sinapsa.tables.writer import csv_text

        if not self.runs:
            return
        count = next((run.y.size for run in self.runs if run.y is not None), len(self.targets) or 1)
        rows = [
            [
                *run.x,
                *(np.full(count, np.nan) if run.y is None else run.y.ravel()),
                round(run.seconds, 3),
                run.message,
            ]
            for run in self.runs
        ]
        header = [*self.names, *(self.targets or output_names(count, self.names)), *_RUN_COLUMNS]
        write_text([csv_text(list(pd.DataFrame(rows, columns=header).items()))], self.path)


@contextmanager
def _interruptible() -> Iterator[None]:
    """Let `kill` and a closed terminal act as Ctrl-C does, unless `nohup` has turned them off."""
    numbers = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
    in_main = threading.current_thread() is threading.main_thread()
    taken = [number for number in numbers if in_main and signal.getsignal(number) == signal.SIG_DFL]
    for number in taken:
        signal.signal(number, signal.default_int_handler)
    try:
        yield
    finally:
        for number in taken:
            signal.signal(number, signal.SIG_DFL)
