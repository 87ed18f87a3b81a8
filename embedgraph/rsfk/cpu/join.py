"""All pairs between two sets of points, offered to their lists.

Each query has a list of its nearest points so far, and its *limit* is the integer distance that a
point must be under to enter. The lists are offered the *members*, which are the base points of a
leaf or a cell. Only the few pairs that are under a limit leave a tile.
"""

from typing import NamedTuple

import numpy as np

from embedgraph.compute import simd
from embedgraph.compute.jit import inline, kernel, unsigned
from embedgraph.compute.memory import aligned_zeros
from embedgraph.compute.simd import load, maximum, store
from embedgraph.rsfk.cpu.space import Space, prefetch_row
from embedgraph.rsfk.cpu.tile import PANEL, ROWS, Panels, four_from, make_panels, pack, tile
from embedgraph.rsfk.lists import insert, insert_shared, limit_of

NEVER = -1  # A limit that no distance is under.
ROWS_PER_MASK = 64 // PANEL
UNSHARED = np.empty(0, np.int32)

# Whose lists a join feeds.
ONE_WAY = 0  # The queries' only.
MUTUAL = 1  # The members' too; the sets do not overlap.
WITHIN = 2  # The two sets are one, so only half the pairs are computed.
AMONG = 3  # The queries' only. They may be members too, and are not offered themselves.


class TileBuffer(NamedTuple):
    """One thread's copy of a block of members, and the room for a tile's results."""

    panels: Panels
    limits: np.ndarray  # Of the members' lists.
    row_limits: np.ndarray  # Of the lists of the tile's queries.
    tile: np.ndarray  # (ROWS, PANEL) integer distances.


def make_tile_buffer(space: Space) -> TileBuffer:
    panels = make_panels(space)
    shapes = panels.factors.shape, (ROWS,), (ROWS, PANEL)
    return TileBuffer(panels, *(aligned_zeros(shape, np.int32) for shape in shapes))


@inline
def _limit(lists: np.ndarray, shared_limits: np.ndarray, point: int) -> int:
    return shared_limits[point] if len(shared_limits) else limit_of(lists, point)


@inline
def _prefetch_limit(lists: np.ndarray, shared_limits: np.ndarray, point: int) -> None:
    if len(shared_limits):
        simd.prefetch(shared_limits, point)
    else:
        prefetch_row(lists, point)


@inline
def _offer(
    lists: np.ndarray, shared_limits: np.ndarray, row: int, int_distance: int, point: int
) -> int:
    """Offer a point to a list, and return the list's new limit."""
    if len(shared_limits):
        return insert_shared(lists, shared_limits, row, int_distance, point)
    insert(lists, row, int_distance, point)
    return limit_of(lists, row)


@inline
def _has_hits(query_set: Space, four: tuple[int, ...], panel: int, buffer: TileBuffer) -> bool:
    """Whether any pair of a tile is under a limit. If so, its distances are in `buffer.tile`."""
    found = tile(query_set, four, buffer.panels, panel)
    limits = load(buffer.limits, panel * PANEL, PANEL)
    hits = found[0] < maximum(limits, buffer.row_limits[0])
    for r in range(1, ROWS):
        hits |= found[r] < maximum(limits, buffer.row_limits[r])
    if not simd.bits(hits):
        return False
    for r in range(ROWS):
        store(buffer.tile, r, found[r])
    return True


@inline
def _hits(buffer: TileBuffer, panel: int, first_row: int) -> int:
    """A bit for each pair in some rows of the tile that is under either of its limits.

    One loop over the bits of several rows mispredicts fewer branches than a loop for each.
    """
    limits = load(buffer.limits, panel * PANEL, PANEL)
    hits = 0
    for r in range(ROWS_PER_MASK):
        row = first_row + r
        is_under = load(buffer.tile, row, PANEL) < maximum(limits, buffer.row_limits[row])
        hits |= simd.bits(is_under) << r * PANEL
    return hits


