"""What counts as best: the objectives, their directions and the constraints."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np

from sinapsa.compute.arrays import Array, Indices

MOST_OBJECTIVES = 3
Key = int | str


@dataclass(frozen=True, eq=False)
class Goal:
    """Outputs go by position or name until `resolved`, and by position after."""

    objectives: tuple[Any, ...]
    maximized: tuple[Any, ...]
    constraints: dict[Any, tuple[float, float]]
    """An open end is infinite."""

    @classmethod
    def read(cls, objectives: Any, constraints: Any, maximize: Any) -> "Goal":
        keys = _keys("objectives", 0 if objectives is None else objectives)
        if not 1 <= len(keys) <= MOST_OBJECTIVES:
            raise ValueError(
                f"objectives must name 1 to {MOST_OBJECTIVES} outputs, not {len(keys)}; "
                "turn any others into constraints."
            )
        if constraints is not None and not isinstance(constraints, Mapping):
            raise ValueError(
                f"constraints must map outputs to (low, high), as in {{1: (None, 4)}}; got {constraints!r}."
            )
        given = dict(constraints or {})
        limits = {key: _limits(key, given[key]) for key in _keys("constraints", list(given))}
        every = isinstance(maximize, bool | np.bool_)
        goal = cls(keys, keys * bool(maximize) if every else _keys("maximize", maximize), limits)
        # Where names and positions are mixed, it takes an answer to tell which are the same.
        if len({type(key) for key in (*keys, *goal.maximized)}) == 1:
            goal._check()
        return goal

    def _check(self) -> None:
        if len(set(self.objectives)) < len(self.objectives):
            raise ValueError(f"objectives lists an output twice: {list(self.objectives)}.")
        if strays := [key for key in self.maximized if key not in self.objectives]:
            raise ValueError(
                f"maximize lists {strays[0]!r}, which is not among the objectives {list(self.objectives)}."
            )

    def resolved(self, names: Sequence[str] | None, count: int) -> "Goal":
        def position(key: Key) -> int:
            if isinstance(key, int) and key < count:
                return key
            if names and key in names:
                return names.index(key)
            if names or isinstance(key, int):
                raise ValueError(
                    f"There is no output {key!r}; the outputs are {list(names or range(count))}."
                )
            raise ValueError(
                f"There is no output {key!r}, as the outputs have no names. "
                "Return a dictionary, or list the names in `outputs`."
            )

        limits = {position(key): ends for key, ends in self.constraints.items()}
        if len(limits) < len(self.constraints):
            raise ValueError(f"constraints lists an output twice: {list(self.constraints)}.")
        goal = Goal(tuple(map(position, self.objectives)), tuple(map(position, self.maximized)), limits)
        goal._check()
        return goal

    @property
    def signs(self) -> Array:
        return np.array([-1.0 if key in self.maximized else 1.0 for key in self.objectives])

    @property
    def limits(self) -> Array:
        """Low and high, (constraints, 2)."""
        return np.reshape(list(self.constraints.values()), (-1, 2))

    def columns(self, y: Array) -> Array:
        """The objectives, signed so that less is better, and then the constrained outputs."""
        return np.hstack([y[:, list(self.objectives)] * self.signs, y[:, list(self.constraints)]])

    def excess(self, columns: Array) -> Array:
        """How far each constrained output lies beyond its limits."""
        values, (low, high) = columns[:, len(self.objectives) :], self.limits.T
        return np.maximum(np.maximum(low - values, values - high), 0)

    def front(self, columns: Array) -> Indices:
        """The feasible rows that no other betters, by their first objective. Ties go to the earlier row."""
        rows = np.flatnonzero(~self.excess(columns).any(axis=1))
        return rows[nondominated(columns[rows, : len(self.objectives)])]


def nondominated(costs: Array) -> Indices:
    left, kept = np.lexsort(costs.T[::-1]), []
    while len(left):
        kept.append(left[0])
        left = left[(costs[left] < costs[left[0]]).any(axis=1)]
    return np.array(kept, np.intp)


def _keys(argument: str, given: Any) -> tuple[Key, ...]:
    keys = list(given) if isinstance(given, list | tuple | range | np.ndarray) else [given]
    for key in keys:
        if isinstance(key, bool) or not (
            isinstance(key, str) or (isinstance(key, Integral) and int(key) >= 0)
        ):
            raise ValueError(f"{argument} takes outputs by name, or by position from 0; got {key!r}.")
    return tuple(str(key) if isinstance(key, str) else int(key) for key in keys)


def _limits(key: Key, ends: Any) -> tuple[float, float]:
    try:
        low, high = [ends] if isinstance(ends, str) else ends
        low, high = -np.inf if low is None else float(low), np.inf if high is None else float(high)
    except (TypeError, ValueError):
        raise ValueError(
            f"The constraint on output {key!r} must be (low, high), with None for an open end; got {ends!r}."
        ) from None
    if not low < high:
        raise ValueError(
            f"The constraint on output {key!r} needs low under high; got {low} and {high}. "
            "For an equality, give a narrow range."
        )
    if np.isinf([low, high]).all():
        raise ValueError(f"The constraint on output {key!r} is open at both ends.")
    return low, high
