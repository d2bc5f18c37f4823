"""Learning from rewards, in any environment with Gymnasium's interface."""

from sinapsa.reinforcement.bandit import Bandit

__all__ = ["Bandit"]
