import csv
import errno
import io
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import sinapsa
from sinapsa.cli import predict
from sinapsa.cli.console import write_text
from sinapsa.tables import decoding


def test_columns_match_by_name_and_stay_as_spelled(cli, fitted, write, monkeypatch):
    monkeypatch.setattr(predict, "BLOCK", 2)
    rows = ["note,METAL,b,idle,a", "007,tin,5.0,.5,0.50", '"=1+1, or so",zinc,2,?,2e-1', "NA,gold,5,0.5,0.5"]
    outcome = cli("predict", fitted / "y.npz", write("\n".join([*rows, "far,tin,500,0.5,0.5"])))
    kept = [row[:5] for row in csv.reader(io.StringIO(outcome.out))]
    assert kept[:4] == list(csv.reader(row.replace("=", "'=") for row in rows))
    np.testing.assert_allclose(
        outcome.table["y_predicted"][:2], [np.sin(1.5) + 1.5, np.sin(0.6) + 0.2], atol=0.01
    )
    assert list(outcome.table["outside_training_data"]) == [0, 0, 1, 1]
    for fact in "never saw in 1 row, first in row 4: 'gold'", "1 in 'idle'", "2 rows of 4":
        assert fact in outcome.err


def test_std_and_gradient(cli, fitted, write):
    table = cli("predict", fitted / "y.npz", write("0.3 5 0.5 tin"), "--std", "--gradient").table
    assert 0 <= table["y_std"][0] < 0.05
    slopes = table.filter(like="gradient").iloc[0].to_dict()
    expected = {"y_gradient_a": 3 * np.cos(0.9), "y_gradient_b": 0.1, "y_gradient_idle": 0}
    assert slopes == pytest.approx(expected, abs=0.03)


def test_classes(cli, fitted, write):
    table = cli("predict", fitted / "grade.npz", write("a,b\n0.5,1\n0.5,9\n")).table
    assert list(table["grade_predicted"]) == ["hid", "hId"]
    assert table["grade_probability_hid"][0] > 0.8 > 0.2 > table["grade_probability_hid"][1]
    assert "probabilities" in cli("predict", fitted / "grade.npz", "data.csv", "--std").error


def test_decimal_commas_come_back(cli, fitted, write):
    out = cli("predict", fitted / "y.npz", write("a;b;idle;metal\n0,5;5;0,5;tin\n")).out
    assert out.splitlines()[1].startswith(("0,5;5;0,5;tin;2,49", "0,5;5;0,5;tin;2,50"))


def test_a_file_without_names_may_lack_the_target(cli, write):
    cli(
        "fit", write("".join(f"{2 * i + i % 3} {i} {i % 3} 7\n" for i in range(15))), "-t", "1", "-o", "m.npz"
    )
    for row in "0 4 1 7", "4 1 7":
        assert cli("predict", "m.npz", write(row)).table["column1_predicted"][0] == pytest.approx(9, abs=0.05)
    assert "2 columns and no names" in cli("predict", "m.npz", write("4 1")).error


@pytest.mark.parametrize("kind", ["RBFRegressor", "RBFInterpolator"])
def test_models_saved_from_python(cli, write, kind):
    X = np.random.default_rng(0).random((30, 2))
    Y = X @ [[1, 2], [3, 4]]
    model = sinapsa.RBFRegressor().fit(X, Y) if kind == "RBFRegressor" else sinapsa.RBFInterpolator(X, Y)
    sinapsa.save(model, "m.npz")
    assert cli("info", "m.npz").out.startswith(f"{kind} for 'y1', 'y2', from 30 rows of 2 inputs")
    assert json.loads(cli("info", "m.npz", "--json").out)["inputs"][0]["range"][1] == X[:, 0].max()
    assert "--inputs" in cli("predict", "m.npz", write("q,p\n0.25,0.5\n")).error
    row = cli("predict", "m.npz", "data.csv", "--inputs", "p,q", "--gradient").table.iloc[0]
    assert list(row[["y1_predicted", "y2_predicted", "y1_gradient_x2"]]) == pytest.approx(
        [1.25, 2, 3], abs=0.01
    )
    assert cli("grid", "m.npz", "--size", "4x3", "--out", "g.npy").status == 0
    assert np.load("g.npy").shape == (4, 3, 2)


def test_refusals(cli, fitted, write):
    model, data = fitted / "y.npz", write("a,b,idle,metal\n0.5,much,0.5,tin\n0.5,1,0.5,tin\n")
    assert "row 2, column 'b': 'much' is not a number" in cli("predict", model, data, "-o", "out.csv").error
    assert "not a sinapsa model" in cli("predict", data, model).error
    assert "is an input" in cli("predict", model, data, "--out", f"./{data}").error
    assert "has no column 'idle'" in cli("predict", model, write("a,b,metal\n1,2,tin\n")).error
    assert os.listdir() == [data]


