import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from conftest import AWKWARD, run, shared, write
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.manifold import TSNE
from sklearn.neighbors import KNeighborsTransformer
from sklearn.utils.estimator_checks import check_estimator

from embedgraph import RSFK, RSFKTransformer
from embedgraph.errors import EmbedgraphError
from embedgraph.files.formats import TableFormat
from embedgraph.files.points import read_points


def knn(points, flags="", code=0):
    outputs = "-output-neighbors ids.npy -output-distances distances.npy"
    result = run(f"rsfk-knn {outputs} {flags} -points", points, code=code)
    if code:
        assert not Path("ids.npy").exists()
        return result.stderr
    assert "Recall " in result.stderr
    return np.load("ids.npy"), np.load("distances.npy")


@pytest.mark.parametrize("flags", ["", "-n-trees 80 -max-tree-children 32"])
def test_duplicate_points(flags):
    ids, distances = knn(AWKWARD / "duplicate-points.csv", f"-number-neighbors 5 {flags}")
    assert (ids[:, 0] == np.arange(303)).all()
    assert (np.diff(np.sort(ids)) > 0).all()
    assert not distances[:300].any()
    assert (ids[300, 1:3].tolist(), distances[300, 1:3].tolist()) == ([301, 302], [1, 3])


def test_points_far_from_the_origin():
    ids, distances = knn(AWKWARD / "far-from-origin.csv", "-number-neighbors 1 -include-self 0")
    assert ids.ravel().tolist() == [1, 0, 1, 2, 3, 4, 5, 6]
    assert (64 * distances).ravel().tolist() == [1, 1, 2, 4, 8, 16, 32, 64]


def test_three_points():
    path = AWKWARD / "three-points.csv"
    assert "at most 3" in knn(path, "-number-neighbors 10", code=1)
    assert knn(path, "-number-neighbors 3")[1][0].tolist() == [0, 5, 15]
    assert knn(path, "-number-neighbors 3 -metric sqeuclidean")[1][0].tolist() == [0, 25, 225]


def test_missing_values_are_refused_one_by_one():
    text = (AWKWARD / "missing-values.csv").read_text()
    for place, bad in (
        (":4: column 'depth'", ",,"),
        (":5: column 'depth'", ",nan,"),
        (":6: column 'flow'", ",inf"),
    ):
        assert place in knn(write("p.csv", text), "-number-neighbors 2", code=1)
        text = text.replace(bad, ",7" + "," * bad.endswith(","))
    knn(write("p.csv", text), "-number-neighbors 2")


def test_cosine_refuses_a_zero_row_and_sees_parallel_ones():
    flags, path = "-metric cosine -number-neighbors 6", AWKWARD / "zero-and-parallel.csv"
    assert "csv:1: the point is all zeros" in knn(path, flags, code=1)
    _, distances = knn(write("p.csv", path.read_text().partition("\n")[2]), flags)
    np.testing.assert_allclose(distances[:3], [[0, 0, 0, 1 - 0.5**0.5, 1, 2]] * 3, rtol=1e-6)


MATRIX = np.array([[0, 1, 5], [3, 4, 5], [9, 12, 7], [3, 2, 0]])


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("p.fvecs", np.insert(MATRIX.astype("<f4").view("<i4"), 0, 3, axis=1).tobytes()),
        ("p.bvecs", b"".join(b"\3\0\0\0" + bytes(row) for row in MATRIX.tolist())),
        ("p.fbin", np.array([4, 3], "<u4").tobytes() + MATRIX.astype("<f4").tobytes()),
        ("p.i8bin", np.array([4, 3], "<u4").tobytes() + MATRIX.astype("i1").tobytes()),
        ("p.csv", pd.DataFrame(MATRIX).to_csv()),
        ("p.csv", pd.DataFrame(MATRIX, columns=list("xyz")).to_csv(index=False, sep=";")),
        ("p.csv", pd.DataFrame(MATRIX, list("abcd"), dtype=float).to_csv(header=False, sep="\t")),
        ("p.npy", None),
    ],
)
def test_every_format_gives_the_same_distances(name, content):
    if content is None:
        np.save(name, np.asfortranarray(MATRIX.astype(">i2")))
    else:
        write(name, content)
    _, distances = knn(name, "-number-neighbors 4")
    np.testing.assert_allclose(distances, np.sort(cdist(MATRIX, MATRIX)), rtol=1e-6)


