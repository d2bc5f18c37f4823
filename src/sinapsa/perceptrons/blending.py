"""Mixing a network with a linear model and a constant, which few or noisy rows determine far better."""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from sinapsa.compute.arrays import Array
from sinapsa.compute.progress import stage
from sinapsa.compute.threads import parallel_map, serial_blas
from sinapsa.estimators.activations import Activation
from sinapsa.estimators.folds import deal_folds, splits
from sinapsa.estimators.rows import Examples, observations_per_row
from sinapsa.optimize import LevenbergMarquardt, minimize
from sinapsa.perceptrons import committee
from sinapsa.perceptrons.errors import SOFTMAX, Loss
from sinapsa.perceptrons.layout import Layout
from sinapsa.perceptrons.network import Network
from sinapsa.perceptrons.objective import Objective
from sinapsa.perceptrons.trainer import Trainer, Training, averaged

PARTS = ("constant", "linear", "network")
# In tenths. Of equal mixtures the first wins, which is the simplest.
_MIXTURES = np.array([(10 - some - more, some, more) for more in range(11) for some in range(11 - more)]) / 10
_FAINT = 1e-3
# A network needs no blending if the log odds favour it by this much; if exact or in few rows, by anything.
_DECISIVE, _FEW_ROWS = 20.0, 30
_REPEATED = 0.05
_ENOUGH_HELD_OUT = 500
_MOST_LINEAR_WORK = 5e9


def blended(trainer: Trainer, usual: Training, like: Network, rng: np.random.Generator) -> Training:
    """Where the network may have learned noise, unseen rows decide how much of each part to take."""
    recipe, held = trainer.recipe, trainer.scaled_validation
    left_to_us = recipe.is_automatic and recipe.activation == "auto" and recipe.error.is_plain
    if not left_to_us or usual.outcome.stopped == "max_iter":
        return usual
    if trainer.rule.name == "bayesian" and held is None:
        return _by_folds(trainer, usual, like, rng)
    if trainer.rule.name == "adam" and held is not None:
        return _by_validation(trainer, usual, held, rng)
    return usual


def _by_folds(trainer: Trainer, usual: Training, like: Network, rng: np.random.Generator) -> Training:
    """The evidence has local peaks where a network learns noise by heart, so check it on unseen rows."""
    examples, outcome = trainer.scaled, usual.outcome
    exact = committee.is_exact(outcome)
    roomy = outcome.memory.get("effective_parameters", 0) >= len(examples) / 2
    if exact and not roomy:
        return usual
    linear = trainer.linear(like, rng)
    decisive = 0.0 if exact or len(examples) < _FEW_ROWS else _DECISIVE
    problem = trainer.problem(like.layout)
    odds = -math.inf if roomy and _repeats_outputs(problem) else _log_odds(problem, usual.merit, linear.merit)
    if odds > decisive or not _can_be_cross_validated(examples):
        return usual
    like = committee.with_member_units(like)
    several = usual
    if usual.members == 1:
        size = committee.affordable_size(like.layout, len(examples), outcome)
        several = averaged(partial(trainer.afresh, like), size, len(examples), rng)
    folds = splits(deal_folds(order=rng.permutation(len(examples))), _ENOUGH_HELD_OUT)
    streams = rng.spawn(len(folds))

    def unseen_sums(fold: int) -> Array:
        (rest, tested), own = (replace(trainer, scaled=examples[rows]) for rows in folds[fold]), streams[fold]
        members = [rest.afresh(like, own).network for _ in range(min(2, several.members))]
        return tested.sums(rest.linear(like, own).network, *members)

    with stage("Cross-validating"), serial_blas():
        threaded = len(examples) >= committee.LEAST_ROWS_FOR_THREADS
        sums = np.concatenate(parallel_map(unseen_sums, range(len(folds)), threaded))
    held = examples[np.concatenate([rows for _, rows in folds])]
    if (held.importance % 1 == 0).all() and np.median(held.importance) == 1:
        # Where some rows come twice, so will some queries, and those meet a model that has seen their twin.
        seen = replace(trainer, scaled=held).sums(linear.network, *[several.network] * (sums.shape[1] - 1))
        sums = np.where(held.importance[:, None, None] > 1, seen, sums)
    mixed = _mixed(trainer, several, linear.network, sums, held)
    return usual if mixed.shares is None and exact and odds == -math.inf else mixed


