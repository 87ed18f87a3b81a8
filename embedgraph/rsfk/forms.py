"""Choosing what a search compares in place of the points, and finding the rows that it fails."""

import logging
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from embedgraph.compute.memory import round_up
from embedgraph.rsfk.audit import FIRST_BAND, Audit, most_missed
from embedgraph.rsfk.backend import Backend
from embedgraph.rsfk.lists import CHUNK
from embedgraph.rsfk.recall import miss_bound
from embedgraph.rsfk.settings import SearchSettings
from embedgraph.rsfk.truth import Truth

log = logging.getLogger(__name__)

# Bounds on what a form may lose, as shares of the neighbours that may be missed.
CODE_LOSS_ALLOWED, SKETCH_LOSS_ALLOWED = 0.4, 0.55
# Codes that are this sure of a row's farthest distance cost it about 1% of its neighbours at most.
HARMLESS_DOUBT = 1e-3
COARSE_ROWS_PER_BAND = 8  # A group that a form cannot resolve loses so much that few rows show it.
MOST_UNPROVED_SHARE = 0.3
LONGEST_SKETCH_LIST = 4  # In multiples of the usual length.
# A list may grow by a place for so many numbers of a row, since a coarser form saves more on wide
# rows, and by a share of its own length. Both also keep the memory within `footprint`'s estimate.
NUMBERS_PER_PLACE, MOST_GROWTH = 8, 1 / 3


class Form(IntEnum):
    """What a search compares in place of the points, from the coarsest to the finest."""

    SKETCH = 0  # Principal components, 8-bit codes, or both.
    CODES = 1
    POINTS = 2


def _recalls_at_best(
    searcher: Backend, truth: Truth, scanned: np.ndarray, length: int
) -> np.ndarray:
    """The recalls that lists of this length would have if they missed nothing in their form."""
    lists_self = len(searcher.spaces) == 1
    return truth.recalls(searcher, np.ascontiguousarray(scanned[:, : length + lists_self]))


def _give_up_codes(searcher: Backend) -> None:
    log.info("16-bit codes are too coarse for these points; searching them as they are.")
    searcher.give_up_codes()


class Choice(NamedTuple):
    searcher: Backend
    length: int  # Of its lists.
    scanned: np.ndarray  # The sample's complete lists in that form, and a little longer.


def _longest_list(choice: Choice) -> int:
    """The longest list with which a coarser form than this one would still pay."""
    places = (1 + MOST_GROWTH) * choice.length + choice.searcher.width / NUMBERS_PER_PLACE
    return round_up(int(places), CHUNK)


def cheapest_form(
    first: Choice, truth: Truth, settings: SearchSettings, coarsest: Form, by_cells: bool
) -> Choice:
    """The searcher and list length that are cheapest, and cost a sample next to no neighbours."""
    allowed = min(1 - settings.target, 0.01)

    def loss(form: Backend, lists: np.ndarray, places: int) -> float:
        recalls = _recalls_at_best(form, truth, lists, places)
        return miss_bound(recalls, truth.squares.shape[1]) if recalls.min() < 1 else 0.0

    def tried(form: Backend | None, shortest: int, longest: int) -> Choice | None:
        if form is None:
            return None
        lists = form.scan(truth.query_ids, longest + CHUNK, form.spaces)
        for places in range(shortest, longest + 1, round_up(first.length // 4, CHUNK)):
            if loss(form, lists, places) <= SKETCH_LOSS_ALLOWED * allowed:
                return Choice(form, places, lists[:, : places + CHUNK])
        return None

    searcher, length, scanned = choice = first
    if coarsest == Form.SKETCH:
        longest = min(_longest_list(first), LONGEST_SKETCH_LIST * length)
        choice = tried(searcher.sketched(settings.seed), length, longest) or choice
    if (
        choice is first
        and searcher.error
        and loss(searcher, scanned, length) > CODE_LOSS_ALLOWED * allowed
    ):
        _give_up_codes(searcher)
    elif coarsest == Form.SKETCH and by_cells:
        longest = min(_longest_list(first), _longest_list(choice))
        choice = tried(choice.searcher.in_bytes(), choice.length, longest) or choice
    return choice


def choose_form_for_exact_search(searcher: Backend, sample: np.ndarray, others: int) -> None:
    """Give up the codes if they leave so many lists unproved that a pass on them is a waste."""
    lists = searcher.scan(sample, searcher.provable_length(others + 1), searcher.spaces)
    farthest = searcher.rank(sample, lists)[1][:, others - 1]
    if np.mean(searcher.doubts(lists[:, -1], farthest) > 0) > MOST_UNPROVED_SHARE:
        _give_up_codes(searcher)


def unresolved_rows(
    searcher: Backend, doubts: np.ndarray, length: int, others: int, target: float, key: np.uint64
) -> np.ndarray:
    """The rows that lose neighbours to the sketch or the codes, given `Backend.doubts` of all."""
    rows = np.flatnonzero(doubts > HARMLESS_DOUBT).astype(np.uint32)
    rows = rows[np.argsort(-doubts[rows], kind="stable")]
    if len(rows) <= FIRST_BAND:
        return rows
    audit = Audit(rows, COARSE_ROWS_PER_BAND, key)
    scanned = searcher.scan(audit.sample, length + 2 * CHUNK, searcher.spaces)
    truth = Truth.of(searcher, audit.sample, others, scanned)
    misses = 1 - _recalls_at_best(searcher, truth, scanned, length)
    return rows[: audit.weak_count(misses, most_missed(max(target, SearchSettings.recall)))]
