"""What every estimator shares: input checks, seeds, folds, and the report of a fit."""

import warnings
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_array, check_random_state

from sinapsa.compute.arrays import Array, Indices

_FOLDS, _ENOUGH_HELD_OUT = 5, 1000


class Model(BaseEstimator):
    """Fitted once it has a report, so that a failed fit leaves nothing to answer with."""

    report_: dict[str, Any]

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "report_")

    def _forget(self) -> None:
        self.__dict__.pop("report_", None)


def warn_at_cap(model: Any, cause: str, cap: str = "max_iter", stacklevel: int = 3) -> None:
    """Warn if the model's report says that the setting `cap` ended its fit."""
    if model.report_["stopped"] == cap:
        limit = getattr(model, cap) or model.report_["iterations"]
        warnings.warn(f"{cause} at {cap}={limit}; raise it.", ConvergenceWarning, stacklevel)


def draw_seed(random_state: Any) -> int:
    return int(check_random_state(random_state).randint(2**31))


def generator(random_state: Any) -> np.random.Generator:
    """Without a seed, fresh entropy: NumPy's global state is never drawn from."""
    if random_state is None or isinstance(random_state, Integral):
        return np.random.default_rng(random_state)  # type: ignore[arg-type]
    return np.random.default_rng(draw_seed(random_state))


def check_sample_weight(sample_weight: ArrayLike | None, rows: int) -> Array:
    if sample_weight is None:
        return np.ones(rows)
    given = np.full(rows, sample_weight) if np.isscalar(sample_weight) else sample_weight
    weights = check_array(given, ensure_2d=False, dtype=np.float64, input_name="sample_weight")
    if weights.shape != (rows,):
        raise ValueError(f"sample_weight has shape {weights.shape}; expected ({rows},), one for each row.")
    if weights.min() < 0:
        raise ValueError(f"Negative values in sample_weight: row {weights.argmin()} has {weights.min()}.")
    if not weights.any():
        raise ValueError("Every sample_weight is zero: at least one weight must be positive.")
    return weights


def check_groups(groups: ArrayLike, rows: int) -> Indices:
    """A code from 0 up for each row's group."""
    labels = np.asarray(groups)
    if labels.shape not in ((rows,), (rows, 1)):
        raise ValueError(f"groups has shape {labels.shape}; expected ({rows},), a label for each row.")
    try:
        names, codes = np.unique(labels.ravel(), return_inverse=True)
        complete = bool((names == names).all())
    except TypeError:
        complete = False
    if not complete:
        raise ValueError("groups must give every row a label, and all of one kind: numbers or text.")
    return codes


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
