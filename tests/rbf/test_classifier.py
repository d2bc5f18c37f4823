import numpy as np
import pytest
from scipy.special import expit, logit
from sklearn.datasets import load_breast_cancer, load_digits
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.model_selection import StratifiedKFold

from sinapsa import RBFClassifier, load, save
from sinapsa.rbf.classes.sampling import draw
from sinapsa.reports.summary import summarize
from sinapsa.tables.adapting import as_table_model


def test_probabilities_are_calibrated():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2600, 3))
    chance = expit(2 * X[:, 0] - X[:, 1])
    y = rng.random(2600) < chance
    model = RBFClassifier().fit(X[:600], y[:600])
    assert np.abs(model.predict_proba(X[600:])[:, 1] - chance[600:]).mean() < 0.05
    assert model.report_["expected_accuracy"] == pytest.approx(model.score(X[600:], y[600:]), abs=0.04)


def test_labels_without_signal_get_their_frequencies():
    rng = np.random.default_rng(0)
    X, y = rng.random((300, 4)), rng.choice(["a", "b", "c"], 300, p=[0.7, 0.2, 0.1])
    model = RBFClassifier().fit(X, y)
    assert np.abs(model.predict_proba(rng.random((200, 4))) - [0.7, 0.2, 0.1]).mean() < 0.05
    assert model.report_["expected_accuracy"] < model.report_["baseline_accuracy"] + 0.03


def test_digits():
    X, y = load_digits(return_X_y=True)
    assert RBFClassifier().fit(X[::5], y[::5]).score(X[1::5], y[1::5]) > 0.94


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("options", [{}, {"solver": "iterative"}, {"centers": 30}])
def test_gradient_residuals_and_file(classes, options, tmp_path):
    X = np.random.default_rng(0).random((200, 2))
    labels = np.array(["low", "Low", "high"])[(classes * X.mean(axis=1)).astype(int)]
    model, queries = RBFClassifier("matern52", **options).fit(X, labels), 0.01 + X[:20]
    assert model.score(X, labels) > 0.95
    differences = [
        (model.predict_proba(queries + h) - model.predict_proba(queries - h)) / 2e-6 for h in 1e-6 * np.eye(2)
    ]
    np.testing.assert_allclose(model.gradient(queries), np.stack(differences, axis=2), atol=1e-4)
    np.testing.assert_allclose(model.loo_residuals_.sum(axis=1), 0, atol=1e-12)
    save(model, tmp_path / "model.npz")
    np.testing.assert_array_equal(load(tmp_path / "model.npz").predict_proba(X), model.predict_proba(X))


def test_one_class_is_refused():
    with pytest.raises(ValueError, match="only one class, 'a'"):
        RBFClassifier().fit([[0], [1]], ["a", "a"])


def rare_table(rows, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, 2))
    chance = expit(2.5 * X[:, 0] - 5)
    return X, rng.random(rows) < chance, chance


@pytest.mark.parametrize(
    ("rows", "options"),
    [(1100, {}), (2000, {}), (6000, {}), (2000, {"solver": "iterative"}), (2000, {"centers": 40})],
)
def test_rare_probabilities_go_to_zero(rows, options):
    model = RBFClassifier(**options).fit(*rare_table(rows)[:2])
    X, y, chance = rare_table(20_000, 1)
    predicted = model.predict_proba(X)[:, 1]
    assert (model.report_["likelihood"], model.report_["converged"]) == ("softmax", True)
    assert predicted[chance < 0.002].mean() < 0.004
    assert log_loss(y, predicted) < 1.08 * log_loss(y, chance)
    assert model.report_["auc"][1] == pytest.approx(roc_auc_score(y, predicted), abs=0.03)


@pytest.mark.parametrize("classes", [2, 3])
def test_streamed_rows_give_the_fit_of_rows_in_memory(classes, monkeypatch):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(4000, 3))
    y = (2 * np.sin(X[:, :classes]) + rng.gumbel(size=(4000, classes))).argmax(axis=1)
    model = RBFClassifier(centers=60).fit(X, y)
    monkeypatch.setattr("sinapsa.rbf.classes.table._KEPT_NUMBERS", 60 * 800)
    streamed = model.refit(X, y)
    assert np.abs(streamed.predict_proba(X) - model.predict_proba(X)).mean() < 0.01
    assert streamed.report_["loo_log_loss"] == pytest.approx(model.report_["loo_log_loss"], rel=0.01)


@pytest.mark.parametrize("classes", [2, 5])
def test_held_out_loss_is_that_of_fits_without_the_rows(classes):
    rng = np.random.default_rng(1)
    X = rng.uniform(-2, 2, (450, 5))
    y = (3 * np.sin(X[:, :classes] * X[:, 4:]) + rng.gumbel(size=(450, classes))).argmax(axis=1)
    model, folds, predicted = RBFClassifier().fit(X, y), np.arange(450) % 15, np.empty((450, classes))
    for fold in range(15):
        predicted[folds == fold] = model.refit(X[folds != fold], y[folds != fold]).predict_proba(
            X[folds == fold]
        )
    assert model.report_["likelihood"] == "softmax"
    assert model.report_["loo_log_loss"] == pytest.approx(log_loss(y, predicted), rel=0.07)


