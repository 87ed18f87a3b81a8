"""The memory that a search needs at its peak, with its input."""

import numpy as np

from embedgraph.compute.memory import round_up
from embedgraph.rsfk.agreement import TREES_KEPT
from embedgraph.rsfk.cpu.codes import CODES
from embedgraph.rsfk.cpu.sketch import LONGEST_SKETCH_LIST, sketch_width
from embedgraph.rsfk.lists import list_length
from embedgraph.rsfk.metric import stored_type
from embedgraph.rsfk.settings import SearchSettings

BOOKKEEPING = 48 + TREES_KEPT  # A point's factors, orders, scratch space in a tree, and leaves.
BYTES_PER_PLACE = 12  # An entry in a list, and its id in the snapshot that exploring reads.
BYTES_PER_NEIGHBOR = 8


def search_bytes(points: np.ndarray, queries: np.ndarray | None, settings: SearchSettings) -> int:
    sets = [points] if queries is None else [points, queries]
    needed = len(sets[-1]) * list_bytes(points, settings)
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
        needed += 2 * round_up(dimension, CODES) + 6 * _components(sets[0], settings)
        # 8-bit codes stand beside the 16-bit ones only while there are no lists.
        needed += max(dimension - list_bytes(sets[0], settings), 0) * (settings.target < 1)
    return needed


def list_bytes(points: np.ndarray, settings: SearchSettings) -> int:
    """The bytes for one row's list and results. A sketch is counted with its longest lists."""
    places = list_length(settings.number_neighbors + 1)
    if _components(points, settings):
        places *= LONGEST_SKETCH_LIST
    return BYTES_PER_PLACE * places + BYTES_PER_NEIGHBOR * settings.number_neighbors


def _components(points: np.ndarray, settings: SearchSettings) -> int:
    is_sketched = settings.target < 1 and settings.metric != "poincare"
    return sketch_width(*points.shape) if is_sketched else 0
