"""Levenberg-Marquardt, plain and with Bayesian regularization."""

import math
from contextlib import nullcontext
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from sinapsa.compute.arrays import Array
from sinapsa.compute.memory import require_memory
from sinapsa.compute.threads import serial_blas
from sinapsa.optimize.curvature import SMALL_ORDER, Curvature, system_order
from sinapsa.optimize.problem import Memory, Problem, Rule, Watcher, check_number

# As fractions of the largest curvature: the shifts that hide the rounding of float32 and of float64.
_HIDES_SINGLE, _HIDES_DOUBLE = 3e-6, 1e-15
_HOPELESS_DAMPING = 1e12
_WORTH_SINGLE = 100
_FIRST_DECAY = 0.1


@dataclass(frozen=True)
class LevenbergMarquardt(Rule):
    """dw = -(H + mu I)^-1 g, with H the Gauss-Newton curvature. mu starts at `damping`, and falls or rises
    as H predicts the gain well or badly (Nielsen's rule).

    With n residuals and p weights, an iteration costs n p min(n, p) and holds p min(n, p) numbers. Up to a
    few thousand weights it is by far the quickest way to a small error.
    """

    damping: float = 0.1

    max_iter: ClassVar[int] = 1000
    tol: ClassVar[float] = 1e-3
    patience: ClassVar[int] = 10
    incremental: ClassVar[bool] = False

    def __post_init__(self) -> None:
        check_number("damping", self.damping)

    @property
    def name(self) -> str:
        return "lm"

    def run(
        self, problem: Problem, weights: Array, memory: Memory, rng: np.random.Generator, watch: Watcher
    ) -> None:
        order = system_order(problem, len(weights))
        job = f"Levenberg-Marquardt on {len(weights):,} weights"
        require_memory(24.0 * order * len(weights), job, "Use solver='adam' or 'lbfgs', or fewer units.")
        memory.update(damping=self.damping, error=problem.error(weights), largest=math.inf)
        with serial_blas() if order <= SMALL_ORDER else nullcontext():
            super().run(problem, weights, memory, rng, watch)

    def _least_shift(self, problem: Problem, memory: Memory) -> float:
        return memory["damping"] + problem.decay

    def _regularize(self, problem: Problem, weights: Array, curvature: Curvature, memory: Memory) -> None:
        """The decay stays as given."""

    def step(
        self, problem: Problem, weights: Array, memory: Memory, rng: np.random.Generator
    ) -> float | None:
        single = self._least_shift(problem, memory) > _HIDES_SINGLE * memory["largest"]
        curvature = Curvature(problem, weights, single and len(weights) >= _WORTH_SINGLE)
        memory["largest"] = curvature.largest
        self._regularize(problem, weights, curvature, memory)
        loss, pull = memory["error"] + problem.penalty(weights), problem.decay * weights
        damping, growth = max(memory["damping"], _HIDES_DOUBLE * curvature.largest), 2.0
        while damping < _HOPELESS_DAMPING * (1 + curvature.largest):
            move = curvature.step(damping + problem.decay, pull)
            if move is not None:
                trial = weights + move
                error = problem.error(trial)
                gain = loss - error - problem.penalty(trial)
                promised = 0.5 * float(move @ (damping * move - curvature.gradient - pull))
                if gain > 0 and promised > 0:
                    weights[:] = trial
                    damping *= max(1 / 3, 1 - (2 * min(gain / promised, 1) - 1) ** 3)
                    memory.update(damping=damping, error=error)
                    return error + problem.penalty(weights)
            damping, growth = damping * growth, 2 * growth
        return None


@dataclass(frozen=True)
class BayesianRegularization(LevenbergMarquardt):
    """Levenberg-Marquardt that sets the weight decay by MacKay's evidence, and so needs no validation set.

    Over the eigenvalues h of H, gamma = sum h / (h + decay) counts the weights that the data determine.
    The prior's precision is gamma / |w|^2, and the noise's variance is the sum of squares over n - gamma.
    Progress is judged by the evidence.
    """

    tol: ClassVar[float] = 3e-3
    patience: ClassVar[int] = 20

    @property
    def name(self) -> str:
        return "bayesian"

    def _least_shift(self, problem: Problem, memory: Memory) -> float:
        return problem.decay

    def _regularize(self, problem: Problem, weights: Array, curvature: Curvature, memory: Memory) -> None:
        decay = problem.decay or _FIRST_DECAY / problem.rows
        while (found := curvature.complexity(decay)) is None and decay < _HOPELESS_DAMPING:
            decay *= 10
        problem.decay = decay
        if found is None:
            return
        count = problem.rows * problem.residuals_per_row
        effective, log_volume = min(max(found[0], 0.0), count), found[1]
        error, square = memory["error"], float(weights @ weights)
        loss = error + problem.penalty(weights)
        # Both merits fall as the evidence rises, and are in the units of the loss.
        if problem.is_likelihood:
            variance, merit = 1.0, loss + log_volume / (2 * problem.rows)
        else:
            variance = 2 * error * problem.rows / max(count - effective, 1e-3)
            merit = loss * math.exp(log_volume / count)
        memory.update(effective_parameters=effective, merit=merit)
        wanted = variance * effective / (problem.rows * square) if square else decay
        # Far from a minimum the misfit passes for noise, and a sudden decay would smother the network.
        problem.decay = max(min(wanted, 2 * decay), decay / 4, 1e3 * _HIDES_DOUBLE * curvature.largest)
