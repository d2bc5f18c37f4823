"""What an agent has learned, and the arrays in which the compiled rules work on it."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.stats import norm, qmc

from sinapsa.compute.arrays import Array, Record, check_shape
from sinapsa.compute.lanes import LANES
from sinapsa.compute.simd import aligned_zeros
from sinapsa.reinforcement import rules

MOST_WEIGHTS = 1_000_000
_SPREAD = 1.3
# A unit that fills up the last pack lies here, and never responds.
_NOWHERE = 1e6

Workspace = tuple[Array, Array, Array]
"""The rules' `senses`, `brain` and `dials`."""


@dataclass(frozen=True)
class Spaces:
    """An environment's observations and actions."""

    shape: tuple[int, ...]
    states: int
    """How many numbered states there are, or 0 if an observation is an array."""
    first_state: int
    actions: int
    first_action: int
    ignored: bool = False
    """Whether the agent pays the observations no heed."""

    @classmethod
    def of(cls, env: Any, observation: Any) -> "Spaces":
        seen, done = getattr(env, "observation_space", None), env.action_space
        if not _is_numbered(done) or done.n < 2:
            raise ValueError(
                f"The actions must be 2 or more numbered choices, as in Discrete(n); got {done}. "
                "Wrap the environment to offer a few fixed actions."
            )
        actions = int(done.n), int(getattr(done, "start", 0))
        if _is_numbered(seen):
            return cls((), int(seen.n), int(getattr(seen, "start", 0)), *actions)  # type: ignore[union-attr]
        try:
            shape = np.asarray(observation, dtype=float).shape
        except (TypeError, ValueError):
            shape = (0,)
        if not math.prod(shape):
            raise ValueError(
                f"An observation must be a number or an array of numbers; got {observation!r:.80}. "
                "Gymnasium's FlattenObservation wrapper makes one."
            )
        return cls(shape, 0, 0, *actions)

    @property
    def inputs(self) -> int:
        return math.prod(self.shape)


def _is_numbered(space: Any) -> bool:
    return hasattr(space, "n") and not getattr(space, "shape", ())


@dataclass(frozen=True, eq=False)
class Policy(Record):
    """p(action) = softmax(weights[:-1] @ features), and the value is weights[-1] @ features."""

    spaces: Spaces
    weights: Array
    centers: Array
    """(units, inputs), in standard deviations from the mean."""
    mean: Array
    variance: Array
    seen: float = 0.0
    error_square: float = 0.0
    updates: float = 0.0

    def __post_init__(self) -> None:
        spaces = self.spaces
        if spaces.actions < 2 or spaces.states < 0 or spaces.inputs < 1:
            raise ValueError("A policy needs observations, and 2 or more actions.")
        check_shape("centers", self.centers, 0 if spaces.states else None, spaces.inputs)
        check_shape("weights", self.weights, spaces.actions + 1, _features(spaces, len(self.centers)))
        for name, moment in ("mean", self.mean), ("variance", self.variance):
            check_shape(name, moment, spaces.inputs)

    @classmethod
    def blank(cls, spaces: Spaces, units: int, rng: np.random.Generator) -> "Policy":
        units, inputs = 0 if spaces.states else units, spaces.inputs
        shape = spaces.actions + 1, _features(spaces, units)
        if (size := math.prod(shape) + units * inputs) > MOST_WEIGHTS:
            raise ValueError(
                f"The agent would have {size:,} weights, and the limit is {MOST_WEIGHTS:,}; use fewer hidden "
                "units, or describe the state by fewer numbers."
            )
        centers = np.zeros((0, inputs))
        if units:
            centers = norm.ppf(qmc.LatinHypercube(inputs, rng=rng).random(units), scale=_SPREAD)
        return cls(spaces, np.zeros(shape), centers, np.zeros(inputs), np.zeros(inputs))

    @property
    def _span(self) -> int:
        return _whole_packs(len(self.centers))

    @property
    def _places(self) -> Any:
        """Each feature's column in `brain`."""
        units = len(self.centers)
        return np.r_[:units, self._span : self._span + self.weights.shape[1] - units]

    def workspace(self) -> Workspace:
        spaces, places = self.spaces, self._places
        senses = np.full((spaces.inputs, rules.CENTERS + self._span), _NOWHERE)
        senses[:, rules.MEAN], senses[:, rules.VARIANCE] = self.mean, self.variance
        senses[:, rules.CENTERS : rules.CENTERS + len(self.centers)] = self.centers.T
        brain = aligned_zeros(3, spaces.actions + 1, _whole_packs(places[-1] + 1))
        brain[rules.WEIGHTS][:, places] = self.weights
        dials = np.zeros(rules.CHANCES + spaces.actions)
        dials[rules.STATES], dials[rules.UNITS] = spaces.states, self._span
        dials[_TOTALS] = self.seen, self.error_square, self.updates
        return senses, brain, dials

    def updated(self, senses: Array, brain: Array, dials: Array) -> "Policy":
        seen, error_square, updates = dials[_TOTALS].tolist()
        mean, variance = senses[:, rules.MEAN].copy(), senses[:, rules.VARIANCE].copy()
        weights = brain[rules.WEIGHTS][:, self._places]
        return Policy(self.spaces, weights, self.centers, mean, variance, seen, error_square, updates)


_TOTALS = [rules.SEEN, rules.ERROR_SQUARE, rules.UPDATES]


def _features(spaces: Spaces, units: int) -> int:
    return spaces.states or units + spaces.inputs + 1


def _whole_packs(count: int) -> int:
    return -(-count // LANES) * LANES
