"""Gross errors among the rows. Skewed noise has a long tail and a peak has shoulders; a typo has neither."""

import numpy as np
from numpy.linalg import LinAlgError

from sinapsa.compute.arrays import Array, Indices
from sinapsa.compute.neighbors import NeighborSearch
from sinapsa.estimators.observations import Observations
from sinapsa.rbf.hyperparameters import Hyperparameters
from sinapsa.rbf.solve import Conditioned
from sinapsa.rbf.target_map import TargetMap
from sinapsa.solvers.dense import factor_with_jitter
from sinapsa.solvers.metric import metric

_LEAST_ROWS, _MOST_SUSPECTS = 10, 30
# A row is suspected, and then distrusted, if its residual is so many times the largest of the others.
_SUSPECTED, _DISTRUSTED = 2.5, 3.5
# A residual under this share of the other targets' standard deviation is no gross error.
_GROSS = 0.2
# A target is suspected whatever the fit, if it stretches the range of the others so many times.
_OUTSIDE = 3.0
# A neighbour vouches for a row if it strays the same way, by this share of the row's residual and by this
# many times the usual standardised residual.
_VOUCHERS, _SHOULDER, _UNUSUAL = 3, 0.02, 4.0
# So does the trend, if it already predicts the row beyond this share of the others, and the row only goes
# further, by less than so many of their ranges and so many times the tail.
_OUTER_SHARE, _STEEPEST, _BEYOND_DOUBT = 0.95, 4.0, 20.0
# So does one of these many whose target is within this share of the residual of the row's, as at a jump.
_WITNESSES, _ALIKE = 8, 0.25
# A heavy tail calls for a wider gap: one that it would leave once in so many tables, up to a limit.
_ODDS, _WIDEST_GAP = 50.0, 1000.0
_POOLED_NEIGHBORS = 20


def _scores(conditioned: Conditioned, observations: Observations) -> tuple[Array, Array]:
    """Each record's held-out residual, and its standard deviation in the kernel's units."""
    held_out, variances = conditioned.held_out(observations)
    known = np.isfinite(variances)
    variances = np.where(known, variances, np.median(variances[known]) if known.any() else 1.0)
    mapped = conditioned.posterior.hyperparameters.target_map(observations.targets)
    return mapped - held_out, np.sqrt(variances)[:, None]


def _sizes(target_map: TargetMap, values: Array, residuals: Array, stds: Array) -> Array:
    """Two measures of each residual, on a new first axis: standardised, and the geometric mean of that with
    the error in the target's units. Under a logarithm a tenfold typo looks like a rounded small value."""
    scores = np.abs(residuals) / stds
    with np.errstate(over="ignore", invalid="ignore"):
        return np.array([scores, np.sqrt(scores * np.abs(target_map.errors(values, residuals)))])


def _coordinates(hyperparameters: Hyperparameters, X: Array) -> Array:
    return metric(hyperparameters.kernel).scaled(hyperparameters.features(X)[0])


