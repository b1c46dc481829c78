"""The innermost loop of the compiled neighbour search: which pairs of a tile may be neighbours.

A tile is a few queries against one panel of members. Its products stay in registers, so no matrix
of distances is ever written. Coordinates come as 32-bit words: a float32 array holds one in each,
and a uint32 array two in bfloat16, which the processor multiplies twice as fast.
"""

from typing import Any

import numba
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

from ..numerics.jit import CPU_FEATURES, HAS_AVX512

HAS_BFLOAT16 = "+avx512bf16" in CPU_FEATURES
# As many sums as fit in the vector registers, beside the values that are being multiplied.
TILE_QUERIES, PANEL_MEMBERS = (12, 32) if HAS_AVX512 else (6, 16)

_LANES = 16
_FLOATS = ir.VectorType(ir.FloatType(), _LANES)
_INT32, _INT64 = ir.IntType(32), ir.IntType(64)


@intrinsic  # type: ignore[untyped-decorator]
def shortlist(_: Any, queries: Any, asking: Any, panel: Any, offered: Any, masks: Any) -> Any:
    """Set bit m of `masks[q]` if the pair's least possible square is within either's limit.

    `queries` is queries × words, and `panel` words × members. `asking` and `offered` have a column
    for each query and member: a share of its squared norm, above its limit. The least possible
    square is the two shares less twice the product. A share of NaN marks padding.
    """

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        queries, asking, panel, offered, masks = (
            _Memory(context, builder, *each) for each in zip(signature.args, arguments, strict=True)
        )
        in_bfloat16 = signature.args[0].dtype == numba.uint32
        columns = range(0, PANEL_MEMBERS, _LANES)
        sums = {
            (query, column): cgutils.alloca_once_value(builder, _FLOATS(None))
            for query in range(TILE_QUERIES)
            for column in columns
        }
        with cgutils.for_range(builder, panel.length) as loop:
            members = {column: panel.vector(loop.index, column) for column in columns}
            for (query, column), total in sums.items():
                pair = queries.repeated(query, loop.index), members[column]
                builder.store(_add_product(builder, builder.load(total), *pair, in_bfloat16), total)
            body = builder.block
        _forbid_unrolling(builder.module, body.terminator)

        for query in range(TILE_QUERIES):
            mask = _INT64(0)
            for column in columns:
                product = builder.load(sums[query, column])
                shares = builder.fadd(asking.repeated(0, query), offered.vector(0, column))
                least = builder.fsub(shares, builder.fadd(product, product))
                limits = asking.repeated(1, query), offered.vector(1, column)
                within = builder.or_(*(builder.fcmp_ordered("<=", least, each) for each in limits))
                bits = builder.zext(builder.bitcast(within, ir.IntType(_LANES)), _INT64)
                mask = builder.or_(mask, builder.shl(bits, _INT64(column)))
            builder.store(mask, masks.address(query))

    return numba.void(queries, asking, panel, offered, masks), emit


@intrinsic  # type: ignore[untyped-decorator]
def lowest_bit(_: Any, mask: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], cgutils.true_bit)

    return numba.int64(numba.int64), emit


def _forbid_unrolling(module: Any, branch: Any) -> None:
    """Unrolled, the loop has too many values for the registers, and runs at half the speed."""
    wish = module.add_metadata(["llvm.loop.unroll.disable"])
    loop = ir.MDValue(module, [], name=str(len(module.metadata)))
    loop.operands = (loop, wish)  # LLVM knows a loop's metadata by this reference to itself
    branch.set_metadata("llvm.loop", loop)


def _add_product(builder: Any, total: Any, first: Any, second: Any, in_bfloat16: bool) -> Any:
    if not in_bfloat16:
        product = builder.fmul(first, second, flags=["contract"])
        return builder.fadd(total, product, flags=["contract"])
    pairs = ir.VectorType(_Bfloat16(), 2 * _LANES)
    kind = ir.FunctionType(_FLOATS, [_FLOATS, pairs, pairs])
    name = "llvm.x86.avx512bf16.dpbf16ps.512"
    function = cgutils.get_or_insert_function(builder.module, kind, name)
    return builder.call(function, [total, *(builder.bitcast(v, pairs) for v in (first, second))])


class _Bfloat16(ir.Type):  # type: ignore[misc]
    """LLVM has this type, and llvmlite has no class for it."""

    def _to_string(self) -> str:
        return "bfloat"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Bfloat16)

    def __hash__(self) -> int:
        return hash(_Bfloat16)


class _Memory:
    """Loads from an array whose last axis is contiguous. Bounds are not checked."""

    def __init__(self, context: Any, builder: Any, kind: Any, value: Any) -> None:
        self.context, self.builder, self.kind = context, builder, kind
        self.array = context.make_array(kind)(context, builder, value)
        self.length = builder.extract_value(self.array.shape, 0)

    def address(self, *place: Any) -> Any:
        indices = [_INT64(each) if isinstance(each, int) else each for each in place]
        return cgutils.get_item_pointer(self.context, self.builder, self.kind, self.array, indices)

    def vector(self, *place: Any) -> Any:
        return self._load(_FLOATS, place)

    def repeated(self, *place: Any) -> Any:
        word = self._load(ir.FloatType(), place)
        first = self.builder.insert_element(_FLOATS(None), word, _INT32(0))
        return self.builder.shuffle_vector(first, first, ir.VectorType(_INT32, _LANES)(None))

    def _load(self, kind: Any, place: tuple[Any, ...]) -> Any:
        address = self.builder.bitcast(self.address(*place), kind.as_pointer())
        return self.builder.load(address, align=4, typ=kind)
