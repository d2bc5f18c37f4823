"""The deterministic memories against their known results and their plain formulas."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.linalg import hadamard
from sklearn.exceptions import ConvergenceWarning

from sinapsa import (
    BidirectionalMemory,
    BrainStateInABox,
    HammingNetwork,
    Hopfield,
    InteractiveActivation,
    LinearAssociator,
    load,
    save,
)

both_rules = pytest.mark.parametrize("rule", ["hebb", "projection"])


def exact(found, wanted):
    return (found == wanted).all(axis=1).mean()


@both_rules
def test_no_asynchronous_update_raises_the_energy(rule, draws):
    memory = Hopfield(rule, random_state=0).fit(draws.patterns(12, 50))
    for cue in draws.patterns(20, 50):
        path = memory.trajectory(cue)
        steps = [cue]
        for after in path[1:]:
            for unit in memory.order_:
                steps.append(np.where(np.arange(50) == unit, after, steps[-1]))
        energies = memory.energy(steps)
        assert np.diff(energies).max() <= 1e-12 < energies[0] - energies[-1]
        np.testing.assert_array_equal(path[-1], memory.recall(cue))
        assert (path[-1] * (memory.weights_ @ path[-1]) > -1e-9).all()


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("update", ["asynchronous", "synchronous"])
def test_hopfield_follows_the_plain_rule_and_keeps_ties(update, draws):
    X, cues = draws.patterns(6, 31), draws.patterns(40, 31)
    memory, weights = (
        Hopfield("hebb", update=update, max_iter=3, random_state=0).fit(X),
        X.T @ X - 6 * np.eye(31),
    )
    states = cues.copy()
    for _ in range(3):
        for units in memory.order_ if update == "asynchronous" else [slice(None)]:
            states[:, units] = np.sign(states @ weights[:, units] + 0.5 * states[:, units])
    np.testing.assert_allclose(memory.weights_, weights / 31, atol=1e-15)
    np.testing.assert_array_equal(memory.recall(cues), states)


def test_synchronous_updates_can_swing_and_say_so():
    with pytest.warns(ConvergenceWarning, match="1 of 1 cues.*asynchronous"):
        Hopfield("hebb", update="synchronous").fit([[1, -1]]).recall([1, 1])


def test_hebbian_capacity_is_near_0_138(draws):
    def retrieved(load):
        X = draws.patterns(int(load * 1500), 1500)
        return np.mean((Hopfield("hebb", random_state=0).fit(X).recall(X[:40]) * X[:40]).mean(axis=1) > 0.9)

    # The edge is sharp only in the limit, and lies a little higher in a finite network.
    assert retrieved(0.13) > 0.9
    assert retrieved(0.185) < 0.2


@pytest.mark.parametrize("kind", [Hopfield, BrainStateInABox])
def test_projection_holds_alike_patterns_that_defeat_hebb(kind, draws):
    X = draws.noisy(np.repeat(draws.patterns(1, 120), 20, axis=0), 0.2)
    assert kind("hebb").fit(X).report_["stable"] == 0
    assert kind().fit(np.vstack([X, X])).report_["stable"] == 40
    with pytest.warns(UserWarning, match="span all 8 units"):
        kind().fit(hadamard(8))


@pytest.mark.parametrize(
    "memory",
    [Hopfield(rule, random_state=0) for rule in ("hebb", "projection")]
    + [BrainStateInABox(), BrainStateInABox("hebb"), InteractiveActivation(), LinearAssociator()],
    ids=repr,
)
def test_recall_from_noisy_and_partial_cues(memory, draws):
    wanted = np.repeat(X := draws.patterns(6, 100), 10, axis=0)
    memory.fit(X)
    assert exact(memory.recall(draws.noisy(wanted, 0.12)), wanted) > 0.95
    assert exact(memory.recall(draws.partial(wanted, 0.5)), wanted) > 0.95


def test_clamping_keeps_even_a_wrong_value(draws):
    memory = Hopfield(random_state=0).fit(X := draws.patterns(3, 60))
    cue = np.concatenate([-X[0, :1], X[0, 1:30], np.full(30, np.nan)])
    assert np.flatnonzero(memory.recall(cue, clamp=True) != X[0]).tolist() == [0]
    assert (memory.recall(cue) == X[0]).all()


def test_weights_beyond_memory_are_refused_at_once():
    with pytest.raises(MemoryError, match="HammingNetwork"):
        Hopfield().fit(np.ones((1, 2_000_000), bool))


@both_rules
def test_pairs_are_recalled_both_ways(rule, draws):
    X, Y = draws.patterns(5, 100), draws.patterns(5, 70)
    memory = BidirectionalMemory(rule).fit(X, Y > 0)
    for damage in draws.noisy, draws.partial:
        x, y = memory.recall(damage(X, 0.1), return_both=True)
        assert exact(x, X) == exact(y, Y > 0) == exact(memory.recall_backward(damage(Y, 0.1)), X) == 1


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("trips", [1, 2, 20])
def test_pairs_follow_the_plain_rule_and_keep_ties(trips, draws):
    X, Y, x = draws.patterns(8, 70), draws.patterns(8, 37), draws.patterns(50, 70)
    found, y = BidirectionalMemory("hebb", max_iter=trips).fit(X, Y).recall(x, return_both=True), 0
    for _ in range(trips):
        y = np.sign(x @ X.T @ Y + 0.5 * y)
        x = np.sign(y @ Y.T @ X + 0.5 * x)
    np.testing.assert_array_equal(np.hstack(found) > 0, np.hstack([x, y]) > 0)


def test_a_graded_cue_does_not_change_how_its_neighbour_is_read():
    memory = LinearAssociator().fit(np.eye(3), [1.0, 2, 3])
    np.testing.assert_allclose(memory.recall([[-1, 1, 1], [0.5, 0, 0]]), [memory.recall([0, 1, 1]), 0.5])


def test_pairs_that_cannot_be_held_or_matched(draws):
    X = draws.patterns(10, 40)
    with pytest.warns(UserWarning, match="of 10 pairs are held"):
        BidirectionalMemory().fit(X, draws.patterns(10, 3))
    with pytest.raises(ValueError, match="X has 10 patterns and y has 9"):
        BidirectionalMemory().fit(X, X[1:])
    with pytest.raises(ValueError, match="stores pairs"):
        BidirectionalMemory().fit(X)


def test_independent_keys_are_recalled_exactly(draws):
    X, Y = draws.rng.normal(1, 1, (12, 20)), draws.rng.normal(size=(12, 3))
    memory = LinearAssociator().fit(X, Y)
    np.testing.assert_allclose(memory.weights_, X.T @ np.linalg.inv(X @ X.T / 20) @ Y / 20, atol=1e-12)
    np.testing.assert_allclose(memory.recall(X), Y, atol=1e-12)
    np.testing.assert_allclose(memory.recall(draws.partial(X, 0.1)), Y, atol=1e-10)
    assert memory.report_["loss"] < 1e-12 < 1 < LinearAssociator("hebb").fit(X, Y).report_["loss"]
    orthogonal = hadamard(16)[:12] * np.arange(1, 13)[:, None]
    np.testing.assert_allclose(LinearAssociator("hebb").fit(orthogonal, Y[:, 0]).recall(orthogonal), Y[:, 0])


def test_willshaw_holds_more_sparse_pairs_than_it_has_units(draws):
    X, Y = (draws.rng.random((400, 256)).argsort(axis=1) < 7 for _ in range(2))
    memory = LinearAssociator("willshaw").fit(X, Y)
    assert set(np.unique(memory.weights_)) == {0, 1}
    np.testing.assert_array_equal(memory.recall(X), X @ memory.weights_ == 7)
    assert exact(memory.recall(X), Y) > 0.9
    fewer = memory.recall(X & (X.cumsum(axis=1) < 6))
    assert (fewer >= Y).all()
    assert (fewer > Y).mean() < 0.01
    assert not memory.recall(np.zeros(256, bool)).any()


@both_rules
def test_the_box_follows_its_formula_downhill(rule, draws):
    X, start = draws.patterns(40, 70), draws.rng.uniform(-0.2, 0.2, (5, 70))
    weights, states = X.T @ X / 70 if rule == "hebb" else np.linalg.pinv(X) @ X, [start]
    for _ in range(12):
        states.append(np.clip(states[-1] + 0.3 * states[-1] @ weights, -1, 1))
    with pytest.warns(ConvergenceWarning, match="5 of 5 cues"):
        np.testing.assert_allclose(
            BrainStateInABox(rule, max_iter=12).fit(X).settle(start), states[-1], atol=1e-10
        )
    memory = BrainStateInABox(rule).fit(X)
    end = memory.settle(start)
    assert (abs(end) == 1).all()
    assert (abs(memory.settle(1e-12 * start)) == 1).mean() > 0.95
    assert ((end @ memory.weights_ * end).sum(axis=1) > (states[-1] @ weights * states[-1]).sum(axis=1)).all()
    with pytest.raises(ValueError, match="reaches 2"):
        memory.settle(np.full(70, 2))


@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(arrays(bool, st.tuples(st.integers(1, 70), st.just(9))), st.integers(0, 1000))
def test_both_hamming_networks_pick_the_first_nearest_pattern(X, seed):
    cues = np.random.default_rng(seed).choice([0, 1, np.nan], (30, 9))
    cues[:, 0] = seed % 2
    distances = np.nansum(abs(cues[:, None] - X), axis=2)
    for method in "direct", "inhibition":
        network = HammingNetwork(method).fit(X)
        np.testing.assert_array_equal(network.predict(cues), distances.argmin(axis=1))
    np.testing.assert_array_equal(network.distances(cues), distances)


def test_inhibition_among_thousands_of_near_ties(draws):
    X, cues = draws.patterns(5000, 14), draws.patterns(100, 14)
    np.testing.assert_array_equal(
        HammingNetwork("inhibition").fit(X).predict(cues), (cues @ X.T).argmax(axis=1)
    )


GANGS = [
    ["Ada", "Jets", 20, "pusher"],
    ["Ben", "Jets", 20, "bookie"],
    ["Cy", "Jets", 30, "pusher"],
    ["Di", "Sharks", 40, "burglar"],
    ["Ed", "Sharks", 40, "bookie"],
    ["Flo", "Sharks", 30, "burglar"],
]


def test_records_by_name_by_content_and_by_type(tmp_path):
    save(InteractiveActivation().fit(pd.DataFrame(GANGS)), tmp_path / "gangs.npz")
    memory = load(tmp_path / "gangs.npz")
    assert memory.recall([[row[0], None, np.nan, pd.NA] for row in GANGS]).tolist() == GANGS
    assert memory.recall([None, "Sharks", None, "bookie"])[0] == "Ed"
    assert memory.recall(["Cy", "Sharks", 30, "pusher"]).tolist() == GANGS[2]
    assert memory.recall([None, "Jets", None, None]).tolist()[2:] == [20, "pusher"]
    memory.set_params(inhibition=0.1).fit(pd.DataFrame(GANGS))
    *_, ages, _, records = memory.activations([None, "Jets", None, None])
    assert (records > 0).tolist() == [True] * 3 + [False] * 3
    assert memory.categories_[2][ages.argmax()] == 20
    with pytest.raises(ValueError, match="'Bats' in column 1"):
        memory.recall([None, "Bats", None, None])
    with pytest.raises(ValueError, match=r"0\.5 at row 0, column 1"):
        memory.fit([["a", 0.5]])


def test_interaction_follows_its_formula(draws):
    table = draws.rng.integers(3, size=(40, 4))
    memory = InteractiveActivation(max_iter=25).fit(table)
    member = 0.3 * np.hstack([table[:, [k]] == memory.categories_[k] for k in range(4)])
    pools, a = np.r_[np.arange(12) // 3, np.full(40, 4)], np.full(52, -0.1)
    for _ in range(25):
        sent = a.clip(0)
        net = np.r_[0.4 * (member[7] > 0) + sent[12:] @ member, member @ sent[:12] / 4]
        net -= 0.3 * (np.bincount(pools, sent)[pools] - sent)
        rate = net * np.where(net > 0, 1 - a, a + 0.2) - 0.05 * (a + 0.1)
        a += rate / (0.05 + abs(net) + 0.3 * np.bincount(pools, a > 0)[pools]).clip(1)
    with pytest.warns(ConvergenceWarning):
        np.testing.assert_allclose(np.concatenate(memory.activations(table[7])), a, atol=1e-12)


def test_a_crowd_of_equal_records_settles(draws):
    memory = InteractiveActivation().fit(X := draws.patterns(1000, 5))
    np.testing.assert_array_equal(memory.recall(X[:5]), X[:5])
