import json
import pickle
import runpy
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import gymnasium
import numpy as np
import pytest
from gymnasium.spaces import Discrete
from gymnasium.wrappers import TransformObservation, TransformReward
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_iris, make_moons
from sklearn.exceptions import ConvergenceWarning, NotFittedError

import sinapsa
from sinapsa import ActorCritic, RewardPenalty
from sinapsa.reinforcement import Bandit


class Script:
    """Gives these answers in turn, whatever is done, and records the actions."""

    def __init__(self, *answers, first=0, states=3):
        self.answers, self.first, self.actions = answers, first, []
        self.action_space, self.observation_space = SimpleNamespace(n=3), states and SimpleNamespace(n=states)

    def reset(self, seed=None):
        return self.first, {}

    def step(self, action):
        self.actions.append(action)
        return *self.answers[(len(self.actions) - 1) % len(self.answers)], {}


@pytest.mark.parametrize("chances", [[0.7, 0.8], [0.1, 0.2, 0.15], np.linspace(0.9, 0.1, 10)], ids=len)
def test_finds_the_best_arm(chances):
    found = [RewardPenalty(random_state=seed).fit(Bandit(chances)).act(0) for seed in range(4)]
    assert found == [np.argmax(chances)] * 4


def test_the_symmetric_rule_picks_in_inverse_proportion_to_failures():
    agent = RewardPenalty(penalty=1, rate=0.001).fit(Bandit([0.8, 0.4]))
    assert_allclose(agent.predict_proba([0]), [[0.75, 0.25]], atol=0.04)


@pytest.mark.parametrize("associative", [False, True])
def test_reward_penalty_follows_its_formula(associative):
    rewards = [3.0, -1.0, 0.0, 2.0, -1.0]
    env = Script(*[(0, reward, False, False) for reward in rewards])
    agent = RewardPenalty(associative, rate=0.3, penalty=0.5, reward_range=(-1, 3), steps=5).fit(env)
    p, sums = np.full(3, 1 / 3), np.zeros(3)
    for chosen, r in zip(np.eye(3)[env.actions], (np.array(rewards) + 1) / 4, strict=True):
        pull = 0.3 * (r * (chosen - p) + 0.5 * (1 - r) * ((1 - chosen) / 2 - p))
        sums += pull
        p = np.exp(sums) / np.exp(sums).sum() if associative else p + pull
    assert_allclose(agent.predict_proba([0])[0], p)


def test_only_the_associative_rule_learns_an_action_for_each_stimulus():
    for (X, y), units in (load_iris(return_X_y=True), 0), (make_moons(200, noise=0.1, random_state=0), 50):
        env = Bandit(0.2 + 0.6 * np.eye(y.max() + 1)[y], stimuli=X)
        assert np.mean(RewardPenalty(hidden_units=units).fit(env).predict(X) == y) > 0.94
    assert np.mean(RewardPenalty(False, steps=2000).fit(env).predict(X) == y) == 0.5


def test_the_actor_and_the_critic_follow_their_formula():
    answers = [
        (1, 1.0, False, False),
        (2, -2.0, False, True),
        (2, 0.5, False, False),
        (1, 3.0, True, True),
    ] * 3
    env = Script(*answers)
    agent = ActorCritic(rate=0.2, critic_rate=0.3, discount=0.9, trace_decay=0.5, steps=12).fit(env)
    (weights, traces), state, errors = np.zeros((2, 4, 3)), 0, []
    for action, (new, reward, terminated, truncated) in zip(env.actions, answers, strict=True):
        traces *= 0.9 * 0.5
        traces[:, state] += np.r_[
            np.eye(3)[action] - np.exp(weights[:3, state]) / np.exp(weights[:3, state]).sum(), 1
        ]
        errors.append(reward + 0.9 * weights[3, new] * (not terminated) - weights[3, state])
        weights[:3] += 0.2 * errors[-1] / np.sqrt(np.mean(np.square(errors))) * traces[:3]
        weights[3] += 0.3 * errors[-1] * traces[3]
        state, traces = (0, 0 * traces) if terminated or truncated else (new, traces)
    assert_allclose(agent.policy_.weights, weights, atol=1e-12)
    assert agent.returns_.tolist() == [-1.0, 3.5] * 3


@pytest.mark.parametrize(("terminated", "value"), [(True, 1), (False, 10)])
@pytest.mark.parametrize("state", [0, np.ones(2)], ids=["numbered", "vector"])
def test_a_truncated_episode_has_a_future_and_a_terminated_one_has_none(state, terminated, value):
    env = Script((state, 1.0, terminated, not terminated), first=state, states=0 if np.ndim(state) else 1)
    assert ActorCritic(discount=0.9, steps=3000).fit(env).value([state]) == pytest.approx([value], rel=1e-3)


def test_balances_the_cart_pole_on_most_seeds():
    env = gymnasium.make("CartPole-v1")
    agents = [ActorCritic(steps=20_000, goal=None, random_state=seed).fit(env) for seed in range(5)]
    assert sum(agent.evaluate(env, 2).mean() >= 475 for agent in agents) >= 3
    assert all(agent.returns_[:5].mean() < 100 for agent in agents)


