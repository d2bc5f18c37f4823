"""The base of models that are fitted once they have a report."""

import warnings
from typing import Any

from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning


class Model(BaseEstimator):
    """Fitted once it has a report, so that a failed fit leaves nothing to answer with."""

    report_: dict[str, Any]

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "report_")

    def _forget(self) -> None:
        self.__dict__.pop("report_", None)


def warn_at_cap(model: Any, cause: str, cap: str = "max_iter", stacklevel: int = 3) -> None:
    """Warn if the model's report says that the setting `cap` ended its fit."""
    if model.report_["stopped"] == cap:
        limit = getattr(model, cap) or model.report_["iterations"]
        warnings.warn(f"{cause} at {cap}={limit}; raise it.", ConvergenceWarning, stacklevel)