def test_a_closed_pipe_ends_quietly(fitted):
    command = [sys.executable, "-m", "sinapsa", "predict", fitted / "grade.npz", "-"]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(command, **pipes) as process:
        process.stdout.close()
        process.stdin.write(b"a,b\n0.5,5\n")
        process.stdin.close()
        assert process.stderr.read().decode().splitlines() == [
            "Read standard input: 1 row, 2 columns (ascii, commas, header in row 1)."
        ]


def test_a_model_of_a_data_frame_gives_no_warning_and_keeps_its_y_apart(cli, write):
    frame = pd.DataFrame(np.random.default_rng(0).random((20, 2)), columns=["x", "y"])
    sinapsa.save(sinapsa.RBFRegressor().fit(frame, frame["x"] + 2 * frame["y"]), "m.npz")
    outcome = cli("predict", "m.npz", write("y,x\n0.5,0.25\n"))
    assert "Warning" not in outcome.err
    assert outcome.table["output_predicted"][0] == pytest.approx(1.25, abs=1e-3)


def test_the_marker_of_gaps_is_remembered(cli, write):
    rows = "".join(f"{x},{2 * x}\n" for x in range(1, 10))
    cli("fit", write(f"x,y\n{rows}-999,10\n"), "-t", "y", "--missing", "-999", "-o", "m.npz")
    outcome = cli("predict", "m.npz", write("x\n-999\n2\n"))
    assert "Filled missing inputs" in outcome.err
    np.testing.assert_allclose(outcome.table["y_predicted"], [10, 4], atol=1e-3)


@pytest.fixture
def in_pieces(monkeypatch):
    def cut():
        for size in "READ_BYTES", "FIRST_PIECE", "PIECE":
            monkeypatch.setattr(decoding, size, 900)
        monkeypatch.setattr(predict, "BLOCK", 30)

    return cut


def long_table():
    frame = pd.DataFrame(np.random.default_rng(1).random((700, 3)).round(4), columns=["a", "b", "idle"])
    frame = frame.assign(metal="tin", note='=a, "b"\nc')
    frame.loc[[3, 650], "a"] = np.nan
    frame.loc[[500, 690], "metal"] = "gold"
    return frame


def test_blocks_leave_no_trace(cli, fitted, write, in_pieces, monkeypatch):
    text = long_table().to_csv(index=False) + "Total,1,2,,\n"
    whole = cli("predict", fitted / "y.npz", write(text))
    in_pieces()
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(text.encode())))
    for source, name in ("data.csv", "data.csv"), ("-", "standard input"):
        cut = cli("predict", fitted / "y.npz", source, "--quiet")
        assert cut.err == whole.err.replace("data.csv", name)
        pd.testing.assert_frame_equal(cut.table, whole.table, atol=1e-7)
    for fact in "700 rows", "skipped 1 row", "2 in 'a'", "in 2 rows, first in row 502":
        assert whole.err.count(fact) == 1


def test_parquet_and_npy_give_what_csv_does(cli, fitted, write):
    frame = long_table()
    expected = cli("predict", fitted / "y.npz", write(frame.to_csv(index=False))).out
    frame.to_parquet("data.parquet")
    np.save("data.npy", frame.to_records(index=False, column_dtypes={"metal": "U4", "note": "S9"}))
    for name in "data.parquet", "data.npy":
        assert cli("predict", fitted / "y.npz", name).out == expected


def test_a_late_fault_leaves_the_old_output(cli, fitted, write, in_pieces):
    in_pieces()
    data, out = write(long_table().to_csv(index=False) + "0.5,much,0.5,tin,\n"), write("old", "out.csv")
    assert "row 702, column 'b'" in cli("predict", fitted / "y.npz", data, "-o", out).error
    assert sorted(os.listdir()) == [data, out]
    assert Path(out).read_text() == "old"


def test_a_pipe_closed_as_on_windows_is_a_broken_pipe(monkeypatch):
    class Closed(io.BytesIO):
        def write(self, content):
            raise OSError(errno.EINVAL, "Invalid argument")

    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(Closed()))
    with pytest.raises(BrokenPipeError):
        write_text(["a,b\n"], None)


def test_a_file_held_by_a_spreadsheet_is_refused_before_the_work(cli, write, monkeypatch):
    def held(*arguments):
        raise PermissionError(errno.EACCES, "Permission denied")

    out = write("old", "out.csv")
    monkeypatch.setattr(os, "open", held)
    assert "another program has the file open" in cli("predict", write("", "m.npz"), "-", "-o", out).error


@pytest.mark.parametrize("command", [["grid"], ["export", "-o", "m.c"]])
def test_an_altered_model_is_named_as_the_cause(cli, fitted, write, command):
    model = sinapsa.load(fitted / "y.npz")
    model.estimator.network_ = None
    sinapsa.save(model, "m.npz")
    assert "Error: the model in m.npz does not work" in cli(*command, "m.npz").err
