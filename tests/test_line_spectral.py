"""The factorisation of `line`, against SciPy and on graphs with an obvious answer."""

from itertools import combinations

import numpy as np
import pytest
from conftest import run, write
from scipy import sparse
from test_line import CLIQUES, CLIQUES_TEXT, assert_cliques_are_apart

from embedgraph import LINE
from embedgraph.compute.threads import Workers
from embedgraph.files.vectors import read_vectors
from embedgraph.line.spectral.matrices import make_matrices
from embedgraph.line.spectral.product import Products
from embedgraph.line.spectral.spectrum import Reshaping, reshape
from embedgraph.line.spectral.table import as_floats, blank_table, narrow

ROUNDING = 2**-8  # Of bfloat16.


def table_of(rows):
    table = blank_table(*rows.shape)
    narrow(rows.astype(np.float32), False, table)
    return table


def skewed_graph(rng, count=500):
    """Distinct edges with a hub and self-loops, their weights, and the symmetric matrix."""
    ends = np.column_stack([np.arange(6 * count) % count, rng.zipf(1.3, 6 * count) % count])
    edges = np.unique(np.sort(ends), axis=0).astype(np.uint32)
    weights = rng.lognormal(sigma=3, size=len(edges))
    upper = sparse.csr_array((weights, edges.T), (count, count))
    return edges, weights, (upper + sparse.triu(upper, 1).T).toarray()


def planted(rng, groups, size, degree):
    """Edges of which nine in ten stay within a group. Node u is in group `u // size`."""
    sources = np.repeat(np.arange(groups * size), degree // 2)
    inside = sources // size * size + rng.integers(size, size=len(sources))
    anywhere = rng.integers(groups * size, size=len(sources))
    return np.column_stack([sources, np.where(rng.random(len(sources)) < 0.9, inside, anywhere)])


def embed(edges, **settings):
    model = LINE(method="spectral", **settings).fit(edges)
    return model.embedding_[np.argsort(model.nodes_)]


def share_nearest_in_own_group(vectors, groups):
    cosines = vectors @ vectors.T
    np.fill_diagonal(cosines, -2)
    return np.mean(groups[cosines.argmax(axis=1)] == groups)


def test_a_table_keeps_eight_bits_of_any_size_of_number(rng):
    rows = rng.normal(size=(40, 96)) * np.logspace(-30, 30, 40)[:, None]
    rows[7] = 0
    table = table_of(rows)
    np.testing.assert_allclose(as_floats(table), rows, rtol=ROUNDING)
    unit = rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-300)
    np.testing.assert_allclose(as_floats(table, to_unit=True), unit, rtol=2 * ROUNDING)


def test_the_matrices_match_their_formulas(rng):
    edges, weights, graph = skewed_graph(rng)
    found = make_matrices(edges, weights, len(graph))
    steps = graph / graph.sum(axis=1, keepdims=True)
    noise = steps.sum(axis=0) ** 0.75
    affinities = np.log1p(steps / (noise / noise.sum()))
    for values, expected in zip(found[2:], (steps, affinities, affinities.T), strict=True):
        matrix = sparse.csr_array((values, found.columns, found.starts), graph.shape)
        np.testing.assert_allclose(matrix.toarray(), expected, rtol=1e-5, atol=2e-7)


@pytest.mark.parametrize("width", [32, 96, 128, 320])
def test_products_match_scipy(width, rng):
    edges, weights, graph = skewed_graph(rng)
    matrices = make_matrices(edges, weights, len(graph))
    steps = sparse.csr_array(graph / graph.sum(axis=1, keepdims=True))
    table, result = map(table_of, rng.normal(size=(2, len(graph), width)))
    expected = steps @ as_floats(table) + 0.5 * as_floats(result)
    with Workers(3) as workers:
        Products(matrices, width, workers).multiply(matrices.steps, table, result, result, 0.5)
    np.testing.assert_allclose(as_floats(result), expected, rtol=ROUNDING, atol=1e-5)


