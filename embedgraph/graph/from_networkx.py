"""The Graph that a networkx graph stands for. This module does not import networkx."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from embedgraph.errors import EmbedgraphError, Part, shorten
from embedgraph.graph.graph import Graph


def from_networkx(
    graph: Any,
    weight: str | None = "weight",
    remedy: Sequence[Part] = ("mend or remove the attribute",),
) -> Graph:
    """Convert a networkx graph of any class, keeping its nodes and edges in their order.

    The names are the graph's own node objects, and parallel edges stay apart. There are weights if
    any edge has the attribute `weight`, and an edge without it then weighs 1. `remedy` ends the
    error about a bad weight.
    """
    numbers = {node: number for number, node in enumerate(graph)}
    listed = list(graph.edges(data=True))
    if not listed:
        raise EmbedgraphError("the graph has no edges; use one that has")
    ends = (numbers[node] for edge in listed for node in edge[:2])
    edges = np.fromiter(ends, np.uint32, 2 * len(listed)).reshape(-1, 2)
    weights = None
    if weight is not None and any(weight in attributes for _, _, attributes in listed):
        weights = np.array([_number(attributes.get(weight, 1)) for _, _, attributes in listed])
        if not (sound := np.isfinite(weights) & (weights >= 0)).all():
            source, target, attributes = listed[sound.argmin()]
            raise EmbedgraphError(
                f"the edge {shorten(str(source))} -> {shorten(str(target))} has the weight "
                f"{shorten(str(attributes[weight]))}, but it must be a finite number, 0 or more; ",
                *remedy,
            )
    names = np.fromiter(numbers, object, len(numbers))
    return Graph(names, edges, weights, symmetric=not graph.is_directed())


def _number(value: Any) -> float:
    """Return the value as a float, or NaN if it is not a number."""
    try:
        return float(value)
    except (TypeError, ValueError, OverflowError):
        return math.nan
