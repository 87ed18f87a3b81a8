"""Which columns of a table are read as its edges: the right ones, or none until the user says."""

import csv
import io

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from conftest import ROOT, offered_keywords, run, write
from scipy import sparse

from embedgraph import LINE, FirstOrderLINE, PoincareEmbedding
from embedgraph.api.graphs import as_graph
from embedgraph.errors import EmbedgraphError
from embedgraph.files.edges import read_edges
from embedgraph.files.formats import TableFormat
from embedgraph.files.vectors import read_vectors

MISREAD = ROOT / "tests" / "misread"
TREE = [("a", "r"), ("b", "r"), ("c", "a"), ("d", "a")]


def read(path, **form):
    return read_edges(str(path), TableFormat(**form), weighted=True)


def named_edges(graph):
    names = [graph.name(node) for node in range(graph.node_count)]
    return [(names[source], names[target]) for source, target in graph.edges]


@pytest.mark.parametrize(
    ("name", "nodes", "edges", "first", "weights"),
    [
        ("triples-numeric-ids.tsv", 5, 4, "00500101 00500100", None),
        ("numeric.sif", 4, 4, "101 102", None),
        ("plain.sif", 4, 4, "alvorn belmick", None),
        ("kgx.tsv", 4, 4, "X:1 X:2", None),
        ("id-name-parent.csv", 5, 4, "20 10", None),
        ("id-parent-name.csv", 5, 4, "20 10", None),
        ("pandas-filtered.csv", 4, 4, "11 12", None),
        ("pandas-default.csv", 4, 4, "11 12", None),
        ("string-export.tsv", 3, 3, "QLT1 BRN2", [0.9, 0.5, 0.7]),
        ("u-v-time.csv", 4, 4, "alvorn belmick", None),
        ("unix-times.txt", 4, 4, "alvorn belmick", None),
        ("nx-empty-data.txt", 3, 3, "alvorn belmick", None),
        ("nx-weight.txt", 3, 3, "alvorn belmick", [3, 1, 2]),
        ("tf-target.tsv", 4, 4, "QLT1 BRN2", None),
        ("hash-header.tsv", 4, 4, "quillex QLT1", None),
        ("ratings.csv", 7, 6, "user_id:1 item_id:1", [5, 3, 4, 2, 1, 5]),
        ("colons.dat", 4, 3, "1 11", [5, 3, 4]),
        ("empty-parent.csv", 6, 5, "2 1", None),
        ("null-parent.csv", 6, 4, "3 1", None),
        ("float-parent.csv", 7, 6, "2 1", None),
        ("paths.txt", 5, 4, "Tarvels Ombra", None),
        ("id-and-path.tsv", 5, 4, "Tarvels Ombra", None),
        ("tree-numbers.txt", 5, 4, "A01.111 A01", None),
        ("r-matrix.csv", 4, 3, "2 1", None),
    ],
)
def test_files_that_are_read_with_no_flag(name, nodes, edges, first, weights):
    graph = read(MISREAD / name)
    assert (graph.node_count, len(graph.edges)) == (nodes, edges)
    assert named_edges(graph)[0] == tuple(first.split())
    assert (None if graph.weights is None else graph.weights.tolist()) == weights


@pytest.mark.parametrize(
    ("name", "columns", "nodes", "edges"),
    [
        ("time-first.txt", "2,3", 4, 5),
        ("signed.csv", "1,2", 3, 3),
        ("count-first.txt", "1,2", 4, 4),
    ],
)
def test_files_whose_error_offers_the_right_reading(name, columns, nodes, edges):
    with pytest.raises(EmbedgraphError) as caught:
        read(MISREAD / name)
    assert offered_keywords(caught.value)[0] == {"columns": columns}
    graph = read(MISREAD / name, columns=columns)
    assert (graph.node_count, len(graph.edges), graph.weights) == (nodes, edges, None)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("node-tab-list.txt", "lists of nodes.*one edge to a line"),
        ("tuples.txt", "a tuple.*one edge to a line"),
    ],
)
def test_files_that_are_named_with_a_way_to_convert_them(name, message):
    with pytest.raises(EmbedgraphError, match=message):
        read(MISREAD / name)


