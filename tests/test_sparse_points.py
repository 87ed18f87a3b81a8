"""Sparse points stay sparse, and get the neighbours that SciPy finds among the dense ones."""

import json

import numpy as np
import pytest
from conftest import run
from scipy import sparse
from scipy.spatial.distance import cdist
from test_rsfk_search import search

from embedgraph import RSFK, RSFKTransformer
from embedgraph.rsfk.sparse import search as sparse_search


def documents(rng, count, width=5000):
    """Counts of words, a few of which are in nearly every row."""
    rows = np.repeat(np.arange(count), rng.integers(1, 30, count))
    columns = np.minimum(rng.zipf(1.3, len(rows)), width) - 1
    return sparse.csr_array((rng.lognormal(size=len(rows)), (rows, columns)), (count, width))


@pytest.mark.parametrize("has_queries", [False, True])
@pytest.mark.parametrize("metric", ["euclidean", "sqeuclidean", "cosine", "correlation", "dot"])
def test_every_metric_matches_scipy(metric, has_queries, rng, monkeypatch):
    monkeypatch.setattr(sparse_search, "BLOCK", 128)
    points = documents(rng, 300)
    queries = documents(rng, 40) if has_queries else None
    base, asked = points.toarray(), (queries if has_queries else points).toarray()
    exact = -asked @ base.T if metric == "dot" else cdist(asked, base, metric)
    found = search(points, queries, metric=metric, number_neighbors=9)
    np.testing.assert_allclose(found.distances, np.take_along_axis(exact, found.ids, 1), 1e-5, 1e-9)
    if not has_queries:
        assert (found.ids[:, 0] == np.arange(300)).all()
        np.fill_diagonal(exact, -np.inf)
    np.testing.assert_allclose(found.distances[:, 1:], np.sort(exact)[:, 1:9], 1e-4, 1e-9)
    assert found.recall == 1


def test_a_huge_shared_value_hides_no_neighbours(rng):
    points = documents(rng, 200).tolil()
    points[:50, 4000] = 1e12
    found = search(points, number_neighbors=5)
    exact = np.sort(cdist(points.toarray(), points.toarray()))
    np.testing.assert_allclose(found.distances, exact[:, :5], rtol=1e-5)


def test_the_commands_take_billions_of_columns(rng):
    narrow = documents(rng, 400)
    sparse.save_npz(
        "p.npz", sparse.coo_array((narrow.data, narrow.tocoo().coords), (400, 2**31 - 1))
    )
    run("rsfk-knn -points p.npz -number-neighbors 4 -output-neighbors n.npy -output-graph g.npz")
    exact = cdist(narrow.toarray(), narrow.toarray())
    np.testing.assert_allclose(
        np.take_along_axis(exact, np.load("n.npy"), 1), np.sort(exact)[:, :4], 1e-5
    )
    np.save("half.npy", exact.argsort()[:, [0, 1, 300]])
    for lists, recall in ("n.npy", 1), ("half.npy", 0.5):
        scored = run(f"evaluate neighbors --points p.npz --neighbors {lists} --json").stdout
        assert json.loads(scored)["recall"] == recall


def test_the_classes_keep_points_sparse(rng):
    points, queries = documents(rng, 200), documents(rng, 20)
    model = RSFKTransformer(n_neighbors=3, metric="cosine").fit(points)
    assert sparse.issparse(model.points_)
    exact = np.sort(cdist(queries.toarray(), points.toarray(), "cosine"))
    for asked in queries, queries.toarray():
        np.testing.assert_allclose(model.kneighbors(asked)[0], exact[:, :3], 1e-4, 1e-9)
    assert (model.transform(points).indices[::4] == np.arange(200)).all()
    assert RSFK().find_nearest_neighbors(points, 3)[0].shape == (200, 3)


@pytest.mark.parametrize(
    ("value", "metric", "message"),
    [(0, "cosine", "row 7 of the points is all zeros"), (np.nan, "dot", "row 7 .* not finite")],
)
def test_a_bad_row_is_refused_by_its_number(value, metric, message, rng):
    points = documents(rng, 50)
    points.data[points.indptr[7] : points.indptr[8]] = value
    with pytest.raises(ValueError, match=message):
        search(points, metric=metric, number_neighbors=3)
