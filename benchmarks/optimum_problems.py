"""Problems for `minimize`. Each function gives its objectives first, then constraints that must be <= 0."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

# Odd and even functions alternate within each of BBOB's five groups.
BBOB_TUNING, BBOB_HELD_OUT = range(1, 25, 2), range(2, 25, 2)


class Problem(NamedTuple):
    function: Callable
    bounds: list
    budget: int
    best: float = np.nan
    constraints: int = 0
    reference: tuple[float, ...] = ()
    """The corner of the hypervolume, if there are several objectives."""
    enough: float = -np.inf
    """A feasible value at which a peer may stop, to save time."""


def bbob(number, inputs, instance):
    import ioh

    function = ioh.get_problem(number, instance, inputs)
    return Problem(lambda x: [function(list(x))], [(-5.0, 5.0)] * inputs, 15 * inputs, function.optimum.y)


def spring(x):
    wire, coil, turns = x
    shear = (4 * coil**2 - wire * coil) / (12566 * (coil * wire**3 - wire**4)) + 1 / (5108 * wire**2)
    return [
        (turns + 2) * coil * wire**2,
        1 - coil**3 * turns / (71785 * wire**4),
        shear - 1,
        1 - 140.45 * wire / (coil**2 * turns),
        (wire + coil) / 1.5 - 1,
    ]


def pressure_vessel(x):
    shell, head, radius, length = 0.0625 * x[0], 0.0625 * x[1], x[2], x[3]
    cost = 0.6224 * shell * radius * length + 1.7781 * head * radius**2
    cost += 3.1661 * shell**2 * length + 19.84 * shell**2 * radius
    volume = np.pi * radius**2 * (length + 4 / 3 * radius)
    return [cost, 0.0193 * radius - shell, 0.00954 * radius - head, 1296000 - volume]


def welded_beam(x):
    weld, length, height, width = x
    load, span, young, rigidity = 6000, 14, 30e6, 12e6
    arm = np.hypot(length / 2, (weld + height) / 2)
    inertia = 2 * 2**0.5 * weld * length * (length**2 / 12 + ((weld + height) / 2) ** 2)
    direct, twist = load / (2**0.5 * weld * length), load * (span + length / 2) * arm / inertia
    buckling = 4.013 * young * height * width**3 / (6 * span**2)
    buckling *= 1 - height / (2 * span) * np.sqrt(young / (4 * rigidity))
    return [
        1.10471 * weld**2 * length + 0.04811 * height * width * (span + length),
        np.sqrt(direct**2 + direct * twist * length / arm + twist**2) - 13600,
        6 * load * span / (width * height**2) - 30000,
        weld - width,
        4 * load * span**3 / (young * height**3 * width) - 0.25,
        load - buckling,
    ]


def speed_reducer(x):
    face, module, teeth, first, second, small, large = x
    weight = 0.7854 * face * module**2 * (3.3333 * teeth**2 + 14.9334 * teeth - 43.0934)
    weight += 7.4777 * (small**3 + large**3) - 1.508 * face * (small**2 + large**2)
    ratios = [
        27 / (face * module**2 * teeth),
        397.5 / (face * module**2 * teeth**2),
        1.93 * first**3 / (module * teeth * small**4),
        1.93 * second**3 / (module * teeth * large**4),
        np.sqrt((745 * first / (module * teeth)) ** 2 + 16.9e6) / (110 * small**3),
        np.sqrt((745 * second / (module * teeth)) ** 2 + 157.5e6) / (85 * large**3),
        module * teeth / 40,
        5 * module / face,
        face / (12 * module),
        (1.5 * small + 1.9) / first,
        (1.1 * large + 1.9) / second,
    ]
    return [weight + 0.7854 * (first * small**2 + second * large**2), *(ratio - 1 for ratio in ratios)]


def truss(x):
    outer, inner = x
    stiffness = 2**0.5 * outer**2 + 2 * outer * inner
    stresses = (2**0.5 * outer + inner) / stiffness, inner / stiffness, 1 / (outer + 2**0.5 * inner)
    return [100 * (2 * 2**0.5 * outer + inner), *(2 * stress - 2 for stress in stresses)]


def concrete_beam(x):
    area, depth, width = float(x[0]), x[1], x[2]
    return [
        29.4 * area + 0.6 * depth * width,
        depth / width - 4,
        180 + 7.375 * area**2 / width - area * depth,
    ]


def _design(function, bounds, best, constraints):
    return Problem(function, bounds, 100, best, constraints, enough=1.01 * best)


_BARS = ["6", "6.16", "6.32", "6.6", "7", "7.11", "7.2", "7.8", "7.9", "8", "8.4"]
_SHAFTS = [(7.3, 8.3), (7.3, 8.3), (2.9, 3.9), (5.0, 5.5)]
DESIGNS = {
    "spring": _design(spring, [(0.05, 2.0), (0.25, 1.3), (2.0, 15.0)], 0.012665, 4),
    "pressure vessel": _design(pressure_vessel, [(1, 99, "int")] * 2 + [(10.0, 200.0)] * 2, 6059.714, 3),
    "welded beam": _design(welded_beam, [(0.1, 2.0), (0.1, 10.0), (0.1, 10.0), (0.1, 2.0)], 1.724852, 5),
    "speed reducer": _design(
        speed_reducer, [(2.6, 3.6), (0.7, 0.8), (17, 28, "int"), *_SHAFTS], 2994.471, 11
    ),
    "three-bar truss": _design(truss, [(0.001, 1.0)] * 2, 263.8958, 3),
    "concrete beam": _design(concrete_beam, [_BARS, (28, 40, "int"), (5.0, 10.0)], 359.208, 2),
}


def _zdt(shape):
    def function(x):
        g = 1 + 9 * np.mean(x[1:])
        return [x[0], g * shape(x[0], x[0] / g)]

    return function


def branin_currin(x):
    u, v = 15 * x[0] - 5, 15 * x[1]
    branin = (v - 5.1 * (u / 2 / np.pi) ** 2 + 5 * u / np.pi - 6) ** 2 + 10 * (1 - 1 / 8 / np.pi) * np.cos(u)
    ratio = np.polyval([2300, 1900, 2092, 60], x[0]) / np.polyval([100, 500, 4, 20], x[0])
    return [branin + 10, (1 - np.exp(-0.5 / max(x[1], 1e-12))) * ratio]


def dtlz2(x):
    radius = 1 + np.sum((np.array(x[1:]) - 0.5) ** 2)
    return [radius * np.cos(np.pi / 2 * x[0]), radius * np.sin(np.pi / 2 * x[0])]


def fonseca(x):
    return [1 - np.exp(-np.sum((np.array(x) + sign / len(x) ** 0.5) ** 2)) for sign in (-1, 1)]


def four_bars(x):
    volume = 200 * (2 * x[0] + 2**0.5 * x[1] + x[2] ** 0.5 + x[3])
    return [volume, 0.02 * (1 / x[0] + 2**0.5 / x[1] - 2**0.5 / x[2] + 1 / x[3])]


def _front(function, bounds, *reference):
    return Problem(function, bounds, 60, reference=reference)


_UNIT = [(0.0, 1.0)]
FRONTS = {
    "Branin and Currin": _front(branin_currin, _UNIT * 2, 18, 6),
    "ZDT1": _front(_zdt(lambda x, r: 1 - r**0.5), _UNIT * 4, 1.1, 1.1),
    "ZDT3": _front(_zdt(lambda x, r: 1 - r**0.5 - r * np.sin(10 * np.pi * x)), _UNIT * 4, 1.1, 1.1),
    "DTLZ2": _front(dtlz2, _UNIT * 5, 1.1, 1.1),
    "Fonseca and Fleming": _front(fonseca, [(-2.0, 2.0)] * 3, 1.1, 1.1),
    "four-bar truss": _front(four_bars, [(1.0, 3.0), (2**0.5, 3.0), (2**0.5, 3.0), (1.0, 3.0)], 3000, 0.045),
}
