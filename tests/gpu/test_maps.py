"""Batch maps on a GPU against the CPU."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from sinapsa import SOM
from sinapsa.compute.gpu import cuda
from sinapsa.compute.prototypes import search


@pytest.mark.parametrize(
    ("settings", "blanks", "free"),
    [
        ({}, False, 2**30),
        ({"topology": "hexagonal", "neighborhood": "mexican_hat"}, True, 2**30),
        ({"metric": "cosine"}, False, 4000),  # the rows are sent again on each epoch, in blocks
    ],
)
def test_the_same_map_is_trained(cupy, monkeypatch, settings, blanks, free):
    rng = np.random.default_rng(0)
    X, shares = rng.normal(size=(61, 3)), rng.uniform(0.5, 2, 61)
    X[::4, 1] = np.nan if blanks else 0.5
    cpu, gpu = (SOM((2, 3), epochs=2, **settings, random_state=0, device=name) for name in ("cpu", "cuda"))
    winners = cpu.fit(X, sample_weight=shares).predict(X)
    monkeypatch.setattr(cuda, "free_memory", lambda: free)
    monkeypatch.delattr(search, "_sift")
    gpu.fit(cupy.asarray(X), sample_weight=cupy.asarray(shares))
    assert_allclose(gpu.weights_, cpu.weights_, atol=1e-12)
    assert_allclose(gpu.hits_, cpu.hits_)
    assert gpu.report_ == pytest.approx(cpu.report_)
    assert_array_equal(gpu.predict(cupy.asarray(X)).get(), winners)
    assert_allclose(gpu.transform(cupy.asarray(X)).get(), cpu.transform(X), atol=1e-10)


def test_online_training_is_refused(cupy):
    for train in SOM(algorithm="online", device="cuda").fit, SOM(device="cuda").partial_fit:
        with pytest.raises(ValueError, match="online map runs on the device 'cpu' alone"):
            train(np.eye(3))
