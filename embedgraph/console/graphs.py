"""Preparing a graph for a command, and telling the user what was found in it."""

import contextlib
import logging
from collections.abc import Iterator

import numpy as np

from embedgraph.errors import EmbedgraphError
from embedgraph.files.edges import EdgeList
from embedgraph.files.table import shorten
from embedgraph.graph.adjacency import Adjacency, both_ways, pair_keys
from embedgraph.graph.hierarchy import Closure, CycleError, closure

log = logging.getLogger(__name__)

MOST_NODES_SHOWN = 8


def edges_without_loops(path: str, listed: EdgeList) -> np.ndarray:
    """The edges in their order, and both ways if the file says so."""
    loops = listed.edges[:, 0] == listed.edges[:, 1]
    if loops.all():
        raise EmbedgraphError(f"{path}: every edge joins a node to itself; check the columns")
    edges = listed.edges
    if loops.any():
        example = shorten(listed.names[edges[loops.argmax(), 0]].as_py())
        log.warning(f"dropped {loops.sum()} self-loops, such as that of {example}.")
        edges = edges[~loops]
    return both_ways(edges) if listed.symmetric else edges


def report_repeats(listed: EdgeList) -> None:
    keys = np.sort(pair_keys(listed.edges))
    if repeats := np.count_nonzero(keys[1:] == keys[:-1]):
        log.info(f"{repeats} lines repeat an earlier edge.")


def cycle_in_names(cycle: CycleError, listed: EdgeList) -> str:
    shown = [shorten(listed.names[node].as_py()) for node in cycle.nodes[:MOST_NODES_SHOWN]]
    return " -> ".join([*shown, *["..."] * (len(cycle.nodes) > len(shown)), shown[0]])


@contextlib.contextmanager
def naming_cycles(path: str, listed: EdgeList) -> Iterator[None]:
    try:
        yield
    except CycleError as cycle:
        raise EmbedgraphError(
            f"{path}: is no hierarchy, for it has a cycle: {cycle_in_names(cycle, listed)}; "
            "remove one of those edges, or take the graph as it is"
        ) from None


def close(path: str, listed: EdgeList, graph: Adjacency) -> Closure:
    with naming_cycles(path, listed):
        closed = closure(graph)
    added = len(closed.ancestors.targets) - len(graph.targets)
    log.info(f"The transitive closure adds {added} pairs.")
    return closed
