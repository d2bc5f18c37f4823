import numpy as np
import pytest


class Draws:
    """Random -1/+1 patterns, and damaged copies of them."""

    def __init__(self):
        self.rng = np.random.default_rng(0)

    def patterns(self, count, length):
        return self.rng.choice([-1, 1], (count, length))

    def noisy(self, patterns, share):
        return np.where(self.rng.random(patterns.shape) < share, -patterns, patterns)

    def partial(self, patterns, share):
        return np.where(self.rng.random(patterns.shape) < share, np.nan, patterns)


@pytest.fixture
def draws():
    return Draws()
