"""What a search returns, with its measured recall and the line that sums it up."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from embedgraph.compute.threads import Workers
from embedgraph.rsfk.recall import Recall, row_recalls
from embedgraph.rsfk.reference import Reference
from embedgraph.rsfk.samples import reported_rows
from embedgraph.rsfk.settings import SearchSettings

# It is told each further share of the work that is done, and the recall so far.
Progress = Callable[[float, float], object]
# The points whose means are the cells' centres, the cell of each, and the cell of every point. The
# means of all points would not do: they move away from the outliers that chose a cell.
Grouping = tuple[np.ndarray, np.ndarray, np.ndarray]


def ignore_progress(share: float, recall: float) -> None:
    pass


class TreeShape(NamedTuple):
    depth: int
    largest_leaf: int
    smallest_leaf: int
    leaf_count: int


@dataclass
class Neighbors:
    ids: np.ndarray  # int32, nearest first.
    distances: np.ndarray
    work: str = ""  # What an approximate search did. Empty after exact search.
    trees: list[TreeShape] = field(default_factory=list)
    rounds: int = 0  # Of exploring.
    grouping: Grouping | None = None  # The cells, which a later search can use again.
    measured: Recall = Recall(1.0, 0.0, 0)  # noqa: RUF009  # A list of just the point is right.

    @property
    def recall(self) -> float:
        """The share of the true neighbours that was found, not counting the point itself."""
        return self.measured.value

    def summary(self) -> str:
        recall, error, sample_size = self.measured
        if self.work:
            return (
                f"Recall {recall:.4f} ± {error:.4f}, measured on {sample_size} points, "
                f"after {self.work}."
            )
        return f"Recall {recall:.4f}, by exact search. It was measured on {sample_size} points."


def without_own_ids(
    own: np.ndarray, others: int, ids: np.ndarray, *alongside: np.ndarray
) -> list[np.ndarray]:
    """Take each point out of its own list, and keep `others`. The last goes where it is absent."""
    kept = np.argsort(ids == own[:, None], axis=1, kind="stable")[:, :others]
    return [np.take_along_axis(table, kept, 1) for table in (ids, *alongside)]


def with_recall(
    found: Neighbors,
    points: np.ndarray,
    queries: np.ndarray | None,
    settings: SearchSettings,
    scan: Callable[[Reference, np.ndarray], np.ndarray] | None = None,
) -> Neighbors:
    """The result with its recall, which a brute force measures on a sample of the rows.

    `scan` does the work of `Reference.nearest` over all points, if this process is not to.
    """
    if not (others := settings.others(queries is not None)):
        return found
    rows = reported_rows(len(found.ids), others, settings.seed, is_exact=not found.work)
    reference = Reference(points, queries, settings.metric, rows)
    listed = reference.listed(points, found.ids[rows], others)
    with Workers(settings.threads) as workers:
        true = scan(reference, listed) if scan else reference.nearest(listed, points, 0, workers)
    return replace(found, measured=Recall.of(row_recalls(true, listed), others, len(found.ids)))
