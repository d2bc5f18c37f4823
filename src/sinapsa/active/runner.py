"""The loop that asks, calls and tells until a reason to stop."""

import os
import time
import warnings
from collections.abc import Callable
from concurrent.futures import Executor
from contextlib import ExitStack
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from sinapsa.active.calls import Calls, worker_count
from sinapsa.active.checkpoint import Checkpoint, Run
from sinapsa.active.progress import reporting
from sinapsa.active.result import Approximation, with_names
from sinapsa.active.sampler import MOST_SAMPLES, ActiveSampler, check_count
from sinapsa.compute.arrays import Array
from sinapsa.distributed.chunks import is_client
from sinapsa.files import AnyPath

FIRST_RUNS = 10
# The estimate must stay under the tolerance while the samples grow by this factor: one lucky fit is no proof.
_CONFIRMING_GROWTH = 1.1


def approximate(
    func: Callable[[Array], Any],
    bounds: Any,
    budget: int = 300,
    tol: ArrayLike | None = None,
    executor: Any = None,
    checkpoint: AnyPath | None = None,
    random_state: Any = 0,
    *,
    design: str = "active",
    start: tuple[ArrayLike, ArrayLike] | None = None,
    time_limit: float | None = None,
    jobs: int | None = None,
    verbose: bool = False,
) -> Approximation:
    """Approximate an expensive function over a box, calling it where that reduces the error most.

    Choose it when a call takes longer than the few milliseconds spent on choosing it; `ActiveSampler`
    gives the rule. A call that raises, or returns NaN, is recorded as failed and its region avoided. If
    the first ten all fail, a ValueError quotes the function's own message.

    Parameters
    ----------
    func : takes one point, shape (inputs,), and returns a number or a flat list of numbers.
    bounds : (low, high) or (low, high, "log") for each input, as a list or as a dictionary by name.
    budget : the most calls, counting failed ones and those in the checkpoint, but not `start`.
    tol : stop once the estimated RMSE over the box is this small; one number, or one for each output.
    executor : any `concurrent.futures` executor, or a Dask `Client`. Without one, calls run one by one
        in this thread.
    checkpoint : a file that receives every result at once. The same call again resumes from it.
    random_state : seeds the points.
    design : "active", or "sobol", "random" or "grid" for points that ignore the answers.
    start : existing samples, as (X, y).
    time_limit : seconds after which no new call starts.
    jobs : calls to keep running on the executor; by default its number of workers.
    verbose : show progress and the current error estimate.

    Examples
    --------
    >>> result = approximate(lambda x: np.sin(3 * x[0]) * x[1], [(0, 1), (0, 2)], budget=60)
    >>> result.predict([[0.5, 1.0]]).round(3), result.X.shape
    (array([0.997]), (60, 2))
    """
    if not callable(func):
        raise TypeError(f"func must be callable; got {func!r}.")
    sampler = ActiveSampler(
        bounds, design=design, budget=check_count("budget", budget), random_state=random_state
    )
    campaign = Campaign(sampler, tol, time_limit, start)
    if is_client(executor):
        jobs = max(1, sum(executor.nthreads().values())) if jobs is None else jobs
        # Impure, or Dask would answer a second call at one point with the first call's result.
        executor = executor.get_executor(pure=False)
    return campaign.run(func, executor, jobs, checkpoint, verbose)


