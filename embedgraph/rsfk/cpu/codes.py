"""Integer codes for points: 16 or 8 bits a number, for more products in each instruction.

One centre and one scale serve all points. Whole numbers that fit are coded exactly. Otherwise
`error` bounds how far any code is from its point, so the search can prove its results or fall back.
"""

import math
from typing import NamedTuple

import numpy as np

from embedgraph.compute import simd
from embedgraph.compute.constant import Constant
from embedgraph.compute.jit import inline, kernel
from embedgraph.compute.memory import aligned_zeros, round_up
from embedgraph.compute.simd import Vector
from embedgraph.compute.threads import Workers
from embedgraph.rsfk.cpu.space import LANES, Space, prefetch_row
from embedgraph.rsfk.lists import int_distances_of
from embedgraph.rsfk.metric import Geometry, centre_of

CODES = 2 * LANES
LONGEST_CODE = 22_900.0  # Then no squared distance overflows an int32.
LARGEST_CODE = 16_383.0  # Then no difference overflows an int16.
LARGEST_BYTE = 127.0
VALUES_PER_SLICE = 2**21
UNIT_ROW_ERROR = 2.0**-50  # From scaling a point to length 1 in float64.


class Coding(NamedTuple):
    geometry: Geometry
    spaces: list[Space]
    centre: np.ndarray
    scale: float
    error: float  # In the units of the points. 0 if the codes are exact.
    unit: float = 1.0  # The length of 1 in `geometry`, if that is a sketch of the points.

    def least_distances(self, entries: np.ndarray) -> np.ndarray:
        return np.sqrt(int_distances_of(entries)) / self.scale * self.unit - 2 * self.error


