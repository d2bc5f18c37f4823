"""Single units and multilayer perceptrons."""

from sinapsa.perceptrons.activations import Activation
from sinapsa.perceptrons.errors import Loss

__all__ = ["Activation", "Loss"]
