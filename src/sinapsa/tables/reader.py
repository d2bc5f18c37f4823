"""The one way in for every table that a command reads."""

import os
import shutil
import sys
import tempfile
from collections.abc import Generator, Iterator
from contextlib import ExitStack
from dataclasses import replace
from typing import IO, Literal

import pandas as pd

from sinapsa.tables import decoding, values, workbook
from sinapsa.tables.rows import SheetSource, TextSource
from sinapsa.tables.table import ReadOptions, Source, Table, counted

Keep = Literal["text", "numbers"] | None
_PARQUET, _NPY = b"PAR1\x15", b"\x93NUMPY"


def read_table(path: str, options: ReadOptions | None = None, *, as_text: bool = False) -> Table:
    """Read delimited text, a workbook, Parquet or NPY; `-` is standard input.

    `as_text` keeps the spelling of every cell. Without it, columns of plain numbers take less memory.
    """
    blocks = list(read_blocks(path, options, keep="text" if as_text else "numbers"))
    table = replace(blocks[-1], cells=pd.concat([block.cells for block in blocks]))
    del blocks
    if not as_text and table.decimal == ".":
        columns = {i: values.plain_numbers(cells) for i, cells in table.cells.items()}
        kept = {i: table.cells[i] if numbers is None else numbers for i, numbers in columns.items()}
        table.cells = pd.DataFrame(kept, table.cells.index, copy=False)
    return table


def read_blocks(
    path: str, options: ReadOptions | None = None, *, keep: Keep = None
) -> Generator[Table, None, None]:
    """A table a few megabytes at a time. The blocks share their notes, and only the last has a `reading`.

    `keep` says that all blocks will be held at once, and whether their numbers must stay text.
    """
    options = options or ReadOptions()
    name = "standard input" if path == "-" else path
    with ExitStack() as stack:
        stream = sys.stdin.buffer if path == "-" else stack.enter_context(open(path, "rb"))
        size = os.path.getsize(path) if path != "-" and os.path.isfile(path) else 0
        source = _open(stream, path if size else None, name, options, keep, stack)
        blocks: Iterator[pd.DataFrame] = source.blocks()
        if (cells := next(blocks, None)) is None:
            raise ValueError(f"{name} has no rows of data")
        table, rows = Table(name, cells, source.header, source.decimal, options), len(cells)
        for cells in blocks:
            yield table
            done = source.progress or (stream.tell() / size if size else 0.0)
            table, rows = replace(table, cells=cells, progress=done), rows + len(cells)
        shape = f"{counted(rows, 'row')}, {counted(len(table.columns), 'column')}"
        yield replace(table, reading=f"Read {name}: {shape} ({', '.join(source.describe())}).", progress=1.0)


def _open(
    stream: IO[bytes], path: str | None, name: str, options: ReadOptions, keep: Keep, stack: ExitStack
) -> Source:
    """The first bytes tell the format, whatever the name says. `path` is None for a pipe."""
    start = stream.read(decoding.READ_BYTES)
    if not start:
        raise ValueError(f"{name} is empty")
    if start.startswith(workbook.SIGNATURES):
        return SheetSource(name, *workbook.read_sheet(start + stream.read(), name, options.sheet), options)
    if options.sheet is not None:
        raise ValueError(f"{name} is not a workbook, so --sheet does not apply")
    if not start.startswith((_PARQUET, _NPY)):
        return TextSource(
            decoding.Text(start, stream, name, options.encoding), options, path if keep == "numbers" else None
        )

    from sinapsa.tables.typed import ArraySource, ParquetSource

    if options.header is not None or options.delimiter:
        raise ValueError(f"{name} is not text or a workbook, so --header and --delimiter do not apply")
    if path is None:  # neither format can be read from front to back
        path = os.path.join(stack.enter_context(tempfile.TemporaryDirectory()), "table")
        with open(path, "wb") as copy:
            copy.write(start)
            shutil.copyfileobj(stream, copy)
    return (ArraySource if start.startswith(_NPY) else ParquetSource)(path, name, options, whole=bool(keep))
