"""A prior that ties each input's parameters to those of the other inputs, as tightly as the data ask.

Within a group, parameters are normal about a common value, which is itself normal about `prior_means`.
A wide table with few rows thus gets nearly one width, and a table with a few telling inputs gets many.
"""

from functools import cached_property

import numpy as np

from sinapsa.compute.arrays import Array, Indices

# For scales, bends, additive scales, shares and smoothing: the spread of the common value, and the first
# guess at the spread about it.
_COMMON_SPREADS = np.array([2.0, 0.3, 1.5, 3.0, 8.0])
_GUESSES, _GUESSES_FOR_LABELS = np.array([[1.0, 1.0, 0.7, 1.5, 1.0], [0.15, 0.5, 0.3, 0.5, 1.0]])
# The first guess counts as this many well-measured parameters.
_GUESS_WEIGHT = 2.0


def first_spreads(labels: bool) -> Array:
    return _GUESSES_FOR_LABELS if labels else _GUESSES


def prior_means(inputs: int) -> Array:
    """A broad kernel whose reach does not shrink with more inputs, a faint additive part, little noise."""
    groups = np.array([-0.5 * np.log(inputs) - 0.7, 0.0, -0.5, -np.log(inputs) - 2])
    return np.append(np.repeat(groups, inputs), -6.0)


class Prior:
    """Over parameters that belong to `groups`, each given as its offset from `prior_means`."""

    def __init__(self, groups: Indices, spreads: Array) -> None:
        self.groups, self.spreads = groups, spreads
        self.sizes = np.bincount(groups, minlength=len(spreads))
        self.pull = _COMMON_SPREADS**2 / (spreads**2 + self.sizes * _COMMON_SPREADS**2)

    @cached_property
    def precision(self) -> Array:
        together = self.pull[self.groups] * (self.groups == self.groups[:, None])
        return (np.eye(len(self.groups)) - together) / self.spreads[self.groups] ** 2

    @property
    def log_volume(self) -> float:
        own = self.spreads**2
        return 0.5 * float((self.sizes * np.log(own) + np.log1p(self.sizes * _COMMON_SPREADS**2 / own)).sum())

    def penalty(self, offsets: Array) -> float:
        return 0.5 * float(offsets @ self.precision @ offsets)

    def adapted(self, offsets: Array, determined: Array, guesses: Array) -> "Prior":
        """MacKay's rule: a group's scatter over the number of its members that the data determine."""
        count = len(self.spreads)
        common = np.bincount(self.groups, offsets, count) * self.pull
        scatter = np.bincount(self.groups, (offsets - common[self.groups]) ** 2, count)
        measured = np.maximum(np.bincount(self.groups, determined, count) * (1 - self.pull), 0)
        spreads = np.sqrt((scatter + _GUESS_WEIGHT * guesses**2) / (measured + _GUESS_WEIGHT))
        return Prior(self.groups, np.where(self.sizes > 0, np.minimum(spreads, 3 * guesses), self.spreads))
