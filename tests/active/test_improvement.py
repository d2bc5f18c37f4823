import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import integrate, stats

from sinapsa import Optimizer
from sinapsa.active.optimum.goal import nondominated
from sinapsa.active.optimum.improvement import Improvement, log_probability, log_shortfall, open_cells
from sinapsa.active.optimum.taming import Taming


@pytest.mark.parametrize("z", [-300, -20, -1.01, -0.99, 0, 4])
def test_the_shortfall_against_quadrature(z):
    def term(gap):
        return gap * np.exp(stats.norm.logpdf(z - gap) - stats.norm.logpdf(z))

    expected = np.log(integrate.quad(term, 0, 30 / max(1, -z))[0]) + stats.norm.logpdf(z)
    assert log_shortfall(np.array(float(z))) == pytest.approx(expected, abs=1e-6)


def test_probabilities_in_both_tails():
    low, high = np.array([-np.inf, 50, -1, -np.inf]), np.array([-50, np.inf, 1, 0])
    expected = [stats.norm.logcdf(-50)] * 2 + np.log([0.6826894921, 0.5]).tolist()
    assert log_probability(low, high) == pytest.approx(expected)


@pytest.mark.parametrize("objectives", [1, 2, 3])
def test_cells_cover_what_is_not_dominated_once(objectives):
    rng = np.random.default_rng(objectives)
    # Rounding makes ties.
    front, points = (0.2 + rng.random((25, objectives))).round(1), rng.uniform(-0.2, 1, (3000, objectives))
    cells = np.array(open_cells(front, np.ones(objectives)))
    holders = ((cells[..., 0] <= points[:, None]) & (points[:, None] < cells[..., 1])).all(axis=2).sum(axis=1)
    assert (holders == ~(front <= points[:, None]).all(axis=2).any(axis=1)).all()


@pytest.mark.parametrize("objectives", [1, 2, 3])
def test_the_expected_gain_against_sampling(objectives):
    rng, straight = np.random.default_rng(0), Taming(0.0, 1e4)
    front = rng.uniform(0.3, 1, (8, objectives))
    answers, points = rng.normal(0.4, 0.2, (400_000, objectives)), rng.uniform(-0.6, 1, (400_000, objectives))
    gained = (answers <= points).all(axis=1) & ~(front <= points[:, None]).all(axis=2).any(axis=1)
    improvement = Improvement(front, np.ones(objectives), [straight] * objectives)
    found = improvement(*(np.full((objectives, 1), straight(value)) for value in (0.4, 0.2)))
    assert np.exp(found) == pytest.approx(gained.mean() * 1.6**objectives, rel=0.04)


@given(st.lists(st.tuples(*[st.integers(0, 3)] * 3), min_size=1, max_size=12))
def test_nondominated_keeps_the_first_of_each_unbettered_row(rows):
    unbettered = {a for a in rows if not any(b != a and np.less_equal(b, a).all() for b in rows)}
    assert nondominated(np.array(rows, float)).tolist() == [rows.index(row) for row in sorted(unbettered)]


ANSWERS = st.sampled_from([0.0, 1.0, -1.0, 0.5, 1e-200, 1e-9, 1e9, 1e100, -1e100, np.nan])


@settings(max_examples=15, deadline=None, derandomize=True)
@given(
    st.sampled_from(
        [[(0, 1)], [(0, 1), (1, 9, "log")], [(0, 1), (0, 2, "int"), ["a", "b"]], [(0, 99, "int")]]
    ),
    st.lists(st.tuples(ANSWERS, ANSWERS, ANSWERS), min_size=8, max_size=16),
    st.sampled_from([[0], [0, 1], [0, 1, 2]]),
    st.sampled_from([None, {2: (None, 0.5)}, {2: (-1, 0)}]),
    st.sampled_from([None, True]),
)
def test_any_answers_give_legal_points_and_a_finite_result(bounds, answers, objectives, constraints, noisy):
    optimizer = Optimizer(bounds, objectives, constraints, noisy=noisy, budget=len(answers))
    for answer in answers:
        X = optimizer.ask()
        assert (np.abs(optimizer.box.unit(X) - 0.5) <= 0.5).all()
        optimizer.tell(X, [answer])
        if optimizer.has_result:
            assert np.isfinite(optimizer.result.fun).all()
            assert np.isfinite(optimizer.result.error).all()
