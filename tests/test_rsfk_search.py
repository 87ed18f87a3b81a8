import numpy as np
import pytest
from brute_force import checked_recall
from scipy.spatial.distance import cdist

from embedgraph.compute.threads import Workers
from embedgraph.metrics.recall import score_recall
from embedgraph.rsfk.cpu.searcher import Searcher
from embedgraph.rsfk.cpu.steps import Steps, make_tree
from embedgraph.rsfk.planner import reaches
from embedgraph.rsfk.run import partition
from embedgraph.rsfk.run import run as find_neighbors
from embedgraph.rsfk.settings import SearchSettings


def search(points, queries=None, **options):
    return find_neighbors(points, SearchSettings(**options), queries)


def curved(rng, count, width, inner=6):
    """Points on a curved sheet of few dimensions, as real data tends to be."""
    return np.sin(rng.normal(size=(count, inner)) @ rng.normal(size=(inner, width)) / 3)


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.uint8])
@pytest.mark.parametrize(
    ("count", "width", "neighbors"),
    [
        (1, 3, 1),
        (2, 1, 2),
        (37, 7, 37),
        (300, 16, 2),
        (2500, 33, 20),
        (1100, 2, 1024),
        (90, 4096, 9),
    ],
)
def test_exact_search_matches_numpy(count, width, neighbors, dtype, rng):
    points = (255 * rng.random((count, width))).astype(dtype)
    before = points.copy()
    found = search(points, number_neighbors=neighbors, recall=1)
    assert checked_recall(found, points) == found.recall == 1
    assert (found.ids[:, 0] == np.arange(count)).all()
    np.testing.assert_array_equal(points, before)
    assert points.flags.writeable


def hard_points(name, rng, count):
    points = curved(rng, count, 24)
    if name == "outliers":
        points[:5] *= 1e9
    elif name == "unequal columns":
        points *= np.logspace(0, 6, 24)
    elif name == "tight clusters":
        points = 1e-4 * points + 1e5 * rng.normal(size=(20, 24))[rng.integers(20, size=count)]
    elif name == "half identical":
        points[::2] = points[0]
    elif name == "offset":
        points += 1e8
    elif name == "heavy tails":
        points *= rng.standard_cauchy((count, 1))
    elif name == "plane":
        points = rng.random((count, 2))
    elif name in ("huge", "tiny"):
        points = (points * (1e30 if name == "huge" else 1e-30)).astype(np.float32)
    elif name == "wide":
        points = curved(rng, count, 400).astype(np.float32)
    return points


HARD = ["plain", "outliers", "unequal columns", "tight clusters", "half identical", "offset"]
HARD += ["heavy tails", "plane", "huge", "tiny", "wide"]


@pytest.mark.parametrize("name", HARD)
def test_default_recall_is_reached_and_truly_reported(name, rng):
    points = hard_points(name, rng, 40_000)
    found = search(points)
    recall = checked_recall(found, points, step=41 if name != "wide" else 161)
    assert found.work or name == "plane"  # In a plane, exact search is the quickest.
    assert recall >= 0.985
    assert found.recall == pytest.approx(recall, abs=0.01)


@pytest.mark.parametrize("name", HARD)
def test_exact_search_is_not_fooled_by_its_codes(name, rng):
    points = hard_points(name, rng, 2200)
    assert checked_recall(search(points, recall=1, number_neighbors=12), points) == 1


def test_data_without_structure_gets_exact_search_and_a_low_target_gets_cells(rng):
    points = rng.random((40_000, 40), np.float32)
    assert search(points).summary().startswith("Recall 1.0000, by exact search.")
    found = search(points, recall=0.3)
    assert 0.3 <= checked_recall(found, points, step=50) < 0.6


@pytest.mark.parametrize("name", ["plain", "outliers", "wide"])
def test_threads_do_not_change_the_bytes(name, rng):
    points = hard_points(name, rng, 20_000)
    for options in {"n_trees": 3}, {}:
        runs = [search(points, threads=threads, **options) for threads in (1, 2, 7)]
        assert len({(run.ids.tobytes(), run.distances.tobytes(), run.recall) for run in runs}) == 1


@pytest.mark.parametrize("count", [1, 50, 5000])
def test_queries_of_any_count_gain_from_each_tree(count, rng):
    points, queries = np.split(curved(rng, 3000 + count, 20), [3000])
    assert checked_recall(search(points, queries, recall=1), points, queries) == 1
    few, many = (
        checked_recall(search(points, queries, n_trees=n), points, queries) for n in (1, 30)
    )
    assert few < many > 0.9


