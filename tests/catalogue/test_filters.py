"""Recirculation and Infomax."""

import numpy as np
import pytest
from scipy.linalg import subspace_angles
from scipy.optimize import minimize
from sklearn.decomposition import PCA

from sinapsa import Infomax, Recirculation
from sinapsa.selforganizing.presentation import presentations
from sinapsa.selforganizing.recirculation import train


def waves(rows, seed, noise=1.0):
    """Mixtures of four slow waves on 40 inputs, clean and noisy."""
    rng, modes = np.random.default_rng(seed), np.sin(np.outer(range(1, 5), np.linspace(0, np.pi, 40)))
    clean = 7 + rng.normal(size=(rows, 4)) * [3, 2, 1, 0.5] @ modes
    return clean, clean + noise * rng.normal(size=clean.shape)


@pytest.mark.parametrize("kind", [Recirculation, Infomax])
@pytest.mark.parametrize("units", [1, 3])
def test_it_recovers_the_principal_subspace(kind, units):
    X = waves(2000, 0)[1]
    model, exact = kind(units, random_state=0).fit(X), PCA(units).fit(X).components_
    for weights in model.weights_, model.decoder_:
        assert np.degrees(subspace_angles(weights.T, exact.T)).max() < 2


@pytest.mark.parametrize("model", [Recirculation(), Recirculation(symmetric=False), Infomax()], ids=repr)
def test_it_counts_the_components_and_denoises_unseen_rows(model):
    clean, noisy = waves(1000, 1)
    assert model.set_params(random_state=0).fit(waves(2000, 0)[1]).n_components_ == 4
    # A projection on 4 of 40 directions keeps a tenth of the noise.
    assert -model.score(noisy, clean) == pytest.approx(np.mean((model.denoise(noisy) - clean) ** 2))
    assert -model.score(noisy, clean) < 0.115
    with pytest.raises(ValueError, match="3 columns"):
        model.inverse_transform(np.ones((2, 3)))


@pytest.mark.parametrize("kind", [Recirculation, Infomax])
def test_a_wide_table_gives_its_principal_subspace_too(kind):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(40, 3)) @ rng.normal(size=(3, 900)) + rng.normal(size=(40, 900))
    weights = kind(random_state=0).fit(X).weights_
    assert weights.shape == (3, 900)
    assert np.degrees(subspace_angles(weights.T, PCA(3, svd_solver="full").fit(X).components_.T)).max() < 4


def test_infomax_beats_a_projection_in_heavy_noise():
    (clean, noisy), X = waves(1000, 1, noise=4), waves(4000, 0, noise=4)[1]
    infomax, projection = (kind(4, random_state=0).fit(X) for kind in (Infomax, Recirculation))
    assert infomax.input_noise_ == pytest.approx(4, rel=0.02)
    assert -infomax.score(noisy, clean) < -0.8 * projection.score(noisy, clean)


def test_noisy_outputs_make_infomax_units_redundant():
    X = waves(2000, 0)[1]
    quiet, noisy = (Infomax(2, output_noise=noise, random_state=0).fit(X) for noise in (0.5, 100))
    assert abs(quiet.weights_[0] @ quiet.weights_[1]) < 0.5
    assert np.abs(noisy.weights_ @ PCA(1).fit(X).components_[0]).min() > 0.99


def test_one_unit_carries_shannons_information():
    X = waves(2000, 0)[1]
    model = Infomax(1, input_noise=1, output_noise=2, random_state=0).fit(X)
    signal = np.linalg.eigvalsh(np.cov(X.T, bias=True))[-1] - 1
    assert model.information_ == pytest.approx(0.5 * np.log(1 + signal / (1 + 4)), rel=1e-4)


@pytest.mark.parametrize("output_noise", [0.1, 3, 20])
@pytest.mark.parametrize("rows", [8, 200])
def test_no_search_finds_more_information(rows, output_noise):
    X = waves(rows, 0)[1][:, ::4]
    variances, axes = np.linalg.eigh(np.cov(X.T, bias=True))
    signal, noise = axes * (variances - 1).clip(0) @ axes.T, output_noise**2 * np.eye(3)

    def information(W):
        W = W.reshape(3, -1) / np.linalg.norm(W.reshape(3, -1), axis=1, keepdims=True)
        return 0.5 * np.log(np.linalg.det(W @ (signal @ W.T + W.T) + noise) / np.linalg.det(W @ W.T + noise))

    model = Infomax(3, input_noise=1, output_noise=output_noise, random_state=0).fit(X)
    W, searched = model.weights_, minimize(lambda W: -information(W), np.sin(np.arange(30.0) ** 2), tol=1e-8)
    assert model.information_ == pytest.approx(information(W)) == pytest.approx(-searched.fun, rel=1e-5)
    np.testing.assert_allclose((W @ (signal @ W.T + W.T) + noise) @ model.decoder_, W @ signal, atol=1e-8)


@pytest.mark.parametrize("settings", [{}, {"output_noise": 0}, {"output_noise": 1e99}, {"input_noise": 1e99}])
@pytest.mark.parametrize("units", [2, 7])
def test_infomax_on_a_few_long_rows_at_any_noise(units, settings):
    model = Infomax(units, random_state=0, **settings).fit(np.random.default_rng(0).normal(size=(5, 100_000)))
    np.testing.assert_allclose(np.linalg.norm(model.weights_, axis=1), 1, rtol=1e-6)


@pytest.mark.parametrize("symmetric", [True, False])
@pytest.mark.parametrize("inputs", [5, 70])
def test_the_compiled_rule_matches_two_passes_round_the_loop(symmetric, inputs):
    rng = np.random.default_rng(0)
    X, W = rng.normal(size=(100, inputs)) / inputs**0.5, rng.normal(0, 0.1, (3, inputs))
    found = train(X, W, symmetric, 0.75, (0.1, 0.1), 1, np.random.default_rng(1))
    U = W if symmetric else W.copy()
    for v in X[np.concatenate([order for order, _ in presentations(100, 1, np.random.default_rng(1), 1)])]:
        h, rate = W @ v, 0.1 / max(1, v @ v) / 0.25
        again = 0.75 * v + 0.25 * h @ U
        change = np.outer(h - W @ again, again)
        U += rate * np.outer(h, v - again)
        W += rate * change
    np.testing.assert_allclose(found, (W, U), atol=1e-10)
