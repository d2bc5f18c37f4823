"""The one door to Dask: from its arrays and frames to a plain graph, with X, y and the weights cut alike."""

import uuid
from collections import Counter
from functools import partial
from importlib import import_module
from itertools import zip_longest
from typing import Any

import numpy as np

from sinapsa.arguments import unmasked
from sinapsa.compute.gpu.devices import on_gpu

_MOST_OWN_TASKS = 32


def dask_module(name: str) -> Any:
    try:
        return import_module(name)
    except ImportError as error:
        raise ImportError(f"This needs Dask ({error}). Install it: pip install 'dask[complete]'") from error


def require_cpu() -> None:
    if on_gpu():
        raise ValueError("Rows in chunks, as Dask's, run on the device 'cpu' alone; load them for 'cuda'.")


def by_rows(name: str, table: Any, dimensions: tuple[int, ...] = (2,)) -> Any:
    """A Dask array or frame whose chunks hold whole rows."""
    if not isinstance(ndim := getattr(table, "ndim", None), int) or ndim not in dimensions:
        found = f"it is {ndim}-D" if isinstance(ndim, int) else f"got a {type(table).__name__}"
        wanted = " or ".join(f"{count}-D" for count in dimensions)
        raise ValueError(f"{name} must be a {wanted} array or frame, a row for each observation; {found}.")
    if is_frame(table) or ndim == 1:
        return table
    if np.isnan(table.shape[1]):
        raise ValueError(f"The number of columns of {name} is unknown; call {name}.compute_chunk_sizes().")
    return table.rechunk({1: -1})


def is_frame(table: Any) -> bool:
    return hasattr(table, "map_partitions")


def compute(graph: dict[Any, Any], key: Any) -> Any:
    return dask_module("dask.delayed").Delayed(key, graph).compute()


def spread(name: str, values: Any) -> Any:
    """An array in memory, sent to the workers once. The scheduler keeps a copy in case one is lost."""
    values = np.asarray(unmasked(name, values))
    if not values.ndim:
        return values
    return dask_module("dask.array").from_array(values, (2**17, *values.shape[1:]), name=False).persist()


def optimized(given: dict[str, Any]) -> tuple[dict[Any, Any], dict[str, list[Any]]]:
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
        keys |= {name: array.__dask_keys__() for name, array in arrays.items()}
        layers = dask.highlevelgraph.HighLevelGraph.merge(*(a.__dask_graph__() for a in arrays.values()))
        # `dask.optimize` would give each array a copy of the steps that they share.
        graph |= dict(dask_module("dask.array").optimize(layers, [keys[name] for name in arrays]))
    return graph, {name: list(dask.core.flatten(nested)) for name, nested in keys.items()}


def chunk_sizes(
    given: dict[str, Any], graph: dict[Any, Any], keys: dict[str, list[Any]]
) -> dict[str, list[int]]:
    """The rows in each part's chunks. Counting those that Dask does not know takes a pass."""
    spec, name = dask_module("dask.task_spec"), f"count-{uuid.uuid4().hex}"
    sizes = {
        part: list(table.chunks[0])
        for part, table in given.items()
        if not is_frame(table) and not np.isnan(table.shape[0])
    }
    if unknown := [part for part in given if part not in sizes]:
        # Parts of one frame are counted in one task, on the worker that reads them.
        references = ([spec.TaskRef(key) for key in keys[part]] for part in unknown)
        sources, tasks = [list(parts) for parts in zip_longest(*references)], {}
        for index, own in own_tasks(graph, sources).items():
            task = spec.Task((name, index), _lengths, *sources[index])
            tasks[task.key] = spec.Task.fuse(*own, task, key=task.key)
        gathering = spec.Task(name, list, spec.List(*map(spec.TaskRef, tasks)))
        counts = zip(*compute(graph | tasks | {name: gathering}, name), strict=True)
        sizes |= {part: list(found[: len(keys[part])]) for part, found in zip(unknown, counts, strict=True)}
    return sizes


def _lengths(*parts: Any) -> list[int]:
    return [0 if part is None else np.shape(part)[0] for part in parts]


def cut(keys: list[Any], sizes: list[int], wanted: list[int]) -> list[Any]:
    """What gives chunks of the `wanted` sizes, from chunks of these."""
    spec = dask_module("dask.task_spec")
    sources = [spec.TaskRef(key) for key, size in zip(keys, sizes, strict=True) if size]
    if (sizes := [size for size in sizes if size]) == wanted:
        return sources
    edges, ends, pieces = np.cumsum([0, *sizes]), np.cumsum(wanted), []
    for start, stop in zip(ends - wanted, ends, strict=True):
        first, last = np.searchsorted(edges, [start, stop - 1], side="right") - 1
        spans = [slice(max(start - edge, 0), stop - edge) for edge in edges[first : last + 1]]
        pieces.append(spec.Task(None, partial(_joined, spans), *sources[first : last + 1]))
    return pieces


def _joined(spans: list[slice], *pieces: Any) -> Any:
    parts = [np.asarray(unmasked("y or sample_weight", piece)) for piece in pieces]
    return np.concatenate([part[span] for span, part in zip(spans, parts, strict=True)])


def own_tasks(graph: dict[Any, Any], sources: list[list[Any]]) -> dict[int, list[Any]]:
    """For each chunk, the tasks behind those of its parts that share nothing with other chunks."""
    spec = dask_module("dask.task_spec")

    def is_plain(key: Any) -> bool:
        # Persisted data stands in a graph as a future, or as a reference to itself.
        node: Any = graph.get(key)
        kind_known = type(node) in (spec.Task, spec.Alias, spec.DataNode)
        return kind_known and node.key == key and key not in node.dependencies

    def ancestry(key: Any) -> set[Any]:
        """Empty for a long history, and for one with persisted data or a shuffle in it."""
        found, waiting = set(), {key}
        while waiting:
            found |= waiting
            if len(found) > _MOST_OWN_TASKS or not all(map(is_plain, waiting)):
                return set()
            waiting = {earlier for later in waiting for earlier in graph[later].dependencies} - found
        return found

    histories = [[ancestry(key) for key in spec.List(*parts).dependencies] for parts in sources]
    users = Counter(key for parts in histories for key in set().union(*parts))
    own = (
        set().union(*(keys for keys in parts if all(users[key] == 1 for key in keys))) for parts in histories
    )
    return {index: [graph[key] for key in keys] for index, keys in enumerate(own)}
