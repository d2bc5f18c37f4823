"""Where units start, and the shape of a map that the user leaves open."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.cluster import kmeans_plusplus
from sklearn.utils.extmath import randomized_svd, svd_flip

from sinapsa.compute.arrays import Array, Indices
from sinapsa.compute.threads import serial_blas
from sinapsa.estimators.checks import LARGEST_VALUE
from sinapsa.selforganizing.kohonen import winner_sums
from sinapsa.selforganizing.lattice import Lattice
from sinapsa.selforganizing.presentation import odds

_SAMPLE_ROWS, _MOST_DEFAULT_UNITS, _MOST_EXACT_INPUTS = 2000, 2500, 64


def _filled(rows: Array, X: Array) -> Array:
    """Blanks take the column's mean."""
    blank = np.isnan(rows)
    return np.where(blank, np.nanmean(X, axis=0), rows) if blank.any() else rows


def sampled(X: Array, units: int, rng: np.random.Generator, shares: Array | None = None) -> Array:
    return _filled(X[rng.choice(len(X), units, replace=units > len(X), p=odds(shares))], X)


def spread_out(X: Array, units: int, rng: np.random.Generator, shares: Array | None = None) -> Array:
    """k-means++ seeds, from a bounded sample."""
    if len(X) <= units:
        return X[np.arange(units) % len(X)]
    size, chances = min(len(X), max(_SAMPLE_ROWS, 10 * units)), odds(shares)
    used, seed = rng.choice(len(X), size, replace=False, p=chances), int(rng.integers(2**31))
    rows = X[used]
    # A small sample has its weights in it already.
    own = chances[used] if chances is not None and 2 * size > len(X) else None
    with config_context(assume_finite=True, skip_parameter_validation=True):
        return rows[kmeans_plusplus(rows - rows[0], units, sample_weight=own, random_state=seed)[1]]


def k_means(X: Array, units: int, rng: np.random.Generator, shares: Array) -> Array:
    """A few of Lloyd's steps. scikit-learn's own depend on the number of threads in their last digits."""
    weights = spread_out(X, units, rng, shares) if units > 1 else X[:1].copy()
    for _ in range(5 if 1 < units < len(X) else 1):
        sums = winner_sums(X, shares, weights)
        np.divide(sums[:, :-1], sums[:, -1:], out=weights, where=sums[:, -1:] > 0)
    return weights


def plane_rows(rows: int, rng: np.random.Generator) -> Indices:
    """The rows that a plane is fitted to."""
    return rng.choice(rows, _SAMPLE_ROWS, replace=False) if rows > _SAMPLE_ROWS else np.arange(rows)


@dataclass(frozen=True)
class Plane:
    """The data's mean, and its two leading principal axes, each one standard deviation long."""

    mean: Array
    axes: Array

    @classmethod
    @serial_blas()
    def through(cls, X: Array, shares: Array, rng: np.random.Generator) -> "Plane":
        used = plane_rows(len(X), rng)
        rows, shares = _filled(X[used], X), shares[used] / shares[used].sum()
        mean = shares @ rows
        rows = (rows - mean) * np.sqrt(shares)[:, None]
        if X.shape[1] <= _MOST_EXACT_INPUTS:
            _, variances, directions = np.linalg.svd(rows.T @ rows)
            lengths = np.sqrt(variances)
        else:
            _, lengths, directions = randomized_svd(rows, 2, n_oversamples=6, n_iter=2, random_state=0)
        axes = np.zeros((2, X.shape[1]))
        axes[: len(lengths)] = lengths[:2, None] * svd_flip(None, directions[:2], u_based_decision=False)[1]
        return cls(mean, axes)

    def shape(self, rows: float, even: bool) -> tuple[int, int]:
        """About 5 sqrt(rows) units, with sides in the ratio of the axes, up to 2 to 1."""
        units = min(5 * math.sqrt(rows), rows, _MOST_DEFAULT_UNITS)
        long, short = np.linalg.norm(self.axes, axis=1)
        height = max(1, round(math.sqrt(units * (max(short / long, 0.5) if long else 1))))
        height += even and height % 2
        return height, max(1, round(units / height))

    def sheet(self, lattice: Lattice) -> Array:
        """Units spread evenly, the longer side along the first axis. A ring becomes an ellipse."""
        places = lattice.positions - lattice.positions.mean(axis=0)
        places = places[:, ::-1] if lattice.rows > lattice.columns else places
        if lattice.wrap and min(lattice.rows, lattice.columns) == 1:
            angles = 2 * np.pi * np.arange(len(lattice)) / len(lattice)
            places = np.column_stack([np.cos(angles), np.sin(angles)])
        return np.asarray(self.mean + places / np.maximum(places.std(axis=0), 0.5) @ self.axes)


def given_weights(init: Any, units: int, inputs: int) -> Array:
    weights = np.array(init, float, order="C")
    if weights.shape != (units, inputs):
        raise ValueError(
            f"init has shape {weights.shape}; expected ({units}, {inputs}), a row for each unit."
        )
    if not np.abs(weights).max() <= LARGEST_VALUE:
        raise ValueError(f"init must hold finite numbers, no larger than {LARGEST_VALUE:g}.")
    return weights
