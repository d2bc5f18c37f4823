"""The directions in which a function changes, from a quadratic fitted to the runs."""

import numpy as np

from sinapsa.compute.arrays import Array
from sinapsa.active.optimum.surrogate import T


def principal_axes(points: Array, values: Array, center: Array) -> Array:
    """Columns that whiten the points and then follow the curvature and the slope of the values."""
    ranks = np.argsort(np.argsort(values))
    weights = 1 / (1 + T.get("qw", 4) * ranks / len(values)) ** 2
    offsets = points - center
    variances, directions = np.linalg.eigh(weights * offsets.T @ offsets / weights.sum())
    whitening = directions / np.sqrt(np.maximum(variances, 1e-10 * variances[-1] + 1e-30))
    z, inputs = offsets @ whitening, len(center)
    # In the dual, the quadratic of least curvature that fits; a bowl and a plane cost next to nothing.
    products, squares = z @ z.T, (z**2).sum(axis=1)
    gram = products**2 + 10 * np.outer(squares, squares) + 100 * (1 + products)
    dual = np.linalg.solve(gram + np.diag(T.get("ridge", 1e-3) * inputs / weights), (values - values.min()) / (np.ptp(values) or 1))
    hessian = 2 * (z.T * dual @ z + 10 * (dual @ squares) * np.eye(inputs))
    slope = 100 * dual @ z
    return whitening @ np.linalg.eigh(hessian @ hessian + T.get("slope", 1) * np.outer(slope, slope))[1]