def test_equal_inputs_with_different_labels_are_noise():
    rng = np.random.default_rng(0)
    X = rng.integers(6, size=(3000, 5)).astype(float)
    chance = expit(0.5 * X[:, 0] - 0.3 * X[:, 1] - 1)
    model = RBFClassifier().fit(X[:1500].repeat(2, axis=0), rng.random(3000) < chance[:1500].repeat(2))
    assert np.abs(model.predict_proba(X)[:, 1] - chance).mean() < 0.03


def test_a_skewed_input_is_warped():
    rng = np.random.default_rng(0)
    logs = rng.normal(size=(3600, 3))
    chance = expit(3 * np.sin(2 * logs[:, 0]) + logs[:, 1])
    X = np.exp(1.5 * logs)
    model = RBFClassifier().fit(X[:600], rng.random(600) < chance[:600])
    assert model.report_["warped"]
    assert np.abs(model.predict_proba(X[600:])[:, 1] - chance[600:]).mean() < 0.1


def test_a_given_smoothing_is_that_of_least_squares():
    X, y, _ = rare_table(200)
    model = RBFClassifier(smoothing=0.1).fit(X, y)
    assert (model.report_["likelihood"], model.smoothing_) == ("least squares", pytest.approx(0.1))


def test_class_weights_multiply_the_odds_and_trade_precision_for_recall():
    X, y, _ = rare_table(900)
    plain, named, balanced = (RBFClassifier(class_weight=w).fit(X, y) for w in (None, {True: 4}, "balanced"))
    before, after, even = (logit(model.predict_proba(X)[:, 1]) for model in (plain, named, balanced))
    np.testing.assert_allclose(after - before, np.log(4), atol=1e-6)
    np.testing.assert_allclose(even - before, -logit(y.mean()), atol=1e-6)
    assert balanced.report_["recall"][1] > plain.report_["recall"][1] + 0.2
    assert balanced.report_["precision"][1] < plain.report_["precision"][1]
    assert balanced.report_["expected_accuracy"] == pytest.approx(
        balanced.score(*rare_table(5000, 1)[:2]), abs=0.04
    )
    assert not RBFClassifier(class_weight={True: 0}).fit(X, y).predict(X).any()


@pytest.mark.parametrize("weights", ["even", [1, 2], {"c": 1}, {"a": -1}, {"a": np.nan}, {"a": 0, "b": 0}])
def test_bad_class_weights_are_refused(weights):
    with pytest.raises(ValueError, match="class_weight"):
        RBFClassifier(class_weight=weights).fit([[0], [1]], ["a", "b"])


def test_draws_stand_for_all_the_rows():
    importance = np.random.default_rng(0).lognormal(0, 2, 5000)
    rows, stands_for = draw(importance, 500, 0)
    assert abs(len(rows) - 500) <= 1
    assert importance.argmax() in rows
    assert stands_for @ importance[rows] == pytest.approx(importance.sum(), rel=0.01)


@pytest.mark.parametrize(("slope", "grades"), [(2.5, ("good", "rough")), (0.0, ("none",))])
def test_a_model_that_finds_a_rare_class_is_graded_by_its_ranking(slope, grades):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(800, 2))
    y = rng.random(800) < 1 / (1 + np.exp(3 + slope / 2 - slope * X[:, 0]))
    model = RBFClassifier(class_weight="balanced").fit(X, y)
    verdict = summarize(as_table_model(model, "model"))["targets"][0]["errors"][0]
    assert verdict["ratio"] > 1
    assert verdict["grade"] in grades


def noisy_table(seed, inputs, classes, signal):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(2200, inputs))
    logits = signal * X @ rng.normal(size=(inputs, classes)) / 2
    return X, (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)


@pytest.mark.parametrize("seed", [1, 5])
def test_noise_has_the_area_of_chance_and_a_lone_row_has_none(seed):
    X, y = noisy_table(seed, 3, 2, 0)
    y[0] = 2
    areas = RBFClassifier().fit(X[:200], y[:200]).report_["auc"]
    assert areas == [pytest.approx(0.5, abs=0.12)] * 2 + [None]


def test_the_held_out_loss_of_a_small_table_does_not_rest_on_a_few_rows():
    X, y = noisy_table(0, 3, 4, 0)
    X, y, folds, predicted = X[:200], y[:200], np.arange(200) % 20, np.empty((200, 4))
    model = RBFClassifier().fit(X, y)
    for fold in range(20):
        predicted[folds == fold] = model.refit(X, y, 1.0 * (folds != fold)).predict_proba(X[folds == fold])
    assert model.report_["loo_log_loss"] == pytest.approx(log_loss(y, predicted), rel=0.02)


def test_a_metric_is_learnt_for_oblique_classes_but_not_for_a_slight_gain():
    X, y = noisy_table(1, 10, 4, 1)
    assert not RBFClassifier().fit(X[:200], y[:200]).report_["metric_rank"]
    assert RBFClassifier(metric="full").fit(X[:200], y[:200]).report_["metric_rank"]
    y = 4 * np.sin(X[:, :5].sum(axis=1)) + np.random.default_rng(1).logistic(size=len(X)) > 0
    model = RBFClassifier().fit(X[:400, :5], y[:400])
    assert model.report_["likelihood"] == "softmax"
    assert model.report_["metric_rank"]


def test_least_squares_does_not_win_a_small_table_by_a_learnt_metric():
    X, y = load_breast_cancer(return_X_y=True)
    train, test = list(StratifiedKFold(3, shuffle=True, random_state=0).split(X, y))[1]
    model = RBFClassifier().fit(X[train], y[train])
    assert log_loss(y[test], model.predict_proba(X[test])) < 0.12
