"""A program that converts a MATLAB file on stdin into its matrices, as `.npz` on stdout.

It runs in a process of its own, because SciPy's reader can crash on a damaged file.
"""

import io
import sys
from collections.abc import Iterator
from typing import Any

import numpy as np
import scipy.io
from scipy import sparse


def matrices(variables: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Yield each matrix of numbers with its name, including those in structures."""
    for name, value in variables.items():
        if isinstance(value, dict):
            yield from matrices(value, f"{prefix}{name}.")
        elif (
            (sparse.issparse(value) or isinstance(value, np.ndarray))
            and value.ndim == 2
            and min(value.shape) > 1
            and value.dtype.kind in "biufc"
            and not name.startswith("__")
        ):
            yield prefix + name, value


def main() -> None:
    variables = scipy.io.loadmat(io.BytesIO(sys.stdin.buffer.read()), simplify_cells=True)
    found = dict(matrices(variables))
    arrays: dict[str, Any] = {
        "names": list(found),
        "shapes": [matrix.shape for matrix in found.values()],
        "is_sparse": [sparse.issparse(matrix) for matrix in found.values()],
    }
    for number, matrix in enumerate(found.values()):
        if sparse.issparse(matrix) and matrix.format == "csc":
            matrix.check_format(full_check=True)
        native = matrix.astype(matrix.dtype.newbyteorder("="))
        entries = sparse.coo_array(native)
        arrays[f"values{number}"] = entries.data
        arrays[f"places{number}"] = np.array(entries.coords)
    result = io.BytesIO()
    np.savez(result, **arrays)
    sys.stdout.buffer.write(result.getbuffer())


if __name__ == "__main__":
    main()
