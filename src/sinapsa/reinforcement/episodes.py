"""The loop between an environment and a compiled rule."""

import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numba import typeof

from sinapsa.reinforcement import rules
from sinapsa.reinforcement.policy import Spaces, Workspace
from sinapsa.reinforcement.rules import CONTINUED, STARTED, TERMINATED, TRUNCATED

RECENT = 100
FAULTS = {
    rules.NOT_FINITE: "Observations and rewards must be finite, and below 1e100 in size",
    rules.UNKNOWN_STATE: "The observation is not one of the numbered states",
    rules.OUT_OF_RANGE: "The reward is outside reward_range; set that to the least and the greatest reward",
    rules.DIVERGED: "Learning diverged; lower the rates",
}
_BLOCK = 1024


def reset(env: Any, seed: int | None = None) -> Any:
    """The first observation, once `env` has proved to be an environment."""
    if not all(hasattr(env, name) for name in ("reset", "step", "action_space")):
        raise TypeError(
            "Give an environment with reset, step and action_space, such as gymnasium.make('CartPole-v1') or "
            f"sinapsa.reinforcement.Bandit; got {type(env).__name__}."
        )
    answer = env.reset() if seed is None else env.reset(seed=seed)
    if not isinstance(answer, tuple) or len(answer) != 2 or not isinstance(answer[1], dict):
        raise TypeError(f"env.reset must return (observation, info), as in Gymnasium; got {answer!r:.80}.")
    return answer[0]


def uniforms(rng: np.random.Generator, steps: int, advance: Callable[[float], None]) -> Iterator[float]:
    """A random number for each choice. Their count also moves the progress bar."""

    def block(drawn: int) -> list[float]:
        advance(min(1.0, drawn / steps))
        return rng.random(_BLOCK).tolist()

    return itertools.chain.from_iterable(map(block, itertools.count(0, _BLOCK)))


@dataclass(frozen=True)
class Run:
    env: Any
    spaces: Spaces
    rule: Any
    workspace: Workspace
    uniforms: Iterator[float]

    def episodes(self, observation: Any, steps: int, goal: float | None) -> tuple[list[float], int, bool]:
        """Each finished episode's summed reward, the steps taken, and whether the goal was reached."""
        (senses, brain, dials), spaces, env = self.workspace, self.spaces, self.env
        observed = senses[:, rules.OBSERVED].reshape(spaces.shape)  # a view
        first_state, first_action, watching = spaces.first_state, spaces.first_action, not spaces.ignored
        # Passing unused arrays, or working out the arguments' types at each step, would outlast the rule.
        sensed, learned = (senses, brain) if watching else (None, None)
        rule = self.rule.compile(tuple(map(typeof, (sensed, learned, dials, 0.0, STARTED, 0.0))))
        returns: list[float] = []
        event, reward, earned, taken = STARTED, 0.0, 0.0, 0
        for uniform in self.uniforms:
            if watching:
                observed[...] = observation - first_state if first_state else observation
            if (action := rule(sensed, learned, dials, reward, event, uniform)) < 0:
                seen = f"Step {taken:,} gave {observation!r:.80} and the reward {reward}"
                raise ValueError(f"{FAULTS[action]}. {seen}.")
            if event < TRUNCATED and taken < steps:
                observation, reward, terminated, truncated, _ = env.step(first_action + action)
                event = TERMINATED if terminated else TRUNCATED if truncated else CONTINUED
                reward, taken = float(reward), taken + 1
                earned += reward
                continue
            if event >= TRUNCATED:
                returns.append(earned)
                if goal is not None and len(returns) >= RECENT and sum(returns[-RECENT:]) >= RECENT * goal:
                    return returns, taken, True
            if taken == steps:
                break
            observation, event, reward, earned = env.reset()[0], STARTED, 0.0, 0.0
        return returns, taken, False
