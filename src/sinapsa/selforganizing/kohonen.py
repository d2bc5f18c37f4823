"""Kohonen's rule, w_i += rate h(i, winner) (x - w_i), one row at a time or a whole epoch at once."""

from typing import Any

import numpy as np

from sinapsa.compute import simd
from sinapsa.compute.arrays import Array, Indices
from sinapsa.compute.gpu.devices import on_gpu
from sinapsa.compute.jit import compiled, inline
from sinapsa.compute.lanes import LANES
from sinapsa.compute.prototypes.cuda import winner_sums_on_gpu
from sinapsa.compute.prototypes.search import nearest, ranked, squared_distances
from sinapsa.compute.prototypes.steps import borrowed, least, measure, minimum, padding, prefetch
from sinapsa.compute.threads import for_rows, row_blocks
from sinapsa.selforganizing.lattice import Lattice, around

NEIGHBORHOODS = ("gaussian", "bubble", "mexican_hat")
GAUSSIAN, BUBBLE, MEXICAN_HAT = range(3)
# An online step skips units whose Gaussian is below exp(-28), about 1e-12.
_REACH = 56.0
# A share of the units and rows, and one of the spread of their weights.
_FEW_WINNERS, _TWIN_GAP = 0.2, 0.01
_LONGEST_SEPARABLE_SIDE = 512
_around = inline(around)


@inline
def _strength(squares: Any, sigma: float, kind: int) -> Any:
    """h for a pack of squared lattice distances."""
    if kind == BUBBLE:
        # A ramp too steep for any lattice distance to fall on, just beyond the radius.
        return 1.0 - minimum(0.0 - minimum((sigma**2 + 1e-7 - squares) * 1e20, 0.0), 1.0)
    half = squares * (0.5 / sigma**2)
    bell = simd.exp(0.0 - half)
    return bell * (1.0 - 0.5 * half) if kind == MEXICAN_HAT else bell


@compiled
def _apply_strength(squares: Array, sigma: float, kind: int) -> None:
    for start in range(0, len(squares), LANES):
        simd.store(squares, start, _strength(simd.load(squares, start), sigma, kind))


def neighborhood(squares: Array, sigma: float, kind: int) -> Array:
    """h for an array of squared lattice distances."""
    flat = np.zeros(squares.size + -squares.size % LANES)
    flat[: squares.size] = squares.ravel()
    _apply_strength(flat, sigma, kind)
    return flat[: squares.size].reshape(squares.shape)


