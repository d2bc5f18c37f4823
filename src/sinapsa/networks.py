"""The short names by which `fit --model` and `compare` know the networks."""

from typing import Any, Literal

import sinapsa

NetworkName = Literal["rbf", "compact", "mlp", "perceptron", "lvq"]
# The regressor and the classifier, where there is one.
NETWORKS: dict[NetworkName, tuple[str | None, str | None]] = {
    "rbf": ("RBFRegressor", "RBFClassifier"),
    "compact": ("CompactRBFRegressor", None),
    "mlp": ("MLPRegressor", "MLPClassifier"),
    "perceptron": ("Adaline", "Perceptron"),
    "lvq": (None, "LVQClassifier"),
}


def network(name: NetworkName, classify: bool) -> Any:
    """An estimator for a table's unscaled columns. None if the family does not predict such a target."""
    kind = NETWORKS[name][classify]
    return kind and getattr(sinapsa, kind)(**{"scale": True} if name == "lvq" else {})
