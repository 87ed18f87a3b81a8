"""Writing binary matrices in blocks, since they may be mapped from files larger than memory."""

import math
import zipfile
from collections.abc import Iterable, Iterator
from typing import IO

import numpy as np
from numpy.typing import DTypeLike

NUMBERS_PER_BLOCK = 2**18


def row_blocks(count: int, width: int) -> Iterator[slice]:
    """Split `count` rows of `width` numbers into slices of about `NUMBERS_PER_BLOCK` numbers."""
    step = max(1, NUMBERS_PER_BLOCK // max(width, 1))
    return (slice(start, min(start + step, count)) for start in range(0, count, step))


def _blocks_of(values: np.ndarray) -> Iterator[np.ndarray]:
    return (values[rows] for rows in row_blocks(len(values), math.prod(values.shape[1:])))


def _write_npy_blocks(
    stream: IO[bytes], shape: tuple[int, ...], dtype: DTypeLike, blocks: Iterable[np.ndarray]
) -> None:
    """Write an array in .npy format from its blocks.

    numpy's own writer cannot be interrupted, and does not say why a write failed.
    """
    header = {"descr": np.dtype(dtype).str, "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(stream, header)
    for block in blocks:
        stream.write(np.ascontiguousarray(block, dtype).reshape(-1).view(np.uint8).data)


def write_npy(stream: IO[bytes], values: np.ndarray) -> None:
    _write_npy_blocks(stream, values.shape, values.dtype, _blocks_of(values))


def write_vecs(stream: IO[bytes], values: np.ndarray, dtype: DTypeLike) -> None:
    """Write a matrix in .ivecs or .fvecs format, in which each row begins with its length."""
    for block in _blocks_of(values):
        rows = np.empty((len(block), 1 + values.shape[1]), dtype)
        rows.view("<i4")[:, 0] = values.shape[1]
        rows[:, 1:] = block
        stream.write(rows.data)


def write_csr(stream: IO[bytes], ids: np.ndarray, values: np.ndarray, columns: int) -> None:
    """Write a CSR matrix in the format of `scipy.sparse.save_npz`.

    Row i has the values `values[i]` in the columns `ids[i]`.
    """
    count, width = ids.shape
    index_type = np.int32 if max(ids.size, columns) < 2**31 else np.int64
    starts = (np.arange(rows.start, rows.stop) * width for rows in row_blocks(count + 1, 1))
    members: dict[str, tuple[tuple[int, ...], DTypeLike, Iterable[np.ndarray]]] = {
        "indices": ((ids.size,), index_type, _blocks_of(ids)),
        "indptr": ((count + 1,), index_type, starts),
        "format": ((), "S3", [np.array(b"csr")]),
        "shape": ((2,), np.int64, [np.array([count, columns])]),
        "data": ((ids.size,), values.dtype, _blocks_of(values)),
    }
    with zipfile.ZipFile(stream, "w") as archive:
        for name, (shape, dtype, blocks) in members.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                _write_npy_blocks(member, shape, dtype, blocks)
