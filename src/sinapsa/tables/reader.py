"""The one way in for every table that a command reads."""

import sys
from collections.abc import Iterable
from contextlib import suppress
from itertools import islice
from pathlib import Path

import pandas as pd

from sinapsa.tables import delimited, workbook
from sinapsa.tables.layout import Layout, Row, Rows, find_layout, footer, is_comment
from sinapsa.tables.spelling import find_decimal_mark, is_value, is_word
from sinapsa.tables.table import ReadOptions, Table, counted

# The layout is judged from these first rows. A longer file goes to pandas if it is regular.
SAMPLE_ROWS = 400
HEAD_BYTES = 2**19


def read_table(path: str, options: ReadOptions | None = None, *, as_text: bool = False) -> Table:
    """Read delimited text or a workbook; `-` is standard input. `as_text` keeps every cell's spelling."""
    options = options or ReadOptions()
    if path == "-":
        return _parse(sys.stdin.buffer.read(), "standard input", options, as_text)
    file = Path(path)
    if file.is_file() and file.stat().st_size > HEAD_BYTES:
        # Merely decoding all of a large file takes longer than pandas needs to parse it from disk.
        with file.open("rb") as stream, suppress(ValueError):
            return _parse(stream.read(HEAD_BYTES).rpartition(b"\n")[0], path, options, as_text, head_of=file)
    return _parse(file.read_bytes(), path, options, as_text)


def _parse(
    content: bytes, name: str, options: ReadOptions, as_text: bool, head_of: Path | None = None
) -> Table:
    if not content:
        raise ValueError(f"{name} is empty")

    text, delimiter = "", None
    source: Iterable[Row]
    if content.startswith(workbook.SIGNATURES):
        source, sheet = workbook.read_sheet(content, name, options.sheet)
        how = [sheet]
    elif options.sheet is not None:
        raise ValueError(f"{name} is not a workbook, so --sheet does not apply")
    else:
        text, encoding = delimited.decode(content, name, options.encoding)
        if head_of and encoding.lower() not in ("ascii", "utf-8", "utf-8-sig"):
            raise ValueError(f"all of {name} has to be decoded")
        delimiter = options.delimiter or delimited.find_delimiter(text)
        source = delimited.split_rows(text, delimiter, name)
        how = [encoding, *([delimited.DELIMITERS[delimiter]] if delimiter else [])]

    numbered = ((n, row) for n, row in enumerate(source, 1) if any(str(cell).strip() for cell in row))
    sample = dict(islice(numbered, SAMPLE_ROWS + (options.header or 0)))
    if not sample:
        raise ValueError(f"{name} is empty")
    layout = find_layout(sample, options.header, name)
    data = _data_rows(sample, layout)
    words = {cell.strip() for row in data.values() for cell in row if isinstance(cell, str)}
    decimal = options.decimal or find_decimal_mark(words, delimiter)

    cells, skipped = None, 0
    if delimiter and (head_of or len(sample) >= SAMPLE_ROWS):
        numeric = _plain_columns(data) if decimal == "." and not as_text and not options.missing else []
        padded = f"{delimiter} " in text[:HEAD_BYTES]
        cells = delimited.read_regular(head_of or text, delimiter, layout, numeric, padded)
    if cells is None or _holds_other_rows(cells, layout):
        if head_of:
            raise ValueError(f"all of {name} has to be read")
        rows = sample | dict(numbered)
        cells = _frame(_data_rows(rows, layout), layout, name)
        skipped = sum(n >= layout.first_row for n in rows) - len(cells)
    skipped += sum(n < layout.first_row and n != layout.header_row for n in sample)

    how += ["decimal comma"] * (decimal == ",")
    how.append(f"header in row {layout.header_row}" if layout.header else "no header")
    how += [f"skipped {counted(skipped, 'row')} of titles, units, comments or totals"] * (skipped > 0)
    size = f"{counted(len(cells), 'row')}, {counted(cells.shape[1], 'column')}"
    header = layout.header and layout.header[: cells.shape[1]]
    return Table(name, cells, header, decimal, options, f"Read {name}: {size} ({', '.join(how)}).")


def _data_rows(rows: Rows, layout: Layout) -> Rows:
    data = {n: row for n, row in rows.items() if n >= layout.first_row and not is_comment(row, layout.width)}
    for number in footer(data, layout.width):
        del data[number]
    return data


def _holds_other_rows(cells: pd.DataFrame, layout: Layout) -> bool:
    """Whether pandas took comments or totals for data."""
    if cells[0].dtype == float:
        return False
    marked = cells[cells[0].str.startswith("#")]
    last = dict(enumerate(cells.tail(2).to_numpy().tolist()))
    return bool(footer(last, layout.width)) or any(is_comment(list(r), layout.width) for r in marked.values)


def _plain_columns(data: Rows) -> list[int]:
    """The columns whose first rows hold only numbers, written as a program would write them."""
    return [
        i
        for i, cells in enumerate(zip(*data.values(), strict=False))
        if any(map(is_value, cells))
        and not any(map(is_word, cells))
        and pd.to_numeric(pd.Series([cell for cell in cells if is_value(cell)]), errors="coerce")
        .notna()
        .all()
    ]


def _frame(data: Rows, layout: Layout, name: str) -> pd.DataFrame:
    if not data:
        raise ValueError(f"{name} has no rows of data")
    width = layout.width
    named = max((i + 1 for i, title in enumerate(layout.header or []) if title.strip()), default=0)
    for number, row in data.items():
        if len(row) == width:
            continue
        if len(row) < (named or width) or any(str(cell).strip() for cell in row[width:]):
            raise ValueError(
                f"{name}, row {number} has {counted(len(row), 'cell')} where the "
                f"{'header' if layout.header else 'table'} has {named or width}; mend the row, "
                "or set --delimiter or --header if the file was misread"
            )
        data[number] = (row + [""] * width)[:width]
    cells = pd.DataFrame(list(data.values()), index=list(data))
    while width > max(named, 1) and (cells[width - 1].astype(str).str.strip() == "").all():
        width -= 1
    return cells.iloc[:, :width]
