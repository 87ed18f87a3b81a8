"""Choosing between the hierarchy fit and SGD, and the edges to train on."""

from dataclasses import dataclass

import numpy as np

from embedgraph.errors import Message, Part, Setting
from embedgraph.graph.graph import Graph
from embedgraph.graph.hierarchy import CycleError
from embedgraph.graph.recognition import (
    Hierarchy,
    as_hierarchy,
    as_parent_first,
    roots_and_leaves,
    take_as_hierarchy,
)
from embedgraph.graph.reports import naming_cycles, shown_cycle
from embedgraph.poincare.settings import PoincareSettings


@dataclass(frozen=True)
class Choice:
    method: str  # hierarchy or sgd.
    reason: Message
    hierarchy: Hierarchy | None = None  # If the graph was found to be one.
    both_ways: bool = False  # Whether SGD takes each edge in both directions.


def choose(graph: Graph, edges: np.ndarray, settings: PoincareSettings) -> Choice:
    """Decide how to train on `edges`, which are the graph's without self-loops."""
    reason = settings.reason_for_sgd()
    if reason and settings.is_undirected:
        return Choice("sgd", reason, both_ways=True)
    is_declared = graph.is_hierarchy
    if not is_declared and as_parent_first(edges, graph.node_count, graph.name):
        if not settings.child_first:
            raise graph.error(*_parent_first_problem(graph, edges))
        is_declared = True
    if settings.asks_for_fit or settings.closure:
        with naming_cycles(graph):
            hierarchy = take_as_hierarchy(edges, graph.node_count)
        return Choice("sgd" if reason else "hierarchy", reason or Message("as asked"), hierarchy)
    if reason and not settings.is_scheduled:  # As in the original, the edges are taken as they are.
        return Choice("sgd", reason)
    return _choose_by_shape(graph, edges, settings, is_declared)


def _choose_by_shape(
    graph: Graph, edges: np.ndarray, settings: PoincareSettings, is_declared: bool
) -> Choice:
    """`is_declared` says that the input, or the user, calls the graph a hierarchy."""
    reason = settings.reason_for_sgd()
    hierarchy: Hierarchy | None
    try:
        if is_declared:
            hierarchy = take_as_hierarchy(edges, graph.node_count)
        else:
            hierarchy = as_hierarchy(edges, graph.node_count, graph.name)
    except CycleError as cycle:
        return Choice(
            "sgd", reason or Message(f"the graph has a cycle: {shown_cycle(graph, cycle)}")
        )
    if hierarchy is None:
        # Without a cycle or a hierarchy, the direction shows only the order of the listing.
        is_network = settings.directed is None
        shape = "the graph is no hierarchy" + (", so its edges go both ways" if is_network else "")
        reasons = (*reason.parts, "; ", shape) if reason else (shape,)
        return Choice("sgd", Message(*reasons), both_ways=is_network)
    if reason is None:
        return Choice("hierarchy", Message("the graph is a hierarchy"), hierarchy)
    if settings.tuned:
        hint = "; without it, this graph would get the hierarchy fit, which scores higher"
        reason = Message(*reason.parts, hint)
    return Choice("sgd", reason, hierarchy)


def _parent_first_problem(graph: Graph, edges: np.ndarray) -> tuple[Part, ...]:
    """The evidence that the edges go from parent to child, and a remedy for each reading."""
    roots, leaves = roots_and_leaves(edges, graph.node_count)
    evidence = f"read child first, the roots outnumber the leaves by {roots:,} to {leaves:,}"
    remedies: tuple[Part, ...]
    if graph.origin:
        child, parent = (column + 1 for column in graph.origin.end_columns)
        turned, as_listed = (
            Setting("columns", f"{a},{b}") for a, b in ((parent, child), (child, parent))
        )
        remedies = "give ", turned, " to read them so, ", as_listed
    else:
        remedies = (
            "swap the two columns or transpose the matrix; or give ",
            Setting("child_first", True),
        )
    return (
        f"the edges look parent first: {evidence}; ",
        *remedies,
        " if the child does come first, or ",
        Setting("directed", False),
        " if the graph is a network",
    )
