"""All pairs between two sets of points, as small matrix products held in registers."""

from typing import NamedTuple

import numpy as np

from embedgraph.compute import simd
from embedgraph.compute.jit import inline, kernel, unsigned
from embedgraph.compute.memory import aligned_zeros
from embedgraph.compute.simd import load, maximum, splat, store
from embedgraph.rsfk.cpu.space import Space, accumulate, levels, prefetch_row, prepared
from embedgraph.rsfk.lists import insert, limit_of

ROWS, PANEL = 4, 16  # A tile: this many askers by this many members.
BLOCK_BYTES = 2**18  # Of members at a time, to stay in the second-level cache.
NEVER = -1

# Whose lists a join feeds.
ONE_WAY = 0  # The askers' only.
MUTUAL = 1  # The members' too; the sets do not overlap.
WITHIN = 2  # The two sets are one, so only half the pairs are computed.
AMONG = 3  # The askers' only. They may be members too, and are not offered themselves.


class Bench(NamedTuple):
    """One thread's copy of a block of members."""

    panels: np.ndarray  # (panels, words, PANEL)
    factors: np.ndarray
    limits: np.ndarray
    row_limits: np.ndarray
    tile: np.ndarray


def make_bench(space: Space) -> Bench:
    count = min(max(BLOCK_BYTES // (space.words * PANEL * space.factors.itemsize), 2), 256)
    return Bench(
        aligned_zeros((count, space.words, PANEL), space.factors.dtype),
        aligned_zeros((count * PANEL,), space.factors.dtype),
        *(aligned_zeros((size,), np.int32) for size in (count * PANEL, ROWS, ROWS * PANEL)),
    )


@inline
def _pack(base: Space, members: np.ndarray, lists: np.ndarray, sharing: int, bench: Bench) -> None:
    feeds_members = sharing in (MUTUAL, WITHIN)
    for j in range(len(members)):
        later = members[min(j + 4, len(members) - 1)]
        prefetch_row(base.rows, later)
        simd.prefetch(base.factors, later)
        if feeds_members:
            prefetch_row(lists, later)
        member = members[j]
        row, panel = base.rows[member], simd.with_width(bench.panels[j // PANEL], PANEL)
        for word in range(unsigned(base.words)):
            store(panel, (word, j % PANEL), prepared(base, load(row, word, 1), member))
        bench.factors[j] = base.factors[member]
        bench.limits[j] = limit_of(lists, member) if feeds_members else NEVER


@inline
def _tile(asking: Space, askers: tuple[int, ...], panel: int, bench: Bench) -> int:
    """Fill `bench.tile` with levels. Returns a bit for each that is under either point's limit."""
    rows, words = asking.rows, simd.with_width(bench.panels[panel], PANEL)
    x0, x1, x2, x3 = rows[askers[0]], rows[askers[1]], rows[askers[2]], rows[askers[3]]
    s0 = s1 = s2 = s3 = splat(words.dtype.type(0), PANEL)
    for word in range(unsigned(asking.words)):
        y = load(words, word, PANEL)
        s0 = accumulate(asking, s0, prepared(asking, splat(x0[word], PANEL), askers[0]), y)
        s1 = accumulate(asking, s1, prepared(asking, splat(x1[word], PANEL), askers[1]), y)
        s2 = accumulate(asking, s2, prepared(asking, splat(x2[word], PANEL), askers[2]), y)
        s3 = accumulate(asking, s3, prepared(asking, splat(x3[word], PANEL), askers[3]), y)
    factors, limits = (
        load(bench.factors, panel * PANEL, PANEL),
        load(bench.limits, panel * PANEL, PANEL),
    )
    hits, sums = 0, (s0, s1, s2, s3)
    for r in range(ROWS):
        found = levels(asking, sums[r], asking.factors[askers[r]], factors)
        store(bench.tile, r * PANEL, found)
        hits |= simd.bits(found < maximum(limits, bench.row_limits[r])) << r * PANEL
    return hits


@inline
def _join_block(
    asking: Space,
    askers: np.ndarray,
    members: np.ndarray,
    first: int,
    lists: np.ndarray,
    sharing: int,
    bench: Bench,
) -> None:
    """The members are packed, and began at place `first` of their set."""
    last = len(askers) - 1
    for i in range(0, len(askers), ROWS):
        four = (
            askers[i],
            askers[min(i + 1, last)],
            askers[min(i + 2, last)],
            askers[min(i + 3, last)],
        )
        for r in range(ROWS):
            bench.row_limits[r] = limit_of(lists, four[r])
            if sharing != WITHIN or i < first:
                prefetch_row(asking.rows, askers[min(i + ROWS + r, last)])
                prefetch_row(lists, askers[min(i + ROWS + r, last)])
        nearest_panel = max(i - first, 0) // PANEL if sharing == WITHIN else 0
        for panel in range(nearest_panel, (len(members) + PANEL - 1) // PANEL):
            hits = _tile(asking, four, panel, bench)
            while hits:
                place = simd.lowest_bit(hits)
                hits &= hits - 1
                r, j = place // PANEL, panel * PANEL + place % PANEL
                if j >= len(members) or i + r > last or (sharing == WITHIN and first + j <= i + r):
                    continue
                level, u, v = bench.tile[unsigned(place)], askers[i + r], members[unsigned(j)]
                if level < bench.row_limits[r] and not (sharing == AMONG and u == v):
                    insert(lists, u, level, v)
                    bench.row_limits[r] = limit_of(lists, u)
                if level < bench.limits[unsigned(j)]:
                    insert(lists, v, level, u)
                    bench.limits[unsigned(j)] = limit_of(lists, v)


@kernel
def join(
    asking: Space,
    base: Space,
    asker_order: np.ndarray,
    member_order: np.ndarray,
    leaves: np.ndarray,
    lists: np.ndarray,
    sharing: int,
    bench: Bench,
) -> None:
    """Offer each leaf's members to its askers. `lists` has a row for each point of `asking`.

    A row of `leaves` has the start and stop of its members in their order, then of its askers.
    """
    for leaf in leaves:
        members, askers = member_order[leaf[0] : leaf[1]], asker_order[leaf[2] : leaf[3]]
        for first in range(0, len(members), len(bench.limits)):
            block = members[first : first + len(bench.limits)]
            _pack(base, block, lists, sharing, bench)
            reached = askers[: first + len(block)] if sharing == WITHIN else askers
            _join_block(asking, reached, block, first, lists, sharing, bench)
