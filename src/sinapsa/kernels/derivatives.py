"""How a kernel matrix changes with its parameters: all that the gradient of the evidence needs."""

import numpy as np

from sinapsa.compute import simd
from sinapsa.compute.arrays import Array
from sinapsa.compute.gpu.devices import is_on_gpu, to_device_of
from sinapsa.compute.jit import compiled, inline
from sinapsa.compute.lanes import LANES
from sinapsa.kernels import pairs
from sinapsa.kernels.cuda import gpu_derivatives
from sinapsa.kernels.kernel import Term


@inline
def fill_weights(lower: Array, i: int, update: Array, shrink: Array, row: Array) -> None:
    """Twice the part of row i of W that lies after the diagonal, and the diagonal once."""
    size = len(lower)
    row[i - i % LANES : i] = 0.0
    source, target = lower[i, i:], row[i:size]
    for j in range(size - i):
        target[j] = source[j]
    for rank in range(len(update)):
        factor, along = update[rank, i], update[rank, i:]
        for j in range(size - i):
            target[j] -= factor * along[j]
    factor, along = 2 * shrink[i], shrink[i:]
    for j in range(size - i):
        target[j] *= factor * along[j]
    row[i] /= 2


@compiled
def _loop(
    profile: int,
    stabilizer: int,
    amplitudes: Array,
    points: Array,
    motion: Array,
    vector: Array,
    centers: Array,
    center_motion: Array,
    packed_vector: Array,
    lower: Array,
    update: Array,
    shrink: Array,
    traces: Array,
    products: Array,
) -> None:
    packs, inputs = centers.shape[:2]
    row, commons = np.zeros(packs * LANES), np.empty(packs * LANES)
    flat = products.reshape(3, inputs, packs * LANES)
    for i in range(len(points)):
        own = i // LANES
        fill_weights(lower, i, update, shrink, row)
        for pack in range(own, packs):
            common = pairs.common_slope(profile, stabilizer, points, i, centers, pack)
            simd.store(commons, pack * LANES, common)
        for k in range(inputs):
            zero = simd.full(0.0)
            scale_trace = scale_sum = motion_trace = motion_sum = amplitude_trace = amplitude_sum = zero
            for pack in range(own, packs):
                along = pairs.gap(points, i, centers, pack, k)
                slope = pairs.slope(
                    profile, stabilizer, amplitudes[k], simd.load(commons, pack * LANES), along
                )
                weight, entry = simd.load(row, pack * LANES), simd.load(packed_vector, pack * LANES)
                # Later packs get this row's share now; within its own pack each row sums for itself.
                mirrored = vector[i] if pack > own else 0.0
                at, step = (k * packs + pack) * LANES, inputs * packs * LANES

                change = slope * along
                scale_trace += change * weight
                scale_sum += change * entry
                simd.store(products, at, simd.load(products, at) + change * mirrored)

                change = slope * pairs.gap(motion, i, center_motion, pack, k)
                motion_trace += change * weight
                motion_sum += change * entry
                simd.store(products, at + step, simd.load(products, at + step) + change * mirrored)

                if stabilizer == pairs.ADDITIVE:
                    change = amplitudes[k] * pairs.axis_value(profile, along)
                    amplitude_trace += change * weight
                    amplitude_sum += change * entry
                    simd.store(
                        products, at + 2 * step, simd.load(products, at + 2 * step) + change * mirrored
                    )
            traces[0, k] += simd.total(scale_trace)
            traces[1, k] += simd.total(motion_trace)
            traces[2, k] += simd.total(amplitude_trace)
            flat[0, k, i] += simd.total(scale_sum)
            flat[1, k, i] += simd.total(motion_sum)
            flat[2, k, i] += simd.total(amplitude_sum)


def kernel_derivatives(
    term: Term, points: Array, motion: Array, vector: Array, lower: Array, update: Array, shrink: Array
) -> tuple[Array, Array]:
    """sum(W * D) and D @ vector for each derivative D of the term's matrix: shapes (3, d) and (3, d, n).

    Along the first axis the derivatives are by log scale, by moving one input at the rate `motion`, and by
    log amplitude. W = shrink (S - update.T @ update) shrink, and `lower` is the lower triangle of S.
    """
    if is_on_gpu(lower):
        update, shrink = to_device_of(lower, update), to_device_of(lower, shrink)
        return gpu_derivatives(
            term, points, motion, vector, (lower.T - update.T @ update) * shrink * shrink[:, None]
        )
    size, inputs = points.shape
    points, motion = term.scaled(points), term.scaled(motion)
    centers = simd.packed(points)
    traces, products = np.zeros((3, inputs)), simd.aligned_zeros(3, inputs, len(centers) * LANES)
    _loop(
        *term.key,
        term.amplitudes,
        points,
        motion,
        vector,
        centers,
        simd.packed(motion),
        simd.packed(vector[:, None]),
        lower.T,
        update,
        shrink,
        traces,
        products,
    )
    return traces, products[:, :, :size]
