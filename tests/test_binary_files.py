"""Compressed files, Parquet, sparse matrices, and the formats that are only named."""

import bz2
import gzip
import io
import lzma
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import scipy.io
from conftest import files_here, run, write
from scipy import sparse

from embedgraph.compute import memory
from embedgraph.errors import EmbedgraphError
from embedgraph.files import neighbors
from embedgraph.files.formats import TableFormat
from embedgraph.files.labels import read_labels
from embedgraph.files.output.streams import open_output
from embedgraph.files.parquet import parquet_table
from embedgraph.files.points import read_points
from embedgraph.files.reading import read_bytes, suffix
from embedgraph.files.vectors import names_path, read_vectors

PACKERS = {
    ".gz": gzip.compress,
    ".bz2": bz2.compress,
    ".xz": lzma.compress,
    ".zst": lambda data: pa.compress(data, "zstd", asbytes=True),
}
UNPACKERS = {
    ".gz": gzip.decompress,
    ".bz2": bz2.decompress,
    ".xz": lzma.decompress,
    ".zst": lambda data: pa.input_stream(pa.py_buffer(data), "zstd").read(),
}
ENDINGS = pytest.mark.parametrize("ending", PACKERS)
NAMES, VALUES = ["ash", "elm", "fir"], [[1.5, 2.25], [3, -1], [0.1, 4]]
FRAME = pd.DataFrame(VALUES, columns=["x", "y"])


def points(path, **form):
    found = read_points(path, TableFormat(**form))
    return found.names and found.names.to_pylist(), found.values.tolist()


@ENDINGS
def test_compressed_inputs_are_known_by_their_bytes(ending, monkeypatch):
    packed = PACKERS[ending](b"1.5 2\n") + PACKERS[ending](b"3 4.5\n")
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(packed)))
    assert points(write("p", packed)) == points("-") == (None, [[1.5, 2], [3, 4.5]])
    assert (suffix(f"A.NPY{ending}"), names_path(f"a.npy{ending}")) == (".npy", "a.names.txt")


@ENDINGS
def test_cut_and_oversized_inputs_are_refused(ending, monkeypatch):
    packed = PACKERS[ending](bytes(2**25 + 1))
    with pytest.raises(EmbedgraphError, match=r"p: damaged \w+ data"):
        read_bytes(write("p", packed[:-5]))
    monkeypatch.setattr(memory, "allowed_bytes", lambda: 2**25)
    with pytest.raises(EmbedgraphError, match="GB of memory"):
        read_bytes(write("p", packed))


@ENDINGS
def test_outputs_are_compressed_as_named_repeatably_and_whole(ending, rng):
    content = rng.bytes(1000) * 1100
    for name in "ab":
        with open_output(name + ending) as stream:
            stream.write(content)
    before = files_here()
    assert before["a" + ending] == before["b" + ending]
    assert UNPACKERS[ending](before["a" + ending]) == content
    with pytest.raises(KeyboardInterrupt), open_output("a" + ending):
        raise KeyboardInterrupt
    assert files_here() == before
    neighbors.write_sparse_graph(f"g.npz{ending}", np.int32([[1], [0]]), np.float32([[2], [3]]), 2)
    assert points(f"g.npz{ending}")[1] == [[0, 2], [3, 0]]


@ENDINGS
@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_a_full_disk_under_a_compressor(ending, rng):
    Path("full" + ending).symlink_to("/dev/full")
    with pytest.raises(EmbedgraphError, match="No space"), open_output("full" + ending) as stream:
        stream.write(rng.bytes(2**20))


def test_a_matrix_whose_size_begins_like_gzip():
    content = np.array([559_903, 2], "<u4").tobytes() + bytes(2 * 559_903)
    assert content.startswith(b"\x1f\x8b\x08")
    for path in write("p.u8bin", content), write("q.u8bin", gzip.compress(content)):
        assert read_points(path, TableFormat()).values.shape == (559_903, 2)


@pytest.mark.parametrize("path", ["truth.ibin", "truth.bin", "deep-10M"])
def test_big_ann_ground_truth(path):
    ids, distances = np.int32([[0, 1], [1, 2], [2, 0]]), np.float32([[0, 1], [0, 2], [0, 3]])
    write(path, np.uint32([3, 2]).tobytes() + ids.tobytes() + distances.tobytes())
    np.testing.assert_array_equal(neighbors.read_neighbors(path, None, 3), ids)


@pytest.mark.filterwarnings("error")
def test_neighbours_that_are_not_text_get_one_error(capfd):
    with pytest.raises(EmbedgraphError, match="n:2: not utf-8"):
        neighbors.read_neighbors(write("n", b"0 1\n\xff 1 \xfe\n"), None, 2)
    assert not capfd.readouterr().err


