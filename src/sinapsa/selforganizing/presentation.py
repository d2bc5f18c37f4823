"""The order in which online rules see the rows."""

import math
from collections.abc import Iterator

import numpy as np

from sinapsa.compute.arrays import Array, Indices
from sinapsa.compute.jit import compiled
from sinapsa.compute.progress import stage


def epochs_for(steps: float, rows: int, least: int) -> int:
    return max(least, math.ceil(steps / rows))


def odds(shares: Array | None) -> Array | None:
    """The chance of drawing each row, or None if all are equal: even weights must change nothing."""
    return None if shares is None or shares.min() == shares.max() else shares / shares.sum()


@compiled
def _shuffles(draws: Array) -> Indices:
    """A permutation for each row of uniform draws, end to end. NumPy's shuffle would slow short steps."""
    order = np.empty(draws.shape, np.intp)
    for epoch in range(len(draws)):
        for row in range(draws.shape[1]):
            place = np.uintp(np.intp(draws[epoch, row] * (row + 1)))
            order[epoch, row] = order[epoch, place]
            order[epoch, place] = row
    return order.ravel()


def presentations(
    rows: int, epochs: int, rng: np.random.Generator, step_cost: int, shares: Array | None = None
) -> Iterator[tuple[Indices, Array]]:
    """Runs of row numbers, with the fraction of the training done at each. Every epoch is shuffled anew.

    Runs are short enough for Ctrl-C and a progress bar. With `shares`, rows are drawn in proportion.
    """
    run, last = min(max(10**9 // step_cost, 16), 2**14), max(rows * epochs - 1, 1)
    together, chances = max(1, run // rows), odds(shares)
    with stage("Training") as advance:
        for epoch in range(0, epochs, together):
            shape = min(together, epochs - epoch), rows
            if chances is None:
                order = _shuffles(rng.random(shape))
            else:
                order = rng.choice(rows, math.prod(shape), p=chances)
            for start in range(0, len(order), run):
                part, done = order[start : start + run], epoch * rows + start
                yield part, np.arange(done, done + len(part), dtype=float) / last
                advance((done + len(part)) / last)
