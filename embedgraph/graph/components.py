"""Connected components, whichever way the edges point."""

import numpy as np

from embedgraph.compute.jit import inline, kernel

EDGES_PER_CALL = 2**21


def component_sizes(edges: np.ndarray, count: int) -> np.ndarray:
    """The size of each component at its lowest node, and 0 at every other node."""
    parents = np.arange(count, dtype=np.uint32)
    for start in range(0, len(edges), EDGES_PER_CALL):
        _join(edges[start : start + EDGES_PER_CALL], parents)
    while not np.array_equal(roots := parents[parents], parents):
        parents = roots
    return np.bincount(roots, minlength=count)


@inline
def _root(parents: np.ndarray, node: int) -> int:
    """The lowest node of a node's set. The path to it is halved on the way."""
    while parents[node] != node:
        parents[node] = parents[parents[node]]
        node = parents[node]
    return node


@kernel
def _join(edges: np.ndarray, parents: np.ndarray) -> None:
    """Merge the sets of each edge's two ends, in a union-find forest of `parents`."""
    for edge in range(len(edges)):
        if parents[edges[edge, 0]] != parents[edges[edge, 1]]:
            first, second = _root(parents, edges[edge, 0]), _root(parents, edges[edge, 1])
            parents[max(first, second)] = min(first, second)
