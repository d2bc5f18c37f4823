"""From labelled observations and hyperparameters to a posterior of logits, by the solver that suits them.

A few centres among the informative rows come first. They show which rows matter and how much, so that a
centre at every row, if it is needed at all, takes only a round or two.
"""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from sinapsa.compute.arrays import Array, Indices, sample_rows
from sinapsa.compute.progress import stage
from sinapsa.estimators.observations import Observations
from sinapsa.kernels.direct import direct_sum
from sinapsa.rbf.classes.mode import Mode
from sinapsa.rbf.classes.propagation import Propagated, held_out_scores, propagate, typical_temperature
from sinapsa.rbf.classes.reduced import Basis, Reduced, descend
from sinapsa.rbf.classes.regressions import Dense, Iterative, keeping_matrix
from sinapsa.rbf.classes.sampling import draw, rarity
from sinapsa.rbf.classes.sites import Sites, class_counts, first_sites, sites_at, softened, tilt
from sinapsa.rbf.hyperparameters import Hyperparameters
from sinapsa.rbf.options import Options
from sinapsa.rbf.posterior import Posterior
from sinapsa.rbf.reduction import Population, center_system, place_centers, streamed_blocks, supported
from sinapsa.rbf.solve import Conditioned
from sinapsa.solvers.reduced import Rows, Summed, sum_over
from sinapsa.solvers.system import System

_ALWAYS_DENSE, _PILOT_CENTERS = 1200, 300
# Up to here, two rounds with a centre at every point cost little.
_CHEAP_DENSE = 3500
_MOST_ROUNDS, _LEAST_CENTERS, _MOST_CENTERS = 10, 500, 3000
# The most entries in the matrix of rows by centres.
_KEPT_NUMBERS = 2**25
# A centre at every row is worth its work if fewer may lose this share of the log loss.
_NEGLIGIBLE = 0.02
# The most work in one product of the iterative solver, in radial kernel values.
_MOST_PRODUCT_WORK = 5e9


@dataclass(frozen=True, eq=False)
class ConditionedLogits(Conditioned):
    """Its `values` are the class indicators, and its `residuals` those less each record's held-out logits."""

    def held_out(self, observations: Observations) -> tuple[Array, Array]:
        return self.values - self.residuals, self.variances


class _Network(NamedTuple):
    """A fit in the units of the scores."""

    posterior: Posterior
    found: Propagated
    report: dict[str, Any]
    unexplained: Any = 0.0


