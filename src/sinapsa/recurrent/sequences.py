"""One sequence or many, of any lengths, laid end to end."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from sinapsa.arguments import unmasked
from sinapsa.compute.arrays import Array, Indices


def as_steps(given: Any, name: str, blanks: bool = False) -> Array:
    """One sequence, (steps,) or (steps, columns), as finite numbers of shape (steps, columns)."""
    given = unmasked(name, given, blanks)
    try:
        values = np.asarray(given)
        if values.dtype.kind not in "biufO":
            raise TypeError(f"its values are of type {values.dtype}")
        values = values.astype(float, copy=False)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must hold real numbers, as many at every step: {error}.") from None
    if values.ndim not in (1, 2) or not values.size:
        raise ValueError(f"{name} must be (steps,) or (steps, columns), and not empty; got {values.shape}.")
    values = values.reshape(len(values), -1)
    if (bad := np.isinf(values) if blanks else ~np.isfinite(values)).any():
        step, column = np.argwhere(bad)[0]
        raise ValueError(f"{name} holds {values[step, column]} at step {step}; fill it in, or cut it out.")
    return values


def holds_many(given: Any) -> bool:
    """A 3-D array and a list of arrays are many sequences, and so are nested lists that make no table."""
    if not isinstance(given, list | tuple):
        return np.ndim(given) == 3
    if not given or not hasattr(given[0], "__len__"):
        return False
    if not isinstance(given[0], list | tuple):
        return np.ndim(given[0]) > 0
    return np.ndim(given[0]) > 1 or len({len(item) for item in given if hasattr(item, "__len__")}) > 1


@dataclass(frozen=True)
class Sequences:
    values: Array
    """(all steps, columns)."""
    edges: Indices
    """Sequence k is values[edges[k] : edges[k + 1]]."""
    form: Literal["one", "list", "array"]
    flat: bool
    """Whether a step was given as a number, not as a row."""
    names: list[str] | None

    @classmethod
    def of(cls, given: Any, name: str, many: bool, blanks: bool = False) -> "Sequences":
        if many and hasattr(given, "to_numpy"):
            given = given.to_numpy()
        if many and not (isinstance(given, Sequence) or np.ndim(given)):
            raise ValueError(f"{name} must be a list of sequences; got {type(given).__name__}.")
        items = list(given) if many else [given]
        if not items:
            raise ValueError(f"{name} holds no sequence.")
        labels = [f"Sequence {k} of {name}" for k in range(len(items))] if many else [name]
        parts = [as_steps(item, label, blanks) for item, label in zip(items, labels, strict=True)]
        names, width = _names(items[0]), parts[0].shape[1]
        for item, part, label in zip(items, parts, labels, strict=True):
            if part.shape[1] != width:
                raise ValueError(f"{label} has {part.shape[1]} columns, and the first has {width}.")
            _check_names(_names(item), names, label, "the first has")
        edges = np.cumsum([0, *map(len, parts)], dtype=np.intp)
        stacked = isinstance(given, np.ndarray) and given.ndim > 1
        values = np.ascontiguousarray(np.concatenate(parts))
        return cls(
            values,
            edges,
            "one" if not many else "array" if stacked else "list",
            np.ndim(items[0]) == 1,
            names,
        )

    def __len__(self) -> int:
        return len(self.edges) - 1

    @property
    def lengths(self) -> Indices:
        return np.diff(self.edges)

    @property
    def ages(self) -> Indices:
        """Each step's position in its own sequence."""
        return np.arange(len(self.values)) - np.repeat(self.edges[:-1], self.lengths)

    def split(self, rows: Array) -> list[Array]:
        return np.split(rows, self.edges[1:-1])

    def in_form(self, parts: list[Array]) -> Any:
        """One part for each sequence, arranged as the sequences were given."""
        return parts[0] if self.form == "one" else np.stack(parts) if self.form == "array" else parts

    def introduce_to(self, model: Any) -> None:
        model.n_features_in_ = self.values.shape[1]
        vars(model).pop("feature_names_in_", None)
        if self.names:
            model.feature_names_in_ = np.array(self.names, dtype=object)

    def check_against(self, model: Any) -> None:
        if self.values.shape[1] != model.n_features_in_:
            raise ValueError(
                f"Each step has {self.values.shape[1]} columns, but {type(model).__name__} was fitted on "
                f"{model.n_features_in_}. Give a sequence as (steps, columns), and many as a list of arrays."
            )
        _check_names(
            self.names, list(getattr(model, "feature_names_in_", [])), "X", "the model was fitted on"
        )


def _names(item: Any) -> list[str] | None:
    columns = list(getattr(item, "columns", []))
    return columns if columns and all(isinstance(column, str) for column in columns) else None


def _check_names(names: list[str] | None, expected: list[str] | None, label: str, source: str) -> None:
    if names and expected and names != expected:
        raise ValueError(f"{label} has the columns {names}, but {source} {expected}.")
