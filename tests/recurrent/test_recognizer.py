import pickle
from functools import cache
from itertools import permutations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import cross_val_score

import sinapsa
from sinapsa import SpatioTemporalClassifier
from sinapsa.recurrent.avalanche import mismatches

ORDERS = {"".join(order): order for order in permutations("abc")}


def spoken(count, seed, slowest=6):
    """Three sounds in each order, each held for a random time, with noise."""
    rng, sounds = np.random.default_rng(seed), dict(zip("abc", np.eye(3), strict=True))
    words = list(ORDERS) * count
    held = [np.repeat([sounds[c] for c in word], rng.integers(2, slowest, 3), axis=0) for word in words]
    return [steps + 0.25 * rng.normal(size=steps.shape) for steps in held], words


@settings(deadline=None, derandomize=True, max_examples=30)
@given(st.integers(1, 7), st.integers(1, 7), st.integers(0, 99))
def test_the_mismatch_is_that_of_the_best_path(steps, units, seed):
    sequence, chain = np.split(np.random.default_rng(seed).normal(size=(steps + units, 2)), [steps])

    @cache
    def best(t, i):
        if min(t, i) < 0:
            return 0.0 if t == i else np.inf
        return ((sequence[t] - chain[i]) ** 2).sum() + min(best(t - 1, i), best(t, i - 1), best(t - 1, i - 1))

    assert mismatches(sequence, np.array([0, steps]), chain[None]) == pytest.approx(
        best(steps - 1, units - 1)
    )


@pytest.mark.parametrize("examples", [1, 10])
def test_tells_sequences_apart_by_order_at_another_pace(examples):
    model = SpatioTemporalClassifier().fit(*spoken(examples, 0))
    assert model.score(*spoken(20, 1, slowest=15)) > 0.95
    assert model.report_["chains"] == 6 * min(examples, 5)


def test_learning_lowers_the_mismatch_and_averages_the_noise_away():
    X, y = spoken(40, 0)
    model = SpatioTemporalClassifier(1, units=3, tol=0).fit(X, y)
    assert (np.diff(model.loss_curve_) <= 1e-12).all()
    assert model.loss_curve_[-1] < 0.7 * model.loss_curve_[0]
    np.testing.assert_allclose(model.chains_[0], np.eye(3), atol=0.15)
    assert model.mismatch([np.full((8, 3), 2.0)]).min() > 10 * model.report_["loss"]
    with pytest.warns(ConvergenceWarning, match="max_iter=1"):
        SpatioTemporalClassifier(max_iter=1).fit(X, y)


def test_a_table_is_one_sequence_a_row_and_cross_validates():
    rng, ramp = np.random.default_rng(0), np.linspace(0, 1, 12)
    X, y = np.tile([ramp, ramp[::-1]], (10, 1)) + 0.1 * rng.normal(size=(20, 12)), [0, 1] * 10
    assert cross_val_score(SpatioTemporalClassifier(), X, y, scoring="roc_auc").min() == 1


def test_save_pickle_and_refusals(tmp_path):
    X, y = spoken(2, 0)
    model = SpatioTemporalClassifier().fit(X, y)
    sinapsa.save(model, tmp_path / "model.npz")
    for copy in sinapsa.load(tmp_path / "model.npz"), pickle.loads(pickle.dumps(model)):
        np.testing.assert_array_equal(copy.mismatch(X), model.mismatch(X))
    with pytest.raises(ValueError, match="has 1 columns"):
        model.predict(X[0])
    with pytest.raises(ValueError, match="overflow"):
        model.predict([1e200 * X[0]])
    with pytest.raises(ValueError, match="inconsistent numbers"):
        SpatioTemporalClassifier().fit(X, y[1:])
    with pytest.raises(ValueError, match="only one class"):
        SpatioTemporalClassifier().fit(X[:2], ["a", "a"])
    copy.weights_ = copy.weights_[:, :, :2]
    with pytest.raises(ValueError, match="weights_ must be"):
        copy.predict(X)
