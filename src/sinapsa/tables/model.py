"""An estimator together with the columns it was fitted on."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from sinapsa.tables.inputs import Input, encode
from sinapsa.tables.table import Table, counted, listed, match_name, unknown_name

_TAKE_ROWS = {"gradient", "predict", "predict_interval", "predict_log_proba", "predict_proba", "score"}
_TAKE_ROWS |= {"decision_function", "predict_quantiles", "sample_y"}


@dataclass(frozen=True, eq=False)
class TableModel:
    """What `sinapsa fit` saves. It has its estimator's attributes and methods, short of fitting again.

    The methods take a data frame with the original columns, in any order and among others, or an array
    with one column for each of `feature_names_in_`. Results for each input, such as `gradient` and
    `relevance_`, follow `encoded_names`, where a category has one entry for each label.
    """

    estimator: Any
    inputs: tuple[Input, ...]
    targets: tuple[str, ...]
    columns: tuple[str, ...]  # all those of the training file, to place the columns of a file with no header

    def __post_init__(self) -> None:
        if len(self.encoded_names) != self.estimator.n_features_in_:
            raise ValueError("the columns do not match the estimator's inputs")

    @property
    def feature_names_in_(self) -> np.ndarray:
        return np.array([source.name for source in self.inputs], dtype=object)

    @property
    def n_features_in_(self) -> int:
        return len(self.inputs)

    @property
    def encoded_names(self) -> list[str]:
        return [
            name
            for source in self.inputs
            for name in [f"{source.name}={label}" for label in source.categories] or [source.name]
        ]

    def locate(self, table: Table) -> list[int]:
        """Each input's column in `table`: by name, or by position if it has no header."""
        names = list(self.feature_names_in_)
        columns = table.columns
        if table.header is None:
            layouts = names, [name for name in self.columns if name not in self.targets], list(self.columns)
            columns = next((layout for layout in layouts if len(layout) == len(table.columns)), [])
            if not columns:
                raise ValueError(
                    f"{table.name} has {counted(len(table.columns), 'column')} and no names, "
                    f"but the model takes {len(names)}: {listed(names, 12)}"
                )
        found = []
        for name in names:
            column = match_name(name, columns, table.name)
            # With inputs "t" and "T", neither may stand in for the other.
            if column is None or (columns[column] != name and columns[column] in self.columns):
                raise unknown_name(name, columns, table.name)
            found.append(column)
        return found

    def transform(self, X: Any) -> np.ndarray:
        """The matrix that the estimator takes. Warns about filled gaps and unseen categories."""
        return self._encode(X)[0]

    def outside(self, X: Any) -> np.ndarray:
        """Whether each row lies outside the training data or holds an unseen category."""
        matrix, unseen = self._encode(X)
        return self.estimator.outside(matrix) | unseen

    def _encode(self, X: Any) -> tuple[np.ndarray, np.ndarray]:
        table = _as_table(X)
        encoded = encode(table, self.inputs, self.locate(table))
        for note in table.notes:
            warnings.warn(note, stacklevel=4)
        return encoded

    def __getattr__(self, name: str) -> Any:
        # Copying and pickling ask for special names before there is an estimator.
        if name.startswith("_") or name == "estimator":
            raise AttributeError(name)
        if name in ("fit", "set_params"):
            raise AttributeError(f"a TableModel has no {name}; use model.estimator on model.transform(X)")
        attribute = getattr(self.estimator, name)
        if name not in _TAKE_ROWS:
            return attribute
        return lambda X, *args, **options: attribute(self._encode(X)[0], *args, **options)

    def __dir__(self) -> list[str]:
        return sorted({*super().__dir__(), *dir(self.estimator)} - {"fit", "set_params"})


def numeric_model(estimator: Any, names: Sequence[str], targets: Sequence[str]) -> TableModel:
    """An estimator that was fitted on plain numbers, under these names."""
    inputs = [Input(name, "number", (float(x),)) for name, x in zip(names, estimator.typical_, strict=True)]
    return TableModel(estimator, tuple(inputs), tuple(targets), (*names, *targets))


def output_names(count: int, taken: Sequence[str]) -> list[str]:
    stem = "y"
    while set(names := [stem] if count == 1 else [f"{stem}{k + 1}" for k in range(count)]) & set(taken):
        stem = "output" if stem == "y" else f"{stem}_"
    return names


def _as_table(X: Any) -> Table:
    if hasattr(X, "columns") and not isinstance(X, pd.DataFrame):  # Polars and the like
        X = {name: np.asarray(X[name]) for name in X.columns}
    if not isinstance(X, dict) and np.ndim(X) != 2:
        raise ValueError(f"X must have one row for each point, but its shape is {np.shape(X)}")
    frame = pd.DataFrame(X)
    named = any(isinstance(name, str) for name in frame.columns)
    cells = frame.reset_index(drop=True).set_axis(range(frame.shape[1]), axis=1)
    return Table("X", cells, [str(name) for name in frame.columns] if named else None)
