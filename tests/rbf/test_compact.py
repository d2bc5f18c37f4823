import json
import pickle

import numpy as np
import pytest
from sklearn.exceptions import ConvergenceWarning

import sinapsa
from sinapsa import CompactRBFRegressor


def wave(X):
    return np.sin(4 * X[:, 0]) * np.cos(3 * X[:, 1])


def rmse(model, X, y):
    return np.sqrt(np.mean((model.predict(X) - y) ** 2, axis=0))


X, NEW = np.random.default_rng(0).random((2, 300, 2))
BOTH = np.column_stack([wave(X), 1000 * X[:, 0] ** 2])


def test_defaults_reach_the_noise_with_few_centres_and_say_so():
    rng = np.random.default_rng(1)
    points, queries = rng.random((500, 4)), rng.random((3000, 4))
    model = CompactRBFRegressor().fit(points, wave(points) + rng.normal(0, 0.1, 500))
    assert len(model.centers_) <= 25
    assert rmse(model, queries, wave(queries)) < 0.04
    true = rmse(model, queries, wave(queries) + rng.normal(0, 0.1, 3000))
    assert model.report_["expected_rmse"][0] == pytest.approx(true, rel=0.12)
    assert json.loads(json.dumps(model.report_)) == model.report_


def test_twins_do_not_vouch_for_each_other():
    noise = np.random.default_rng(2).normal(size=60)
    model = CompactRBFRegressor(40, train=False).fit(np.tile(X[:60], (5, 1)), np.tile(noise, 5))
    assert model.report_["merged_rows"] == 240
    assert model.report_["expected_rmse"][0] > 0.9 * noise.std()


def test_differing_targets_at_one_point_count_as_error():
    y = np.r_[wave(X) + 0.5, wave(X) - 0.5]
    model = CompactRBFRegressor(30, train=False).fit(np.tile(X, (2, 1)), y)
    assert model.report_["expected_rmse"][0] == pytest.approx(0.5, rel=0.02)


@pytest.mark.parametrize("normalize", [False, True])
@pytest.mark.parametrize("train", [False, True])
def test_attributes_give_the_formula_and_gradient_its_derivative(normalize, train):
    model = CompactRBFRegressor(7, normalize=normalize, train=train, smoothing=1e-3).fit(X * [1, 50], BOTH)
    queries = NEW * [1, 50]
    units = np.exp(-(((queries[:, None] - model.centers_) @ model.metric_) ** 2).sum(2) / model.widths_**2)
    units /= units.sum(axis=1, keepdims=True) if normalize else 1
    np.testing.assert_allclose(model.predict(queries), units @ model.weights_ + model.intercept_, atol=1e-7)
    slopes = [(model.predict(queries + h) - model.predict(queries - h)) / 2e-5 for h in 1e-5 * np.eye(2)]
    np.testing.assert_allclose(model.gradient(queries), np.stack(slopes, axis=2), rtol=1e-5, atol=1e-4)


def test_normalized_output_stays_between_the_weights_however_far():
    model = CompactRBFRegressor(10, normalize=True, train=False).fit(X, wave(X))
    values = model.predict(np.concatenate([(NEW - 0.5) * reach for reach in (1, 1e3, 1e200)]))
    assert model.weights_.min() - 1e-9 <= values.min() < values.max() <= model.weights_.max() + 1e-9


def test_far_from_the_data_it_is_flagged_and_does_not_sink_to_zero():
    model = CompactRBFRegressor().fit(X[:80, :1], 100 + np.sin(6 * X[:80, 0]))
    assert model.outside([[0.5], [50]]).tolist() == [False, True]
    assert 90 < model.predict([[50]])[0] < 110


def test_units_origins_and_constant_columns_do_not_matter():
    def mapped(points):
        return np.column_stack([points * [1e-6, 1e4] + [0, 5e6], np.full(len(points), 7.0)])

    plain = CompactRBFRegressor(12, train=False).fit(X, wave(X))
    moved = CompactRBFRegressor(12, train=False).fit(mapped(X), 1e-30 * wave(X))
    assert rmse(moved, mapped(NEW), 1e-30 * wave(NEW)) < 2e-30 * rmse(plain, NEW, wave(NEW))
    np.testing.assert_array_equal(moved.predict(mapped(NEW)), moved.predict(mapped(NEW) + np.eye(3)[2]))


def test_a_far_outlier_does_not_spoil_the_rest():
    model = CompactRBFRegressor(16).fit(np.r_[X, [[1e4, 0]]], np.r_[wave(X), 0])
    assert rmse(model, NEW, wave(NEW)) < 0.01


def test_radius_finds_the_blobs_and_each_gets_its_own_width():
    rng = np.random.default_rng(3)
    places = np.array([[0, 0], [4, 0], [0, 4], [20, 20]])
    points = np.concatenate([place + rng.normal(0, 0.2, (50, 2)) for place in places])
    model = CompactRBFRegressor(radius=0.25, train=False).fit(points, points.sum(axis=1))
    assert sorted(model.centers_.round().tolist()) == sorted(places.tolist())
    assert model.widths_[model.centers_[:, 0].argmax()] > 3 * model.widths_.min()


