import numpy as np
import pytest
from brute_force import checked_recall
from scipy.spatial.distance import cdist
from test_agreement import check_doubts, points_with_equals
from test_rsfk_search import search

from embedgraph.compute.cuda import arrays
from embedgraph.compute.threads import Workers
from embedgraph.rsfk.cuda import finish, join, space, steps
from embedgraph.rsfk.cuda.searcher import CudaSearcher
from embedgraph.rsfk.leaves import DEPTH
from embedgraph.rsfk.lists import EMPTY, NO_ID, int_distances_of
from embedgraph.rsfk.planner import reaches

pytestmark = pytest.mark.usefixtures("both_ways")

# Each takes another path: rows under a team's width, a ragged last word, several chunks.
FORMS = [(np.float32, 3, False), (np.float64, 5, False), (np.float32, 70, False)]
FORMS += [(np.float32, 24, True), (np.float32, 140, True)]
every_form = pytest.mark.parametrize(("dtype", "width", "coded"), FORMS)


def searcher_of(points, queries=None, metric="euclidean"):
    return CudaSearcher(points, queries, metric, Workers(1), 8)


def whole_points(rng, count, dtype, width):
    """Small enough that every sum is exact, in any order."""
    return rng.integers(0, 2000 // width, (count, width)).astype(dtype)


def steps_of(points, queries, coded, length):
    searcher = searcher_of(points, queries)
    spaces = searcher.spaces if coded else searcher.floats
    assert spaces[0].coded == coded
    exact = cdist(points if queries is None else queries, points, "sqeuclidean")
    if queries is None:
        np.fill_diagonal(exact, np.inf)
    scale = searcher.coding.scale if coded else 1
    return searcher.steps(spaces[0], spaces[-1], length), exact * scale**2


def check_lists(lists, exact, offered=True):
    """The lists hold the nearest of the points offered, each once and in order. Returns the ids."""
    best = np.sort(np.where(offered, exact, np.inf))[:, : lists.shape[1]]
    best = np.pad(best, ((0, 0), (0, lists.shape[1] - best.shape[1])), constant_values=np.inf)
    ids, filled = lists.astype(np.uint32).astype(int), lists != EMPTY
    # A integer distance is the leading 32 bits of a float32, or of a float64.
    short = np.minimum(best, 1e38).astype(np.float32).view(np.int32)
    int_distances = int_distances_of(lists)[filled]
    assert any(
        np.array_equal(int_distances, bits[filled]) for bits in (short, best.view(np.int64) >> 32)
    )
    np.testing.assert_array_equal(filled, best < np.inf)
    np.testing.assert_array_equal(exact[np.nonzero(filled)[0], ids[filled]], best[filled])
    assert (np.diff(lists)[filled[:, 1:]] > 0).all()
    return ids


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.uint8, np.int8])
def test_rows_are_padded_and_coded_within_their_bound(dtype, rng, monkeypatch):
    monkeypatch.setattr(space, "SCRATCH_BYTES", 5000)
    points, queries = (rng.uniform(-120, 120, (count, 23)).astype(int) for count in (301, 7))
    sets = [rows / 7 if np.dtype(dtype).kind == "f" else rows for rows in (points, 1.05 * queries)]
    sets = [rows.astype(int if dtype == np.uint8 else dtype).astype(dtype) for rows in sets]
    searcher = searcher_of(*sets)
    for given, floats in zip(sets, searcher.floats, strict=True):
        np.testing.assert_array_equal(floats.rows.get(), np.pad(given, ((0, 0), (0, 1))))
    coding = searcher.coding
    codes = [coded.rows.get().astype(float) for coded in coding.spaces]
    assert 2**14 <= max(np.abs(rows).max() for rows in codes) <= 2**15
    wrong = np.abs(cdist(codes[1], codes[0]) / coding.scale - cdist(sets[1], sets[0])).max()
    assert wrong <= 2 * coding.error < (0.05 if sets[0].dtype.kind == "f" else 0.001)
    np.testing.assert_allclose(coding.spaces[0].factors.get(), (codes[0] ** 2).sum(1), rtol=1e-6)


