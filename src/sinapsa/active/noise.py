"""Noise whose size varies over the box, told apart from detail that the samples have not yet resolved.

Both leave large residuals in a part of the box. Those of noise follow a smooth trend in size, and they are
as large between twins as between any other samples.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sinapsa.active.leave_one_out import EVENNESS_OF_NOISE, LeaveOneOut, Weighting, evenness
from sinapsa.active.twins import Twins
from sinapsa.compute.arrays import Array, Indices, root_mean_square
from sinapsa.rbf.hyperparameters import Selection
from sinapsa.rbf.local_scale import LocalScale, fit_local_scale
from sinapsa.rbf.posterior import Posterior

# The loud samples are those whose noise is at least this share of the largest.
_LOUD, _LEAST_LOUD = 0.3, 8
# Twins lie within this share of their spacing. If they differ by less than `ALIKE` of the supposed noise,
# it is detail.
_WITHIN, ALIKE = 0.03, 0.1
_LEAST_PAIRS, _SAMPLES_FOR_FIRST_PAIR = 2, 16


@dataclass(frozen=True, eq=False)
class _InverseVariance:
    """A `Weighting` from the size of the noise over the inputs and one output's prediction."""

    posterior: Posterior
    output: int
    scale: LocalScale
    factor: float = 1.0

    def __call__(self, X: Array) -> Array:
        unit = self.posterior.hyperparameters.input_map.unit(X)
        return self.factor / self.scale(np.column_stack([unit, self.posterior.mean(X)[:, self.output]])) ** 2


class NoiseEvidence(NamedTuple):
    varying: NDArray[np.bool_]
    """For each output, whether its residuals look like noise that varies, and no twins deny it."""
    confirmed: bool
    """Whether twins bear that out."""
    checks: Indices
    """The samples that should get a twin, to settle the matter."""


def weigh_evidence(network: LeaveOneOut, unit: Array) -> NoiseEvidence:
    """`unit` holds the network's samples in the unit box."""
    varying, confirmed = np.zeros(network.scores.shape[1], bool), False
    checks: list[int] = []
    if len(unit) < 2 * _LEAST_LOUD or not network.smooths(network.fit.noise >= np.median(network.fit.noise)):
        return NoiseEvidence(varying, confirmed, np.array(checks, np.intp))
    fit, twins = network.fit, Twins(unit)
    mapped_stds = network.trends * np.sqrt(fit.noise)[:, None]
    stds = mapped_stds * network.hyperparameters.target_map.slope(fit.values - fit.misfits)
    pairs = twins.pairs(_WITHIN)
    # Chance can make twins alike, so the question is put again each time that the samples double.
    wanted = max(_LEAST_PAIRS, int(np.log2(len(unit) / _SAMPLES_FOR_FIRST_PAIR)) + 1)
    for k in range(len(varying)):
        loud = stds[:, k] >= min(_LOUD * stds[:, k].max(), np.sort(stds[:, k])[-_LEAST_LOUD])
        scores = network.scores[:, k] / (network.trends[:, k] + 1e-300)
        if not (
            np.ptp(stds[:, k]) > 0.1 * stds[:, k].max()
            and network.smooths(loud)
            and evenness(scores[loud]) > EVENNESS_OF_NOISE
        ):
            continue
        first, second = pairs[loud[pairs].any(axis=1)].T
        gaps = np.abs(fit.misfits[first, k] - fit.misfits[second, k]) / (2**0.5 * mapped_stds[first, k])
        tested = len(gaps) >= _LEAST_PAIRS
        varying[k] = not tested or np.median(gaps) > ALIKE
        confirmed |= bool(tested and varying[k])
        if not (checks or (tested and varying[k])):
            free = loud & (np.abs(unit - 0.5) <= 0.5).all(axis=1) & ~np.isin(np.arange(len(unit)), pairs)
            worst = np.flatnonzero(free)[np.argsort(-np.abs(network.residuals[free, k]))]
            checks = worst[: np.clip(wanted - len(gaps), 0, _LEAST_PAIRS)].tolist()
    return NoiseEvidence(varying, confirmed, np.array(checks, np.intp))


def reweighted(
    network: LeaveOneOut, varying: NDArray[np.bool_], select: Callable[[Array], Selection]
) -> LeaveOneOut:
    """The network that `select` chooses once each sample is weighted by the noise around it."""
    X, y = network.samples.points(), network.samples.targets
    # The residuals of an even fit blur the quiet part, so the weights are learnt again from a weighted one.
    first = LeaveOneOut.of(network.selection, X, y, _weighting(network, varying), varying)
    weighting = _weighting(first, varying)
    return LeaveOneOut.of(select(weighting(X)), X, y, weighting, varying)


def _weighting(network: LeaveOneOut, varying: NDArray[np.bool_]) -> Weighting:
    sizes = (network.scores * np.sqrt(network.fit.noise)[:, None])[:, varying | network.noisy]
    pooled = root_mean_square((sizes / (root_mean_square(sizes) + 1e-300)).T)
    X, output = network.samples.points(), int(varying.argmax())
    scale = fit_local_scale(network.features(output), pooled, np.ones(len(X)))
    weighting = _InverseVariance(network.fit.posterior, output, scale)
    # A fit scales its weights to a mean of 1, and the smoothing is that of a weight of 1.
    return replace(weighting, factor=1 / weighting(X).mean())
