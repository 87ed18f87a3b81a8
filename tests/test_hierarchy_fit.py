"""The hierarchy fit: its gradient, its search for rivals, and its results through the command."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from conftest import AWKWARD, MAMMALS, run, shared, write

from embedgraph import PoincareEmbedding
from embedgraph.files.vectors import read_vectors
from embedgraph.geometry import ball_distances
from embedgraph.graph.adjacency import adjacency
from embedgraph.graph.hierarchy import closure
from embedgraph.poincare.driver import scatter_around_origin
from embedgraph.poincare.fit import frames, gradient, rivals
from embedgraph.poincare.fit.driver import HierarchyFit
from embedgraph.poincare.fit.half_space import from_ball, to_ball
from embedgraph.poincare.settings import PoincareSettings


def train(graph, flags="", code=0):
    """Run `poincare` on a graph, writing the vectors to `v`, and return its log."""
    return run(f"poincare -dimension 10 -output-vectors v {flags} -graph", graph, code=code).stderr


def scores(graph, flags=""):
    """Return the reconstruction scores of the vectors in `v`."""
    result = run(f"evaluate --vectors v --include-map --json --closure {flags} --graph", graph)
    return json.loads(result.stdout)


def random_hierarchy(rng, count):
    """Return the closure of a random tree, with an extra parent for about one node in 20."""
    children = np.r_[1:count, rng.integers(1, count, count // 20)]
    edges = np.column_stack([children, rng.random(len(children)) * children]).astype(np.uint32)
    return closure(adjacency(edges, count))


def cosh_distances(rows, others):
    """Return the cosh of the hyperbolic distances between rows of the half-space."""
    gaps = ((rows - others) ** 2).sum(axis=-1)
    return 1 + gaps / (2 * rows[..., 0] * others[..., 0])


def test_the_half_space_is_the_ball(rng):
    points = np.empty((50, 4))
    scatter_around_origin(points, 3.0, 1)
    rows = from_ball(points)
    np.testing.assert_allclose(to_ball(rows), points, atol=1e-12)
    np.testing.assert_allclose(
        np.arccosh(cosh_distances(rows[1:], rows[0])), ball_distances(points[1:], points[0])
    )


@pytest.mark.parametrize("dimension", [2, 10, 30])
def test_the_frames_gradient_is_that_of_the_loss(dimension, rng):
    fit = HierarchyFit(
        random_hierarchy(rng, 40), PoincareSettings(dimension=dimension, iterations=3)
    )
    list(fit.run())
    points = fit.points
    partners = fit.partners
    loss = gradient.Loss(2, 1.0, 0.0, 3.0)

    def total_loss():
        frames.place(points, fit.frames)
        total = 0.0
        for node in range(2, 41):
            ids = partners.ids[partners.starts[node] : partners.starts[node + 1]]
            score = cosh_distances(points.rows[ids], points.rows[node]) ** -4.0 * (ids > 0)
            ancestor_scores = score[rivals.RIVALS :][: partners.ancestor_counts[node]]
            total += (0.5 + 1.5 / len(ancestor_scores)) * np.log1p(
                score[: rivals.RIVALS].sum() / ancestor_scores
            ).sum()
        return total

    gradient.own_gradients(points, partners, fit.forces, loss, 1, 41, np.zeros((3, rivals.RIVALS)))
    gradient.collect_forces(points, partners, fit.forces, 1, 41)
    frames.move_points(points, fit.frames, frames.Pace(0.0, 1.0), 1, 41)
    frames.sum_subtrees(points, fit.frames)
    for node, column in zip(rng.integers(2, 41, 12), [0, 1, dimension - 1] * 4, strict=True):
        fit.frames.offset.values[node, column] += 1e-6
        above = total_loss()
        fit.frames.offset.values[node, column] -= 2e-6
        slope = (above - total_loss()) / 2e-6
        fit.frames.offset.values[node, column] += 1e-6
        unit = fit.frames.radii[fit.frames.parents[node]] if column else 1
        assert points.gradient[node, column] * unit == pytest.approx(slope, rel=1e-3, abs=1e-3)


def test_rivals_become_the_nearest_non_ancestors(rng):
    closed = random_hierarchy(rng, 300)
    fit = HierarchyFit(closed, PoincareSettings(dimension=10, iterations=200))
    list(fit.run())
    rows = fit.points.rows
    distances = cosh_distances(rows[:, None], rows)
    distances[tuple(fit.tree.numbers[closed.ancestors.edges()].T)] = distances[:, 0] = np.inf
    np.fill_diagonal(distances, np.inf)
    listed = np.take_along_axis(distances, fit.partners.rivals.astype(int), axis=1)[2:]
    assert np.isfinite(listed).all()
    assert (np.diff(np.sort(fit.partners.rivals[2:])) > 0).all()
    assert np.mean(listed <= np.sort(distances)[2:, [rivals.RIVALS - 1]]) > 0.85


def test_threads_do_not_change_the_bytes(rng):
    closed = random_hierarchy(rng, 15_000)
    results = set()
    for threads in 1, 2, 7:
        fit = HierarchyFit(closed, PoincareSettings(dimension=10, iterations=12, threads=threads))
        list(fit.run())
        results.add(fit.vectors().tobytes())
    assert len(results) == 1


@pytest.mark.parametrize(
    ("dimension", "least_map"), [(2, 0.8), (3, 0.99), (10, 0.999), (100, 0.999)]
)
def test_the_mammals(dimension, least_map):
    log = train(MAMMALS, f"-dimension {dimension}")
    assert "Method: hierarchy" in log
    assert "estimated mean rank" in log
    found = scores(MAMMALS)
    assert found["map"] >= least_map
    assert found["boundary_vectors"] == 0


@pytest.mark.parametrize(
    ("name", "flags"),
    [
        ("semeval-science.taxo", "-columns 2,3"),
        ("semeval-environment.tsv", ""),
        ("phylo_tree.edges", "-columns 2,1"),
    ],
)
def test_real_taxonomies_need_no_tuning(name, flags):
    assert "parent first" not in train(shared(f"data/{name}"), flags)
    assert scores(shared(f"data/{name}"), flags)["map"] >= 0.995


@pytest.mark.parametrize(
    ("edges", "flags"),
    [
        pytest.param([(1, 0)], "", id="one edge"),
        pytest.param([(n, 0) for n in range(1, 100_001)], "-iterations 60", id="star"),
        pytest.param([(n, n // 5 * 5) for n in range(1000) if n % 5], "", id="200 roots"),
        pytest.param([(n + 1, n) for n in range(1000)], "", id="chain"),
    ],
)
def test_odd_shapes(edges, flags):
    train(write("g", "".join(f"n{child}\tn{parent}\n" for child, parent in edges)), flags)
    assert scores("g", "--sample-size 2000")["map"] > 0.95


def test_a_crowded_plane_beats_sgd(rng):
    edges = random_hierarchy(rng, 5000).ancestors.edges()
    np.savetxt("g", rng.permutation(edges), "%d")
    maps = []
    two_passes = "-burn-in-epochs 40 -epochs 500 -number-negatives 20 -distribution-power 0"
    two_passes += " -start-lr 0.5 -end-lr 0.5"
    for flags in "", two_passes:
        train("g", f"-dimension 2 {flags}")
        maps.append(scores("g")["map"])
    assert maps[0] > maps[1]


def test_a_graph_with_a_cycle_goes_to_sgd_unless_the_fit_is_asked_for():
    graph = AWKWARD / "cycle-loop-repeat.tsv"
    cycle = "'quillet' -> 'brannock' -> 'tarvel' -> 'quillet'"
    assert f"Method: sgd (the graph has a cycle: {cycle})" in train(graph)
    assert len(read_vectors("v").names) == 8
    assert cycle in train(graph, "-method hierarchy", code=1)


def test_a_sorted_friendship_list_goes_to_sgd_both_ways():
    log = train(shared("data/twitch-ptbr.edges.csv"), "-epochs 1")
    assert "the graph is no hierarchy, so its edges go both ways" in log
    assert f"/{2 * 31299:06d} problems" in log


@pytest.mark.parametrize(
    "flag", ["-epochs 1", "-start-lr 1", "-distribution-power 1", "-method sgd", "-directed 0"]
)
def test_a_flag_of_sgd_chooses_sgd(flag):
    assert "Method: sgd" in train(AWKWARD / "boundary.tsv", flag)
    assert "conflicts" in train(AWKWARD / "boundary.tsv", f"{flag} -iterations 5", code=2)


def test_a_tree_written_parent_first_is_refused():
    assert "-columns 2,1" in train(AWKWARD / "parent-first-tree.tsv", code=1)
    log = train(
        AWKWARD / "parent-first-tree.tsv", "-columns 2,1 -iterations 10 -checkpoint-interval 5"
    )
    assert "parent first" not in log
    assert "adds 8 pairs" in log
    assert Path("v-after-000010-epochs").read_bytes() == Path("v").read_bytes()


def test_an_ontology_gives_its_live_is_a_and_part_of():
    terms = {
        "X:1": "name: root",
        "X:2": "is_a: X:1 ! root",
        "X:3": "relationship: part_of X:2 ! two\nrelationship: regulates X:1\nis_a: X:4",
        "X:4": "is_obsolete: true\nis_a: X:1",
    }
    text = "".join(f"\n[Term]\nid: {term}\n{body}\n" for term, body in terms.items())
    assert "Read 2 edges" in train(write("x.obo", "format-version: 1.2\nontology: x\n" + text))
    assert sorted(read_vectors("v").names.to_pylist()) == ["X:1", "X:2", "X:3"]


@pytest.mark.parametrize("flags", ["-iterations 0", "-freeze-input-vectors 1", ""])
def test_growing_a_hierarchy(flags):
    train(MAMMALS)
    old = read_vectors("v")
    write("g", MAMMALS.read_text() + "doodle\tdog.n.01\npup\tdoodle\n")
    train("g", f"-input-vectors v {flags}")
    known, (doodle, _) = np.split(read_vectors("v").values, [-2])
    if "freeze" in flags:
        np.testing.assert_array_equal(known, old.values)
    if flags == "-iterations 0":
        assert ball_distances(known, old.values).max() < 1e-6
    nearest = old.names.take(np.argsort(ball_distances(doodle, known))[:6]).to_pylist()
    assert {"dog.n.01", "canine.n.02"} <= set(nearest)
    assert scores("g")["map"] > 0.99


def test_the_estimator_offers_both_methods():
    frame = pd.read_csv(MAMMALS, sep="\t", header=None)
    model = PoincareEmbedding(dimension=10).fit(frame)
    train(MAMMALS)
    np.testing.assert_array_equal(model.embedding_, read_vectors("v").values)
    (node, distance), _ = model.nearest("pug.n.01", 2)
    assert node in frame[frame[0] == "pug.n.01"][1].tolist()
    assert distance == model.distance("pug.n.01", node) < model.distance("pug.n.01", "lion.n.01")
    assert (model.method_, model.set_params(epochs=1).fit(frame).method_) == ("hierarchy", "sgd")
    with pytest.raises(ValueError, match="'a' -> 'b' -> 'a'"):
        PoincareEmbedding(method="hierarchy").fit([["a", "b"], ["b", "a"]])
