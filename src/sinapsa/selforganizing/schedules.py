"""Rates and radii that decay over a fit."""

import math
from typing import Any

import numpy as np

from sinapsa.arguments import is_auto, number


def schedule(name: str, value: Any, auto: tuple[float, float], high: float) -> tuple[float, float]:
    """The first and last value of a geometric decay. One number is the first, and decays as `auto` does."""
    if is_auto(value):
        return auto
    if np.shape(value) == (2,):
        return number(name, value[0], 1e-9, high), number(name, value[1], 1e-9, high)
    first = number(name, value, 1e-9, high)
    return first, min(first, auto[1])


def decayed(ends: tuple[float, float], progress: Any) -> Any:
    return ends[0] * np.exp(math.log(ends[1] / ends[0]) * progress)
