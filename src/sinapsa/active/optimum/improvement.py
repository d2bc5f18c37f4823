"""The expected gain in hypervolume, which for one objective is the expected improvement."""

from itertools import pairwise

import numpy as np
from scipy.special import erfcx, log_ndtr, ndtr

from sinapsa.active.optimum.goal import nondominated
from sinapsa.active.optimum.taming import Taming
from sinapsa.compute.arrays import Array

Cell = tuple[tuple[float, float], ...]


def log_shortfall(z: Array) -> Array:
    """log E[max(z - Z, 0)] for a standard normal Z, far into the tail where that underflows."""
    far, near = np.clip(-z, 1, 1e6), np.maximum(z, -1)
    tail = np.log1p(-far * (np.pi / 2) ** 0.5 * erfcx(far / 2**0.5)) - 0.5 * np.minimum(z, -1) ** 2
    bulk = np.log(np.exp(-0.5 * near**2) + (2 * np.pi) ** 0.5 * near * ndtr(near))
    return np.where(z < -1, tail, bulk) - 0.5 * np.log(2 * np.pi)


def _log_difference(larger: Array, smaller: Array) -> Array:
    return larger + np.log(-np.expm1(np.minimum(smaller - larger, -1e-300)))


def log_probability(low: Array, high: Array) -> Array:
    """That a standard normal variable lies between these."""
    mirrored = low > -high
    low, high = np.where(mirrored, -high, low), np.where(mirrored, -low, high)
    return _log_difference(log_ndtr(high), log_ndtr(low))


def open_cells(front: Array, reference: Array) -> list[Cell]:
    """Disjoint boxes that fill the region below `reference` which no row of `front` dominates."""
    if len(reference) == 1:
        return [((-np.inf, float(front.min(initial=reference[0]))),)]
    front = front[(front < reference).all(axis=1)]
    if len(reference) == 2:
        steps = front[nondominated(front)]
        sides, tops = [-np.inf, *steps[:, 0].tolist(), reference[0]], [reference[1], *steps[:, 1].tolist()]
        return [(side, (-np.inf, top)) for side, top in zip(pairwise(sides), tops, strict=True)]
    front = front[np.argsort(front[:, -1])]
    # A sweep along the last objective. A cell of the others stays open until a row cuts into it.
    cells: list[Cell] = []
    since: dict[Cell, float] = {}
    for count, level in enumerate([-np.inf, *front[:, -1].tolist()]):
        now = {cell: since.pop(cell, level) for cell in open_cells(front[:count, :-1], reference[:-1])}
        cells += [(*cell, (begun, level)) for cell, begun in since.items() if begun < level]
        since = now
    return cells + [(*cell, (begun, float(reference[-1]))) for cell, begun in since.items()]


class Improvement:
    """For objectives whose tamed values are independent and normal."""

    def __init__(self, front: Array, reference: Array, tamings: list[Taming]) -> None:
        cells = np.array(open_cells(front, reference))
        self.edges, self.sides, self.log_stretch = [], [], np.zeros(len(cells))
        for sides, taming in zip(cells.transpose(1, 0, 2), tamings, strict=True):
            edges, places = np.unique(taming(sides), return_inverse=True)
            self.edges.append(edges[1:])
            self.sides.append(places.reshape(-1, 2).T)
            # Volume is in the objectives' own units: within a cell, the taming is taken to be straight.
            middles = np.where(np.isinf(sides[:, 0]), sides[:, 1], sides.mean(axis=1))
            self.log_stretch += np.log(taming.stretch(middles))

    def __call__(self, means: Array, stds: Array) -> Array:
        """Its logarithm at each point, from arrays of shape (objectives, points)."""
        total = self.log_stretch[:, None]
        if len(means) == 1:
            return total[0] + log_shortfall((self.edges[0] - means[0]) / stds[0]) + np.log(stds[0])
        for edges, (low, high), mean, std in zip(self.edges, self.sides, means, stds, strict=True):
            below = np.full((len(edges) + 1, len(mean)), -np.inf)
            below[1:] = log_shortfall((edges[:, None] - mean) / std) + np.log(std)
            total = total + _log_difference(below[high], below[low])
        peak = total.max(axis=0)
        return peak + np.log(np.exp(total - peak).sum(axis=0))
