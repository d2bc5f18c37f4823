"""`sinapsa fit` on a folder of Parquet files, without a scheduler."""

import json
import socket
import sys

import numpy as np
import pandas as pd
import pytest

import sinapsa

FIXED = "--kernel", "matern52", "--width", 1, "--smoothing", 0.01, "--centers", 60


@pytest.fixture(scope="module")
def runs(table, tmp_path_factory):
    """Gaps, an identifier, a category from folder names, and a label and a class that one row has."""
    frame = pd.DataFrame(np.column_stack(table), columns=list("abcy")).assign(id=range(50_000))
    frame["site"] = np.where(frame["id"] % 2, "far north", "south")
    frame["y"] += frame["site"] == "south"
    frame["metal"], frame["grade"] = "tin", 1 * (frame["b"] > 0.5)
    frame.loc[49_998, ["metal", "grade"]] = "gold", 7
    frame.loc[:99, "y"] = frame.loc[200:209, "c"] = np.nan
    folder = tmp_path_factory.mktemp("runs")
    frame[100:].to_parquet(folder, partition_cols=["site"], row_group_size=7000)
    frame[:100].to_parquet(folder, partition_cols=["site"])
    frame[:0].to_parquet(folder / "empty.parquet")
    for name in "_SUCCESS", "notes.txt":
        (folder / name).write_text("not a table")
    return folder, frame


def test_columns_are_handled_as_in_one_file_and_predict_takes_the_model(cli, runs, tmp_path, monkeypatch):
    folder, frame = runs
    monkeypatch.setattr("sinapsa.tables.folder._PIECE_CELLS", 50_000)
    fitted = cli("fit", folder, "-t", "y", "--ignore", "grade", "-o", tmp_path / "m.npz", "--json", *FIXED)
    assert fitted.status == 0, fitted.err
    assert "50,000 rows, 8 columns (5 Parquet files)" in fitted.err
    assert "Set aside 'id'" in fitted.err
    summary = json.loads(fitted.out)
    assert (summary["rows"], summary["report"]["chunks"]) == (49_900, 8)
    assert {entry["name"]: entry.get("categories") for entry in summary["inputs"]} == {
        **dict.fromkeys("abc"),
        "metal": ["gold", "tin"],
        "site": ["far north", "south"],
    }
    frame[300::100].to_csv(tmp_path / "new.csv", index=False)
    answers = cli("predict", tmp_path / "m.npz", tmp_path / "new.csv").table
    errors = answers.filter(like="predicted").iloc[:, 0] - answers["y"]
    assert errors.std() == pytest.approx(summary["targets"][0]["expected_rmse"], rel=0.1)
    assert errors.std() < 0.12


def test_a_class_that_one_row_has(cli, runs, tmp_path):
    options = "-t", "grade", "--classify", "--inputs", "a,b", "--periodic", "a=1", "-o", tmp_path / "m.npz"
    outcome = cli("fit", runs[0], *options, *FIXED)
    assert outcome.status == 0, outcome.err
    model = sinapsa.load(tmp_path / "m.npz")
    assert model.classes_.tolist() == [0, 1, 7]
    assert model.score(runs[1], runs[1]["grade"]) > 0.98


def test_refusals(cli, runs, tmp_path, monkeypatch):
    def refusal(*options, data=tmp_path):
        return cli("fit", data, "-t", "y", *FIXED, *options).error

    assert "holds no Parquet file" in refusal()
    assert "--model mlp needs the table in memory" in refusal("--model", "mlp")
    assert "neither a Parquet file" in refusal("--scheduler", "unused", data=runs[0] / "notes.txt")
    frame = runs[1][["a", "y"]].copy()
    frame.to_parquet(tmp_path / "1.parquet")
    frame.to_parquet(tmp_path / "part")
    assert "is an input of this command" in refusal("--out", tmp_path / "part")
    frame[["y"]].to_parquet(tmp_path / "2.parquet")
    assert "only one has 'a'" in refusal()
    (tmp_path / "2.parquet").write_bytes(b"PAR1 cut short")
    assert "2.parquet is damaged" in refusal()
    frame.loc[501, "a"] = np.inf
    frame[500:502].to_parquet(tmp_path / "2.parquet")
    assert "2.parquet, row 2, column 'a': 'inf' is not a finite number" in refusal()

    monkeypatch.setattr("sinapsa.cli.cluster._CONNECTING_SECONDS", 0.2)
    with socket.socket() as closed:  # bound, so that nothing else can be listening there
        closed.bind(("127.0.0.1", 0))
        assert "no Dask scheduler answers" in refusal("--scheduler", f"127.0.0.1:{closed.getsockname()[1]}")
    monkeypatch.setitem(sys.modules, "dask", None)
    assert "pip install 'dask[complete]'" in refusal()