@pytest.mark.parametrize(
    ("text", "form", "names", "width"),
    [
        ("7 0.5 1\n3 0 2\n", {}, ["7", "3"], 2),
        ("7 0.5 1\n7 0 2\n", {}, None, 3),
        ("7 0.5 1\n3 0 2\n", {"row_names": False}, None, 3),
        ("id,x\n1,5\n2,6\n", {}, ["1", "2"], 1),
        ("name,x,y,note\na,1,2,u\nb,3,4,v\n", {"columns": "y,x"}, ["a", "b"], 2),
        ("1.5\n2.5\n", {}, None, 1),
    ],
)
def test_row_names(text, form, names, width):
    points = read_points(write("p", text), TableFormat(**form))
    assert (points.names and points.names.to_pylist(), points.values.shape[1]) == (names, width)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("p", "1,5\n2,9\n3,4\n", "row_names=True"),
        ("p", "year,size\n1990,0.5\n1995,0.7\n", "row_names=True"),
        ("p", "0,1\n0.5,0.25\n0.1,0.2\n", "header=True"),
        ("p", "0.5,1\n0.7,2\nn/a,3\n", "p:3: column 1"),
        ("p.fbin", np.array([2**31, 2**31, 0], "<u4").tobytes(), "do not match"),
        ("p", "a,1,x\nb,2,y\n", "column 3 holds text.*columns="),
        ("p.fvecs", b"", "do not match"),
    ],
)
def test_doubtful_and_damaged_point_files(name, content, message):
    with pytest.raises(EmbedgraphError, match=message):
        read_points(write(name, content), TableFormat())


def test_text_outputs_answer_in_names():
    write("p", '"big cat" 0.5\ndog 1\n#ant 3\n')
    flags = "rsfk-knn -points p -number-neighbors 2"
    run(f"{flags} -output-neighbors n -output-distances d -output-graph g -output-partition l")
    assert Path("n").read_text() == '"big cat" dog\ndog "big cat"\n"#ant" dog\n'
    assert Path("d").read_text() == "0 0.5\n0 0.5\n0 2\n"
    assert Path("g").read_text() == 'big cat\tdog\ndog\tbig cat\n"#ant"\tdog\n'
    assert Path("l").read_text() == '"big cat" 0\ndog 0\n"#ant" 0\n'
    assert "Number of vertices: 3" in run("line -graph g -dimension 8 -output v").stderr
    run(f"{flags} -output-neighbors n.ivecs -output-distances d.fvecs")
    assert np.fromfile("n.ivecs", "<i4").tolist() == [2, 0, 1, 2, 1, 0, 2, 2, 1]
    for lists in "n", "n.ivecs":
        assert (
            json.loads(run(f"evaluate neighbors --json --points p --neighbors {lists}").stdout)[
                "recall"
            ]
            == 1
        )
    assert ".npy or .fvecs" in run(f"{flags} -output-distances d.ivecs", code=1).stderr


def test_blogcatalog_through_line_keeps_its_ids_out_of_the_coordinates():
    run("line -epochs 1 -dimension 8 -output v.csv -graph", shared("data/blogcatalog.edges.tsv.gz"))
    result = run("rsfk-knn -points v.csv -number-neighbors 3 -output-neighbors n")
    assert "10312 points of dimension 8." in result.stderr
    np.testing.assert_array_equal(np.loadtxt("n")[:, 0], np.loadtxt("v.csv")[:, 0])


@pytest.fixture
def blobs(rng):
    points = (rng.normal(size=(400, 5)) + 6 * rng.integers(2, size=(400, 5))).astype(np.float32)
    np.save("p.npy", points)
    exact = cdist(points, points).astype(np.float32)
    return points, np.argsort(exact).astype(np.int32), np.sort(exact)


def test_scikit_learns_tsne_takes_the_graph(blobs):
    run("rsfk-knn -points p.npy -number-neighbors 32 -n-trees 20 -output-graph g.npz")
    graphs = sparse.load_npz("g.npz"), KNeighborsTransformer(n_neighbors=31).fit_transform(blobs[0])
    tsne = TSNE(metric="precomputed", init="random", perplexity=10, random_state=0, max_iter=400)
    ours, exact = (tsne.fit(graph).kl_divergence_ for graph in graphs)
    assert ours == pytest.approx(exact, rel=0.1)
    np.testing.assert_array_equal(graphs[0].indices, graphs[1].indices)


def test_opentsne_takes_the_lists(blobs):
    from openTSNE.affinity import PerplexityBasedNN
    from openTSNE.nearest_neighbors import PrecomputedNeighbors

    found = knn("p.npy", "-number-neighbors 30 -include-self 0 -n-trees 20")
    ours, exact = (
        PerplexityBasedNN(knn_index=PrecomputedNeighbors(*lists), perplexity=10).P.toarray()
        for lists in (found, (blobs[1][:, 1:31], blobs[2][:, 1:31]))
    )
    np.testing.assert_allclose(ours, exact, atol=1e-7)


