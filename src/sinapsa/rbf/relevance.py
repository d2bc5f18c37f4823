"""How much each input of a fitted function matters."""

from collections.abc import Callable

import numpy as np

from sinapsa.compute.arrays import Array


def relevance(function: Callable[[Array], Array], points: Array) -> Array:
    """Each input's share of the change in the outputs when it alone is drawn afresh from `points`."""
    rng, count = np.random.default_rng(0), len(points)
    X = points[rng.choice(count, min(count, 300), replace=False)]
    before = function(X)
    changes = np.zeros((X.shape[1], before.shape[1]))
    rare = count // 150 if count > len(X) else 0
    for k in range(X.shape[1]):
        moved = X.copy()
        moved[:, k] = np.roll(X[:, k], 1)
        changes[k] = ((function(moved) - before) ** 2).mean(axis=0)
        if rare:
            # A rare flag can matter much and miss the sample, so each input's extremes are visited too.
            ends = np.argpartition(points[:, k], [rare, count - 1 - rare])[np.r_[:rare, -rare:0]]
            extreme = points[rng.choice(ends, min(len(ends), 60), replace=False)]
            moved = extreme.copy()
            moved[:, k] = X[: len(moved), k]
            at_ends = ((function(moved) - function(extreme)) ** 2).mean(axis=0)
            changes[k] = np.maximum(changes[k], 4 * rare / count * at_ends)
    changes[changes < (1e-12 * np.abs(before).max(axis=0)) ** 2] = 0
    shares = (changes / np.maximum(changes.sum(axis=0), 1e-300)).sum(axis=1)
    return shares / (shares.sum() or 1.0)
