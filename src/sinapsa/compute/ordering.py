"""Orders of points that follow space."""

import numpy as np

from sinapsa.compute.arrays import Array, Indices, extent
from sinapsa.compute.jit import compiled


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
    _interleave(np.require(points, requirements=["C", "W"]), low, 2.0**bits / side, bits, keys)
    return keys


def spatial_order(points: Array) -> Indices:
    """An order in which consecutive points tend to be close."""
    if len(points) < 64:
        return np.arange(len(points))
    points = points[:, :6]
    low, high = extent(points)
    return np.argsort(
        morton_keys(points, low, float((high - low).max()) or 1.0, min(20, 60 // points.shape[1]))
    )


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
    low, high = extent(points)
    extents = high - low + 1e-300
    unit, chosen, ranks = (points - low) / extents, np.arange(count), rng.uniform(size=(count,))
    for level in range(int(np.log2(count) / inputs) + 3, -1, -1):
        chosen = chosen[: _promote(unit, chosen, np.ceil(2.0**level * extents / extents.max() - 1e-3))]
        ranks[chosen] -= 1
    return np.argsort(ranks)
