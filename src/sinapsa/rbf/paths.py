"""The ways to solve for a network with a centre at every point, each with its leave-one-out values."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from sinapsa.compute.arrays import Array, sample_rows
from sinapsa.compute.progress import stage
from sinapsa.estimators.observations import Observations
from sinapsa.rbf.network import Network
from sinapsa.rbf.settings import Settings, transform_targets
from sinapsa.solvers.dense import factor_with_jitter, left_out_residuals
from sinapsa.solvers.iterative import IterativeSolver
from sinapsa.solvers.system import CHECKED_ROWS, System
from sinapsa.solvers.variance import LocalVariance

# So many rows get their precision solved for, if they can be kept this many rows apart.
_MOST_PROBES, _ROWS_PER_PROBE = 500, 30


@dataclass(frozen=True, eq=False)
class Fit:
    """Arrays have a row for each point, in the fitted values' units: a logarithm is not undone."""

    network: Network
    misfits: Array
    loo_residuals: Array
    loo_variances: Array
    """Of the function, as `Network.variance` would give them; infinite where unknown."""
    values: Array
    report: dict[str, Any]
    optimism: float = 1.0

    def held_out(self, samples: Observations) -> tuple[Array, Array]:
        """For each record, the prediction made without it, and the variance of that error.

        Its whole point is left out. Where new rows will land on the old points, only one observation is.
        """
        settings, owners = self.network.settings, samples.owners
        values, variances = (self.values - self.loo_residuals)[owners], self.loo_variances[owners]
        own = samples.record_weights / samples.counts
        if samples.categorical and samples.repeats.any():
            rest = np.where(samples.repeats[owners] > 0, samples.weights[owners] - own, 0.0)
            rest_variances = settings.smoothing / np.maximum(rest, 1e-200)
            offsets = self.values[owners] - transform_targets(samples.targets, settings.logged)
            rest_means = self.values[owners] + offsets * (own / np.where(rest > 0, rest, np.inf))[:, None]
            trust = (rest > 0) / (1 + rest_variances / np.maximum(variances, 1e-100))
            values = values + trust[:, None] * (rest_means - values)
            variances = np.where(rest > 0, trust * rest_variances, variances)
        return values, variances + settings.smoothing / own


def point_values(samples: Observations, settings: Settings) -> Array:
    return samples.summarize_at(
        np.arange(len(samples)), lambda targets: transform_targets(targets, settings.logged)
    )[0]


def system_of(samples: Observations, settings: Settings) -> System:
    points, tail = settings.features(samples.points(slice(None)))
    return System(settings.kernel, points, settings.smoothing / samples.weights, tail)


def fit_dense(samples: Observations, settings: Settings) -> Fit:
    values = point_values(samples, settings)
    with stage("Solving") as show:
        factor = factor_with_jitter(system_of(samples, settings))
        system, (weights, coefficients) = factor.system, factor.solve(values)
        show(0.5)
        precisions = factor.into_precisions()
    variances = np.divide(1, precisions, out=np.full_like(precisions, np.inf), where=precisions > 0)
    report = {
        "solver": "dense",
        "iterations": 0,
        "residual": system.checked_residual(values, weights, coefficients),
        "converged": True,
        "stopped": "solved directly",
        "error_method": "leave-one-out",
    }
    return Fit(
        Network(settings, system.points, samples.weights, weights, coefficients, 0, True),
        misfits=system.smoothing[:, None] * weights,
        loo_residuals=left_out_residuals(weights, precisions, values),
        loo_variances=np.maximum(variances - system.smoothing, 0),
        values=values,
        report=report,
    )


def fit_iterative(samples: Observations, settings: Settings, tol: float) -> Fit:
    """Leave-one-out needs the inverse's diagonal. The preconditioner's stands in for it, scaled to agree
    with the true one on some rows, which ride along in the solve as one more right side."""
    system, values = system_of(samples, settings), point_values(samples, settings)
    solver = IterativeSolver(system, settings.powers, values.shape[1] + 1, tol)
    precisions = np.maximum(solver.precondition.diagonal(), 1e-300)
    probed = sample_rows(len(system), min(_MOST_PROBES, len(system) // _ROWS_PER_PROBE + 1), seed=2)
    probe = np.zeros((len(system), 1))
    probe[probed, 0] = np.random.default_rng(0).choice([-1, 1], len(probed)) / np.sqrt(precisions[probed])
    solved, left, answer = solver.solve(values, probe)
    del solver
    # Random signs make the probed rows' effects on each other cancel on average.
    correction = float(np.clip(probe[:, 0] @ answer[:, 0] / len(probed), 0.1, 10))
    precisions *= correction

    rows, variances = sample_rows(len(system), 2 * CHECKED_ROWS), np.full(len(system), np.inf)
    variances[rows] = LocalVariance(system, settings.powers)(system.points[rows], skip_nearest=True)
    overstated = np.median((variances + system.smoothing)[rows] * precisions[rows])
    report = solved.report | {
        "error_method": "leave-one-out, estimated",
        "estimates": {
            "loo_ratio": correction,
            "std_ratio": float(np.sqrt(overstated)),
            "checked_rows": len(probed),
        },
    }
    return Fit(
        Network(
            settings, system.points, samples.weights, solved.weights, solved.coefficients, solved.order, False
        ),
        misfits=system.smoothing[:, None] * solved.weights + left,
        loo_residuals=solved.weights / precisions[:, None] + left,
        loo_variances=variances,
        values=values,
        report=report,
    )
