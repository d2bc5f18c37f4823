"""A few coordinates for each label of a category that has many: its level, and its slopes along other inputs.

They are the random effects of a mixed model, and factors that it shares with other such categories.
A training row gets those that were fitted to most of the other folds, so that held-out errors are honest.
All the others would not do: among a label's rows, the effect would then fall exactly as the row's own target
rises, and a network that tells the labels apart would read the target off it.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from heapq import nlargest
from itertools import combinations, islice
from operator import itemgetter

import numpy as np
from scipy.special import eval_legendre
from scipy.stats import rankdata, skew

from sinapsa.compute.arrays import Array, Indices
from sinapsa.compute.threads import serial_blas
from sinapsa.frames.factors import pair_factors
from sinapsa.frames.mixed import Effect, MixedModel, fixed_basis

_FOLDS, _FOLDS_SEEN = 10, 7
# For each layer of effects, the folds that it is fitted to: those after its own, and all for new rows.
_SEEN = np.vstack(
    [(np.arange(_FOLDS) - np.arange(_FOLDS)[:, None] - 1) % _FOLDS < _FOLDS_SEEN, [True] * _FOLDS]
)
_MOST_EFFECTS, _MOST_OUTPUTS = 4, 8
_MOST_SLOPES, _MOST_DEGREE, _MOST_PAIRS = 8, 4, 15
# A label with this share of the rows can show how it changes the effects of another column.
_COMMON_SHARE = 0.03
# Standard scores at which labels are taken to differ in level, and in the best of many slopes.
_LEVEL_SCORE, _SLOPE_SCORE = 2.5, 3.5
# A label is known from none, 1 or 2, 3 to 6, ... rows; more than these are as good as any number.
_WELL_KNOWN = 31
# With more values than these in a column, equal rows are copies and not chance.
_MANY_VALUES = 50


@dataclass(frozen=True, eq=False)
class Training:
    targets: Array
    """Shape (rows, outputs); classes as indicators."""
    weights: Array
    groups: Indices | None = None


def label_tables(
    others: Array,
    codes: Sequence[Indices],
    sizes: Sequence[int],
    training: Training,
    widths: list[int] | None,
) -> tuple[list[Array], list[Array], list[Array]]:
    """For each coded column: coordinates for each of its `sizes` labels, and cross-fitted ones for each row.

    Last, for each grade of familiarity, the variance of the effects' error over that of the noise.
    A column that shows no effect gets one, of zeros. `widths` fix how many each gets.
    """
    used = training.weights > 0
    weights = training.weights / training.weights[used].mean()
    others = others[:, np.ptp(others[used], axis=0) > 0]
    folds = _folds(others, codes, training)
    levels = [Effect(own, size, np.ones(len(own))) for own, size in zip(codes, sizes, strict=True)]
    with serial_blas():
        model = _select(_standardized(others, used), levels, _comparable(training.targets, used), weights)
        effects = _cross_fitted(model, levels, weights, folds)
    tables, by_row, doubts = [], [], []
    for column, (layers, own, size) in enumerate(zip(effects, codes, sizes, strict=True)):
        count = min(layers.shape[2], _MOST_EFFECTS) if widths is None else widths[column] - 1
        known, rows = _familiarity(own, folds, used, size)
        known = known * bool(count)
        doubts.append(model.doubt(own, rows))
        layers = np.dstack([_leading(layers, own[used], count), known])
        by_row.append(layers[folds, own])
        tables.append(layers[-1].clip(by_row[-1][used].min(axis=0), by_row[-1][used].max(axis=0)))
    return tables, by_row, doubts


def _select(others: Array, levels: list[Effect], targets: Array, weights: Array) -> MixedModel:
    """With the levels, and the slopes along curves of the other inputs, in which labels clearly differ."""
    model = MixedModel(fixed_basis(others), levels, targets, weights)
    model = MixedModel(fixed_basis(others, model.unexplained_by_labels()), levels, targets, weights)
    slopes: list[list[tuple[float, Effect]]] = [[] for _ in levels]
    for curve in _curves(others, levels):
        for level, best in zip(levels, slopes, strict=True):
            if (score := level.along(curve).score(model.residuals, weights)) > _SLOPE_SCORE:
                best[:] = nlargest(_MOST_SLOPES, [*best, (score, level.along(curve))], itemgetter(0))
    terms = [
        one for k, one in enumerate(levels) if one.score(model.partial_residuals(k), weights) > _LEVEL_SCORE
    ]
    terms += [term for best in slopes for _, term in best]
    return model if terms == levels else MixedModel(model.basis, terms, targets, weights)


def _curves(others: Array, levels: list[Effect]) -> Iterator[Array]:
    """Each input, and a few polynomials of its rank; and flags of the coded columns' commonest labels."""
    for z in others.T:
        yield z
        ranks = 2 * rankdata(z) / (len(z) + 1) - 1
        for degree in range(2, min(_MOST_DEGREE + 1, len(np.unique(z)))):
            curve = eval_legendre(degree, ranks)
            yield (curve - curve.mean()) / max(curve.std(), 1e-9)
    for level in levels if len(levels) > 1 else ():
        shares = level.sums(level.values) / len(level.codes)
        for label in np.flatnonzero((shares > _COMMON_SHARE) & (shares < 1)):
            yield ((level.codes == label) - shares[label]) / np.sqrt(shares[label] * (1 - shares[label]))


