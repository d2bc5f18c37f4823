import itertools

import numpy as np
import pytest
from scipy.optimize import approx_fprime
from sklearn.exceptions import ConvergenceWarning

from sinapsa import BoltzmannMachine
from sinapsa.memory import gibbs, phases

EVEN = np.array([[0, 0, 0]] * 3 + [[0, 1, 1]] * 2 + [[1, 0, 1], [1, 1, 0]])


def shares(rows):
    bits = np.asarray(rows) > 0
    return np.bincount(bits @ 2 ** np.arange(bits.shape[1])[::-1], minlength=2 ** bits.shape[1]) / len(bits)


def apart(first, second):
    return abs(first - second).sum() / 2


@pytest.mark.parametrize("temperature", [1.0, 2.5])
def test_the_chain_samples_exp_of_minus_the_energy(temperature, draws):
    weights, biases = np.triu(draws.rng.normal(0, 0.6, (4, 4)), 1), draws.rng.normal(0, 0.4, 4)
    weights += weights.T
    odds = np.exp(
        [(s @ weights @ s / 2 + biases @ s) / temperature for s in itertools.product((-1, 1), repeat=4)]
    )
    betas = np.full(40, 1 / temperature)
    states, _ = gibbs.annealed(weights, biases, betas, np.zeros((20_000, 4)), np.ones(4, bool), draws.rng)
    assert apart(shares(states), odds / odds.sum()) < 0.015
    # The book prints the flip probability with the opposite sign.
    assert apart(shares(states), 1 / odds / (1 / odds).sum()) > 0.2


def test_samples_match_enumeration_and_the_data():
    machine = BoltzmannMachine(2, random_state=0).fit(EVEN)
    states, exact = machine.distribution()
    np.testing.assert_array_equal(states, list(itertools.product((0, 1), repeat=3)))
    assert apart(exact, shares(EVEN)) < 0.02
    assert apart(shares(machine.sample(6000, random_state=0)), exact) < 0.04
    assert (
        apart(shares(machine.sample(3000, temperature=4, random_state=0)), machine.distribution(4)[1]) < 0.04
    )
    assert machine.predict([[0, 1, np.nan], [np.nan, 1, 0]]).tolist() == [[0, 1, 1], [1, 1, 0]]
    # Parity is beyond pairwise weights.
    assert apart(BoltzmannMachine(0, random_state=0).fit(EVEN).distribution()[1], shares(EVEN)) > 0.3


@pytest.mark.parametrize("inputs", [0, 2])
def test_both_phases_give_the_gradient_of_the_likelihood(inputs, draws):
    data, links = 2.0 * EVEN - 1, np.ones((5, 5), bool)
    exact = phases.ExactPhases(data, inputs, links, 0.0)
    runs, flat = phases.AnnealedPhases(data, inputs, links, 0.0, 20, draws.rng), exact.start(1, draws.rng)
    gradient = exact.error_and_gradient(flat)[1]
    np.testing.assert_allclose(gradient, approx_fprime(flat, exact.error), atol=1e-6)
    estimate = np.mean([runs.error_and_gradient(flat)[1] for _ in range(300)], axis=0)
    np.testing.assert_allclose(estimate, gradient, atol=0.04)


@pytest.mark.parametrize("options", [{}, {"solver": "annealing", "n_init": 7, "max_iter": 600}], ids=str)
def test_the_4_2_4_encoder(options):
    eye = np.eye(4, dtype=bool)
    machine = BoltzmannMachine(2, connections="layered", random_state=0, **options).fit(eye, eye)
    assert not machine.weights_[:4, :8].any()
    np.testing.assert_array_equal(machine.predict(eye), eye, strict=True)
    assert len(np.unique(machine.activity(eye)[:, 8:] > 0.5, axis=0)) == 4


@pytest.mark.parametrize("solver", ["exact", "annealing"])
def test_parity_as_input_and_output(solver):
    X = np.array(list(itertools.product((0, 1), repeat=3)))
    y = (-1) ** X.sum(axis=1)
    machine = BoltzmannMachine(solver=solver, random_state=0).fit(X, y)
    np.testing.assert_array_equal(machine.predict(X), y, strict=True)
    assert machine.recall(X[1]) == -1
    assert machine.report_["solver"] == solver
    with pytest.raises(ValueError, match="without y"):
        machine.sample()


@pytest.mark.parametrize("connections", ["full", "restricted"])
def test_annealed_learning_completes_and_corrects(connections, draws):
    wanted = np.repeat(X := draws.patterns(5, 40), 10, axis=0)
    machine = BoltzmannMachine(16, connections=connections, max_iter=400, random_state=0).fit(X)
    assert machine.weights_[:40, :40].any() == (connections == "full")
    for cues in draws.partial(wanted, 0.5), draws.noisy(wanted, 0.1):
        assert (machine.recall(cues) == wanted).all(axis=1).mean() > 0.9
    np.testing.assert_array_equal(machine.recall(cues, clamp=True), cues)


def test_limits(draws):
    with pytest.raises(ValueError, match="limit is 2,000"):
        BoltzmannMachine().fit(draws.patterns(2, 5000))
    with pytest.raises(ValueError, match="solver='annealing'"):
        BoltzmannMachine(solver="exact").fit(draws.patterns(2, 30))
    with pytest.raises(ValueError, match="too many to enumerate"):
        BoltzmannMachine(max_iter=1).fit(draws.patterns(2, 30)).distribution()
    with pytest.warns(ConvergenceWarning, match="max_iter=2"):
        BoltzmannMachine(max_iter=2, random_state=0).fit(EVEN)
