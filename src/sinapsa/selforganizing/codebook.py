"""Labelled prototypes: training them, choosing how many, and turning their distances into probabilities."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax

from sinapsa.compute.arrays import Array, Indices, Record, check_shape
from sinapsa.compute.progress import stage
from sinapsa.compute.prototypes.search import nearest, squared_distances
from sinapsa.compute.threads import parallel_map
from sinapsa.estimators.folds import deal_folds, splits
from sinapsa.estimators.merging import takes_few_values
from sinapsa.estimators.rows import merged, observations_per_row, weighted_examples
from sinapsa.selforganizing import start
from sinapsa.selforganizing.lvq_rules import GRLVQ, Rule
from sinapsa.selforganizing.presentation import epochs_for

SIZES = (1, 2, 5, 10, 20, 50)
_ENOUGH_HELD_OUT, _MOST_FOLD_ROWS = 2000, 50_000
CALIBRATION_ROWS = 5000


@dataclass(frozen=True, eq=False)
class Codebook(Record):
    """Prototypes in the user's units. The distance is |(x - w) * stretch|."""

    weights: Array
    owners: Indices
    stretch: Array

    def __post_init__(self) -> None:
        check_shape("weights", self.weights, len(self.owners), len(self.stretch))

    def _stretched(self, X: Array) -> tuple[Array, Array]:
        if not np.ptp(self.stretch):
            return X, self.weights
        return X * self.stretch, self.weights * self.stretch

    def classify(self, X: Array) -> Indices:
        return self.owners[nearest(*self._stretched(X))]

    def evidence(self, X: Array) -> Array:
        """For each class, log(d_least / d_class) of the squared distances to the nearest prototypes."""
        X, weights = self._stretched(X)
        groups = [weights[self.owners == code] for code in range(self.owners[-1] + 1)]
        squares = np.column_stack([squared_distances(X, own, nearest(X, own)) for own in groups]) + 1e-300
        return np.asarray(np.log(np.maximum(squares.min(axis=1, keepdims=True) / squares, 1e-12)))


class Labelled(NamedTuple):
    shares: Array
    X: Array
    codes: Indices

    def only(self, which: Indices | slice) -> "Labelled":
        return Labelled._make(part[which] for part in self)

    def without_copies(self) -> "Labelled":
        """For judging, since a copy in training would vouch for its held-out twin."""
        labels = self.codes[:, None].astype(float)
        copies = merged(weighted_examples(self.X, labels, None))
        if len(copies) == len(labels):
            return self
        # Repeats are separate trials where one input has several labels, or new rows will land on old ones.
        if observations_per_row(copies) > 1 or takes_few_values(copies.inputs, np.arange(len(copies))):
            return self
        sums = merged(weighted_examples(self.X, labels, self.shares)).importance
        return Labelled(sums / copies.importance, copies.inputs, copies.targets[:, 0].astype(np.intp))


def _effective(shares: Array) -> float:
    """The number of evenly weighted rows that would say as much."""
    return float(1 / np.sum((shares / shares.sum()) ** 2))


@dataclass(frozen=True)
class ValidatedCodebook:
    """How codebooks of `size` prototypes a class judged some rows."""

    size: int
    rows: Labelled
    evidence: Array

    @property
    def accuracy(self) -> float:
        return float(np.average(self.evidence.argmax(axis=1) == self.rows.codes, weights=self.rows.shares))

    def sharpness(self) -> float:
        """The likeliest factor in softmax(factor * evidence). One imagined mistake keeps it finite."""
        used = slice(CALIBRATION_ROWS)
        evidence, (shares, _, codes) = self.evidence[used], self.rows.only(used)
        counts = shares / shares.sum() * _effective(shares)

        def loss(exponent: float) -> float:
            logs = log_softmax(np.exp(exponent) * evidence, axis=1)
            return -float((counts * logs[np.arange(len(codes)), codes]).sum() + logs.mean())

        found = minimize_scalar(loss, bounds=(-4, 5), method="bounded", options={"xatol": 0.02})
        return float(np.exp(found.x))


