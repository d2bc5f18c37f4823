"""Playing episodes: what the two learners share."""

import itertools
import warnings
from collections.abc import Callable, Iterator
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from sinapsa.compute.arrays import Array, Indices
from sinapsa.compute.progress import showing_progress, stage
from sinapsa.reinforcement import rules
from sinapsa.reinforcement.policy import Policy, Spaces, Workspace
from sinapsa.selforganizing.checks import count, generator, is_auto, number

_RECENT = 100
_BLOCK = 1024
_FAULTS = {
    rules.NOT_FINITE: "Observations and rewards must be finite, and below 1e100 in size",
    rules.UNKNOWN_STATE: "The observation is not one of the numbered states",
    rules.OUT_OF_RANGE: "The reward is outside reward_range; set that to the least and the greatest reward",
    rules.DIVERGED: "Learning diverged; lower the rates",
}


class Agent(BaseEstimator):
    """A stochastic policy over numbered actions, which learns while it acts."""

    hidden_units: int
    steps: int
    goal: Any
    random_state: Any
    verbose: bool
    policy_: Policy
    returns_: Array

    def _prepared(self, policy: Policy) -> tuple[Any, Workspace]:
        """The compiled rule, and its arrays with the settings in place."""
        raise NotImplementedError

    def _learned(self, policy: Policy, workspace: Workspace) -> Policy:
        return policy.updated(*workspace)

    def _spaces(self, env: Any, observation: Any) -> Spaces:
        return Spaces.of(env, observation)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "report_")

    def fit(self, env: Any) -> Self:
        """Learn from nothing, for `steps` steps or until the last 100 episodes average `goal`.

        `env` needs `action_space.n`, `reset(seed=...)` and `step(action)`, as in Gymnasium.
        """
        vars(self).pop("report_", None)
        self._play(env)
        if self.report_["stopped"] == "steps" and self.report_["goal"] is not None:
            warnings.warn(
                f"The goal of {self.report_['goal']:g} was not reached in steps={self.steps:,}: the last "
                f"episodes average {self.report_['mean_return']}. Raise steps, or set goal=None.",
                ConvergenceWarning,
                stacklevel=2,
            )
        return self

    def partial_fit(self, env: Any) -> Self:
        """Go on learning, from a new episode. If it fails, what was learned before stays."""
        self._play(env)
        return self

    def _play(self, env: Any) -> None:
        steps, goal, resumed = count("steps", self.steps), self._goal(env), self.__sklearn_is_fitted__()
        units = 0 if self.hidden_units == 0 else count("hidden_units, unless it is 0,", self.hidden_units)
        done = self.report_["iterations"] if resumed else 0
        rng = np.random.default_rng([generator(self.random_state).integers(2**62), done])
        observation = _reset(env, int(rng.integers(2**31)))
        policy = (
            self._policy_for(env, observation)
            if resumed
            else Policy.blank(self._spaces(env, observation), units, rng)
        )
        rule, workspace = self._prepared(policy)
        with showing_progress(self.verbose), stage("Learning") as advance:
            uniforms = _uniforms(rng, steps, advance)
            returns, taken, reached = _episodes(
                env, observation, policy.spaces, rule, workspace, uniforms, steps, goal
            )
        self.policy_ = self._learned(policy, workspace)
        self.returns_ = np.r_[self.returns_ if resumed else [], returns]
        self.report_: dict[str, Any] = {
            "solver": rule.__name__.replace("_", "-"),
            "iterations": done + taken,
            "episodes": len(self.returns_),
            "mean_return": float(f"{self.returns_[-_RECENT:].mean():.6g}") if len(self.returns_) else None,
            "goal": goal,
            "stopped": "goal" if reached else "steps",
        }

    def _goal(self, env: Any) -> float | None:
        goal = (
            getattr(getattr(env, "spec", None), "reward_threshold", None) if is_auto(self.goal) else self.goal
        )
        return None if goal is None else number("goal", goal, -np.inf)

    def _policy_for(self, env: Any, observation: Any) -> Policy:
        if (spaces := self._spaces(env, observation)) != self.policy_.spaces:
            raise ValueError(
                f"This environment has {spaces}, but the agent learned on {self.policy_.spaces}."
            )
        return self.policy_

    def _responses(self, observations: ArrayLike, workspace: Workspace | None = None) -> Array:
        check_is_fitted(self)
        spaces = self.policy_.spaces
        rows = _rows(observations, spaces)
        out = np.empty((len(rows), spaces.actions + 1))
        if fault := rules.respond(*(workspace or self.policy_.workspace()), rows, out):
            raise ValueError(f"{_FAULTS[fault]}.")
        return out

    def predict_proba(self, observations: ArrayLike) -> Array:
        """The chance of each action, (observations, actions)."""
        return self._responses(observations)[:, :-1]

    def predict(self, observations: ArrayLike) -> Indices:
        """The likeliest action for each observation."""
        return self.predict_proba(observations).argmax(axis=1) + self.policy_.spaces.first_action

    def act(self, observation: Any) -> int:
        """The likeliest action for one observation, ready for `env.step`."""
        return int(self.predict([observation])[0])

    def evaluate(
        self, env: Any, episodes: int = 10, *, max_steps: int = 10_000, random_state: Any = 0
    ) -> Array:
        """The summed reward of each episode under the likeliest actions, cut off at `max_steps`."""
        check_is_fitted(self)
        returns, workspace = np.zeros(count("episodes", episodes)), self.policy_.workspace()
        observation = _reset(env, int(generator(random_state).integers(2**31)))
        first = self._policy_for(env, observation).spaces.first_action
        for episode in range(episodes):
            observation = _reset(env) if episode else observation
            for _ in range(count("max_steps", max_steps)):
                action = first + int(self._responses([observation], workspace)[0, :-1].argmax())
                observation, reward, terminated, truncated, _ = env.step(action)
                returns[episode] += reward
                if terminated or truncated:
                    break
        return returns


