"""SIMD vector operations for kernels.

A vector holds a fixed number of values of one dtype, each in its own lane. An argument called
`lanes` gives that number, and must be known at compile time: a literal, a global or a `Constant`.

These operators work lane by lane, and each that is not a comparison has an in-place form:

    + - *           on integers, which wrap around on overflow, and on floats
    /               on floats
    & | ^           on integers and on masks
    << >>           on integers, by fewer bits than a lane has
    < <= > >= ==    on integers and on floats; the result is a mask, a vector of booleans

Two vector operands must have the same dtype and number of lanes. One operand may be a scalar
instead: it is first converted to the vector's dtype, even if that changes its value.

Arrays must be C-contiguous. An index is an integer or a tuple of integers, and any trailing axes
that it omits are taken as 0. No operation checks bounds or counts a negative index from the end.
"""

from typing import Any, TypeAlias

from embedgraph.compute.simd.access import (
    gather,
    load,
    load_first,
    prefetch,
    prefetch_to_write,
    store,
    with_width,
)
from embedgraph.compute.simd.across import (
    add_products,
    bit_count,
    bits,
    greatest,
    lowest_bit,
    shifted_up,
    total,
    totals,
)
from embedgraph.compute.simd.lanewise import (
    convert,
    lane_numbers,
    leading_bits,
    maximum,
    minimum,
    multiply_add,
    reinterpret,
    rint,
    splat,
    sqrt,
    where,
)
from embedgraph.compute.simd.processor import REGISTER_WORDS
from embedgraph.compute.simd.words import (
    BYTES,
    FASTEST_BYTES,
    LARGEST_SMALL_BYTE,
    LONGEST_HALF,
    OFFSETS,
    PAIRS,
    SMALL_BYTES,
    UNPACKED,
    add_word_products,
    centred,
    word_totals,
)

__all__ = [
    "BYTES",
    "FASTEST_BYTES",
    "LARGEST_SMALL_BYTE",
    "LONGEST_HALF",
    "OFFSETS",
    "PAIRS",
    "REGISTER_WORDS",
    "SMALL_BYTES",
    "UNPACKED",
    "Vector",
    "add_products",
    "add_word_products",
    "bit_count",
    "bits",
    "centred",
    "convert",
    "gather",
    "greatest",
    "lane_numbers",
    "leading_bits",
    "load",
    "load_first",
    "lowest_bit",
    "maximum",
    "minimum",
    "multiply_add",
    "prefetch",
    "prefetch_to_write",
    "reinterpret",
    "rint",
    "shifted_up",
    "splat",
    "sqrt",
    "store",
    "total",
    "totals",
    "where",
    "with_width",
    "word_totals",
]

Vector: TypeAlias = Any  # For annotations only: vectors exist only inside compiled code.
