"""Single units and multilayer perceptrons."""

from sinapsa.estimators.activations import Activation
from sinapsa.perceptrons.errors import Loss

__all__ = ["Activation", "Loss"]
