"""CSV output in which text stays text."""

import re

import pandas as pd

from sinapsa.tables.spelling import ANY_NUMBER
from sinapsa.tables.values import spelled

# A spreadsheet runs a cell that starts like a formula. A signed number or a lone sign is harmless.
_FORMULA = re.compile(rf"(?!\s*(?:{ANY_NUMBER}|[-+]+|-inf)\s*$)\s*[=+\-@]")


def csv_text(columns: list[tuple[str, pd.Series]], *, header: bool = True, decimal: str = ".") -> str:
    """With a decimal comma the cells are separated by semicolons, as spreadsheets there expect."""
    frame = pd.DataFrame({i: _defused(cells, decimal) for i, (_, cells) in enumerate(columns)})
    names = list(_defused(pd.Series([name for name, _ in columns]), decimal))
    separator = ";" if decimal == "," else ","
    return str(frame.to_csv(header=header and names, index=False, sep=separator, lineterminator="\n"))


def _defused(cells: pd.Series, decimal: str) -> pd.Series:
    if cells.dtype.kind in "biu":
        return cells
    if cells.dtype.kind == "f":
        text = ["" if value != value else repr(value).removesuffix(".0") for value in cells.tolist()]
        text = text if decimal == "." else [cell.replace(".", decimal) for cell in text]
    else:
        # The csv module would leave a lone carriage return unquoted, to start a row of its own.
        text = spelled(cells).str.replace("\r\n", "\n").str.replace("\r", "\n").tolist()
        text = [f"'{cell}" if _FORMULA.match(cell) else cell for cell in text]
    return pd.Series(text, cells.index, dtype=object)
