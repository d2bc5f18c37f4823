"""A network with fewer centres than rows: placing the centres, and solving for it on streamed rows."""

import warnings
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from sinapsa.compute.arrays import Array, Indices, root_mean_square, sample_rows
from sinapsa.compute.gpu.devices import to_device
from sinapsa.compute.memory import stays_on_gpu
from sinapsa.compute.neighbors import NeighborSearch
from sinapsa.compute.progress import stage
from sinapsa.compute.threads import row_blocks
from sinapsa.estimators.observations import Observations
from sinapsa.kernels.polynomials import determined_powers
from sinapsa.rbf.network import Network
from sinapsa.rbf.paths import Fit, point_values
from sinapsa.rbf.settings import Settings
from sinapsa.rbf.tuning.objective import least_smoothing
from sinapsa.solvers.dense import factor_with_jitter
from sinapsa.solvers.reduced import ReducedSolver, Rows, Summed, sum_over
from sinapsa.solvers.system import CHECKED_ROWS, System, relative_size

_CLUSTERED_ROWS_PER_CENTER = 10
_STREAMED_NUMBERS = 2**19
# Up to this many rows times centres squared, the normal equations are formed whole.
_WHOLE_WORK = 5e10


class Population(NamedTuple):
    """A table that lies elsewhere, and of which the samples are a random part."""

    size: int
    """Its distinct rows, whose weights sum to this."""
    shares: Array
    """The relative weight of the rows that each sample stands for."""
    summed: Callable[[Settings, Indices], Summed]
    """From the settings and the samples to withhold, sums over the table's `solver_rows`."""


def solver_rows(settings: Settings, X: Array, values: Array, weights: Array, withheld: Any) -> Rows:
    """With a mask of `withheld` rows, a copy of the first output follows that leaves those out."""
    weights = np.repeat(weights[:, None], values.shape[1] + (withheld is not None), axis=1)
    if withheld is not None:
        values = np.column_stack([values, values[:, 0]])
        weights[withheld, -1] = 0
    return Rows(*settings.features(X), values, weights)