@pytest.mark.parametrize(
    "content",
    [
        "staffID,title,reportsTo\nr,Chief,NULL\na,Head,r\nb,Clerk,r\nc,Cook,a\nd,Porter,a\n",
        "Item ID,Has Child,Parent ID,Tags\na,1,r,;x;y\nb,0,r,;x\nc,0,a,;y;z\nd,0,a,\n",
        "x://1 : r\nx://2 : r > a\nx://3 : r > b\nx://4 : r > a > c\nx://5 : r > a > d\n",
        "ITEM_KEY,ITEM,IS_CHILD_OF\nk1,a,r\nk2,b,r\nk3,c,a\nk4,d,a\n",
        "k1,r>a\nk2,r>b\nk3,r>a>c\nk4,r>a>d\n",
        "Class,Parents,Old parent\nr,,\na,r,\nb,r,a\nc,a,\nd,a,\n",
        'id,parent,notes\na,r,"two\nlines, ""quoted"""\nb,r,\nc,a,"x\n\ny"\nd,a,\n',
        "r\nr/a\nr/b\nr/a/c\nr/a/d\n",
        "code,category\nk1,r|a\nk2,r|b\nk3,r|a|c\nk4,r|a|d\nk0,r\n",
        "Tier 1,Tier 2,Tier 3\nr,,\n,a,\n,b,\n,a,c\n,,d\n",
        'id,parent,x,y,notes\na,r,1;2,,"x\ny"\nb,r,1;2,,\nc,a,1;2,,\nd,a,1;2,,\n',
        "L3,L2,L1\n,a,r\n,b,r\nc,a,r\nd,a,r\n",
        "from,to,path\na,r,x > y\nb,r,x > y\nc,a,x > z\nd,a,x > z\n",
        "id,parent_id,x,y,z\n" + "".join(f"{a},{b}{',Category x' * 3}\n" for a, b in TREE),
        "1,r,,\n2,r,a,\n3,r,b,\n4,r,a,c\n5,r,a,d\n",
        "Level 1\tLevel 2\tLevel 3\nr\ta\ta\nr\tb\tb\nr\ta\tc\nr\ta\td\n",
        ",a,b,c,d,r\na,0,0,0,0,1\nb,0,0,0,0,1\nc,1,0,0,0,0\nd,1,0,0,0,0\nr,0,0,0,0,0\n",
        ";r;d;c;b;a\na;1;;;;\nb;1;;;;\nc;;;;;1\nd;;;;;1\nr;;;;;\n",
        "a b c d r\n0 0 0 0 1\n0 0 0 0 1\n1 0 0 0 0\n1 0 0 0 0\n0 0 0 0 0\n",
        '"a" "b" "c" "d" "r"\n"a" 0 0 0 0 1\n"b" 0 0 0 0 1\n'
        '"c" 1 0 0 0 0\n"d" 1 0 0 0 0\n"r" 0 0 0 0 0\n',
        "r -1\na r\nb r\nc a\nd a\n",
        "Ids,,Our tiers\nUnique ID,Parent,Name\nr,,R\na,r,A\nb,r,B\nc,a,C\nd,a,D\n",
        "_id,name,_start,_end\n1,x,,\n2,y,,\n,,a,r\n,,b,r\n,,c,a\n,,d,a\n",
    ],
)
def test_exports_of_one_small_tree(content):
    assert named_edges(read(write("g", content))) == TREE


@pytest.mark.parametrize("mark", ["|", "; "])
def test_a_field_of_several_parents_is_split(mark):
    graph = read(write("g", f"Class ID\tLabel\tParents\nr\tR\t\na\tA\tr\nb\tB\tr{mark}a\n"))
    assert named_edges(graph) == [("a", "r"), ("b", "r"), ("b", "a")]


