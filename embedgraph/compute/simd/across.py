"""Operations across the lanes of a vector: reductions, shuffles, and masks as integers."""

import functools
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from embedgraph.compute.simd.vector_type import (
    INT32,
    arithmetic,
    compare,
    operation,
    pieces,
    piecewise,
    shuffle,
    split,
)


@operation
def add_products(_: Any, sums: Any, left: Any, right: Any) -> Any:
    """Return `sums` with the products of the lanes of `left` and `right` added to it.

    If `sums` has n lanes, the product in lane i is added to lane i % n. n must be a power of two
    that divides the number of lanes of `left` and `right`.
    """

    def emit(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        (result,) = pieces(builder, values[0])
        for pair in zip(
            *(split(builder, factor, sums.lanes) for factor in values[1:]), strict=True
        ):
            product = arithmetic(builder, sums, "mul", *pair)
            result = arithmetic(builder, sums, "add", result, product)
        return cgutils.pack_array(builder, [result])

    return sums(sums, left, right), emit


def _reduce(builder: Any, combine: Callable[[Any, Any], Any], vector: Any) -> Any:
    """Emit code that reduces a vector to a scalar, by combining its pieces and then halves."""
    rest = functools.reduce(combine, pieces(builder, vector))
    while (half := rest.type.count // 2) > 0:
        rest = combine(*(shuffle(builder, rest, rest, range(at, at + half)) for at in (0, half)))
    return builder.extract_element(rest, INT32(0))


@operation
def total(_: Any, vector: Any) -> Any:
    """Return the sum of a vector's lanes, in the vector's dtype."""

    def emit(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        return _reduce(builder, functools.partial(arithmetic, builder, vector, "add"), values[0])

    return vector.dtype(vector), emit


@operation
def greatest(_: Any, vector: Any) -> Any:
    """Return the greatest value in a vector. A NaN may be returned, or may hide other lanes."""

    def emit(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        def larger(*pair: Any) -> Any:
            return builder.select(compare(builder, vector, ">", *pair), *pair)

        return _reduce(builder, larger, values[0])

    return vector.dtype(vector), emit


@operation
def totals(_: Any, vectors: Any) -> Any:
    """Return a vector whose lane i is the sum of the lanes of `vectors[i]`.

    `vectors` is a tuple of n vectors with n lanes each, and n must be a power of two. This takes
    far fewer shuffles than calling `total` on each vector.
    """
    kind = vectors.dtype
    count = kind.lanes
    assert len(vectors) == count

    def emit(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        add = functools.partial(arithmetic, builder, kind, "add")
        rest = [pieces(builder, vector)[0] for vector in cgutils.unpack_tuple(builder, values[0])]
        while len(rest) > 1:
            # Merge the vectors in pairs, adding each lane i to lane i ^ span. The merged lane comes
            # from the first vector of the pair if i & span is 0, and otherwise from the second.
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
    """Pack a mask of up to 64 lanes into an int64, whose bit i is set if lane i is true."""

    def emit(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        word = ir.IntType(64)
        result = word(0)
        for index, piece in enumerate(pieces(builder, values[0])):
            number = builder.zext(builder.bitcast(piece, ir.IntType(mask.piece_lanes)), word)
            result = builder.or_(result, builder.shl(number, word(index * mask.piece_lanes)))
        return result

    return types.int64(mask), emit


@operation
def lowest_bit(_: Any, number: Any) -> Any:
    """Return the position of the lowest set bit of an int64, which must not be 0."""

    def emit(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        return builder.cttz(values[0], cgutils.true_bit)

    return types.int64(types.int64), emit


@operation
def bit_count(_: Any, number: Any) -> Any:
    """Return the number of set bits in an int64."""

    def emit(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        return builder.ctpop(values[0])

    return types.int64(types.int64), emit


@operation
def shifted_up(_: Any, vector: Any, below: Any) -> Any:
    """Move lane i of `vector` to lane i + 1, and fill lane 0 with the last lane of `below`.

    The last lane of `vector` is dropped. The number of lanes must be a power of two.
    """
    assert vector.piece_count == 1

    def emit(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        lanes = range(vector.lanes - 1, 2 * vector.lanes - 1)
        return piecewise(builder, lambda high, low: shuffle(builder, low, high, lanes), *values)

    return vector(vector, below), emit
