"""What an answer at each candidate point is worth, given the answers that are known or pending."""

import numpy as np

from sinapsa.compute.arrays import Array
from sinapsa.rbf.posterior import Posterior


class VarianceReduction:
    """The fall in a weighted sum of the posterior variances at the candidates."""

    def __init__(self, posterior: Posterior, candidates: Array, weights: Array, noise: Array) -> None:
        """`noise` is the variance of an answer at each candidate, over the kernel's."""
        self.covariance, self.weights = posterior.covariance(candidates), weights
        self.noise = noise

    def _variances(self) -> Array:
        return np.maximum(self.covariance.diagonal(), 0) + self.noise

    def scores(self) -> Array:
        return self.weights @ self.covariance**2 / self._variances()

    def assume(self, index: int) -> None:
        """Take it that this candidate will be answered."""
        stds = np.sqrt(self._variances())
        # Where rounding has broken the Cauchy-Schwarz bound, repeated updates would blow up.
        column = np.clip(self.covariance[index] / stds[index], -stds, stds)
        self.covariance -= np.outer(column, column)
