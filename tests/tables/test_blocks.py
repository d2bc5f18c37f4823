"""Where a file is cut into blocks, and which parser reads a block, changes nothing."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sinapsa.frames.inputs import Input, Repairs
from sinapsa.frames.table import ReadOptions
from sinapsa.tables import decoding, delimited, rows
from sinapsa.tables.reader import read_blocks, read_table
from sinapsa.tables.streaming import encode_blocks

WHOLE = 10**6


def outcome(work, piece):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(rows, "SAMPLE_ROWS", 4)
        patch.setattr(decoding, "FIRST_PIECE", piece)
        patch.setattr(decoding, "PIECE", piece)
        try:
            return work()
        except ValueError as error:
            return str(error)


CELLS = [
    "1",
    "-2.5",
    "",
    " ",
    " a",
    "é ",
    '"q,;\n r"',
    '""',
    '"a""b"',
    ' "s"',
    '5"',
    "#1",
    "# c",
    "%",
    "Total",
]
LINES = st.lists(st.sampled_from(CELLS), min_size=2, max_size=2) | st.sampled_from([[], ["Note"], ["# a"]])


@settings(max_examples=150, deadline=None, derandomize=True, database=None)
@given(
    lines=st.lists(LINES, max_size=8),
    last=st.sampled_from(["", "1,2,3", '"open', "Total,3\n\nSource: us\n", "3,4,"]),
    delimiter=st.sampled_from(",;\t "),
    piece=st.integers(1, 30),
)
def test_cells(tmp_path_factory, lines, last, delimiter, piece):
    path = tmp_path_factory.getbasetemp() / "cells.csv"
    body = "".join(delimiter.join(line) + "\n" for line in lines)
    path.write_text(
        ("x,y\n" + "1,2\n" * 3).replace(",", delimiter) + body + last.replace(",", delimiter), "utf-8"
    )

    def read():
        table = read_table(str(path), ReadOptions(delimiter=delimiter, encoding="utf-8"), as_text=True)
        return table.cells.to_dict("split"), table.reading

    found, expected = outcome(read, piece), outcome(read, WHOLE)
    assert found == expected or (isinstance(found, str) and "never closed" in expected)


def test_regular_rows_take_the_quick_path():
    for text, delimiter in ('1,"a\nb"\n\n2,c\n', ","), ("1; a\n2; c\n", ";"), ("  1 \t a \n  2   c\n", " "):
        assert delimited.read_regular(text, delimiter, 2).iloc[-1].tolist() == ["2", "c"]


def encoded(path, source, piece):
    def encode():
        repairs, blocks = Repairs(), read_blocks(str(path), ReadOptions(delimiter=";"))
        tables, matrices, _ = zip(*encode_blocks(blocks, [source], [0], repairs), strict=True)
        assert pd.concat([table.cells for table in tables]).index.is_monotonic_increasing
        return np.vstack(matrices)[:, 0].tolist(), tables[-1].notes + repairs.notes()

    return outcome(encode, piece)


SPELLINGS = {
    Input("x", "number", (9.0,)): ["7", "1,234", "1.234", "2,5", "2.5", "1 000", "?", "x"],
    Input("x", "date", (9.0,)): ["01/02/1970", "03/03/70", "13/01/1970", "01/13/1970", "1970-01-05", "?"],
    Input("x", "category", (0.5, 0.5), ("a", "b")): list("ab?cdefghi"),
}


@pytest.mark.parametrize("source", SPELLINGS, ids=lambda source: source.kind)
@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(data=st.data(), other=st.sampled_from(["1", "1.5", "1,5"]), piece=st.integers(1, 30))
def test_values(tmp_path_factory, source, data, other, piece):
    spellings = data.draw(st.lists(st.sampled_from(SPELLINGS[source]), min_size=1, max_size=8))
    path = tmp_path_factory.getbasetemp() / "values.csv"
    path.write_text("x;y\n" + "".join(f"{cell};{other}\n" for cell in ["?"] * 3 + spellings))
    assert encoded(path, source, piece) == encoded(path, source, WHOLE)


@pytest.mark.parametrize(
    ("kind", "doubtful", "telling", "value"),
    [
        ("date", "01/02/1970", "13/01/1970", 31),
        ("date", "01/02/1970", "01/13/1970", 1),
        ("number", "1,234", "2,5", 1.234),
        ("number", "1,234", "2.5", 1234),
    ],
)
def test_a_late_cell_settles_the_earlier_ones(tmp_path, kind, doubtful, telling, value):
    path, source = tmp_path / "late.csv", Input("x", kind, (0.0,))
    path.write_text("x;y\n" + f"{doubtful};1\n" * 20 + f"{telling};1\n{doubtful};1\n")
    found, _ = encoded(path, source, 20)
    assert found[:20] + found[21:] == [value] * 21
    path.write_text("x;y\n" + f"{doubtful};1\n" * 20)
    assert f"row 2, column 'x': '{doubtful}' could" in encoded(path, source, 20)