@dataclass(frozen=True)
class Recipe:
    rule: Rule
    epochs: int | None
    from_samples: bool
    scale: bool

    def train(self, rows: Labelled, size: int, rng: np.random.Generator) -> tuple[Codebook, Array, int]:
        """The codebook, the relevances and the epochs run. No class gets more prototypes than rows."""
        shares, X, codes = rows
        varies, spread = np.ptp(X, axis=0) > 0, np.ones(X.shape[1])
        if self.scale:
            squares = (X - np.average(X, axis=0, weights=shares)) ** 2
            spread[varies] = np.sqrt(np.average(squares, axis=0, weights=shares))[varies] + 1e-300
            X = X / spread
        place = start.sampled if self.from_samples else start.k_means
        classes = (np.flatnonzero(codes == code) for code in range(codes.max() + 1))
        groups = [np.unique(place(X[own], min(size, len(own)), rng, shares[own]), axis=0) for own in classes]
        owners = np.repeat(np.arange(len(groups)), [len(group) for group in groups])
        epochs = self.epochs or min(epochs_for(self.rule.default_steps(len(owners)), len(X), 5), 30)
        weights, relevance = self.rule.train(np.vstack(groups), owners, X, codes, epochs, rng, shares)
        if self.rule.kind == GRLVQ and varies.any():
            # A constant input has no slope, so it would keep its first share and seem to matter.
            relevance = relevance * varies / relevance[varies].sum()
        return Codebook(weights * spread, owners, np.sqrt(relevance) / spread), relevance, epochs

    def race(
        self, rows: Labelled, sizes: tuple[int, ...], rng: np.random.Generator
    ) -> ValidatedCodebook | None:
        """The best size on held-out rows; of near equals, the least. None if no row can be spared."""
        rows = rows.without_copies()
        folds, seed = list(_folds(rows.codes, rng)), rng.integers(2**31)
        if not folds:
            return None
        # With a prototype on every row there would be nothing to learn, and nothing saved.
        sizes = sizes[:1] + tuple(size for size in sizes[1:] if 2 * size <= np.bincount(rows.codes).max())
        held, trials = rows.only(np.concatenate([test for _, test in folds])), []
        with stage("Trying sizes on held-out rows") as advance:
            for size in sizes:

                def judge(fold: tuple[Indices, Indices], size: int = size) -> Array:
                    codebook = self.train(rows.only(fold[0]), size, np.random.default_rng(seed))[0]
                    return codebook.evidence(rows.X[fold[1]])

                trials.append(ValidatedCodebook(size, held, np.vstack(parallel_map(judge, folds))))
                scores = [trial.accuracy for trial in trials]
                if max(scores) == 1 or np.argmax(scores) < len(scores) - 3:
                    break
                advance(len(trials) / len(sizes))
        slack = 0.5 * np.sqrt(max(scores) * (1 - max(scores)) / _effective(held.shares))
        return next(trial for trial in trials if trial.accuracy >= max(scores) - slack)


def _folds(codes: Indices, rng: np.random.Generator) -> Iterator[tuple[Indices, Indices]]:
    """Stratified folds, only as many as the estimate needs. A class's only row always trains."""
    shuffled = rng.permutation(len(codes))
    by_class = shuffled[np.argsort(codes[shuffled], kind="stable")]
    counts, thinning = np.bincount(codes), -(-len(codes) // _MOST_FOLD_ROWS)
    kept = (np.arange(len(codes)) - (np.cumsum(counts) - counts)[codes[by_class]]) % thinning == 0
    rows = by_class[kept]
    fold_of = np.where(np.bincount(codes[rows])[codes[rows]] > 1, deal_folds(order=np.arange(len(rows))), -1)
    for training, held in splits(fold_of, _ENOUGH_HELD_OUT):
        if len(held):
            yield rows[training], rng.permutation(rows[held])