UMAP_SCRIPT = """
import numpy as np, umap
ours, exact = (
    umap.UMAP(precomputed_knn=(np.load(f"{of}ids.npy"), np.load(f"{of}distances.npy")),
              transform_mode="graph").fit(np.load("p.npy")).graph_.toarray()
    for of in ("", "exact-")
)
np.testing.assert_allclose(ours, exact, atol=1e-3)
assert ours.any()
"""


def test_umap_takes_the_lists(blobs):
    knn("p.npy", "-number-neighbors 15 -n-trees 20")
    np.save("exact-ids.npy", blobs[1][:, :15])
    np.save("exact-distances.npy", blobs[2][:, :15])
    environment = os.environ | {"NUMBA_DISABLE_JIT": "1"}  # UMAP takes a minute to compile.
    subprocess.run([sys.executable, "-c", UMAP_SCRIPT], env=environment, check=True)


@pytest.mark.parametrize("mode", ["distance", "connectivity"])
def test_the_transformer_matches_scikit_learns(mode, blobs):
    points, queries = blobs[0][:300], blobs[0][300:]
    ours, theirs = (
        kind(mode=mode, n_neighbors=7) for kind in (RSFKTransformer, KNeighborsTransformer)
    )
    for step in (
        (lambda model: model.fit_transform(points)),
        (lambda model: model.transform(queries)),
    ):
        found, expected = step(ours), step(theirs)
        np.testing.assert_array_equal(found.indices, expected.indices)
        np.testing.assert_allclose(found.data, expected.data, rtol=1e-5)


def test_the_transformer_passes_the_estimator_checks():
    check_estimator(RSFKTransformer(), on_skip=None)


def test_the_class_returns_squared_distances_and_warns_of_low_recall(rng, capsys):
    points, model = rng.random((5000, 50)), RSFK(random_state=0)
    before = points.copy()
    with pytest.warns(UserWarning, match="recall is only"):
        ids, squares = model.find_nearest_neighbors(
            points, 8, 2, verbose=1, add_bit_random_motion=True
        )
    np.testing.assert_array_equal(points, before)
    np.testing.assert_allclose(
        squares, ((points[ids] - points[:, None]) ** 2).sum(axis=2), rtol=1e-6
    )
    assert "Creating RSFK forest takes" in capsys.readouterr().out
    assert (len(model.log_forest.data["Total Leaves"]), model.recall_ < 0.9) == (2, True)
    ids, _ = model.find_nearest_neighbors_ann(points, points[:3], 4)
    assert (ids.shape, ids[:, 0].tolist(), model.recall_) == ((3, 4), [0, 1, 2], 1)
    with pytest.raises(ValueError, match="max_tree_children"):
        model.find_nearest_neighbors(points, 8, min_tree_children=10, max_tree_children=19)


def test_the_published_partition(rng):
    points, options = rng.random((10_000, 2)), {"min_tree_children": 256, "max_tree_children": 1024}
    count, largest, buckets, sizes = RSFK(random_state=0).cluster_by_sample_tree(points, **options)
    assert (len(sizes), sizes.max(), sizes.min() >= 256, largest <= 1024) == (
        count,
        largest,
        True,
        True,
    )
    assert (buckets.reshape(count, largest) >= 0).sum(axis=1).tolist() == sizes.tolist()
    assert sorted(buckets[buckets >= 0]) == list(range(10_000))
    raw = RSFK().cluster_by_sample_tree(points, numpy_result_format=False, **options)
    assert (raw[0].value, list(raw[3])) == (count, sizes.tolist())


def test_lists_of_repeated_names_are_not_scored():
    write("p.csv", "name,x,y\na,0.5,0.5\na,0.5,1\nb,5.5,5\nb,5.5,6\n")
    write("n.txt", "a a\na a\nb b\nb b\n")
    told = run("evaluate neighbors --points p.csv --neighbors n.txt", code=1).stderr
    assert "several points have the same name" in told


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("-number-neighbors 2 -output-graph g.tsv", "several points have the same name"),
        ("-number-neighbors 1 -output-neighbors n.npy", "only its own point"),
        ("-number-neighbors 2 -output-neighbors n.npy", None),
    ],
)
def test_lists_that_would_mislead_get_a_warning(flags, expected):
    Path("p.csv").write_text("name,x,y\na,1,2\nb,2,3\na,5,5\nc,7,1\n")
    log = run("rsfk-knn", "-points", "p.csv", *flags.split()).stderr
    assert expected in log if expected else "Warning" not in log
