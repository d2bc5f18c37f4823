"""The learning vector quantization rules, on arrays."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from sinapsa import arguments
from sinapsa.compute import simd
from sinapsa.compute.arrays import Array, Indices
from sinapsa.compute.jit import compiled, inline
from sinapsa.compute.lanes import LANES
from sinapsa.compute.prototypes.steps import GROUP, borrowed, least, measure_group, move, padding, prefetch
from sinapsa.estimators import checks
from sinapsa.selforganizing import schedules
from sinapsa.selforganizing.presentation import presentations

RULES = ("lvq1", "olvq1", "lvq2", "lvq2.1", "lvq3", "glvq", "grlvq")
LVQ1, OLVQ1, LVQ2, LVQ21, LVQ3, GLVQ, GRLVQ = range(7)
_FIRST_RATES = (0.03, 0.3, 0.02, 0.02, 0.02, 0.3, 0.3)
# Generalised LVQ descends the logistic function of this multiple of its margin.
_STEEPNESS = 5.0


@inline
def _gather(X: Array, rows: Any, stretch: Array, group: Array, apart: Array) -> None:
    """Stretch four rows into `group`. `apart[j, i]` becomes their squared distance, for i > j."""
    ab = ac = ad = bc = bd = cd = 0.0
    for k in range(X.shape[1]):
        a, b = X[rows[0], k] * stretch[k], X[rows[1], k] * stretch[k]
        c, d = X[rows[2], k] * stretch[k], X[rows[3], k] * stretch[k]
        group[0, k], group[1, k], group[2, k], group[3, k] = a, b, c, d
        ab, ac, ad = ab + (a - b) ** 2, ac + (a - c) ** 2, ad + (a - d) ** 2
        bc, bd, cd = bc + (b - c) ** 2, bd + (b - d) ** 2, cd + (c - d) ** 2
    apart[0, 1], apart[0, 2], apart[0, 3], apart[1, 2], apart[1, 3], apart[2, 3] = ab, ac, ad, bc, bd, cd


@inline
def _mend(squares: Array, apart: Array, j: int, unit: int, rate: float, miss: float) -> None:
    """The later rows' distances from a prototype that moves for row j, by Stewart's theorem."""
    for i in range(j + 1, GROUP):
        squares[i, unit] = abs((1 - rate) * (squares[i, unit] - rate * miss) + rate * apart[j, i])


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
    apart: Array,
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
    group, apart, stretch, X = borrowed(group), borrowed(apart), borrowed(stretch), borrowed(X)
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
        _gather(X, rows, stretch, group, apart)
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
                _mend(squares, apart, j, first, rate * pull, near)
                move(packs, first, X, order[start + j], rate * pull)
            if second_pull:
                _mend(squares, apart, j, second, rate * second_pull, far)
                move(packs, second, X, order[start + j], rate * second_pull)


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
        kind = arguments.one_of("rule", name, RULES)
        first = _FIRST_RATES[kind]
        rates = schedules.schedule("learning_rate", learning_rate, (first, first / 30), 1.0)
        rates = (rates[0], rates[0]) if kind == OLVQ1 else rates
        return cls(
            kind, rates, arguments.number("window", window, 0, 1), arguments.number("epsilon", epsilon, 0, 1)
        )

    def default_steps(self, units: int) -> int:
        """Kohonen's advice: his window rules drift from the classes if they run long."""
        return units * (1000 if self.kind >= GLVQ else 200)

    def train(
        self,
        weights: Array,
        owners: Indices,
        X: Array,
        codes: Indices,
        epochs: int,
        rng: np.random.Generator,
        shares: Array | None = None,
    ) -> tuple[Array, Array]:
        """The prototypes and the relevances. `owners`, their classes, ascend and miss no class."""
        units, inputs = weights.shape
        packs, handicap, relevance = simd.packed(weights), padding(units), np.full(inputs, 1 / inputs)
        starts = np.searchsorted(owners, np.arange(codes.max() + 2))
        own_rates = np.full(units, self.rates[0])
        # Distances, the group's stretched rows, how far apart those are, and the stretch.
        scratch = (
            simd.aligned_zeros(GROUP, len(handicap)),
            np.empty((GROUP, inputs)),
            np.empty((GROUP, GROUP)),
            np.ones(inputs),
        )
        rule = self.kind, (1 - self.window) / (1 + self.window), self.epsilon
        # Relevances learn from every row, and a prototype only from its own few.
        relevance_rate = min(1.0, inputs / units) * (self.kind == GRLVQ)
        for order, done in presentations(len(X), epochs, rng, weights.size, shares):
            run = X, codes[order], order, schedules.decayed(self.rates, done)
            _steps(
                packs, handicap, *scratch, owners, starts, *run, own_rates, relevance, relevance_rate, rule
            )
            if not np.abs(packs).max() < 1e3 * checks.LARGEST_VALUE:
                raise ValueError(
                    f"The prototypes of {RULES[self.kind]} flew apart; lower learning_rate or use 'glvq'."
                )
        return np.ascontiguousarray(simd.unpacked(packs, units)), relevance / relevance.sum()
