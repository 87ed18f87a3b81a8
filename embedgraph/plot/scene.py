"""What a picture shows, apart from how it is drawn."""

import contextlib
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from embedgraph.graph.adjacency import adjacency
from embedgraph.graph.hierarchy import CycleError
from embedgraph.graph.recognition import NameOf, as_hierarchy, as_parent_first
from embedgraph.plot.subtrees import Tree, direct_edges, main_tree, prominence, top_subtrees

MOST_GROUPS = 20
MOST_SUBTREES = 10


@dataclass(frozen=True)
class Structure:
    """The edges to draw, and the measures of each node that decide its size and its naming."""

    edges: np.ndarray  # A hierarchy's direct edges, child first, or each pair of a network once.
    sizes: np.ndarray  # The number of nodes in each node's subtree. In a network, all are 1.
    prominence: np.ndarray  # Nodes with higher values are named first.
    tree: Tree | None  # Covers the whole hierarchy, even if the other fields cover a sample.


@dataclass(frozen=True)
class Colouring:
    groups: np.ndarray  # Each node's index in the legend, or -1 if it is in no group.
    legend: list[tuple[str, int]]  # Each group's name and size.
    rest: str = ""  # What the legend calls the nodes of no group.


@dataclass(frozen=True, kw_only=True)
class Scene:
    places: np.ndarray  # Each node's position, as a complex number.
    kind: str  # disc, plane or t-SNE.
    name_of: Callable[[int], str]
    named: np.ndarray  # The nodes to name while there is room, the most important first.
    colouring: Colouring
    structure: Structure | None
    title: str
    caption: str

    @property
    def on_disc(self) -> bool:
        return self.kind == "disc"


def structure_of(edges: np.ndarray, count: int, name_of: NameOf = lambda node: "") -> Structure:
    """`edges` has no self-loops. A hierarchy may be listed child first or parent first."""
    with contextlib.suppress(CycleError):
        if found := as_parent_first(edges, count, name_of) or as_hierarchy(edges, count, name_of):
            direct = direct_edges(found.graph, found.closed)
            tree = main_tree(direct, found.closed.depths)
            return Structure(direct, tree.sizes, prominence(tree), tree)
    pairs = adjacency(np.sort(edges, axis=1), count).edges()
    degrees = np.bincount(pairs.ravel(), minlength=count)
    return Structure(pairs, np.ones(count), degrees, None)


def part_of(structure: Structure, nodes: np.ndarray) -> Structure:
    """Restrict a structure to `nodes` and the edges among them, renumbering the nodes from 0."""
    numbers = np.full(len(structure.sizes), -1)
    numbers[nodes] = np.arange(len(nodes))
    edges = numbers[structure.edges]
    kept = edges[(edges >= 0).all(axis=1)]
    return Structure(kept, structure.sizes[nodes], structure.prominence[nodes], structure.tree)


def by_subtrees(tree: Tree, name_of: Callable[[int], str]) -> Colouring:
    """Colour the nodes by the large subtree that each belongs to."""
    heads, groups = top_subtrees(tree, MOST_SUBTREES)
    return Colouring(groups, [(name_of(head), tree.sizes[head]) for head in heads])


def by_labels(memberships: np.ndarray, count: int, name_of: Callable[[int], str]) -> Colouring:
    """Colour the nodes by the MOST_GROUPS commonest labels.

    A node with several of those labels gets the colour of the rarest.
    """
    nodes, labels = np.unique(memberships, axis=0).T
    sizes = np.bincount(labels)
    shown = np.argsort(-sizes, kind="stable")[: min(MOST_GROUPS, np.count_nonzero(sizes))]
    places = np.full(len(sizes), -1)
    places[shown] = np.arange(len(shown))
    groups = np.full(count, -1)
    np.maximum.at(groups, nodes, places[labels])
    others = np.count_nonzero(sizes) - len(shown)
    rest = [f"{others:,} more"] * bool(others) + ["no label"] * (len(np.unique(nodes)) < count)
    legend = [(name_of(label), sizes[label]) for label in shown]
    return Colouring(groups, legend, ", or ".join(rest))
