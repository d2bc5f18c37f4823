"""Interpolation from each query's nearest points: SciPy's `neighbors`."""

from functools import cached_property

import numpy as np
from scipy.spatial import KDTree

from sinapsa.compute.arrays import Array, Indices
from sinapsa.compute.neighbors import NeighborSearch
from sinapsa.compute.ordering import spatial_order
from sinapsa.compute.threads import for_rows, row_blocks
from sinapsa.interpolation.interpolant import Interpolant, unit_tail
from sinapsa.kernels.kernel import Kernel
from sinapsa.solvers.dense import singular_error
from sinapsa.solvers.local import SingularNeighborhood, interpolate_locally
from sinapsa.solvers.lockstep import interpolate_in_lockstep

# Beyond these, LAPACK on one neighbourhood at a time is faster than the compiled elimination.
_MOST_COMPILED_POINTS, _MOST_COMPILED_OUTPUTS = 200, 64
_MOST_LOCKSTEP_POINTS = 70


class Neighborhoods:
    def __init__(
        self, kernel: Kernel, powers: Indices, points: Array, smoothing: Array, values: Array, size: int
    ) -> None:
        self.kernel, self.powers, self.size = kernel, powers, size
        self.probed = False
        self.search = NeighborSearch(points)
        self.data = tuple(np.require(array, requirements=["C", "W"]) for array in (points, smoothing, values))

    @cached_property
    def _scipy_tree(self) -> KDTree:
        return KDTree(self.data[0])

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

    def _neighbors(self, queries: Array) -> Indices:
        squares, found = self.search.query(queries, self.size + 1)
        if (found[:, -2] < 0).any():
            raise ValueError("'x' lies so far from the data that its distances overflow.")
        # Where the last place is tied, as on a grid, SciPy's search decides, so that the results are SciPy's.
        tied, found = squares[:, -1] <= squares[:, -2] * (1 + 1e-12), found[:, :-1]
        if tied.any():
            found[tied] = self._scipy_tree.query(queries[tied], self.size)[1].reshape(-1, self.size)
        return np.sort(found, axis=1)

    def _evaluate_block(self, queries: Array, gradient: bool) -> Array:
        neighbors = self._neighbors(queries)
        # Lockstep is several times faster, unless most queries can share their neighbour's solve.
        distinct = np.count_nonzero(np.diff(neighbors.sum(axis=1)))
        if (
            gradient
            or self.data[2].shape[1] != 1
            or self.size > _MOST_LOCKSTEP_POINTS
            or distinct < 8 + len(queries) / 4
        ):
            return self._solve_each(queries, neighbors, gradient)
        out = interpolate_in_lockstep(self.kernel.terms[0], self.powers, self.data, queries, neighbors)[
            :, None
        ]
        failed = ~np.isfinite(out[:, 0])
        if failed.any():
            out[failed] = self._solve_each(queries[failed], neighbors[failed], gradient)
        return out

    def _solve_each(self, queries: Array, neighbors: Indices, gradient: bool) -> Array:
        points, smoothing, values = self.data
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
