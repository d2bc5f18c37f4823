"""Kernel matrices, sums and sensitivities on a GPU: laying out the arrays for `cuda_loops`."""

from typing import TYPE_CHECKING, Any

from sinapsa.compute.arrays import Array
from sinapsa.compute.gpu.cuda import cupy
from sinapsa.compute.gpu.devices import in_gpu_blocks, to_host
from sinapsa.kernels import cuda_loops

if TYPE_CHECKING:
    from sinapsa.kernels.kernel import Kernel, Term

_MOST_INPUTS_IN_REGISTERS, _MOST_FUSED_OUTPUTS = 32, 2
# Few points share out the centres among layers of threads, until there are enough to fill the GPU evenly.
_ENOUGH_THREADS, _LEAST_CENTERS_A_LAYER, _MOST_LAYERS = 2**21, 256, 4096


class _Centers:
    """One term's centres, as the loops take them."""

    def __init__(self, term: "Term", centers: Array) -> None:
        xp = cupy()
        self.key, self.count, self.inputs = term.key, len(centers), len(term.inverse_length_scales)
        self.term, self.amplitudes = term, xp.ascontiguousarray(xp.asarray(term.amplitudes))
        self.flat = term.scaled(xp.asarray(centers)).ravel()

    def owned(self, points: Array) -> Any:
        return cupy().ascontiguousarray(self.term.scaled(cupy().asarray(points)).T)

    def _entries(self, loop: Any, own: Any, *more: Any) -> Any:
        out = cupy().empty((self.count, own.shape[1]))
        loop(out.size, 1, self.amplitudes, own, self.flat, own.shape[1], *more, out.ravel())
        return out

    def matrix(self, own: Any, of_slopes: bool = False) -> Any:
        """Shape (centres, points)."""
        return self._entries(cuda_loops.matrix_loop(*self.key, of_slopes), own)

    def product(self, points: Any, weights: Any) -> Any:
        own, outputs = self.owned(points), weights.shape[1]
        if not 0 < outputs <= _MOST_FUSED_OUTPUTS:
            return self.matrix(own).T @ weights
        wanted = _ENOUGH_THREADS // max(1, len(points))
        layers = max(1, min(wanted, self.count // _LEAST_CENTERS_A_LAYER, _MOST_LAYERS))
        known = self.inputs if self.inputs <= _MOST_INPUTS_IN_REGISTERS else 0
        loop = cuda_loops.product_loop(*self.key, known, outputs)
        out = cupy().empty((layers, len(points), outputs))
        loop(
            len(points),
            layers,
            self.amplitudes,
            own,
            self.flat,
            weights.ravel(),
            -(-self.count // layers),
            out,
        )
        return out.sum(axis=0)

    def gradient(self, points: Any, weights: Any) -> Any:
        own, loop = self.owned(points), cuda_loops.slope_loop(*self.key)
        commons = self.matrix(own, of_slopes=True).ravel()
        slopes = [self._entries(loop, own, commons, k).T @ weights for k in range(self.inputs)]
        return self.term.pull_back(cupy().stack(slopes, axis=2))


class GpuSum:
    """As `DirectSum`. Points may lie on the host or the GPU, and are answered there."""

    def __init__(self, kernel: "Kernel", centers: Array, weights: Array) -> None:
        self.terms = [_Centers(term, centers) for term in kernel.terms]
        self.weights = cupy().ascontiguousarray(cupy().asarray(weights))

    def __call__(self, points: Array) -> Array:
        centers, outputs = self.weights.shape
        held = points.shape[1] + outputs + (0 if 0 < outputs <= _MOST_FUSED_OUTPUTS else centers)
        return self._over_terms(_Centers.product, points, held)

    def gradient(self, points: Array) -> Array:
        centers, outputs = self.weights.shape
        return self._over_terms(_Centers.gradient, points, centers + outputs * points.shape[1])

    def _over_terms(self, method: Any, points: Array, numbers_a_point: int) -> Array:
        def block(points: Any) -> Any:
            first, *others = (method(term, points, self.weights) for term in self.terms)
            return sum(others, first)

        return in_gpu_blocks(block, points, numbers_a_point)


def gpu_matrix(kernel: "Kernel", points: Array, centers: Array) -> Any:
    """As `Kernel.matrix`. The kernel is symmetric, so threads own the centres and write whole rows."""
    first, *others = (_Centers(term, points) for term in kernel.terms)
    out = first.matrix(first.owned(centers))
    for term in others:
        out += term.matrix(term.owned(centers))
    return out


def gpu_derivatives(
    term: "Term", points: Array, motion: Array, vector: Array, weights: Any
) -> tuple[Array, Array]:
    """As `kernel_derivatives`, given the whole of W."""
    xp, centers = cupy(), _Centers(term, points)
    own, out = centers.owned(points), xp.empty((2, 3, centers.inputs, len(points)))
    arrays = own, centers.owned(motion), centers.matrix(own, of_slopes=True), xp.ascontiguousarray(weights)
    vector = xp.ascontiguousarray(xp.asarray(vector))
    cuda_loops.derivative_loop(*term.key)(
        len(points), centers.inputs, centers.amplitudes, *arrays, vector, out
    )
    row_traces, products = to_host(out)
    return row_traces.sum(axis=2), products
