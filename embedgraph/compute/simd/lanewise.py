"""Operations that create vectors, convert them, or compute each lane independently."""

from typing import Any

from llvmlite import ir
from numba import types

from embedgraph.compute.simd.vector_type import (
    VectorType,
    broadcast,
    call_llvm,
    common_type,
    compare,
    operation,
    piecewise,
)


@operation
def splat(_: Any, value: Any, lanes: Any) -> Any:
    """Return a vector with `value` in every lane. Its dtype is the type of `value`."""
    kind = VectorType(types.unliteral(value), lanes.literal_value)

    def emit(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        return broadcast(context, builder, values[0], value, kind)

    return kind(value, lanes), emit


@operation
def lane_numbers(_: Any, dtype: Any, lanes: Any) -> Any:
    """Return the vector 0, 1, ..., `lanes` - 1 in the given dtype."""
    kind = VectorType(dtype.instance_type, lanes.literal_value)

    def emit(context: Any, _builder: Any, _signature: Any, _values: Any) -> Any:
        whole = context.get_value_type(kind)
        starts = range(0, kind.lanes, kind.piece_lanes)
        return whole([whole.element(list(range(at, at + kind.piece_lanes))) for at in starts])

    return kind(dtype, lanes), emit


@operation
def convert(_: Any, vector: Any, dtype: Any) -> Any:
    """Convert each lane to another dtype, as numpy's `astype` does.

    A float that becomes an integer is rounded toward zero, and must fit in the new dtype.
    """
    kind = VectorType(dtype.instance_type, vector.lanes)
    old = vector.dtype
    wider = kind.dtype.bitwidth > old.bitwidth
    if vector.is_float and kind.is_float:
        instruction = "fpext" if wider else "fptrunc"
    elif vector.is_float:
        instruction = "fptosi" if kind.dtype.signed else "fptoui"
    elif kind.is_float:
        instruction = "sitofp" if old.signed else "uitofp"
    else:
        instruction = ("sext" if old.signed else "zext") if wider else "trunc"

    def emit(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        piece = context.get_value_type(kind).element
        if old.bitwidth == kind.dtype.bitwidth and vector.is_float == kind.is_float:
            return values[0]
        return piecewise(builder, lambda x: getattr(builder, instruction)(x, piece), values[0])

    return kind(vector, dtype), emit


@operation
def where(_: Any, mask: Any, chosen: Any, otherwise: Any) -> Any:
    """Take each lane from `chosen` where the mask is true, and from `otherwise` where it is false.

    Either may be a scalar. If both are, the result's dtype is the type of `chosen`.
    """
    kind = common_type(chosen, otherwise) or VectorType(types.unliteral(chosen), mask.lanes)

    def emit(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        first = broadcast(context, builder, values[1], chosen, kind)
        second = broadcast(context, builder, values[2], otherwise, kind)
        return piecewise(builder, builder.select, values[0], first, second)

    return kind(mask, chosen, otherwise), emit


def _extreme(symbol: str, left: Any, right: Any) -> Any:
    """Return the signature and code generator of a minimum (`symbol` is <) or a maximum (>)."""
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
    """Return the lesser operand in each lane, or `right` if either is NaN. One may be a scalar."""
    return _extreme("<", left, right)


@operation
def maximum(_: Any, left: Any, right: Any) -> Any:
    """Return the greater operand in each lane, or `right` if either is NaN. One may be a scalar."""
    return _extreme(">", left, right)


def _function(name: str, vector: Any) -> Any:
    """Return the signature and code generator that apply an LLVM intrinsic to each lane."""

    def emit(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        full_name = f"llvm.{name}.{vector.llvm_suffix}"
        return piecewise(builder, lambda x: call_llvm(builder, full_name, x.type, x), values[0])

    return vector(vector), emit


@operation
def sqrt(_: Any, vector: Any) -> Any:
    """Return the square root of each lane of a float vector."""
    return _function("sqrt", vector)


@operation
def rint(_: Any, vector: Any) -> Any:
    """Round each lane of a float vector to the nearest whole number, with ties going to even."""
    return _function("rint", vector)


@operation
def multiply_add(_: Any, left: Any, right: Any, addend: Any) -> Any:
    """Return `left * right + addend` for three float vectors, rounded alike in every kernel.

    The two steps are always fused into one rounding if the processor can do that. With the
    operators `*` and `+`, the compiler may fuse them in one place and not in another.
    """

    def emit(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        name = f"llvm.fmuladd.{left.llvm_suffix}"
        return piecewise(builder, lambda *x: call_llvm(builder, name, x[0].type, *x), *values)

    return left(left, right, addend), emit


@operation
def reinterpret(_: Any, vector: Any, dtype: Any) -> Any:
    """View a vector's bits as another dtype, as numpy's `view` does.

    The number of lanes changes if the two dtypes differ in size.
    """
    new = dtype.instance_type
    kind = VectorType(new, vector.lanes * vector.dtype.bitwidth // new.bitwidth)

    def emit(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        piece = context.get_value_type(kind).element
        return piecewise(builder, lambda x: builder.bitcast(x, piece), values[0])

    return kind(vector, dtype), emit


@operation
def leading_bits(_: Any, vector: Any) -> Any:
    """Return the highest 32 bits of each lane, as an int32.

    For a float64 these are the sign, the exponent and 20 bits of the mantissa. Non-negative floats
    therefore keep their order, although close values may become equal.
    """
    kind = VectorType(types.int32, vector.lanes)
    width = vector.dtype.bitwidth

    def emit(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        whole = ir.VectorType(ir.IntType(width), vector.piece_lanes)

        def leading(piece: Any) -> Any:
            shifted = builder.lshr(builder.bitcast(piece, whole), whole(width - 32))
            return builder.trunc(shifted, context.get_value_type(kind).element)

        return piecewise(builder, leading, values[0])

    return kind(vector), emit
