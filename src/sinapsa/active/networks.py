"""Which network suits samples that crowd around peaks and fronts.

Marginal likelihood assumes a function equally rough everywhere. So its choice only enters a race, beside
splines and multiquadrics, which is won by leave-one-out error weighted by the volume around each sample.
"""

import warnings
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.linalg import LinAlgError

from sinapsa.active.box import Box
from sinapsa.compute.arrays import Array
from sinapsa.kernels.kernel import Kernel
from sinapsa.kernels.polynomials import determined_powers, monomial_count, monomial_powers
from sinapsa.kernels.profiles import PROFILES
from sinapsa.rbf.regressor import RBFRegressor
from sinapsa.rbf.settings import Settings, transform_targets
from sinapsa.solvers.dense import EPSILON, Cholesky
from sinapsa.solvers.system import System

# A spline's tail would be a polynomial in the raw inputs. On logarithmic axes a broad Matern stands in.
_SPLINES = {"cubic": "matern32", "quintic": "matern52", "thin_plate_spline": None, "linear": "matern12"}
# The mean of |z| over the root mean square of z is 0.8 for normal noise, and far less for a missed feature.
_EVENNESS_OF_NOISE = 0.65


def factor(settings: Settings, X: Array) -> tuple[Settings, Cholesky]:
    """With the smoothing raised as far as rounding requires."""
    points, tail = settings.features(X)
    for _ in range(20):
        try:
            return settings, Cholesky(
                System(settings.kernel, points, np.full(len(X), settings.smoothing), tail)
            )
        except LinAlgError:
            settings = _smoother(settings)
    raise LinAlgError("No smoothing makes the kernel matrix of these samples positive definite.")


def _smoother(settings: Settings) -> Settings:
    return replace(settings, smoothing=10 * max(settings.smoothing, EPSILON))


@dataclass(frozen=True, eq=False)
class Trial:
    """A network's settings, and how they predict each sample from the others."""

    settings: Settings
    residuals: Array
    """In the outputs' units."""
    precisions: Array

    @classmethod
    def of(cls, settings: Settings, X: Array, y: Array) -> "Trial":
        settings = replace(settings, logged=settings.logged & (y.min(axis=0) > 0))
        settings, cholesky = factor(settings, X)
        weights = cholesky.solve(transform_targets(y, settings.logged))[0]
        precisions = cholesky.into_precisions()
        residuals = weights / np.where(precisions > 0, precisions, np.inf)[:, None]
        unlogged = -y * np.expm1(np.clip(-residuals, -30, 30))
        return cls(settings, np.where(settings.logged, unlogged, residuals), precisions)

    @cached_property
    def roughness(self) -> Array:
        """The kernel variance that each sample's residual calls for, (samples, outputs)."""
        return self.residuals**2 * self.precisions[:, None]

    @cached_property
    def noisy(self) -> Array:
        """For each output, whether what the network smooths away is spread evenly, as noise is."""
        evenness = np.sqrt(self.roughness).mean(axis=0) / np.sqrt(self.roughness.mean(axis=0) + 1e-300)
        smooths = self.settings.smoothing * np.median(self.precisions) > 0.2
        return (evenness > _EVENNESS_OF_NOISE) & smooths & (self.settings.smoothing > 1e-11)

    @property
    def noise(self) -> Array:
        return np.sqrt(self.roughness.mean(axis=0) * self.settings.smoothing) * self.noisy


def race(box: Box, X: Array, y: Array, shares: Array, tuned: Settings) -> Trial:
    """The best network, given the share of the box around each sample."""
    floor = (1e-15 * np.abs(y).max(axis=0)) ** 2 + 1e-300

    def score(trial: Trial) -> float:
        return float(np.log(shares @ trial.residuals**2 + floor).mean())

    def attempt(profile: str, scales: Array) -> Trial:
        return Trial.of(_radial(box, X, tuned, profile, scales), X, y)

    def spline(profile: str, scales: Array) -> Trial:
        return (
            attempt(_SPLINES[profile] or "multiquadric", scales / 2)
            if box.log.any()
            else attempt(profile, scales)
        )

    # The tuned widths say which inputs matter, unless one sharp feature has misled them.
    stretch = tuned.kernel.terms[0].scales
    shapes = [
        np.ones(box.inputs),
        *[np.maximum(stretch / stretch.max(), 0.01)] * bool(box.inputs > 1 and stretch.any()),
    ]
    cubic, shape = min(((spline("cubic", shape), shape) for shape in shapes), key=lambda pair: score(pair[0]))
    field = [Trial.of(tuned, X, y), cubic, spline("quintic", shape)]
    if score(cubic) < score(field[-1]):
        field += [spline("thin_plate_spline", shape), spline("linear", shape)]

    scale = len(X) ** (1 / box.inputs) / 2
    best = attempt("multiquadric", scale * shape)
    for step in (0.5, 2.0):
        for moves in range(6):  # noqa: B007
            other = attempt("multiquadric", scale * step * shape)
            if score(other) >= score(best):
                break
            best, scale = other, scale * step
        if moves:
            break
    return min([*field, best], key=score)


def _radial(box: Box, X: Array, tuned: Settings, profile: str, scales: Array) -> Settings:
    degree = max(0, PROFILES[profile].min_degree)
    if degree and monomial_count(box.inputs, degree) > len(X) / 2:
        profile, degree = "matern52", 0
    powers = determined_powers(
        2 * (X - box.low) / (box.high - box.low) - 1, monomial_powers(box.inputs, degree)
    )
    kernel = Kernel.radial(profile, scales)
    size = np.abs(kernel.matrix(np.zeros((1, box.inputs)), np.linspace(0, np.ones(box.inputs), 5))).max()
    bends = box.straighten(box.high) - box.straighten(box.low)
    smoothing = float(size * EPSILON * len(X) ** 0.5)
    return Settings(box.low, box.high - box.low, bends * box.log, kernel, powers, smoothing, tuned.logged)


def tune(box: Box, X: Array, y: Array) -> Settings:
    """What `RBFRegressor` would choose, as settings for the raw inputs."""
    options = {"warp": False, "degree": 0} if box.log.any() else {}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # a poor entrant only loses the race
        settings = RBFRegressor(**options).fit(box.straighten(X), y).network_.settings  # type: ignore[arg-type]
    if not box.log.any():
        return settings
    # A bend of log(high / low) is exactly the logarithm, so the network itself takes raw inputs.
    low, high = (
        np.exp(end, out=end.copy(), where=box.log) for end in (settings.low, settings.low + settings.span)
    )
    return replace(settings, low=low, span=high - low, bends=settings.span * box.log)


def regressor(settings: Settings, X: Array, y: Array) -> RBFRegressor:
    """An ordinary fitted network with these settings."""
    while True:
        try:
            return RBFRegressor()._fit(X, y, None, settings)
        except LinAlgError:
            if settings.smoothing > 1:
                raise
            settings = _smoother(settings)
