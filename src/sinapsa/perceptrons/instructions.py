"""Two things that the passes need and Numba lacks: a transposition in registers, and atomic flags."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from sinapsa.compute.lanes import LANES, transposed

TILE = 8
_LINE = ir.VectorType(ir.DoubleType(), TILE)


def _data(context: Any, builder: Any, kind: Any, array: Any) -> Any:
    return context.make_array(kind)(context, builder, array).data


@intrinsic
def turn_tile(_: Any, source: Any, read: Any, out: Any, write: Any) -> Any:
    """out[write + i * LANES + j] = source[read + j * LANES + i], for i and j below `TILE`."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        def lines(argument: int) -> list[Any]:
            data = _data(context, builder, signature.args[argument], values[argument])
            first = builder.gep(data, [values[argument + 1]])
            starts = (builder.gep(first, [ir.IntType(64)(i * LANES)]) for i in range(TILE))
            return [builder.bitcast(start, _LINE.as_pointer()) for start in starts]

        tile = transposed(builder, [builder.load(line, align=8) for line in lines(0)])
        for vector, line in zip(tile, lines(2), strict=True):
            builder.store(vector, line, align=8)

    return types.void(source, types.intp, out, types.intp), generate


@intrinsic
def read_flag(_: Any, flag: Any) -> Any:
    """flag[0] of an int64 array. All that its writer did before is then visible."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load_atomic(_data(context, builder, flag, values[0]), "acquire", 8)

    return types.int64(flag), generate


@intrinsic
def swap_flag(_: Any, flag: Any, old: Any, new: Any) -> Any:
    """In one step, set flag[0] to `new` if it is `old`. Returns whether it was."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        result = builder.cmpxchg(_data(context, builder, flag, values[0]), values[1], values[2], "seq_cst")
        return builder.extract_value(result, 1)

    return types.boolean(flag, types.int64, types.int64), generate
