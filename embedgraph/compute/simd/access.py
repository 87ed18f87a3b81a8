"""Operations that access arrays: loads, stores, gathers and prefetches."""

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
    """Emit a pointer to `array[index]`, for an operation whose arguments start with those two."""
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
    """Emit a pointer to each piece of a vector that lies in memory at `start`."""
    first = builder.bitcast(start, context.get_value_type(kind).element.as_pointer())
    return [builder.gep(first, [INT32(piece)]) for piece in range(kind.piece_count)]


@operation
def load(_: Any, array: Any, index: Any, lanes: Any) -> Any:
    """Load `lanes` consecutive elements of an array as a vector, starting at `index`."""
    kind = VectorType(array.dtype, lanes.literal_value)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        start = address(context, builder, signature, values)
        places = _piece_addresses(context, builder, start, kind)
        return cgutils.pack_array(builder, [builder.load(place, align=1) for place in places])

    return kind(array, index, lanes), emit


@operation
def store(_: Any, array: Any, index: Any, vector: Any) -> Any:
    """Write a vector to consecutive elements of an array of its dtype, starting at `index`."""
    assert vector.dtype == array.dtype

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        start = address(context, builder, signature, values)
        places = _piece_addresses(context, builder, start, vector)
        for piece, place in zip(pieces(builder, values[2]), places, strict=True):
            builder.store(piece, place, align=1)

    return types.void(array, index, vector), emit


def _prefetch(array: Any, index: Any, to_write: bool) -> Any:
    """Return the signature and code generator of a prefetch, for reading or for writing."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        start = builder.bitcast(address(context, builder, signature, values), cgutils.voidptr_t)
        locality = INT32(3)  # Keep the line in every level of the cache.
        cache_type = INT32(1)  # The data cache, not the instruction cache.
        hints = INT32(int(to_write)), locality, cache_type
        call_llvm(builder, "llvm.prefetch.p0", ir.VoidType(), start, *hints)

    return types.void(array, index), emit


@operation
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Start fetching the cache line that holds `array[index]`. An index out of bounds is safe."""
    return _prefetch(array, index, to_write=False)


@operation
def prefetch_to_write(_: Any, array: Any, index: Any) -> Any:
    """Start fetching the cache line that holds `array[index]`, in order to write to it.

    On processors that support it, other cores lose their copies of the line. An index out of
    bounds is safe.
    """
    return _prefetch(array, index, to_write=True)


@operation
def with_width(_: Any, array: Any, width: Any) -> Any:
    """Return a view of a matrix whose number of columns is declared to be `width`.

    `width` must be the true number of columns. If it is known at compile time, the compiler can
    unroll loops over a row and simplify the calculation of addresses.
    """

    def emit(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        matrix = context.make_array(array)(context, builder, values[0])
        columns = context.cast(builder, values[1], width, types.intp)
        matrix.shape = builder.insert_value(matrix.shape, columns, 1)
        return matrix._getvalue()

    return array(array, width), emit


@operation
def gather(_: Any, array: Any, indexes: Any) -> Any:
    """Load the elements of the flattened array at a vector of unsigned indexes."""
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
    """Load up to `count` elements, starting at `index`, and fill the remaining lanes with zeros.

    Memory past those elements is not read. `count` may be negative or greater than `lanes`, and
    `lanes` must be a power of two.
    """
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
