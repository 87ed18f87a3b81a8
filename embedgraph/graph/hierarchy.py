"""Hierarchies: graphs without cycles whose edges go from a child to an ancestor."""

import logging
from typing import NamedTuple, Self

import numpy as np

from embedgraph.compute.jit import kernel
from embedgraph.compute.memory import require_memory
from embedgraph.errors import EmbedgraphError, Message
from embedgraph.graph.adjacency import Adjacency
from embedgraph.limits import MAX_CLOSURE_PAIRS

log = logging.getLogger(__name__)

BYTES_PER_PAIR = 32
STEPS_PER_CALL = 50_000_000
UNSEEN, OPEN = -1, -2


class CycleError(EmbedgraphError):
    def __init__(self, nodes: list[int]) -> None:
        super().__init__(nodes)
        self.nodes = nodes

    @property
    def message(self) -> Message:
        return Message(
            "the graph has a cycle: ", " -> ".join(map(str, [*self.nodes, self.nodes[0]]))
        )


class ClosureTooLargeError(EmbedgraphError):
    pass


class Closure(NamedTuple):
    ancestors: Adjacency  # Not sorted within a row.
    depths: np.ndarray  # The length of each node's longest path to a root.
    direct_pairs: int  # The edges that no longer path makes needless.
    added_pairs: int

    def announced(self) -> Self:
        log.info(f"The transitive closure adds {self.added_pairs} pairs.")
        return self


def depths(graph: Adjacency) -> np.ndarray:
    """The length of each node's longest path to a root. Raises `CycleError` if there is none."""
    depth = np.full(graph.node_count, UNSEEN, np.int64)
    path = np.empty(graph.node_count + 1, np.int64)
    if length := _walk(graph, depth, path, graph.starts.copy()):
        nodes = path[:length].tolist()
        raise CycleError(nodes[nodes.index(nodes[-1]) : -1])
    return depth


@kernel
def _walk(graph: Adjacency, depth: np.ndarray, path: np.ndarray, cursors: np.ndarray) -> int:
    """Depth-first search. Returns 0, or the length of a `path` whose last node is on it twice."""
    for first in range(len(depth)):
        length = int(depth[first] == UNSEEN)
        path[0] = first
        while length:
            node = path[length - 1]
            depth[node] = OPEN
            if cursors[node] == graph.starts[node + 1]:
                deepest = -1
                for at in range(graph.starts[node], graph.starts[node + 1]):
                    deepest = max(deepest, depth[graph.targets[at]])
                depth[node] = deepest + 1
                length = length - 1
                continue
            parent = path[length] = graph.targets[cursors[node]]
            cursors[node] += 1
            if depth[parent] == OPEN:
                return length + 1
            length += depth[parent] == UNSEEN
    return 0


def closure(graph: Adjacency, most_pairs: int = MAX_CLOSURE_PAIRS) -> Closure:
    """Every node's ancestors. Raises `CycleError` or `ClosureTooLargeError`."""
    depth = depths(graph)
    # Numbered by depth, a node comes after its ancestors, and its deepest parents come last.
    order = np.argsort(depth, kind="stable").astype(np.uint32)
    rank = np.argsort(order).astype(np.uint64)
    keys = np.sort(rank[graph.sources()] << np.uint64(32) | rank[graph.targets])
    parents = Adjacency(np.r_[0, np.cumsum(graph.degrees()[order])], keys.astype(np.uint32))
    found = Adjacency(np.zeros(graph.node_count + 1, np.int64), np.empty(0, np.uint32))
    marks = np.full(graph.node_count, -1, np.int64)
    done = 0
    direct = 0
    while done < graph.node_count:
        least = int(found.starts[done] + depth[order[done:]].sum())
        if least > most_pairs:
            raise ClosureTooLargeError(
                f"the transitive closure has at least {least:,} pairs, past the limit of "
                f"{most_pairs:,}; check that the graph is a hierarchy, or train without closing it"
            )
        if least + graph.node_count > len(found.targets):
            require_memory(BYTES_PER_PAIR * least, "the transitive closure", "train without it")
            room = min(2 * least, most_pairs) + graph.node_count
            found = Adjacency(found.starts, np.resize(found.targets, room))
        done, more = _inherit(parents, found, marks, done)
        direct += more
    counts = np.diff(found.starts)[rank]
    starts = np.r_[0, np.cumsum(counts)]
    places = np.repeat(found.starts[rank] - starts[:-1], counts) + np.arange(starts[-1])
    ancestors = Adjacency(starts, order[found.targets[places]])
    return Closure(ancestors, depth, direct, len(places) - len(graph.targets))


@kernel
def _inherit(
    parents: Adjacency, found: Adjacency, marks: np.ndarray, first: int
) -> tuple[int, int]:
    """List the ancestors of nodes from `first` on, while there is room and time.

    Returns the nodes done, and the direct parents met.
    """
    filled = found.starts[first]
    direct = 0
    steps = 0
    for node in range(first, len(marks)):
        if filled + len(marks) > len(found.targets) or steps > STEPS_PER_CALL:
            return node, direct
        for at in range(parents.starts[node + 1] - 1, parents.starts[node] - 1, -1):
            parent = parents.targets[at]
            if marks[parent] == node:
                continue
            found.targets[filled] = parent
            filled = filled + 1
            direct = direct + 1
            for place in range(found.starts[parent], found.starts[parent + 1]):
                ancestor = found.targets[filled] = found.targets[place]
                filled += marks[ancestor] != node
                marks[ancestor] = node
                steps += 1
        found.starts[node + 1] = filled
    return len(marks), direct
