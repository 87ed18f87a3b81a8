"""The one test of whether a graph is a hierarchy, and of which way its edges point.

Having no cycle is not enough, because any network has none when each edge is listed from the lower
id to the higher. A hierarchy also narrows upwards: it has far more leaves than roots, and a node's
ancestors lie along a few paths. Edges hold no self-loop.
"""

import contextlib
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.sparse.csgraph import breadth_first_order

from embedgraph.graph.adjacency import Adjacency, adjacency, is_among
from embedgraph.graph.components import component_sizes
from embedgraph.graph.hierarchy import Closure, ClosureTooLargeError, CycleError, closure, depths
from embedgraph.graph.reversals import reversed_edges
from embedgraph.graph.sparse import as_matrix
from embedgraph.limits import MAX_CLOSURE_PAIRS

# The figures in brackets are those of the Gene Ontology's processes, with all their relations.
MOST_MEAN_PARENTS = 4  # (2.1)
MOST_WIDTH = 4  # A node's ancestors for each level above it, on average. (2.7)
MOST_MEAN_ANCESTORS = 128  # (22)
MOST_EXTRA_PARENTS_PER_LEAF = 8  # (2.5)
NEARLY_A_TREE = 1.25  # Parents for each child.
SPARE_PAIRS_OF_A_TREE = 2**25  # Enough for a chain of 8,000 nodes.
TINY = 20  # A graph with no more nodes is too small to show its kind,
TINY_SLACK = 3  # so it may have this many roots and parents beyond those allowed.
LEAST_EXCESS_OF_ROOTS = 3  # With fewer roots beyond the leaves, the direction is not plain.
SAMPLED_NODES = 100
SAMPLED_EDGES = 1000

NameOf = Callable[[int], str]


class Hierarchy(NamedTuple):
    graph: Adjacency  # Without the edges that were left out.
    closed: Closure
    left_out: np.ndarray  # The distinct edges that the rest show to be reversed.


def take_as_hierarchy(edges: np.ndarray, node_count: int) -> Hierarchy:
    """Close a graph that the user says is a hierarchy, leaving out a few reversed edges.

    Raises `CycleError` if the cycles are many, and `ClosureTooLargeError`.
    """
    graph, left_out = _without_reversals(edges, node_count)
    return Hierarchy(graph, closure(graph), left_out)


def as_hierarchy(
    edges: np.ndarray, node_count: int, name_of: NameOf, most_pairs: int = MAX_CLOSURE_PAIRS
) -> Hierarchy | None:
    """The hierarchy that the edges plainly form, child first, or None if they form none.

    Raises `CycleError` if the cycles are many.
    """
    most_parents = NEARLY_A_TREE if _ascends(edges, name_of) else MOST_MEAN_PARENTS
    return _recognise(edges, node_count, most_parents, most_pairs)


def as_parent_first(edges: np.ndarray, node_count: int, name_of: NameOf) -> Hierarchy | None:
    """The hierarchy that the edges plainly form once each is turned round, or None."""
    roots, leaves = roots_and_leaves(edges, node_count)
    if roots < leaves + LEAST_EXCESS_OF_ROOTS:
        return None
    # A network that grew node by node looks parent first when it is listed from old to new.
    most_parents = 1 if _ascends(edges, name_of) else MOST_MEAN_PARENTS
    with contextlib.suppress(CycleError):
        return _recognise(edges[:, ::-1], node_count, most_parents, MAX_CLOSURE_PAIRS)
    return None


def roots_and_leaves(edges: np.ndarray, node_count: int) -> tuple[int, int]:
    """The number of nodes that are only targets, and of those that are only sources."""
    is_source, is_target = (np.bincount(ends, minlength=node_count) > 0 for ends in edges.T)
    return int((is_target & ~is_source).sum()), int((is_source & ~is_target).sum())


