"""Interpolation from each query's nearest points: SciPy's `neighbors`."""

import numpy as np
from scipy.spatial import KDTree

from sinapsa.compute.arrays import Array, Indices
from sinapsa.compute.neighbors import spatial_order
from sinapsa.compute.threads import for_rows, row_blocks
from sinapsa.kernels.kernel import Kernel
from sinapsa.rbf.interpolant import Interpolant, unit_tail
from sinapsa.solvers.dense import singular_error
from sinapsa.solvers.local import SingularNeighborhood, interpolate_locally

# Beyond these, LAPACK on one neighbourhood at a time is faster than the compiled elimination.
_MOST_COMPILED_POINTS, _MOST_COMPILED_OUTPUTS = 200, 64


class Neighborhoods:
    def __init__(
        self, kernel: Kernel, powers: Indices, points: Array, smoothing: Array, values: Array, size: int
    ) -> None:
        self.kernel, self.powers, self.size = kernel, powers, size
        # SciPy's own tree, so that ties between equally distant points fall the same way.
        self.tree = KDTree(points)
        self.data = tuple(np.require(array, requirements="CW") for array in (points, smoothing, values))

    def evaluate(self, queries: Array, gradient: bool) -> Array:
        if not np.isfinite(queries).all():
            raise ValueError("'x' must be finite, check for nan or inf values")
        out = np.empty((len(queries), self.data[2].shape[1], *queries.shape[1 : 1 + gradient]))
        # Close queries in a row keep the tree in cache, and often share their neighbours.
        order = spatial_order(queries)

        def fill(piece: slice) -> None:
            for block in row_blocks(piece.stop - piece.start, 2**18 // self.size):
                rows = order[piece][block]
                out[rows] = self._evaluate_block(queries[rows], gradient)

        for_rows(fill, len(queries), 400.0 * self.size * (self.size <= _MOST_COMPILED_POINTS))
        return out

    def _evaluate_block(self, queries: Array, gradient: bool) -> Array:
        points, smoothing, values = self.data
        neighbors = np.sort(self.tree.query(queries, self.size)[1].reshape(len(queries), -1), axis=1)
        if neighbors[:, -1].max() >= len(points):
            raise ValueError("'x' lies so far from the data that its distances overflow.")
        if self.size <= _MOST_COMPILED_POINTS and values.shape[1] <= _MOST_COMPILED_OUTPUTS:
            try:
                return interpolate_locally(
                    self.kernel, self.powers, points, smoothing, values, queries, neighbors, gradient
                )
            except SingularNeighborhood as failure:
                raise singular_error(unit_tail(points[failure.args[0]], self.powers)[2]) from None
        out = np.empty((len(queries), values.shape[1], *queries.shape[1 : 1 + gradient]))
        distinct, groups = np.unique(neighbors, axis=0, return_inverse=True)
        for group, near in enumerate(distinct):
            local, _ = Interpolant.fit(
                self.kernel, self.powers, points[near], smoothing[near], values[near], tol=0
            )
            rows = groups.ravel() == group
            out[rows] = local.evaluate(queries[rows], gradient)
        return out
