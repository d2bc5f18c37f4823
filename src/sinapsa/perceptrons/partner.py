"""A second thread that takes half of each mini-batch.

Waking a thread takes as long as such a batch does, so the partner watches a flag for a whole epoch. A half
that it has not taken in time is done by the caller, and the result is the same either way.
"""

import threading
import time
from collections.abc import Callable
from typing import Any

import numpy as np

from sinapsa.compute.arrays import Array, Indices
from sinapsa.compute.jit import compiled
from sinapsa.compute.lanes import LANES
from sinapsa.compute.threads import parallel_map
from sinapsa.optimize.problem import BatchGradient
from sinapsa.perceptrons import passes
from sinapsa.perceptrons.instructions import read_flag, swap_flag

_IDLE, _OFFERED, _TAKEN, _OVER = range(4)
# About half a millisecond. A thread then yields, in case the other one is waiting for its processor.
_SPINS = 2_000_000


@compiled
def _swap(flag: Array, old: int, new: int) -> bool:
    return swap_flag(flag, old, new)


@compiled
def _after(flag: Array, state: int) -> int:
    """The next state, or the same one if it lasts."""
    for _ in range(_SPINS):
        now = read_flag(flag)
        if now != state:
            return now
    return state


@compiled
def _serve(network: Any, task: Any, flag: Array, rows: Indices, count: Indices, answer: Array) -> None:
    """Do the halves on offer, until none has come for a while. `answer` is the gradient, then the error."""
    (table, forms, weights, work), (examples, kind, gamma) = network, task
    while _after(flag, np.intp(_IDLE)) == _OFFERED:
        if not swap_flag(flag, _OFFERED, _TAKEN):
            continue
        answer[:] = 0.0
        half, gradient = rows[: count[0]], answer[:-1]
        answer[-1] = passes.summed_error(
            table, forms, weights, work, examples, kind, gamma, half, count[1], gradient
        )
        swap_flag(flag, _TAKEN, _IDLE)


def with_partner(
    walk: Callable[[BatchGradient], float], network: tuple[Any, ...], task: tuple[Any, ...], size: int
) -> float:
    """Call `walk` with a function for batches of up to `size` rows. It may change the weights between them.

    `network` and `task` are the arguments of `passes.summed_error` before the rows.
    """
    table, _, weights, _ = network
    theirs = *network[:3], passes.workspace(table)
    flag, count, rows = np.zeros(1, np.int64), np.zeros(2, np.intp), np.zeros(size, np.intp)
    answer, caller, started = np.zeros(len(weights) + 1), threading.get_ident(), False

    def error_and_gradient(batch: Indices) -> tuple[float, Array]:
        whole, given = len(batch), len(batch) // (2 * LANES) * LANES
        rows[:given], count[0], count[1] = batch[:given], given, whole
        _swap(flag, _IDLE, _OFFERED)
        gradient = np.zeros(len(weights))
        error = passes.summed_error(*network, *task, batch[given:], whole, gradient)
        if _swap(flag, _OFFERED, _IDLE):
            answer[:] = 0.0
            answer[-1] = passes.summed_error(*network, *task, batch[:given], whole, answer[:-1])
        while _after(flag, _TAKEN) == _TAKEN:
            time.sleep(0)
        gradient += answer[:-1]
        return float(error + answer[-1]) / whole, gradient

    def play(_: int) -> float:
        nonlocal started
        # The caller leads, because only it can see Ctrl-C.
        if threading.get_ident() == caller and not started:
            try:
                started = True
                return walk(error_and_gradient)
            finally:
                flag[0] = _OVER
        while flag[0] != _OVER:
            _serve(theirs, task, flag, rows, count, answer)
            time.sleep(0)
        return 0.0

    try:
        return sum(parallel_map(play, range(2)))
    finally:
        flag[0] = _OVER