@pytest.mark.parametrize(
    ("content", "keywords"),
    [
        ("n,r,m\n" + "".join(f"a{n},is,a{n // 2}\n" for n in range(1, 20)), {"header": True}),
        ("Shelf,Code\nr > a,k1\nr > b,k2\nr > a > c,k3\n", {"header": True}),
        ("Cast,Shows\nAl,Up\nBo,Up\nBo,It\nCy,It\nDi,Us\n", {"header": True}),
        (",a,b,c\na,0,2,3\nb,2,0,4\nc,3,4,0\n", {"columns": "1,2,3"}),
        ("who,x,y,z\n" + "".join(f"p{n},0,0,1\n" for n in range(6)), {"bipartite": True}),
        ("".join(f"{n % 37} {n * n % 101}\n" for n in range(400) if n % 7), {"bipartite": True}),
        ("Var1,Var2,edge\na,a,0\na,b,1\nb,a,0\nb,b,0\n", {"columns": "1,2,3"}),
        ("ID,Active,Name,Parent item\n7,1,a,r\n8,1,b,r\n9,1,c,r\n", {"columns": "3,4"}),
        ("".join(f"{100 + n} {3 * n + 1} {n % 5 + 1}\n" for n in range(50)), {"bipartite": True}),
    ],
)
def test_split_evidence_is_asked_about(content, keywords):
    with pytest.raises(EmbedgraphError) as caught:
        read(write("g", content))
    assert keywords in offered_keywords(caught.value)


@pytest.mark.parametrize("columns", [None, "69,70", "from,to"])
def test_the_ends_may_be_the_last_of_many_columns(columns):
    edges = [(f"n{node}", f"n{node // 2}") for node in range(1, 9)]
    headings = [*(f"c{at}" for at in range(68)), "from", "to"]
    frame = pd.DataFrame([["x"] * 68 + list(edge) for edge in edges], columns=headings)
    frame.to_csv("g", index=False)
    assert named_edges(read("g", columns=columns)) == edges
    assert named_edges(as_graph(frame, columns=columns)) == edges


@pytest.mark.parametrize("columns", [None, "2,1"])
def test_an_adjacency_matrix_keeps_its_weights_and_direction(columns, rng):
    weights = rng.integers(1, 9, (12, 12)) * (rng.random((12, 12)) < 0.2)
    names = [f"n {at}" for at in range(12)]
    frame = pd.DataFrame(weights, names, names)
    frame[rng.permutation(names)].to_csv("g")
    graph = read("g", columns=columns and "2,1,3")
    found = np.zeros_like(weights)
    found[tuple(graph.edges.T)] = graph.weights
    assert graph.names.to_pylist() == names
    assert np.array_equal(found, weights.T if columns else weights)
    with pytest.raises(EmbedgraphError, match="from_pandas_adjacency"):
        as_graph(frame)


def test_a_matrix_that_is_not_square_links_two_kinds_of_node():
    write("g", "who,x,y,z\np,0,0,1\nq,1,0,0\nx,1,0,0\ny,0,0,0\nz,0,0,0\n")
    assert named_edges(read("g", bipartite=True)) == [
        ("row:p", "column:z"),
        ("row:q", "column:x"),
        ("row:x", "column:x"),
    ]


def test_line_breaks_in_quotes_keep_the_numbers_of_later_lines():
    with pytest.raises(EmbedgraphError, match=r"g:4: column 'weight'"):
        read(write("g", 'from,to,weight,note\na,b,1,"x\ny"\nb,c,-1,z\n'))
    with pytest.raises(EmbedgraphError, match=r"g:2: .* is not one line"):
        read(write("g", 'from,to\na,"b\nc"\na,d\n'))


@pytest.mark.parametrize(
    "rows",
    [
        [(f"u{n % 9}", f"org{n % 4}/tools/repo{n}") for n in range(30)],
        [(f"10.0.{n % 3}.{n}", f"10.0.{n // 2 % 3}.{n // 2}") for n in range(1, 30)],
        [(f"r/{n % 2}/{n}", f"r/{n % 2}") for n in range(30)] + [("r/0", "r"), ("r/1", "r")],
    ],
)
def test_names_that_look_like_paths_stay_the_ends_of_edges(rows):
    assert named_edges(read(write("g", "".join(f"{a}\t{b}\n" for a, b in rows)))) == rows


def test_a_name_that_holds_a_mark_is_not_split():
    graph = read(write("g", "child\tparent\na\tr\nb\tr\na, b\tr\nc\ta, b\n"))
    assert named_edges(graph)[-1] == ("c", "a, b")


def test_the_reading_is_logged_in_one_line(caplog):
    caplog.set_level("INFO")
    read(MISREAD / "ratings.csv")
    (line,) = [text for text in caplog.messages if "ratings.csv" in text]
    for fact in "line 1 as a header", "'user_id'", "'rating'", "7 nodes and 6 edges", "1 to 5":
        assert fact in line


