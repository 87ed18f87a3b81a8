"""Points as the search kernels read them: rows of words.

A word is two 16-bit codes, four 8-bit codes, or one number of a point. For codes the kernels sum
products, and the squared distance is |x|^2 + |y|^2 - 2 x.y, where a point's *factor* is its squared
length. For floats they sum squared differences, and the factors apply the metric's scaling. Either
way the result is an integer distance, which lists.py describes.
"""

from typing import Any, NamedTuple

import numpy as np

from embedgraph.compute import simd
from embedgraph.compute.constant import Constant, holds_constants
from embedgraph.compute.jit import inline, unsigned
from embedgraph.compute.simd import Vector, load, prefetch
from embedgraph.rsfk.metric import Geometry

LANES = 8
PADDING = 4 * LANES  # A list of ids must be readable this far past its end.


@holds_constants
class Space(NamedTuple):
    rows: np.ndarray  # Rows of codes are padded with zeros to a multiple of LANES.
    # Of codes: squared lengths. Otherwise the geometry's factors. Sums are made in their type.
    factors: np.ndarray
    words: int  # In a row, without its padding.
    packing: Constant  # As in `simd.words`. It is 0, and so false, for the points as they are.
    normalizes: Constant = Constant(False)  # Whether a factor scales its row, not its distances.

    def take(self, ids: np.ndarray) -> "Space":
        rows = self.rows.take(ids, axis=0)
        rows.flags.writeable = self.rows.flags.writeable  # numba compiles apart for each.
        return self._replace(rows=rows, factors=self.factors[ids])


def float_space(geometry: Geometry, which: int) -> Space:
    """One set of points as they are. Distances come from differences, so nothing cancels."""
    points = geometry.sets[which]
    return Space(
        points,
        geometry.factors[which] if geometry.factors else np.ones(len(points), geometry.precision),
        points.shape[1],
        packing=Constant(simd.UNPACKED),
        normalizes=Constant(geometry.normalizes),
    )


def padded_ids(ids: np.ndarray) -> np.ndarray:
    """A uint32 copy with readable PADDING after it."""
    padded = np.zeros(len(ids) + PADDING, np.uint32)
    padded[: len(ids)] = ids
    return padded[: len(ids)]


@inline
def prepared(space: Space, words: Vector, point: Any) -> Vector:
    """Some of a point's words, ready to be compared."""
    converted = simd.convert(words, space.factors.dtype.type)
    return converted * space.factors[point] if space.normalizes else converted


@inline
def coordinate(space: Space, point: Any, axis: Any) -> Any:
    """One of a point's numbers, as it is compared."""
    return simd.total(prepared(space, load(space.rows, (point, axis), 1), point))


@inline
def accumulate(space: Space, sums: Vector, x: Vector, y: Vector) -> Vector:
    """Add one word's part to the sums: a product of codes, or else a squared difference.

    Of byte codes, `x` is as it is stored and `y` is centred.
    """
    if space.packing:
        return simd.add_word_products(sums, x, y, space.packing)
    return sums + (x - y) * (x - y)


@inline
def add_offset(space: Space, offset_sums: Vector, y: Vector) -> Vector:
    """Add what the offset of byte codes adds in `accumulate`."""
    if space.packing < simd.BYTES:
        return offset_sums
    return accumulate(space, offset_sums, y * 0 + simd.OFFSETS, y)


@inline
def int_distances(space: Space, sums: Vector, factor: Any, factors: Vector) -> Vector:
    """Turn finished sums into integer distances, given the factors of both points of each pair."""
    if space.packing:
        return simd.convert(factors + factor - (sums + sums), np.int32)
    return simd.leading_bits(sums if space.normalizes else sums * (factors * factor))


@inline
def prefetch_row(rows: np.ndarray, index: Any) -> None:
    """Ask the processor to fetch a whole row into its cache."""
    for column in range(0, rows.shape[1], 64 // rows.itemsize):
        prefetch(rows, (index, column))
    prefetch(rows, (index, rows.shape[1] - 1))


@inline
def _words(space: Space, point: Any, column: int) -> Vector:
    return prepared(space, load(space.rows, (point, column), LANES), point)


@inline
def sums_with(other: Space, point: Any, space: Space, ids: np.ndarray, at: int) -> Vector:
    """Compare a point of `other` with the 8 points `ids[at : at + LANES]` of `space`.

    Returns the finished sums of `accumulate`. Meanwhile it prefetches the rows of later ids.
    """
    rows, these, width = space.rows, ids[at:], space.rows.shape[1]
    later = ids[at + (LANES if width > 64 else PADDING - LANES) :]
    s0 = s1 = s2 = s3 = s4 = s5 = s6 = s7 = simd.splat(space.factors.dtype.type(0), LANES)
    offset_sums = s0
    whole = width & -LANES
    for column in range(0, whole, LANES):
        if column % (2 * LANES) == 0 or rows.itemsize == 8:
            for i in range(LANES):
                prefetch(rows, (later[i], column))
        y = simd.centred(_words(other, point, column), space.packing)
        offset_sums = add_offset(space, offset_sums, y)
        s0 = accumulate(space, s0, _words(space, these[0], column), y)
        s1 = accumulate(space, s1, _words(space, these[1], column), y)
        s2 = accumulate(space, s2, _words(space, these[2], column), y)
        s3 = accumulate(space, s3, _words(space, these[3], column), y)
        s4 = accumulate(space, s4, _words(space, these[4], column), y)
        s5 = accumulate(space, s5, _words(space, these[5], column), y)
        s6 = accumulate(space, s6, _words(space, these[6], column), y)
        s7 = accumulate(space, s7, _words(space, these[7], column), y)
    for i in range(LANES):
        prefetch(rows, (later[i], width - 1))
    sums = simd.totals(
        (
            simd.word_totals(s0, offset_sums, space.packing),
            simd.word_totals(s1, offset_sums, space.packing),
            simd.word_totals(s2, offset_sums, space.packing),
            simd.word_totals(s3, offset_sums, space.packing),
            simd.word_totals(s4, offset_sums, space.packing),
            simd.word_totals(s5, offset_sums, space.packing),
            simd.word_totals(s6, offset_sums, space.packing),
            simd.word_totals(s7, offset_sums, space.packing),
        )
    )
    if not space.packing:
        starts = simd.convert(load(these, 0, LANES), np.uint64) * width
        for column in range(whole, width):
            x = prepared(other, simd.splat(other.rows[point, unsigned(column)], LANES), point)
            y = simd.convert(simd.gather(rows, starts + column), space.factors.dtype.type)
            if space.normalizes:
                y *= simd.gather(space.factors, load(these, 0, LANES))
            sums = accumulate(space, sums, x, y)
    return sums
