"""Points as the search kernels read them: rows of words, compared by a whole-numbered `level`.

A word is a pair of 16-bit codes, a float32 or a float64. Levels order pairs as distance does. For
codes a level is the squared distance, exactly; for floats it is the bits of its float32.
"""

from typing import Any, NamedTuple

import numpy as np

from embedgraph.compute import simd
from embedgraph.compute.constant import Constant, holds_constants
from embedgraph.compute.jit import inline, unsigned
from embedgraph.compute.simd import Vector, load, prefetch

LANES = 8
PADDING = 4 * LANES  # A list of ids must be readable this far past its end.


@holds_constants
class Space(NamedTuple):
    rows: np.ndarray  # Rows of codes are padded with zeros to a multiple of LANES.
    factors: np.ndarray  # Of codes: squared lengths. Of floats: what scales a squared distance.
    words: int  # In a row, without its padding.
    coded: Constant

    def take(self, ids: np.ndarray) -> "Space":
        return self._replace(rows=self.rows[ids], factors=self.factors[ids])


def float_space(points: np.ndarray, factors: np.ndarray) -> Space:
    """The points as they are. Distances come from differences, so nothing cancels."""
    return Space(points, factors, points.shape[1], Constant(False))


def padded_ids(ids: np.ndarray) -> np.ndarray:
    """A uint32 copy with readable PADDING after it."""
    padded = np.zeros(len(ids) + PADDING, np.uint32)
    padded[: len(ids)] = ids
    return padded[: len(ids)]


@inline
def accumulate(space: Space, sums: Vector, x: Vector, y: Vector) -> Vector:
    return sums + simd.pair_products(x, y) if space.coded else sums + (x - y) * (x - y)


@inline
def levels(space: Space, sums: Vector, factor: Any, factors: Vector) -> Vector:
    if space.coded:
        return simd.convert(factors + factor - (sums + sums), np.int32)
    return simd.reinterpret(simd.convert(sums * (factors * factor), np.float32), np.int32)


@inline
def prefetch_row(rows: np.ndarray, index: Any) -> None:
    for column in range(0, rows.shape[1], 64 // rows.itemsize):
        prefetch(rows, (index, column))
    prefetch(rows, (index, rows.shape[1] - 1))


@inline
def sums_with(space: Space, row: np.ndarray, ids: np.ndarray, at: int) -> Vector:
    """The accumulated sums of `row` with the points `ids[at : at + LANES]`. Fetches later ones."""
    rows, these, width = space.rows, ids[at:], space.rows.shape[1]
    later = ids[at + (LANES if width > 64 else PADDING - LANES) :]
    s0 = s1 = s2 = s3 = s4 = s5 = s6 = s7 = simd.splat(rows.dtype.type(0), LANES)
    whole = width & -LANES
    for column in range(0, whole, LANES):
        if column % (2 * LANES) == 0 or rows.itemsize == 8:
            for i in range(LANES):
                prefetch(rows, (later[i], column))
        x = load(row, column, LANES)
        s0 = accumulate(space, s0, x, load(rows, (these[0], column), LANES))
        s1 = accumulate(space, s1, x, load(rows, (these[1], column), LANES))
        s2 = accumulate(space, s2, x, load(rows, (these[2], column), LANES))
        s3 = accumulate(space, s3, x, load(rows, (these[3], column), LANES))
        s4 = accumulate(space, s4, x, load(rows, (these[4], column), LANES))
        s5 = accumulate(space, s5, x, load(rows, (these[5], column), LANES))
        s6 = accumulate(space, s6, x, load(rows, (these[6], column), LANES))
        s7 = accumulate(space, s7, x, load(rows, (these[7], column), LANES))
    for i in range(LANES):
        prefetch(rows, (later[i], width - 1))
    sums = simd.totals((s0, s1, s2, s3, s4, s5, s6, s7))
    if not space.coded:
        starts = simd.convert(load(these, 0, LANES), np.uint64) * width
        for column in range(whole, width):
            x = simd.splat(row[unsigned(column)], LANES)
            sums = accumulate(space, sums, x, simd.gather(rows, starts + column))
    return sums
