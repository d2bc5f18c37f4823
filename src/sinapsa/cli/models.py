"""Any saved model in the one shape that the commands work with."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numba.core.errors import NumbaError

from sinapsa.cli.options import check_device
from sinapsa.storage import load
from sinapsa.tables.model import TableModel, numeric_model, output_names


class Interpolation:
    """An `RBFInterpolator` under the estimators' names."""

    def __init__(self, interpolator: Any) -> None:
        self.interpolator = interpolator
        points = interpolator.y
        self.n_features_in_ = points.shape[1]
        self.n_outputs_ = math.prod(interpolator.d_shape)
        self.bounds_ = np.column_stack([points.min(axis=0), points.max(axis=0)])
        self.typical_ = np.median(points, axis=0)
        settings = {name: getattr(interpolator, name) for name in ("kernel", "epsilon", "neighbors")}
        self.report_ = {"rows": len(points), **settings, **interpolator.report_}

    def predict(self, X: np.ndarray) -> np.ndarray:
        values = self.interpolator(X)
        if np.iscomplexobj(values):
            raise ValueError("this interpolator has complex values; evaluate it from Python")
        return values

    def gradient(self, X: np.ndarray) -> np.ndarray:
        return self.interpolator.gradient(X)

    def outside(self, X: np.ndarray) -> np.ndarray:
        return (np.clip(X, *self.bounds_.T) != X).any(axis=1)


@contextmanager
def using_model(path: str) -> Iterator[None]:
    """Around calls to a loaded model. Loading cannot tell whether its attributes suit each other."""
    try:
        yield
    except (ArithmeticError, AttributeError, LookupError, TypeError, NumbaError) as error:
        cause = f"{type(error).__name__}: {str(error).strip()[:200]}"
        raise ValueError(
            f"the model in {path} does not work ({cause}). The file was altered, or sinapsa has a fault; "
            "SINAPSA_TRACEBACK=1 shows where"
        ) from error


def open_model(path: str, device: str = "cpu") -> TableModel:
    """A model saved from Python gets its frame's column names, or else x1, x2, ... and y."""
    check_device(device)
    model = load(path)
    with using_model(path):
        estimator = model.estimator if isinstance(model, TableModel) else model
        if hasattr(estimator, "device"):
            estimator.device = device
        elif device != "cpu":
            raise ValueError(f"--device does not apply to {type(estimator).__name__}")
        return model if isinstance(model, TableModel) else _with_names(model, path)


def _with_names(model: Any, path: str) -> TableModel:
    interpolates = type(model).__name__ == "RBFInterpolator"
    if not interpolates and not (hasattr(model, "typical_") and hasattr(model, "predict")):
        raise ValueError(
            f"{path} holds a {type(model).__name__}, which the commands do not take; use sinapsa.load"
        )
    if interpolates:
        model = Interpolation(model)
    # The table model matches the names. An estimator that kept them would warn about each plain array.
    names = list(vars(model).pop("feature_names_in_", [f"x{i + 1}" for i in range(model.n_features_in_)]))
    count = model.n_outputs_ if isinstance(model, Interpolation) else _output_count(model)
    return numeric_model(model, names, output_names(count, names))


def _output_count(estimator: Any) -> int:
    return len(estimator.report_.get("target_std", [None]))


def classes_of(model: TableModel) -> list[str]:
    """Empty unless the model is a classifier."""
    return [str(label) for label in getattr(model.estimator, "classes_", ())]
