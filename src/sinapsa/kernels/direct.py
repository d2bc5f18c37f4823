"""Sums of weighted kernels taken entry by entry, without ever holding the matrix."""

import numpy as np

from sinapsa.compute.arrays import Array
from sinapsa.compute.gpu.devices import on_gpu
from sinapsa.compute.lanes import LANES
from sinapsa.compute.simd import aligned_zeros, packed, unpacked
from sinapsa.compute.threads import for_rows, row_blocks, serial_blas, sum_of_shares
from sinapsa.kernels.cuda import GpuSum
from sinapsa.kernels.kernel import Kernel
from sinapsa.kernels.loops import gradient_loop, mirrored_loop, product_loop

# With more outputs than this, a matrix product on blocks of the kernel is faster than the fused loop.
_MOST_FUSED_OUTPUTS, _MOST_MIRRORED_OUTPUTS = 12, 8
_BLOCK_ROWS, _BLOCK_CENTERS, _MIRRORED_PACKS = 512, 512, 4


class DirectSum:
    """x -> sum_j weights[j] K(x, centers[j]), for weights of shape (centres, outputs)."""

    def __init__(self, kernel: Kernel, centers: Array, weights: Array) -> None:
        self.kernel, self.centers, self.weights = kernel, centers, weights
        self.terms = [(term, packed(term.scaled(centers))) for term in kernel.terms]
        self.packed_weights = packed(weights)
        self._work = len(centers) * (kernel.cost + 0.1 * weights.shape[1])

    def __call__(self, points: Array) -> Array:
        out = np.zeros((len(points), self.weights.shape[1]))
        if out.shape[1] > _MOST_FUSED_OUTPUTS and len(points) > _MOST_FUSED_OUTPUTS:
            with serial_blas():
                for_rows(lambda rows: self._by_blocks(points[rows], out[rows]), len(points), self._work)
        elif out.size:
            for_rows(lambda rows: self._values(points[rows], out[rows]), len(points), self._work)
        return out

    def gradient(self, points: Array) -> Array:
        """Shape (points, outputs, inputs)."""
        out = np.zeros((len(points), self.weights.shape[1], points.shape[1]))
        if out.size:
            for_rows(lambda rows: self._slopes(points[rows], out[rows]), len(points), 2 * self._work)
        return out

    def _values(self, points: Array, out: Array) -> None:
        for term, centers in self.terms:
            product_loop(*term.key, term.amplitudes, term.scaled(points), centers, self.packed_weights, out)

    def _slopes(self, points: Array, out: Array) -> None:
        for term, centers in self.terms:
            slopes = np.zeros_like(out)
            gradient_loop(
                *term.key, term.amplitudes, term.scaled(points), centers, self.packed_weights, slopes
            )
            out += term.pull_back(slopes)

    def _by_blocks(self, points: Array, out: Array) -> None:
        for rows in row_blocks(len(points), _BLOCK_ROWS):
            for columns in row_blocks(len(self.centers), _BLOCK_CENTERS):
                out[rows] += self.kernel.matrix(points[rows], self.centers[columns]) @ self.weights[columns]


def direct_sum(kernel: Kernel, centers: Array, weights: Array) -> DirectSum | GpuSum:
    """For the device on which the work runs."""
    return GpuSum(kernel, centers, weights) if on_gpu() else DirectSum(kernel, centers, weights)


def symmetric_sum(kernel: Kernel, points: Array, weights: Array) -> Array:
    """K(points, points) @ weights, in half the kernel evaluations where that pays."""
    if weights.shape[1] > _MOST_MIRRORED_OUTPUTS or on_gpu():
        return direct_sum(kernel, points, weights)(points)
    terms = [(term, term.scaled(points), packed(term.scaled(points))) for term in kernel.terms]
    weights, packed_weights = np.ascontiguousarray(weights), packed(weights)
    blocks = row_blocks(len(points), _MIRRORED_PACKS * LANES)

    def add_blocks(chosen: slice, out: Array) -> None:
        returns = aligned_zeros(*packed_weights.shape)
        for term, scaled, centers in terms:
            for rows in blocks[chosen]:
                own = slice(rows.start // LANES, rows.start // LANES + _MIRRORED_PACKS)
                later, part = slice(own.stop, None), (*term.key, term.amplitudes, scaled[rows])
                product_loop(*part, centers[own], packed_weights[own], out[rows])
                mirrored_loop(
                    *part, weights[rows], centers[later], packed_weights[later], out[rows], returns[later]
                )
        out += unpacked(returns, len(points))

    return sum_of_shares(add_blocks, weights.shape, len(points) ** 2 * kernel.cost / 2)
