"""The error of a network over the box, and the points that would reduce it most.

The squared error at x is taken as s(x) P(x): P is the kernel's posterior variance, which depends on the
samples' places alone, and s the kernel variance that the leave-one-out residuals near x call for.
"""

import numpy as np
from scipy.spatial import KDTree

from sinapsa.active.box import Box
from sinapsa.active.networks import ROUNDING, Trial, factor, output_variances
from sinapsa.active.probes import Probes
from sinapsa.compute.arrays import Array
from sinapsa.solvers.dense import Cholesky

_CANDIDATES = 500
# A jump is where this share of the samples, and at least so many for each input, lie within one mean
# spacing, and the residuals are still this large a part of the output's standard deviation.
_CROWD_SHARE, _LEAST_CROWD, _JUMP_RESIDUAL = 0.15, 8, 0.02


def _roughness(trial: Trial, probes: Probes) -> Array:
    # Noise is the same everywhere: following its chance highs would only unbalance the design.
    return np.where(trial.noisy, trial.roughness.mean(axis=0), probes.spread(trial.roughness))


def estimate_error(box: Box, X: Array, trial: Trial, probes: Probes) -> Array:
    """Each output's root mean square error over the box, against the function without its noise."""
    settings, cholesky = factor(trial.settings, X)
    variances = cholesky.variance(*settings.features(box.raw(probes.points)))[:, None]
    variances = variances + settings.smoothing * ~trial.noisy
    return np.sqrt(probes.weights @ (_roughness(trial, probes) * variances) + trial.rounding**2)


def covariance(cholesky: Cholesky, points: Array, tail: Array) -> Array:
    """The posterior covariance among points, whose diagonal is `cholesky.variance`."""
    kernel = cholesky.system.kernel
    columns = kernel.matrix(points, cholesky.system.points).T
    parts = cholesky.to_monomials.T @ tail.T
    by_tail = parts.T @ (0.5 * cholesky.inner @ parts - cholesky.basis.T @ columns)
    whitened = cholesky.whiten(columns - cholesky.image @ parts)
    return kernel.matrix(points, points) + by_tail + by_tail.T - whitened.T @ whitened


class Planner:
    """Hands out points one by one, each the best given that the earlier ones will be answered."""

    def __init__(
        self,
        box: Box,
        X: Array,
        y: Array,
        others: Array,
        pending: Array,
        trial: Trial,
        probes: Probes,
        rng: np.random.Generator,
    ) -> None:
        settings, cholesky = factor(trial.settings, np.concatenate([X, pending]))
        points, tail = settings.features(box.raw(probes.points))
        sizes = output_variances(y, probes.shares(len(X)))
        roughness = _roughness(trial, probes) @ (1 / sizes)
        weights = probes.weights * (roughness + 1e-100)

        self.probes, self.promise = probes.points, np.clip(2 * probes.promise - 1, 1e-3, 1) ** 2
        known = KDTree(box.unit(np.concatenate([X, others, pending])))
        self.gaps = known.query(probes.points)[0]
        spacing = len(X) ** (-1 / box.inputs)
        self.least_gap = 0.25 * spacing**2
        # Halving the cell around a jump always pays best, and would take the whole budget.
        missed = (trial.residuals**2 > _JUMP_RESIDUAL**2 * sizes)[probes.neighbors].any(axis=(1, 2))
        crowds = known.query_ball_point(probes.points, spacing, return_length=True)
        self.gaps[missed & (crowds > max(_LEAST_CROWD * box.inputs, _CROWD_SHARE * known.n))] = 0

        # Priority sampling: keep the probes that hold most of the error, weighted to stand for the rest.
        held = weights * (cholesky.variance(points, tail) + settings.smoothing) * (self.gaps > self.least_gap)
        self.steers = bool(held.sum() > ROUNDING**2)
        priorities = held / (1 - rng.random(len(held)))
        order = np.argsort(-priorities)
        self.kept = kept = order[: min(_CANDIDATES, len(order) - 1)]
        self.weights = weights[kept] * np.maximum(1, priorities[order[len(kept)]] / (held[kept] + 1e-300))
        self.covariance = covariance(cholesky, points[kept], tail[kept])
        self.smoothing, self.left = settings.smoothing, len(kept) // 4

    def refine(self) -> Array:
        """The point whose answer is expected to remove most squared error from the box."""
        self.left -= 1
        allowed = self.gaps[self.kept] > self.least_gap
        if not (self.steers and allowed.any()):
            return self.explore()
        variances = np.maximum(self.covariance.diagonal(), 0) + self.smoothing
        gains = self.weights @ self.covariance**2 / variances * self.promise[self.kept]
        best = int(np.where(allowed, gains, -1).argmax())
        column = self.covariance[best].copy()
        # Where rounding has broken the Cauchy-Schwarz bound, repeated updates would blow up.
        column = np.clip(column / variances[best] ** 0.5, -(variances**0.5), variances**0.5)
        self.covariance -= np.outer(column, column)
        return self._take(self.kept[best])

    def explore(self) -> Array:
        """A point in a large empty region, where a feature could hide unseen."""
        self.left -= 1
        walls = np.minimum(self.probes, 1 - self.probes).min(axis=1)
        # A ball that sticks out of the box explores less, and with many inputs the largest gaps all do.
        room = np.minimum(self.gaps, 2 * self.probes.shape[1] * walls)
        return self._take(int((room * self.promise**0.5).argmax()))

    def _take(self, index: int) -> Array:
        point = self.probes[index]
        self.gaps = np.minimum(self.gaps, np.linalg.norm(self.probes - point, axis=1))
        return point
