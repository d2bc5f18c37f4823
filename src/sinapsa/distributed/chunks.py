"""A table in chunks, and sums over them that are taken where they lie.

A pass is one graph that holds all it needs, and adds in a fixed order. So Dask can redo the work of a lost
worker, and the result is the same to the last digit.
"""

import sys
import uuid
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np

from sinapsa.compute.arrays import Indices
from sinapsa.distributed import graphs
from sinapsa.distributed.graphs import by_rows, dask_module

_FAN_IN = 8


def is_chunked(X: object) -> bool:
    return isinstance(X, Chunks) or type(X).__module__.partition(".")[0] == "dask"


def is_client(executor: object) -> bool:
    return isinstance(executor, getattr(sys.modules.get("distributed"), "Client", ()))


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
    own_tasks: dict[int, list[Any]] = field(default_factory=dict)
    """By chunk, the tasks that make it and nothing else."""
    steps: tuple[Callable[[Chunk], Chunk], ...] = ()

    @classmethod
    def of(cls, X: Any, y: Any = None, sample_weight: Any = None) -> "Chunks":
        """Rows are matched by position: y and the weights are cut where X is."""
        graphs.require_cpu()
        if isinstance(X, Chunks):
            return X
        if np.isscalar(sample_weight):
            return cls.of(X, y).then(partial(_weigh, sample_weight))
        given = {"X": by_rows("X", X)}
        for name, part, dimensions in ("y", y, (1, 2)), ("sample_weight", sample_weight, (1,)):
            if part is not None:
                given[name] = by_rows(
                    name, part if is_chunked(part) else graphs.spread(name, part), dimensions
                )
        graph, keys = graphs.optimized(given)
        sizes = graphs.chunk_sizes(given, graph, keys)
        for name, lengths in sizes.items():
            if sum(lengths) != sum(sizes["X"]):
                raise ValueError(f"X has {sum(sizes['X']):,} rows, but {name} has {sum(lengths):,}.")
        if not sum(sizes["X"]):
            raise ValueError("X has no rows.")
        filled = [size for size in sizes["X"] if size]
        parts = [
            graphs.cut(keys[name], sizes[name], filled) if name in given else [None] * len(filled)
            for name in ("X", "y", "sample_weight")
        ]
        sources = list(map(list, zip(*parts, strict=True)))
        return cls(
            graph, sources, filled, getattr(X, "columns", None), given, graphs.own_tasks(graph, sources)
        )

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
            task = spec.Task(key, _call, spec.TaskRef(shared), span, own, *self.sources[index])
            # As one task, a chunk is summed on the worker that reads it, and never travels or waits.
            graph[key] = spec.Task.fuse(*self.own_tasks.get(index, ()), task, key=key)
            level.append(key)
        while len(level) > 1:
            groups = [level[first : first + _FAN_IN] for first in range(0, len(level), _FAN_IN)]
            level = [(f"sum-{name}", len(graph) + index) for index in range(len(groups))]
            for key, group in zip(level, groups, strict=True):
                graph[key] = spec.Task(key, _add_up, add, *map(spec.TaskRef, group))
        return graphs.compute(graph, level[0])


def _weigh(weight: Any, chunk: Chunk) -> Chunk:
    return chunk._replace(weights=np.full(len(chunk.rows), weight))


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
