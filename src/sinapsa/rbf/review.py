"""One pass of a fitted network over a table in chunks: its errors, and where the rows lie."""

import operator
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any

import numpy as np
from sklearn.base import is_classifier

from sinapsa.compute.arrays import Array, extent
from sinapsa.distributed.chunks import Chunk, Chunks
from sinapsa.estimators.region import Region
from sinapsa.rbf.reduction import streamed_blocks


@dataclass(frozen=True, eq=False)
class Review:
    """Weighted sums for each output. Those of two parts of a table add up to those of the whole."""

    weight: float
    errors: Array
    """Squared; or for classes, the weight of the rows that are missed."""
    mean: Array
    scatter: Array
    region: Region

    @classmethod
    def of(cls, model: Any, rows: Chunk) -> "Review":
        points, weights, region = model._embed(rows.X), rows.weights, model.region_
        values = model.network_.values(points)
        if is_classifier(model):
            errors = targets = (model.classes_[model._logits(values).argmax(axis=1)] != rows.y)[:, None]
        else:
            targets = model._targets(rows.y)
            if targets.shape != values.shape:
                raise ValueError(f"y has {targets.shape[1]} columns, but the model gives {values.shape[1]}.")
            errors = (targets - model._means(values)) ** 2
        mean = weights @ targets / weights.sum()
        region = Region.along(points, np.column_stack(extent(points)), region.axes)
        return cls(weights.sum(), weights @ errors, mean, weights @ (targets - mean) ** 2, region)

    def __add__(self, other: "Review") -> "Review":
        weight, gap = self.weight + other.weight, other.mean - self.mean
        return Review(
            weight,
            self.errors + other.errors,
            self.mean + gap * other.weight / weight,
            self.scatter + other.scatter + gap**2 * self.weight * other.weight / weight,
            self.region.joined(other.region),
        )

    @property
    def rmse(self) -> Array:
        return np.sqrt(self.errors / self.weight)

    def score(self, classes: bool) -> float:
        worst = np.full(1, self.weight) if classes else self.scatter
        # As in scikit-learn, a constant target scores 1 if it is met exactly, and else 0.
        return float(1 - np.divide(self.errors, worst, out=np.sign(self.errors), where=worst > 0).mean())


def review(model: Any, chunks: Chunks) -> Review:
    if (whole := chunks.total(partial(_review_chunk, model), operator.add)) is None:
        raise ValueError("Every sample_weight is zero: at least one weight must be positive.")
    return whole


def _review_chunk(model: Any, chunk: Chunk) -> Review:
    blocks = streamed_blocks(*chunk.X.shape)
    return reduce(operator.add, (Review.of(model, chunk.only(block)) for block in blocks))
