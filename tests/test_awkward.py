"""The awkward graphs through both training commands. Points and scores have tests of their own."""

from pathlib import Path

import numpy as np
import pytest
from conftest import AWKWARD, files_here, run
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from embedgraph.files.vectors import read_vectors
from embedgraph.graph.components import component_sizes

TRAINERS = pytest.mark.parametrize(
    "command", ["poincare -dimension 10 -epochs 2", "line -dimension 8 -epochs 2"]
)


def train(command, name, code=0):
    return run(f"{command} -output-vectors v -graph", AWKWARD / name, code=code).stderr


@TRAINERS
@pytest.mark.parametrize(
    ("name", "count"),
    [
        ("no-negatives.tsv", 3),
        ("names-with-spaces.tsv", 10),
        ("names-like-values.tsv", 12),
        ("long-names.tsv", 6),
        ("cycle-loop-repeat.tsv", 8),
    ],
)
def test_every_name_comes_back_with_a_finite_vector(command, name, count):
    train(f"{command} -number-negatives 20", name)
    expected = set((AWKWARD / name).read_text().replace("\n", "\t").split("\t")) - {""}
    vectors = read_vectors("v")
    assert sorted(vectors.names.to_pylist()) == sorted(expected)
    assert (len(expected), np.isfinite(vectors.values).all()) == (count, True)


@TRAINERS
def test_a_spreadsheet_export(command):
    assert "took line 1 as a header" in train(command, "spreadsheet-export.csv")
    names = read_vectors("v").names.to_pylist()
    assert len(names) == 6
    assert all(name.replace(", ", "").isalpha() for name in names)


@TRAINERS
def test_repeats_loops_and_components_are_reported(command):
    log = train(command, "cycle-loop-repeat.tsv")
    assert "1 lines repeat an earlier edge" in log
    assert "3 components; the largest has 5 of 8 nodes" in log
    assert "have no edge to another, such as 'dorrel'" in log
    assert "components" not in train(command, "long-names.tsv")


@TRAINERS
def test_word2vec_is_refused_before_training_when_names_have_spaces(command):
    log = train(f"{command} -output-format word2vec", "names-with-spaces.tsv", code=1)
    assert "\nError: the word2vec format cannot hold the space in 'marsh quillet'" in log
    assert files_here() == {}


@pytest.mark.parametrize(
    ("command", "name", "message"),
    [
        ("line -output v -train", "short-line.txt", ":4: "),
        ("line -output v -train", "bad-weights.txt", ":3: "),
        ("line -output v -graph", "comments-only.txt", ": holds no data"),
        ("poincare -output-vectors v -graph", "comments-only.txt", ": holds no data"),
        ("rsfk-knn -output-neighbors v -points", "comments-only.txt", ": holds no data"),
        ("evaluate --vectors v --graph", "comments-only.txt", ": holds no data"),
    ],
)
def test_a_refusal_is_one_line_and_leaves_nothing(command, name, message):
    (line,) = run(command, AWKWARD / name, code=1).stderr.splitlines()
    assert line.startswith(f"Error: {AWKWARD / name}{message}")
    assert not any(Path().iterdir())


@TRAINERS
def test_text_is_not_written_under_the_name_of_an_array(command):
    result = run(f"{command} -output-vectors v.npy -graph", AWKWARD / "long-names.tsv", code=2)
    assert "-output-format must be npy to write v.npy" in result.stderr


@pytest.mark.parametrize("edge_count", [1, 300, 600, 3000])
def test_components_match_scipy(edge_count, rng):
    edges = rng.integers(0, 1000, (edge_count, 2), np.uint32)
    matrix = sparse.coo_array((np.ones(edge_count), edges.T), (1000, 1000))
    expected = np.bincount(connected_components(matrix, directed=False)[1])
    sizes = component_sizes(edges, 1000)
    assert sorted(sizes[sizes > 0]) == sorted(expected)
