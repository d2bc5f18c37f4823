"""Linsker's Infomax principle, for a linear layer with Gaussian signal and noise."""

import warnings
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.exceptions import ConvergenceWarning

from sinapsa.compute.arrays import Array, Indices
from sinapsa.compute.memory import require_memory
from sinapsa.compute.progress import showing_progress
from sinapsa.optimize import LBFGS, Problem, Stopping, minimize
from sinapsa.selforganizing import checks
from sinapsa.selforganizing.bottleneck import Bottleneck, signal_rank

# Exact data would carry infinite information, so an input's noise is at least this share of a row's length.
_LEAST_NOISE = 1e-5


class Channel(Problem):
    """y = W (signal + input noise) + output noise, with rows of W of length 1. The noises are variances.

    The error is the information that is lost: what the best `units` directions hold, less what y tells.
    """

    def __init__(self, variances: Array, axes: Array, noises: tuple[float, float], units: int) -> None:
        """`variances`, descending, and the columns of `axes` describe the rows as observed."""
        (self.input_noise, self.output_noise), self.axes, self.units = noises, axes, units
        self.signal = np.maximum(variances - self.input_noise, 0)
        self.available = 0.5 * float(np.log1p(self.signal[:units] / self.input_noise).sum())

    def _covariance(self, W: Array, variances: Array | float) -> Array:
        """Of y, for inputs with these variances. W acts on the principal axes, which keeps all diagonal."""
        return np.asarray((W * variances) @ W.T + self.output_noise * np.eye(self.units))

    def _rows(self, weights: Array) -> tuple[Array, Array]:
        lengths = np.linalg.norm(weights.reshape(self.units, -1), axis=1, keepdims=True)
        return weights.reshape(self.units, -1) / lengths, lengths

    def error_and_gradient(self, weights: Array, batch: Indices | None = None) -> tuple[float, Array]:
        (W, lengths), observed = self._rows(weights), self.signal + self.input_noise
        total, noise = self._covariance(W, observed), self._covariance(W, self.input_noise)
        information = 0.5 * (np.linalg.slogdet(total)[1] - np.linalg.slogdet(noise)[1])
        # Hebbian learning on signal and noise, and anti-Hebbian learning on noise alone.
        rise = np.linalg.solve(total, W * observed) - np.linalg.solve(noise, W * self.input_noise)
        rise -= W * np.sum(rise * W, axis=1, keepdims=True)
        return self.available - float(information), -(rise / lengths).ravel()

    def filters(self, weights: Array) -> tuple[Array, Array]:
        """W on the user's inputs, and Wiener's estimate of the signal from y; both (units, inputs)."""
        W = self._rows(weights)[0]
        decoder = np.linalg.solve(self._covariance(W, self.signal + self.input_noise), W * self.signal)
        return W @ self.axes.T, decoder @ self.axes.T


class Infomax(Bottleneck):
    """Linear units y = W x whose outputs tell the most about the signal in x, despite noise on both sides.

    It maximises I = log(det(W C W' + b^2) / det(a^2 W W' + b^2)) / 2 over rows of W of length 1, where C is
    the inputs' covariance, a the noise in each input and b that in each output. With little output noise the
    units span the principal subspace; with much, they repeat its strongest directions. `denoise` is the
    least-squares estimate of the signal from y, which shrinks weak directions as a projection does not.
    The fit costs (rows + inputs) x inputs^2, and holds a few matrices of inputs^2 numbers.

    Parameters
    ----------
    n_components : the units. "auto" counts the principal variances that stand above white noise, and is at
        most half the inputs.
    input_noise : a, a standard deviation in the data's units. "auto" takes it from the weakest directions.
    output_noise : b, likewise. "auto" is a / 10. `transform` adds no noise.
    max_iter : a cap on the steps of L-BFGS.

    Attributes
    ----------
    weights_, decoder_, mean_ : W and the decoder, both (components, inputs), and the mean row.
    information_, input_noise_ : I in nats, and a.
    report_ : solver, iterations, loss (the nats lost to output noise or a poor W), stopped.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> clean = rng.normal(size=(2000, 2)) @ rng.normal(size=(2, 20))
    >>> model = Infomax(random_state=0).fit(clean + 0.5 * rng.normal(size=clean.shape))
    >>> model.n_components_, round(model.input_noise_, 1)
    (2, 0.5)
    """

    def __init__(
        self,
        n_components: int | str = "auto",
        *,
        input_noise: float | str = "auto",
        output_noise: float | str = "auto",
        max_iter: int = 5000,
        random_state: Any = None,
        verbose: bool = False,
    ) -> None:
        self.n_components = n_components
        self.input_noise = input_noise
        self.output_noise = output_noise
        self.max_iter = max_iter
        self.random_state = random_state
        self.verbose = verbose

    def _variance(self, name: str, auto: float, length: float, least: float) -> float:
        """In units of the rows' `length`."""
        value = getattr(self, name)
        given = auto if checks.is_auto(value) else min(checks.number(name, value, 0) / length, 1e50) ** 2
        return max(given, least)

    def fit(self, X: ArrayLike, y: Any = None) -> Self:
        stopping = Stopping(checks.count("max_iter", self.max_iter), tol=1e-3, patience=10, goal=1e-6)
        rows, length, units = self._centered(X)
        inputs = rows.shape[1]
        require_memory(40.0 * inputs**2, f"The covariance of {inputs:,} inputs", "Use Recirculation.")
        variances, axes = (part[..., ::-1] for part in np.linalg.eigh(rows.T @ rows / len(rows)))
        rank = signal_rank(variances, *rows.shape)
        units = units or rank
        weakest = variances[max(rank, units) :]
        noise = self._variance("input_noise", weakest.sum() / max(len(weakest), 1), length, _LEAST_NOISE**2)
        noises = noise, self._variance("output_noise", noise / 100, length, 1e-6 * noise)
        channel = Channel(variances, axes, noises, units)
        start = checks.generator(self.random_state).normal(size=units * inputs)
        with showing_progress(self.verbose):
            outcome = minimize(channel, start, LBFGS(), stopping)
        self.weights_, self.decoder_ = channel.filters(outcome.weights)
        self.information_, self.input_noise_ = channel.available - outcome.loss, float(length * noise**0.5)
        self.n_iter_ = len(outcome.errors)
        self.report_ = {
            "solver": "lbfgs",
            "iterations": self.n_iter_,
            "loss": outcome.loss,
            "stopped": outcome.stopped,
        }
        if outcome.stopped == "max_iter":
            message = f"The information was still rising after max_iter={self.max_iter} steps. Raise it."
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        return self