def test_stops_at_the_environments_goal_or_warns():
    lake = gymnasium.make("FrozenLake-v1", is_slippery=False)
    agent = ActorCritic().fit(lake)
    assert (agent.report_["stopped"], agent.report_["goal"], agent.evaluate(lake).min()) == ("goal", 0.7, 1)
    with pytest.warns(ConvergenceWarning, match="goal of 0.7 was not reached"):
        ActorCritic(steps=50).fit(lake)


def test_units_of_rewards_and_observations_do_not_matter():
    env = gymnasium.make("CartPole-v1")
    other = TransformObservation(TransformReward(env, lambda r: r / 1024), lambda x: 64.0 * x, None)
    plain, scaled = (ActorCritic(steps=1500, goal=None).fit(which) for which in (env, other))
    assert_array_equal(plain.returns_, 1024 * scaled.returns_)


def test_numbering_may_start_anywhere():
    env = Script((-1, 1.0, True, False), first=-2)
    env.action_space, env.observation_space = Discrete(2, start=5), Discrete(2, start=-2)
    agent = ActorCritic(steps=200).fit(env)
    assert {*env.actions, agent.act(-1)} == {5, 6}
    assert_allclose(agent.value([-2, -1]), [1, 0], atol=1e-3)


@pytest.mark.parametrize("agent", [ActorCritic(10), RewardPenalty(), RewardPenalty(False)], ids=repr)
def test_copies_answer_and_go_on_learning_alike(agent, tmp_path):
    stimuli = np.array([[0.0, 1.0], [2.0, 0.0]])
    env = Bandit([[0.9, 0.1], [0.4, 0.6]], stimuli)
    before = agent.set_params(steps=300).fit(env).predict_proba(stimuli)
    sinapsa.save(agent, tmp_path / "agent.npz")
    copies = sinapsa.load(tmp_path / "agent.npz"), pickle.loads(pickle.dumps(agent))
    after = agent.partial_fit(env).predict_proba(stimuli)
    assert after[0, 0] > before[0, 0] > 0.5
    for copy in copies:
        assert_array_equal(copy.predict_proba(stimuli), before)
        assert_array_equal(copy.partial_fit(env).predict_proba(stimuli), after)
    assert json.loads(json.dumps(agent.report_))["iterations"] == len(agent.returns_) == 600
    with pytest.raises(ValueError, match="weights must be"):
        replace(agent.policy_, weights=agent.policy_.weights[1:])


@pytest.mark.parametrize(
    ("agent", "env", "message"),
    [
        (ActorCritic(), gymnasium.make("Pendulum-v1"), "numbered choices"),
        (ActorCritic(), "CartPole-v1", "Give an environment"),
        (ActorCritic(), SimpleNamespace(reset=lambda seed: 0, step=0, action_space=0), "observation, info"),
        (ActorCritic(), Script(first={"x": 1}, states=0), "array of numbers"),
        (ActorCritic(), Script((7, 0.0, False, False)), "not one of the numbered states. Step 1 gave 7"),
        (ActorCritic(), Script((0, np.nan, False, False)), "must be finite"),
        (ActorCritic(), Script(([np.inf], 0.0, False, False), first=[0.0], states=0), "must be finite"),
        (ActorCritic(), Script(states=10**9), "the limit is 1,000,000"),
        (ActorCritic(critic_rate=50), Script((0, 1.0, True, False)), "diverged"),
        (ActorCritic(discount=2), Script(), "discount must"),
        (ActorCritic(steps=0), Script(), "steps must"),
        (RewardPenalty(), Script((0, -1.0, True, False)), "outside reward_range"),
        (RewardPenalty(False), Script((0, 2.0, True, False)), "outside reward_range"),
        (RewardPenalty(False, rate=2), Script(), "rate must"),
        (RewardPenalty(reward_range=(1, 0)), Script(), "must rise"),
        (RewardPenalty("yes"), Script(), "associative must"),
    ],
)
def test_bad_input_names_its_cause(agent, env, message):
    with pytest.raises((ValueError, TypeError), match=message):
        agent.fit(env)
    with pytest.raises(NotFittedError):
        agent.act(0)


def test_bad_queries_and_endless_episodes():
    env = Script(([1.0, 2.0], 1.0, False, False), first=[0.0, 0.0], states=0)
    agent = ActorCritic(steps=10).fit(env)
    assert (agent.report_["mean_return"], agent.evaluate(env, 1, max_steps=7).tolist()) == (None, [7])
    with pytest.raises(ValueError, match="use act"):
        agent.predict([1.0, 2.0])
    with pytest.raises(ValueError, match="must be finite"):
        agent.act([1.0, np.nan])
    with pytest.raises(ValueError, match="the agent learned on"):
        agent.partial_fit(Bandit([0.5, 0.5]))
    with pytest.raises(ValueError, match="probabilities"):
        Bandit([0.5, 2])


def test_gallery(tmp_path):
    script = runpy.run_path(Path(__file__).parents[2] / "examples" / "gallery" / "cart_pole.py")
    assert min(script["main"](str(tmp_path / "pole.png"), small=True)["balanced"]) > 200
    assert (tmp_path / "pole.png").read_bytes().startswith(b"\x89PNG")
