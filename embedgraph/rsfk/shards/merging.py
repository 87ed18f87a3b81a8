"""Neighbour lists from several searches, merged by point."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from embedgraph.compute.jit import kernel

NO_NEIGHBOR = -1


class Lists(NamedTuple):
    """Nearest first. The queries ascend, and ids are rows of the whole input.

    Distances are float64, because merging needs their order even where a float32 would overflow.
    """

    query_ids: np.ndarray
    ids: np.ndarray
    distances: np.ndarray


def empty_lists(query_ids: np.ndarray, length: int) -> Lists:
    shape = len(query_ids), length
    return Lists(query_ids, np.full(shape, NO_NEIGHBOR, np.int32), np.full(shape, np.inf))


def merged(query_ids: np.ndarray, length: int, found: Iterable[Lists], skip_self: bool) -> Lists:
    """The nearest of all that was found for some queries."""
    best = empty_lists(query_ids, length)
    for lists in found:
        start, stop = np.searchsorted(lists.query_ids, [query_ids[0], query_ids[-1] + 1])
        rows = np.searchsorted(query_ids, lists.query_ids[start:stop])
        is_wanted = query_ids[rows] == lists.query_ids[start:stop]
        own_rows = start + np.flatnonzero(is_wanted)
        _merge(best, rows[is_wanted], lists.ids[own_rows], lists.distances[own_rows], skip_self)
    return best


@kernel
def _merge(
    best: Lists, rows: np.ndarray, ids: np.ndarray, distances: np.ndarray, skip_self: bool
) -> None:
    """Offer `best`'s row `rows[i]` the neighbours in `ids[i]`."""
    length = best.ids.shape[1]
    for i in range(len(rows)):
        kept = best.ids[rows[i]]
        how_far = best.distances[rows[i]]
        filled = 0
        while filled < length and kept[filled] != NO_NEIGHBOR:
            filled += 1
        was_empty = filled == 0
        for j in range(ids.shape[1]):
            point = ids[i, j]
            distance = distances[i, j]
            if point == NO_NEIGHBOR or (filled == length and distance >= how_far[length - 1]):
                break
            # By id, for two searches may round one distance differently.
            is_known = skip_self and point == best.query_ids[rows[i]]
            for place in range(0 if was_empty else filled):
                is_known |= kept[place] == point
            if is_known:
                continue
            filled = min(filled + 1, length)
            place = filled - 1
            while place and how_far[place - 1] > distance:
                kept[place], how_far[place] = kept[place - 1], how_far[place - 1]
                place -= 1
            kept[place], how_far[place] = point, distance
