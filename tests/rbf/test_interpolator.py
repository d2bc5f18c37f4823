import pickle
import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.linalg import LinAlgError
from scipy import interpolate

from sinapsa import RBFInterpolator, load, save
from sinapsa.kernels.profiles import PROFILES
from sinapsa.solvers import automatic

SCIPY_KERNELS = [name for name in PROFILES if "matern" not in name]
rng = np.random.default_rng(0)
MANY = rng.random((4500, 2))


def wave(points):
    return np.sin(4 * points[:, 0]) * np.cos(3 * points[:, -1])


@settings(max_examples=150, deadline=None, derandomize=True)
@given(
    st.sampled_from(SCIPY_KERNELS),
    st.integers(2, 4),
    st.sampled_from([40, 260]),
    st.sampled_from([None, 25, 90, 230]),
    st.sampled_from([(), (1,), (2, 3), (70,)]),
    st.sampled_from([None, -1, 2]),
    st.booleans(),
    st.booleans(),
)
def test_results_are_scipys(kernel, inputs, size, neighbors, shape, degree, is_complex, smoothed):
    rng = np.random.default_rng(size + inputs)
    points, queries = rng.random((size, inputs)), rng.random((40 if neighbors == 25 else 4, inputs))
    data = rng.normal(size=(size, *shape)) * (1 + 2j if is_complex else 1)
    arguments = points, data, neighbors, smoothed * rng.random(size), kernel, size ** (1 / inputs), degree
    ours, expected = RBFInterpolator(*arguments), interpolate.RBFInterpolator(*arguments)(queries)
    found = ours(queries)
    assert (found.shape, found.dtype) == (expected.shape, expected.dtype)
    np.testing.assert_allclose(found, expected, atol=1e-6 * np.abs(expected).max())
    assert ours.gradient(queries).shape == (*expected.shape, inputs)


@pytest.mark.parametrize("neighbors", [None, 20, 220])
@pytest.mark.parametrize("kernel", ["thin_plate_spline", "quintic", "matern52"])
def test_gradient_matches_differences(kernel, neighbors):
    points, queries = MANY[:240] * [1, 3], rng.random((5, 2))
    data = np.c_[wave(points), points[:, 0] ** 2] * (1 - 2j)
    f = RBFInterpolator(points, data, neighbors, 1e-6, kernel, 3.0)
    differences = [(f(queries + step) - f(queries - step)) / 2e-5 for step in 1e-5 * np.eye(2)]
    np.testing.assert_allclose(f.gradient(queries), np.stack(differences, axis=-1), atol=1e-4)


def test_tied_neighbours_on_a_grid_fall_as_in_scipy():
    grid = np.indices((20, 20)).reshape(2, -1).T / 4
    arguments, queries = (grid, rng.normal(size=400), 10), grid[:300] + 0.125
    np.testing.assert_allclose(
        RBFInterpolator(*arguments)(queries), interpolate.RBFInterpolator(*arguments)(queries), atol=1e-9
    )


@pytest.mark.parametrize("neighbors", [None, 30])
def test_a_gaussian_too_flat_for_cholesky_is_solved(neighbors):
    f = RBFInterpolator(MANY[:200], wave(MANY[:200]), neighbors, kernel="gaussian", epsilon=1)
    np.testing.assert_allclose(f(MANY[:200]), wave(MANY[:200]), atol=1e-3)


@pytest.mark.parametrize("size", [30, 200])
@pytest.mark.parametrize("spoiled", ["y", "d", "x"])
def test_nan_spreads_as_in_scipy(size, spoiled):
    arrays = {"y": MANY[:size].copy(), "d": MANY[:size] ** 2, "x": MANY[-4:].copy()}
    arrays[spoiled][1, 0] = np.nan
    found = RBFInterpolator(arrays["y"], arrays["d"])(arrays["x"])
    if spoiled == "y":  # SciPy answers NaN or fails in an SVD, as its LAPACK has it
        expected = np.full((4, 2), np.nan)
    else:
        expected = interpolate.RBFInterpolator(arrays["y"], arrays["d"])(arrays["x"])
    assert np.isnan(expected).any()
    np.testing.assert_allclose(found, expected, atol=1e-9)


def test_nan_spreads_the_same_way_when_iterating():
    data = MANY**2
    data[7, 0] = np.nan
    found = RBFInterpolator(MANY, data, tol=1e-6)([[0.5, 0.5], [np.nan, 0]])
    np.testing.assert_allclose(found, [[np.nan, 0.25], [np.nan, np.nan]], atol=1e-4)
    assert np.isnan(RBFInterpolator(data, MANY, tol=1e-6)([[0.5, 0.5]])).all()


@pytest.mark.parametrize(("size", "neighbors"), [(20, None), (4500, None), (300, 12)])
def test_singular_systems_raise_at_every_size(size, neighbors):
    repeated, on_a_line = MANY[:size].copy(), MANY[:size] * [1, 0]
    repeated[1] = repeated[0]
    with pytest.raises(LinAlgError, match="Singular matrix"):
        RBFInterpolator(repeated, MANY[:size, 0], neighbors, tol=1e-6)(repeated)
    with pytest.raises(LinAlgError, match=r"full column rank \(2/3\)"):
        RBFInterpolator(on_a_line, MANY[:size, 0], neighbors, tol=1e-6)(on_a_line)


