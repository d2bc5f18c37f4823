"""A large, regular text file in one call of pandas, whose parser makes numbers without keeping their text."""

from pathlib import Path

import pandas as pd

from sinapsa.tables.layout import Layout, Row
from sinapsa.tables.spelling import NO_NUMBER, is_value, is_word


def read_at_once(
    path: str, delimiter: str, decimal: str, layout: Layout, sample: list[Row], padded: bool
) -> pd.DataFrame | None:
    """The cells of a UTF-8 file from its first row of data. None if any row needs a closer look.

    `padded` says that spaces follow the delimiters. Allowing for them slows pandas by half.
    """
    columns = enumerate(zip(*sample[:100], strict=False))
    numeric = [i for i, cells in columns if any(map(is_value, cells)) and _are_numbers(cells, decimal)]
    try:
        cells = pd.read_csv(
            Path(path).absolute(),  # pandas would take some relative names for addresses
            sep=r"\s+" if delimiter == " " else delimiter,
            decimal=decimal,
            header=None,
            skiprows=layout.first_row - 1,
            skipinitialspace=padded,
            skip_blank_lines=False,
            dtype={i: float if i in numeric else str for i in range(layout.width)},
            keep_default_na=False,
            na_values=dict.fromkeys(numeric, NO_NUMBER),
            compression=None,
        )
    except ValueError:
        return None
    text = cells.select_dtypes("str")
    if cells.shape[1] != layout.width or (
        not padded and any(text[i].str.startswith(" ").any() for i in text)
    ):
        return None
    if (short := _blank(cells.iloc[:, -1])).any():  # pandas pads a short row in silence
        body = Path(path).read_bytes().split(b"\n", layout.first_row - 1)[-1]
        cells = cells.iloc[: len(cells) - body.endswith((b"\n\n", b"\n\r\n"))]
        counted = delimiter != " " and b'"' not in body
        full = counted and body.count(delimiter.encode()) == len(cells) * (layout.width - 1)
        short = short.iloc[: len(cells)]
        if short.any() and (not full or _blank(cells[short]).all(axis=1).any()):
            return None
    return cells.set_axis(cells.index + layout.first_row)


def _are_numbers(cells: tuple[str, ...], decimal: str) -> bool:
    """Whether the cells are gaps, or numbers as a program would write them."""
    swapped = str.maketrans(".,", ",." if decimal == "," else ".,")
    numbers = pd.Series([cell.translate(swapped) for cell in cells if is_value(cell)])
    return not any(map(is_word, cells)) and bool(pd.to_numeric(numbers, errors="coerce").notna().all())


def _blank(cells: pd.Series | pd.DataFrame) -> pd.Series | pd.DataFrame:
    return cells.isna() | (cells == "")
