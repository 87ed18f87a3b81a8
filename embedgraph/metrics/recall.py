"""The recall of neighbour lists from any tool, against brute force on a sample."""

import numpy as np

from embedgraph.compute.threads import Workers
from embedgraph.errors import EmbedgraphError
from embedgraph.rsfk.metric import make_geometry
from embedgraph.rsfk.reductions import reduced
from embedgraph.rsfk.reference import Reference
from embedgraph.rsfk.sparse.choice import checked_dense, is_better_sparse
from embedgraph.rsfk.sparse.reference import sparse_recalls
from embedgraph.rsfk.sparse.rows import checked_matrices, rows_of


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
    listed = ids[rows]
    holds_self = queries is None and bool((listed == rows[:, None]).any(axis=1).mean() > 0.5)
    others = ids.shape[1] - holds_self
    if not 0 < others <= points.shape[0] - (queries is None):
        raise EmbedgraphError(
            f"lists of {others} other points cannot be scored among {points.shape[0]}"
        )
    if is_better_sparse(points) and metric != "poincare":
        matrices = checked_matrices(points, queries)
        rows_of(matrices, metric)  # Only to refuse what a search would.
        return float(sparse_recalls(matrices, metric, rows, listed, others).mean())
    lists_own_rows = queries is None
    points, queries, metric = reduced(*checked_dense(points, queries), metric)
    with Workers(threads) as workers:
        make_geometry(points, queries, metric, workers)  # Only to refuse what a search would.
        reference = Reference(points, queries, metric, rows)
        if lists_own_rows:  # A reduction may have made queries of the points.
            reference.own_ids = rows
        return float(reference.recalls(points, listed, others, workers).mean())
