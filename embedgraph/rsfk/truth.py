"""The true neighbours of a sample of rows, by which a search steers."""

from typing import NamedTuple, Self

import numpy as np

from embedgraph.rsfk.backend import Backend
from embedgraph.rsfk.recall import row_recalls


class Truth(NamedTuple):
    """How far away the true neighbours of some points are."""

    query_ids: np.ndarray
    squares: np.ndarray  # Ascending in each row.
    scanned: np.ndarray = np.empty(0)  # Their complete lists, in the form that is searched.

    @classmethod
    def of(
        cls, searcher: Backend, query_ids: np.ndarray, others: int, lists: np.ndarray | None = None
    ) -> Self:
        return cls(query_ids, searcher.true_neighbors(query_ids, others, lists)[1])

    def recalls(self, searcher: Backend, lists: np.ndarray) -> np.ndarray:
        found = searcher.rank(self.query_ids, lists)[1][:, : self.squares.shape[1]]
        return row_recalls(np.sqrt(self.squares), np.sqrt(found))
