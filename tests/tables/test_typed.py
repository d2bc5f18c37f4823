import datetime
import decimal
import io
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from sinapsa.frames import values
from sinapsa.frames.table import ReadOptions
from sinapsa.tables import typed
from sinapsa.tables.reader import read_blocks, read_table
from sinapsa.tables.writer import csv_text


@pytest.fixture
def path(tmp_path):
    return str(tmp_path / "data.npy")  # the name says nothing about the format


def lines(table):
    return csv_text([(name, table.cells[i]) for i, name in enumerate(table.columns)]).splitlines()


def test_arrow_types(path):
    moment = datetime.datetime(1970, 1, 2, 12)
    columns = {
        "serial": (pa.array([2**60 + 1, None]), "1152921504606846977", "number"),
        "single": (pa.array([0.1, None], pa.float32()), "0.1", "number"),
        "half": (pa.array([0.5, None], pa.float32()).cast(pa.float16()), "0.5", "number"),
        "price": (pa.array([decimal.Decimal("1.250"), None]), "1.250", "number"),
        "span": (pa.array([datetime.timedelta(minutes=1.5), None]), "90", "number"),
        "day": (pa.array([moment.date(), None]), "1970-01-02", "date"),
        "moment": (pa.array([moment, None], pa.timestamp("ns")), "1970-01-02 12:00:00", "date"),
        "zoned": (pa.array([moment, None], pa.timestamp("ms", "+01:00")), "1970-01-02 13:00:00+0100", "date"),
        "wet": (pa.array([True, None]), "True", "category"),
        "metal": (pa.array(["=tin", None]).dictionary_encode(), "'=tin", "category"),
        "raw": (pa.array([b"a\xff", None]), "a\\xff", "category"),
        "list": (pa.array([[1, 2], None]), '"[1, 2]"', "category"),
        "none": (pa.nulls(2), "", "number"),
    }
    pq.write_table(pa.table({name: column[0] for name, column in columns.items()}), path)
    table = read_table(path, as_text=True)
    _, spellings, kinds = zip(*columns.values(), strict=True)
    # Older versions of Arrow know no zone that is just an offset.
    written = [line.replace("12:00:00Z", "13:00:00+0100") for line in lines(table)]
    assert written == [",".join(columns), ",".join(spellings), "," * (len(columns) - 1)]
    assert tuple(values.kind_of(table, i, "") for i in range(len(kinds))) == kinds
    for name in "moment", "zoned":
        np.testing.assert_array_equal(values.days(table, table.find(name)), [1.5, np.nan])
    np.testing.assert_array_equal(values.numbers(table, table.find("price")), [1.25, np.nan])
    assert table.reading.endswith("2 rows, 13 columns (Parquet).")


def test_polars_types(path):
    frame = pl.DataFrame({"a": ["x", None], "b": pl.Series(["u", "v"], dtype=pl.Enum(["v", "u"]))})
    frame.with_columns(
        c=pl.col("a").cast(pl.Categorical), d=pl.time(1, 2), e=pl.lit(3, pl.UInt8)
    ).write_parquet(path)
    assert lines(read_table(path)) == ["a,b,c,d,e", "x,u,x,01:02:00,3", ",v,,01:02:00,3"]


@pytest.mark.parametrize(
    ("index", "expected"),
    [
        (None, ["x", "1.5", "2"]),
        ([7, 7], ["x", "1.5", "2"]),
        (pd.RangeIndex(2000, 2010, 5, name="year"), ["year,x", "2000,1.5", "2005,2"]),
        (pd.date_range("2024-01-01", periods=2), ["index,x", "2024-01-01,1.5", "2024-01-02,2"]),
        (pd.MultiIndex.from_arrays([["a", "b"], [3, 1]], names=["p", "q"]), ["p,q,x", "a,3,1.5", "b,1,2"]),
    ],
)
def test_the_index_of_pandas(path, index, expected):
    pd.DataFrame({"x": [1.5, 2]}, index).to_parquet(path)
    assert lines(read_table(path)) == expected


@pytest.mark.parametrize(
    ("array", "expected"),
    [
        (np.array([1.5, np.nan]), ["column1", "1.5", ""]),
        (np.asfortranarray([[1, 2], [3, 4]], ">i2"), ["column1,column2", "1,2", "3,4"]),
        (np.array([["a", "1"]]), ["column1,column2", "a,1"]),
        (
            np.array([([1, 2], b"tin", "2024-02")], [("at", "g", 2), ("metal", "S4"), ("day", "M8[M]")]),
            ["at1,at2,metal,day", "1,2,tin,2024-02-01"],
        ),
    ],
)
def test_arrays(path, array, expected):
    np.save(path, array)
    assert lines(read_table(path)) == expected


@pytest.mark.parametrize(
    ("array", "message"),
    [
        (np.array([{}, 1], object), "Python objects"),
        (np.zeros((2, 2, 2)), r"shape \(2, 2, 2\)"),
        (np.array([1j]), "complex128"),
        (np.zeros((0, 3)), "no rows"),
        (np.zeros((3, 0)), "0 columns"),
    ],
)
def test_arrays_that_are_no_table(path, array, message):
    np.save(path, array)
    with pytest.raises(ValueError, match=rf"data\.npy.*{message}"):
        read_table(path)


@pytest.mark.parametrize("kind", ["Parquet", "NPY"])
def test_blocks_from_a_file_or_a_pipe(path, monkeypatch, kind):
    monkeypatch.setattr(typed, "BLOCK_CELLS", 1000)
    frame = pd.DataFrame({"x": np.arange(1200.0)}, pd.RangeIndex(0, 2400, 2, name="step"))
    frame.to_parquet(path, row_group_size=700) if kind == "Parquet" else np.save(path, frame.to_records())
    with open(path, "rb") as file:
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(file.read())))
    for source in path, "-":
        blocks = [block.cells for block in read_blocks(source)]
        assert max(map(len, blocks)) <= 500
        assert pd.concat(blocks).reset_index().to_numpy().tolist() == [[i + 1, 2 * i, i] for i in range(1200)]
    with pytest.raises(ValueError, match="--header and --delimiter do not apply"):
        read_table(path, ReadOptions(header=1))


@pytest.mark.parametrize(
    "column",
    [pa.array(np.zeros(2**21, bool)), pa.DictionaryArray.from_arrays(np.zeros(2**14, int), ["x" * 2**16])],
    ids=["many rows", "a long label"],
)
def test_a_file_that_unpacks_too_far_is_refused(path, monkeypatch, column):
    monkeypatch.setattr(typed, "MAX_UNPACKED", 2**20)
    monkeypatch.setattr(typed, "MAX_RATIO", 1)
    pq.write_table(pa.table({"x": column}), path, store_schema=False)
    with pytest.raises(ValueError, match=r"unpacks to (2|1,024) MiB; the limit is 1 MiB"):
        read_table(path)


def test_a_zone_that_arrow_does_not_know_is_read_in_utc(tmp_path):
    moments = pa.array([86_400_000, None], pa.timestamp("ms", "Nowhere/Land"))
    pq.write_table(pa.table({"when": moments}), path := tmp_path / "data.parquet")
    np.testing.assert_array_equal(values.days(read_table(str(path)), 0), [1, np.nan])
