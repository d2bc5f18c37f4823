"""The rows of one sheet of an Excel or OpenDocument workbook."""

import io
from typing import Any
from zipfile import BadZipFile, ZipFile

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetVisibleEnum

from sinapsa.files import check_unpacked_size
from sinapsa.tables.table import MAX_UNPACKED, listed

SIGNATURES = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"


def read_sheet(content: bytes, name: str, wanted: str | None) -> tuple[list[list[Any]], str]:
    """Every row from the first, as numbers and text, and which sheet they came from."""
    try:
        if content.startswith(b"PK"):
            check_unpacked_size(ZipFile(io.BytesIO(content)), MAX_UNPACKED, name)
        with CalamineWorkbook.from_filelike(io.BytesIO(content)) as book:
            sheet = _choose_sheet(book, name, wanted)
            which = f"sheet {sheet.name!r}"
            if len(book.sheet_names) > 1:
                which += f" of {len(book.sheet_names)}"
            rows = sheet.to_python(skip_empty_area=False)
    except (BadZipFile, CalamineError) as error:
        raise ValueError(f"{name} is not a table, or is a damaged or locked workbook: {error}") from error
    return [[_plain(cell) for cell in row] for row in rows], which


def _plain(cell: Any) -> float | str:
    """Dates and truth values go on as text, which is how a CSV file would hold them."""
    if isinstance(cell, bool):
        return str(cell).upper()
    return float(cell) if isinstance(cell, int | float) else str(cell)


def _choose_sheet(book: CalamineWorkbook, name: str, wanted: str | None) -> CalamineSheet:
    names = book.sheet_names
    if wanted is None:
        choices = [sheet.name for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
    else:
        choices = [sheet for sheet in names if sheet.casefold() == wanted.casefold()]
        choices = choices or [sheet for i, sheet in enumerate(names, 1) if str(i) == wanted]
        if not choices:
            raise ValueError(f"{name} has no sheet {wanted!r}; it has {listed(names, 12)}")
    best = None
    for choice in choices or names:
        sheet = book.get_sheet_by_name(choice, load_merged_cells=False)
        if min(sheet.height, sheet.width) > 1:  # more than a cover note
            return sheet
        if best is None or sheet.height > best.height:
            best = sheet
    if best is None:
        raise ValueError(f"{name} has no sheets")
    return best
