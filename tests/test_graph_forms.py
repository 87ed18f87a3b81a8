"""One graph trains alike in every form, and ids that are no row numbers are refused."""

from collections import Counter

import numpy as np
import pandas as pd
import pytest
import scipy.io
from conftest import run, shared, write
from scipy import sparse

from embedgraph import LINE, FirstOrderLINE, PoincareEmbedding, io
from embedgraph.api.graphs import as_graph
from embedgraph.graph.distinct import distinct_edges

NODES = 60
PATH = np.column_stack([np.arange(NODES - 1), np.arange(1, NODES)])
HUGE_IDS = np.array([[5, 20_000_000], [20_000_000, 7], [7, 19_999_999]])


def messy_rows(rng, weighted):
    """Rows with repeats, loops and perhaps zeros. A path comes first, to fix the nodes' order."""
    edges = np.vstack([PATH, rng.integers(NODES, size=(150, 2)), [[3, 3], [9, 4], [9, 4], [4, 9]]])
    weights = rng.lognormal(0, 3, len(edges)) * (rng.random(len(edges)) < 0.8)
    return np.column_stack([edges, weights if weighted else np.ones(len(edges))])


def as_matrix(rows):
    return sparse.coo_array((rows[:, 2], rows[:, :2].T.astype(int)), shape=(NODES, NODES))


def as_text(rows, first_id=0):
    return "".join(f"{a + first_id:.0f} {b + first_id:.0f} {w!r}\n" for a, b, w in rows.tolist())


def matrix_market(rows, kind):
    banner = f"%%MatrixMarket matrix coordinate real {kind}\n{NODES} {NODES} {len(rows)}\n"
    return banner + as_text(rows, first_id=1)


def mirrored(rows):
    return np.vstack([rows, rows[rows[:, 0] != rows[:, 1]][:, [1, 0, 2]]])


def command_vectors(text, flags):
    run(f"line -graph {write('g', text)} -output v -dimension 8 {flags}")
    return io.read_vectors("v")[1].astype(np.float32)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("seed", range(3))
def test_the_preset_gives_every_form_of_a_graph_the_same_vectors(seed, directed, weighted):
    rng = np.random.default_rng(seed)
    rows, model = messy_rows(rng, weighted), LINE(dimension=8, epochs=50, directed=directed)
    flags = f"-preset quality -epochs 50 -directed {directed:d}"
    expected = command_vectors(as_text(rows), flags)
    matrix, shuffled = as_matrix(rows), rng.permutation(rows[rows[:, 2] > 0])
    for form in rows, shuffled, pd.DataFrame(rows), matrix, matrix.tocsr(), matrix.tocsc():
        np.testing.assert_array_equal(model.fit_transform(form), expected)

    undirected = LINE(dimension=8, epochs=50).fit_transform(rows)
    assert np.array_equal(undirected, expected) != directed
    both = mirrored(rows)
    for form in both, pd.DataFrame(both), as_matrix(both), as_matrix(both).tocsr():
        np.testing.assert_array_equal(model.fit_transform(form), undirected)
    for text in as_text(both), matrix_market(both, "general"), matrix_market(rows, "symmetric"):
        np.testing.assert_array_equal(command_vectors(text, flags), undirected)


def test_nodes_without_an_edge_do_not_change_the_presets_settings():
    flags = "-preset quality -output v -dimension 2 -graph"
    lines = "a b 1\nb a 1\nb c 2\nb c 2\nc d 0\ne f 0\n"
    assert "Samples: 0.06M" in run(f"line {flags}", write("g", lines)).stderr  # 20,000 a node.


