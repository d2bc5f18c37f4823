"""Logits on fewer centres than rows: propagation on rows in memory, and descent on rows that stream by."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy import optimize, special

from sinapsa.compute.arrays import Array
from sinapsa.compute.gpu.devices import block_numbers, to_device, to_device_of, to_host, work_namespace
from sinapsa.compute.matrices import add_square, column_squares, solve_factored, solve_lower
from sinapsa.compute.progress import stage
from sinapsa.compute.threads import row_blocks, serial_blas
from sinapsa.kernels.direct import direct_sum
from sinapsa.kernels.kernel import Kernel
from sinapsa.rbf.classes.propagation import progress_report
from sinapsa.rbf.classes.sites import softened
from sinapsa.rbf.predictive import all_classes
from sinapsa.solvers.dense import factor_with_jitter
from sinapsa.solvers.reduced import Rows, Summed, cholesky_with_floor
from sinapsa.solvers.system import System

_BLOCK_NUMBERS, _MOST_PASSES = 2**22, 150


class Basis:
    """The kernels at the centres, whitened so that their penalty is a sum of squares, and then the tail."""

    def __init__(self, centers: System, level: float, points: Array, tail: Array) -> None:
        self.centers, self.whitener, self.size = centers, factor_with_jitter(centers), len(centers)
        self.level, self.penalties = level, np.append(np.full(self.size, level), np.zeros(tail.shape[1]))
        self.blocks = row_blocks(len(points), block_numbers(_BLOCK_NUMBERS) // self.size)
        self.features = work_namespace().zeros((len(self.penalties), len(points)), order="F")
        self.features[self.size :] = to_device(tail.T)
        for rows in self.blocks:
            columns = centers.kernel.matrix(to_device(points[rows]), centers.points).T
            self.features[: self.size, rows] = self.whitener.whiten(columns)

    def unexplained(self) -> Array:
        """The variance at each point that no network on these centres can express."""
        if self.centers.kernel.min_degree >= 0:
            return np.zeros(self.features.shape[1])
        return (
            np.maximum(self.centers.kernel.at_zero - column_squares(self.features[: self.size]), 0)
            / self.level
        )

    def plain(self, unknowns: Array) -> Array:
        """The network's weights over its coefficients."""
        return np.concatenate([self.whitener.unwhiten(unknowns[: self.size]), unknowns[self.size :]])


class Reduced:
    """The regression on the sites within a basis."""

    def __init__(self, basis: Basis, precisions: Array) -> None:
        self.basis, self.precisions = basis, precisions[:, None]
        normal = work_namespace().zeros((len(basis.penalties),) * 2, order="F")
        for rows in basis.blocks:
            add_square(normal, basis.features[:, rows] * to_device_of(normal, np.sqrt(precisions[rows])))
        self.normal = cholesky_with_floor(normal, basis.penalties)

    def unknowns(self, values: Array) -> Array:
        features = self.basis.features
        return solve_factored(
            self.normal, to_host(features @ to_device_of(features, self.precisions * values))
        )

    def __call__(self, values: Array) -> tuple[Array, Array]:
        features = self.basis.features
        scores = to_host(features.T @ to_device_of(features, self.unknowns(values)))
        return scores, self.precisions * (values - scores)

    def into_variances(self) -> Array:
        parts = [
            column_squares(solve_lower(self.normal, self.basis.features[:, rows]))
            for rows in self.basis.blocks
        ]
        variances = np.concatenate(parts)
        return variances / np.maximum(1 - self.precisions[:, 0] * variances, 1e-9)


def descend(
    regression: Reduced, start: Array, temperature: float, summed: Summed, total: float, tol: float
) -> tuple[Array, dict[str, Any]]:
    """The unknowns of least penalised log loss on all rows, whose weights sum to `total`, and a report.

    So many rows leave little variance, and one temperature serves them all. The `regression` on a sample
    scales the unknowns so that the curvature is near the identity.
    """
    basis, lower, residuals = regression.basis, regression.normal, list[float]()

    def unknowns_at(step: Array) -> Array:
        return start + solve_lower(lower, step.reshape(start.shape), transposed=True)

    def cost(show: Callable[[float], None], step: Array) -> tuple[float, Array]:
        unknowns, centers = unknowns_at(step), basis.centers
        sums = summed(
            partial(loss_sums, centers.kernel, centers.points, basis.plain(unknowns), temperature, total)
        )
        slopes = np.concatenate([basis.whitener.whiten(sums[: basis.size]), sums[basis.size : -1]])
        slope = solve_lower(lower, slopes + basis.penalties[:, None] * unknowns).ravel()
        residuals.append(float(np.sqrt(slope @ slope / 2 / total)))
        show(1 - 0.8 ** len(residuals))
        return sums[-1, 0] + 0.5 * basis.penalties @ (unknowns**2).sum(axis=1), slope

    def stop_if_settled(intermediate_result: Any) -> None:
        if residuals[-1] <= tol:
            raise StopIteration

    limits = {"ftol": 0, "gtol": 0, "maxfun": _MOST_PASSES, "maxcor": 20}
    with serial_blas(), stage("Solving") as show:
        found = optimize.minimize(
            partial(cost, show),
            0 * start.ravel(),
            jac=True,
            method="L-BFGS-B",
            options=limits,
            callback=stop_if_settled,
        )
    return unknowns_at(found.x), progress_report(found.nfev, residuals[-1], tol)


def loss_sums(
    kernel: Kernel, centers: Array, plain: Array, temperature: float, total: float, block: Rows
) -> Array:
    """One block's part of the log loss: its slopes along the weights and the tail, then its value."""
    outputs, size = plain.shape[1], len(centers)
    scores = direct_sum(kernel, centers, plain[:size])(block.points) + block.tail @ plain[size:]
    counts = softened(all_classes(block.values[:, :outputs]) * block.weights[:, :1], total)
    logs = special.log_softmax(all_classes(scores / temperature, total=0), axis=1)
    slopes = (counts.sum(axis=1, keepdims=True) * np.exp(logs) - counts)[:, -outputs:]
    slopes *= (2 if outputs == 1 else 1) / temperature
    loss = np.full((1, outputs), -np.vdot(counts, logs))
    return np.concatenate([direct_sum(kernel, block.points, slopes)(centers), block.tail.T @ slopes, loss])
