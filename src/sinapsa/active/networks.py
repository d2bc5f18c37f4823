"""Which network suits samples that crowd around peaks and fronts.

Marginal likelihood assumes a function equally rough everywhere. So its choice only enters a race, beside
splines and multiquadrics, which is won by leave-one-out error weighted by the volume around each sample,
together with the error that rounding adds.
"""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from sinapsa.active.box import Box
from sinapsa.compute.arrays import Array, root_mean_square, sample_rows
from sinapsa.kernels.kernel import Kernel
from sinapsa.kernels.polynomials import determined_powers, monomial_count, monomial_powers
from sinapsa.kernels.profiles import PROFILES
from sinapsa.rbf.regressor import RBFRegressor
from sinapsa.rbf.settings import Settings, transform_targets
from sinapsa.rbf.tuning.objective import least_smoothing
from sinapsa.solvers.dense import Cholesky, factor_with_jitter
from sinapsa.solvers.system import System

# A spline's tail would be a polynomial in the raw inputs. On logarithmic axes a broad Matern stands in.
_STAND_INS = {
    "cubic": "matern32",
    "quintic": "matern52",
    "thin_plate_spline": "multiquadric",
    "linear": "matern12",
}
ROUNDING = 1e-13
_ROUNDING_ROWS = 100
# More samples lower a network's residuals but not its rounding. One that steers with rounding to spare
# places them for a kernel that can still use them; one at its limit would crowd them to no effect.
_HEADROOM = 300
_SHAPED = "multiquadric", "inverse_quadratic"
# The mean of |z| over the root mean square of z is 0.8 for normal noise, and far less for a missed feature.
_EVENNESS_OF_NOISE = 0.65
# Less smoothing than this is there only for rounding.
_LEAST_NOISE = 1e-11
_MARGIN_OVER_NOISE = 1.25


def output_variances(y: Array, shares: Array) -> Array:
    """Over the box, to put the outputs on one scale. Infinite for a constant, so that it is ignored."""
    variances = shares @ (y - shares @ y) ** 2
    return np.where(variances > (ROUNDING * np.abs(y).max(axis=0)) ** 2, variances, np.inf)


def factor(settings: Settings, X: Array) -> tuple[Settings, Cholesky]:
    """With the smoothing raised as far as rounding requires."""
    points, tail = settings.features(X)
    cholesky = factor_with_jitter(System(settings.kernel, points, np.full(len(X), settings.smoothing), tail))
    return replace(settings, smoothing=float(cholesky.system.smoothing[0])), cholesky


@dataclass(frozen=True, eq=False)
class Trial:
    """A network's settings, and how they predict each sample from the others."""

    settings: Settings
    residuals: Array
    """In the outputs' units."""
    precisions: Array
    rounding: Array
    """For each output, the root mean square error of the solve and the sum, which the residuals miss."""

    @classmethod
    def of(cls, settings: Settings, X: Array, y: Array) -> "Trial":
        settings = replace(settings, logged=settings.logged & (y.min(axis=0) > 0))
        settings, cholesky = factor(settings, X)
        values, system = transform_targets(y, settings.logged), cholesky.system
        weights, coefficients = cholesky.solve(values)
        rows = sample_rows(len(X), _ROUNDING_ROWS)
        slips = values[rows] - system.product_at(rows, weights) - system.tail[rows] @ coefficients
        rounding = root_mean_square(np.where(settings.logged, y[rows] * slips, slips))
        precisions = cholesky.into_precisions()
        residuals = weights / np.where(precisions > 0, precisions, np.inf)[:, None]
        unlogged = -y * np.expm1(np.clip(-residuals, -30, 30))
        return cls(settings, np.where(settings.logged, unlogged, residuals), precisions, rounding)

    @cached_property
    def roughness(self) -> Array:
        """The kernel variance that each sample's residual calls for, (samples, outputs)."""
        return self.residuals**2 * self.precisions[:, None]

    @cached_property
    def noisy(self) -> NDArray[np.bool_]:
        """For each output, whether what the network smooths away is spread evenly, as noise is."""
        evenness = np.sqrt(self.roughness).mean(axis=0) / np.sqrt(self.roughness.mean(axis=0) + 1e-300)
        smooths = self.settings.smoothing * np.median(self.precisions) > 0.2
        return (evenness > _EVENNESS_OF_NOISE) & smooths & (self.settings.smoothing > _LEAST_NOISE)

    @property
    def noise(self) -> Array:
        return np.sqrt(self.roughness.mean(axis=0) * self.settings.smoothing) * self.noisy


