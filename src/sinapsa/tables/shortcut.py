"""A large, regular text file in one call of pandas, whose parser makes numbers without keeping their text."""

from collections.abc import Collection, Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from sinapsa.frames.spelling import is_value, is_word
from sinapsa.frames.table import TEXT, text_columns
from sinapsa.tables.layout import Layout, Row

# Older versions count leading zeros among their 17 digits, and read 0.0000000000000000123 as 0.
AVAILABLE = tuple(map(int, pd.__version__.split(".")[:2])) >= (3, 1)
_SAMPLE_ROWS, _COUNTED_BYTES = 100, 2**18


def numeric_columns(sample: list[Row], decimal: str, missing: Collection[str]) -> list[int]:
    """The columns that start with nothing but gaps, and numbers as a program would write them."""
    swapped = str.maketrans(".,", ",." if decimal == "," else ".,")

    def are_numbers(cells: set[str]) -> bool:
        numbers = [cell.translate(swapped) for cell in cells if is_value(cell)]
        plain = bool(numbers) and not np.isnan(pd.to_numeric(numbers, errors="coerce").astype(float)).any()
        return plain and not any(map(is_word, cells))

    columns = zip(*sample[:_SAMPLE_ROWS], strict=False)
    return [i for i, cells in enumerate(columns) if are_numbers(set(cells) - set(missing))]


def read_at_once(
    path: str, delimiter: str, decimal: str, layout: Layout, gaps: Mapping[int, Collection[str]], padded: bool
) -> pd.DataFrame | None:
    """The cells of a UTF-8 file from its first row of data. None if any row needs a closer look.

    `gaps` holds the markers of each column that becomes numbers. `padded` says that spaces follow the
    delimiters; allowing for them slows pandas by half.
    """
    try:
        cells = pd.read_csv(
            Path(path).absolute(),  # pandas would take some relative names for addresses
            sep=r"\s+" if delimiter == " " else delimiter,
            decimal=decimal,
            header=None,
            skiprows=layout.first_row - 1,
            skipinitialspace=padded,
            skip_blank_lines=False,
            dtype={i: float if i in gaps else TEXT for i in range(layout.width)},
            keep_default_na=False,
            na_values=gaps,
            compression=None,
        )
    except ValueError:
        return None
    if cells.shape[1] != layout.width or (
        not padded and any(text.str.startswith(" ").any() for text in text_columns(cells).values())
    ):
        return None
    if (short := _blank(cells.iloc[:, -1])).any():  # pandas pads a short row in silence
        delimiters, ends_blank = _count(path, layout.first_row - 1, delimiter)
        if ends_blank:
            cells, short = cells.iloc[:-1], short.iloc[:-1]
        full = delimiters == len(cells) * (layout.width - 1)
        if short.any() and (not full or _blank(cells[short]).all(axis=1).any()):
            return None
    cells.index += layout.first_row
    return cells


def _count(path: str, skipped: int, delimiter: str) -> tuple[int | None, bool]:
    """The delimiters below some lines, if counting can tell; and whether the last line is empty."""
    count, plain, end = 0, delimiter != " ", b""
    with open(path, "rb") as file:
        for _ in range(skipped):
            file.readline()
        while content := file.read(_COUNTED_BYTES):
            count += int(np.count_nonzero(np.frombuffer(content, np.uint8) == ord(delimiter)))
            plain, end = plain and b'"' not in content, end[-3:] + content[-3:]
    return count if plain else None, end.endswith((b"\n\n", b"\n\r\n"))


def _blank(cells: pd.Series | pd.DataFrame) -> pd.Series | pd.DataFrame:
    return cells.isna() | (cells == "")