def _ascends(edges: np.ndarray, name_of: NameOf) -> bool:
    """Whether sampled edges all go from a lower id to a higher, which may be their only order."""
    if len(edges) <= TINY:
        return False
    for edge in edges[:: 1 + len(edges) // SAMPLED_EDGES].tolist():
        source, target = map(name_of, edge)
        are_ids = source[-1:].isdigit() and target[-1:].isdigit()
        if not are_ids or (len(source), source) >= (len(target), target):
            return False
    return True


def _without_reversals(edges: np.ndarray, node_count: int) -> tuple[Adjacency, np.ndarray]:
    graph = adjacency(edges, node_count)
    if len(left_out := reversed_edges(edges, graph)):
        graph = adjacency(edges[~is_among(edges, left_out)], node_count)
    return graph, left_out


def _recognise(
    edges: np.ndarray, node_count: int, most_parents: float, most_pairs: int
) -> Hierarchy | None:
    """The hierarchy that the edges form, or None.

    `most_parents` bounds the edges from a child, on average, unless they list the closure. The
    tests that need no closure come first, so that a network's is not built.
    """
    graph, left_out = _without_reversals(edges, node_count)
    kept = graph.edges()
    listed = len(kept)
    children = int(np.count_nonzero(graph.degrees()))
    # Any component has a root and a leaf, so only those beyond the first say something.
    components = int(np.count_nonzero(component_sizes(kept, node_count) > 1))
    extra_roots, extra_leaves = (ends - components for ends in roots_and_leaves(kept, node_count))
    slack = TINY_SLACK if node_count <= TINY else 0
    if extra_roots > slack + extra_leaves / 4:
        return None
    # Grids and rings have many edges beyond a tree's, but hardly a leaf.
    most_direct = children + slack + MOST_EXTRA_PARENTS_PER_LEAF * extra_leaves
    could_be_direct = listed + len(left_out) <= most_direct and listed <= most_parents * children

    affordable = 5 * listed  # A list of the closure holds at least a quarter of it.
    if could_be_direct:
        spare = SPARE_PAIRS_OF_A_TREE if listed <= NEARLY_A_TREE * children else 0
        affordable = max(affordable, MOST_MEAN_ANCESTORS * children + spare)
    if not _is_narrow(graph, min(affordable, most_pairs)):
        return None
    try:  # The sample may have fallen short of the true size.
        closed = closure(graph, min(2 * affordable, most_pairs))
    except ClosureTooLargeError:
        return None

    parents = closed.direct_pairs / children
    share_listed = listed / len(closed.ancestors.targets)
    is_direct = could_be_direct and listed <= 1.5 * closed.direct_pairs
    is_closed = share_listed >= (0.25 if parents <= min(most_parents, 2) else 0.75)
    # Where many nodes have several parents and there are many roots, the graph is of two kinds of
    # node, such as users and items.
    has_few_roots = parents <= NEARLY_A_TREE or extra_roots <= 3 + 0.05 * children
    has_few_parents = closed.direct_pairs <= min(most_direct, MOST_MEAN_PARENTS * children)
    if (is_direct or is_closed) and has_few_roots and has_few_parents:
        return Hierarchy(graph, closed, left_out)
    return None


def _is_narrow(graph: Adjacency, most_pairs: int) -> bool:
    """Whether a sample of nodes shows few ancestors on each level, and at most so many in all."""
    depth = depths(graph)
    children = np.argsort(depth, kind="stable")[np.count_nonzero(depth == 0) :]
    step = -(-len(children) // SAMPLED_NODES)
    sample = children[step // 2 :: step]
    allowed = min(MOST_WIDTH * depth[sample].sum(), most_pairs * len(sample) / len(children))
    matrix = as_matrix(graph).astype(np.float64)  # SciPy would convert any other for each search.
    for node in sample:
        allowed -= len(breadth_first_order(matrix, node, return_predecessors=False)) - 1
        if allowed < 0:
            return False
    return True
