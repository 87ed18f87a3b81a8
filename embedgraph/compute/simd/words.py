"""Dot products of integer codes that are packed into 32-bit words, one word to a lane.

| Packing | A word holds | Sums are kept in | Native on |
|---|---|---|---|
| `PAIRS` | two int16 | 32 bits | every processor |
| `BYTES` | four int8 | 32 bits | x86 with VNNI, ARM with `sdot` |
| `SMALL_BYTES` | four int8 | two halves of 16 bits | x86 with AVX2 |

x86 multiplies an unsigned byte by a signed one, so bytes are stored with 128 added. One operand is
used as it is stored, and the other is `centred`. What the offset adds to a sum is the product of
`OFFSETS` with the centred operand, and `word_totals` takes that off again.

`SMALL_BYTES` is exact only within the two limits below. Its halves wrap around as they are summed,
which does no harm if the final value fits.

Each operation takes the packing as a compile-time constant. It also compiles for `UNPACKED`
vectors of any dtype, so that one kernel serves floats too.
"""

from typing import Any

from llvmlite import ir

from embedgraph.compute.simd.processor import FEATURES
from embedgraph.compute.simd.vector_type import (
    INT32,
    arithmetic,
    call_llvm,
    operation,
    piecewise,
    shuffle,
)

UNPACKED, PAIRS, BYTES, SMALL_BYTES = range(4)
OFFSETS = -0x7F7F7F80  # The int32 whose bytes are all 128.
LARGEST_SMALL_BYTE = 79  # Then two products, with the offset, do not saturate 16 bits.
LONGEST_HALF = 181  # Of the vector of a code's first two, or last two, bytes of each word.

_HAS_VNNI = bool(FEATURES & {"avx512vnni", "avxvnni"})
# The packing of bytes that is quicker than `PAIRS` here, if any is.
FASTEST_BYTES = (
    BYTES if _HAS_VNNI or "dotprod" in FEATURES else SMALL_BYTES if "avx2" in FEATURES else None
)


def _viewed(builder: Any, words: Any, bits: int) -> Any:
    return builder.bitcast(words, ir.VectorType(ir.IntType(bits), words.type.count * 32 // bits))


def _widened(extend: Any, values: Any, bits: int) -> Any:
    return extend(values, ir.VectorType(ir.IntType(bits), values.type.count))


def _neighbors_added(builder: Any, values: Any) -> Any:
    count = values.type.count
    return builder.add(*(shuffle(builder, values, values, range(at, count, 2)) for at in (0, 1)))


def _by_register(builder: Any, emit: Any, width: int, *operands: Any) -> Any:
    """Apply `emit` to each `width` words of the operands, and join the results."""
    parts = [
        emit(*(shuffle(builder, words, words, range(at, at + width)) for words in operands))
        for at in range(0, operands[0].type.count, width)
    ]
    while len(parts) > 1:
        both = range(2 * parts[0].type.count)
        parts = [
            shuffle(builder, *pair, both) for pair in zip(parts[::2], parts[1::2], strict=True)
        ]
    return parts[0]


def _add_pairs(builder: Any, sums: Any, left: Any, right: Any) -> Any:
    # LLVM turns this pattern into one instruction where it can, such as pmaddwd on x86.
    factors = (_widened(builder.sext, _viewed(builder, words, 16), 32) for words in (left, right))
    return builder.add(sums, _neighbors_added(builder, builder.mul(*factors)))


def _byte_products(builder: Any, stored: Any, centred: Any, bits: int) -> Any:
    """The portable form: each two neighbouring products, added in lanes of `bits` bits."""
    unsigned = _widened(builder.zext, _viewed(builder, stored, 8), bits)
    signed = _widened(builder.sext, _viewed(builder, centred, 8), bits)
    return _neighbors_added(builder, builder.mul(unsigned, signed))


def _add_bytes(builder: Any, *operands: Any) -> Any:
    sums, stored, centred = operands
    lanes = sums.type.count

    def vnni(*words: Any) -> Any:
        name = f"llvm.x86.avx512.vpdpbusd.{32 * words[0].type.count}"
        return call_llvm(builder, name, words[0].type, *words)

    def sdot(sums: Any, stored: Any, centred: Any) -> Any:
        # Both operands are signed here, so the offset goes first and then adds nothing.
        factors = builder.xor(stored, stored.type(OFFSETS)), centred
        name = "llvm.aarch64.neon.sdot.v4i32.v16i8"
        return call_llvm(builder, name, sums.type, sums, *(_viewed(builder, x, 8) for x in factors))

    if _HAS_VNNI and lanes >= 8:
        width = min(lanes, 16 if "avx512vnni" in FEATURES else 8)
        return _by_register(builder, vnni, width, *operands)
    if "dotprod" in FEATURES and lanes >= 4:
        return _by_register(builder, sdot, 4, *operands)
    products = _neighbors_added(builder, _byte_products(builder, stored, centred, 32))
    return builder.add(sums, products)


def _add_small_bytes(builder: Any, sums: Any, stored: Any, centred: Any) -> Any:
    def pmaddubsw(*words: Any) -> Any:
        count = words[0].type.count
        name = "llvm.x86.avx2.pmadd.ub.sw" if count == 8 else "llvm.x86.avx512.pmaddubs.w.512"
        halves = ir.VectorType(ir.IntType(16), 2 * count)
        return call_llvm(builder, name, halves, *(_viewed(builder, x, 8) for x in words))

    if "avx2" in FEATURES and sums.type.count >= 8:
        width = min(sums.type.count, 16 if "avx512bw" in FEATURES else 8)
        products = _by_register(builder, pmaddubsw, width, stored, centred)
    else:
        products = _byte_products(builder, stored, centred, 16)
    return builder.bitcast(builder.add(_viewed(builder, sums, 16), products), sums.type)


@operation
def add_word_products(_: Any, sums: Any, stored: Any, centred: Any, packing: Any) -> Any:
    """Add to each lane of `sums` the dot product of the codes in that lane of the other two."""
    adders = {PAIRS: _add_pairs, BYTES: _add_bytes, SMALL_BYTES: _add_small_bytes}

    def add_unpacked(builder: Any, total: Any, *factors: Any) -> Any:
        return arithmetic(builder, sums, "add", total, arithmetic(builder, sums, "mul", *factors))

    def emit(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        add = adders.get(packing.literal_value, add_unpacked)
        return piecewise(builder, lambda *words: add(builder, *words), *values[:3])

    return sums(sums, stored, centred, packing), emit


@operation
def centred(_: Any, stored: Any, packing: Any) -> Any:
    """Take the offset off stored bytes. Other words are returned as they are."""

    def emit(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        if packing.literal_value < BYTES:
            return values[0]
        return piecewise(builder, lambda words: builder.xor(words, words.type(OFFSETS)), values[0])

    return stored(stored, packing), emit


@operation
def word_totals(_: Any, sums: Any, offset_sums: Any, packing: Any) -> Any:
    """Return each lane's dot product, given what the offset of bytes has added to `sums`."""

    def emit(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        def of_halves(*both: Any) -> Any:
            halves = builder.sub(*(_viewed(builder, words, 16) for words in both))
            ones = ir.VectorType(INT32, both[0].type.count)(0x10001)
            return _add_pairs(builder, ones.type(None), builder.bitcast(halves, ones.type), ones)

        if packing.literal_value < BYTES:
            return values[0]
        finish = builder.sub if packing.literal_value == BYTES else of_halves
        return piecewise(builder, finish, *values[:2])

    return sums(sums, offset_sums, packing), emit