@pytest.mark.parametrize("centres", [False, True])
@pytest.mark.parametrize("power", [0, 0.7])
def test_reshaping_matches_an_svd(power, centres, rng):
    table = table_of(rng.normal(size=(2500, 32)) * np.geomspace(1, 30, 32) + 3)
    rows = as_floats(table).astype(float)
    left, values, _ = np.linalg.svd(rows - centres * rows.mean(axis=0), full_matrices=False)
    found = np.empty((2500, 10), np.float32)
    with Workers(2) as workers:
        reshape(table, Reshaping(power, centres=centres), workers, found)
    np.testing.assert_allclose(
        np.abs(found / values[:10] ** power), np.abs(left[:, :10]), atol=1e-4
    )


@pytest.mark.parametrize("dimension", [2, 17, 100, 300])
def test_a_graph_with_fewer_nodes_than_dimensions_keeps_its_cliques(dimension):
    assert_cliques_are_apart(embed(CLIQUES, dimension=dimension))


def test_groups_are_found_with_the_same_bytes_on_any_threads(rng):
    edges = planted(rng, groups=10, size=300, degree=10)
    runs = [embed(edges, dimension=32, threads=threads) for threads in (1, 2, 7)]
    assert len({vectors.tobytes() for vectors in runs}) == 1
    assert share_nearest_in_own_group(runs[0], np.arange(3000) // 300) > 0.95


def test_skewed_weights_hide_no_group(rng):
    edges = planted(rng, groups=10, size=100, degree=16)
    weighted = np.column_stack([edges, rng.lognormal(sigma=5, size=len(edges))])
    vectors = embed(weighted, dimension=32)
    assert share_nearest_in_own_group(vectors, np.arange(1000) // 100) > 0.9


def test_small_components_beside_a_hub_stay_together_and_apart():
    triangles = [pair for at in range(0, 900, 3) for pair in combinations(range(at, at + 3), 2)]
    star = [(900, leaf) for leaf in range(901, 30_000)]
    vectors = embed(np.array(triangles + star), dimension=32)[:900]
    assert share_nearest_in_own_group(vectors, np.arange(900) // 3) > 0.99


@pytest.mark.parametrize(
    "text", ["a a\n", "a b\n", "a\tb\nc\t\nd\t\nb\te\n", "a b 1e-300\nb c 1e300\n"]
)
@pytest.mark.parametrize("dimension", [1, 40])
def test_every_node_of_a_degenerate_graph_gets_a_unit_vector(text, dimension):
    run(
        f"line -graph {write('g.txt', text)} -header 0 -method spectral -size {dimension} -output v"
    )
    np.testing.assert_allclose(np.linalg.norm(read_vectors("v").values, axis=1), 1, rtol=1e-5)


def test_the_command_gives_the_classes_vectors_and_shows_progress():
    graph = write("g.txt", CLIQUES_TEXT)
    log = run(f"line -graph {graph} -method spectral -output v -verbose 1").stderr
    assert "100.0%" in log
    np.testing.assert_array_equal(read_vectors("v").values.astype("f4"), embed(CLIQUES))


@pytest.mark.parametrize(
    "flag", ["-epochs 3", "-order 1", "-directed 1", "-scheduler local", "-checkpoint-interval 1"]
)
def test_a_flag_of_sgd_is_refused_before_the_graph_is_read(flag):
    log = run(f"line -graph absent.txt -method spectral -output v {flag}", code=2).stderr
    assert f"{flag.split()[0]} cannot go with -method spectral" in log
    assert "-method sgd" in log


def test_a_graph_too_large_for_memory_is_refused_with_the_way_out(monkeypatch):
    monkeypatch.setattr("embedgraph.compute.memory.allowed_bytes", lambda: 1000)
    with pytest.raises(ValueError, match=r"needs about .* only .* dimension.*method='sgd'"):
        embed(CLIQUES)
