"""Dealing rows to the folds of a cross-validation."""

import numpy as np

from sinapsa.compute.arrays import Indices

FOLDS = 5


def deal_folds(groups: Indices | None = None, folds: int = FOLDS, order: Indices | None = None) -> Indices:
    """Each row's fold. The rows of a group share one; without `groups`, each row goes alone.

    The groups or rows are dealt in turn in `order`, a permutation of them, so sorting it by class
    stratifies the folds. Without an order, the largest group goes to the smallest fold.
    """
    if order is not None:
        fold_of = np.argsort(order) % folds
        return fold_of if groups is None else fold_of[groups]
    from sklearn.model_selection import GroupKFold

    assert groups is not None, "Give groups, an order, or both."
    if (count := len(np.unique(groups))) < folds:
        raise ValueError(f"{folds} folds need {folds} or more groups, not {count}.")
    fold_of = np.empty(len(groups), np.intp)
    for fold, (_, held) in enumerate(GroupKFold(folds).split(groups, groups=groups)):
        fold_of[held] = fold
    return fold_of


def splits(fold_of: Indices, enough: int = 1000, folds: int = FOLDS) -> list[tuple[Indices, Indices]]:
    """Training and held-out rows, for only as many of the folds as hold out `enough` rows."""
    needed = min(folds, -(-enough * folds // len(fold_of)))
    return [(np.flatnonzero(fold_of != fold), np.flatnonzero(fold_of == fold)) for fold in range(needed)]
