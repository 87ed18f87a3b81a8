"""Link prediction, by vectors and by baselines that need no vectors.

A held-out pair (u, v) is ranked against u's non-neighbours: the other nodes that are linked to u in
neither the training nor the held-out edges. A non-neighbour that ties with v counts as half, as it
would on average if ties were broken at random.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from embedgraph.compute.threads import Workers
from embedgraph.geometry import unit_rows
from embedgraph.graph.adjacency import adjacency
from embedgraph.graph.sparse import as_matrix
from embedgraph.metrics.ranking import Ranking, ball_scales, listed_within

SCORES_PER_BLOCK = 2**24


class LinkTask:
    """The held-out edges to predict, and the known edges to leave out of each ranking."""

    def __init__(self, train: np.ndarray, held_out: np.ndarray, node_count: int) -> None:
        self.held_out = adjacency(held_out, node_count)
        selves = np.repeat(np.arange(node_count, dtype=np.uint32), 2).reshape(-1, 2)
        self.linked = adjacency(np.vstack([train, held_out, selves]), node_count)
        self.sources = np.flatnonzero(self.held_out.degrees())
        self.non_neighbors = node_count - self.linked.degrees()

    def summary(self, ahead: np.ndarray) -> dict[str, float]:
        """Return the mean rank, MAP and AUC of the held-out pairs.

        `ahead` holds, for each pair, the number of non-neighbours that rank before its target.
        """
        owners = self.held_out.sources()
        counts = self.held_out.degrees()
        found = np.arange(1, len(owners) + 1) - self.held_out.starts[owners]
        precisions = found / (found + ahead[np.lexsort((ahead, owners))])
        return {
            "mean_rank": float(1 + ahead.mean()),
            "map": float((precisions / counts[owners]).sum() / len(self.sources)),
            "auc": float(1 - (ahead / np.maximum(self.non_neighbors[owners], 1)).mean()),
        }

    def by_vectors(self, vectors: np.ndarray, metric: str, threads: int | None) -> dict[str, float]:
        """Score the held-out pairs, ranking the nodes by `metric` between their vectors."""
        ranking = _ranking(vectors, metric)
        pairs = np.sort(ranking.questions(self.held_out.edges()))
        # Count once with the ties and once without. The mean of the two counts a tie as half.
        questions = np.r_[pairs, pairs.real + 1j * np.nextafter(pairs.imag, -np.inf)]
        order = np.argsort(questions)
        with Workers(threads) as workers:
            non_neighbors = ranking.all_within(questions[order], workers)
        linked = np.sort(ranking.questions(self.linked.edges()))
        non_neighbors -= listed_within(linked, questions[order])
        return self.summary(np.bincount(order % len(pairs), non_neighbors) / 2)

    def by_counts(self, counts_of: Callable[[np.ndarray], Any]) -> dict[str, float]:
        """Score the held-out pairs, ranking the nodes by a count, the highest first.

        `counts_of(sources)` returns a sparse (sources, nodes) matrix of non-negative integers, such
        as the numbers of common neighbours.
        """
        linked, held_out = as_matrix(self.linked), as_matrix(self.held_out)
        ahead = []
        blocks = min(
            1 + len(self.sources) * len(self.non_neighbors) // SCORES_PER_BLOCK, len(self.sources)
        )
        for sources in np.array_split(self.sources, blocks):
            counts = counts_of(sources)
            pairs = held_out[sources].tocoo()
            own = np.asarray(counts[pairs.row, pairs.col]).ravel()
            rivals = (counts - counts.multiply(linked[sources])).tocoo()
            keys = np.sort((rivals.row.astype(np.int64) << 32 | rivals.data)[rivals.data > 0])
            rows = pairs.row.astype(np.int64) << 32
            end = np.searchsorted(keys, rows + 2**32)
            above, at_least = (
                end - np.searchsorted(keys, rows | own, side) for side in ("right", "left")
            )
            ahead.append(
                (above + np.where(own > 0, at_least, self.non_neighbors[sources[pairs.row]])) / 2
            )
        return self.summary(np.concatenate(ahead))


def _ranking(vectors: np.ndarray, metric: str) -> Ranking:
    """Build a ranking that gives the lowest keys to the most similar nodes by `metric`."""
    if metric == "poincare":
        return Ranking(vectors, vectors, ball_scales(vectors))
    points = unit_rows(vectors) if metric == "cosine" else vectors
    # Scaling a source by a power of two changes neither the order of its products nor their ties.
    # Once the absolute values of its coordinates sum to less than 1, no product can overflow.
    _, exponents = np.frexp(np.abs(points).max(axis=1, keepdims=True))
    queries = np.ldexp(-points, -exponents - points.shape[1].bit_length())
    return Ranking(queries, points, np.ones(len(points)), by_product=True)
