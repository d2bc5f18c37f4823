import numpy as np
import pytest

from sinapsa import optimize
from sinapsa.optimize import RULES, DivergenceError, Problem, Stopping, minimize
from sinapsa.optimize.curvature import Curvature, RowCurvature


class LeastSquares(Problem):
    """No network: the rules must need nothing beyond `Problem`."""

    def __init__(self, rows=40, size=8, noise=0.0, decay=0.0):
        rng = np.random.default_rng(0)
        self.A = rng.normal(size=(rows, size)) * np.linspace(0.5, 1.5, size)
        self.b = self.A @ rng.normal(size=size) + noise * rng.normal(size=rows)
        self.rows, self.decay, self.start = rows, decay, np.zeros(size)
        self.hessian = self.A.T @ self.A / rows

    def error_and_gradient(self, weights, batch=None):
        rows = slice(None) if batch is None else batch
        misses = self.A[rows] @ weights - self.b[rows]
        return 0.5 * np.mean(misses**2), misses @ self.A[rows] / len(misses)

    def linearize(self, weights, rows):
        return np.ascontiguousarray(self.A[rows].T), self.A[rows] @ weights - self.b[rows]

    def ridge(self):
        return np.linalg.solve(
            self.hessian + self.decay * np.eye(len(self.start)), self.b @ self.A / self.rows
        )


class Slope(Problem):
    def error_and_gradient(self, weights, batch=None):
        return 1e4 + weights[0], np.ones(1)


def after(problem, rule, steps, start=None):
    return minimize(problem, problem.start if start is None else start, rule, Stopping(steps, tol=0))


@pytest.mark.parametrize("name", sorted(set(RULES) - {"bayesian"}))
def test_every_rule_finds_the_ridge_solution(name):
    problem = LeastSquares(rows=32, noise=0.3, decay=0.1)
    outcome = minimize(problem, problem.start, RULES[name], Stopping(3000, tol=1e-9))
    np.testing.assert_allclose(outcome.weights, problem.ridge(), atol=5e-3)
    assert outcome.loss == pytest.approx(problem.loss(outcome.weights))
    assert not problem.start.any()


@pytest.mark.parametrize("variant", ["fletcher-reeves", "polak-ribiere", "powell-beale"])
def test_n_exact_searches_solve_a_quadratic_of_n_dimensions(variant):
    problem, rule = LeastSquares(noise=1), optimize.ConjugateGradient(variant, flatness=1e-7)
    assert np.abs(after(problem, rule, 8).weights - problem.ridge()).max() < 1e-7
    assert np.abs(after(problem, rule, 6).weights - problem.ridge()).max() > 1e-4


def test_momentum_multiplies_a_steady_step_by_ten():
    errors = after(Slope(), optimize.Momentum(0.1), 200, np.zeros(1)).errors
    assert errors[0] - errors[1] == pytest.approx(0.1)
    assert errors[-2] - errors[-1] == pytest.approx(1.0)


def test_rates_grow_on_a_steady_slope_as_each_rule_says():
    def moved(rule):
        return -after(Slope(), rule, 3, np.zeros(1)).weights[0]

    assert moved(optimize.AdaptiveRate(1, increase=0.5)) == pytest.approx(1 + 1.5 + 2)
    assert moved(optimize.AdaptiveRate(1, increase=0.5, significant=0.1)) == pytest.approx(3)
    assert moved(optimize.DeltaBarDelta(1, increase=0.5)) == pytest.approx(1 + 1.5 + 2)
    assert moved(optimize.Rprop(0.1)) == pytest.approx(0.1 + 0.12 + 0.144)
    assert moved(optimize.Adam(0.1)) == pytest.approx(0.3, rel=1e-5)


@pytest.mark.parametrize("rule", [optimize.AdaptiveRate(100), optimize.ExtendedDeltaBarDelta(1.9)])
def test_recovery_from_a_rate_that_is_too_large(rule):
    assert after(LeastSquares(), rule, 500).loss < 1e-6


@pytest.mark.parametrize("batch", [1, 7, "all"])
def test_divergence_names_the_rate(batch):
    with pytest.raises(DivergenceError, match="learning rate 25 is too large"):
        after(LeastSquares(), optimize.GradientDescent(25, batch), 100)


@pytest.mark.parametrize(("rows", "size", "kind"), [(900, 120, Curvature), (7, 30, RowCurvature)])
@pytest.mark.parametrize("single", [False, True])
def test_damped_steps_and_complexity_match_plain_algebra(rows, size, kind, single):
    problem, weights = LeastSquares(rows, size), np.linspace(-1, 1, size)
    curvature, tolerance = Curvature.of(problem, size), 1e-4 if single else 1e-10
    curvature.measure(weights, single)
    assert type(curvature) is kind
    values = np.linalg.eigvalsh(problem.hessian)
    expected = (values / (values + 0.2)).sum(), np.log1p(values / 0.2).sum()
    assert curvature.complexity(0.2) == pytest.approx(expected, rel=tolerance)
    assert curvature.factorize(0.3)
    step = np.linalg.solve(
        problem.hessian + 0.3 * np.eye(size), problem.error_and_gradient(weights)[1] + weights
    )
    np.testing.assert_allclose(curvature.step(weights), -step, atol=tolerance)


def test_bayesian_decay_maximises_the_exact_evidence():
    problem = LeastSquares(30, 20, noise=2)
    outcome = after(problem, optimize.BayesianRegularization(), 200)

    def cost(decay):
        covariance = np.eye(30) + problem.A @ problem.A.T / (30 * decay)
        return (
            30 * np.log(problem.b @ np.linalg.solve(covariance, problem.b)) + np.linalg.slogdet(covariance)[1]
        )

    assert cost(problem.decay) < min(cost(1.05 * problem.decay), cost(problem.decay / 1.05))
    assert 5 < outcome.memory["effective_parameters"] < 20


def test_reasons_to_stop():
    problem, rule = LeastSquares(noise=1), optimize.GradientDescent(0.05, "all")
    assert after(problem, rule, 3).stopped == "max_iter"
    assert minimize(problem, problem.start, rule).stopped == "converged"
    assert minimize(problem, problem.start, rule, Stopping(goal=1.0)).stopped == "goal"
    tenth = after(problem, rule, 10).weights
    outcome = minimize(problem, problem.start, rule, validation=lambda weights: np.abs(weights - tenth).sum())
    assert (outcome.stopped, outcome.best_iteration) == ("validation", 10)
    np.testing.assert_array_equal(outcome.weights, tenth)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: optimize.Momentum(momentum=1), "momentum must be"),
        (lambda: optimize.Adam(rate=np.nan), "learning rate"),
        (lambda: optimize.Adam(batch_size=0), "batch_size"),
        (lambda: optimize.Rprop(decrease=2), "decrease"),
        (lambda: optimize.ConjugateGradient("newton"), "powell-beale"),
        (lambda: optimize.rule_named("newton"), "lbfgs"),
    ],
)
def test_bad_settings(make, message):
    with pytest.raises(ValueError, match=message):
        make()
