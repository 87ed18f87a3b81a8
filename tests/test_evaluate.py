import gzip
import json

import numpy as np
import pytest
from conftest import AWKWARD, run, shared, write
from sklearn.linear_model import LogisticRegression
from sklearn.multiclass import OneVsRestClassifier

from embedgraph.graph.adjacency import adjacency
from embedgraph.metrics.classification import f1_scores, score_classification
from embedgraph.metrics.reconstruction import score_reconstruction

GRAPH = "b\ta\nc\ta\nd\tb\nd\ta\n"
VECTORS = "a 0 0\nb 0.5 0\nc 0.4 0.1\nd 0.7 0\n"


def evaluate(flags="", graph=GRAPH, vectors=VECTORS, code=0):
    write("g.tsv", graph)
    write("v.csv", vectors)
    return run(f"evaluate --graph g.tsv --vectors v.csv --include-map {flags}", code=code)


def scores(flags="", **files):
    return json.loads(evaluate(f"--json {flags}", **files).stdout)


def reference_scores(points, edges):
    room = 1 - (points**2).sum(axis=1)
    ranks, precisions = [], []
    for u in np.unique(edges[:, 0]):
        distance = np.arccosh(1 + 2 * ((points - points[u]) ** 2).sum(axis=1) / (room * room[u]))
        distance[u] = np.inf
        targets = np.unique(edges[edges[:, 0] == u, 1])
        within = (distance <= distance[targets, None]).sum(axis=1)
        targets_within = (distance[targets] <= distance[targets, None]).sum(axis=1)
        ranks += list(1 + within - targets_within)
        precisions.append(np.mean(targets_within / within))
    return np.mean(ranks), np.mean(np.equal(ranks, 1)), np.mean(precisions)


