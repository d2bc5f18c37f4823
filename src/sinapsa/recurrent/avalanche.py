"""Chains of units that a sequence must set off in order."""

import numpy as np

from sinapsa.compute.arrays import Array, Indices
from sinapsa.compute.jit import compiled, inline
from sinapsa.compute.threads import for_rows


@inline
def _spread(steps: Array, start: int, stop: int, chain: Array, costs: Array) -> float:
    """cost_i(t) = |x(t) - w_i|^2 + min(cost_i(t - 1), cost_i-1(t - 1), cost_i-1(t)); returns the last unit's
    at the last step. Row t + 1 of `costs` is step t, column i + 1 is unit i; two rows are used in turn."""
    columns, units = chain.shape
    costs[0], costs[0, 0] = np.inf, 0.0
    before = 0
    for t in range(start, stop):
        now = before + 1 if before + 1 < len(costs) else 0
        for i in range(units):
            costs[now, i + 1] = 0.0
        for k in range(columns):
            x = steps[t, k]
            for i in range(units):
                costs[now, i + 1] += (x - chain[k, i]) ** 2
        cost = costs[now, 0] = np.inf
        for i in range(units):
            cost = costs[now, i + 1] + min(min(costs[before, i + 1], costs[before, i]), cost)
            costs[now, i + 1] = cost
        before = now
    return costs[before, units]


@compiled
def _mismatches(steps: Array, edges: Indices, chains: Array, out: Array) -> None:
    costs = np.empty((2, chains.shape[2] + 1))
    for k in range(len(out)):
        for c in range(len(chains)):
            out[k, c] = _spread(steps, edges[k], edges[k + 1], chains[c], costs)


def _by_column(chains: Array) -> Array:
    return np.array(chains.transpose(0, 2, 1), order="C")


def mismatches(steps: Array, edges: Indices, chains: Array) -> Array:
    """(sequences, chains): the least summed squared distance over all ways to pass along each chain.

    `chains` is (chains, units, columns), and sequence k is steps[edges[k] : edges[k + 1]].
    """
    out, weights = np.empty((len(edges) - 1, len(chains))), _by_column(chains)
    work = len(steps) / len(out) * len(chains) * chains.shape[1] * (8 + chains.shape[2])
    for_rows(
        lambda some: _mismatches(steps, edges[some.start : some.stop + 1], weights, out[some]), len(out), work
    )
    return out


@compiled
def _gather(
    steps: Array, edges: Indices, chains: Array, winners: Indices, sums: Array, counts: Array
) -> None:
    """Trace each sequence back along its winner, and add every step to the units that it met."""
    units = chains.shape[2]
    for k in range(len(winners)):
        start, c = edges[k], winners[k]
        t, i = edges[k + 1] - start, units
        costs = np.empty((t + 1, units + 1))
        _spread(steps, start, start + t, chains[c], costs)
        while t > 0 and i > 0:
            counts[c, i - 1] += 1
            for column in range(steps.shape[1]):
                sums[c, i - 1, column] += steps[start + t - 1, column]
            both, stayed, skipped = costs[t - 1, i - 1], costs[t - 1, i], costs[t, i - 1]
            if both <= min(stayed, skipped):
                t, i = t - 1, i - 1
            elif stayed <= skipped:
                t -= 1
            else:
                i -= 1


def recentered(steps: Array, edges: Indices, chains: Array, winners: Indices) -> Array:
    """The batch competitive rule: each unit of a winning chain moves to the mean of the steps that it met."""
    sums, counts = np.zeros(chains.shape), np.zeros(chains.shape[:2])
    _gather(steps, edges, _by_column(chains), winners, sums, counts)
    return np.divide(sums, counts[..., None], out=chains.copy(), where=counts[..., None] > 0)


def resampled(sequence: Array, units: int) -> Array:
    """A chain (units, columns) that follows one sequence at an even pace."""
    places, steps = np.linspace(0, len(sequence) - 1, units), np.arange(len(sequence))
    return np.column_stack([np.interp(places, steps, column) for column in sequence.T])
