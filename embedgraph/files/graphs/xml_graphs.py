"""Reading GraphML and GEXF through networkx.

networkx refuses a graph that has both directed and undirected edges, or an attribute of a type that
it does not know, and it skips most nested graphs. So the document is simplified first.
"""

import copy
import io
from collections.abc import Callable
from typing import Any
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from embedgraph.errors import shorten
from embedgraph.files.graphs.networks import LABEL_ATTRIBUTES, WEIGHT_ATTRIBUTES, converted
from embedgraph.files.graphs.request import Request
from embedgraph.files.libraries import library_errors
from embedgraph.graph.graph import Graph

GRAPHML_NAMESPACE = "http://graphml.graphdrawing.org/xmlns"
GEXF_NAMESPACE = "http://www.gexf.net/1.2draft"
ENDS = ("source", "target")


class _PlainTags(ElementTree.TreeBuilder):
    """Builds a tree whose tags, except yEd's, have no namespace, since that varies."""

    def start(self, tag: str, attributes: dict[Any, Any], /) -> Element:
        return super().start(_plain(tag), attributes)

    def end(self, tag: str, /) -> Element:
        return super().end(_plain(tag))


def _plain(tag: str) -> str:
    return tag if "yworks" in tag else tag.rpartition("}")[2]


def graphml_graph(request: Request) -> Graph:
    import networkx as nx

    request.check("a GraphML file")
    with library_errors(request.path, "GraphML"):
        root, top = _document(request)
        if root.find(".//hyperedge") is not None:
            raise request.error("has hyperedges; save it with edges of two ends only")
        simple = Element("graphml", xmlns=GRAPHML_NAMESPACE)
        simple.extend(key for key in root.findall("key") if _is_wanted_key(key))
        wanted = {key.get("id") for key in simple}
        for key in simple:
            key.set("attr.type", "string")
        left_out = {
            key.get("attr.name") or ""
            for key in root.findall("key")
            if key.get("for") == "edge" and key.get("id") not in wanted
        }
        _note_left_out(request, left_out)
        default = "true" if top.get("edgedefault") == "directed" else "false"
        edges, directed = _edges(top, lambda edge: edge.get("directed", default) in ("true", "1"))
        flat = ElementTree.SubElement(simple, "graph")
        flat.set("edgedefault", "directed" if directed else "undirected")
        for element in [*top.iter("node"), *edges]:
            kept = _copy(element, "id") if element.tag == "node" else _copy(element, *ENDS)
            kept.extend(data for data in element.findall("data") if data.get("key") in wanted)
            flat.append(kept)
        network = nx.parse_graphml(ElementTree.tostring(simple), force_multigraph=True)
        for _, _, attributes in network.edges(data=True):
            attributes.update(network.graph["edge_default"] | attributes)
        return request.finish(converted(request, network))


def _is_wanted_key(key: Element) -> bool:
    """Return whether a GraphML key declares a node's label or an edge's weight."""
    name, owner = key.get("attr.name"), key.get("for", "all")
    is_label = name in LABEL_ATTRIBUTES or key.get("yfiles.type") == "nodegraphics"
    return (is_label and owner != "edge") or (name in WEIGHT_ATTRIBUTES and owner != "node")


def gexf_graph(request: Request) -> Graph:
    import networkx as nx

    request.check("a GEXF file")
    with library_errors(request.path, "GEXF"):
        _, top = _document(request)
        declared = top.findall("attributes[@class='edge']/attribute")
        weight_ids = {own.get("id") for own in declared if own.get("title") in WEIGHT_ATTRIBUTES}
        for edge in top.iter("edge"):
            values = [own for own in edge.iter("attvalue") if own.get("for") in weight_ids]
            if len(values) > 1 and request.wants_weights:
                raise request.error("has weights that change with time; ", *request.without_weights)
            if values:
                edge.set("weight", values[0].get("value", ""))
        titles = {own.get("title") or "" for own in declared if own.get("id") not in weight_ids}
        _note_left_out(request, titles - {"networkx_key"})
        default = top.get("defaultedgetype", "undirected")
        edges, directed = _edges(top, lambda edge: edge.get("type", default) == "directed")
        simple = Element("gexf", xmlns=GEXF_NAMESPACE)
        flat = ElementTree.SubElement(simple, "graph")
        flat.set("defaultedgetype", "directed" if directed else "undirected")
        nodes = [_copy(node, "id", optional="label") for node in top.iter("node")]
        ElementTree.SubElement(flat, "nodes").extend(nodes)
        links = [_copy(edge, *ENDS, optional="weight") for edge in edges]
        ElementTree.SubElement(flat, "edges").extend(links)
        network = nx.read_gexf(io.BytesIO(ElementTree.tostring(simple)))
        return request.finish(converted(request, network))


def _document(request: Request) -> tuple[Element, Element]:
    """Return the root of the document, and its one graph.

    ElementTree never opens or fetches what a document refers to. Entities are refused all the same,
    because they can make a small file expand without limit.
    """
    if b"<!ENTITY" in request.data.replace(b"\0", b""):  # UTF-16 has zero bytes.
        raise request.error("declares XML entities; write their values in their place")
    is_default = request.form.encoding == "utf-8"  # Then the document's own declaration holds.
    parser = ElementTree.XMLParser(target=_PlainTags())
    parser.feed(request.data.lstrip() if is_default else request.data.decode(request.form.encoding))
    root = parser.close()
    graphs = root.findall("graph")
    if len(graphs) != 1:
        raise request.error(f"holds {len(graphs)} graphs; save the one that you want alone")
    return root, graphs[0]


def _edges(top: Element, is_directed: Callable[[Element], bool]) -> tuple[list[Element], bool]:
    """Return a graph's edges, and whether any is directed. The others are then listed both ways."""
    edges = list(top.iter("edge"))
    undirected = [edge for edge in edges if not is_directed(edge)]
    if len(undirected) == len(edges):
        return edges, False
    for edge in undirected:
        source, target = (edge.get(end, "") for end in ENDS)
        if source != target:
            edges.append(copy.copy(edge))
            edges[-1].attrib = edge.attrib | {"source": target, "target": source}
    return edges, True


def _copy(element: Element, *required: str, optional: str = "") -> Element:
    """Return an element with only the named attributes, and no children."""
    if missing := [name for name in required if not element.get(name)]:
        raise ValueError(f"one <{element.tag}> has no {missing[0]}")
    names = (*required, optional)
    return Element(element.tag, {name: text for name, text in element.items() if name in names})


def _note_left_out(request: Request, attributes: set[str]) -> None:
    if names := ", ".join(sorted(filter(None, attributes))):
        request.note(f"left out the edges' attributes {shorten(names)}")
