"""Finding the few edges of a hierarchy that were written the wrong way round.

Two kinds of evidence tell which of some conflicting edges is wrong. In a graph that lists its
transitive closure, an ancestor has more descendants and fewer ancestors than any node below it. In
a graph of direct edges, a right edge leads towards a root.
"""

import contextlib
from collections import defaultdict
from typing import Any

import numpy as np
from scipy.sparse import csgraph

from embedgraph.graph.adjacency import Adjacency, adjacency, is_among, pair_keys
from embedgraph.graph.hierarchy import CycleError, depths
from embedgraph.graph.sparse import as_matrix

SAMPLED_PATHS = 4096
LEAST_TRANSITIVITY = 0.5  # A graph with more is taken to list its closure.
LEAST_UNLISTED_PAIRS = 3  # An edge that closes no cycle is left alone if it implies fewer.
MOST_TANGLED = 32  # Doubtful edges for each one that may be wrong. A network has many more.
SEARCH_STEPS = 200_000  # The search for cycles may take this many, and a few more in a large graph.


def reversed_edges(edges: np.ndarray, graph: Adjacency) -> np.ndarray:
    """The distinct edges to leave out of a hierarchy, so that the rest agree and have no cycle.

    `graph` is the adjacency of `edges`, which hold no self-loop. Raises `CycleError` if more than
    a few edges would have to go.
    """
    count = graph.node_count
    most = min(len(graph.targets) // 8, 5 + len(graph.targets) // 50)
    heights = np.bincount(graph.targets, minlength=count) - graph.degrees()
    pairs = graph.edges()
    rises = heights[pairs[:, 1]] > heights[pairs[:, 0]]
    rising = Adjacency(np.r_[0, rises.cumsum()][graph.starts], graph.targets[rises])
    transitivity = _transitivity(rising)
    is_closed = transitivity >= LEAST_TRANSITIVITY
    wrong = pairs[:0]
    if is_closed and 0 < np.count_nonzero(~rises) <= 4 * most:
        wrong = _against_the_closure(pairs[~rises], rising, transitivity)
    if 0 < len(wrong) <= most:
        edges = edges[~is_among(edges, wrong)]
        graph = adjacency(edges, count)
    else:
        wrong = pairs[:0]
    try:
        depths(graph)
    except CycleError:
        with contextlib.suppress(_TooManyCyclesError):
            more = _cycle_closers(edges, graph, heights if is_closed else None, most - len(wrong))
            return np.vstack([wrong, more])
        raise
    return wrong


class _TooManyCyclesError(Exception):
    pass


def _transitivity(graph: Adjacency) -> float:
    """The share of a sample of paths a -> b -> c for which a -> c is an edge too."""
    degrees = graph.degrees()
    firsts = np.flatnonzero(degrees[graph.targets])
    if not len(firsts):
        return 0.0
    rng = np.random.default_rng(0)
    firsts = rng.choice(firsts, SAMPLED_PATHS)
    middles = graph.targets[firsts]
    sources = np.searchsorted(graph.starts, firsts, "right") - 1
    targets = graph.targets[graph.starts[middles] + rng.integers(degrees[middles])]
    return float(as_matrix(graph)[sources, targets].mean())


def _against_the_closure(
    suspects: np.ndarray, others: Adjacency, transitivity: float
) -> np.ndarray:
    """The suspects that imply pairs which `others` lacks, while their reverses imply none.

    Such an edge need not close a cycle. Left in, it would hang a whole subtree under a leaf.
    """
    upward = as_matrix(others)
    downward = upward.T.tocsr()
    sources, targets = suspects.T.astype(np.int64)
    ancestors = np.diff(upward.indptr)
    descendants = np.diff(downward.indptr)
    # Either direction implies the pairs with the ancestors and descendants that both ends have.
    shared = _shared(upward, sources, targets) + _shared(downward, targets, sources)
    has_reverse = np.asarray(upward[targets, sources]).ravel()
    unlisted = ancestors[targets] + descendants[sources] - shared - 2 * has_reverse
    unlisted_if_turned = ancestors[sources] + descendants[targets] - shared
    # A closure with gaps, such as a training split, lacks some pairs by chance.
    by_chance = 4 * (1 - transitivity)
    is_wrong = unlisted >= LEAST_UNLISTED_PAIRS + by_chance * (unlisted + shared)
    is_wrong &= unlisted_if_turned <= by_chance * (unlisted_if_turned + shared)
    # An edge whose ends share nothing joins two hierarchies, and may well be right.
    is_wrong &= (shared > 0) | (ancestors[targets] + descendants[targets] == 0)
    return suspects[is_wrong]


def _shared(matrix: Any, short: np.ndarray, long: np.ndarray) -> np.ndarray:
    """How many columns each pair of rows has in common. Only the rows `short` are read whole."""
    entries = matrix[short].tocoo()
    if not entries.nnz:
        return np.zeros(len(short))
    found = np.asarray(matrix[long[entries.row], entries.col]).ravel()
    return np.bincount(entries.row, found, len(short))


def _cycle_closers(
    edges: np.ndarray, graph: Adjacency, heights: np.ndarray | None, most: int
) -> np.ndarray:
    """At most `most` edges without which there is no cycle. Each of them closes one.

    A graph that lists its closure has `heights`, and the edges that lead up by them are right. In
    any other, an edge is right if its source needs it to reach a root.
    """
    matrix = as_matrix(graph)
    _, components = csgraph.connected_components(matrix, connection="strong")
    is_on_cycle = components[edges[:, 0]] == components[edges[:, 1]]
    places = np.flatnonzero(is_on_cycle)
    places = np.sort(places[np.unique(pair_keys(edges[places]), return_index=True)[1]])
    tangled = edges[places]
    sources, targets = tangled.T
    if heights is not None:
        trust = heights[targets] - heights[sources]
        is_right = trust > 0
    else:
        if len(tangled) > MOST_TANGLED * most:
            raise _TooManyCyclesError
        exits = edges[~is_on_cycle, 0]
        is_top = np.bincount(components[exits], minlength=components.max() + 1) == 0
        # Edges that were added later are most likely at the end of the list.
        is_appended = places >= len(edges) - len(np.unique(components[sources]))
        steps = _steps_to_a_root(matrix, components, is_top, tangled, is_appended)
        is_right = (steps[targets] < steps[sources]) & ~np.isin(sources, exits)
        # Of the others, a right edge tends to lead to a node with more children, nearer a root.
        children = np.bincount(graph.targets, minlength=graph.node_count)
        trust = (
            np.log(children[targets] / children[sources]) + (steps[sources] - steps[targets]) / 2
        )
    suspects = tangled[~is_right][np.argsort(-trust[~is_right], kind="stable")]
    if len(suspects) > MOST_TANGLED * most:
        raise _TooManyCyclesError
    kept = adjacency(tangled[is_right], graph.node_count)
    return _not_restorable(suspects, kept, most, SEARCH_STEPS + len(edges) // 8)


def _steps_to_a_root(
    matrix: Any,
    components: np.ndarray,
    is_top: np.ndarray,
    tangled: np.ndarray,
    is_appended: np.ndarray,
) -> np.ndarray:
    """The length of each node's shortest path to a root.

    `is_top` flags the strong components that no edge leaves. Each has one root. Where a cycle runs
    through it, any of the cycle's nodes would make a sound root, so it is the source of the edge
    that `is_appended`, or else of the edge that falls most steeply from a large subtree to a small.
    """
    downward = matrix.T.tocsr()
    tops = np.flatnonzero(is_top[components])
    _, _, nearest_top = csgraph.dijkstra(
        downward, indices=tops, min_only=True, return_predecessors=True
    )
    subtrees = np.bincount(nearest_top, minlength=len(components))
    sources, targets = tangled.T
    falls = subtrees[sources] / np.maximum(subtrees[targets], 1)
    candidates = np.r_[sources[np.lexsort((falls, is_appended))[::-1]], tops]
    candidates = candidates[is_top[components[candidates]]]
    roots = candidates[np.unique(components[candidates], return_index=True)[1]]
    return csgraph.dijkstra(downward, indices=roots, min_only=True)


def _not_restorable(suspects: np.ndarray, kept: Adjacency, most: int, steps: int) -> np.ndarray:
    """Add each suspect in turn to `kept` unless it closes a cycle, and return those that do."""
    restored: dict[int, list[int]] = defaultdict(list)
    wrong = []
    for source, target in map(np.ndarray.tolist, suspects):
        seen = {target}
        waiting = [target]
        while waiting and source not in seen:
            node = waiting.pop()
            above = kept.targets[kept.starts[node] : kept.starts[node + 1]].tolist()
            unseen = {*above, *restored[node]} - seen
            waiting += unseen
            seen |= unseen
            steps -= 1 + len(above) // 32
        if source in seen:
            wrong.append((source, target))
        else:
            restored[source].append(target)
        if len(wrong) > most or steps < 0:
            raise _TooManyCyclesError
    return np.array(wrong, np.uint32)