@inline
def _join_block(
    query_set: Space,
    query_ids: np.ndarray,
    members: np.ndarray,
    first: int,
    lists: np.ndarray,
    shared_limits: np.ndarray,
    mode: int,
    buffer: TileBuffer,
) -> None:
    """Offer a packed block of members to the queries, and by `mode` the queries to the members.

    The block begins at place `first` among its leaf's members.
    """
    last = len(query_ids) - 1
    for i in range(0, len(query_ids), ROWS):
        four = four_from(query_ids, i)
        for r in range(ROWS):
            buffer.row_limits[r] = _limit(lists, shared_limits, four[r])
            if mode != WITHIN or i < first:  # Otherwise packing has just read these rows.
                later = query_ids[min(i + ROWS + r, last)]
                prefetch_row(query_set.rows, later)
                simd.prefetch(query_set.factors, later)
                _prefetch_limit(lists, shared_limits, later)
        # Within one set, only the pairs whose member comes after the query are computed.
        first_panel = max(i - first, 0) // PANEL if mode == WITHIN else 0
        for panel in range(first_panel, (len(members) + PANEL - 1) // PANEL):
            if not _has_hits(query_set, four, panel, buffer):
                continue
            for first_row in range(0, ROWS, ROWS_PER_MASK):
                hits = _hits(buffer, panel, first_row)
                while hits:
                    place = simd.lowest_bit(hits)
                    hits &= hits - 1
                    r = first_row + place // PANEL
                    lane = place % PANEL
                    j = panel * PANEL + lane
                    if j >= len(members) or i + r > last or (mode == WITHIN and first + j <= i + r):
                        continue
                    int_distance = buffer.tile[unsigned(r), unsigned(lane)]
                    u = query_ids[unsigned(i + r)]
                    v = members[unsigned(j)]
                    if int_distance < buffer.row_limits[r] and not (mode == AMONG and u == v):
                        buffer.row_limits[r] = _offer(lists, shared_limits, u, int_distance, v)
                    if int_distance < buffer.limits[unsigned(j)]:
                        buffer.limits[j] = _offer(lists, shared_limits, v, int_distance, u)


@inline
def join_leaf(
    query_set: Space,
    base: Space,
    query_ids: np.ndarray,
    members: np.ndarray,
    lists: np.ndarray,
    shared_limits: np.ndarray,
    mode: int,
    buffer: TileBuffer,
) -> None:
    feeds_members = mode in (MUTUAL, WITHIN)
    for first in range(0, len(members), len(buffer.limits)):
        block = members[first : first + len(buffer.limits)]
        if feeds_members:
            for member in block[:PANEL]:
                _prefetch_limit(lists, shared_limits, member)
        pack(base, block, buffer.panels)
        for j in range(len(block)):
            if feeds_members:
                _prefetch_limit(lists, shared_limits, block[min(j + PANEL, len(block) - 1)])
            buffer.limits[j] = _limit(lists, shared_limits, block[j]) if feeds_members else NEVER
        # Within one set, queries after this block meet its members when their own turn comes.
        reached = query_ids[: first + len(block)] if mode == WITHIN else query_ids
        _join_block(query_set, reached, block, first, lists, shared_limits, mode, buffer)


@kernel
def join(
    query_set: Space,
    base: Space,
    query_order: np.ndarray,
    member_order: np.ndarray,
    leaves: np.ndarray,
    lists: np.ndarray,
    shared_limits: np.ndarray,
    mode: int,
    buffer: TileBuffer,
) -> None:
    """Offer each leaf's members to its queries. Updates `lists`, and overwrites `buffer`.

    A row of `leaves` is (member start, member stop, query start, query stop), which index
    `member_order` and `query_order`. `lists` has a row for each point of `query_set`. A `mode` that
    feeds the members' lists too needs `base` to be that same set. Calls that run at once must feed
    different lists, unless they have `shared_limits`, which lists.py describes.
    """
    for leaf in leaves:
        members = member_order[leaf[0] : leaf[1]]
        query_ids = query_order[leaf[2] : leaf[3]]
        join_leaf(query_set, base, query_ids, members, lists, shared_limits, mode, buffer)
