"""True neighbours by brute force, against which any lists are scored.

This shares no geometry, codes or kernel with the search, so that a fault there shows here. Every
distance is a float64 length of the given points' difference. A float32 matrix product serves only
to rule out pairs that are too far apart whatever it rounded.
"""

import functools
import math
from typing import NamedTuple

import numpy as np

from embedgraph.compute import simd
from embedgraph.compute.blas import one_blas_thread
from embedgraph.compute.constant import Constant
from embedgraph.compute.jit import inline, kernel, shared
from embedgraph.compute.threads import Workers
from embedgraph.geometry import row_norms, with_some_room
from embedgraph.rsfk.recall import row_recalls

LANES = 32
QUERIES_AT_ONCE = 512
PRODUCTS_AT_ONCE, VALUES_PER_BLOCK = 2**17, 2**18  # Both stay in cache.
VALUES_PER_TASK = 2**22
SAME_DIRECTION = 1e-15  # A smaller distance between unit rows is only their rounding.
LONGEST_SQUARE = 1e37  # Of a row whose products cannot overflow.
UNDERFLOW = 1e-30  # More than a float32 product can lose that way.


class _Rows(NamedTuple):
    """A pair's distance is its difference's length times the point's weight.

    That is not the metric's value, but it orders one query's neighbours the same way.
    """

    values: np.ndarray
    weights: np.ndarray


class _Rough(NamedTuple):
    """Rows centred, scaled and rounded to float32."""

    values: np.ndarray
    squares: np.ndarray  # Squared lengths, made smaller by the most that a product can be off.


