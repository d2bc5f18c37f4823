import numpy as np
import pandas as pd
import pytest

from sinapsa import RBFClassifier, RBFRegressor, load, save


def differences(function, X, step=1e-3):
    steps = step * np.eye(X.shape[1])
    return np.stack([(function(X + h) - function(X - h)) / (2 * step) for h in steps], axis=-1)


def on_globe(X):
    lon, lat = np.radians(X.T)
    return np.cos(lat) * np.cos(lon - 1) + np.sin(2 * np.sin(lat)) + np.cos(lat) ** 2 * np.sin(2 * lon)


@pytest.fixture(scope="module")
def wind():
    rng = np.random.default_rng(0)
    X = rng.random((120, 3)) * [1, 360, 1]
    y = np.exp(np.cos(np.radians(X[:, 1] - 20))) + X[:, 0] ** 2 + 0.01 * rng.normal(size=120)
    return X, y, RBFRegressor(periodic={1: 360}).fit(X, y)


def test_both_ends_of_an_angle_agree_in_value_slope_and_spread(wind):
    _, _, model = wind
    X = np.array([[0.5, angle, 0.5] for angle in (0, 360, -720)])
    for answer in (*model.predict(X, return_std=True), model.gradient(X), *model.predict_interval(X)):
        np.testing.assert_allclose(answer[1:], [answer[0]] * 2, rtol=1e-6)
    assert model.predict(X)[0] == pytest.approx(np.exp(np.cos(np.radians(20))) + 0.25, abs=0.02)
    assert not model.outside(X).any()


def test_everything_is_told_for_the_users_inputs(wind, tmp_path):
    X, _, model = wind
    np.testing.assert_allclose(model.gradient(X[:9]), differences(model.predict, X[:9]), atol=1e-4)
    np.testing.assert_array_equal(model.bounds_, np.column_stack([X.min(axis=0), X.max(axis=0)]))
    assert model.relevance_[1] > 0.7 > model.relevance_[0] > 0.03 > model.relevance_[2]
    assert len(model.report_["width"]) == len(model.width_) == len(model.typical_) == 3
    save(model, tmp_path / "wind.npz")
    np.testing.assert_array_equal(load(tmp_path / "wind.npz").predict(X), model.predict(X))


def test_the_unit_of_an_angle_changes_nothing(wind):
    X, y, model = wind
    hours = pd.DataFrame(X / [1, 15, 1], columns=["a", "hour", "b"])
    other = RBFRegressor(periodic={"hour": 24}).fit(hours, y)
    np.testing.assert_allclose(other.predict(hours), model.predict(X), atol=1e-3)


def test_a_radial_kernel_does_not_care_where_angles_start(wind):
    X, y, _ = wind
    model, turned = (
        RBFRegressor("matern52", additive=False, degree=0, periodic={1: 360}),
        X + np.array([0, 77, 0]),
    )
    np.testing.assert_allclose(model.fit(X, y).predict(X), model.fit(turned, y).predict(turned), atol=1e-4)


def test_all_longitudes_agree_at_a_pole_and_across_the_date_line():
    rng = np.random.default_rng(1)
    X = np.column_stack([rng.uniform(-180, 180, 250), np.degrees(np.arcsin(rng.uniform(-1, 1, 250)))])
    model = RBFRegressor(sphere=(0, 1)).fit(X[:200], on_globe(X[:200]))
    assert np.abs(model.predict(X[200:]) - on_globe(X[200:])).max() < 1e-3
    pole = np.column_stack([np.linspace(-180, 180, 7), np.full(7, 90)])
    assert np.ptp(model.predict(pole)) < 1e-7
    assert np.abs(model.gradient(pole)[:, 0]).max() == 0
    assert np.ptp(model.predict([[180, 10], [-180, 10]])) < 1e-7
    np.testing.assert_allclose(model.gradient(X[200:]), differences(on_globe, X[200:]), atol=1e-4)
    assert model.width_[0] == model.width_[1]


def test_a_given_width_is_in_degrees_of_arc():
    X = np.array([[0.0, 60], [2, 60], [100, -20]])
    model = RBFRegressor("gaussian", 1.0, 0, degree=-1, sphere=(0, 1)).fit(X, [1.0, 0, 0])
    # At 60 degrees north, two degrees of longitude are one of arc.
    overlap = np.exp(-1.0)
    assert model.predict([[1, 60]])[0] == pytest.approx(np.exp(-0.25) / (1 + overlap), rel=1e-3)
    np.testing.assert_allclose(model.width_, 1)


def test_classes_wrap_round_too():
    hours = np.random.default_rng(2).uniform(1, 23, (80, 1))
    model = RBFClassifier(periodic={0: 24}).fit(hours, np.abs(hours[:, 0] - 12) > 7)
    assert model.predict([[0], [24], [36]]).tolist() == [True, True, False]
    np.testing.assert_allclose(
        model.gradient(hours + 0.01), differences(model.predict_proba, hours + 0.01, 1e-5), atol=1e-4
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"periodic": [0]}, "must map columns to periods"),
        ({"periodic": {5: 360}}, "no input 5"),
        ({"periodic": {0: 0}}, "positive number"),
        ({"sphere": (0, 0)}, "two different columns"),
        ({"sphere": (0, 2), "periodic": {0: 360}}, "two different columns"),
        ({"sphere": (0, 1)}, "longitude first"),
        ({"sphere": (1, 2), "width": [1, 2, 3]}, "share one width"),
    ],
)
def test_bad_arguments_are_explained(wind, options, message):
    with pytest.raises(ValueError, match=message):
        RBFRegressor(**options).fit(*wind[:2])


@pytest.mark.parametrize(
    ("period", "seen"), [(7, [1, 6]), (360, [10.1, 370.1]), (2 * np.pi, np.pi * np.arange(14))]
)
def test_rounding_does_not_pass_for_a_side_of_the_circle_that_varies(period, seen):
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.choice(seen, 60), rng.random(60)])
    y = np.cos(2 * np.pi * X[:, 0] / period - 0.7) + X[:, 1] + 0.05 * rng.normal(size=60)
    model = RBFRegressor(periodic={0: period}, degree=1).fit(X, y)
    between = [[period / 4, 0.5]]
    assert abs(model.predict(between)[0]) < 3
    assert model.outside(between).all()
    assert not model.outside(X).any()
