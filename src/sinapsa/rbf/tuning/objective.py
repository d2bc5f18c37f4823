"""The evidence for one form of network, as a function of its continuous parameters."""

from dataclasses import dataclass

import numpy as np
from numpy.linalg import LinAlgError

from sinapsa.compute.arrays import Array, Indices, sample_rows
from sinapsa.estimators.observations import Observations
from sinapsa.kernels.kernel import Kernel, Term
from sinapsa.kernels.polynomials import determined_powers, monomial_powers
from sinapsa.kernels.profiles import PROFILES
from sinapsa.rbf.settings import bend, tail_at, transform_targets
from sinapsa.rbf.tuning.evidence import Block, Evidence
from sinapsa.solvers.dense import EPSILON
from sinapsa.solvers.system import System

# The parameters are a flat vector: these four groups with an entry for each input, then log smoothing.
# Scales are logarithms of reciprocal widths, in standard deviations of the bent input.
SCALES, BENDS, ADDITIVE_SCALES, SHARES = range(4)
# With smoothing fixed at 0, settings that miss the samples by more than this are not considered.
_EXACT_FIT = 1e-7
# With more inputs than this, all inputs share each parameter.
_MOST_SEPARATE_INPUTS = 500
_BEND_STEP = 1e-5
_LEAST_LABEL_NOISE = 0.01


def grouped(parameters: Array) -> Array:
    """A view of shape (4, inputs)."""
    return parameters[:-1].reshape(4, -1)


@dataclass(frozen=True)
class Form:
    """The discrete choices. `profile` is None in a purely additive network."""

    profile: str | None
    stabilizer: str = "radial"
    additive: str | None = None
    warp: bool = False
    log: bool = False
    degree: int = 0


class Problem:
    """The rows that tuning looks at, and the numbers that the user has fixed."""

    def __init__(
        self,
        samples: Observations,
        blocks: list[Indices],
        width: Array | None,
        smoothing: float | None,
        labels: bool = False,
        ties: Indices | None = None,
    ) -> None:
        self.samples, self.smoothing, self.labels = samples, smoothing, labels
        self.low, span = samples.bounds[:, 0], np.ptp(samples.bounds, axis=1)
        self.inputs, self.varies, self.span = len(span), span > 0, np.where(span > 0, span, 1.0)
        self.fixed_scales = None if width is None else self.span / width
        # Each input's first partner on a circle or sphere, or else itself.
        self.partners = np.arange(self.inputs) if ties is None else (ties[:, None] == ties).argmax(axis=1)
        self.round = np.bincount(self.partners)[self.partners] > 1
        self.rows = np.concatenate(blocks)
        ends = np.cumsum([len(block) for block in blocks])
        self.blocks = [slice(end - len(block), end) for end, block in zip(ends, blocks, strict=True)]
        self.unit = (samples.points(self.rows) - self.low) / self.span
        self.weights, self.positive = samples.weights[self.rows], samples.positive
        variances = samples.targets[sample_rows(len(samples.targets), 10_000)].var(axis=0)
        self.target_precisions = 1 / np.where(variances > 0, variances, 1.0)
        # An input that is constant among these rows alone is measured by its whole range.
        self.least_deviation = np.where((np.ptp(self.unit, axis=0) > 0) | self.round, 1e-12, 1.0)
        margin = (len(self.unit) + 10) // 20
        self.bulk_ends = np.argsort(self.unit, axis=0)[[margin, -1 - margin]]
        bulk = np.diff(np.take_along_axis(self.unit, self.bulk_ends, axis=0), axis=0)[0]
        self.spiked = (bulk > 0) & (bulk < 0.5 * self.unit.std(axis=0)) & ~self.round
        self._tails: dict[int, list[Array]] = {}

    def split(self, rows: Array) -> list[Array]:
        return [rows[block] for block in self.blocks]

    def deviations(self, points: Array) -> Array:
        """Standard deviations, or the spread of the bulk for an input that a few outliers dominate."""
        centered = points - points.sum(axis=0) / len(points)
        deviations = np.sqrt(np.einsum("ij,ij->j", centered, centered) / len(points))
        if self.spiked.any():
            bulk = np.take_along_axis(points, self.bulk_ends, axis=0)
            deviations = np.where(self.spiked, (bulk[1] - bulk[0]) / 3, deviations)
        if self.round.any():
            pooled = np.sqrt(np.bincount(self.partners, (deviations * self.span) ** 2))[self.partners]
            deviations = np.where(self.round & (pooled > 0), pooled / self.span, deviations)
        return np.maximum(deviations, self.least_deviation)

    def tails(self, degree: int) -> list[Array]:
        if degree not in self._tails:
            powers = monomial_powers(self.inputs, degree)
            self._tails[degree] = [
                tail_at(u, determined_powers(2 * u - 1, powers)) for u in self.split(self.unit)
            ]
        return self._tails[degree]


