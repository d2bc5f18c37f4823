"""A network of logits on a few centres, placed among the rows that matter, for a table of any size."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from sinapsa.compute.arrays import Array, Indices
from sinapsa.compute.progress import stage
from sinapsa.estimators.observations import Observations
from sinapsa.rbf.classes.propagation import TOL, Propagated, propagate, typical_temperature
from sinapsa.rbf.classes.reduced import Basis, Reduced, descend
from sinapsa.rbf.classes.sampling import draw, rarity
from sinapsa.rbf.classes.sites import class_counts, first_sites, sites_at, softened, tilt
from sinapsa.rbf.hyperparameters import Hyperparameters
from sinapsa.rbf.posterior import Posterior
from sinapsa.rbf.reduction import Population, center_system, place_centers, streamed_blocks, supported
from sinapsa.solvers.reduced import Rows, Summed, sum_over

# The most entries in the matrix of rows by centres, and the rows of a pilot.
_KEPT_NUMBERS, _PILOT_ROWS = 2**25, 9000
# The share of the centres and the kept rows that goes by class, whatever the pilot says.
_BY_CLASS = 0.2


class Logits(NamedTuple):
    """A fit whose scores are not yet tempered."""

    posterior: Posterior
    found: Propagated
    solver: str
    unexplained: Any = 0.0
    """The variance at each point that the centres cannot express."""


class Table:
    """The observations, or the population that they stand for."""

    def __init__(self, observations: Observations, population: Population | None, seed: int) -> None:
        self.observations, self.population, self.seed = observations, population, seed
        self.size, weights = len(observations), observations.record_weights
        if population:
            self.size, weights = (
                population.size,
                population.shares * population.size / population.shares.sum(),
            )
        self.plain_counts = class_counts(observations, weights)
        self.counts = softened(self.plain_counts)

    def fit(
        self, hyperparameters: Hyperparameters, count: int, pilot: Logits | None = None, tol: float = TOL
    ) -> Logits:
        """On `count` centres. Without a `pilot` this is one: rough, and fitted to a sample."""
        observations, importance = self.observations, rarity(self.plain_counts)
        if pilot:
            say = np.linalg.norm(pilot.found.mode.pulls, axis=1) + pilot.found.sites.precisions
            importance = (1 - _BY_CLASS) * say / say.sum() + _BY_CLASS * importance / importance.sum()
        centers, masses = self._centers(hyperparameters, importance, count)
        hyperparameters = supported(hyperparameters, centers, self.size, 1.0)
        rows, stands_for = draw(
            importance, max(_KEPT_NUMBERS // count, 4 * count) if pilot else _PILOT_ROWS, self.seed
        )
        counts, whole = (
            self.counts[rows] * stands_for[:, None],
            not self.population and len(rows) == self.size,
        )
        sites = first_sites(counts)
        if pilot:
            sites = sites_at(
                counts, pilot.found.mode.scores[rows], pilot.found.sites.variances[rows], 0 * sites.values
            )
        with stage("Solving"):
            points, tail = hyperparameters.features(observations.points(rows))
            basis = Basis(center_system(hyperparameters, centers), hyperparameters.noise.level, points, tail)
            checked = bool(pilot) and whole and counts.shape[1] > 2
            found = propagate(counts, sites, partial(Reduced, basis), 3, checked, tol if pilot else 3 * TOL)
            regression = Reduced(basis, found.sites.precisions)
            unknowns = regression.unknowns(found.mode.values(found.sites.precisions))
        if pilot and not whole:
            temperature, summed = typical_temperature(found.sites), self._summed(hyperparameters)
            unknowns, report = descend(regression, unknowns, temperature, summed, self.counts.sum(), tol)
            found = found._replace(report=report)
        weights, coefficients = np.split(basis.plain(unknowns), [len(centers)])
        posterior = Posterior(hyperparameters, centers, masses, weights, coefficients)
        if whole:
            return Logits(posterior, found, "reduced", basis.unexplained())
        unexplained = np.average(basis.unexplained(), weights=found.sites.precisions)
        return Logits(posterior, self._at_all_rows(posterior, found), "reduced", unexplained)

    def _centers(
        self, hyperparameters: Hyperparameters, importance: Array, count: int
    ) -> tuple[Array, Array]:
        """Among the important rows, and one in each class that is too small to be sure of any."""
        members, observations = self.plain_counts > 0, self.observations
        sizes = members.sum(axis=0)
        small = np.flatnonzero((sizes > 0) & (sizes * count < len(members)))[: count // 4]
        own = hyperparameters.features(observations.points(members[:, small].argmax(axis=0)))[0]
        some = observations.at(draw(importance, 3 * count, self.seed)[0])
        centers, masses = place_centers(some, hyperparameters, min(count - len(own), len(some)), self.seed)
        return np.concatenate([centers, own]), np.append(masses, np.ones(len(own)))

    def _summed(self, hyperparameters: Hyperparameters) -> Summed:
        if self.population:
            return self.population.summed(hyperparameters, np.zeros(0, np.intp))
        observations, blocks = self.observations, self._blocks()

        def block(which: Indices) -> Rows:
            weights = observations.weights[which, None]
            shares = self.plain_counts[which, -observations.targets.shape[1] :] / weights
            return Rows(*hyperparameters.features(observations.points(which)), shares, weights)

        return lambda function: sum_over(map(block, blocks), function)

    def _blocks(self) -> list[Indices]:
        """In the order of the user's array, which may be a file."""
        stored = np.argsort(self.observations.rows)
        return [stored[rows] for rows in streamed_blocks(len(stored), len(self.observations.bounds))]

    def _at_all_rows(self, posterior: Posterior, found: Propagated) -> Propagated:
        """From the fit of a sample, whose mean variance serves every row."""
        observations = self.observations
        scores = np.empty(self.counts[:, -observations.targets.shape[1] :].shape)
        for which in self._blocks():
            scores[which] = posterior.mean(observations.points(which))
        variances = np.full(len(scores), np.average(found.sites.variances, weights=found.sites.precisions))
        pulls = tilt(self.counts, scores, variances, 0 * scores).pulls
        sites = sites_at(self.counts, scores, variances, pulls)
        if self.population:
            # Each observation is one row of the population, however many it stands for.
            pulls = pulls * (observations.weights / self.counts.sum(axis=1))[:, None]
        return found._replace(
            mode=found.mode._replace(scores=scores, pulls=pulls), sites=sites, without_point=variances
        )
