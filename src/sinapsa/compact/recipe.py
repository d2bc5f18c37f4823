"""The estimator's arguments, checked, and the steps of a fit that they decide."""

from dataclasses import dataclass, replace
from numbers import Integral, Real
from typing import Any

import numpy as np

from sinapsa.compact.network import CompactNetwork, HiddenLayer
from sinapsa.compact.output import Rows, gradient_descent, least_squares
from sinapsa.compact.placement import clustered, grown
from sinapsa.compact.training import MOST_MIXED_INPUTS, PARTS, Trainer, widened
from sinapsa.compute.arrays import Array
from sinapsa.compute.memory import require_memory

# The hidden layer learns from this many rows for each centre; the output weights learn from all.
_ROWS_PER_CENTER, _LEAST_TRAINING_ROWS = 100, 4000
_DEFAULT_EPOCHS = 50_000


def training_rows(size: int) -> int:
    return max(_LEAST_TRAINING_ROWS, _ROWS_PER_CENTER * size)


@dataclass(frozen=True, eq=False)
class Recipe:
    """In standardised units. None leaves a choice to the data."""

    centers: int | None
    max_centers: int
    radius: float | None
    greedy: bool
    goal: Array | None
    metric: Array
    same_width: bool
    normalize: bool
    parts: frozenset[str]
    ridge: float | None
    solver: str
    max_iter: int | None
    seed: int

    @property
    def searches(self) -> bool:
        """Whether held-out rows choose the number of centres."""
        return self.centers is None and self.radius is None and not (self.greedy and self.goal is not None)

    def trainer(self, rows: Rows, size: int) -> Trainer:
        sample = rows[: training_rows(size)]
        if self.greedy:
            layer = self._grow(rows, size)
        else:
            layer = clustered(sample, self.metric, size, self.radius, self.normalize, self.seed)
            if self.same_width:
                layer = replace(layer, widths=np.ones(len(layer)))
            else:
                layer = widened(layer, sample[: max(_LEAST_TRAINING_ROWS, 10 * size)], self.ridge)
        return Trainer(layer, rows[: training_rows(len(layer))], self.parts, self.ridge)

    def _grow(self, rows: Rows, size: int) -> HiddenLayer:
        for layer, errors in grown(rows, self.metric, self.same_width, self.normalize):
            if len(layer) >= size:
                break
            # Growth sees a sample of the rows, plain units and no ridge: the real network must pass too.
            if self.meets_goal(errors) and self.meets_goal(
                rows.rmse(least_squares(layer, rows, self.ridge or 0.0))
            ):
                break
        return layer

    def meets_goal(self, errors: Array) -> bool:
        return self.goal is not None and bool((errors <= self.goal).all())

    def solve(self, layer: HiddenLayer, rows: Rows, ridge: float) -> tuple[CompactNetwork, int, str]:
        """The network, the epochs of descent, and why descent stopped."""
        if self.solver == "least_squares":
            return least_squares(layer, rows, ridge), 0, ""
        goal = np.zeros(1) if self.goal is None else self.goal
        return gradient_descent(layer, rows, ridge, goal, self.max_iter or _DEFAULT_EPOCHS)


def read_recipe(given: dict[str, Any], input_scales: Array, target_scales: Array, seed: int) -> Recipe:
    centers, max_iter = (
        _number(given, "centers", Integral, "auto"),
        _number(given, "max_iter", Integral, None),
    )
    max_centers, radius = _number(given, "max_centers", Integral), _number(given, "radius", Real, None)
    ridge = _number(given, "smoothing", Real, "auto", zero=True)
    goal = _each(given, "goal", None, len(target_scales), "output", zero=True)
    width = _each(given, "width", "auto", len(input_scales), "input")
    for name in "greedy", "normalize":
        if not isinstance(given[name], bool | np.bool_):
            raise ValueError(f"{name} must be True or False; got {given[name]!r}.")
    greedy, solver = bool(given["greedy"]), given["solver"]
    if solver not in ("least_squares", "gradient_descent"):
        raise ValueError(f"solver must be 'least_squares' or 'gradient_descent'; got {solver!r}.")
    if radius is not None and (greedy or centers is not None):
        raise ValueError("radius lets clustering find the centres; leave out centers and greedy, or radius.")
    by_hand = greedy or width is not None or solver == "gradient_descent"
    parts = _parts(given["train"], () if by_hand else PARTS)
    if greedy and goal is not None and ridge is None:
        ridge = 0.0  # a ridge would hold the error above a tight goal

    metric = np.ones(len(input_scales)) if width is None else input_scales / width
    if "norm" in parts and len(metric) <= MOST_MIXED_INPUTS:
        metric = np.diag(metric)
    return Recipe(
        centers,
        max_centers,
        radius,
        greedy,
        None if goal is None else goal / target_scales,
        metric,
        width is not None,
        bool(given["normalize"]),
        parts,
        ridge,
        solver,
        max_iter,
        seed,
    )


def check_size(size: int, outputs: int) -> None:
    require_memory(
        400.0 * (size + outputs) ** 2,
        f"A compact network of {size:,} centres and {outputs:,} outputs",
        "Ask for fewer centres, or use RBFRegressor.",
    )


def _is(value: Any, word: str | None) -> bool:
    return isinstance(value, str | None) and value == word


def _number(given: dict[str, Any], name: str, kind: type, *words: str | None, zero: bool = False) -> Any:
    value: Any = given[name]
    if any(_is(value, word) for word in words):
        return None
    if not isinstance(value, kind) or not 0 <= given[name] < np.inf or (value == 0 and not zero):
        noun = f"a {'non-negative' if zero else 'positive'} {'whole ' * (kind is Integral)}number"
        raise ValueError(f"{name} must be {' or '.join([*map(repr, words), noun])}; got {value!r}.")
    return (int if kind is Integral else float)(given[name])


def _each(
    given: dict[str, Any], name: str, word: str | None, count: int, item: str, zero: bool = False
) -> Array | None:
    if _is(given[name], word):
        return None
    values = np.atleast_1d(np.asarray(given[name], dtype=object))
    if values.shape not in ((1,), (count,)):
        raise ValueError(f"{name} takes one number, or {count}: one for each {item}; got {given[name]!r}.")
    return np.array([_number({name: value}, name, Real, zero=zero) for value in values])


def _parts(train: Any, automatic: tuple[str, ...]) -> frozenset[str]:
    if _is(train, "auto"):
        return frozenset(automatic)
    if isinstance(train, bool | np.bool_):
        return frozenset(PARTS if train else ())
    names = list(train) if isinstance(train, list | tuple | set) else [train]
    if not all(isinstance(name, str) and name in PARTS for name in names):
        raise ValueError(f"train must be 'auto', True, False or some of {PARTS}; got {train!r}.")
    return frozenset(names)
