"""Preparation of edge weights for sampling, and the tempering of skewed weights.

Samples are drawn by weight, so a few heavy edges can take nearly all of them and leave most nodes
untrained. Tempering prevents that. It looks only at ratios of weights, so their unit has no effect,
and it leaves weights of modest spread as they are.
"""

import logging
import math

import numpy as np

from embedgraph.errors import EmbedgraphError
from embedgraph.graph.distinct import count_ends
from embedgraph.line import grid

log = logging.getLogger(__name__)

# With the heaviest edge first, the weight at rank r / 4 may be this multiple of that at rank r.
STEEPEST_TAIL = 3.0
# An edge may weigh up to this multiple of the mean weight.
MOST_TIMES_MEAN = 3
# In a dense graph, many edges can be negligible without harm. An edge may then weigh more, as long
# as the samples still spread over this many edges per node.
FEWEST_EDGES_PER_NODE = 3
# A node's edges weigh on average at least this fraction of the mean of all edges.
LEAST_NODE_MEAN = 0.25
# Repeated edges may replace weights if an edge needs at most this many copies on average.
MOST_COPIES = 2
# Rounding to whole copies may move at most this share of the samples to other edges.
COPY_TOLERANCE = 1e-3


def without_zeros(
    edges: np.ndarray, weights: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray | None]:
    """Drop the edges of weight 0 with a warning, and raise an error if no edge is left."""
    if weights is not None and not weights.all():
        log.warning(f"dropped {np.count_nonzero(weights == 0)} edges of weight 0.")
        edges = edges[weights > 0]
        weights = weights[weights > 0]
    if not len(edges):
        raise EmbedgraphError("the graph has no edge with a weight above 0")
    return edges, weights


def relative(weights: np.ndarray | None) -> np.ndarray | None:
    """Divide the weights by the largest, so that sums cannot overflow. Equal weights give None."""
    if weights is None or weights.min() == weights.max():
        return None
    scaled = weights / weights.max()
    return np.maximum(scaled, 1e-300, out=scaled)


def as_copies(
    edges: np.ndarray, weights: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray | None]:
    """Replace the weights with repeated edges, if they are small whole multiples of the least.

    Merging the repeated lines of an unweighted graph gives such weights. Walks on the copies need
    no alias tables, which saves a cache miss at each step. Other weights are returned unchanged.
    """
    if weights is None or weights.mean() > MOST_COPIES * weights.min():
        return edges, weights
    multiples = weights / weights.min()
    copies = np.rint(multiples)
    if np.abs(copies - multiples).sum() > COPY_TOLERANCE * multiples.sum():
        return edges, weights
    return np.repeat(edges, copies.astype(np.intp), axis=0), None


def rounded(weights: np.ndarray) -> np.ndarray:
    """Divide the weights by the largest, and round them to the precision of float32.

    Sums taken in another order or unit differ in their last bits. Without rounding, that would
    break ties between nodes' degrees differently, and so give other vectors for the same graph.
    """
    scaled = (weights / weights.max()).astype(np.float32)
    return np.maximum(scaled, np.finfo(np.float32).tiny, dtype=np.float64)


def tempered(edges: np.ndarray, weights: np.ndarray, directed: bool) -> np.ndarray:
    """Return weights for the distinct `edges` under which every node gets enough samples.

    First, a power below 1 shortens a heavy tail. Then a cap limits the outliers that remain. Last,
    the edges of nodes that have only light edges are scaled up.
    """
    if weights.max() <= weights.min() * min(STEEPEST_TAIL, MOST_TIMES_MEAN, 1 / LEAST_NODE_MEAN):
        return weights  # No step can change these, and a large unweighted graph is spared the work.
    node_count = count_ends(edges)
    ascending = np.sort(weights)
    power = _tail_power(ascending, node_count)
    cap = _cap(ascending**power, node_count)
    capped = np.minimum(weights**power, cap)
    edge_counts = _node_totals(edges, None, directed)
    node_means = _node_totals(edges, capped, directed) / np.maximum(edge_counts, 1)
    lighter_end = np.minimum(node_means[0, edges[:, 0]], node_means[1, edges[:, 1]])
    raised = capped * np.maximum(LEAST_NODE_MEAN * capped.mean() / lighter_end, 1)
    result = np.minimum(raised, cap)
    if not np.allclose(result, weights, atol=0):
        log.info(
            f"Tempered the weights: they now go from {result.min() / result.mean():.3g} to "
            f"{result.max() / result.mean():.3g} times the mean, and not from "
            f"{weights.min() / weights.mean():.3g} to {weights.max() / weights.mean():.3g}."
        )
    return result


def _node_totals(edges: np.ndarray, weights: np.ndarray | None, directed: bool) -> np.ndarray:
    """Return each node's weight as a source and as a target, as a (2, nodes) array.

    In an undirected graph, both rows hold the sum of the two.
    """
    totals = grid.degrees(edges, weights, int(edges.max()) + 1)
    return totals if directed else totals + totals[::-1]


def _tail_power(ascending: np.ndarray, node_count: int) -> float:
    """Return the power, at most 1, that makes the tail no steeper than `STEEPEST_TAIL`.

    Steepness is the ratio of the weights at two ranks, so a few outliers cannot cause all other
    weights to be flattened. Both ranks lie among the `node_count` heaviest edges, so a mass of
    negligible edges cannot cause that either.
    """
    rank = min(node_count, len(ascending) // 2)
    steepness = math.log(ascending[-1 - rank // 4]) - math.log(ascending[-1 - rank])
    return math.log(STEEPEST_TAIL) / max(steepness, math.log(STEEPEST_TAIL))


def _cap(ascending: np.ndarray, node_count: int) -> float:
    """Return the largest cap under which no edge exceeds its allowed share of the total weight.

    If that share is 1 / m and the k heaviest edges are capped, then cap = (k * cap + uncapped
    total) / m. Solving this for each k below m gives one candidate, and the least candidate is the
    true cap.
    """
    spread_over = min(len(ascending) / MOST_TIMES_MEAN, FEWEST_EDGES_PER_NODE * node_count)
    capped_counts = np.arange(math.ceil(spread_over))
    uncapped_totals = np.cumsum(ascending)[-1 - capped_counts]
    return float(np.min(uncapped_totals / (spread_over - capped_counts)))
