"""The softmax likelihood of each point, and the Gaussian site that stands in for it.

This is expectation propagation with two shortcuts. The mean of a softmax over normal logits is taken as the
softmax of tempered means, and a site has one precision for all classes, so that they share a factorisation.
Scores are (points, outputs). With two classes there is one output f, and the logits are (-f, f).
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sinapsa.compute.arrays import Array
from sinapsa.compute.jit import compiled
from sinapsa.estimators.observations import Observations
from sinapsa.rbf.noise import Noise
from sinapsa.rbf.predictive import all_classes

# A site this faint changes nothing, and a fainter one would lose its variance to rounding.
_LEAST_PRECISION = 1e-5
# The likelihood is flat about a row that is badly missed, so its precision is kept in step with its pull.
_LEAST_PRECISION_PER_PULL = 0.1


@dataclass(frozen=True, eq=False)
class LabelNoise(Noise):
    """Marks a network of logits. The kernel's variance is 1 / `level`, and the labels set the noise."""


class Tilt(NamedTuple):
    """What each point's labels say at given scores."""

    pulls: Array
    """The slope of the log likelihood. At the solution these are the network's weights."""
    precisions: Array
    losses: Array
    """Minus the log probability of the point's labels, each left out in turn."""


class Sites(NamedTuple):
    """A regression that has the same posterior: `values` observed with `precisions`."""

    values: Array
    precisions: Array
    variances: Array
    """Of each point's scores, with one of its observations left out."""


def class_counts(observations: Observations, weights: Array) -> Array:
    """The weight of each class at each point, from a weight for each record."""
    counts = all_classes(observations.targets) * weights[:, None]
    return np.add.reduceat(counts, np.flatnonzero(np.diff(observations.owners, prepend=-1)))


def softened(counts: Array, total: float | None = None) -> Array:
    """With half an observation of the other classes spread over all, as in Jeffreys' prior. That keeps the
    tail finite where the classes separate."""
    sizes, total = counts.sum(axis=1, keepdims=True), total or counts.sum()
    return counts + (sizes / counts.shape[1] - counts) / (total + 1)


def temperature(variances: Array, outputs: int) -> Array:
    """MacKay's, for the difference of two logits."""
    return np.sqrt(1 + np.pi / 8 * (4 if outputs == 1 else 2) * variances)


def tilt(counts: Array, scores: Array, variances: Array, pulls: Array) -> Tilt:
    """At scores that include each point's own effect. `pulls` are a first guess."""
    found = Tilt(np.array(pulls, order="C"), *np.empty((2, len(scores))))
    _tilt(counts, np.ascontiguousarray(scores), variances, temperature(variances, scores.shape[1]), *found)
    return found


def sites_at(counts: Array, scores: Array, variances: Array, pulls: Array) -> Sites:
    found = tilt(counts, scores, variances, pulls)
    return Sites(scores + found.pulls / found.precisions[:, None], found.precisions, variances)


def first_sites(counts: Array) -> Sites:
    """At the scores of the classes' frequencies."""
    logs = np.log(counts.sum(axis=0))
    scores = np.tile((logs - logs.mean())[int(len(logs) == 2) :], (len(counts), 1))
    return sites_at(counts, scores, np.zeros(len(counts)), 0 * scores)


def cavity_variances(counts: Array, precisions: Array, without_point: Array) -> Array:
    """From the variance without a point to that without one of its observations."""
    others = precisions * (1 - 1 / np.maximum(counts.sum(axis=1), 1))
    return without_point / (1 + others * without_point)


@compiled
def _tilt(
    counts: Array,
    scores: Array,
    variances: Array,
    temperatures: Array,
    pulls: Array,
    precisions: Array,
    losses: Array,
) -> None:
    classes, outputs = counts.shape[1], scores.shape[1]
    first = classes - outputs
    logits, p = np.empty(classes), np.empty(classes)
    for i in range(len(scores)):
        size, cooling = counts[i].sum(), (1 + first) / temperatures[i]
        own, top, total = variances[i] / max(size, 1.0), 0.0, 1.0
        # The pull is taken at the scores without its own effect, which is a contraction.
        for _ in range(30):
            for k in range(outputs):
                logits[first + k] = (scores[i, k] - own * pulls[i, k]) / temperatures[i]
            if first:
                logits[0] = -logits[1]
            top, total, change = logits.max(), 0.0, 0.0
            for k in range(classes):
                p[k] = np.exp(logits[k] - top)
                total += p[k]
            p /= total
            for k in range(outputs):
                pull = cooling * (counts[i, first + k] - size * p[first + k])
                change, pulls[i, k] = max(change, abs(pull - pulls[i, k])), pull
            if own * change < 1e-4 * temperatures[i]:
                break
        spread, loss, strength = 0.0, 0.0, 0.0
        for k in range(classes):
            spread += p[k] * (1 - p[k])
            loss -= counts[i, k] * (logits[k] - top - np.log(total))
        for k in range(outputs):
            strength += (pulls[i, k] / size) ** 2
        # The mean over the directions in which logits can differ.
        curvature = max(spread * cooling / temperatures[i], _LEAST_PRECISION_PER_PULL * strength) / (
            classes - 1
        )
        curvature /= 1 - variances[i] * min(size, 1.0) * curvature
        precisions[i], losses[i] = size * max(curvature, _LEAST_PRECISION / temperatures[i] ** 2), loss