def test_tiny_leaves_still_give_full_lists_without_the_point_itself(rng):
    points = curved(rng, 2000, 10)
    options = {
        "n_trees": 1,
        "max_tree_children": 4,
        "nn_exploring_factor": 2,
        "include_self": False,
    }
    found = search(points, number_neighbors=40, **options)
    checked_recall(found, points)
    assert (found.ids != np.arange(2000)[:, None]).all()
    assert found.rounds == 2


def test_cosine_and_squared_distances(rng):
    points = curved(rng, 500, 9).astype(np.float32) * rng.uniform(1, 99, (500, 1)).astype(
        np.float32
    )
    for metric in "cosine", "sqeuclidean":
        assert checked_recall(search(points, metric=metric), points, metric=metric) == 1


@pytest.mark.parametrize("options", [{"recall": 1}, {"n_trees": 30}])
def test_the_poincare_metric_is_exact_near_the_boundary(options, rng):
    angles, radii = rng.normal(0, 1e-7, 800), 1 - 10 ** rng.uniform(-9, -6, 800)
    points = radii[:, None] * np.column_stack([np.cos(angles), np.sin(angles)])
    rooms = 1 - (points.astype(np.longdouble) ** 2).sum(axis=1)
    exact = np.arccosh(1 + 2 * cdist(points, points, "sqeuclidean") / np.outer(rooms, rooms))
    found = search(points, metric="poincare", number_neighbors=6, **options)
    np.testing.assert_allclose(found.distances, np.sort(exact)[:, :6].astype(float), rtol=1e-5)


@pytest.mark.parametrize("coded", [True, False])
def test_a_tree_and_a_round_of_exploring_match_numpy(coded, rng):
    points = rng.integers(0, 1000, (700, 11)).astype(np.float32)
    exact = cdist(points, points, "sqeuclidean") + np.diag(np.full(700, np.inf))
    with Workers(2) as workers:
        searcher = Searcher(points, None, "euclidean", workers)
        (space,) = searcher.spaces if coded else searcher.floats
        steps, offered = Steps(space, space, 8, workers), np.zeros((700, 700), bool)

        def check():
            best = np.sort(np.where(offered, exact, np.inf))[:, :8]
            ids = steps.lists.astype(np.uint32).astype(int)
            np.testing.assert_array_equal(np.take_along_axis(exact, ids, 1), best)
            return ids

        for key in 1, 2:
            tree = make_tree(space, space, np.uint64(key), (10, 45), 99)
            for start, stop, *_ in steps.add_tree(tree):
                offered[np.ix_(tree.order[start:stop], tree.order[start:stop])] = True
        ids = check()
        offered[np.arange(700)[:, None, None], ids[ids]] = True
        steps.explore(reaches(8, 64))
        check()


@pytest.mark.parametrize("name", ["plane", "half identical", "heavy tails"])
def test_a_partition_keeps_its_leaf_sizes_and_near_points_together(name, rng):
    points = hard_points(name, rng, 10_000)
    leaves = partition(points, SearchSettings(min_tree_children=256, max_tree_children=1024))
    assert 256 <= np.bincount(leaves).min() <= np.bincount(leaves).max() <= 1024
    nearest = search(points, number_neighbors=2).ids[1::2, 1]
    assert np.mean(leaves[1::2] == leaves[nearest]) > 0.5


@pytest.mark.parametrize(
    ("points", "queries", "message"),
    [
        (np.zeros((3, 2)), None, "at most 3"),
        (np.array([[0, 1], [np.nan, 0]] * 20), None, "row 1 of the points is not finite"),
        (np.zeros((40, 2)), np.full((1, 2), np.inf), "row 0 of the queries is not finite"),
        (np.zeros((40, 2)), np.zeros((1, 3)), "queries have 3 columns"),
        (np.zeros(40), None, "must be a matrix"),
        (np.zeros((40, 4097)), None, "past the limit"),
    ],
)
def test_bad_points_are_refused(points, queries, message):
    with pytest.raises(ValueError, match=message):
        search(points, queries)


def test_recall_scoring_counts_repeats_and_gaps_as_misses(rng):
    points = rng.normal(size=(200, 3))
    ids = np.argsort(cdist(points, points))[:, :5]
    assert score_recall(points, ids) == score_recall(points, ids[:, 1:]) == 1
    ids[:, 3], ids[:, 4] = ids[:, 1], -1
    assert score_recall(points, ids) == 0.5
