"""The compiled loops against plain NumPy and against differences."""

import sys
import time

import numpy as np
import pytest
from scipy.special import expit

from sinapsa.estimators.rows import Examples
from sinapsa.estimators.scaling import Encoding
from sinapsa.optimize import GradientDescent, Problem, Stopping, minimize
from sinapsa.perceptrons import Activation, Loss
from sinapsa.perceptrons.committee import linear_member, side_by_side
from sinapsa.perceptrons.layout import Layout
from sinapsa.perceptrons.network import Network
from sinapsa.perceptrons.objective import Objective

PLAIN = {
    "linear": lambda u: u,
    "step": lambda u: 1.0 * (u >= 0),
    "sign": lambda u: np.where(u >= 0, 1.0, -1.0),
    "ramp": lambda u: u.clip(-1, 1),
    "logistic": expit,
    "tanh": np.tanh,
    "relu": lambda u: np.maximum(u, 0),
    "silu": lambda u: u * expit(u),
    "exponential": lambda u: np.exp(-u.clip(-300, 400)),
    "cosine": lambda u: (1 + np.cos(2 * np.pi * u.clip(-0.5, 0))) / 2,
}


def setting(outputs=2, hidden="tanh", output="linear", loss="squared", rows=45, weighted=True, decay=0.0):
    rng = np.random.default_rng(0)
    layout = Layout(
        (3, 35, 6, outputs), (Activation(hidden, 1.3), Activation(hidden), Activation(output, 1.0))
    )
    targets = rng.dirichlet(np.ones(max(outputs, 2)), rows)[:, :outputs].copy()
    examples = Examples(
        rng.normal(size=(rows, 3)), targets, rng.random(rows) + 0.2 if weighted else np.ones(rows)
    )
    return Objective(layout, examples, Loss(loss), decay), layout.random_weights(rng)


def network_of(layout, weights):
    outputs = layout.sizes[-1]
    return Network(layout, weights, Encoding(np.zeros(3), np.ones(3)), np.zeros(outputs), np.ones(outputs))


@pytest.mark.parametrize("name", PLAIN)
def test_activations_over_their_whole_range(name):
    sizes = np.geomspace(1e-300, 1e300, 3001)
    u = np.concatenate([np.linspace(-25, 25, 100_001), sizes, -sizes, [0.0]])
    misses = np.abs(Activation(name, 2.0)(u) - PLAIN[name](2 * u))
    scale = 1 + np.abs(PLAIN[name](2 * u)) + (name == "silu") * np.abs(2 * u)
    assert (misses / scale).max() < 5e-16


@pytest.mark.parametrize("rows", [1, 15, 16, 33, 3000])
def test_forward_pass(rows):
    problem, weights = setting(rows=rows)
    values = problem.inputs
    for matrix, unit in zip(problem.layout.matrices(weights), problem.layout.activations, strict=True):
        values = PLAIN[unit.name](unit.slope * (values @ matrix[:-1] + matrix[-1]))
    np.testing.assert_allclose(network_of(problem.layout, weights).values(problem.inputs), values, atol=1e-13)
    expected = np.average(((values - problem.targets) ** 2).sum(axis=1), weights=problem.importance) / 2
    assert problem.error(weights) == pytest.approx(expected, rel=1e-12)


@pytest.mark.parametrize(
    "options",
    [
        *(
            {"outputs": n, "weighted": w, "decay": d}
            for n in (1, 2, 5)
            for w in (True, False)
            for d in (0, 0.3)
        ),
        *({"hidden": name} for name in PLAIN if name not in ("step", "sign")),
        *({"loss": "entropic", "output": name, "outputs": 3} for name in ("linear", "tanh", "logistic")),
        {"output": "logistic"},
        {"rows": 3000},
    ],
    ids=str,
)
def test_gradient_matches_differences_and_the_jacobian(options):
    problem, weights = setting(**options)
    gradient = problem.loss_and_gradient(weights)[1]
    for move in 1e-7 * np.random.default_rng(1).normal(size=(4, len(weights))):
        change = (problem.loss(weights + move) - problem.loss(weights - move)) / 2
        assert gradient @ move == pytest.approx(change, rel=1e-5, abs=1e-14)
    gradient -= problem.decay * weights
    jacobian, residuals = problem.linearize(weights, slice(0, problem.rows))
    np.testing.assert_allclose(jacobian @ residuals / problem.rows, gradient, atol=1e-12)
    np.testing.assert_allclose(problem.pulled_back(weights)(weights), gradient, atol=1e-12)
    layers, residuals = problem.factors(weights)
    rebuilt = np.vstack(
        [(signals[:, None] * deltas).reshape(-1, len(residuals)) for signals, deltas in layers]
    )
    np.testing.assert_allclose(rebuilt @ residuals / problem.rows, gradient, atol=1e-12)


@pytest.mark.parametrize(
    ("loss", "delta"),
    [
        ("squared", lambda z, y: (1 - y * y) * (z - y)),
        ("entropic", lambda z, y: z - y),
        ("fahlman", lambda z, y: (1.1 - y * y) * (z - y)),
        ("artanh", lambda z, y: np.arctanh((z - y) / 2)),
        ("sign-first", lambda z, y: (1 - y * y) * (z - y) * (0.25 if z * y > 0 else 1)),
    ],
)
@pytest.mark.parametrize("target", [-0.9, 0.9])
def test_deltas_are_the_classical_ones(loss, delta, target):
    examples = Examples(np.ones((1, 1)), np.full((1, 1), target), np.ones(1))
    problem = Objective(Layout((1, 1), (Activation(),)), examples, Loss(loss))
    problem.anneal(0.25, np.random.default_rng(0))
    assert -problem.error_and_gradient(np.array([0.3, 0.2]))[1] == pytest.approx(delta(target, np.tanh(0.5)))


