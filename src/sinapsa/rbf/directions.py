"""The combinations of inputs along which a function changes most: its active subspace."""

import numpy as np

from sinapsa.compute.arrays import Array

_MOST_DIRECTIONS = 10


def principal_directions(slopes: Array) -> tuple[Array, Array]:
    """Unit vectors, (directions, inputs), and each one's share of the squared slope, the largest first.

    `slopes` is (rows, outputs, inputs), and every output counts alike.
    """
    slopes = slopes / (np.sqrt((slopes**2).sum(axis=(0, 2), keepdims=True)) + 1e-300)
    slopes = slopes.reshape(-1, slopes.shape[2])
    sizes, vectors = np.linalg.eigh(slopes.T @ slopes)
    shares, vectors = sizes[::-1].clip(0) / max(sizes.sum(), 1e-300), vectors.T[::-1]
    largest = np.take_along_axis(vectors, np.abs(vectors).argmax(axis=1)[:, None], axis=1)
    return (vectors * np.sign(largest))[:_MOST_DIRECTIONS], shares[:_MOST_DIRECTIONS]
