"""Which network suits samples that crowd around peaks and fronts.

The likelihood assumes a function equally rough everywhere. So its choice is only one candidate, beside
splines and multiquadrics. The winner has the least leave-one-out error, weighted by the volume around each
sample, together with the error that rounding adds.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sinapsa.active.box import Box
from sinapsa.compute.arrays import Array, root_mean_square, sample_rows
from sinapsa.estimators.merging import merge_rows
from sinapsa.estimators.observations import Observations
from sinapsa.kernels.kernel import Kernel
from sinapsa.kernels.polynomials import determined_powers, monomial_count, monomial_powers
from sinapsa.kernels.profiles import PROFILES
from sinapsa.rbf.condition import condition
from sinapsa.rbf.hyperparameters import Hyperparameters, Selection
from sinapsa.rbf.input_map import InputMap, UnitBox, Warp
from sinapsa.rbf.options import Options
from sinapsa.rbf.select import rescale, select
from sinapsa.rbf.target_map import TargetMap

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
_DENSE = Options(solver="dense")


def output_variances(y: Array, shares: Array) -> Array:
    """Over the box, to put the outputs on one scale. Infinite for a constant, so that it is ignored."""
    variances = shares @ (y - shares @ y) ** 2
    return np.where(variances > (ROUNDING * np.abs(y).max(axis=0)) ** 2, variances, np.inf)


def observed(X: Array, y: Array) -> Observations:
    """In the order told, so that residuals line up with the samples."""
    return Observations.unmerged(
        X, np.arange(len(X)), np.column_stack([X.min(0), X.max(0)]), y, np.ones(len(X))
    )


@dataclass(frozen=True, eq=False)
class LeaveOneOut:
    """How a network with these hyperparameters predicts each sample from the others."""

    hyperparameters: Hyperparameters
    """With the smoothing raised as far as rounding requires."""
    residuals: Array
    """In the outputs' units."""
    precisions: Array
    rounding: Array
    """For each output, the root mean square error of the solve and the sum, which the residuals miss."""

    @classmethod
    def of(cls, hyperparameters: Hyperparameters, samples: Observations) -> "LeaveOneOut":
        target_map = hyperparameters.target_map
        if (target_map.logged & ~samples.positive).any():
            target_map = TargetMap(target_map.logged & samples.positive)
            hyperparameters = replace(hyperparameters, target_map=target_map)
        fit, rows = (
            condition(samples, Selection(hyperparameters), _DENSE),
            sample_rows(len(samples), _ROUNDING_ROWS),
        )
        slips = (fit.values - fit.misfits)[rows] - fit.posterior.mean(samples.points(rows))
        precisions = 1 / (fit.variances + fit.noise)
        jitter = fit.noise[0] - hyperparameters.noise_at(samples.points([0]))[0]
        return cls(
            hyperparameters.with_smoothing(hyperparameters.noise.level + jitter)
            if jitter
            else hyperparameters,
            target_map.errors(fit.values, fit.residuals * (precisions > 0)[:, None]).clip(-1e120, 1e120),
            precisions,
            root_mean_square(slips * target_map.slope(fit.values[rows])),
        )

    @property
    def smoothing(self) -> float:
        return self.hyperparameters.noise.level

    @cached_property
    def roughness(self) -> Array:
        """The kernel variance that each sample's residual calls for, (samples, outputs)."""
        return self.residuals**2 * self.precisions[:, None]

    @cached_property
    def noisy(self) -> NDArray[np.bool_]:
        """For each output, whether what the network smooths away is spread evenly, as noise is."""
        evenness = np.sqrt(self.roughness).mean(axis=0) / np.sqrt(self.roughness.mean(axis=0) + 1e-300)
        smooths = self.smoothing * np.median(self.precisions) > 0.2
        return (evenness > _EVENNESS_OF_NOISE) & smooths & (self.smoothing > _LEAST_NOISE)

    @property
    def noise(self) -> Array:
        return np.sqrt(self.roughness.mean(axis=0) * self.smoothing) * self.noisy


class _Scored(NamedTuple):
    loss: float
    network: LeaveOneOut


def _best(candidates: list[_Scored]) -> _Scored:
    return min(candidates, key=lambda candidate: candidate.loss)


