"""The one door to Dask: a table's chunks, and sums over them that are taken where the chunks lie.

A pass is one graph that holds all it needs, and adds in a fixed order. So Dask can redo the work of a lost
worker, and the result is the same to the last digit.
"""

import sys
import uuid
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np

from sinapsa.compute.arrays import Indices

_FAN_IN = 8


def dask_module(name: str) -> Any:
    try:
        return import_module(name)
    except ImportError as error:
        raise ImportError(f"This needs Dask ({error}). Install it: pip install 'sinapsa[dask]'") from error


def is_chunked(X: object) -> bool:
    return isinstance(X, Chunks) or type(X).__module__.partition(".")[0] == "dask"


def is_client(executor: object) -> bool:
    return isinstance(executor, getattr(sys.modules.get("distributed"), "Client", ()))


def by_rows(name: str, table: Any, dimensions: tuple[int, ...] = (2,)) -> Any:
    """A Dask array or frame whose chunks hold whole rows."""
    if not isinstance(ndim := getattr(table, "ndim", None), int) or ndim not in dimensions:
        found = f"it has {ndim}" if isinstance(ndim, int) else f"got a {type(table).__name__}"
        raise ValueError(
            f"{name} must be an array or a frame of {' or '.join(map(str, dimensions))} dimensions, "
            f"with a row for each observation; {found}."
        )
    if is_frame(table) or ndim == 1:
        return table
    if np.isnan(table.shape[1]):
        raise ValueError(f"The number of columns of {name} is unknown; call {name}.compute_chunk_sizes().")
    return table.rechunk({1: -1})


def is_frame(table: Any) -> bool:
    return hasattr(table, "map_partitions")


class Chunk(NamedTuple):
    rows: Indices
    """Each row's number in the whole table."""
    X: Any
    y: Any = None
    weights: Any = None

    def only(self, which: Any) -> "Chunk":
        return Chunk._make(None if part is None else part[which] for part in self)


@dataclass(frozen=True, eq=False)
class Chunks:
    """Chunks that are made anew on each pass, unless the user has persisted them."""

    graph: dict[Any, Any]
    sources: list[list[Any]]
    """For each chunk, what gives its X, y and weights."""
    sizes: list[int]
    columns: Any = None
    """The names of a frame's columns."""
    held: Any = None
    """The collections behind the graph. Dask frees persisted chunks once nothing refers to those."""
    steps: tuple[Callable[[Chunk], Chunk], ...] = ()

    @classmethod
    def of(cls, X: Any, y: Any = None, sample_weight: Any = None) -> "Chunks":
        """Rows are matched by position: y and the weights are cut where X is."""
        if isinstance(X, Chunks):
            return X
        given = {"X": by_rows("X", X)}
        for name, part, dimensions in ("y", y, (1, 2)), ("sample_weight", sample_weight, (1,)):
            if part is not None:
                given[name] = by_rows(name, part if is_chunked(part) else _spread(part), dimensions)
        graph, keys = _optimized(given)
        sizes = _sizes(given, graph, keys)
        for name, lengths in sizes.items():
            if sum(lengths) != sum(sizes["X"]):
                raise ValueError(f"X has {sum(sizes['X']):,} rows, but {name} has {sum(lengths):,}.")
        if not sum(sizes["X"]):
            raise ValueError("X has no rows.")
        filled = [size for size in sizes["X"] if size]
        parts = [
            _cut(keys[name], sizes[name], filled) if name in given else [None] * len(filled)
            for name in ("X", "y", "sample_weight")
        ]
        sources = list(map(list, zip(*parts, strict=True)))
        return cls(graph, sources, filled, getattr(X, "columns", None), given)

    @classmethod
    def read_by(cls, readers: Sequence[Callable[[], Any]], sizes: list[int]) -> "Chunks":
        """Each reader gives the X of one chunk."""
        task = dask_module("dask.task_spec").Task
        return cls({}, [[task(None, reader)] for reader in readers], sizes)

    def then(self, step: Callable[[Chunk], Chunk]) -> "Chunks":
        """With a step that checks or converts each chunk. It may leave rows out."""
        return replace(self, steps=(*self.steps, step))

    def total(
        self,
        function: Callable[..., Any],
        add: Callable[[Any, Any], Any] = np.add,
        each: dict[int, Any] | None = None,
    ) -> Any:
        """One pass: the sum of `function(chunk)`, or None if no chunk has rows left.

        With `each`, only the chunks that it numbers are read, and `function` also gets their entries.
        """
        spec, name = dask_module("dask.task_spec"), uuid.uuid4().hex
        # One node holds the function, so that its arrays go to each worker once.
        shared = f"model-{name}"
        graph = self.graph | {shared: spec.DataNode(shared, partial(_visit, self.steps, function))}
        level, starts = [], np.cumsum([0, *self.sizes]).tolist()
        for index in range(len(self.sizes)) if each is None else sorted(each):
            key, own = (f"chunk-{name}", index), () if each is None else (each[index],)
            span = range(starts[index], starts[index + 1])
            graph[key] = spec.Task(key, _call, spec.TaskRef(shared), span, own, *self.sources[index])
            level.append(key)
        while len(level) > 1:
            groups = [level[first : first + _FAN_IN] for first in range(0, len(level), _FAN_IN)]
            level = [(f"sum-{name}", len(graph) + index) for index in range(len(groups))]
            for key, group in zip(level, groups, strict=True):
                graph[key] = spec.Task(key, _add_up, add, *map(spec.TaskRef, group))
        return _compute(graph, level[0])


