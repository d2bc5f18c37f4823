"""Four test functions: where polynomials diverge, where they excel, a corner, and a surface."""

from collections.abc import Callable
from math import exp, pi, sin

from sinapsa.compute.arrays import Array


def franke(point: Array) -> float:
    x, y = 9 * point
    return (
        0.75 * exp(-((x - 2) ** 2 + (y - 2) ** 2) / 4)
        + 0.75 * exp(-((x + 1) ** 2) / 49 - (y + 1) / 10)
        + 0.5 * exp(-((x - 7) ** 2 + (y - 3) ** 2) / 4)
        - 0.2 * exp(-((x - 4) ** 2) - (y - 7) ** 2)
    )


EXAMPLES: dict[str, tuple[Callable[[Array], float], list[tuple[float, float]]]] = {
    "runge": (lambda x: 1 / (1 + 25 * x[0] ** 2), [(-1, 1)]),
    "sine": (lambda x: sin(2 * pi * x[0]), [(0, 1)]),
    "kink": (lambda x: abs(x[0] - 0.5), [(0, 1)]),
    "franke": (franke, [(0, 1), (0, 1)]),
}
