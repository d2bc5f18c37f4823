"""Methods that answer Dask input with Dask arrays."""

import copy
import functools
import inspect
import uuid
import warnings
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np

from sinapsa.distributed.chunks import is_chunked
from sinapsa.distributed.graphs import by_rows, dask_module, is_frame, require_cpu

Method = TypeVar("Method", bound=Callable[..., Any])


def chunkwise(method: Method) -> Method:
    """For a method of X that gives an array, or several of one shape, with a row for each row of X."""

    @functools.wraps(method)
    def answer(self: Any, X: Any, *arguments: Any, **options: Any) -> Any:
        if type(X) is np.ndarray or not is_chunked(X):
            return method(self, X, *arguments, **options)
        require_cpu()
        named = inspect.signature(method).bind(self, X, *arguments, **options).arguments
        # On a copy, so that fitting again does not change an answer that is yet to be computed.
        bound = getattr(copy.copy(self), method.__name__)
        function, X = functools.partial(bound, **dict(list(named.items())[2:])), by_rows("X", X)
        if not (hasattr(self, "frame_") and is_frame(X)):
            return _map_rows(function, X, function(trial_row(X)))
        # Only a gap suits a column of every kind.
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            trial = function(trial_row(X) * np.nan)
        return _map_rows(function, X, trial)

    return cast(Method, answer)


def named_like(X: Any, rows: np.ndarray) -> Any:
    """Rows under the column names of X, if it has any."""
    if (columns := getattr(X, "columns", None)) is None:
        return rows
    import pandas as pd

    return pd.DataFrame(rows, columns=columns)


def trial_row(X: Any) -> Any:
    """One made-up row, which shows an answer's shape and brings out wrong columns or arguments at once."""
    return named_like(X, np.ones((1, by_rows("X", X).shape[1])))


def _map_rows(function: Callable[[Any], Any], X: Any, trial: Any) -> Any:
    """`trial` is the answer for one row."""
    empty = _stacked(trial)[:0]
    spec, name = dask_module("dask.task_spec"), f"answer-{uuid.uuid4().hex}"
    # One node holds the model, so that each worker receives it once and keeps what it has factored.
    shared = f"model-{name}"
    graph: dict[Any, Any] = {shared: spec.DataNode(shared, function)}
    chunks = X.to_delayed() if is_frame(X) else X.to_delayed(optimize_graph=False)[:, 0].tolist()
    for index, chunk in enumerate(chunks):
        key = (name, index, *[0] * (empty.ndim - 1))
        graph[key] = spec.Task(key, _answer, spec.TaskRef(shared), spec.TaskRef(chunk.key), empty)
    layers = dask_module("dask.highlevelgraph").HighLevelGraph.from_collections(name, graph, chunks[:1])
    sizes = (np.nan,) * len(chunks) if is_frame(X) else X.chunks[0]
    answers = dask_module("dask.array").Array(layers, name, (sizes, *zip(empty.shape[1:])), meta=empty)
    return tuple(answers[..., i] for i in range(len(trial))) if isinstance(trial, tuple) else answers


def _stacked(answer: Any) -> np.ndarray:
    return np.stack(answer, axis=-1) if isinstance(answer, tuple) else np.asarray(answer)


def _answer(function: Callable[[Any], Any], chunk: Any, empty: np.ndarray) -> np.ndarray:
    return _stacked(function(chunk)) if np.shape(chunk)[0] else empty
