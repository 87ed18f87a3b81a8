"""The centres of cells, and which of them are nearest to a point.

A point's squared distances to the centres become *keys*: the leading bits of a float that says by
how much each exceeds the least, followed by the centre's place. No two keys are equal, so exactly
so many lie under some threshold. An outlier's distances differ too little for their own bits. In
the keys that are returned, the cell's number stands where the place was.
"""

from typing import NamedTuple

import numpy as np

from embedgraph.compute import simd
from embedgraph.compute.jit import inline, kernel, shared, signed, unsigned
from embedgraph.compute.memory import aligned_zeros, round_up
from embedgraph.compute.simd import load, store
from embedgraph.rsfk.cpu.space import LANES, Space, prefetch_row
from embedgraph.rsfk.cpu.tile import PANEL, ROWS, Panels, four_from, make_panels, pack, tile

PLACE_BITS = 14
MOST_CELLS = 2**PLACE_BITS
NO_KEY = 2**31 - 1


class Centres(NamedTuple):
    """Row c of `candidates` lists the cells worth ranking for a point whose home is cell c.

    With a single row, that serves every point.
    """

    space: Space
    candidates: np.ndarray

    @classmethod
    def all_of(cls, space: Space) -> "Centres":
        return cls(space, np.arange(len(space.rows), dtype=np.uint32)[None])


class _Scratch(NamedTuple):
    panels: Panels
    keys: np.ndarray  # A row for each query of a tile.
    few: np.ndarray  # The keys that are still in the running.


def _make_scratch(centres: Centres) -> _Scratch:
    width = round_up(centres.candidates.shape[1], PANEL)
    return _Scratch(
        make_panels(centres.space, width),
        aligned_zeros((ROWS, width), np.int32),
        aligned_zeros((width + LANES,), np.int32),
    )


def nearest_cells(
    centres: Centres,
    space: Space,
    ids: np.ndarray,
    homes: np.ndarray,
    ranks: range,
    skips_home: bool,
) -> np.ndarray:
    """For each point, the keys of the cells of some ranks by distance, in no order.

    Points with the same home should come together.
    """
    chosen = np.empty((len(ids), len(ranks)), np.int32)
    _choose(*centres, space, ids, homes, ranks.start, skips_home, _make_scratch(centres), chosen)
    return chosen


def cells_of(keys: np.ndarray) -> np.ndarray:
    return keys.astype(np.uint16) & MOST_CELLS - 1


def gaps_of(keys: np.ndarray) -> np.ndarray:
    """How much greater each key's squared distance is than that of the point's nearest centre."""
    return (keys & -MOST_CELLS).view(np.float32)


def ranks_of(centres: Space, space: Space, ids: np.ndarray, cells: np.ndarray) -> np.ndarray:
    """For each i, how many of all the centres are nearer to point `ids[i]` than `cells[i]` is."""
    every = Centres.all_of(centres)
    ranks = np.empty(len(ids), np.int64)
    _count_nearer(*every, space, ids, cells, _make_scratch(every), ranks)
    return ranks