def streamed_blocks(rows: int, inputs: int) -> list[slice]:
    return row_blocks(rows, _STREAMED_NUMBERS // inputs)


def place_centers(samples: Observations, settings: Settings, count: int, seed: int) -> tuple[Array, Array]:
    """Centres in the kernel's coordinates, by k-means in its metric, and the weight of rows near each."""
    from sklearn.cluster import KMeans  # its import takes longer than a small fit

    rows = sample_rows(len(samples), max(_CLUSTERED_ROWS_PER_CENTER * count, 5000), seed)
    points, weights = settings.features(samples.points(rows))[0], samples.weights[rows]
    scales = settings.kernel.terms[0].inverse_length_scales
    with stage("Placing centres"), warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        start = "k-means++" if count <= 300 else "random"
        labels = KMeans(
            count, init=start, n_init=1, max_iter=3 if count > 300 else 30, random_state=seed
        ).fit_predict(points * scales)
    sizes, masses = np.bincount(labels), np.bincount(labels, weights) * samples.weights.sum() / weights.sum()
    sums = np.stack([np.bincount(labels, column) for column in points.T], axis=1)
    return sums[sizes > 0] / sizes[sizes > 0, None], masses[sizes > 0]


def _center_system(settings: Settings, centers: Array) -> System:
    """Without noise, and with only the tail that makes the kernel definite."""
    needed = settings.powers.sum(axis=1) <= settings.kernel.min_degree
    floor = np.full(len(centers), least_smoothing(settings.kernel, len(centers)))
    return System(settings.kernel, centers, floor, settings.tail(centers)[:, needed])


def unexplained_variance(samples: Observations, settings: Settings, centers: Array) -> float:
    """The part of the kernel's variance at the rows that no network on these centres can express."""
    points, tail = settings.features(samples.points(sample_rows(len(samples), 1000, seed=3)))
    system = _center_system(settings, centers)
    return float(factor_with_jitter(system).variance(points, tail[:, : system.tail.shape[1]]).mean())


def fit_reduced(
    samples: Observations,
    settings: Settings,
    centers: Array,
    masses: Array,
    tol: float,
    population: Population | None = None,
) -> Fit:
    """With a `population` the network is fitted to all of that, and judged at the samples."""
    settings = _reduced_settings(settings, centers, population.size if population else len(samples))
    values, size = point_values(samples, settings), len(samples)
    outputs, total = values.shape[1], float(population.size if population else samples.weights.sum())
    small = size * len(centers) ** 2 <= _WHOLE_WORK and size * len(settings.low) <= 4 * _STREAMED_NUMBERS
    whole = not population and (small or size <= 4 * len(centers))
    # To measure the leave-one-out estimate, a copy of the first output is fitted without some rows.
    withheld = sample_rows(size, 0 if whole else min(CHECKED_ROWS, size // 20), seed=4)

    def block(which: Indices, weights: Array = samples.weights) -> Rows:
        left_out = None if whole else np.isin(which, withheld)
        return solver_rows(settings, samples.points(which), values[which], weights[which], left_out)

    if population:
        sample = block(np.arange(size), population.shares)
    else:
        enough = int(np.clip(size / 10, 3 * len(centers), 10 * len(centers) + 2000))
        sample = block(sample_rows(size, size if whole else enough, seed=5))
    solver = ReducedSolver(
        _center_system(settings, centers),
        settings.smoothing,
        sample if whole else _standing_for_all(sample, total, settings, centers),
    )
    # Blocks follow the order of the user's array, which may be a file.
    stored = np.argsort(samples.rows)
    parts = [stored[rows] for rows in streamed_blocks(size, len(settings.low))]
    scales = np.maximum(values.std(axis=0), 1e-6 * root_mean_square(values))
    resident = []
    if stays_on_gpu(size * sum(array[0].nbytes for array in sample)):
        resident = [Rows._make(map(to_device, block(which))) for which in parts]

    def summed_here(function: Callable[[Rows], Array]) -> Array:
        return sum_over(resident or map(block, parts), function)

    summed = population.summed(settings, withheld) if population else summed_here
    solved = solver.solve(summed, tol * np.append(scales, 2 * scales[0]), total)

    def network_of(chosen: list[int]) -> Network:
        weights, coefficients = (
            array.take(chosen, axis=1) for array in (solved.weights, solved.coefficients)
        )
        return Network(settings, centers, masses, weights, coefficients, 0, True)

    network, misfits = network_of(list(range(outputs))), np.empty_like(values)
    for which in parts:
        misfits[which] = values[which] - network.values(samples.points(which))
    checked = sample_rows(size, CHECKED_ROWS)
    report = solved.report | {
        "tol": tol,
        "residual": relative_size(misfits[checked], scales),
        "error_method": "leave-one-out",
    }
    if whole:
        leverages = samples.weights * solver.leverages(sample.points, sample.tail)
        residuals = misfits / np.maximum(1 - leverages, 1e-9)[:, None]
    else:
        typical = solver.leverages(sample.points[:300], sample.tail[:300]).mean()
        residuals = misfits / np.maximum(1 - typical * samples.weights, 0.5)[:, None]
        actual = values[withheld] - network_of([outputs] * outputs).values(samples.points(withheld))
        ratio = (np.linalg.norm(residuals[withheld, 0]) + 1e-300) / (np.linalg.norm(actual[:, 0]) + 1e-300)
        residuals /= min(ratio, 1.0)
        estimates = {"loo_ratio": float(ratio), "checked_rows": len(withheld)}
        report |= {"error_method": "leave-one-out, estimated", "estimates": estimates}
    del solver
    resident.clear()

    variances = np.full(size, np.inf)
    # On a copy, so that the fitted model does not keep the factor.
    calibrating = sample_rows(size, 1200)
    variances[calibrating] = replace(network).variance(samples.points(calibrating))
    return Fit(network, misfits, residuals, variances, values, report)


def _reduced_settings(settings: Settings, centers: Array, rows: int) -> Settings:
    powers = determined_powers(2 * settings.unit(settings.raw(centers)) - 1, settings.powers)
    needed = [(p.sum(axis=1) <= settings.kernel.min_degree).sum() for p in (powers, settings.powers)]
    if needed[0] < needed[1]:
        raise ValueError(
            f"{len(centers)} centres are too few for this kernel's tail; ask for more, or a Matern kernel."
        )
    return replace(
        settings, powers=powers, smoothing=max(settings.smoothing, least_smoothing(settings.kernel, rows))
    )


def _standing_for_all(sample: Rows, total: float, settings: Settings, centers: Array) -> Rows:
    """The sample at the weight of all rows, and a light row at each centre in case the sample missed it."""
    weights = sample.weights * total / sample.weights[:, 0].sum()
    nearest = NeighborSearch(sample.points * settings.kernel.terms[0].inverse_length_scales).nearest(
        centers * settings.kernel.terms[0].inverse_length_scales, 1
    )[:, 0]

    light = np.full((len(centers), weights.shape[1]), 0.2 * weights.mean())
    extra = Rows(centers, settings.tail(centers), sample.values[nearest], light)
    return Rows(*(np.concatenate(pair) for pair in zip(sample._replace(weights=weights), extra, strict=True)))
