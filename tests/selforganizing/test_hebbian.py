"""Hebbian and competitive learning."""

import numpy as np
import pytest

from sinapsa import CompetitiveLearning, HebbianNeuron, HebbianPCA, LinskerNetwork

RNG = np.random.default_rng(0)
X = RNG.normal(size=(4000, 6)) * [2, 1.4, 1, 0.6, 0.5, 0.2] @ np.linalg.qr(RNG.normal(size=(6, 6)))[0]
X -= X.mean(axis=0)
VALUES, VECTORS = (part[..., ::-1].T for part in np.linalg.eigh(X.T @ X / len(X)))


def test_plain_hebb_diverges_along_the_top_eigenvector():
    neuron = HebbianNeuron(random_state=0).fit(X)
    assert (np.diff(neuron.norms_) > 0).all()
    assert neuron.norms_[-1] > 1e4
    assert abs(neuron.weights_ @ VECTORS[0]) / neuron.norms_[-1] > 0.999
    with pytest.raises(ValueError, match="overflowed in epoch 1"):
        HebbianNeuron(learning_rate=0.5).fit(X)


def test_anti_hebb_keeps_the_least_eigenvector():
    neuron = HebbianNeuron("anti", learning_rate=3e-4, random_state=0).fit(X)
    assert abs(neuron.weights_ @ VECTORS[-1]) / neuron.norms_[-1] > 0.99


def test_clipping_saturates_the_weights():
    neuron = HebbianNeuron("linsker", bounds=(-0.5, 0.5), epochs=100, random_state=0).fit(X)
    assert np.abs(neuron.weights_).max() <= 0.5
    assert np.mean(np.abs(neuron.weights_) > 0.49) > 0.8


def test_linskers_terms():
    options = {"epochs": 1, "terms": (1, 2, 3, 4), "bounds": (-9, 9), "random_state": 0}
    start, moved = (
        HebbianNeuron("linsker", learning_rate=rate, **options).fit(X[:1]).weights_ for rate in (0, 0.1)
    )
    y = 1 + start @ X[0]
    np.testing.assert_allclose(moved, start + 0.1 * (X[0] * y + 2 * X[0] + 3 * y + 4))


@pytest.mark.parametrize("rule", ["oja", "sanger", "yuille"])
@pytest.mark.parametrize("scale", [1e-8, 1, 1e8])
def test_rules_reach_the_eigenvectors_untuned(rule, scale):
    model = HebbianPCA(3, rule=rule, random_state=0).fit((X + 5) * scale)
    np.testing.assert_allclose(np.abs(model.components_ @ VECTORS[:3].T), np.eye(3), atol=0.02)
    np.testing.assert_allclose(model.explained_variance_, VALUES[:3] * scale**2, rtol=1e-3)
    lengths = np.sqrt(VALUES[:3]) * scale if rule == "yuille" else 1
    np.testing.assert_allclose(np.linalg.norm(model.weights_, axis=1), lengths, rtol=0.08)


def test_the_subspace_rule_finds_an_orthonormal_basis():
    weights = HebbianPCA(3, rule="subspace", random_state=0).fit(X).weights_
    np.testing.assert_allclose(np.linalg.svd(weights @ VECTORS[:3].T)[1], 1, atol=0.01)


@pytest.mark.parametrize("rule", ["oja", "sanger", "yuille", "subspace"])
def test_one_step_follows_the_formula(rule):
    model = HebbianPCA(1 if rule in ("oja", "yuille") else 3, rule=rule, learning_rate=0.01, random_state=0)
    W = model.partial_fit(X[:10]).weights_.copy()
    x = X[10] - X[:11].mean(axis=0)
    y = W @ x
    decay = {"subspace": np.outer(y, y), "yuille": W @ W.T}.get(rule, np.tril(np.outer(y, y)))
    np.testing.assert_allclose(model.partial_fit(X[10:11]).weights_, W + 0.01 * (np.outer(y, x) - decay @ W))


@pytest.mark.parametrize("rule", ["oja", "yuille"])
def test_one_pass_over_a_stream(rule):
    model = HebbianPCA(2, rule=rule, random_state=0)
    for batch in np.split(X + 100, [1, 2, 3, *range(50, 4000, 50)]):
        model.partial_fit(batch)
    restored = model.inverse_transform(model.transform(X + 100)) - 100
    assert np.mean(np.sum((restored - X) ** 2, axis=1)) < 1.02 * VALUES[2:].sum()
    np.testing.assert_allclose(model.explained_variance_ratio_, VALUES[:2] / VALUES.sum(), rtol=0.1)


@pytest.mark.parametrize("rule", ["oja", "sanger", "yuille", "subspace"])
@pytest.mark.parametrize("rows", [np.ones((5, 3)), np.arange(5.0)[:, None] * [1, 2, 0]], ids=["same", "line"])
def test_too_little_variance_is_sound(rule, rows):
    model = HebbianPCA(3, rule=rule, random_state=0).fit(rows)
    np.testing.assert_allclose(model.inverse_transform(model.transform(rows)), rows, atol=1e-9)


def test_bad_settings_name_their_cause():
    with pytest.raises(ValueError, match="diverged at learning_rate=5"):
        HebbianPCA(learning_rate=5).fit(X)
    with pytest.raises(ValueError, match="n_components=7 is more"):
        HebbianPCA(7).fit(X)
    with pytest.raises(ValueError, match="limit is 1,600"):
        LinskerNetwork().fit(np.zeros((2, 1601)))


def test_noise_grows_centre_surround_fields():
    network = LinskerNetwork(random_state=0).fit(np.random.default_rng(0).normal(size=(3000, 225)))
    fields, radii = network.receptive_fields(), np.hypot(*np.indices((15, 15)) - 7)
    assert (network.weights_[0] > 0).all()
    assert (fields[:, radii < 1.5] > 0).all()
    assert (fields[:, radii > 4] < 0).all()


def test_a_unit_is_the_mean_of_the_rows_it_won():
    rows = np.random.default_rng(0).normal(size=(100, 2)) + np.arange(100)[:, None] % 2 * 50
    model = CompetitiveLearning(2, init=[[3, 3], [40, 40]])
    for batch in np.array_split(rows, 7):
        model.partial_fit(batch)
    np.testing.assert_allclose(model.weights_, [rows[::2].mean(axis=0), rows[1::2].mean(axis=0)])


@pytest.mark.parametrize(("remedy", "least_wins"), [({"leak": 0.01}, 100), ({"conscience": 10}, 350)])
def test_remedies_revive_dead_units(remedy, least_wins):
    start = np.vstack([X[:1], X[1:8] + 30])
    plain, cured = (
        CompetitiveLearning(init=start, random_state=0, **options).fit(X) for options in ({}, remedy)
    )
    assert plain.report_["dead_units"] == 7
    assert np.bincount(cured.labels_, minlength=8).min() > least_wins
    assert cured.report_["loss"] < 0.6 * plain.report_["loss"]


@pytest.mark.parametrize("init", ["k-means++", "sample"])
@pytest.mark.parametrize("rows", [X[:3], np.ones((20, 2))], ids=["few", "same"])
def test_more_units_than_different_rows(rows, init):
    model = CompetitiveLearning(8, init=init, conscience=10, random_state=0).fit(rows)
    assert np.isfinite(model.weights_).all()
