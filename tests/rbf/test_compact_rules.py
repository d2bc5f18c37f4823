from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import approx_fprime

from sinapsa.compact.network import CompactNetwork, HiddenLayer
from sinapsa.compact.output import Rows, least_squares
from sinapsa.compact.placement import cluster_means, dp_means, grown
from sinapsa.compact.training import PARTS, Trainer, best_ridge, loss_and_slopes


def problem(size=70, full=True, normalized=False):
    rng = np.random.default_rng(0)
    points = rng.normal(size=(size, 3))
    rows = Rows(points, np.sin(points[:, :2]) + rng.normal(0, 0.1, (size, 2)), rng.uniform(0.5, 1.5, size))
    metric = np.eye(3) + rng.normal(0, 0.2, (3, 3)) if full else rng.uniform(0.5, 1.5, 3)
    return HiddenLayer(rng.normal(size=(5, 3)), rng.uniform(1, 2, 5), metric, normalized), rows


def design(layer, rows):
    gaps = (rows.points[:, None] - layer.centers) @ layer.metric
    units = np.column_stack([np.exp(-(gaps**2).sum(axis=2) / layer.widths**2), np.ones(len(rows))])
    return units * np.sqrt(rows.weights)[:, None], rows.targets * np.sqrt(rows.weights)[:, None]


@pytest.mark.parametrize("full", [False, True])
@pytest.mark.parametrize("normalized", [False, True])
def test_training_gradient_matches_differences(full, normalized):
    trainer = Trainer(*problem(full=full, normalized=normalized), frozenset(PARTS), None)
    position = np.random.default_rng(1).normal(0, 0.1, len(trainer.position))
    expected = approx_fprime(position, lambda at: trainer.objective(at)[0], 1e-7)
    np.testing.assert_allclose(trainer.objective(position)[1], expected, atol=1e-3)


def test_loss_is_the_marginal_likelihood():
    layer, rows = problem()
    units, targets = design(layer, rows)
    covariance = np.eye(len(rows)) + units @ units.T / 0.3
    errors = (targets * np.linalg.solve(covariance, targets)).sum(axis=0)
    expected = len(rows) / 2 * np.log(errors).sum() + np.linalg.slogdet(covariance)[1]
    assert loss_and_slopes(layer, rows, 0.3)[0] == pytest.approx(expected)
    assert best_ridge(layer, rows, 0.3)[0] == pytest.approx(expected)


@pytest.mark.parametrize("ridge", [0.0, 0.3])
def test_streamed_least_squares_matches_the_whole_matrix(ridge):
    layer, rows = problem(120_001)
    units, targets = design(layer, rows)
    expected = np.linalg.solve(units.T @ units + ridge * np.eye(6), units.T @ targets)
    np.testing.assert_allclose(least_squares(layer, rows, ridge).weights, expected, atol=1e-9)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(0, 1000), st.integers(1, 4), st.floats(0.3, 3))
def test_dp_means_leaves_no_point_beyond_the_radius(seed, inputs, radius):
    points, weights = np.random.default_rng(seed).normal(size=(80, inputs)), np.ones(80)
    labels = dp_means(points, weights, points.mean(axis=0)[None], radius, 80)
    distances = np.linalg.norm(points - cluster_means(points, weights, labels)[labels], axis=1)
    assert distances.max() <= radius
    assert distances @ distances + radius**2 * labels.max() <= points.var(axis=0).sum() * 80 + 1e-9


def test_each_greedy_step_takes_the_best_row():
    rows = problem(25)[1]
    for (layer, errors), _ in zip(grown(rows, np.ones(3), True, False), range(4), strict=False):
        rivals = [replace(layer, centers=np.vstack([layer.centers[:-1], point])) for point in rows.points]
        best = min(np.linalg.norm(rows.rmse(least_squares(rival, rows, 0.0))) for rival in rivals)
        assert np.linalg.norm(errors) == pytest.approx(best)


def test_records_refuse_shapes_that_the_loop_would_overrun():
    layer = problem()[0]
    for change in {"widths": np.ones(4)}, {"metric": np.ones((3, 2))}, {"metric": np.ones(4)}:
        with pytest.raises(ValueError, match=next(iter(change))):
            replace(layer, **change)
    with pytest.raises(ValueError, match="weights"):
        CompactNetwork(layer, np.ones((5, 1)))
