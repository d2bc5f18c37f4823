"""The sample that stands for a table in chunks while a network is tuned and judged."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import is_classifier
from sklearn.utils import assert_all_finite, check_array
from sklearn.utils.validation import column_or_1d

from sinapsa.compute.arrays import Array, Indices, sample_rows
from sinapsa.distributed.chunks import Chunk, Chunks
from sinapsa.distributed.survey import Survey, checked
from sinapsa.estimators.merging import require_moderate
from sinapsa.rbf.condition import MANY_CENTERS
from sinapsa.rbf.options import Options
from sinapsa.solvers.reduced import require_reduced_memory

_LEAST_ROWS, _ROWS_PER_CENTER, _ROWS_PER_CLASS = 20_000, 10, 200
_RARE = 0.01


def training_chunks(model: Any, X: Any, y: Any, sample_weight: Any) -> Chunks:
    if y is None and not isinstance(X, Chunks):
        raise ValueError(f"{type(model).__name__} requires y to be passed, but the target y is None.")
    return checked(Chunks.of(X, y, sample_weight), partial(_check_chunk, is_classifier(model)))


def _check_chunk(labels: bool, chunk: Chunk) -> Chunk:
    assert_all_finite(chunk.X, input_name="X")
    require_moderate("X", chunk.X)
    if labels:
        y = column_or_1d(np.asarray(chunk.y))
        if (missing := pd.isna(y)).any():
            raise ValueError(f"y has no label in row {chunk.rows[missing][0]:,}.")
    else:
        y = check_array(chunk.y, dtype=np.float64, ensure_2d=False, input_name="y")
        require_moderate("y", y)
    return chunk._replace(y=y)


@dataclass(frozen=True, eq=False)
class Excerpt:
    survey: Survey
    sample: Chunk
    stands_for: Array
    """The rows of the table for each row of the sample: fewer in a rare class."""

    @classmethod
    def draw(cls, chunks: Chunks, options: Options) -> "Excerpt":
        """Random rows of the whole table, however it is sorted or cut, with enough of every class."""
        survey = Survey.of(chunks, by_class=options.labels)
        counts, centers, seed = survey.counts.sum(axis=0), options.centers or MANY_CENTERS, options.seed
        require_reduced_memory(min(centers, survey.rows))
        size = max(_LEAST_ROWS, _ROWS_PER_CENTER * centers)
        least = min(_ROWS_PER_CLASS, size // len(counts))
        taken = np.minimum(counts, np.maximum(np.ceil(counts * (size / survey.rows)), least)).astype(int)
        pairs = enumerate(zip(counts.tolist(), taken.tolist(), strict=True))
        sample = survey.draw([sample_rows(count, wanted, seed + code) for code, (count, wanted) in pairs])
        if len(sample.rows) < survey.rows:
            # The solver takes the first rows for typical ones.
            sample = sample.only(np.random.default_rng(seed).permutation(len(sample.rows)))
        codes = (
            np.zeros_like(sample.rows) if survey.classes is None else survey.classes.searchsorted(sample.y)
        )
        return cls(survey, sample, (counts / taken)[codes])

    def rare_rows(self, most: int) -> Indices:
        """One row of the sample from each class that is too rare to be sure of a centre, the rarest first."""
        _, first, counts = np.unique(self.sample.y, return_index=True, return_counts=True)
        sizes = counts * self.stands_for[first]
        order = np.argsort(sizes, kind="stable")
        return first[order[sizes[order] < _RARE * sizes.sum()]][:most]

    def distinct_rows(self, record_of_row: Indices) -> float:
        """Chao and Lin's estimate for the whole table, from the records drawn once and twice."""
        draws = np.bincount(record_of_row)
        once, twice = np.count_nonzero(draws == 1), np.count_nonzero(draws == 2)
        odds = len(record_of_row) / max(self.stands_for.sum() - len(record_of_row), 1e-9)
        return float(len(draws) + (once and once**2 / (2 * twice + once * odds)))


@dataclass(frozen=True, eq=False)
class Withheld:
    """Rows known by their contents, since a shuffle gives a chunk's rows in a new order on each pass."""

    first_inputs: Array
    hashes: Any

    @classmethod
    def among(cls, X: Array, targets: Array, rows: Indices) -> "Withheld":
        """Not those that the sample holds twice: their copies may be much of the table."""
        hashes = _hashes(X, targets)
        lone = rows[~hashes.duplicated(keep=False).to_numpy()[rows]]
        return cls(X[lone, 0], hashes.to_numpy()[lone])

    def finds(self, X: Array, targets: Array) -> Indices:
        likely = np.flatnonzero(pd.Series(X[:, 0]).isin(self.first_inputs))
        return likely[_hashes(X[likely], targets[likely]).isin(self.hashes).to_numpy()]


def _hashes(X: Array, targets: Array) -> pd.Series:
    return pd.util.hash_pandas_object(pd.DataFrame(np.column_stack([X, targets])), index=False)
