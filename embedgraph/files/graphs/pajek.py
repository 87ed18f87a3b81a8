"""Reading a Pajek network through networkx.

networkx takes everything after the first heading of links for more of the same links, and merges
vertices that share a label. So it is given one section at a time.
"""

import re
from typing import Any

import numpy as np

from embedgraph.errors import shorten
from embedgraph.files.graphs.matrices import MOST_NODES_PER_ENTRY, NODES_ALWAYS_ALLOWED
from embedgraph.files.graphs.networks import NO_COMMENTS, converted
from embedgraph.files.graphs.request import Request
from embedgraph.files.libraries import library_errors
from embedgraph.graph.graph import Graph

HEADING = re.compile(r"(?m)^[ \t]*+\*(\w*+)(.*)")
LINK_SECTIONS = ("arcs", "edges", "arcslist", "edgeslist", "matrix")
# In a project file, each of these is followed by a `*Vertices` of its own.
VERTEX_DATA_SECTIONS = ("partition", "vector", "permutation", "cluster", "hierarchy")


def pajek_graph(request: Request) -> Graph:
    import networkx as nx

    request.check("a Pajek network")
    sections = _sections(request)
    if [kind for kind, _, _ in sections].count("vertices") != 1 or sections[0][0] != "vertices":
        raise request.error("must hold one network that begins with *Vertices; save it alone")
    (_, heading, vertex_lines), *link_sections = sections
    with library_errors(request.path, "a Pajek network"):
        sizes = [int(word) for word in heading.split()[:2]]  # A second counts the first mode.
        most = max(NODES_ALWAYS_ALLOWED, MOST_NODES_PER_ENTRY * request.data.count(b"\n"))
        if not sizes or not len(vertex_lines) <= sizes[0] <= most:
            raise ValueError("the count after *Vertices does not match the lines below")
        ids, labels = _vertices(vertex_lines, sizes[0])
        parts = [
            (kind.startswith("edges"), _links(kind, lines, ids, sizes))
            for kind, _, lines in link_sections
            if lines
        ]
        symmetric = all(is_undirected for is_undirected, _ in parts)
        network = nx.MultiGraph() if symmetric else nx.MultiDiGraph()
        network.add_nodes_from((node, {"label": labels.get(node)}) for node in ids)
        for is_undirected, part in parts:
            if strangers := [node for node in part if node not in network]:
                raise ValueError(f"a link names {shorten(strangers[0])}, which is not a vertex")
            links = list(part.edges(data=True))
            if is_undirected and not symmetric:
                links += [(to, source, own) for source, to, own in links if source != to]
            network.add_edges_from(links)
        return request.finish(converted(request, network))


def _sections(request: Request) -> list[tuple[str, str, list[str]]]:
    """Return the kind, the rest of the heading, and the lines of each section of the network."""
    _, *pieces = HEADING.split(request.text())
    sections = []
    previous = ""
    for word, heading, body in zip(pieces[::3], pieces[1::3], pieces[2::3], strict=True):
        kind = word.lower()
        if kind in VERTEX_DATA_SECTIONS:
            request.note(f"left out the section *{word}")
        elif kind in LINK_SECTIONS or (kind == "vertices" and previous not in VERTEX_DATA_SECTIONS):
            lines = [line for line in map(str.strip, body.split("\n")) if line[:1] not in "%#"]
            sections.append((kind, heading, lines))
        elif kind not in ("network", "vertices", "description"):
            raise request.error(f"has the unknown section {shorten('*' + word)}; remove it")
        previous = kind
    return sections


def _vertices(lines: list[str], count: int) -> tuple[list[str], dict[str, str]]:
    """Return the ids of all the vertices, and the labels of those that have one of their own."""
    import networkx as nx

    listed = {line.split()[0] for line in lines}
    first = 0 if "0" in listed else 1
    ids = list(map(str, range(first, first + count)))
    if len(listed) < len(lines) or not listed <= set(ids):
        raise ValueError(f"its vertices are not numbered from 1 to {count}")
    # Only the id and the label are passed on. networkx splits them as a shell would, so the label
    # is quoted and its backslashes are doubled.
    matches = (re.match(r'(\S+)\s+(?:"([^"]*)"|([^\s"]+))', line) for line in lines)
    labelled = [f'{m[1]} "{m[2] or m[3] or ""}"'.replace("\\", "\\\\") for m in matches if m]
    vertices = nx.parse_pajek([f"*vertices {len(labelled)}", *labelled])
    return ids, {node: label for label, node in vertices.nodes(data="id")}


def _links(kind: str, lines: list[str], ids: list[str], sizes: list[int]) -> Any:
    """Return the links of one section as a directed networkx graph of vertex ids."""
    import networkx as nx

    if kind.endswith("list"):
        return nx.parse_adjlist(lines, NO_COMMENTS, create_using=nx.MultiDiGraph)
    if kind == "matrix":
        rows, columns = (ids[: sizes[1]], ids[sizes[1] :]) if len(sizes) > 1 else (ids, ids)
        matrix = np.array(" ".join(lines).split(), float).reshape(len(rows), len(columns))
        places = np.argwhere(matrix).tolist()
        return nx.DiGraph((rows[i], columns[j], {"weight": matrix[i, j]}) for i, j in places)
    fields = [line.split()[:3] for line in lines]  # The rest says how to draw the link.
    for own in fields:
        if len(own) < 2 or (len(own) == 3 and not own[2][0].isalpha() and not _is_number(own[2])):
            raise ValueError(f"the link {shorten(' '.join(own))} is not two vertices and a weight")
    return nx.parse_pajek(["*vertices 0", "*arcs", *map(" ".join, fields)])


def _is_number(word: str) -> bool:
    return re.fullmatch(r"[+-]?(\d++\.?\d*+|\.\d++)([eE][+-]?\d++)?", word) is not None
