"""Choosing a rule, holding rows out, restarting and reporting: what the two regressors share."""

from collections.abc import Callable
from dataclasses import replace
from operator import attrgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sinapsa.arguments import is_auto, positive, whole
from sinapsa.compute.arrays import Array, Indices
from sinapsa.compute.progress import showing_progress
from sinapsa.estimators.seeds import generator
from sinapsa.optimize import (
    Adam,
    BayesianRegularization,
    Outcome,
    Problem,
    Rule,
    Stopping,
    minimize,
    rule_named,
)
from sinapsa.recurrent.circuit import Circuit
from sinapsa.recurrent.coordinates import Coordinates, InCoordinates

Mask = NDArray[np.bool_]

# Targets times weights squared: about a tenth of a second for an iteration of Levenberg-Marquardt.
_AFFORDABLE = 1e9
_HELD_OUT = 0.15
# Without noise the evidence rises for ever, by ever smaller digits of an error that is already small.
_AUTO_TOL, _AUTO_GOAL, _EXACT = 0.03, 0.5e-8, 1e-20
_WARY_ALPHA, _BOLD_ALPHA = 10.0, 1e-4
_WELL_EXPLAINED = 0.05


def chosen_rule(solver: Any, circuit: Circuit, targets: int) -> Rule:
    if not is_auto(solver):
        return rule_named(solver)
    if targets * circuit.weight_count**2 <= _AFFORDABLE:
        return BayesianRegularization()
    return Adam(0.01 * min(1.0, (10 / circuit.units) ** 0.5), cooling=0.8)


def train(
    model: Any,
    rule: Rule,
    choices: tuple[Coordinates, Coordinates],
    error_on: Callable[[Mask], Problem],
    groups: Indices,
    count: float,
) -> tuple[Array, dict[str, Any]]:
    """The best weights of `model.n_init` runs, and their report. Leaves the curves on `model`.

    `error_on` gives the error on some of the rows, and the rows of one of `groups` are held out together.
    `count` is the number of targets that the penalty is weighed against.

    The first runs are wary, so that noise is left alone: they take the first of `choices`, and start the
    evidence from a strong penalty. That can smother a pattern such as parity; so if much is left unexplained,
    bold runs follow, and win if they are twice as good.
    """
    whole("n_init", model.n_init)
    alphas = model.alpha, model.alpha
    if is_auto(model.alpha):
        alphas = _WARY_ALPHA if isinstance(rule, BayesianRegularization) else _BOLD_ALPHA, _BOLD_ALPHA
    positive("alpha, unless it is 'auto',", alphas[0], zero=True)
    tol, goal = (
        (_AUTO_TOL, _AUTO_GOAL) if model.tol is None and is_auto(model.solver) else (model.tol, _EXACT)
    )
    stopping = Stopping(model.max_iter, tol, model.n_iter_no_change, goal / choices[0].scale ** 2)
    rng, circuit = generator(model.random_state), choices[0].circuit
    held = _held_out(model.validation_fraction, rule, groups, rng)
    error, held_error = error_on(~held), error_on(held) if held.any() else None

    def run(coordinates: Coordinates, alpha: float) -> Outcome:
        problem = InCoordinates(error, coordinates)
        problem.decay = alpha / count
        start = circuit.random_weights(rng, lasting=coordinates.gain is None)
        validation = InCoordinates(held_error, coordinates).error if held_error else None
        return minimize(problem, start, rule, stopping, validation=validation, seed=rng)

    def best_of(coordinates: Coordinates, alpha: float) -> Outcome:
        with showing_progress(model.verbose):
            return min((run(coordinates, alpha) for _ in range(model.n_init)), key=attrgetter("merit"))

    wary, bold = zip(choices, alphas, strict=True)
    best, coordinates = best_of(*wary), choices[0]
    differ = alphas[0] != alphas[1] or choices[0].gain != choices[1].gain
    if differ and best.errors[-1] > _WELL_EXPLAINED and (rival := best_of(*bold)).merit < best.merit / 2:
        best, coordinates = rival, choices[1]
    if is_auto(model.alpha) and not held_error:
        best = _unless_noise(best, InCoordinates(error, coordinates), count)
    model.loss_curve_ = [float(error) for error in best.errors]
    model.validation_loss_curve_ = [float(error) for error in best.validation_errors] or None
    model.n_iter_ = len(best.errors)
    report = {
        "hidden_units": int(circuit.units),
        "weights": circuit.weight_count,
        "stable": coordinates.gain is not None,
        "solver": rule.name,
        "iterations": model.n_iter_,
        "loss": float(best.loss),
        "stopped": best.stopped,
    }
    if held_error:
        report |= {"best_iteration": best.best_iteration, "validation_loss": float(best.merit)}
    if "effective_parameters" in best.memory:
        report["effective_parameters"] = float(best.memory["effective_parameters"])
    return coordinates.weights(best.weights), report


def _unless_noise(best: Outcome, problem: Problem, count: float) -> Outcome:
    """The evidence can settle on a fit to the noise. If, by Akaike's corrected criterion, the gain does not
    pay for the effective parameters, the free weights go back to zero."""
    effective, nothing = best.memory.get("effective_parameters", 0), np.zeros_like(best.weights)
    if effective < 1 or best.errors[-1] <= _WELL_EXPLAINED:
        return best
    plain = problem.error(nothing)
    if np.log(plain / best.errors[-1]) * (count - effective - 1) > 2 * effective:
        return best
    errors, memory = [*best.errors[:-1], plain], {"effective_parameters": 0.0}
    return replace(best, weights=nothing, loss=plain, errors=errors, memory=memory, stopped="no gain")


def _held_out(fraction: Any, rule: Rule, groups: Indices, rng: np.random.Generator) -> Mask:
    names = np.unique(groups)
    if is_auto(fraction):
        fraction = 0.0 if isinstance(rule, BayesianRegularization) or len(names) < 10 else _HELD_OUT
    positive("validation_fraction, unless it is 'auto',", fraction, zero=True, below=1)
    if not fraction:
        return np.zeros(len(groups), bool)
    if len(names) < 2:
        raise ValueError("There are too few targets to hold any out; set validation_fraction=0.")
    count = int(np.clip(round(fraction * len(names)), 1, len(names) - 1))
    return np.isin(groups, rng.choice(names, count, replace=False))
