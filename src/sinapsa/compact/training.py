"""Moving the centres, the widths and the norm, with the output weights solved out at every step.

The loss is minus the log marginal likelihood of the targets under v ~ N(0, noise / ridge). Unlike the squared
error it settles the ridge too, and does not reward units that cancel each other with huge weights.
"""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.linalg.lapack import dpotrf, dtrtri
from scipy.optimize import minimize

from sinapsa.compact.network import HiddenLayer, project
from sinapsa.compact.output import LEAST_RIDGE, Rows, moments
from sinapsa.compute.arrays import Array

PARTS = ("centers", "widths", "norm")
# With more inputs than this, W stays diagonal.
MOST_MIXED_INPUTS = 40
# Prior standard deviations of a move: of a centre in widths, of a log width, of W on and off its diagonal.
_PRIORS = {"centers": 0.5, "widths": 0.7, "norm": 1.0, "mixing": 0.1, "ridge": 2.0}
# For each row: a squared error that counts as none, so that its logarithm stays finite.
_NO_ERROR = 1e-13


def _loss(rows: int, errors: Array, log_determinant: Any) -> Any:
    """`errors` are penalised sums of squares, outputs last; the determinant is of I + G'G / ridge."""
    return rows / 2 * np.log(errors).sum(axis=-1) + errors.shape[-1] / 2 * log_determinant


def best_ridge(layer: HiddenLayer, rows: Rows, fixed: float | None) -> tuple[float, float]:
    """The least loss, and the ridge that gives it."""
    gram, right, squares = moments(layer, rows)
    spectrum, axes = np.linalg.eigh(gram)
    least = LEAST_RIDGE * len(rows)
    ridges = np.geomspace(2 * least, 1e3, 40) if fixed is None else np.array([max(fixed, least)])
    shifted = spectrum.clip(0) + ridges[:, None]
    errors = (squares - (1 / shifted) @ (axes.T @ right) ** 2).clip(0) + _NO_ERROR * len(rows)
    losses = _loss(len(rows), errors, np.log(shifted / ridges[:, None]).sum(axis=1))
    return float(losses.min()), float(ridges[losses.argmin()]) if fixed is None else fixed


def widened(layer: HiddenLayer, rows: Rows, ridge: float | None) -> HiddenLayer:
    """The layer with all its widths scaled by the factor that suits the targets best."""
    options = [replace(layer, widths=layer.widths * factor) for factor in (0.25, 0.5, 1.0, 2.0, 4.0)]
    return min(options, key=lambda option: best_ridge(option, rows, ridge)[0])


def loss_and_slopes(layer: HiddenLayer, rows: Rows, ridge: float) -> tuple[float, Array, Array, Array, float]:
    """The loss, and its derivatives by the projected centres, the log widths, W and the log ridge.

    W's derivative is taken with the projected centres held still.
    """
    gram, right, squares = moments(layer, rows)
    units, outputs = right.shape
    factor = dpotrf(gram + ridge * np.eye(units), lower=True)[0]
    root = dtrtri(factor, lower=True)[0]
    inverse, whitened = root.T @ root, root @ right
    weights = root.T @ whitened
    errors = (squares - (whitened**2).sum(axis=0)).clip(0) + _NO_ERROR * len(rows)
    loss = _loss(len(rows), errors, 2 * np.log(factor.diagonal()).sum() - units * np.log(ridge))
    scaled = weights * (len(rows) / errors)
    by_ridge = (ridge * np.vdot(scaled, weights) + outputs * (ridge * inverse.trace() - units)) / 2
    coupling = outputs * inverse[:-1]

    def summed(blocks: list[slice]) -> tuple[Any, Any]:
        by_unit: Any = 0
        by_metric: Any = 0
        for block in (rows[block] for block in blocks):
            points = layer.project(block.points)
            activations = layer.activations(points)
            slopes = coupling @ activations
            slopes -= scaled[:-1] @ (block.targets.T - weights.T @ activations)
            pulls, mass = layer.pulls(activations, slopes), block.weights[:, None]
            by_unit += pulls @ (mass * np.column_stack([points, np.ones(len(points)), (points**2).sum(1)]))
            moves, gaps = mass * layer.point_slopes(points, pulls), block.points - layer.centers[0]
            by_metric += (gaps * moves).sum(axis=0) if layer.metric.ndim == 1 else gaps.T @ moves
        return by_unit, by_metric

    by_unit, by_metric = map(np.sum, zip(*layer.over_blocks(summed, len(rows)), strict=True), (0, 0))
    centers, first, total, second = layer.projected_centers, by_unit[:, :-2], by_unit[:, -2], by_unit[:, -1]
    by_centers = 2 * (first - total[:, None] * centers)
    by_widths = 2 * (second - ((2 * first - total[:, None] * centers) * centers).sum(axis=1))
    return float(loss), by_centers, by_widths, by_metric, float(by_ridge)


