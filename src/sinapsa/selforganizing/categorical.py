"""Categorical learning: a competitive layer for each class."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from sinapsa.compute.arrays import Array, Indices
from sinapsa.compute.progress import showing_progress
from sinapsa.compute.threads import serial_blas
from sinapsa.perceptrons.scaling import moments
from sinapsa.selforganizing import checks
from sinapsa.selforganizing.codebook import SIZES, Codebook, Recipe, sharpness
from sinapsa.selforganizing.competitive import CompetitiveLearning
from sinapsa.selforganizing.lvq import LVQClassifier
from sinapsa.selforganizing.lvq_rules import Rule


@dataclass(frozen=True)
class _EachClassAlone(Recipe):
    """LVQ's race among sizes, with plain competition in place of its rule."""

    def train(
        self, X: Array, codes: Indices, size: int, rng: np.random.Generator
    ) -> tuple[Codebook, Array, int]:
        spread = moments(X, np.ones(len(X)))[1] if self.scale else np.ones(X.shape[1])
        groups, epochs = [], self.epochs or 1
        for code in range(codes.max() + 1):
            rows, seed = X[codes == code] / spread, int(rng.integers(2**31))
            layer = CompetitiveLearning(min(size, len(rows)), epochs=epochs, random_state=seed).fit(rows)
            groups.append(layer.weights_[np.unique(layer.labels_)])
        owners = np.repeat(np.arange(len(groups)), [len(group) for group in groups])
        return Codebook(np.vstack(groups) * spread, owners, 1 / spread), np.ones(len(spread)), epochs


class CategoricalLearning(LVQClassifier):
    """Each class has its own units, which compete for its rows alone: w += (x - w) / wins for the winner.

    A row takes the class of the nearest unit. Nothing is pushed away, so every unit is a mean of real rows:
    choose it to see each class's typical forms. `LVQClassifier` needs fewer units for the same accuracy.
    An epoch costs rows x prototypes_per_class x inputs.

    Parameters
    ----------
    prototypes_per_class : a number, or "auto" to pick among 1, 2, 5, 10, 20 and 50 on held-out rows.
        A unit that wins no row is dropped.
    epochs : passes over the rows.
    scale : measure each input in its standard deviations. Otherwise inputs count in the units given.

    Attributes
    ----------
    weights_, prototype_labels_ : the units (prototypes, inputs) in the user's units, and their classes.
    report_ : solver, iterations, loss (the training error), stopped, and expected_accuracy from held-out
        rows, on which `predict_proba` is calibrated too.

    Examples
    --------
    >>> X, y = [[0.0], [2.0], [10.0], [14.0]], ["low", "low", "high", "high"]
    >>> model = CategoricalLearning(1).fit(X, y)
    >>> model.weights_.round(6).ravel().tolist(), model.predict([[5.0]]).tolist()
    ([12.0, 1.0], ['low'])
    """

    def __init__(
        self,
        prototypes_per_class: int | str = "auto",
        *,
        epochs: int = 10,
        scale: bool = False,
        random_state: Any = None,
        verbose: bool = False,
    ) -> None:
        self.prototypes_per_class = prototypes_per_class
        self.epochs = epochs
        self.scale = scale
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        size = checks.count("prototypes_per_class", self.prototypes_per_class, 0)
        recipe = _EachClassAlone(Rule.named("lvq1"), checks.count("epochs", self.epochs), False, self.scale)
        rows, rng = checks.training_rows(self, X)[0], checks.generator(self.random_state)
        self.classes_, codes = checks.class_codes(self, rows, y)
        with serial_blas(), showing_progress(self.verbose):
            trial = recipe.race(rows, codes, (size,) if size else SIZES, rng)
            size = trial.size if trial else 1
            self.codebook_ = recipe.train(rows, codes, size, rng)[0]
        self._remember_region(rows)
        # Without a trial, every class has just one row.
        judged = (trial.evidence, trial.codes) if trial else (self.codebook_.evidence(rows), codes)
        self.sharpness_ = sharpness(*judged)
        self.report_ = {
            "rows": len(rows),
            "prototypes_per_class": size,
            "prototypes": len(self.weights_),
            "solver": "winner-take-all",
            "iterations": int(self.epochs),
            "loss": float(np.mean(self.codebook_.classify(rows) != codes)),
            "stopped": "end of the schedule",
        }
        if trial:
            self.report_ |= {
                "expected_accuracy": float(trial.right.mean()),
                "baseline_accuracy": float(np.bincount(codes).max() / len(rows)),
                "error_method": f"{len(trial.right):,} rows held out of training",
            }
        return self
