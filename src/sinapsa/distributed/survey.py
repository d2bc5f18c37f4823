"""What one pass learns about a table in chunks, and samples of its rows that are drawn from all of them."""

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils import check_array

from sinapsa.arguments import check_sample_weight, unmasked
from sinapsa.compute.arrays import Array, Indices
from sinapsa.compute.progress import stage
from sinapsa.distributed.chunks import Chunk, Chunks

MOST_CLASSES = 2000


def checked(chunks: Chunks, check: Callable[[Chunk], Chunk]) -> Chunks:
    """As arrays of numbers, without the rows of weight zero. `check` raises at what a model cannot take."""
    return chunks.then(partial(_check, check))


def _check(check: Callable[[Chunk], Chunk], chunk: Chunk) -> Chunk:
    try:
        chunk = Chunk._make(map(unmasked, Chunk._fields, chunk))
        X = check_array(chunk.X, dtype=np.float64, ensure_all_finite=False, input_name="X")
        if chunk.weights is None:
            return check(chunk._replace(X=X, weights=np.ones(len(X))))
        given = np.asarray(chunk.weights, float)
        weights = check_sample_weight(given, len(X)) if given.any() else given
        ready = check(chunk._replace(X=X, weights=weights))
    except (ValueError, TypeError) as error:
        raise ValueError(f"In the chunk of rows {chunk.rows[0]:,} to {chunk.rows[-1]:,}: {error}") from None
    return ready if weights.all() else ready.only(weights > 0)


class _Summary(NamedTuple):
    row: int
    classes: Any
    counts: Indices
    weight: float
    low: Array
    high: Array
    least_targets: Any
    blanks: bool


def _summarize(by_class: bool, chunk: Chunk) -> list[_Summary]:
    classes, counts = np.unique(chunk.y, return_counts=True) if by_class else ([0], [len(chunk.rows)])
    _require_few(classes)
    summary = _Summary(
        int(chunk.rows[0]),
        classes,
        np.asarray(counts),
        float(chunk.weights.sum()),
        np.fmin.reduce(chunk.X),
        np.fmax.reduce(chunk.X),
        np.inf if by_class or chunk.y is None else chunk.y.min(axis=0),
        bool(np.isnan(chunk.X).any()),
    )
    return [summary]


def _require_few(classes: Any) -> None:
    if len(classes) > MOST_CLASSES:
        raise ValueError(f"y holds over {MOST_CLASSES:,} different labels. Numbers need a regressor.")


@dataclass(frozen=True, eq=False)
class Survey:
    chunks: Chunks
    classes: Any
    """None unless y holds labels."""
    counts: Indices
    """The rows of each class in each chunk, (chunks, classes). Without labels there is one column."""
    weight: float
    bounds: Array
    """NaN for an input that is blank in every row."""
    least_targets: Array
    blanks: bool

    @classmethod
    def of(cls, chunks: Chunks, by_class: bool = False) -> "Survey":
        with stage("Reading the table"):
            found = chunks.total(partial(_summarize, by_class), operator.add)
        if found is None:
            raise ValueError("Every sample_weight is zero: at least one weight must be positive.")
        all_ = _Summary._make(zip(*found, strict=True))
        classes = np.unique(np.concatenate(all_.classes))
        _require_few(classes)
        counts, ends = np.zeros((len(chunks.sizes), len(classes)), np.intp), np.cumsum(chunks.sizes)
        for summary in found:
            index = np.searchsorted(ends, summary.row, side="right")
            counts[index, np.searchsorted(classes, summary.classes)] = summary.counts
        bounds = np.column_stack([np.fmin.reduce(all_.low), np.fmax.reduce(all_.high)])
        least, blanks = np.min(all_.least_targets, axis=0), bool(np.any(all_.blanks))
        return cls(chunks, classes if by_class else None, counts, np.sum(all_.weight), bounds, least, blanks)

    @property
    def rows(self) -> int:
        return int(self.counts.sum())

    def draw(self, ranks: Sequence[Indices]) -> Chunk:
        """For each class, the rows at these ascending ranks among its own. They come in the table's order."""
        before = np.cumsum(self.counts, axis=0) - self.counts
        wanted: dict[int, list[tuple[Any, Indices]]] = {}
        for code, own in enumerate(ranks):
            label = None if self.classes is None else self.classes[code]
            for index, part in enumerate(np.split(own, np.searchsorted(own, before[1:, code]))):
                if len(part):
                    wanted.setdefault(index, []).append((label, part - before[index, code]))
        with stage("Drawing a sample"):
            drawn = self.chunks.total(_pick, operator.add, wanted)
        return Chunk._make(None if p[0] is None else np.concatenate(p) for p in zip(*drawn, strict=True))


def _pick(chunk: Chunk, wanted: list[tuple[Any, Indices]]) -> list[Chunk]:
    rows = [ranks if label is None else np.flatnonzero(chunk.y == label)[ranks] for label, ranks in wanted]
    return [chunk.only(np.sort(np.concatenate(rows)))]
