"""Checks of the data that users give."""

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_array

from sinapsa.compute.arrays import Array, Indices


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
