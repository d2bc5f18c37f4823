"""Error bars and flags for rows that lack an input."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import sinapsa

pytestmark = pytest.mark.filterwarnings("ignore:Filled missing inputs")


def runs(rows, seed):
    rng = np.random.default_rng(seed)
    a, b, idle = rng.random((3, rows))
    day, tin = rng.integers(0, 5, rows), rng.random(rows) < 0.5
    frame = pd.DataFrame({"a": a**2, "b": b, "idle": idle, "metal": np.where(tin, "tin", "zinc")})
    frame["made"] = np.datetime_as_string(np.datetime64("2024-01-01") + day)
    y = 10 * a**2 + b + day + 3 * tin + rng.normal(0, 0.1, rows)
    return frame.assign(y=y, life=np.exp(4 * a**2 + rng.normal(0, 0.1, rows)))


def fit(cli, folder, frame, *options):
    frame.to_csv(folder / "runs.csv", index=False)
    assert cli("fit", folder / "runs.csv", "-o", folder / "m.npz", *options).status == 0
    return sinapsa.load(folder / "m.npz")


@pytest.fixture(scope="module")
def model(cli, tmp_path_factory):
    return fit(cli, tmp_path_factory.mktemp("blanks"), runs(100, 0), "-t", "y,life")


@pytest.mark.parametrize("column", ["a", "made", "metal"])
def test_every_error_bar_includes_what_a_blank_could_do(model, column):
    new = runs(200, 1).assign(**{column: np.nan})
    truth, (means, stds) = new[["y", "life"]].to_numpy(), model.predict(new, return_std=True)
    np.testing.assert_array_equal(means, model.predict(new))
    assert 0.5 < np.sqrt(np.mean((truth - means)[:, 0] ** 2) / np.mean(stds[:, 0] ** 2)) < 1.3
    low, high = model.predict_interval(new)
    assert ((low < truth) & (truth < high)).mean(axis=0).min() > 0.88
    assert low[:, 1].min() > 0
    assert model.outside(new).all()
    few = new[:4]
    np.testing.assert_allclose(model.predict_quantiles(few, [0.025, 0.975])[..., 1], high[:4], 1e-5)
    np.testing.assert_allclose(np.diagonal(model.predict(few, return_cov=True)[1]).T, stds[:4] ** 2, 1e-4)
    assert model.sample_y(few, 200)[:, 0].std(axis=1).min() > 1


def test_an_idle_blank_adds_little_and_complete_rows_nothing(model):
    whole = runs(60, 1)
    new = whole.assign(idle=whole["idle"].mask(whole.index < 30))
    stds, own = (model.predict(rows, return_std=True)[1] for rows in (new, whole))
    np.testing.assert_allclose(stds[30:], own[30:], 1e-6)
    assert np.median(stds[:30] / own[:30]) < 1.15
    assert model.outside(new).sum() <= model.outside(whole).sum()


def test_the_command_needs_no_stored_quantiles(cli, model, write):
    sinapsa.save(replace(model, inputs=tuple(replace(one, quantiles=()) for one in model.inputs)), "m.npz")
    data = write(runs(5, 1).assign(a=np.nan).to_csv(index=False))
    assert cli("predict", "m.npz", data, "--std").table["y_std"].min() > 2
    assert cli("predict", "m.npz", data).table["outside_training_data"].all()


def test_gaps_that_training_had_are_not_counted_twice(cli, tmp_path):
    frame, new = runs(200, 0), runs(200, 1).assign(a=np.nan)
    frame.loc[::3, "a"] = np.nan
    model = fit(cli, tmp_path, frame, "-t", "y", "--ignore", "life")
    means, stds = model.predict(new, return_std=True)
    assert 0.75 < np.sqrt(np.mean((new["y"] - means) ** 2) / np.mean(stds**2)) < 1.25
    assert model.outside(new).mean() < 0.2


def test_a_classifier_flags_a_blank_that_decides_the_class(fitted):
    rows = pd.DataFrame({"a": [0.5, np.nan], "b": [np.nan, 8.0]})
    assert sinapsa.load(fitted / "grade.npz").outside(rows).tolist() == [True, False]
