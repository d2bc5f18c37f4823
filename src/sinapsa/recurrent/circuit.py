"""The wiring of a layer with feedback, and such a layer once trained."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sinapsa.arguments import positive, whole
from sinapsa.compute.arrays import Array, Record, check_shape
from sinapsa.estimators.activations import Activation
from sinapsa.estimators.scaling import Encoding
from sinapsa.recurrent.layer import Layer, padded

MOST_WEIGHTS = 10_000_000
_FEEDBACKS = ("elman", "jordan")


@dataclass(frozen=True, eq=False)
class Circuit(Record):
    """The flat vector holds the matrices `hidden`, `readout` and `direct` of a `Layer`, in that order."""

    inputs: int
    units: int
    outputs: int
    activation: Activation
    feedback: str = "elman"
    lags: int = 1
    memory: float = 0.0

    def __post_init__(self) -> None:
        counts = {
            "inputs": self.inputs,
            "hidden_units": self.units,
            "outputs": self.outputs,
            "lags": self.lags,
        }
        for name, value in counts.items():
            whole(name, value)
        positive("memory", self.memory, zero=True, below=1)
        if not isinstance(self.feedback, str) or self.feedback not in _FEEDBACKS:
            raise ValueError(f"feedback must be 'elman' or 'jordan'; got {self.feedback!r}.")
        unit = self.activation
        if unit.is_threshold or unit.multiplies or unit.name == "exponential":
            raise ValueError(f"Feedback needs a plain unit with a bounded slope, such as 'tanh'; got {unit}.")
        if self.weight_count > MOST_WEIGHTS:
            raise ValueError(
                f"The network would have {self.weight_count:,} weights, and the limit is {MOST_WEIGHTS:,}; "
                "use fewer hidden units or inputs."
            )

    @property
    def fed(self) -> int:
        """The signals from outside: the inputs at every lag, and a 1."""
        return int(self.inputs) * int(self.lags) + 1

    @cached_property
    def shapes(self) -> list[tuple[int, int]]:
        units, outputs = int(self.units), int(self.outputs)
        context = outputs if self.feedback == "jordan" else units
        return [(self.fed + context, units), (outputs, units), (outputs, self.fed)]

    @cached_property
    def weight_count(self) -> int:
        return sum(rows * columns for rows, columns in self.shapes)

    @cached_property
    def steepest(self) -> float:
        """The activation's greatest slope."""
        sums = np.linspace(-4, 4, 801) / self.activation.slope
        return float(np.abs(self.activation.with_derivative(sums)[1]).max())

    def matrices(self, weights: Array) -> list[Array]:
        """Views of the vector's three parts."""
        views, at = [], 0
        for rows, columns in self.shapes:
            views.append(weights[at : at + rows * columns].reshape(rows, columns))
            at += rows * columns
        return views

    def layer(self, weights: Array) -> Layer:
        hidden, readout, direct = self.matrices(weights)
        matrices = padded(hidden), padded(readout), direct.copy(), padded(hidden[self.fed :].T)
        forms = np.array([self.activation.form])
        return Layer(*matrices, forms, int(self.lags), self.feedback == "jordan", float(self.memory))

    def random_weights(self, rng: np.random.Generator, lasting: bool = False) -> Array:
        """The feedback starts as a shrunken rotation, which neither forgets at once nor turns chaotic. With
        `lasting` it is not shrunken, and the units start nearly linear, so gradients reach far back."""
        weights = rng.normal(size=self.weight_count)
        hidden, readout, direct = self.matrices(weights)
        left, _, right = np.linalg.svd(hidden[self.fed :], full_matrices=False)
        hidden[: self.fed] *= (0.1 if lasting else 0.5) / np.sqrt(self.fed)
        # Jordan's loop has no bound to keep it stable, so it starts weak.
        strength = 0.1 if self.feedback == "jordan" else 1.0 if lasting else 0.8
        hidden[self.fed :] = strength * left @ right
        hidden /= self.steepest
        readout *= 0.1 / np.sqrt(self.units)
        direct[:] = 0.0
        return weights


@dataclass(frozen=True, eq=False)
class FeedbackNetwork(Record):
    """A circuit in the user's units: y = level + size * circuit(encoding(x))."""

    circuit: Circuit
    weights: Array
    encoding: Encoding
    level: Array
    size: Array

    def __post_init__(self) -> None:
        check_shape("weights", self.weights, self.circuit.weight_count)
        for name, vector in ("level", self.level), ("size", self.size):
            check_shape(name, vector, self.circuit.outputs)
        if not self.encoding.is_affine or self.encoding.width != self.circuit.inputs:
            raise ValueError("The layer does not match the inputs.")

    @cached_property
    def layer(self) -> Layer:
        return self.circuit.layer(self.weights)

    def encoded(self, X: Array) -> Array:
        if X.shape[1] != self.circuit.inputs:
            raise ValueError(f"The network takes {self.circuit.inputs} inputs, not {X.shape[1]}.")
        return self.encoding(X)

    def decoded(self, outputs: Array) -> Array:
        return self.level + self.size * outputs
