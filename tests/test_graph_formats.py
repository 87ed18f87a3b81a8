"""Graph formats that have a name: matrices, networkx's formats, OBO, and those that are refused."""

import io
import logging
import random
import subprocess
import sys
from pathlib import Path

import networkx as nx
import numpy as np
import pytest
import scipy.io
from scipy import sparse

from embedgraph.errors import EmbedgraphError
from embedgraph.files.formats import TableFormat
from embedgraph.files.graphs import named_graph
from embedgraph.files.sparse_matrices import sparse_matrix
from embedgraph.graph.from_networkx import from_networkx

MISREAD = Path(__file__).parent / "misread"
MARKET = "%%MatrixMarket matrix coordinate "
GENERAL = MARKET + "real general\n"
TRIANGLE = sparse.csr_array([[0, 2, 0], [0, 0, 3], [4, 0, 0]])


def read(content, path="-", target_first=False, weighted=True, **form):
    data = content if isinstance(content, bytes) else content.encode()
    return named_graph(path, data, TableFormat(**form), target_first, weighted=weighted)


def pairs(graph):
    return [(graph.name(source), graph.name(target)) for source, target in graph.edges]


def saved(save, *arguments, **options):
    stream = io.BytesIO()
    save(stream, *arguments, **options)
    return stream.getvalue()


def written(write, network):
    return saved(lambda stream: write(network, stream))


def chain(kind=nx.DiGraph):
    network = kind([("a", "b", {"weight": 2.5}), ("b", "c", {"weight": 1e-05})])
    network.add_node("alone")
    return network


SAMPLES = {
    "g.mtx": (GENERAL + "% c\n4 4 2\n1 2 2.5\n2 3 1\n").encode(),
    "array.mtx": b"%%MatrixMarket matrix array real general\n2 2\n0\n1\n2\n3\n",
    "g.npz": saved(sparse.save_npz, TRIANGLE, compressed=False),
    "g.mat": saved(scipy.io.savemat, {"A": TRIANGLE}),
    "g.graphml": written(nx.write_graphml, chain()),
    "g.gexf": written(nx.write_gexf, chain()),
    "g.gml": written(nx.write_gml, chain()),
    "g.net": written(nx.write_pajek, chain()),
    "g.adjlist": written(nx.write_adjlist, chain()),
    "multiline.adjlist": written(nx.write_multiline_adjlist, chain()),
    "g.txt": written(nx.write_edgelist, chain()),
    "g.obo": (MISREAD / "part-of-by-id.obo").read_bytes(),
}


@pytest.mark.parametrize(
    ("name", "nodes", "edges", "symmetric"),
    [
        ("comment-first.obo", 2, 1, False),
        ("part-of-by-id.obo", 4, 3, False),
        ("small.net", 3, 2, True),
        ("counted.net", 4, 4, False),
        ("small.gml", 2, 1, True),
        ("small.adjlist", 5, 10, False),
        ("small.npz", 3, 3, False),
        ("small.mat", 3, 3, False),
        ("nx-empty-data.txt", 3, 3, False),
        ("nx-weight.txt", 3, 3, False),
        ("counts.mtx", 9, 6, False),
    ],
)
def test_files_that_were_misread(name, nodes, edges, symmetric):
    graph = read((MISREAD / name).read_bytes(), name)
    assert (graph.node_count, len(graph.edges), graph.symmetric) == (nodes, edges, symmetric)
    assert graph.is_hierarchy == name.endswith(".obo")
    assert graph.origin.path == name


@pytest.mark.parametrize("name", SAMPLES)
def test_columns_turn_or_confirm_every_format_through_a_pipe(name):
    listed = pairs(read(SAMPLES[name], name))
    kept, turned = (read(SAMPLES[name], columns=columns) for columns in ("1,2", "2,1"))
    assert pairs(kept) == listed
    assert pairs(turned) == [pair[::-1] for pair in listed]
    assert kept.weights is turned.weights is None
    assert (kept.origin.end_columns, turned.origin.end_columns) == ((0, 1), (1, 0))


@pytest.mark.parametrize("name", sorted(SAMPLES.keys() - {"g.txt"}))
@pytest.mark.parametrize("form", [{"columns": "2,3"}, {"header": True}, {"separator": "|"}])
def test_table_settings_are_refused(name, form):
    with pytest.raises(EmbedgraphError, match=f"{name}: .*{next(iter(form))}"):
        read(SAMPLES[name], name, **form)


