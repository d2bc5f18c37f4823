"""Levenberg-Marquardt on a GPU against the CPU."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from sinapsa import MLPClassifier, MLPRegressor
from sinapsa.compute.gpu import cuda
from sinapsa.perceptrons import recipe

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


def table(rows):
    X = np.random.default_rng(0).normal(size=(rows, 2))
    return X, np.c_[np.sin(X[:, 0]), X.prod(axis=1)]


@pytest.mark.parametrize("solver", ["lm", "bayesian"])
@pytest.mark.parametrize("rows", [12, 300], ids=["fewer residuals than weights", "several blocks"])
def test_the_same_steps_are_taken(cupy, monkeypatch, solver, rows):
    factored, checked = [], cuda.checked
    monkeypatch.setattr(cuda, "checked", lambda *arguments: factored.append(1) or checked(*arguments))
    monkeypatch.setattr(cuda, "free_memory", lambda: 500_000)
    cpu, gpu = (
        MLPRegressor((4, 3), solver=solver, max_iter=6, device=device).fit(*table(rows))
        for device in ("cpu", "cuda")
    )
    assert len(factored) >= 6
    assert_allclose(gpu.loss_curve_, cpu.loss_curve_, rtol=1e-7)
    assert_allclose(gpu.network_.weights, cpu.network_.weights, atol=1e-7)


def test_softmax_outputs(cupy):
    X, y = table(60)
    labels = np.digitize(y[:, 0], [-0.4, 0.4])
    cpu = MLPClassifier(3, max_iter=6).fit(X, labels)
    gpu = MLPClassifier(3, max_iter=6, device="cuda").fit(cupy.asarray(X), cupy.asarray(labels))
    assert_allclose(gpu.predict_proba(cupy.asarray(X)).get(), cpu.predict_proba(X), atol=1e-7)


def test_auto_keeps_to_marquardt_at_any_size(cupy, monkeypatch):
    monkeypatch.setattr(recipe, "_MOST_ORDER", 5)
    fits = (MLPRegressor(3, max_iter=2, device=device).fit(*table(40)) for device in ("cpu", "cuda"))
    assert [model.report_["solver"] for model in fits] == ["adam", "bayesian"]


def test_other_rules_are_refused(cupy):
    with pytest.raises(ValueError, match="lbfgs solver runs on the device 'cpu' alone"):
        MLPRegressor(solver="lbfgs", device="cuda").fit(*table(20))
    with pytest.raises(ValueError, match="adam solver runs on the device 'cpu' alone"):
        MLPRegressor(device="cuda").partial_fit(*table(20))
