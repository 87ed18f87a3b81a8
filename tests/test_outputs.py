import gzip
import io
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from conftest import files_here, run, write
from scipy import sparse

from embedgraph.errors import EmbedgraphError
from embedgraph.files import neighbors
from embedgraph.files.arrow import text_array
from embedgraph.files.formats import TableFormat
from embedgraph.files.output import matrices as matrix_writer
from embedgraph.files.output.streams import open_output, outputs_together
from embedgraph.files.output.vectors import write_vectors
from embedgraph.files.points import read_points
from embedgraph.files.vectors import numbered
from embedgraph.graph.sparse import sparse_graph


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(matrix_writer, "NUMBERS_PER_BLOCK", 20)


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize("path", ["m.npy", "m.fvecs", "m.txt", "m.npy.gz"])
def test_a_strided_matrix_is_written_block_by_block(path, rng):
    values = np.asfortranarray(rng.normal(size=(101, 8)).astype(np.float32))[:, 1:]
    neighbors.write_matrix(path, values)
    back = read_points(path, TableFormat()).values
    np.testing.assert_array_equal(back.astype(np.float32), values)


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize("path", ["g.npz", "g.npz.gz"])
def test_the_sparse_graph_is_the_one_that_scipy_would_write(path, rng):
    ids, distances = rng.integers(0, 90, (53, 7), np.int32), rng.random((53, 7), np.float32)
    neighbors.write_sparse_graph(path, ids, distances, 90)
    data = Path(path).read_bytes()
    found = sparse.load_npz(io.BytesIO(gzip.decompress(data) if path.endswith("gz") else data))
    expected = sparse_graph(ids, distances, 90)
    assert (type(found), found.shape) == (type(expected), expected.shape)
    for part in ("data", "indices", "indptr"):
        np.testing.assert_array_equal(getattr(found, part), getattr(expected, part), strict=True)


@pytest.mark.usefixtures("small_blocks")
def test_an_edge_list_is_written_block_by_block(rng):
    ids = rng.integers(0, 50, (50, 4), np.int32)[:, 1:]
    neighbors.write_edge_list("g", ids, numbered(50), numbered(50))
    expected = [f"{row}\t{target}" for row in range(50) for target in ids[row]]
    assert Path("g").read_text().splitlines() == expected


@pytest.mark.parametrize(
    "writer",
    [
        lambda ids: neighbors.write_matrix("m.npy", ids),
        lambda ids: neighbors.write_matrix("m.ivecs", ids),
        lambda ids: neighbors.write_matrix("m.txt", ids),
        lambda ids: neighbors.write_sparse_graph("m.npz", ids, ids.view(np.float32), len(ids)),
        lambda ids: neighbors.write_edge_list("m.tsv", ids, numbered(len(ids)), numbered(1)),
    ],
)
def test_a_mapped_array_is_never_copied_whole(writer, monkeypatch):
    monkeypatch.setattr(matrix_writer, "NUMBERS_PER_BLOCK", 2**12)
    monkeypatch.setattr("embedgraph.compute.threads.usable_cores", lambda: 2)
    ids = np.memmap("ids", np.int32, "w+", shape=(30_000, 33))[:, 1:]
    tracemalloc.start()
    try:
        writer(ids)
        assert tracemalloc.get_traced_memory()[1] < ids.nbytes / 4
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("spelling", ["g", "./g", "symbolic", "hard"])
def test_an_output_cannot_replace_an_input_under_any_name(spelling):
    Path("symbolic").symlink_to(write("g", "a\tb\n"))
    Path("hard").hardlink_to("g")
    assert "is an input too" in run("line -graph g -output", spelling, code=1).stderr
    assert Path("g").read_text() == "a\tb\n"


def test_a_file_too_big_for_memory_is_refused_unread(monkeypatch):
    monkeypatch.setattr("embedgraph.compute.memory.allowed_bytes", lambda: 2 * 10**9)
    with Path("g").open("wb") as stream:
        stream.truncate(10**11)
    for command in ("line -output v -graph g", "rsfk-knn -output-neighbors n -points g"):
        assert "needs about 300.0 GB of memory, but only 2.0 GB" in run(command, code=1).stderr


def write_each(*paths):
    with outputs_together():
        for path in paths:
            with open_output(path) as stream:
                stream.write(b"new")


def test_outputs_of_one_run_are_all_old_or_all_new():
    write("a", "old")
    write("b", "old")
    with pytest.raises(EmbedgraphError, match="missing/c: cannot be written"):
        write_each("a", "b", "missing/c")
    assert files_here() == {"a": b"old", "b": b"old"}
    write_each("a", "b")
    assert files_here() == {"a": b"new", "b": b"new"}


def test_no_moment_has_new_names_beside_an_old_matrix(monkeypatch):
    write("v.npy", "old")
    write("v.names.txt", "old")
    replace, seen = Path.replace, []

    def watched(source, target):
        replace(source, target)
        seen.append({data == b"old" for name, data in files_here().items() if name[0] != "."})

    monkeypatch.setattr(Path, "replace", watched)
    write_vectors("v.npy", text_array(["a"]), np.ones((1, 2)), "npy")
    assert seen == [{False}, {False}]