@dataclass(frozen=True, eq=False)
class Trial:
    parameters: Array
    cost: float
    kernel: Kernel
    tuned_part: float
    """The fraction of the smoothing that lies above its floor."""
    points: Array
    evidence: Evidence


class Objective:
    """`free` lists the parameters that the form tunes, and `owners` the variable that moves each."""

    def __init__(self, problem: Problem, form: Form) -> None:
        self.problem, self.form, self.tails = problem, form, problem.tails(form.degree)
        self.logged = problem.positive & form.log
        means, scatter = problem.samples.summarize_at(
            problem.rows, lambda t: transform_targets(t, self.logged)
        )
        repeats = problem.samples.repeats[problem.rows] * (problem.smoothing != 0)
        self.repeats = float(repeats.sum())
        scatter = scatter.sum(axis=0) * (self.repeats > 0)

        self.varying = (np.ptp(means, axis=0) > 0) | (scatter > 0)
        means, scatter, weight = means[:, self.varying], scatter[self.varying], problem.weights.sum()
        self.center = problem.weights @ means / weight * (form.degree >= 0)
        self.spread = np.sqrt((problem.weights @ (means - self.center) ** 2 + scatter) / weight)
        self.values, self.scatter = (means - self.center) / self.spread, scatter / self.spread**2
        # Costs compare across forms as densities of the raw targets, each tail coefficient having a prior
        # as wide as the target itself.
        jacobian = np.log(self.spread).sum() + means[:, self.logged[self.varying]].sum(axis=1)
        self.offset = float((1 + repeats) @ jacobian)

        tuned_widths = problem.fixed_scales is None
        main, additive = form.profile is not None, form.additive is not None
        used = [main and tuned_widths, form.warp, additive and (main or tuned_widths), additive]
        tunable = np.outer(used, problem.varies)
        tunable[BENDS] &= ~problem.round
        self.free = np.flatnonzero(np.append(tunable, problem.smoothing is None))
        group, column = np.divmod(self.free, problem.inputs)
        separate = problem.inputs <= _MOST_SEPARATE_INPUTS
        tied = group * problem.inputs + problem.partners[column] * separate
        self.owners = np.unique(tied, return_inverse=True)[1]

    @property
    def can_tune(self) -> bool:
        spare_rows = sum(len(tail) - tail.shape[1] for tail in self.tails) + self.repeats
        return bool(self.varying.any()) and spare_rows > 1

    def bends(self, parameters: Array) -> Array:
        return grouped(parameters)[BENDS] * self.form.warp

    def realize(self, parameters: Array) -> tuple[Array, Kernel, float, float]:
        """The bent points, the kernel, the smoothing, and the part of the smoothing that is tuned."""
        problem, form = self.problem, self.form
        points = bend(problem.unit, self.bends(parameters))
        groups = np.exp(grouped(parameters)) * problem.varies
        scales = groups / problem.deviations(points)
        if problem.fixed_scales is not None:
            scales[SCALES if form.profile else ADDITIVE_SCALES] = problem.fixed_scales
        terms = []
        if form.profile:
            terms.append(Term(form.profile, form.stabilizer, scales[SCALES], np.ones(problem.inputs)))
        if form.additive:
            terms.append(Term(form.additive, "additive", scales[ADDITIVE_SCALES], groups[SHARES]))
        kernel = Kernel(tuple(terms))
        tuned = float(np.exp(parameters[-1])) if problem.smoothing is None else 0.0
        least = least_smoothing(kernel, problem.blocks[0].stop)
        if problem.labels and problem.smoothing is None:
            least = max(least, _LEAST_LABEL_NOISE)
        return points, kernel, max(problem.smoothing or 0.0, least) + tuned, tuned

    def evaluate(self, parameters: Array) -> Trial | None:
        """None where the settings cannot be factored, or miss samples that must be met."""
        problem = self.problem
        if not (np.abs(self.bends(parameters)).max() < 20 and np.abs(parameters).max() < 60):
            return None
        points, kernel, smoothing, tuned = self.realize(parameters)
        weights = problem.weights
        blocks = [
            Block(
                System(kernel, points[rows], smoothing / weights[rows], tail),
                self.values[rows],
                tuned / weights[rows],
            )
            for rows, tail in zip(problem.blocks, self.tails, strict=True)
        ]
        try:
            evidence = Evidence(blocks, self.scatter / smoothing, self.repeats)
        except LinAlgError:
            return None
        if problem.smoothing == 0 and smoothing * np.concatenate(evidence.weights).std() > _EXACT_FIT:
            return None
        cost = evidence.cost + self.offset + 0.5 * len(self.scatter) * self.repeats * np.log(smoothing)
        return Trial(parameters, cost, kernel, tuned / smoothing, points, evidence)

    def derivatives(self, trial: Trial) -> tuple[Array, Array, Array]:
        """The cost's gradient, its average information, and the leave-one-out residuals.

        The average information stands in for the Hessian at almost no cost beyond the gradient's.
        """
        problem, evidence, outputs = self.problem, trial.evidence, len(self.scatter)
        blocks = evidence.slopes(problem.split(self._motion(trial)), self._arrange)
        gradient = np.sum([block.traces for block in blocks], axis=0)
        overlap = np.sum([block.overlaps for block in blocks], axis=0)
        information = np.sum([block.information for block in blocks], axis=0)
        if problem.smoothing is None:
            within = trial.tuned_part * float((evidence.scatter / evidence.variances).sum()) / outputs
            gradient[-1] += trial.tuned_part * self.repeats - within
            overlap[-1] += within
            information[-1, -1] += trial.tuned_part * within
        if outputs == 1:
            # The variance is solved for, which flattens the cost along any change of overall size.
            information -= overlap * (overlap / evidence.freedom)[:, None]
        residuals = np.concatenate([block.residuals for block in blocks])
        return 0.5 * outputs * gradient, 0.5 * outputs * information, residuals

    def _motion(self, trial: Trial) -> Array:
        """How fast each bend moves the points, with their standard deviation held."""
        if not self.form.warp:
            return np.zeros_like(trial.points)
        moved = bend(self.problem.unit, self.bends(trial.parameters) + _BEND_STEP)
        moved *= self.problem.deviations(trial.points) / self.problem.deviations(moved)
        return (moved - trial.points) / _BEND_STEP

    def _arrange(self, by_term: list[Array], noise: Array) -> Array:
        """From derivatives for each term to a row for each variable."""
        main, additive = by_term[0], by_term[-1]
        bends = main[1] + additive[1] if len(by_term) == 2 else main[1]
        rows = np.concatenate([main[0], bends, additive[0], additive[2], noise[None]])[self.free]
        if len(rows) and self.owners[-1] + 1 < len(rows):
            return np.add.reduceat(rows, np.flatnonzero(np.diff(self.owners, prepend=-1)))
        return rows

    def row_errors(self, residuals: Array) -> Array:
        """Each row's squared leave-one-out error in the targets' own units, over their variance."""
        errors, logged = residuals * self.spread, self.logged[self.varying]
        if logged.any():
            observed = np.exp((self.values * self.spread + self.center)[:, logged])
            errors[:, logged] = observed * np.expm1(errors.var(axis=0) / 2 - errors)[:, logged]
        return errors**2 @ self.problem.target_precisions[self.varying] * self.problem.weights


def least_smoothing(kernel: Kernel, rows: int) -> float:
    """Just enough to keep rounding from making a kernel matrix on the unit box indefinite."""
    magnitude = 0.0
    for term in kernel.terms:
        if PROFILES[term.profile].min_degree < 0:
            magnitude += term.amplitudes.sum() if term.stabilizer == "additive" else 1.0
        else:
            distant = np.linspace(0, 1, 5)[:, None] * np.ones(kernel.inputs)
            magnitude += np.abs(Kernel((term,)).matrix(distant[:1], distant)).max()
    return float(2 * EPSILON * max(rows, 20) * (magnitude or 1.0))
