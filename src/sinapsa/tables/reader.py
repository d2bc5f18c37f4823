"""The one way in for every table that a command reads."""

import os
import shutil
import sys
import tempfile
from collections.abc import Callable, Collection, Generator, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import IO

import pandas as pd

from sinapsa.frames import values
from sinapsa.frames.table import ReadOptions, Source, Table, counted
from sinapsa.tables import decoding, shortcut, workbook
from sinapsa.tables.rows import SheetSource, TextSource

_PARQUET, _NPY = b"PAR1\x15", b"\x93NUMPY"


def read_table(
    path: str, options: ReadOptions | None = None, *, as_text: bool = False, labels: Sequence[str] = ()
) -> Table:
    """Read delimited text, a workbook, Parquet or NPY; `-` is standard input.

    Columns of plain numbers lose their spelling, which saves time and memory, unless `labels` names them
    or `as_text` asks for every cell's.
    """
    options = options or ReadOptions()
    with _opened(path, options, whole=True, as_text=as_text) as (source, _):
        spelled = range(source.width) if as_text else _find_labels(source, labels)
        cells = source.at_once(spelled)
        if cells is None:
            cells = pd.concat(list(_blocks(source)))
            if not as_text and source.decimal == ".":
                plain = {i: values.plain_numbers(text) for i, text in cells.items() if i not in spelled}
                kept = {i: text if plain.get(i) is None else plain[i] for i, text in cells.items()}
                cells = pd.DataFrame(kept, cells.index, copy=False)
        reading = _reading(source, len(cells))
        return Table(source.name, cells, source.header, source.decimal, options, reading, progress=1.0)


def read_blocks(path: str, options: ReadOptions | None = None) -> Generator[Table, None, None]:
    """A table a few megabytes at a time. The blocks share their notes, and only the last has a `reading`."""
    options = options or ReadOptions()
    with _opened(path, options, whole=False, as_text=True) as (source, fraction_read):
        blocks = _blocks(source)
        table = Table(source.name, next(blocks), source.header, source.decimal, options)
        rows = len(table.cells)
        for cells in blocks:
            yield table
            table = replace(table, cells=cells, progress=source.progress or fraction_read())
            rows += len(cells)
        yield replace(table, reading=_reading(source, rows), progress=1.0)


def _blocks(source: Source) -> Iterator[pd.DataFrame]:
    blocks = source.blocks()
    if (first := next(blocks, None)) is None:
        raise ValueError(f"{source.name} has no rows of data")
    yield first
    yield from blocks


def _reading(source: Source, rows: int) -> str:
    shape = f"{counted(rows, 'row')}, {counted(source.width, 'column')}"
    return f"Read {source.name}: {shape} ({', '.join(source.describe())})."


def _find_labels(source: Source, labels: Sequence[str]) -> Collection[int]:
    try:
        return Table(source.name, pd.DataFrame(columns=range(source.width)), source.header).find_all(labels)
    except ValueError:  # a wrong name makes more sense after the line that says how the file was read
        return range(source.width)


@contextmanager
def _opened(
    path: str, options: ReadOptions, whole: bool, as_text: bool
) -> Iterator[tuple[Source, Callable[[], float]]]:
    """The source, and what tells how much of it is read. The first bytes tell the format, not the name.

    `whole` says that all rows will be held at once.
    """
    name = "standard input" if path == "-" else path
    with ExitStack() as stack:
        stream = sys.stdin.buffer if path == "-" else stack.enter_context(open(path, "rb"))
        size = os.path.getsize(path) if path != "-" and os.path.isfile(path) else 0
        start = stream.read(decoding.READ_BYTES)
        if not start:
            raise ValueError(f"{name} is empty")
        source: Source
        if start.startswith(workbook.SIGNATURES):
            rows, sheet = workbook.read_sheet(start + stream.read(), name, options.sheet)
            source = SheetSource(name, rows, sheet, options)
        elif options.sheet is not None:
            raise ValueError(f"{name} is not a workbook, so --sheet does not apply")
        elif start.startswith((_PARQUET, _NPY)):
            from sinapsa.tables.typed import ArraySource, ParquetSource

            if options.header is not None or options.delimiter:
                raise ValueError(
                    f"{name} is not text or a workbook, so --header and --delimiter do not apply"
                )
            kind = ArraySource if start.startswith(_NPY) else ParquetSource
            # Neither format can be read from front to back.
            source = kind(path if size else _on_disk(start, stream, stack), name, options, whole)
        else:
            quick = shortcut.AVAILABLE and not as_text
            file = path if size and quick else None
            if quick and not size and len(start) == decoding.READ_BYTES and b"\0" not in start:
                file = _on_disk(start, stream, stack)  # the quick parser needs a file
                stream = stack.enter_context(open(file, "rb"))
                stream.seek(len(start))
            text = decoding.Text(start, stream, name, options.encoding)
            source = TextSource(text, options, file)
        stack.callback(source.close)
        yield source, lambda: stream.tell() / size if size else 0.0


def _on_disk(start: bytes, pipe: IO[bytes], stack: ExitStack) -> str:
    folder = stack.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True))
    with open(os.path.join(folder, "table"), "wb") as copy:
        copy.write(start)
        shutil.copyfileobj(pipe, copy)
    return copy.name
