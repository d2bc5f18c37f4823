"""What held-out residuals cannot see: the error between the levels of a design, and far from every sample.

Leaving a point out of a grid leaves all its levels in, and the likelihood hardly determines a length scale
from a few levels. So the variance between levels is judged apart from the network's own kernel: its values
at the levels are interpolated by many one-dimensional models, each weighted by its evidence.
"""

from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from sinapsa.compute.arrays import Array, Record, check_shape, sample_rows
from sinapsa.compute.neighbors import NeighborSearch
from sinapsa.kernels.kernel import Kernel
from sinapsa.rbf.coverage import stepped_inputs
from sinapsa.rbf.input_map import Warp
from sinapsa.rbf.posterior import Posterior

_PROFILES, _LENGTH_SCALES = ("matern32", "matern52", "gaussian"), (0.25, 0.5, 1, 2, 4)
_LINES, _MOST_INPUTS = 64, 24
# A variance that is estimated from a few levels is more often too small than too large.
_INFLATION = 1.4
# A feature may lie wholly between two levels. Its variance, over that of the targets, is taken to be
# _UNSEEN * gap ** _UNSEEN_POWER for a gap that is this share of the input's range.
_UNSEEN, _UNSEEN_POWER = 0.1, 5.0
# The mean of (4 t (1 - t)) ** 2 over a gap.
_MEAN_BUMP = 8 / 15


@dataclass(frozen=True, eq=False)
class Levels(Record):
    """One input that takes few values."""

    input: int
    levels: Array
    """In the unit box."""
    variances: Array
    """In the middle of each gap, (gaps, outputs)."""

    def __post_init__(self) -> None:
        check_shape("levels", self.levels, None)
        check_shape("variances", self.variances, len(self.levels) - 1, None)

    def __call__(self, unit: Array) -> Array:
        """Zero at the levels, and growing beyond the outer ones."""
        x = unit[:, self.input]
        gap = np.searchsorted(self.levels[1:-1], x)
        t = ((x - self.levels[gap]) / np.diff(self.levels)[gap]).clip(-1, 2)
        return (4 * t * (1 - t))[:, None] ** 2 * self.variances[gap]


class Gaps(NamedTuple):
    levels: tuple[Levels, ...]
    squares: Array
    """The mean squared error that the gaps add, in the targets' own units."""
    strays: Array
    """The part of it that comes of the network straying from the models' mean."""


def between_levels(posterior: Posterior, X: Array, spread: Array) -> Gaps:
    """For the rows X, whose mapped targets have the variance `spread`."""
    box, target_map = posterior.hyperparameters.input_map.box, posterior.hyperparameters.target_map
    stepped, found, totals = stepped_inputs(X), [], np.zeros((2, len(spread)))
    lines = X[sample_rows(len(X), _LINES)]
    sharpness = np.sum([term.sharpness for term in posterior.hyperparameters.kernel.terms], axis=0)
    sharpest = sorted(sorted(stepped, key=lambda k: -sharpness[k])[:_MOST_INPUTS])
    stepped = {k: stepped[k] for k in sharpest if not _is_code(X, k, stepped[k])}
    for k, levels in stepped.items():
        places, middles = _even_scale(levels)
        points = np.repeat(lines[:, None], 2 * len(levels) - 1, axis=1)
        points[:, :, k] = np.r_[levels, middles]
        values = posterior.mean(points.reshape(-1, X.shape[1])).reshape(*points.shape[:2], -1)
        at_levels, at_middles = values[:, : len(levels)], values[:, len(levels) :]
        means, variances = _interpolate(tuple(places.round(6).tolist()), at_levels)
        gaps = np.diff(places)[:, None]
        unseen = _UNSEEN / len(stepped) * gaps**_UNSEEN_POWER * spread
        strays = (at_middles - means) ** 2
        squares = (
            np.minimum(_INFLATION * variances, at_levels.var(axis=1, keepdims=True) * 2) + strays + unseen
        )
        found.append(Levels(k, (levels - box.low[k]) / box.span[k], squares.mean(axis=0)))
        slopes = target_map.slope(np.maximum(at_middles, means).clip(max=at_levels.max(axis=(0, 1))))
        totals += _MEAN_BUMP * (gaps * (slopes**2 * [squares, strays]).mean(axis=1)).sum(axis=1)
    return Gaps(tuple(found), *totals)


