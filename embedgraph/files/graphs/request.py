"""What the user asked of a file in a named format, and the steps that all the formats share."""

import logging
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from embedgraph.compute.jit import kernel
from embedgraph.errors import EmbedgraphError, Part, Setting
from embedgraph.files.arrow import Names, as_arrow
from embedgraph.files.formats import TableFormat
from embedgraph.files.reading import as_lines
from embedgraph.graph.graph import Graph, Origin

log = logging.getLogger(__name__)

# The source, the target and the weight count as columns 1, 2 and 3 of every format.
COLUMN_CHOICES = ("", "1,2", "2,1", "1,2,3", "2,1,3")
UNNUMBERED = 2**32 - 1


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
        return getattr(self.form, "bipartite", None)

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

    def finish(self, graph: Graph, *, renumber: bool = False) -> Graph:
        """Turn the edges if that was asked for, and say where the graph came from.

        `renumber` puts the nodes in order of first appearance, with isolated ones last.
        """
        if not len(graph.edges):
            raise self.error("holds no edges; use another file")
        if len(self.form.chosen_columns) == 3 and self.weighted and graph.weights is None:
            raise self.error("holds no weights; ", *self.without_weights)
        if graph.sides:
            self.note(f"is bipartite, so its names begin with {' and '.join(graph.sides)}")
        if self.turned:
            turned = np.ascontiguousarray(graph.edges[:, ::-1])
            graph = replace(graph, edges=turned, sides=graph.sides[::-1])
        if renumber:
            numbers = np.full(graph.node_count, UNNUMBERED, np.uint32)
            order = np.empty(graph.node_count, np.uint32)
            count = _renumber(graph.edges, int(self.target_first), numbers, order)
            order[count:] = np.flatnonzero(numbers == UNNUMBERED)
            graph = replace(graph, names=graph.names.take(as_arrow(order)))
        return replace(graph, origin=Origin(self.path, None, (1, 0) if self.turned else (0, 1)))


@kernel
def _renumber(edges: np.ndarray, first_end: int, numbers: np.ndarray, order: np.ndarray) -> int:
    """Overwrite (E, 2) edges with numbers by first appearance, and return how many nodes appear.

    `numbers` starts as UNNUMBERED and gets each old node's new number. `order` gets the inverse.
    """
    count = 0
    for row in range(len(edges)):
        for step in range(2):
            end = step ^ first_end
            node = edges[row, end]
            if numbers[node] == UNNUMBERED:
                numbers[node] = count
                order[count] = node
                count += 1
            edges[row, end] = numbers[node]
    return count


def counted_names(first: int, count: int) -> Names:
    """Return `count` whole numbers from `first` on, as text."""
    return as_arrow(np.arange(first, first + count)).cast(pa.large_string())


def names_of_sides(sides: tuple[str, ...], *names: Names) -> Any:
    """Join the names of the two sides of a bipartite graph, each with its side's prefix."""
    pairs = zip(sides, names, strict=True)
    return pa.concat_arrays([pc.binary_replace_slice(own, 0, 0, side) for side, own in pairs])
