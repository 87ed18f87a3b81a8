"""Choosing between the hierarchy fit and SGD, and setting up the one chosen."""

import logging
from dataclasses import dataclass, field

import numpy as np

from embedgraph.errors import EmbedgraphError
from embedgraph.graph.adjacency import both_ways, is_among
from embedgraph.graph.hierarchy import Closure, CycleError
from embedgraph.graph.recognition import (
    Hierarchy,
    NameOf,
    as_hierarchy,
    as_parent_first,
    roots_and_leaves,
    take_as_hierarchy,
)
from embedgraph.graph.start import Start
from embedgraph.poincare.fit.driver import HierarchyFit
from embedgraph.poincare.settings import Request, tuning_free_schedule
from embedgraph.poincare.sgd import SgdTrainer

log = logging.getLogger(__name__)

Trainer = HierarchyFit | SgdTrainer


class ParentFirstError(EmbedgraphError):
    """The edges plainly go from parent to child. The command gives a remedy of its own."""

    def __init__(self, evidence: str) -> None:
        super().__init__(evidence)
        self.evidence = evidence

    def __str__(self) -> str:
        return (
            f"the edges look parent first: {self.evidence}; swap the two columns or transpose the "
            "matrix, or set child_first=True if the child does come first"
        )


@dataclass(frozen=True)
class Choice:
    method: str  # hierarchy or sgd.
    reason: str
    closed: Closure | None = None  # The pairs to train on, in place of the edges.
    left_out: np.ndarray = field(default_factory=lambda: np.empty((0, 2), np.uint32))
    both_ways: bool = False
    cycle: CycleError | None = None  # One of the many that rule out the hierarchy fit.


def choose(
    edges: np.ndarray, node_count: int, request: Request, name_of: NameOf, is_declared: bool = False
) -> Choice:
    """Decide how to train on `edges`, which hold no self-loop.

    `is_declared` says that the input calls itself a hierarchy, child first. Raises
    `ParentFirstError`, and `CycleError` if the request needs a closure and the cycles are many.
    """
    reason = request.reason_for_sgd()
    if request.is_undirected:
        return Choice("sgd", reason, both_ways=True)
    if not is_declared and as_parent_first(edges, node_count, name_of):
        if not request.child_first:
            roots, leaves = roots_and_leaves(edges, node_count)
            raise ParentFirstError(
                f"read child first, the roots outnumber the leaves by {roots:,} to {leaves:,}"
            )
        is_declared = True
    is_asked = request.method == "hierarchy" or request.iterations is not None or request.closure
    # SGD takes the edges as they are, unless its schedule is ours.
    if reason and not is_asked and not request.is_scheduled:
        return Choice("sgd", reason)
    found: Hierarchy | None
    try:
        if is_asked or is_declared:
            found = take_as_hierarchy(edges, node_count)
        else:
            found = as_hierarchy(edges, node_count, name_of)
    except CycleError as cycle:
        if is_asked:
            raise
        if reason:
            return Choice("sgd", reason)
        return Choice("sgd", "the graph has a cycle", cycle=cycle)
    if found is None:
        # Without a cycle or a hierarchy, the direction shows only the order of the listing.
        is_network = request.directed is None
        shape = "the graph is no hierarchy" + (", so its edges go both ways" if is_network else "")
        return Choice("sgd", f"{reason}; {shape}" if reason else shape, both_ways=is_network)
    if reason:
        # On direct edges alone, SGD never learns that a node is near its distant ancestors.
        closes = found.closed.added_pairs if request.closure is None else request.closure
        if request.sgd_tuning and request.is_scheduled:
            reason += "; without it, this graph would get the hierarchy fit, which scores higher"
        return Choice("sgd", reason, found.closed if closes else None, found.left_out)
    reason = "as asked" if is_asked else "the graph is a hierarchy"
    return Choice("hierarchy", reason, found.closed, found.left_out)


def make_trainer(
    edges: np.ndarray, node_count: int, request: Request, choice: Choice, start: Start | None
) -> Trainer:
    """Set up the method of `choice`, which is what `choose` gave for these edges."""
    if choice.closed is None:
        edges = edges[~is_among(edges, choice.left_out)] if len(choice.left_out) else edges
    elif choice.method == "sgd":
        edges = choice.closed.announced().ancestors.edges()
    else:
        if request.device != "cpu":
            log.warning("the hierarchy fit runs on the CPU; only the method sgd uses the GPU.")
        return HierarchyFit(choice.closed.announced(), request.fit_settings(), start)
    if choice.both_ways:
        edges = both_ways(edges)
    schedule = tuning_free_schedule(len(edges), start is not None, request.given.get("epochs"))
    settings = request.sgd_settings(schedule if request.is_scheduled else {})
    if request.closure or request.is_scheduled:
        edges = edges[np.random.default_rng(settings.seed).permutation(len(edges))]
    return SgdTrainer(edges, node_count, settings, start)
