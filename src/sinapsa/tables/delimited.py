"""The rows of a text file."""

import csv
import io
import re
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

import chardet
import clevercsv
import pandas as pd

from sinapsa.tables.layout import Layout
from sinapsa.tables.spelling import ANY_NUMBER, NO_NUMBER

DELIMITERS = {",": "commas", ";": "semicolons", "\t": "tabs", " ": "spaces", "|": "bars"}


def decode(content: bytes, name: str, encoding: str | None) -> tuple[str, str]:
    """The text, with plain line ends, and its encoding."""
    era = chardet.EncodingEra.MODERN_WEB
    encoding = encoding or chardet.detect(_wording(content), encoding_era=era)["encoding"]
    if encoding is None:
        raise ValueError(f"{name} is neither a text table nor a workbook; if it is text, give --encoding")
    try:
        text = content.decode(encoding)
    except (LookupError, UnicodeError) as error:
        raise ValueError(f"{name} cannot be read as {encoding} ({error}); set --encoding") from error
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    return text.replace("\0", "").removeprefix("\ufeff"), encoding


def _wording(content: bytes) -> bytes:
    """The distinct words. Among pages of digits, chardet takes a German header for Chinese."""
    if content.isascii() or b"\0" in content[:100]:  # wide encodings cannot be cut at any byte
        return content
    words: list[bytes] = list(dict.fromkeys(re.findall(rb"[@-\xff]+", content)))
    words.sort(key=bytes.isascii)
    return b" ".join(words)


def find_delimiter(text: str) -> str | None:
    """None for a single column."""
    lines = [line.strip(" ") for line in text[:100_000].split("\n")[:300] if line.strip()]
    lines = [line for line in lines if line[0] != "#"] or lines
    # Under one name, 1,5 is one number.
    if len(lines) > 1 and "," not in lines[0] and all(re.fullmatch(ANY_NUMBER, line) for line in lines[1:]):
        return None
    lines = lines[-50:]  # past any title
    if all(re.search(r"\d\.? {2,}[-+.\d]", line) for line in lines):  # aligned with spaces, and maybe tabs
        lines = [line.replace("\t", " ") for line in lines]
    sample = re.sub(r" *([,;\t| ]) *", r"\1", "\n".join(lines))
    dialect = clevercsv.Detector().detect(sample, delimiters=list(DELIMITERS))
    return dialect.delimiter if dialect and dialect.delimiter else None


def split_rows(text: str, delimiter: str | None, name: str) -> Iterator[list[str]]:
    lines: Iterator[str] = chain((line[0] for line in re.finditer(r".*\n|.+", text)), ["\0"])
    if delimiter == " ":
        lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
    count = 0
    try:
        for row in csv.reader(lines, delimiter=delimiter or "\x1f", skipinitialspace=True):
            if row == ["\0"]:
                return
            if row and "\0" in row[-1]:  # an open quote has swallowed the mark put after the text
                break
            count += 1
            yield row
    except csv.Error:
        pass
    raise ValueError(f"{name}, row {count + 1}: a quotation mark opens a cell and is never closed")


def read_regular(
    source: Path | str, delimiter: str, layout: Layout, numeric: list[int], padded: bool
) -> pd.DataFrame | None:
    """A UTF-8 file, or a text, at the speed of pandas' C parser. None if any row needs a closer look."""
    try:
        cells = pd.read_csv(
            source if isinstance(source, Path) else io.BytesIO(source.encode()),
            sep=r"\s+" if delimiter == " " else delimiter,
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
    if _blank(cells.iloc[-1]).all():
        cells = cells.iloc[:-1]
    # pandas pads a short row in silence.
    if cells.shape[1] != layout.width or _blank(cells.iloc[:, -1]).any():
        return None
    return cells.set_axis(cells.index + layout.first_row)


def _blank(cells: pd.Series) -> pd.Series:
    return cells.isna() | (cells == "")
