"""A column's cells as numbers, dates or labels. What could be read two ways is refused, never guessed."""

from typing import Literal

import numpy as np
import pandas as pd

from sinapsa.tables import spelling
from sinapsa.tables.table import Table

Kind = Literal["number", "date", "category"]
_EPOCH = pd.Timestamp("1970-01-01", tz="UTC")
_MEANT_AS_NUMBER = rf"[(<>~≤≥]? ?(?:{spelling.ANY_NUMBER})[)-]?"
_WITH_UNIT = rf"([$€£¥]?) ?(?:{spelling.ANY_NUMBER}) ?([^\d\s.,+-]\S{{0,7}}|)"


def spelled(cells: pd.Series) -> pd.Series:
    """Cells as text, with a workbook's 3.0 as 3."""
    if isinstance(cells.dtype, pd.StringDtype):
        return cells.fillna("")

    def spell(cell: object) -> str:
        return repr(float(cell)).removesuffix(".0") if isinstance(cell, float) else str(cell)

    return cells.astype(object).where(cells.notna(), "").map(spell).astype(str)


def kind_of(table: Table, column: int, remedy: str) -> Kind:
    """What most of a column holds. The other cells are faults, which reading it will report."""
    if _is_numeric(table.cells[column]):
        return "number"
    text = _present(table, column)
    text = text.iloc[:: 1 + len(text) // 10_000]
    counts = text.value_counts()
    distinct = counts.index.to_series()
    dates = f"{spelling.CLEAR_DATE}|{spelling.EITHER_ORDER_DATE}"
    patterns: dict[Kind, str] = {"number": _MEANT_AS_NUMBER, "date": dates}
    for kind, pattern in patterns.items():
        fits = distinct.str.fullmatch(f"(?:{pattern})")
        # Counting distinct cells as well catches measurements that are mostly "trace".
        if 2 * counts[fits].sum() >= counts.sum() or 2 * fits.sum() > len(fits):
            return kind
    units = distinct.head(1000).str.extract(f"^{_WITH_UNIT}$").dropna()
    if len(units) > max(2, min(len(distinct), 1000) / 2) and len(units.drop_duplicates()) <= len(units) / 3:
        row = text.index[text == units.index[0]][0]
        raise table.fault(row, column, f"is a number with a unit; remove the units, or {remedy}")
    return "category"


def labels(table: Table, column: int) -> pd.Series:
    """Text that compares equal whenever it looks equal, and "" where it is missing."""
    text = (
        spelled(table.cells[column])
        .str.normalize("NFC")
        .str.replace("[\\s\xa0]+", " ", regex=True)
        .str.strip()
    )
    text = text.str.replace(r"^(-?\d+)\.0$", r"\1", regex=True)
    return text.mask(text.isin([*spelling.NO_LABEL, *table.options.missing]), "")


def numbers(table: Table, column: int, remedy: str = "") -> np.ndarray:
    """Finite numbers, and NaN where one is missing."""
    cells = table.cells[column]
    if _is_numeric(cells):
        values = pd.Series(cells.to_numpy(float, na_value=np.nan), cells.index)
    else:
        text = _present(table, column)
        # A workbook's own numbers have no decimal mark to misread.
        native = cells[text.index].map(type).isin([int, float]) if cells.dtype == object else text == ""
        values = _parse_numbers(table, column, text[~native], remedy).reindex(cells.index)
        values[native.index[native]] = cells[native.index[native]].astype(float)
    if (infinite := np.isinf(values)).any():
        raise table.fault(infinite.idxmax(), column, "is not a finite number; correct or empty the cell")
    markers = pd.to_numeric(pd.Series(table.options.missing, dtype=object), errors="coerce")
    return values.mask(values.isin(markers)).to_numpy(float)


def days(table: Table, column: int, remedy: str = "") -> np.ndarray:
    """Dates as days since 1970, and NaN where one is missing."""
    text = _present(table, column)
    clear = text.where(text.str.fullmatch(spelling.CLEAR_DATE))
    parts = text[clear.isna()].str.extract(f"^{spelling.EITHER_ORDER_DATE}$").dropna()
    first, second, year, time = (parts[i] for i in range(4))
    year = year.str.replace(r"^([0-6]\d)$", r"20\1", regex=True).str.replace(r"^(\d\d)$", r"19\1", regex=True)

    def reading(day: pd.Series, month: pd.Series) -> pd.Series:
        possible = month.astype(int) <= 12
        written = clear.fillna((year + "-" + month + "-" + day + time)[possible])
        moments = pd.to_datetime(written, format="mixed", errors="coerce", utc=True)
        return (moments - _EPOCH) / pd.Timedelta(days=1)

    orders = [(first, second), (second, first)]
    if table.options.day_first is not None or parts.empty:
        orders = [orders[not table.options.day_first]]
    doubt = "could have the day or the month first; say which with --dates day-first or --dates month-first"
    values = _only_reading(table, column, [reading(*order) for order in orders], "date", doubt, remedy)
    return values.reindex(table.cells.index).to_numpy(float)


def date_text(day: float) -> str:
    moment = (_EPOCH + pd.Timedelta(seconds=round(day * 86400))).strftime("%Y-%m-%d %H:%M:%S")
    return str(moment).removesuffix(" 00:00:00")


def _is_numeric(cells: pd.Series) -> bool:
    return cells.dtype.kind in "iuf"


def _present(table: Table, column: int) -> pd.Series:
    text = spelled(table.cells[column]).str.strip()
    if not "".join(text.to_numpy()).isascii():
        text = text.str.normalize("NFKC").str.replace("\N{MINUS SIGN}", "-")
        text = text.str.replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")
    return text[~text.isin([*spelling.NO_NUMBER, *table.options.missing])]


def _parse_numbers(table: Table, column: int, text: pd.Series, remedy: str) -> pd.Series:
    def reading(mark: str) -> pd.Series:
        plain = text.where(text.str.fullmatch(spelling.NUMBER[mark]))
        plain = plain.str.replace(f"[{spelling.THOUSANDS[mark]}]", "", regex=True).str.replace(mark, ".")
        return pd.to_numeric(plain.str.replace("[dD]", "e", regex=True), errors="coerce").astype(float)

    if table.decimal == "." and (values := pd.to_numeric(text, errors="coerce")).notna().all():
        return values.astype(float)
    readings = [reading(mark) for mark in table.decimal or ".,"]
    if table.decimal and not table.options.decimal and readings[0].isna().any():
        readings.append(reading("." if table.decimal == "," else ","))  # a column pasted from elsewhere
    doubt = "could be a fraction or thousands; say which with --decimal comma or --decimal point"
    values = _only_reading(table, column, readings, "number", doubt, remedy)
    if table.decimal and not table.options.decimal:
        grouped = text[text.str.fullmatch(r"[-+]?[1-9]\d{0,2}[.,]\d{3}") & (values.abs() >= 1000)]
        if len(grouped):
            row = grouped.index[0]
            note = table.fault(row, column, f"was read as {values[row]:.0f}, going by the other numbers.")
            table.notes.append(str(note))
    return values


def _only_reading(
    table: Table, column: int, readings: list[pd.Series], noun: str, doubt: str, remedy: str
) -> pd.Series:
    """The one way to read every cell. Raises at the first cell that has none, or has two."""
    best, *others = sorted(readings, key=lambda values: values.isna().sum())
    if best.isna().any():
        fix = "correct it, or name it with --missing if it marks a gap" + (remedy and f", or {remedy}")
        fix += "" if table.header or not table.reading else "; if the row holds the names, give --header"
        raise table.fault(best.isna().idxmax(), column, f"is not a {noun} like the others; {fix}")
    for other in others:
        if other.notna().all() and (other != best).any():
            raise table.fault((other != best).idxmax(), column, doubt)
    return best
