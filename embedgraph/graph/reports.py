"""Telling the user what was found in a graph: its shape, its cycles and its reversed edges."""

import contextlib
import logging
from collections.abc import Iterator

import numpy as np

from embedgraph.compute.threads import Workers
from embedgraph.graph.adjacency import is_among, pair_keys
from embedgraph.graph.components import component_sizes
from embedgraph.graph.graph import Graph
from embedgraph.graph.hierarchy import Closure, CycleError
from embedgraph.graph.recognition import take_as_hierarchy

log = logging.getLogger(__name__)

MOST_NODES_SHOWN = 8
MOST_EDGES_SHOWN = 100


def report_shape(graph: Graph) -> None:
    """Log how many lines are repeats, and whether the graph is in several parts."""
    with Workers(2) as workers:
        for note in workers.map(lambda find: find(graph), [_repeats, _components]):
            if note:
                log.info(note)


def _repeats(graph: Graph) -> str | None:
    keys = pair_keys(graph.edges)
    keys.sort()
    repeats = np.count_nonzero(keys[1:] == keys[:-1])
    return f"{repeats} lines repeat an earlier edge." if repeats else None


def _components(graph: Graph) -> str | None:
    sizes = component_sizes(graph.edges, graph.node_count)
    if (count := np.count_nonzero(sizes)) == 1:
        return None
    note = f"The graph has {count} components; the largest has {sizes.max()} of {len(sizes)} nodes."
    if len(alone := np.flatnonzero(sizes == 1)):
        note += f" {len(alone)} nodes have no edge to another, such as {graph.shown(alone[0])}."
    return note


def shown_cycle(graph: Graph, cycle: CycleError) -> str:
    gap = " -> ..." if len(cycle.nodes) > MOST_NODES_SHOWN else ""
    return f"{graph.shown(*cycle.nodes[:MOST_NODES_SHOWN])}{gap} -> {graph.shown(cycle.nodes[0])}"


@contextlib.contextmanager
def naming_cycles(graph: Graph) -> Iterator[None]:
    """Turn a `CycleError`, which knows only node numbers, into an error that gives their names."""
    try:
        yield
    except CycleError as cycle:
        raise graph.error(
            f"the graph is no hierarchy, for it has a cycle: {shown_cycle(graph, cycle)}; "
            "remove one of those edges, or take the graph as it is"
        ) from None


def report_left_out(graph: Graph, left_out: np.ndarray) -> None:
    """Warn of each line that holds one of the edges which were left out of a hierarchy."""
    if len(left_out) and len(rows := np.flatnonzero(is_among(graph.edges, left_out))):
        shown = [graph.shown_edge(row) for row in rows[:MOST_EDGES_SHOWN]]
        if len(rows) > len(shown):
            shown.append(f"and {len(rows) - len(shown):,} more")
        heading = (
            f"left out {len(rows):,} of the edges, which run against the rest of the hierarchy:"
        )
        log.warning("\n  ".join([heading, *shown]))


def reported_closure(graph: Graph) -> Closure:
    """The transitive closure of a graph that the user says is a hierarchy, with what it changed."""
    with naming_cycles(graph):
        found = take_as_hierarchy(graph.directed_edges(), graph.node_count)
    report_left_out(graph, found.left_out)
    return found.closed.announced()
