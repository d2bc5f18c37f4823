"""The estimators that take part, and how one attempt is timed."""

import time
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.compose import TransformedTargetRegressor
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import GridSearchCV, ShuffleSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR
from sklearn.utils.validation import has_fit_parameter

from sinapsa.networks import NETWORKS, network

_SVM_TUNING_ROWS, _SVM_MOST_ROWS = 1000, 50_000


class NotApplicableError(Exception):
    """A method has no answer to this problem. The message says why."""


class _TuningSplits:
    """Three random splits of a bounded number of rows, since an SVM's time grows as their square."""

    def get_n_splits(self, *_: Any, **__: Any) -> int:
        return 3

    def split(self, X: Any, *_: Any, **__: Any) -> Iterator[Any]:
        if len(X) > _SVM_MOST_ROWS:
            raise NotApplicableError(f"too slow above {_SVM_MOST_ROWS:,} rows")
        rows = min(len(X), _SVM_TUNING_ROWS)
        held_out = max(1, rows // 4)
        return ShuffleSplit(3, train_size=rows - held_out, test_size=held_out, random_state=0).split(X)


def _svm(classify: bool, inputs: int) -> Any:
    grid = {"C": [1, 10, 100], "gamma": np.array([0.1, 0.5, 2.5]) / inputs}
    machine, scoring = (SVC(), "accuracy") if classify else (SVR(epsilon=0.05), "neg_mean_squared_error")
    model = make_pipeline(StandardScaler(), GridSearchCV(machine, grid, scoring=scoring, cv=_TuningSplits()))
    return model if classify else TransformedTargetRegressor(model, transformer=StandardScaler())


def networks(classify: bool, seed: int) -> dict[str, Any]:
    # Adaline would only be the linear rival over again.
    models = {name: network(name, classify) for name in NETWORKS if classify or name != "perceptron"}
    return {name: model.set_params(random_state=seed) for name, model in models.items() if model is not None}


def baselines(classify: bool, rows: int, inputs: int, seed: int) -> dict[str, Any]:
    boosting = HistGradientBoostingClassifier if classify else HistGradientBoostingRegressor
    linear = LogisticRegression(max_iter=1000) if classify else LinearRegression()
    return {
        "linear": make_pipeline(StandardScaler(), linear),
        # The default leaf of 20 rows would leave a small table with no tree at all.
        "boosting": boosting(min_samples_leaf=int(np.clip(rows // 50, 2, 20)), random_state=seed),
        "svm": _svm(classify, inputs),
        "constant": DummyClassifier() if classify else DummyRegressor(),
    }


def chosen(built_in: Mapping[str, Any], models: Sequence[str] | None, extra: Mapping[str, Any]) -> Any:
    names = list(built_in) if models is None else [models] if isinstance(models, str) else list(models)
    for name in names:
        if name not in built_in:
            raise ValueError(
                f"There is no model {name!r} for this problem; choose from {', '.join(built_in)}."
            )
    for name, estimator in extra.items():
        if name in names or not (hasattr(estimator, "fit") and hasattr(estimator, "predict")):
            raise ValueError(f"extra[{name!r}] must be an estimator, under a name that no other model has.")
    if not names and not extra:
        raise ValueError("There is nothing to compare: models and extra are both empty.")
    return {name: built_in[name] for name in names} | {str(name): model for name, model in extra.items()}


def fitted(estimator: Any, X: Any, y: Any) -> Callable[[Any], Any]:
    return fitted_copy(estimator, X, y).predict


def fitted_copy(estimator: Any, X: Any, y: Any, groups: Any = None) -> Any:
    tunes_by_group = groups is not None and np.ptp(groups) > 0 and has_fit_parameter(estimator, "groups")
    options = {"groups": groups} if tunes_by_group else {}
    return clone(estimator, safe=False).fit(X, y, **options)


@dataclass(frozen=True)
class Attempt:
    predictions: Any
    """None if the method failed."""
    fit_seconds: float
    predict_seconds: float
    note: str


def attempt(fit: Callable[[], Callable[[Any], Any]], queries: Any) -> Attempt:
    """One method's failure or warning becomes its note, and does not stop the others."""
    with warnings.catch_warnings(record=True) as caught, np.errstate(all="ignore"):
        warnings.simplefilter("always")
        try:
            start = time.perf_counter()
            predict = fit()
            middle = time.perf_counter()
            predictions = np.asarray(predict(queries))
            end = time.perf_counter()
        except NotApplicableError as error:
            return Attempt(None, np.nan, np.nan, str(error))
        except Exception as error:
            return Attempt(None, np.nan, np.nan, f"failed: {_first_line(error)}")
    note = f"warned: {_first_line(caught[0].message)}" if caught else ""
    return Attempt(predictions, middle - start, end - middle, note)


def _first_line(message: object) -> str:
    return next(iter(str(message).strip().splitlines()), type(message).__name__)
