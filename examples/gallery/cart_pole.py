"""Balance Gymnasium's cart-pole by trial and error, with an actor and a critic."""

import gymnasium
import numpy as np
from matplotlib.figure import Figure

from sinapsa import ActorCritic


def main(picture: str, small: bool = False):
    env = gymnasium.make("CartPole-v1")
    steps, seeds = (10_000, 2) if small else (30_000, 5)
    agents = [ActorCritic(steps=steps, goal=None, random_state=seed).fit(env) for seed in range(seeds)]
    balanced = [float(agent.evaluate(env, 2 if small else 10).mean()) for agent in agents]
    print(f"Steps balanced, of at most 500, by each of {seeds} agents: {balanced}")

    figure = Figure(figsize=(8, 3.4), layout="constrained")
    learning, policy = figure.subplots(1, 2)
    for agent in agents:
        learning.plot(agent.returns_, linewidth=1)
    learning.set(title=f"{seeds} agents learning", xlabel="Episode", ylabel="Steps balanced")
    angle, spin = np.meshgrid(np.linspace(-0.1, 0.1, 60), np.linspace(-0.8, 0.8, 60))
    states = np.column_stack([np.zeros((angle.size, 2)), angle.ravel(), spin.ravel()])
    right = agents[0].predict_proba(states)[:, 1].reshape(angle.shape)
    shades = policy.contourf(np.degrees(angle), np.degrees(spin), right, np.linspace(0, 1, 11), cmap="RdBu")
    figure.colorbar(shades, label="Chance of pushing right")
    policy.set(title="One policy, cart at rest", xlabel="Angle, °", ylabel="Spin, °/s")
    figure.savefig(picture, dpi=90)
    return {"balanced": balanced}


if __name__ == "__main__":
    main("cart_pole.png")
