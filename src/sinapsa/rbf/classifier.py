"""The self-tuning regularization network for classes."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import softmax
from sklearn.base import ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import validate_data

from sinapsa.compute.arrays import Array
from sinapsa.compute.gpu.estimators import on_its_device
from sinapsa.compute.memory import require_memory
from sinapsa.distributed.chunks import is_chunked
from sinapsa.distributed.lazy import chunkwise
from sinapsa.estimators.observations import Observations
from sinapsa.estimators.softmax import fit_softmax
from sinapsa.rbf.base import BaseRBF
from sinapsa.rbf.paths import Fit


@on_its_device("fit", "predict", "predict_proba", "gradient", "outside", "score")
class RBFClassifier(ClassifierMixin, BaseRBF):
    """One network fitted to the indicator of each class, followed by a softmax.

    The softmax is fitted to leave-one-out scores, so the probabilities are calibrated on rows that the
    network did not see. The classes share one kernel and one factorisation. The arguments and the cost are
    those of `RBFRegressor`.

    Attributes
    ----------
    loo_residuals_ : each row's class indicators minus its leave-one-out probabilities, (rows, classes).
    report_ : what was chosen, how it was solved, and `expected_accuracy` on new rows.

    Examples
    --------
    >>> import numpy as np
    >>> x = np.linspace(-1, 1, 40)[:, None]
    >>> model = RBFClassifier().fit(x, np.where(abs(x[:, 0]) < 0.5, "inner", "outer"))
    >>> model.predict([[0.1], [0.9]]).tolist()
    ['inner', 'outer']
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
        if is_chunked(X):
            from sinapsa.rbf.distributed import fit_chunks

            return fit_chunks(self, X, y, sample_weight, groups, None)
        inputs, y = validate_data(self, X, y, dtype=(np.float64, np.float32))
        check_classification_targets(y)
        self._learn_classes(np.unique(np.asarray(y)), len(inputs))
        targets = self._targets(y)
        fit, samples, held_out = self._fit_targets(inputs, targets, sample_weight, groups)
        self._calibrate(fit, samples)
        self.loo_residuals_ = self._scores(targets) - self._probabilities(held_out)
        return self

    def _learn_classes(self, classes: NDArray[Any], rows: int) -> None:
        if len(classes) < 2:
            raise ValueError(
                f"y holds only one class, {classes.tolist()[0]!r}; a classifier needs two or more."
            )
        require_memory(
            100.0 * rows * len(classes), f"Fitting {len(classes):,} classes", "Merge rare classes."
        )
        self.classes_ = classes

    def _targets(self, y: Any) -> Array:
        # Two indicators sum to 1, so one of them says all.
        shown = np.arange(int(len(self.classes_) == 2), len(self.classes_))
        return (self.classes_.searchsorted(y)[:, None] == shown).astype(float)

    def _calibrate(self, fit: Fit, samples: Observations) -> None:
        labels, weights = self._scores(samples.targets), samples.record_weights
        by_record = fit.held_out(samples)[0]
        self.slope_, self.offsets_ = fit_softmax(self._scores(by_record), labels, weights)
        missed = self._logits(by_record).argmax(axis=1) != labels.argmax(axis=1)
        error, baseline = np.average(missed, weights=weights), (weights @ labels).max() / weights.sum()
        self.report_ |= {
            "expected_accuracy": float(1 - min(error * fit.optimism, max(error, 1 - baseline))),
            "loo_accuracy": float(1 - error),
            "baseline_accuracy": float(baseline),
        }

    def _scores(self, values: Array) -> Array:
        return np.column_stack([1 - values, values]) if len(self.classes_) == 2 else values

    def _logits(self, values: Array) -> Array:
        return self.slope_ * self._scores(values) + self.offsets_

    def _probabilities(self, values: Array) -> Array:
        return softmax(self._logits(values), axis=1)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of rows whose class is predicted."""
        if is_chunked(X):
            from sinapsa.rbf.distributed import score_chunks

            return score_chunks(self, X, y, sample_weight)
        return float(super().score(X, y, sample_weight))

    @chunkwise
    def predict_proba(self, X: ArrayLike) -> Array:
        """Shape (rows, classes), in the order of `classes_`."""
        points = self._points(X)
        return self._probabilities(self.network_.values(points))

    @chunkwise
    def predict(self, X: ArrayLike) -> NDArray[Any]:
        likeliest = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likeliest]

    @chunkwise
    def gradient(self, X: ArrayLike) -> Array:
        """The derivative of `predict_proba`, shape (rows, classes, inputs)."""
        values, slopes = self._values_and_slopes(X)
        probabilities, slopes = self._probabilities(values)[:, :, None], self.slope_ * slopes
        if len(self.classes_) == 2:
            slopes = np.concatenate([-slopes, slopes], axis=1)
        return probabilities * (slopes - (probabilities * slopes).sum(axis=1, keepdims=True))
