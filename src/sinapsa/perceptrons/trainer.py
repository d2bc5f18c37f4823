"""The ways to train on one set of rows: a start, restarts, a committee, and a second try."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from sinapsa.compute.arrays import Array
from sinapsa.compute.progress import stage
from sinapsa.compute.threads import parallel_map
from sinapsa.optimize import LevenbergMarquardt, Outcome, Rule, Stopping, minimize
from sinapsa.perceptrons.committee import MEMBER_ACTIVATION, committee_size, side_by_side
from sinapsa.perceptrons.errors import Loss
from sinapsa.perceptrons.layout import Layout
from sinapsa.perceptrons.network import Network
from sinapsa.perceptrons.objective import Examples, Objective
from sinapsa.perceptrons.pattern import are_related, learned_little, misses_pattern
from sinapsa.perceptrons.recipe import Recipe
from sinapsa.perceptrons.rows import observations_per_row

_FAINT, _LIGHT = 1e-3, 3e-2
_FOLDS, _ENOUGH_TO_JUDGE = 5, 30


@dataclass(frozen=True)
class Training:
    network: Network
    rule: Rule
    outcome: Outcome
    alpha: float
    validation: Examples | None = None
    members: int = 1


@dataclass(frozen=True)
class Trainer:
    recipe: Recipe
    rule: Rule
    examples: Examples
    scaled: Examples
    validation: Examples | None
    scaled_validation: Examples | None

    def problem(self, layout: Layout, alpha: float = 0.0) -> Objective:
        return Objective(layout, self.scaled, self.recipe.error, alpha / self.scaled.importance.sum())

    def attempt(self, start: Network, rng: np.random.Generator, alpha: float) -> Training:
        problem, judge = self.problem(start.layout, alpha), None
        if self.rule.name == "bayesian":
            problem.observations_per_row = observations_per_row(self.scaled)
        if self.scaled_validation is not None:
            # The yardstick stays fixed while the training error anneals.
            plain = Loss("entropic" if self.recipe.error.name == "entropic" else "squared")
            judge = Objective(start.layout, self.scaled_validation, plain).error
        outcome = minimize(
            problem, start.weights, self.rule, self.recipe.stopping, validation=judge, seed=rng
        )
        alpha = problem.decay * float(self.scaled.importance.sum())
        return Training(replace(start, weights=outcome.weights), self.rule, outcome, alpha, self.validation)

    def afresh(self, like: Network, rng: np.random.Generator) -> Training:
        start = replace(like, weights=starting_weights(self.recipe, like, self.examples, rng))
        return self.attempt(start, rng, self.recipe.alpha)

    def warmed(self, like: Network, alpha: float, rng: np.random.Generator) -> Network:
        """A start whose features were learned under a fixed decay."""
        start = _without_constants(like.layout.random_weights(rng), self.recipe, like, self.examples)
        warm = minimize(self.problem(like.layout, alpha), start, LevenbergMarquardt(), Stopping(200))
        return replace(like, weights=warm.weights)

    def best(self, network: Network, rng: np.random.Generator) -> Training:
        usual = self.usual(network, rng)
        if (
            self.recipe.solver != "auto"
            or self.rule.name != "bayesian"
            or usual.outcome.stopped == "max_iter"
        ):
            return usual
        if (constant := self.constant_for_noise(usual, network, rng)) is not None:
            usual = constant
        if not misses_pattern(self.problem(usual.network.layout), usual.network.weights):
            return usual
        second = self.insistent(network, rng)
        if self.validation is not None:
            return min(usual, second, key=_merit)
        return (
            usual if learned_little(self.problem(second.network.layout), second.network.weights) else second
        )

    def usual(self, network: Network, rng: np.random.Generator) -> Training:
        recipe, first = self.recipe, self.attempt(network, rng, self.recipe.alpha)
        best = min([first, *(self.afresh(network, rng) for _ in range(recipe.n_init - 1))], key=_merit)
        if recipe.solver == "auto" and self.rule.name == "bayesian" and self._gave_up(best):
            # With no trend to start on, as in a quick wave, the decay can win before any feature is learned.
            second = self.attempt(self.warmed(network, _FAINT, rng), rng, _FAINT)
            if _merit(second) < _merit(best):
                return second
        if recipe.activation == "auto":
            *hidden, output = network.layout.activations
            layout = Layout(network.layout.sizes, (*[MEMBER_ACTIVATION] * len(hidden), output))
            network = replace(network, layout=layout)
        return self._committee(best, partial(self.afresh, network), rng)

    def constant_for_noise(self, usual: Training, like: Network, rng: np.random.Generator) -> Training | None:
        """The evidence has local peaks at which a network learns noise by heart. If a constant has more
        evidence, and networks predict nothing about rows that they have not seen, give the constant."""
        recipe, rows, layout = self.recipe, len(self.scaled), like.layout
        left_to_us = recipe.is_automatic and recipe.activation == "auto" and self.validation is None
        if not left_to_us or rows < _ENOUGH_TO_JUDGE or usual.members == 1:
            return None
        if observations_per_row(self.scaled) > 1:  # a fold would take away one answer's every trial
            return None
        biases = Layout((1, layout.sizes[-1]), layout.activations[-1:])
        blind = Objective(
            biases, replace(self.scaled, inputs=np.zeros((rows, 1))), recipe.error, _FAINT / rows
        )
        level = minimize(blind, np.zeros(biases.weight_count), LevenbergMarquardt())
        if _merit(usual) < level.loss:
            return None
        folds, unseen = rng.permutation(rows) % _FOLDS, np.empty_like(self.scaled.targets)
        for fold in range(_FOLDS):
            rest = replace(self, scaled=self.scaled[np.flatnonzero(folds != fold)])
            weights = rest.afresh(like, rng).network.weights
            unseen[folds == fold] = self.problem(layout).outputs(weights)[folds == fold]
        if are_related(unseen, self.scaled.targets, self.scaled.importance):
            return None
        weights = np.zeros(layout.weight_count)
        layout.matrices(weights)[-1][-1] = biases.matrices(level.weights)[0][-1]
        return self.attempt(replace(like, weights=weights), rng, _FAINT)

    def insistent(self, network: Network, rng: np.random.Generator) -> Training:
        """For a pattern that is known to be there: its evidence can be lower than a constant's."""
        layout = self.recipe.roomier(network.layout, len(self.examples))
        like = replace(network, layout=layout, weights=np.zeros(layout.weight_count))
        alpha = _LIGHT * float(self.scaled.importance.mean())

        def member(rng: np.random.Generator) -> Training:
            start = self.warmed(like, alpha, rng)
            training = self.attempt(start, rng, alpha)
            if learned_little(self.problem(layout), training.network.weights):
                return replace(self, rule=LevenbergMarquardt()).attempt(start, rng, alpha)
            return training

        best = min((member(rng) for _ in range(max(2, self.recipe.n_init))), key=_merit)
        return self._committee(best, member, rng)

    def _committee(
        self, trial: Training, member: Callable[[np.random.Generator], Training], rng: np.random.Generator
    ) -> Training:
        if not self.recipe.is_automatic or self.rule.name != "bayesian" or self.validation is not None:
            return trial
        if not (size := committee_size(trial.network.layout, len(self.examples), trial.outcome)):
            return trial
        with stage(f"Training a committee of {size}"):
            members = parallel_map(member, rng.spawn(size))
        longest = max(members, key=lambda training: len(training.outcome.errors))
        return replace(longest, network=side_by_side([each.network for each in members]), members=size)

    def _gave_up(self, training: Training) -> bool:
        """Whether the network is hardly better than one with no weights at all."""
        layout = training.network.layout
        return training.outcome.errors[-1] > 0.8 * self.problem(layout).error(np.zeros(layout.weight_count))


def _merit(training: Training) -> float:
    return training.outcome.merit


def starting_weights(
    recipe: Recipe, network: Network, examples: Examples | None, rng: np.random.Generator
) -> Array:
    weights = recipe.start(network.layout, np.inf if examples is None else len(examples), rng)
    if recipe.init is not None or examples is None:
        return weights
    return _without_constants(weights, recipe, network, examples)


def _without_constants(weights: Array, recipe: Recipe, network: Network, examples: Examples) -> Array:
    if recipe.scale:
        # Nothing would ever train away the weights from a constant input, or to a constant target.
        matrices = network.layout.matrices(weights)
        matrices[0][np.flatnonzero((examples.inputs == examples.inputs[0]).all(axis=0))] = 0.0
        matrices[-1][:, (examples.targets == network.level).all(axis=0)] = 0.0
    return weights