@pytest.mark.parametrize(
    ("frame", "names"),
    [
        (FRAME, None),
        (FRAME.set_axis(NAMES), NAMES),
        (FRAME.set_axis([5, 2, 9]), ["5", "2", "9"]),
        (FRAME.rename_axis("cell"), ["0", "1", "2"]),
        (FRAME.set_axis([5, 2, 9]).assign(name=NAMES, kind=pd.Categorical(list("aab"))), NAMES),
        (FRAME.set_axis(pd.MultiIndex.from_arrays([NAMES, [4, 4, 6]])), NAMES),
        (pd.DataFrame({"text": NAMES, "year": 1999, "embedding": VALUES}), NAMES),
        (pd.DataFrame({"embedding": VALUES}), None),
    ],
)
def test_parquet_points_and_vectors(frame, names):
    frame.to_parquet("p")
    assert points("p") == (names, VALUES)
    vectors = read_vectors("p")
    assert (vectors.names.to_pylist(), vectors.values.tolist()) == (names or list("012"), VALUES)


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (FRAME.assign(y=[1.5, None, 2]), "p:2: column 'y' is empty"),
        (FRAME.assign(y=[1.5, np.inf, 2]), "p:2: column 'y' .* finite"),
        (FRAME.set_axis(["a", "b\nc", "d"]), "p:2: a name must be one line"),
        (pd.DataFrame({"v": [[1.5], [1, 2]]}), "p:2: column 'v' holds 2 numbers"),
        (FRAME[:0], "holds no data"),
    ],
)
def test_bad_parquet_points(frame, message):
    frame.to_parquet("p")
    with pytest.raises(EmbedgraphError, match=message):
        points("p")
    with pytest.raises(EmbedgraphError, match="damaged Parquet"):
        points(write("p", FRAME.to_parquet()[:-9]))


def test_parquet_as_text_and_as_labels():
    frame = pd.DataFrame({"node": NAMES, "label": [["a", "b"], [], ["a"]]}, index=[5, 2, 9])
    found = read_labels(write("labels", frame.to_parquet()), TableFormat())
    assert found.memberships.tolist() == [[0, 0], [0, 1], [2, 0]]
    table = parquet_table("p", frame.assign(label=[1, None, 2.5]).to_parquet())
    assert (table.header, table.row(1)) == (["node", "label"], ["elm", ""])
    assert parquet_table("p", b"PAR1,PAR1") is None


@pytest.mark.parametrize("command", ["poincare -dimension 2", "line -dimension 2"])
def test_an_output_named_parquet_is_parquet(command):
    command += f" -epochs 1 -graph {write('g', 'a r' + chr(10) + 'b r')} -output-vectors v.parquet"
    run(command)
    assert pd.read_parquet("v.parquet")["name"].tolist() == ["a", "r", "b"]
    assert "must be parquet" in run(f"{command} -output-format csv", code=2).stderr


def test_parquet_does_not_import_pandas():
    FRAME.set_axis(NAMES).to_parquet("p")
    code = (
        "import sys; from embedgraph import io; "
        "io.write_vectors('v', *io.read_points('p'), 'parquet'); io.read_vectors('v'); "
        "sys.exit('pandas' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize(
    "save",
    [
        lambda stream: sparse.save_npz(stream, sparse.csr_array(VALUES)),
        lambda stream: np.savez_compressed(stream, X=VALUES, y=[1, 2, 3], names=NAMES),
        lambda stream: scipy.io.savemat(stream, {"X": sparse.csc_array(VALUES)}),
        lambda stream: scipy.io.savemat(stream, {"X": VALUES}),
        lambda stream: scipy.io.mmwrite(stream, np.array(VALUES)),
    ],
)
def test_matrices_saved_by_scipy_and_numpy(save):
    save(stream := io.BytesIO())
    assert points(write("p", stream.getvalue())) == (None, VALUES)


def test_matrices_that_cannot_be_points(monkeypatch):
    np.savez("two.npz", train=VALUES, test=VALUES)
    with pytest.raises(EmbedgraphError, match="several matrices, 'train, test'"):
        points("two.npz")
    monkeypatch.setattr(memory, "allowed_bytes", lambda: 2**30)
    for sizes, message in ("30000 5000", "limit of 4,096"), ("1000000 4000", "GB of memory"):
        write("p", f"%%MatrixMarket matrix coordinate integer general\n{sizes} 1\n1 1 3\n")
        with pytest.raises(EmbedgraphError, match=f"{message}.*genes in its rows"):
            points("p")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"\x89HDF\r\n\x1a\n", "h5ad"),
        (b"ARROW1\0\0", "Feather"),
        (pickle.dumps(VALUES), "pickle"),
        (gzip.compress(b"X\n\0\0\0\3", mtime=0), "R data"),
        (b"PK\x03\x04" + bytes(26) + b"[Content_Types].xml", "workbook"),
        (b"SQLite format 3\0", "SQLite"),
        (gzip.compress(lzma.compress(b"1 2\n"), mtime=0), "compressed twice"),
    ],
)
def test_other_formats_are_named(content, message):
    for read in points, read_vectors, lambda path: read_labels(path, TableFormat()):
        with pytest.raises(EmbedgraphError, match=message):
            read(write("p", content))
