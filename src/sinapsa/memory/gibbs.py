"""A Boltzmann machine's energy, its annealed sampling, and the gradient of its two phases.

Runs go `LANES` at a time: states are held as (packs, units, LANES), of -1 and +1.
"""

from typing import Any

import numpy as np

from sinapsa.compute import simd
from sinapsa.compute.arrays import Array, Indices
from sinapsa.compute.jit import compiled
from sinapsa.compute.lanes import LANES
from sinapsa.compute.squashing import heaviside, tanh
from sinapsa.optimize import Problem

# 1 / T for sweeps that only go downhill.
QUENCH = np.full(5, 1e12)
_BATCH_ROWS = 2 * LANES


@compiled
def sweep(weights: Array, biases: Array, betas: Array, free: Any, draws: Any, states: Array) -> None:
    """At each beta = 1 / T, every free unit in turn is on with probability (1 + tanh(beta h)) / 2.

    So it flips with probability 1 / (1 + exp(dE / T)), where dE = 2 s h is the rise in energy. `free` is
    (packs, units). `draws` is (packs, sweeps, units, LANES) of uniform numbers, or one such pack for all.
    """
    units = len(weights)
    for pack in range(len(states)):
        state, draw = states[pack], draws[pack % len(draws)]
        for step in range(len(betas)):
            for i in range(units):
                if free[pack, i]:
                    field = simd.full(biases[i])
                    for j in range(units):
                        field += weights[i, j] * simd.load(state, j * LANES)
                    chance = 0.5 + 0.5 * tanh(betas[step] * field)
                    off = heaviside(simd.load(draw, (step * units + i) * LANES) - chance)
                    simd.store(state, i * LANES, 1.0 - 2.0 * off)


def energy(weights: Array, biases: Array, states: Array) -> Array:
    return np.asarray(-((states @ weights / 2 + biases) * states).sum(axis=-1))


def cooling(weights: Array, sweeps: int, last: float = 1.0) -> Array:
    """1 / T for each sweep. T falls geometrically from where the weights order nothing, then rests."""
    first = max(np.abs(weights).sum(axis=1).mean(), last)
    return np.asarray(first ** -(left := np.linspace(1, -0.25, sweeps).clip(0)) * last ** (left - 1))


def uniform_draws(rng: np.random.Generator, packs: int, sweeps: int, units: int) -> Any:
    return rng.random((packs, sweeps, units, LANES), np.float32)


def annealed(
    weights: Array, biases: Array, betas: Array, rows: Array, free: np.ndarray, rng: np.random.Generator
) -> Array:
    """One run from each row, in which the `free` units change."""
    states = simd.packed(rows)
    draws = uniform_draws(rng, len(states), len(betas), len(weights))
    sweep(weights, biases, betas, np.tile(free, (len(states), 1)), draws, states)
    return simd.unpacked(states, len(rows))


class Phases(Problem):
    """The gradient of minus the log likelihood: <s_i s_j> running free, less <s_i s_j> clamped.

    The likelihood itself is out of reach, so the error is the mean square of that difference. The flat
    vector holds the weights of the `links` above the diagonal, then the biases.
    """

    def __init__(
        self, data: Array, inputs: int, links: np.ndarray, sweeps: int, decay: float, rng: np.random.Generator
    ) -> None:
        self.data, self.sweeps, self.decay, self.rng = data, sweeps, decay, rng
        self.pairs, units = np.nonzero(np.triu(links, 1)), np.arange(len(links))
        self.hidden, self.unclamped = units >= data.shape[1], units >= inputs

    def unpacked(self, flat: Array) -> tuple[Array, Array]:
        units = len(self.hidden)
        upper = np.zeros((units, units))
        upper[self.pairs] = flat[:-units]
        return upper + upper.T, flat[-units:].copy()

    def error_and_gradient(self, weights: Array, batch: Indices | None = None) -> tuple[float, Array]:
        matrix, biases = self.unpacked(weights)
        betas, count = cooling(matrix, self.sweeps), len(self.data)
        # A small table is taken whole, every row equally often.
        whole = np.arange(_BATCH_ROWS - _BATCH_ROWS % count) % count
        drawn = self.data[whole if len(whole) else self.rng.choice(count, _BATCH_ROWS, replace=False)]
        rows = np.zeros((len(drawn), len(matrix)))
        rows[:, ~self.hidden] = drawn
        clamped = annealed(matrix, biases, betas, rows, self.hidden, self.rng)
        free = annealed(matrix, biases, betas, rows * ~self.unclamped, self.unclamped, self.rng)
        gaps = (free.T @ free - clamped.T @ clamped)[self.pairs], (free - clamped).sum(axis=0)
        gradient = np.concatenate(gaps) / len(rows)
        # Two samples may agree by chance, which must not pass for the end of learning.
        return max(float(np.mean(gradient**2)), 1e-12), gradient