def _compute(graph: dict[Any, Any], key: Any) -> Any:
    return dask_module("dask.delayed").Delayed(key, graph).compute()


def _call(visit: Callable[..., Any], *arguments: Any) -> Any:
    return visit(*arguments)


def _visit(steps: Any, function: Callable[..., Any], span: range, own: tuple[Any, ...], *parts: Any) -> Any:
    if any(part is not None and np.shape(part)[0] != len(span) for part in parts):
        raise ValueError(
            f"The chunk from row {span.start:,} on should have {len(span):,} rows, and has not: the table "
            "changed during the fit, or its chunk sizes are declared wrongly."
        )
    chunk = Chunk(np.arange(span.start, span.stop), *parts)
    for step in steps:
        if not len((chunk := step(chunk)).rows):
            return None
    return function(chunk, *own)


def _add_up(add: Callable[[Any, Any], Any], *terms: Any) -> Any:
    present = [term for term in terms if term is not None]
    return reduce(add, present) if present else None


def _spread(values: Any) -> Any:
    """An array in memory, sent to the workers once. The scheduler keeps a copy in case one is lost."""
    values = np.asarray(values)
    if not values.ndim:
        return values
    return dask_module("dask.array").from_array(values, (2**17, *values.shape[1:]), name=False).persist()


def _optimized(given: dict[str, Any]) -> tuple[dict[Any, Any], dict[str, list[Any]]]:
    """One graph, and the keys of each part's chunks.

    Parts are optimised together, so that columns of one frame come from one reading and one shuffle.
    """
    dask = dask_module("dask")
    graph: dict[Any, Any] = {}
    keys: dict[str, Any] = {}
    if frames := {name: part for name, part in given.items() if is_frame(part)}:
        plan = dask.base.collections_to_expr(list(frames.values())).optimize()
        graph |= dict(plan.__dask_graph__())
        flat = [plan.__dask_keys__()] if len(frames) == 1 else plan.__dask_keys__()
        keys |= dict(zip(frames, flat, strict=True))
    if arrays := {name: part for name, part in given.items() if name not in frames}:
        for name, array in zip(arrays, dask.optimize(*arrays.values()), strict=True):
            graph |= dict(array.__dask_graph__())
            keys[name] = array.__dask_keys__()
    return graph, {name: list(dask.core.flatten(nested)) for name, nested in keys.items()}


def _sizes(given: dict[str, Any], graph: dict[Any, Any], keys: dict[str, list[Any]]) -> dict[str, list[int]]:
    """The rows in each part's chunks. Counting those that Dask does not know takes a pass."""
    spec, name = dask_module("dask.task_spec"), f"count-{uuid.uuid4().hex}"
    sizes = {
        part: list(table.chunks[0])
        for part, table in given.items()
        if not is_frame(table) and not np.isnan(table.shape[0])
    }
    if unknown := [part for part in given if part not in sizes]:
        sources = [key for part in unknown for key in keys[part]]
        tasks = {(name, i): spec.Task((name, i), len, spec.TaskRef(key)) for i, key in enumerate(sources)}
        gathering = spec.Task(name, list, spec.List(*map(spec.TaskRef, tasks)))
        counts = iter(_compute(graph | tasks | {name: gathering}, name))
        sizes |= {part: [next(counts) for _ in keys[part]] for part in unknown}
    return sizes


def _cut(keys: list[Any], sizes: list[int], wanted: list[int]) -> list[Any]:
    """What gives chunks of the `wanted` sizes, from chunks of these."""
    spec = dask_module("dask.task_spec")
    sources = [spec.TaskRef(key) for key, size in zip(keys, sizes, strict=True) if size]
    if (sizes := [size for size in sizes if size]) == wanted:
        return sources
    edges, ends, cut = np.cumsum([0, *sizes]), np.cumsum(wanted), []
    for start, stop in zip(ends - wanted, ends, strict=True):
        first, last = np.searchsorted(edges, [start, stop - 1], side="right") - 1
        spans = [slice(max(start - edge, 0), stop - edge) for edge in edges[first : last + 1]]
        cut.append(spec.Task(None, partial(_joined, spans), *sources[first : last + 1]))
    return cut


def _joined(spans: list[slice], *pieces: Any) -> Any:
    return np.concatenate([np.asarray(piece)[span] for span, piece in zip(spans, pieces, strict=True)])
