"""Gives numba kernels a few columns of a float32 row as one value, which stays in registers.

Numba's own vectoriser sums rows through memory and tests them for overlap at each edge, which
costs more than the sum. These are LLVM's vectors, so they compile for any processor.
"""

import operator
from collections.abc import Callable
from typing import Any

import numba
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

LANES = 16
FLAGS = ("reassoc", "contract", "nsz")


class FloatVector(numba.types.Type):  # type: ignore[misc]
    """Is numba's type for `count` float32 values, held in LLVM vectors of at most `LANES`.

    LLVM would split one long vector itself, but slowly unless its length is a power of two.
    """

    def __init__(self, count: int) -> None:
        self.count = count
        sizes = [min(LANES, count - start) for start in range(0, count, LANES)]
        self.parts = [ir.VectorType(ir.FloatType(), size) for size in sizes]
        self.llvm_type = ir.LiteralStructType(self.parts)
        super().__init__(name=f"FloatVector({count})")


register_model(FloatVector)(lambda maker, kind: models.PrimitiveModel(maker, kind, kind.llvm_type))


@intrinsic(prefer_literal=True)  # type: ignore[untyped-decorator]
def zeros(_: Any, count: Any) -> Any:
    """Return a vector of `count` zeros. The count must be a constant."""
    vector = FloatVector(count.literal_value)
    return vector(count), lambda *_: ir.Constant(vector.llvm_type, None)


@intrinsic  # type: ignore[untyped-decorator]
def load(_: Any, matrix: Any, row: Any, column: Any, like: FloatVector) -> Any:
    """Read as many columns as `like` has, from `column` on. Bounds are not checked."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        addresses = _addresses(context, builder, signature, arguments)
        parts = [builder.load(address, align=4) for address in addresses]
        return cgutils.make_anonymous_struct(builder, parts)

    return like(matrix, numba.intp, numba.intp, like), emit


@intrinsic  # type: ignore[untyped-decorator]
def store(_: Any, matrix: Any, row: Any, column: Any, values: FloatVector) -> Any:
    """Write `values` into a row, from `column` on. Bounds are not checked."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        addresses = _addresses(context, builder, signature, arguments)
        for part, address in zip(
            cgutils.unpack_tuple(builder, arguments[3]), addresses, strict=True
        ):
            builder.store(part, address, align=4)

    return numba.void(matrix, numba.intp, numba.intp, values), emit


@intrinsic  # type: ignore[untyped-decorator]
def total(_: Any, values: FloatVector) -> Any:
    """Return the sum of a vector's entries."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        parts = list(cgutils.unpack_tuple(builder, arguments[0]))
        while len(parts) > 1 and parts[0].type == parts[1].type:  # adding lanes costs the more
            parts[:2] = [builder.fadd(*parts[:2], flags=FLAGS)]
        summed = ir.FloatType()(0)
        for part in parts:
            kind = ir.FunctionType(ir.FloatType(), [ir.FloatType(), part.type])
            name = f"llvm.vector.reduce.fadd.v{part.type.count}f32"
            function = cgutils.get_or_insert_function(builder.module, kind, name)
            summed = builder.call(function, [summed, part], fastmath=FLAGS)
        return summed

    return numba.float32(values), emit


def _addresses(context: Any, builder: Any, signature: Any, arguments: Any) -> list[Any]:
    """Return where each part of a vector lies in the matrix."""
    matrix = context.make_array(signature.args[0])(context, builder, arguments[0])
    first = cgutils.get_item_pointer(context, builder, signature.args[0], matrix, arguments[1:3])
    return [
        builder.bitcast(cgutils.gep(builder, first, index * LANES), part.as_pointer())
        for index, part in enumerate(signature.args[3].parts)
    ]


def _repeated(builder: Any, value: Any, kind: Any) -> Any:
    first = builder.insert_element(kind(None), value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), kind.count)(None))


def _define(operation: Callable[[Any, Any], Any], instruction: str) -> None:
    """Define `operation` between a vector and either another vector or one float32."""

    @intrinsic  # type: ignore[untyped-decorator]
    def apply(_: Any, left: FloatVector, right: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            firsts = cgutils.unpack_tuple(builder, arguments[0])
            if right == numba.float32:
                seconds = [_repeated(builder, arguments[1], kind) for kind in left.parts]
            else:
                seconds = cgutils.unpack_tuple(builder, arguments[1])
            pairs = zip(firsts, seconds, strict=True)
            parts = [getattr(builder, instruction)(*pair, flags=FLAGS) for pair in pairs]
            return cgutils.make_anonymous_struct(builder, parts)

        return left(left, right), emit

    @overload(operation)
    def _(left, right):  # type: ignore[no-untyped-def]
        if isinstance(left, FloatVector) and right in (left, numba.float32):
            return lambda left, right: apply(left, right)
        return None


_define(operator.add, "fadd")
_define(operator.mul, "fmul")
