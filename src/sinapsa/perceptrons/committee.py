"""Averaging networks. On noisy data each one overfits in its own way, and their mean far less."""

from dataclasses import replace

import numpy as np
from scipy.linalg import block_diag

from sinapsa.optimize import Outcome
from sinapsa.perceptrons.activations import Activation
from sinapsa.perceptrons.layout import Layout
from sinapsa.perceptrons.network import Network

# Nearly a rectifier, which suits noisy tables better than tanh, yet smooth enough for Levenberg-Marquardt.
MEMBER_ACTIVATION = Activation("silu", slope=6.0)
_FEWEST, _MOST, _MOST_UNITS = 4, 12, 160
_BUDGET = 4e11  # multiplications: a few seconds
_NOISE_FREE = 2e-6  # the error of a fit to 0.2% of the targets' deviation


def committee_size(layout: Layout, rows: int, trial: Outcome) -> int:
    """How many members the noise calls for and the budget allows, judging by one trained network; or 0."""
    if trial.stopped != "converged" or trial.errors[-1] < _NOISE_FREE or len(layout.sizes) < 3:
        return 0
    affordable = _BUDGET / (len(trial.errors) * layout.marquardt_work(rows))
    size = int(min(_MOST, _MOST_UNITS / layout.sizes[1], affordable))
    return size if size >= _FEWEST else 0


def side_by_side(members: list[Network]) -> Network:
    """One network whose output sums are the mean of the members'. They share a layout and a scaling."""
    layout, count = members[0].layout, len(members)
    layers = zip(*(layout.matrices(member.weights) for member in members), strict=True)
    first, *middle, last = ([(matrix[:-1], matrix[-1]) for matrix in layer] for layer in layers)
    parts = [np.hstack([weights for weights, _ in first]), *(bias for _, bias in first)]
    for layer in middle:
        parts += [block_diag(*(weights for weights, _ in layer)), *(bias for _, bias in layer)]
    parts += [*(weights / count for weights, _ in last), np.mean([bias for _, bias in last], axis=0)]
    sizes = (layout.sizes[0], *(size * count for size in layout.sizes[1:-1]), layout.sizes[-1])
    weights = np.concatenate([part.ravel() for part in parts])
    return replace(members[0], layout=Layout(sizes, layout.activations), weights=weights)