def condition_densely(observations: Observations, hyperparameters: Hyperparameters, rounds: int, checked: bool) -> Conditioned:
    """Among many classes, held-out scores that are not `checked` err on the poor side."""
    counts = softened(class_counts(observations, observations.record_weights))
    network = _dense(observations, hyperparameters, counts, first_sites(counts), rounds, checked)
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
    if solver == "dense" and size <= _ALWAYS_DENSE:
        return condition_densely(observations, hyperparameters, _MOST_ROUNDS, checked=True)
    table = _Table(observations, population, options.seed)
    counts, kernel = table.counts, hyperparameters.kernel
    network = table.reduced(hyperparameters, min(count, _PILOT_CENTERS), None)
    if solver == "reduced" or (not given and size > _CHEAP_DENSE):
        if not options.centers:
            # A costly kernel gets fewer centres, for the same work a row.
            affordable = _MOST_CENTERS * min(1, 2 * (1 + 0.08 * kernel.inputs) / kernel.cost)
            count = min(count, int(max(_LEAST_CENTERS, min(table.size // 8, affordable))))
            count = min(count, _LEAST_CENTERS) if _suffices(counts, network) else count
        network = table.reduced(hyperparameters, count, network)
        too_long = solver == "iterative" and size**2 / 2 * kernel.cost > _MOST_PRODUCT_WORK
        if solver == "reduced" or too_long or _suffices(counts, network):
            return _conditioned(observations, counts, network)
    found = network.found
    sites = sites_at(counts, found.mode.scores, found.sites.variances, found.mode.pulls)
    if solver == "dense":
        network = _dense(observations, hyperparameters, counts, sites, 3 if size <= _CHEAP_DENSE else 2, True)
    else:
        network = _iterative(observations, hyperparameters, counts, sites)
    return _conditioned(observations, counts, network)


def _suffices(counts: Array, network: _Network) -> bool:
    """To first order, variance that the centres miss only flattens the softmax. The second order is lost."""
    mode, sites = network.found[:2]
    missed = sites.precisions / np.maximum(counts.sum(axis=1), 1) * network.unexplained
    lost = (counts.shape[1] - 1) * (np.log1p(missed) - missed / (1 + missed)).sum() / 2
    loss = tilt(counts, mode.scores, sites.variances, mode.pulls).losses.sum()
    import os
    if os.environ.get("V"): print("lost %.3f"%(lost/loss), len(network.posterior.centers))
    return bool(lost < _NEGLIGIBLE * loss)


def _conditioned(observations: Observations, counts: Array, network: _Network) -> Conditioned:
    """With the scores tempered into logits."""
    posterior, found, temperature = *network[:2], typical_temperature(network.found.sites)
    stopped = "reached tol" if found.mode.converged else "iteration limit"
    report = {"iterations": found.steps, "converged": found.mode.converged, "stopped": stopped}
    report |= {"residual": 0.0, "error_method": "leave-one-out, estimated"}
    targets, unknown = observations.targets, np.full(len(observations.targets), np.inf)
    return ConditionedLogits(
        replace(posterior, weights=posterior.weights / temperature, coefficients=posterior.coefficients / temperature),
        targets,
        misfits=0 * targets,
        residuals=targets - held_out_scores(observations, counts, found) / temperature,
        variances=unknown,
        noise=unknown,
        report=report | {"estimates": {"loo_ratio": found.loo_ratio}} | network.report,
    )


def _dense(
    observations: Observations, hyperparameters: Hyperparameters, counts: Array, sites: Sites, rounds: int, check: bool
) -> _Network:
    system = hyperparameters.system(observations.points(), observations.weights)
    regression = partial(Dense.of, keeping_matrix(system), hyperparameters.noise.level)
    with stage("Solving"):
        found = propagate(counts, sites, regression, rounds, checked=check and counts.shape[1] > 2)
    return _Network(_on_every_point(hyperparameters, system, found), found, {"solver": "dense"})


def _iterative(observations: Observations, hyperparameters: Hyperparameters, counts: Array, sites: Sites) -> _Network:
    system, level = hyperparameters.system(observations.points(), observations.weights), hyperparameters.noise.level
    regression = partial(Iterative, system, hyperparameters.powers, sites.values.shape[1], level)
    # Residuals are measured unweighted, so faint sites would take all the solver's attention.
    precisions = np.maximum(sites.precisions, 0.1 * np.average(sites.precisions / observations.weights, weights=sites.precisions))
    found = propagate(counts, sites._replace(precisions=precisions), regression, 1, True, _flat(sites))
    posterior = replace(_on_every_point(hyperparameters, system, found), local=True)
    return _Network(posterior, found, {"solver": "iterative"})


def _flat(sites: Sites) -> Mode:
    return Mode(0 * sites.values, 0 * sites.values, 0, False)


def _on_every_point(hyperparameters: Hyperparameters, system: System, found: Propagated) -> Posterior:
    weights, rows = found.mode.pulls / hyperparameters.noise.level, sample_rows(len(system), 5000)
    rest = found.mode.scores[rows] - direct_sum(system.kernel, system.points, weights)(system.points[rows])
    coefficients = np.linalg.lstsq(system.tail[rows], rest, rcond=None)[0]
    return Posterior(hyperparameters, system.points, found.sites.precisions, weights, coefficients)


class _Table:
    """The rows of a reduced network: the observations, or the population that they stand for."""

    def __init__(self, observations: Observations, population: Population | None, seed: int) -> None:
        self.observations, self.population, self.seed = observations, population, seed
        self.size, weights = population.size if population else len(observations), observations.record_weights
        if population:
            weights = population.shares * population.size / population.shares.sum()
        self.plain_counts = class_counts(observations, weights)
        self.counts = softened(self.plain_counts)

    def reduced(self, hyperparameters: Hyperparameters, count: int, pilot: _Network | None) -> _Network:
        """Without a `pilot` this is one: rough, and fitted to no more rows than memory holds."""
        observations, importance = self.observations, rarity(self.plain_counts)
        if pilot:
            pulls = np.linalg.norm(pilot.found.mode.pulls, axis=1) + pilot.found.sites.precisions
            importance = 0.8 * pulls / pulls.sum() + 0.2 * importance / importance.sum()
        centers, masses = self._centers(hyperparameters, importance, count)
        hyperparameters = supported(hyperparameters, centers, self.size, 1.0)
        rows, stands_for = draw(importance, max(_KEPT_NUMBERS // count, 4 * count) if pilot else 30 * _PILOT_CENTERS, self.seed)
        counts, whole = self.counts[rows] * stands_for[:, None], len(rows) == self.size
        points, tail = hyperparameters.features(observations.points(rows))
        with stage("Solving"):
            basis = Basis(center_system(hyperparameters, centers), hyperparameters.noise.level, points, tail)
            sites = first_sites(counts)
            if pilot:
                sites = sites_at(counts, pilot.found.mode.scores[rows], pilot.found.sites.variances[rows], 0 * sites.values)
            checked = bool(pilot) and whole and counts.shape[1] > 2
            found = propagate(counts, sites, partial(Reduced, basis), 3 if pilot else 4, checked)
            regression = Reduced(basis, found.sites.precisions)
            unknowns = regression.unknowns(found.mode.values(found.sites.precisions))
        report: dict[str, Any] = {"solver": "reduced"}
        if pilot and not whole:
            temperature, summed = typical_temperature(found.sites), self._summed(hyperparameters)
            unknowns, passes, converged = descend(regression, unknowns, temperature, summed, self.counts.sum())
            report |= {"iterations": passes, "converged": converged, "stopped": "reached tol" if converged else "iteration limit"}
        plain = basis.plain(unknowns)
        posterior = Posterior(hyperparameters, centers, masses, plain[: len(centers)], plain[len(centers) :])
        if len(rows) == len(observations) == self.size:
            return _Network(posterior, found, report, basis.unexplained())
        unexplained = np.average(basis.unexplained(), weights=found.sites.precisions)
        return _Network(posterior, self._at_all_rows(posterior, found, stands_for), report, unexplained)

    def _centers(self, hyperparameters: Hyperparameters, importance: Array, count: int) -> tuple[Array, Array]:
        """Among the important rows, and one in each class that is too small to be sure of any."""
        members, observations = self.plain_counts > 0, self.observations
        sizes = members.sum(axis=0)
        small = np.flatnonzero((sizes > 0) & (sizes * count < len(members)))[: count // 4]
        own = hyperparameters.features(observations.points(members[:, small].argmax(axis=0)))[0]
        some = observations.at(draw(importance, 3 * count, self.seed)[0])
        centers, masses = place_centers(some, hyperparameters, min(count - len(own), len(some)), self.seed)
        return np.concatenate([centers, own]), np.append(masses, np.ones(len(own)))

    def _summed(self, hyperparameters: Hyperparameters) -> Summed:
        observations = self.observations
        if self.population:
            return self.population.summed(hyperparameters, np.zeros(0, np.intp))

        def block(which: Indices) -> Rows:
            weights = observations.weights[which, None]
            shares = self.plain_counts[which, -observations.targets.shape[1] :] / weights
            return Rows(*hyperparameters.features(observations.points(which)), shares, weights)

        return lambda function: sum_over(map(block, self._blocks()), function)

    def _blocks(self) -> list[Indices]:
        """In the order of the user's array, which may be a file."""
        stored = np.argsort(self.observations.rows)
        return [stored[rows] for rows in streamed_blocks(len(stored), len(self.observations.bounds))]

    def _at_all_rows(self, posterior: Posterior, found: Propagated, stands_for: Array) -> Propagated:
        """From a fit of a sample, each of whose rows stood for several, with its mean variance."""
        observations, sites = self.observations, found.sites
        scores = np.empty((len(observations), sites.values.shape[1]))
        for which in self._blocks():
            scores[which] = posterior.mean(observations.points(which))
        within = found.without_point / (1 + sites.precisions * (1 - 1 / stands_for) * found.without_point)
        if self.population:
            within = sites.variances
        variances = np.full(len(scores), np.average(within, weights=sites.precisions))
        pulls = tilt(self.counts, scores, variances, 0 * scores).pulls
        sites = sites_at(self.counts, scores, variances, pulls)
        if self.population:
            # Each observation is one row of the population, whatever it stands for.
            pulls = pulls * (observations.weights / self.counts.sum(axis=1))[:, None]
        return found._replace(mode=found.mode._replace(scores=scores, pulls=pulls), sites=sites, without_point=variances)
