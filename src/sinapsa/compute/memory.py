"""Refusing a job before it exhausts memory."""

from pathlib import Path

from sinapsa.compute.gpu import cuda
from sinapsa.compute.gpu.devices import on_gpu

_CONTAINER_LIMITS = (Path("/sys/fs/cgroup/memory.max"), Path("/sys/fs/cgroup/memory/memory.limit_in_bytes"))
_ALWAYS_AVAILABLE = 2**27
# CuPy's routines work on copies, and its pool cannot always give a freed block back whole.
_GPU_COPIES = 3


def available_memory() -> int:
    """Bytes that this process can still take."""
    import psutil

    limits = [
        text for file in _CONTAINER_LIMITS if file.exists() and (text := file.read_text().strip()).isdigit()
    ]
    used = psutil.Process().memory_info().rss
    return min([psutil.virtual_memory().available, *(int(limit) - used for limit in limits)])


def fits_in_memory(needed: float) -> bool:
    return needed <= _ALWAYS_AVAILABLE or needed <= available_memory()


def matrices_fit(needed: float) -> bool:
    """For large matrices, which lie where the work runs."""
    return _GPU_COPIES * needed <= cuda.free_memory() if on_gpu() else fits_in_memory(needed)


def stays_on_gpu(needed: float) -> bool:
    """Whether rows that are visited many times can be kept there, and not sent on each visit."""
    return on_gpu() and matrices_fit(needed)


def require_matrix_memory(needed: float, job: str, alternative: str) -> None:
    if not on_gpu():
        require_memory(needed, job, alternative)
    elif not matrices_fit(needed):
        raise MemoryError(
            f"{job} needs {_GPU_COPIES * needed / 1e9:,.1f} GB of the GPU's memory, and "
            f"{cuda.free_memory() / 1e9:,.1f} GB is free. {alternative}"
        )


def require_memory(needed: float, job: str, alternative: str) -> None:
    if not fits_in_memory(needed):
        raise MemoryError(
            f"{job} needs {needed / 1e9:,.1f} GB of memory, and {available_memory() / 1e9:,.1f} GB is free. "
            + alternative
        )
