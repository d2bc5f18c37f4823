"""Averaging networks. On noisy data each one overfits in its own way, and their mean far less."""

from dataclasses import replace

import numpy as np
from scipy.linalg import block_diag

from sinapsa.compute.arrays import Array
from sinapsa.estimators.activations import Activation
from sinapsa.optimize import Outcome
from sinapsa.perceptrons.layout import Layout
from sinapsa.perceptrons.network import Network

# Nearly a rectifier, which suits noisy tables better than tanh, yet smooth enough for Levenberg-Marquardt.
MEMBER_ACTIVATION = Activation("silu", slope=6.0)
_FEWEST, _MOST, _MOST_UNITS = 4, 12, 160
_BUDGET = 4e11  # multiplications: a few seconds
_NOISE_FREE = 2e-6  # the error of a fit to 0.2% of the targets' deviation
# Below this, a member's step is mostly Python.
LEAST_ROWS_FOR_THREADS = 500


def is_exact(trial: Outcome) -> bool:
    return trial.errors[-1] < _NOISE_FREE


def affordable_size(layout: Layout, rows: int, trial: Outcome) -> int:
    """How many members the budget allows, judging by one trained network."""
    affordable = _BUDGET / (len(trial.errors) * layout.marquardt_work(rows))
    return max(1, int(min(_MOST, _MOST_UNITS / layout.sizes[1], affordable)))


def committee_size(layout: Layout, rows: int, trial: Outcome) -> int:
    """How many members the noise calls for and the budget allows; or 0."""
    if trial.stopped != "converged" or is_exact(trial) or len(layout.sizes) < 3:
        return 0
    size = affordable_size(layout, rows, trial)
    return size if size >= _FEWEST else 0


def with_member_units(network: Network) -> Network:
    *hidden, output = network.layout.activations
    return replace(network, layout=Layout(network.layout.sizes, (*[MEMBER_ACTIVATION] * len(hidden), output)))


def side_by_side(members: list[Network], shares: Array) -> Network:
    """One network whose output sums are the members', weighted by `shares` (members, outputs or 1).

    The members have the same scaling, depth and activations.
    """
    layers = zip(*(member.layout.matrices(member.weights) for member in members), strict=True)
    first, *middle, last = ([(matrix[:-1], matrix[-1]) for matrix in layer] for layer in layers)
    parts = [np.hstack([weights for weights, _ in first]), *(bias for _, bias in first)]
    for layer in middle:
        parts += [block_diag(*(weights for weights, _ in layer)), *(bias for _, bias in layer)]
    parts += [weights * share for (weights, _), share in zip(last, shares, strict=True)]
    parts.append((shares * [bias for _, bias in last]).sum(axis=0))
    layout, widths = members[0].layout, np.sum([member.layout.sizes[1:-1] for member in members], axis=0)
    joined = Layout((layout.sizes[0], *widths.tolist(), layout.sizes[-1]), layout.activations)
    return replace(members[0], layout=joined, weights=np.concatenate([part.ravel() for part in parts]))


def linear_member(matrix: Array, like: Network) -> Network:
    """The linear map `matrix` (inputs + 1, outputs) in layers of `like`'s units, which must be silu or tanh.

    A pair of units carries each sum s, as f(s) - f(-s). That is exactly linear for silu, and for tanh
    nearly so while s is small.
    """
    unit, outputs, depth = like.layout.activations[0], matrix.shape[1], len(like.layout.sizes) - 2
    small = 1 / unit.slope if unit.name == "silu" else 0.02
    apart = np.hstack([np.eye(outputs), -np.eye(outputs)])
    gain = 2 * unit.with_derivative(np.zeros(1))[1]
    together = np.vstack([apart.T / gain, np.zeros(outputs)])
    parts = [small * matrix @ apart, *[together @ apart] * (depth - 1), together / small]
    layout = Layout((len(matrix) - 1, *[2 * outputs] * depth, outputs), like.layout.activations)
    return replace(like, layout=layout, weights=np.concatenate([part.ravel() for part in parts]))
