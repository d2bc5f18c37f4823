"""How one column of a table becomes inputs of an estimator."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from sinapsa.tables import values
from sinapsa.tables.table import Table, counted, listed

# The quantiles of an input that stand for all that a blank could hide.
LEVELS = (np.arange(32) + 0.5) / 32


@dataclass(frozen=True)
class Input:
    """A number or a date is one input. A category is one input for each label, 1 where it applies."""

    name: str
    kind: values.Kind
    fill: tuple[float, ...]  # stands in for a gap: the median, or each label's share of the rows
    categories: tuple[str, ...] = ()
    missing: tuple[str, ...] = ()  # what marked a gap in training, besides the usual markers
    quantiles: tuple[float, ...] = ()  # of a number or date in training, at `LEVELS`
    gaps: float = 0.0  # the share of the training rows in which it was blank

    def __post_init__(self) -> None:
        widths = {"number": 1, "date": 1, "category": len(self.categories)}
        if len(self.fill) != widths.get(self.kind) or len(self.quantiles) not in (0, len(LEVELS)):
            raise ValueError(f"the encoding of column {self.name!r} is inconsistent")

    def likely(self, bounds: np.ndarray) -> np.ndarray:
        """Equally likely inputs, a row for each of `LEVELS`. Without quantiles, `bounds` must serve."""
        if self.categories:
            return np.searchsorted(np.cumsum(self.fill), LEVELS)[:, None] == np.arange(len(self.fill))
        low, high = bounds[0]
        values = self.quantiles or np.interp(LEVELS, [0, 0.5, 1], [low, self.fill[0], high])
        return np.clip(values, low, high)[:, None]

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
        known = pd.Index(self.categories)
        if sorted(known.str.lower()) == ["false", "true"]:  # each program has its own way to spell these
            labels, known = labels.str.lower(), known.str.lower()
        rows, distinct = pd.factorize(labels)
        codes = known.get_indexer(distinct)[rows]
        unseen = (codes < 0) & (labels != "").to_numpy()
        return np.where(codes[:, None] < 0, np.nan, codes[:, None] == np.arange(len(self.fill))), unseen


@dataclass
class Repairs:
    """The gaps that were filled and the labels that were new, over any number of blocks."""

    gaps: Counter[str] = field(default_factory=Counter)
    unseen: Counter[str] = field(default_factory=Counter)
    examples: dict[str, dict[str, int]] = field(default_factory=dict)  # a few labels, each with its first row

    def add(self, table: Table, column: int, name: str, empty: np.ndarray, unseen: np.ndarray) -> None:
        self.gaps[name] += int((empty & ~unseen).sum())
        self.unseen[name] += int(unseen.sum())
        if unseen.any():
            examples = self.examples.setdefault(name, {})
            for row, label in values.labels(table, column)[unseen].drop_duplicates().head(6).items():
                if len(examples) < 6:
                    examples.setdefault(label, row)

    def notes(self) -> list[str]:
        notes = []
        for name, count in (+self.unseen).items():
            labels, row = list(self.examples[name]), min(self.examples[name].values())
            notes.append(
                f"Column {name!r} has categories that the model never saw in {counted(count, 'row')}, "
                f"first in row {row}: {listed(labels[:5])}{' and more' * (len(labels) > 5)}. "
                "They count as a blend of the known ones."
            )
        if gaps := ", ".join(f"{count:,} in {name!r}" for name, count in (+self.gaps).items()):
            notes.append(f"Filled missing inputs with typical values: {gaps}.")
        return notes


class Filled(NamedTuple):
    unseen: np.ndarray  # whether each row holds a label that training never saw
    blank: np.ndarray  # whether each cell was a gap, (rows, columns)


def encode(
    table: Table, inputs: Sequence[Input], columns: Sequence[int], repairs: Repairs | None = None
) -> tuple[np.ndarray, Filled]:
    """The estimator's matrix, with its gaps and unseen categories filled, and where those were.

    Both are counted in `repairs`, or else described in the table's notes.
    """
    encoded = [source.encode(table, column) for source, column in zip(inputs, columns, strict=True)]
    counts = repairs or Repairs()
    X, novel = np.hstack([block for block, _ in encoded]), np.zeros(len(table.cells), bool)
    blank = []
    for source, column, place, (block, unseen) in zip(inputs, columns, spans(inputs), encoded, strict=True):
        empty = np.isnan(block[:, 0])
        X[empty, place] = source.fill
        novel |= unseen
        blank.append(empty & ~unseen)
        counts.add(table, column, source.name, empty, unseen)
    if repairs is None:
        table.notes += counts.notes()
    return X, Filled(novel, np.array(blank).T)


def spans(inputs: Sequence[Input]) -> list[slice]:
    """Where each column's inputs lie in the estimator's matrix."""
    ends = np.cumsum([len(source.fill) for source in inputs]).tolist()
    return [slice(start, end) for start, end in zip([0, *ends], ends, strict=False)]
