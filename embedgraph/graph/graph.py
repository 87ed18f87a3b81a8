"""The graph that a file, a frame, an array or a matrix gives, and that every method takes."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from embedgraph.errors import EmbedgraphError, Part, shorten
from embedgraph.graph.adjacency import both_ways

log = logging.getLogger(__name__)

# How the names of a bipartite graph's sources and targets begin, where no headings say.
PLAIN_SIDES = ("left:", "right:")
MATRIX_SIDES = ("row:", "column:")


@dataclass(frozen=True)
class Origin:
    """Where in a file a graph was found, for the messages about it."""

    path: str
    lines: Sequence[int] | np.ndarray | None = None  # Each edge's line, if the file is a table.
    end_columns: tuple[int, int] = (0, 1)  # Those of the source and the target, from 0.


@dataclass(frozen=True)
class Graph:
    # Each node's name: an Arrow array of text from a file, and a numpy array from Python.
    names: Any
    edges: np.ndarray  # (E, 2) uint32 node numbers, in the order of the input.
    weights: np.ndarray | None = None  # Finite and not negative.
    symmetric: bool = False  # Each edge stands for both directions.
    sides: tuple[str, ...] = ()  # If it is bipartite: how the sources' and targets' names begin.
    is_hierarchy: bool = False  # The input says that each edge goes from a child to an ancestor.
    origin: Origin | None = None

    @property
    def node_count(self) -> int:
        return len(self.names)

    def name(self, node: int) -> str:
        return str(self.names[node])

    def shown(self, *nodes: int) -> str:
        """A node, or a path through several, as a message shows it."""
        return " -> ".join(shorten(self.name(node)) for node in nodes)

    def shown_edge(self, row: int) -> str:
        """An edge as a message shows it, after its file and line if it has those."""
        ends = self.shown(*self.edges[row])
        if self.origin is None:
            return ends
        line = "" if self.origin.lines is None else f":{self.origin.lines[row]}"
        return f"{self.origin.path}{line}: {ends}"

    def error(self, *problem: Part) -> EmbedgraphError:
        """An error about this graph, which names its file if it has one."""
        return EmbedgraphError(f"{self.origin.path}: " if self.origin else "", *problem)

    def edges_without_loops(self) -> np.ndarray:
        """The edges between two different nodes, as they were listed. Weight 0 is no edge."""
        edges = self.edges if self.weights is None else self.edges[self.weights > 0]
        loops = edges[:, 0] == edges[:, 1]
        if loops.all():
            raise self.error("no edge joins two different nodes; check the columns")
        if not loops.any():
            return edges
        example = self.shown(edges[loops.argmax(), 0])
        log.warning(f"dropped {loops.sum()} self-loops, such as that of {example}.")
        return edges[~loops]

    def directed_edges(self) -> np.ndarray:
        """Like `edges_without_loops`, but a symmetric graph gives each edge both ways."""
        edges = self.edges_without_loops()
        return both_ways(edges) if self.symmetric else edges
