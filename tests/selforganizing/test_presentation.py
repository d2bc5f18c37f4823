import numpy as np
from scipy.stats import chisquare

from sinapsa.selforganizing.presentation import presentations


def test_every_epoch_is_a_permutation_and_all_are_equally_likely():
    runs = presentations(4, 6000, np.random.default_rng(0), 1)
    epochs = np.concatenate([order for order, _ in runs]).reshape(6000, 4)
    assert (np.sort(epochs) == np.arange(4)).all()
    counts = np.unique(epochs, axis=0, return_counts=True)[1]
    assert len(counts) == 24
    assert chisquare(counts).pvalue > 0.001
