"""Maps in front of a supervised layer."""

from dataclasses import KW_ONLY
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import softmax
from sklearn.base import clone, is_classifier
from sklearn.utils import get_tags

from sinapsa.arguments import unmasked
from sinapsa.compute.arrays import Array, Indices
from sinapsa.compute.memory import require_memory
from sinapsa.estimators import checks
from sinapsa.estimators.base import Classifier, Model, Regressor, parameters
from sinapsa.estimators.strays import trusted_weights
from sinapsa.perceptrons.mlp import MLPClassifier, MLPRegressor
from sinapsa.selforganizing.reading import class_votes
from sinapsa.selforganizing.som import SOM


class _OnMap(Model):
    som: SOM | None
    random_state: Any
    outliers_: Indices

    def _part(self, given: Any, default: Any) -> Any:
        part = default if given is None else clone(given)
        return part if self.random_state is None else part.set_params(random_state=self.random_state)

    def __getstate__(self) -> dict[str, Any]:
        # A model file holds only fitted estimators. A fitted part is as good a template as the one given.
        state = dict(super().__getstate__())
        given = [name for name in ("som", "mlp") if state.get(name) is not None]
        return state | {name: state.get(f"{name}_", state[name]) for name in given}

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self.som is None or get_tags(self.som).input_tags.allow_nan
        return tags


@parameters
class SOMClassifier(Classifier, _OnMap):
    """A map trained without the labels, whose units then take the commonest class of the rows they win.

    Choose it when the classes should be seen on a map, or inputs are missing; `LVQClassifier` is more
    accurate. It costs one fit of `som`, an unfitted `SOM` that defaults to `SOM()`.

    Attributes
    ----------
    som_, unit_labels_ : the fitted map, and each unit's class.
    votes_ : the training rows of each class at each unit, (units, classes).

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(200, 2))
    >>> SOMClassifier().fit(X, np.where(X[:, 0] > 0, "east", "west")).predict([[1, 0], [-1, np.nan]]).tolist()
    ['east', 'west']
    """

    som: SOM | None = None
    _: KW_ONLY
    random_state: Any = None

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        rows = checks.training_rows(self, X, blanks=True)[0]
        self.classes_, shares, rows, codes = checks.labelled_rows(self, rows, y, sample_weight)
        self.som_ = self._part(self.som, SOM()).fit(rows, sample_weight=shares)
        # Small weights must not leave the probabilities to the one imagined vote.
        winners, votes = self.som_.predict(rows), shares / min(1.0, shares.mean())
        self.votes_ = class_votes(self.som_.weights_, winners, codes, votes)
        error = float(np.average(self.votes_.argmax(axis=1)[winners] != codes, weights=shares))
        self.report_ = self.som_.report_ | {"training_error": error}
        return self

    def predict(self, X: ArrayLike) -> np.ndarray:
        rows = checks.query_rows(self, X, blanks=True)
        return np.asarray(self.unit_labels_[self.som_.predict(rows)])

    def predict_proba(self, X: ArrayLike) -> Array:
        """The winner's votes, with one more vote shared equally among the classes."""
        rows = checks.query_rows(self, X, blanks=True)
        votes = self.votes_[self.som_.predict(rows)] + 1 / len(self.classes_)
        return np.asarray(votes / votes.sum(axis=1, keepdims=True))

    @property
    def unit_labels_(self) -> np.ndarray:
        return np.asarray(self.classes_[self.votes_.argmax(axis=1)])


@parameters
class _MapFeedingNetwork(_OnMap):
    _network: ClassVar[Any]

    som: SOM | None = None
    mlp: Any = None
    _: KW_ONLY
    random_state: Any = None

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        rows = checks.training_rows(self, X, blanks=True)[0]
        targets = np.asarray(unmasked("y", y))
        # Anything amiss with y is left for the perceptron to name.
        suited = targets.shape[:1] == rows.shape[:1] and (targets.ndim == 1 or targets.dtype.kind in "biuf")
        judged, labels = (targets, is_classifier(self)) if suited else (np.zeros(len(rows)), False)
        shares = trusted_weights(self, rows, judged, sample_weight, labels and targets.ndim == 1)
        weighing = {"sample_weight": shares} if sample_weight is not None or len(self.outliers_) else {}
        self.som_ = self._part(self.som, SOM((5, 5))).fit(rows, **weighing)
        require_memory(32 * len(rows) * len(self.som_.weights_), "The map's activations", "Use fewer units.")
        self.width_ = float(self.som_.u_matrix().mean()) or 1.0
        self.mlp_ = self._part(self.mlp, self._network()).fit(self._activations(rows), y, **weighing)
        self.report_ = self.mlp_.report_ | {"map": self.som_.report_}
        return self

    def _activations(self, rows: Array) -> Array:
        distances = self.som_.transform(rows)
        squares = 2 * distances if self.som_.settings_["metric"] == "cosine" else distances**2
        return np.asarray(softmax(-squares / (2 * self.width_**2), axis=1))

    def activations(self, X: ArrayLike) -> Array:
        """What the perceptron is fed: (rows, units), each row summing to 1."""
        return self._activations(checks.query_rows(self, X, blanks=True))

    def predict(self, X: ArrayLike) -> np.ndarray:
        fed = self.activations(X)
        return np.asarray(self.mlp_.predict(fed))


class SOMMLPRegressor(Regressor, _MapFeedingNetwork):
    """A map trained without the targets, feeding a multilayer perceptron.

    The perceptron's inputs are softmax(-|x - w_i|^2 / 2 s^2) over the units, with s the mean distance
    between neighbouring units. Choose it when the rows lie near a curve or a sheet and some inputs are
    missing; otherwise the perceptron alone does better. `som` and `mlp` are unfitted estimators, by
    default a 5 by 5 `SOM` and `MLPRegressor()`. Fitted, they are `som_` and `mlp_`.

    >>> t = np.linspace(0, 3, 200)
    >>> model = SOMMLPRegressor(SOM(8), random_state=0).fit(np.column_stack([np.cos(t), np.sin(t)]), t)
    >>> model.predict([[0.0, 1.0]]).round(1)
    array([1.6])
    """

    _network = MLPRegressor

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        tags.regressor_tags.poor_score = True  # the map keeps what varies most, not what predicts
        return tags


class SOMMLPClassifier(Classifier, _MapFeedingNetwork):
    """`SOMMLPRegressor` for classes, ending in an `MLPClassifier`.

    >>> X = np.random.default_rng(0).normal(size=(200, 2))
    >>> SOMMLPClassifier(random_state=0).fit(X, X[:, 0] > 0).predict([[1, 0], [-1, 0]]).tolist()
    [True, False]
    """

    _network = MLPClassifier

    def predict_proba(self, X: ArrayLike) -> Array:
        fed = self.activations(X)
        return np.asarray(self.mlp_.predict_proba(fed))

    @property
    def classes_(self) -> np.ndarray:
        return np.asarray(self.mlp_.classes_)
