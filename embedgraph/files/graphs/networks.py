"""GML, adjacency lists and networkx's own edge lists, and what all the networkx readers share."""

import re
from dataclasses import replace
from typing import Any

import numpy as np

from embedgraph.errors import EmbedgraphError, shorten
from embedgraph.files.arrow import as_arrow, text_array
from embedgraph.files.graphs.request import Request, names_of_sides
from embedgraph.files.libraries import library_errors
from embedgraph.graph.from_networkx import from_networkx
from embedgraph.graph.graph import PLAIN_SIDES, Graph

LABEL_ATTRIBUTES = ("label", "name")
WEIGHT_ATTRIBUTES = ("weight", "Weight", "value")
NUMPY_NUMBER = re.compile(r"\bnp\.(?:float|u?int)\d+\(([^()]*+)\)")
NO_COMMENTS = "\0"  # networkx would take the `#` in `C#` for the start of a comment.


def converted(request: Request, network: Any) -> Graph:
    """Convert a networkx graph, naming its nodes by their labels if each has its own."""
    attributes: set[Any] = set().union(*(own for _, _, own in network.edges(data=True)))
    weight = next((name for name in WEIGHT_ATTRIBUTES if name in attributes), None)
    if weight and not request.wants_weights:
        request.note("left out the weights")
        weight = None
    elif weight and weight != "weight":
        request.note(f"the weight is each edge's {weight!r}")
    if others := sorted(map(str, attributes - {*WEIGHT_ATTRIBUTES, "id", "key"})):
        request.note(f"left out the edges' attributes {shorten(', '.join(others))}")
    try:
        graph = from_networkx(network, weight, request.without_weights)
    except EmbedgraphError as error:
        raise request.error(*error.args) from None
    return replace(graph, names=text_array(_names(request, network)))


def _names(request: Request, network: Any) -> list[str]:
    """Return the nodes' labels if they can serve as names, or else their ids."""
    has_labels = False
    for attribute in LABEL_ATTRIBUTES:
        given = [own.get(attribute) for _, own in network.nodes(data=True)]
        # A drawing's labels often run over several lines.
        labels = ["" if label is None else " ".join(str(label).split()) for label in given]
        if _can_be_names(labels):
            request.note(f"each node is named by its {attribute}")
            return labels
        has_labels |= any(labels)
    ids = list(map(str, network))
    if not _can_be_names(ids):
        raise request.error("has node ids that are empty, alike or on several lines; mend them")
    if has_labels:
        request.note("each node is named by its id, because some labels are missing or repeated")
    return ids


def _can_be_names(texts: list[str]) -> bool:
    is_one_line = not re.search("[\0\r\n]", "".join(texts))
    return is_one_line and all(map(str.strip, texts)) and len(set(texts)) == len(texts)


def gml_graph(request: Request) -> Graph:
    import networkx as nx

    request.check("a GML file")
    # networkx refuses a repeated edge unless the graph says that it may have them.
    text = re.sub(r"(?m)^([^\"#\n]*?\bgraph\s*+\[)", r"\1 multigraph 1 ", request.text(), count=1)
    # It would read 1e-05 as 1, followed by an attribute `e`.
    text = re.sub(r"\b((?:[Ww]eight|value)\s++[+-]?\d++)(?=[eE][+-]?\d)", r"\1.0", text)
    with library_errors(request.path, "GML"):
        network = nx.parse_gml([line.rstrip() or " " for line in text.split("\n")], label=None)
        return request.finish(converted(request, network))


def adjacency_graph(request: Request) -> Graph:
    """Read lines that each hold a node and its targets, or networkx's form with a line for each."""
    import networkx as nx

    request.check("an adjacency list", separators=" \t,;", has_sides=True)
    text = NUMPY_NUMBER.sub(r"\1", re.sub(r"(?m)(?:^|[ \t])#.*", "", request.text()))
    separator = (request.form.separator_character or "").strip(" ") or None
    lines = [line for line in (line.strip().strip(separator) for line in text.split("\n")) if line]
    is_multiline = any(line.endswith("}") and " {" in line for line in lines[:1000])
    if (
        not separator
        and lines
        and all(re.match(r"\S*[:,;](\s|$)|\S*,\S*$", line) for line in lines)
    ):
        raise request.error(
            f"{shorten(lines[0])} is not a node and its targets with only spaces between; remove "
            "the other marks"
        )
    parse = nx.parse_multiline_adjlist if is_multiline else nx.parse_adjlist
    with library_errors(request.path, "an adjacency list"):
        network = parse(iter(lines), NO_COMMENTS, separator, nx.MultiDiGraph)
        return _finish_list(request, converted(request, network))


def edge_list_graph(request: Request, separator: str) -> Graph | None:
    """Read lines such as `a b {'weight': 3}`, which `networkx.write_edgelist` writes.

    If other lines are among them and the user chose columns, the file is a table: return None.
    """
    import networkx as nx

    text = NUMPY_NUMBER.sub(r"\1", request.text())
    lines = [line for line in map(str.strip, text.split("\n")) if line]
    lines = [line for line in lines if not line.startswith("#") or _ends_in_attributes(line)]
    delimiter = None if separator == " " else separator
    for line in lines:
        fields = line.split(delimiter, 2)
        if len(fields) < 2 or not all(field.startswith("{") for field in fields[2:]):
            if request.columns:
                return None
            raise request.error(
                f"{shorten(line)} is not two names and their attributes; if names hold spaces, "
                "write the list again with a tab as the delimiter"
            )

    class InFileOrder(nx.MultiDiGraph):
        """Keys each edge by its place in the file, since networkx lists edges by their source."""

        added = 0

        def add_edge(self, source: str, target: str, /, **attributes: Any) -> None:
            ends = source.strip(), target.strip()
            super().add_edge(*ends, self.added)
            self.get_edge_data(*ends, self.added).update(attributes)
            self.added += 1

    with library_errors(request.path, "networkx's edge list", *request.without_weights):
        network = nx.parse_edgelist(lines, None, delimiter, InFileOrder, data=request.wants_weights)
        graph = converted(request, network)
    order = np.argsort([place for _, _, place in network.edges(keys=True)])
    weights = None if graph.weights is None else graph.weights[order]
    return _finish_list(request, replace(graph, edges=graph.edges[order], weights=weights))


def _ends_in_attributes(line: str) -> bool:
    return line.endswith("}") and "{" in line


def _finish_list(request: Request, graph: Graph) -> Graph:
    """Finish a graph whose file does not declare its nodes, so that it may be bipartite."""
    if request.bipartite:
        targets, target_numbers = np.unique(graph.edges[:, 1], return_inverse=True)
        isolated = np.setdiff1d(np.arange(graph.node_count), graph.edges)
        sources = np.union1d(graph.edges[:, 0], isolated)
        ends = np.searchsorted(sources, graph.edges[:, 0]), len(sources) + target_numbers
        names = (graph.names.take(as_arrow(side)) for side in (sources, targets))
        edges = np.column_stack(ends).astype(np.uint32)
        graph = replace(
            graph, names=names_of_sides(PLAIN_SIDES, *names), edges=edges, sides=PLAIN_SIDES
        )
    return request.finish(graph, renumber=True)