@pytest.mark.parametrize("width", [24, 140])
def test_the_tensor_cores_stay_within_their_slack(width, rng):
    searcher = searcher_of((rng.random((150, width)) + rng.integers(2, size=(150, 1))).astype("f"))
    lists = searcher.scan(np.arange(150), 150, searcher.spaces)
    codes = searcher.spaces[0].rows.get().astype(float)
    exact = np.take_along_axis(cdist(codes, codes, "sqeuclidean"), lists.astype(np.uint32), 1)
    int_distances = int_distances_of(lists).astype(np.int32).view(np.float32)
    assert np.abs(int_distances - exact).max() <= searcher.coding.slack < 1e-3 * exact.max()


@every_form
@pytest.mark.parametrize(
    ("count", "queries", "length"), [(1, 1, 8), (193, None, 8), (130, None, 104), (700, 5, 8)]
)
def test_all_pairs_match_numpy(count, queries, length, dtype, width, coded, rng):
    points = whole_points(rng, count, dtype, width)
    query_set = queries and whole_points(rng, queries, dtype, width)
    searching, exact = steps_of(points, query_set, coded, length)
    shares = []
    searching.compare_all(shares.append)
    check_lists(searching.lists.get(), exact)
    assert sum(shares) == pytest.approx(1)


@every_form
@pytest.mark.parametrize("queries", [None, 90])
def test_trees_and_exploring_match_numpy(queries, dtype, width, coded, rng):
    points = whole_points(rng, 333, dtype, width)
    query_set = queries and whole_points(rng, queries, dtype, width)
    searching, exact = steps_of(points, query_set, coded, 40)
    offered = np.zeros(exact.shape, bool)
    for key, (least, most) in enumerate([(1, 2), (10, 45), (70, 200)]):
        leaves = searching.add_random_tree(np.uint64(key), (least, most), 99)
        members, query_ids = (searching.grower.orders[at].points.get() for at in (0, -1))
        assert sorted(members) == list(range(333))
        asked = np.concatenate([query_ids[start:stop] for start, stop in leaves[:, 2:DEPTH]])
        assert sorted(asked) == list(range(len(exact)))
        for start, stop, query_start, query_stop, _ in leaves:
            assert least <= stop - start <= most
            offered[np.ix_(query_ids[query_start:query_stop], members[start:stop])] = True
        ids = check_lists(searching.lists.get(), exact, offered)
        if queries or key != 1:
            continue
        reach = reaches(40, 9)
        for place, far in enumerate(reach):
            for point in np.flatnonzero(ids[:, place] != NO_ID):
                further = ids[ids[point, place], :far]
                offered[point, further[further != NO_ID]] = True
        some = np.array([300, 2, 77], np.uint32)
        previewed, computed = searching.preview_exploring(some, reach)
        check_lists(previewed, exact[some], offered[some])
        assert 0 < computed < 3 * reach.sum()
        searching.explore(reach)
        check_lists(searching.lists.get(), exact, offered)


@every_form
@pytest.mark.parametrize("queries", [None, 90])
def test_work_for_some_rows_leaves_the_others_alone(queries, dtype, width, coded, rng):
    points = whole_points(rng, 333, dtype, width)
    query_set = queries and whole_points(rng, queries, dtype, width)
    searching, exact = steps_of(points, query_set, coded, 8)
    rows, offered = np.array([2, 3, 40, 77, 89], np.uint32), np.zeros(exact.shape, bool)
    searching.add_random_tree(np.uint64(1), (20, 60), 99, rows)
    lists = searching.lists.get()
    np.testing.assert_array_equal(np.flatnonzero(lists[:, -1] != EMPTY), rows)
    np.put_along_axis(offered, (lists & NO_ID).clip(max=332), lists != EMPTY, axis=1)
    check_lists(lists, exact, offered)
    searching.compare_all(rows=rows[1:])
    offered[rows[1:]] = True
    check_lists(searching.lists.get(), exact, offered)


