"""Preparing a graph for a command, and telling the user what was found in it."""

import contextlib
import logging
from collections.abc import Iterator

import numpy as np

from embedgraph.compute.threads import Workers
from embedgraph.errors import EmbedgraphError
from embedgraph.files.edges import EdgeList
from embedgraph.files.table import shorten
from embedgraph.graph.adjacency import both_ways, pair_keys
from embedgraph.graph.components import component_sizes
from embedgraph.graph.hierarchy import Closure, CycleError
from embedgraph.graph.recognition import take_as_hierarchy
from embedgraph.graph.reversals import warn_of_reversals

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


def report_shape(listed: EdgeList) -> None:
    """Report repeated lines, and a graph that is in several parts."""
    with Workers(2) as workers:
        for note in workers.map(lambda find: find(listed), [_repeats, _components]):
            if note:
                log.info(note)


def _repeats(listed: EdgeList) -> str | None:
    keys = pair_keys(listed.edges)
    keys.sort()
    repeats = np.count_nonzero(keys[1:] == keys[:-1])
    return f"{repeats} lines repeat an earlier edge." if repeats else None


def _components(listed: EdgeList) -> str | None:
    sizes = component_sizes(listed.edges, len(listed.names))
    if (count := np.count_nonzero(sizes)) == 1:
        return None
    note = f"The graph has {count} components; the largest has {sizes.max()} of {len(sizes)} nodes."
    if len(alone := np.flatnonzero(sizes == 1)):
        example = shorten(listed.names[alone[0]].as_py())
        note += f" {len(alone)} nodes are seen only in self-loops, such as {example}."
    return note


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


def report_left_out(path: str, listed: EdgeList, left_out: np.ndarray) -> None:
    """Name the lines that hold the edges which were left out of a hierarchy."""

    def describe(row: int) -> str:
        place = path if listed.lines is None else f"{path}:{listed.lines[row]}"
        return f"{place}: " + " -> ".join(shorten(listed.name(end)) for end in listed.edges[row])

    warn_of_reversals(listed.edges, left_out, describe)


def close(path: str, listed: EdgeList, edges: np.ndarray) -> Closure:
    """The transitive closure of a file's `edges`, which hold no self-loop."""
    with naming_cycles(path, listed):
        found = take_as_hierarchy(edges, len(listed.names))
    report_left_out(path, listed, found.left_out)
    return found.closed.announced()
