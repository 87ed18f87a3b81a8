import json
from itertools import product
from pathlib import Path

import numpy as np
import pytest
from conftest import AWKWARD, MAMMALS, run, shared, write
from scipy.stats import spearmanr

from embedgraph import io
from embedgraph.geometry import ball_distances, row_norms
from embedgraph.graph.adjacency import adjacency
from embedgraph.graph.sparse import as_matrix
from embedgraph.metrics.entailment import is_a_scores, spearman
from embedgraph.metrics.links import LinkTask

FILES = "--train t --held-out h"


def lines(path):
    return [tuple(line.split("\t")) for line in Path(path).read_text().splitlines()]


def links(flags=""):
    return json.loads(
        run(f"evaluate links --json --graph t --held-out h --vectors v {flags}").stdout
    )


def reference(score, train, held_out):
    linked = np.eye(len(score), dtype=bool)
    linked[tuple(np.vstack([train, held_out]).T)] = True
    ranks, precisions, aucs = [], [], []
    for u in np.unique(held_out[:, 0]):
        own, strangers = score[u, held_out[held_out[:, 0] == u, 1]][:, None], score[u, ~linked[u]]
        ahead = np.sort((strangers > own).sum(axis=1) + (strangers == own).sum(axis=1) / 2)
        found = np.arange(1, len(ahead) + 1)
        ranks, aucs = [*ranks, *(1 + ahead)], [*aucs, *(1 - ahead / len(strangers))]
        precisions.append(np.mean(found / (found + ahead)))
    return {"mean_rank": np.mean(ranks), "map": np.mean(precisions), "auc": np.mean(aucs)}


@pytest.mark.parametrize("metric", ["poincare", "dot", "cosine", "counts"])
def test_link_scores_match_numpy(metric, rng):
    pairs = rng.permutation(np.argwhere((rng.random((60, 60)) < 0.1) & ~np.eye(60, dtype=bool)))
    train, held_out = np.split(pairs.astype(np.uint32), [250])
    task, points = LinkTask(train, held_out, 60), rng.uniform(-0.5, 0.5, (60, 3))
    points[:10] = points[10:20]
    rows = points / row_norms(points)[:, None] if metric == "cosine" else points
    if metric == "counts":
        matrix = as_matrix(adjacency(train, 60))
        found, score = (
            task.by_counts(lambda some: matrix[some] @ matrix),
            (matrix @ matrix).toarray(),
        )
    else:
        found, score = task.by_vectors(points, metric, 2), (rows[:, None] * rows).sum(axis=2)
        score = -ball_distances(points[:, None], points) if metric == "poincare" else score
    assert found == pytest.approx(reference(score, train, held_out))


