"""The blocks of rows on which evidence is measured."""

import numpy as np

from sinapsa.compute.arrays import Array, Indices
from sinapsa.solvers.system import sample_rows


def choose_blocks(
    points: Array, scales: Array, size: int, count: int, seed: int, local: bool
) -> list[Indices]:
    """Up to `count` blocks of up to `size` rows. `scales` turn the points' gaps into comparable distances.

    A table that fits is split whole into neighbourhoods. Otherwise half the blocks are random rows, which
    show the broad trend, and half are neighbourhoods, which show detail and noise at the table's full
    density. Without `local` they are all random.
    """
    rng = np.random.default_rng(seed)
    if len(points) <= size * count:
        return _split(points * scales, np.arange(len(points)), -(-len(points) // size))
    broad = count // 2 if local else count
    blocks = [np.sort(block) for block in rng.choice(len(points), (broad, size), replace=False)]
    taken = np.zeros(len(points), bool)
    for _ in range(count - broad):
        center = points[rng.choice(np.flatnonzero(~taken))]
        distances = np.where(taken, np.inf, 0.0)
        for k in np.flatnonzero(scales):
            distances += ((points[:, k] - center[k]) * scales[k]) ** 2
        blocks.append(np.sort(np.argpartition(distances, size)[:size]))
        taken[blocks[-1]] = True
    return blocks


def _split(points: Array, rows: Indices, parts: int) -> list[Indices]:
    if parts == 1:
        return [np.sort(rows)]
    axis = points[rows[sample_rows(len(rows), 1000)]].var(axis=0).round(9).argmax()
    rows = rows[np.argsort(points[rows, axis], kind="stable")]
    cut = len(rows) * (parts // 2) // parts
    return _split(points, rows[:cut], parts // 2) + _split(points, rows[cut:], parts - parts // 2)
