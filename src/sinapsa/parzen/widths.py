"""The widths under which Parzen windows predict left-out labels best."""

from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np
from scipy.special import softmax

from sinapsa.compute.arrays import Array, Indices, sample_rows
from sinapsa.estimators.folds import deal_folds, splits
from sinapsa.optimize import LBFGS, Outcome, Problem, Stopping, minimize
from sinapsa.parzen.windows import Windows

MOST_TUNING_CENTERS, MOST_TUNING_QUERIES = 20_000, 2000
# Prior deviations of log widths: their mean about Scott's rule, and each input's about that mean.
_COMMON_DOUBT, _OWN_DOUBT = 1.5, 0.4
_ROWS_FOR_A_WIDTH, _LEAST_TO_FOLD, _FOLDS = 25, 10, 3
# How far to go from the shared log width to the own ones, and what to add: overfitted widths are narrow.
_BLENDS = list(product((0.0, 0.5, 1.0), (0.0, 0.3, 0.6, 1.0)))


class LeaveOneOut(Problem):
    """Minus the mean log probability of a centre's own class, with one of its `counts` observations left out.

    The weights are log widths relative to those of `windows`: one for each input, or one for all.
    """

    def __init__(self, windows: Windows, counts: Array, seed: int) -> None:
        self.windows, self.counts, self.seed = windows, counts, seed
        self.own = sample_rows(len(counts), MOST_TUNING_QUERIES, seed)
        masses = windows.masses[self.own]
        self.kept, self.shares = masses * (1 - 1 / counts[self.own]), masses / masses.sum()
        self.codes = np.searchsorted(windows.starts, self.own, side="right") - 1
        self.observations = float(counts[self.own].sum())

    def _held_out(self, weights: Array, slopes: bool) -> tuple[Array, Array]:
        windows = replace(self.windows, widths=self.windows.widths * np.exp(weights))
        logs, derivatives = windows.log_sums(windows.centers[self.own], self.own, self.kept, slopes)
        return softmax(logs, axis=1), derivatives

    def error_and_gradient(self, weights: Array, batch: Indices | None = None) -> tuple[float, Array]:
        return self._judge(weights, True)

    def error(self, weights: Array) -> float:
        return self._judge(weights, False)[0]

    def _judge(self, weights: Array, slopes: bool) -> tuple[float, Array]:
        (chances, derivatives), rows = self._held_out(weights, slopes), np.arange(len(self.codes))
        # One imagined stray label, so that a single far row cannot widen every window.
        right, stray = chances[rows, self.codes], 1 / (self.observations * chances.shape[1])
        common = weights.mean()
        pull = common / _COMMON_DOUBT**2 / len(weights) + (weights - common) / _OWN_DOUBT**2
        error = self.shares @ np.log((1 + stray) / (right + stray)) + weights @ pull / 2 / self.observations
        if not slopes:
            return float(error), pull
        change = derivatives[rows, self.codes] - np.einsum("ic,ick->ik", chances, derivatives)
        gradient = -(self.shares * right / (right + stray)) @ change
        return float(error), gradient.reshape(len(weights), -1).sum(axis=1) + pull / self.observations

    def minimized(self, widths: int, max_iter: int) -> Outcome:
        """Fine structure, such as a spiral, looks like noise from wide windows; so the start is a scan."""
        start = min(np.log(2) * np.arange(-6.0, 2.0), key=lambda step: self.error(np.array([step])))
        return minimize(self, np.full(widths, start), LBFGS(), Stopping(max_iter, tol=2e-3, patience=2))

    def tuned(self, own_widths: bool, max_iter: int) -> tuple[Array, dict[str, Any]]:
        """The log widths, and the report."""
        inputs = len(self.windows.widths) if own_widths else 1
        outcome = self.minimized(inputs, max_iter)
        weights = outcome.weights
        if inputs > 1 and _LEAST_TO_FOLD <= len(self.own) < _ROWS_FOR_A_WIDTH * inputs:
            blend, chances = self._cross_checked(max_iter)
            weights = _blended(self.minimized(1, max_iter).weights, weights, *blend)
        else:
            chances = self._held_out(weights, False)[0]
        return weights, {
            "solver": "lbfgs",
            "iterations": len(outcome.errors),
            "loss": self.error(weights),
            "expected_accuracy": float(self.shares @ (chances.argmax(axis=1) == self.codes)),
            "stopped": outcome.stopped,
        }

    def _cross_checked(self, max_iter: int) -> tuple[tuple[float, float], Array]:
        """The best of `_BLENDS`, and its probabilities for rows that had no say in the widths."""
        whole, places = self.windows, np.arange(len(self.own))
        chances = np.empty((len(_BLENDS), len(places), len(whole.starts) - 1))
        # Centres are in order of class, so every fold gets its share of each.
        for _, held in splits(deal_folds(folds=_FOLDS, order=places), len(places), _FOLDS):
            kept, rows = np.setdiff1d(np.arange(len(self.counts)), self.own[held]), self.own[held]
            rest = Windows(
                whole.centers[kept], whole.masses[kept], kept.searchsorted(whole.starts), whole.widths
            )
            problem = LeaveOneOut(rest, self.counts[kept], self.seed)
            shared, own = (problem.minimized(size, max_iter).weights for size in (1, len(whole.widths)))
            for place, blend in enumerate(_BLENDS):
                windows = replace(whole, widths=whole.widths * np.exp(_blended(shared, own, *blend)))
                logs = windows.log_sums(whole.centers[rows], rows, self.kept[held])[0]
                chances[place, held] = softmax(logs, axis=1)
        # Brier's score, since the logarithm would give up accuracy to soften a few confident mistakes.
        best = np.argmin(((chances**2).sum(axis=2) - 2 * chances[:, places, self.codes]) @ self.shares)
        return _BLENDS[best], chances[best]


def _blended(shared: Array, own: Array, trust: float, widening: float) -> Array:
    return shared + trust * (own - shared) + widening


def scott_widths(centers: Array, masses: Array) -> Array:
    """Each input's standard deviation times centres^(-1 / (varying inputs + 4)); 1 for a constant input."""
    span = np.ptp(centers, axis=0)
    unit = (centers - centers[0]) / np.where(span > 0, span, 1)
    variances = np.average((unit - np.average(unit, 0, masses)) ** 2, 0, masses)
    widths = span * np.sqrt(variances) * len(centers) ** (-1 / (np.count_nonzero(span) + 4))
    return np.where(widths > 0, widths, 1.0)
