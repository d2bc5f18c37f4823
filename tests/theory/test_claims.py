"""Theorems of regularization theory, on the library's own kernels and units."""

import numpy as np
import pytest

from sinapsa import RBFInterpolator
from sinapsa.estimators.activations import Activation
from sinapsa.kernels.kernel import Kernel


def determinant_sign(profile, points, sign=1):
    return np.linalg.slogdet(sign * Kernel.radial(profile, np.ones(2)).matrix(points, points))[0]


@pytest.mark.parametrize("count", range(2, 8))
def test_the_multiquadrics_determinant_alternates_and_the_gaussians_does_not(count):
    points = np.random.default_rng(count).normal(size=(count, 2))
    # The library's multiquadric carries a minus sign.
    assert determinant_sign("multiquadric", points, -1) == (-1) ** (count - 1)
    assert determinant_sign("gaussian", points) == 1


def test_each_weight_is_its_residual_over_the_smoothing():
    rng = np.random.default_rng(0)
    points, z, queries = rng.random((20, 2)), rng.normal(size=20), rng.random((5, 2))
    network = RBFInterpolator(points, z, kernel="gaussian", epsilon=3, degree=-1, smoothing=0.2)
    responses = np.exp(-9 * ((queries[:, None] - points) ** 2).sum(axis=2))
    np.testing.assert_allclose(network(queries), responses @ (z - network(points)) / 0.2)


def test_two_logistic_units_approach_a_function_that_needs_infinite_weights():
    unit, u = Activation("logistic"), np.array([0.4, -3.0, 2.0])
    limit = -1 / (2 * (1 + np.cosh(u)))
    gaps = [np.abs((unit(u) - unit(u + delta)) / delta - limit).max() for delta in (1e-2, 1e-4, 1e-6)]
    assert gaps[0] > 50 * gaps[1] > 2500 * gaps[2]
    assert -unit.with_derivative(u)[1][0] == pytest.approx(-0.240261, abs=1e-6)
