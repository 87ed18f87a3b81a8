"""What a picture shows of a hierarchy: its direct edges, its main nodes and its top subtrees."""

from typing import NamedTuple

import numpy as np

from embedgraph.graph.adjacency import Adjacency, pair_keys
from embedgraph.graph.hierarchy import Closure

# A subtree with more than LARGEST_SHARE of all nodes is split into its children's subtrees,
# provided that one of those has at least LEAST_SHARE of all nodes.
LARGEST_SHARE = 1 / 3
LEAST_SHARE = 1 / 50


class Tree(NamedTuple):
    """A hierarchy reduced to a tree or forest by keeping only each node's deepest parent."""

    parents: np.ndarray  # A root is its own parent.
    sizes: np.ndarray  # The number of nodes in each node's subtree, itself included.


def direct_edges(graph: Adjacency, closed: Closure) -> np.ndarray:
    """Return the transitive reduction: the edges that are not implied by a longer path.

    Of each node's edges, the one to its deepest parent comes first.
    """
    known = np.sort(pair_keys(closed.ancestors.edges()))
    edges = graph.edges()
    edges = edges[np.lexsort((-closed.depths[edges[:, 1]], edges[:, 0]))]
    direct = []
    # The edge to a node's deepest remaining target is direct, and implies the edges to that
    # target's ancestors.
    while len(edges):
        is_first = np.r_[True, edges[1:, 0] != edges[:-1, 0]]
        direct.append(edges[is_first])
        through = pair_keys(np.column_stack([direct[-1][is_first.cumsum() - 1, 1], edges[:, 1]]))
        is_implied = known.take(np.searchsorted(known, through), mode="clip") == through
        edges = edges[~is_first & ~is_implied]
    return np.vstack(direct)


def main_tree(direct: np.ndarray, depths: np.ndarray) -> Tree:
    """Build the tree in which each node's parent is the target of its first direct edge."""
    parents = np.arange(len(depths))
    children, first = np.unique(direct[:, 0], return_index=True)
    parents[children] = direct[first, 1]
    sizes = np.ones(len(depths), np.int64)
    order = np.argsort(depths)
    for level in np.split(order, np.bincount(depths).cumsum()[:-1])[:0:-1]:
        np.add.at(sizes, parents[level], sizes[level])
    return Tree(parents, sizes)


def largest_children(tree: Tree) -> np.ndarray:
    """Return the size of the largest subtree among each node's children, or 0 for a leaf."""
    children = np.flatnonzero(tree.parents != np.arange(len(tree.parents)))
    largest = np.zeros_like(tree.sizes)
    np.maximum.at(largest, tree.parents[children], tree.sizes[children])
    return largest


def prominence(tree: Tree) -> np.ndarray:
    """Score each node for how much it deserves a name in the picture.

    A node with a large subtree scores high, unless most of that subtree lies under one child.
    """
    is_root = tree.parents == np.arange(len(tree.parents))
    return np.where(
        is_root, tree.sizes, np.sqrt(tree.sizes * (tree.sizes - largest_children(tree)))
    )


def top_subtrees(tree: Tree, most: int) -> tuple[np.ndarray, np.ndarray]:
    """Choose up to `most` large, disjoint subtrees.

    Return their roots, and for each node the index of its subtree, or -1 if it is in none.
    """
    count = len(tree.parents)
    nodes = np.arange(count)
    is_parted = tree.sizes > LARGEST_SHARE * count
    is_parted &= largest_children(tree) >= max(2, LEAST_SHARE * count)
    is_head = ~is_parted & (is_parted[tree.parents] | (tree.parents == nodes))
    heads = np.flatnonzero(is_head & (tree.sizes > 1))
    heads = heads[np.argsort(-tree.sizes[heads], kind="stable")[:most]]
    above = np.where(is_head, nodes, tree.parents)
    for _ in range(count.bit_length()):  # Each pass doubles the number of levels climbed.
        above = above[above]
    places = np.full(count, -1)
    places[heads] = np.arange(len(heads))
    return heads, places[above]
