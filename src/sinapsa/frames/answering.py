"""The methods of an estimator that `TakesFrames` whose answers differ for a frame."""

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar

import numpy as np

from sinapsa.compute.arrays import Array
from sinapsa.distributed.chunks import is_chunked

Class = TypeVar("Class", bound=type)
# The methods whose error bars allow for what a row lacks.
WIDENED = "predict", "predict_interval", "predict_quantiles", "sample_y"


def answers_by_column(kind: Class) -> Class:
    """A class decorator: `gradient` has an entry for each input, and error bars allow for a frame's gaps."""
    changes = dict.fromkeys(WIDENED if hasattr(kind, "predict_interval") else (), _allowing_for_blanks)
    for name, change in (changes | {"gradient": _by_column}).items():
        setattr(kind, name, change(getattr(kind, name)))
    return kind


def _by_column(gradient: Callable[..., Array]) -> Callable[..., Array]:
    @wraps(gradient)
    def answer(self: Any, X: Any) -> Array:
        slopes = gradient(self, X)
        return slopes if is_chunked(X) else self._by_input.slopes(slopes)  # each chunk comes through here

    return answer


def _allowing_for_blanks(method: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(method)
    def answer(self: Any, X: Any, *args: Any, **options: Any) -> Any:
        plain = type(X) is np.ndarray and "frame_" not in vars(self)
        if plain or not (found := self._blanks_in(X)):
            return method(self, X, *args, **options)
        return getattr(found[0], method.__name__)(*args, **options)

    return answer
