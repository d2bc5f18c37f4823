"""From labelled observations and hyperparameters to a posterior of logits, by the solver that suits them.

A few centres among the informative rows come first. They show which rows matter and how much, so that a
centre at every row, if it is needed at all, takes only a round or two.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from sinapsa.compute.arrays import Array, sample_rows
from sinapsa.compute.progress import stage
from sinapsa.estimators.observations import Observations
from sinapsa.kernels.direct import direct_sum
from sinapsa.rbf.classes.calibration import held_out_loss
from sinapsa.rbf.classes.mode import Mode
from sinapsa.rbf.classes.propagation import TOL, Propagated, held_out_scores, propagate, typical_temperature
from sinapsa.rbf.classes.regressions import Dense, Iterative, keeping_matrix
from sinapsa.rbf.classes.sites import Sites, class_counts, first_sites, sites_at, softened, tilt
from sinapsa.rbf.classes.table import Logits, Table
from sinapsa.rbf.hyperparameters import Hyperparameters
from sinapsa.rbf.options import Options
from sinapsa.rbf.posterior import Posterior
from sinapsa.rbf.reduction import Population
from sinapsa.rbf.solve import Conditioned
from sinapsa.rbf.tuning.weights import typical_weight
from sinapsa.solvers.system import System

_ALWAYS_DENSE, _PILOT_CENTERS = 1200, 300
# Up to here, two rounds with a centre at every point cost little.
_CHEAP_DENSE = 3500
_MOST_ROUNDS, _LEAST_CENTERS, _MOST_CENTERS = 10, 500, 3000
# A centre at every row is worth its work if fewer may lose this share of the log loss.
_NEGLIGIBLE = 0.02


@dataclass(frozen=True, eq=False)
class ConditionedLogits(Conditioned):
    """Its `values` are the class indicators, and its `residuals` those less each record's held-out logits."""

    lost_to_centers: float = 0.0
    """Roughly, the share of the log loss that a centre at every point would save."""

    def held_out(self, observations: Observations) -> tuple[Array, Array]:
        return self.values - self.residuals, self.variances


def quick_loss(observations: Observations, hyperparameters: Hyperparameters, checked: bool) -> float:
    """The held-out log loss of a rough fit. Among many classes it is too high unless `checked`."""
    return held_out_loss(_condition_densely(observations, hyperparameters, 3, checked, 4 * TOL), observations)


def _condition_densely(
    observations: Observations, hyperparameters: Hyperparameters, rounds: int, checked: bool, tol: float
) -> Conditioned:
    counts = softened(class_counts(observations, observations.record_weights))
    network = _dense(observations, hyperparameters, counts, first_sites(counts), rounds, checked, tol)
    return _conditioned(observations, counts, network)


