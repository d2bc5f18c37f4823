"""An adaptive tree over sources and targets, and the lists of how its boxes act on each other."""

from dataclasses import dataclass

import numpy as np

from sinapsa.compute.arrays import Array, Indices
from sinapsa.compute.ordering import morton_keys

Pairs = tuple[Indices, Indices]


class Tree:
    """Boxes are numbered level by level, and the children of a box are consecutive.

    `source_order` and `target_order` sort the points so that each box holds one range of them.
    """

    def __init__(self, sources: Array, targets: Array, capacity: int) -> None:
        inputs = sources.shape[1]
        ends = np.array([(column.min(), column.max()) for column in (*sources.T, *targets.T)]).reshape(
            2, -1, 2
        )
        self.low = ends[..., 0].min(axis=0)
        extent = float((ends[..., 1].max(axis=0) - self.low).max()) or 1.0
        # A side from a fixed ladder lets calls with other targets reuse the translation operators.
        self.side = 2.0 ** (np.ceil(8 * np.log2(extent) + 1e-9) / 8)
        self.depth = min(40, 62 // inputs)
        self.source_order, source_keys = self._sorted(sources)
        self.target_order, target_keys = (
            (self.source_order, source_keys) if targets is sources else self._sorted(targets)
        )

        corners = np.arange(2**inputs)[:, None] >> np.arange(inputs) & 1
        codes, cells, parents = np.zeros(1, np.int64), np.zeros((1, inputs), np.int64), np.full(1, -1)
        levels, boxes = [], 0
        for level in range(self.depth + 1):
            limits = (codes[:, None] + [0, 1]) << inputs * (self.depth - level)
            held = np.stack(
                [np.searchsorted(source_keys, limits), np.searchsorted(target_keys, limits)], axis=1
            )
            load = (held[..., 1] - held[..., 0]).max(axis=1)
            codes, cells, parents, held, load = (
                array[load > 0] for array in (codes, cells, parents, held, load)
            )
            levels.append((np.full(len(codes), level), cells, parents, codes % len(corners), held))
            full = np.flatnonzero(load > capacity)
            if not len(full):
                break
            parents, boxes = np.repeat(boxes + full, len(corners)), boxes + len(codes)
            codes = (codes[full, None] * len(corners) + np.arange(len(corners))).ravel()
            cells = (2 * cells[full, None] + corners).reshape(-1, inputs)
        self.levels, self.cells, self.parents, self.corners, held = map(
            np.concatenate, zip(*levels, strict=True)
        )
        self.sources, self.targets = np.ascontiguousarray(held[:, 0]), np.ascontiguousarray(held[:, 1])
        self.source_counts, self.target_counts = np.diff(self.sources)[:, 0], np.diff(self.targets)[:, 0]
        self.child_counts = np.bincount(self.parents[1:], minlength=len(self.levels))
        self.first_children = 1 + np.cumsum(self.child_counts) - self.child_counts
        self.is_leaf = self.child_counts == 0
        self.radii = self.side / 2.0 ** (self.levels + 1)
        self.middles = self.low + (2 * self.cells + 1) * self.radii[:, None]

    def _sorted(self, points: Array) -> tuple[Indices, Indices]:
        keys = morton_keys(points, self.low, self.side, self.depth)
        order = np.argsort(keys)
        return order, keys[order]

    def split(self, boxes: Indices, partners: Indices, counts: Indices) -> Pairs:
        """Each box's children that hold any of `counts`, or a leaf itself, with the box's partner."""
        sizes = np.maximum(self.child_counts[boxes], 1)
        firsts = np.where(self.is_leaf[boxes], boxes, self.first_children[boxes])
        children = np.arange(sizes.sum()) + np.repeat(firsts - (np.cumsum(sizes) - sizes), sizes)
        used = counts[children] > 0
        return children[used], np.repeat(partners, sizes)[used]

    def apart(self, first: Indices, second: Indices) -> Indices:
        """Whether the smaller box's own width fits between the two."""
        finest = np.maximum(self.levels[first], self.levels[second])
        up, other_up = finest - self.levels[first], finest - self.levels[second]
        result = np.zeros(len(first), bool)
        for cells in self.cells.T:
            one, other = cells[first], cells[second]
            result |= (one << up > other + 1 << other_up) | (other << other_up > one + 1 << up)
        return result


@dataclass(frozen=True)
class Interactions:
    """Pairs of a target box and a source box that together cover every pair of points once."""

    direct: Pairs
    """A leaf's targets from a box's sources."""
    translated: Pairs
    """Expansion from expansion, on one level."""
    from_nodes: Pairs
    """A large leaf's targets from a small box's interpolation nodes."""
    to_nodes: Pairs
    """A small box's interpolation nodes from a large leaf's sources."""


def find_interactions(tree: Tree, nodes: int, translation_cost: float) -> Interactions:
    """Each pair goes the cheapest way; `translation_cost` is in kernel evaluations."""
    found: list[list[Pairs]] = [[], [], [], []]
    targets = sources = np.zeros(1, np.intp)
    while len(targets):
        apart = tree.apart(targets, sources)
        finer = tree.levels[sources] - tree.levels[targets]
        target_counts, source_counts = tree.target_counts[targets], tree.source_counts[sources]
        translated = apart & (finer == 0) & (target_counts * source_counts > translation_cost)
        from_nodes = apart & (finer > 0) & (source_counts > nodes)
        to_nodes = apart & (finer < 0) & (target_counts > nodes)
        settled = apart | (tree.is_leaf[targets] & tree.is_leaf[sources])
        direct = settled & ~(translated | from_nodes | to_nodes)
        for pairs, chosen in zip(found, (direct, translated, from_nodes, to_nodes), strict=True):
            pairs.append((targets[chosen], sources[chosen]))
        targets, sources = tree.split(targets[~settled], sources[~settled], tree.target_counts)
        sources, targets = tree.split(sources, targets, tree.source_counts)
    (targets, sources), *others = (tuple(np.concatenate(pairs, axis=1)) for pairs in found)
    while not tree.is_leaf[targets].all():
        targets, sources = tree.split(targets, sources, tree.target_counts)
    return Interactions((targets, sources), *others)
