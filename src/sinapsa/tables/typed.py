"""Tables whose columns have types: Parquet files, NumPy arrays and Arrow's columns."""

import os
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from itertools import chain
from tokenize import TokenError
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from sinapsa.compute.memory import require_memory
from sinapsa.frames.spelling import find_decimal_mark
from sinapsa.frames.table import MAX_UNPACKED, SAMPLE_ROWS, TEXT, ReadOptions, Source, text_columns

BLOCK_CELLS = 2**17
MAX_COLUMNS = 2**16
MAX_RATIO = 1000  # a Parquet file may unpack to MAX_UNPACKED, or to this many times its size
_BATCH_TEXT = 2**28
# What Arrow and NumPy raise when the bytes are wrong. pandas' metadata is JSON of any shape.
_DAMAGE = pa.ArrowException, OSError, ValueError, TypeError, LookupError, ArithmeticError, AttributeError
_NPY_DAMAGE = *_DAMAGE, EOFError, SyntaxError, TokenError, RecursionError


class TypedSource(Source):
    """A subclass gives the columns in `batches`. Rows are numbered from 1."""

    format: str
    rows: int

    def __init__(self, name: str, options: ReadOptions) -> None:
        self.name, self.remaining = name, self._frames()
        self.first = next(self.remaining, None)
        columns = {} if self.first is None else text_columns(self.first.head(SAMPLE_ROWS))
        words = {cell.strip() for text in columns.values() for cell in text if isinstance(cell, str)}
        self.decimal = options.decimal or find_decimal_mark(words, None)

    def batches(self) -> Iterator[list[Any]]:
        raise NotImplementedError

    def describe(self) -> list[str]:
        return [self.format] + ["decimal comma"] * (self.decimal == ",")

    def blocks(self) -> Iterator[pd.DataFrame]:
        return chain([] if self.first is None else [self.first], self.remaining)

    def close(self) -> None:
        self.remaining.close()

    def _frames(self) -> Generator[pd.DataFrame, None, None]:
        first = 1
        for columns in self.batches():
            with self._reading():
                cells = pd.DataFrame({i: plain_cells(column) for i, column in enumerate(columns)}, copy=False)
            cells.index += first
            first += len(cells)
            self.progress = first / max(self.rows, first)
            if len(cells):
                yield cells

    def _check_size(self, width: int, whole: bool) -> int:
        """Returns the rows of a block."""
        if not 0 < width <= MAX_COLUMNS:
            raise ValueError(f"{self.name} has {width:,} columns; a table has 1 to {MAX_COLUMNS:,}")
        self.width = int(width)
        if whole:
            require_memory(16.0 * self.rows * width, f"reading {self.name}", "Use fewer rows or columns.")
        return max(BLOCK_CELLS // width, SAMPLE_ROWS)

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except _NPY_DAMAGE as error:
            raise ValueError(f"{self.name} is damaged, or not a plain {self.format} file: {error}") from error


class ParquetSource(TypedSource):
    format = "Parquet"

    def __init__(self, path: str, name: str, options: ReadOptions, whole: bool) -> None:
        self.name, self.limit = name, max(MAX_UNPACKED, MAX_RATIO * os.path.getsize(path))
        with self._reading():
            stream = pa.OSFile(path)  # a bare name could be taken for an address on the network
            metadata = pq.read_metadata(stream)
            groups = [metadata.row_group(i) for i in range(metadata.num_row_groups)]
            self.rows = sum(group.num_rows for group in groups)
            # Text stays coded until its size is known, unless there is too much of it to be one dictionary.
            small = all(group.total_byte_size < 2**26 for group in groups)
            coded = list(range(metadata.num_columns)) if small or os.path.getsize(path) < 2**22 else None
            self.file = pq.ParquetFile(
                stream, metadata=metadata, read_dictionary=coded, buffer_size=2**16, pre_buffer=False
            )
            self.header, self.sources = _pandas_order(self.file.schema_arrow)
        self._check_unpacked(max(sum(g.total_byte_size for g in groups), self.rows * metadata.num_columns))
        self.block_rows = self._check_size(len(self.sources), whole)
        super().__init__(name, options)

    def batches(self) -> Iterator[list[Any]]:
        batches, start, unpacked = self.file.iter_batches(self.block_rows, use_threads=False), 0, 0
        while True:
            with self._reading():
                if (batch := next(batches, None)) is None:
                    return
                batch.validate(full=True)
                size = sum(map(_decoded_size, batch.columns))
            self._check_unpacked(unpacked := unpacked + size)
            step = len(batch) * _BATCH_TEXT // max(size, _BATCH_TEXT) or 1
            for offset in range(0, len(batch), step):
                part = batch.slice(offset, step)
                rows = np.arange(start, start := start + len(part))
                yield [part[i] if isinstance(i, int) else pa.array(i[0] + i[1] * rows) for i in self.sources]

    def close(self) -> None:
        super().close()
        self.file.close(force=True)

    def _check_unpacked(self, size: int) -> None:
        if size > self.limit:
            raise ValueError(
                f"{self.name} unpacks to {size / 2**20:,.0f} MiB; the limit is {self.limit / 2**20:,.0f} MiB"
            )


class ArraySource(TypedSource):
    format = "NPY"

    def __init__(self, path: str, name: str, options: ReadOptions, whole: bool) -> None:
        self.path, self.name = path, name
        array = self._mapped()
        if array.ndim not in (1, 2) or not array.itemsize:
            raise ValueError(f"{name} holds an array of shape {array.shape}; a table has 1 or 2 dimensions")
        self.rows = len(array)
        self.block_rows = self._check_size(
            _count_values(array.dtype) * np.prod(array.shape[1:], dtype=int), whole
        )
        names = [title for title, _ in _array_columns(array[:1], "")] if self.rows else []
        self.header = names if array.dtype.names else None
        super().__init__(name, options)

    def batches(self) -> Iterator[list[Any]]:
        for start in range(0, self.rows, self.block_rows):
            # Mapped anew each time, or the pages already read would count as memory in use.
            block = self._mapped()[start : start + self.block_rows]
            with self._reading():
                columns = [_arrow_column(values) for _, values in _array_columns(block, "")]
            yield columns

    def _mapped(self) -> np.ndarray:
        with self._reading():  # this refuses Python objects, so nothing is ever unpickled
            return np.asarray(np.lib.format.open_memmap(self.path, "r"))


def plain_cells(column: Any) -> Any:
    """An Arrow column as numbers or truth values, or else as the text that a CSV file would hold."""
    if pa.types.is_dictionary(column.type):
        return plain_cells(column.cast(column.type.value_type))
    kind = column.type
    if pa.types.is_floating(kind):
        return column.cast(pa.float32() if kind == pa.float16() else kind).to_numpy(zero_copy_only=False)
    if pa.types.is_integer(kind) or pa.types.is_boolean(kind):
        return pd.arrays.ArrowExtensionArray(column)  # exact beyond 2**53, and with gaps
    if pa.types.is_duration(kind):
        return column.to_numpy(zero_copy_only=False) / np.timedelta64(1, "s")
    if pa.types.is_nested(kind) or "binary" in str(kind) or isinstance(kind, pa.BaseExtensionType):
        return pd.array([_object_text(cell) for cell in column.to_pylist()], TEXT)
    text = _moments(column) if pa.types.is_timestamp(kind) else column.cast(pa.large_string())
    if pa.types.is_timestamp(kind) or pa.types.is_time(kind):
        text = pc.replace_substring_regex(text, r"(?: 00:00:00(?:\.0+)?$|\.0+($|[Z+-]))", r"\1")
    return pd.array(text, TEXT)


def _moments(column: Any) -> Any:
    try:
        return column.cast(pa.large_string())
    except pa.ArrowInvalid:  # Arrow does not know the zone; on Windows it may know none
        in_utc = column.cast(pa.timestamp(column.type.unit)).cast(pa.large_string())
        return pc.replace_substring_regex(in_utc, r"(\d)$", r"\1Z")


def _object_text(cell: object) -> str:
    if isinstance(cell, bytes):
        return cell.decode(errors="backslashreplace")
    return "" if cell is None else str(cell)


def _decoded_size(column: Any) -> int:
    if pa.types.is_dictionary(column.type) and column.type.value_type in (pa.string(), pa.binary()):
        return pc.sum(pc.binary_length(column.dictionary).take(column.indices)).as_py() or 0
    return 0


def _pandas_order(schema: Any) -> tuple[list[str], list[int | tuple[int, int]]]:
    """The names, and for each a column's position or the start and step of a range.

    A pandas index comes first, as in a CSV file. One of unnamed whole numbers only counts the rows.
    """
    names, index = schema.names, (schema.pandas_metadata or {}).get("index_columns", [])
    columns: list[tuple[str, int | tuple[int, int]]] = []
    for level in index:
        if isinstance(level, dict) and level["name"] is not None:
            columns.append((str(level["name"]), (int(level["start"]), int(level["step"]))))
        elif level in names:
            unnamed = level.startswith("__index_level_")
            if not (unnamed and pa.types.is_integer(schema.field(level).type)):
                columns.append(("index" if unnamed else level, names.index(level)))
    columns += [(name, i) for i, name in enumerate(names) if name not in index]
    return [name for name, _ in columns], [source for _, source in columns]


def _count_values(dtype: np.dtype) -> int:
    fields = [dtype.base[name] for name in dtype.base.names or ()]
    return int(np.prod(dtype.shape)) * (sum(map(_count_values, fields)) if dtype.base.names else 1)


def _array_columns(array: np.ndarray, name: str) -> Iterator[tuple[str, np.ndarray]]:
    """A field `at` of three numbers gives the columns at1, at2 and at3."""
    if array.ndim > 1:
        for i in range(array.shape[1]):
            yield from _array_columns(array[:, i], f"{name}{i + 1}")
    elif array.dtype.names:
        for field in array.dtype.names:
            yield from _array_columns(array[field], f"{name}.{field}" if name else field)
    else:
        yield name, array


def _arrow_column(values: np.ndarray) -> Any:
    if values.dtype.kind in "cV":
        raise ValueError(f"its values are {values.dtype.name}, not real numbers, dates or text")
    wanted = {"M": "datetime64[us]", "m": "timedelta64[us]"}.get(values.dtype.kind)
    if values.dtype.kind == "f" and values.itemsize > 8:
        wanted = "float64"
    return pa.array(values.astype(wanted or values.dtype.newbyteorder("=")))
