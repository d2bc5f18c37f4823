"""From samples to a network: tune, pick a solver for the size, solve, and leave each point out."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sinapsa.compute.arrays import Array
from sinapsa.rbf.choices import Choices
from sinapsa.rbf.network import Network
from sinapsa.rbf.samples import Samples
from sinapsa.rbf.settings import Settings, transform_targets
from sinapsa.rbf.tuning.search import Tuned, tune
from sinapsa.solvers.dense import Cholesky
from sinapsa.solvers.system import System, root_mean_square


@dataclass(frozen=True, eq=False)
class Fit:
    network: Network
    held_out: Array
    held_out_variances: Array
    optimism: float
    interpolates: NDArray[np.bool_]
    report: dict[str, Any]


def fit_network(samples: Samples, choices: Choices, seed: int, settings: Settings | None) -> Fit:
    tuned = Tuned(settings) if settings else tune(samples, choices, seed, False, True)
    s = tuned.settings
    values = samples.summarize_at(np.arange(len(samples)), lambda t: transform_targets(t, s.logged))[0]
    points, tail = s.features(samples.points)
    system = System(s.kernel, points, s.smoothing / samples.weights, tail)
    factor = Cholesky(system)
    w, c = factor.solve(values)
    p = factor.into_precisions()
    r = w / np.where(p > 0, p, np.inf)[:, None]
    with np.errstate(divide="ignore"):
        v = np.maximum(1 / p - system.smoothing, 0)
    report = {
        "centers": len(points),
        "solver": "dense",
        "iterations": 0,
        "residual": system.checked_residual(values, w, c),
        "stopped": "solved directly",
        "error_method": "leave-one-out",
        "steps": tuned.steps,
    }
    return Fit(
        Network(s, points, samples.weights, w, c, 0, True),
        values - r,
        v,
        tuned.optimism,
        root_mean_square(w * system.smoothing[:, None]) < 0.01 * root_mean_square(r),
        report,
    )
