"""The combinations of inputs along which a function changes most: its active subspace."""

from collections.abc import Callable

import numpy as np

from sinapsa.compute.arrays import Array, sample_rows

_ROWS, _MOST_DIRECTIONS = 1000, 10


def principal_directions(gradient: Callable[[Array], Array], X: Array) -> tuple[Array, Array]:
    """Unit vectors in standardised inputs, (directions, inputs), and each one's share of the squared slope.

    `gradient` gives (rows, outputs, inputs), and every output counts alike.
    """
    X = X[sample_rows(len(X), _ROWS)]
    slopes = gradient(X) * X.std(axis=0)
    slopes /= np.sqrt((slopes**2).sum(axis=(0, 2), keepdims=True)) + 1e-300
    slopes = slopes.reshape(-1, X.shape[1])
    sizes, vectors = np.linalg.eigh(slopes.T @ slopes)
    shares, vectors = sizes[::-1].clip(0) / max(sizes.sum(), 1e-300), vectors.T[::-1]
    largest = np.take_along_axis(vectors, np.abs(vectors).argmax(axis=1)[:, None], axis=1)
    return (vectors * np.sign(largest))[:_MOST_DIRECTIONS], shares[:_MOST_DIRECTIONS]
