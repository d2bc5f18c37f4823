"""What every one of these estimators promises."""

import json
import os
import pickle

import numpy as np
import pytest
from sklearn.base import clone

import sinapsa
from sinapsa import SOM

MODELS = [
    SOM(epochs=5),
    sinapsa.LVQClassifier(3),
    sinapsa.CompetitiveLearning(3),
    sinapsa.HebbianPCA(epochs=5),
    sinapsa.HebbianNeuron(epochs=3),
    sinapsa.LinskerNetwork(epochs=10),
    sinapsa.SOMClassifier(SOM(epochs=5)),
    sinapsa.SOMMLPRegressor(SOM((4, 4), epochs=3), sinapsa.MLPRegressor((), solver="lm")),
    sinapsa.SOMMLPClassifier(SOM((2, 3), epochs=3), sinapsa.MLPClassifier((), solver="lbfgs", alpha=1.0)),
]
X = np.random.default_rng(0).normal(size=(3000, 70))
Y = (X[:, 0] > 0).astype(int)


def name(model):
    return type(model).__name__


def answer(model, rows):
    methods = [getattr(model, method, None) for method in ("predict_proba", "transform", "predict")]
    return next(filter(None, methods))(rows)


@pytest.mark.parametrize("model", MODELS, ids=name)
def test_save_and_pickle(model, tmp_path):
    fitted = clone(model).fit(X[:200, :4], Y[:200])
    assert {"solver", "iterations", "stopped"} <= json.loads(json.dumps(fitted.report_)).keys()
    sinapsa.save(fitted, tmp_path / "model.npz")
    for twin in sinapsa.load(tmp_path / "model.npz"), pickle.loads(pickle.dumps(fitted)):
        np.testing.assert_array_equal(answer(twin, X[:50, :4]), answer(fitted, X[:50, :4]))


@pytest.mark.parametrize("model", [MODELS[0], MODELS[2], MODELS[3]], ids=name)
def test_a_stream_resumes_from_a_file(model, tmp_path):
    begun = clone(model).partial_fit(X[:100])
    sinapsa.save(begun, tmp_path / "model.npz")
    resumed = sinapsa.load(tmp_path / "model.npz")
    np.testing.assert_array_equal(resumed.partial_fit(X[100:]).weights_, begun.partial_fit(X[100:]).weights_)
    resumed.weights_ = resumed.weights_[:, :-1]
    with pytest.raises(ValueError, match="weights_ must be"):
        resumed.partial_fit(X)


@pytest.mark.parametrize(
    "model",
    [SOM((20, 20), epochs=4), SOM(algorithm="online", epochs=1), sinapsa.LVQClassifier(epochs=1), MODELS[2]],
    ids=name,
)
def test_one_seed_on_any_number_of_threads(model, monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0, 1}, raising=False)
    before, weights = np.random.get_state()[1:3], []  # noqa: NPY002
    for threads in "12":
        monkeypatch.setenv("SINAPSA_NUM_THREADS", threads)
        weights.append(clone(model).set_params(random_state=3).fit(X, Y).weights_)
    clone(model).fit(X[:100], Y[:100])
    np.testing.assert_array_equal(*weights)
    np.testing.assert_equal(np.random.get_state()[1:3], before)  # noqa: NPY002
