"""Preconditioned conjugate gradients on several right sides at once."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from sinapsa.compute.arrays import Array, Indices

Show = Callable[[float], None]
MOST_ITERATIONS = 400
# So many iterations without halving the residual count as a stall.
PATIENCE = 50


@dataclass(frozen=True, eq=False)
class Iterate:
    solution: Array
    residual: Array
    iterations: int
    converged: bool


def conjugate_gradients(
    multiply: Callable[[Array, Indices], Array],
    precondition: Callable[[Array], Array],
    right: Array,
    excess: Callable[[Array, Array, Indices], Array],
    show: Show,
    limit: int = MOST_ITERATIONS,
    patience: int = PATIENCE,
) -> Iterate:
    """Iterate from zero until `excess(residual, energy, columns)` is at most 1 in every column.

    `energy` is residual' M residual. Columns drop out as they converge, so the callbacks are told which
    ones they get. If some never do, each column's best iterate is returned.
    """
    columns = np.arange(right.shape[1])
    best, best_residual, best_excess = np.zeros_like(right), right.copy(), np.full(len(columns), np.inf)
    solution, residual, direction, energy = best.copy(), right.copy(), best.copy(), np.ones(len(columns))
    iterations, mark, marked_at, first = 0, np.inf, 0, 1.0
    while True:
        step = precondition(residual)
        energy, previous = np.einsum("ij,ij->j", residual, step), energy
        current = excess(residual, energy, columns)
        better = current < best_excess[columns]
        best[:, columns[better]], best_residual[:, columns[better]] = solution[:, better], residual[:, better]
        best_excess[columns[better]] = current[better]

        worst = float(best_excess.max(initial=0))
        first = max(first, worst)
        show(1 - np.log(max(worst, 1)) / np.log(first + 1))
        if worst < mark / 2:
            mark, marked_at = worst, iterations
        going = (current > 1) & (energy > 0)
        if not going.any() or iterations >= limit or iterations - marked_at >= patience:
            return Iterate(best, best_residual, iterations, worst <= 1)

        direction = step + energy / previous * direction
        if not going.all():
            solution, residual, direction = (array[:, going] for array in (solution, residual, direction))
            columns, energy = columns[going], energy[going]
        image = multiply(direction, columns)
        length = energy / np.einsum("ij,ij->j", direction, image)
        solution, residual = solution + length * direction, residual - length * image
        iterations += 1
