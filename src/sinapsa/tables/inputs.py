"""How one column of a table becomes inputs of an estimator."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from sinapsa.tables import values
from sinapsa.tables.table import Table, counted, listed


@dataclass(frozen=True)
class Input:
    """A number or a date is one input. A category is one input for each label, 1 where it applies."""

    name: str
    kind: values.Kind
    fill: tuple[float, ...]  # stands in for a gap: the median, or each label's share of the rows
    categories: tuple[str, ...] = ()
    missing: tuple[str, ...] = ()  # what marked a gap in training, besides the usual markers

    def __post_init__(self) -> None:
        widths = {"number": 1, "date": 1, "category": len(self.categories)}
        if len(self.fill) != widths.get(self.kind):
            raise ValueError(f"the encoding of column {self.name!r} is inconsistent")

    def encode(self, table: Table, column: int) -> tuple[np.ndarray, np.ndarray]:
        """The inputs, with NaN in the gaps, and which rows hold a label that training never saw."""
        if self.missing:
            table = replace(
                table, options=replace(table.options, missing=self.missing + table.options.missing)
            )
        if self.kind != "category":
            read = values.days if self.kind == "date" else values.numbers
            return read(table, column)[:, None], np.zeros(len(table.cells), bool)
        labels = values.labels(table, column)
        if table.cells[column].dtype == bool:  # pandas keeps no trace of how the file spelled TRUE
            labels = labels.replace({label.title(): label for label in self.categories})
        codes = pd.Index(self.categories).get_indexer(labels)
        unseen = (codes < 0) & (labels != "").to_numpy()
        if unseen.any():
            table.notes.append(
                f"Column {self.name!r} has categories that the model never saw in "
                f"{counted(unseen.sum(), 'row')}, first in row {labels.index[unseen][0]}: "
                f"{listed(list(labels[unseen].unique()))}. They count as a blend of the known ones."
            )
        return np.where(codes[:, None] < 0, np.nan, codes[:, None] == np.arange(len(self.fill))), unseen


def encode(table: Table, inputs: Sequence[Input], columns: Sequence[int]) -> tuple[np.ndarray, np.ndarray]:
    """The estimator's matrix with its gaps filled, and which rows hold an unseen category."""
    blocks, novel, gaps = [], np.zeros(len(table.cells), bool), []
    for source, column in zip(inputs, columns, strict=True):
        block, unseen = source.encode(table, column)
        empty = np.isnan(block[:, 0])
        blocks.append(np.where(empty[:, None], source.fill, block))
        novel |= unseen
        if count := (empty & ~unseen).sum():
            gaps.append(f"{count:,} in {source.name!r}")
    if gaps:
        table.notes.append(f"Filled missing inputs with typical values: {', '.join(gaps)}.")
    return np.hstack(blocks), novel


def spans(inputs: Sequence[Input]) -> list[slice]:
    """Where each column's inputs lie in the estimator's matrix."""
    ends = np.cumsum([len(source.fill) for source in inputs]).tolist()
    return [slice(start, end) for start, end in zip([0, *ends], ends, strict=False)]