@pytest.mark.parametrize("part", ["centers", "widths", "norm"])
def test_training_moves_only_what_is_named(part):
    still, moved = (CompactRBFRegressor(6, train=train).fit(X, wave(X)) for train in (False, part))
    for name, attribute in {"centers": "centers_", "widths": "widths_", "norm": "metric_"}.items():
        assert np.allclose(getattr(still, attribute), getattr(moved, attribute)) == (name != part)
    assert rmse(moved, NEW, wave(NEW)) < rmse(still, NEW, wave(NEW))


def test_the_norm_finds_an_oblique_direction():
    points = np.random.default_rng(4).normal(size=(400, 5))
    direction = np.array([1, -1, 1, 0, 0]) / 3**0.5
    model = CompactRBFRegressor(8).fit(points, np.sin(2 * points @ direction))
    assert abs(np.linalg.svd(model.metric_)[0][:, 0] @ direction) > 0.95


@pytest.mark.parametrize("width", ["auto", 0.4])
def test_greedy_growth_stops_at_the_goal(width):
    models = [CompactRBFRegressor(greedy=True, goal=g, width=width).fit(X, wave(X)) for g in (1e-2, 1e-5)]
    for model in models:
        assert rmse(model, X, wave(X)) <= model.goal
        assert np.abs(model.centers_[:, None] - X).sum(axis=2).min(axis=1).max() < 1e-12
    size = len(models[0].centers_)
    assert size < len(models[1].centers_)
    with pytest.warns(ConvergenceWarning, match="above the goal"):
        CompactRBFRegressor(greedy=True, goal=1e-2, width=width, max_centers=size - 1).fit(X, wave(X))


def test_gradient_descent_arrives_at_least_squares_or_stops_at_the_goal():
    options = {"centers": 12, "width": 0.25, "smoothing": 0.01}
    exact = CompactRBFRegressor(**options).fit(X, wave(X))
    descent = CompactRBFRegressor(**options, solver="gradient_descent").fit(X, wave(X))
    np.testing.assert_allclose(descent.predict(NEW), exact.predict(NEW), atol=1e-4)
    early = CompactRBFRegressor(**options, solver="gradient_descent", goal=0.3).fit(X, wave(X))
    assert (descent.report_["stopped"], early.report_["stopped"]) == ("converged", "goal")
    assert rmse(exact, X, wave(X)) < rmse(early, X, wave(X)) <= 0.3


@pytest.mark.parametrize(
    ("options", "cap"),
    [
        ({"centers": 6, "max_iter": 3}, "max_iter"),
        ({"centers": 6, "max_iter": 3, "solver": "gradient_descent"}, "max_iter"),
        ({"max_centers": 8, "train": False}, "max_centers"),
        ({"max_centers": 8, "radius": 0.01, "train": False}, "max_centers"),
    ],
)
def test_reaching_a_cap_warns(options, cap):
    with pytest.warns(ConvergenceWarning, match=cap):
        assert CompactRBFRegressor(**options).fit(X, wave(X)).report_["stopped"] == cap


@pytest.mark.parametrize("options", [{}, {"greedy": True}, {"normalize": True}, {"radius": 1.0}])
@pytest.mark.parametrize("rows", [1, 2, 3, 20])
def test_few_rows_and_a_constant_target(rows, options):
    model = CompactRBFRegressor(**options).fit(X[:rows], np.full(rows, 5.0))
    np.testing.assert_allclose(model.predict(NEW), 5.0, rtol=1e-14)


def test_many_rows_all_reach_the_output_weights():
    rng = np.random.default_rng(5)
    points = rng.random((60_000, 2))
    model = CompactRBFRegressor(30, train=False).fit(points, wave(points) + rng.normal(0, 1, len(points)))
    assert rmse(model, NEW, wave(NEW)) < 0.04  # the 4,000 rows that place the centres would give 0.07
    assert model.report_["error_method"] == "10,000 held-out rows"


@pytest.mark.parametrize(
    "options",
    [
        {"centers": 0},
        {"centers": 2.5},
        {"radius": -1},
        {"radius": 1, "centers": 3},
        {"goal": np.nan},
        {"goal": [1, 2]},
        {"width": [1, 0]},
        {"width": "wide"},
        {"train": "weights"},
        {"solver": "dense"},
        {"normalize": "no"},
        {"max_centers": None},
    ],
)
def test_a_bad_argument_is_named(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        CompactRBFRegressor(**options).fit(X, wave(X))


def test_saved_model_is_small_and_the_same(tmp_path):
    points = np.random.default_rng(6).random((5000, 2))
    model = CompactRBFRegressor(10, train=False).fit(points, wave(points))
    sinapsa.save(model, tmp_path / "model.npz")
    assert (tmp_path / "model.npz").stat().st_size < 10_000
    for copy in sinapsa.load(tmp_path / "model.npz"), pickle.loads(pickle.dumps(model)):
        np.testing.assert_array_equal(copy.gradient(NEW), model.gradient(NEW))


def test_a_failed_fit_leaves_no_old_network_behind():
    X = np.random.default_rng(0).random((20, 3))
    model = CompactRBFRegressor(3, train=False).fit(X[:, :1], X[:, 0])
    with pytest.raises(ValueError, match="centers"):
        model.set_params(centers=-1).fit(X, X[:, 0])
    with pytest.raises(ValueError, match="not fitted"):
        model.predict(X)
