import copy
import csv
import io
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.linear_model import LinearRegression

from sinapsa.frames.table import Table
from sinapsa.tables.model import TableModel
from sinapsa.tables.training import training_set
from sinapsa.tables.writer import csv_text


def table_of(**columns):
    cells = pd.DataFrame({i: text.split(",") for i, text in enumerate(columns.values())})
    return Table("data.csv", cells.set_axis(cells.index + 2), list(columns))


def test_each_kind_of_column():
    table = table_of(
        id="7,8,9,10,11",
        name="a,b,c,d,e",
        year="2001,2002,2003,2004,2005",
        x="1,?,3,8,100",
        metal="tin, tin,zinc,,tin",
        day="1970-01-02,1970-01-03,1970-01-04,1970-01-05,1970-01-06",
        blank=",,,,",
        y="1,2,3,4,NA",
    )
    training = training_set(table, [7])
    assert [source.name for source in training.inputs] == ["year", "x", "metal", "day"]
    expected = [[2001, 1, 1, 0, 1], [2002, 3, 1, 0, 2], [2003, 3, 0, 1, 3], [2004, 8, 2 / 3, 1 / 3, 4]]
    np.testing.assert_allclose(training.X, expected)
    assert (training.y.tolist(), training.classify) == ([1, 2, 3, 4], False)
    notes = " ".join(table.notes)
    for fact in "Left out 1 row", "aside 'id'", "aside 'name'", "aside 'blank'", "1 in 'x', 1 in 'metal'":
        assert fact in notes


def test_the_user_overrules():
    table = table_of(id="7,8,9", code="1,2,1.0", x="1,2,3", y="1,2,3")
    assert training_set(table, [3], inputs=[2, 0]).X.tolist() == [[1, 7], [2, 8], [3, 9]]
    assert training_set(table, [3], ignore=[2], categorical=[1]).X.tolist() == [[1, 0], [0, 1], [1, 0]]
    assert training_set(table, [3, 2]).y.shape == (3, 2)


def test_groups():
    table = table_of(hole="b,b,,a,b", x="1,2,3,4,5", y="1,2,?,4,5")
    training = training_set(table, [2], groups=0)
    assert (training.groups.tolist(), training.X.shape) == ([0, 0, 1, 0], (4, 1))
    assert training_set(table, [2]).groups is None
    with pytest.raises(ValueError, match="row 4, column 'hole': '' names no group"):
        training_set(table, [1], groups=0)
    with pytest.raises(ValueError, match="holds the groups"):
        training_set(table, [1], groups=1)


def test_classes():
    table = table_of(x="1,2,3,4", vowel="hid,hId,None,", grade="2,10,2,10")
    assert training_set(table, [1]).y.tolist() == ["hid", "hId", "None"]
    training = training_set(table, [2], inputs=[0], classify=True)
    assert (training.y.tolist(), training.classify) == ([2, 10, 2, 10], True)


@pytest.mark.parametrize(
    ("x", "y", "message"),
    [
        ("1,2,3,4o", "1,2,3,4", "row 5, column 'x': '4o' is not a number.*--categorical"),
        ("1,2,3,4", "1,2,three,4", "row 4, column 'y': 'three' is not a number.*--classify"),
        ("<1,<1,<1,2,3", "1,2,3,4,5", "row 2, column 'x': '<1' is not a number"),
        ("1,2,3", "(1.5),(2),3", r"row 2, column 'y': '\(1.5\)' is not a number"),
        ("5 kg,6 kg,7.5 kg", "1,2,3", "row 2, column 'x': '5 kg' is a number with a unit"),
        ("1,2,3", "$1,$2,$3", "column 'y': '\\$1' is a number with a unit"),
        ("1,2", "a,a", "needs two classes"),
        ("1,2", "?,?", "no row with a value for 'y'"),
        ("1,2", "2024-01-01,2024-01-02", "holds dates"),
        ("a,b", "1,2", "no column left"),
    ],
)
def test_doubtful_columns_are_refused(x, y, message):
    with pytest.raises(ValueError, match=message):
        training_set(table_of(x=x, y=y), [1])


def linear_model(**columns):
    table = table_of(**columns)
    training = training_set(table, [len(columns) - 1])
    estimator = LinearRegression().fit(training.X, training.y)
    return TableModel(estimator, training.inputs, training.targets, tuple(table.columns))


def test_a_table_model_takes_frames():
    model = linear_model(x="0,1,0,1", wet="TRUE,TRUE,FALSE,FALSE", y="10,12,0,2")
    assert model.encoded_names == ["x", "wet=FALSE", "wet=TRUE"]
    assert model.coef_[0] == pytest.approx(2)
    frame = pd.DataFrame({"note": ["a", "b"], "Wet": [False, True], "x": [3, 4]}, index=[5, 5])
    for same in model, copy.deepcopy(model), pickle.loads(pickle.dumps(model)):
        np.testing.assert_allclose(same.predict(frame), [6, 18])
    with pytest.warns(UserWarning, match="never saw in 1 row.*'damp'"):
        np.testing.assert_allclose(model.predict({"x": [0], "wet": ["damp"]}), [5])
    with pytest.raises(ValueError, match="no column 'wet'"):
        model.predict(frame[["x"]])
    assert not hasattr(model, "fit")


def test_a_table_model_takes_typed_columns():
    days = "1970-01-01,1970-01-01,1970-01-01,1970-01-02"
    model = linear_model(x="0,1,0,0", wet="true,true,false,false", day=days, y="10,12,0,100")
    frame = pl.DataFrame({"day": pl.Series([2, 0]).cast(pl.Date), "wet": [False, True], "x": [3, None]})
    for same in frame, frame.to_pandas(), frame.to_pandas(use_pyarrow_extension_array=True):
        with pytest.warns(UserWarning, match="1 in 'x'"):
            np.testing.assert_allclose(model.predict(same), [206, 10])


def test_a_table_model_takes_arrays():
    model = linear_model(t="0,1,0", T="0,0,1", y="0,1,10")
    np.testing.assert_allclose(model.predict(np.array([[2.0, 3.0]])), [32])
    with pytest.raises(ValueError, match="1 column and no names, but the model takes 2"):
        model.predict([[1.0]])
    with pytest.raises(ValueError, match="no column 'T'"):
        model.predict({"t": [1.0]})


@settings(max_examples=100, deadline=None, derandomize=True, database=None)
@given(st.text("=+-@ \t\n\r,\"'1.eA(", max_size=6))
def test_written_text_is_never_a_formula(text):
    written = csv_text([(text, pd.Series([text])), ("y", pd.Series([-1.5]))])
    (name, _), (cell, number) = csv.reader(io.StringIO(written, newline=""))
    assert (name, number) == (cell, "-1.5")
    assert cell in (text, f"'{text}") or "\r" in text
    assert not cell.lstrip().startswith(("=", "@", "+A", "-A", "+(", "-("))
