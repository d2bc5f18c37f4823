"""One multipole product: moments up the tree, translations across it, series down it, then the near field."""

from math import comb

import numpy as np

from sinapsa.compute.arrays import Array, Indices
from sinapsa.compute.lanes import LANES
from sinapsa.compute.threads import for_rows, serial_blas
from sinapsa.kernels.kernel import Term
from sinapsa.kernels.multipole.chebyshev import Basis, basis_for, exchange
from sinapsa.kernels.multipole.near import RangeSums
from sinapsa.kernels.multipole.translation import Translations
from sinapsa.kernels.multipole.tree import Tree, find_interactions

# By the number of inputs: the order past which rounding, or memory, allows no gain.
HIGHEST_ORDERS = {1: 24, 2: 24, 3: 20}


def leaf_capacity(inputs: int, order: int) -> int:
    """Where a leaf's near field costs about as much as the translations of its children would."""
    return int({1: 64, 2: 60, 3: 150}[inputs] + comb(order - 1 + inputs, inputs) * 0.8)


class Multipole:
    """The kernel matrix of a radial term between fixed targets and sources, as an operator.

    The tree is shaped for `order`, but a product may ask for any. Passing one array as both targets and
    sources halves the near field, but gives no gradient.
    """

    def __init__(self, term: Term, targets: Array, sources: Array, order: int) -> None:
        self.term, inputs = term, sources.shape[1]
        same = targets is sources
        sources = term.scaled(sources)
        targets = sources if same else term.scaled(targets)
        self.tree = tree = Tree(sources, targets, leaf_capacity(inputs, order))
        self.sources = sources[tree.source_order]
        self.targets = self.sources if same else targets[tree.target_order]
        self.source_columns = _columns(self.sources)
        self.target_columns = self.source_columns if same else _columns(self.targets)

        found = find_interactions(tree, order**inputs, 8.0 * comb(order - 1 + inputs, inputs))
        self.near = RangeSums(found.direct, tree.targets, tree.sources, mirrored=same)
        self.translations = Translations(tree, found.translated, term.profile)
        self.from_nodes, self.to_nodes = found.from_nodes, found.to_nodes
        # Children in one corner on one level have distinct parents and share a matrix.
        kinds = tree.levels * 2**inputs + tree.corners
        self.families = [np.flatnonzero(kinds == kind) for kind in np.unique(kinds[tree.levels > 2])]

    def __call__(self, weights: Array, order: int, gradient: bool = False) -> Array:
        """Shape (targets, outputs), or (targets, outputs, inputs) for the gradient."""
        tree, inputs = self.tree, self.sources.shape[1]
        weights = np.ascontiguousarray(weights[tree.source_order])
        out = np.zeros((len(self.targets), weights.shape[1], *(inputs,) * gradient))
        self.near.add(self.term, self.targets, self.sources, weights, out)
        with serial_blas():
            for output in range(weights.shape[1]):
                out[:, output] += self._far(basis_for(inputs, order), weights[:, output].copy(), gradient)
        result = np.empty_like(out)
        result[tree.target_order] = out
        return self.term.pull_back(result) if gradient else result

    def _far(self, basis: Basis, weights: Array, gradient: bool) -> Array:
        tree = self.tree
        moments, series = np.zeros((2, len(tree.levels), len(basis)))
        self._exchange(True, basis, weights, moments)
        for children in reversed(self.families):
            moments[tree.parents[children]] += (
                moments[children] @ basis.from_children[tree.corners[children[0]]].T
            )
        self.translations.apply(basis, moments, series)
        self._add_to_nodes(basis, weights, series)
        for children in self.families:
            series[children] += (
                series[tree.parents[children]] @ basis.from_children[tree.corners[children[0]]]
            )

        parts = (
            [series @ derivative.T / tree.radii[:, None] for derivative in basis.derivatives]
            if gradient
            else [series]
        )
        sums = np.zeros((len(parts), len(self.targets)))
        for part, at_points in zip(parts, sums, strict=True):
            self._exchange(False, basis, at_points, part)
        out = np.ascontiguousarray(sums.T)
        self._add_from_nodes(basis, moments, out[:, None] if gradient else out)
        return out if gradient else out[:, 0]

    def _exchange(self, gather: bool, basis: Basis, at_points: Array, series: Array) -> None:
        tree = self.tree
        ranges, columns = (
            (tree.sources, self.source_columns) if gather else (tree.targets, self.target_columns)
        )
        leaves = np.flatnonzero(tree.is_leaf)
        for_rows(
            lambda rows: exchange(
                gather,
                leaves[rows],
                ranges,
                tree.middles,
                tree.radii,
                basis.degrees,
                columns,
                at_points,
                series,
            ),
            len(leaves),
            len(at_points) * len(basis) / len(leaves) / 2,
        )

    def _nodes(self, basis: Basis, boxes: Indices) -> tuple[Indices, Indices, Array, Indices]:
        """The distinct boxes, each given box's place among them, their nodes, and their ranges of nodes."""
        distinct, places = np.unique(boxes, return_inverse=True)
        nodes = self.tree.middles[distinct, None] + self.tree.radii[distinct, None, None] * basis.nodes
        ranges = (np.arange(len(distinct))[:, None] + np.arange(2)) * len(basis.nodes)
        return distinct, places, nodes.reshape(-1, basis.inputs), ranges

    def _add_to_nodes(self, basis: Basis, weights: Array, series: Array) -> None:
        if len(self.to_nodes[0]):
            boxes, places, nodes, ranges = self._nodes(basis, self.to_nodes[0])
            values = np.zeros((len(nodes), 1))
            sums = RangeSums((places, self.to_nodes[1]), ranges, self.tree.sources)
            sums.add(self.term, nodes, self.sources, weights[:, None].copy(), values)
            series[boxes] += values.reshape(len(boxes), -1) @ basis.from_values.T

    def _add_from_nodes(self, basis: Basis, moments: Array, out: Array) -> None:
        if len(self.from_nodes[0]):
            boxes, places, nodes, ranges = self._nodes(basis, self.from_nodes[1])
            weights = (moments[boxes] @ basis.from_values).reshape(-1, 1)
            RangeSums((self.from_nodes[0], places), self.tree.targets, ranges).add(
                self.term, self.targets, nodes, weights, out
            )


def _columns(points: Array) -> Array:
    columns = np.zeros((points.shape[1], len(points) + LANES))
    columns[:, : len(points)] = points.T
    return columns
