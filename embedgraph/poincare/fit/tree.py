"""The spanning tree that the frames follow, numbered depth first under a virtual root, 0."""

from typing import NamedTuple

import numpy as np

from embedgraph.compute.jit import kernel
from embedgraph.graph.adjacency import Adjacency, adjacency
from embedgraph.graph.hierarchy import Closure


class Tree(NamedTuple):
    numbers: np.ndarray  # Of the graph's nodes. Everything below goes by these.
    parents: np.ndarray
    children: Adjacency
    sizes: np.ndarray  # Of each subtree.
    depths: np.ndarray
    heights: np.ndarray  # Levels below each node.


def spanning_tree(closed: Closure) -> Tree:
    """A node's parent is its deepest ancestor."""
    graph, count = closed.ancestors, closed.ancestors.node_count
    parents, has_parent = np.full(count + 1, count), np.flatnonzero(graph.degrees())
    keys = closed.depths[graph.targets] << 32 | graph.targets
    parents[has_parent] = np.maximum.reduceat(keys, graph.starts[has_parent]) & 0xFFFFFFFF
    sizes, heights, numbers = (
        np.ones(count + 1, np.int64),
        np.zeros(count + 1, np.int64),
        np.zeros(count + 1, np.int64),
    )
    _number(
        np.argsort(closed.depths, kind="stable"),
        parents,
        sizes,
        heights,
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
        heights[order],
    )


@kernel
def _number(
    top_down: np.ndarray,
    parents: np.ndarray,
    sizes: np.ndarray,
    heights: np.ndarray,
    numbers: np.ndarray,
    used: np.ndarray,
) -> None:
    for place in range(len(top_down) - 1, -1, -1):
        node = top_down[place]
        sizes[parents[node]] += sizes[node]
        heights[parents[node]] = max(heights[parents[node]], heights[node] + 1)
    for node in top_down:
        numbers[node] = numbers[parents[node]] + used[parents[node]]
        used[parents[node]] += sizes[node]
