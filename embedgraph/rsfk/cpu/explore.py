"""Neighbour exploring: each point is offered its neighbours' neighbours.

A point reads other lists only from a snapshot and writes only its own, so no lock is needed.
"""

from typing import NamedTuple

import numpy as np

from embedgraph.compute import simd
from embedgraph.compute.jit import inline, kernel, signed, unsigned
from embedgraph.rsfk.cpu.space import LANES, PADDING, Space, levels, prefetch_row, sums_with
from embedgraph.rsfk.lists import NO_ID, insert, limit_of

SEEN_SLOTS = 2**13


class Snapshot(NamedTuple):
    """Point u's j-th neighbour is `ids[u, j * stride]`, so the lists themselves can serve."""

    ids: np.ndarray
    stride: int


def reaches(length: int, width: float) -> np.ndarray:
    """How far to read the list of a point's i-th neighbour: a near one's is likelier to pay."""
    counts = np.minimum(width * width / (np.arange(length) + width / 4), length).astype(np.int64)
    return counts[counts > 0]


def explore(
    space: Space,
    snapshot: Snapshot,
    reach: np.ndarray,
    points: np.ndarray,
    lists: np.ndarray,
    rows: np.ndarray,
) -> int:
    """Improve `lists[rows[i]]`, the list of `points[i]`. Returns the distances computed."""
    seen, found = (
        np.full(SEEN_SLOTS, NO_ID, np.uint32),
        np.zeros(reach.sum() + 2 * PADDING, np.uint32),
    )
    return _explore(
        space, snapshot, reach, points, lists, rows, seen, found, np.empty(LANES, np.int32)
    )


@inline
def _is_new(seen: np.ndarray, salt: np.uint32, point: np.uint32) -> bool:
    """A filter that forgets when two points share a slot, which only costs a repeated distance."""
    slot, tag = point & np.uint32(SEEN_SLOTS - 1), np.uint32(point ^ salt)
    is_new = seen[slot] != tag
    seen[slot] = tag
    return is_new


@inline
def _collect(
    snapshot: Snapshot, reach: np.ndarray, u: np.uint32, seen: np.ndarray, found: np.ndarray
) -> int:
    ids, stride, count = snapshot.ids, unsigned(snapshot.stride), unsigned(0)
    salt = np.uint32((u + 1) * 0x9E3779B9)
    _is_new(seen, salt, u)
    for j in range(0, ids.shape[1], snapshot.stride):
        _is_new(seen, salt, ids[u, unsigned(j)])
    for i in range(unsigned(len(reach))):
        v = ids[u, i * stride]
        if v == NO_ID:
            continue
        for j in range(unsigned(reach[i])):
            w = found[count] = ids[v, j * stride]
            count += unsigned(_is_new(seen, salt, w) & (w != NO_ID))
    for at in range(LANES):  # The last vector of distances reads these.
        found[count + unsigned(at)] = u
    return signed(count)


@kernel
def _explore(
    space: Space,
    snapshot: Snapshot,
    reach: np.ndarray,
    points: np.ndarray,
    lists: np.ndarray,
    rows: np.ndarray,
    seen: np.ndarray,
    found: np.ndarray,
    offered: np.ndarray,
) -> int:
    computed, last = 0, len(points) - 1
    for place in range(len(points)):
        u, row, following = points[place], rows[place], points[min(place + 1, last)]
        prefetch_row(snapshot.ids, points[min(place + 2, last)])
        prefetch_row(lists, row)
        prefetch_row(space.rows, u)
        count = _collect(snapshot, reach, u, seen, found)
        for i in range(len(reach)):
            prefetch_row(snapshot.ids, snapshot.ids[following, unsigned(i * snapshot.stride)])
        for at in range(0, count, LANES):
            factors = simd.gather(space.factors, simd.load(found, at, LANES))
            level = levels(space, sums_with(space, u, space, found, at), space.factors[u], factors)
            hits = simd.bits(level < limit_of(lists, row)) & ((1 << min(count - at, LANES)) - 1)
            simd.store(offered, 0, level)
            while hits:
                lane = simd.lowest_bit(hits)
                hits &= hits - 1
                insert(lists, row, offered[lane], found[at + lane])
        computed += count
    return computed
