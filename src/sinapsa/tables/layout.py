"""Finding the header and the data among a file's rows."""

import re
from collections import Counter
from collections.abc import Container
from dataclasses import dataclass
from itertools import islice
from typing import Any

from sinapsa.frames.spelling import NO_NUMBER, is_value, is_word

Row = list[Any]  # text, or a workbook's numbers
Rows = dict[int, Row]  # by row number; empty rows are left out
MAX_FOOTER, _JUDGED_CELLS = 100, 50_000


@dataclass(frozen=True)
class Layout:
    header_row: int  # 0 if there is none
    header: list[str] | None
    first_row: int
    width: int


def find_layout(rows: Rows, header_row: int | None, name: str) -> Layout:
    """Locate the table in the first rows of a file, under any title and above or below a row of units."""
    plain = {n: row for n, row in rows.items() if not str(row[0]).startswith("#")} or rows
    body = list(plain.values())[len(plain) // 2 :]
    width = Counter(map(len, body)).most_common(1)[0][0]
    body = [row for row in body if len(row) == width]
    used = sum(any(_filled(row[i]) for row in body) for i in range(width))
    some = body[:: 1 + len(body) * width // _JUDGED_CELLS]
    numeric = [i for i in range(width) if _mostly_values([row[i] for row in some])]

    def cells(row: Row) -> Row:
        return [row[i] for i in numeric if i < len(row)]

    def is_clean(row: Row) -> bool:
        return len(row) == width and any(map(is_value, cells(row))) and not any(map(is_word, cells(row)))

    table = {n: row for n, row in rows.items() if not is_comment(row, width)}
    # Titles and "Rows: 20" fill few of the columns; an index column leaves its name out.
    full = [n for n, row in table.items() if 2 * (sum(map(_filled, row)) + (row[0] == "")) > used]
    data = next((n for n in full if is_clean(table[n])), None)
    if header_row is None and data is None:
        header_row = next((n for n in full if len(table[n]) == width), min(rows))
    elif header_row is None and data is not None:
        header_row = _best_header({n: table[n] for n in full if n < data}, width)
        header_row = header_row or _commented_header(rows, data - 1, width)

    if not header_row:
        starts = (n for n, row in table.items() if (any if len(row) == width else all)(map(is_value, row)))
        return Layout(0, None, next(starts, min(rows)), width)
    if header_row not in rows:
        raise ValueError(f"{name} has nothing in row {header_row}, so that cannot be the header")
    header = _names(rows[header_row], width)
    below = [n for n in table if n > header_row]
    units = len(below) > 1 and (_are_units(cells(table[below[0]])) or _are_dashes(table[below[0]]))
    units = units and _stands_alone([table[n] for n in below])
    return Layout(header_row, header, below[0] + 1 if units else header_row + 1, len(header))


def is_comment(row: Row, width: int) -> bool:
    """`#3` or `#N/A` can also start a row of data."""
    first = row[0]
    if not isinstance(first, str) or not re.match("#|%$", first) or first in NO_NUMBER:
        return False
    return len(row) != width or first[1:2] in ("", " ", "#") or (width > 1 and not any(map(_filled, row[1:])))


def footer(rows: Rows, width: int, labels: Container[object]) -> list[int]:
    """The numbers of the last rows, where they are notes or totals. `labels` start rows of data."""
    found: list[int] = []
    for number in islice(reversed(rows), MAX_FOOTER):
        first, *others = rows[number]
        apart = len(others) + 1 < width or number - 1 not in rows
        is_note = width > 1 and apart and is_word(first) and not any(map(_filled, others))
        is_total = first not in labels and re.fullmatch(r"(?i)(grand )?(totals?|sum):?", str(first).strip())
        if not is_note and not is_total:
            break
        found.append(number)
    return found if len(found) < len(rows) else []


def _filled(cell: object) -> bool:
    return bool(str(cell).strip())


def _mostly_values(cells: Row) -> bool:
    return sum(map(is_value, cells)) > sum(map(is_word, cells))


def _best_header(above: Rows, width: int) -> int:
    """Of the rows just above the data, the first with the most names. Group titles repeat or leave gaps."""

    def names(number: int) -> int:
        return len({cell for cell in above[number] if is_word(cell) and not cell.strip().endswith(":")})

    block = [max(above)] if above else []
    while block and block[0] - 1 in above:
        block.insert(0, block[0] - 1)
    return max(block, key=lambda number: (len(above[number]) == width, names(number)), default=0)


def _commented_header(rows: Rows, number: int, width: int) -> int:
    """NumPy and gnuplot write the names as the last comment."""
    row = rows.get(number)
    names = _names(row, width) if row and is_comment(row, width) else []
    return number if len(names) == width and all(names) and any(map(is_word, names)) else 0


def _names(row: Row, width: int) -> list[str]:
    names = [f"{cell:.15g}" if isinstance(cell, float) else str(cell) for cell in row]
    if names[0] in ("#", "%") and len(names) == width + 1:
        return names[1:]
    return [re.sub(r"^# (?!of )", "", names[0]), *names[1:]]


def _stands_alone(rows: list[Row]) -> bool:
    """Whether no word of the first row comes again in its column, as a label would."""
    return not any(is_word(a) and a == b for row in rows[1:] for a, b in zip(rows[0], row, strict=False))


def _are_units(cells: Row) -> bool:
    """`m/s2` is a unit; `about 5` is a fault in the data, to be reported as one."""
    has_number = any(re.search(r"(^|\s)[-+<>~]?[\d.,]*\d($|\s)", str(cell)) for cell in cells)
    return any(map(is_word, cells)) and not has_number and not any(map(is_value, cells))


def _are_dashes(row: Row) -> bool:
    """The units of a table that has none. Beside a label, dashes are gaps in a row of data."""
    filled = [str(cell).strip() for cell in row if _filled(cell)]
    return len(filled) > 1 and set(filled) == {"-"}
