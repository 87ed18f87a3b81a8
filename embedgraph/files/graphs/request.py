"""What the user asked of a file in a named format, and the steps that all the formats share."""

import logging
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from embedgraph.errors import EmbedgraphError, Part, Setting
from embedgraph.files.arrow import Names, as_arrow
from embedgraph.files.formats import TableFormat
from embedgraph.files.graphs.node_numbers import renumbered
from embedgraph.files.reading import as_lines
from embedgraph.graph.graph import Graph, Origin

log = logging.getLogger(__name__)

# The source, the target and the weight count as columns 1, 2 and 3 of every format.
COLUMN_CHOICES = ("", "1,2", "2,1", "1,2,3", "2,1,3")


@dataclass(frozen=True)
class Request:
    path: str
    data: bytes
    form: TableFormat
    target_first: bool
    weighted: bool

    @property
    def columns(self) -> str:
        return ",".join(self.form.chosen_columns)

    @property
    def turned(self) -> bool:
        """Whether each edge goes the other way from how the file lists it."""
        return self.columns.startswith("2,1")

    @property
    def wants_weights(self) -> bool:
        return self.weighted and len(self.form.chosen_columns) != 2

    @property
    def bipartite(self) -> bool | None:
        return self.form.bipartite

    @property
    def without_weights(self) -> tuple[Part, ...]:
        """The remedy for weights that cannot be used."""
        columns = Setting("columns", "2,1" if self.turned else "1,2")
        return "give ", columns, " to leave the weights out"

    def text(self) -> str:
        return as_lines(self.path, self.data, self.form.encoding).decode()

    def error(self, *problem: Part) -> EmbedgraphError:
        return EmbedgraphError(f"{self.path}: ", *problem)

    def note(self, text: str) -> None:
        log.info(f"{self.path}: {text}")

    def check(self, format_name: str, *, separators: str = "", has_sides: bool = False) -> None:
        """Refuse settings that cannot apply to a format.

        `separators` are those that the format does use. `has_sides` says that it can be bipartite.
        """
        what = f"is {format_name}, so "
        separator = self.form.separator_character
        if self.form.header or (separator and separator not in separators):
            setting = Setting("header" if self.form.header else "separator")
            raise self.error(what, setting, " does not apply; leave it out")
        if self.columns not in COLUMN_CHOICES:
            raise self.error(
                f"{what}it has no columns to choose; give ",
                Setting("columns", "2,1"),
                " to turn its edges round, or ",
                Setting("columns", "1,2"),
                " to keep them",
            )
        if self.bipartite and not has_sides:
            raise self.error(
                f"is {format_name}, where a name means one node at either end of an edge, so ",
                Setting("bipartite"),
                " does not apply; leave it out",
            )

    def renumbered(
        self, sources: np.ndarray, targets: np.ndarray, node_count: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """Number the nodes by first appearance, with isolated ones last.

        The ends are given as the file lists them. Returns the edges, and each node's old number.
        """
        target_first = self.target_first != self.turned
        return renumbered(sources, targets, node_count, target_first)

    def finish(self, graph: Graph, *, renumber: bool = False) -> Graph:
        """Turn the edges if that was asked for, and say where the graph came from.

        `renumber` puts the nodes in order of first appearance, with isolated ones last.
        """
        if not len(graph.edges):
            raise self.error("holds no edges; use another file")
        if len(self.form.chosen_columns) == 3 and self.weighted and graph.weights is None:
            raise self.error("holds no weights; ", *self.without_weights)
        if renumber:
            edges, order = self.renumbered(graph.edges[:, 0], graph.edges[:, 1], graph.node_count)
            graph = replace(graph, names=graph.names.take(as_arrow(order)), edges=edges)
        if self.turned:
            turned = np.ascontiguousarray(graph.edges[:, ::-1])
            graph = replace(graph, edges=turned, sides=graph.sides[::-1])
        return replace(graph, origin=Origin(self.path, None, (1, 0) if self.turned else (0, 1)))


def names_of_sides(sides: tuple[str, ...], *names: Names) -> Any:
    """Join the names of the two sides of a bipartite graph, each with its side's prefix."""
    pairs = zip(sides, names, strict=True)
    return pa.concat_arrays([pc.binary_replace_slice(own, 0, 0, side) for side, own in pairs])
