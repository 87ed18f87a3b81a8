"""Recognising a graph's format by its first bytes or its ending, and choosing its reader."""

import codecs
import re

from embedgraph.files.formats import TableFormat
from embedgraph.files.graphs import matrices, networks, obo, pajek, xml_graphs
from embedgraph.files.graphs.request import COLUMN_CHOICES, Request
from embedgraph.files.graphs.unread import refuse_unread_format
from embedgraph.files.reading import suffix
from embedgraph.files.sparse_matrices import is_matlab, is_npz
from embedgraph.graph.graph import Graph

HEAD_BYTES = 2**16
# Comments in any of the formats, and what may stand before the root of an XML document.
PREAMBLE = re.compile(r"(?:\s++|(?:[#%!]|//).*+|/\*(?s:.*?)\*/|<!--(?s:.*?)-->|<[?!][^>]*+>)*+")
MATRIX_MARKET = re.compile(r"%++ *MatrixMarket\b", re.IGNORECASE)
XML_ROOT = re.compile(r"<(?:\w+:)?(graphml|gexf)(?=\s++[\w:]++\s*+=|\s*+>\s*+<)")
DOCTYPE = re.compile(r"<!DOCTYPE\s++(graphml|gexf)\b")
PAJEK = re.compile(r"(?:\*network\b.*+\s++(?:%.*+\s++)*+)?\*vertices[ \t]++\d", re.IGNORECASE)
GML = re.compile(r'(?:\w++\s++(?:"[^"]*+"|[\d.]++)\s++){0,9}graph\s*+\[\s*+(?:#|\w++[\s\[])')
OBO_STANZA = re.compile(r"\n\[(?:Term|Typedef)\][ \t]*+(?:!.*+)?\n")
ADJACENCY_HEADER = re.compile(r"#.*+\n# GMT .*+\n#")  # As `networkx.write_adjlist` writes it.
# Two names and then `{}` or `{'...}`. The group is the separator.
EDGE_WITH_ATTRIBUTES = re.compile(r"[^\n{]+([ \t,;])\{(?:'.*)?\}[ \t]*+(?:\n|\Z)")


def named_graph(
    path: str, data: bytes, form: TableFormat, target_first: bool, *, weighted: bool = True
) -> Graph | None:
    """Read a graph in a format that has a name. Return None for anything else, such as a table.

    `data` is the whole file, decompressed. Where a format has no order of its own for the nodes,
    they are numbered by first appearance, the source of an edge first unless `target_first`.
    Unless `weighted`, the weights are neither checked nor returned.
    """
    request = Request(path, data, form, target_first, weighted)
    if is_npz(path, data):
        return matrices.npz_graph(request)
    if is_matlab(path, data):
        return matrices.matlab_graph(request)
    head = _head(data, form.encoding)
    preamble = PREAMBLE.match(head)
    start = head[preamble.end() :] if preamble else head
    ending = suffix(path)
    if MATRIX_MARKET.match(head):
        return matrices.market_graph(request)
    if root := XML_ROOT.match(start) or (head.startswith("<") and DOCTYPE.search(head)):
        is_gexf = root[1] == "gexf"
        return (xml_graphs.gexf_graph if is_gexf else xml_graphs.graphml_graph)(request)
    if PAJEK.match(start):  # The ending `.net` is no evidence, since many edge lists have it.
        return pajek.pajek_graph(request)
    if GML.match(start) or (ending == ".gml" and re.search(r"\bgraph\s*+\[", head)):
        return networks.gml_graph(request)
    if (
        start.startswith("format-version:")
        or OBO_STANZA.search("\n" + head)
        or (ending == ".obo" and b"[Term]" in data)
    ):
        return obo.obo_graph(request)
    refuse_unread_format(request, head, start)
    if ending == ".adjlist" or ADJACENCY_HEADER.match(head):
        return networks.adjacency_graph(request)
    if separator := _edge_list_separator(request, start):
        return networks.edge_list_graph(request, separator)
    return None


def _head(data: bytes, encoding: str) -> str:
    """Return the start of a file as text, as far as that is needed to recognise it."""
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        encoding = "utf-16"
    try:
        text = data[:HEAD_BYTES].decode(encoding, "replace")
    except UnicodeError:
        return ""
    return text.replace("\r\n", "\n").replace("\r", "\n").lstrip("\ufeff").lstrip()


def _edge_list_separator(request: Request, start: str) -> str | None:
    """Return the separator of networkx's edge list, unless the user reads the file as a table."""
    line = EDGE_WITH_ATTRIBUTES.match(start)
    if line is None or request.form.header or request.columns not in COLUMN_CHOICES:
        return None
    separator = line[1]
    has_two_names = separator in line.string[: line.start(1)]
    is_as_given = request.form.separator_character in (None, separator)
    return separator if has_two_names and is_as_given and '"' not in line[0][:1] else None
