"""The self-tuning regularization network for numeric targets."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone
from sklearn.utils.validation import check_is_fitted

from sinapsa.compute.arrays import Array, root_mean_square
from sinapsa.compute.gpu.estimators import on_its_device
from sinapsa.distributed.chunks import is_chunked
from sinapsa.distributed.lazy import chunkwise, trial_row
from sinapsa.estimators.interface import NumericTargets
from sinapsa.estimators.observations import Observations
from sinapsa.rbf.base import BaseRBF
from sinapsa.rbf.calibration import Spread
from sinapsa.rbf.paths import Fit
from sinapsa.rbf.settings import Settings, transform_targets
from sinapsa.rbf.tuning.search import Tuned


@on_its_device("fit", "refit", "predict", "predict_interval", "gradient", "outside", "score")
class RBFRegressor(NumericTargets, BaseRBF):
    """f(x) = sum_i w_i K(x, x_i) + p(x), with (K + smoothing I) w + P c = y and P' w = 0.

    The first choice for a numeric target: it picks its own kernel and gives gradients, standard
    deviations and an estimate of its error. Fitting is cubic in the rows up to 10,000 and close to linear
    beyond. Every argument left at "auto" is chosen by marginal likelihood.

    Parameters
    ----------
    kernel : the profile: SciPy's eight, "matern12", "matern32" or "matern52".
    width : one number, or one for each input, in the inputs' own units. The profile sees distance / width.
    smoothing : the ratio of noise to the kernel's variance; 0 interpolates.
    degree : of the polynomial tail; -1 for none.
    stabilizer : "radial", "tensor" or "additive": the profile of the distance, or the product or the sum
        of the profiles along each input.
    additive : whether an additive term, with widths of its own, joins the main one.
    warp : whether each input may be bent along a logarithm, as suits skewed inputs.
    target_transform : "log" or None. With "log", `predict` is still the mean in the target's units.
    periodic : the period of each input that wraps round, by position or column name: {"hour": 24}.
    sphere : the columns of (longitude, latitude) in degrees, to measure distance over the globe.
    centers : a number of centres, placed by clustering, instead of one at every row.
    solver : "dense", "iterative" or "reduced".
    tol : the relative residual at which iteration stops; None stops well below the model's own error.
    random_state : seeds the rows that are drawn for tuning and clustering on large tables.
    verbose : show progress bars.
    device : "cpu", or "cuda" to tune, solve and predict on a GPU, directly up to 45,000 rows.

    Attributes
    ----------
    loo_residuals_ : observed minus the prediction made without that row or any repeat of it, or
        without its group.
    report_ : what was chosen, how it was solved, and `expected_rmse` on new rows.

    Examples
    --------
    >>> import numpy as np
    >>> x = np.linspace(0, 3, 20)[:, None]
    >>> model = RBFRegressor().fit(x, np.sin(x[:, 0]))
    >>> model.predict([[1.0]]).round(4), model.gradient([[1.0]]).round(4)
    (array([0.8415]), array([[0.5403]]))
    """

    def __init__(
        self,
        kernel: str = "auto",
        width: Any = "auto",
        smoothing: float | str = "auto",
        *,
        degree: int | str = "auto",
        stabilizer: str = "auto",
        additive: bool | str = "auto",
        warp: bool | str = "auto",
        target_transform: str | None = "auto",
        periodic: Mapping[Any, float] | None = None,
        sphere: tuple[Any, Any] | None = None,
        centers: int | str = "auto",
        solver: str = "auto",
        tol: float | None = None,
        random_state: Any = 0,
        verbose: bool = False,
        device: str = "cpu",
    ) -> None:
        self.kernel = kernel
        self.width = width
        self.smoothing = smoothing
        self.degree = degree
        self.stabilizer = stabilizer
        self.additive = additive
        self.warp = warp
        self.target_transform = target_transform
        self.periodic = periodic
        self.sphere = sphere
        self.centers = centers
        self.solver = solver
        self.tol = tol
        self.random_state = random_state
        self.verbose = verbose
        self.device = device

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """X is (rows, inputs), y is (rows,) or (rows, outputs). A weight of 2 halves a row's noise.

        With `groups`, a label for each row, tuning and every error estimate leave whole groups out.
        Dask arrays and frames are fitted chunk by chunk, and the methods answer them lazily.
        """
        return self._fit(X, y, sample_weight, None, groups)

    def refit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """A new model of other rows with this one's kernel, widths and smoothing: one solve, no tuning."""
        self._queries(trial_row(X) if is_chunked(X) else X)
        tuned = Tuned(self.network_.settings, self.report_["optimism"])
        return clone(self)._fit(X, y, sample_weight, tuned, groups)

    def _fit(
        self, X: Any, y: Any, sample_weight: ArrayLike | None, tuned: Tuned | None, groups: Any = None
    ) -> Self:
        if is_chunked(X):
            from sinapsa.rbf.distributed import fit_chunks

            return fit_chunks(self, X, y, sample_weight, groups, tuned)
        X, targets = self._training_data(X, y)
        fit, samples, held_out = self._fit_targets(X, targets, sample_weight, groups, tuned)
        self._calibrate(fit, samples)
        self.loo_residuals_ = self._shaped(targets - self._means(held_out))
        return self

    def _calibrate(self, fit: Fit, samples: Observations) -> None:
        settings, weights = fit.network.settings, samples.record_weights
        held_out = fit.held_out(samples)[0]
        residuals = transform_targets(samples.targets, settings.logged) - held_out
        self.spread_ = Spread.from_fit(fit, samples, with_noise=self.smoothing != 0)

        # exp of the mean logarithm is the median. Duan's smearing lifts it to the mean, in an inexact fit.
        self.log_shifts_ = np.zeros(len(settings.logged))
        exact = root_mean_square(fit.misfits) < 0.01 * root_mean_square(fit.loo_residuals)
        for k in np.flatnonzero(settings.logged & ~exact):
            centered = residuals[:, k] - np.average(residuals[:, k], weights=weights)
            self.log_shifts_[k] = np.log(np.average(np.exp(centered), weights=weights))

        def sizes(errors: Array) -> Array:
            return np.sqrt(np.average(errors**2, axis=0, weights=weights))

        errors = sizes(samples.targets - self._means(held_out))
        noise = np.sqrt(self.spread_.variances * settings.smoothing) / fit.optimism
        self.report_ |= {
            "expected_rmse": np.where(
                np.isfinite(self.spread_.variances), errors * fit.optimism, np.inf
            ).tolist(),
            "loo_rmse": errors.tolist(),
            "target_std": sizes(
                samples.targets - np.average(samples.targets, axis=0, weights=weights)
            ).tolist(),
            "noise": (noise * np.where(settings.logged, sizes(samples.targets), 1)).tolist(),
            "log_target": settings.logged.tolist(),
        }

    def _undo_log(self, values: Array) -> Array:
        logged = self.network_.settings.logged
        # Far outside the data a logarithm can pass what a double holds.
        return np.where(logged, np.exp(np.minimum(values, 700)), values) if logged.any() else values

    def _means(self, values: Array) -> Array:
        return self._undo_log(values + self.log_shifts_)

    def _deviations(self, X: Array, noise: bool) -> Array:
        unit_variances = self.network_.variance(X) + noise * self.smoothing_
        return np.sqrt(np.maximum(unit_variances, 1e-300)[:, None] * self.spread_.variances)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R squared, averaged over the outputs."""
        if is_chunked(X):
            from sinapsa.rbf.distributed import score_chunks

            return score_chunks(self, X, y, sample_weight)
        return float(super().score(X, y, sample_weight))

    @chunkwise
    def predict(self, X: ArrayLike, return_std: bool = False) -> Any:
        """The mean, and with `return_std` the standard deviation of a new observation, noise included."""
        queries = self._points(X)
        means = self._means(self.network_.values(queries))
        if not return_std:
            return self._shaped(means)
        deviations, logged = self._deviations(queries, noise=True), self.network_.settings.logged
        deviations[:, logged] = means[:, logged] * np.sqrt(
            np.expm1(np.minimum(deviations[:, logged] ** 2, 16))
        )
        return self._shaped(means), self._shaped(deviations)

    @chunkwise
    def predict_interval(self, X: ArrayLike, level: float = 0.95, noise: bool = True) -> tuple[Array, Array]:
        """Lower and upper ends that hold a new observation, or with `noise=False` the function itself."""
        if not 0 < level < 1:
            raise ValueError(f"level must lie between 0 and 1, such as 0.95; got {level!r}.")
        queries = self._points(X)
        middle = self.network_.values(queries) + (not noise) * self.log_shifts_
        reach = self._deviations(queries, noise) * self.spread_.multipliers(level)
        return self._shaped(self._undo_log(middle - reach)), self._shaped(self._undo_log(middle + reach))

    @chunkwise
    def gradient(self, X: ArrayLike) -> Array:
        """The derivative of `predict`: (rows, inputs), or (rows, outputs, inputs) for several outputs."""
        check_is_fitted(self)
        logged = self.network_.settings.logged
        values, slopes = self._values_and_slopes(X, with_values=bool(logged.any()))
        if logged.any():
            slopes[:, logged] *= self._means(values)[:, logged, None]
        return self._shaped(slopes)


def regressor_with(settings: Settings, X: Array, y: Array) -> RBFRegressor:
    """An ordinary fitted model, for a caller that has done its own tuning."""
    return RBFRegressor()._fit(X, y, None, Tuned(settings))
