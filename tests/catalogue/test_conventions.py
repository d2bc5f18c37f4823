"""What every network of the catalogue promises."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import sinapsa
from sinapsa import (
    CascadeCorrelation,
    CascadeRegressor,
    CategoricalLearning,
    Counterpropagation,
    Infomax,
    Madaline,
    ProbabilisticClassifier,
    Recirculation,
)

MODELS = [
    ProbabilisticClassifier(),
    CategoricalLearning(2, epochs=2, scale=True),
    Counterpropagation(30, epochs=2),
    CascadeCorrelation(1, n_candidates=2),
    CascadeRegressor(1, n_candidates=2),
    Madaline(3, n_init=1),
    Recirculation(epochs=20),
    Infomax(),
]
X = np.random.default_rng(0).normal(size=(120, 4)) * [3, 2, 1, 1]
Y = (X[:, 0] * X[:, 1] > 0).astype(int)
each_model = pytest.mark.parametrize("model", MODELS, ids=lambda model: type(model).__name__)


def answer(model, rows):
    names = "decision_function", "predict_proba", "denoise", "predict"
    return next(getattr(model, name) for name in names if hasattr(model, name))(rows)


def seeded(model, **settings):
    return clone(model).set_params(random_state=1, **settings)


@each_model
def test_a_file_a_pickle_and_the_same_seed_give_the_same_answers(model, tmp_path):
    frame = pd.DataFrame(X, columns=list("abcd"))
    fitted = seeded(model).fit(frame, Y)
    expected = answer(fitted, frame)
    assert {"solver", "iterations", "loss", "stopped"} <= json.loads(json.dumps(fitted.report_)).keys()
    sinapsa.save(fitted, tmp_path / "model.npz")
    twins = sinapsa.load(tmp_path / "model.npz"), pickle.loads(pickle.dumps(fitted))
    loud = {"verbose": True} if hasattr(model, "verbose") else {}
    for twin in *twins, seeded(model, **loud).fit(frame, Y):
        np.testing.assert_array_equal(answer(twin, frame), expected)


@each_model
@pytest.mark.parametrize("unit", [1e-40, 1e40])
def test_it_learns_in_any_unit_of_measurement(model, unit):
    rows, labels = (X[:, :2] + 100) * unit, (X[:, 0] > 0).astype(int)
    fitted = seeded(model).fit(rows, labels)
    if hasattr(fitted, "denoise"):
        assert -fitted.score(rows) / unit**2 < 1.1 * X[:, 1].var()
    else:
        assert fitted.score(rows, labels) > 0.8


@each_model
def test_constant_inputs_give_finite_answers(model):
    assert np.isfinite(answer(seeded(model).fit(np.full((40, 3), 0.1), Y[:40]), X[:, :3])).all()


@each_model
def test_a_failed_fit_leaves_no_old_model(model):
    fitted = seeded(model).fit(X, Y)
    with pytest.raises(ValueError, match="NaN"):
        fitted.fit(np.full((120, 2), np.nan), Y)
    with pytest.raises(NotFittedError):
        answer(fitted, X[:, :2])


@pytest.mark.parametrize(
    ("steps", "name", "poor", "good"),
    [
        ([ProbabilisticClassifier()], "width", 30.0, "auto"),
        ([CategoricalLearning(random_state=0)], "prototypes_per_class", 1, 6),
        ([Counterpropagation(random_state=0)], "n_units", 1, 20),
        ([CascadeCorrelation()], "n_units", 0, 3),
        ([Madaline()], "n_units", 1, 7),
        ([Recirculation(epochs=50, random_state=0), ProbabilisticClassifier(0.3)], "n_components", 1, 2),
        ([Infomax(random_state=0), ProbabilisticClassifier(0.3)], "n_components", 1, 2),
    ],
)
def test_a_grid_search_over_a_pipeline_finds_the_better_setting(steps, name, poor, good):
    key = f"{type(steps[0]).__name__.lower()}__{name}"
    search = GridSearchCV(make_pipeline(StandardScaler(), *steps), {key: [poor, good]}, cv=2)
    assert search.fit(X[:, :2], Y).best_params_ == {key: good}


@pytest.mark.parametrize(
    ("kind", "name", "value"),
    [
        *[(ProbabilisticClassifier, "width", value) for value in (0, "wide", [1, 2], np.nan, None)],
        *[(ProbabilisticClassifier, "priors", value) for value in ([1, -1], [1, 1, 1])],
        (CategoricalLearning, "prototypes_per_class", 0),
        (CategoricalLearning, "scale", "yes"),
        (Counterpropagation, "n_units", 2.5),
        (CascadeCorrelation, "n_units", -1),
        (CascadeRegressor, "n_candidates", 0),
        *[(Madaline, "vote", value) for value in ("xor", 10, 0)],
        (Madaline, "learning_rate", 2),
        (Recirculation, "n_components", 5),
        (Recirculation, "regression", 1.5),
        (Infomax, "output_noise", -1),
    ],
)
def test_a_bad_setting_is_named(kind, name, value):
    with pytest.raises(ValueError, match=name):
        kind(**{name: value}).fit(X, Y)


@pytest.mark.parametrize(
    "model",
    [
        ProbabilisticClassifier(max_iter=1),
        Madaline(max_iter=1),
        CascadeRegressor(max_units=1),
    ],
)
def test_reaching_a_cap_warns(model):
    with pytest.warns(ConvergenceWarning, match="max_"):
        assert model.fit(X, Y).report_["stopped"].startswith("max_")


@pytest.mark.parametrize(("model", "inputs"), [(Madaline(10**10), 2), (CascadeCorrelation(10**7), 2)])
def test_a_job_too_large_for_memory_is_refused(model, inputs):
    with pytest.raises(MemoryError, match="GB"):
        model.fit(np.eye(2, inputs), [0, 1])
