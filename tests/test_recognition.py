"""Which graphs count as hierarchies, which way they point, and which of their edges are wrong."""

import json
import logging
from pathlib import Path

import networkx as nx
import numpy as np
import pytest
from conftest import MAMMALS, run, shared, write

from embedgraph import PoincareEmbedding
from embedgraph.graph import recognition
from embedgraph.graph.hierarchy import CycleError
from embedgraph.graph.recognition import as_hierarchy, as_parent_first, take_as_hierarchy
from embedgraph.plot.scene import structure_of

MAMMAL_LINES = MAMMALS.read_text().splitlines()


def train(graph, flags="", code=0):
    return run(f"poincare -dimension 10 -output-vectors v {flags} -graph", graph, code=code).stderr


def mean_precision(graph=MAMMALS):
    result = run("evaluate --vectors v --include-map --json --closure --graph", graph)
    return json.loads(result.stdout)["map"]


def as_edges(pairs):
    return np.array(list(pairs), np.uint32)


def as_set(edges):
    return set(map(tuple, np.asarray(edges).tolist()))


def saved(edges, header=""):
    return write("g", header + "".join(f"{source}\t{target}\n" for source, target in edges))


def recognised(edges):
    return as_hierarchy(edges, int(edges.max()) + 1, str)


def closed(edges):
    return as_edges(nx.transitive_closure_dag(nx.DiGraph(edges.tolist())).edges)


def tree(rng, count=300):
    children = np.arange(1, count)
    return as_edges(zip(children, children * rng.random(count - 1), strict=True))


def ontology(rng, count=1500):
    """About 1.7 parents for each term, which are near one another, as in the Gene Ontology."""
    parents = np.r_[0, tree(rng, count)[:, 1]]
    edges = [(child, parents[child]) for child in range(1, count)]
    for child in range(1, count):
        uncles = np.flatnonzero(parents[:child] == parents[parents[child]])
        edges += [(child, uncle) for uncle in rng.choice(uncles, int(rng.random() < 0.9))]
    return np.unique(as_edges(edges), axis=0)


def sorted_pairs(graph):
    return np.sort(as_edges(nx.convert_node_labels_to_integers(graph).edges), axis=1)


def roads(rng):
    edges = sorted_pairs(nx.grid_2d_graph(40, 40))
    return edges[rng.random(len(edges)) < 0.65]


def citations(rng):
    citing = np.arange(1, 2000).repeat(rng.poisson(2, 1999))
    return as_edges(zip(citing * rng.random(len(citing)), citing, strict=True))


HIERARCHIES = {
    "tree": tree,
    "closed tree": lambda rng: closed(tree(rng)),
    "tree numbered from the leaves": lambda rng: 299 - tree(rng),
    "chain": lambda rng: as_edges((node, node + 1) for node in range(500)),
    "closed chain": lambda rng: as_edges(zip(*np.triu_indices(60, 1), strict=True)),
    "forest": lambda rng: np.vstack([tree(rng, 5) + 5 * part for part in range(100)]),
    "ontology": ontology,
    "closed ontology": lambda rng: closed(ontology(rng)),
    "diamond": lambda rng: as_edges([(0, 1), (0, 2), (1, 3), (2, 3)]),
}
NETWORKS = {
    "small grid": lambda rng: sorted_pairs(nx.grid_2d_graph(4, 4)),
    "grid": lambda rng: sorted_pairs(nx.grid_2d_graph(60, 60)),
    "ladder": lambda rng: sorted_pairs(nx.ladder_graph(1000)),
    "roads": roads,
    "ring": lambda rng: sorted_pairs(nx.cycle_graph(2000)),
    "ring lattice": lambda rng: sorted_pairs(nx.watts_strogatz_graph(2000, 4, 0, rng)),
    "small world": lambda rng: sorted_pairs(nx.watts_strogatz_graph(2000, 4, 0.1, rng)),
    "friendships": lambda rng: sorted_pairs(nx.barabasi_albert_graph(2000, 2, rng)),
    "sparse random": lambda rng: sorted_pairs(nx.gnm_random_graph(2000, 1100, rng)),
    "citations": citations,
    "tree with random ids": lambda rng: np.sort(as_edges(rng.permutation(300)[tree(rng)]), axis=1),
    "tree-like": lambda rng: np.vstack([tree(rng), tree(rng)[::10]])[:, ::-1],
    "path too long to close": lambda rng: as_edges((node, node + 1) for node in range(30_000)),
}


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("kind", HIERARCHIES)
def test_a_hierarchy_passes_whole(kind, seed):
    edges = HIERARCHIES[kind](np.random.default_rng(seed))
    found = recognised(edges)
    assert as_set(found.closed.ancestors.edges()) == as_set(closed(edges))
    assert as_parent_first(edges, int(edges.max()) + 1, str) is None


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("kind", NETWORKS)
def test_a_sorted_network_fails_before_any_closure_is_built(kind, seed, monkeypatch):
    edges = NETWORKS[kind](np.random.default_rng(seed))
    if kind not in ("tree-like", "small grid"):  # Their closures are hardly larger than they are.
        monkeypatch.delattr(recognition, "closure")
    assert recognised(edges) is None
    assert as_parent_first(edges, int(edges.max()) + 1, str) is None


