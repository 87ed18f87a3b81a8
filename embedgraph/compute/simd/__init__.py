"""Named vector operations for kernels.

`lanes` is always known at compile time: a literal, a global or a `Constant`. An index is a number
or a tuple into a C-contiguous array; axes left out count as 0. Nothing is bounds-checked.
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
    pair_products,
    reinterpret,
    rint,
    splat,
    sqrt,
    where,
)

__all__ = [
    "Vector",
    "add_products",
    "bit_count",
    "bits",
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
    "pair_products",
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
]

Vector: TypeAlias = Any
