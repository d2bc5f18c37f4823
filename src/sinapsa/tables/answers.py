"""A model's answers as named columns."""

import inspect

import numpy as np

from sinapsa.frames.inputs import spans
from sinapsa.tables.model import TableModel
from sinapsa.tables.novelty import Novelty


def classes_of(model: TableModel) -> list[str]:
    """Empty unless the model is a classifier."""
    return [str(label) for label in getattr(model.estimator, "classes_", ())]


def check_offered(model: TableModel, *, std: bool = False, gradient: bool = False) -> None:
    if classes_of(model) and (std or gradient):
        raise ValueError("--std and --gradient are for numeric targets; a classifier gives probabilities")
    if gradient and not hasattr(model.estimator, "gradient"):
        raise ValueError("this model gives no slopes, so --gradient does not apply")
    if std and "return_std" not in inspect.signature(model.estimator.predict).parameters:
        raise ValueError("this model gives no standard deviation, so --std does not apply")


def answers(
    model: TableModel, X: np.ndarray, *, std: Novelty | None = None, gradient: bool = False
) -> dict[str, np.ndarray]:
    """The predictions come first, one column for each target. `std` asks for the error bars of such rows."""
    estimator = model.estimator

    def by_target(values: np.ndarray, suffix: str) -> dict[str, np.ndarray]:
        names = [f"{target}_{suffix}" for target in model.targets]
        return dict(zip(names, values.reshape(len(X), -1).T, strict=True))

    if classes := classes_of(model):
        probabilities = estimator.predict_proba(X)
        columns = by_target(estimator.classes_[probabilities.argmax(axis=1)], "predicted")
        for i, label in enumerate(classes):
            columns |= by_target(probabilities[:, i], f"probability_{label}")
        return columns

    results = model.answer("predict", X, std, return_std=True) if std else [estimator.predict(X)]
    columns = by_target(results[0], "predicted") | (by_target(results[1], "std") if std else {})
    if gradient:
        slopes = estimator.gradient(X)
        for source, place in zip(model.inputs, spans(model.inputs), strict=True):
            if not source.categories:
                columns |= by_target(slopes[..., place.start], f"gradient_{source.name}")
    return columns