def _by_validation(trainer: Trainer, usual: Training, held: Examples, rng: np.random.Generator) -> Training:
    """If the best epoch came early, the network began to learn the noise before it had learned the trend."""
    network, outcome = usual.network, usual.outcome
    inputs, *_, outputs = network.layout.sizes
    work = Layout((inputs, outputs), network.layout.activations[-1:]).marquardt_work(len(trainer.scaled))
    if outcome.best_iteration > len(outcome.errors) / 2 or work > _MOST_LINEAR_WORK:
        return usual
    linear = trainer.linear(network, rng).network
    return _mixed(trainer, usual, linear, replace(trainer, scaled=held).sums(linear, network), held)


def _mixed(trainer: Trainer, usual: Training, linear: Network, sums: Array, held: Examples) -> Training:
    """One network that gives the best mixture. `sums` are the linear model's, then members', on `held`."""
    output, loss = linear.layout.activations[-1], trainer.recipe.error
    constant = _constant_sums(trainer.scaled, output, loss)
    shares = _best_shares(np.insert(sums, 0, constant, axis=1), held, output, loss, usual.members)
    if (shares[2] == 1).all():
        return usual
    member = committee.linear_member(linear.layout.matrices(linear.weights)[0], usual.network)
    mixed = committee.side_by_side([member, usual.network], shares[1:])
    mixed.layout.matrices(mixed.weights)[-1][-1] += shares[0] * constant
    return replace(usual, network=mixed, shares=shares)


def _can_be_cross_validated(examples: Examples) -> bool:
    """Not a lookup table, whose rows say nothing of each other, nor trials that a fold would take whole."""
    inputs, targets = examples.inputs, examples.targets
    if observations_per_row(examples) > 1:
        return False
    highest = targets == targets.max(axis=0)
    if not (highest | (targets == targets.min(axis=0))).all():
        return True
    bits = ((inputs == inputs.min(axis=0)) | (inputs == inputs.max(axis=0))).all()
    truth_table = bits and math.log2(len(inputs)) == inputs.shape[1]
    return not truth_table and bool(np.median(highest.sum(axis=0)) > 1)


def _repeats_outputs(problem: Objective) -> bool:
    """An output that is constant, or follows from others, passes for evidence once those are memorised."""
    if problem.is_likelihood or problem.residuals_per_row == 1:
        return False
    return bool(np.linalg.eigvalsh(problem.targets.T @ problem.targets)[0] < _REPEATED * problem.rows)


def _log_odds(problem: Objective, merit: float, rival: float) -> float:
    """The logarithm of the ratio of two evidences, from the merits that Bayesian regularization gave."""
    if problem.is_likelihood:
        return problem.rows * (rival - merit)
    return 0.5 * problem.targets.size * math.log((rival + 1e-300) / (merit + 1e-300))


def _constant_sums(examples: Examples, output: Activation, loss: Loss) -> Array:
    """The output units' sums that suit all the rows best."""
    biases, rows = Layout((1, examples.targets.shape[1]), (output,)), len(examples)
    blind = Objective(biases, replace(examples, inputs=np.zeros((rows, 1))), loss, _FAINT / rows)
    return biases.matrices(minimize(blind, np.zeros(biases.weight_count), LevenbergMarquardt()).weights)[0][1]


def _best_shares(sums: Array, held: Examples, output: Activation, loss: Loss, members: int) -> Array:
    """The mixture (parts, outputs) with the least error.

    `sums` is (rows, models, outputs), for the constant, the linear model, and one or two of the `members`.
    """
    simple, tried = sums[:, :2], sums[:, 2:]

    def errors(network: Array, columns: slice) -> Array:
        targets = held.targets[:, columns]
        parts, count = np.hstack([simple, network[:, None]])[:, :, columns], targets.shape[1]
        rows = Examples(parts.reshape(len(held), -1), targets, held.importance)
        problem = Objective(Layout((len(PARTS) * count, count), (output,)), rows, loss)
        mixers = np.kron(np.pad(_MIXTURES, [(0, 0), (0, 1)])[:, :, None], np.eye(count))
        return np.array([problem.error(mixer.ravel()[: problem.layout.weight_count]) for mixer in mixers])

    def mixture(columns: slice) -> Array:
        alone = np.mean([errors(member, columns) for member in tried.swapaxes(0, 1)], axis=0)
        # The part of the error that members do not share falls as 1 / members: by half, for a pair.
        expected = alone - 2 * (1 - 1 / members) * (alone - errors(tried.mean(axis=1), columns))
        return np.tile(_MIXTURES[expected.argmin(), :, None], held.targets[:, columns].shape[1])

    if loss.kind(output) == SOFTMAX:
        return mixture(slice(None))
    return np.hstack([mixture(slice(k, k + 1)) for k in range(sums.shape[2])])
