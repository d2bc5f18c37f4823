"""The nearest-prototype search against plain distances."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sinapsa.compute.prototypes.search import distance_table, nearest, ranked, squared_distances


def plain_squares(X, weights):
    return np.nansum((X[:, None].astype(float) - weights) ** 2, axis=2)


def assert_exact(X, weights):
    squares = plain_squares(X, weights)
    order = np.argsort(squares, kind="stable")
    np.testing.assert_array_equal(nearest(X, weights), order[:, 0])
    np.testing.assert_array_equal(ranked(X, weights, 2)[:, : len(weights)], order[:, :2])
    np.testing.assert_allclose(squared_distances(X, weights, order[:, 0]), squares.min(axis=1))
    np.testing.assert_allclose(distance_table(X, weights), squares)


@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(
    st.integers(1, 100),
    st.integers(1, 140),
    st.integers(1, 70),
    st.sampled_from([1e-40, 1, 1e40]),
    st.sampled_from([0, 1e7]),
)
def test_any_size_scale_and_offset(rows, inputs, units, scale, offset):
    X, weights = np.split(
        (np.random.default_rng(0).normal(size=(rows + units, inputs)) + offset) * scale, [rows]
    )
    assert_exact(X, weights)


@pytest.mark.parametrize(("inputs", "twins"), [(3, 2), (3, 5), (200, 2), (200, 5)])
def test_differences_below_single_precision_are_settled(inputs, twins):
    rng = np.random.default_rng(0)
    weights = np.repeat(rng.normal(size=(9, inputs)), twins, axis=0)
    assert_exact(rng.normal(size=(40, inputs)), weights + 1e-8 * rng.normal(size=weights.shape))


def test_ties_go_to_the_first():
    rng = np.random.default_rng(0)
    assert_exact(rng.integers(3, size=(300, 3)).astype(float), rng.integers(3, size=(70, 3)).astype(float))


@pytest.mark.parametrize("inputs", [5, 70])
def test_blanks_are_left_out(inputs):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(90, inputs))
    X[::7, 1:3] = np.nan
    assert_exact(X, rng.normal(size=(40, inputs)))


def test_other_layouts_and_several_pieces():
    rng = np.random.default_rng(0)
    X, weights = rng.normal(size=(3000, 9)), rng.normal(size=(400, 9))
    assert_exact(np.asfortranarray(X, np.float32), weights)
    assert_exact(X[::2, ::-1], weights)


def test_wrong_width_is_refused():
    with pytest.raises(ValueError, match="do not fit rows of 3 inputs"):
        nearest(np.zeros((4, 3)), np.zeros((2, 2)))


def test_no_table_of_distances_is_held():
    rng = np.random.default_rng(0)
    X, weights = rng.random((200_000, 6)), rng.random((900, 6))
    nearest(X[:50], weights)
    tracemalloc.start()
    ranked(X, weights, 2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes
