"""Listing the units that moved. Near the end of a recall they are few, and only they change any field."""

from typing import Any

from sinapsa.compute import simd
from sinapsa.compute.arrays import Array
from sinapsa.compute.jit import inline
from sinapsa.compute.lanes import LANES


@inline
def replace(state: Array, pack: int, new: Any, steps: Array, movers: Any, count: int) -> int:
    """Set one pack of the state. Notes its steps, lists the units that moved, and returns their new count."""
    step = new - simd.load(state, pack * LANES)
    simd.store(state, pack * LANES, new)
    simd.store(steps, pack * LANES, step)
    moved = simd.below(0.0 - abs(step), 0.0)
    while moved:
        movers[count] = pack * LANES + simd.lowest_bit(moved)
        count, moved = count + 1, moved & (moved - 1)
    return count