@pytest.mark.parametrize(
    ("count", "dimension"), [(3, 1), (255, 2), (257, 10), (600, 33), (300, 150)]
)
def test_scores_match_numpy(count, dimension, rng):
    points = rng.normal(size=(count, dimension))
    points *= (1 - 10 ** rng.uniform(-5, 0, (count, 1))) / np.linalg.norm(points, axis=1)[:, None]
    points[rng.integers(count, size=count // 3)] = points[rng.integers(count, size=count // 3)]
    edges = rng.integers(count, size=(5 * count, 2)).astype(np.uint32)
    edges[: count // 2, 0] = 1  # One source has too many targets to compare one by one.
    edges = edges[edges[:, 0] != edges[:, 1]]
    found = score_reconstruction(points, adjacency(edges, count), np.unique(edges[:, 0]), 3)
    expected = reference_scores(points, edges)
    assert (found.mean_rank, found.precision_at_1, found.map) == pytest.approx(expected)


@pytest.mark.parametrize("dimension", [5, 10])
@pytest.mark.parametrize("case", ["full", "sample"])
def test_golden_outputs(dimension, case):
    name = f"mammal_d{dimension}.csv"
    packed = shared(f"golden/{name}" + ".gz" * (dimension == 10)).read_bytes()
    write(name, gzip.decompress(packed) if dimension == 10 else packed)
    sample = "--sample-size 200 --sample-seed 2" * (case == "sample")
    graph = shared("golden/mammal_closure.tsv")
    result = run(f"evaluate --vectors {name} --include-map {sample} --graph", graph)
    assert result.stdout_bytes == shared(f"golden/evaluate_d{dimension}_{case}.txt").read_bytes()


def test_golden_scores_without_the_pull_back():
    files = shared("golden/mammal_closure.tsv"), "--vectors", shared("golden/mammal_d10.csv.gz")
    found = json.loads(run("evaluate -json -no-pull-back -include-map -graph", *files).stdout)
    assert (round(found["precision_at_1"], 4), round(found["map"], 4)) == (0.7266, 0.8621)


def test_the_origin_is_an_ordinary_point():
    assert evaluate().stdout == (
        "Filename: v.csv\n"
        "Using a sample of 4 of the 4 nodes.\n"
        "0 vectors are on the boundary (they will be pulled back).\n"
        "mean rank:               2.00\n"
        "mean precision@1:        0.2500\n"
        "mean average precision:  0.5556\n"
    )


def test_ties_count_against_the_target():
    graph = (AWKWARD / "boundary.tsv").read_text()
    vectors = (AWKWARD / "collapsed.vectors.txt").read_text()
    found = scores(graph=graph, vectors=vectors)
    assert (found["mean_rank"], found["precision_at_1"]) == (pytest.approx(20 / 6), 0)
    assert found["map"] == 0.375
    assert scores(graph="\n".join(graph.splitlines()[::-1]), vectors=vectors) == found


def test_boundary_points_are_counted_and_strangers_reported():
    files = {"graph": AWKWARD / "boundary.tsv", "vectors": AWKWARD / "boundary.vectors.txt"}
    files = {key: path.read_text() for key, path in files.items()}
    assert "'dorrel'" in evaluate(**files).stderr
    assert scores(**files)["boundary_vectors"] == 2
    unpulled = scores("--no-pull-back", **files)
    assert unpulled["boundary_vectors"] == 1
    assert np.isfinite(unpulled["map"])


@pytest.mark.parametrize(
    ("vectors", "message"),
    [
        (VECTORS.replace("0.7", "nan"), "v.csv:4: column 2 of 'd nan 0'"),
        (VECTORS.replace("0.7", "7"), "not points of the Poincaré ball: 'd' has norm 7"),
        (VECTORS.replace("d 0.7 0\n", ""), "no vector for 'd'"),
        (VECTORS.replace("0.7 0", "0.7"), "v.csv:4: column 3 is empty"),
    ],
)
def test_bad_vectors_are_refused(vectors, message):
    result = evaluate(vectors=vectors, code=1)
    assert message in result.stderr
    assert result.stdout == ""


@pytest.mark.parametrize(
    "changed",
    [
        {"vectors": VECTORS.replace("\n", " \r\n")},
        {"vectors": "d 0 0.9\n" + VECTORS},  # The last of repeated names wins.
        {"graph": GRAPH + "c\tc\n"},
        {"graph": GRAPH + GRAPH},
    ],
)
def test_harmless_changes_leave_the_scores(changed):
    assert scores(**changed) == scores()


def test_sample_sizes_at_the_ends():
    assert scores("--sample-size 99") == scores()
    assert "--sample-size" in evaluate("--sample-size 0", code=2).stderr


def test_an_open_hierarchy_is_pointed_out_and_can_be_closed():
    direct = GRAPH.removesuffix("d\ta\n")
    assert "--closure" in evaluate(graph=direct).stderr
    assert "--closure" not in evaluate().stderr
    assert scores("--closure", graph=direct) == scores() != scores(graph=direct)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("count", "dimension"), [(2000, 5), (600, 400)])
def test_classify_scores_as_the_exact_optimum_does_at_any_thread_count(count, dimension, rng):
    vectors = rng.normal(size=(count, dimension)) + 0.5
    odds = vectors[:, :4] + rng.normal(size=(count, 4)) * [0, 0.5, 1, 3]
    truth = odds > np.quantile(odds, [0.5, 0.9, 0.95, 0.3], axis=0).diagonal()
    found = [score_classification(vectors, np.argwhere(truth), splits=1, threads=n) for n in (1, 3)]
    np.testing.assert_array_equal(*found)

    unit = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    train, test = np.split(np.random.default_rng(1).permutation(count), 2)
    model = OneVsRestClassifier(LogisticRegression(C=10, solver="newton-cholesky", tol=1e-10))
    ranks = (
        (-model.fit(unit[train], truth[train]).decision_function(unit[test])).argsort().argsort()
    )
    expected = f1_scores(truth[test], ranks < truth[test].sum(axis=1, keepdims=True))
    np.testing.assert_allclose(found[0][0], expected, atol=0.001)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("value", [0.0, 1.0])
def test_classify_takes_equal_vectors_and_labels_that_all_or_no_nodes_have(value):
    truth = np.zeros((40, 3), bool)
    truth[:, 1] = True
    truth[::2, 2] = True
    assert (score_classification(np.full((40, 3), value), np.argwhere(truth)) == 1).all()
