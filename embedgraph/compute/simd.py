"""Named vector operations for kernels.

`lanes` is always known at compile time: a literal, a global or a `Constant`. An index is a number
or a tuple into a C-contiguous array; axes left out count as 0. Nothing is bounds-checked.
"""

import functools
from collections.abc import Callable
from typing import Any, TypeAlias

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from embedgraph.compute.vector_type import (
    INT32,
    VectorType,
    arithmetic,
    broadcast,
    call_llvm,
    common_type,
    compare,
    pieces,
    piecewise,
    shuffle,
    split,
)

Vector: TypeAlias = Any

operation: Callable[[Callable[..., Any]], Callable[..., Any]] = intrinsic(prefer_literal=True)


def address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    """A pointer to the element that an operation's first two arguments, array and index, name."""
    array_type, index_type = signature.args[:2]
    assert array_type.layout == "C"
    array = context.make_array(array_type)(context, builder, values[0])
    if isinstance(index_type, types.BaseTuple):
        parts = list(zip(cgutils.unpack_tuple(builder, values[1]), index_type, strict=True))
    else:
        parts = [(values[1], index_type)]
    offset = context.get_constant(types.intp, 0)
    for axis, length in enumerate(cgutils.unpack_tuple(builder, array.shape)):
        offset = builder.mul(offset, length)
        if axis < len(parts):
            offset = builder.add(offset, context.cast(builder, *parts[axis], types.intp))
    return builder.gep(array.data, [offset])


def _piece_addresses(context: Any, builder: Any, start: Any, kind: VectorType) -> list[Any]:
    first = builder.bitcast(start, context.get_value_type(kind).element.as_pointer())
    return [builder.gep(first, [INT32(piece)]) for piece in range(kind.piece_count)]


@operation
def load(_: Any, array: Any, index: Any, lanes: Any) -> Any:
    """`lanes` consecutive elements, from `index` on."""
    kind = VectorType(array.dtype, lanes.literal_value)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        start = address(context, builder, signature, values)
        places = _piece_addresses(context, builder, start, kind)
        return cgutils.pack_array(builder, [builder.load(place, align=1) for place in places])

    return kind(array, index, lanes), emit


@operation
def store(_: Any, array: Any, index: Any, vector: Any) -> Any:
    assert vector.dtype == array.dtype

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        start = address(context, builder, signature, values)
        places = _piece_addresses(context, builder, start, vector)
        for piece, place in zip(pieces(builder, values[2]), places, strict=True):
            builder.store(piece, place, align=1)

    return types.void(array, index, vector), emit


def _prefetch(array: Any, index: Any, to_write: bool) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        start = builder.bitcast(address(context, builder, signature, values), cgutils.voidptr_t)
        into_every_cache, of_data = INT32(3), INT32(1)
        hints = INT32(int(to_write)), into_every_cache, of_data
        call_llvm(builder, "llvm.prefetch.p0", ir.VoidType(), start, *hints)

    return types.void(array, index), emit