def test_input_noise_fades_to_nothing():
    plain, weights = setting()
    noisy = Objective(
        plain.layout, Examples(plain.inputs, plain.targets, plain.importance), Loss(input_noise=2)
    )
    noisy.anneal(0.0, np.random.default_rng(0))
    assert noisy.error(weights) != pytest.approx(plain.error(weights), rel=1e-3)
    noisy.anneal(1.0, np.random.default_rng(0))
    assert noisy.error(weights) == pytest.approx(plain.error(weights))


@pytest.mark.parametrize("momentum", [0.0, 0.8])
@pytest.mark.parametrize("loss", ["squared", "entropic"])
def test_online_loop_equals_batches_of_one(momentum, loss):
    problem, weights = setting(3, "logistic", loss=loss, decay=0.01)
    fast = minimize(problem, weights, GradientDescent(0.05, 1, momentum=momentum), Stopping(3))
    problem.online_epoch = lambda *_: None
    plain = minimize(problem, weights, GradientDescent(0.05, 1, momentum=momentum), Stopping(3))
    np.testing.assert_allclose(fast.weights, plain.weights, atol=1e-12)
    np.testing.assert_allclose(fast.errors, plain.errors)


@pytest.mark.parametrize(("output", "loss"), [("tanh", "squared"), ("linear", "entropic")])
def test_the_delta_rule_is_online_descent(output, loss, monkeypatch):
    rng, layout = np.random.default_rng(0), Layout((7, 3), (Activation(output),))
    examples = Examples(rng.normal(size=(50, 7)), rng.dirichlet(np.ones(3), 50), rng.random(50))
    arguments = Objective(layout, examples, Loss(loss)), layout.random_weights(rng), GradientDescent(0.1, 1)
    fast = minimize(*arguments, Stopping(3))
    monkeypatch.setattr(Objective, "online_epoch", Problem.online_epoch)
    plain = minimize(*arguments, Stopping(3))
    np.testing.assert_allclose(fast.weights, plain.weights, atol=1e-12)
    np.testing.assert_allclose(fast.errors, plain.errors)


@pytest.mark.parametrize(("widths", "steps"), [([(35, 6)] * 3, 3), ([(2, 2), (9, 9), (33, 33)], 7)])
def test_a_committee_is_the_weighted_sum_of_its_members(widths, steps):
    rng, units = np.random.default_rng(0), (Activation(), Activation("silu"), Activation("linear"))
    layouts = [Layout((3, *hidden, 2), units) for hidden in widths]
    members = [network_of(layout, rng.normal(size=layout.weight_count)) for layout in layouts]
    X, shares = rng.normal(size=(45, 3)), rng.random((3, 2))
    mean = sum(share * member.values(X) for member, share in zip(members, shares, strict=True))
    whole = side_by_side(members, shares)
    np.testing.assert_allclose(whole.values(X), mean, atol=1e-12)
    assert len(whole.layout.by_member(whole.weights)[0]) == steps


@pytest.mark.parametrize(("unit", "within"), [(Activation("silu", 6.0), 1e-12), (Activation(), 0.02)])
def test_hidden_layers_can_carry_a_linear_map(unit, within):
    layout, rng = Layout((3, 5, 5, 2), (unit, unit, Activation("linear"))), np.random.default_rng(0)
    matrix, X = rng.normal(size=(4, 2)) / 2, rng.normal(size=(40, 3))
    member = linear_member(matrix, network_of(layout, np.zeros(layout.weight_count)))
    np.testing.assert_allclose(member.values(X), X @ matrix[:-1] + matrix[-1], atol=within)


@pytest.fixture
def partnered(monkeypatch):
    """A problem whose batches are shared between two threads, even on one processor."""
    monkeypatch.setattr("sinapsa.perceptrons.objective._WORTH_A_PARTNER", (0, np.inf))
    monkeypatch.setattr("sinapsa.compute.threads.thread_count", lambda: 2)
    return setting(rows=4010, decay=0.01)


def test_a_partner_changes_nothing_but_the_time(partnered, monkeypatch):
    def trained():
        return minimize(*partnered, GradientDescent(0.05, 200), Stopping(8))

    shared = trained()
    monkeypatch.setattr("sinapsa.compute.threads.thread_count", lambda: 1)
    np.testing.assert_array_equal(trained().weights, shared.weights)
    monkeypatch.setattr(Objective, "in_batches", Problem.in_batches)
    plain = trained()
    np.testing.assert_allclose(shared.weights, plain.weights, atol=1e-12)
    np.testing.assert_allclose(shared.errors, plain.errors)


def test_an_interrupted_epoch_lets_the_partner_go(partnered):
    def walk(error_and_gradient):
        error_and_gradient(np.arange(200))
        raise KeyboardInterrupt

    def serving():
        return any(frame.f_code.co_name == "play" for frame in sys._current_frames().values())

    with pytest.raises(KeyboardInterrupt):
        partnered[0].in_batches(partnered[1], 200, walk)
    assert any(time.sleep(0.02) or not serving() for _ in range(1000))
