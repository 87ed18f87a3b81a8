"""From lists of candidates to neighbours in order, by exact distances on the points themselves."""

import numpy as np

from embedgraph.compute import simd
from embedgraph.compute.constant import Constant
from embedgraph.compute.jit import inline, kernel, unsigned
from embedgraph.rsfk.cpu.space import prefetch_row
from embedgraph.rsfk.lists import DISTANCE_OFFSET, NO_ID
from embedgraph.rsfk.metric import Geometry

LANES = 32
SAME_DIRECTION = 1e-30  # A smaller squared distance between unit rows is only their rounding.


def rank_exactly(
    geometry: Geometry,
    query_ids: np.ndarray,
    lists: np.ndarray,
    given_ids: np.ndarray,
    exact_scale: float,
) -> tuple[np.ndarray, np.ndarray]:
    """Sort `lists[i]`, the list of `query_ids[i]`, by exact distance.

    Returns the ids and the scaled squared distances. A point is left out of its own list. Empty
    places come last, infinitely far. If `exact_scale` is not 0, the lists were made on exact codes
    of that scale, and already hold the distances. `given_ids`, unless empty, turns the ids in the
    lists into rows of the points.
    """
    ids, squares = np.empty(lists.shape, np.uint32), np.empty(lists.shape)
    base = geometry.sets[0]
    query_set = geometry.sets[-1]
    factors = geometry.factors or [np.empty(0, geometry.precision)]
    is_self = len(geometry.sets) == 1
    _rank(
        base,
        query_set,
        factors[0],
        factors[-1],
        Constant(geometry.normalizes),
        is_self,
        exact_scale,
        query_ids,
        lists,
        given_ids,
        ids,
        squares,
    )
    return ids, squares


@inline
def _point(entry: int, given_ids: np.ndarray) -> np.uint32:
    """The row of the points that a list's entry names."""
    point = np.uint32(entry)
    return given_ids[point] if point < len(given_ids) else point


@inline
def _square(
    x: np.ndarray, x_scale: float, y: np.ndarray, y_scale: float, like: np.ndarray
) -> float:
    """The squared distance between two scaled rows, summed in the type of `like`."""
    kind = like.dtype.type
    sums = simd.splat(kind(0), LANES)
    whole = len(x) & -LANES
    for at in range(0, whole, LANES):
        apart = simd.convert(simd.load(x, at, LANES), kind) * x_scale
        apart -= simd.convert(simd.load(y, at, LANES), kind) * y_scale
        sums += apart * apart
    rest = simd.splat(kind(0), 8)
    for at in range(whole, len(x), 8):
        tail = simd.convert(simd.load_first(x, at, len(x) - at, 8), kind) * x_scale
        tail -= simd.convert(simd.load_first(y, at, len(x) - at, 8), kind) * y_scale
        rest += tail * tail
    return np.float64(simd.total(sums) + simd.total(rest))


@kernel
def _rank(
    base: np.ndarray,
    query_set: np.ndarray,
    base_factors: np.ndarray,
    query_set_factors: np.ndarray,
    normalizes: Constant,
    is_self: bool,
    exact_scale: float,
    query_ids: np.ndarray,
    lists: np.ndarray,
    given_ids: np.ndarray,
    ids: np.ndarray,
    squares: np.ndarray,
) -> None:
    """Fill `ids` and `squares`, as `rank_exactly` describes, by an insertion sort of each list."""
    length = lists.shape[1]
    for row in range(len(query_ids)):
        u = query_ids[row]
        filled = 0
        following = min(row + 1, len(query_ids) - 1)
        for place in range(length):
            ids[row, place], squares[row, place] = NO_ID, np.inf
        for place in range(length):
            v = _point(lists[row, place], given_ids)
            if v == NO_ID or (is_self and v == u):
                continue
            if exact_scale:
                square = ((lists[row, place] >> 32) - DISTANCE_OFFSET) / exact_scale**2
            else:
                later = (
                    lists[row, place + 4]
                    if place + 4 < length
                    else lists[following, place + 4 - length]
                )
                prefetch_row(base, _point(later, given_ids))
                if normalizes:
                    square = _square(
                        query_set[u], query_set_factors[u], base[v], base_factors[v], base_factors
                    )
                    square *= square > SAME_DIRECTION
                else:
                    square = _square(query_set[u], 1.0, base[v], 1.0, base_factors)
                    if len(base_factors):
                        square *= query_set_factors[u] * base_factors[v]
            at = filled  # The list is nearly in order already.
            while at and squares[row, unsigned(at - 1)] > square:
                ids[row, at], squares[row, at] = ids[row, at - 1], squares[row, at - 1]
                at -= 1
            ids[row, at] = v
            squares[row, at] = square
            filled = filled + 1