def _cross_fitted(model: MixedModel, levels: list[Effect], weights: Array, folds: Indices) -> list[Array]:
    """For each column, (layers, labels, effects): a layer for each fold, and a last one for new rows."""
    by_layer = weights * _SEEN[:, folds]
    fits, residuals = [], []
    for kept in by_layer:
        fit, left = model.refit(kept)
        fits.append(fit)
        residuals.append(left[:, model.residuals.var(axis=0).argmax()].copy())
    found = {id(level.codes): [np.zeros((_FOLDS + 1, level.size, 0))] for level in levels}
    for k, term in enumerate(model.terms):
        found[id(term.codes)].append(np.array([fit[k] for fit in fits]))
    for pair in islice(combinations(levels, 2), _MOST_PAIRS):
        for level, factors in zip(
            pair, pair_factors(pair, np.array(residuals), by_layer, folds), strict=True
        ):
            found[id(level.codes)].append(factors)
    return [np.dstack(parts) for parts in found.values()]


def _standardized(columns: Array, used: np.ndarray) -> Array:
    """Far values are drawn in, so that a slip cannot set a column's scale or a label's effect."""
    low, high = np.quantile(columns[used], [0.01, 0.99], axis=0)
    reach = np.where(high > low, (high - low) / 2, np.inf)
    columns = columns.clip(low - reach, high + reach) - low
    columns = columns / (np.ptp(columns[used], axis=0) + 1e-300)
    return (columns - columns[used].mean(axis=0)) / np.maximum(columns[used].std(axis=0), 1e-9)


def _comparable(targets: Array, used: np.ndarray) -> Array:
    """Standardised, as logarithms if those are far less skewed, and no more than a few combinations."""
    targets = np.where(used[:, None], targets, targets[used][0])
    for column in targets.T:
        if column.min() > 0 and np.ptp(column) > 1e-3 * column.max():
            pair = _standardized(np.column_stack([column, np.log(column)]), used)[used]
            if abs(skew(pair[:, 1])) < abs(skew(pair[:, 0])) - 0.3:
                column[:] = np.log(column)
    targets = _standardized(targets, used)
    if targets.shape[1] > _MOST_OUTPUTS:
        return targets @ np.linalg.eigh(targets[used].T @ targets[used])[1][:, -_MOST_OUTPUTS:]
    return targets


def _folds(others: Array, codes: Sequence[Indices], training: Training) -> Indices:
    """In the column with most labels, each one's rows are dealt in turn, whatever their order in the table.

    A group, or a row's copies, share a fold.
    """
    if training.groups is not None:
        return training.groups % _FOLDS
    finest_first = sorted(codes, key=lambda own: -len(np.unique(own)))
    table = np.column_stack([*finest_first, others, training.targets])
    order = np.lexsort(table.T[::-1])
    ordered, folds = table[order], np.empty(len(table), np.intp)
    varied = any(len(np.unique(column)) > _MANY_VALUES for column in table.T[len(codes) :])
    distinct = np.r_[True, (ordered[1:] != ordered[:-1]).any(axis=1) | (not varied)]
    # Dealt in sorted order, a row would see only the higher targets of its label.
    turns = np.lexsort([np.random.default_rng(0).random(distinct.sum()), ordered[distinct, 0]]).argsort()
    folds[order] = turns[np.cumsum(distinct) - 1] % _FOLDS
    return folds


def _leading(layers: Array, codes: Indices, count: int) -> Array:
    """So many columns: the principal components if there are more, and zeros if there are fewer."""
    if layers.shape[2] <= count:
        return np.pad(layers, ((0, 0), (0, 0), (0, count - layers.shape[2])))
    rows = layers[-1, codes]
    return layers @ np.linalg.eigh(rows.T @ rows)[1][:, ::-1][:, :count]


def _familiarity(codes: Indices, folds: Indices, used: np.ndarray, size: int) -> tuple[Array, Array]:
    """For each fold and then for new rows, a grade of how many rows each label's effects rest on.

    Error bars can follow it. The grades are consecutive whole numbers, so that nothing lies between them.
    With them comes each grade's typical number of rows.
    """
    in_fold = np.bincount(folds[used] * size + codes[used], minlength=_FOLDS * size).reshape(_FOLDS, size)
    doublings = np.floor(np.log2(1 + (_SEEN @ in_fold).clip(max=_WELL_KNOWN)))
    grades, of_row = np.unique(doublings[folds, codes][used], return_inverse=True)
    rows = (_SEEN @ in_fold)[folds, codes][used]
    typical = np.bincount(of_row) / np.bincount(of_row, 1 / (1 + rows)) - 1
    return np.searchsorted(grades, doublings).astype(float), typical