@operation
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Start to bring one cache line in. Any index is safe."""
    return _prefetch(array, index, to_write=False)


@operation
def prefetch_to_write(_: Any, array: Any, index: Any) -> Any:
    """Like `prefetch`, but it takes the line away from the other cores."""
    return _prefetch(array, index, to_write=True)


@operation
def with_width(_: Any, array: Any, width: Any) -> Any:
    """The same matrix, with its known width declared, so that a `Constant` shapes the loops."""

    def emit(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        matrix = context.make_array(array)(context, builder, values[0])
        columns = context.cast(builder, values[1], width, types.intp)
        matrix.shape = builder.insert_value(matrix.shape, columns, 1)
        return matrix._getvalue()

    return array(array, width), emit


@operation
def splat(_: Any, value: Any, lanes: Any) -> Any:
    kind = VectorType(types.unliteral(value), lanes.literal_value)

    def emit(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        return broadcast(context, builder, values[0], value, kind)

    return kind(value, lanes), emit


@operation
def lane_numbers(_: Any, dtype: Any, lanes: Any) -> Any:
    """0, 1, 2 and so on."""
    kind = VectorType(dtype.instance_type, lanes.literal_value)

    def emit(context: Any, _builder: Any, _signature: Any, _values: Any) -> Any:
        whole = context.get_value_type(kind)
        starts = range(0, kind.lanes, kind.piece_lanes)
        return whole([whole.element(list(range(at, at + kind.piece_lanes))) for at in starts])

    return kind(dtype, lanes), emit


@operation
def convert(_: Any, vector: Any, dtype: Any) -> Any:
    """Each lane as another type. Floats are cut toward zero, and must fit."""
    kind, old = VectorType(dtype.instance_type, vector.lanes), vector.dtype
    wider = kind.dtype.bitwidth > old.bitwidth
    if vector.is_float:
        instruction = ("fpext" if wider else "fptrunc") if kind.is_float else "fptosi"
    elif kind.is_float:
        instruction = "sitofp" if old.signed else "uitofp"
    else:
        instruction = ("sext" if old.signed else "zext") if wider else "trunc"

    def emit(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        piece = context.get_value_type(kind).element
        return piecewise(builder, lambda x: getattr(builder, instruction)(x, piece), values[0])

    return kind(vector, dtype), emit


@operation
def gather(_: Any, array: Any, indexes: Any) -> Any:
    """The elements of a flat array at a vector of unsigned indexes."""
    kind = VectorType(array.dtype, indexes.lanes)

    def emit(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        data = context.make_array(array)(context, builder, values[0]).data

        def fetch(places: Any) -> Any:
            found = context.get_value_type(kind).element(None)
            for lane in map(INT32, range(kind.piece_lanes)):
                place = builder.zext(builder.extract_element(places, lane), cgutils.intp_t)
                found = builder.insert_element(
                    found, builder.load(builder.gep(data, [place])), lane
                )
            return found

        return piecewise(builder, fetch, values[1])

    return kind(array, indexes), emit


@operation
def where(_: Any, mask: Any, chosen: Any, otherwise: Any) -> Any:
    kind = common_type(chosen, otherwise) or VectorType(types.unliteral(chosen), mask.lanes)

    def emit(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        first = broadcast(context, builder, values[1], chosen, kind)
        second = broadcast(context, builder, values[2], otherwise, kind)
        return piecewise(builder, builder.select, values[0], first, second)

    return kind(mask, chosen, otherwise), emit


def _extreme(symbol: str, left: Any, right: Any) -> Any:
    kind = common_type(left, right)

    def emit(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        def choose(*pair: Any) -> Any:
            return builder.select(compare(builder, kind, symbol, *pair), *pair)

        first = broadcast(context, builder, values[0], left, kind)
        return piecewise(
            builder, choose, first, broadcast(context, builder, values[1], right, kind)
        )

    return kind(left, right), emit


@operation
def minimum(_: Any, left: Any, right: Any) -> Any:
    """Lane by lane; `right` where `left` is NaN."""
    return _extreme("<", left, right)


@operation
def maximum(_: Any, left: Any, right: Any) -> Any:
    """Lane by lane; `right` where `left` is NaN."""
    return _extreme(">", left, right)


@operation
def sqrt(_: Any, vector: Any) -> Any:
    def emit(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        name = f"llvm.sqrt.{vector.llvm_suffix}"
        return piecewise(builder, lambda x: call_llvm(builder, name, x.type, x), values[0])

    return vector(vector), emit


@operation
def multiply_add(_: Any, left: Any, right: Any, addend: Any) -> Any:
    """left * right + addend, rounded the same way wherever it stands."""

    def emit(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        name = f"llvm.fmuladd.{left.llvm_suffix}"
        return piecewise(builder, lambda *x: call_llvm(builder, name, x[0].type, *x), *values)

    return left(left, right, addend), emit


@operation
def add_products(_: Any, sums: Any, left: Any, right: Any) -> Any:
    """`sums` plus the products of two vectors that are a whole number of times as wide."""

    def emit(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        (result,) = pieces(builder, values[0])
        for pair in zip(
            *(split(builder, factor, sums.lanes) for factor in values[1:]), strict=True
        ):
            product = arithmetic(builder, sums, "mul", *pair)
            result = arithmetic(builder, sums, "add", result, product)
        return cgutils.pack_array(builder, [result])

    return sums(sums, left, right), emit


@operation
def total(_: Any, vector: Any) -> Any:
    """The sum of the lanes."""

    def emit(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        add = functools.partial(arithmetic, builder, vector, "add")
        rest = functools.reduce(add, pieces(builder, values[0]))
        while (half := rest.type.count // 2) > 0:
            rest = add(*(shuffle(builder, rest, rest, range(at, at + half)) for at in (0, half)))
        return builder.extract_element(rest, INT32(0))

    return vector.dtype(vector), emit


@operation
def totals(_: Any, vectors: Any) -> Any:
    """One vector of the totals of a tuple of vectors, in far fewer shuffles than `total` takes.

    There are as many vectors as each has lanes, a power of two.
    """
    kind = vectors.dtype
    count = kind.lanes
    assert len(vectors) == count

    def emit(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        add = functools.partial(arithmetic, builder, kind, "add")
        rest = [pieces(builder, vector)[0] for vector in cgutils.unpack_tuple(builder, values[0])]
        while len(rest) > 1:
            # Lanes with bit `span` clear gather the first vector's sums, the others the second's.
            span = count // len(rest)
            own = [i + count * bool(i & span) for i in range(count)]
            partner = [(i ^ span) + count * bool(i & span) for i in range(count)]
            rest = [
                add(shuffle(builder, *pair, own), shuffle(builder, *pair, partner))
                for pair in zip(rest[::2], rest[1::2], strict=True)
            ]
        return cgutils.pack_array(builder, rest)

    return kind(vectors), emit


@operation
def bits(_: Any, mask: Any) -> Any:
    """A mask of up to 64 lanes as a number, the first lane lowest."""

    def emit(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        word = ir.IntType(64)
        result = word(0)
        for index, piece in enumerate(pieces(builder, values[0])):
            number = builder.zext(builder.bitcast(piece, ir.IntType(mask.piece_lanes)), word)
            result = builder.or_(result, builder.shl(number, word(index * mask.piece_lanes)))
        return result

    return types.int64(mask), emit