@pytest.mark.parametrize(
    ("path", "text"),
    [
        *((path, "1 2\n2 3\n") for path in ("g.net", "g.mat", "g.mtx", "g.gml", "g.obo")),
        ("-", ""),
        ("-", "MATLAB language\n"),
        ("-", "graph\ttree\n"),
        ("-", "<a>\t<b>\n"),
        ("-", "<Ontology>\t<Thing>\n<html>\t<body>\n"),
        ("-", "[[1984]]\t[[Novel]]\n"),
        ("-", "(1, 2)\n(2, 3)\n"),
        ("-", "{a}\t{}\n"),
        ("-", "a\tis\tb\t{}\n"),
        ("-", "% sym\n1 2\n"),
    ],
)
def test_tables_are_left_alone(path, text):
    assert read(text, path) is None


def test_a_table_loads_no_library():
    code = (
        "import sys; from embedgraph.files import formats, graphs;"
        "graphs.named_graph('g', b'a b', formats.TableFormat(), False);"
        "assert not {'networkx', 'fastobo', 'scipy.io'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True, cwd=MISREAD.parents[1])


@pytest.mark.parametrize(
    ("options", "names"),
    [
        ({}, "4 2 10 1"),
        ({"target_first": True}, "2 4 10 1"),
        ({"columns": "2,1,3"}, "2 4 10 1"),
        ({"columns": "2,1,3", "target_first": True}, "4 2 10 1"),
    ],
)
def test_a_market_file_keeps_its_order_and_its_isolated_nodes(options, names):
    graph = read(MARKET + "real symmetric\n10 10 2\n\n4 2 0.5\n\n10 4 0\n", **options)
    assert graph.names.to_pylist()[:4] == names.split()
    assert (graph.node_count, graph.symmetric, list(graph.weights)) == (10, True, [0.5, 0])


@pytest.mark.parametrize(
    ("content", "form"),
    [
        (GENERAL[1:] + "2 2 1\n1 2 0.5", {}),
        ("\ufeff" + GENERAL.lower() + "2 2 1\r\n1\t2\t.5\r\n", {}),
        (MARKET + "integer general\n2 2 1\n1 2 0.5\n", {"separator": "space", "header": False}),
        (GENERAL + "2 2 1\n1 2 0,5\n", {}),
        (GENERAL + "2 2 1\n1 2 +0.05e+1\n", {}),
        (GENERAL + "2,2,1\n1,2,0.5\n", {}),
        ((GENERAL + "2 2 1\n1 2 0.5\n").encode("utf-16"), {"encoding": "utf-16"}),
    ],
)
def test_market_files_that_are_off_the_specification(content, form):
    graph = read(content, **form)
    assert (pairs(graph), list(graph.weights)) == ([("1", "2")], [0.5])


@pytest.mark.parametrize("symmetry", ["general", "symmetric", "skew-symmetric"])
@pytest.mark.parametrize("layout", [np.asarray, sparse.coo_array])
def test_a_market_matrix_is_scipys(symmetry, layout, rng):
    values = rng.integers(0, 3, (5, 5)) / 2
    values += {"general": 0, "symmetric": 1, "skew-symmetric": -1}[symmetry] * values.T
    data = saved(scipy.io.mmwrite, layout(values), symmetry=symmetry)
    np.testing.assert_array_equal(sparse_matrix("-", data).toarray(), values)


def test_two_kinds_of_node():
    square = read(MARKET + "pattern symmetric\n2 2 1\n2 1\n", bipartite=True)
    assert pairs(square) == [("row:2", "column:1"), ("row:1", "column:2")]
    turned = read(MARKET + "pattern general\n2 3 1\n1 3\n", columns="2,1")
    assert (pairs(turned), turned.sides) == ([("column:3", "row:1")], ("column:", "row:"))
    listed = read("1 1 2\n3\n", "g.adjlist", bipartite=True)
    assert listed.names.to_pylist() == ["left:1", "right:1", "right:2", "left:3"]
    with pytest.raises(EmbedgraphError, match="bipartite does not apply"):
        read(SAMPLES["g.gml"], bipartite=True)
    with pytest.raises(EmbedgraphError, match="leave out bipartite=False"):
        read(MARKET + "pattern general\n2 3 1\n1 3\n", bipartite=False)


@pytest.mark.parametrize(
    "content", [GENERAL + "2 2 1\n1 2 -1\n", "a b {'weight': -1}\n", "*Vertices 2\n*Arcs\n1 2 -1\n"]
)
def test_negative_weights_name_a_remedy_that_works(content):
    with pytest.raises(EmbedgraphError, match="columns='1,2'"):
        read(content)
    assert read(content, columns="1,2").weights is read(content, weighted=False).weights is None


@pytest.mark.parametrize("layout", ["csr", "csc", "coo", "bsr", "dia"])
def test_a_symmetric_matrix_gives_each_edge_once(layout):
    graph = read(saved(sparse.save_npz, (TRIANGLE + TRIANGLE.T).asformat(layout)))
    assert (graph.symmetric, graph.names.to_pylist()) == (True, ["0", "1", "2"])
    assert sorted(graph.weights[graph.weights > 0]) == [2, 3, 4]


def test_the_matrix_of_a_matlab_file_is_chosen_or_asked_for():
    labelled = {"network": TRIANGLE, "group": sparse.csr_array(np.ones((3, 2))), "count": 3}
    for variables in labelled, {"Problem": {"A": TRIANGLE, "title": "t"}}:
        assert sorted(read(saved(scipy.io.savemat, variables)).weights) == [2, 3, 4]
    with pytest.raises(EmbedgraphError, match=r"several matrices \('network', 'group'\).*save"):
        sparse_matrix("-", saved(scipy.io.savemat, labelled))


@pytest.mark.parametrize("kind", [nx.Graph, nx.DiGraph, nx.MultiGraph, nx.MultiDiGraph])
@pytest.mark.parametrize("write", [nx.write_graphml, nx.write_gexf, nx.write_gml, nx.write_pajek])
def test_what_networkx_writes_is_read_back(kind, write):
    network = chain(kind)
    network.add_edge("a", "b", weight=4.0)
    graph, expected = read(written(write, network)), from_networkx(network)
    assert graph.names.to_pylist() == list(network)
    assert (pairs(graph), graph.symmetric) == (pairs(expected), expected.symmetric)
    assert list(graph.weights) == list(expected.weights)


@pytest.mark.parametrize(("second", "names"), [("y", ["x", "y"]), ("x", ["1", "2"])])
@pytest.mark.parametrize(
    "template",
    [
        '*Vertices 2\n1 "x"\n2 "@"\n*Arcs\n1 2\n',
        'graph [ node [ id 1 label "x" ] node [ id 2 label "@" ] edge [ source 1 target 2 ] ]',
        '<gexf><graph><nodes><node id="1" label="x"/><node id="2" label="@"/></nodes>'
        '<edges><edge source="1" target="2"/></edges></graph></gexf>',
        '<graphml><key id="k" for="node" attr.name="name"/><graph><node id="1"><data key="k">x'
        '</data></node><node id="2"><data key="k">@</data></node><edge source="1" target="2"/>'
        "</graph></graphml>",
    ],
)
def test_labels_are_names_if_they_are_unique(template, second, names):
    assert read(template.replace("@", second)).names.to_pylist() == names


@pytest.mark.parametrize(
    "text",
    [
        "% c\n*Network n\n*Vertices 3\n*Arcs\n1 2 1 c Blue\n\n*Edges\n2 3\n",
        "*vertices 3\n*arcslist\n1 2\n*edgeslist\n2 3\n*Partition p\n*Vertices 3\n1\n1\n2\n",
        "*Vertices 3\n*Matrix\n0 1.0 0\n0 0 1\n0 1 0\n",
        '<graphml><graph edgedefault="directed"><node id="1"><graph><edge source="1" target="2"/>'
        '</graph></node><edge source="2" target="3" directed="false"/></graph></graphml>',
        '<gexf><graph><edges><edge source="1" target="2" type="directed"/>'
        '<edge source="2" target="3"/></edges></graph></gexf>',
    ],
)
def test_a_mixed_graph_lists_its_undirected_edges_both_ways(text):
    graph = read(text)
    assert (pairs(graph), graph.symmetric) == ([("1", "2"), ("2", "3"), ("3", "2")], False)


def test_an_edge_list_of_networkx_keeps_its_order():
    graph = read("C# b {'weight': np.float64(3.0)}\nc a {'color': '#fff'}\nC# a {'weight': 2}\n")
    assert pairs(graph) == [("C#", "b"), ("c", "a"), ("C#", "a")]
    assert list(graph.weights) == [3, 1, 2]
    assert pairs(read("sea lion\tmammal\t{}\n")) == [("sea lion", "mammal")]


def test_an_ontology_follows_the_specification(caplog):
    caplog.set_level(logging.INFO, "embedgraph")
    graph = read(
        "! top\nontology: x\n[Term]\nname: a\nid: A\n\n! note\nrelationship: p D {x=y}\n"
        'is_a: B  ! b\nis_a: C! c {d}\nexact_synonym: "old" []\nrelationship: regulates E\n'
        'is_a: F {gci_relation="part_of", gci_filler="G"} ! f\n! last\n'
        "[Term] ! comment\nid: B\nis_a: Old\nis_a: two words\n[Term]\nid: two words\n"
        "[Term]\nid: Old\nis_obsolete: true\n[Typedef]\nid: p\nxref: BFO:0000050\nis_a: q\n"
    )
    assert pairs(graph) == [("A", "B"), ("A", "C"), ("A", "D"), ("B", "two words")]
    assert "1 links that hold only in some context" in caplog.text


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (GENERAL + "2 2 1\n1 3 1\n", "Line 3: Column index out of bounds"),
        (GENERAL + "2 2 2\n1 2 1.000\n", "-:2: the sizes '2 2 2' do not match"),
        (GENERAL + "2 2 1\n1 2 1\n2 1 1\n", "-:2: the sizes '2 2 1' do not match"),
        (GENERAL + "2 2 99999999999\n1 2 1\n", "do not match"),
        (GENERAL + "2000000000 2000000000 1\n1 2 1\n", "too many for its 1 entries"),
        (GENERAL + "2 2 1\n1 2 1.5D3\n", "-:3: '1 2 1.5D3' holds more"),
        (GENERAL + "2 2 1\n1 2 1\0\n", "-:3: "),
        (MARKET + "complex general\n2 2 1\n1 2 1 1\n", "only a real"),
        ("%%MatrixMarket matrix array real general\n99999 99999\n1\n", "do not match"),
        (saved(np.savez, points=np.eye(2)), "'points'.*save_npz"),
        (
            saved(np.savez, format="csr", shape=[2, 2], data=[1], indices=[9], indptr=[0, 1, 1]),
            "save_npz",
        ),
        (
            saved(np.savez, format="dia", shape=[10**8, 2], data=[[1, 1]], offsets=[0]),
            "too short for 100,000,000 rows",
        ),
        (b"MATLAB 7.3 MAT-file", "'-v7'"),
        (saved(scipy.io.savemat, {"edges": np.ones((5, 2))}), "CSV.*bipartite=True"),
        ("*Vertices 2000000000\n*Arcs\n1 2\n", "the count after"),
        ("*Vertices 2\n*Arcs\n1 3\n", "'3', which is not a vertex"),
        ("*Vertices 2\n*Arcs\n1 2 0,5\n", "not two vertices and a weight"),
        ("a b {}\nsea lion b {}\n", "names hold spaces"),
        ("<graphml><graph/><graph/></graphml>", "holds 2 graphs"),
        ('<!DOCTYPE graphml [<!ENTITY e SYSTEM "other">]><graphml>&e;</graphml>', "entities"),
        ("[Term]\nid: A\nis_a: B C\n", "mend the line 'is_a: B C'"),
        ("[Term]\nid: A:\\n\nis_a: B\n", "a line break in the id"),
        ("[Term]\nis_a: B\n", "without an id"),
        ((MISREAD / "small.nwk").read_bytes(), "Newick.*Phylo"),
        ("// c\ndigraph G {\na -> b\n}", "DOT.*gv2gml"),
        ('{\n "nodes": []}', "JSON"),
        ("@prefix a: <urn:a> .\n", "Turtle"),
        ("<urn:a> <urn:p> <urn:b> .\n", "N-Triples"),
        ('<?xml version="1.0"?>\n<rdf:RDF xmlns:rdf="urn:a">', "OWL.*robot"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_bad_files_get_their_cause(content, message):
    with pytest.raises(EmbedgraphError, match=message):
        read(content)


def test_xml_does_not_load_its_document_type():
    Path("other.dtd").write_text('<!ATTLIST graph edgedefault CDATA "directed">')
    body = '<graphml><graph><edge source="a" target="b"/></graph></graphml>'
    assert read('<!DOCTYPE graphml SYSTEM "other.dtd">' + body).symmetric


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", SAMPLES)
def test_a_damaged_file_is_read_or_refused_quietly(name, capfd):
    rng = random.Random(1)
    for _ in range(3 if name == "g.mat" else 200):
        data = bytearray(SAMPLES[name])
        at = rng.randrange(len(data))
        data[at : at + rng.randrange(3)] = rng.choice([rng.randbytes(1), b"", b"\n", b"9" * 12])
        message = name
        try:
            read(bytes(data), name)
        except EmbedgraphError as error:
            message = str(error)
        assert message.startswith(name)
    assert not capfd.readouterr().err


def test_a_networkx_graph_keeps_its_own_nodes():
    network = nx.MultiGraph([((0, 0), (0, 1), {"weight": 2}), ((0, 0), (0, 1))])
    network.add_node((5, 5))
    graph = from_networkx(network)
    assert graph.names.tolist() == [(0, 0), (0, 1), (5, 5)]
    assert (graph.edges.tolist(), list(graph.weights)) == ([[0, 1], [0, 1]], [2, 1])
    assert graph.symmetric
    assert from_networkx(nx.DiGraph([(1, 2)])).weights is None
    with pytest.raises(EmbedgraphError, match="'1' -> '2' has the weight 'heavy'"):
        from_networkx(nx.Graph([(1, 2, {"weight": "heavy"})]))