@shared
def _fill_keys(space: Space, four: tuple[int, ...], count: int, scratch: _Scratch) -> None:
    """Fill `scratch.keys` for four points and the `count` centres that are packed."""
    for first in range(0, count, PANEL):
        places = simd.lane_numbers(np.int32, PANEL) + first
        found = tile(space, four, scratch.panels, first // PANEL)
        for r in range(ROWS):
            store(scratch.keys, (r, first), simd.where(places < count, found[r], NO_KEY))
    for r in range(ROWS):
        keys = scratch.keys[r]
        least = _least(keys)
        for first in range(0, count, PANEL):
            places = simd.lane_numbers(np.int32, PANEL) + first
            excess = simd.convert(load(keys, first, PANEL) - least, np.float32)
            leading = simd.reinterpret(excess, np.int32) & -MOST_CELLS
            store(keys, first, simd.where(places < count, leading | places, NO_KEY))


@inline
def _count_up_to(keys: np.ndarray, threshold: int) -> int:
    counts = simd.splat(np.int32(0), LANES)
    for at in range(0, len(keys), LANES):
        counts += simd.where(load(keys, at, LANES) <= threshold, np.int32(1), np.int32(0))
    return simd.total(counts)


@inline
def _least(keys: np.ndarray) -> int:
    least = load(keys, 0, LANES)
    for at in range(LANES, len(keys), LANES):
        least = simd.minimum(least, load(keys, at, LANES))
    return -simd.greatest(0 - least)


@shared
def _threshold(keys: np.ndarray, count: int) -> int:
    """A number that `count` of the keys do not exceed, found by bisection."""
    low = signed(_least(keys))
    if count < 2:
        return low - 1 + count
    highs = simd.splat(np.int32(0), LANES)
    for at in range(0, len(keys), LANES):
        some = load(keys, at, LANES)
        highs = simd.maximum(highs, simd.where(some < NO_KEY, some, 0))
    high = signed(simd.greatest(highs))
    while high - low > 1:
        middle = (low + high) >> 1
        found = _count_up_to(keys, middle)
        if found == count:
            return middle
        low, high = (middle, high) if found < count else (low, middle)
    return high


@inline
def _shortlist(keys: np.ndarray, count: int, few: np.ndarray) -> int:
    """Put some keys in `few`, among them the least `count`. Returns their number, with padding.

    The keys are dealt into groups. The `count`-th least of the groups' minima bounds those wanted.
    """
    groups = min((2 * count + LANES - 1) // LANES * LANES, len(keys))
    for group in range(0, groups, LANES):
        least = load(keys, group, LANES)
        for at in range(group + groups, len(keys), groups):
            least = simd.minimum(least, load(keys, at, LANES))
        store(few, group, least)
    bound = _threshold(few[:groups], count)
    size = 0
    for first in range(0, len(keys), PANEL):
        hits = simd.bits(load(keys, first, PANEL) <= bound)
        while hits:
            few[unsigned(size)] = keys[unsigned(first + simd.lowest_bit(hits))]
            hits &= hits - 1
            size += 1
    store(few, size, simd.splat(np.int32(NO_KEY), LANES))
    return (size + LANES - 1) // LANES * LANES


@inline
def _with_cell(key: int, candidates: np.ndarray) -> int:
    return key & -MOST_CELLS | candidates[unsigned(key & MOST_CELLS - 1)]


@inline
def _list_cells(
    keys: np.ndarray, candidates: np.ndarray, first_rank: int, few: np.ndarray, chosen: np.ndarray
) -> None:
    """Fill `chosen` with the keys of the candidates from `first_rank` on."""
    keys = few[: _shortlist(keys, first_rank + len(chosen), few)]
    low = _threshold(keys, first_rank)
    high = _threshold(keys, first_rank + len(chosen))
    size = 0
    for first in range(0, len(keys), LANES):
        some = load(keys, first, LANES)
        hits = simd.bits((some > low) & (some <= high))
        while hits:
            key = keys[unsigned(first + simd.lowest_bit(hits))]
            hits &= hits - 1
            chosen[unsigned(size)] = _with_cell(key, candidates)
            size += 1


@kernel
def _choose(
    centres: Space,
    candidates: np.ndarray,
    space: Space,
    ids: np.ndarray,
    homes: np.ndarray,
    first_rank: int,
    skips_home: bool,
    scratch: _Scratch,
    chosen: np.ndarray,
) -> None:
    """Fill `chosen`, as `nearest_cells` describes."""
    has_own_candidates = len(candidates) > 1
    start = 0
    while start < len(ids):
        stop = start + 1
        while stop < len(ids) and (homes[stop] == homes[start] or not has_own_candidates):
            stop += 1
        own = candidates[homes[start] if has_own_candidates else 0]
        pack(centres, own, scratch.panels)
        home_place = 0
        while has_own_candidates and home_place < len(own) - 1 and own[home_place] != homes[start]:
            home_place += 1
        for i in range(start, stop, ROWS):
            for later in ids[i + ROWS : i + 2 * ROWS]:
                prefetch_row(space.rows, later)
            _fill_keys(space, four_from(ids[:stop], i), len(own), scratch)
            for row in range(i, min(i + ROWS, stop)):
                keys = scratch.keys[row - i]
                if skips_home:
                    keys[home_place if has_own_candidates else signed(homes[row])] = NO_KEY
                if first_rank == 0 and chosen.shape[1] == 1:
                    chosen[row, 0] = _with_cell(_least(keys), own)
                else:
                    _list_cells(keys, own, first_rank, scratch.few, chosen[row])
        start = stop


@kernel
def _count_nearer(
    centres: Space,
    candidates: np.ndarray,
    space: Space,
    ids: np.ndarray,
    cells: np.ndarray,
    scratch: _Scratch,
    ranks: np.ndarray,
) -> None:
    pack(centres, candidates[0], scratch.panels)
    for i in range(0, len(ids), ROWS):
        _fill_keys(space, four_from(ids, i), candidates.shape[1], scratch)
        for row in range(i, min(i + ROWS, len(ids))):
            keys = scratch.keys[row - i]
            ranks[row] = _count_up_to(keys, keys[cells[row]] - 1)
