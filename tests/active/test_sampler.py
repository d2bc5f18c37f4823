import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import pdist

from sinapsa import ActiveSampler
from sinapsa.active.box import Box
from sinapsa.active.probes import stratified
from sinapsa.kernels.kernel import Kernel
from sinapsa.solvers.dense import Cholesky
from sinapsa.solvers.system import System

SQUARE = [(0, 1), (0, 1)]


def wave(X):
    return np.sin(5 * X[:, 0]) * X[:, 1]


def taught(count, **options):
    sampler = ActiveSampler(SQUARE, **options)
    X = sampler.ask(count)
    sampler.tell(X, wave(X))
    return sampler


@pytest.mark.parametrize("known", [0, 30])
def test_pending_points_are_distinct_and_may_be_answered_in_any_order(known):
    sampler = taught(known)
    X = np.vstack([sampler.ask(50), sampler.ask(50)])
    assert pdist(np.vstack([sampler.X, X])).min() > 0.004
    assert len(sampler.pending) == 100
    for point in np.random.default_rng(0).permutation(X).round(6):
        sampler.tell(point, wave(point[None])[0])
    assert (len(sampler.pending), len(sampler.X)) == (0, known + 100)
    assert sampler.error < 1e-4


def test_cancelled_points_are_not_failures():
    sampler = taught(30)
    sampler.cancel(sampler.ask(5)[:3])
    assert (len(sampler.pending), len(sampler.failed)) == (2, 0)


@pytest.mark.parametrize("count", [3, 60])
def test_samples_in_one_corner_never_count_as_converged(count):
    sampler, x = ActiveSampler((0, 1)), np.linspace(0.9, 1, count)
    sampler.tell(x, 2 * x)
    assert sampler.error == np.inf
    assert sampler.ask(4).min() < 0.3
    assert sampler.error == np.inf


def test_copies_do_not_vouch_for_each_other():
    once, twice = taught(30), taught(30)
    twice.tell(twice.X, twice.y)
    assert twice.error == once.error > 1e-6


def test_nine_inputs_one_point_at_a_time():
    sampler = ActiveSampler([(-1, 1)] * 9)
    for _ in range(130):
        X = sampler.ask()
        sampler.tell(X, (X**2).sum(axis=1))
    Q = np.random.default_rng(0).uniform(-1, 1, (200, 9))
    assert sampler.model.predict(Q) == pytest.approx((Q**2).sum(axis=1), abs=1e-6)


def test_a_pickled_sampler_goes_on_alike_even_if_its_error_is_read():
    sampler = taught(30)
    copy = pickle.loads(pickle.dumps(sampler))
    assert copy.error > 0
    assert np.array_equal(copy.ask(5), sampler.ask(5))


def test_a_grid_fills_its_budget_and_ends():
    sampler = ActiveSampler([(0, 1), (1, 100, "log")], design="grid", budget=13)
    X = sampler.ask(20)
    assert len(X) == 12
    assert np.unique(X[:, 1]) == pytest.approx([1, 10, 100])
    assert sampler.ask(1).shape == (0, 2)


@pytest.mark.parametrize(
    ("bounds", "message"),
    [
        ([], "1 to 30 inputs"),
        ([(0, 1)] * 31, "1 to 30 inputs"),
        (3, "for each input"),
        ([(1, 1)], "low under high"),
        ({"t": (0, np.inf)}, "'t' must be finite"),
        ([(0, 1, "log")], "positive bounds"),
        ([(1e-12, 1, "log")], "9 decades"),
        ([(0, 1, 2)], r"must be \(low, high\)"),
        ([(1e12, 1e12 + 1)], "ten digits"),
    ],
)
def test_bad_bounds(bounds, message):
    with pytest.raises(ValueError, match=message):
        ActiveSampler(bounds)


@pytest.mark.parametrize(
    ("X", "y", "message"),
    [
        ([[0, 1, 2]], [1], "shape"),
        ([[0, np.nan]], [1], "NaN"),
        ([[0, 0], [1, 1]], [1, 2, 3], "one row for each"),
        ([0.5, 0.5], [1, 2], "2 outputs"),
    ],
)
def test_bad_answers_change_nothing(X, y, message):
    sampler = taught(3)
    with pytest.raises(ValueError, match=message):
        sampler.tell(X, y)
    assert (len(sampler.X), len(sampler.y), len(sampler.failed)) == (3, 3, 0)


@settings(max_examples=30, deadline=None, derandomize=True)
@given(st.floats(1e-20, 1e20), st.floats(1.01, 1e9), st.floats(0, 1), st.booleans())
def test_the_unit_box_maps_inside_the_bounds_and_back(low, ratio, place, log):
    box = Box.read([(low, low * ratio, *["log"] * log)])
    X = box.raw(np.array([[0], [place], [1]]))
    assert low == X[0, 0] <= X[1, 0] <= X[2, 0] == low * ratio
    assert box.unit(X)[1, 0] == pytest.approx(place, abs=1e-10)


@pytest.mark.parametrize("inputs", [1, 2, 3])
def test_probes_integrate_a_peak_where_the_samples_crowd(inputs):
    rng = np.random.default_rng(0)
    samples = 0.4 + 2e-3 * rng.standard_normal((2000, inputs))
    points, volumes = stratified(np.vstack([samples, samples[:1]]), rng)
    peak = np.exp(-(((points - 0.4) / 1e-3) ** 2).sum(axis=1)) / (1e-3 * np.pi**0.5) ** inputs
    assert volumes.sum() == pytest.approx(1)
    assert volumes @ peak == pytest.approx(1, rel=0.15)


def test_covariance_matches_the_bordered_system():
    X, Q = np.random.default_rng(0).random((2, 20, 2))
    kernel, (P, R) = Kernel.radial("cubic", np.ones(2)), (np.c_[np.ones(20), Z] for Z in (X, Q))
    bordered = np.block([[kernel.matrix(X, X) + 1e-4 * np.eye(20), P], [P.T, np.zeros((3, 3))]])
    columns = np.c_[kernel.matrix(Q, X), R].T
    expected = kernel.matrix(Q, Q) - columns.T @ np.linalg.solve(bordered, columns)
    assert Cholesky(System(kernel, X, np.full(20, 1e-4), P)).covariance(Q, R) == pytest.approx(expected)


@pytest.mark.parametrize("batch", [1, 7])
def test_reading_the_model_or_the_error_never_moves_the_points(batch):
    def run(read):
        sampler = ActiveSampler([(0, 1), (0, 2)])
        while len(sampler.X) < 60:
            for x in sampler.ask(batch):
                sampler.tell(x, np.tanh(5 * (x[0] - x[1])))
                read(sampler)
        return sampler.X, sampler.model.predict(sampler.X / 2)

    plain = run(lambda sampler: None)
    for read in (lambda s: s.error), (lambda s: len(s.X) % 9 == 0 and (s.model, s.error)):
        for found, expected in zip(run(read), plain, strict=True):
            np.testing.assert_array_equal(found, expected)
