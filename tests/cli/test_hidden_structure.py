"""Errors and error bars for new subjects and later dates."""

import json

import numpy as np
import pandas as pd
import pytest

import sinapsa


def rms(values):
    return np.sqrt(np.mean(np.square(values)))


def growth(spell=int, subjects=120):
    rng = np.random.default_rng(0)
    who, age = np.repeat(np.arange(subjects), 4), np.tile(np.arange(4), subjects)
    y = 5 + age * rng.normal(2, 0.5, subjects)[who] + rng.normal(0, 0.05, len(who))
    return pd.DataFrame({"calf_id": [spell(k) for k in who], "age": age, "y": y}), who % 3 == 0


def drifting(rows=150):
    rng = np.random.default_rng(1)
    frame = pd.DataFrame({"date": pd.date_range("2020-01-01", periods=rows), "load": rng.random(rows)})
    return frame.assign(y=frame["load"] + np.cumsum(np.cumsum(rng.normal(0, 0.02, rows))))


def fit(cli, write, frame, *options):
    outcome = cli("fit", write(frame.to_csv(index=False)), "-t", "y", "-o", "m.npz", "--json", *options)
    assert outcome.status == 0, outcome.err
    return sinapsa.load("m.npz"), {v["for"]: v for v in json.loads(outcome.out)["targets"][0]["errors"]}


@pytest.mark.parametrize(
    ("spell", "options"), [(int, []), ("c{}".format, []), (int, ["--ignore", "calf_id"])]
)
def test_a_new_subject_gets_its_own_error(cli, write, spell, options):
    frame, new = growth(spell)
    model, errors = fit(cli, write, frame[~new], *options)
    rows, y = frame[new], frame["y"][new]
    found = cli("predict", "m.npz", write(rows.to_csv(index=False), "new.csv"), "--std").table
    misses = found["y_predicted"] - found["y"]
    assert 0.5 < errors["new_subjects"]["error"] / rms(misses) < 2
    assert found["outside_training_data"].all()
    assert np.mean(abs(misses) < 2 * found["y_std"]) > 0.8
    assert not model.outside(frame[~new]).any()
    if spell is int:  # an unseen text label also warns
        low, high = model.predict_interval(rows)
        assert np.mean((low < y) & (y < high)) > 0.85
        np.testing.assert_allclose(model.predict(rows, return_std=True)[1], found["y_std"], rtol=1e-5)
    assert "for a new 'calf_id'" in cli("info", "m.npz").out


def test_later_dates_get_error_bars_that_grow(cli, write):
    frame = drifting()
    model, errors = fit(cli, write, frame[:-15], "--report", "m.html")
    later = frame[-15:]
    means, stds = model.predict(later, return_std=True)
    low, high = model.predict_interval(later)
    assert errors["later_dates"]["error"] > 3 * errors["new_rows"]["error"]
    assert 0.2 < errors["later_dates"]["error"] / rms(means - later["y"]) < 5
    assert np.mean((low < later["y"]) & (later["y"] < high)) > 0.85
    assert stds[-1] > 3 * stds[0]
    assert model.outside(later).all()
    assert not model.outside(frame[:-15]).any()
    with open("m.html", encoding="utf-8") as page:
        assert "for <bdi>later dates, up to" in page.read()


@pytest.mark.parametrize("options", [["--no-log"], ["--log"], ["-t", "z"]])
def test_every_form_of_the_error_bar_agrees(cli, write, options):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"site": np.tile(np.arange(8), 20), "year": np.repeat(np.arange(2000, 2020), 8)})
    frame["y"] = 20 + rng.normal(size=8)[frame["site"]] + np.cumsum(rng.normal(size=20))[frame["year"] - 2000]
    frame = frame.assign(z=-frame["y"]) if "z" in options else frame
    # So wide a kernel knows nothing of sites or the future, and leaves the error bars to the tests.
    model, _ = fit(cli, write, frame, *options, "--kernel", "gaussian", "--width", "1e4", "--smoothing", "1")
    rows = pd.DataFrame({"site": [1, 9, 9, 10, 1, 2], "year": [2005, 2005, 2022, 2005, 2022, 2200]})
    own = model.estimator.predict(model.transform(rows), return_std=True)[1]
    stds = model.predict(rows, return_std=True)[1]
    np.testing.assert_array_equal(stds[0], own[0])
    assert (stds >= own).all()
    assert (stds[-1] > 1.05 * own[-1]).all()
    np.testing.assert_allclose(np.diagonal(model.predict(rows, return_cov=True)[1]).T, stds**2)
    quantiles = model.predict_quantiles(rows, [0.05, 0.5, 0.95])
    np.testing.assert_allclose(np.moveaxis(quantiles[..., ::2], -1, 0), model.predict_interval(rows, 0.9))
    np.testing.assert_allclose(model.predict_quantiles(rows, 0.5), quantiles[..., 1])
    paths = model.sample_y(rows, 20_000).reshape(6, -1, 20_000)[:, 0]
    covariance = model.predict(rows, return_cov=True, noise=False)[1].reshape(6, 6, -1)[..., 0]
    np.testing.assert_allclose(np.cov(paths), covariance, atol=0.05 * covariance.max())


@pytest.mark.parametrize("model", ["rbf", "lvq"])
def test_classes_get_an_accuracy_for_new_subjects(cli, write, model):
    rng = np.random.default_rng(0)
    who = np.repeat(np.arange(30), 5)
    frame = pd.DataFrame({"speaker": who, "pitch": rng.random(30)[who] + rng.normal(0, 0.002, 150)})
    _, errors = fit(cli, write, frame.assign(y=rng.choice(["a", "b"], 30)[who]), "--model", model)
    assert errors["new_subjects"]["error"] > 0.25
    assert model == "lvq" or errors["new_rows"]["error"] < 0.1


def test_groups_replace_the_search_for_subjects(cli, write):
    model, errors = fit(cli, write, growth(subjects=20)[0], "--groups", "calf_id")
    assert (model.subjects, list(errors)) == (None, ["new_rows"])


def test_a_date_that_is_not_an_input_may_be_absent(cli, write):
    frame = drifting(60)
    model, _ = fit(cli, write, frame[:-5], "--ignore", "date")
    rows = frame[-5:].assign(load=frame["load"][0])
    assert model.outside(rows).all()
    assert not model.outside(rows[["load"]]).any()
    assert "no account of 'date'" in cli("predict", "m.npz", write("date,load\nsoon,0.5\n", "new.csv")).err


def test_compare_measures_both(cli, write):
    frame = growth("c{}".format, 20)[0]
    result = sinapsa.compare(frame.drop(columns="y"), frame["y"], models=["rbf", "constant"])
    assert result.best.subject_error > 2 * result.best.error
    assert "Best for a new 'calf_id': rbf." in str(result)
    assert not sinapsa.compare(np.arange(80)[:, None], frame["y"], models=["linear"]).further

    data = write(drifting(80).to_csv(index=False))
    outcome = cli("compare", data, "-t", "y", "--model", "rbf,svm,constant", "--json", "--report", "c.html")
    best = json.loads(outcome.out)["scores"][0]
    assert best["later_error"] > 2 * best["error"]
    with open("c.html", encoding="utf-8") as page:
        assert "Later dates" in page.read()
