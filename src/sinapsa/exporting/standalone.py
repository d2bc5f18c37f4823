"""Functions that an exported Python file carries a copy of. They may use NumPy and `IMPORTS` alone."""

import base64
import unicodedata
import warnings
from datetime import datetime, timezone
from typing import Any

import numpy as np

IMPORTS = {
    "base64.": "import base64",
    "unicodedata.": "import unicodedata",
    "warnings.": "import warnings",
    "datetime.": "from datetime import datetime, timezone",
    ": Any": "from typing import Any",
}


def _in_blocks(function: Any, rows: np.ndarray, size: int) -> list:
    """A few rows at a time, so that working memory does not grow with their number."""
    with np.errstate(all="ignore"):
        parts = [function(rows[start : start + size]) for start in range(0, len(rows) or 1, size)]
    return [np.concatenate(results) for results in zip(*parts)]  # noqa: B905


def _columns(X: Any, names: Any, count: int) -> Any:
    """By name from a data frame or a dict, and else by position."""
    given = list(X if isinstance(X, dict) else getattr(X, "columns", ()))
    if names and any(isinstance(name, str) for name in given):
        for name in names:
            if given.count(name) != 1:
                raise ValueError(f"X needs exactly one column named {name!r}, but has {given}.")
        return [np.atleast_1d(X[name]) for name in names]
    # Left to itself, NumPy would turn the numbers beside a label into text.
    rows = np.asarray(X, dtype=None if hasattr(X, "shape") else object)
    rows = rows[:, None] if rows.ndim == 1 and count == 1 else rows
    if rows.ndim != 2 or rows.shape[1] != count:
        raise ValueError(f"X must have shape (rows, {count}), not {rows.shape}.")
    return rows.T


def _as_rows(columns: Any) -> np.ndarray:
    columns = np.asarray(columns)
    if columns.dtype.kind in "cmM":
        raise ValueError(f"X must hold real numbers, not {columns.dtype}.")
    return columns.astype(float, copy=False).T


def _read(name: str, cells: np.ndarray, kind: Any, gaps: tuple) -> np.ndarray:
    """A column as numbers, with NaN in the gaps. `kind` is "number", "date", or a category's labels."""
    if kind == "number" and cells.dtype.kind in "iuf":
        values = cells.astype(float)
    else:
        texts, known = [str(cell) for cell in cells], {}
        for text in dict.fromkeys(texts):
            try:
                known[text] = _read_cell(" ".join(unicodedata.normalize("NFC", text).split()), kind, gaps)
            except ValueError:
                wanted = "a number" if kind == "number" else "a date such as 2024-01-31"
                raise ValueError(f"Row {texts.index(text)} of {name!r} is {text!r}, not {wanted}.") from None
        values = np.array([known[text] for text in texts], dtype=float)
        if isinstance(kind, tuple) and (unseen := [text for text in known if known[text] == -1]):
            message = f"Column {name!r} has categories that the model never saw: {unseen[:6]}."
            warnings.warn(f"{message} They count as a blend of the known ones.", stacklevel=2)
    if count := np.isnan(values).sum():
        warnings.warn(f"Filled {count} missing inputs in {name!r} with a typical value.", stacklevel=2)
    return values


def _read_cell(text: str, kind: Any, gaps: tuple) -> float:
    if isinstance(kind, tuple):
        if len(kind) <= 2 and set(map(str.lower, kind)) <= {"false", "true"} and text not in gaps:
            text, kind = text.lower(), tuple(map(str.lower, kind))
        # An array may hold the label 4 as 4.0.
        code = next((kind.index(label) for label in (text, text.removesuffix(".0")) if label in kind), -1)
        return np.nan if code < 0 and text in gaps else code
    if text in gaps:
        return np.nan
    if kind == "number":
        return float(text)
    moment = datetime.fromisoformat(text)
    return moment.replace(tzinfo=moment.tzinfo or timezone.utc).timestamp() / 86400  # noqa: UP017


def _labels(positions: np.ndarray, classes: np.ndarray) -> np.ndarray:
    if (positions < 0).any():
        raise ValueError(f"Row {positions.argmin()} has an input that is not finite or not allowed.")
    return classes[positions.astype(int)]


def _unpack(text: str, dtype: str, shape: tuple) -> np.ndarray:
    return np.frombuffer(base64.b64decode(text), dtype).reshape(shape)
