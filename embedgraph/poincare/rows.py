"""The memory layout of a point, for both SGD and the hierarchy fit.

A row is padded with zeros, and is processed in chunks that are each one SIMD vector.
"""

from embedgraph.compute.constant import Constant
from embedgraph.compute.memory import round_up

SUM_LANES = 4  # The number of partial sums in which a dot product is accumulated.
CACHE_LINE_VALUES = 8  # float64 values in a cache line.
WIDEST_WHOLE_ROW = 24  # Wider rows do not fit in registers, so they take several chunks.


def row_shape(dimension: int) -> tuple[int, Constant]:
    """Return the padded width of a row of this dimension, and the width of one chunk.

    If the row is a single chunk, its width is a `Constant`, so the loops over chunks compile away.
    """
    if dimension > WIDEST_WHOLE_ROW:
        return round_up(dimension, CACHE_LINE_VALUES), Constant(CACHE_LINE_VALUES)
    width = Constant(round_up(dimension, SUM_LANES))
    return width, width
