"""Binary patterns in the user's coding, as spins and back.

A spin is +1 for on, -1 for off and 0 for unknown, which users write as NaN. A coding is the array
[off, on] in the user's own type.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import issparse

from sinapsa.arguments import unmasked
from sinapsa.compute.arrays import Array

Spins = NDArray[np.int8]
_CODINGS = "0/1, -1/+1 or boolean"
NUMBERS = int, float, np.integer, np.floating, np.bool_


@dataclass(frozen=True)
class Patterns:
    spins: Spins
    coding: np.ndarray
    single: bool
    """One pattern was given as a vector, so the answer is a vector too."""

    def floats(self) -> Array:
        return self.spins.astype(float)

    def shaped(self, answers: np.ndarray) -> Any:
        return answers[0] if self.single else answers

    def answer(self, states: np.ndarray, coding: np.ndarray | None = None) -> np.ndarray:
        """States in the coding given: on where they are positive."""
        return self.shaped(decoded(states, self.coding if coding is None else coding))


def decoded(states: np.ndarray, coding: np.ndarray) -> np.ndarray:
    on = (states > 0).view(np.int8)
    return (on + on - 1 if coding[0] else on).astype(coding.dtype)


def as_array(given: Any, name: str, dtype: Any = None) -> np.ndarray:
    """One pattern, or one in each row."""
    if issparse(given):
        raise ValueError(f"{name} is a sparse matrix; pass a dense one, from its toarray().")
    given = unmasked(name, given)
    try:
        values = np.asarray(given, dtype)
    except ValueError as error:
        raise ValueError(f"The rows of {name} differ in length.") from error
    if values.ndim not in (1, 2) or not values.size:
        raise ValueError(
            f"{name} has shape {values.shape}; expected one pattern or a pattern in each row, and not "
            "empty. Flatten pictures with reshape(len(pictures), -1)."
        )
    return values


def is_blank(value: Any) -> bool:
    same = value == value  # pandas' own blank is neither equal nor unequal to itself
    return value is None or (not same if isinstance(same, bool | np.bool_) else same is value)


def as_numbers(given: Any, name: str) -> np.ndarray:
    values = as_array(given, name)
    if values.dtype == object and all(isinstance(v, NUMBERS) or is_blank(v) for v in values.flat):
        values = np.reshape([np.nan if is_blank(v) else v for v in values.flat], values.shape)
    if values.dtype.kind not in "biuf":
        raise ValueError(f"{name} must hold real numbers or booleans, not values of type {values.dtype}.")
    return values


def check_length(values: np.ndarray, length: int, name: str) -> None:
    if values.shape[-1] != length:
        raise ValueError(
            f"{name} has length {values.shape[-1]}, but the stored patterns have length {length}."
        )


def coding_of(values: np.ndarray, usual: np.ndarray | None = None) -> np.ndarray | None:
    """The coding of an array, blanks aside, or None if it is not binary. `usual` settles what is open."""
    if values.dtype == bool:
        return np.array([False, True])
    blanks = np.count_nonzero(np.isnan(values)) if values.dtype.kind == "f" else 0
    offs = values.size - blanks - np.count_nonzero(values == 1)
    if not offs and usual is not None:
        return usual
    for off in 0, -1:
        if np.count_nonzero(values == off) == offs:
            # NaN forces floats on a cue, whatever type its owner works in.
            forced = blanks and usual is not None and usual[0] == off
            return usual if forced else np.array([off, 1], values.dtype)
    return None


def _read_plain(rows: np.ndarray) -> tuple[Spins, np.ndarray] | None:
    """The usual case in two passes: no blanks, and the first value that is not on shows the coding."""
    on = np.equal(rows, rows.dtype.type(1), order="C")
    off = rows.flat[on.argmin()]
    if off not in (0, -1) or np.count_nonzero(on) + np.count_nonzero(rows == off) < rows.size:
        return None
    return on.view(np.int8) * np.int8(2) - np.int8(1), np.array([off + 0, 1], rows.dtype)


def read(given: Any, name: str, usual: np.ndarray | None = None, length: int | None = None) -> Patterns:
    """Patterns to store or, given the `usual` coding and the `length` of those, cues that may have blanks."""
    values = as_numbers(given, name)
    if length is not None:
        check_length(values, length, name)
    rows = values.reshape(-1, values.shape[-1])
    if plain := _read_plain(rows):
        return Patterns(*plain, values.ndim == 1)
    coding = coding_of(values, usual)
    if coding is None:
        raise ValueError(_why_not_binary(rows, name))
    spins = (rows == 1).view(np.int8) - (rows == coding[0]).view(np.int8)
    if rows.dtype.kind == "f" and not spins.all():
        if usual is None:
            row, column = np.argwhere(spins == 0)[0]
            raise ValueError(f"{name} has NaN at row {row}, column {column}; only a cue may have blanks.")
        if not (known := spins.any(axis=1)).all():
            raise ValueError(f"Row {known.argmin()} of {name} is all NaN; a cue needs a known value.")
    return Patterns(np.ascontiguousarray(spins), coding, values.ndim == 1)


def read_partners(given: Any, rows: int) -> Patterns:
    """The second halves of pairs. A vector holds one value for each pair, unless there is only one pair."""
    if given is None:
        raise ValueError("This memory stores pairs: call fit(X, y), with a row of y for each row of X.")
    values = as_numbers(given, "y")
    partners = read(values[:, None] if values.ndim == 1 and rows > 1 else values, "y")
    if len(partners.spins) != rows:
        raise ValueError(f"X has {rows} patterns and y has {len(partners.spins)}; they must pair up.")
    return partners


def _why_not_binary(rows: np.ndarray, name: str) -> str:
    strange = ~np.isin(rows, (-1, 0, 1)) & (rows == rows)
    if not strange.any():
        return f"{name} mixes -1 and 0. Binary patterns are {_CODINGS}; write a cue's unknown values as NaN."
    row, column = np.argwhere(strange)[0]
    return f"{name} holds {rows[row, column]} at row {row}, column {column}. Binary patterns are {_CODINGS}."
