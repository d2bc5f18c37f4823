"""Neural computation as function approximation."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from sinapsa import theory as theory
    from sinapsa.active.certified import approximate_certified
    from sinapsa.active.runner import approximate
    from sinapsa.active.sampler import ActiveSampler
    from sinapsa.compact.regressor import CompactRBFRegressor
    from sinapsa.comparison import compare
    from sinapsa.exporting import export
    from sinapsa.interpolation.interpolator import RBFInterpolator
    from sinapsa.memory.art import ART1
    from sinapsa.memory.bidirectional import BidirectionalMemory
    from sinapsa.memory.boltzmann import BoltzmannMachine
    from sinapsa.memory.box import BrainStateInABox
    from sinapsa.memory.hamming import HammingNetwork
    from sinapsa.memory.hopfield import Hopfield
    from sinapsa.memory.interactive import InteractiveActivation
    from sinapsa.memory.linear import LinearAssociator
    from sinapsa.memory.tank import HopfieldTank, HopfieldTankTour
    from sinapsa.parzen.classifier import ProbabilisticClassifier
    from sinapsa.perceptrons.adaline import Adaline
    from sinapsa.perceptrons.cascade import CascadeCorrelation, CascadeRegressor
    from sinapsa.perceptrons.madaline import Madaline
    from sinapsa.perceptrons.mlp import MLPClassifier, MLPRegressor
    from sinapsa.perceptrons.threshold import McCullochPitts, Perceptron
    from sinapsa.rbf.classifier import RBFClassifier
    from sinapsa.rbf.regressor import RBFRegressor
    from sinapsa.recurrent.fixed_point import FixedPointRegressor
    from sinapsa.recurrent.recognizer import SpatioTemporalClassifier
    from sinapsa.recurrent.regressor import RecurrentRegressor
    from sinapsa.reinforcement.learners import ActorCritic, RewardPenalty
    from sinapsa.selforganizing.categorical import CategoricalLearning
    from sinapsa.selforganizing.competitive import CompetitiveLearning
    from sinapsa.selforganizing.counterpropagation import Counterpropagation
    from sinapsa.selforganizing.hebbian import HebbianPCA
    from sinapsa.selforganizing.hybrids import SOMClassifier, SOMMLPClassifier, SOMMLPRegressor
    from sinapsa.selforganizing.infomax import Infomax
    from sinapsa.selforganizing.linsker import LinskerNetwork
    from sinapsa.selforganizing.lvq import LVQClassifier
    from sinapsa.selforganizing.neuron import HebbianNeuron
    from sinapsa.selforganizing.recirculation import Recirculation
    from sinapsa.selforganizing.som import SOM
    from sinapsa.storage import load, save

__version__ = "0.1.0"
__all__ = [
    "ART1",
    "SOM",
    "ActiveSampler",
    "ActorCritic",
    "Adaline",
    "BidirectionalMemory",
    "BoltzmannMachine",
    "BrainStateInABox",
    "CascadeCorrelation",
    "CascadeRegressor",
    "CategoricalLearning",
    "CompactRBFRegressor",
    "CompetitiveLearning",
    "Counterpropagation",
    "FixedPointRegressor",
    "HammingNetwork",
    "HebbianNeuron",
    "HebbianPCA",
    "Hopfield",
    "HopfieldTank",
    "HopfieldTankTour",
    "Infomax",
    "InteractiveActivation",
    "LVQClassifier",
    "LinearAssociator",
    "LinskerNetwork",
    "MLPClassifier",
    "MLPRegressor",
    "Madaline",
    "McCullochPitts",
    "Perceptron",
    "ProbabilisticClassifier",
    "RBFClassifier",
    "RBFInterpolator",
    "RBFRegressor",
    "Recirculation",
    "RecurrentRegressor",
    "RewardPenalty",
    "SOMClassifier",
    "SOMMLPClassifier",
    "SOMMLPRegressor",
    "SpatioTemporalClassifier",
    "approximate",
    "approximate_certified",
    "compare",
    "export",
    "load",
    "save",
]

# Names load on first use: importing scikit-learn alone takes longer than most fits.
_MODULES = {
    "CompactRBFRegressor": "compact.regressor",
    "ActiveSampler": "active.sampler",
    "approximate": "active.runner",
    "MLPClassifier": "perceptrons.mlp",
    "MLPRegressor": "perceptrons.mlp",
    "Adaline": "perceptrons.adaline",
    "McCullochPitts": "perceptrons.threshold",
    "Perceptron": "perceptrons.threshold",
    "RBFClassifier": "rbf.classifier",
    "RBFInterpolator": "interpolation.interpolator",
    "RBFRegressor": "rbf.regressor",
    "approximate_certified": "active.certified",
    "compare": "comparison",
    "SOM": "selforganizing.som",
    "LVQClassifier": "selforganizing.lvq",
    "CompetitiveLearning": "selforganizing.competitive",
    "HebbianPCA": "selforganizing.hebbian",
    "HebbianNeuron": "selforganizing.neuron",
    "LinskerNetwork": "selforganizing.linsker",
    "SOMClassifier": "selforganizing.hybrids",
    "SOMMLPRegressor": "selforganizing.hybrids",
    "SOMMLPClassifier": "selforganizing.hybrids",
    "Hopfield": "memory.hopfield",
    "HopfieldTank": "memory.tank",
    "HopfieldTankTour": "memory.tank",
    "BidirectionalMemory": "memory.bidirectional",
    "LinearAssociator": "memory.linear",
    "BrainStateInABox": "memory.box",
    "InteractiveActivation": "memory.interactive",
    "HammingNetwork": "memory.hamming",
    "BoltzmannMachine": "memory.boltzmann",
    "ART1": "memory.art",
    "export": "exporting",
    "ProbabilisticClassifier": "parzen.classifier",
    "CategoricalLearning": "selforganizing.categorical",
    "Counterpropagation": "selforganizing.counterpropagation",
    "Recirculation": "selforganizing.recirculation",
    "Infomax": "selforganizing.infomax",
    "Madaline": "perceptrons.madaline",
    "CascadeCorrelation": "perceptrons.cascade",
    "CascadeRegressor": "perceptrons.cascade",
    "RecurrentRegressor": "recurrent.regressor",
    "FixedPointRegressor": "recurrent.fixed_point",
    "SpatioTemporalClassifier": "recurrent.recognizer",
    "ActorCritic": "reinforcement.learners",
    "RewardPenalty": "reinforcement.learners",
    "load": "storage",
    "save": "storage",
}


def __getattr__(name: str) -> Any:
    if name in ("recurrent", "reinforcement", "theory"):
        return import_module(f"sinapsa.{name}")
    if name not in _MODULES:
        raise AttributeError(f"module 'sinapsa' has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"sinapsa.{_MODULES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
