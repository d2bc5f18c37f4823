"""Array types, and the checks that keep compiled loops inside their arrays."""

from dataclasses import fields
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
Indices = NDArray[np.intp]


def check_shape(name: str, array: Any, *shape: int | None) -> None:
    """Require a float64 array of this shape; None allows any length."""
    fits = isinstance(array, np.ndarray) and array.dtype == np.float64 and array.ndim == len(shape)
    if not fits or any(size not in (None, found) for size, found in zip(shape, array.shape, strict=True)):
        raise ValueError(f"{name} must be a float64 array of shape {shape}.")


class Record:
    """Base of frozen dataclasses whose cached properties are rebuilt, not pickled."""

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}  # type: ignore[arg-type]
