"""Files that an earlier release wrote open whole. tests/released has a folder for each format."""

import pickle
import shutil

import numpy as np
import pandas as pd
import pytest
from brute_force import true_distances
from conftest import ROOT, run
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.base import clone

from embedgraph import LINE, RSFK, FirstOrderLINE, PoincareEmbedding, RSFKTransformer, io

FOLDER = ROOT / "tests" / "released" / "version-1"
TABLE = pd.read_csv(FOLDER / "vectors.csv", sep=" ", header=None, index_col=0)
NAMES, VALUES = TABLE.index.tolist(), TABLE.to_numpy(np.float32)
EDGES = pd.read_csv(FOLDER / "edges.tsv", sep="\t", header=None)
VECTOR_ENDINGS = ["bin", "csv", "csv.gz", "npy", "padded", "w2v"]


def unpickled(kind):
    model = pickle.loads((FOLDER / f"{kind.__name__}.pickle").read_bytes())
    assert type(model) is kind
    return model


@pytest.mark.parametrize("ending", VECTOR_ENDINGS)
def test_vectors_open_and_can_be_trained_on(ending):
    names, values = io.read_vectors(FOLDER / f"vectors.{ending}")
    assert names == NAMES
    np.testing.assert_array_equal(values[:, :3].astype(np.float32), VALUES)
    flags = "-dimension 3 -freeze-input-vectors 1 -output-vectors v -input-vectors"
    run(f"line {flags}", FOLDER / f"vectors.{ending}", "-graph", FOLDER / "edges.tsv")
    np.testing.assert_array_equal(io.read_vectors("v")[1].astype(np.float32), VALUES)


@pytest.mark.parametrize("ending", ["ivecs", "npy", "txt"])
def test_neighbours_open(ending):
    shutil.copytree(FOLDER, "old")
    line = f"evaluate neighbors --points old/vectors.csv --neighbors old/neighbors.{ending} --json"
    assert '"recall": 1.0' in run(line).stdout


def test_the_sparse_graph_is_what_the_search_still_writes():
    run("rsfk-knn -number-neighbors 3 -output-graph g.npz -points", FOLDER / "vectors.csv")
    old, new = sparse.load_npz(FOLDER / "graph.npz"), sparse.load_npz("g.npz")
    np.testing.assert_array_equal(old.indices, new.indices)
    np.testing.assert_allclose(old.data, new.data, rtol=1e-6)


@pytest.mark.parametrize("kind", [LINE, PoincareEmbedding])
def test_a_pickled_embedding_keeps_its_vectors_and_fits_again(kind):
    model = unpickled(kind)
    assert model.nodes_.tolist() == NAMES
    if kind is LINE:
        np.testing.assert_array_equal(model.embedding_, VALUES)
    else:
        exact = true_distances(model.embedding_[:1], model.embedding_, "poincare")
        np.testing.assert_allclose(model.distances(NAMES[0]), exact[0])
        assert model.embedding_[0] == pytest.approx([-0.77310264, -0.05827582, 0.62944059])
    expected = kind(dimension=3).fit_transform(EDGES)
    np.testing.assert_array_equal(clone(model).fit_transform(EDGES), expected)
    np.testing.assert_array_equal(model.fit_transform(EDGES), expected)


def test_a_pickled_first_order_line_keeps_its_settings():
    edges = np.array([[0, 1], [1, 2]])
    expected = FirstOrderLINE(3, verbose=False).fit_transform(edges)
    np.testing.assert_array_equal(unpickled(FirstOrderLINE).fit_transform(edges), expected)


def test_pickled_searches_still_search():
    nearest = cdist(VALUES, VALUES).argsort()[:, :3]
    np.testing.assert_array_equal(unpickled(RSFK).find_nearest_neighbors(VALUES, 3)[0], nearest)
    transformer = unpickled(RSFKTransformer)
    np.testing.assert_array_equal(transformer.transform(VALUES[:4]).indices, nearest[:4].ravel())
    assert clone(transformer).n_neighbors == 2