def encode(geometry: Geometry, workers: Workers, packing: int = simd.PAIRS) -> Coding:
    """Code the base points and any queries alike."""
    sets, base = geometry.sets, geometry.sets[0]
    per_word = 2 if packing == simd.PAIRS else 4
    centre: np.ndarray = np.zeros(round_up(base.shape[1], per_word * LANES), geometry.precision)
    centre[: base.shape[1]], is_whole = centre_of(geometry)

    blocks = [
        (points[part], geometry.row_scales(which)[part])
        for which, points in enumerate(sets)
        for part in _parts(points, workers)
    ]
    longest, longest_half, largest = np.sqrt(
        np.max(list(workers.map(lambda block: _extent(*block, centre), blocks)), axis=0)
    )
    if not largest:
        scale = 1.0
    elif packing == simd.SMALL_BYTES:
        room = simd.LONGEST_HALF - math.sqrt(len(centre) / 2) / 2  # Rounding can lengthen a code.
        scale = min(room / longest_half, simd.LARGEST_SMALL_BYTE / largest)
    else:
        most = LARGEST_CODE if packing == simd.PAIRS else LARGEST_BYTE
        scale = min(LONGEST_CODE / longest, most / largest)
    # A power of two scales without rounding, and so keeps whole numbers exact.
    is_whole &= scale >= 1 or packing == simd.PAIRS
    scale = 2.0 ** math.floor(math.log2(scale)) if is_whole else float(centre.dtype.type(scale))

    def blank(count: int) -> Space:
        codes = aligned_zeros((count, len(centre) // per_word), np.int32)
        words = -(-base.shape[1] // per_word)
        return Space(codes, np.empty(count, np.int32), words, Constant(packing))

    coding = Coding(geometry, [blank(len(points)) for points in sets], centre, scale, 0.0)
    orders = (np.arange(len(points), dtype=np.uint32) for points in sets)
    figures = [recode(coding, which, order, workers) for which, order in enumerate(orders)]
    squared_error, fraction = np.max(figures, axis=0)
    if is_whole and not fraction and scale >= 1 and np.abs(centre).max() < 2**23:
        return coding
    rounding = (
        4 * float(np.spacing(centre.dtype.type(1))) * LONGEST_CODE
    )  # Of the centring and scaling.
    error = (math.sqrt(squared_error) * 1.001 + rounding) / scale
    return coding._replace(error=error + geometry.normalizes * UNIT_ROW_ERROR)


def recode(coding: Coding, which: int, order: np.ndarray, workers: Workers) -> np.ndarray:
    """Fill one set's space with its codes, in an order. Returns the two figures of `_encode`."""
    points = coding.geometry.sets[which]
    row_scales = coding.geometry.row_scales(which)
    space = coding.spaces[which]

    def run(part: slice) -> tuple[float, float]:
        codes = space.rows[part].view(np.int16 if space.packing == simd.PAIRS else np.uint8)
        lengths = space.factors[part]
        return _encode(points, row_scales, order[part], coding.centre, coding.scale, codes, lengths)

    return np.max(list(workers.map(run, _parts(points, workers))), axis=0)


def _parts(points: np.ndarray, workers: Workers) -> list[slice]:
    return workers.slices(len(points), VALUES_PER_SLICE // points.shape[1])


@inline
def _values(
    points: np.ndarray, row_scales: np.ndarray, row: int, column: int, centre: np.ndarray
) -> Vector:
    """A vector of one point's values from `column` on, with zeros past the end of the row."""
    if column + CODES <= points.shape[1]:
        values = simd.load(points, (row, column), CODES)
    else:
        values = simd.load_first(points, (row, column), points.shape[1] - column, CODES)
    return simd.convert(values, centre.dtype.type) * (row_scales[row] if len(row_scales) else 1.0)


@kernel
def _extent(
    points: np.ndarray, row_scales: np.ndarray, centre: np.ndarray
) -> tuple[float, float, float]:
    """The greatest squares of a centred point's length, of a half's, and of a coordinate.

    The halves are those that `simd.SMALL_BYTES` sums apart.
    """
    longest = longest_half = 0.0
    is_first_half = (simd.lane_numbers(np.int32, CODES) & 2) == 0
    largest = simd.splat(centre.dtype.type(0), CODES)
    for row in range(len(points)):
        squares = simd.splat(centre.dtype.type(0), CODES)
        for column in range(0, len(centre), CODES):
            centred = _values(points, row_scales, row, column, centre) - simd.load(
                centre, column, CODES
            )
            squares = squares + centred * centred
            largest = simd.maximum(largest, centred * centred)
        whole = simd.total(squares)
        half = simd.total(simd.where(is_first_half, squares, 0))
        longest = max(longest, whole)
        longest_half = max(longest_half, half, whole - half)
    return longest, longest_half, simd.greatest(largest)


@kernel
def _encode(
    points: np.ndarray,
    row_scales: np.ndarray,
    order: np.ndarray,
    centre: np.ndarray,
    scale: float,
    codes: np.ndarray,
    lengths: np.ndarray,
) -> tuple[float, float]:
    """Write the code of `points[order[i]]` to `codes[i]`, and its squared length to `lengths[i]`.

    Returns the greatest squared error of a code, and the greatest fractional part of a value.
    """
    worst = 0.0
    offset = 128 if codes.itemsize == 1 else 0
    fractions = simd.splat(centre.dtype.type(0), CODES)
    for row in range(len(order)):
        prefetch_row(points, order[min(row + 4, len(order) - 1)])
        errors = simd.splat(centre.dtype.type(0), CODES)
        length = simd.splat(np.int32(0), CODES)
        for column in range(0, len(centre), CODES):
            values = _values(points, row_scales, order[row], column, centre)
            scaled = (values - simd.load(centre, column, CODES)) * scale
            code = simd.convert(simd.rint(scaled), np.int32)
            error = scaled - simd.rint(scaled)
            fraction = values - simd.rint(values)
            errors = errors + error * error
            length = length + code * code
            fractions = simd.maximum(fractions, simd.maximum(fraction, 0 - fraction))
            simd.store(codes, (row, column), simd.convert(code + offset, codes.dtype.type))
        worst = max(worst, simd.total(errors))
        lengths[row] = simd.total(length)
    return worst, simd.greatest(fractions)
