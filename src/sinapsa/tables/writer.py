"""CSV output in which text stays text."""

from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from sinapsa.frames.spelling import ANY_NUMBER
from sinapsa.frames.table import TEXT
from sinapsa.frames.values import spelled

# A spreadsheet runs a cell that starts like a formula. A signed number or a lone sign is harmless.
_SPACE = r"[\x00-\x20\x85\pZ]*"
_FORMULA = rf"^{_SPACE}[=+\-@]"
_HARMLESS = rf"^{_SPACE}(?:{ANY_NUMBER}|[-+]+|-inf){_SPACE}$"
_CAN_START_FORMULA = np.array([not 32 < code < 127 or chr(code) in "=+-@" for code in range(256)])
_STRING = pa.large_string()


def csv_text(columns: list[tuple[str, pd.Series]], *, header: bool = True, decimal: str = ".") -> str:
    """With a decimal comma the cells are separated by semicolons, as spreadsheets there expect."""
    separator = ";" if decimal == "," else ","
    names = _written(pd.Series([name for name, _ in columns], dtype=TEXT), separator, decimal)
    *others, last = (_written(cells, separator, decimal) for _, cells in columns)
    lines = _joined(*others, _joined(last, "\n"), separator=separator)
    return (separator.join(names.to_pylist()) + "\n") * header + str(_bytes(lines)[0], "utf-8")


def csv_blocks(blocks: Iterable[list[tuple[str, pd.Series]]], decimal: str = ".") -> Iterator[str]:
    """One table from its blocks. Each is spelled out on another thread while the next is made."""
    with ThreadPoolExecutor(1) as pool:
        pending = None
        for columns in blocks:
            ready, pending = pending, pool.submit(csv_text, columns, header=pending is None, decimal=decimal)
            if ready:
                yield ready.result()
        if pending:
            yield pending.result()


def _written(cells: pd.Series, separator: str, decimal: str) -> Any:
    if cells.dtype.kind == "f":
        text = _numbers(cells.to_numpy(na_value=np.nan))
        return text if decimal == "." else pc.replace_substring(text, ".", decimal)
    if cells.dtype.kind in "iu":
        return _array(cells).cast(_STRING).fill_null("")
    text = _defused(_array(spelled(cells, decimal)).cast(_STRING))
    content = bytes(_bytes(text)[0])
    if b"\r" in content:  # some programs end a row at a lone carriage return, quoted or not
        text = pc.replace_substring_regex(text, "\r\n?", "\n")
    if any(mark.encode() in content for mark in f'{separator}"\r\n'):
        quoted = _joined('"', pc.replace_substring(text, '"', '""'), '"')
        text = pc.if_else(pc.match_substring_regex(text, f'[{separator}"\n]'), quoted, text)
    return text


def _numbers(values: np.ndarray) -> Any:
    """The shortest text that reads back as the same number."""
    text = pa.array(values, from_pandas=True).cast(_STRING).fill_null("")
    # Arrow would write a serial number of eleven digits with an exponent.
    serial = (np.abs(values) >= 1e10) & (np.abs(values) < 1e16) & (values == np.floor(values))
    if serial.any():
        text = pc.replace_with_mask(
            text, pa.array(serial), pa.array(values[serial].astype(int)).cast(_STRING)
        )
    return text


def _defused(text: Any) -> Any:
    content, starts = _bytes(text)
    if not len(content):
        return text
    # Looking at first bytes spares most cells the patterns.
    rows = np.flatnonzero(_CAN_START_FORMULA[np.frombuffer(content, np.uint8).take(starts, mode="clip")])
    rows = rows[~np.asarray(pc.match_substring_regex(text.take(rows), _HARMLESS))] if len(rows) else rows
    if not len(rows):
        return text
    return pc.if_else(
        pc.and_not(pc.match_substring_regex(text, _FORMULA), pc.match_substring_regex(text, _HARMLESS)),
        _joined("'", text),
        text,
    )


def _array(cells: pd.Series) -> Any:
    array = pa.array(cells.array)
    return array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array


def _joined(*parts: Any, separator: str = "") -> Any:
    given = [pa.scalar(part, _STRING) if isinstance(part, str) else part for part in (*parts, separator)]
    return pc.binary_join_element_wise(*given)


def _bytes(text: Any) -> tuple[memoryview, np.ndarray]:
    """All cells end to end, and where each starts."""
    _, offsets, content = text.buffers()
    bounds = np.frombuffer(offsets, np.int64)[text.offset : text.offset + len(text) + 1]
    return memoryview(content or b"")[bounds[0] : bounds[-1]], bounds[:-1] - bounds[0]
