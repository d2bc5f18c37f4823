"""Whether a stored value is of the kind that its class declares. Shapes are the classes' own concern."""

import inspect
import types
import typing
from numbers import Integral, Real
from typing import Any, get_args, get_origin

import numpy as np

_ACCEPTED: dict[Any, Any] = {
    int: Integral,
    float: Real,
    str: str,
    dict: dict,
    np.ndarray: np.ndarray,
    type(None): type(None),
}


def check_fields(entry: str, kind: Any, state: dict[str, Any]) -> None:
    """`kind` is the dataclass or the function that takes the state."""
    for base in getattr(kind, "__mro__", [kind]):
        for name, annotation in inspect.get_annotations(base).items():
            if name in state and not _fits(state[name], annotation):
                raise ValueError(f"the {name} of a {entry} cannot be {str(state[name])[:40]!r}")


def _fits(value: Any, annotation: Any) -> bool:
    origin, parts = get_origin(annotation) or annotation, get_args(annotation)
    if origin in (types.UnionType, typing.Union):
        return any(_fits(value, part) for part in parts)
    if origin in (tuple, list):
        alike = len(parts) == 1 or parts[1:] == (...,)
        return isinstance(value, tuple | list) and (not alike or all(_fits(v, parts[0]) for v in value))
    if not isinstance(origin, type):
        return True
    ours = origin.__module__.startswith("sinapsa.") and typing.Protocol not in origin.__bases__
    return isinstance(value, origin if ours else _ACCEPTED.get(origin, object))
