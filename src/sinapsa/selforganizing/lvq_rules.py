"""The learning vector quantization rules, on arrays."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from sinapsa.compute import simd
from sinapsa.compute.arrays import Array, Indices
from sinapsa.compute.jit import compiled, inline
from sinapsa.compute.lanes import LANES
from sinapsa.compute.prototypes import GROUP, borrowed, least, measure_group, padding, prefetch
from sinapsa.selforganizing import checks
from sinapsa.selforganizing.presentation import presentations

RULES = ("lvq1", "olvq1", "lvq2", "lvq2.1", "lvq3", "glvq", "grlvq")
LVQ1, OLVQ1, LVQ2, LVQ21, LVQ3, GLVQ, GRLVQ = range(7)
_FIRST_RATES = (0.03, 0.3, 0.02, 0.02, 0.02, 0.3, 0.3)
# Generalised LVQ descends the logistic function of this multiple of its margin.
_STEEPNESS = 5.0


@inline
def _adjust(
    packs: Array, unit: int, rate: float, group: Array, j: int, stretch: Array, squares: Array
) -> None:
    """Move a prototype for row j of the group, and measure it again for the others."""
    pack, lane = unit // LANES, unit % LANES
    a = b = c = 0.0
    for k in range(group.shape[1]):
        w = packs[pack, k, lane]
        w += rate * (group[GROUP + j, k] - w)
        packs[pack, k, lane] = w
        w *= stretch[k]
        a, b, c = a + (w - group[1, k]) ** 2, b + (w - group[2, k]) ** 2, c + (w - group[3, k]) ** 2
    squares[1, unit], squares[2, unit], squares[3, unit] = a, b, c


@inline
def _window_rates(first_right: bool, second_right: bool, ratio: float, rule: Any) -> tuple[float, float]:
    """Signed shares of the rate for the nearest two, whose squared distances are in this ratio."""
    kind, window, epsilon = rule
    if first_right and second_right:
        return (epsilon, epsilon) if kind == LVQ3 else (0.0, 0.0)
    if first_right == second_right or (first_right and kind == LVQ2) or not ratio > window**2:
        return 0.0, 0.0
    return (1.0, -1.0) if first_right else (-1.0, 1.0)


@compiled
def _steps(
    packs: Array,
    handicap: Array,
    squares: Array,
    group: Array,
    stretch: Array,
    owners: Indices,
    starts: Indices,
    X: Array,
    codes: Indices,
    order: Indices,
    rates: Array,
    own_rates: Array,
    relevance: Array,
    relevance_rate: float,
    rule: tuple[int, float, float],
) -> None:
    """One step for each of `order`, `codes` and `rates`.

    Distances are taken for a group of rows at once, and mended as prototypes move.
    """
    inputs, kind = X.shape[1], rule[0]
    packs, handicap, squares = borrowed(packs), borrowed(handicap), borrowed(squares)
    group, stretch, X = borrowed(group), borrowed(stretch), borrowed(X)
    for start in range(0, len(order), GROUP):
        if relevance_rate:
            total = 0.0
            for k in range(inputs):
                total += relevance[k]
            for k in range(inputs):
                relevance[k] /= total
                stretch[k] = np.sqrt(relevance[k])
        last = len(order) - 1
        rows = (
            order[start],
            order[min(start + 1, last)],
            order[min(start + 2, last)],
            order[min(start + 3, last)],
        )
        for k in range(inputs):
            for j in range(GROUP):
                value = X[rows[j], k]
                group[j, k], group[GROUP + j, k] = value * stretch[k], value
        if relevance_rate:
            measure_group(packs, group, stretch, True, handicap, squares)
        else:
            measure_group(packs, group, stretch, False, handicap, squares)
        for j in range(min(GROUP, len(order) - start)):
            prefetch(X, order[min(start + j + 4 * GROUP, last)])
            code, rate = codes[start + j], rates[start + j]
            if kind >= GLVQ:
                first, near = starts[code], np.inf
                for unit in range(starts[code], starts[code + 1]):
                    first, near = (unit, squares[j, unit]) if squares[j, unit] < near else (first, near)
                    squares[j, unit] = np.inf
            else:
                first = least(squares, j)
                near, squares[j, first] = squares[j, first], np.inf
            second = least(squares, j) if kind >= LVQ2 else first
            far, pull, second_pull = squares[j, second], 2.0 * (owners[first] == code) - 1, 0.0
            if kind == OLVQ1:
                # Every row so far keeps an equal say. The rate may not outgrow its first value.
                rate = own_rates[first] = min(own_rates[first] / (1 + pull * own_rates[first]), rate)
            elif kind >= GLVQ:
                both = near + far + 1e-300
                odds = np.exp(_STEEPNESS * (near - far) / both)
                rate, pull, second_pull = rate * 4 * odds / (1 + odds) ** 2, far / both, -near / both
                for k in range(inputs if relevance_rate else 0):
                    to_right = group[j, k] - stretch[k] * packs[first // LANES, k, first % LANES]
                    to_wrong = group[j, k] - stretch[k] * packs[second // LANES, k, second % LANES]
                    # The margin's slope along log(relevance), at most 1/4 in size.
                    slope = (pull * to_right**2 + second_pull * to_wrong**2) * (1 / both)
                    relevance[k] *= 1 - rate * relevance_rate * slope
            elif kind >= LVQ2:
                pull, second_pull = _window_rates(pull > 0, owners[second] == code, near / far, rule)
            if pull:
                _adjust(packs, first, rate * pull, group, j, stretch, squares)
            if second_pull:
                _adjust(packs, second, rate * second_pull, group, j, stretch, squares)


@dataclass(frozen=True)
class Rule:
    kind: int
    rates: tuple[float, float]
    window: float
    epsilon: float

    @classmethod
    def named(
        cls, name: str, learning_rate: Any = "auto", window: float = 0.3, epsilon: float = 0.3
    ) -> "Rule":
        kind = checks.one_of("rule", name, RULES)
        first = _FIRST_RATES[kind]
        rates = checks.schedule("learning_rate", learning_rate, (first, first / 30), 1.0)
        rates = (rates[0], rates[0]) if kind == OLVQ1 else rates
        return cls(
            kind, rates, checks.number("window", window, 0, 1), checks.number("epsilon", epsilon, 0, 1)
        )

    def default_steps(self, units: int) -> int:
        """Kohonen's advice: his window rules drift from the classes if they run long."""
        return units * (1000 if self.kind >= GLVQ else 200)

    def train(
        self, weights: Array, owners: Indices, X: Array, codes: Indices, epochs: int, rng: np.random.Generator
    ) -> tuple[Array, Array]:
        """The prototypes and the relevances. `owners`, their classes, ascend and miss no class."""
        units, inputs = weights.shape
        packs, handicap, relevance = simd.packed(weights), padding(units), np.full(inputs, 1 / inputs)
        starts = np.searchsorted(owners, np.arange(codes.max() + 2))
        own_rates = np.full(units, self.rates[0])
        # Distances, the group's rows stretched and then as they are, and the stretch.
        scratch = (
            simd.aligned_zeros(GROUP, len(handicap)),
            simd.aligned_zeros(2 * GROUP, inputs),
            np.ones(inputs),
        )
        rule = self.kind, (1 - self.window) / (1 + self.window), self.epsilon
        # Relevances learn from every row, and a prototype only from its own few.
        relevance_rate = min(1.0, inputs / units) * (self.kind == GRLVQ)
        for order, done in presentations(len(X), epochs, rng, weights.size):
            run = X, codes[order], order, checks.decayed(self.rates, done)
            _steps(
                packs, handicap, *scratch, owners, starts, *run, own_rates, relevance, relevance_rate, rule
            )
            if not np.abs(packs).max() < 1e3 * checks.LARGEST_VALUE:
                raise ValueError(
                    f"The prototypes of {RULES[self.kind]} flew apart; lower learning_rate or use 'glvq'."
                )
        return np.ascontiguousarray(simd.unpacked(packs, units)), relevance / relevance.sum()
