"""Principal components learned one row at a time."""

from collections.abc import Iterable
from dataclasses import KW_ONLY
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from sinapsa import arguments
from sinapsa.compute.arrays import Array, Indices, check_shape
from sinapsa.compute.progress import showing_progress
from sinapsa.estimators import checks
from sinapsa.estimators.base import Transformer, parameters
from sinapsa.estimators.checks import check_array
from sinapsa.estimators.seeds import generator
from sinapsa.selforganizing.hebbian_rules import RULES, YUILLE, principal_steps
from sinapsa.selforganizing.presentation import epochs_for, presentations


@parameters
class HebbianPCA(Transformer):
    """Linear units y = W x that learn the principal components of centred rows.

    A step costs components x inputs, and no covariance matrix is formed. Choose it for streams; for a
    table in memory, scikit-learn's PCA is exact.

    Parameters
    ----------
    n_components : the number of units; None for 2, or 1 if there is one input.
    rule : "oja" is w += rate y (x - y w), which finds the unit top eigenvector. "yuille" is
        w += rate (y x - |w|^2 w), whose length reaches sqrt(eigenvalue). With either, each further unit
        sees what those before it leave. "sanger" is w_i += rate y_i (x - sum_{k <= i} y_k w_k), for ordered
        eigenvectors. "subspace" sums over all k, and finds some orthonormal basis of their span.
    learning_rate : "auto" adapts to the data's scale and decays; a constant follows a drifting stream.
    epochs : "auto" is enough for 50,000 steps, and at least 2.

    Attributes
    ----------
    weights_ : the rule's own weights after the last step, (components, inputs).
    components_ : the recent average of the weights, made orthonormal.
    mean_, explained_variance_, explained_variance_ratio_ : as in PCA; after `partial_fit`, running estimates.
    report_ : solver, iterations, loss (the share of the variance left unexplained), stopped.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(2000, 3)) * [1, 5, 2]
    >>> np.abs(HebbianPCA(n_components=2, random_state=0).fit(X).components_).round().tolist()
    [[0.0, 1.0, 0.0], [0.0, 0.0, 1.0]]
    """

    n_components: int | None = None
    _: KW_ONLY
    rule: str = "oja"
    learning_rate: float | str = "auto"
    epochs: int | str = "auto"
    random_state: Any = None
    verbose: bool = False

    def fit(self, X: ArrayLike, y: Any = None, sample_weight: ArrayLike | None = None) -> Self:
        """Train from the start. Rows are drawn in proportion to their weights."""
        shares, rows = checks.counted(sample_weight, checks.training_rows(self, X)[0])
        rng = generator(self.random_state)
        epochs = arguments.whole("epochs", self.epochs, epochs_for(50_000, len(rows), 2))
        self._start(rows.shape[1], rng)
        with showing_progress(self.verbose):
            runs = presentations(len(rows), epochs, rng, 10 * self.weights_.size, shares)
            return self._learn(rows, shares, (order for order, _ in runs), epochs, "end of the schedule")

    def partial_fit(self, X: ArrayLike, y: Any = None) -> Self:
        """One step for each row, in the order given, about the mean of all rows so far."""
        first = not hasattr(self, "report_")
        rows = checks.training_rows(self, X, reset=first)[0]
        if first:
            self._start(rows.shape[1], generator(self.random_state))
        calls = 1 if first else self.report_["iterations"] + 1
        return self._learn(rows, np.ones(len(rows)), [np.arange(len(rows))], calls, "end of the rows given")

    def _start(self, inputs: int, rng: np.random.Generator) -> None:
        units = (
            min(2, inputs)
            if self.n_components is None
            else arguments.whole("n_components", self.n_components)
        )
        if units > inputs:
            raise ValueError(f"n_components={units} is more than the inputs of X, n_features={inputs}.")
        self.weights_ = np.ascontiguousarray(np.linalg.qr(rng.normal(size=(inputs, units)))[0].T)
        self.average_, self.power_, self.mean_ = self.weights_.copy(), np.zeros(units), np.zeros(inputs)
        self.explained_variance_, self.total_variance_ = np.zeros(units), 0.0
        self.n_samples_seen_ = self.steps_ = 0

    def _learn(self, X: Array, shares: Array, runs: Iterable[Indices], iterations: int, stopped: str) -> Self:
        kind, auto = arguments.one_of("rule", self.rule, RULES), arguments.is_auto(self.learning_rate)
        rate = 0.0 if auto else arguments.number("learning_rate", self.learning_rate, 1e-300)
        seen, steps, mass = self.n_samples_seen_ + len(X), self.steps_, shares.sum()
        # Not by BLAS, whose sums depend on the number of threads.
        mean = self.mean_ + (np.einsum("i,ij->j", shares, X) / mass - self.mean_) * (len(X) / seen)
        X = X - mean
        weights, average, power = self.weights_.copy(), self.average_.copy(), self.power_.copy()
        check_shape("weights_", weights, len(power), X.shape[1])
        check_shape("average_", average, *weights.shape)
        variance = float(np.einsum("i,i->", np.einsum("ij,ij->i", X, X), shares) / mass)
        if kind == YUILLE and not self.total_variance_ and variance:
            weights *= np.sqrt(variance / X.shape[1])  # these weights carry the data's units
        for order in runs if variance else ():
            principal_steps(weights, average, power, X, order, steps, kind, rate)
            steps += len(order)
        if not np.isfinite(weights).all():
            raise ValueError(
                f"The weights diverged at learning_rate={self.learning_rate}; lower it or use 'auto'."
            )
        basis, triangle = np.linalg.qr((average if auto else weights).T)
        self.components_ = np.ascontiguousarray((basis * np.where(np.diag(triangle) < 0, -1, 1)).T)
        self.weights_, self.average_, self.power_, self.mean_ = weights, average, power, mean
        # Early batches met poorer components, so they count for less.
        recent = 1 - (self.n_samples_seen_ / seen) ** 2
        explained = np.einsum("i,ij->j", shares, (X @ self.components_.T) ** 2) / mass
        self.explained_variance_ = self.explained_variance_ + recent * (explained - self.explained_variance_)
        self.total_variance_ += recent * (variance - self.total_variance_)
        self.n_samples_seen_, self.steps_ = seen, steps
        loss = max(0.0, 1 - float(self.explained_variance_ratio_.sum())) if self.total_variance_ else 0.0
        self.report_ = {"solver": self.rule, "iterations": iterations, "loss": loss, "stopped": stopped}
        return self

    def transform(self, X: ArrayLike) -> Array:
        """Coordinates along the components, (rows, components)."""
        rows = checks.query_rows(self, X)
        # Centring afterwards spares a copy of the rows, but far from the origin it would cost digits.
        if self.mean_ @ self.mean_ > 1e6 * self.total_variance_:
            return np.asarray((rows - self.mean_) @ self.components_.T)
        return np.asarray(rows @ self.components_.T - self.components_ @ self.mean_)

    def inverse_transform(self, X: ArrayLike) -> Array:
        """The rows that these coordinates stand for."""
        check_is_fitted(self)
        scores = check_array(X, dtype=np.float64)
        if scores.shape[1] != len(self.components_):
            raise ValueError(
                f"X has {scores.shape[1]} columns, but there are {len(self.components_)} components."
            )
        return np.asarray(scores @ self.components_ + self.mean_)

    @property
    def explained_variance_ratio_(self) -> Array:
        return np.asarray(self.explained_variance_ / (self.total_variance_ or 1.0))
