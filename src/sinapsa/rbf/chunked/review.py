"""One pass of a fitted network over a table in chunks: its errors, and where the rows lie."""

import operator
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any

import numpy as np

from sinapsa.compute.arrays import Array, extent
from sinapsa.distributed.chunks import Chunk, Chunks
from sinapsa.estimators.region import Region
from sinapsa.rbf.input_map import encode
from sinapsa.rbf.predictive import as_targets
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
    def of(cls, network: Any, classes: Any, axes: Array, rows: Chunk) -> "Review":
        points = encode(network.posterior.hyperparameters.input_map.encoders, rows.X)
        means, weights = network.mean(rows.X), rows.weights
        if classes is not None:
            errors = targets = (classes[means.argmax(axis=1)] != rows.y)[:, None]
        else:
            targets = as_targets(rows.y, None)
            if targets.shape != means.shape:
                raise ValueError(f"y has {targets.shape[1]} columns, but the model gives {means.shape[1]}.")
            errors = (targets - means) ** 2
        mean = weights @ targets / weights.sum()
        region = Region.along(points, np.column_stack(extent(points)), axes)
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


def review(network: Any, classes: Any, axes: Array, chunks: Chunks) -> Review:
    if (whole := chunks.total(partial(_review_chunk, network, classes, axes), operator.add)) is None:
        raise ValueError("Every sample_weight is zero: at least one weight must be positive.")
    return whole


def _review_chunk(network: Any, classes: Any, axes: Array, chunk: Chunk) -> Review:
    blocks = streamed_blocks(*chunk.X.shape)
    return reduce(operator.add, (Review.of(network, classes, axes, chunk.only(block)) for block in blocks))
