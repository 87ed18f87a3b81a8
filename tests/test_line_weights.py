"""The quality preset on skewed weights, and on weights that carry the structure."""

import json
from collections import namedtuple

import numpy as np
import pytest
from conftest import run, shared, write
from distributed import Client, LocalCluster
from test_cluster import LOOPBACK

from embedgraph import LINE
from embedgraph.graph.graph import Graph
from embedgraph.line.run import apply_preset
from embedgraph.line.settings import LineSettings
from embedgraph.line.weights import as_copies

NODES = 600
GROUPS = np.arange(NODES) % 6


def random_pairs(rng, count, nodes=NODES):
    return np.unique(np.sort(rng.integers(nodes, size=(count, 2))), axis=0)


def planted_pairs(rng, count):
    """Distinct pairs whose ends are in the same group."""
    pairs = random_pairs(rng, 6 * count)
    return pairs[GROUPS[pairs[:, 0]] == GROUPS[pairs[:, 1]]]


def purity(edges, weights, **settings):
    """The share of each node's ten nearest nodes that are in its group. Chance is 1 / 6."""
    model = LINE(dimension=16, samples=2, **settings)
    rows = model.fit_transform(np.column_stack([edges, weights]))
    unit = rows / np.linalg.norm(rows, axis=1, keepdims=True)
    nearest = np.argsort(-unit @ unit.T, axis=1)[:, 1:11]
    return (GROUPS[nearest] == GROUPS[:, None]).mean()


Task = namedtuple("Task", "edges weights settings")


def task(edges, weights, preset="quality", **chosen):
    graph = Graph(np.arange(np.max(edges) + 1), np.uint32(edges), np.float64(weights))
    return Task(*apply_preset(graph, LineSettings.of(preset=preset or "cpp", **chosen)))


def with_heavy(count, weight=1e7):
    return lambda rng, edges: np.where(rng.permutation(len(edges)) < count, weight, 1.0)


