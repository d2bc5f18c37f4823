import numpy as np
import pytest
from sklearn.datasets import make_moons

from sinapsa import LVQClassifier
from sinapsa.selforganizing import lvq_rules
from sinapsa.selforganizing.presentation import presentations

X, Y = make_moons(1200, noise=0.15, random_state=0)


def plain_step(rule, weights, owners, own_rates, x, code, rate):
    gaps = x - weights
    squares, right = (gaps**2).sum(axis=1), owners == code
    i, j = np.argsort(squares)[:2]
    signs = np.where(right, 1, -1)
    if rule == "lvq1":
        weights[i] += signs[i] * rate * gaps[i]
    elif rule == "olvq1":
        own_rates[i] = min(own_rates[i] / (1 + signs[i] * own_rates[i]), 0.2)
        weights[i] += signs[i] * own_rates[i] * gaps[i]
    elif rule == "glvq":
        i, j = np.where(right, squares, np.inf).argmin(), np.where(right, np.inf, squares).argmin()
        both = squares[i] + squares[j]
        f = 1 / (1 + np.exp(-5 * (squares[i] - squares[j]) / both))
        weights[i] += rate * 4 * f * (1 - f) * squares[j] / both * gaps[i]
        weights[j] -= rate * 4 * f * (1 - f) * squares[i] / both * gaps[j]
    elif right[i] and right[j]:
        weights[[i, j]] += (rule == "lvq3") * 0.4 * rate * gaps[[i, j]]
    elif (right[j] or (right[i] and rule != "lvq2")) and np.sqrt(squares[i] / squares[j]) > 0.75 / 1.25:
        weights[[i, j]] += rate * signs[[i, j], None] * gaps[[i, j]]


@pytest.mark.parametrize("rule", ["lvq1", "olvq1", "lvq2", "lvq2.1", "lvq3", "glvq"])
@pytest.mark.parametrize("each", [2, 15])
def test_rules_follow_their_formula(rule, each):
    rng = np.random.default_rng(0)
    codes = np.arange(203) % 3
    rows, owners = rng.normal(size=(203, 5)) + codes[:, None] / 2, np.repeat(np.arange(3), each)
    start = rng.normal(size=(3 * each, 5))
    settings = lvq_rules.Rule.named(rule, (0.2, 0.02), window=0.25, epsilon=0.4)
    trained, _ = settings.train(start, owners, rows, codes, 1, np.random.default_rng(1))
    weights, own_rates = start.copy(), np.full(len(start), 0.2)
    for row, done in zip(*next(presentations(203, 1, np.random.default_rng(1), 1)), strict=True):
        plain_step(rule, weights, owners, own_rates, rows[row], codes[row], 0.2 * 0.1**done)
    assert np.abs(weights - start).max() > 0.01
    np.testing.assert_allclose(trained, weights, atol=1e-10)


@pytest.mark.parametrize("rule", lvq_rules.RULES)
def test_every_rule_learns_two_moons(rule):
    assert LVQClassifier(6, rule=rule, random_state=0).fit(X[:600], Y[:600]).score(X[600:], Y[600:]) > 0.96


def test_relevances_silence_noise():
    noisy = np.column_stack([X, np.random.default_rng(0).normal(size=(len(X), 6))])
    plain, weighted = (
        LVQClassifier(5, rule=rule, random_state=0).fit(noisy[:600], Y[:600]) for rule in ("glvq", "grlvq")
    )
    assert weighted.relevance_.sum() == pytest.approx(1)
    assert weighted.relevance_[:2].sum() > 0.85
    assert weighted.score(noisy[600:], Y[600:]) > plain.score(noisy[600:], Y[600:]) + 0.03


def test_auto_picks_a_size_and_knows_its_accuracy():
    model = LVQClassifier(random_state=0).fit(X[:600], Y[:600])
    accuracy, confidence = model.score(X[600:], Y[600:]), model.predict_proba(X[600:]).max(axis=1).mean()
    assert 1 < model.report_["prototypes_per_class"] < 50
    assert model.report_["expected_accuracy"] == pytest.approx(accuracy, abs=0.02)
    assert confidence == pytest.approx(accuracy, abs=0.02)


def test_scale_makes_units_irrelevant():
    units = np.array([2.0**-20, 2.0**20])
    model, other = (LVQClassifier(4, scale=True, random_state=0).fit(rows, Y) for rows in (X, X * units))
    np.testing.assert_allclose(other.weights_ / units, model.weights_)
    np.testing.assert_allclose(other.predict_proba(X * units), model.predict_proba(X))


@pytest.mark.parametrize("rule", lvq_rules.RULES)
@pytest.mark.parametrize("size", [5, "auto"])
def test_small_classes_and_identical_rows(rule, size):
    labels = ["many"] * 20 + ["two"] * 2 + ["one"]
    rows = np.vstack([X[:20], [[9, 9], [9, 10], [-9, -9]]])
    model = LVQClassifier(size, rule=rule, random_state=0).fit(rows, labels)
    assert model.predict(rows).tolist() == labels
    assert np.sum(model.prototype_labels_ == "one") == 1
    same = LVQClassifier(size, rule=rule, scale=True, random_state=0).fit(np.ones((23, 2)), labels)
    np.testing.assert_allclose(same.weights_, 1)
    np.testing.assert_allclose(same.predict_proba(rows), 1 / 3)


def test_prototypes_that_fly_apart_are_an_error():
    with pytest.raises(ValueError, match="flew apart"):
        LVQClassifier(1, rule="lvq1", learning_rate=(0.9, 0.9), random_state=0).fit(X, np.arange(len(X)) % 10)


@pytest.mark.parametrize(
    ("options", "y", "message"),
    [
        ({}, np.zeros(len(X)), "only one class"),
        ({"rule": "lvq4"}, Y, "one of 'lvq1'"),
        ({"prototypes_per_class": 0}, Y, "prototypes_per_class must be"),
        ({"window": 2}, Y, "window must be"),
    ],
)
def test_bad_input_names_its_cause(options, y, message):
    with pytest.raises(ValueError, match=message):
        LVQClassifier(**options).fit(X, y)


def test_a_constant_input_has_no_relevance():
    wider = np.column_stack([X, np.full(len(X), 7.0)])
    model = LVQClassifier(5, random_state=0).fit(wider, Y)
    assert model.relevance_[2] == 0
    assert model.relevance_.sum() == pytest.approx(1)
    assert model.score(wider, Y) > 0.95
