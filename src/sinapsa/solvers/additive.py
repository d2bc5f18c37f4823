"""An additive term, one input at a time.

Along one input, a row is informed by all rows that share its value, however far away they lie in the others.
No neighbourhood shows that, so the local methods take only the main term and leave this one to a few knots.
"""

from dataclasses import replace

import numpy as np

from sinapsa.compute.arrays import Array
from sinapsa.kernels.direct import DirectSum
from sinapsa.kernels.kernel import EPSILON, Kernel
from sinapsa.kernels.profiles import PROFILES
from sinapsa.solvers.dense import factor_with_jitter
from sinapsa.solvers.system import System

_KNOTS = 256
# Weaker components, relative to the noise, cost the iteration next to nothing.
_LEAST_STRENGTH = 2.0
_MOST_COMPONENTS, _MOST_NUMBERS = 1200, 2**25


def main_part(system: System) -> System:
    """Without a bounded additive term that accompanies another. The system itself if there is none."""
    *others, last = system.kernel.terms
    if not others or (last.stabilizer, PROFILES[last.profile].min_degree) != ("additive", -1):
        return system
    return replace(system, kernel=Kernel(tuple(others)))


def component_memory(rows: int) -> float:
    return 16.0 * min(_MOST_COMPONENTS * rows, _MOST_NUMBERS)


class _Axis:
    def __init__(self, system: System, index: int) -> None:
        term, values = system.kernel.terms[-1], system.points[:, index]
        self.index, self.amplitude = index, term.amplitudes[index]
        self.kernel = Kernel.radial(term.profile, term.inverse_length_scales[[index]])
        levels = np.unique(values)
        knots = levels[np.unique(np.linspace(0, len(levels) - 1, _KNOTS).round().astype(int))]
        self.knots, self.nearest = knots[:, None], np.searchsorted((knots[1:] + knots[:-1]) / 2, values)


def _axes(system: System) -> list[_Axis]:
    term = system.kernel.terms[-1]
    return [_Axis(system, int(k)) for k in np.flatnonzero(term.amplitudes * term.inverse_length_scales)]


def leading_components(system: System, noise: float) -> tuple[Array, Array]:
    """U and v such that the additive term's matrix is about U U' + diag(v), as far as `noise` shows it."""
    axes, spectra, size = _axes(system), [], len(system)
    for axis in axes:
        roots = np.sqrt(np.bincount(axis.nearest))[:, None]
        values, vectors = np.linalg.eigh(roots * axis.kernel.matrix(axis.knots, axis.knots) * roots.T)
        real = values > _KNOTS * EPSILON * values[-1]
        spectra.append((axis.amplitude * values[real], roots * vectors[:, real] / np.sqrt(values[real])))
    strengths = np.sort(np.concatenate([[0.0], *(values for values, _ in spectra)]))[::-1]
    least = max(_LEAST_STRENGTH * noise, strengths[: min(_MOST_COMPONENTS, _MOST_NUMBERS // size) + 1][-1])

    components, rest, filled = np.empty((size, np.count_nonzero(strengths > least))), np.zeros(size), 0
    for axis, (values, vectors) in zip(axes, spectra, strict=True):
        vectors = np.ascontiguousarray(vectors[:, values > least]) * axis.amplitude**0.5
        own = DirectSum(axis.kernel, axis.knots, vectors)(system.points[:, [axis.index]])
        components[:, filled : filled + own.shape[1]], filled = own, filled + own.shape[1]
        rest += np.maximum(axis.amplitude - np.einsum("ij,ij->i", own, own), 0)
    return components, rest


class AdditiveVariance:
    """Of the additive term, if each input's function were observed alone with this `noise` at each row."""

    def __init__(self, system: System, noise: Array) -> None:
        self.parts = []
        for axis in _axes(system):
            smoothing = 1 / np.bincount(axis.nearest, axis.amplitude / noise)
            binned = System(axis.kernel, axis.knots, smoothing, np.ones((len(smoothing), 1)))
            self.parts.append((axis.index, axis.amplitude, factor_with_jitter(binned)))

    def __call__(self, points: Array) -> Array:
        out, constant = np.zeros(len(points)), np.ones((len(points), 1))
        for index, amplitude, factor in self.parts:
            out += amplitude * factor.variance(points[:, [index]], constant)
        return out
