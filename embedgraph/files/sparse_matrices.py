"""Reading the matrix in a MatrixMarket, `.npz` or MATLAB file, through SciPy."""

import io
import logging
import re
import subprocess
import sys
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from embedgraph.compute.memory import require_memory
from embedgraph.errors import EmbedgraphError, shorten
from embedgraph.files.libraries import library_errors
from embedgraph.files.matrix_market import is_matrix_market, read_matrix_market, whole_matrix
from embedgraph.files.reading import require_room_to_parse, suffix
from embedgraph.limits import MAX_NODES

log = logging.getLogger(__name__)

MATLAB_HEADER = re.compile(rb"MATLAB (\d\.\d) MAT-file")
ZIP_OF_ARRAYS = re.compile(rb"PK\x03\x04.{26}\w+\.npy", re.DOTALL)
SAVE_MATLAB = "in MATLAB, save the one matrix with save('matrix.mat', 'A', '-v7')"
MOST_NAMES_SHOWN = 5


def sparse_matrix(path: str, data: bytes) -> Any | None:
    """Return the file's matrix as a SciPy `coo_array`, or None if it is in none of these formats.

    `data` is the whole file, decompressed. A symmetric matrix comes with both of its triangles.
    The values are real, but may not be finite. The shape is the stated one, so it may be huge
    although the file is small.
    """
    if is_matrix_market(data):
        return whole_matrix(read_matrix_market(path, data))
    if is_npz(path, data):
        return read_npz(path, data)
    if is_matlab(path, data):
        return read_matlab(path, data, prefer_square=False)
    return None


def is_npz(path: str, data: bytes) -> bool:
    is_zip = data.startswith(b"PK\x03\x04")
    return is_zip and (suffix(path) == ".npz" or ZIP_OF_ARRAYS.match(data) is not None)


def is_matlab(path: str, data: bytes) -> bool:
    # Version 4 has no header, and begins with a small 32-bit number. Some `.mat` files are text.
    return MATLAB_HEADER.match(data) is not None or (b"\0\0" in data[:4] and suffix(path) == ".mat")


def read_npz(path: str, data: bytes) -> Any:
    """Read what `scipy.sparse.save_npz` wrote, as a `coo_array`."""
    from scipy import sparse

    with library_errors(path, "a sparse matrix", "save it with scipy.sparse.save_npz"):
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            require_room_to_parse(path, sum(member.file_size for member in archive.infolist()))
            if "format.npy" not in archive.namelist():
                names = [name.removesuffix(".npy") for name in archive.namelist()]
                raise ValueError(f"it holds plain arrays: {_listed(names)}")
        matrix = sparse.load_npz(io.BytesIO(data))
        _check_matrix(path, matrix)
        # SciPy's conversions trust the indexes, and would write outside their arrays.
        if hasattr(matrix, "indptr"):
            if (matrix.indptr[1:] < matrix.indptr[:-1]).any():
                raise ValueError("its index pointers decrease")
            matrix.check_format(full_check=True)
        elif matrix.format == "dia":
            require_memory(8 * matrix.shape[0], f"reading {path}", "use a smaller matrix")
        return sparse.coo_array(matrix)


def read_matlab(path: str, data: bytes, *, prefer_square: bool) -> Any:
    """Read the one matrix of a MATLAB file, as a `coo_array`.

    Among several, that is the only square one if `prefer_square`, or else the only sparse one.
    """
    from scipy import sparse

    header = MATLAB_HEADER.match(data)
    if header and header[1] == b"7.3":
        raise EmbedgraphError(f"{path}: is a MATLAB 7.3 file, which is HDF5; {SAVE_MATLAB}")
    with library_errors(path, "a MATLAB file", SAVE_MATLAB):
        command = [sys.executable, "-P", str(Path(__file__).with_name("matlab_worker.py"))]
        worker = subprocess.run(command, input=data, capture_output=True, check=False)
        if worker.returncode:
            complaint = worker.stderr.decode(errors="replace").strip().rpartition("\n")[2]
            raise ValueError(complaint if worker.returncode == 1 else "it is damaged or too large")
        found = np.load(io.BytesIO(worker.stdout))
        names, shapes = found["names"].tolist(), found["shapes"].tolist()
        if not names:
            raise ValueError("it holds no matrix of numbers")
        square = [at for at, (rows, columns) in enumerate(shapes) if rows == columns]
        preferred = square if prefer_square else []
        choices = preferred or np.flatnonzero(found["is_sparse"]).tolist() or range(len(names))
        if len(choices) > 1:
            several = _listed([names[at] for at in choices])
            raise EmbedgraphError(f"{path}: holds several matrices ({several}); {SAVE_MATLAB}")
        (at,) = choices
        entries = found[f"values{at}"], tuple(found[f"places{at}"])
        matrix = sparse.coo_array(entries, tuple(shapes[at]))
    _check_matrix(path, matrix)
    if len(names) > 1:
        others = _listed(names[:at] + names[at + 1 :])
        log.info(f"{path}: took the matrix {shorten(names[at])}, and left out {others}")
    return matrix


def _check_matrix(path: str, matrix: Any) -> None:
    if matrix.ndim != 2 or not all(0 < size <= MAX_NODES for size in matrix.shape):
        raise EmbedgraphError(
            f"{path}: has the shape {matrix.shape}; save a matrix of 1 to {MAX_NODES:,} rows and "
            "columns"
        )
    if matrix.dtype.kind not in "biuf":
        raise EmbedgraphError(f"{path}: holds {matrix.dtype} values; save real numbers")


def _listed(names: list[str]) -> str:
    more = ", ..." if len(names) > MOST_NAMES_SHOWN else ""
    return ", ".join(map(shorten, names[:MOST_NAMES_SHOWN])) + more
