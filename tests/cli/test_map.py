"""`sinapsa map` and `sinapsa fit --model lvq`."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score

import sinapsa


@pytest.fixture
def blobs(write):
    """Three blobs, in columns of very different size."""
    X, codes = make_blobs(150, centers=[[0, 0], [12, 0], [0, 12]], random_state=0)
    frame = pd.DataFrame({"id": range(150), "a": X[:, 0] * 1e4, "$b_{$": X[:, 1] / 1e3})
    return write(frame.assign(kind=np.array(["=x", "y", "$z_{$"])[codes]).to_csv(index=False))


def test_rows_get_a_unit_and_a_cluster(cli, blobs):
    outcome = cli("map", blobs, "--label", "kind", "--shape", "8x7", "--picture", "map.png")
    rows = outcome.table
    assert list(rows)[4:] == ["unit", "unit_row", "unit_column", "cluster", "unit_distance"]
    assert (rows["unit"] == 7 * rows["unit_row"] + rows["unit_column"]).all()
    assert adjusted_rand_score(rows["kind"], rows["cluster"]) == 1
    assert "'=x" in set(rows["kind"])
    assert "150 rows of 2 inputs on 8 by 7 hexagonal units" in outcome.err
    assert Path("map.png").read_bytes().startswith(b"\x89PNG")


def test_options(cli, blobs):
    options = "--ignore", "kind", "--no-scale", "--clusters", 2, "--shape", 12, "--topology", "rectangular"
    assert cli("map", blobs, *options, "-o", "rows.csv").out == ""
    rows = pd.read_csv("rows.csv")
    assert adjusted_rand_score(rows["kind"] == "y", rows["cluster"]) == 1
    assert set(rows["unit_row"]) == {0}


def test_a_numeric_label_and_a_picture_as_out(cli, blobs):
    assert len(cli("map", blobs, "--label", "a", "--inputs", "kind", "-o", "map.svg").table) == 150
    assert "Mean a" in Path("map.svg").read_text()


def test_gaps_stay_and_an_empty_row_is_left_off(cli, write):
    outcome = cli("map", write("a,b,unit\n1,2,x\n,4,x\n3,6,y\n,,y\n5,10,\n"), "--label", "unit")
    assert outcome.table["unit_new"].isna().tolist() == [False, False, False, True, False]
    assert np.isnan(outcome.table["a"][1])
    assert "1 row with no input off the map, first row 5" in outcome.err


def test_identical_rows(cli, write):
    assert cli("map", write("a,b\n" + "0.1,2\n" * 9)).table["cluster"].tolist() == [0] * 9


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--shape", "4by4"], "such as 10x15"),
        (["--shape", "500x500"], "the limit is 10,000"),
        (["--shape", "2x2", "--clusters", 9], "Cannot form 9 clusters"),
        (["--picture", "map.txt"], "--picture must end in"),
        (["--out", "data.csv"], "is an input"),
        (["--out", "map.npz"], "written as CSV"),
        (["--label", "kynd"], "did you mean 'kind'"),
        (["--label", "a", "--inputs", "a"], "is the label"),
        (["--ignore", "2,3,4"], "no column left to map"),
    ],
)
def test_refusals(cli, blobs, options, message):
    assert message in cli("map", blobs, *options).error


def test_lvq_through_the_commands(cli, blobs):
    fit = cli("fit", blobs, "-t", "kind", "--model", "lvq", "--prototypes", 2, "-o", "m.npz", "--json")
    assert json.loads(fit.out)["targets"][0]["expected_accuracy"] == 1
    rows = cli("predict", "m.npz", blobs).table
    assert (rows["kind"] == rows["kind_predicted"]).all()
    assert "6 prototypes, up to 2 a class" in cli("info", "m.npz").out
    assert cli("grid", "m.npz", "--size", 9).table["kind_predicted"].nunique() == 3
    assert "predicts classes" in cli("fit", blobs, "-t", "a", "--model", "lvq").error


def test_a_saved_map_is_refused_by_name(cli, write):
    sinapsa.save(sinapsa.SOM().fit(np.eye(3)), "map.npz")
    assert "holds a SOM" in cli("info", "map.npz").error
