"""The learning vector quantization rules, on arrays."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from sinapsa.compute import simd
from sinapsa.compute.arrays import Array, Indices
from sinapsa.compute.jit import compiled, inline
from sinapsa.compute.lanes import LANES
from sinapsa.compute.prototypes import least, measure, move, padding
from sinapsa.selforganizing import checks
from sinapsa.selforganizing.presentation import presentations

RULES = ("lvq1", "olvq1", "lvq2", "lvq2.1", "lvq3", "glvq", "grlvq")
LVQ1, OLVQ1, LVQ2, LVQ21, LVQ3, GLVQ, GRLVQ = range(7)
_FIRST_RATES = (0.03, 0.3, 0.02, 0.02, 0.02, 0.3, 0.3)
# Generalised LVQ descends the logistic function of this multiple of its margin.
_STEEPNESS = 5.0
_RELEVANCE_RATE = 0.3


@inline
def _window_step(
    packs: Array, owners: Indices, squares: Array, X: Array, row: int, code: int, rate: float, rule: Any
) -> None:
    kind, ratio, epsilon = rule
    first = least(squares)
    near, squares[first] = squares[first], np.inf
    second = least(squares)
    first_right, second_right = owners[first] == code, owners[second] == code
    if first_right and second_right:
        rate *= epsilon if kind == LVQ3 else 0.0
    elif not (second_right or (first_right and kind != LVQ2)) or near <= ratio**2 * squares[second]:
        rate = 0.0
    if rate:
        move(packs, first, X, row, rate if first_right else -rate)
        move(packs, second, X, row, rate if second_right else -rate)


@compiled
def _kohonen_steps(
    packs: Array,
    handicap: Array,
    owners: Indices,
    X: Array,
    codes: Indices,
    order: Indices,
    rates: Array,
    own_rates: Array,
    rule: tuple[int, float, float],
) -> None:
    squares = np.empty(len(handicap))
    for step in range(len(order)):
        row, rate = order[step], rates[step]
        measure(packs, X, row, handicap, squares, handicap, False)
        if rule[0] > OLVQ1:
            _window_step(packs, owners, squares, X, row, codes[row], rate, rule)
            continue
        winner = least(squares)
        sign = 1.0 if owners[winner] == codes[row] else -1.0
        if rule[0] == OLVQ1:
            # Every row so far keeps an equal say. The rate may not outgrow its first value.
            own_rates[winner] = min(own_rates[winner] / (1 + sign * own_rates[winner] + 1e-300), rate)
            rate = own_rates[winner]
        move(packs, winner, X, row, sign * rate)


@compiled
def _generalized_steps(
    packs: Array,
    handicap: Array,
    starts: Indices,
    X: Array,
    codes: Indices,
    order: Indices,
    rates: Array,
    relevance: Array,
    relevance_rate: float,
) -> None:
    inputs, squares = X.shape[1], np.empty(len(handicap))
    for step in range(len(order)):
        row = order[step]
        measure(packs, X, row, handicap, squares, relevance, True)
        right, near = starts[codes[row]], np.inf
        for unit in range(starts[codes[row]], starts[codes[row] + 1]):
            right, near = (unit, squares[unit]) if squares[unit] < near else (right, near)
            squares[unit] = np.inf
        wrong = least(squares)
        far, both = squares[wrong], near + squares[wrong]
        if not 1e-300 < both < np.inf:
            continue
        near, far = near / both, far / both
        odds = np.exp(_STEEPNESS * (near - far))
        rate = rates[step] * 4 * odds / (1 + odds) ** 2
        if relevance_rate:
            total = 0.0
            for k in range(inputs):
                to_right = X[row, k] - packs[right // LANES, k, right % LANES]
                to_wrong = X[row, k] - packs[wrong // LANES, k, wrong % LANES]
                # The margin's slope along log(relevance), at most 1/4 in size.
                slope = relevance[k] * (far * to_right**2 - near * to_wrong**2) / both
                relevance[k] *= 1 - rate * relevance_rate * slope
                total += relevance[k]
            for k in range(inputs):
                relevance[k] /= total
        move(packs, right, X, row, rate * far)
        move(packs, wrong, X, row, -rate * near)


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
        """The prototypes and the relevances. `owners`, the prototypes' classes, ascend and miss no class."""
        units, inputs = weights.shape
        packs, handicap, relevance = simd.packed(weights), padding(units), np.full(inputs, 1 / inputs)
        starts = np.searchsorted(owners, np.arange(codes.max() + 2))
        own_rates = np.full(units, self.rates[0])
        rule = self.kind, (1 - self.window) / (1 + self.window), self.epsilon
        # Relevances learn from every row, and a prototype only from its own few.
        relevance_rate = min(1.0, _RELEVANCE_RATE * inputs / units) * (self.kind == GRLVQ)
        for order, done in presentations(len(X), epochs, rng, weights.size):
            run = X, codes, order, checks.decayed(self.rates, done)
            if self.kind >= GLVQ:
                _generalized_steps(packs, handicap, starts, *run, relevance, relevance_rate)
            else:
                _kohonen_steps(packs, handicap, owners, *run, own_rates, rule)
            if not np.abs(packs).max() < 1e3 * checks.LARGEST_VALUE:
                raise ValueError(
                    f"The prototypes of {RULES[self.kind]} flew apart; lower learning_rate, or use rule='glvq'."
                )
        return np.ascontiguousarray(simd.unpacked(packs, units)), relevance
