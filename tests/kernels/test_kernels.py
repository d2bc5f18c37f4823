import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.linalg import null_space
from scipy.special import xlogy

from sinapsa.kernels.direct import DirectSum, symmetric_sum
from sinapsa.kernels.kernel import Kernel, Term
from sinapsa.kernels.polynomials import determined_powers, monomial_powers, monomials
from sinapsa.kernels.profiles import PROFILES, STABILIZERS

FORMULAS = {
    "linear": lambda r: -r,
    "thin_plate_spline": lambda r: xlogy(r**2, r),
    "cubic": lambda r: r**3,
    "quintic": lambda r: -(r**5),
    "multiquadric": lambda r: -np.sqrt(1 + r**2),
    "inverse_multiquadric": lambda r: (1 + r**2) ** -0.5,
    "inverse_quadratic": lambda r: 1 / (1 + r**2),
    "gaussian": lambda r: np.exp(-(r**2)),
    "matern12": lambda r: np.exp(-r),
    "matern32": lambda r: (1 + 3**0.5 * r) * np.exp(-(3**0.5) * r),
    "matern52": lambda r: (1 + 5**0.5 * r + 5 * r**2 / 3) * np.exp(-(5**0.5) * r),
}
KINDS = [(p, s) for p in PROFILES for s in STABILIZERS if s != "tensor" or PROFILES[p].min_degree < 0]


def plain_matrix(kernel, points, centers):
    total = 0
    for term in kernel.terms:
        gaps, formula = np.abs(points[:, None] - centers) * term.inverse_length_scales, FORMULAS[term.profile]
        if term.directions is not None:
            gaps = np.concatenate([gaps, (points[:, None] - centers) @ term.directions], axis=2)
        if term.stabilizer == "radial":
            total += term.amplitudes[0] * formula(np.linalg.norm(gaps, axis=2))
        elif term.stabilizer == "tensor":
            total += term.amplitudes[0] * formula(gaps).prod(axis=2)
        else:
            total += formula(gaps) @ term.amplitudes
    return total


def random_kernel(kinds, inputs, rng):
    terms = []
    for profile, stabilizer in kinds:
        scales, amplitudes = rng.uniform(0.5, 2, (2, inputs))
        amplitudes = amplitudes if stabilizer == "additive" else np.full(inputs, amplitudes[0])
        directions = rng.normal(size=(inputs, 2)) if stabilizer == "radial" and inputs in (3, 8) else None
        terms.append(Term(profile, stabilizer, scales, amplitudes, directions))
    return Kernel(tuple(terms))


@settings(max_examples=120, deadline=None, derandomize=True)
@given(
    st.lists(st.sampled_from(KINDS), min_size=1, max_size=2),
    st.sampled_from([1, 2, 3, 8, 40]),
    st.sampled_from([1, 31, 32, 33, 700]),
    st.sampled_from([1, 3, 15]),
)
def test_fused_loops_match_the_formulas(kinds, inputs, size, outputs):
    rng = np.random.default_rng(inputs)
    kernel, centers = random_kernel(kinds, inputs, rng), rng.random((size, inputs))
    points, weights = np.r_[centers[:3], rng.random((20, inputs))], rng.normal(size=(size, outputs))
    expected = plain_matrix(kernel, points, centers)
    rounding = 1e-13 * max(1, np.abs(expected).max())
    np.testing.assert_allclose(kernel.matrix(points, centers), expected, atol=rounding, rtol=0)
    sums = DirectSum(kernel, centers, weights)
    np.testing.assert_allclose(sums(points), expected @ weights, atol=size * rounding, rtol=0)
    np.testing.assert_allclose(symmetric_sum(kernel, centers, weights), sums(centers), atol=size * rounding)
    np.testing.assert_array_equal(np.tril(kernel.gram(centers)), np.tril(kernel.matrix(centers, centers)))


@pytest.mark.parametrize("kind", KINDS)
def test_gradients_match_differences_and_are_finite_at_the_centres(kind):
    rng = np.random.default_rng(0)
    centers, points = rng.random((70, 3)), rng.random((9, 3))
    sums = DirectSum(random_kernel([kind], 3, rng), centers, rng.normal(size=(70, 2)))
    differences = [(sums(points + step) - sums(points - step)) / 2e-6 for step in 1e-6 * np.eye(3)]
    np.testing.assert_allclose(sums.gradient(points), np.stack(differences, axis=2), atol=1e-6, rtol=1e-6)
    assert np.isfinite(sums.gradient(centers)).all()


@pytest.mark.parametrize("kind", KINDS)
def test_kernels_are_positive_definite_beyond_their_tail(kind):
    rng = np.random.default_rng(1)
    kernel, points = random_kernel([kind], 3, rng), 8 * rng.random((16, 3))
    tail = monomials(points, monomial_powers(3, kernel.min_degree))
    free = null_space(tail.T) if tail.size else np.eye(16)
    assert np.linalg.eigvalsh(free.T @ kernel.matrix(points, points) @ free).min() > 0


def test_points_on_a_line_determine_one_monomial_a_degree():
    points = np.linspace(-1, 1, 30)[:, None] * [1, 0.5, -0.2]
    assert determined_powers(points, monomial_powers(3, 2)).sum(axis=1).tolist() == [0, 1, 2]


@pytest.mark.parametrize("stabilizer", ["tensor", "additive"])
def test_only_a_radial_term_has_directions(stabilizer):
    with pytest.raises(ValueError, match="Only a radial term"):
        Term("gaussian", stabilizer, np.ones(2), np.ones(2), np.ones((2, 1)))
