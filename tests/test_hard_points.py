"""Points unlike any benchmark's: the search must be right on them, and say truly how right."""

import re
import tracemalloc

import numpy as np
import pytest
from brute_force import Truth, true_distances
from conftest import run, write

from embedgraph.compute.cluster import open_cluster
from embedgraph.metrics.recall import score_recall
from embedgraph.rsfk import driver
from embedgraph.rsfk import run as entrance
from embedgraph.rsfk.audit import Audit
from embedgraph.rsfk.footprint import search_bytes
from embedgraph.rsfk.recall import Recall, miss_bound
from embedgraph.rsfk.settings import SearchSettings
from embedgraph.settings import Settings


def search(points, queries=None, **options):
    with open_cluster(None, ".", Settings()) as cluster:
        settings = SearchSettings(**{"number_neighbors": 16} | options)
        return entrance.run(points, settings, queries, cluster)


# Each gives its points, and how many of the last are a rare group.
def skewed(rng):
    return np.exp(rng.normal(size=(40_000, 4)) @ rng.normal(size=(4, 32))).astype("f4"), 0


def fill_value(rng):
    points = rng.normal(size=(20_000, 5)).astype("f4")
    points[[0, -1], 3] = 9.97e36
    return points, 0


def row_scales(rng):
    return (rng.normal(size=(8000, 16)) * 10 ** rng.uniform(-25, 25, (8000, 1))).astype("f4"), 0


def nanoseconds(rng):
    points = rng.integers(0, 1000, (20_000, 4)) + 1_700_000_000_000_000_000
    points[5, 0] = np.iinfo(np.int64).min  # A missing time.
    return points, 0


def rare_off_the_sketch(rng):
    plane = rng.normal(size=(29_940, 6)) @ rng.normal(size=(6, 256))
    return np.vstack([plane, 0.5 * rng.normal(size=(60, 256))]).astype("f4"), 60


def rare_below_the_codes(rng):
    speck = 0.5 + 1e-6 * rng.normal(size=(60, 3))
    return np.vstack([rng.random((49_940, 3)), speck]).astype("f4"), 60


def rare_below_the_bytes(rng):
    """Embeddings on a sphere, with a group that 8-bit codes cannot tell apart."""
    points = np.sin(rng.normal(size=(30_000, 8)) @ rng.normal(size=(8, 64)) / 2)
    points[-80:] = points[0] + 1e-3 * rng.normal(size=(80, 64))
    return points.astype("f4"), 80


def rare_and_diffuse(rng):
    tight = np.repeat(rng.normal(size=(2480, 32)), 20, 0) + 0.01 * rng.normal(size=(49_600, 32))
    return np.vstack([tight, rng.normal(size=(400, 32))]).astype("f4"), 400


def rare_with_missing_values(rng):
    """Flights: times and delays that go together, and a few rows with -9999 in two columns."""
    planned, length = rng.uniform(500, 2400, 60_000), rng.choice(rng.uniform(30, 400, 80), 60_000)
    late, days = rng.exponential(15, (2, 60_000)), rng.integers(1, 30, (2, 60_000))
    times = [planned, planned + late[0], planned + length, planned + length + late.sum(axis=0)]
    numbers = rng.choice(rng.uniform(1, 6000, 500), 60_000)
    points = np.column_stack([*times, *late, *days, numbers, 7 * length, length]).round()
    points[-150:, [5, 10]] = -9999
    return points, 150


HARD = [rare_with_missing_values, skewed, fill_value, row_scales, nanoseconds]
HARD += [rare_off_the_sketch, rare_below_the_codes, rare_below_the_bytes, rare_and_diffuse]


