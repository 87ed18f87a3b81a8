"""Formats of graphs that are recognised but not read, each with a way to convert it."""

import re

from embedgraph.files.graphs.request import Request

AS_GRAPHML = "export it as GraphML"
RDF_REMEDY = (
    "convert an ontology with `robot convert -i FILE -o FILE.obo`, or load it with "
    "rdflib and save the subjects and objects that you want as CSV"
)
TREE_REMEDY = (
    "load it with Biopython's `Phylo.read`, name its inner nodes, and save each child and its "
    "parent as CSV"
)
# How each format begins, after any comments. The first that matches is named.
BEGINNINGS = {
    r"<(?:\w+:)?(?:RDF|Ontology)\s++[\w:]++=": f"RDF or OWL in XML; {RDF_REMEDY}",
    r"(?i:@?prefix\s++[\w.-]*+:\s*+<|@base\s++<)": f"RDF in Turtle; {RDF_REMEDY}",
    r"(?:Prefix|Ontology)\(|Prefix:\s++\w*+:\s*+<": f"an OWL ontology; {RDF_REMEDY}",
    r"<(?:phyloxml|(?:nex:)?nexml)\s++[\w:]++=": f"a phylogeny in XML; {TREE_REMEDY}",
    r"(?i:<html(?:\s++[\w:-]++=|>\s*+<head))": "a web page; download the raw file instead",
    r'(?i:(?:strict\s++)?(?:di)?graph\s*+(?:"[^"]*+"|\w++)?\s*+\{)': (
        "a Graphviz DOT file; convert it with `gv2gml FILE > FILE.gml`"
    ),
    r'\{\s*+"[^"\n]*+"\s*+:|\[\s*+\{\s*+"|\[\s*+\[\s*+(?:"[^"\n]*+"|\d++)\s*+,': (
        "JSON; load it in Python, for instance with `networkx.node_link_graph`, and save it with "
        "`networkx.write_graphml` or as CSV"
    ),
    r"nodedef>": f"a GDF file; open it in Gephi and {AS_GRAPHML}",
    r"(?i:dl[\s,]++n\s*+=)": f"a UCINET DL file; open it in Gephi and {AS_GRAPHML}",
    r'\(tlp\s++"': f"a Tulip file; open it in Gephi and {AS_GRAPHML}",
    r"LEDA\.GRAPH\n": "a LEDA graph; convert it with `networkx.read_leda` and `write_graphml`",
}
N_TRIPLES = r'(?:<[^<>\s]++>|_:\S++)[ \t]++<[^<>\s]++>[ \t]++[<"_].*[ \t]\.[ \t]*+\n'
NEWICK_START = r"(?:\[[^\]]*+\]\s*+)?\("
NEWICK_END = rb"\)[^(),;\t]*+;\s*+\Z"


def refuse_unread_format(request: Request, head: str, start: str) -> None:
    """Refuse a file in such a format. `start` is its `head` without the comments at the top."""
    for beginning, what in BEGINNINGS.items():
        if re.match(beginning, start):
            raise request.error(f"is {what}")
    if head.startswith("<?xml"):
        if "<rdf:RDF" in head:  # Entities may be declared above it.
            raise request.error(f"is RDF or OWL in XML; {RDF_REMEDY}")
        raise request.error(f"is XML, but neither GraphML nor GEXF; {AS_GRAPHML}")
    if head[:6].upper() == "#NEXUS":
        raise request.error(f"is a NEXUS file; {TREE_REMEDY}")
    if re.match(N_TRIPLES, start) and not request.columns:  # With columns, it serves as a table.
        raise request.error(f"is RDF in N-Triples; {RDF_REMEDY}")
    if re.match(NEWICK_START, start) and re.search(NEWICK_END, request.data[-200:]):
        raise request.error(f"is a tree in Newick format; {TREE_REMEDY}")