SKEWS = {
    "one heavy": with_heavy(1),
    "thirty heavy": with_heavy(30),
    "a tenth heavy": lambda rng, edges: with_heavy(len(edges) // 10)(rng, edges),
    "near overflow": with_heavy(3, 1e308),
    "lognormal": lambda rng, edges: rng.lognormal(0, 4, len(edges)),
    "pareto counts": lambda rng, edges: np.floor(1 + rng.pareto(0.5, len(edges))),
    "active nodes": lambda rng, edges: rng.lognormal(0, 3, NODES)[edges].prod(axis=1),
    "two scales": lambda rng, edges: np.where((GROUPS[edges] < 4).all(axis=1), 1e6, 1),
}


@pytest.fixture
def planted(rng):
    return np.vstack([planted_pairs(rng, 4000), random_pairs(rng, 800)])


@pytest.mark.parametrize("skew", SKEWS)
def test_groups_are_found_under_skewed_weights(skew, planted, rng):
    # These give 0.96 to 1.00, and 0.16 to 0.78 without tempering.
    assert purity(planted, SKEWS[skew](rng, planted)) > 0.9


@pytest.mark.parametrize(("edge", "repeats", "weight"), [((0, 0), 1, 1e7), ((0, 1), 10**6, 1)])
def test_groups_are_found_beside_a_heavy_loop_or_a_repeated_line(edge, repeats, weight, planted):
    edges = np.vstack([planted, np.tile(edge, (repeats, 1))])
    weights = np.r_[np.ones(len(planted)), np.full(repeats, weight)]
    assert purity(edges, weights) > 0.95
    assert purity(edges, weights, temper_weights=False) < 0.5


@pytest.mark.parametrize("outlier", [None, 1e9])
@pytest.mark.parametrize(("noise", "inside", "outside"), [(16_000, 5, 1), (100_000, 1, 1e-3)])
def test_weights_that_carry_the_groups_still_count(noise, inside, outside, outlier, rng):
    signal, others = planted_pairs(rng, 3000), random_pairs(rng, noise)
    edges = np.vstack([signal, others])
    weights = np.r_[np.full(len(signal), float(inside)), np.full(len(others), outside)]
    weights[-1] = outlier or outside
    assert purity(edges, weights) > 0.8
    assert purity(edges, np.ones(len(edges))) < 0.4


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("skew", SKEWS)
@pytest.mark.parametrize("seed", range(5))
def test_no_edge_hoards_the_samples_and_no_node_starves(seed, skew, directed):
    rng = np.random.default_rng(seed)
    listed = random_pairs(rng, int(10 ** rng.uniform(2, 4.5)))
    edges, weights, _ = task(listed, SKEWS[skew](rng, listed), directed=directed)
    np.testing.assert_array_equal(edges, listed)
    shares = weights / weights.sum()
    assert shares.max() <= 1.0001 * max(3 / len(edges), 1 / (3 * len(np.unique(edges))))
    ends = edges[:, :1] if directed else edges
    node_shares = np.bincount(ends.ravel(), np.repeat(shares, ends.shape[1]))
    unweighted_shares = np.bincount(ends.ravel()) / len(edges)
    assert (node_shares >= unweighted_shares / 20).all()


@pytest.mark.parametrize("skew", ["one heavy", "lognormal", "pareto counts"])
def test_the_unit_of_the_weights_has_no_effect(skew, planted, rng):
    weights, model = SKEWS[skew](rng, planted), LINE(dimension=8, samples=0.05)
    expected = model.fit_transform(np.column_stack([planted, weights]))
    for unit in 1e-30, 0.3, 7e12:
        found = model.fit_transform(np.column_stack([planted, weights * unit]))
        np.testing.assert_array_equal(found, expected)


def test_ratings_and_small_counts_pass_unchanged(rng):
    edges = random_pairs(rng, 6000)
    for weights in rng.integers(1, 6, len(edges)), 1 + rng.binomial(4, 0.3, len(edges)):
        np.testing.assert_allclose(task(edges, weights).weights, weights / 5, rtol=1e-6)


def test_only_small_whole_multiples_become_copies():
    edges = np.array([[0, 1], [1, 2], [2, 3]])
    copies, weights = as_copies(edges, np.array([0.1, 0.3, 0.1]))
    assert (copies.tolist(), weights) == ([[0, 1], [1, 2], [1, 2], [1, 2], [2, 3]], None)
    for given in [1, 1.4, 1], [1, 1e7, 1]:
        kept, weights = as_copies(edges, np.array(given))
        assert (kept.tolist(), weights.tolist()) == (edges.tolist(), given)


def test_the_originals_defaults_keep_the_lines_and_their_weights():
    lines, weights = [[1, 0], [1, 2], [1, 0], [2, 3], [0, 3]], [1, 1e7, 2, 1, 1]
    found = task(lines, weights, preset=None)
    assert found.edges.tolist() == lines
    assert found.weights.tolist() == weights


def test_the_log_says_when_weights_are_tempered():
    write("g", "".join(f"n{n} n{n + 1} {1 + 1e7 * (n == 5)}\n" for n in range(30)))
    command = "line -graph g -output v -samples 0.01"
    assert (
        "to 3 times the mean, and not from 3e-06 to 30."
        in run(command, "-preset", "quality").stderr
    )
    assert "Tempered" in run(command, "-temper-weights", 1).stderr
    assert "Tempered" not in run(command).stderr


def test_wiki_with_one_heavy_edge_scores_as_wiki_does():
    lines, scores = shared("data/wiki.edges.txt").read_text().splitlines(), []
    for first_weight in 1, 1e7:
        weights = [first_weight] + [1] * (len(lines) - 1)
        write("g", "".join(f"{line} {w}\n" for line, w in zip(lines, weights, strict=True)))
        run("line -graph g -preset quality -dimension 32 -output v")
        result = run(
            "evaluate classify --json --vectors v --labels", shared("data/wiki.labels.txt")
        )
        scores.append(json.loads(result.stdout)["micro_f1"])
    assert min(scores) > 0.62
    assert abs(scores[0] - scores[1]) < 0.03


def test_a_cluster_tempers_alike(planted, rng):
    rows = np.column_stack([planted, SKEWS["lognormal"](rng, planted)])
    model = LINE(dimension=8, samples=0.05)
    alone = model.fit_transform(rows)
    with LocalCluster(n_workers=1, memory_limit=0, **LOOPBACK) as local, Client(local) as client:
        np.testing.assert_array_equal(model.set_params(client=client).fit_transform(rows), alone)
