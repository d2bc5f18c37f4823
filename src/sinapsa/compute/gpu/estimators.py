"""Estimators with a `device`: their methods run there, and answer CuPy's arrays with CuPy's."""

import sys
from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar

import numpy as np

from sinapsa.compute.gpu import cuda
from sinapsa.compute.gpu.devices import is_on_gpu, running_on, to_host

Class = TypeVar("Class", bound=type)


def on_its_device(*methods: str) -> Callable[[Class], Class]:
    """A class decorator that names the methods. They see NumPy's arrays alone.

    A fitted estimator is saved, pickled and copied with the device "cpu", so that it opens on any machine.
    An unfitted one keeps its device, as the workers of a parallel search need.
    """

    def decorate(kind: Any) -> Any:
        for name in methods:
            setattr(kind, name, _placed(getattr(kind, name)))
        whole_state = kind.__getstate__

        def portable_state(self: Any) -> dict[str, Any]:
            state = whole_state(self)
            return state | {"device": "cpu"} if "report_" in state else state

        kind.__getstate__ = portable_state
        return kind

    return decorate


def _placed(method: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(method)
    def placed(self: Any, *arguments: Any, **named: Any) -> Any:
        if self.device == "cpu" and "cupy" not in sys.modules:
            return method(self, *arguments, **named)
        rows = arguments[0] if arguments else named.get("X")
        with running_on(self.device):
            answer = method(self, *map(to_host, arguments), **{k: to_host(v) for k, v in named.items()})
        return _on_gpu_if_numbers(answer) if is_on_gpu(rows) else answer

    return placed


def _on_gpu_if_numbers(answer: Any) -> Any:
    """CuPy has no arrays of text."""
    if isinstance(answer, tuple):
        return tuple(map(_on_gpu_if_numbers, answer))
    numbers = isinstance(answer, np.ndarray) and answer.dtype.kind in "biuf"
    return cuda.cupy().asarray(answer) if numbers else answer
