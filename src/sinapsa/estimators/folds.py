"""Dealing rows to the folds of a cross-validation."""

import numpy as np

from sinapsa.compute.arrays import Indices

_FOLDS, _ENOUGH_HELD_OUT = 5, 1000


def deal_groups(groups: Indices, folds: int) -> Indices:
    """Each row's fold, with groups kept whole and folds as even as they allow."""
    from sklearn.model_selection import GroupKFold

    if (count := len(np.unique(groups))) < folds:
        raise ValueError(f"{folds} folds need {folds} or more groups, not {count}.")
    fold_of = np.empty(len(groups), np.intp)
    for fold, (_, held) in enumerate(GroupKFold(folds).split(groups, groups=groups)):
        fold_of[held] = fold
    return fold_of


def enough_folds(order: Indices, enough: int = _ENOUGH_HELD_OUT) -> list[tuple[Indices, Indices]]:
    """Training and held-out rows, dealt in this order to five folds; fewer if those hold out enough rows."""
    folds = (order[k::_FOLDS] for k in range(min(_FOLDS, -(-enough * _FOLDS // len(order)))))
    return [(np.setdiff1d(order, held), held) for held in folds]