class Trainer:
    """L-BFGS on the moves away from a starting layer. It can be paused, to look at held-out rows."""

    def __init__(self, layer: HiddenLayer, rows: Rows, parts: frozenset[str], ridge: float | None) -> None:
        self.start, self.rows, self.fixed_ridge = layer, rows, ridge
        self.start_ridge = max(best_ridge(layer, rows, ridge)[1], LEAST_RIDGE * len(rows))
        size, inputs = layer.centers.shape
        self.full = layer.metric.ndim == 2
        self.unproject: Any = np.linalg.pinv(layer.metric) if self.full else 1 / layer.metric
        self.diagonal = np.eye(inputs, dtype=bool) if self.full else np.ones(inputs, bool)
        priors = {
            "centers": np.full(size * inputs, _PRIORS["centers"]),
            "widths": np.full(size, _PRIORS["widths"]),
            "norm": np.where(self.diagonal, _PRIORS["norm"], _PRIORS["mixing"]).ravel(),
            "ridge": np.full(1, _PRIORS["ridge"]),
        }
        # W acts on every unit at once, so a step in it must be shorter; the ridge acts on little.
        paces = {"centers": 0.5, "widths": 1.0, "norm": size**-0.5, "ridge": 3.0}
        moving = parts | ({"ridge"} if ridge is None else set())
        self.paces = np.concatenate([np.full(len(priors[p]), paces[p] * (p in moving)) for p in priors])
        self.priors = np.concatenate(list(priors.values()))
        self.splits = np.cumsum([len(prior) for prior in priors.values()])[:-1]
        self.position, self.iterations = np.zeros(len(self.paces)), 0

    def _unpack(self, position: Array) -> tuple[HiddenLayer, Array, float]:
        start = self.start
        shifts, log_widths, metric_step, log_ridge = np.split(position * self.paces, self.splits)
        shifts = shifts.reshape(start.centers.shape) * start.widths[:, None]
        metric_step = metric_step.reshape(start.metric.shape)
        change = np.where(self.diagonal, np.exp(metric_step.clip(-30, 30)), metric_step)
        layer = HiddenLayer(
            start.centers + project(shifts, self.unproject),
            start.widths * np.exp(log_widths.clip(-30, 30)),
            project(start.metric, change),
            start.normalized,
        )
        return layer, change, self.start_ridge * float(np.exp(log_ridge[0].clip(-30, 30)))

    def objective(self, position: Array) -> tuple[float, Array]:
        layer, change, free_ridge = self._unpack(position)
        ridge = max(free_ridge, LEAST_RIDGE * len(self.rows))
        loss, by_centers, by_widths, by_metric, by_ridge = loss_and_slopes(layer, self.rows, ridge)
        gaps, start = layer.centers - layer.centers[0], self.start
        if self.full:
            by_change = start.metric.T @ (by_metric + gaps.T @ by_centers)
        else:
            by_change = start.metric * (by_metric + (gaps * by_centers).sum(axis=0))
        by_shifts = project(project(by_centers, layer.metric.T), self.unproject.T) * start.widths[:, None]
        by_bends = by_change * np.where(self.diagonal, change, 1.0)
        slopes = [by_shifts.ravel(), by_widths, by_bends.ravel(), [by_ridge * (free_ridge >= ridge)]]
        moves = position * self.paces / self.priors
        return loss + moves @ moves / 2, (np.concatenate(slopes) + moves / self.priors) * self.paces

    def advance(self, iterations: int) -> None:
        if iterations > 0:
            options = {"maxiter": iterations, "maxcor": 20, "ftol": 1e-10}
            found = minimize(self.objective, self.position, jac=True, method="L-BFGS-B", options=options)
            self.position, self.iterations = found.x, self.iterations + int(found.nit)

    def result(self) -> tuple[HiddenLayer, float]:
        """The layer, and the ridge to solve its output weights with."""
        layer, _, ridge = self._unpack(self.position)
        if self.fixed_ridge is not None:
            return layer, self.fixed_ridge
        return layer, max(ridge, LEAST_RIDGE * len(self.rows))
