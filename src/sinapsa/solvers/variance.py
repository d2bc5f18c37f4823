"""The variance of a fitted function, where its kernel is read as a covariance."""

from collections.abc import Callable

import numpy as np

from sinapsa.compute.arrays import Array, Indices
from sinapsa.compute.neighbors import NeighborSearch
from sinapsa.compute.progress import stage
from sinapsa.compute.threads import row_blocks
from sinapsa.solvers.dense import factor_with_jitter, require_dense_memory
from sinapsa.solvers.local import krige
from sinapsa.solvers.system import System, anchor_rows

_NEIGHBORS = 63


def variance_function(system: System, powers: Indices, exact: bool) -> Callable[[Array, Array], Array]:
    """A function of points and their tail monomials."""
    if exact:
        require_dense_memory(
            len(system), "Fit with solver='iterative' to estimate standard deviations locally."
        )
        return factor_with_jitter(system).variance
    local = LocalVariance(system, powers)
    return lambda points, tail: local(points)


class LocalVariance:
    """The variance given the nearest points alone, and so a little too large."""

    def __init__(self, system: System, powers: Indices) -> None:
        needed = powers.sum(axis=1) <= max(0, system.kernel.min_degree)
        self.system, self.powers = system, np.ascontiguousarray(powers[needed])
        self.scales = system.kernel.terms[0].inverse_length_scales
        # Neighbours may all lie on one line. The anchors, added to every set, determine the tail regardless.
        self.anchors = anchor_rows(system.tail[:, needed]) if needed.sum() > 1 else np.zeros(0, np.intp)
        others = np.delete(np.arange(len(system)), self.anchors)
        self.others, self.search = np.append(others, -1), NeighborSearch(system.points[others] * self.scales)

    def __call__(self, queries: Array, skip_nearest: bool = False) -> Array:
        system, out = self.system, np.empty(len(queries))
        with stage("Estimating standard deviations") as show:
            for rows in row_blocks(len(queries), 2**15):
                near = self.search.nearest(queries[rows] * self.scales, _NEIGHBORS)[:, int(skip_nearest) :]
                anchors = np.broadcast_to(self.anchors, (len(near), len(self.anchors)))
                used = np.concatenate([anchors, self.others[near]], axis=1, dtype=np.intp)
                out[rows] = krige(
                    system.kernel, self.powers, system.points, system.smoothing, queries[rows], used
                )
                show(rows.stop / len(queries))
        return out
