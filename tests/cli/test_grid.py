import os
from pathlib import Path

import numpy as np
import pytest
from matplotlib.image import imread

from sinapsa.tables import grid


def test_csv_and_array_hold_the_function(cli, fitted, write, monkeypatch):
    monkeypatch.setattr(grid, "BLOCK", 4)
    options = ["--axis", "b=2:8", "--axis", "A=0.25:0.75", "--size", "3x5", "--at", "metal=zinc"]
    table = cli("grid", fitted / "y.npz", *options).table
    assert list(table.columns) == ["b", "a", "y_predicted"]
    assert list(table["b"]) == [2] * 5 + [5] * 5 + [8] * 5
    np.testing.assert_allclose(table["y_predicted"], np.sin(3 * table["a"]) + table["b"] / 10, atol=0.01)
    cli("grid", fitted / "y.npz", *options, "--out", "g.npy")
    np.testing.assert_allclose(np.load("g.npy"), table["y_predicted"].to_numpy().reshape(3, 5))


def test_a_picture_shows_the_inputs_that_matter(cli, fitted, write):
    outcome = cli("grid", fitted / "y.npz", "--size", "20", "--out", "g.png")
    assert "Held: 'idle' at 0." in outcome.err
    assert "'metal' at tin" in outcome.err
    assert imread("g.png")[300:500, 300:700, :3].std(axis=(0, 1)).max() > 0.01


def test_class_regions(cli, fitted, write):
    cli("grid", fitted / "grade.npz", "--size", "2", "--axis", "b=1:9", "--out", "g.npy")
    assert np.load("g.npy").tolist() == ["hid", "hId"]
    cli("grid", fitted / "grade.npz", "--size", "20", "--out", "g.png")
    picture = imread("g.png")[:, 450, :3]
    np.testing.assert_allclose(picture[[150, 600]] * 255, [[31, 119, 180], [255, 127, 14]], atol=1)


def test_a_wide_range_beyond_the_data(cli, write):
    rows = "".join(f"{i % 5},{i // 5},{np.exp(i % 5 + i // 5)}\n" for i in range(25))
    cli("fit", write(rows), "-t", "3", "--log", "-o", "m.npz")
    assert "beyond the range" in cli("grid", "m.npz", "--axis", "1=0:9", "--axis", "2", "-o", "g.svg").err
    picture = Path("g.svg").read_text("utf-8")
    assert all(f"<!-- {text} -->" in picture for text in ("10", "1000", "Hatched: outside the training data"))


def test_dates_and_dollars(cli, write):
    days = "".join(f"2024-01-{day:02},{2 * day}\n" for day in range(1, 20))
    cli("fit", write("day,$\\no{$\n" + days), "-t", "2", "-o", "m.npz")
    table = cli("grid", "m.npz", "--axis", "day=2024-01-03:2024-01-04", "--size", "3").table
    assert list(table["day"]) == ["2024-01-03", "2024-01-03 12:00:00", "2024-01-04"]
    np.testing.assert_allclose(table.iloc[:, 1], [6, 7, 8], atol=0.01)
    assert cli("grid", "m.npz", "--out", "g.svg").status == 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--size 100000", "1,000,000,000,000,000 points"),
        ("--size 5000 --out g.png", "limit for .png is 4,000,000"),
        ("--size 1", "2 or more"),
        ("--size 3x3", "one for each of 3 axes"),
        ("--out g.doc", "must end in"),
        ("--axis a --axis b --axis idle --out g.png", "1 to 2 axes"),
        ("--axis metal", "is a category"),
        ("--axis a=1:0", "must rise"),
        ("--axis a=0:1:log", "needs positive"),
        ("--axis a=0:inf", "takes a number"),
        ("--axis a --at a=1", "named twice"),
        ("--at metal=gold", "one of 'tin', 'zinc'"),
        ("--at idel=1", "did you mean 'idle'"),
    ],
)
def test_refusals(cli, fitted, write, options, message):
    assert message in cli("grid", fitted / "y.npz", *options.split()).error
    assert not os.listdir()


def test_a_model_without_relevance_also_shows_the_inputs_that_matter(cli, fitted, write):
    options = "--inputs", "idle,metal,a,b", "--model", "compact", "--centers", 10
    cli("fit", fitted / "runs.csv", "-t", "y", "-o", "m.npz", *options)
    assert "Held: 'idle' at" in cli("grid", "m.npz", "--size", 2, "--out", "g.png").err


def test_a_logarithmic_axis(cli, fitted, write):
    options = fitted / "y.npz", "--axis", "b=0.01:10:log", "--size", 4
    np.testing.assert_allclose(cli("grid", *options).table["b"], [0.01, 0.1, 1, 10])
    cli("grid", *options, "--out", "g.svg")
    assert "<!-- 0.01 -->" in Path("g.svg").read_text("utf-8")
