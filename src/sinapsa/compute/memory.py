"""Refusing a job before it exhausts memory."""

from pathlib import Path

_CONTAINER_LIMITS = (Path("/sys/fs/cgroup/memory.max"), Path("/sys/fs/cgroup/memory/memory.limit_in_bytes"))
_ALWAYS_AVAILABLE = 2**27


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


def require_memory(needed: float, job: str, alternative: str) -> None:
    if not fits_in_memory(needed):
        raise MemoryError(
            f"{job} needs {needed / 1e9:,.1f} GB of memory, and {available_memory() / 1e9:,.1f} GB is free. "
            + alternative
        )
