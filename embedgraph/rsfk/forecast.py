"""The recall that any number of probes would give a sample, read off before they are made.

The sample's true neighbours are known, and so are their cells.
"""

from typing import NamedTuple

import numpy as np

from embedgraph.rsfk.backend import Backend, CellSteps
from embedgraph.rsfk.lists import EMPTY, NO_ID
from embedgraph.rsfk.recall import TIE
from embedgraph.rsfk.truth import Truth


def _with_rows(ids: np.ndarray) -> np.ndarray:
    """Each id, or each entry's, together with the number of its row."""
    return np.arange(len(ids))[:, None] << 32 | ids & NO_ID


class Forecast:
    """Holds, for each true neighbour that a list can keep, what it takes to find it."""

    def __init__(self, searcher: Backend, cells: CellSteps, truth: Truth, length: int) -> None:
        self.searcher = searcher
        self.truth = truth
        lists_self = len(searcher.spaces) == 1
        entries = np.ascontiguousarray(truth.scanned[:, : length + lists_self])
        ranked, squares = searcher.rank(truth.query_ids, entries)
        true_pairs = _with_rows(ranked)[squares <= truth.squares[:, -1:] * TIE**2]
        ids = np.where(entries == EMPTY, 0, entries & NO_ID).astype(np.uint32)
        is_true = np.isin(_with_rows(searcher.in_given_order(ids)), true_pairs) & (entries != EMPTY)
        self.rows = np.nonzero(is_true)[0]
        self.pairs = _with_rows(ids)[is_true]
        self.probes, self.widths = cells.probes_needed(truth.query_ids[self.rows], ids[is_true])

    def given(self, lists: np.ndarray) -> "Outlook":
        is_missing = ~np.isin(self.pairs, _with_rows(lists))
        return Outlook(
            self.truth.recalls(self.searcher, lists),
            self.truth.squares.shape[1],
            self.rows[is_missing],
            self.probes[:, is_missing],
            self.widths[:, is_missing],
        )


class Outlook(NamedTuple):
    """The recalls of the sample's present lists, and the neighbours that those still lack."""

    recalls: np.ndarray
    neighbors: int  # For each row.
    rows: np.ndarray
    probes: np.ndarray  # As `CellSteps.probes_needed` gives them.
    widths: np.ndarray

    def probes_needed(self, width: int) -> np.ndarray:
        """For each missing neighbour, the probes that find it, or `width` if none would."""
        return np.where(self.widths <= width, self.probes, width).min(axis=0)

    def recalls_after(self, is_found: np.ndarray) -> np.ndarray:
        found = np.bincount(self.rows[is_found], minlength=len(self.recalls))
        return np.minimum(self.recalls + found / self.neighbors, 1)
