"""From examples in the user's units to a trained network."""

from copy import deepcopy
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from sinapsa.compute.arrays import Array
from sinapsa.compute.memory import require_memory
from sinapsa.compute.progress import stage
from sinapsa.compute.threads import parallel_map
from sinapsa.optimize import LevenbergMarquardt, Outcome, Rule, Stopping, minimize, rule_named
from sinapsa.optimize.problem import Memory
from sinapsa.perceptrons.activations import Activation
from sinapsa.perceptrons.committee import MEMBER_ACTIVATION, committee_size, side_by_side
from sinapsa.perceptrons.errors import Loss
from sinapsa.perceptrons.layout import Layout
from sinapsa.perceptrons.network import Network
from sinapsa.perceptrons.objective import Examples, Objective
from sinapsa.perceptrons.recipe import Recipe
from sinapsa.perceptrons.rows import merged, split
from sinapsa.perceptrons.scaling import Encoding, target_scale

_FAINT = 1e-3


@dataclass(frozen=True)
class Training:
    network: Network
    rule: Rule
    outcome: Outcome
    alpha: float
    validation: Examples | None = None
    members: int = 1


def train(
    recipe: Recipe,
    examples: Examples,
    validation: Examples | None,
    output: Activation,
    scale_targets: bool,
    rng: np.random.Generator,
) -> Training:
    """Train `recipe.n_init` networks, and keep the best; or a committee, if that is left to us."""
    # Online and mini-batch rules that the user names see the rows as given.
    if recipe.solver == "auto" or recipe.early_stopping is True or not _in_batches(recipe):
        examples = merged(examples)
    network = untrained(recipe, examples, output, scale_targets, rng, streaming=False)
    rule = recipe.rule(network.layout, len(examples), streaming=False)
    if validation is None and recipe.holds_out(rule, len(examples)):
        examples, validation = (examples[rows] for rows in split(examples, recipe.validation_fraction, rng))
    scaled = _scaled(network, examples)
    judge = None
    if validation is not None:
        # The yardstick stays fixed while the training error anneals.
        plain = Loss("entropic" if recipe.error.name == "entropic" else "squared")
        judge = Objective(network.layout, _scaled(network, validation), plain).error

    total = float(examples.importance.sum())

    def attempt(start: Network, rng: np.random.Generator, alpha: float = recipe.alpha) -> Training:
        problem = Objective(start.layout, scaled, recipe.error, alpha / total)
        outcome = minimize(problem, start.weights, rule, recipe.stopping, validation=judge, seed=rng)
        return Training(
            replace(start, weights=outcome.weights), rule, outcome, problem.decay * total, validation
        )

    def afresh(like: Network, rng: np.random.Generator) -> Training:
        return attempt(replace(like, weights=_start(recipe, like, examples, rng)), rng)

    attempts = [attempt(network, rng), *(afresh(network, rng) for _ in range(recipe.n_init - 1))]
    best = min(attempts, key=lambda training: training.outcome.merit)
    if recipe.solver == "auto" and rule.name == "bayesian" and _gave_up(best, scaled, recipe.error):
        # With no trend to start on, as in a quick wave, the decay can win before any feature is learned.
        problem = Objective(network.layout, scaled, recipe.error, _FAINT / total)
        warm = minimize(problem, network.layout.random_weights(rng), LevenbergMarquardt(), Stopping(200))
        second = attempt(replace(network, weights=warm.weights), rng, _FAINT)
        if second.outcome.merit < best.outcome.merit:
            return second
    if not recipe.is_automatic or rule.name != "bayesian" or validation is not None:
        return best
    if not (size := committee_size(network.layout, len(examples), best.outcome)):
        return best
    if recipe.activation == "auto":
        *hidden, output = network.layout.activations
        network = replace(
            network, layout=Layout(network.layout.sizes, (*[MEMBER_ACTIVATION] * len(hidden), output))
        )
    with stage(f"Training a committee of {size}"):
        members = parallel_map(partial(afresh, network), rng.spawn(size))
    longest = max(members, key=lambda member: len(member.outcome.errors))
    return replace(longest, network=side_by_side([member.network for member in members]), members=size)


def train_further(
    recipe: Recipe, network: Network, examples: Examples, memory: Memory, rng: np.random.Generator
) -> Training:
    """One more iteration. Neither the network nor `memory` is changed, so divergence loses nothing."""
    if recipe.error.anneals:
        raise ValueError("Annealing follows max_iter, so it needs fit, not partial_fit.")
    rule = recipe.rule(network.layout, len(examples), streaming=True)
    decay = recipe.alpha / examples.importance.sum()
    problem = Objective(network.layout, _scaled(network, examples), recipe.error, decay)
    outcome = minimize(problem, network.weights, rule, Stopping(1), memory=deepcopy(memory), seed=rng)
    outcome.stopped = "partial_fit"
    return Training(replace(network, weights=outcome.weights), rule, outcome, recipe.alpha)


def untrained(
    recipe: Recipe,
    examples: Examples,
    output: Activation,
    scale_targets: bool,
    rng: np.random.Generator,
    streaming: bool,
) -> Network:
    encoding = Encoding.suited_to(
        examples.inputs, examples.importance, recipe.first_activation(), recipe.scale
    )
    outputs = examples.targets.shape[1]
    layout = recipe.layout(len(examples), encoding.width, outputs, output, streaming)
    needed = 16.0 * len(examples) * encoding.width + 64.0 * layout.weight_count
    require_memory(needed, f"Training {layout.weight_count:,} weights", "Use fewer units, or partial_fit.")
    level, size = np.zeros(outputs), np.ones(outputs)
    if scale_targets and recipe.scale:
        level, size = target_scale(examples.targets, examples.importance, output)
    network = Network(layout, np.zeros(layout.weight_count), encoding, level, size)
    return replace(network, weights=_start(recipe, network, None if streaming else examples, rng))


def _start(recipe: Recipe, network: Network, examples: Examples | None, rng: np.random.Generator) -> Array:
    weights = recipe.start(network.layout, np.inf if examples is None else len(examples), rng)
    if recipe.init is None and recipe.scale and examples is not None:
        # Nothing would ever train away the weights from a constant input, or to a constant target.
        matrices = network.layout.matrices(weights)
        matrices[0][np.flatnonzero((examples.inputs == examples.inputs[0]).all(axis=0))] = 0.0
        matrices[-1][:, (examples.targets == network.level).all(axis=0)] = 0.0
    return weights


def _gave_up(training: Training, scaled: Examples, loss: Loss) -> bool:
    """Whether the network is hardly better than one with no weights at all."""
    layout = training.network.layout
    return training.outcome.errors[-1] > 0.8 * Objective(layout, scaled, loss).error(
        np.zeros(layout.weight_count)
    )


def _in_batches(recipe: Recipe) -> bool:
    return hasattr(rule_named(recipe.solver), "batch_size")


def _scaled(network: Network, examples: Examples) -> Examples:
    targets = (examples.targets - network.level) / network.size
    limits = network.layout.activations[-1].limits
    # No output can pass its limits, and the entropic error has no meaning beyond them.
    return Examples(
        network.encoding(examples.inputs), targets.clip(*limits) if limits else targets, examples.importance
    )
