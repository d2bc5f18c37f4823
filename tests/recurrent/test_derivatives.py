import numpy as np
import pytest
from numpy.testing import assert_allclose

from sinapsa.estimators.activations import Activation
from sinapsa.estimators.rows import Examples
from sinapsa.recurrent.circuit import Circuit
from sinapsa.recurrent.coordinates import Coordinates, InCoordinates
from sinapsa.recurrent.objective import SequenceError, TruncatedError, outputs
from sinapsa.recurrent.relaxation import GAIN, FixedPointError, settle

EDGES = np.array([0, 9, 10, 30])
CIRCUITS = {
    "elman": Circuit(2, 3, 2, Activation()),
    "two packs": Circuit(2, 35, 1, Activation("logistic")),
    "lags": Circuit(2, 4, 1, Activation("silu"), lags=3),
    "jordan": Circuit(2, 4, 2, Activation(), "jordan", lags=2, memory=0.6),
    "jordan, two packs": Circuit(2, 3, 34, Activation(), "jordan"),
}
circuits = pytest.mark.parametrize("circuit", CIRCUITS.values(), ids=CIRCUITS)


def drawn(circuit, steps=30):
    rng = np.random.default_rng(0)
    weights = circuit.random_weights(rng) + 0.1 * rng.normal(size=circuit.weight_count)
    return weights, rng.normal(size=(steps, 2)), rng.normal(size=(steps, circuit.outputs))


def check_derivatives(problem, weights):
    error, gradient = problem.error_and_gradient(weights)
    assert error == pytest.approx(problem.error(weights))
    for way in 1e-6 * np.random.default_rng(1).normal(size=(5, len(weights))):
        rise = (problem.error(weights + way) - problem.error(weights - way)) / 2
        assert gradient @ way == pytest.approx(rise, rel=1e-5)
    (jacobian, residuals), every = problem.linearize(weights, slice(0, problem.rows)), slice(0, problem.rows)
    assert_allclose(jacobian @ residuals / problem.rows, gradient, atol=1e-10)
    moved = (problem.linearize(weights + way, every)[1] - problem.linearize(weights - way, every)[1]) / 2
    assert_allclose(way @ jacobian, moved, rtol=1e-4, atol=1e-10)


@circuits
def test_outputs_follow_the_formula(circuit):
    weights, X, _ = drawn(circuit)
    (hidden, readout, direct), expected = circuit.matrices(weights), []
    for sequence in np.split(X, EDGES[1:-1]):
        context = np.zeros(len(hidden) - circuit.fed)
        for t in range(len(sequence)):
            x = np.r_[sequence[np.maximum(t - np.arange(circuit.lags), 0)].ravel(), 1]
            h = circuit.activation(np.r_[x, context] @ hidden)
            expected.append(readout @ h + direct @ x)
            faded = circuit.memory * context
            context = h if circuit.feedback == "elman" else faded + (1 - circuit.memory) * expected[-1]
    assert_allclose(outputs(circuit.layer(weights), X, EDGES), expected, atol=1e-12)


@circuits
def test_back_propagation_through_time_matches_differences(circuit):
    weights, X, y = drawn(circuit)
    y[3], y[12:15, 0] = np.nan, np.nan
    problem = SequenceError(circuit, X, y, EDGES)
    check_derivatives(problem, weights)
    gain = 1.0 if circuit.feedback == "elman" else None
    moved = InCoordinates(problem, Coordinates(circuit, gain, 0.3, 0.5))
    check_derivatives(moved, weights)
    assert_allclose(moved.pulled_back(weights)(weights), moved.error_and_gradient(weights)[1], atol=1e-10)


def test_windows_count_each_target_once_and_forget_what_is_older():
    weights, X, y = drawn(circuit := CIRCUITS["elman"])
    y[:2] = np.nan
    exact = SequenceError(circuit, X, y, EDGES).error_and_gradient(weights)[1]
    long, short = (TruncatedError(circuit, X, y, EDGES, window) for window in (10, 2))
    batches = [long.error_and_gradient(weights, np.array([k]))[1] for k in range(long.rows)]
    assert_allclose(np.mean(batches, axis=0), exact)
    assert 1e-6 < np.abs(short.error_and_gradient(weights)[1] - exact).max() < 0.2 * np.abs(exact).max()


@pytest.mark.parametrize("name", ["elman", "two packs"])
def test_pinedas_rule_matches_differences(name):
    weights, X, y = drawn(circuit := CIRCUITS[name])
    problem = FixedPointError(circuit, Examples(X, y, np.linspace(1, 3, len(X))))
    check_derivatives(InCoordinates(problem, Coordinates(circuit, GAIN)), weights)


@pytest.mark.parametrize("size", [0.1, 2.0, 100.0])
@pytest.mark.parametrize("unit", ["tanh", "logistic", "relu", "cosine"])
def test_any_free_weights_give_a_contraction_with_a_fixed_point(unit, size):
    free, X, _ = drawn(circuit := Circuit(2, 6, 1, Activation(unit)))
    weights = Coordinates(circuit, GAIN).weights(size * free)
    hidden = circuit.matrices(weights)[0]
    assert np.linalg.norm(hidden[3:], 2) * circuit.steepest <= GAIN + 1e-12
    signals = settle(circuit.layer(weights), X, derivatives=False)[1]
    assert_allclose(circuit.activation(signals @ hidden), signals[:, 3:], atol=1e-8)
