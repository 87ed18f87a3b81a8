"""Search by cells and by boxes, and the metrics that are reduced to others, against numpy."""

import pickle

import numpy as np
import pytest
from brute_force import checked_recall
from conftest import run
from scipy.sparse import csr_array
from scipy.spatial import cKDTree
from scipy.spatial.distance import cdist
from sklearn.neighbors import NearestNeighbors
from test_rsfk_search import curved, search

from embedgraph import RSFKTransformer
from embedgraph.compute import simd
from embedgraph.compute.threads import Workers
from embedgraph.metrics.recall import score_recall
from embedgraph.rsfk.cpu.centres import Centres, cells_of, gaps_of, nearest_cells, ranks_of
from embedgraph.rsfk.cpu.kmeans import rank_cells
from embedgraph.rsfk.cpu.searcher import Searcher
from embedgraph.rsfk.cpu.steps import Steps
from embedgraph.rsfk.planner import reaches

PACKINGS = [simd.PAIRS, simd.BYTES, simd.SMALL_BYTES]


def searcher_on(points, queries, packing, workers, monkeypatch):
    """A searcher with this packing, whether or not the processor has an instruction for it."""
    monkeypatch.setattr(simd, "FASTEST_BYTES", packing)
    searcher = Searcher(points, queries, "euclidean", workers)
    return searcher if packing == simd.PAIRS else searcher.in_bytes()


def squared_distances(left, right):
    """Between the codes of two spaces."""
    kind = np.int16 if left.packing == simd.PAIRS else np.uint8
    return cdist(left.rows.view(kind), right.rows.view(kind), "sqeuclidean")


@pytest.mark.parametrize("has_queries", [False, True])
@pytest.mark.parametrize("packing", PACKINGS)
def test_probing_and_exploring_offer_the_pairs_that_numpy_does(
    packing, has_queries, rng, monkeypatch
):
    points, queries = np.split(curved(rng, 3000, 50).astype("f4"), [2500])
    with Workers(3) as workers:
        searcher = searcher_on(
            points, queries if has_queries else None, packing, workers, monkeypatch
        )
        searcher.arrange_in_cells(8, 0)
        base, query_set = searcher.spaces[0], searcher.spaces[-1]
        steps = searcher.steps(base, query_set, 8)
        prober = searcher.cell_steps(steps)
        prober.join_homes()
        prober.probe(range(1), prober.cell_count)
        prober.probe(range(1, 3), prober.cell_count)
        ids = np.arange(steps.count, dtype=np.uint32)
        every = Centres.all_of(prober.cells.centres)
        probed = cells_of(nearest_cells(every, query_set, ids, prober.homes, range(3), True))
        visited = np.column_stack([prober.homes, probed])
        offered = (visited[:, :, None] == prober.cells.homes).any(axis=1)
        exact = squared_distances(query_set, base)

        def check():
            found = steps.lists.astype(np.uint32).astype(int)
            best = np.sort(np.where(offered, exact, np.inf))[:, :8]
            np.testing.assert_array_equal(np.take_along_axis(exact, found, 1), best)
            return found

        if not has_queries:
            offered |= offered.T
            np.fill_diagonal(exact, np.inf)
        found = check()
        if not has_queries:
            offered[ids[:, None, None], found[found]] = True
            steps.explore(reaches(8, 64))
            check()


