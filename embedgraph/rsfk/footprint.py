"""The memory that a search needs at its peak, with its input, to within a quarter.

A sketch and 8-bit codes have longer lists, but those take the room of the 16-bit codes.
"""

import numpy as np

from embedgraph.compute.memory import round_up
from embedgraph.rsfk.cpu.codes import CODES
from embedgraph.rsfk.lists import list_length
from embedgraph.rsfk.metric import stored_type
from embedgraph.rsfk.settings import SearchSettings

BOOKKEEPING = 64  # A point's factors, orders and doubts, and its cell or leaves.
BYTES_PER_PLACE = 12  # An entry in a list, and its id in the snapshot that exploring reads.
BYTES_PER_NEIGHBOR = 8


def search_bytes(points: np.ndarray, queries: np.ndarray | None, settings: SearchSettings) -> int:
    sets = [points] if queries is None else [points, queries]
    needed = len(sets[-1]) * list_bytes(settings)
    for rows in sets:
        is_usable = rows.flags.c_contiguous and rows.flags.aligned
        needed += len(rows) * point_bytes(rows.dtype, sets, settings, is_usable)
    return needed


def point_bytes(
    given: np.dtype, sets: list[np.ndarray], settings: SearchSettings, is_usable: bool = True
) -> int:
    """The bytes for one point or query of a type. It is copied unless `is_usable` as it lies."""
    stored = stored_type(sets, settings.metric)
    dimension = sets[0].shape[1]
    needed = BOOKKEEPING + dimension * given.itemsize
    if given != stored or not is_usable or settings.metric == "poincare":
        needed += dimension * stored.itemsize
    if settings.metric != "poincare":
        needed += 2 * round_up(dimension, CODES)
        # 8-bit codes stand beside the 16-bit ones only while there are no lists.
        needed += max(dimension - list_bytes(settings), 0) * (settings.target < 1)
    return needed


def list_bytes(settings: SearchSettings) -> int:
    """The bytes for one row's list and results."""
    places = list_length(settings.others(has_queries=False) + 1)
    return BYTES_PER_PLACE * places + BYTES_PER_NEIGHBOR * settings.number_neighbors
