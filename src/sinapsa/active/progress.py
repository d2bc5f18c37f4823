"""Runs done, failures and where the work stands, on standard error."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np

from sinapsa.active.checkpoint import Run

_SECONDS_BETWEEN_LINES = 5.0


@contextmanager
def reporting(
    status: Callable[[], str], runs: list[Run], budget: int, verbose: bool
) -> Iterator[Callable[[], None]]:
    """Call the yielded function after each run. A terminal gets a bar, and a log file an occasional line."""
    if not verbose:
        yield lambda: None
        return

    from rich.console import Console
    from rich.progress import Progress

    console, last = Console(stderr=True, markup=False, highlight=False, soft_wrap=True), -np.inf
    if runs:
        console.print(f"Resuming after run {len(runs)}.")
    with Progress(
        console=console, transient=True, redirect_stdout=False, disable=not console.is_terminal
    ) as bar:
        task = bar.add_task("Sampling", total=budget, completed=len(runs))

        def show() -> None:
            nonlocal last
            # The status may cost a fit, so it is not asked for unless it will be seen.
            if console.is_terminal or len(runs) == budget or time.monotonic() > last + _SECONDS_BETWEEN_LINES:
                failed = sum(run.y is None for run in runs)
                parts = [f"{len(runs)} of {budget} runs", *[f"{failed} failed"] * bool(failed), status()]
                bar.update(task, completed=len(runs), description=", ".join(parts))
                if not console.is_terminal:
                    console.print(", ".join(parts))
                last = time.monotonic()

        yield show