class _Race:
    def __init__(self, box: Box, X: Array, y: Array, shares: Array, tuned: Settings, final: bool) -> None:
        self.headroom = 1 if final else _HEADROOM
        self.box, self.X, self.y, self.shares, self.tuned = box, X, y, shares, tuned
        self.variances = output_variances(y, shares)
        rates = (box.straighten(box.high) - box.straighten(box.low)) * box.log
        self.plain = replace(tuned, low=box.low, span=box.high - box.low, bends=rates)

    def score(self, trial: Trial) -> float:
        # A sum, since in a product an easy output would buy digits at the cost of a hard one.
        squares = self.shares @ trial.residuals**2 + (self.headroom * trial.rounding) ** 2
        return float(squares @ (1 / self.variances))

    def exact(self, settings: Settings) -> Trial:
        """With less smoothing than is sure to factor: `factor` raises it where it has to."""
        least = least_smoothing(settings.kernel, len(self.X)) / (2 * len(self.X) ** 0.5)
        return Trial.of(replace(settings, smoothing=least), self.X, self.y)

    def radial(self, profile: str, scales: Array, degree: int = 0) -> Trial:
        if PROFILES[profile].scale_free and self.box.log.any():
            profile, scales = _STAND_INS[profile], scales / 2
        degree = max(degree, PROFILES[profile].min_degree)
        if degree and monomial_count(self.box.inputs, degree) > len(self.X) / 2:
            profile, degree = "matern52", 0
        powers = determined_powers(2 * self.plain.unit(self.X) - 1, monomial_powers(self.box.inputs, degree))
        return self.exact(replace(self.plain, kernel=Kernel.radial(profile, scales), powers=powers))

    def best_width(self, profile: str, scales: Array) -> Trial:
        best = first = self.radial(profile, scales)
        for step in (0.6, 1 / 0.6):
            for moves in range(1, 8):
                other = self.radial(profile, scales * step**moves)
                if self.score(other) >= self.score(best):
                    break
                best = other
            if best is not first:
                break
        return best

    def variations(self, leader: Trial) -> Iterator[Trial]:
        settings, main = leader.settings, leader.settings.kernel.terms[0]
        if (self.y.min(axis=0) > 0).any():
            yield Trial.of(replace(settings, logged=~settings.logged), self.X, self.y)
        if not self.box.log.any():
            # A spline flattens at the walls, which a longer tail undoes.
            for degree in (3, 6):
                if monomial_count(self.box.inputs, degree) < min(len(self.X) / 4, 100):
                    yield self.radial(main.profile, main.inverse_length_scales, degree)

    def winner(self, incumbent: Trial | None) -> Trial:
        inputs, stretch = self.box.inputs, self.tuned.kernel.terms[0].inverse_length_scales
        # The tuned widths say which inputs matter, unless one sharp feature has misled them.
        shapes = [np.ones(inputs)]
        if inputs > 1 and stretch.any():
            shapes.append(np.maximum(stretch / stretch.max(), 0.01))
        cubics = [self.radial("cubic", shape) for shape in shapes]
        cubic, shape = min(zip(cubics, shapes, strict=True), key=lambda pair: self.score(pair[0]))
        field = [cubic, self.radial("quintic", shape)]
        if self.score(cubic) < self.score(field[1]):
            field += [self.radial("thin_plate_spline", shape), self.radial("linear", shape)]
        across = len(self.X) ** (1 / inputs) / 2
        field += [self.best_width(profile, across * shape) for profile in _SHAPED]
        # A quintic that forgets distant samples, and so keeps more digits among close ones.
        field.append(self.best_width("matern52", across**0.5 * shape))
        field += self.variations(min(field, key=self.score))
        standing = [Trial.of(self.tuned, self.X, self.y)]
        if incumbent:
            standing.append(Trial.of(incumbent.settings, self.X, self.y))
        best, rival = min(standing, key=self.score), min([self.exact(self.tuned), *field], key=self.score)
        # Under noise all scores lie near its variance, and one of so many interpolants can win by luck.
        margin = _MARGIN_OVER_NOISE if all(trial.noisy.all() for trial in standing) else 1
        return rival if margin * self.score(rival) < self.score(best) else best


def race(box: Box, X: Array, y: Array, shares: Array, incumbent: Trial | None, final: bool) -> Trial:
    """The best network, given the share of the box around each sample. Unless `final`, it is to steer."""
    return _Race(box, X, y, shares, _tune(box, X, y), final).winner(incumbent)


def _tune(box: Box, X: Array, y: Array) -> Settings:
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
