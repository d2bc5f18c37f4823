"""The fused loops for a GPU, which `cupyx.jit` compiles from the same profiles as the CPU's.

A thread owns a point, a column of `own` (inputs, points), and visits the rows of `centers`, which is flat.
Both are already divided by the widths. The threads of a warp read one centre at a time, so the cache serves
as a tile in shared memory would, and sets no limit on the inputs.
"""

from collections.abc import Callable
from functools import cache, partialmethod
from typing import Any, NamedTuple

from sinapsa.compute.gpu import cuda
from sinapsa.compute.gpu.cuda import device_function
from sinapsa.kernels import pairs
from sinapsa.kernels.pairs import ADDITIVE, RADIAL, TENSOR
from sinapsa.kernels.profiles import PROFILES

# Added before a logarithm, so that x * log(x) is 0 at 0, as on the CPU.
_LEAST = 2.3e-308


class _Traced:
    """A formula in one number. Each operation makes a device function from those of its operands."""

    def __init__(self, function: Callable[[float], float]) -> None:
        self.function = device_function(function)

    @classmethod
    def of(cls, value: Any) -> "_Traced":
        def constant(x: float) -> float:
            return float(value)

        return value if isinstance(value, cls) else cls(constant)

    def unary(self, name: str) -> "_Traced":
        operation, operand = getattr(cuda.cupy(), name), self.function

        def unary(x: float) -> float:
            return operation(operand(x))

        return _Traced(unary)

    def _binary(self, name: str, step: int, other: Any) -> "_Traced":
        operation = getattr(cuda.cupy(), name)
        left, right = (self.function, _Traced.of(other).function)[::step]

        def binary(x: float) -> float:
            return operation(left(x), right(x))

        return _Traced(binary)

    __add__ = __radd__ = partialmethod(_binary, "add", 1)
    __mul__ = __rmul__ = partialmethod(_binary, "multiply", 1)
    __sub__, __rsub__ = partialmethod(_binary, "subtract", 1), partialmethod(_binary, "subtract", -1)
    __truediv__, __rtruediv__ = partialmethod(_binary, "divide", 1), partialmethod(_binary, "divide", -1)
    __neg__, __abs__ = partialmethod(unary, "negative"), partialmethod(unary, "fabs")
    sqrt, exp = partialmethod(unary, "sqrt"), partialmethod(unary, "exp")

    def log(self) -> "_Traced":
        return self._binary("add", 1, _LEAST).unary("log")


def _identity(x: float) -> float:
    return x


class _Pair(NamedTuple):
    """Device functions that match `pairs.value`, `common_slope`, `slope` and `axis_value`."""

    value: Any
    common_slope: Any
    slope: Any
    axis_value: Any


@cache
def _pair(profile: int, stabilizer: int) -> _Pair:
    record, exp, x = list(PROFILES.values())[profile], cuda.cupy().exp, _Traced(_identity)
    radial_value, radial_slope, axis_value, axis_slope, axis_factor, axis_exponent, axis_log_slope = (
        _Traced.of(formula(record, x)).function for formula in pairs.FORMULAS
    )

    def combined(amplitudes: Any, own: Any, i: int, centers: Any, j: int, inputs: int) -> float:
        """The squared distance of a radial kernel, and the value of any other."""
        center = centers.begin() + j * inputs  # through a pointer, the addresses cost the least
        total = 0.0
        factor = 1.0
        for k in range(inputs):
            along = own[k, i] - center[k]
            if stabilizer == RADIAL:
                total += along * along
            elif stabilizer == TENSOR:
                factor *= axis_factor(along)
                total += axis_exponent(along)
            else:
                total += amplitudes[k] * axis_value(along)
        if stabilizer == TENSOR:
            total = factor * exp(total)
        return total

    over_inputs = device_function(combined)

    def value(amplitudes: Any, own: Any, i: int, centers: Any, j: int, inputs: int) -> float:
        total = over_inputs(amplitudes, own, i, centers, j, inputs)
        if stabilizer == RADIAL:
            total = radial_value(total)
        if stabilizer != ADDITIVE:
            total *= amplitudes[0]
        return total

    def common_slope(amplitudes: Any, own: Any, i: int, centers: Any, j: int, inputs: int) -> float:
        total = 1.0
        if stabilizer != ADDITIVE:
            total = over_inputs(amplitudes, own, i, centers, j, inputs)
        if stabilizer == RADIAL:
            total = radial_slope(total)
        return total

    def slope(amplitude: float, common: float, along: float) -> float:
        if stabilizer == RADIAL:
            result = amplitude * common * along
        elif stabilizer == TENSOR:
            result = amplitude * common * axis_log_slope(along)
        else:
            result = amplitude * axis_slope(along)
        return result

    return _Pair(device_function(value), device_function(common_slope), device_function(slope), axis_value)


