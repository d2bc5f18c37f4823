"""The scores at which the labels' pulls balance the prior, by nonlinear conjugate gradients.

A regression with the sites' precisions is the preconditioner, so one factorisation serves every step.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from sinapsa.compute.arrays import Array
from sinapsa.rbf.classes.sites import Sites, tilt

_MOST_TRIALS = 12
# From values, observed with the sites' precisions, to fitted scores and pulls.
Regress = Callable[[Array], tuple[Array, Array]]


class Mode(NamedTuple):
    scores: Array
    pulls: Array
    """The weights of the kernel at its full variance."""
    steps: int
    left: float
    """What a further step would gain, in nats."""

    def values(self, precisions: Array) -> Array:
        """Those whose regression has this solution."""
        return self.scores + self.pulls / precisions[:, None]


def find_mode(
    counts: Array, sites: Sites, regress: Regress, gain: float, most: int, start: Mode | None = None
) -> Mode:
    """Stops when a step would `gain` less, in nats. A `start` must be of the same kernel."""
    scores, pulls = start[:2] if start else regress(sites.values)
    wanted = tilt(counts, scores, sites.variances, pulls).pulls
    direction, before, energy = (0.0 * scores, 0.0 * pulls), 0.0 * pulls, np.inf
    for step in range(most):
        excess = wanted - pulls
        newton = regress(excess / sites.precisions[:, None])
        share = max(np.vdot(excess - before, newton[0]) / energy, 0.0)
        before, energy = excess, float(np.vdot(excess, newton[0]))
        if not energy > 2 * gain:
            return Mode(scores, pulls, step, max(energy / 2, 0.0))
        direction = newton[0] + share * direction[0], newton[1] + share * direction[1]
        if not np.vdot(excess, direction[0]) > 0:
            direction = newton
        length, wanted = _line_search(counts, sites.variances, scores, pulls, wanted, direction)
        scores, pulls = scores + length * direction[0], pulls + length * direction[1]
    return Mode(scores, pulls, most, energy / 2)


def _line_search(
    counts: Array,
    variances: Array,
    scores: Array,
    pulls: Array,
    wanted: Array,
    direction: tuple[Array, Array],
) -> tuple[float, Array]:
    """A length at which the slope has mostly gone, and the labels' pulls there. The problem is convex."""
    first = float(np.vdot(wanted - pulls, direction[0]))
    low, high, length = (0.0, first), None, 1.0
    for trial in range(_MOST_TRIALS + 1):
        wanted = tilt(counts, scores + length * direction[0], variances, wanted).pulls
        slope = float(np.vdot(wanted - pulls - length * direction[1], direction[0]))
        if abs(slope) < 0.25 * first or trial == _MOST_TRIALS:
            break
        low, high = ((length, slope), high) if slope > 0 else (low, (length, slope))
        if high is None:
            length *= first / max(first - slope, 0.25 * first)
        else:
            length = low[0] + (high[0] - low[0]) * min(max(low[1] / (low[1] - high[1]), 0.15), 0.85)
    return length, wanted
