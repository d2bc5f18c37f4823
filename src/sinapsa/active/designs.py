"""Points in the unit box that do not depend on the function."""

from collections.abc import Iterator
from itertools import chain, islice, product
from math import prod

import numpy as np
from scipy.stats import qmc

from sinapsa.compute.arrays import Array

DESIGNS = ("active", "sobol", "random", "grid")


def opening_size(inputs: int) -> int:
    """How many points fill the box before any model is trusted to steer."""
    return 12 + 4 * inputs


def design_points(design: str, inputs: int, budget: int | None, seed: int) -> Iterator[Array]:
    """Endless, except for the grid. For the active design these are its opening."""
    rng = np.random.default_rng(seed)
    if design == "random":
        return (rng.random(inputs) for _ in iter(int, 1))
    if design == "grid":
        if budget is None:
            raise ValueError("A grid needs a budget, to choose its spacing.")
        return _grid(inputs, budget)
    points = _sobol(inputs, rng)
    if design == "sobol" or inputs > 2:
        return points
    # With few inputs the corners are cheap, and leave nothing to extrapolate.
    return chain(islice(points, opening_size(inputs) - 2**inputs), _grid(inputs, 2**inputs), points)


def _sobol(inputs: int, rng: np.random.Generator) -> Iterator[Array]:
    engine = qmc.Sobol(inputs, rng=rng)
    while True:
        yield from engine.random(64)


def _grid(inputs: int, budget: int) -> Iterator[Array]:
    """The finest full grid within the budget whose axes differ by at most one level."""
    if budget < 2**inputs:
        raise ValueError(f"A grid in {inputs} inputs needs a budget of at least {2**inputs:,}.")
    levels = [int(budget ** (1 / inputs) + 1e-9)] * inputs
    for k in range(inputs):
        if prod(levels) // levels[k] * (levels[k] + 1) <= budget:
            levels[k] += 1
    return map(np.array, product(*(np.linspace(0, 1, count) for count in levels)))
