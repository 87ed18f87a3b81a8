"""Neighbour exploring: each point is offered its neighbours' neighbours.

A point reads other lists only from a snapshot and writes only its own, so no lock is needed.
"""

from typing import NamedTuple

import numpy as np

from embedgraph.compute import simd
from embedgraph.compute.jit import inline, kernel, signed, unsigned
from embedgraph.rsfk.cpu.space import LANES, PADDING, Space, int_distances, prefetch_row, sums_with
from embedgraph.rsfk.lists import NO_ID, insert, limit_of

SEEN_SLOTS = 2**13


class Snapshot(NamedTuple):
    """The lists before a round of exploring. Point u's j-th neighbour is `ids[u, j * stride]`.

    With a stride of 2, the lists themselves can serve, read as pairs of 32-bit halves.
    """

    ids: np.ndarray
    stride: int


def explore(
    space: Space,
    snapshot: Snapshot,
    reach: np.ndarray,
    points: np.ndarray,
    lists: np.ndarray,
    rows: np.ndarray,
) -> int:
    """Improve `lists[rows[i]]`, the list of `points[i]`. Returns how many distances it computed."""
    seen = np.full(SEEN_SLOTS, NO_ID, np.uint32)
    found = np.zeros(reach.sum() + 2 * PADDING, np.uint32)
    return _explore(
        space, snapshot, reach, points, lists, rows, seen, found, np.empty(LANES, np.int32)
    )


@inline
def _is_new(seen: np.ndarray, salt: np.uint32, point: np.uint32) -> bool:
    """Mark a point as seen, and return whether it was unseen.

    The table forgets a point when another takes its slot, which only costs a repeated distance.
    `salt` differs for each query, so the table need not be cleared between them.
    """
    slot = point & np.uint32(SEEN_SLOTS - 1)
    tag = np.uint32(point ^ salt)
    is_new = seen[slot] != tag
    seen[slot] = tag
    return is_new


@inline
def _collect(
    snapshot: Snapshot, reach: np.ndarray, u: np.uint32, seen: np.ndarray, found: np.ndarray
) -> int:
    """Fill `found` with the neighbours of u's neighbours that u lacks. Returns their number."""
    ids = snapshot.ids
    stride = unsigned(snapshot.stride)
    count = unsigned(0)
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
    """For each of `points`, collect its candidates, and insert those that are near enough.

    Candidates are compared a vector at a time. `seen`, `found` and `offered` are scratch space.
    """
    computed = 0
    last = len(points) - 1
    for place in range(len(points)):
        u = points[place]
        row = rows[place]
        following = points[min(place + 1, last)]
        prefetch_row(snapshot.ids, points[min(place + 2, last)])
        prefetch_row(lists, row)
        prefetch_row(space.rows, u)
        count = _collect(snapshot, reach, u, seen, found)
        for i in range(len(reach)):
            prefetch_row(snapshot.ids, snapshot.ids[following, unsigned(i * snapshot.stride)])
        for at in range(0, count, LANES):
            factors = simd.gather(space.factors, simd.load(found, at, LANES))
            int_distance = int_distances(
                space, sums_with(space, u, space, found, at), space.factors[u], factors
            )
            hits = simd.bits(int_distance < limit_of(lists, row)) & (
                (1 << min(count - at, LANES)) - 1
            )
            simd.store(offered, 0, int_distance)
            while hits:
                lane = simd.lowest_bit(hits)
                hits &= hits - 1
                insert(lists, row, offered[lane], found[at + lane])
        computed += count
    return computed
