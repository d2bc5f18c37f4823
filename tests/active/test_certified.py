import math
import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import sinapsa
from sinapsa import approximate_certified

many = settings(max_examples=60, deadline=None, derandomize=True)
seeds, norms = st.integers(0, 10**6), st.sampled_from([1, 1.5, 2, 4, math.inf])
intervals = st.tuples(st.floats(-1e3, 1e3), st.floats(0.01, 100)).map(lambda t: (t[0], t[0] + t[1]))


def broken_line(seed, bounds, slopes):
    """The corners of a random function whose slopes `slopes(rng, count)` draws."""
    rng = np.random.default_rng(seed)
    x = np.r_[bounds[0], np.sort(rng.uniform(*bounds, rng.integers(0, 60))), bounds[1]]
    return x, rng.normal() + np.r_[0, np.cumsum(np.diff(x) * slopes(rng, len(x) - 1))]


def steps_and_ramps(rng, count):
    return rng.lognormal(0, 4, count) * (rng.random(count) < 0.6) + 1e-3


def zigzag(rng, count):
    return rng.normal(0, 2, count).clip(-1, 1)


def true_error(result, x, y, p):
    """Exact: the difference of two broken lines is linear between the corners of either."""
    corners = np.union1d(x, result.X[:, 0])
    gaps = np.interp(corners, x, y) - result.predict(corners)
    if p == math.inf:
        return np.abs(gaps).max()
    u, v = gaps[:-1], gaps[1:]
    level = np.abs(v - u) <= 1e-6 * np.abs(u)
    rise = v * np.abs(v) ** p - u * np.abs(u) ** p
    means = np.where(level, np.abs(u) ** p, rise / ((p + 1) * np.where(level, 1, v - u)))
    return (means @ np.diff(corners)) ** (1 / p)


def certify(x, y, tol, **options):
    return approximate_certified(lambda at: np.interp(at, x, y), (x[0], x[-1]), tol, **options)


@many
@given(seeds, intervals, norms, st.sampled_from([1, -1]), st.floats(0.01, 0.6))
def test_monotone_guarantee_and_sample_count(seed, bounds, p, sign, share):
    x, y = broken_line(seed, bounds, steps_and_ramps)
    length = np.ptp(x)
    tol = share * np.ptp(y) * length ** (1 / p)
    result = certify(x, sign * y, tol, monotone=True, norm=p)
    assert true_error(result, x, sign * y, p) <= result.error_bound <= tol
    assert true_error(result, x, sign * y, 2) / length**0.5 <= result.error
    assert result.report_["iterations"] <= share**-p


@many
@given(seeds, intervals, norms, st.floats(0.01, 100), st.floats(0.001, 0.3), st.booleans())
def test_bounded_slope_guarantee_and_sample_count(seed, bounds, p, d, share, monotone):
    x, y = broken_line(seed, bounds, lambda *draw: d * (np.abs(zigzag(*draw)) if monotone else zigzag(*draw)))
    tol = share * d * np.ptp(x) ** (1 + 1 / p)
    result = certify(x, y, tol, lipschitz=d * (1 + 1e-9), monotone=monotone, norm=p)
    assert true_error(result, x, y, p) <= result.error_bound * (1 + 1e-9)
    assert result.error_bound <= tol
    if p == 1:
        assert len(result.X) <= math.ceil(9 / (32 * share) * (1 + 1e-8)) + 1


@pytest.mark.parametrize("p", [1, 2, 7, math.inf])
@pytest.mark.parametrize(
    ("options", "corner"),
    [
        ({"monotone": True}, (1e-12, 0.7)),
        ({"lipschitz": 2}, (0.675, 1.35)),
        ({"lipschitz": 2, "monotone": "rising"}, (0.35, 0.7)),
    ],
)
def test_the_worst_function_attains_the_bound(p, options, corner):
    x, y = np.transpose([(0, 0), corner, (1, 0.7)])
    result = certify(x, y, 10, norm=p, **options)
    assert len(result.X) == 2
    assert true_error(result, x, y, p) == pytest.approx(result.error_bound)


def test_the_books_numbers():
    assert approximate_certified(lambda x: 0.7 * x, (0, 1), 1, lipschitz=2).error_bound == pytest.approx(
        0.43875
    )
    for calls, bound in enumerate([0.25, 0.125, 0.09375, 0.0625], 2):
        result = approximate_certified(lambda x: 0, (0, 1), bound, lipschitz=1)
        assert (len(result.X), result.error_bound) == (calls, bound)
    # More than the d / (4 tol) + 1 = 84.3 of a uniform grid.
    assert len(approximate_certified(lambda x: 0, (0, 1), 0.003, lipschitz=1).X) == 95


