"""Nearness among points."""

from typing import Any

import numpy as np
from scipy.spatial import KDTree

from sinapsa.compute import simd
from sinapsa.compute.arrays import Array, Indices
from sinapsa.compute.jit import compiled
from sinapsa.compute.lanes import LANES
from sinapsa.compute.threads import for_rows

# A tree prunes little beyond about this many inputs, or among few points.
_MOST_TREE_INPUTS, _LEAST_TREE_POINTS = 5, 4000


@compiled
def _interleave(points: Array, low: Array, scale: float, bits: int, keys: Indices) -> None:
    inputs = points.shape[1]
    spread = np.zeros(256, np.int64)
    for byte in range(256):
        for bit in range(8):
            spread[byte] |= (byte >> bit & 1) << (bit * inputs)
    for i in range(len(points)):
        key = 0
        for k in range(inputs):
            cell = min(max(int((points[i, k] - low[k]) * scale), 0), (1 << bits) - 1)
            for shift in range(0, bits, 8):
                key |= spread[cell >> shift & 255] << (shift * inputs + k)
        keys[i] = key


def morton_keys(points: Array, low: Array, side: float, bits: int) -> Indices:
    """Positions along the Z-order curve through a cube cut into 2**bits cells a side, for up to 7 inputs."""
    keys = np.empty(len(points), np.int64)
    _interleave(np.require(points, requirements="CW"), low, 2.0**bits / side, bits, keys)
    return keys


def spatial_order(points: Array) -> Indices:
    """An order in which consecutive points tend to be close."""
    if len(points) < 64:
        return np.arange(len(points))
    points = points[:, :6]
    low, side = points.min(axis=0), float(np.ptp(points, axis=0).max()) or 1.0
    return np.argsort(morton_keys(points, low, side, min(20, 60 // points.shape[1])))


@compiled
def _promote(unit: Array, chosen: Indices, cells: Array) -> int:
    """Move the point nearest each vertex of a grid to the front of `chosen`, and count those points."""
    slots = 1
    while slots < 2 * len(chosen):
        slots *= 2
    vertices, holders, distances = np.full(slots, -1), np.empty(slots, np.intp), np.full(slots, np.inf)
    for i in chosen:
        vertex, distance = 0, 0.0
        for k in range(len(cells)):
            place = unit[i, k] * cells[k]
            vertex = vertex * (int(cells[k]) + 1) + int(place + 0.5)
            distance += (place - int(place + 0.5)) ** 2
        slot = vertex * 0x2545F4914F6CDD1D >> 32 & slots - 1
        while vertices[slot] >= 0 and vertices[slot] != vertex:
            slot = slot + 1 & slots - 1
        if distance < distances[slot]:
            vertices[slot], holders[slot], distances[slot] = vertex, i, distance
    count = 0
    for slot in range(slots):
        if vertices[slot] >= 0:
            chosen[count] = holders[slot]
            count += 1
    return count


def coarse_to_fine(points: Array) -> Indices:
    """An order in which every leading part covers the points about evenly, their edges included.

    Beyond 3 inputs it is random.
    """
    rng, (count, inputs) = np.random.default_rng(0), points.shape
    if inputs > 3:
        return rng.permutation(count)
    low, extents = points.min(axis=0), np.ptp(points, axis=0) + 1e-300
    unit, chosen, ranks = (points - low) / extents, np.arange(count), rng.random(count)
    for level in range(int(np.log2(count) / inputs) + 3, -1, -1):
        chosen = chosen[: _promote(unit, chosen, np.ceil(2.0**level * extents / extents.max() - 1e-3))]
        ranks[chosen] -= 1
    return np.argsort(ranks)


@compiled
def _scan(queries: Array, packs: Array, limits: Indices, found: Indices) -> None:
    count, inputs = found.shape[1], queries.shape[1]
    tile = max(2, 96 // inputs)
    best, r2 = np.full(found.shape, np.inf), np.empty(LANES)
    for first in range(0, len(packs), tile):
        for i in range(len(queries)):
            for pack in range(first, min(first + tile, -(-limits[i] // LANES))):
                squares = simd.full(0.0)
                for k in range(inputs):
                    gap = queries[i, k] - simd.load(packs, (pack * inputs + k) * LANES)
                    squares += gap * gap
                closer = simd.below(squares, best[i, count - 1])
                if closer:
                    simd.store(r2, 0, squares)
                while closer:
                    lane = simd.lowest_bit(closer)
                    closer &= closer - 1
                    at = count - 1
                    if r2[lane] < best[i, at] and pack * LANES + lane < limits[i]:
                        while at > 0 and best[i, at - 1] > r2[lane]:
                            best[i, at], found[i, at] = best[i, at - 1], found[i, at - 1]
                            at -= 1
                        best[i, at], found[i, at] = r2[lane], pack * LANES + lane


def _scanned(packs: Array, queries: Array, limits: Indices, count: int) -> Indices:
    found, queries = np.full((len(queries), count), -1), np.require(queries, float, "CW")

    def scan(piece: slice) -> None:
        for start in range(piece.start, piece.stop, 256):
            rows = slice(start, min(start + 256, piece.stop))
            _scan(queries[rows], packs, limits[rows], found[rows])

    for_rows(scan, len(queries), packs.size / 8 + 30 * count**2)
    return found


class NeighborSearch:
    """Indices of the nearest points, nearest first, with -1 where there are too few."""

    def __init__(self, points: Array) -> None:
        self.size = len(points)
        use_tree = points.shape[1] <= _MOST_TREE_INPUTS and len(points) >= _LEAST_TREE_POINTS
        self.tree: Any = KDTree(points, 24, compact_nodes=False, balanced_tree=False) if use_tree else None
        self.packs = simd.packed(points[:0] if use_tree else points)

    def nearest(self, queries: Array, count: int, before: Indices | None = None) -> Indices:
        """With `before`, roughly the nearest will do, and points from each query's index on may be skipped."""
        slack = 0.0 if before is None else 0.3
        if self.tree is None:
            return _scanned(
                self.packs, queries, np.full(len(queries), self.size) if before is None else before, count
            )
        order, found = spatial_order(queries), np.empty((len(queries), count), np.intp)

        def query(piece: slice) -> None:
            found[order[piece]] = self.tree.query(queries[order[piece]], count, slack)[1].reshape(-1, count)

        for_rows(query, len(queries), 2000 + 400 * count)
        return np.where(found < self.size, found, -1)
