"""From a table's matrix to the numbers that a network sees: effects for coded labels, and flags for gaps."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sinapsa.compute.arrays import Array, Indices, Record, check_shape
from sinapsa.frames.effects import Training, label_tables
from sinapsa.frames.inputs import Input, spans

# Each coordinate that grades how well a label is known, with the variance of its effects' error at each
# grade, over that of the noise.
Doubts = tuple[tuple[int, Array], ...]


@dataclass(frozen=True, eq=False)
class Coordinates(Record):
    """The matrix with each code replaced by its first effect, and each mark by the typical value.

    Then come the other columns of each table, and a flag for each input that marks its gaps."""

    inputs: tuple[Input, ...]
    tables: tuple[Array, ...]
    """For each coded input: a row for each label, for a gap, and for an unseen label. If there are several
    columns, the last says how well the label is known and the others are its effects."""

    def __post_init__(self) -> None:
        for (_, source), table in zip(self.coded, self.tables, strict=True):
            check_shape("tables", table, len(source.categories) + 2, None)

    @classmethod
    def learnt(
        cls, inputs: Sequence[Input], X: Array, training: Training | None, like: "Coordinates | None" = None
    ) -> tuple["Coordinates", Array, Doubts]:
        """And those of the training rows, in which no effect has seen its own row's target.

        `training` is needed if an input is coded. The result has as many coordinates as `like`.
        """
        empty = cls(
            tuple(inputs), tuple(np.zeros((len(one.categories) + 2, 1)) for one in inputs if one.coded)
        )
        if training is None:
            return empty, empty(X), ()
        sizes = [len(table) for table in empty.tables]
        widths = [table.shape[1] for table in like.tables] if like else None
        tables, by_row, doubts = label_tables(empty(X), empty._codes(X), sizes, training, widths)
        learnt = cls(empty.inputs, tuple(tables))
        lasts = learnt.width - 1 + np.cumsum([table.shape[1] - 1 for table in tables])
        graded = [k for k, table in enumerate(tables) if table.shape[1] > 1]
        return learnt, learnt._assembled(X, by_row), tuple((int(lasts[k]), doubts[k]) for k in graded)

    @cached_property
    def starts(self) -> list[tuple[int, Input]]:
        return [(place.start, source) for place, source in zip(spans(self.inputs), self.inputs, strict=True)]

    @property
    def coded(self) -> list[tuple[int, Input]]:
        return [(start, source) for start, source in self.starts if source.coded]

    @property
    def marked(self) -> list[tuple[int, Input]]:
        return [(start, source) for start, source in self.starts if source.mark is not None]

    @cached_property
    def width(self) -> int:
        """Of the matrix."""
        return sum(len(source.fill) for source in self.inputs)

    @cached_property
    def owners(self) -> Indices:
        """For each coordinate, the column of the matrix that it comes from."""
        further = [[k] * (table.shape[1] - 1) for (k, _), table in zip(self.coded, self.tables, strict=True)]
        flags = [start for start, _ in self.marked]
        return np.concatenate([np.arange(self.width), *further, flags]).astype(np.intp)

    @cached_property
    def columns(self) -> Indices:
        """For each coordinate, the position of its input."""
        return np.repeat(range(len(self.inputs)), [len(source.fill) for source in self.inputs])[self.owners]

    @cached_property
    def ties(self) -> Indices:
        """For each coordinate, the first that shares its width. A category's labels or effects share one."""
        ties = np.arange(len(self.owners))
        for column, (start, source) in enumerate(self.starts):
            own = np.flatnonzero(self.columns == column)
            # How well a label is known, and whether it is there at all, are in other units than its effects.
            ties[
                own[: -1 - (source.mark is not None)]
                if source.coded
                else own[: None if source.categories else 1]
            ] = start
        return ties

    def __call__(self, X: Array) -> Array:
        return self._assembled(
            X, [table[codes] for table, codes in zip(self.tables, self._codes(X), strict=True)]
        )

    def _codes(self, X: Array) -> list[Indices]:
        """Whatever is no label's position is an unseen label."""
        found = []
        for start, source in self.coded:
            known = (X[:, start] >= 0) & (X[:, start] <= len(source.categories)) & (X[:, start] % 1 == 0)
            found.append(np.where(known, X[:, start], len(source.categories) + 1).astype(np.intp))
        return found

    def _assembled(self, X: Array, by_row: Sequence[Array]) -> Array:
        flags = [X[:, start] == source.mark for start, source in self.marked]
        if not (flags or by_row):
            return X
        points = np.column_stack([X, *(rows[:, 1:] for rows in by_row), *flags]).astype(float, copy=False)
        for (start, source), flag in zip(self.marked, flags, strict=True):
            points[flag, start] = source.fill[0]
        for (start, _), rows in zip(self.coded, by_row, strict=True):
            points[:, start] = rows[:, 0]
        return points
