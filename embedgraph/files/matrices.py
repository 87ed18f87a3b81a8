"""Reading matrices that are not tables of text: .npy, .fvecs, .fbin, .npz, .mat and their kin."""

import io
import logging
import math
import re
import zipfile
from functools import partial
from typing import Any

import numpy as np

from embedgraph.compute.memory import require_memory
from embedgraph.errors import EmbedgraphError, shorten
from embedgraph.files.libraries import library_errors
from embedgraph.files.reading import NPY_MAGIC, map_bytes, require_room_to_parse, suffix
from embedgraph.files.sparse_matrices import is_npz, sparse_matrix
from embedgraph.limits import MAX_DIMENSION
from embedgraph.rsfk.sparse.choice import is_better_sparse

log = logging.getLogger(__name__)

VECS_TYPES = {".fvecs": "<f4", ".ivecs": "<i4", ".bvecs": "u1"}
BIN_TYPES = {".fbin": "<f4", ".ibin": "<i4", ".u8bin": "u1", ".i8bin": "i1", ".f16bin": "<f2"}
REDUCE_FIRST = (
    "each row is a point, so transpose a matrix with genes in its rows, and reduce the columns "
    "first, as with scanpy.pp.pca or scikit-learn's TruncatedSVD"
)


def map_matrix_bytes(path: str) -> np.ndarray:
    """Return the bytes of a file that may be a binary matrix.

    Such a matrix begins with its size, which may happen to be a compressor's first bytes.
    """
    return map_bytes(path, is_plain=partial(_has_stated_size, suffix(path)))


def _has_stated_size(ending: str, data: np.ndarray) -> bool:
    return _sized_matrix(ending, data) is not None or ground_truth_ids(data) is not None


def _first_two_sizes(data: np.ndarray) -> list[int]:
    return list(np.frombuffer(data[:8].tobytes().ljust(8, b"\0"), "<u4").tolist())


def _sized_matrix(ending: str, data: np.ndarray) -> np.ndarray | None:
    """Return a view of a matrix like .fbin or .fvecs, or None unless its sizes are as stated."""
    if ending not in VECS_TYPES | BIN_TYPES:
        return None
    dtype = np.dtype((VECS_TYPES | BIN_TYPES)[ending])
    # A .fbin file begins with its shape, and each row of a .fvecs file with its length.
    first, second = _first_two_sizes(data)
    if ending in BIN_TYPES and len(data) == 8 + first * second * dtype.itemsize > 8:
        return data[8:].view(dtype).reshape(first, second)
    if ending in VECS_TYPES and first and len(data) % (4 + first * dtype.itemsize) == 0:
        rows = data.reshape(-1, 4 + first * dtype.itemsize)
        if (rows[:, :4] == rows[0, :4]).all():
            return rows[:, 4:].view(dtype)
    return None


def ground_truth_ids(data: np.ndarray) -> np.ndarray | None:
    """Return the ids in a ground-truth file of big-ann-benchmarks, or None for any other data.

    Such a file holds its shape, a matrix of ids, and then their distances in order.
    """
    count, width = _first_two_sizes(data)
    if not len(data) == 8 + 8 * count * width > 8:
        return None
    ids, distances = data[8:].view("<i4").reshape(2, count, width)
    sample = distances[:100].view("<f4")
    before, after = sample[:, :-1], sample[:, 1:]
    return ids if (before <= after).all() or (before >= after).all() else None


def binary_matrix(path: str, data: np.ndarray) -> np.ndarray | None:
    """Return a view of the matrix in a binary file, or None if the file is in no such format.

    A .npy file is known by its first bytes, and those like .fvecs and .fbin by the path's ending.
    """
    if is_npy(data):
        return npy_matrix(path, data)
    ending = suffix(path)
    if ending not in VECS_TYPES | BIN_TYPES:
        return None
    if (values := _sized_matrix(ending, data)) is not None:
        return values
    if ending == ".ibin" and (ids := ground_truth_ids(data)) is not None:
        log.info(f"{path}: took the ids, and left out the distances after them")
        return ids
    raise EmbedgraphError(
        f"{path}: its {len(data):,} bytes do not match the sizes that it states as a {ending} "
        "file; write it again"
    )


