"""A table's encoding travels with the model, and its names stay text."""

import ctypes
import datetime
import runpy
import subprocess

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import sinapsa
from sinapsa import Adaline, Perceptron, export
from sinapsa.cli import main
from sinapsa.exporting.c_file import _in_comment
from sinapsa.frames.inputs import Input
from sinapsa.tables.model import TableModel

NEW = pd.DataFrame(
    {
        "day": ["2024-02-29", "2023-12-31T18:00:00+02:00", None, "2024-01-05"],
        "note": ["a", "b", "c", "d"],
        "metal": ["zinc", "tin", None, "gold"],
        "load": [0.5, np.nan, -999, 0.1],
        "bolts": [4, 8, 6, 5],
    }
)
DAYS = [19782, 19722 + 16 / 24, np.nan, 19727]
AWKWARD = [
    "*/ int x; /*",
    "why??/",
    "back\\",
    'say """hi"""',
    "two\nlines\r",
    "µm 深さ \u202e",
    "%s {0} nan",
    "\\N{",
]
TIDIED = [" ".join(text.split()) for text in AWKWARD]  # as a table's reader leaves its labels


@pytest.fixture(scope="module")
def table_model(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("table"), np.random.default_rng(0)
    frame = pd.DataFrame({"metal": rng.choice(["tin", "zinc", "lead"], 60), "load": rng.random(60)})
    frame["bolts"] = rng.choice([4, 6, 8], 60)
    frame["day"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(days := rng.integers(0, 90, 60), "D")
    frame["y"] = frame["load"] + (frame["metal"] == "tin") + frame["bolts"] / 9 + days / 50
    frame["y"] += rng.normal(0, 0.1, 60)
    frame.loc[3, "load"] = -999
    frame.to_csv(folder / "runs.csv", index=False)
    options = ["-t", "y", "--categorical", "bolts", "--missing", "-999", "-o", str(folder / "m.npz")]
    with pytest.raises(SystemExit, match="0"):
        main(["fit", str(folder / "runs.csv"), *options])
    return sinapsa.load(folder / "m.npz")


@pytest.fixture(scope="module")
def expected(table_model):
    with pytest.warns(UserWarning, match="Filled|never saw"):
        return table_model.predict(NEW)


def test_python_reads_labels_dates_and_gaps(build, table_model, expected):
    predict = build(table_model, "py").predict
    stamped = NEW.assign(day=pd.to_datetime(NEW["day"], format="ISO8601", utc=True))
    in_order = NEW[["metal", "load", "bolts", "day"]]
    for X in NEW, stamped, NEW.convert_dtypes(), NEW.to_dict("list"), in_order.to_numpy().tolist():
        with pytest.warns(UserWarning, match="Filled|never saw") as notes:
            np.testing.assert_allclose(predict(X), expected, 1e-9)
        assert any("never saw: ['gold']" in str(note.message) for note in notes)
    one = {"metal": " zinc ", "load": "0.5", "bolts": 4.0, "day": datetime.date(2024, 2, 29)}
    np.testing.assert_allclose(predict(one), expected[:1], 1e-9)


@pytest.mark.parametrize(
    ("X", "message"),
    [
        ([["tin", 0.5, 4, "01/02/2024"]], "Row 0 of 'day' is '01/02/2024', not a date"),
        ([["tin", 0.5, 4, 19782]], "not a date"),
        ([["tin", "1,234", 4, "2024-01-02"]], "Row 0 of 'load' is '1,234', not a number"),
        ([["tin", 0.5]], r"shape \(rows, 4\)"),
        (NEW.drop(columns="load"), "one column named 'load'"),
    ],
)
def test_python_guesses_nothing(build, table_model, X, message):
    with pytest.raises(ValueError, match=message):
        build(table_model, "py").predict(X)


def test_onnx_takes_labels_as_text(build, table_model, expected):
    feed = {
        "X": np.column_stack([NEW["load"], DAYS]),
        "categories": NEW[["metal", "bolts"]].fillna("").map(str),
    }
    found = build(table_model, "onnx").session.run(
        None, {key: np.array(value) for key, value in feed.items()}
    )
    np.testing.assert_allclose(found[0], expected, 1e-9)


def test_c_turns_labels_and_dates_into_numbers(build, table_model, expected):
    exported = build(table_model, "c")
    category, days = exported.library.m_category, exported.library.m_days
    category.restype = days.restype = ctypes.c_double
    metals = [category(0, label) for label in (b"zinc", b"tin", None, b"gold")]
    bolts = [category(2, str(count).encode()) for count in NEW["bolts"]]
    X = np.column_stack([metals, NEW["load"], bolts, DAYS])
    np.testing.assert_allclose(exported.predict(X)[:, 0], expected, 1e-9)
    X[2:, 0], X[3, 2] = [np.nan, 3], 0.5  # no code of a label either
    np.testing.assert_allclose(exported.predict(X)[:, 0], expected, 1e-9)
    for day in pd.date_range("1895-01-01", "2105-01-01", freq="59D"):
        assert days(day.year, day.month, day.day) == (day - pd.Timestamp(0)).days


def test_true_and_false_in_any_spelling(build):
    column = Input("wet", "category", (0.5, 0.5), ("FALSE", "TRUE"))
    model = TableModel(Adaline().fit(np.eye(2), [3, 5]), (column,), ("y",), ())
    np.testing.assert_allclose(build(model, "py").predict([True, "false", "TRUE"]), [5, 3, 5])


def test_a_frame_is_matched_by_name(build):
    frame = pd.DataFrame({"a": [0.0, 1, 2], "b": [1.0, 0, 5]})
    model = Adaline().fit(frame, [1, 2, 4])
    np.testing.assert_allclose(build(model, "py").predict(frame[["b", "a"]]), [1, 2, 4])


@pytest.fixture(scope="module")
def awkward():
    count = len(AWKWARD)
    estimator = Perceptron().fit(np.eye(count), AWKWARD)
    column = Input("".join(AWKWARD), "category", (1 / count,) * count, tuple(TIDIED))
    return TableModel(estimator, (column,), ("*/\\",), ())


def test_names_stay_text_in_c(build, awkward):
    library = build(awkward, "c").library
    library.m_category.restype = ctypes.c_double
    assert ctypes.c_char_p.in_dll(library, "m_input_names").value.decode() == "".join(AWKWARD)
    classes = (ctypes.c_char_p * len(AWKWARD)).in_dll(library, "m_classes")
    for category, label in zip(TIDIED, AWKWARD, strict=True):
        code = ctypes.c_double(library.m_category(0, category.encode()))
        assert classes[library.m_predict(ctypes.byref(code))].decode() == label


def test_names_stay_text_in_python_and_onnx(build, awkward, tmp_path):
    export(awkward, tmp_path / 'my "1".py')
    exported = runpy.run_path(str(tmp_path / 'my "1".py'))
    assert exported["INPUTS"] == ("".join(AWKWARD),)
    assert exported["predict"](AWKWARD).tolist() == AWKWARD
    assert repr(AWKWARD[2]) in exported["__doc__"]
    feed = {"categories": np.array(TIDIED, object)[:, None]}
    assert build(awkward, "onnx").session.run(None, feed)[0].tolist() == AWKWARD


@settings(derandomize=True, database=None, deadline=None)
@given(st.text('*/?\\"\n\r\u2028a'))
def test_no_text_disturbs_a_comment(text):
    shown = _in_comment(text)
    assert shown.isprintable()
    assert not any(mark in shown for mark in ("*/", "/*", "??"))


@pytest.mark.parametrize("compiler", ["gcc", "g++"])
def test_two_models_in_one_program(compile_c, table_model, expected, awkward, tmp_path, compiler):
    export(table_model, tmp_path / "2nd wear-rate.c")
    export(awkward, tmp_path / "größe.c")
    (tmp_path / "main.c").write_text(
        '#include <stdio.h>\n#define MODEL_2ND_WEAR_RATE_DECLARATIONS_ONLY\n#include "2nd wear-rate.c"\n'
        '#include "größe.c"\n'
        "int main(void) {\n"
        "    double x[MODEL_2ND_WEAR_RATE_INPUTS] = {2, 0.5, 0, 19782}, y[MODEL_2ND_WEAR_RATE_OUTPUTS];\n"
        "    model_2nd_wear_rate_predict(x, y);\n"
        '    printf("%.12f|%s", y[0], gro_e_classes[gro_e_predict(x)]);\n'
        "    return 0;\n}\n",
        "utf-8",
    )
    compile_c("-O2", "-c", tmp_path / "2nd wear-rate.c", "-o", tmp_path / "wear.o")
    compile_c(
        "-O2",
        tmp_path / "main.c",
        "-x",
        "none",
        tmp_path / "wear.o",
        "-o",
        tmp_path / "main",
        compiler=compiler,
    )
    value, label = subprocess.check_output(tmp_path / "main", text=True).split("|")
    assert (float(value), label) == (pytest.approx(expected[0], 1e-9), AWKWARD[2])