def find_suspects(conditioned: Conditioned, observations: Observations) -> Indices:
    """Records that stand out from a fit which they may have spoilt. Each spoils its neighbours' residuals
    too, so the worst are taken out one by one, by updates of the inverse."""
    size, hyperparameters = len(observations.targets), conditioned.posterior.hyperparameters
    residuals, stds = _scores(conditioned, observations)
    scores, most = np.abs(residuals) / stds, min(size // _LEAST_ROWS, 3 + size // 50, _MOST_SUSPECTS)
    standing = scores.max(axis=0) / (np.sort(scores, axis=0)[-1 - min(size // 3, 200)] + 1e-300)
    values = hyperparameters.target_map(observations.targets)
    standing[np.abs(residuals).max(axis=0) <= _GROSS * np.abs(values - np.median(values, 0)).mean(axis=0)] = 0
    found = [_beyond_the_rest(observations.targets, size // _LEAST_ROWS)]
    for output in np.argsort(-standing)[: min(5, np.count_nonzero(standing > 3.5))] if most else ():
        pool = np.arange(size)
        if size > _MOST_SUSPECTS * _POOLED_NEIGHBORS:
            points = _coordinates(hyperparameters, observations.points(observations.owners))
            worst = np.argsort(-scores[:, output])[:most]
            pool = np.union1d(worst, NeighborSearch(points).nearest(points[worst], _POOLED_NEIGHBORS))
        try:
            taken, errors = _take_out(hyperparameters, observations, pool, values[pool, output], most)
        except LinAlgError:
            continue
        left = residuals.copy()
        left[pool, output] = errors
        for sizes in _sizes(hyperparameters.target_map, values, left, stds)[:, :, output]:
            order = np.argsort(-sizes)[: most + 1]
            for count in np.flatnonzero(sizes[order[:-1]] > _SUSPECTED * sizes[order[1:]]) + 1:
                rows = np.intersect1d(order[:count], pool[taken])
                spread = np.delete(values[:, output], rows).std()
                found.append(rows[(np.abs(left[rows, output]) > _GROSS * spread) & (spread > 0)])
    return np.unique(np.concatenate(found))


def _beyond_the_rest(targets: Array, most: int) -> Indices:
    """Records whose targets lie far outside the range of the others, to which a fit may have bent."""
    order = np.argsort(np.abs(targets - np.median(targets, axis=0)), axis=0)
    ordered = np.take_along_axis(targets, order, axis=0)
    # Row k of these is about all the records up to the k-th most extreme.
    ranges = (np.maximum.accumulate(ordered) - np.minimum.accumulate(ordered))[-1 - most :]
    jumps = (ranges[1:] > _OUTSIDE * ranges[:-1]) & (ranges[:-1] > 0)
    return np.unique(order[len(order) - most :][np.logical_or.accumulate(jumps)])


def _take_out(
    hyperparameters: Hyperparameters, observations: Observations, pool: Indices, values: Array, most: int
) -> tuple[list[int], Array]:
    """The worst records in turn, and then each record's residual without itself and without those."""
    X, weights = observations.points(observations.owners[pool]), observations.record_weights[pool]
    factor = factor_with_jitter(hyperparameters.system(X, weights))
    first, whole = factor.solve(values[:, None])[0][:, 0], factor.into_precision_matrix()
    slopes, precisions, updates = first.copy(), whole.diagonal().copy(), np.zeros((0, len(pool)))
    taken: list[int] = []
    while True:
        precisions[precisions <= 1e-9 * np.abs(whole.diagonal())] = np.inf
        worst = int((slopes**2 / precisions).argmax())
        if len(taken) == most or precisions[worst] == np.inf:
            break
        column = (whole[worst] - updates[:, worst] @ updates) / np.sqrt(precisions[worst])
        slopes -= column * slopes[worst] / np.sqrt(precisions[worst])
        precisions, updates = precisions - column**2, np.vstack([updates, column])
        precisions[worst] = np.inf
        taken.append(worst)
    residuals = slopes / precisions
    residuals[taken] = np.linalg.inv(whole[np.ix_(taken, taken)]) @ first[taken]
    return taken, residuals


def contradicted(
    conditioned: Conditioned, others: Observations, X: Array, targets: Array, weights: Array
) -> Array:
    """Whether each suspect is a gross error, by a fit of the `others` alone."""
    posterior, hyperparameters = conditioned.posterior, conditioned.posterior.hyperparameters
    target_map = hyperparameters.target_map
    # A target that has no logarithm is as far below the others as can be.
    values, other_values = (
        target_map(np.where(target_map.logged, targets.clip(1e-300), targets)),
        target_map(others.targets),
    )
    errors = values - posterior.mean(X)
    variances = posterior.variance_once(X)
    own = _sizes(
        target_map, values, errors, np.sqrt(variances + hyperparameters.noise_at(X, weights))[:, None]
    )
    residuals, stds = _scores(conditioned, others)
    sizes, spread = _sizes(target_map, other_values, residuals, stds), other_values.std(axis=0)
    # The largest of a few residuals, to which the fit was also tuned, understates their tail.
    tails = sizes.max(axis=1, keepdims=True) * conditioned.optimism
    gross = (own > _gaps(sizes) * tails).any(axis=0) & (np.abs(errors) > _GROSS * spread) & (spread > 0)

    points = _coordinates(hyperparameters, np.concatenate([X, others.points(others.owners)]))
    near = NeighborSearch(points).nearest(points[: len(X)], _WITNESSES + 1)
    with np.errstate(all="ignore"):
        shares = np.concatenate([errors, residuals])[near] / errors[:, None]
        ranges = np.abs(target_map.errors(values, errors)) / np.ptp(others.targets, axis=0)
    unusual = np.concatenate([own[0], sizes[0]])[near] > _UNUSUAL * np.quantile(sizes[0], 0.68, axis=0)
    shoulders = (shares > _SHOULDER) & unusual & (np.arange(_WITNESSES + 1) <= _VOUCHERS)[:, None]
    differences = np.abs(np.concatenate([values, other_values])[near] - values[:, None])
    vouches = (shoulders | (differences < _ALIKE * np.abs(errors[:, None]))) & (
        near != np.arange(len(X))[:, None]
    )[:, :, None]
    # Equal values that are scattered, or vastly far from all others, mark gaps and vouch for nothing.
    markers = ranges > _BEYOND_DOUBT
    for k, lone in enumerate((gross & ~vouches.any(axis=1)).T):
        markers[:, k] |= np.isin(targets[:, k], targets[lone, k])
    vouched = (vouches & ~(markers[:, None] & (differences == 0))).any(axis=1)

    beyond = np.array(
        [
            np.searchsorted(np.sort(column), at)
            for column, at in zip(other_values.T, (values - errors).T, strict=True)
        ]
    ).T
    outward = np.where(errors > 0, beyond, len(other_values) - beyond) >= _OUTER_SHARE * len(other_values)
    continues = outward & (ranges < _STEEPEST) & (own[0] < _BEYOND_DOUBT * tails[0])
    # The others say nothing about a row that differs in an input which they hold constant: a rare flag.
    constant = others.bounds[:, 0] == others.bounds[:, 1]
    comparable = np.isclose(X[:, constant], others.bounds[constant, 0], rtol=1e-6, atol=0).all(axis=1)
    return comparable & (gross & ~vouched & ~continues).any(axis=1)


def _gaps(sizes: Array) -> Array:
    """How many times the largest of these a residual must be. Hill's estimate gives the tail's weight."""
    top = np.sort(sizes, axis=1)[:, -1 - min(10, max(3, sizes.shape[1] // 10)) :] + 1e-300
    weight = np.log(top[:, 1:] / top[:, :1]).mean(axis=1, keepdims=True)
    # Nor is a gap telling if the others have one as wide.
    widest = np.diff(np.log(top), axis=1).max(axis=1, keepdims=True)
    return np.exp(np.maximum(weight * np.log(_ODDS), widest).clip(np.log(_DISTRUSTED), np.log(_WIDEST_GAP)))