@pytest.mark.parametrize("kind", ["small grid", "roads", "friendships", "tree with random ids"])
def test_the_commands_and_the_class_agree_on_a_sorted_network(kind, rng):
    edges = NETWORKS[kind](rng)
    assert "is no hierarchy, so its edges go both ways" in train(saved(edges), "-epochs 1")
    assert f"/{len(edges):06d} problems" in train("g", "-epochs 1 -directed 1")
    assert structure_of(edges, int(edges.max()) + 1, str).tree is None
    write("h", Path("g").read_text().splitlines()[-1])
    result = run("evaluate links --json --held-out h --vectors v --graph", saved(edges[:-1]))
    assert json.loads(result.stdout)["baseline"] == "common neighbours"


def test_a_grid_trains_under_the_defaults_and_is_fitted_when_asked(rng):
    edges = NETWORKS["small grid"](rng)
    assert "Method: sgd (the graph is no hierarchy" in train(saved(edges))
    assert PoincareEmbedding(dimension=4).fit(edges).method_ == "sgd"
    assert "Method: hierarchy" in train("g", "-method hierarchy")
    assert "Method: hierarchy" in train(saved(edges, "child\tparent\n"))


@pytest.mark.parametrize("seed", range(20))
@pytest.mark.parametrize("replaces", [False, True])
def test_reversed_lines_of_a_closure_do_little_harm(seed, replaces):
    rng = np.random.default_rng(seed)
    truth = rng.permutation(closed(tree(rng)))
    rows = rng.choice(len(truth), 1 + seed % 5, replace=False)
    edges = np.vstack([np.delete(truth, rows, axis=0) if replaces else truth, truth[rows, ::-1]])
    found = recognised(rng.permutation(edges))
    # A parent and its only child cannot be told apart, and a replaced direct pair is lost.
    assert len(as_set(found.closed.ancestors.edges()) ^ as_set(truth)) <= 4 * len(rows)


@pytest.mark.parametrize("seed", range(20))
def test_a_line_added_to_direct_edges_is_left_out_whatever_cycle_it_closes(seed):
    rng = np.random.default_rng(seed)
    truth = rng.permutation(tree(rng))
    pairs = closed(truth)
    wrong = rng.choice(pairs[pairs[:, 1] == 0] if seed % 2 else pairs)[::-1]
    assert recognised(np.vstack([truth, wrong])).left_out.tolist() == [wrong.tolist()]
    if wrong[0] != 0:  # Below the root, the place of the line does not matter.
        assert recognised(np.vstack([wrong, truth])).left_out.tolist() == [wrong.tolist()]


@pytest.mark.parametrize("seed", range(40))
def test_any_graph_is_left_without_a_cycle_or_refused(seed):
    rng = np.random.default_rng(seed)
    edges = rng.choice([tree, ontology])(rng, 80)
    edges = np.vstack([edges, closed(edges)[:: 1 + seed % 3], rng.integers(80, size=(seed, 2))])
    edges = as_edges(rng.permutation(edges[edges[:, 0] != edges[:, 1]]))
    graph = nx.DiGraph(edges.tolist())
    try:
        found = take_as_hierarchy(edges, 80)
    except CycleError as cycle:
        cycle_edges = set(nx.utils.pairwise(cycle.nodes, cyclic=True))
    else:
        cycle_edges = set()
        assert as_set(found.left_out) <= as_set(edges)
        graph.remove_edges_from(found.left_out.tolist())
        assert as_set(found.closed.ancestors.edges()) == set(nx.transitive_closure_dag(graph).edges)
    assert cycle_edges <= as_set(edges)
    assert not cycle_edges or seed > 3


@pytest.mark.parametrize("missing", [0.002, 0.02, 0.1, 0.3])
def test_a_closure_with_gaps_loses_no_line(missing, rng):
    edges = closed(tree(rng, 2000))
    assert not len(recognised(edges[rng.random(len(edges)) > missing]).left_out)


def test_a_line_that_joins_two_closures_stays(rng):
    upper = closed(tree(rng))
    edges = np.vstack([upper, closed(tree(rng)) + 300, as_edges([(300, 299)])])
    assert not len(recognised(edges).left_out)


@pytest.mark.parametrize("name", ["cora.edges.txt", "wiki.edges.txt"])
def test_a_network_with_many_cycles_is_no_hierarchy(name):
    message = train(shared(f"data/{name}"), "-method hierarchy", code=1)
    assert "is no hierarchy, for it has a cycle" in message


