"""A graph's distinct edges, which are the same however the graph was listed."""

from typing import NamedTuple

import numpy as np

from embedgraph.graph.adjacency import pair_keys

# Two directions of an edge count as equal within this ratio, which allows for float32 rounding.
SYMMETRY_TOLERANCE = 1e-6


class DistinctEdges(NamedTuple):
    edges: np.ndarray  # Sorted by their lower end, and then by their higher.
    weights: np.ndarray  # Each is the sum over the edge's repeats.
    symmetric: bool  # Each edge was listed both ways with equal weight, and is now listed once.


def count_ends(edges: np.ndarray) -> int:
    """The number of nodes that have an edge."""
    has_edge = np.zeros(int(edges.max()) + 1, bool)
    has_edge[edges] = True
    return int(np.count_nonzero(has_edge))


def distinct_edges(edges: np.ndarray, weights: np.ndarray | None, directed: bool) -> DistinctEdges:
    """Merge repeated edges, whose weights must be above 0.

    The two directions of an edge are repeats of each other unless `directed`. A symmetric listing
    describes an undirected graph twice, so one direction of it is kept, whatever `directed` says.
    """
    keys, totals = _sum_runs(*_sorted_keys(edges, weights))
    pairs = keys >> 1
    is_downward = (keys & 1).astype(bool)
    symmetric = _is_symmetric(pairs, totals, is_downward)
    if symmetric:
        pairs = pairs[~is_downward]
        totals = totals[~is_downward]
    elif not directed:
        pairs, totals = _sum_runs(pairs, totals)
    ends = np.empty((len(pairs), 2), np.uint32)
    ends[:, 0] = pairs >> 32
    ends[:, 1] = pairs  # The cast keeps the low half.
    if directed and not symmetric:
        ends[is_downward] = ends[is_downward, ::-1]
    return DistinctEdges(ends, totals, symmetric)


def _sorted_keys(edges: np.ndarray, weights: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
    """One number for each edge, in ascending order, and the weights in that order.

    A key holds the lower end, the higher end, and a last bit that is set if the source is the
    higher. So an edge's reverse sorts next to it. Node numbers have 31 bits, which leaves room.
    """
    keys = pair_keys(np.column_stack([np.minimum(*edges.T), np.maximum(*edges.T)]))
    keys <<= 1
    keys |= edges[:, 0] > edges[:, 1]
    if weights is None:
        keys.sort()  # Several times faster than argsort.
        return keys, np.ones(len(keys))
    order = keys.argsort()
    return keys[order], weights[order]


def _sum_runs(keys: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each of the sorted keys once, with the sum of its weights."""
    is_new = keys[1:] != keys[:-1]
    if is_new.all():
        return keys, weights
    starts = np.flatnonzero(np.r_[True, is_new])
    return keys[starts], np.add.reduceat(weights, starts)


def _is_symmetric(pairs: np.ndarray, weights: np.ndarray, is_downward: np.ndarray) -> bool:
    """Whether each of the distinct directed edges, self-loops aside, has an equal reverse."""
    is_upward = ~is_downward & (pairs >> 32 != pairs.astype(np.uint32))
    return bool(
        np.count_nonzero(is_upward) == np.count_nonzero(is_downward) > 0
        and np.array_equal(pairs[is_upward], pairs[is_downward])
        and np.allclose(weights[is_upward], weights[is_downward], SYMMETRY_TOLERANCE, atol=0)
    )
