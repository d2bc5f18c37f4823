"""Batch maps on Dask input."""

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

from sinapsa import SOM


@pytest.mark.parametrize(
    "options", [{}, {"metric": "cosine"}, {"neighborhood": "mexican_hat", "topology": "hexagonal"}]
)
def test_the_map_is_the_one_trained_in_memory(table, cut, options):
    X, weights = table[0][::10], np.arange(5000) % 3
    chunked = SOM(epochs=4, random_state=0, **options).fit(cut(X, 0, 1, 900, 900), None, cut(weights, 50))
    plain = SOM(epochs=4, random_state=0, **options).fit(X, None, weights)
    np.testing.assert_allclose(chunked.weights_, plain.weights_, atol=1e-9)
    np.testing.assert_array_equal(chunked.hits_, plain.hits_)
    assert chunked.report_ == pytest.approx(plain.report_)


def test_blanks_in_some_chunks_and_an_input_that_one_row_has(table, cut):
    X = table[0].copy()
    X[1:, 2] = X[-500:, 1] = np.nan
    options = {"shape": (2, 2), "epochs": 3, "init": table[0][::12_500]}
    np.testing.assert_allclose(SOM(**options).fit(cut(X, 9000)).weights_, SOM(**options).fit(X).weights_)
    assert np.isfinite(SOM(4, epochs=2, random_state=0).fit(cut(X, 9000)).weights_).all()


def test_a_frame_is_answered_lazily(table):
    frame = pd.DataFrame(table[0][::100], columns=list("abc"))
    chunks, labels = dd.from_pandas(frame, npartitions=3), frame["a"].gt(0.5).map({True: "x", False: "y"})
    som = SOM((3, 3), epochs=3, init="sample", random_state=0).fit(chunks)
    for method in som.predict, som.transform, som.winner_distances, som.impute, som.predict_cluster:
        answer = method(chunks)
        assert isinstance(answer, da.Array)
        np.testing.assert_allclose(answer.compute(), method(frame))
    for method in som.hits, som.score, som.topographic_error:
        np.testing.assert_allclose(method(chunks), method(frame))
    assert som.label_units(chunks, labels).tolist() == som.label_units(frame, labels).tolist()


def test_refusals(table, cut):
    X = table[0][:100].copy()
    with pytest.raises(ValueError, match="use algorithm='batch'"):
        SOM(algorithm="online").fit(cut(X))
    X[:, 1] = np.nan
    with pytest.raises(ValueError, match="Column 1 of X is blank in every row"):
        SOM().fit(cut(X, 50))
    X[57] = np.nan
    with pytest.raises(ValueError, match="rows 50 to 99: Row 7 of X is blank in every input"):
        SOM().fit(cut(X, 50))