class _Candidates:
    def __init__(self, box: Box, X: Array, y: Array, shares: Array, final: bool) -> None:
        self.box, self.samples, self.shares = box, observed(X, y), shares
        self.headroom, self.variances = 1 if final else _HEADROOM, output_variances(y, shares)
        self.selected = _selected(box, X, y)
        warp = Warp((box.straighten(box.high) - box.straighten(box.low)) * box.log)
        self.plain = replace(self.selected, input_map=InputMap(UnitBox(box.low, box.high - box.low), warp))

    def scored(self, hyperparameters: Hyperparameters) -> _Scored:
        network = LeaveOneOut.of(hyperparameters, self.samples)
        # A sum, since in a product an easy output would buy digits at the cost of a hard one.
        squares = self.shares @ network.residuals**2 + (self.headroom * network.rounding) ** 2
        return _Scored(float(squares @ (1 / self.variances)), network)

    def interpolant(self, hyperparameters: Hyperparameters) -> _Scored:
        """With less smoothing than is sure to factor: the solver raises it where it has to."""
        size = len(self.samples)
        return self.scored(
            hyperparameters.with_smoothing(hyperparameters.kernel.least_smoothing(size) / size**0.5 / 2)
        )

    def radial(self, profile: str, scales: Array, degree: int = 0) -> Hyperparameters:
        if PROFILES[profile].scale_free and self.box.log.any():
            profile, scales = _STAND_INS[profile], scales / 2
        degree = max(degree, PROFILES[profile].min_degree)
        if degree and monomial_count(self.box.inputs, degree) > len(self.samples) / 2:
            profile, degree = "matern52", 0
        unit = self.plain.input_map.unit(self.samples.points())
        powers = determined_powers(2 * unit - 1, monomial_powers(self.box.inputs, degree))
        return replace(self.plain, kernel=Kernel.radial(profile, scales), powers=powers)

    def variations(self, leader: Hyperparameters) -> Iterator[_Scored]:
        if self.samples.positive.any():
            yield self.scored(replace(leader, target_map=TargetMap(~leader.target_map.logged)))
        main = leader.kernel.terms[0]
        # A spline flattens at the walls, which a longer tail undoes.
        for degree in () if self.box.log.any() else (3, 6):
            if monomial_count(self.box.inputs, degree) < min(len(self.samples) / 4, 100):
                yield self.interpolant(self.radial(main.profile, main.inverse_length_scales, degree))

    def best_interpolant(self) -> _Scored:
        inputs, stretch = self.box.inputs, self.selected.kernel.terms[0].inverse_length_scales
        # The selected length scales say which inputs matter, unless one sharp feature has misled them.
        shapes = [np.ones(inputs)]
        if inputs > 1 and stretch.any():
            shapes.append(np.maximum(stretch / stretch.max(), 0.01))
        cubics = [self.interpolant(self.radial("cubic", shape)) for shape in shapes]
        cubic, shape = min(zip(cubics, shapes, strict=True), key=lambda pair: pair[0].loss)
        found = [cubic, self.interpolant(self.radial("quintic", shape))]
        if cubic.loss < found[1].loss:
            found += [
                self.interpolant(self.radial(rough, shape)) for rough in ("thin_plate_spline", "linear")
            ]
        across = len(self.samples) ** (1 / inputs) / 2
        # The Matern is a quintic that forgets distant samples, and so keeps more digits among close ones.
        for profile, scale in [*((profile, across) for profile in _SHAPED), ("matern52", across**0.5)]:
            found.append(_best(rescale(self.radial(profile, scale * shape), self.interpolant, (True, False))))
        found += self.variations(_best(found).network.hyperparameters)
        return _best([self.interpolant(self.selected), *found])


def choose_network(
    box: Box, X: Array, y: Array, shares: Array, incumbent: LeaveOneOut | None, final: bool
) -> LeaveOneOut:
    """The best network, given the share of the box around each sample. Unless `final`, it is to steer."""
    candidates = _Candidates(box, X, y, shares, final)
    standing = [candidates.scored(candidates.selected)]
    if incumbent:
        standing.append(candidates.scored(incumbent.hyperparameters))
    best, interpolant = _best(standing), candidates.best_interpolant()
    # Under noise all losses lie near its variance, and one of so many interpolants can win by luck.
    margin = _MARGIN_OVER_NOISE if all(one.network.noisy.all() for one in standing) else 1
    return (interpolant if margin * interpolant.loss < best.loss else best).network


def _selected(box: Box, X: Array, y: Array) -> Hyperparameters:
    """What `RBFRegressor` would choose, for the raw inputs."""
    options = replace(_DENSE, warp=False, degree=0) if box.log.any() else _DENSE
    found = select(merge_rows(box.straighten(X), y, np.ones(len(X)))[0], options).hyperparameters
    if not box.log.any():
        return found
    # A warp of log(high / low) is exactly the logarithm, so the network itself takes raw inputs.
    straight = found.input_map.box
    low, high = (
        np.exp(end, out=end.copy(), where=box.log) for end in (straight.low, straight.low + straight.span)
    )
    return replace(found, input_map=InputMap(UnitBox(low, high - low), Warp(straight.span * box.log)))
