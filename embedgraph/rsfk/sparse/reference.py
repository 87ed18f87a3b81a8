"""The recall of lists of sparse points, by SciPy's products. It shares no code with the search."""

from typing import Any

import numpy as np

TIE = 4e-6  # Between squared distances.
ROUNDING = 1e-12  # Of a squared distance from products, as a share of the squared lengths.


def sparse_recalls(
    matrices: list[Any], metric: str, rows: np.ndarray, ids: np.ndarray, neighbors: int
) -> np.ndarray:
    """Each row's recall, as a share of `neighbors` points other than itself.

    `matrices` are the points and any queries, in CSR form, and `ids` are the rows' lists.
    """
    peak = max(np.abs(matrix.data).max(initial=0) for matrix in matrices) or 1
    used = np.unique(np.concatenate([matrix.indices for matrix in matrices]))
    width = matrices[0].shape[1] if metric == "correlation" else np.inf
    points, queries = (
        _narrowed(matrix, used) / peak for matrix in (matrices[0], matrices[-1][rows])
    )
    by_column = points.T.tocsr()
    sums, own_sums = points.sum(axis=1), queries.sum(axis=1)
    squares = points.power(2).sum(axis=1) - sums**2 / width
    own_squares = queries.power(2).sum(axis=1) - own_sums**2 / width
    recalls = np.empty(len(rows))
    for at, row in enumerate(rows):
        products = (queries[[at]] @ by_column).toarray()[0] - own_sums[at] * sums / width
        size = own_squares[at]
        if metric in ("cosine", "correlation"):
            distances, size = 2 - 2 * products / np.sqrt(size * squares), 1
        else:
            distances = size + (squares.max() if metric == "dot" else squares) - 2 * products
        if len(matrices) == 1:
            distances[row] = np.inf
        farthest = np.partition(distances, neighbors - 1)[neighbors - 1]
        listed = distances[np.unique(ids[at][ids[at] >= 0])]
        found = np.count_nonzero(listed <= farthest + TIE * abs(farthest) + ROUNDING * size)
        recalls[at] = min(found / neighbors, 1)
    return recalls


def _narrowed(matrix: Any, used: np.ndarray) -> Any:
    """The matrix with only the `used` columns, since hashed features may have billions."""
    parts = matrix.data, np.searchsorted(used, matrix.indices), matrix.indptr
    return type(matrix)(parts, shape=(matrix.shape[0], max(len(used), 1)))
