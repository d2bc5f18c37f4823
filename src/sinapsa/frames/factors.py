"""What two coded columns do together: a sum of products, of a factor for each one's label."""

import numpy as np
from scipy.linalg import orthogonal_procrustes

from sinapsa.compute.arrays import Array, Indices
from sinapsa.frames.mixed import Effect

_MOST_FACTORS, _POWER_STEPS, _SWEEPS = 3, 15, 10
# In rows: a label with so many keeps half of its factor.
_RIDGE = 2.0
# The standard score at which a product is taken to predict rows that it did not see.
_SCORE = 4.0


def pair_factors(
    pair: tuple[Effect, Effect], residuals: Array, weights: Array, folds: Indices
) -> list[Array]:
    """For each of the two, (layers, labels, factors), with as many factors as predict the held-out rows.

    `residuals` and `weights` are (layers, rows): a layer for each fold, and a last one with all rows.
    """
    residuals, rows = residuals.copy(), np.arange(len(folds))
    found = [np.zeros((len(residuals), term.size, 0)) for term in pair]
    for _ in range(_MOST_FACTORS):
        fits = [_rank_one(pair, *layer) for layer in zip(residuals, weights, strict=True)]
        first, second = (np.array(side) for side in zip(*fits, strict=True))
        products = first[:, pair[0].codes] * second[:, pair[1].codes]
        agreement = weights[-1] * (products * residuals)[folds, rows]
        if not agreement.sum() > _SCORE * np.linalg.norm(agreement):
            break
        residuals -= products
        found = [np.dstack(parts) for parts in zip(found, (first, second), strict=True)]
    if found[0].size:
        # Factors are only known up to a rotation, which has to be the same in every layer.
        both = np.hstack(found)
        turns = np.array([orthogonal_procrustes(layer, both[-1])[0] for layer in both])
        found = [side @ turns for side in found]
    return found


def _rank_one(pair: tuple[Effect, Effect], residuals: Array, weights: Array) -> tuple[Array, Array]:
    """Power steps find the leading direction, and alternating ridge regressions refine it."""
    factors = [np.random.default_rng(0).normal(size=term.size) for term in pair]
    counts, size = [term.sums(weights) for term in pair], 0.0
    for step in range(2 * (_POWER_STEPS + _SWEEPS)):
        own, other = step % 2, factors[1 - step % 2][pair[1 - step % 2].codes]
        masses = counts[own] if step < 2 * _POWER_STEPS else pair[own].sums(weights * other**2)
        factor = pair[own].sums(weights * other * residuals) / (masses + _RIDGE)
        size = float(np.sqrt(counts[own] @ factor**2 / max(counts[own].sum(), 1e-300)))
        factors[own] = factor / (size + 1e-300)
    return factors[0] * size**0.5, factors[1] * size**0.5