def _is_code(X: Array, k: int, levels: Array) -> bool:
    """Whether an input of evenly spaced values goes with the other inputs, as a label or a count does.
    A design would have crossed it with them."""
    if X.shape[1] == 1 or np.ptp(np.diff(levels)) > 1e-3 * np.diff(levels).min():
        return False
    others = np.delete(X, k, axis=1)
    others = (others - others.mean(axis=0)) / (others.std(axis=0) + 1e-300)
    rows = sample_rows(len(X), 100)
    near = NeighborSearch(others).nearest(others[rows], 2)
    alike = (X[near, k] == X[rows, k, None]).all(axis=1).mean()
    return bool(alike > (1 + (X[rows, k] == X[rows, k, None]).mean()) / 2)


def _even_scale(levels: Array) -> tuple[Array, Array]:
    """The levels from 0 to 1, along the logarithm that spaces them most evenly, and their gaps' middles."""
    unit = (levels[:, None] - levels[0]) / np.ptp(levels)
    # Three levels are even along some logarithm whatever they are, and so prove none.
    rates = np.array([0, np.log(levels[-1] / levels[0]) if levels[0] > 0 else 0])
    rates = np.append(rates, np.linspace(-12, 12, 49) if len(levels) > 3 else [])
    best = (
        (np.diff(Warp(rates)(unit * np.ones(len(rates))), axis=0) ** 2).sum(axis=0) * (1 + 0.2 * (rates != 0))
    ).argmin()
    warp = Warp(rates[[best]])
    places = warp(unit)
    return places[:, 0], levels[0] + np.ptp(levels) * warp.inverse((places[1:] + places[:-1]) / 2)[:, 0]


def _interpolate(places: tuple[float, ...], values: Array) -> tuple[Array, Array]:
    """Means and variances in the middles of the gaps, from values of shape (lines, levels, outputs)."""
    precisions, weights, unit_variances, log_determinants = _models(places)
    middle, freedom = values.mean(axis=1, keepdims=True), len(places) - 1
    values = values - middle
    energies = ((precisions[:, None] @ values) * values).sum(axis=2).clip(1e-300) / freedom
    # The lines of a design are much alike, so together they count as one.
    shares = softmax(-0.5 * (freedom * np.log(energies.mean(axis=1)) + log_determinants[:, None]), axis=0)
    shares, guesses = shares[:, None, None], weights[:, None] @ values
    means = (shares * guesses).sum(axis=0)
    own = unit_variances[:, None, :, None] * energies[:, :, None]
    return middle + means, (shares * (own + (guesses - means) ** 2)).sum(axis=0)


@lru_cache(maxsize=32)
def _models(places: tuple[float, ...]) -> tuple[Array, ...]:
    """Ordinary kriging on these places: the precision of the values, and for the middles their weights and
    variances, and the log determinant. The first axis runs over the models."""
    count, x = len(places), np.array(places)
    x = np.r_[x, (x[1:] + x[:-1]) / 2][:, None]
    kernels = [Kernel.radial(p, np.array([1 / scale])) for p in _PROFILES for scale in _LENGTH_SCALES]
    columns = np.array([kernel.matrix(x[:count], x) for kernel in kernels])
    columns = np.pad(columns, ((0, 0), (0, 1), (0, 0)), constant_values=1)
    bordered = np.dstack([columns[:, :, :count], np.tile(np.r_[np.ones(count), 0], (len(kernels), 1))])
    bordered[:, range(count), range(count)] += 1e-10
    inverse, middles = np.linalg.inv(bordered), columns[:, :, count:]
    weights = inverse @ middles
    variances = (1 - (weights * middles).sum(axis=1)).clip(1e-10)
    return inverse[:, :count, :count], weights[:, :count].mT, variances, np.linalg.slogdet(bordered)[1]
