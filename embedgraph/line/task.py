"""From a graph as it was listed to the edges and settings to train with.

The command and the class both come through here, so that they train one graph alike.
"""

from typing import Any, NamedTuple

import numpy as np

from embedgraph.graph.distinct import count_ends, distinct_edges
from embedgraph.line.settings import LineSettings, layered, preset_values
from embedgraph.line.weights import relative, rounded, tempered, without_zeros


class Task(NamedTuple):
    edges: np.ndarray
    weights: np.ndarray | None
    settings: LineSettings


def make_task(
    edges: np.ndarray,
    weights: np.ndarray | None,
    *,
    symmetric: bool,
    defaults: dict[str, Any],
    preset: str | None,
    chosen: dict[str, Any],
) -> Task:
    """The preset overrules `defaults`, and `chosen` overrules both.

    `symmetric` says that each edge stands for both directions, which overrules everything. The
    originals' defaults train on the edges as listed; a preset trains on the distinct ones.
    """

    def settings_for(edges: np.ndarray, symmetric: bool) -> LineSettings:
        # Nodes without an edge are not trained, so they have no say in the preset's rules.
        sized = {} if preset is None else preset_values(preset, count_ends(edges), len(edges))
        return layered(defaults, sized, chosen, {"directed": False} if symmetric else {})

    edges, weights = without_zeros(edges, weights)
    settings = settings_for(edges, symmetric)
    if preset is None and not settings.temper_weights:
        return Task(edges, weights, settings)
    edges, weights, listed_both_ways = distinct_edges(edges, relative(weights), settings.directed)
    settings = settings_for(edges, symmetric or listed_both_ways)
    if settings.temper_weights:
        weights = tempered(edges, weights, settings.directed)
    return Task(edges, rounded(weights), settings)
