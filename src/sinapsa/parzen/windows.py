"""Parzen's estimate of each class's density."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
from scipy.special import softmax

from sinapsa.compute import simd
from sinapsa.compute.arrays import Array, Indices, Record, check_shape
from sinapsa.compute.jit import compiled
from sinapsa.compute.lanes import LANES
from sinapsa.compute.prototypes.steps import least, measure, padding
from sinapsa.compute.threads import for_rows
from sinapsa.kernels.direct import DirectSum
from sinapsa.kernels.kernel import Kernel

# Below this sum the kernel's own underflow could decide. Beyond this many widths, squares lose their digits.
_FAINT, _FARTHEST = 1e-100, 1e12


@compiled
def _log_sums(
    packs: Array, handicap: Array, Z: Array, own: Indices, kept: Array, logs: Array, spreads: Array
) -> None:
    """logs[i] = log sum_j exp(-|Z[i] - z_j|^2 - handicap[j]), about the largest term so that none underflows.

    Centre own[i], unless negative, has the handicap kept[i]. `spreads` gets each input's mean squared gap.
    """
    squares, inputs = np.empty(len(handicap)), Z.shape[1]
    for row in range(len(Z)):
        measure(packs, Z, row, handicap, squares)
        if own[row] >= 0:
            squares[own[row]] = kept[row]
        low, packed = squares[least(squares)], simd.full(0.0)
        if low == np.inf:
            continue
        for start in range(0, len(squares), LANES):
            terms = simd.exp(low - simd.load(squares, start))
            simd.store(squares, start, terms)
            packed += terms
        total = simd.total(packed)
        logs[row] = np.log(total) - low
        for k in range(spreads.shape[1]):
            packed = simd.full(0.0)
            for pack in range(len(packs)):
                gap = simd.load(packs, (pack * inputs + k) * LANES) - Z[row, k]
                packed += simd.load(squares, pack * LANES) * gap * gap
            spreads[row, k] = simd.total(packed) / total


@dataclass(frozen=True, eq=False)
class Windows(Record):
    """A Gaussian on each centre. Class c owns centres starts[c] to starts[c + 1]."""

    centers: Array
    masses: Array
    starts: Indices
    widths: Array

    def __post_init__(self) -> None:
        check_shape("centers", self.centers, len(self.masses), len(self.widths))
        if self.starts[0] != 0 or self.starts[-1] != len(self.masses) or (np.diff(self.starts) < 0).any():
            raise ValueError("starts must ascend from 0 to the number of centres.")

    def _scaled(self, X: Array) -> Array:
        with np.errstate(over="ignore"):
            Z = (X - self.centers[0]) / (np.sqrt(2) * self.widths)
        return np.ascontiguousarray(Z.clip(-_FARTHEST, _FARTHEST))

    @cached_property
    def _classes(self) -> list[tuple[int, slice, Array]]:
        """The code, the place and the scaled centres of each class that has any."""
        Z, places = self._scaled(self.centers), [slice(*ends) for ends in pairwise(self.starts)]
        return [(code, place, Z[place]) for code, place in enumerate(places) if place.stop > place.start]

    @cached_property
    def _direct_sums(self) -> dict[int, DirectSum]:
        kernel = Kernel.radial("gaussian", np.ones(len(self.widths)))
        return {code: DirectSum(kernel, Z, self.masses[place, None]) for code, place, Z in self._classes}

    def probabilities(self, X: Array) -> Array:
        """Each class's share of the summed windows, (rows, classes)."""
        Z, sums = self._scaled(X), np.zeros((len(X), len(self.starts) - 1))
        for code, summed in self._direct_sums.items():
            sums[:, code] = summed(Z)[:, 0]
        if count := np.count_nonzero(far := sums.sum(axis=1) < _FAINT):
            sums[far] = softmax(self.log_sums(X[far], np.full(count, -1), np.zeros(count))[0], axis=1)
        return np.asarray(sums / sums.sum(axis=1, keepdims=True))

    def log_sums(self, X: Array, own: Indices, kept: Array, slopes: bool = False) -> tuple[Array, Array]:
        """The logarithm of each class's sum, (rows, classes), and its derivatives by the log widths.

        Row i is centre own[i], if that is not negative, and sees only the mass kept[i] there.
        """
        Z, classes = self._scaled(X), len(self.starts) - 1
        logs, spreads = np.full((classes, len(Z)), -np.inf), np.zeros((classes, len(Z), Z.shape[1] * slopes))
        with np.errstate(divide="ignore"):
            handicaps, kept = -np.log(self.masses), -np.log(kept)

        def add(code: int, place: slice, centers: Array) -> None:
            packs, handicap = simd.packed(centers), padding(len(centers))
            handicap[: len(centers)] = handicaps[place]
            by_row = Z, np.where(own < place.stop, own - place.start, -1), kept, logs[code], spreads[code]
            for_rows(
                lambda rows: _log_sums(packs, handicap, *(part[rows] for part in by_row)),
                len(Z),
                len(handicap) + packs.size / 6,
            )

        for members in self._classes:
            add(*members)
        return logs.T, 2 * spreads.transpose(1, 0, 2)
