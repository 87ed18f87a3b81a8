"""Between arrays and vectors."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from embedgraph.compute.simd.vector_type import (
    INT32,
    VectorType,
    broadcast,
    call_llvm,
    operation,
    pieces,
    piecewise,
)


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
def gather(_: Any, array: Any, indexes: Any) -> Any:
    """The elements at a vector of unsigned indexes, counted through the whole array."""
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
def load_first(_: Any, array: Any, index: Any, count: Any, lanes: Any) -> Any:
    """Like `load`, but only `count` elements are read. The other lanes are zero."""
    kind = VectorType(array.dtype, lanes.literal_value)
    assert kind.piece_count == 1

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        piece = context.get_value_type(kind).element
        # Lane numbers are compared as int32, so a count outside that range must be clamped first.
        clamped = context.cast(builder, values[2], count, types.intp)
        for symbol, bound in (("<", cgutils.intp_t(kind.lanes)), (">", cgutils.intp_t(0))):
            clamped = builder.select(builder.icmp_signed(symbol, clamped, bound), clamped, bound)
        counts = VectorType(types.int32, kind.lanes)
        (limit,) = pieces(builder, broadcast(context, builder, clamped, types.intp, counts))
        wanted = builder.icmp_signed("<", limit.type(list(range(kind.lanes))), limit)
        start = builder.bitcast(address(context, builder, signature, values), cgutils.voidptr_t)
        name = f"llvm.masked.load.{kind.llvm_suffix}.p0"
        loaded = call_llvm(builder, name, piece, start, INT32(1), wanted, piece(None))
        return cgutils.pack_array(builder, [loaded])

    return kind(array, index, count, lanes), emit
