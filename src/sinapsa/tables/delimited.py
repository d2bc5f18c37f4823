"""Splitting text into cells: row by row, or all at once where the rows are regular."""

import csv
import io
import re
from itertools import chain

import clevercsv
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from sinapsa.frames.spelling import ANY_NUMBER
from sinapsa.frames.table import TEXT
from sinapsa.tables.decoding import MAX_ROW

DELIMITERS = {",": "commas", ";": "semicolons", "\t": "tabs", " ": "spaces", "|": "bars"}
_NO_DELIMITER = "\x1f"
_END = "\0"  # put after the text, which holds none; an open quotation mark swallows it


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
    sample = re.sub(r" ?([,;\t|]) ?", r"\1", re.sub(" +", " ", "\n".join(lines)))
    dialect = clevercsv.Detector().detect(sample, delimiters=list(DELIMITERS))
    return dialect.delimiter if dialect and dialect.delimiter else None


def split_rows(text: str, delimiter: str | None) -> tuple[list[list[str]], str]:
    """The complete rows, and the text of a last one whose quotation mark is still open."""
    lines = io.StringIO(text, newline="\n").readlines()
    plain = (line.replace("\t", " ").strip(" \n") + "\n" for line in lines) if delimiter == " " else lines
    csv.field_size_limit(max(csv.field_size_limit(), 4 * MAX_ROW))
    reader = csv.reader(chain(plain, [_END]), delimiter=delimiter or _NO_DELIMITER, skipinitialspace=True)
    rows, used = [], 0
    for row in reader:
        if reader.line_num > len(lines):
            break
        rows.append(row)
        used = reader.line_num
    return rows, "".join(lines[used:])


def read_regular(text: str, delimiter: str | None, width: int) -> pd.DataFrame | None:
    """What `split_rows` gives, at the speed of Arrow's parser. None if any row needs a closer look."""
    quoted, delimiter = '"' in text, delimiter or _NO_DELIMITER
    content = text.encode()
    if delimiter == " ":
        content, spaced = _single_spaces(content), content
        if quoted and content != spaced:
            return None
    if quoted:
        content += delimiter.join(_END * width).encode()
    names = [str(i) for i in range(width)]
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(content),
            pyarrow.csv.ReadOptions(column_names=names, block_size=len(content) + 1, use_threads=False),
            pyarrow.csv.ParseOptions(
                delimiter=delimiter, newlines_in_values=quoted, ignore_empty_lines=False
            ),
            pyarrow.csv.ConvertOptions(
                check_utf8=False, column_types=dict.fromkeys(names, pa.large_string())
            ),
        )
    except pa.ArrowInvalid:
        return None
    columns = table.columns
    if quoted:
        if columns[-1][-1].as_py() != _END:
            return None
        columns = [column[:-1] for column in columns]
    for i, column in enumerate(columns if " " in text else ()):
        if pc.any(pc.starts_with(column, " ")).as_py():
            if quoted:  # Arrow would not see a quotation mark that follows a space
                return None
            columns[i] = pc.ascii_ltrim(column, " ")
    return pd.DataFrame({i: TEXT.__from_arrow__(column) for i, column in enumerate(columns)}, copy=False)


def _single_spaces(content: bytes) -> bytes:
    """One space between the cells of each line, and none around them."""
    codes = np.frombuffer(content.replace(b"\t", b" "), np.uint8)
    space, end = b" \n"
    after = np.roll(codes, -1)
    codes = codes[(codes != space) | ((after != space) & (after != end))]
    return codes[(codes != space) | (np.roll(codes, 1) != end)].tobytes()
