"""The recall of neighbour lists from any tool, against exact search on a sample."""

import numpy as np

from embedgraph.compute.threads import Workers
from embedgraph.errors import EmbedgraphError
from embedgraph.rsfk.exact import Searcher, Truth
from embedgraph.rsfk.lists import NO_ID


def score_recall(
    points: np.ndarray,
    ids: np.ndarray,
    queries: np.ndarray | None = None,
    metric: str = "euclidean",
    sample_size: int = 1000,
    seed: int = 1,
    threads: int | None = None,
) -> float:
    """A neighbour is right if it is no farther than the true K-th. A repeat or a -1 is wrong.

    If most lists hold their own point, K counts the others only.
    """
    rows = np.random.default_rng(seed).choice(len(ids), min(sample_size, len(ids)), replace=False)
    listed = np.sort(ids[rows], axis=1).astype(np.int64)
    holds_self = queries is None and bool((listed == rows[:, None]).any(axis=1).mean() > 0.5)
    others = ids.shape[1] - holds_self
    if not 0 < others <= len(points) - (queries is None):
        raise EmbedgraphError(
            f"lists of {others} other points cannot be scored among {len(points)}"
        )
    listed[(listed < 0) | (np.diff(listed, prepend=-1) == 0)] = NO_ID
    with Workers(threads) as workers:
        searcher = Searcher(points, queries, metric, workers)
        truth = Truth.of(searcher, rows.astype(np.uint32), others)
        searcher.coding = None  # These lists hold no levels.
        return float(truth.recalls(searcher, listed).mean())