@pytest.mark.parametrize("replaces", [False, True])
@pytest.mark.parametrize(
    ("child", "ancestor"),
    [
        ("pug.n.01", "mammal.n.01"),
        ("pug.n.01", "dog.n.01"),
        ("dog.n.01", "carnivore.n.01"),
        ("placental.n.01", "mammal.n.01"),
        ("tusker.n.01", "mammal.n.01"),
    ],
)
def test_the_mammals_with_a_reversed_line(child, ancestor, replaces):
    lines = list(MAMMAL_LINES)
    row = lines.index(f"{child}\t{ancestor}")
    lines[row : row + replaces] = [f"{ancestor}\t{child}"]
    log = train(write("g", "# Mammals\n" + "\n".join(lines)), "-iterations 200")
    assert "left out 1 of the edges" in log
    assert f"g:{row + 2}: '{ancestor}' -> '{child}'" in log
    assert mean_precision() >= 0.97
    assert mean_precision("g") >= 0.97


def test_the_class_and_link_prediction_leave_a_reversed_line_out(caplog):
    wrong = "mammal.n.01\tpug.n.01"
    with caplog.at_level(logging.WARNING, "embedgraph"):
        model = PoincareEmbedding(dimension=10).fit([row.split() for row in [wrong, *MAMMAL_LINES]])
    assert model.method_ == "hierarchy"
    assert "'mammal.n.01' -> 'pug.n.01'" in caplog.text
    assert "Method: hierarchy (the graph is" in train(
        write("t", "\n".join([*MAMMAL_LINES[9:], wrong]))
    )
    write("h", "\n".join([*MAMMAL_LINES[:9], "dog.n.01\tpug.n.01"]))
    result = run("evaluate links --json --graph t --held-out h --vectors v")
    assert json.loads(result.stdout)["baseline"] == "transitive closure"
    assert "t:6534: 'mammal.n.01'" in result.stderr
    assert "h:10: 'dog.n.01'" in result.stderr


@pytest.mark.parametrize("flags", ["", "-epochs 1", "-method sgd", "-method hierarchy"])
def test_a_parent_first_file_stops_until_the_columns_are_given(flags):
    graph = shared("data/phylo_tree.edges")
    assert "give -columns 2,1 to read them so, -columns 1,2 if" in train(graph, flags, code=1)
    assert not Path("v").exists()
    assert ("Method: hierarchy" in train(graph, f"{flags} -columns 1,2")) == (
        flags in ("", "-method hierarchy")
    )


@pytest.mark.parametrize("kind", ["tree", "closed tree", "forest", "ontology", "closed ontology"])
@pytest.mark.parametrize("reversed_lines", [0, 2])
def test_a_turned_hierarchy_is_parent_first(kind, reversed_lines, rng):
    edges = HIERARCHIES[kind](rng)
    edges = np.vstack([edges[:, ::-1], edges[len(edges) - reversed_lines :]])
    assert as_parent_first(edges, int(edges.max()) + 1, "term {} of it".format)


def test_a_header_settles_the_direction_only_if_it_names_a_child_or_a_parent(rng):
    edges = tree(rng, 40)
    assert "Method: hierarchy" in train(saved(edges[:, ::-1], "parent\tchild\n"))
    assert "Method: hierarchy" in train(saved(edges[:, ::-1], "child\tparent\n"))
    assert "give -columns 2,1" in train(saved(edges[:, ::-1], "source\ttarget\n"), code=1)
    assert "give -columns 1,2" in train(saved(edges, "target\tsource\n"), code=1)
    assert "Method: sgd" in train("g", "-directed 0 -epochs 1")


def test_the_class_refuses_parent_first_edges_in_its_own_terms(rng):
    edges = tree(rng, 40)[:, ::-1]
    with pytest.raises(ValueError, match=r"swap the two columns.*child_first=True") as caught:
        PoincareEmbedding().fit(edges)
    assert " -" not in str(caught.value)
    assert PoincareEmbedding(dimension=4, child_first=True).fit(edges).method_ == "hierarchy"


def test_epochs_alone_keep_the_built_in_schedule():
    assert "Epoch: 110 / 110" in train(MAMMALS, "-epochs 100")
    assert mean_precision() >= 0.6


def test_a_rate_or_the_method_gives_the_originals_defaults():
    outputs = []
    for flags in "-method sgd", "-start-lr 0.05", "-end-lr 0.05", "":
        train(MAMMALS, f"-epochs 10 {flags}")
        outputs.append(Path("v").read_bytes())
    assert outputs[0] == outputs[1] == outputs[2] != outputs[3]


@pytest.mark.parametrize("header", ["", "child\tparent\n"])
def test_the_built_in_schedule_closes_a_hierarchy(header):
    write("g", header + "".join(f"n{node}\tn{(node - 1) // 3}\n" for node in range(1, 364)))
    assert "adds 1278 pairs" in train("g", "-epochs 2")
    assert "/001641 problems" in train("g", "-epochs 1")
    assert "/000363 problems" in train("g", "-epochs 1 -closure 0")
    assert "/000363 problems" in train("g", "-epochs 1 -method sgd")
