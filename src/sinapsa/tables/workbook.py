"""The rows of one sheet of an Excel or OpenDocument workbook."""

import io
import json
import subprocess
import sys
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

from sinapsa.files import check_unpacked_size
from sinapsa.frames.table import MAX_UNPACKED, listed

SIGNATURES = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
MAX_CELLS = 20_000_000
MAX_MEMORY = 2**31


def read_sheet(content: bytes, name: str, wanted: str | None) -> tuple[list[list[Any]], str]:
    """Every row from the first, as numbers and text, and which sheet they came from.

    A few bytes can describe a sheet of any size, and calamine aborts when memory runs out. So it runs in a
    process of its own, with a cap on memory.
    """
    damaged = f"{name} is not a table, or is a damaged or locked workbook"
    if content.startswith(b"PK"):
        try:
            archive = ZipFile(io.BytesIO(content))
        except (BadZipFile, NotImplementedError, ValueError) as error:
            raise ValueError(f"{damaged}: {error}") from error
        check_unpacked_size(archive, MAX_UNPACKED, name)
    script, request = Path(__file__).with_name("sheet.py"), json.dumps([wanted, MAX_CELLS, MAX_MEMORY])
    run = subprocess.run([sys.executable, "-P", script, request], input=content, capture_output=True)
    if run.returncode and b"memory" not in run.stderr.lower():
        cause = run.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise ValueError(f"{damaged}: {cause.partition(': ')[2] or cause}")
    if run.returncode:
        raise ValueError(f"{name} needs more than the {MAX_MEMORY / 2**30:g} GiB allowed for a workbook")

    (names, sheet, height, width), *rows = map(json.loads, run.stdout.splitlines())
    if sheet is None:
        raise ValueError(
            f"{name} has no sheet {wanted!r}; it has {listed(names, 12)}"
            if names
            else f"{name} has no sheets"
        )
    if height * width > MAX_CELLS:
        raise ValueError(
            f"{name}, sheet {sheet!r} spans {height:,} rows and {width:,} columns; the limit is "
            f"{MAX_CELLS:,} cells. Delete any stray cell far from the table, or save the sheet as CSV"
        )
    return rows, f"sheet {sheet!r}" + (f" of {len(names)}" if len(names) > 1 else "")
