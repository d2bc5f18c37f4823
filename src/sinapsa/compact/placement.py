"""Where the centres go, and how wide they start."""

from collections.abc import Iterator

import numpy as np
from scipy.linalg.blas import dger
from sklearn.cluster import kmeans_plusplus

from sinapsa.compact.network import HiddenLayer, project
from sinapsa.compact.output import Rows
from sinapsa.compute.arrays import Array, Indices
from sinapsa.compute.neighbors import NeighborSearch

_MOST_ROUNDS = 30
_GREEDY_ROWS, _GREEDY_CANDIDATES, _GREEDY_SCALES = 3000, 1200, 5


def _squares(gaps: Array) -> Array:
    return np.einsum("ij,ij->i", gaps, gaps)


def cluster_means(points: Array, weights: Array, labels: Indices) -> Array:
    sums = np.column_stack([np.bincount(labels, weights * column) for column in points.T])
    return sums / np.bincount(labels, weights)[:, None]


def dp_means(points: Array, weights: Array, centers: Array, radius: float, most: int) -> Indices:
    """Each point's cluster. A point farther than `radius` from every centre opens one, up to `most`.

    This is Kulis and Jordan's rule, opening at the farthest point first; with no radius it is Lloyd's.
    """
    labels = np.full(len(points), -1)
    for _ in range(_MOST_ROUNDS):
        nearest = NeighborSearch(centers).nearest(points, 1)[:, 0]
        for label in range(len(centers), most):
            if label == len(centers):
                squares = _squares(points - centers[nearest])
            if squares.max() <= radius**2:
                break
            to_new = _squares(points - points[squares.argmax()])
            nearest[to_new < squares], squares = label, np.minimum(squares, to_new)
        nearest = (np.cumsum(np.bincount(nearest) > 0) - 1)[nearest]
        if np.array_equal(nearest, labels):
            break
        labels, centers = nearest, cluster_means(points, weights, nearest)
    return labels


def clustered(
    rows: Rows, metric: Array, size: int, radius: float | None, normalized: bool, seed: int
) -> HiddenLayer:
    """`size` clusters, or as many up to `size` as `radius` calls for.

    A width is the cluster's diameter (twice its RMS radius), or the distance to the next centre if larger.
    """
    points, weights = project(rows.points, metric), rows.weights
    if radius is None:
        size = min(size, len(rows))
        start = kmeans_plusplus(points, size, sample_weight=weights, random_state=seed)[0]
    else:
        start = np.average(points, axis=0, weights=weights)[None]
    labels = dp_means(points, weights, start, radius or np.inf, size)
    means = cluster_means(points, weights, labels)
    diameters = 2 * np.sqrt(cluster_means(_squares(points - means[labels])[:, None], weights, labels)[:, 0])
    gaps = np.sqrt(_squares(means - means[NeighborSearch(means).nearest(means, 2)[:, 1]]))
    widths = np.maximum(diameters, gaps)
    centers = cluster_means(rows.points, weights, labels)
    return HiddenLayer(centers, np.where(widths > 1e-12, widths, 1.0), metric, normalized)


def _candidates(rows: Rows, metric: Array, same_width: bool) -> HiddenLayer:
    """Units at the rows: of width 1, or at several widths from the spacing of the rows to their extent."""
    if same_width:
        centers = rows.points[:_GREEDY_CANDIDATES]
        return HiddenLayer(centers, np.ones(len(centers)), metric, False)
    index = np.arange(min(_GREEDY_CANDIDATES, _GREEDY_SCALES * len(rows)))
    extent = 3 * np.sqrt(project(rows.points, metric).var(axis=0).sum()) or 1.0
    finest = extent * min(len(rows), 200) ** (-1 / len(metric))
    lap, row = np.divmod(index, len(rows))
    widths = np.geomspace(extent, finest, _GREEDY_SCALES)[(row + lap) % _GREEDY_SCALES]
    return HiddenLayer(rows.points[row], widths, metric, False)


def grown(
    rows: Rows, metric: Array, same_width: bool, normalized: bool
) -> Iterator[tuple[HiddenLayer, Array]]:
    """Layers of 1, 2, ... units, with each output's RMSE on the rows used: orthogonal least squares.

    Each step adds the unit that lowers the squared error most once all output weights are solved again.
    """
    rows = rows[:_GREEDY_ROWS]
    pool = _candidates(rows, metric, same_width)
    # Activations and targets alike are kept orthogonal to the units chosen so far, the bias first.
    remainders = np.ascontiguousarray(rows.equations(pool))
    units, residuals = remainders[: len(pool)], remainders[len(pool) + 1 :]
    negligible = 1e-20 * _squares(units)
    chosen: list[int] = []
    best = len(pool)
    while True:
        direction = remainders[best] / np.linalg.norm(remainders[best])
        dger(-1.0, direction, remainders @ direction, a=remainders.T, overwrite_a=True)
        if chosen:
            layer = HiddenLayer(pool.centers[chosen], pool.widths[chosen], metric, normalized)
            yield layer, np.sqrt(_squares(residuals) / rows.weights.sum())
        norms = _squares(units)
        usable = norms > negligible
        gains = _squares(units @ residuals.T) / np.where(usable, norms, 1.0)
        best = int(np.where(usable, gains, -1.0).argmax())
        if not usable.any():
            if not chosen:
                yield HiddenLayer(pool.centers[:1], pool.widths[:1], metric, normalized), np.zeros(1)
            return
        chosen.append(best)
