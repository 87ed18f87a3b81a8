"""Sparse points in the form in which each metric is a squared Euclidean distance."""

import sys
from typing import Any, NamedTuple

import numpy as np

from embedgraph.rsfk.metric import NOT_FINITE, check_shapes, refuse_rows, without_direction


class Rows(NamedTuple):
    """A matrix in CSR form, whose columns rise along each row.

    The squared distance of two rows is `squares[x] + squares[y] - 2 (x.y - means[x] means[y])`.
    """

    starts: np.ndarray
    columns: np.ndarray  # Numbered among those that any point or query uses.
    values: np.ndarray
    squares: np.ndarray
    means: np.ndarray  # For correlation, each row's sum over the root of its length. Otherwise 0.


def checked_matrices(points: Any, queries: Any) -> list[Any]:
    """Copies of the points and any queries, as float64 in CSR form."""
    from scipy import sparse

    sets = [points] if queries is None else [points, queries]
    check_shapes(sets, widest=sys.maxsize)
    matrices: list[Any] = []
    for given in sets:
        matrix = sparse.csr_array(given, dtype=np.float64, copy=True)
        matrix.sum_duplicates()
        matrix.eliminate_zeros()
        bad_before = np.searchsorted(np.flatnonzero(~np.isfinite(matrix.data)), matrix.indptr)
        refuse_rows(np.diff(bad_before) > 0, bool(matrices), NOT_FINITE)
        matrices.append(matrix)
    return matrices


def rows_of(matrices: list[Any], metric: str) -> tuple[list[Rows], float]:
    """The rows of each matrix, and the length of 1 in them, in the caller's units."""
    peak = max(np.abs(matrix.data).max(initial=0) for matrix in matrices)
    unit = float(np.ldexp(1.0, np.frexp(peak)[1] - 1))  # A power of two rounds nothing.
    used = np.unique(np.concatenate([matrix.indices for matrix in matrices]))
    sets = [_rows(matrix, used, unit, metric, bool(at)) for at, matrix in enumerate(matrices)]
    if metric == "dot":  # With equal squares, the nearest point has the greatest product.
        sets = [rows._replace(squares=rows.squares.copy()) for rows in (sets[0], sets[-1])]
        sets[0].squares[:] = sets[0].squares.max()
    return sets, unit


def _rows(matrix: Any, used: np.ndarray, unit: float, metric: str, is_query: bool) -> Rows:
    count, width = matrix.shape
    owners = np.repeat(np.arange(count), np.diff(matrix.indptr))
    values = matrix.data / unit
    means = np.zeros(count)
    if metric in ("cosine", "correlation"):
        peaks = np.zeros(count)
        np.maximum.at(peaks, owners, np.abs(matrix.data))
        values = matrix.data / peaks[owners]
    if metric == "correlation":
        means = np.bincount(owners, values, count) / np.sqrt(width)
    squares = np.bincount(owners, values * values, count) - means * means
    if metric in ("cosine", "correlation"):
        # A row's greatest value is 1.
        refuse_rows(squares < 1e-9, is_query, without_direction(metric))
        lengths = np.sqrt(squares)
        values, means, squares = values / lengths[owners], means / lengths, np.ones(count)
    columns = np.searchsorted(used, matrix.indices).astype(np.uint32)
    return Rows(matrix.indptr.astype(np.int64), columns, values, squares, means)