def test_snaps_comment_makes_a_graph_undirected():
    assert read(write("g", "# Undirected graph: g.txt\n# FromNodeId\tToNodeId\n1\t2\n")).symmetric
    assert not read(write("g", "# Directed graph: g.txt\n1\t2\n")).symmetric


@pytest.mark.parametrize(("last", "symmetric"), [("Undirected", True), ("Directed", False)])
def test_gephis_type_makes_a_graph_undirected(last, symmetric):
    graph = read(write("g", f"Source,Target,Type\na,b,Undirected\nb,c,{last}\n"))
    assert graph.symmetric == symmetric


def test_categories_with_one_last_step_stay_apart():
    graph = read(write("g", "Toys > Other\nTools, Parts > Other\nTools, Parts > Saws\n"))
    assert named_edges(graph) == [
        ("Toys > Other", "Toys"),
        ("Tools, Parts > Other", "Tools, Parts"),
        ("Saws", "Tools, Parts"),
    ]


def test_a_neighbour_graphs_distances_are_not_weights(rng):
    np.save("p.npy", rng.random((40, 3)))
    for output in "g.npz", "g.tsv":
        run(f"rsfk-knn -points p.npy -number-neighbors 5 -output-graph {output}")
    assert sorted(named_edges(read("g.npz"))) == sorted(named_edges(read("g.tsv")))
    assert read("g.npz").weights is None
    assert read("g.npz", columns="1,2,3").weights.max() < 3**0.5


@pytest.mark.parametrize("command", ["poincare -epochs 2", "poincare", "line -epochs 2"])
def test_a_node_without_an_edge_gets_a_vector(command):
    write("g", "id,parent\nroot,\nalone,\na,root\nb,root\nc,a\n")
    run(f"{command} -graph g -dimension 4 -output-vectors v")
    vectors = read_vectors("v")
    assert sorted(vectors.names.to_pylist()) == ["a", "alone", "b", "c", "root"]
    assert np.isfinite(vectors.values).all()


def test_two_kinds_of_node_stay_apart_from_split_to_score(rng):
    pairs = np.unique(rng.integers(1, 30, (300, 2)), axis=0)
    np.savetxt("g", pairs, "%d")
    run("evaluate split --graph g --bipartite 1 --train train --held-out held")
    run("line -graph train -dimension 4 -epochs 5 -output v")
    run("evaluate links --graph train --held-out held --vectors v --metric dot")
    expected = {
        f"{side}:{node}"
        for pair in pairs
        for side, node in zip(("left", "right"), pair, strict=True)
    }
    assert set(read_vectors("v").names.to_pylist()) == expected


HEADINGS = [("source", "target"), ("From", "To"), ("node1", "node2"), ("u", "v"), ("a_id", "b_id")]
NAMES = ["{}", "n{}", "GO:{:07}", "word {}", "{}00"]


def dressed_graph(rng):
    """A table of a random graph, with its true edges and weights."""
    size = int(rng.choice([30, 100, 500]))
    if rng.random() < 0.3:
        pairs = np.column_stack([np.arange(1, size), rng.integers(np.arange(1, size))])
    else:
        pairs = np.unique(rng.integers(size, size=(3 * size, 2)), axis=0)
    pairs = rng.permutation(pairs) if rng.random() < 0.5 else pairs
    name = rng.choice(NAMES)
    ends = [[name.format(node + 1) for node in end] for end in pairs.T]
    count = len(pairs)
    weights = [None, rng.integers(1, 6, count), rng.random(count).round(3) + 1][rng.integers(3)]
    columns = list(zip(HEADINGS[rng.integers(len(HEADINGS))], ends, strict=True))
    columns += [] if weights is None else [("weight", weights)]
    extras = [
        ("timestamp", 1_600_000_000 + rng.integers(10**7, size=count)),
        ("date", [f"2020-01-{day:02}" for day in rng.integers(1, 29, count)]),
        ("relation", rng.choice(["likes", "cites", "is_a"], count)),
        ("note", [f"x{rng.integers(10**9)}y" for _ in range(count)]),
    ]
    for at in rng.choice(len(extras), rng.choice([0, 0, 1, 2]), replace=False):
        columns.insert(rng.integers(len(columns) + 1), extras[at])
    has_header = rng.random() < 0.6
    if has_header and columns[0][0] in ("source", "From") and rng.random() < 0.5:
        columns = [columns[at] for at in rng.permutation(len(columns))]
    if rng.random() < 0.25:
        columns.insert(0, ("", np.arange(count) + rng.integers(2)))
    rows = list(zip(*(values for _, values in columns), strict=True))
    text = io.StringIO()
    writer = csv.writer(text, delimiter=str(rng.choice(list("\t,; "))), lineterminator="\n")
    writer.writerows([[heading for heading, _ in columns]] * has_header + rows)
    return text.getvalue(), list(zip(*ends, strict=True)), weights


