"""How well distances in the ball reproduce a graph: mean rank, precision at 1 and MAP."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from embedgraph.compute.threads import Workers
from embedgraph.graph.adjacency import Adjacency
from embedgraph.metrics.ranking import Ranking, ball_scales, listed_within


@dataclass(frozen=True)
class Reconstruction:
    mean_rank: float  # Averaged over (source, target) pairs.
    precision_at_1: float  # Averaged over (source, target) pairs.
    map: float  # Mean average precision, averaged over sources.


def score_reconstruction(
    points: np.ndarray,
    graph: Adjacency,
    sources: np.ndarray,
    threads: int | None = None,
    progress: Callable[[int], object] = lambda sources: None,
) -> Reconstruction:
    """Score how well distances between `points` reproduce the edges that leave `sources`.

    The sources must be distinct, and each must have a target. A pair's rank is 1 plus the number of
    the source's non-targets that are no farther than the target, so a tie counts against it.
    """
    ranking = Ranking(points, points, ball_scales(points))
    edges = graph.edges()
    pairs = np.sort(ranking.questions(edges[np.isin(edges[:, 0], sources)]))
    with Workers(threads) as workers:
        all_within = ranking.all_within(pairs, workers, progress) - 1
    targets_within = listed_within(pairs, pairs)
    ranks = 1 + all_within - targets_within
    weighted_precisions = targets_within / all_within / graph.degrees()[pairs.real.astype(np.int64)]
    return Reconstruction(
        float(ranks.mean()),
        float(np.mean(ranks == 1)),
        float(weighted_precisions.sum() / len(sources)),
    )