def is_npy(data: np.ndarray) -> bool:
    return data[: len(NPY_MAGIC)].tobytes() == NPY_MAGIC


def npy_matrix(path: str, data: np.ndarray) -> np.ndarray:
    """Return a view of the matrix in the bytes of a .npy file."""
    stream = io.BytesIO(data[: 2**16].tobytes())
    npy = np.lib.format
    try:
        is_first_version = npy.read_magic(stream) == (1, 0)
        read_header = npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0
        shape, is_fortran, dtype = read_header(stream)
    except Exception:  # numpy lets the errors of Python's own parser through.
        raise EmbedgraphError(f"{path}: has a damaged .npy header; write it again") from None
    if len(shape) != 2 or min(shape) < 1 or dtype.kind not in "fiub":
        raise EmbedgraphError(f"{path}: holds {dtype} of shape {shape}; save a matrix of numbers")
    body = data[stream.tell() :]
    if len(body) != (promised := math.prod(shape) * dtype.itemsize):
        raise EmbedgraphError(
            f"{path}: promises {promised:,} bytes, but holds {len(body):,}; write it again"
        )
    return body.view(dtype).reshape(shape, order="F" if is_fortran else "C")


def saved_matrix(path: str, data: bytes, keeps_sparse: bool = False) -> Any:
    """Return the matrix of a MatrixMarket, .npz or .mat file, or else None.

    It is dense, unless `keeps_sparse` and a search would be better on the sparse one.
    """
    if (values := _dense_npz_matrix(path, data)) is not None:
        return values
    if (matrix := sparse_matrix(path, data)) is None:
        return None
    count, width = matrix.shape
    took = f"{path}: took each of the {count:,} rows of the matrix as a point"
    if keeps_sparse and is_better_sparse(matrix):
        log.info(took)
        return matrix
    if width > MAX_DIMENSION:
        raise EmbedgraphError(
            f"{path}: has {count:,} rows of {width:,} columns, past the limit of "
            f"{MAX_DIMENSION:,} for a point; {REDUCE_FIRST}"
        )
    # Counts are exact as float32, which takes half the room.
    is_small = matrix.dtype.kind != "f" and (abs(matrix.data.astype(float)) < 2**24).all()
    dtype = np.dtype(np.float32 if is_small else matrix.dtype)
    job = f"making the {count:,} rows of {width:,} columns in {path} dense"
    require_memory(count * width * dtype.itemsize, job, REDUCE_FIRST)
    log.info(took)
    return np.asarray(matrix.astype(dtype).toarray())


def _dense_npz_matrix(path: str, data: bytes) -> np.ndarray | None:
    """Return the one matrix of numbers that `numpy.savez` saved, or None for any other file."""
    if not is_npz(path, data):
        return None
    matrices = {}
    with (
        library_errors(path, "a .npz file", "save it again"),
        zipfile.ZipFile(io.BytesIO(data)) as archive,
    ):
        if "format.npy" in archive.namelist():  # The arrays are the parts of a sparse matrix.
            return None
        require_room_to_parse(path, sum(member.file_size for member in archive.infolist()))
        for name in archive.namelist():
            content = archive.read(name)
            if re.search(rb"'descr': '.[fiub].*'shape': \(\d+, \d+\)", content[:256]):
                matrices[name.removesuffix(".npy")] = np.frombuffer(content, np.uint8)
    if len(matrices) != 1:
        held = f"several matrices, {shorten(', '.join(matrices))}" if matrices else "no matrix"
        raise EmbedgraphError(f"{path}: holds {held}; save the points alone, with numpy.save")
    name, npy_bytes = matrices.popitem()
    values = npy_matrix(path, npy_bytes)
    log.info(f"{path}: took each of the {len(values):,} rows of {shorten(name)} as a point")
    return values
