"""All pairs between two sets of points, as small matrix products held in registers.

A point is a row of *words*: pairs of 16-bit codes, or single floats. For codes the kernel sums
products, and the squared distance is |x|^2 + |y|^2 - 2 x.y, where a point's *factor* is its squared
length. For floats it sums squared differences, and the factors apply the metric's scaling. Either
way the result is an *integer distance*: an int32 that orders pairs as their distance does.

Each query has a list of its nearest points so far, and its *limit* is the distance of the last one.
The lists are offered the *members*, which are the base points of a leaf. A block of members is
first copied into panels, in which word w of 16 members lies side by side. A tile then compares 4
queries with one panel, and only the few pairs that are under a limit leave it.
"""

from typing import NamedTuple

import numpy as np

from embedgraph.compute import simd
from embedgraph.compute.jit import inline, kernel, unsigned
from embedgraph.compute.memory import aligned_zeros
from embedgraph.compute.simd import load, maximum, splat, store
from embedgraph.rsfk.cpu.space import Space, accumulate, int_distances, prefetch_row, prepared
from embedgraph.rsfk.lists import insert, limit_of

ROWS, PANEL = 4, 16  # A tile: this many queries by this many members.
BLOCK_BYTES = 2**18  # Of members at a time, to stay in the second-level cache.
NEVER = -1  # A limit that no distance is under.

# Whose lists a join feeds.
ONE_WAY = 0  # The queries' only.
MUTUAL = 1  # The members' too; the sets do not overlap.
WITHIN = 2  # The two sets are one, so only half the pairs are computed.
AMONG = 3  # The queries' only. They may be members too, and are not offered themselves.


class TileBuffer(NamedTuple):
    """One thread's copy of a block of members, and the room for a tile's results."""

    panels: np.ndarray  # (panels, words, PANEL)
    factors: np.ndarray  # Of the members.
    limits: np.ndarray  # Of the members' lists.
    row_limits: np.ndarray  # Of the lists of the tile's queries.
    tile: np.ndarray  # ROWS * PANEL integer distances.