def reading_of_dressed_graph(seed):
    """Return "read" or "refused", after checking that no other graph came back."""
    text, edges, weights = dressed_graph(np.random.default_rng(seed))
    try:
        graph = read(write("g", text))
    except EmbedgraphError:
        return "refused"
    assert named_edges(graph) == edges, text[:200]
    assert np.array_equal(graph.weights, weights), text[:200]
    return "read"


def test_a_graph_in_random_dress_comes_back_or_is_refused():
    readings = [reading_of_dressed_graph(seed) for seed in range(600)]
    assert readings.count("read") > 0.8 * len(readings)


@pytest.mark.parametrize(
    "name",
    [
        "kgx.tsv",
        "id-name-parent.csv",
        "pandas-filtered.csv",
        "u-v-time.csv",
        "ratings.csv",
        "empty-parent.csv",
        "null-parent.csv",
    ],
)
def test_a_frame_and_parquet_are_read_as_the_file_is(name):
    frame = pd.read_csv(MISREAD / name, sep="\t" if name.endswith(".tsv") else ",")
    frame.to_parquet("g.parquet")
    expected = read(MISREAD / name)
    for graph in as_graph(frame), read("g.parquet"):
        assert named_edges(graph) == named_edges(expected)
        assert (graph.node_count, graph.sides) == (expected.node_count, expected.sides)
        assert np.array_equal(graph.weights, expected.weights)


def test_a_frame_may_hold_a_taxonomy():
    paths = pd.DataFrame({"category": ["r > a", "r > b", "r > a > c", "r > a > d"]})
    levels = paths["category"].str.split(" > ", expand=True).add_prefix("level")
    for frame in paths, levels:
        assert named_edges(as_graph(frame)) == TREE


def test_a_frames_headings_or_columns_give_the_direction():
    frame = pd.DataFrame({"parent": list("rraa"), "child": list("abcd")})
    assert named_edges(as_graph(frame))[0] == ("a", "r")
    assert named_edges(as_graph(frame, columns="1,2"))[0] == ("r", "a")
    model = PoincareEmbedding().fit(frame)
    assert model.nodes_[np.linalg.norm(model.embedding_, axis=1).argmin()] == "r"


def test_the_classes_take_networkx_graphs():
    graph = nx.karate_club_graph()
    graph.add_node("alone")
    model = LINE(dimension=4, epochs=20).fit(graph)
    assert model.nodes_.tolist() == list(graph)
    matrix = nx.to_scipy_sparse_array(graph)
    assert np.array_equal(model.embedding_, LINE(dimension=4, epochs=20).fit_transform(matrix))


def test_the_classes_take_two_kinds_of_node():
    pairs = np.array([[0, 0], [0, 1], [1, 1], [1, 2]])
    matrix = sparse.coo_array((np.ones(4), pairs.T))
    by_pairs = LINE(dimension=4, epochs=20, bipartite=True).fit(pairs)
    assert by_pairs.nodes_.tolist() == ["left:0", "left:1", "right:0", "right:1", "right:2"]
    assert np.array_equal(by_pairs.embedding_, LINE(dimension=4, epochs=20).fit_transform(matrix))
    named = PoincareEmbedding(epochs=2, bipartite=True).fit([("a", "a"), ("b", "a")])
    assert named.nodes_.tolist() == ["left:a", "right:a", "left:b"]
    assert FirstOrderLINE(4, 2, verbose=False, bipartite=True).fit_transform(pairs).shape == (5, 4)