class Reference:
    """Scores the lists of some rows, which are of the queries if there are any."""

    def __init__(
        self, points: np.ndarray, queries: np.ndarray | None, metric: str, rows: np.ndarray
    ) -> None:
        """The points must have passed a search's checks. They are not kept in this object."""
        self.metric = metric
        query_set = points if queries is None else queries
        self.own_ids = rows.astype(np.int64) if queries is None else np.full(len(rows), -1)
        self.dtype = _lossless_type(points, query_set, metric)
        self.queries = self._rows(query_set[rows]).values
        # The rough form is centred on a typical query, and scaled by their typical spread.
        self.centre = np.sort(self.queries, axis=0)[len(rows) // 2]
        with np.errstate(over="ignore"):
            spreads = np.abs((self.queries - self.centre).astype(np.float64)).max(axis=1)
        spread = np.median(spreads[spreads > 0]) if spreads.any() else 1.0
        self.scale = 1.0 if 1e-6 < spread < 1e6 else float(np.clip(1 / spread, 1e-300, 1e300))

    def recalls(
        self, points: np.ndarray, ids: np.ndarray, neighbors: int, workers: Workers
    ) -> np.ndarray:
        """The recall of each row's list, as a share of `neighbors` points other than itself."""
        listed = self.listed(points, ids, neighbors)
        return row_recalls(self.nearest(listed, points, 0, workers), listed)

    def listed(self, points: np.ndarray, ids: np.ndarray, neighbors: int) -> np.ndarray:
        """The least distances in each list. A repeat, a gap or the point itself is no neighbour."""
        ids = np.sort(ids, axis=1).astype(np.int64)
        is_sound = (ids >= 0) & (np.diff(ids, prepend=-1) > 0) & (ids != self.own_ids[:, None])
        distances = np.empty(ids.shape)
        step = max(VALUES_PER_BLOCK // (ids.shape[1] * points.shape[1]), 1)
        for start in range(0, len(ids), step):
            part = slice(start, start + step)
            others = self._rows(points[np.maximum(ids[part], 0).ravel()])
            _measure_lists(self.queries[part], others, *self._rules(), distances[part])
        return np.sort(np.where(is_sound, distances, np.inf), axis=1)[:, :neighbors]

    def nearest(
        self, listed: np.ndarray, points: np.ndarray, first_id: int, workers: Workers
    ) -> np.ndarray:
        """Each row's least distances to a run of the points, capped at its farthest listed one."""
        parts = workers.slices(len(points), VALUES_PER_TASK // (len(self.centre) + 32))
        found = []
        with one_blas_thread():
            for start in range(0, len(listed), QUERIES_AT_ONCE):
                chosen = slice(start, start + QUERIES_AT_ONCE)
                scan = functools.partial(self._scan, chosen, listed[chosen])
                scans = workers.map(scan, ((points[part], first_id + part.start) for part in parts))
                found.append(functools.reduce(least_of, scans))
        return np.vstack(found)

    def _scan(self, chosen: slice, listed: np.ndarray, run: tuple[np.ndarray, int]) -> np.ndarray:
        points, first_id = run
        nearest = np.repeat(listed[:, -1:], listed.shape[1], axis=1)
        queries = self.queries[chosen]
        own_ids = self.own_ids[chosen] - first_id
        block_size = max(VALUES_PER_BLOCK // len(self.centre), 64)
        step = min(PRODUCTS_AT_ONCE // len(queries), block_size)
        room = np.zeros(len(queries) * step + LANES, np.float32)
        with np.errstate(over="ignore", invalid="ignore", under="ignore"):
            rough_queries = self._rough(queries)
            for start in range(0, len(points), block_size):
                block = self._rows(points[start : start + block_size])
                rough = self._rough(block.values)
                squares = _padded(rough.squares)
                squared_weights = _padded(np.square(block.weights))
                for first in range(0, len(block.values), step):
                    some = rough.values[first : first + step]
                    products = room[: len(queries) * len(some)].reshape(len(queries), -1)
                    np.matmul(rough_queries.values, some.T, out=products)
                    _offer_points(
                        queries,
                        own_ids - start,
                        *block,
                        first,
                        *self._rules(),
                        products,
                        rough_queries.squares,
                        squares,
                        squared_weights,
                        self.scale,
                        nearest,
                    )
        return nearest

    def _rules(self) -> tuple[Constant, float]:
        """Whether rows are 64-bit integers, and the distance under which two points are one."""
        return Constant(self.dtype.kind != "f"), SAME_DIRECTION * (self.metric == "cosine")

    def _rows(self, given: np.ndarray) -> _Rows:
        values = np.ascontiguousarray(given, self.dtype)
        weights = np.ones(len(given))
        if self.metric == "cosine":
            if given.dtype.itemsize >= 8:  # Then squares could overflow.
                values = values / np.abs(values).max(axis=1, keepdims=True)
            values = values / row_norms(values)[:, None]
        elif self.metric == "poincare":
            values = with_some_room(values)
            weights = (1 - np.einsum("ij,ij->i", values, values)) ** -0.5
        values = values.view()
        values.flags.writeable = False  # numba would compile apart for a writable array.
        return _Rows(values, weights)

    def _rough(self, values: np.ndarray) -> _Rough:
        centred = values - self.centre
        if centred.dtype == np.uint64:
            centred = centred.view(np.int64)
        if self.scale != 1:
            centred = centred * np.float64(self.scale)
        rough = centred.astype(np.float32, copy=False)
        most_off = (rough.shape[1] + 16) * 2.0**-22
        squares = np.einsum("ij,ij->i", rough, rough) * np.float32(1 - most_off) - UNDERFLOW
        squares[squares > LONGEST_SQUARE] = np.nan  # Then no comparison rules the row out.
        return _Rough(rough, squares)


def _padded(values: np.ndarray) -> np.ndarray:
    """The values as float32, with room after them for the last vector that is read."""
    return np.concatenate([values, np.zeros(LANES)], dtype=np.float32)


def least_of(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Merge what `Reference.nearest` gave for two runs of the points."""
    return np.sort(np.hstack([first, second]), axis=1)[:, : first.shape[1]]


def _lossless_type(points: np.ndarray, queries: np.ndarray, metric: str) -> np.dtype:
    dtype = np.result_type(points, queries)
    if metric in ("cosine", "poincare"):
        return np.dtype(np.float64)
    if dtype in (np.int64, np.uint64):
        return dtype
    return np.dtype(np.float32 if np.can_cast(dtype, np.float32) else np.float64)


@inline
def _apart(x: np.ndarray, y: np.ndarray, at: int, is_long: Constant) -> simd.Vector:
    """Eight values of `x - y` from `at` on, as float64. Long integers subtract exactly."""
    first, second = simd.load_first(x, at, len(x) - at, 8), simd.load_first(y, at, len(x) - at, 8)
    apart = simd.convert(first, np.float64) - simd.convert(second, np.float64)
    if is_long:
        exact = simd.convert(first, np.int64) - simd.convert(second, np.int64)
        apart = simd.where(apart * apart < 2.0**124, simd.convert(exact, np.float64), apart)
    return apart


@shared
def _length(x: np.ndarray, y: np.ndarray, is_long: Constant, least: float) -> float:
    """The length of `x - y`, or 0 if that is under `least`."""
    length = 0.0
    for scale in (1.0, 2.0**600, 2.0**-600):  # Another is tried if squares underflow or overflow.
        squares = simd.splat(0.0, 8)
        for at in range(0, len(x), 8):
            apart = _apart(x, y, at, is_long) * scale
            squares += apart * apart
        total = simd.total(squares)
        length = math.sqrt(total) / scale
        if total < np.inf and (total > 1e-280 or scale != 1):
            break
    return length if length > least else 0.0


@kernel
def _measure_lists(
    queries: np.ndarray, others: _Rows, is_long: Constant, least: float, distances: np.ndarray
) -> None:
    """Fill `distances` from each query to the points of its list, which `others` has end to end."""
    for row in range(len(queries)):
        for place in range(distances.shape[1]):
            other = row * distances.shape[1] + place
            length = _length(queries[row], others.values[other], is_long, least)
            distances[row, place] = length * others.weights[other]


@kernel
def _offer_points(
    queries: np.ndarray,
    own_places: np.ndarray,
    values: np.ndarray,
    weights: np.ndarray,
    start: int,
    is_long: Constant,
    least: float,
    products: np.ndarray,
    query_squares: np.ndarray,
    squares: np.ndarray,
    squared_weights: np.ndarray,
    scale: float,
    nearest: np.ndarray,
) -> None:
    """Put points into the sorted rows of `nearest`, where they are near enough.

    They are those of a block from `start` on, one for each column of `products`.
    """
    count = products.shape[1]
    last = nearest.shape[1] - 1
    for row in range(len(queries)):
        limit = np.float32((nearest[row, last] * scale) ** 2 * 1.001)
        query_square = query_squares[row]
        for first in range(0, count if nearest[row, last] else 0, LANES):
            sums = simd.load(squares, start + first, LANES) + query_square
            rough = sums - 2 * simd.load(products, (row, first), LANES)
            too_far = simd.bits(rough * simd.load(squared_weights, start + first, LANES) > limit)
            possible = ~too_far & (1 << min(count - first, LANES)) - 1
            while possible:
                other = start + first + simd.lowest_bit(possible)
                possible &= possible - 1
                length = _length(queries[row], values[other], is_long, least)
                distance = length * weights[other]
                place = last
                if distance >= nearest[row, last] or other == own_places[row]:
                    continue
                while place and nearest[row, place - 1] > distance:
                    nearest[row, place] = nearest[row, place - 1]
                    place -= 1
                nearest[row, place] = distance
