"""Weights and copies of rows."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.decomposition import PCA

from sinapsa import SOM, CompetitiveLearning, HebbianPCA, LVQClassifier, SOMClassifier

X = np.random.default_rng(0).normal(size=(600, 2))
COIN = np.random.default_rng(1).integers(2, size=600)


@pytest.mark.parametrize(
    "model",
    [
        SOM(3, algorithm="online", init="sample"),
        LVQClassifier(2, scale=True),
        CompetitiveLearning(3),
        HebbianPCA(),
    ],
    ids=lambda model: type(model).__name__,
)
def test_even_weights_change_nothing_and_zero_leaves_a_row_out(model):
    model, weights = clone(model).set_params(random_state=0), np.repeat([4.0, 0.0], 300)
    wild = np.where(weights[:, None] > 0, X, 1e6)
    expected = clone(model).fit(X[:300], COIN[:300]).weights_
    assert_allclose(model.fit(wild, COIN, sample_weight=weights).weights_, expected, atol=1e-9)


def test_a_unit_goes_to_the_weighted_mean_and_every_row_is_labelled():
    weights = np.maximum(X[:, 0], 0)
    model = CompetitiveLearning(1, epochs=30, random_state=0).fit(X, sample_weight=weights)
    mean = np.average(X, axis=0, weights=weights)
    assert_allclose(model.weights_[0], mean, atol=0.05)
    assert model.report_["loss"] == pytest.approx(np.average(((X - mean) ** 2).sum(1), weights=weights), 0.01)
    assert len(model.labels_) == len(X)


def test_components_are_those_of_the_repeated_rows():
    counts = 1 + 9 * (X.sum(axis=1) > 1.5) + 9 * (X.sum(axis=1) < -2)
    ours, exact = HebbianPCA(1, random_state=0).fit(X, sample_weight=counts), PCA(1).fit(X.repeat(counts, 0))
    assert abs(ours.components_[0] @ exact.components_[0]) > 0.999
    assert_allclose(ours.mean_, exact.mean_)
    assert_allclose(ours.explained_variance_ratio_, exact.explained_variance_ratio_, rtol=1e-3)


@pytest.mark.parametrize("model", [LVQClassifier(), SOMClassifier(SOM((3, 3)))], ids=["lvq", "map"])
def test_small_weights_favour_their_class_as_large_ones_would(model):
    model = clone(model).set_params(random_state=0).fit(X, COIN, sample_weight=np.where(COIN, 9e-6, 1e-6))
    assert model.predict(X).mean() > 0.97
    assert model.predict_proba(X)[:, 1].mean() == pytest.approx(0.9, abs=0.05)


def test_a_class_of_weight_zero_is_not_learnt():
    labels = np.arange(600) % 3
    assert_array_equal(LVQClassifier(1).fit(X, labels, sample_weight=labels != 1).classes_, [0, 2])


def test_copies_of_rows_do_not_flatter_the_accuracy():
    model = LVQClassifier(random_state=0).fit(X[:80].repeat(5, axis=0), COIN[:80].repeat(5))
    assert model.report_["expected_accuracy"] < 0.7


def test_repeats_of_a_few_settings_are_not_taken_for_copies():
    bits = (np.random.default_rng(0).random((400, 3)) > 0.5).astype(float)
    report = LVQClassifier(random_state=0).fit(bits, bits.sum(axis=1) % 2).report_
    assert (report["loss"], report["expected_accuracy"]) == (0, 1)


@pytest.mark.parametrize("offset", [3, 1e12])
def test_components_are_centred_at_any_offset(offset):
    model = HebbianPCA(epochs=2, random_state=0).fit(X + offset)
    assert_allclose(model.transform(X + offset), (X + offset - model.mean_) @ model.components_.T, atol=1e-12)


def test_clusters_follow_a_map_that_has_changed():
    som = SOM((4, 4)).fit(X)
    first = som.cluster_units(2)
    som.cluster_units(2)[:] = 9
    assert_array_equal(som.cluster_units(2), first)
    som.weights_[:] = som.weights_[::-1].copy()
    som.hits_ = som.hits_[::-1]
    assert_array_equal(som.cluster_units(2), first[::-1])
