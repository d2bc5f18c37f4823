"""One form of network, climbing its evidence by damped Newton steps."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from sinapsa.compute.arrays import Array
from sinapsa.rbf.tuning.objective import ADDITIVE_SCALES, SCALES, Form, Objective, Problem, Trial, grouped
from sinapsa.rbf.tuning.prior import Prior, first_spreads, prior_means

# The length of a full step in each group of parameters, and in the smoothing.
_STRIDES = np.array([1.0, 1.5, 1.5, 1.5, 3.0])
_REMEMBERED_STEPS = 3
# The optimism of choosing among forms, counted as so many more tuned parameters.
_FORM_PARAMETERS = 3


class Entry(NamedTuple):
    form: Form
    start: Array
    spreads: Array


class Candidate:
    """`score` is minus the log evidence with the parameters integrated out by Laplace's method, so each
    parameter that the data determine is paid for and forms of any size compare fairly. It is infinite if
    no start could be factored. `promise` is the gain expected of the next step."""

    def __init__(self, problem: Problem, entry: Entry) -> None:
        self.form, self.objective = entry.form, Objective(problem, entry.form)
        self.free, self.owners = self.objective.free, self.objective.owners
        self.leads = self.free[np.unique(self.owners, return_index=True)[1]]
        self.prior = Prior(self.leads // problem.inputs, entry.spreads)
        self.means, self.strides = prior_means(problem.inputs)[self.leads], _STRIDES[self.prior.groups]
        self.radius, self.steps = 1.0, 0
        self.history: list[tuple[Array, Array]] = []
        self.score, self.promise, self.error = np.inf, 0.0, np.inf
        self.parameters = entry.start.copy()
        for _ in range(12 * self.objective.can_tune):
            if trial := self.objective.evaluate(self.parameters):
                self._accept(trial)
                break
            grouped(self.parameters)[[SCALES, ADDITIVE_SCALES]] += 1.0
            self.parameters[-1] += 2.0

    @property
    def spreads(self) -> Array:
        return self.prior.spreads

    @property
    def optimism(self) -> float:
        """The error on new rows over leave-one-out error on the rows that were tuned to."""
        observations = len(self.residuals) + self.objective.repeats
        return 1 / max(1 / 3, 1 - (self.determined.sum() + _FORM_PARAMETERS) / observations)

    @property
    def entry(self) -> Entry:
        return Entry(self.form, self.parameters, self.spreads)

    def advance(self) -> None:
        self.steps += 1
        parameters = self.parameters.copy()
        parameters[self.free] += self.step[self.owners]
        trial, gain = self.objective.evaluate(parameters), -np.inf
        if trial:
            penalties = self.prior.penalty(self.offsets), self.prior.penalty(self.offsets + self.step)
            gain = self.cost + penalties[0] - trial.cost - penalties[1]
        length = float(np.abs(self.step / self.strides).max())
        if gain < 0.2 * self.promise:
            self.radius = length / 2.5
        elif gain > 0.7 * self.promise:
            self.radius = min(2.0, max(self.radius, 1.5 * length))
        if trial and gain > 0:
            self._accept(trial)
        else:
            self._plan()

    def _accept(self, trial: Trial) -> None:
        gradient, self.information, self.residuals = self.objective.derivatives(trial)
        if self.steps:
            self.history = [*self.history, (self.step, gradient - self.gradient)][-_REMEMBERED_STEPS:]
        self.parameters, self.cost = trial.parameters, trial.cost
        self.gradient: Array = gradient
        self.kernel, self.variance = trial.kernel, float(trial.evidence.variances.mean())
        self.row_errors = self.objective.row_errors(self.residuals)
        self.error = float(np.sqrt(self.row_errors.mean()))
        self.offsets = self.parameters[self.leads] - self.means
        lower = _factor(self.information + self.prior.precision)
        self.determined = _solve(lower, self.information).diagonal()
        if self.steps:
            self.prior = self.prior.adapted(
                self.offsets, self.determined, first_spreads(self.objective.problem.labels)
            )
            lower = _factor(self.information + self.prior.precision)
        occam = np.log(lower.diagonal()).sum() + self.prior.log_volume
        self.score = self.cost + self.prior.penalty(self.offsets) + occam
        self._plan()

    def _plan(self) -> None:
        if not len(self.free) or self.radius < 0.02:
            self.promise = 0.0
            return
        precision = self.prior.precision
        gradient, curvature = self.gradient + precision @ self.offsets, self.information + precision
        for step, change in self.history:
            curvature = _secant_update(curvature, step, change + precision @ step)
        damping = 0.0
        while True:
            self.step: Array = -_solve(_factor(curvature + np.diag(damping / self.strides**2)), gradient)
            excess = np.abs(self.step / self.strides).max() / self.radius
            if not excess > 1.3:
                break
            damping = max(0.3, damping) * max(2.0, excess)
        self.promise = -float(gradient @ self.step + 0.5 * self.step @ curvature @ self.step)


def _factor(matrix: Array) -> Array:
    """Cholesky, with the diagonal raised as far as rounding in the information requires."""
    shift = 0.01
    while len(matrix):
        lower, failed = lapack.dpotrf(matrix, lower=True)
        if not failed or not np.isfinite(shift):
            return lower
        matrix, shift = matrix + shift * np.eye(len(matrix)), 10 * shift
    return matrix


def _solve(lower: Array, right: Array) -> Array:
    return lapack.dpotrs(lower, right, lower=True)[0] if len(lower) else right


def _secant_update(curvature: Array, step: Array, change: Array) -> Array:
    """BFGS with Powell's damping: corrects the average information where the kernel misdescribes the data."""
    image = curvature @ step
    modelled, observed = float(step @ image), float(step @ change)
    if not modelled > 1e-12:
        return curvature
    if observed < 0.3 * modelled:
        blend = 0.7 * modelled / (modelled - observed)
        change = blend * change + (1 - blend) * image
    return curvature - image * (image / modelled)[:, None] + change * (change / (step @ change))[:, None]
