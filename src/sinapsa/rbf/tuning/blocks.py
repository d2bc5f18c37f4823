"""The blocks of rows on which evidence is measured."""

import numpy as np
from scipy.spatial.distance import cdist

from sinapsa.compute.arrays import Array, Indices, sample_rows
from sinapsa.compute.threads import row_blocks
from sinapsa.estimators.observations import Observations


def choose_blocks(
    samples: Observations, scales: Array, size: int, count: int, seed: int, local: bool
) -> list[Indices]:
    """Up to `count` blocks of up to `size` rows. `scales` turn the points' gaps into comparable distances.

    A table that fits is split whole into neighbourhoods. Otherwise half the blocks are random rows, which
    show the broad trend, and half are neighbourhoods, which show detail and noise at the table's full
    density. Without `local` they are all random.
    """
    rng, total = np.random.default_rng(seed), len(samples)
    if total <= size * count:
        return _split(samples.points(slice(None)) * scales, np.arange(total), -(-total // size))
    broad = count // 2 if local else count
    blocks = list(rng.choice(total, (broad, size), replace=False))
    if local:
        seeds = (samples.points(rng.choice(total, count - broad)) - samples.bounds[:, 0]) * scales
        distances = np.empty((len(seeds), total))
        for rows in row_blocks(total, 2**19 // len(scales)):
            distances[:, rows] = cdist(seeds, (samples.points(rows) - samples.bounds[:, 0]) * scales)
        for row in distances:
            blocks.append(np.argpartition(row, size)[:size])
            distances[:, blocks[-1]] = np.inf
    return [np.sort(block) for block in blocks]


def _split(points: Array, rows: Indices, parts: int) -> list[Indices]:
    if parts == 1:
        return [np.sort(rows)]
    axis = points[rows[sample_rows(len(rows), 1000)]].var(axis=0).round(9).argmax()
    rows = rows[np.argsort(points[rows, axis], kind="stable")]
    cut = len(rows) * (parts // 2) // parts
    return _split(points, rows[:cut], parts // 2) + _split(points, rows[cut:], parts - parts // 2)