def condition_logits(
    observations: Observations,
    hyperparameters: Hyperparameters,
    options: Options,
    solver: str,
    count: int,
    population: Population | None = None,
) -> Conditioned:
    """`solver` and `count` are those that a regression would take."""
    size, given = len(observations), options.solver or options.centers
    tol = options.tol or TOL
    # As in tuning, a typical row counts as one observation, however heavy a few others are.
    observations = replace(
        observations, record_weights=observations.record_weights / typical_weight(observations)
    )
    if solver == "dense" and size <= _ALWAYS_DENSE:
        return _condition_densely(observations, hyperparameters, _MOST_ROUNDS, True, tol)
    table = Table(observations, population, options.seed)
    counts, kernel = table.counts, hyperparameters.kernel
    network = table.fit(hyperparameters, min(count, _PILOT_CENTERS))
    if solver == "reduced" or not (given or (solver == "dense" and size <= _CHEAP_DENSE)):
        if not options.centers:
            # A costly kernel gets fewer centres, for the same work a row.
            affordable = _MOST_CENTERS * min(1, 2 * (1 + 0.08 * kernel.inputs) / kernel.cost)
            count = min(count, int(max(_LEAST_CENTERS, min(table.size // 8, affordable))))
            count = min(count, _LEAST_CENTERS) if _lost_to_centers(counts, network) < _NEGLIGIBLE else count
        network = table.fit(hyperparameters, count, network, tol)
        # Iteration takes many times as long for logits as for a regression, so it is only done on request.
        if solver != "dense" or _lost_to_centers(counts, network) < _NEGLIGIBLE:
            return _conditioned(observations, counts, network)
    found = network.found
    sites = sites_at(counts, found.mode.scores, found.sites.variances + network.unexplained, found.mode.pulls)
    if solver == "dense":
        rounds = 2 if given or size <= _CHEAP_DENSE else 1
        network = _dense(observations, hyperparameters, counts, sites, rounds, True, tol)
    else:
        network = _iterative(observations, hyperparameters, counts, sites, tol)
    return _conditioned(observations, counts, network)


def _lost_to_centers(counts: Array, network: Logits) -> float:
    """As a share of the log loss. To first order, variance that the centres miss only flattens the softmax,
    so this is the second order."""
    mode, sites = network.found[:2]
    missed = sites.precisions / np.maximum(counts.sum(axis=1), 1) * network.unexplained
    lost = (counts.shape[1] - 1) * (np.log1p(missed) - missed / (1 + missed)).sum() / 2
    loss = tilt(counts, mode.scores, sites.variances, mode.pulls).losses.sum()
    return float(lost / loss)


def _conditioned(observations: Observations, counts: Array, network: Logits) -> Conditioned:
    """With the scores tempered into logits."""
    posterior, found, temperature = *network[:2], typical_temperature(network.found.sites)
    report = {"solver": network.solver, **found.report, "error_method": "leave-one-out, estimated"}
    targets, unknown = observations.targets, np.full(len(observations.targets), np.inf)
    return ConditionedLogits(
        replace(
            posterior,
            weights=posterior.weights / temperature,
            coefficients=posterior.coefficients / temperature,
        ),
        targets,
        misfits=0 * targets,
        residuals=targets - held_out_scores(observations, counts, found) / temperature,
        variances=unknown,
        noise=unknown,
        report=report | {"estimates": {"loo_ratio": found.loo_ratio}},
        lost_to_centers=_lost_to_centers(counts, network),
    )


def _dense(
    observations: Observations,
    hyperparameters: Hyperparameters,
    counts: Array,
    sites: Sites,
    rounds: int,
    check: bool,
    tol: float,
) -> Logits:
    system = hyperparameters.system(observations.points(), observations.weights)
    regression = partial(Dense.of, keeping_matrix(system), hyperparameters.noise.level)
    with stage("Solving"):
        found = propagate(counts, sites, regression, rounds, check and counts.shape[1] > 2, tol)
    return Logits(_on_every_point(hyperparameters, system, found), found, "dense")


def _iterative(
    observations: Observations, hyperparameters: Hyperparameters, counts: Array, sites: Sites, tol: float
) -> Logits:
    system, level = (
        hyperparameters.system(observations.points(), observations.weights),
        hyperparameters.noise.level,
    )
    regression = partial(Iterative, system, hyperparameters.powers, sites.values.shape[1], level)
    # Residuals are measured unweighted, so faint sites would take all the solver's attention.
    precisions = np.maximum(
        sites.precisions, 0.1 * np.average(sites.precisions / observations.weights, weights=sites.precisions)
    )
    flat = Mode(0 * sites.values, 0 * sites.values, 0, np.inf)
    found = propagate(counts, sites._replace(precisions=precisions), regression, 1, True, tol, flat)
    posterior = replace(_on_every_point(hyperparameters, system, found), local=True)
    return Logits(posterior, found, "iterative")


def _on_every_point(hyperparameters: Hyperparameters, system: System, found: Propagated) -> Posterior:
    weights, rows = found.mode.pulls / hyperparameters.noise.level, sample_rows(len(system), 5000)
    rest = found.mode.scores[rows] - direct_sum(system.kernel, system.points, weights)(system.points[rows])
    coefficients = np.linalg.lstsq(system.tail[rows], rest, rcond=None)[0]
    return Posterior(hyperparameters, system.points, found.sites.precisions, weights, coefficients)
