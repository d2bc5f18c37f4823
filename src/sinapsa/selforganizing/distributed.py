"""A batch map's view of a table in chunks."""

import operator
from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from sinapsa.compute.arrays import Array, Indices, plain_rows
from sinapsa.distributed.chunks import Chunk, Chunks
from sinapsa.distributed.lazy import named_like
from sinapsa.distributed.survey import Survey, checked
from sinapsa.estimators import checks
from sinapsa.selforganizing import kohonen, start


class ChunkedRows:
    def __init__(self, model: Any, X: Any, sample_weight: Any, rng: np.random.Generator) -> None:
        chunks = Chunks.of(X, sample_weight=sample_weight)
        self.survey = survey = Survey.of(checked(chunks, partial(_check, model.metric)))
        # The rows that a fit in memory would take for its plane, so that both start alike.
        drawn = survey.draw([np.sort(start.plane_rows(survey.rows, rng))])
        checks.training_rows(model, named_like(chunks, drawn.X), blanks=True)
        # An input that few rows have can be blank in all those drawn.
        self.sample = np.where(np.isnan(drawn.X).all(axis=0), survey.bounds.mean(axis=1), drawn.X)
        self.shares = drawn.weights

    def summed(self, function: Callable[[Array, Array], Array]) -> Array:
        """The sum over all chunks of function(rows, shares)."""
        # What arrives from a worker may be read-only.
        return np.array(self.survey.chunks.total(partial(_on_rows, function)))


def _check(metric: str, chunk: Chunk) -> Chunk:
    checks.has_blanks(chunk.X, allowed=True)
    # A row that does not count needs no direction.
    rows = chunk.X if chunk.weights.all() else np.where(chunk.weights[:, None] > 0, chunk.X, 1.0)
    return chunk._replace(X=plain_rows(kohonen.directions(rows, metric)), weights=np.array(chunk.weights))


def _on_rows(function: Callable[[Array, Array], Array], chunk: Chunk) -> Array:
    return function(chunk.X, chunk.weights)


def label_counts(winners: Any, y: Any) -> tuple[Indices, np.ndarray, Array]:
    """Each pair of winner and label that occurs, and how often."""
    pairs = Chunks.of(winners[:, None], y).total(_count_pairs, operator.add)
    labels = pd.Series([label for _, label in pairs]).to_numpy()
    return np.array([unit for unit, _ in pairs], np.intp), labels, np.array(list(pairs.values()), float)


def _count_pairs(chunk: Chunk) -> Counter[Any]:
    pairs = pd.DataFrame({"unit": chunk.X[:, 0], "label": np.asarray(chunk.y).reshape(len(chunk.X))})
    return Counter(pairs.value_counts().to_dict())
