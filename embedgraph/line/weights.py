"""Edge weights as the samplers want them, and the tempering of skewed ones.

Samples are drawn by weight, so a few heavy edges can take nearly all of them and leave most nodes
untrained. Tempering prevents that. It looks only at ratios of weights, so their unit has no
effect, and it leaves weights of modest spread as they are.
"""

import logging
import math

import numpy as np

from embedgraph.errors import EmbedgraphError
from embedgraph.graph.distinct import count_ends
from embedgraph.line import grid

log = logging.getLogger(__name__)

# Among the heavy edges, going to a quarter of the rank may multiply the weight by this much.
STEEPEST_TAIL = 3.0
# An edge may weigh this multiple of the mean. In a dense graph many edges can be negligible without
# harm, so there it may weigh more, as long as the samples spread over this many edges a node.
MOST_TIMES_MEAN = 3
FEWEST_EDGES_PER_NODE = 3
# A node's edges weigh on average at least this fraction of the mean of all edges.
LEAST_NODE_MEAN = 0.25
# Copies of edges may stand for weights up to this mean count, if they misplace at most this
# fraction of the samples.
MOST_COPIES = 2
COPY_TOLERANCE = 1e-3


def without_zeros(
    edges: np.ndarray, weights: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray | None]:
    """The edges that weigh anything, and their weights."""
    if weights is not None and not weights.all():
        log.warning(f"dropped {np.count_nonzero(weights == 0)} edges of weight 0.")
        edges, weights = edges[weights > 0], weights[weights > 0]
    if not len(edges):
        raise EmbedgraphError("the graph has no edge with a weight above 0")
    return edges, weights


def relative(weights: np.ndarray | None) -> np.ndarray | None:
    """The weights over the largest, whose sums cannot overflow, or None if all are equal."""
    if weights is None or weights.min() == weights.max():
        return None
    scaled = weights / weights.max()
    return np.maximum(scaled, 1e-300, out=scaled)


def as_copies(
    edges: np.ndarray, weights: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray | None]:
    """Repeated edges in place of weights that are small whole multiples of the least, if they are.

    Merging the repeated lines of an unweighted graph gives such weights. Walks on the copies need
    no alias tables, which saves a miss in memory at each step.
    """
    if weights is None or weights.mean() > MOST_COPIES * weights.min():
        return edges, weights
    multiples = weights / weights.min()
    copies = np.rint(multiples)
    if np.abs(copies - multiples).sum() > COPY_TOLERANCE * multiples.sum():
        return edges, weights
    return np.repeat(edges, copies.astype(np.intp), axis=0), None


def rounded(weights: np.ndarray) -> np.ndarray:
    """The weights over the largest, to the precision of float32.

    Sums taken in another order or unit differ in their last bits. That would break ties between
    nodes' degrees differently, and so give other vectors for the same graph.
    """
    scaled = (weights / weights.max()).astype(np.float32)
    return np.maximum(scaled, np.finfo(np.float32).tiny, dtype=np.float64)


def tempered(edges: np.ndarray, weights: np.ndarray, directed: bool) -> np.ndarray:
    """Weights for distinct edges under which every node gets enough samples.

    A root shortens a heavy tail, a cap stops the outliers that are left, and a last step raises
    the edges of nodes that have only light ones.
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
            f"Tempered the weights: the heaviest edge has {result.max() / result.mean():.3g} times "
            f"the mean, down from {weights.max() / weights.mean():.3g}."
        )
    return result


def _node_totals(edges: np.ndarray, weights: np.ndarray | None, directed: bool) -> np.ndarray:
    """Two rows: each node's weight as a source and as a target, which are one if undirected."""
    totals = grid.degrees(edges, weights, int(edges.max()) + 1)
    return totals if directed else totals + totals[::-1]


def _tail_power(ascending: np.ndarray, node_count: int) -> float:
    """The power, at most 1, under which the weights' tail is no steeper than `STEEPEST_TAIL`.

    The tail is measured between two ranks, so a few outliers do not flatten all other weights. Both
    lie among the heaviest edges, one for each node, so a mass of negligible edges does not either.
    """
    rank = min(node_count, len(ascending) // 2)
    steepness = math.log(ascending[-1 - rank // 4]) - math.log(ascending[-1 - rank])
    return math.log(STEEPEST_TAIL) / max(steepness, math.log(STEEPEST_TAIL))


def _cap(ascending: np.ndarray, node_count: int) -> float:
    """The largest cap under which no edge has more than its allowed share of the total weight.

    For a share of 1 / m with the k heaviest edges capped, cap = (k cap + the rest) / m. Solving
    that for each k under m gives candidates, and the least of them is the one that holds.
    """
    spread_over = min(len(ascending) / MOST_TIMES_MEAN, FEWEST_EDGES_PER_NODE * node_count)
    capped_counts = np.arange(math.ceil(spread_over))
    rests = np.cumsum(ascending)[-1 - capped_counts]
    return float(np.min(rests / (spread_over - capped_counts)))