def make_tile_buffer(space: Space) -> TileBuffer:
    count = min(max(BLOCK_BYTES // (space.words * PANEL * space.factors.itemsize), 2), 256)
    return TileBuffer(
        aligned_zeros((count, space.words, PANEL), space.factors.dtype),
        aligned_zeros((count * PANEL,), space.factors.dtype),
        *(aligned_zeros((size,), np.int32) for size in (count * PANEL, ROWS, ROWS * PANEL)),
    )


@inline
def _pack(
    base: Space, members: np.ndarray, lists: np.ndarray, mode: int, buffer: TileBuffer
) -> None:
    """Copy the members into the buffer's panels, with their factors and their lists' limits."""
    feeds_members = mode in (MUTUAL, WITHIN)
    for j in range(len(members)):
        # Rows lie anywhere in memory, so each is asked for a few turns before it is needed.
        later = members[min(j + 4, len(members) - 1)]
        prefetch_row(base.rows, later)
        simd.prefetch(base.factors, later)
        if feeds_members:
            prefetch_row(lists, later)
        member = members[j]
        row = base.rows[member]
        panel = simd.with_width(buffer.panels[j // PANEL], PANEL)
        for word in range(unsigned(base.words)):
            store(panel, (word, j % PANEL), prepared(base, load(row, word, 1), member))
        buffer.factors[j] = base.factors[member]
        buffer.limits[j] = limit_of(lists, member) if feeds_members else NEVER


@inline
def _tile(query_set: Space, query_ids: tuple[int, ...], panel: int, buffer: TileBuffer) -> int:
    """Compare 4 queries with a panel, and put the integer distances in `buffer.tile`.

    Returns a bit for each pair that is near enough to enter the list of either of its points.
    """
    rows = query_set.rows
    words = simd.with_width(buffer.panels[panel], PANEL)
    x0, x1, x2, x3 = rows[query_ids[0]], rows[query_ids[1]], rows[query_ids[2]], rows[query_ids[3]]
    s0 = s1 = s2 = s3 = splat(words.dtype.type(0), PANEL)
    for word in range(unsigned(query_set.words)):
        y = load(words, word, PANEL)
        s0 = accumulate(query_set, s0, prepared(query_set, splat(x0[word], PANEL), query_ids[0]), y)
        s1 = accumulate(query_set, s1, prepared(query_set, splat(x1[word], PANEL), query_ids[1]), y)
        s2 = accumulate(query_set, s2, prepared(query_set, splat(x2[word], PANEL), query_ids[2]), y)
        s3 = accumulate(query_set, s3, prepared(query_set, splat(x3[word], PANEL), query_ids[3]), y)
    factors = load(buffer.factors, panel * PANEL, PANEL)
    limits = load(buffer.limits, panel * PANEL, PANEL)
    hits = 0
    sums = (s0, s1, s2, s3)
    for r in range(ROWS):
        found = int_distances(query_set, sums[r], query_set.factors[query_ids[r]], factors)
        store(buffer.tile, r * PANEL, found)
        hits |= simd.bits(found < maximum(limits, buffer.row_limits[r])) << r * PANEL
    return hits


@inline
def _join_block(
    query_set: Space,
    query_ids: np.ndarray,
    members: np.ndarray,
    first: int,
    lists: np.ndarray,
    mode: int,
    buffer: TileBuffer,
) -> None:
    """Offer a packed block of members to the queries, and by `mode` the queries to the members.

    The block begins at place `first` among its leaf's members.
    """
    last = len(query_ids) - 1
    for i in range(0, len(query_ids), ROWS):
        four = (
            query_ids[i],
            query_ids[min(i + 1, last)],
            query_ids[min(i + 2, last)],
            query_ids[min(i + 3, last)],
        )
        for r in range(ROWS):
            buffer.row_limits[r] = limit_of(lists, four[r])
            if mode != WITHIN or i < first:  # Otherwise packing has just read these rows.
                prefetch_row(query_set.rows, query_ids[min(i + ROWS + r, last)])
                prefetch_row(lists, query_ids[min(i + ROWS + r, last)])
        # Within one set, only the pairs whose member comes after the query are computed.
        first_panel = max(i - first, 0) // PANEL if mode == WITHIN else 0
        for panel in range(first_panel, (len(members) + PANEL - 1) // PANEL):
            hits = _tile(query_set, four, panel, buffer)
            while hits:
                place = simd.lowest_bit(hits)
                hits &= hits - 1
                r = place // PANEL
                j = panel * PANEL + place % PANEL
                if j >= len(members) or i + r > last or (mode == WITHIN and first + j <= i + r):
                    continue
                int_distance = buffer.tile[unsigned(place)]
                u = query_ids[i + r]
                v = members[unsigned(j)]
                if int_distance < buffer.row_limits[r] and not (mode == AMONG and u == v):
                    insert(lists, u, int_distance, v)
                    buffer.row_limits[r] = limit_of(lists, u)
                if int_distance < buffer.limits[unsigned(j)]:
                    insert(lists, v, int_distance, u)
                    buffer.limits[unsigned(j)] = limit_of(lists, v)


@kernel
def join(
    query_set: Space,
    base: Space,
    query_order: np.ndarray,
    member_order: np.ndarray,
    leaves: np.ndarray,
    lists: np.ndarray,
    mode: int,
    buffer: TileBuffer,
) -> None:
    """Offer each leaf's members to its queries. Updates `lists`, and overwrites `buffer`.

    A row of `leaves` is (member start, member stop, query start, query stop), which index
    `member_order` and `query_order`. `lists` has a row for each point of `query_set`. A `mode` that
    feeds the members' lists too needs `base` to be that same set. There are no locks, so calls that
    run at once must have different points.
    """
    for leaf in leaves:
        members = member_order[leaf[0] : leaf[1]]
        query_ids = query_order[leaf[2] : leaf[3]]
        for first in range(0, len(members), len(buffer.limits)):
            block = members[first : first + len(buffer.limits)]
            _pack(base, block, lists, mode, buffer)
            # Within one set, queries after this block meet its members when their own turn comes.
            reached = query_ids[: first + len(block)] if mode == WITHIN else query_ids
            _join_block(query_set, reached, block, first, lists, mode, buffer)
