"""The commands and classes, on the planted data of the CPU's tests."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import test_line
import test_poincare_command as poincare
from brute_force import Truth, checked_recall
from conftest import AWKWARD, COMMANDS, MAMMALS, run, shared, write
from manual import shown_commands, write_small_inputs
from scipy.spatial.distance import cdist
from test_hard_points import FORMS, drawn_points
from test_rsfk_search import HARD, curved, hard_points, search

from embedgraph import LINE, RSFK, FirstOrderLINE, PoincareEmbedding, RSFKTransformer
from embedgraph.compute.cuda.kernels import Kernel
from embedgraph.files.vectors import read_vectors
from embedgraph.geometry import ball_distances, row_norms
from embedgraph.poincare.cuda import steps as cuda_steps
from embedgraph.rsfk.costs import Costs
from embedgraph.rsfk.run import partition
from embedgraph.rsfk.settings import SearchSettings
from gpu.conftest import ON_GPU


@pytest.fixture(autouse=True)
def launches(device, monkeypatch):
    """Each test must launch a kernel: the CPU would pass them all."""
    launch, seen = Kernel.__call__, []
    monkeypatch.setattr(Kernel, "__call__", lambda *a, **k: seen.append(launch(*a, **k)))
    yield
    assert seen


@pytest.mark.parametrize("flags", test_line.CLIQUE_FLAGS)
def test_two_cliques_come_apart(flags):
    test_line.train(f"{flags} -device cuda")
    test_line.assert_cliques_are_apart(test_line.vectors())


@pytest.mark.parametrize(
    ("text", "nodes"),
    [("a a\n", 1), ((AWKWARD / "sinks-and-heavy-weights.txt").read_text(), 7)],
    ids=["loop", "sinks"],
)
def test_odd_graphs_get_finite_rows_and_checkpoints(text, nodes):
    flags = "-order both -walk-length 2 -directed 1 -epochs 40 -checkpoint-interval 20"
    test_line.train(f"{flags} -device cuda", text)
    assert test_line.vectors().shape == (nodes, 8)
    assert Path("v").read_bytes() == max(Path().glob("v-after-*")).read_bytes()


def test_the_manuals_examples_run():
    write_small_inputs()
    shown = [words for words in shown_commands("cuda.md") if words[0] in COMMANDS]
    assert len(shown) == 3
    for name, *words in shown:
        run(name, *words, *(["-epochs", 5] if name == "line" else []))


def test_a_search_in_shards(rng):
    np.save("p.npy", points := rng.random((500, 2), np.float32))
    flags = "-number-neighbors 4 -shard-size 300 -output-neighbors n.npy -device cuda"
    run(f"rsfk-knn -points p.npy {flags}")
    assert np.mean(np.load("n.npy") == cdist(points, points).argsort(axis=1)[:, :4]) > 0.98


def test_divergence_is_reported():
    result = test_line.train("-train g.txt -samples 0.02 -rho 50 -order 1 -device cuda", code=1)
    assert "diverged" in result.stderr


def test_sgd_reconstructs_the_mammals_as_well_as_on_the_cpu():
    found = []
    for device in "cpu", "cuda":
        poincare.train(f"{poincare.ONE_PASS} -epochs 20 -device {device}", MAMMALS)
        found.append(poincare.scores()["map"])
    assert found[1] >= found[0] - 0.01 > 0.5


@pytest.mark.parametrize(("rule", "name"), [(0, "geodesic"), (1, "retraction")])
def test_golden_steps(rule, name, monkeypatch):
    monkeypatch.setattr(cuda_steps, "EDGES_PER_NODE", 0)
    poincare.train("-device cuda")  # A launch, even where the golden files are missing.
    flags = "-number-negatives 2 -distribution-power 0 -epochs 2 -start-lr 2 -end-lr 0.5"
    flags += f" -max-step-size 1 -retraction-updates {rule} -output-format padded -device cuda"
    write("init.csv", shared("golden/step_init.csv").read_bytes())
    poincare.train(flags + " -input-vectors init.csv", shared("golden/step_graph.tsv"))
    expected = read_vectors(str(shared(f"golden/step_{name}.csv"))).values
    np.testing.assert_allclose(read_vectors("v.csv").values, expected, atol=1e-12, rtol=0)


@pytest.mark.parametrize("more", ["", "-retraction-updates 1", "-max-step-size 1000"])
def test_huge_rates_stay_inside_the_ball(more):
    poincare.train(f"-start-lr 1000 -end-lr 1000 -epochs 30 -burn-in-epochs 1 -device cuda {more}")
    assert row_norms(read_vectors("v.csv").values).max() < 1


def test_only_the_hierarchy_fit_says_that_it_stays_on_the_cpu():
    line = f"poincare -graph {write('g.tsv', poincare.TREE)} -output-vectors v -device cuda"
    assert "the hierarchy fit runs on the CPU" in run(f"{line} -iterations 2").stderr
    assert "CPU" not in run(f"{line} -method sgd").stderr


@pytest.mark.parametrize("name", HARD)
def test_exact_search_is_not_fooled_by_its_codes(name, rng):
    points = hard_points(name, rng, 400)
    found = search(points, recall=1, number_neighbors=12, device="cuda")
    assert checked_recall(found, points) == 1


@pytest.mark.parametrize("name", ["plain", "outliers", "half identical", "plane"])
def test_default_recall_is_reached_and_truly_reported(name, rng, monkeypatch):
    monkeypatch.setattr(Costs, "exact", lambda costs: np.inf)  # It would win, on so few points.
    points = hard_points(name, rng, 1200)
    found = search(points, number_neighbors=12, max_tree_children=100, device="cuda")
    recall = checked_recall(found, points)
    assert found.trees
    assert recall >= 0.985
    assert found.recall == pytest.approx(recall, abs=0.01)


@pytest.mark.parametrize(("dtype", "metric"), FORMS[::2])
def test_drawn_hard_points_match_scipy(dtype, metric, monkeypatch):
    monkeypatch.setattr(Costs, "exact", lambda costs: np.inf)
    count = 24_000 if ON_GPU else 800
    points = drawn_points(np.random.default_rng(FORMS.index((dtype, metric))), dtype, metric, count)
    truth = Truth(points, np.r_[:500, count - 120 : count], metric=metric)
    search_for = partial(search, points, metric=metric, number_neighbors=12, device="cuda")
    recalls = truth.recalls(search_for(max_tree_children=100))
    assert recalls[:500].mean() >= 0.985
    assert recalls[500:].mean() >= 0.9
    assert truth.recalls(search_for(recall=1)).min() == 1


@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
@pytest.mark.parametrize(
    ("count", "width", "neighbors"), [(2, 1, 2), (37, 24, 37), (300, 3, 300), (20, 4096, 9)]
)
def test_exact_search_at_the_limits(count, width, neighbors, dtype, rng):
    points = (255 * rng.random((count, width))).astype(dtype)
    found = search(points, number_neighbors=neighbors, device="cuda")
    assert checked_recall(found, points) == 1
    assert (found.ids[:, 0] == np.arange(count)).all()


@pytest.mark.parametrize("metric", ["euclidean", "sqeuclidean", "cosine"])
def test_the_command_takes_queries_in_each_metric(metric, rng):
    points, queries = np.split(curved(rng, 330, 24).astype(np.float32), [300])
    np.save("p", points)
    np.save("q", queries)
    outputs = "-output-neighbors n.npy -output-distances d.npy -output-partition l.npy"
    run(f"rsfk-knn -points p.npy -queries q.npy -metric {metric} {outputs} -device cuda")
    exact = cdist(queries, points, metric)
    np.testing.assert_array_equal(np.load("n.npy"), np.argsort(exact)[:, :32])
    np.testing.assert_allclose(np.load("d.npy"), np.sort(exact)[:, :32], rtol=2e-5)
    assert 32 <= np.bincount(np.load("l.npy")).min() <= np.bincount(np.load("l.npy")).max() <= 128


@pytest.mark.parametrize("options", [{"recall": 1}, {"n_trees": 12}])
def test_the_poincare_metric_is_exact_near_the_boundary(options, rng):
    angles, radii = rng.normal(0, 1e-7, 200), 1 - 10 ** rng.uniform(-9, -6, 200)
    points = radii[:, None] * np.column_stack([np.cos(angles), np.sin(angles)])
    found = search(points, metric="poincare", number_neighbors=6, device="cuda", **options)
    exact = np.sort(ball_distances(points[:, None], points))[:, :6]
    np.testing.assert_allclose(found.distances, exact, rtol=1e-5)


def test_tiny_leaves_still_give_full_lists_and_a_seed_repeats(rng):
    points = curved(rng, 300, 24)
    options = {"n_trees": 1, "max_tree_children": 4, "include_self": False, "device": "cuda"}
    found, again = (search(points, number_neighbors=40, **options) for _ in range(2))
    checked_recall(found, points)
    assert (found.ids != np.arange(300)[:, None]).all()
    np.testing.assert_array_equal(found.ids, again.ids)


@pytest.mark.parametrize("name", ["plane", "half identical", "heavy tails"])
def test_a_partition_keeps_its_leaf_sizes_and_near_points_together(name, rng):
    points = hard_points(name, rng, 3000)
    settings = SearchSettings(min_tree_children=100, max_tree_children=400, device="cuda")
    leaves = partition(points, settings)
    assert 100 <= np.bincount(leaves).min() <= np.bincount(leaves).max() <= 400
    nearest = search(points, number_neighbors=2).ids[1::2, 1]
    assert np.mean(leaves[1::2] == leaves[nearest]) > 0.4  # 0.1 by chance.


@pytest.mark.parametrize(
    "fit",
    [
        lambda edges: FirstOrderLINE(8, 20, verbose=False, device="cuda").fit_transform(edges),
        lambda edges: LINE(dimension=8, samples=0.01, device="cuda").fit_transform(edges),
        lambda edges: PoincareEmbedding(dimension=8, epochs=2, device="cuda").fit_transform(edges),
        lambda _: RSFK(device="cuda").find_nearest_neighbors(np.eye(16, 24), 8)[1],
        lambda _: RSFKTransformer(device="cuda").fit_transform(np.eye(16, 24)).toarray()[:, :8],
    ],
    ids=["FirstOrderLINE", "LINE", "PoincareEmbedding", "RSFK", "RSFKTransformer"],
)
def test_the_classes_work_from_any_thread(fit):
    with ThreadPoolExecutor(1) as pool:
        rows = pool.submit(fit, test_line.CLIQUES).result()
    assert rows.shape == (16, 8)
    assert np.isfinite(rows).all()
