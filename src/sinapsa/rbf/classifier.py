"""The self-tuning regularization network for classes."""

from collections.abc import Mapping
from dataclasses import KW_ONLY
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.utils.multiclass import check_classification_targets

from sinapsa.compute.arrays import Array
from sinapsa.compute.gpu.estimators import on_its_device
from sinapsa.compute.memory import require_memory
from sinapsa.distributed.chunks import is_chunked
from sinapsa.distributed.lazy import chunkwise
from sinapsa.estimators.base import Classifier, parameters
from sinapsa.estimators.checks import validate_data
from sinapsa.frames.answering import answers_by_column
from sinapsa.rbf.base import BaseRBF
from sinapsa.rbf.predictive import all_classes, as_targets


@on_its_device("fit", "refit", "predict", "predict_proba", "gradient", "outside", "score")
@answers_by_column
@parameters
class RBFClassifier(Classifier, BaseRBF):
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

    kernel: str = "auto"
    width: Any = "auto"
    smoothing: float | str = "auto"
    _: KW_ONLY
    degree: int | str = "auto"
    stabilizer: str = "auto"
    additive: bool | str = "auto"
    warp: bool | str = "auto"
    metric: str = "auto"
    outliers: Any = "auto"
    periodic: Mapping[Any, float] | None = None
    sphere: tuple[Any, Any] | None = None
    centers: int | str = "auto"
    solver: str = "auto"
    tol: float | None = None
    random_state: Any = 0
    verbose: bool = False
    device: str = "cpu"

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        return self._fit(X, y, sample_weight, groups)

    def _training_data(self, X: Any, y: Any) -> tuple[Array, Array]:
        X, y = validate_data(self, X, y, dtype=(np.float64, np.float32))
        check_classification_targets(y)
        classes = np.unique(y)
        if len(classes) < 2:
            raise ValueError(
                f"y holds only one class, {classes.tolist()[0]!r}; a classifier needs two or more."
            )
        require_memory(
            100.0 * len(X) * len(classes), f"Fitting {len(classes):,} classes", "Merge rare classes."
        )
        self.classes_ = classes
        return X, as_targets(y, classes)

    def _residuals(self, targets: Array, held_out: Array) -> Array:
        return all_classes(targets) - held_out

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of rows whose class is predicted."""
        return float((self._score_chunks if is_chunked(X) else super().score)(X, y, sample_weight))

    @chunkwise
    def predict_proba(self, X: ArrayLike) -> Array:
        """Shape (rows, classes), in the order of `classes_`."""
        queries = self._queries(X)
        return self.network_.mean(queries)

    @chunkwise
    def predict(self, X: ArrayLike) -> NDArray[Any]:
        likeliest = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likeliest]

    @chunkwise
    def gradient(self, X: ArrayLike) -> Array:
        """The derivative of `predict_proba`, shape (rows, classes, inputs)."""
        queries = self._queries(X)
        return self.network_.gradient(queries)
