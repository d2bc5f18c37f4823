"""What a trained map shows: borders, labels and clusters."""

from functools import lru_cache

import numpy as np
from scipy.spatial.distance import pdist, squareform
from sklearn.cluster import KMeans
from sklearn.metrics import silhouette_score

from sinapsa.compute.arrays import Array, Indices
from sinapsa.compute.prototypes.search import nearest
from sinapsa.selforganizing.lattice import Lattice

_MOST_AUTO_CLUSTERS, _SILHOUETTE_ROWS = 10, 1000
_CLEAR_SILHOUETTE = 0.7


def neighbor_distances(weights: Array, lattice: Lattice) -> Array:
    """Each unit's mean distance from the units it touches."""
    ends, units = lattice.edges, len(lattice)
    lengths = np.linalg.norm(weights[ends[:, 0]] - weights[ends[:, 1]], axis=1)
    totals = np.bincount(ends.ravel(), np.repeat(lengths, 2), units)
    return np.asarray(totals / np.maximum(np.bincount(ends.ravel(), minlength=units), 1))


def class_votes(weights: Array, winners: Indices, codes: Indices, counts: Array | int = 1) -> Array:
    """The rows of each class that each unit wins. A unit that wins none copies the nearest that does."""
    votes = np.zeros((len(weights), codes.max() + 1))
    np.add.at(votes, (winners, codes), counts)
    hit = votes.any(axis=1)
    if not hit.all():
        votes[~hit] = votes[hit][nearest(weights[~hit], weights[hit])]
    return votes


def commonest_labels(weights: Array, winners: Indices, y: np.ndarray, counts: Array) -> np.ndarray:
    from pandas import notna

    if not (known := notna(y)).any():
        raise ValueError("Every label in y is missing, so the units cannot be labelled.")
    labels, codes = np.unique(y[known], return_inverse=True)
    return np.asarray(labels[class_votes(weights, winners[known], codes, counts[known]).argmax(axis=1)])


def unit_clusters(weights: Array, hits: Array, clusters: int | None, scatter: float, rows: int) -> Indices:
    """k-means on the units, each counted as often as it wins. Cluster 0 has the most rows.

    Without a number of `clusters`, the one from 2 to 10 with the best silhouette. The `rows` lie about
    `scatter` from their units.
    """
    weight_bytes, hit_bytes = (np.asarray(array, float).tobytes() for array in (weights, hits))
    return _remembered_clusters(weight_bytes, hit_bytes, clusters, scatter, rows).copy()


@lru_cache(maxsize=2)
def _remembered_clusters(
    weight_bytes: bytes, hit_bytes: bytes, clusters: int | None, scatter: float, rows: int
) -> Indices:
    """The search takes a thousand times as long as placing a row, so it is kept for the next call."""
    hits = np.frombuffer(hit_bytes)
    weights = np.frombuffer(weight_bytes).reshape(len(hits), -1)
    points, inverse = np.unique(weights[hits > 0], axis=0, return_inverse=True)
    mass = np.bincount(inverse.ravel(), hits[hits > 0])
    if clusters is not None and clusters > len(points):
        raise ValueError(f"Cannot form {clusters} clusters: only {len(points)} different units win any row.")
    if len(points) == 1 or clusters == 1:
        return np.zeros(len(weights), np.intp)
    origin, spread = points.mean(axis=0), np.ptp(points, axis=0).max()
    points, weights = (points - origin) / spread, (weights - origin) / spread
    quantiles = (np.arange(_SILHOUETTE_ROWS) + 0.5) / _SILHOUETTE_ROWS
    sample = points[np.searchsorted(np.cumsum(mass) / mass.sum(), quantiles)]

    def quality(centers: Array, blur: float = 0.0) -> float:
        labels, distances = nearest(sample, centers), squareform(np.hypot(pdist(sample), blur))
        return float(silhouette_score(distances, labels, metric="precomputed")) if np.ptp(labels) else -1.0

    most = min(_MOST_AUTO_CLUSTERS, len(points), max(2, max(rows, len(points)) // 3))
    options = [
        KMeans(size, n_init=4, random_state=0).fit(points, sample_weight=mass).cluster_centers_
        for size in ([clusters] if clusters else range(2, most + 1))
    ]
    # Near one cluster a unit, every silhouette of the units is perfect. So those numbers are judged with
    # the distance that two rows of one unit keep, which is nil only if the rows repeat.
    coarse = max(1, len(points) // 3 - 1)
    centers = max(options[:coarse], key=quality) if len(options) > 1 else options[0]
    if finer := options[coarse:]:
        scores = [quality(some, 2**0.5 * scatter / spread) for some in (centers, *finer)]
        if max(scores) > max(scores[0], _CLEAR_SILHOUETTE):
            centers = finer[int(np.argmax(scores)) - 1]
    sizes = np.bincount(nearest(points, centers), mass, len(centers))
    return nearest(weights, centers[np.argsort(-sizes, kind="stable")])
