import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist, pdist

from sinapsa.compute.neighbors import NeighborSearch
from sinapsa.compute.ordering import coarse_to_fine


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.integers(1, 700), st.integers(1, 9), st.integers(1, 70), st.booleans(), st.booleans())
def test_search_matches_brute_force(size, inputs, count, gridded, limited):
    rng = np.random.default_rng(size)
    points, queries = rng.random((size, inputs)), 1.4 * rng.random((90, inputs)) - 0.2
    if gridded:
        points, queries = np.round(4 * points), np.round(4 * queries)
    before = rng.integers(size + 1, size=len(queries)) if limited else None
    squares, found = NeighborSearch(points).query(queries, count, before)

    every = np.c_[cdist(queries, points, "sqeuclidean"), np.full((len(queries), count), np.inf)]
    if limited:
        every[np.arange(every.shape[1]) >= before[:, None]] = np.inf
    np.testing.assert_allclose(squares, np.sort(every)[:, :count])
    np.testing.assert_allclose(np.take_along_axis(every, found, axis=1), squares)
    assert all(len(set(row[row >= 0])) == (row >= 0).sum() for row in found)


def test_coarse_points_keep_their_distance():
    points = np.random.default_rng(0).random((20_000, 2))
    order = coarse_to_fine(points)
    assert sorted(order) == list(range(len(points)))
    assert pdist(points[order[:200]]).min() > 5 * pdist(points[:200]).min()