@pytest.mark.parametrize("weighted", [False, True])
def test_the_originals_defaults_read_a_symmetric_matrix_as_its_file(weighted, rng):
    rows = messy_rows(rng, weighted)
    rows[:, :2] = np.sort(rows[:, :2])[:, ::-1]
    rows = np.vstack([[[0, 0, 1]], rows])  # The loop makes node 0 the first to appear.
    expected = command_vectors(matrix_market(rows, "symmetric"), "-epochs 20")
    matrix = scipy.io.mmread("g", spmatrix=False)
    for model in FirstOrderLINE(8, 20, verbose=False), LINE(preset="class", dimension=8, epochs=20):
        np.testing.assert_array_equal(model.fit_transform(matrix), expected)


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("ids", [[0, 1, 2, 3, 4], [0, 1, 2**30, 2**31 - 3, 2**31 - 2]])
def test_distinct_edges_match_a_counter(ids, directed, rng):
    edges, weights = rng.choice(ids, (60, 2)).astype(np.uint32), rng.pareto(0.5, 60)
    expected = Counter()
    for edge, weight in zip(edges.tolist(), weights, strict=True):
        expected[tuple(edge if directed else sorted(edge))] += weight
    found = distinct_edges(edges, weights, directed)
    assert (len(found.edges), found.symmetric) == (len(expected), False)
    found = dict(zip(map(tuple, found.edges.tolist()), found.weights, strict=True))
    assert found == pytest.approx(dict(expected))


@pytest.mark.parametrize(
    "matrix", [sparse.coo_array(([0, 0], ([0, 1], [1, 0]))), sparse.eye(2) * 0]
)
def test_a_matrix_of_zeros_is_refused(matrix):
    with pytest.raises(ValueError, match="above 0"):
        LINE().fit(matrix)


@pytest.mark.parametrize("model", [LINE(), PoincareEmbedding(), FirstOrderLINE()], ids=type)
@pytest.mark.parametrize(
    "graph",
    [
        HUGE_IDS,
        HUGE_IDS.tolist(),
        HUGE_IDS * 1.0,
        HUGE_IDS * 10**9,
        np.tile(HUGE_IDS // 50, (20_000, 1)),
        sparse.coo_array((np.ones(3), HUGE_IDS.T)),
    ],
    ids=["array", "list", "floats", "past 32 bits", "many edges", "matrix"],
)
def test_a_few_huge_ids_are_refused(model, graph):
    with pytest.raises(ValueError, match="pass the ids as names"):
        model.fit_transform(graph)


@pytest.mark.parametrize("model", [LINE(epochs=1), PoincareEmbedding(iterations=1)], ids=type)
def test_the_remedies_for_huge_ids_work(model):
    matrix = sparse.coo_array((np.ones(3), HUGE_IDS.T))
    entries = pd.DataFrame(dict(enumerate(sparse.find(matrix))))
    for graph in pd.DataFrame(HUGE_IDS), HUGE_IDS.astype(object), entries:
        assert sorted(model.fit(graph).nodes_) == [5, 7, 19_999_999, 20_000_000]


def test_the_first_order_class_takes_renumbered_ids_or_a_stated_number_of_nodes():
    model = FirstOrderLINE(2, 1, verbose=False)
    assert len(model.fit_transform(np.unique(HUGE_IDS, return_inverse=True)[1])) == 4
    for graph in [[0, 299_999]], sparse.coo_array(([1], ([0], [299_999])), (300_000,) * 2):
        assert len(model.fit_transform(graph, number_of_nodes=300_000)) == 300_000


@pytest.mark.parametrize("edges", [[[0, 100_000]], np.arange(0, 600_000, 5).reshape(-1, 2)])
def test_ordinary_gaps_in_the_ids_get_rows(edges):
    assert as_graph(edges).node_count == np.max(edges) + 1


def test_wiki_vote_keeps_its_ids_as_rows():
    edges = np.loadtxt(shared("data/wiki-Vote.txt.gz"), int)
    assert LINE(dimension=8, epochs=1).fit_transform(edges).shape == (8298, 8)


@pytest.mark.parametrize("directed", [False, True])
def test_poincare_reads_a_symmetric_matrix_as_its_file(directed):
    rows = np.column_stack([np.vstack([[0, 0], PATH[:, ::-1]]), np.ones(NODES)])
    run(f"poincare -graph {write('g', matrix_market(rows, 'symmetric'))} -output-vectors v")
    found = PoincareEmbedding(directed=directed).fit_transform(as_matrix(mirrored(rows)))
    np.testing.assert_array_equal(found, io.read_vectors("v")[1])


@pytest.mark.parametrize("convert", [pd.DataFrame, lambda edges: edges.astype(object)])
def test_ids_that_a_float_has_rounded_are_refused(convert):
    edges = np.column_stack([np.arange(9) + 2**60, np.arange(9) + 2**60 + 1, np.full(9, 0.5)])
    with pytest.raises(ValueError, match="too large for a float to hold exactly"):
        LINE().fit(convert(edges))
