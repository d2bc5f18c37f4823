"""`sinapsa minimize`."""

import math
import re
import warnings
from typing import TYPE_CHECKING, Annotated

from typer import Exit, Option

import sinapsa
from sinapsa.cli.console import say, show
from sinapsa.cli.job_options import Budget, Command, JobOptions, Out, runs_program
from sinapsa.cli.options import Names, reads_table, reporting, split_names

if TYPE_CHECKING:
    from sinapsa.cli.job import Job
    from sinapsa.frames.table import ReadOptions

Key = int | str


@reads_table
@runs_program
def minimize(
    command: Command,
    options: JobOptions,
    reading: "ReadOptions",
    objective: Annotated[
        Names, Option(metavar="NAME", help="An output to minimise, by default the first; up to three.")
    ] = None,
    maximize: Annotated[Names, Option(metavar="NAME", help="An output to maximise.")] = None,
    constraint: Annotated[Names, Option(metavar="'NAME<=LIMIT'", help="Or >=, or LOW<=NAME<=HIGH.")] = None,
    noisy: Annotated[
        bool | None, Option("--noisy/--exact", help="Whether a point's answer varies; by default, find out.")
    ] = None,
    budget: Budget = 100,
    out: Out = "optimum.npz",
) -> None:
    """Find the inputs at which a program gives its best result, in few runs.

    The program runs without a shell. Its results come from its last line, from lines such as mass = 3.2, or
    from a file. The same command again resumes after an interruption. Example:

    \b
    sinapsa minimize --bounds depth=20:200 --bounds metal=steel,alu --template deck.inp \\
        --target mass,sag --objective mass --constraint 'sag<=4' -- ./solve deck.inp
    """
    from sinapsa.active.optimum.optimizer import Optimizer
    from sinapsa.active.optimum.runner import Optimization
    from sinapsa.active.result import with_names
    from sinapsa.cli.job import Job
    from sinapsa.reports.optimum import describe, in_words
    from sinapsa.reports.text import json_text

    job = Job(command, out, options, reading, strict=True)
    maximized = [_output(job, "--maximize", name) for name in split_names(maximize)]
    objectives = [_output(job, "--objective", name) for name in split_names(objective)]
    objectives += [key for key in maximized if key not in objectives]
    optimizer = Optimizer(
        job.bounds,
        objectives or None,
        _read_constraints(job, constraint or []),
        maximize=maximized,
        outputs=job.targets or None,
        noisy=noisy,
        design=options.design,
        budget=budget,
        random_state=options.seed,
    )
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*no feasible run|Every run gave")  # the summary says so at length
        result = job.run(Optimization(optimizer, options.time_limit, job.start.samples))

    summary = describe(result, job.folders.of([run.x for run in result.runs]), job.start.rows)
    try:
        model = with_names(result.model, job.names, job.targets)
    except ValueError as error:
        model = None
        say(f"No model is saved. {error}")
    else:
        sinapsa.save(model, out)
    job.say_ending(result.stopped, result.runs, out if model else None)
    show(json_text(summary) if options.as_json else in_words(summary))
    if options.report is not None:
        with reporting(options.report, saved=out if model else None):
            from sinapsa.reports.minimize import write_minimize_report

            write_minimize_report(
                options.report, result, model, summary, job.ending(result.stopped), job.runs
            )
    if not result.feasible:
        raise Exit(3)


def _output(job: "Job", option: str, name: str) -> Key:
    """By its name or, as columns go everywhere, by its position from 1."""
    from sinapsa.frames.table import find_name, listed

    if name in job.names:
        raise ValueError(f"{option} takes an output, but {name!r} is an input; --bounds sets its range")
    if job.targets:
        try:
            return job.targets[find_name(name, job.targets, "--target")]
        except ValueError:
            raise ValueError(
                f"{option} names {name!r}, but the outputs are {listed(job.targets, 30)}"
            ) from None
    if not (name.isdecimal() and int(name)):
        raise ValueError(f"{option} names {name!r}, so name all the program's outputs with --target")
    return int(name) - 1


def _read_constraints(job: "Job", texts: list[str]) -> dict[Key, tuple[float, float]]:
    limits: dict[Key, tuple[float, float]] = {}
    for text in texts:
        name, low, high = _read_constraint(text)
        earlier = limits.get(key := _output(job, "--constraint", name), (low, high))
        limits[key] = max(low, earlier[0]), min(high, earlier[1])
    return limits


def _read_constraint(text: str) -> tuple[str, float, float]:
    plain = text.replace("\N{LESS-THAN OR EQUAL TO}", "<").replace("\N{GREATER-THAN OR EQUAL TO}", ">")
    parts = [part.strip() for part in re.split("[<>]=?", plain)]
    if ">" in plain:
        parts.reverse()
    if ("<" in plain) != (">" in plain) and all(parts):
        match parts:
            case low, name, high if _is_number(low) and _is_number(high):
                return name, float(low), float(high)
            # In 2<=4 and 2>=4 alike, the output's position comes first.
            case name, high if _is_number(high) and not (_is_number(name) and ">" in plain):
                return name, -math.inf, float(high)
            case low, name if _is_number(low):
                return name, float(low), math.inf
    raise ValueError(
        f"--constraint takes 'NAME<=HIGH', 'NAME>=LOW' or 'LOW<=NAME<=HIGH', in quotes; not {text!r}"
    )


def _is_number(text: str) -> bool:
    try:
        return math.isfinite(float(text))
    except ValueError:
        return False