@pytest.mark.parametrize("has_queries", [False, True])
def test_doubts_match_numpy(has_queries, rng):
    searcher = searcher_of(*points_with_equals(rng, has_queries))
    check_doubts(searcher, searcher.spaces, 3, has_linear_distances=False)


@every_form
def test_each_point_and_query_falls_on_its_side_of_the_plane(dtype, width, coded, rng):
    points, queries = (whole_points(rng, count, dtype, width) for count in (1100, 95))
    grower = steps_of(points, queries, coded, 8)[0].grower
    first, second = grower.grow(np.uint64(3), (1, 2), 1)
    _, a, b, threshold = grower.splits.get()[0, :4]
    assert a != b
    for rows, order, cut in zip((points, queries), grower.orders, first[[1, 3]], strict=True):
        to_a, to_b = cdist(points[[a, b]], rows[order.points.get()], "sqeuclidean")
        assert (to_b - to_a)[:cut].max() <= threshold == 0 <= (to_b - to_a)[cut:].min()
        assert all(
            (np.diff(side.astype(int)) > 0).all() for side in np.split(order.points.get(), [cut])
        )
    assert (first[DEPTH], second[DEPTH], second[0]) == (1, 1, first[1])


def test_sides_are_counted_past_one_run_for_each_warp(rng):
    kernels = searcher_of(np.zeros((1, 3), np.float32)).floats[0].kernels("tree.cu")
    sides = arrays.upload(rng.integers(2**32, size=(2500, 2)), np.uint32)
    kernels.count_sides(1, 1024, sides=sides, length=len(sides))
    counts, before = np.bitwise_count(sides.get()[:, 0]), sides.get()[:, 1]
    np.testing.assert_array_equal(before, np.cumsum(counts) - counts)


@pytest.mark.parametrize(("dtype", "width"), [form[:2] for form in FORMS[:3]])
@pytest.mark.parametrize("length", [5, 70, 4240])
def test_ranking_matches_numpy(dtype, width, length, rng):
    points = rng.normal(size=(max(length, 80), width)).astype(dtype)
    query_ids = np.array([3, 0, 79, 8, 21] if length < 100 else [3])
    lists = np.array([rng.permutation(len(points))[:length] for _ in query_ids])
    lists[:, 1], lists[0, 3] = NO_ID, query_ids[0]
    ids, squares = searcher_of(points).rank(query_ids, lists)
    exact = cdist(points[query_ids], points, "sqeuclidean")
    exact[np.arange(len(query_ids)), query_ids] = np.inf
    exact = np.pad(exact, ((0, 0), (0, 1)), constant_values=np.inf)
    listed, ranked = (
        np.take_along_axis(exact, np.minimum(at, len(points)), 1) for at in (lists, ids)
    )
    np.testing.assert_allclose(squares, np.sort(listed), rtol=1e-5)
    np.testing.assert_allclose(squares, ranked, rtol=1e-5)


def test_work_in_many_launches_gives_the_same_lists(rng, monkeypatch):
    points = rng.normal(size=(1100, 24)).astype(np.float32)
    options = {"n_trees": 2, "nn_exploring_factor": 1, "number_neighbors": 6, "device": "cuda"}
    whole = search(points, **options)
    monkeypatch.setattr(join, "CODED_WORK", 10_000)
    monkeypatch.setattr(steps, "EXPLORED_BYTES", 10**6)
    monkeypatch.setattr(steps, "MEMBER_BYTES", 1)
    monkeypatch.setattr(steps, "SCRATCH_BYTES", 1)
    monkeypatch.setattr(finish, "SCRATCH_BYTES", 20_000)
    in_parts = search(points, **options)
    np.testing.assert_array_equal(in_parts.ids, whole.ids)
    assert in_parts.recall == whole.recall == pytest.approx(checked_recall(whole, points), abs=0.1)
