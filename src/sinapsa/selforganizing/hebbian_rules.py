"""Hebb's rule and its stable descendants, on arrays. Throughout, y = w . x."""

import numpy as np

from sinapsa.compute.arrays import Array, Indices
from sinapsa.compute.jit import compiled

RULES = ("sanger", "oja", "yuille", "subspace")
SANGER, OJA, YUILLE, SUBSPACE = range(4)
# Running means weigh step t as t**3, which forgets the random start yet averages most of the noise away.
_RECENCY = 4.0
_GAIN = 2.0


@compiled
def dot(left: Array, right: Array) -> float:
    """In four interleaved sums, since one would wait on each addition."""
    a = b = c = d = 0.0
    whole = len(left) - len(left) % 4
    for k in range(0, whole, 4):
        a, b = a + left[k] * right[k], b + left[k + 1] * right[k + 1]
        c, d = c + left[k + 2] * right[k + 2], d + left[k + 3] * right[k + 3]
    for k in range(whole, len(left)):
        a += left[k] * right[k]
    return a + b + c + d


@compiled
def _subtract(target: Array, factor: float, vector: Array) -> None:
    for k in range(len(target)):
        target[k] -= factor * vector[k]


@compiled
def principal_steps(
    weights: Array,
    average: Array,
    power: Array,
    X: Array,
    order: Indices,
    seen: int,
    kind: int,
    fixed_rate: float,
) -> None:
    """Without a `fixed_rate`, step t has rate 2 / (sqrt(t) rms(y |x|)), which no change of units alters.

    `average` follows the weights and `power` the mean of (y |x|)^2, both for each unit.
    """
    units, inputs = weights.shape
    rest, outputs = np.empty(inputs), np.empty(units)
    for step in range(len(order)):
        x, time = X[order[step]], seen + step + 1
        recent, energy = _RECENCY / (time + _RECENCY - 1), dot(x, x)
        for k in range(inputs):
            rest[k] = x[k]
        if kind == SUBSPACE:
            for unit in range(units):
                outputs[unit] = dot(weights[unit], x)
                _subtract(rest, outputs[unit], weights[unit])
        for unit in range(units):
            w = weights[unit]
            if kind != SUBSPACE:
                outputs[unit], energy = dot(w, x if kind == SANGER else rest), dot(rest, rest)
            y, length = outputs[unit], dot(w, w) + 1e-300 if kind == YUILLE else 1.0
            power[unit] += recent * (y * y / length * energy - power[unit])
            # The second term keeps one large row from overshooting.
            stiffness = max(energy, y * y / length) + (length if kind == YUILLE else 0.0)
            rate = fixed_rate or 1 / max(np.sqrt(time * power[unit]) / _GAIN, 2 * stiffness, 1e-300)
            for k in range(inputs):
                if kind == YUILLE:
                    change = y * rest[k] - length * w[k]
                    rest[k] -= y / length * w[k]
                else:
                    rest[k] -= 0.0 if kind == SUBSPACE else y * w[k]
                    change = y * rest[k]
                w[k] += rate * change
                average[unit, k] += recent * (w[k] - average[unit, k])


@compiled
def plain_steps(
    w: Array, X: Array, order: Indices, rate: float, terms: Array, low: float, high: float
) -> None:
    """y = a + w . x, then w += rate (x y + b x + c y + d), clipped. `terms` holds a, b, c and d."""
    for row in order:
        y = terms[0] + dot(w, X[row])
        for k in range(len(w)):
            w[k] = min(max(w[k] + rate * (X[row, k] * (y + terms[1]) + terms[2] * y + terms[3]), low), high)