@many
@given(seeds, st.sampled_from([1, 2, 3]), st.booleans())
def test_bisection_at_least_halves_the_pth_power_of_the_error(seed, p, monotone):
    x, y = broken_line(seed, (0, 1), steps_and_ramps if monotone else zigzag)
    options = {"norm": p} | ({"monotone": True} if monotone else {"lipschitz": 1.001})
    before = certify(x, y, 1e30, **options).error_bound
    after = certify(x, y, 0.999 * before, **options)
    assert len(after.X) == 3
    assert after.error_bound**p <= before**p / 2 * (1 + 1e-9)


def test_samples_gather_where_a_monotone_function_is_steep_and_a_bounded_one_is_flat():
    steep = approximate_certified(lambda x: x**3, (0, 1), 1e-3, monotone=True)
    assert np.mean(steep.X > 0.5) == pytest.approx(3 / 4, abs=0.02)  # the density is sqrt(f')
    flat = certify([-1, 0, 1], [0, 0, 0.95], 0.002, lipschitz=1)
    assert np.mean(flat.X > 0) == pytest.approx(0.312 / 1.312, abs=0.04)  # the density is sqrt(d^2 - f'^2)


@pytest.mark.parametrize(
    ("func", "options", "message"),
    [
        (lambda x: 4 * x - 3.5 * x * x, {"monotone": True}, r"falls from f\(0.5\) = 1.125 to f\(1.0\) = 0.5"),
        (lambda x: x, {"monotone": "falling"}, r"rises from f\(0.0\) = 0.0 to f\(1.0\) = 1.0"),
        (lambda x: x * x, {"lipschitz": 1.25}, r"slope is 1.5 from f\(0.5\) = 0.25 to f\(1.0\) = 1.0"),
        (lambda x: math.nan if x == 0.5 else x, {"monotone": True}, r"func\(0.5\) returned nan"),
        (lambda x: None, {"monotone": True}, r"func\(0.0\) returned None"),
        (lambda x: [x, x], {"monotone": True}, "one finite number"),
    ],
)
def test_contradicting_samples_are_named(func, options, message):
    with pytest.raises(ValueError, match=message):
        approximate_certified(func, (0, 1), 1e-3, **options)


def test_rounding_is_no_contradiction():
    result = approximate_certified(lambda x: abs(0.3 * x - 300000.1), (1e6, 1e6 + 1), 1e-9, lipschitz=0.3)
    assert result.error_bound <= 1e-9


def test_a_jump_is_fine_in_l1_and_hopeless_in_the_maximum_norm():
    assert len(approximate_certified(lambda x: x > 0.3, (0, 1), 1e-9, monotone=True).X) < 35
    with pytest.warns(RuntimeWarning, match="x = 0.3 is too short"):
        result = approximate_certified(lambda x: x > 0.3, (0, 1), 0.1, monotone=True, norm=math.inf)
    assert result.error_bound == pytest.approx(1)


def test_a_spent_budget_warns_and_the_bound_still_holds():
    calls = []
    with pytest.warns(RuntimeWarning, match="budget of 9 calls"):
        result = approximate_certified(lambda x: calls.append(x) or x, (0, 1), 1e-9, monotone=True, budget=9)
    assert sorted(calls) == result.X[:, 0].tolist() == np.linspace(0, 1, 9).tolist()
    assert (result.report_["stopped"], result.error_bound) == ("budget", pytest.approx(1 / 16))


@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_extreme_units_and_norms_do_not_overflow(scale):
    plain, scaled = (
        approximate_certified(lambda x, s=s: s * x * x, (0, 1), s * 0.01, monotone=True, norm=300)
        for s in (1, scale)
    )
    assert len(scaled.X) == len(plain.X)


@pytest.mark.parametrize(
    "change",
    [
        {"bounds": (1, 0)},
        {"bounds": (0, math.inf)},
        {"bounds": [(0, 1), (0, 1)]},
        {"tol": 0},
        {"tol": math.nan},
        {"monotone": "up"},
        {"monotone": False},
        {"lipschitz": -1},
        {"lipschitz": True},
        {"norm": 0.5},
        {"budget": 1},
    ],
)
def test_a_bad_argument_is_named_before_any_call(change):
    with pytest.raises(ValueError, match=next(iter(change))):
        approximate_certified(pytest.fail, **{"bounds": (0, 1), "tol": 0.1, "monotone": True} | change)


def test_the_result_is_a_model(tmp_path):
    result = approximate_certified(abs, (-1, 3), 0.1, lipschitz=1)
    sinapsa.save(result.model, tmp_path / "line.npz")
    for copy in sinapsa.load(tmp_path / "line.npz"), pickle.loads(pickle.dumps(result)):
        assert copy.predict([[-0.5], [2], [9]]).tolist() == [0.5, 2, 3]
        assert copy.gradient([-0.5, 3, 9]).tolist() == [[-1], [1], [0]]
        assert copy.error_bound == result.error_bound
    with pytest.raises(ValueError, match="one input"):
        result.predict([[1, 2]])