def odd_rows(kind, dimension, rng):
    """Rows of small whole numbers times powers of two, so that their products are exact."""
    centres = rng.integers(-3, 4, (30, dimension))
    rows = (centres.repeat(10, axis=0) + rng.integers(-1, 2, (300, dimension))).astype(float)
    if kind == "one long row":
        rows[7] *= 2.0**40
    elif kind == "zero rows":
        rows[rng.random(300) < 0.4] = 0
    elif kind == "mixed scales":
        rows *= 2.0 ** rng.integers(-200, 200, (300, 1))
    elif kind == "late axes":  # The first axes then say nothing of the order.
        rows[:, dimension // 2 :] *= 2.0**10
    return rows


def pairs_in_groups(rng):
    groups = np.arange(300) // 10
    chances = np.where(groups[:, None] == groups, 0.4, 0.001) * (1 - np.eye(300))
    pairs = rng.permutation(np.argwhere(rng.random((300, 300)) < chances)).astype(np.uint32)
    return pairs[300:], pairs[:300]


@pytest.mark.parametrize("dimension", [1, 8, 24, 25, 100])
@pytest.mark.parametrize("kind", ["one long row", "zero rows", "mixed scales", "late axes"])
def test_dot_products_rank_as_in_numpy_with_their_ties(kind, dimension, rng):
    rows = odd_rows(kind, dimension, rng)
    train, held_out = pairs_in_groups(rng)
    expected = pytest.approx(reference(rows @ rows.T, train, held_out), rel=1e-12)
    task = LinkTask(train, held_out, 300)
    assert task.by_vectors(rows, "dot", 2) == expected
    # These products would overflow or vanish, but a common factor cannot change the order.
    for factor in 2.0**700, 2.0**-700:
        assert task.by_vectors(rows * factor, "dot", 2) == expected


@pytest.mark.parametrize("dimension", [5, 60])
def test_a_zero_row_has_the_cosine_zero_with_every_row(dimension, rng):
    rows = rng.normal(size=(300, dimension))
    is_zero = rng.random((300, 1)) < 0.4
    units = np.where(is_zero, 0, rows / np.linalg.norm(rows, axis=1, keepdims=True))
    train, held_out = pairs_in_groups(rng)
    found = LinkTask(train, held_out, 300).by_vectors(rows * ~is_zero, "cosine", 2)
    assert found == pytest.approx(reference(units @ units.T, train, held_out), rel=1e-12)


def directed_edges(path):
    names, rows = io.read_edges(path)
    return [
        (names[int(source)], names[int(target)], *rest) for source, target, *rest in rows.tolist()
    ]


@pytest.mark.parametrize(
    ("top", "weight"),
    [
        ("%%MatrixMarket matrix coordinate pattern symmetric\n8 8 28\n", ""),
        ("%%MatrixMarket matrix coordinate real symmetric\n8 8 28\n", " 0.5"),
        ("% sym posweighted\n", " 2"),
        ("% bip unweighted\n", ""),
    ],
)
def test_the_parts_of_a_symmetric_file_are_symmetric(top, weight):
    write("g", top + "".join(f"{a} {b}{weight}\n" for a in range(1, 9) for b in range(1, a)))
    run(f"evaluate split {FILES} --held-out-share 0.2 --graph g")
    whole = directed_edges("g")
    assert len(whole) == 56
    assert sorted(directed_edges("t") + directed_edges("h")) == sorted(whole)


def test_line_trains_on_a_symmetric_split_in_both_directions():
    run(f"evaluate split {FILES} --graph", shared("data/chesapeake.mtx"))
    write("plain", "".join(f"{a} {b}\n" for a, b in lines("t")[1:]))
    run("line -samples 0.1 -size 8 -output v -train t")
    run("line -samples 0.1 -size 8 -output expected -train plain -directed 0")
    assert Path("v").read_bytes() == Path("expected").read_bytes()
    assert links("--metric dot")["baseline"] == "common neighbours"


def test_a_hierarchy_is_split_and_predicted_beside_its_closure():
    run(f"evaluate split {FILES} --graph", MAMMALS)
    assert sorted(lines("t") + lines("h")) == sorted(lines(MAMMALS))
    assert (len(lines("h")), len(np.unique(lines("t")))) == (654, 1182)
    run("poincare -graph t -dimension 10 -output-vectors v")
    found = links()
    assert found["baseline"] == "transitive closure"
    assert 0.7 < found["baseline_map"] < 1
    assert found["auc"] > 0.9


def test_a_network_keeps_each_pair_with_its_reverse_and_its_weight(rng):
    pairs = [(a, b) for a in range(40) for b in range(40) if a != b and a // 10 == b // 10]
    write("g", "".join(f"n{a} n{b} {a + b}\n" for a, b in pairs) + "lone lone 1\n")
    run(f"evaluate split {FILES} --graph g --held-out-share 0.2")
    held = lines("h")
    assert {(b, a, weight) for a, b, weight in held} == set(held)
    assert set(held).isdisjoint(lines("t"))
    assert ("lone", "lone", "1") in lines("t")
    run("line -graph t -dimension 8 -output v")
    found = links("--metric cosine")
    assert (found["baseline"], found["baseline_auc"]) == ("common neighbours", 1)
    assert found["auc"] > 0.95
    assert (
        "are linked in g too"
        in run("evaluate links --graph g --held-out h --vectors v --metric dot", code=1).stderr
    )


def test_a_tree_has_no_edge_to_spare():
    command = f"evaluate split {FILES} --columns 2,1 --graph", AWKWARD / "parent-first-tree.tsv"
    assert "--closure" in run(*command, code=1).stderr
    assert not Path("t").exists()
    run(*command, "--closure")
    assert len(lines("t") + lines("h")) == 16


def test_entailment_matches_words_to_their_nearest_senses():
    write("v", "animal.n.01 0.3 0\ndog.n.01 0.8 0\ndog.n.02 -0.9 0.1\nfern.n.01 0 0.8\n")
    write(
        "p",
        "WORD1 WORD2 POS SCORE\nDog animal N 6\ndog fern N 2\nanimal dog N 1\nhound animal N 5\n",
    )
    command = "evaluate entailment --json --vectors v --pairs p"
    assert json.loads(run(command).stdout) == {"spearman": 1, "pairs": 3, "pairs_left_out": 1}
    write("s", "dog\tdog.n.02\nhound\tdog.n.01\nanimal\tanimal.n.01\n")
    assert json.loads(run(f"{command} --senses s").stdout)["pairs"] == 3


def test_entailment_matches_a_plain_loop_and_scipy(rng):
    points = rng.uniform(-0.5, 0.5, (60, 3))
    senses = adjacency(
        np.column_stack([np.arange(80) % 25, rng.integers(60, size=80)]).astype(np.uint32), 25
    )
    pairs = rng.integers(25, size=(200, 2))
    expected = []
    for pair in pairs:
        children, parents = (points[senses.targets[senses.sources() == word]] for word in pair)
        u, v = min(product(children, parents), key=lambda ends: ball_distances(*ends))
        expected.append(
            -(1 + 1000 * (np.linalg.norm(v) - np.linalg.norm(u))) * ball_distances(u, v)
        )
    scores = is_a_scores(points, senses, pairs)
    np.testing.assert_allclose(scores, expected, atol=1e-9)
    ratings = (scores / 300 + rng.normal(size=200)).round()
    assert spearman(scores, ratings) == pytest.approx(spearmanr(scores, ratings).statistic)


def test_entailment_without_known_words_names_the_remedy():
    files = "--vectors", write("v", "a 0.1 0\n"), "--pairs", write("p", "x y 1\ny z 2\n")
    assert "0 of its 2 pairs have vectors" in run("evaluate entailment", *files, code=1).stderr