@pytest.mark.parametrize("make", HARD)
def test_hard_points_get_their_neighbours_and_a_true_figure(make, rng):
    points, rare = make(rng)
    usual = Truth(points, rng.choice(len(points), 1000 if points.shape[1] < 99 else 250, False))
    group = Truth(points, np.arange(len(points) - max(rare, 1), len(points)))
    runs = [{"seed": seed} for seed in range(3)] + [{"shard_size": len(points) // 3}]
    for options in runs:
        found = search(points, **options)
        recall = usual.recalls(found).mean()
        assert recall >= 0.988
        assert abs(found.recall - recall) <= found.measured.error + 0.002  # Both are samples.
        assert not rare or group.recalls(found).mean() >= 0.9
    exact = search(points, recall=1)
    assert usual.recalls(exact).min() == group.recalls(exact).min() == exact.recall == 1


@pytest.mark.parametrize("marker", [-999, 9.97e36])
def test_each_pattern_of_missing_answers_gets_its_neighbours(marker, rng):
    """A survey, whose rows form groups of every size by which of their answers are missing."""
    views = rng.normal(size=(60_000, 2)) @ rng.normal(size=(2, 18))
    points = np.clip(views + 0.6 * rng.normal(size=views.shape), -2, 2).round()
    points[:, 0] = rng.integers(18, 90, len(points))
    points[:, 1] = rng.integers(1, 13, len(points))
    is_missing = rng.random(points.shape) < np.r_[0, 0.1, 0.3, np.geomspace(0.004, 0.0005, 15)]
    points[is_missing] = marker
    patterns = is_missing @ 2 ** np.arange(18)
    sizes = np.bincount(patterns)[patterns]
    rare = np.flatnonzero((sizes >= 5) & (sizes <= 100))
    truth = Truth(points, rare)
    groups = np.unique(patterns[rare], return_inverse=True)[1]
    for seed in range(2):
        recalls = truth.recalls(search(points, number_neighbors=32, seed=seed))
        assert (np.bincount(groups, recalls) / np.bincount(groups)).min() >= 0.9


def test_a_tree_keeps_together_the_rows_that_share_a_huge_marker(rng):
    points = rng.normal(size=(20_000, 6))
    points[:20] = points[0] + 0.001 * rng.normal(size=(20, 6))
    points[:20, 2] = 9.97e36
    for seed in range(3):
        leaves = entrance.partition(points, SearchSettings(seed=seed))
        assert np.bincount(leaves[:20]).max() >= 10


def drawn_points(rng, dtype, metric, count):
    """A sheet of few dimensions, with a random choice of what real data has wrong with it."""
    width, inner = rng.choice([2, 5, 19, 40]), rng.integers(2, 5)
    points = rng.normal(size=(count, inner)) @ rng.normal(size=(inner, width))
    is_float = np.dtype(dtype).kind == "f" and np.dtype(dtype).itemsize > 2
    if rng.random() < 0.3:
        points *= rng.pareto(1.5, (count, 1)) + 1
    group = slice(-120, None)
    spread = rng.choice([1e-6 if is_float else 0.05, 1])
    points[group] = points[0] + spread * rng.normal(size=(120, width))
    if metric == "poincare":
        lengths = np.linalg.norm(points, axis=1, keepdims=True)
        return (points / lengths * np.tanh(np.minimum(lengths / 2, 6))).astype(dtype)
    if is_float:
        points += rng.choice([0, 0, 1e3])
        points[: count // 3] *= rng.choice([1, 1, 1e-12, 1e9])
        points *= rng.choice([1, 1, 1e-20, 1e20])
        points[rng.integers(count, size=rng.choice([0, 1, 10])), 0] = rng.choice([-99999, 9.97e36])
        return points.astype(dtype)
    if dtype in (np.int64, np.uint64):
        return ((1000 * points).astype(np.int64) + (metric != "cosine") * 2**62).astype(dtype)
    limits = np.finfo(dtype) if dtype == np.float16 else np.iinfo(dtype)
    points = np.clip(20 * points + 128 * (limits.min == 0), limits.min, limits.max).astype(dtype)
    points[~points.any(axis=1)] = 1  # Cosine refuses a row of zeros.
    return points


FORMS = [(dtype, "euclidean") for dtype in (np.float16, np.uint8, np.int8, np.int32, np.uint64)]
FORMS += [(np.int64, "sqeuclidean"), (np.uint8, "cosine"), (np.int64, "cosine")]
FORMS += [
    (dtype, metric)
    for dtype in (np.float32, np.float64)
    for metric in ("euclidean", "sqeuclidean", "cosine", "poincare")
]


def check_drawn_case(seed, dtype, metric, has_queries, in_shards):
    rng = np.random.default_rng(seed)
    points, queries = drawn_points(rng, dtype, metric, 24_000), None
    if has_queries:
        points, queries = points[::2], points[1::2]
    count = len(points)
    options = {"metric": metric, "number_neighbors": int(rng.choice([5, 16, 30])), "seed": seed}
    options["shard_size"] = count // 3 if in_shards else None
    usual = Truth(points, rng.choice(count, 500, replace=False), queries, metric)
    group = Truth(points, np.arange(count - 60, count), queries, metric)
    found = search(points, queries, **options)
    recalls = usual.recalls(found)
    own_error = 3 * recalls.std() / len(recalls) ** 0.5 + 0.001
    assert recalls.mean() >= 0.99 - own_error
    assert abs(found.recall - recalls.mean()) <= found.measured.error + own_error
    assert group.recalls(found).mean() >= 0.9
    if not in_shards:
        exact = search(points, queries, recall=1, **options)
        assert usual.recalls(exact).min() == group.recalls(exact).min() == exact.recall == 1


@pytest.mark.parametrize(("dtype", "metric"), FORMS)
def test_drawn_points_match_scipy(dtype, metric):
    first = 10 * FORMS.index((dtype, metric))
    for way in range(4):
        check_drawn_case(first + way, dtype, metric, has_queries=way % 2, in_shards=way // 2)


def test_a_large_group_below_the_codes_gets_a_search_of_its_own(rng, monkeypatch):
    points, rare = rare_below_the_codes(rng)
    monkeypatch.setattr(driver, "FEW_ROWS", 0)
    found = search(points, max_tree_children=64)
    assert "most doubtful" in found.summary()
    assert (found.ids[:, 0] == np.arange(len(points))).all()
    assert Truth(points, np.arange(len(points) - rare, len(points))).recalls(found).mean() > 0.98


def test_a_fixed_number_of_trees_still_loses_nothing_to_the_codes(rng):
    points, rare = rare_below_the_codes(rng)
    found = search(points, n_trees=4)
    assert len(found.trees) == 4
    assert Truth(points, np.arange(len(points) - rare, len(points))).recalls(found).mean() > 0.9


def test_outliers_do_not_turn_the_search_quadratic(rng):
    points = np.repeat(rng.normal(size=(2500, 48)), 20, 0) + 0.01 * rng.normal(size=(50_000, 48))
    points[::25] = 1e3 * rng.normal(size=(2000, 48))
    found = search(points.astype("f4"))
    assert re.match(r"probing \d\d? of|1?\d trees", found.work)
    assert Truth(points.astype("f4"), np.arange(0, 50_000, 250)).recalls(found).mean() > 0.9


@pytest.mark.parametrize("scale", [1e-300, 1e-100, 1e200, 1e307])
def test_float64_points_of_any_size_keep_their_neighbours(scale, rng):
    points = rng.normal(size=(500, 6))
    found = search(points * scale)
    np.testing.assert_array_equal(
        found.ids, true_distances(points, points, "euclidean").argsort()[:, :16]
    )
    assert found.recall == 1


def test_a_value_that_no_scale_can_serve_is_refused_by_its_row(rng):
    points = rng.normal(size=(500, 6))
    points[77, 2] = -np.finfo(float).max
    np.save("p.npy", points)
    refusal = run("rsfk-knn -points p.npy -output-neighbors n.npy", code=1).stderr
    assert "p.npy: row 77 has a value of size 1.8e+308" in refusal


def test_times_in_a_table_are_not_rounded():
    start = 1_700_000_000_000_000_000
    write("t.csv", "".join(f"{start + late},{start}\n" for late in (0, 50, 3, 54)))
    run(
        "rsfk-knn -points t.csv -number-neighbors 2 -output-neighbors n.npy -output-distances d.npy"
    )
    assert np.load("n.npy")[:, 1].tolist() == [2, 3, 0, 1]
    assert np.load("d.npy")[:, 1].tolist() == [3, 4, 3, 4]


@pytest.mark.parametrize(("dtype", "metric"), FORMS)
def test_scores_of_poor_lists_match_scipy(dtype, metric):
    for seed in range(4):
        rng = np.random.default_rng([seed, FORMS.index((dtype, metric))])
        points = drawn_points(rng, dtype, metric, 700)
        exact = true_distances(points, points, "euclidean" if metric == "sqeuclidean" else metric)
        exact = np.sqrt(exact) if metric == "cosine" else exact
        np.fill_diagonal(exact, np.inf)
        ids = exact.argsort()[:, [0, 1, 2, 3, 4, 5, 6, 150]]
        listed, true = np.take_along_axis(exact, ids, 1), np.sort(exact)[:, :8]
        expected = np.mean(listed <= true[:, -1:] * (1 + 2e-6))
        assert score_recall(points, ids, metric=metric) == pytest.approx(expected, abs=0.002)


@pytest.mark.parametrize("make", [fill_value, row_scales, nanoseconds])
def test_evaluate_sees_through_wrong_lists(make, rng):
    np.save("p.npy", points := make(rng)[0])
    np.save("n.npy", ids := (np.arange(len(points))[:, None] + np.arange(16)) % len(points))
    exact = true_distances(points[:400], points, "euclidean")
    radius = np.sort(exact)[:, [15]] * (1 + 2e-6)
    at_most = np.mean(np.take_along_axis(exact, ids[:400, 1:], 1) <= radius) + 0.05
    scored = run("evaluate neighbors --points p.npy --neighbors n.npy --json").stdout
    assert float(re.search(r'"recall": ([\d.e-]+)', scored)[1]) < at_most < 0.6


@pytest.mark.parametrize("recall", [0.99, 1])
def test_a_fault_in_the_search_shows_in_the_logged_recall(recall, rng, monkeypatch):
    points = rng.random((30_000, 3), np.float32)
    honest = entrance.make_backend
    monkeypatch.setattr(
        entrance, "make_backend", lambda given, *rest, **more: honest(given[::-1], *rest, **more)
    )
    assert search(points, recall=recall).recall < 0.01


def test_the_stated_error_and_the_steering_bound_hold_for_misses_in_few_rows(rng):
    misses = rng.binomial(15, rng.beta(0.1, 12, 200_000)) / 15
    samples = 1 - rng.choice(misses, (2000, 256))
    measured = [Recall.of(recalls, 15, len(misses)) for recalls in samples]
    assert (
        np.mean([abs(1 - misses.mean() - value) <= error for value, error, _ in measured]) > 0.985
    )
    assert np.mean([miss_bound(recalls, 15) >= misses.mean() for recalls in samples]) > 0.9
    assert Recall.of(samples[0], 15, 256).error == 0


@pytest.mark.parametrize("weak", [0, 30, 300, 5000])
def test_an_audit_takes_in_a_weak_group_and_little_more(weak):
    audit = Audit(np.arange(400_000), 20, np.uint64(1))
    assert len(audit.sample) < 300
    count = audit.weak_count(0.8 * (audit.sample < weak), 0.05)
    assert weak <= count <= 5 * weak


@pytest.mark.parametrize(
    ("dtype", "metric", "has_queries", "order"),
    [
        (np.float32, "euclidean", False, "C"),
        (np.float32, "cosine", True, "F"),
        (np.uint8, "euclidean", False, "C"),
        (np.uint8, "cosine", False, "C"),
        (np.float16, "euclidean", True, "C"),
        (np.int64, "euclidean", False, "C"),
        (np.float32, "poincare", False, "C"),
    ],
)
def test_the_memory_estimate_covers_every_copy(dtype, metric, has_queries, order, rng):
    sheet = np.sin(rng.normal(size=(60_000, 2)) @ rng.normal(size=(2, 96)))
    points = np.asarray(sheet / 10 if metric == "poincare" else 100 * sheet + 128, dtype, order)
    queries = points[::-1].copy() if has_queries else None
    settings = SearchSettings(number_neighbors=10, metric=metric, threads=2)
    entrance.run(points, settings, queries)  # Compiling takes memory too.
    tracemalloc.start()
    try:
        entrance.run(points, settings, queries)
        peak = tracemalloc.get_traced_memory()[1] + points.nbytes * (1 + has_queries)
    finally:
        tracemalloc.stop()
    buffers = 16e6  # The threads' own, which do not grow with the input.
    assert 0.75 * (peak - buffers) < search_bytes(points, queries, settings) < 1.25 * peak
