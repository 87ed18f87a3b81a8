"""Reading the matrix in a MatrixMarket, `.npz` or MATLAB file, through SciPy."""

import io
from typing import Any

from embedgraph.errors import EmbedgraphError
from embedgraph.files.reading import suffix


def sparse_matrix(path: str, data: bytes) -> Any | None:
    """Return the file's matrix as a SciPy `coo_array`, or None if it is in none of these formats.

    `data` is the whole file, decompressed. A symmetric matrix comes with both of its triangles.
    """
    is_market = data[:64].lstrip(b"% ").lower().startswith(b"matrixmarket")
    is_npz = data.startswith(b"PK\x03\x04") and (suffix(path) == ".npz" or b".npy" in data[:64])
    if not (is_market or is_npz or data.startswith(b"MATLAB ")):
        return None
    import scipy.io
    from scipy import sparse

    try:
        if is_market:
            return sparse.coo_array(scipy.io.mmread(io.BytesIO(data + b"\n")))
        if is_npz:
            return sparse.coo_array(sparse.load_npz(io.BytesIO(data)))
        (matrix,) = filter(sparse.issparse, scipy.io.loadmat(io.BytesIO(data)).values())
        return sparse.coo_array(matrix)
    except Exception as error:
        raise EmbedgraphError(f"{path}: holds no sound matrix ({error}); save it again") from None
