"""From samples to a network: tune, then take the solver that suits the size."""

import warnings
from collections.abc import Callable
from dataclasses import replace

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from sinapsa.compute.memory import fits_in_memory, matrices_fit
from sinapsa.estimators.observations import Observations
from sinapsa.kernels.kernel import Kernel
from sinapsa.kernels.sums import has_multipole
from sinapsa.rbf.choices import Choices
from sinapsa.rbf.paths import Fit, fit_dense, fit_iterative
from sinapsa.rbf.reduction import fit_reduced, place_centers, unexplained_variance
from sinapsa.rbf.settings import Settings
from sinapsa.rbf.tuning.search import Tuned, tune
from sinapsa.solvers.dense import DENSE_ROWS, require_dense_memory, suits_gpu
from sinapsa.solvers.iterative import iterative_memory
from sinapsa.solvers.reduced import require_reduced_memory
from sinapsa.solvers.system import relative_size

# Without a multipole method, a product over more rows than this takes seconds.
_MOST_DIRECT_ROWS = 100_000
_FEW_CENTERS, MANY_CENTERS = 2000, 4000
# Below this, rounding in the products of a smooth kernel stalls conjugate gradients.
_LEAST_ITERATED_SMOOTHING = 1e-9
# With smoothing=0, a fit that misses the samples by more than this, relative to their spread, warns.
_EXACT = 1e-5


def choose_settings(
    samples: Observations, choices: Choices, seed: int, like: Observations | None = None
) -> Tuned:
    """Tune, among the forms that suit the solver for these samples, or for those of `like`."""
    if choices.log and not samples.positive.all():
        raise ValueError(
            f"target_transform='log' needs positive targets; the least is {samples.targets.min()}."
        )
    solver, size = _solver_for(like or samples, choices)[0], len(like or samples)
    radial_only = solver == "iterative" or (solver == "reduced" and size > DENSE_ROWS)
    return tune(samples, choices, seed, radial_only, local=solver != "reduced")


def fit_network(
    samples: Observations,
    choices: Choices,
    seed: int,
    given: Tuned | None,
    reduce: Callable[..., Fit] = fit_reduced,
) -> Fit:
    """`given` settings replace tuning. `reduce` solves where the choices call for the reduced solver."""
    solver, count = _solver_for(samples, choices)
    if given is None:
        tuned = choose_settings(samples, choices, seed)
    else:
        tuned = replace(given, settings=given.settings.supported_by(samples))
    # Iterating far below the model's own error would change nothing but the time.
    tol = choices.tol or float(np.clip(0.02 * (tuned.relative_error or 1e-4), 1e-6, 1e-2))

    if solver == "dense":
        fit = fit_dense(samples, tuned.settings)
    elif solver == "reduced":
        fit = reduce(samples, tuned.settings, *place_centers(samples, tuned.settings, count, seed), tol)
    elif choices.solver == "iterative":
        fit = _iterate(samples, choices, tuned.settings, tol)
        if not (fit.report["converged"] or choices.kernel or given):
            return fit_network(samples, replace(choices, kernel="matern32"), seed, None)
    else:
        fit = _fit_large(samples, choices, tuned, tol, seed)
    _warn_of_shortfall(fit, choices)
    return replace(fit, optimism=tuned.optimism, report={"centers": len(fit.network.centers), **fit.report})


def _solver_for(samples: Observations, choices: Choices) -> tuple[str, int]:
    """The solver and the number of centres. Refuses, before any work, a job too large for memory."""
    size, (inputs, outputs) = len(samples), (len(samples.bounds), samples.targets.shape[1])
    solver, count = choices.solver, min(size, choices.centers or min(MANY_CENTERS, size // 2 + 1))
    if solver == "reduced" or (choices.centers and count < size):
        solver = "reduced"
    elif solver is None and (
        choices.tol == 0 or (size <= DENSE_ROWS and matrices_fit(9.0 * size**2)) or suits_gpu(size)
    ):
        solver = "dense"
    elif solver is None:
        summable = choices.stabilizer in (None, "radial") and not choices.additive
        affordable = size <= _MOST_DIRECT_ROWS or (
            summable and has_multipole(Kernel.radial("linear", np.ones(inputs)))
        )
        fits = fits_in_memory(iterative_memory(size, inputs, outputs + 1, inputs + 1))
        solver = (
            "iterative" if (affordable and fits) or choices.smoothing == 0 or choices.centers else "reduced"
        )
    if solver == "dense":
        require_dense_memory(size, "Leave solver at 'auto' to iterate instead, or give centers=3000.")
    elif solver == "reduced":
        require_reduced_memory(count)
    return solver, count


def _fit_large(samples: Observations, choices: Choices, tuned: Tuned, tol: float, seed: int) -> Fit:
    """Every point a centre, unless the kernel is so smooth that a few centres give the same function."""
    settings = tuned.settings
    if choices.smoothing != 0 and not choices.centers:
        centers, masses = place_centers(samples, settings, min(_FEW_CENTERS, len(samples)), seed)
        negligible = 0.05 * settings.smoothing
        if tuned.relative_error:
            negligible = max(negligible, max(0.05 * tuned.relative_error**2, 1e-12) / tuned.variance)
        if unexplained_variance(samples, settings, centers) <= negligible:
            return fit_reduced(samples, settings, centers, masses, tol)
    fit = _iterate(samples, choices, settings, tol)
    if fit.report["converged"] or choices.smoothing == 0 or choices.centers:
        return fit
    other = fit_reduced(
        samples, settings, *place_centers(samples, settings, min(MANY_CENTERS, len(samples)), seed), tol
    )
    return min(fit, other, key=lambda fit: float(np.linalg.norm(fit.loo_residuals)))


def _iterate(samples: Observations, choices: Choices, settings: Settings, tol: float) -> Fit:
    if choices.smoothing is None and settings.kernel.min_degree < 0:
        settings = replace(settings, smoothing=max(settings.smoothing, _LEAST_ITERATED_SMOOTHING))
    return fit_iterative(samples, settings, tol)


def _warn_of_shortfall(fit: Fit, choices: Choices) -> None:
    report = fit.report
    if report["solver"] == "dense" and choices.tol and report["residual"] > choices.tol:
        report |= {"tol": choices.tol, "converged": False, "stopped": "rounding error"}
    scale = np.maximum(fit.values.std(axis=0), 1e-6 * np.abs(fit.values).max(axis=0))
    missed = max(relative_size(fit.misfits, scale), report["residual"])
    if choices.smoothing == 0 and report["solver"] != "reduced" and missed > max(_EXACT, choices.tol or 0):
        report |= {"residual": missed, "converged": False, "stopped": "rounding error"}
        problem = f"With smoothing=0 the fit still misses the samples, by a residual of {missed:.2g}."
    elif not report["converged"]:
        problem = (
            f"The solve did not reach tol={report['tol']:.2g}; its residual is {report['residual']:.2g}."
        )
    else:
        return
    remedy = (
        "Give a smaller width, a rougher kernel such as matern32, or more smoothing, or leave them at 'auto'."
    )
    warnings.warn(f"{problem} {remedy}", ConvergenceWarning, stacklevel=7)