@cache
def product_loop(profile: int, stabilizer: int, known_inputs: int, outputs: int) -> Any:
    """out (layers, points, outputs) = K @ weights over each layer's share of the centres.

    For one output or two, with flat weights. With `known_inputs`, a point stays in registers.
    """
    value, thread, where = _pair(profile, stabilizer).value, cuda.thread_function(), cuda.jit()

    def product(
        threads: int, amplitudes: Any, own: Any, centers: Any, weights: Any, each: int, out: Any
    ) -> None:
        i = thread(threads)
        layer = int(where.blockIdx.y)
        inputs = len(own)
        if known_inputs:
            inputs = known_inputs
        first = 0.0
        second = 0.0
        for j in range(layer * each, min(layer * each + each, len(weights) // outputs)):
            weight = weights.begin() + j * outputs
            entry = value(amplitudes, own, i, centers, j, inputs)
            first += entry * weight[0]
            if outputs == 2:
                second += entry * weight[1]
        out[layer, i, 0] = first
        if outputs == 2:
            out[layer, i, 1] = second

    return cuda.loop(product)


@cache
def matrix_loop(profile: int, stabilizer: int, of_slopes: bool) -> Any:
    """out (centres, points), flat = the kernel, or the common factor of its slopes. A thread an entry."""
    pair, thread = _pair(profile, stabilizer), cuda.thread_function()
    entry = pair.common_slope if of_slopes else pair.value

    def matrix(threads: int, amplitudes: Any, own: Any, centers: Any, count: int, out: Any) -> None:
        at = thread(threads)
        j = at // count
        out[at] = entry(amplitudes, own, at - j * count, centers, j, len(own))

    return cuda.loop(matrix)


@cache
def slope_loop(profile: int, stabilizer: int) -> Any:
    """out (centres, points), flat = the kernel's derivative along input k of the points."""
    slope, thread = _pair(profile, stabilizer).slope, cuda.thread_function()

    def slopes(
        threads: int, amplitudes: Any, own: Any, centers: Any, count: int, commons: Any, k: int, out: Any
    ) -> None:
        at = thread(threads)
        j = at // count
        out[at] = slope(amplitudes[k], commons[at], own[k, at - j * count] - centers[j * len(own) + k])

    return cuda.loop(slopes)


@cache
def derivative_loop(profile: int, stabilizer: int) -> Any:
    """out (2, 3, inputs, points) = the row sums of W * D, and D @ vector. A layer for each input."""
    pair, thread, where = _pair(profile, stabilizer), cuda.thread_function(), cuda.jit()
    slope, axis_value = pair.slope, pair.axis_value

    def kernel_derivatives(
        threads: int,
        amplitudes: Any,
        own: Any,
        motion: Any,
        commons: Any,
        weights: Any,
        vector: Any,
        out: Any,
    ) -> None:
        i = thread(threads)
        k = int(where.blockIdx.y)
        scale_trace = 0.0
        scale_sum = 0.0
        motion_trace = 0.0
        motion_sum = 0.0
        amplitude_trace = 0.0
        amplitude_sum = 0.0
        for j in range(threads):
            along = own[k, i] - own[k, j]
            rate = slope(amplitudes[k], commons[j, i], along)
            change = rate * along
            scale_trace += change * weights[j, i]
            scale_sum += change * vector[j]
            change = rate * (motion[k, i] - motion[k, j])
            motion_trace += change * weights[j, i]
            motion_sum += change * vector[j]
            if stabilizer == ADDITIVE:
                change = amplitudes[k] * axis_value(along)
                amplitude_trace += change * weights[j, i]
                amplitude_sum += change * vector[j]
        out[0, 0, k, i] = scale_trace
        out[0, 1, k, i] = motion_trace
        out[0, 2, k, i] = amplitude_trace
        out[1, 0, k, i] = scale_sum
        out[1, 1, k, i] = motion_sum
        out[1, 2, k, i] = amplitude_sum

    return cuda.loop(kernel_derivatives)
