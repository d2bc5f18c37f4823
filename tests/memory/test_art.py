import numpy as np
import pytest
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import adjusted_rand_score

from sinapsa import ART1


def searched(rows, vigilance, choice):
    """As published: try the categories in order of choice, and reset each that fails."""
    templates, labels = [], []
    for x in rows:
        order = sorted(
            range(len(templates)), key=lambda j: -(x & templates[j]).sum() / (choice + templates[j].sum())
        )
        winner = next((j for j in order if (x & templates[j]).sum() / x.sum() >= vigilance), len(templates))
        if winner == len(templates):
            templates.append(x)
        templates[winner] = templates[winner] & x
        labels.append(winner)
    return np.array(templates), labels


@pytest.mark.parametrize(
    ("length", "vigilance", "choice"), [(20, 0.7, 1.0), (64, 0.3, 0.01), (130, 0.4, 30.0)]
)
def test_a_stream_follows_the_published_search(length, vigilance, choice, draws):
    X = draws.patterns(150, length) > 0
    templates, labels = searched(X, vigilance, choice)
    model = ART1(vigilance, choice=choice)
    assert [label for part in np.split(X, 3) for label in model.partial_fit(part).labels_] == labels
    np.testing.assert_array_equal(model.templates_, templates)


def test_categories_are_stable_and_multiply_with_vigilance(draws):
    X, counts = draws.noisy(np.repeat(draws.patterns(6, 60), 50, axis=0), 0.08), []
    for vigilance in 0.1, 0.3, 0.5, 0.7, 0.9, 1.0:
        model = ART1(vigilance).fit(X)
        labels, templates = model.labels_, model.templates_
        counts.append(len(templates))
        assert model.report_["stopped"] == "stable"
        assert set(labels) == set(range(len(templates)))
        assert (model.recall(X) <= X).all()
        assert model.report_["loss"] == pytest.approx((model.recall(X) < X).sum() / (X > 0).sum())
        np.testing.assert_array_equal(model.predict(X), labels)
        np.testing.assert_array_equal(model.partial_fit(X[::-1]).labels_, labels[::-1])
        np.testing.assert_array_equal(model.templates_, templates)
    assert (np.diff(counts) > 0).all()


def test_the_default_finds_clear_clusters(draws):
    truth = draws.rng.integers(5, size=100)
    X = draws.noisy(np.where(draws.rng.random((5, 200)) < 0.2, 1, -1)[truth], 0.01)
    assert adjusted_rand_score(truth, ART1().fit_predict(X)) > 0.95


def test_rows_without_a_category():
    X = [[1, 1, 0, 0], [0, 0, 0, 0], [0, 0, 1, 1], [1, 1, 0, 0]]
    assert ART1().fit_predict(X).tolist() == [0, -1, 1, 0]
    model = ART1(max_categories=1).fit(X)
    assert model.labels_.tolist() == [0, -1, -1, 0]
    assert not model.recall(X[2]).any()
    assert ART1().fit([[0, 0]]).predict([[1, 0]]).tolist() == [-1]
    with pytest.warns(ConvergenceWarning, match="max_iter=1"):
        ART1(max_iter=1).fit(X)
