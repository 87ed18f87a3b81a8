"""The tile: 4 queries against a panel of points, as a small matrix product held in registers.

A block of *members* is first copied into panels, in which word w of each member lies side by side.
A panel is two registers wide, which keeps eight sums in flight.
"""

from typing import NamedTuple

import numpy as np

from embedgraph.compute import simd
from embedgraph.compute.jit import inline, unsigned
from embedgraph.compute.memory import aligned_zeros
from embedgraph.compute.simd import Vector, load, splat, store
from embedgraph.rsfk.cpu.space import (
    Space,
    accumulate,
    add_offset,
    int_distances,
    prefetch_row,
    prepared,
)

ROWS = 4
PANEL = 2 * simd.REGISTER_WORDS
BLOCK_BYTES = 2**18  # Of members at a time, to stay in the second-level cache.
MOST_MEMBERS = 4096


class Panels(NamedTuple):
    """One thread's copy of a block of members."""

    words: np.ndarray  # (panels, words, PANEL)
    factors: np.ndarray
    offset_sums: np.ndarray  # What the offset of byte codes adds to a sum with each member.


def make_panels(space: Space, members: int | None = None) -> Panels:
    """Room for so many members, or for as many as stay in cache."""
    if members is None:
        members = BLOCK_BYTES // (space.words * space.factors.itemsize)
        members = min(max(members, 2 * PANEL), MOST_MEMBERS)
    count = -(-members // PANEL)
    shapes = (count, space.words, PANEL), (count * PANEL,), (count * PANEL,)
    return Panels(*(aligned_zeros(shape, space.factors.dtype) for shape in shapes))


@inline
def pack(base: Space, members: np.ndarray, panels: Panels) -> None:
    for j in range(len(members)):
        # Rows lie anywhere in memory, so each is asked for a few turns before it is needed.
        later = members[min(j + 4, len(members) - 1)]
        prefetch_row(base.rows, later)
        simd.prefetch(base.factors, later)
        member = members[j]
        row = base.rows[member]
        panel = simd.with_width(panels.words[j // PANEL], PANEL)
        for word in range(unsigned(base.words)):
            ready = prepared(base, load(row, word, 1), member)
            store(panel, (word, j % PANEL), simd.centred(ready, base.packing))
        panels.factors[j] = base.factors[member]
    if base.packing >= simd.BYTES:
        for first in range(0, len(members), PANEL):
            sums = splat(panels.factors.dtype.type(0), PANEL)
            for word in range(unsigned(base.words)):
                sums = add_offset(base, sums, load(panels.words, (first // PANEL, word), PANEL))
            store(panels.offset_sums, first, sums)


@inline
def four_from(ids: np.ndarray, first: int) -> tuple[int, int, int, int]:
    """The ids of a tile's queries. The last one stands in for any past the end."""
    last = len(ids) - 1
    return (
        ids[first],
        ids[min(first + 1, last)],
        ids[min(first + 2, last)],
        ids[min(first + 3, last)],
    )


@inline
def tile(
    query_set: Space, four: tuple[int, ...], panels: Panels, panel: int
) -> tuple[Vector, Vector, Vector, Vector]:
    """The integer distances from each of four queries to the members of one panel."""
    rows = query_set.rows
    words = simd.with_width(panels.words[unsigned(panel)], PANEL)
    x0, x1, x2, x3 = rows[four[0]], rows[four[1]], rows[four[2]], rows[four[3]]
    s0 = s1 = s2 = s3 = splat(words.dtype.type(0), PANEL)
    for word in range(unsigned(query_set.words)):
        y = load(words, word, PANEL)
        s0 = accumulate(query_set, s0, prepared(query_set, splat(x0[word], PANEL), four[0]), y)
        s1 = accumulate(query_set, s1, prepared(query_set, splat(x1[word], PANEL), four[1]), y)
        s2 = accumulate(query_set, s2, prepared(query_set, splat(x2[word], PANEL), four[2]), y)
        s3 = accumulate(query_set, s3, prepared(query_set, splat(x3[word], PANEL), four[3]), y)
    return (
        _finished(query_set, s0, four[0], panels, panel),
        _finished(query_set, s1, four[1], panels, panel),
        _finished(query_set, s2, four[2], panels, panel),
        _finished(query_set, s3, four[3], panels, panel),
    )


@inline
def _finished(query_set: Space, sums: Vector, query: int, panels: Panels, panel: int) -> Vector:
    totals = simd.word_totals(
        sums, load(panels.offset_sums, panel * PANEL, PANEL), query_set.packing
    )
    factors = load(panels.factors, panel * PANEL, PANEL)
    return int_distances(query_set, totals, query_set.factors[query], factors)
