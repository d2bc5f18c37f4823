import math
import subprocess
import sys
from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sinapsa import approximate_certified, theory

sizes = st.integers(2, 200)
some = settings(deadline=None, derandomize=True, max_examples=40)


def test_a_bare_import_reaches_the_theory_and_does_not_load_it():
    code = "import sys, sinapsa; assert 'scipy' not in sys.modules; assert sinapsa.theory.capacity(3) == 6"
    subprocess.run([sys.executable, "-c", code], check=True)


@some
@given(sizes, sizes)
def test_covers_identities(points, n):
    count = theory.cover_count
    assert count(points + 1, n) == count(points, n) + count(points, n - 1)
    assert count(2 * n, n) == 2 ** (2 * n - 1)
    assert (count(points, n) == 2**points) == (points <= n)
    assert theory.separable_fraction(points, n) == pytest.approx(count(points, n) / 2**points)
    assert (2 * count(points, n, bias=True) >= 2**points) == (points <= theory.capacity(n, bias=True))


@pytest.mark.parametrize(
    ("points", "inputs", "bias", "expected"), [(4, 3, 0, 14), (6, 3, 0, 32), (5, 2, 1, 22)]
)
def test_enumeration_gives_covers_count(points, inputs, bias, expected):
    X = np.random.default_rng(0).normal(size=(points, inputs))
    found = sum(theory.is_separable(X, labels, bias=bias) for labels in product([0, 1], repeat=points))
    assert found == theory.cover_count(points, inputs, bias=bias) == expected


@pytest.mark.parametrize("points", [14, 18, 20, 22, 28])
def test_simulation_matches_covers_curve(points):
    rng, chance = np.random.default_rng(points), theory.separable_fraction(points, 10)
    trials = [
        theory.is_separable(rng.normal(size=(points, 10)), rng.random(points) < 0.5) for _ in range(150)
    ]
    assert abs(np.mean(trials) - chance) < 3 * math.sqrt(chance * (1 - chance) / 150)


def test_xor_is_inseparable_in_any_units_and_and_needs_a_bias():
    corners = np.array([[0, 0], [0, 1], [1, 0], [1, 1]])
    for X in corners, 1e9 + corners * [1e-3, 1e12]:
        assert theory.is_separable(X, list("nnny"), bias=True)
        assert not theory.is_separable(X, list("nyyn"), bias=True)
    assert not theory.is_separable(corners, list("nnny"))


def test_lines_cut_the_plane_into_the_counted_regions():
    angles = 2 * np.pi * np.arange(5) / 5
    grid = np.stack(np.meshgrid(*[np.linspace(-9, 9, 200)] * 2), axis=-1).reshape(-1, 2)
    sides = grid @ np.array([np.cos(angles), np.sin(angles)]) > 1
    assert len(np.unique(sides @ 2 ** np.arange(5))) == theory.region_count(5, 2) == 16


@some
@given(sizes, sizes)
def test_the_growth_bound_lies_between_a_perceptron_and_the_polynomial(samples, dimension):
    growth = theory.growth_bound(samples, dimension)
    assert theory.cover_count(samples, dimension) <= growth <= min(2**samples, samples**dimension + 1)


@some
@given(st.integers(1, 30), st.floats(0.01, 0.9))
def test_the_vc_bound_and_its_two_inverses(dimension, error):
    samples = theory.vc_samples(dimension, error, 0.9)
    assert theory.vc_bound(samples, dimension, error) <= 0.1 < theory.vc_bound(samples - 1, dimension, error)
    printed = math.log(4 * theory.growth_bound(2 * samples, dimension)) - error**2 * samples / 8
    assert theory.vc_bound(samples, dimension, error) == pytest.approx(math.exp(printed))
    assert theory.vc_error(samples, dimension, 0.9) == pytest.approx(error, rel=0.02)


def test_thresholds_stay_within_the_vc_error_and_far_within():
    # Over all thresholds on a line, the worst gap is the Kolmogorov-Smirnov distance.
    x = np.sort(np.random.default_rng(0).random((100, 2000)))
    worst = np.abs(x - np.arange(2000) / 2000).max()
    assert 3 * worst < theory.vc_error(2000, 1) < 10 * worst


@pytest.mark.parametrize("norm", [1, 2])
def test_with_fewer_random_samples_a_last_step_is_missed_too_often(norm):
    samples, step = theory.passive_samples(0.1, 0.9, rise=2, norm=norm) - 1, (2 * 0.1 / 2) ** norm
    missed = np.random.default_rng(0).random((1000, samples)).max(axis=1) < 1 - step
    assert 0.1 < missed.mean() < 0.4


@pytest.mark.parametrize(("norm", "length"), [(1, 1), (2, 1), (1, 7), (2, 0.3)])
def test_bisection_keeps_within_the_monotone_count(norm, length):
    result = approximate_certified(lambda x: 3 * x / length, (0, length), 0.05, monotone=True, norm=norm)
    most = theory.monotone_samples(0.05, rise=3, norm=norm, length=length)
    assert len(result.X) <= most == round(length * 60**norm) + 2


@some
@given(st.floats(0.001, 0.2), st.floats(0.5, 3))
def test_the_counts_for_a_bounded_slope(tol, length):
    counts = theory.lipschitz_samples(tol, 2, length=length)
    taken = len(approximate_certified(lambda x: 0, (0, length), tol, lipschitz=2).X)
    assert counts.necessary < counts.grid <= taken <= counts.bisection
    tents = (counts.grid - 1) * 2 * (length / (counts.grid - 1)) ** 2 / 4
    assert tents <= tol * (1 + 1e-12)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: theory.cover_count(0, 3), "points must"),
        (lambda: theory.cover_count(10**9, 10**8), "binary digits"),
        (lambda: theory.capacity(2.5), "inputs must"),
        (lambda: theory.is_separable([[0], [1], [2]], [0, 1, 2]), "two classes"),
        (lambda: theory.vc_bound(10, 10**7, 0.1), "limits"),
        (lambda: theory.vc_samples(3, 1e-200), "limits"),
        (lambda: theory.vc_error(10, 3, confidence=95), "confidence must"),
        (lambda: theory.passive_samples(0.3), "tol below 0.25"),
        (lambda: theory.monotone_samples(1e-9, norm=99), "exceeds"),
        (lambda: theory.monotone_samples(0.1, norm=0.5), "norm must"),
        (lambda: theory.lipschitz_samples(0, 1), "tol must"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(ValueError, match=message):
        call()
