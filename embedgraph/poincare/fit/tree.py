"""The spanning tree that the frames follow.

Its nodes are numbered depth first. Node 0 is a virtual root, the parent of all the real roots.
"""

from typing import NamedTuple

import numpy as np

from embedgraph.compute.jit import kernel
from embedgraph.graph.adjacency import Adjacency, adjacency
from embedgraph.graph.hierarchy import Closure


class Tree(NamedTuple):
    """A spanning tree. All arrays but `numbers` are indexed by the tree's own numbering."""

    numbers: np.ndarray  # The number in the tree of each node of the graph.
    parents: np.ndarray
    children: Adjacency
    sizes: np.ndarray  # The number of nodes in each subtree, including its root.
    depths: np.ndarray
    levels_below: np.ndarray  # The length of the longest path from each node down to a leaf.


def spanning_tree(closed: Closure) -> Tree:
    """Build the tree in which each node's parent is its deepest ancestor."""
    graph = closed.ancestors
    count = closed.ancestors.node_count
    parents = np.full(count + 1, count)
    has_parent = np.flatnonzero(graph.degrees())
    keys = closed.depths[graph.targets] << 32 | graph.targets
    parents[has_parent] = np.maximum.reduceat(keys, graph.starts[has_parent]) & 0xFFFFFFFF
    sizes = np.ones(count + 1, np.int64)
    levels_below = np.zeros(count + 1, np.int64)
    numbers = np.zeros(count + 1, np.int64)
    _number_depth_first(
        np.argsort(closed.depths, kind="stable"),
        parents,
        sizes,
        levels_below,
        numbers,
        np.ones_like(numbers),
    )
    order = np.argsort(numbers)
    renumbered = numbers[parents[order]].astype(np.uint32)
    children = adjacency(
        np.column_stack([renumbered, np.arange(count + 1, dtype=np.uint32)])[1:], count + 1
    )
    return Tree(
        numbers[:-1].astype(np.uint32),
        renumbered,
        children,
        sizes[order],
        np.r_[closed.depths + 1, 0][order],
        levels_below[order],
    )


@kernel
def _number_depth_first(
    top_down: np.ndarray,
    parents: np.ndarray,
    sizes: np.ndarray,
    levels_below: np.ndarray,
    numbers: np.ndarray,
    used: np.ndarray,
) -> None:
    """Write each node's subtree size, levels below it, and depth-first number.

    `top_down` lists the real nodes, parents first. The other arrays have an entry for each node,
    and a last one for the virtual root. `sizes` and the scratch array `used` must start as ones,
    and `levels_below` and `numbers` as zeros.
    """
    for place in range(len(top_down) - 1, -1, -1):
        node = top_down[place]
        sizes[parents[node]] += sizes[node]
        levels_below[parents[node]] = max(levels_below[parents[node]], levels_below[node] + 1)
    for node in top_down:
        numbers[node] = numbers[parents[node]] + used[parents[node]]
        used[parents[node]] += sizes[node]