def _reset(env: Any, seed: int | None = None) -> Any:
    if not all(hasattr(env, name) for name in ("reset", "step", "action_space")):
        raise TypeError(
            "Give an environment with reset, step and action_space, such as gymnasium.make('CartPole-v1') or "
            f"sinapsa.reinforcement.Bandit; got {type(env).__name__}."
        )
    answer = env.reset() if seed is None else env.reset(seed=seed)
    if not isinstance(answer, tuple) or len(answer) != 2 or not isinstance(answer[1], dict):
        raise TypeError(f"env.reset must return (observation, info), as in Gymnasium; got {answer!r:.80}.")
    return answer[0]


def _rows(observations: Any, spaces: Spaces) -> Array:
    if spaces.ignored:
        return np.zeros((len(observations), 1))
    rows = np.array(observations, dtype=float, order="C")
    if rows.ndim == 0 or rows.shape[1:] not in (spaces.shape, (spaces.inputs,)):
        raise ValueError(
            f"Expected a batch of observations, each of shape {spaces.shape}; got the shape {rows.shape}. "
            "For one observation, use act."
        )
    return rows.reshape(len(rows), spaces.inputs) - spaces.first_state


def _uniforms(rng: np.random.Generator, steps: int, advance: Callable[[float], None]) -> Iterator[float]:
    for drawn in itertools.count(0, _BLOCK):
        advance(min(1.0, drawn / steps))
        yield from rng.random(_BLOCK).tolist()


def _episodes(
    env: Any,
    observation: Any,
    spaces: Spaces,
    rule: Any,
    workspace: Workspace,
    uniforms: Iterator[float],
    steps: int,
    goal: float | None,
) -> tuple[list[float], int, bool]:
    """Each finished episode's summed reward, the steps taken, and whether the goal was reached."""
    senses, brain, dials = workspace
    observed = senses[:, rules.OBSERVED].reshape(spaces.shape)  # a view
    first_state, first_action, watching = spaces.first_state, spaces.first_action, not spaces.ignored
    returns: list[float] = []
    event, reward, earned, taken, uniform = rules.STARTED, 0.0, 0.0, 0, 0.0
    while True:
        if watching:
            observed[...] = observation - first_state if first_state else observation
        if event < rules.TRUNCATED:
            uniform = next(uniforms)
        if (action := rule(senses, brain, dials, reward, event, uniform)) < 0:
            raise ValueError(
                f"{_FAULTS[action]}. Step {taken:,} gave {observation!r:.80} and the reward {reward}."
            )
        if event >= rules.TRUNCATED:
            returns.append(earned)
            if goal is not None and len(returns) >= _RECENT and sum(returns[-_RECENT:]) >= _RECENT * goal:
                return returns, taken, True
        if taken == steps:
            return returns, taken, False
        if event >= rules.TRUNCATED:
            observation, event, reward, earned = env.reset()[0], rules.STARTED, 0.0, 0.0
            continue
        observation, reward, terminated, truncated, _ = env.step(first_action + action)
        event = rules.TERMINATED if terminated else rules.TRUNCATED if truncated else rules.CONTINUED
        reward, taken = float(reward), taken + 1
        earned += reward