@pytest.mark.parametrize("count", [2, 17, 300])
@pytest.mark.parametrize("packing", PACKINGS)
def test_cells_are_ranked_as_numpy_ranks_them(packing, count, rng, monkeypatch):
    with Workers(1) as workers:
        (space,) = searcher_on(
            rng.normal(size=(500, 50)), None, packing, workers, monkeypatch
        ).spaces
    centres = space.take(np.arange(count))
    squares = squared_distances(space, centres)
    # Keys keep the leading nine bits of a float's fraction, and break ties by the cell.
    keys = (squares - squares.min(axis=1, keepdims=True)).astype("f4").view("i4") >> 14
    order = np.argsort(keys, kind="stable")
    ids, homes = np.arange(500, dtype=np.uint32), order[:, 0].astype(np.uint16)
    for ranks in range(1), range(count // 3, count - 1), range(count // 40, count // 20 + 1):
        for skips in 0, 1:
            every = Centres.all_of(centres)
            cells = cells_of(nearest_cells(every, space, ids, homes, ranks, bool(skips)))
            np.testing.assert_array_equal(np.sort(cells), np.sort(order[:, skips:][:, ranks]))
    assert (
        ranks_of(centres, space, ids, order[:, count // 2].astype(np.uint16)) == count // 2
    ).all()


@pytest.mark.parametrize("packing", [simd.BYTES, simd.SMALL_BYTES])
def test_bytes_reach_the_recall_with_the_same_result_on_any_threads(packing, rng, monkeypatch):
    monkeypatch.setattr(simd, "FASTEST_BYTES", packing)
    used = []
    original = Searcher.cell_steps
    monkeypatch.setattr(
        Searcher, "cell_steps", lambda *both: used.append(both[1].base.packing) or original(*both)
    )
    points = curved(rng, 30_000, 64, inner=8).astype("f4")
    runs = [search(points, number_neighbors=12, threads=threads) for threads in (1, 2, 7)]
    assert used == [packing] * 3
    assert len({(run.ids.tobytes(), run.distances.tobytes()) for run in runs}) == 1
    assert checked_recall(runs[0], points, step=31) >= 0.988


def test_ties_and_repeats_give_the_same_result_on_any_threads(rng):
    points = np.rint(2 * curved(rng, 40_000, 24)).astype(np.int8)
    points[::3] = points[0]
    runs = [search(points, number_neighbors=20, threads=threads) for threads in (1, 3, 8)]
    assert runs[0].work.startswith("probing")
    assert len({run.ids.tobytes() for run in runs}) == 1
    assert checked_recall(runs[0], points, step=41) >= 0.988


@pytest.mark.parametrize("distinct", [1, 2, 40])
def test_few_distinct_points_do_not_turn_the_search_quadratic(distinct, rng, monkeypatch):
    monkeypatch.setattr("embedgraph.rsfk.driver._Search._exact", None)
    joined = []
    original = Steps.join

    def join(steps, query_ids, members, leaves, *rest, **more):
        joined.append((leaves[:, 1] - leaves[:, 0]) @ (leaves[:, 3] - leaves[:, 2]))
        original(steps, query_ids, members, leaves, *rest, **more)

    monkeypatch.setattr(Steps, "join", join)
    points = rng.normal(size=(distinct, 24)).astype("f4")[rng.integers(distinct, size=100_000)]
    found = search(points, number_neighbors=10)
    assert (points[found.ids[::50]] == points[::50, None]).all()
    assert sum(joined) < 0.02 * len(points) ** 2


def few_dimensions(name, rng):
    points = rng.normal(size=(30_000, 3))
    if name == "clusters":
        points = points * rng.lognormal(size=(30_000, 1)) + 50 * rng.integers(4, size=(30_000, 3))
    elif name == "grid":
        points = np.rint(5 * points)
    elif name == "line":
        points = np.sort(points[:, :1], axis=0) ** 5
    return points


@pytest.mark.parametrize("has_queries", [False, True])
@pytest.mark.parametrize("name", ["normal", "clusters", "grid", "line"])
def test_boxes_give_exact_neighbours_without_comparing_all_pairs(
    name, has_queries, rng, monkeypatch
):
    monkeypatch.setattr("embedgraph.rsfk.driver._Search._exact", None)
    points = few_dimensions(name, rng)
    queries = 1.5 * points[::4] if has_queries else None
    found = search(points, queries, number_neighbors=10, recall=1)
    expected, _ = cKDTree(points).query(queries if has_queries else points, 10)
    np.testing.assert_allclose(found.distances, expected, rtol=1e-5)


def test_boxes_serve_the_poincare_ball(rng, monkeypatch):
    monkeypatch.setattr("embedgraph.rsfk.driver._Search._exact", None)
    angles, radii = rng.uniform(0, 6.3, 20_000), np.tanh(rng.uniform(0, 6, 20_000))
    points = radii[:, None] * np.column_stack([np.cos(angles), np.sin(angles)])
    found = search(points, metric="poincare", number_neighbors=6, recall=1)
    rooms = 1 - radii**2
    apart = cdist(points[::20], points, "sqeuclidean") / np.outer(rooms[::20], rooms)
    np.testing.assert_allclose(
        found.distances[::20], np.sort(np.arccosh(1 + 2 * apart))[:, :6], 1e-4
    )


def true_distances(queries, points, metric):
    return -queries @ points.T if metric == "dot" else cdist(queries, points, metric)


@pytest.mark.parametrize("include_self", [False, True])
@pytest.mark.parametrize("metric", ["dot", "correlation"])
def test_dot_and_correlation_match_numpy(metric, include_self, rng):
    points = rng.normal(size=(700, 20)) * rng.lognormal(size=(700, 1)) + 0.5
    options = {"metric": metric, "number_neighbors": 7, "include_self": include_self, "recall": 1}
    found = search(points, **options)
    exact = true_distances(points, points, metric)
    np.testing.assert_allclose(found.distances, np.take_along_axis(exact, found.ids, 1), 1e-5, 1e-6)
    np.fill_diagonal(exact, -np.inf if include_self else np.inf)
    np.testing.assert_array_equal(found.ids, exact.argsort()[:, :7])
    assert score_recall(points, found.ids, metric=metric) == found.recall == 1
    assert score_recall(points, exact.argsort()[:, 5:11], metric=metric) < 0.5
    asked = search(points, 3 * points[:50], **options)
    np.testing.assert_array_equal(
        asked.ids, true_distances(points[:50], points, metric).argsort()[:, :7]
    )


@pytest.mark.parametrize("metric", ["dot", "correlation"])
def test_the_command_reaches_the_recall_for_dot_and_correlation(metric, rng):
    points = (curved(rng, 40_000, 24) * rng.uniform(1, 2, (40_000, 1))).astype("f4")
    np.save("p.npy", points)
    run(f"rsfk-knn -points p.npy -metric {metric} -number-neighbors 11 -output-neighbors n.npy")
    exact = true_distances(points[:500].astype(float), points, metric)
    exact[np.arange(500), np.arange(500)] = np.inf
    listed = np.take_along_axis(exact, np.load("n.npy")[:500, 1:], 1)
    assert np.mean(listed <= np.sort(exact)[:, [9]]) >= 0.985


def test_dot_with_only_the_point_itself_searches_nothing(rng):
    points = rng.normal(size=(50, 4))
    found = search(points, metric="dot", number_neighbors=1)
    assert (found.ids.ravel().tolist(), found.measured.sample_size) == (list(range(50)), 0)
    np.testing.assert_allclose(found.distances.ravel(), -np.square(points).sum(axis=1), 1e-6)


@pytest.mark.parametrize("is_sparse", [False, True])
@pytest.mark.parametrize(
    ("metric", "value", "problem"),
    [
        ("correlation", 3, "has one value throughout"),
        ("cosine", 0, "is all zeros"),
        ("euclidean", np.nan, "is not finite"),
        ("dot", np.inf, "is not finite"),
    ],
)
def test_the_first_bad_row_is_named_and_the_rest_are_counted(metric, value, problem, is_sparse):
    points = np.eye(50, 5000 if is_sparse else 60)
    points[[7, 8, 49]] = value
    with pytest.raises(ValueError, match=f"row 7 of the points {problem}.*, and 2 more like it"):
        search(csr_array(points) if is_sparse else points, metric=metric, number_neighbors=3)


def test_the_ranks_kept_from_finding_homes_are_numpys(rng, monkeypatch):
    with Workers(2) as workers:
        points = rng.normal(size=(6000, 50))
        (space,) = searcher_on(points, None, simd.PAIRS, workers, monkeypatch).spaces
        centres = space.take(np.arange(100))
        ranked = rank_cells(space, centres, workers)
    squares = np.sort(every := squared_distances(space, centres))[:, :32]
    listed = np.take_along_axis(every, cells_of(ranked).astype(int), 1)
    for gaps in listed - squares[:, :1], gaps_of(ranked):
        np.testing.assert_allclose(gaps, squares - squares[:, :1], rtol=2**-8)


def test_a_few_queries_are_searched_without_coding_the_points(rng, monkeypatch):
    monkeypatch.setattr("embedgraph.rsfk.cpu.searcher.encode", None)
    points, queries = rng.normal(size=(30_000, 20)), rng.normal(size=(3, 20))
    found = search(points, queries=queries, number_neighbors=5)
    np.testing.assert_array_equal(found.ids, cdist(queries, points).argsort()[:, :5])


@pytest.mark.parametrize("way", ["fit", "fit_transform"])
def test_the_transformer_makes_its_cells_once(way, rng, monkeypatch):
    points, queries = np.split(curved(rng, 46_000, 24).astype("f4"), [40_000])
    model = RSFKTransformer(n_neighbors=10, metric="l2")
    getattr(model, way)(points)
    model = pickle.loads(pickle.dumps(model))
    monkeypatch.setattr("embedgraph.rsfk.cpu.cells.cluster_sample", None)
    monkeypatch.setattr("embedgraph.rsfk.driver._Search._exact", None)
    for asked in queries, None:
        distances, ids = model.kneighbors(asked)
        exact = cdist((points if asked is None else asked)[:500], points)
        if asked is None:
            np.fill_diagonal(exact, np.inf)
        np.testing.assert_allclose(distances[:500], np.take_along_axis(exact, ids[:500], 1), 1e-5)
        assert np.mean(distances[:500] <= np.sort(exact)[:, [9]] * (1 + 1e-5)) >= 0.985
    assert model.transform(queries).nnz == 11 * len(queries)


def test_kept_cells_have_the_centres_that_their_points_chose(rng):
    points = rng.poisson(rng.lognormal(size=(5000, 1)) * np.ones(30)).astype("f4")
    with Workers(2) as workers:
        first, later = (
            Searcher(points, asked, "euclidean", workers) for asked in (None, points[:9])
        )
        first.arrange_in_cells(16, 0)
        later.grouping = first.grouping
        later.arrange_in_cells(16, 1)
    np.testing.assert_array_equal(first.cells.centres.rows, later.cells.centres.rows)


def test_kneighbors_matches_scikit_learn(rng):
    points, queries = rng.normal(size=(2, 300, 5))
    ours, theirs = RSFKTransformer(metric="minkowski").fit(points), NearestNeighbors().fit(points)
    for arguments in (), (queries, 7):
        for found, expected in zip(
            *(m.kneighbors(*arguments) for m in (ours, theirs)), strict=True
        ):
            np.testing.assert_allclose(found, expected, rtol=1e-6)
    assert ours.kneighbors(queries, return_distance=False).shape == (300, 5)
