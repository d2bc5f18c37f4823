"""A quick Gaussian process of one output, for one step of the search."""

import numpy as np

from sinapsa.active.optimum.axes import T
from sinapsa.active.optimum.taming import Taming
from sinapsa.active.optimum.tuning import Form, Tuning, tune
from sinapsa.compute.arrays import Array
from sinapsa.rbf.posterior import Posterior
from sinapsa.solvers.dense import Cholesky, factor_with_jitter

# A tuning serves until this share of the runs is new to it. Every so many tunings, another form is tried.
_STALE, _CHALLENGE_EVERY = 0.07, 4


class Surrogate:
    """Of tamed values, at points in the box's coordinates."""

    def __init__(self, points: Array, values: Array, tuning: Tuning) -> None:
        self.points, self.tuning, self.taming = points, tuning, tuning.taming
        tamed, self._factor = self.taming(values)[:, None], self._factored(points)
        weights, coefficients = self._factor.solve(tamed)
        centers = self._factor.system.points
        self.posterior = Posterior(tuning.hyperparameters, centers, np.ones(len(points)), weights, coefficients)
        self.spread = float(tamed.std()) or 1.0
        energy = float(np.vdot(weights, tamed - tamed.mean()))
        # Equal values say nothing of the variance, and any will send the next run to the largest gap.
        self._variance = energy / (len(points) - 1) if energy > 0 and np.ptp(tamed) else self.spread**2
        self.noise = (self._variance * tuning.hyperparameters.noise.level) ** 0.5

    def _factored(self, points: Array) -> Cholesky:
        return factor_with_jitter(self.tuning.hyperparameters.system(self.tuning.turn(points), np.ones(len(points))))

    def assume(self, points: Array) -> None:
        """Take it that these points will be answered as predicted, which leaves no doubt about them."""
        self._factor = self._factored(np.vstack([self.points, points]))

    def predict(self, points: Array) -> tuple[Array, Array]:
        """The mean and the standard deviation of the tamed function."""
        turned = self.tuning.turn(points)
        variances = self._factor.variance(*self.tuning.hyperparameters.features(turned))
        return self.posterior.mean(turned)[:, 0], np.sqrt(self._variance * (variances + 1e-16))

    def estimate(self, points: Array) -> tuple[Array, Array]:
        """The same in the output's own units."""
        mean, std = self.predict(points)
        low, middle, high = self.taming.inverse(np.array([mean - std, mean, mean + std]))
        return middle, (high - low) / 2


class Lineage:
    """The surrogates of one output from step to step. They take the first of `forms` until another wins."""

    def __init__(self, forms: list[Form]) -> None:
        self._forms, self._tunings = forms, 0
        self._tuning: Tuning | None = None
        self._tuned_on: set[bytes] = set()

    def fit(self, points: Array, values: Array, tamings: Taming) -> Surrogate:
        last, runs = self._tuning, {run.tobytes() for run in np.column_stack([points, values])}
        if last is None or len(runs - self._tuned_on) > max(T.get("least", 1), T.get("stale", _STALE) * len(runs)):
            last = tune(points, values, tamings, last.form if last else self._forms[0], last)
            self._tuned_on, self._tunings = runs, self._tunings + 1
            turn, wait = divmod(self._tunings, T.get("rival", _CHALLENGE_EVERY))
            if not wait and (others := [form for form in self._forms if form != last.form]):
                rival = tune(points, values, tamings, others[turn % len(others)], last)
                last = rival if rival.score < last.score else last
        self._tuning = last
        return Surrogate(points, values, last)
