"""Input checks that every estimator shares."""

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_array

from sinapsa.compute.arrays import Array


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