class Campaign:
    """A sampler with its reasons to stop, and the runs so far."""

    def __init__(self, sampler: ActiveSampler, tol: Any, time_limit: Any, start: Any) -> None:
        self.sampler, self.budget = sampler, sampler.budget or MOST_SAMPLES
        self.tol = None if tol is None else np.asarray(tol)
        if self.tol is not None and not (
            self.tol.dtype.kind in "iuf" and self.tol.ndim < 2 and np.all(self.tol > 0)
        ):
            raise ValueError(f"tol must be a positive number, or one for each output; got {tol!r}.")
        if time_limit is not None and not (isinstance(time_limit, Real) and float(time_limit) > 0):
            raise ValueError(f"time_limit must be a positive number of seconds; got {time_limit!r}.")
        self.deadline = time.monotonic() + (np.inf if time_limit is None else float(time_limit))
        if start is not None and not (isinstance(start, tuple | list) and len(start) == 2):
            raise ValueError("start must be a pair (X, y) of existing samples.")
        if start is not None:
            sampler.tell(*start)
        if len(sampler.X) + self.budget > MOST_SAMPLES:
            raise ValueError(f"The starting samples and the budget together may not pass {MOST_SAMPLES:,}.")
        self.runs: list[Run] = []
        self.command: list[str] | None = None
        self.after_run: Callable[[], None] = lambda: None
        self.outputs: int | None = None
        self._under_tol_since, self._answered = np.inf, False

    def run(
        self,
        func: Callable[[Array], Any],
        executor: Executor | None,
        jobs: int | None,
        path: AnyPath | None,
        verbose: bool,
    ) -> Approximation:
        if jobs is not None and check_count("jobs", jobs) > 1 and executor is None:
            raise ValueError("jobs needs an executor, such as concurrent.futures.ProcessPoolExecutor().")
        with ExitStack() as stack:
            checkpoint = None if path is None else Checkpoint(path, self.sampler.box, self.command)
            if checkpoint:
                stack.callback(checkpoint.close)
                for run in checkpoint.runs:
                    self._tell(run)
                if checkpoint.runs:
                    self._under_tol_since = 0  # so that a finished job, run again, makes no more calls
            calls = Calls(func, executor, checkpoint.append if checkpoint else lambda run: None)
            stack.callback(calls.cancel)
            show = stack.enter_context(reporting(self.sampler, self.runs, self.budget, verbose))
            stopped = self._sample(calls, jobs or worker_count(executor), show)
        if (
            self.runs
            and all(run.y is None for run in self.runs)
            and (stopped == "failures" or not len(self.sampler.X))
        ):
            if path is not None and not self._answered:
                os.remove(path)  # it holds no result, and would stop the mended function from being tried
            first, advice = self.runs[0], ""
            if path is not None and self._answered:
                advice = f". Their answers stay in {os.fspath(path)}; delete it if you mend the code."
            raise ValueError(
                f"All of the first {len(self.runs)} runs failed. "
                f"At {first.x.tolist()}: {first.message}{advice}"
            )
        return self._result(stopped)

    def _sample(self, calls: Calls, jobs: int, show: Callable[[], None]) -> str:
        while True:
            stopped = self._reason_to_stop(calls.running)
            if not stopped and calls.running < jobs and not calls.any_finished:
                if len(points := self.sampler.ask(1)):
                    calls.start(points[0])
                    continue
                stopped = "design"
            if stopped and not calls.running:
                return stopped
            self._tell(calls.next_finished())
            self.after_run()
            show()

    def _tell(self, run: Run) -> None:
        sampler = self.sampler
        if run.y is not None:
            self._answered = True
            self.outputs = self.outputs or (sampler.y[0] if len(sampler.X) else run.y).size
            if run.y.size != self.outputs:
                run = replace(run, y=None, message=f"gave {run.y.size} outputs, not {self.outputs}")
        if run.y is not None and self.tol is not None and self.tol.size not in (1, run.y.size):
            raise ValueError(f"tol has {self.tol.size} entries, but the function gives {run.y.size}.")
        sampler.tell(run.x[None], [np.nan] if run.y is None else run.y[None])
        self.runs.append(run)

    def _reason_to_stop(self, running: int) -> str | None:
        if len(self.runs) >= min(FIRST_RUNS, self.budget) and all(run.y is None for run in self.runs):
            return "failures"
        spent = len(self.runs) + running >= self.budget
        if self.tol is not None:
            count, under = len(self.sampler.X), np.all(self.sampler.error <= self.tol)
            self._under_tol_since = min(count, self._under_tol_since) if under else np.inf
            if under and (spent or count >= _CONFIRMING_GROWTH * self._under_tol_since + 2):
                # Reading the model chooses the kernel afresh, and so gives the estimate that is reported.
                if np.all(self.sampler.model.report_["expected_rmse"] <= self.tol):
                    return "tol"
                self._under_tol_since = np.inf
        return "budget" if spent else "time_limit" if time.monotonic() > self.deadline else None

    def _result(self, stopped: str) -> Approximation:
        sampler = self.sampler
        model, error = sampler.model, sampler.error
        failed = sum(run.y is None for run in self.runs)
        model.report_["sampling"] = {
            "design": sampler.design,
            "calls": len(self.runs),
            "failed": failed,
            "stopped": stopped,
        }
        if self.tol is not None and not np.all(error <= self.tol):
            warnings.warn(
                f"Stopped by the {stopped.replace('_', ' ')} after {len(self.runs)} calls, "
                "with an estimated error of "
                f"{', '.join(f'{value:.3g}' for value in np.atleast_1d(error))}, above the tolerance.",
                RuntimeWarning,
                stacklevel=4,
            )
        named = with_names(model, sampler.box.names) if sampler.box.names else model
        return Approximation(
            named,
            sampler.X,
            sampler.y,
            error,
            sampler.noise,
            stopped,
            tuple(self.runs),
            sampler.box,
            sampler.outliers,
            sampler.suspects,
        )