def test_a_dense_fit_holds_one_square_array():
    RBFInterpolator(MANY[:200], wave(MANY[:200]))
    tracemalloc.start()
    f = RBFInterpolator(MANY[:1500], wave(MANY[:1500]))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.1 * 8 * 1500**2
    assert f.report_["residual"] < 1e-10


def test_thirty_thousand_points_with_map_offsets_make_one_accurate_function(tmp_path):
    unit, queries = np.random.default_rng(1).random((2, 30_000, 2))
    f = RBFInterpolator(5e6 + 1e3 * unit, wave(unit))
    assert (f.report_["sums"], f.report_["converged"]) == ("multipole", True)
    np.testing.assert_allclose(f(5e6 + 1e3 * unit), wave(unit), atol=3e-7)
    inner = 5e6 + 1e3 * (0.1 + 0.8 * queries)
    values, slopes = f(inner), f.gradient(inner)
    np.testing.assert_allclose(values, wave((inner - 5e6) / 1e3), atol=1e-5)
    np.testing.assert_allclose(values[:50], f(inner[:50]), atol=1e-7)
    np.testing.assert_allclose(slopes[:50], f.gradient(inner[:50]), atol=1e-8)
    save(f, tmp_path / "f.npz")
    np.testing.assert_array_equal(load(tmp_path / "f.npz")(inner), values)


def test_an_unreachable_tolerance_warns_and_is_reported():
    with pytest.warns(RuntimeWarning, match="did not reach tol=1e-16"):
        f = RBFInterpolator(MANY[:500], wave(MANY[:500]), tol=1e-16)
    assert not f.report_["converged"]


def test_a_stalled_iteration_is_finished_directly_or_else_admitted(monkeypatch):
    monkeypatch.setattr(automatic, "_ALWAYS_DENSE", 100)
    monkeypatch.setattr(automatic, "DENSE_ROWS", 100)
    arguments = MANY[:900], rng.normal(size=900), None, 0.0, "gaussian", 1.0
    with pytest.warns(RuntimeWarning, match="misses its own samples"):
        assert RBFInterpolator(*arguments).report_["solver"] == "dense"
    monkeypatch.setattr(automatic, "matrices_fit", lambda _: False)
    with pytest.warns(RuntimeWarning, match="did not reach tol"):
        assert not RBFInterpolator(*arguments).report_["converged"]


def test_a_dense_solve_too_large_for_memory_is_refused():
    points = np.random.default_rng(0).random((1_500_000, 1))
    with pytest.raises(MemoryError, match=r"18,000\.0 GB.*iterate"):
        RBFInterpolator(points, points, tol=0)


@pytest.mark.parametrize("neighbors", [None, 12])
def test_copies_and_empty_queries(neighbors, tmp_path):
    f = RBFInterpolator(MANY[:50], MANY[:50] * 1j, neighbors)
    save(f, tmp_path / "f.npz")
    for copy in (pickle.loads(pickle.dumps(f)), load(tmp_path / "f.npz")):
        np.testing.assert_array_equal(copy(MANY[-9:]), f(MANY[-9:]))
    assert f(np.zeros((0, 2))).shape == (0, 2)


@pytest.mark.parametrize(
    "options",
    [{"epsilon": 0.01}, {"epsilon": 0.1, "neighbors": 20}, {"epsilon": 0.01, "kernel": "multiquadric"}],
)
def test_missing_the_samples_is_a_warning_with_the_residual(options):
    x = np.linspace(0, 1, 60)[:, None]
    with pytest.warns(RuntimeWarning, match=r"residual reaches \d") as caught:
        RBFInterpolator(x, np.sin(6 * x[:, 0]), **{"kernel": "gaussian"} | options)(x)
    assert [warning.filename for warning in caught] == [__file__]


@pytest.mark.parametrize("options", [{"epsilon": 3}, {"epsilon": 0.01, "smoothing": 1e-9}])
def test_ill_conditioning_that_does_no_harm_is_quiet(options):
    x = np.linspace(0, 1, 60)[:, None]
    RBFInterpolator(x, np.c_[np.sin(6 * x), np.full(60, 0.1)], kernel="gaussian", **options)


@pytest.mark.parametrize("name", ["y", "d", "smoothing", "x"])
def test_masked_cells_are_refused(name):
    def interpolate(x, **arguments):
        return RBFInterpolator(**arguments)(x)

    line = np.linspace(0, 1, 5)
    given = {"y": line[:, None], "d": line, "smoothing": line, "x": line[:, None]}
    np.testing.assert_allclose(interpolate(**given | {name: np.ma.array(given[name])}), line, atol=1e-12)
    with pytest.raises(ValueError, match=f"`{name}` is a masked array"):
        interpolate(**given | {name: np.ma.masked_equal(given[name], 0.5)})
