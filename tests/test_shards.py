"""The search in shards, in one process."""

import logging
from pathlib import Path

import numpy as np
import pytest
from brute_force import Truth, true_distances
from conftest import run, write

from embedgraph import RSFK
from embedgraph.compute import scratch
from embedgraph.compute.cluster import open_cluster
from embedgraph.compute.scratch import Stored
from embedgraph.rsfk import run as entrance
from embedgraph.rsfk.settings import SearchSettings
from embedgraph.rsfk.shards import driver, tasks
from embedgraph.rsfk.shards.merging import Lists, merged
from embedgraph.settings import Settings


def clustered(rng, count, dimension=12):
    centres = rng.normal(size=(40, 4)) @ rng.normal(size=(4, dimension))
    return (centres[rng.integers(40, size=count)] + rng.normal(size=(count, dimension))).astype(
        "f4"
    )


def recall(points, ids, queries=None, metric="euclidean"):
    """Of 400 rows, by distance."""
    assert ids.min() >= 0
    assert (np.diff(np.sort(ids, axis=1), axis=1) > 0).all()
    rows = np.arange(0, len(ids), max(len(ids) // 400, 1))
    return Truth(points, rows, queries, metric).recalls_of(ids).mean()


def search(points, queries=None, shard_size=1500, **settings):
    shares = []
    with open_cluster(None, ".", Settings()) as cluster:
        wanted = SearchSettings(**{"number_neighbors": 10, "shard_size": shard_size} | settings)
        found = entrance.run(
            points, wanted, queries, cluster, lambda share, _: shares.append(share)
        )
    assert not list(Path().glob("embedgraph-*"))
    assert sum(shares) == pytest.approx(1)
    return found


def test_merging_matches_numpy(rng):
    distances = rng.random((30, 60)).astype(np.float32)
    offered, found = np.zeros((30, 60), bool), []
    for length in (3, 9, 9, 20):
        query_ids = np.sort(rng.choice(30, 20, replace=False)).astype(np.int32)
        ids = rng.permuted(np.tile(np.arange(60, dtype=np.int32), (20, 1)), axis=1)[:, :length]
        ids = np.take_along_axis(ids, distances[query_ids[:, None], ids].argsort(axis=1), axis=1)
        offered[query_ids[:, None], ids] = True
        found.append(Lists(query_ids, ids, distances[query_ids[:, None], ids]))
    np.fill_diagonal(offered, False)
    query_ids = np.arange(1, 30, 2, dtype=np.int32)
    known = np.where(offered, distances, np.inf)[query_ids]
    best, nearest = merged(query_ids, 8, found, skip_self=True), np.sort(known, axis=1)[:, :8]
    np.testing.assert_array_equal(best.distances, nearest)
    np.testing.assert_array_equal(best.ids, np.where(nearest < 2, known.argsort(axis=1)[:, :8], -1))


@pytest.mark.parametrize("metric", ["euclidean", "sqeuclidean", "cosine", "poincare"])
@pytest.mark.parametrize("asked", [0, 1, 30, 7000])
def test_each_metric_reaches_its_recall_with_true_distances(metric, asked, rng):
    points = clustered(rng, 8000 + asked)
    if metric == "poincare":
        points = points.astype(np.float64) / np.linalg.norm(points, axis=1).max() * 0.999
    points, queries = points[:8000], points[8000:] if asked else None
    found = search(points, queries, metric=metric)
    assert min(recall(points, found.ids, queries, metric), found.recall) > 0.985
    assert ("a cut" in found.summary()) == (asked in (0, 7000))
    exact = true_distances((queries if asked else points)[:30], points, metric)
    expected = np.take_along_axis(exact, found.ids[:30], axis=1)
    np.testing.assert_allclose(found.distances[:30], expected, rtol=1e-4, atol=1e-6)
    assert (np.diff(found.distances, axis=1) >= 0).all()


HARD = {
    "no structure": lambda rng: rng.random((6000, 64), np.float32),
    "mostly equal": lambda rng: clustered(rng, 6000) * (rng.random((6000, 1)) < 0.3),
    "all equal": lambda rng: np.ones((6000, 3), np.float32),
    "far from the origin": lambda rng: clustered(rng, 6000).astype(np.float64) + 1e9,
    "outliers": lambda rng: (
        clustered(rng, 6000) * np.where(np.arange(6000) % 500, 1, 1e12)[:, None]
    ),
    "bytes by column": lambda rng: np.asfortranarray(rng.integers(9, size=(6000, 5), dtype="u1")),
    "on a line": lambda rng: rng.random((6000, 1)),
}


@pytest.mark.parametrize("name", HARD)
def test_hard_points(name, rng):
    points = HARD[name](rng)
    found = search(points)
    assert (found.ids[:, 0] == np.arange(len(points))).all()
    assert min(recall(points, found.ids), found.recall) > 0.985


def test_exact_search_and_the_other_settings(rng):
    points = clustered(rng, 5000)
    exact = search(points, recall=1, include_self=False)
    assert "exact" in exact.summary()
    assert recall(points, exact.ids) == 1
    rough = search(points, n_trees=1, max_tree_children=40, nn_exploring_factor=0)
    assert 0.9 > rough.recall == pytest.approx(recall(points, rough.ids), abs=0.04)
    assert search(points, number_neighbors=1).ids.ravel().tolist() == list(range(5000))
    assert recall(points[:50], search(points[:50], points).ids, points) == 1


@pytest.mark.parametrize("name", ["p.npy", "p.fbin", "p.fvecs"])
def test_a_file_too_large_for_memory_is_mapped_and_not_copied(name, rng, monkeypatch):
    points = clustered(rng, 9000)
    np.save("p.npy", points)
    write("p.fbin", np.array(points.shape, "<u4").tobytes() + points.tobytes())
    np.column_stack([np.full(9000, 12, "<i4"), points.view("<i4")]).tofile("p.fvecs")
    for module in entrance, driver:
        monkeypatch.setattr(module, "allowed_bytes", lambda: 3e6)
    places, behind = [], Stored.behind
    monkeypatch.setattr(Stored, "behind", lambda array: places.append(behind(array)) or places[-1])
    outputs = "-output-neighbors n.npy -output-graph g.npz -output-distances d.txt"
    assert "in shards" in run(f"rsfk-knn -points {name} -number-neighbors 8 {outputs}").stderr
    assert [Path(place.path).name for place in places] == [name]
    assert recall(points, np.load("n.npy")) > 0.985
    ids, _ = RSFK().find_nearest_neighbors(np.load("p.npy", mmap_mode="r")[1000:, :6], 8)
    assert recall(points[1000:, :6], ids) > 0.985


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("rows", [range(0), range(7, 90), np.array([0, 1, 40, 41, 98])])
def test_stored_rows_are_read_tile_by_tile(order, rows, rng, monkeypatch):
    monkeypatch.setattr(scratch, "BYTES_PER_MAPPING", 200)
    np.save("p.npy", np.asarray(rng.random((100, 7)), order=order))
    view = np.load("p.npy", mmap_mode="r")[:0:-1, 1:]
    np.testing.assert_array_equal(Stored.behind(view).read(rows), view[list(rows)])


def test_no_task_writes_to_a_file_that_it_did_not_make(rng, monkeypatch):
    write_block, calls = tasks.write_block, []

    def contents():
        return {path: path.read_bytes() for path in Path().glob("embedgraph-scratch-*/*")}

    def watched(*arguments):
        before = contents()
        calls.append(write_block(*arguments))
        assert before.items() <= contents().items()
        return calls[-1]

    monkeypatch.setattr(tasks, "write_block", watched)
    search(clustered(rng, 5000))
    assert len(calls) == 4


def test_results_from_shards_can_be_changed_in_place(rng, monkeypatch):
    """UMAP 0.5 overwrites the neighbours that lie beyond its `disconnection_distance`."""
    for module in entrance, driver:
        monkeypatch.setattr(module, "allowed_bytes", lambda: 3e6)
    for array in RSFK().find_nearest_neighbors(clustered(rng, 9000), 8):
        assert isinstance(array.base, np.memmap)
        array[:, -1] = -1
        assert (array[:, -1] == -1).all()


@pytest.mark.parametrize(("wanted", "reason"), [(0.99, "No cut"), (1, "must be exact")])
def test_a_quadratic_search_is_announced_before_it_starts(wanted, reason, rng, monkeypatch, caplog):
    search_blocks, logs = tasks.search_blocks, []

    def watched(problem, work):
        if len(work[1]) > 1:
            logs.append(caplog.text)
        return search_blocks(problem, work)

    monkeypatch.setattr(tasks, "search_blocks", watched)
    with caplog.at_level(logging.INFO, "embedgraph"):
        search(HARD["no structure"](rng), recall=wanted)
    assert reason in logs[0]
    assert "4 x 4 searches" in logs[0]


@pytest.mark.parametrize(
    ("flags", "code", "message"),
    [
        ("-shard-size 10", 2, "-shard-size must be at least 320"),
        ("-shard-size 400 -metric cosine", 1, "p.npy: row 1234 is all zeros"),
        ("-shard-size 400 -metric cosine -points q.npy -queries p.npy", 1, "p.npy: row 1234 is"),
        ("-shard-size 400 -scratch missing", 1, "scratch files cannot be written"),
    ],
)
def test_refusals(flags, code, message, rng):
    np.save("q.npy", points := clustered(rng, 5000))
    points[1234] = 0
    np.save("p.npy", points)
    assert message in run(f"rsfk-knn -points p.npy -output-neighbors n {flags}", code=code).stderr
    assert sorted(path.name for path in Path().iterdir()) == ["p.npy", "q.npy"]


def test_too_few_points_are_refused_however_many_the_queries(rng):
    with pytest.raises(ValueError, match="5 points cannot give 10 neighbours"):
        search(clustered(rng, 5), clustered(rng, 5000))
