"""Options that tell `fit` how rows or inputs hang together."""

import json
import re

import numpy as np
import pandas as pd
import pytest

import sinapsa


@pytest.fixture
def survey(write):
    rng = np.random.default_rng(0)
    site = np.repeat(np.arange(20), 6)
    frame = pd.DataFrame({"soil": rng.choice(["clay", "loam", "sand"], 120), "site": [f"s{k}" for k in site]})
    frame["Lon"], frame["lat"] = rng.uniform([-180, -80], [180, 80], (20, 2))[site].T
    frame["hour"] = rng.uniform(0, 24, 120)
    frame["y"] = np.cos(frame["hour"] * np.pi / 12) + rng.normal(size=20)[site]
    return write(frame.to_csv(index=False))


@pytest.mark.parametrize("model", ["rbf", "compact", "mlp"])
def test_the_error_with_groups_is_that_of_new_sites(cli, survey, model):
    outcome = cli("fit", survey, "-t", "y", "--groups", "site", "--model", model, "--json")
    summary = json.loads(outcome.out)
    assert [entry["name"] for entry in summary["inputs"]] == ["soil", "Lon", "lat", "hour"]
    assert summary["targets"][0]["expected_rmse"] > 0.6
    assert "group" in summary["report"]["error_method"]


def test_compare_says_that_it_kept_groups_whole(cli, survey):
    assert (
        "groups kept whole" in cli("compare", survey, "-t", "y", "--groups", "site", "--model", "linear").out
    )


def test_wrapped_inputs_travel_in_the_model(cli, survey, write):
    options = "--periodic", "hour=24", "--sphere", "lon,lat", "--ignore", "site"
    assert cli("fit", survey, "-t", "y", "-o", "m.npz", *options).status == 0
    queries = write("hour,lat,lon,soil\n0,10,-180,clay\n24,10,180,clay\n12,10,180,clay\n", "new.csv")
    first, second, noon = cli("predict", "m.npz", queries).table["y_predicted"]
    assert first == pytest.approx(second)
    assert first - noon == pytest.approx(2, abs=0.2)
    summary = cli("info", "m.npz").out
    assert re.search(r"hour .*, repeating every 24\n", summary)
    assert re.search(r"Lon .*, as longitude on the globe\n", summary)


def test_a_model_from_python_shows_what_wraps(cli, survey):
    frame = pd.read_csv(survey)
    model = sinapsa.RBFRegressor(periodic={"hour": 24}).fit(frame[["lat", "hour"]], frame["y"])
    sinapsa.save(model, "m.npz")
    inputs = json.loads(cli("info", "m.npz", "--json").out)["inputs"]
    assert [entry.get("period") for entry in inputs] == [None, 24]


def test_swapped_degrees_are_caught_by_their_names(cli, write):
    data = write("Latitude,Longitude,y\n" + "".join(f"{50 + i},{i % 3},{i}\n" for i in range(9)))
    assert "longitude first" in cli("fit", data, "-t", "y", "--sphere", "1,2").error


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--periodic", "hour"], "such as hour=24"),
        (["--periodic", "soil=3"], "not a numeric input"),
        (["--periodic", "hours=24"], "'hour'"),
        (["--sphere", "lon"], "two columns"),
        (["--sphere", "lat,lon"], "longitude first"),
        (["--periodic", "hour=24", "--model", "mlp"], "--periodic does not apply"),
    ],
)
def test_mistakes_are_explained(cli, survey, options, message):
    assert message in cli("fit", survey, "-t", "y", *options).error