@compiled
def _online(
    packs: Array,
    handicap: Array,
    places: Array,
    half_periods: Array,
    X: Array,
    order: Indices,
    rates: Array,
    sigmas: Array,
    kind: int,
    box: Array,
    spherical: bool,
) -> None:
    inputs, squares = X.shape[1], np.empty(len(handicap))
    packs, handicap, X = borrowed(packs), borrowed(handicap), borrowed(X)
    for step in range(len(order)):
        row, sigma = order[step], sigmas[step]
        prefetch(X, order[min(step + 4, len(order) - 1)])
        measure(packs, X, row, handicap, squares)
        winner = least(squares)
        x, y = places[winner // LANES, 0, winner % LANES], places[winner // LANES, 1, winner % LANES]
        reach = sigma**2 * (1.0 if kind == BUBBLE else _REACH) + 1e-6
        for pack in range(len(packs)):
            across = _around(simd.load(places, 2 * pack * LANES) - x, half_periods[0])
            down = _around(simd.load(places, (2 * pack + 1) * LANES) - y, half_periods[1])
            gaps = across * across + down * down
            if not simd.below(gaps, reach):
                continue
            pull, norms = _strength(gaps, sigma, kind) * rates[step], simd.full(1e-300)
            for k in range(inputs):
                value, at = X[row, k], (pack * inputs + k) * LANES
                if value == value:
                    weights = simd.load(packs, at)
                    simd.store(packs, at, weights + pull * (value - weights))
            if kind == MEXICAN_HAT or spherical:
                for k in range(inputs):
                    at = (pack * inputs + k) * LANES
                    weights = minimum(0.0 - minimum(0.0 - simd.load(packs, at), -box[0, k]), box[1, k])
                    simd.store(packs, at, weights)
                    norms += weights * weights
            if spherical:
                shrink = 1.0 / simd.sqrt(norms)
                for at in range(pack * inputs * LANES, (pack + 1) * inputs * LANES, LANES):
                    simd.store(packs, at, simd.load(packs, at) * shrink)


@compiled
def _add_rows(X: Array, shares: Array, winners: Indices, first: int, stop: int, sums: Array) -> None:
    """Columns of `sums`: the inputs, then the mass behind each input, or one mass if no row has blanks."""
    inputs = X.shape[1]
    for row in range(len(X)):
        unit, share = winners[row], shares[row]
        if not first <= unit < stop:
            continue
        if sums.shape[1] == inputs + 1:
            for k in range(inputs):
                sums[unit, k] += share * X[row, k] if X[row, k] == X[row, k] else 0.0
            sums[unit, inputs] += share
        else:
            for k in range(inputs):
                known = X[row, k] == X[row, k]
                sums[unit, k] += share * X[row, k] if known else 0.0
                sums[unit, inputs + k] += share if known else 0.0


def winner_sums(X: Array, shares: Array, weights: Array, blanks: bool = False) -> Array:
    """Each unit's sum of the rows it wins, then their mass: one column, or with blanks one for each input."""
    if on_gpu():
        return winner_sums_on_gpu(X, shares, weights, blanks)
    (units, inputs), winners = weights.shape, nearest(X, weights)
    sums = np.zeros((units, inputs + (inputs if blanks else 1)))
    # Threads own units, not rows, so each sum keeps the order of the rows. Each reads all the winners.
    cost = X.size / units * (inputs >= 64)
    for_rows(lambda own: _add_rows(X, shares, winners, own.start, own.stop, sums), units, cost)
    return sums


def split_winners(weights: Array, sums: Array, seed: int) -> Array:
    """If few units win any row, as when the rows repeat, each gets an idle twin that takes any unlike rows.

    Two patterns that mirror each other across the sheet would otherwise share a winner for ever.
    """
    totals, masses = np.hsplit(sums, [weights.shape[1]])
    won = masses.any(axis=1)
    if won.sum() > _FEW_WINNERS * min(len(weights), masses.sum(axis=0).max()):
        return weights
    split = np.divide(totals, masses, out=weights.copy(), where=masses > 0)
    means, rng = split[won], np.random.default_rng(seed)
    twins = np.flatnonzero(~won)[nearest(means, weights[~won])]
    split[twins] = means + _TWIN_GAP * weights.std(axis=0) * rng.normal(size=means.shape)
    return split


def winner_tallies(X: Array, shares: Array, weights: Array, lattice: Lattice, metric: str) -> Array:
    """Each unit's hits, then the sum of the rows' distances from their winners, then the mass of the rows
    whose two nearest units do not touch."""
    best = ranked(X, weights, 2)
    misses = distances(squared_distances(X, weights, best[:, 0]), metric)
    errors = (misses * shares).sum(), shares[~lattice.touch(*best.T)].sum()
    return np.append(np.bincount(best[:, 0], shares, len(weights)), errors)


def distances(squares: Array, metric: str) -> Array:
    """From squared Euclidean distances, which may be overwritten."""
    return squares / 2 if metric == "cosine" else np.sqrt(squares, out=squares)


def directions(X: Array, metric: str) -> Array:
    """The rows as the metric sees them."""
    if metric != "cosine":
        return X
    if (lost := np.isnan(X).any(axis=1) | ~X.any(axis=1)).any():
        raise ValueError(
            f"Row {lost.argmax()} of X is all zeros or has a blank (NaN), so it has no direction; "
            "drop it or use metric='euclidean'."
        )
    return unit_length(np.asarray(X, float), X)


def unit_length(rows: Array, otherwise: Array) -> Array:
    """Rows that have no direction are replaced from `otherwise`."""
    lengths = np.linalg.norm(rows, axis=1, keepdims=True)
    return np.where(lengths > 0, rows / np.maximum(lengths, 1e-300), otherwise)


class Training:
    """The fixed parts of one map's training. `box` (2, inputs) confines units that are pushed away."""

    def __init__(self, lattice: Lattice, kind: int, spherical: bool, box: Array) -> None:
        self.lattice, self.kind, self.spherical, self.box = lattice, kind, spherical, box
        self._factors: list[Array] = []

    def online(self, weights: Array, X: Array, runs: Any) -> Array:
        """`runs` yields row numbers with a rate and a radius for each."""
        packs, handicap = simd.packed(weights), padding(len(weights))
        lattice = simd.packed(self.lattice.positions), self.lattice.half_periods
        for run in runs:
            _online(packs, handicap, *lattice, X, *run, self.kind, self.box, self.spherical)
        return np.ascontiguousarray(simd.unpacked(packs, len(weights)))

    def batch(self, weights: Array, sums: Array, sigma: float) -> Array:
        """One epoch: w_i += sum h (x - w_i) / sum |h|, which for h >= 0 is the weighted mean of the rows.

        `sums` are the `winner_sums` of all rows, and are overwritten.
        """
        inputs = weights.shape[1]
        if self.kind == GAUSSIAN and max(self.lattice.rows, self.lattice.columns) <= _LONGEST_SEPARABLE_SIDE:
            smooth = self._smooth_by_axis(sums, sigma)
            totals, mass = smooth[:, :inputs], smooth[:, inputs:]
        else:
            totals, mass = self._smooth(sums, weights, sigma)
        # A unit that no row reaches stays where it is.
        moved = totals / mass if mass.all() else np.divide(totals, mass, out=weights.copy(), where=mass > 0)
        if self.kind == MEXICAN_HAT:
            moved = np.clip(moved, *self.box)
        return unit_length(moved, weights) if self.spherical else moved

    def _smooth(self, sums: Array, weights: Array, sigma: float) -> tuple[Array, Array]:
        units, inputs = weights.shape
        hit = np.flatnonzero(sums[:, inputs:].any(axis=1))
        totals, mass, sums = np.empty(weights.shape), np.empty(sums[:, inputs:].shape), sums[hit]
        for block in row_blocks(units, 2**16 // len(hit)):
            h = neighborhood(self.lattice.squared_gaps(np.arange(units)[block, None], hit), sigma, self.kind)
            smooth, mass[block] = h @ sums, np.abs(h) @ sums[:, inputs:]
            totals[block] = smooth[:, :inputs] + (mass[block] - smooth[:, inputs:]) * weights[block]
        return totals, mass

    def _smooth_by_axis(self, sums: Array, sigma: float) -> Array:
        """In place. A Gaussian is a product over the axes; hexagonal rows are of two kinds, one shifted."""
        lattice = self.lattice
        rows, columns, kinds = lattice.rows, lattice.columns, 1 + (lattice.hexagonal and lattice.rows > 1)
        if not self._factors:
            line, starts = np.arange(kinds * columns), np.arange(rows) * columns
            by_kind = np.concatenate([starts[kind::kinds] for kind in range(kinds)])
            self._factors = [
                lattice.squared_gaps(line[:, None], line, 0),
                lattice.squared_gaps(starts[:, None], by_kind, 1),
            ]
        across, down = (neighborhood(squares, sigma, GAUSSIAN) for squares in self._factors)
        across = across.reshape(kinds, columns, kinds, columns)

        def smooth(piece: slice) -> None:
            grid = sums.reshape(rows, columns, -1)[..., piece]
            spread = [across[to, :, row] @ grid[row::kinds] for to in range(kinds) for row in range(kinds)]
            for to in range(kinds):
                lines = spread[to] if kinds == 1 else np.concatenate(spread[2 * to : 2 * to + 2])
                grid[to::kinds] = (down[to::kinds] @ lines.reshape(rows, -1)).reshape(-1, *grid.shape[1:])

        for_rows(smooth, sums.shape[1], len(sums) * (rows + columns) / 10)
        return sums
