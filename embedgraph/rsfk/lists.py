"""Each query's nearest points so far, as a sorted row of int64 entries.

An entry holds a point's id in its low half, and its *integer distance* in its high half. That is an
int32 which orders pairs as distance does: for codes the exact squared distance, and
otherwise the leading 32 bits of the squared distance as a float.

The entries are all normal, positive numbers when read as float64, and sort the same way. That lets
every processor's float minimum and maximum do the insertion, without a branch.
"""

from typing import Any

import numpy as np

from embedgraph.compute import simd
from embedgraph.compute.atomics import lock, unlock
from embedgraph.compute.jit import inline, signed, unsigned
from embedgraph.compute.memory import aligned_zeros, round_up
from embedgraph.compute.threads import Workers

CHUNK = 8  # A row's length is a multiple of this.
SHORTEST_LIST = 16  # Shorter ones give exploring too little to go on.
DISTANCE_OFFSET = 2**20
NO_ID = 2**32 - 1
EMPTY = 0x7FEFFFFF << 32 | NO_ID


def list_length(places: int) -> int:
    return max(round_up(places, CHUNK), SHORTEST_LIST)


def empty_lists(count: int, length: int, workers: Workers) -> np.ndarray:
    lists = aligned_zeros((count, length), np.int64)
    workers.run(lambda part: lists[part].fill(EMPTY), workers.slices(count, count))
    return lists


def int_distances_of(entries: np.ndarray) -> np.ndarray:
    return (entries >> 32) - DISTANCE_OFFSET


def renumbered(entries: np.ndarray, new_ids: np.ndarray) -> np.ndarray:
    ids = new_ids.take(entries & NO_ID, mode="clip")
    return np.where(entries == EMPTY, EMPTY, entries & ~NO_ID | ids)


@inline
def limit_of(lists: np.ndarray, row: int) -> Any:
    """The integer distance that a point must be under to enter a list."""
    return np.int32((lists[row, unsigned(lists.shape[1] - 1)] >> 32) - DISTANCE_OFFSET)


@inline
def insert(lists: np.ndarray, row: int, int_distance: int, point: int) -> None:
    """Put a point in its place, pushing out the last. One that is there already changes nothing.

    A repeat is known by its id alone, because two kernels may round one distance differently.
    """
    entry = (signed(int_distance) + DISTANCE_OFFSET) << 32 | signed(point)
    known = (simd.load(lists, row, CHUNK) & NO_ID) == point
    for at in range(CHUNK, lists.shape[1], CHUNK):
        known |= (simd.load(lists, (row, at), CHUNK) & NO_ID) == point
    if simd.bits(known):
        return
    new = simd.reinterpret(simd.splat(entry, CHUNK), np.float64)
    before = simd.splat(0.0, CHUNK)
    for at in range(0, lists.shape[1], CHUNK):
        old = simd.reinterpret(simd.load(lists, (row, at), CHUNK), np.float64)
        placed = simd.maximum(simd.shifted_up(old, before), simd.minimum(old, new))
        simd.store(lists, (row, at), simd.reinterpret(placed, np.int64))
        before = old


def shared_limits_of(lists: np.ndarray) -> np.ndarray:
    """The limits with which several threads may feed the same lists, through `insert_shared`."""
    return int_distances_of(lists[:, -1]).astype(np.int32)


@inline
def insert_shared(
    lists: np.ndarray, limits: np.ndarray, row: int, int_distance: int, point: int
) -> int:
    """Insert a point under a lock, which is the list's limit. Returns the new limit.

    A point that ties with a last entry from the same pass gets in if its id is lower. So the list
    ends as the least entries of a set, in whatever order the threads offered them.
    """
    limit = lock(limits, row)
    if int_distance < limit:
        insert(lists, row, int_distance, point)
        limit = min(limit, limit_of(lists, row) + 1)
    unlock(limits, row, limit)
    return limit
