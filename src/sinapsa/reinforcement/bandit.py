"""The simplest environment."""

from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_array


class Bandit:
    """Episodes of one step: action a earns 1 with the probability `chances[a]`, and else 0.

    With `chances` of shape (situations, actions), each episode draws a situation and shows its number, or
    its row of `stimuli`. One-hot labels as `chances` make any classification a task of trial and error.

    >>> arms = Bandit([0.0, 1.0])
    >>> arms.reset(seed=0), arms.step(1)
    ((0, {}), (0, 1.0, True, False, {}))
    """

    def __init__(self, chances: ArrayLike, stimuli: ArrayLike | None = None) -> None:
        self.chances = check_array(np.atleast_2d(chances), dtype=np.float64, input_name="chances")
        if self.chances.min() < 0 or self.chances.max() > 1:
            raise ValueError("chances must be probabilities, from 0 to 1.")
        situations, actions = self.chances.shape
        self.action_space = SimpleNamespace(n=actions, shape=())
        self.observation_space = SimpleNamespace(n=situations, shape=())
        self.stimuli: Any = range(situations)
        if stimuli is not None:
            self.stimuli = check_array(stimuli, dtype=np.float64, input_name="stimuli")
            self.observation_space = SimpleNamespace(shape=self.stimuli.shape[1:])
            if len(self.stimuli) != situations:
                raise ValueError(f"stimuli has {len(self.stimuli):,} rows, and chances has {situations:,}.")
        self._rng, self._situation = np.random.default_rng(), 0

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        if seed is not None:
            self._rng = np.random.default_rng(seed)
        self._situation = int(self._rng.random() * len(self.chances))
        return self.stimuli[self._situation], {}

    def step(self, action: int) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        if not 0 <= action < self.action_space.n:
            raise ValueError(f"The action must be from 0 to {self.action_space.n - 1}; got {action!r}.")
        reward = float(self._rng.random() < self.chances[self._situation, action])
        return self.stimuli[self._situation], reward, True, False, {}
