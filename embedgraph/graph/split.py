"""Holding edges out, for link prediction."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import minimum_spanning_tree

from embedgraph.graph.adjacency import pair_keys


def held_out_edges(
    edges: np.ndarray, node_count: int, share: float, seed: int
) -> tuple[np.ndarray, float]:
    """A mask of the edges to hold out, and the share of the pairs that they are.

    A pair's repeats and its reverse go with it. A random spanning forest stays, so no node is
    lost and nothing comes apart; the share is less than asked if too few other pairs exist.
    """
    pairs, pair_of_edge = np.unique(pair_keys(np.sort(edges, axis=1)), return_inverse=True)
    first, second = (
        (pairs >> np.uint64(32)).astype(np.int64),
        pairs.astype(np.uint32).astype(np.int64),
    )
    rng = np.random.default_rng(seed)
    order = rng.permutation(len(pairs))
    places = sparse.csr_matrix(
        (np.arange(1.0, len(pairs) + 1), (first[order], second[order])), (node_count, node_count)
    )
    is_spare = first != second
    is_spare[order[minimum_spanning_tree(places).data.astype(np.int64) - 1]] = False
    chosen = rng.permutation(np.flatnonzero(is_spare))[: max(round(share * len(pairs)), 1)]
    return np.isin(pair_of_edge, chosen), len(chosen) / len(pairs)
