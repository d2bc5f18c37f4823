import json
import os
import subprocess
import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import sinapsa

LINE = "x;y;z\n" + "".join(f"{i},5;{2 * i + 2};{-i}\n" for i in range(12))


def test_the_summary_is_true_and_repeats_in_info(cli, fitted):
    fit = cli("fit", fitted / "runs.csv", "--target", "Y", "--ignore", "7")
    assert fit.out == cli("info", fitted / "y.npz").out
    assert "Set aside 'id'" in fit.err
    assert "Error to expect on new rows\n  y: about " in fit.out

    summary = json.loads(cli("info", fitted / "y.npz", "--json").out)
    assert (summary["model"], summary["rows"]) == ("RBFRegressor", 80)
    assert summary["targets"][0]["expected_rmse"] < 0.02
    relevance = {entry["name"]: entry["relevance"] for entry in summary["inputs"]}
    assert list(relevance) == ["a", "b", "idle", "metal"]
    assert sum(relevance.values()) == pytest.approx(1)
    assert relevance["idle"] < 0.02 < min(relevance["a"], relevance["metal"])


def test_a_text_target_is_classified(cli, fitted):
    (target,) = json.loads(cli("info", fitted / "grade.npz", "--json").out)["targets"]
    assert target["classes"] == ["hId", "hid"]
    assert target["expected_accuracy"] > 0.9
    assert "grade: right about" in cli("info", fitted / "grade.npz").out


def test_python_uses_the_same_file(fitted):
    frame = pd.read_csv(fitted / "runs.csv")
    np.testing.assert_allclose(sinapsa.load(fitted / "y.npz").predict(frame), frame["y"], atol=0.02)
    classifier = sinapsa.load(fitted / "grade.npz")
    assert list(classifier.predict([[0.5, 1], [0.5, 9]])) == ["hid", "hId"]
    assert classifier.report_["rows"] == 80


def test_options_fix_choices(cli, write):
    options = "--kernel gaussian --width 3 --smoothing 0.01 --degree 1 --no-log --no-warp --json"
    summary = json.loads(cli("fit", write(LINE), "-t", "y,z", "-o", "m.npz", *options.split()).out)
    report = summary["report"]
    assert (report["kernel"], report["degree"], report["warped"]) == ("gaussian", 1, False)
    assert [*report["width"], report["smoothing"]] == pytest.approx([3, 0.01])
    np.testing.assert_allclose(sinapsa.load("m.npz").predict([[4.0]]), [[9, -3.5]])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("none.csv -t y", "none.csv: No such file"),
        ("data.csv", "--target: 'x', 'y', 'z'"),
        ("data.csv -t yy", "did you mean 'y'"),
        ("data.csv -t y --ignore y", "is a target"),
        ("data.csv -t y --kernel round", "kernel must be"),
        ("data.csv -t y --width wide", "--width takes numbers"),
        ("data.csv -t y --classify --log", "--log does not apply"),
        ("data.csv -t y --encoding runes", "set --encoding"),
        ("m.npz -t y", "is an input"),
    ],
)
def test_bad_input_leaves_the_old_model(cli, write, arguments, message):
    write(LINE)
    assert message in cli("fit", *arguments.split(), "--out", write("old", "m.npz")).error
    assert Path("m.npz").read_text() == "old"


@pytest.mark.parametrize(
    ("out", "message"), [("no/m.npz", "folder does not exist"), (".", "a folder"), ("t.csv", "model.npz")]
)
def test_a_bad_output_is_refused_before_reading(cli, write, out, message):
    assert message in cli("fit", "none.csv", "-t", "y", "--out", out).error


def test_the_compact_model(cli, write):
    data = write("x,y\n" + "".join(f"{x},{np.sin(x)}\n" for x in np.linspace(0, 3, 40)))
    assert (
        "on 5 centres" in cli("fit", data, "-t", "y", "--model", "compact", "--centers", 5, "-o", "m.npz").out
    )
    table = cli("predict", "m.npz", data).table
    np.testing.assert_allclose(table["y_predicted"], table["y"], atol=0.02)
    assert "no standard deviation" in cli("predict", "m.npz", data, "--std").error
    assert (
        "--kernel does not apply"
        in cli("fit", data, "-t", "y", "--model", "compact", "--kernel", "cubic").error
    )


def test_ctrl_c(cli, write, monkeypatch):
    def interrupt(*arguments, **options):
        raise KeyboardInterrupt

    monkeypatch.setattr(sinapsa.RBFRegressor, "fit", interrupt)
    assert cli("fit", write(LINE), "-t", "y", "-o", "m.npz").status == 130
    assert os.listdir() == ["data.csv"]


@pytest.mark.filterwarnings("default")
def test_a_warning_is_one_plain_line(cli, write, monkeypatch):
    def complain(*arguments, **options):
        warnings.warn("two\nlines", stacklevel=1)
        raise MemoryError("needs 9 TB")

    monkeypatch.setattr(sinapsa.RBFRegressor, "fit", complain)
    assert cli("fit", write(LINE), "-t", "y").err.endswith("\nWarning: two lines\nError: needs 9 TB\n")


def test_names_cannot_drive_the_terminal(cli, write):
    outcome = cli("fit", write(LINE.replace("x", "\x1b[2J[bold]x")), "-t", "y")
    assert "\\x1b[2J[bold]x" in outcome.out
    assert "\x1b" not in outcome.out + outcome.err


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "sinapsa", "fit", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "--target" in done.stdout
    assert "numpy" not in done.stderr
