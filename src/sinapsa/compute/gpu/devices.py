"""Where work runs, and moving arrays there and back.

Inside `running_on("cuda")`, large matrices and sums of kernels are on the GPU. Vectors that steer a solver
stay on the host, where a small step is quicker. A function answers where its argument lies.
"""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import numpy as np

from sinapsa.compute.gpu import cuda

DEVICES = ("cpu", "cuda")
# A block of 2 GB keeps a GPU busy, and the arrays made from it take several times that.
_LARGEST_BLOCK, _BLOCKS_HELD = 2**28, 12

_on_gpu = ContextVar("on_gpu", default=False)
on_gpu = _on_gpu.get


@contextmanager
def running_on(device: str) -> Iterator[None]:
    """Send all work inside the block to this device, so that no solver needs a `device` argument."""
    if not isinstance(device, str) or device not in DEVICES:
        raise ValueError(f"device must be 'cpu' or 'cuda'; got {device!r}.")
    token = _on_gpu.set(device == "cuda" and bool(cuda.cupy()))
    try:
        yield
    finally:
        _on_gpu.reset(token)


def is_on_gpu(array: Any) -> bool:
    """Whether it is CuPy's. Never imports CuPy."""
    return "cupy" in sys.modules and isinstance(array, getattr(sys.modules["cupy"], "ndarray", ()))


def namespace(array: Any) -> Any:
    """NumPy or CuPy, to make arrays beside this one. NumPy's other functions pass CuPy's arrays on."""
    return cuda.cupy() if is_on_gpu(array) else np


def work_namespace() -> Any:
    """To make arrays where the work runs."""
    return cuda.cupy() if on_gpu() else np


def to_host(array: Any) -> Any:
    return array.get(order="A") if is_on_gpu(array) else array


def to_device(array: Any) -> Any:
    """To where the work runs."""
    return cuda.cupy().asarray(array) if on_gpu() else to_host(array)


def to_device_of(other: Any, array: Any) -> Any:
    """`array`, moved to where `other` lies."""
    if type(other) is type(array):
        return array
    return cuda.cupy().asarray(array) if is_on_gpu(other) else to_host(array)


def block_numbers(on_cpu: int = 0) -> int:
    """How many numbers to take at a time: `on_cpu`, or what suits the GPU's free memory."""
    if not on_gpu():
        return on_cpu
    # A power of two, so that a little less free memory seldom changes the order of a sum.
    return min(_LARGEST_BLOCK, 1 << max(1, cuda.free_memory() // (8 * _BLOCKS_HELD)).bit_length() - 1)


def in_gpu_blocks(function: Callable[[Any], Any], rows: Any, numbers_a_row: int) -> Any:
    """`function` of the rows, which go to the GPU a block at a time."""
    size = max(1, block_numbers() // numbers_a_row)
    parts = [
        to_device_of(rows, function(to_device(rows[start : start + size])))
        for start in range(0, max(1, len(rows)), size)
    ]
    return parts[0] if len(parts) == 1 else namespace(rows).concatenate(parts)
