"""A regular grid over some of a model's inputs, with the others held still."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from sinapsa.frames.inputs import Input, spans
from sinapsa.frames.table import Table, find_name, listed
from sinapsa.frames.values import date_text
from sinapsa.tables.model import TableModel

BLOCK = 2**15


@dataclass(frozen=True)
class Axis:
    source: Input
    position: int  # in the estimator's matrix
    low: float
    high: float
    log: bool


@dataclass(frozen=True)
class Grid:
    axes: list[Axis]
    shape: tuple[int, ...]
    base: np.ndarray  # one row of the estimator's matrix, which the axes vary
    held: dict[str, str]  # the other inputs' values, as text

    def ticks(self) -> list[np.ndarray]:
        return [
            (np.geomspace if axis.log else np.linspace)(axis.low, axis.high, n)
            for axis, n in zip(self.axes, self.shape, strict=True)
        ]

    def leaves(self, bounds: np.ndarray) -> bool:
        """Whether any point lies outside these (low, high) pairs."""
        corners = np.tile(self.base, (2, 1))
        for axis in self.axes:
            corners[:, axis.position] = axis.low, axis.high
        return bool((np.clip(corners, *bounds.T) != corners).any())

    def blocks(self) -> Iterator[np.ndarray]:
        """The points, a block at a time. The last axis changes fastest."""
        ticks, total = self.ticks(), math.prod(self.shape)
        for start in range(0, total, BLOCK):
            indices = np.unravel_index(np.arange(start, min(start + BLOCK, total)), self.shape)
            points = np.tile(self.base, (len(indices[0]), 1))
            for axis, values, index in zip(self.axes, ticks, indices, strict=True):
                points[:, axis.position] = values[index]
            yield points


def plan_grid(
    model: TableModel, axes: Sequence[str], held: Sequence[str], sizes: Sequence[int], most_axes: int
) -> Grid:
    """`axes` are NAME[=LOW:HIGH[:log]] and `held` are NAME=VALUE. `sizes` may be empty, or one for all."""
    places = spans(model.inputs)
    base = np.array(model.estimator.typical_, dtype=float)
    for source, place in zip(model.inputs, places, strict=True):
        if source.categories:
            base[place] = source.of_labels(source.commonest(1))[0]
    fixed = [_setting(model, text) for text in held]
    for i, value in fixed:
        base[places[i]] = _parse(model.inputs[i], value, "--at NAME=VALUE")

    varied = [_setting(model, text) for text in axes] or _default_axes(model, base, dict(fixed), most_axes)
    named = [i for i, _ in varied + fixed]
    if twice := [model.inputs[i].name for i in named if named.count(i) > 1]:
        raise ValueError(f"{twice[0]!r} is named twice in --axis and --at")
    if not 1 <= len(varied) <= most_axes:
        raise ValueError(f"this output takes 1 to {most_axes} axes of numbers or dates, not {len(varied)}")
    if len(sizes) not in (0, 1, len(varied)):
        raise ValueError(f"--size has {len(sizes)} numbers; give one, or one for each of {len(varied)} axes")
    shape = tuple(sizes or [200 if len(varied) < 3 else 50]) * (1 if len(sizes) > 1 else len(varied))
    others = {
        source.name: value_text(source, base[place])
        for i, (source, place) in enumerate(zip(model.inputs, places, strict=True))
        if i not in dict(varied)
    }
    return Grid([_axis(model, i, places[i].start, limits) for i, limits in varied], shape, base, others)


def value_text(source: Input, encoded: np.ndarray | list[float]) -> str:
    if source.categories:
        return source.label(encoded)
    return date_text(encoded[0]) if source.kind == "date" else f"{encoded[0]:.7g}"


def _setting(model: TableModel, text: str) -> tuple[int, str]:
    names = list(model.feature_names_in_)
    name, value = text.rsplit("=", 1) if "=" in text and text not in names else (text, "")
    return find_name(name, names, "the model"), value


def _parse(source: Input, text: str, form: str) -> np.ndarray:
    """A value from the command line, read as a cell of its column would be."""
    try:
        value = source.encode(Table(form, pd.DataFrame([[text]]), None), 0)[0][0]
    except ValueError:
        value = np.array([np.nan])
    if np.isnan(value[0]):
        kinds = {"number": "a number", "date": "a date such as 2024-01-31"}
        expected = kinds.get(source.kind) or f"one of {listed(source.categories, 12)}"
        raise ValueError(f"in {form}, {source.name!r} takes {expected}, not {text!r}")
    return value


def _default_axes(
    model: TableModel, base: np.ndarray, fixed: dict[int, str], most_axes: int
) -> list[tuple[int, str]]:
    """All inputs that can vary if they are few enough, else the two that matter most."""
    starts = [place.start for place in spans(model.inputs)]
    ranges = np.diff(model.estimator.bounds_)[starts, 0]
    free = [
        i for i, source in enumerate(model.inputs) if not source.categories and i not in fixed and ranges[i]
    ]
    if len(free) > most_axes:
        relevance = getattr(model.estimator, "relevance_", None)
        effects = {
            i: _swing(model.estimator, base, starts[i]) if relevance is None else relevance[starts[i]]
            for i in free
        }
        free = sorted(sorted(free, key=lambda i: -effects[i])[:2])
    return [(i, "") for i in free]


def _swing(estimator: Any, base: np.ndarray, position: int) -> float:
    """How much the answers vary along one input, for a model that does not rank its inputs itself."""
    points = np.tile(base, (25, 1))
    low, high = estimator.bounds_[position]
    points[:, position] = np.linspace(low, high, len(points))
    answers = getattr(estimator, "predict_proba", estimator.predict)(points)
    spreads = np.array(estimator.report_.get("target_std", 1.0))
    return float(np.sum(answers.std(axis=0) / np.where(spreads > 0, spreads, 1.0)))


def _axis(model: TableModel, index: int, position: int, limits: str) -> Axis:
    source, form = model.inputs[index], "--axis NAME=LOW:HIGH"
    if source.categories:
        raise ValueError(f"{source.name!r} is a category, so it cannot be an axis; choose a label with --at")
    log, limits = limits.endswith(":log"), limits.removesuffix(":log")
    if limits and limits.count(":") != 1:
        raise ValueError(f"{limits!r} is not a range; write {form}")
    low, high = (
        float(_parse(source, text, form)[0] if text else bound)
        for text, bound in zip((limits or ":").split(":"), model.estimator.bounds_[position], strict=True)
    )
    if not 0 < high - low < math.inf:
        raise ValueError(f"the range of {source.name!r} must rise, but is {low:g} to {high:g}; write {form}")
    if log and (low <= 0 or source.kind == "date"):
        raise ValueError(
            f"a logarithmic axis needs positive numbers, which {source.name!r} does not have here"
        )
    return Axis(source, position, low, high, log)
