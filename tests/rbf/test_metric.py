"""The weighted norm, and second terms."""

import re

import numpy as np
import pandas as pd
import pytest

import sinapsa
from sinapsa import RBFRegressor
from sinapsa.cli import main

NOISE = 0.05
AXES = np.linalg.qr(np.random.default_rng(0).normal(size=(8, 2)))[0]


def rmse(a, b):
    return np.sqrt(np.mean((a - b) ** 2))


def ridges(X):
    u, v = (X @ AXES).T
    return np.sin(2 * u) + 0.5 * u * v


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(1)
    X, queries = rng.normal(size=(2, 500, 8))
    return X, ridges(X) + NOISE * rng.normal(size=500), queries


@pytest.fixture(scope="module")
def model(table):
    return RBFRegressor().fit(*table[:2])


def test_oblique_directions_cut_the_error_and_the_stated_one_allows_for_learning_them(table, model):
    X, y, queries = table
    error = rmse(model.predict(queries), ridges(queries))
    diagonal = RBFRegressor(metric="diagonal").fit(X, y)
    assert diagonal.report_["metric_rank"] == 0 < model.report_["metric_rank"]
    assert error < rmse(diagonal.predict(queries), ridges(queries)) / 3
    assert model.report_["expected_rmse"][0] == pytest.approx(np.hypot(error, NOISE), rel=0.25)
    assert model.report_["optimism"] > diagonal.report_["optimism"]


def test_the_gradient_matches_differences_and_the_file_keeps_it(table, model, tmp_path):
    queries = table[2][:20]
    steps = 1e-4 * np.eye(8)
    differences = [(model.predict(queries + h) - model.predict(queries - h)) / 2e-4 for h in steps]
    np.testing.assert_allclose(model.gradient(queries), np.transpose(differences), atol=1e-4)
    sinapsa.save(model, tmp_path / "model.npz")
    loaded = sinapsa.load(tmp_path / "model.npz")
    np.testing.assert_array_equal(loaded.gradient(queries), model.gradient(queries))


@pytest.mark.parametrize("solver", [{"solver": "iterative", "tol": 1e-4}, {"centers": 250}])
def test_every_solver_takes_the_metric(table, model, solver):
    X, y, queries = table
    other = RBFRegressor(**solver).fit(X, y)
    assert other.report_["metric_rank"] > 0
    mean, std = other.predict(queries, return_std=True)
    assert rmse(mean, ridges(queries)) < 1.5 * rmse(model.predict(queries), ridges(queries))
    assert 0.7 < np.median(std / model.predict(queries, return_std=True)[1]) < 1.4


def test_turning_the_inputs_hardly_changes_the_error():
    rng = np.random.default_rng(2)
    X, queries = rng.uniform(-1, 1, (200, 2)), rng.uniform(-0.8, 0.8, (500, 2))
    errors = []
    for angle in 0, 0.7:
        turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
        y, truth = (np.sin(8 * Z[:, 0] + np.sin(Z[:, 1])) for Z in (X, queries))
        y += NOISE * np.random.default_rng(0).normal(size=200)
        errors.append(rmse(RBFRegressor().fit(X @ turn, y).predict(queries @ turn), truth))
    assert errors[1] < 1.25 * errors[0]


@pytest.mark.parametrize("seed", range(4))
def test_a_function_of_single_inputs_gets_no_directions_unless_asked(seed):
    rng = np.random.default_rng(seed)
    X = rng.random((150, 4))
    y = np.sin(6 * X[:, 0]) + np.cos(5 * X[:, 1]) + 0.2 * rng.normal(size=150)
    assert RBFRegressor().fit(X, y).report_["metric_rank"] == 0
    assert RBFRegressor(metric="full").fit(X, y).report_["metric_rank"] > 0


def test_a_second_term_takes_detail_of_another_scale():
    def two_scales(X):
        return np.sin(3 * X[:, 0] * X[:, 1]) * X[:, 2] + 0.1 * np.sin(12 * X[:, 3]) * np.sin(12 * X[:, 4])

    X, queries = np.random.default_rng(3).random((2, 400, 5))
    both, one = (RBFRegressor(stabilizer=kind).fit(X, two_scales(X)) for kind in ("auto", "radial"))
    assert both.report_["second_term"]
    assert one.report_["second_term"] is None
    errors = [rmse(fit.predict(queries), two_scales(queries)) for fit in (both, one)]
    assert errors[0] < 0.75 * errors[1]


def test_a_given_width_turns_the_metric_off(table):
    assert RBFRegressor(width=3.0).fit(*table[:2]).report_["metric_rank"] == 0


@pytest.mark.parametrize("arguments", [{"width": 1.0}, {"stabilizer": "tensor"}, {"metric": "round"}])
def test_a_metric_that_cannot_be_learnt_is_refused(table, arguments):
    with pytest.raises(ValueError, match="metric"):
        RBFRegressor(**{"metric": "full"} | arguments).fit(*table[:2])


def test_the_directions_span_those_of_the_function(table, model):
    assert model.direction_shares_[:2].sum() > 0.98
    truth = np.linalg.qr(AXES * table[0].std(axis=0)[:, None])[0]
    assert np.linalg.svd(model.directions_[:2] @ truth)[1].min() > 0.99


def test_the_command_line_shows_the_directions(tmp_path, capsys):
    X = np.random.default_rng(4).normal(size=(200, 3))
    pd.DataFrame(X, columns=["a", "<b>", "c"]).assign(y=np.sin(2 * X[:, 0] - 3 * X[:, 1])).to_csv(
        data := tmp_path / "data.csv", index=False
    )
    page = tmp_path / "fit.html"
    with pytest.raises(SystemExit, match="0"):
        main(["fit", str(data), "--target", "y", "--out", str(tmp_path / "m.npz"), "--report", str(page)])
    assert re.search(r"Which directions matter\n  100%  0\.8\d <b> - 0\.5\d a\n", capsys.readouterr().out)
    assert re.search(r"0\.8\d &lt;b&gt; - 0\.5\d a", page.read_text())
