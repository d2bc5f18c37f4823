"""Compilation options, and a disk cache that is safe to rely on."""

import logging
import sys
import zlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

from numba import njit
from numba.core import event

# Contraction alone: sums keep their order, and NaN and infinity keep their meaning.
_OPTIONS = {"fastmath": {"contract"}, "error_model": "numpy"}


class _Notice(event.Listener):
    """Explains, once, the pause that an empty cache causes. The command line shows it."""

    given = False

    def on_start(self, _: Any) -> None:
        if not self.given:
            self.given = True
            logging.getLogger("sinapsa").info("Compiling for this processor: a few seconds, once.")

    def on_end(self, _: Any) -> None:
        pass


event.register("numba:compile", _Notice())


def inline(function: Callable[..., Any]) -> Any:
    """A piece of a compiled loop. Constants passed to it stay constants."""
    return njit(inline="always", **_OPTIONS)(function)


def compiled(function: Callable[..., Any]) -> Any:
    """Compile on first call, without the GIL, and keep the result on disk where a folder is writable."""
    # Numba names cache files after the function, and would miss an edit to a callee in another file.
    function.__qualname__ += "_" + _fingerprint(function.__module__)
    try:
        return njit(nogil=True, cache=True, no_cfunc_wrapper=True, **_OPTIONS)(function)
    except RuntimeError:
        return njit(nogil=True, no_cfunc_wrapper=True, **_OPTIONS)(function)


@cache
def _fingerprint(module: str) -> str:
    """A checksum of the source of `module` and of all it imports from this package."""
    found, waiting = set(), {module}
    while waiting:
        found |= waiting
        values = [value for name in waiting for value in vars(sys.modules[name]).values()]
        homes = {v.__name__ if isinstance(v, ModuleType) else getattr(v, "__module__", "") for v in values}
        waiting = {home for home in homes if str(home).startswith("sinapsa.")} - found
    files = [Path(sys.modules[name].__file__ or "") for name in sorted(found)]
    return f"{zlib.crc32(b''.join(file.read_bytes() for file in files if file.is_file())):08x}"
