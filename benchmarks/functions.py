"""Functions on the unit box for the sampling benchmarks. Each takes (points, inputs).

The sampler's rules and constants were chosen on `TUNING` alone.
"""

import numpy as np


def _distance(x, *center):
    return np.linalg.norm(x - np.array(center), axis=1)


def _bump(x, width, *center):
    return np.exp(-((_distance(x, *center) / width) ** 2))


def franke(x):
    u, v = 9 * x.T
    return (
        0.75 * np.exp(-((u - 2) ** 2 + (v - 2) ** 2) / 4)
        + 0.75 * np.exp(-((u + 1) ** 2) / 49 - (v + 1) / 10)
        + 0.5 * np.exp(-((u - 7) ** 2 + (v - 3) ** 2) / 4)
        - 0.2 * np.exp(-((u - 4) ** 2) - (v - 7) ** 2)
    )


def ishigami(x):
    a, b, c = np.pi * (2 * x.T - 1)
    return np.sin(a) * (1 + 0.1 * c**4) + 7 * np.sin(b) ** 2


def four_bumps(x):
    places = (0.1, 0.2, 0.25), (0.06, 0.75, 0.3), (0.15, 0.6, 0.8), (0.08, 0.15, 0.7)
    return sum((-1) ** k * _bump(x, *place) for k, place in enumerate(places))


# Name -> the number of inputs and the function.
TUNING = {
    "narrow peak": (1, lambda x: x[:, 0] + 1 / (1 + ((x[:, 0] - 0.43) / 0.005) ** 2)),
    "kink": (1, lambda x: np.abs(x[:, 0] - 0.37) + np.sin(4 * x[:, 0])),
    "pole near the end": (1, lambda x: 0.01 / (x[:, 0] + 0.01)),
    "Franke": (2, franke),
    "steep front": (2, lambda x: np.tanh(40 * (x[:, 1] - 0.3 - 0.45 * x[:, 0]))),
    "thin ring": (2, lambda x: x[:, 0] + np.exp(-(((_distance(x, 0.5, 0.5) - 0.35) / 0.03) ** 2))),
    "cone": (2, lambda x: _distance(x, 0.4, 0.55)),
    "peak": (3, lambda x: 1 / (1 + (_distance(x, 0.4, 0.6, 0.3) / 0.12) ** 2)),
    "plane front": (3, lambda x: np.tanh(10 * (x @ [0.7, 0.5, 0.5] - 0.8))),
    "broad peak": (6, lambda x: 1 / (1 + ((np.linspace(3, 1, 6) * (x - 0.4)) ** 2).sum(axis=1))),
    "wave": (6, lambda x: np.cos(1 + x @ np.linspace(2.5, 0.5, 6))),
}
HELD_OUT = {
    "chirp": (1, lambda x: np.sin(40 * x[:, 0] ** 3)),
    "front": (1, lambda x: np.arctan(200 * (x[:, 0] - 0.62)) + x[:, 0] ** 2),
    "three bumps": (1, lambda x: _bump(x, 0.02, 0.2) - _bump(x, 0.1, 0.5) + 0.5 * _bump(x, 0.01, 0.83)),
    "four bumps": (2, four_bumps),
    "curved ridge": (2, lambda x: 1 / (1 + ((x[:, 1] - 0.2 - 0.6 * x[:, 0] ** 2) / 0.05) ** 2)),
    "round front": (2, lambda x: np.arctan(50 * (_distance(x, -0.05, -0.05) - 0.7))),
    "pole near the edge": (2, lambda x: 0.05 / _distance(x, 1.05, 0.35)),
    "Ishigami": (3, ishigami),
    "cusp": (3, lambda x: np.exp(-3 * _distance(x, 0.55, 0.35, 0.6))),
    "corner peak": (6, lambda x: (1 + x @ np.linspace(0.1, 0.6, 6)) ** -7.0),
    "two bumps": (6, lambda x: _bump(x, 0.5, *[0.3] * 6) - 0.7 * _bump(x, 0.4, *[0.7, 0.4] * 3)),
}
