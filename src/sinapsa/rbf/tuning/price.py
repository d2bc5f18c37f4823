"""What a structure costs on a large table, against what it gains.

A direct solve takes about as long for any kernel. Iteration sums the kernel over and over, and an additive
term costs several times a radial one, or far more where that has a multipole sum.
"""

from dataclasses import dataclass

import numpy as np

from sinapsa.estimators.observations import Observations
from sinapsa.kernels.kernel import Kernel
from sinapsa.kernels.sums import has_multipole, multipole_pays
from sinapsa.rbf.condition import solver_for
from sinapsa.rbf.options import Options
from sinapsa.rbf.reduction import place_centers, unexplained_variance
from sinapsa.rbf.tuning.candidate import Candidate
from sinapsa.solvers.automatic import MOST_DIRECT_ROWS

# In radial kernel values: the work of the largest direct solve, which any fit may take.
_ALLOWED_WORK = 2.5e10
_PRODUCTS, _MULTIPOLE_WORK_PER_ROW = 20, 5000
# Error counts as the work to this power: twice the time has to take off an eighth.
_WORK_EXPONENT = 0.2
# The noise is not known well enough to trust a smaller part of the squared error to be the function's.
_LEAST_EXCESS = 0.05


@dataclass(frozen=True)
class Price:
    observations: Observations
    options: Options

    def best(self, plain: Candidate, others: list[Candidate]) -> Candidate:
        """Whichever has the least error for its work. `plain` has a single radial term."""
        others = [c for c in others if np.isfinite(c.score) and c.score < plain.score]
        if not others:
            return plain
        # Noise is no part of what a structure can gain, and would hide the rest.
        errors = {c: self._squared_error(c) for c in (plain, *others)}
        noise = min(min(1 - _LEAST_EXCESS, _noise_share(c)) * errors[c] for c in errors)
        charges = {c: self._work(c.kernel) ** (2 * _WORK_EXPONENT) for c in errors}
        best = min(errors, key=lambda c: (errors[c] - noise) * charges[c])
        if best is plain or solver_for(self.observations, self.options, best.kernel)[0] == self._usual:
            return best
        lost = errors[best] + self._lost_to_centers(best) - noise
        return best if lost * charges[best] < (errors[plain] - noise) * charges[plain] else plain

    @property
    def _usual(self) -> str:
        return solver_for(self.observations, self.options)[0]

    def _squared_error(self, candidate: Candidate) -> float:
        """On the later subsets, which have the table's full density if any do."""
        errors = candidate.row_errors
        return float(errors[0 if candidate.likelihood.data.complete else len(errors) // 2 :].mean())

    def _work(self, kernel: Kernel) -> float:
        (solver, centers), size = solver_for(self.observations, self.options, kernel), len(self.observations)
        if solver == "reduced":
            per_row = centers * kernel.cost
        elif has_multipole(kernel) and multipole_pays(kernel.inputs, size, size, 1):
            per_row = _MULTIPOLE_WORK_PER_ROW
        elif size > MOST_DIRECT_ROWS and kernel.inputs <= 3:
            return np.inf
        else:
            per_row = size / 2 * kernel.cost
        return _ALLOWED_WORK + _PRODUCTS * size * per_row

    def _lost_to_centers(self, candidate: Candidate) -> float:
        """The squared error that comes of not having a centre at every row."""
        hyperparameters = candidate.likelihood.hyperparameters(candidate.values)
        count = solver_for(self.observations, self.options, candidate.kernel)[1]
        centers = place_centers(self.observations, hyperparameters, count, self.options.seed)[0]
        lost = candidate.variance * unexplained_variance(self.observations, hyperparameters, centers)
        return lost * candidate.error**2 / float(np.mean(candidate.residuals**2))


def _noise_share(candidate: Candidate) -> float:
    """Of the leave-one-out residuals' variance."""
    data, residuals = candidate.likelihood.data, candidate.residuals
    later = slice(0 if data.complete else len(residuals) // 2, None)
    squares = (data.says[:, None] * residuals**2)[later].mean()
    return float(candidate.variance * candidate.noise_level / data.typical_weight / squares)
