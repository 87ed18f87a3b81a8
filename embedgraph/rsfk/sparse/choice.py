"""Whether sparse points are searched as they are, or made dense. Cheap to import."""

import math
from typing import Any

import numpy as np

from embedgraph.compute.memory import require_memory
from embedgraph.errors import EmbedgraphError
from embedgraph.limits import MAX_DIMENSION
from embedgraph.rsfk.metric import check_shapes

NARROWEST = 512
MOST_FILLED = 0.02  # With more, an approximate search of the dense points is quicker.


def is_sparse(points: Any) -> bool:
    return hasattr(points, "tocsr")


def is_too_wide_to_be_dense(points: Any) -> bool:
    return is_sparse(points) and points.ndim == 2 and points.shape[1] > MAX_DIMENSION


def is_better_sparse(points: Any) -> bool:
    if not is_sparse(points) or points.ndim != 2 or points.shape[1] < NARROWEST:
        return False
    return is_too_wide_to_be_dense(points) or points.nnz < MOST_FILLED * math.prod(points.shape)


def as_dense(points: Any) -> np.ndarray:
    if not is_sparse(points):
        return points
    if is_too_wide_to_be_dense(points):
        raise EmbedgraphError(
            f"this needs dense points, and {points.shape[1]:,} columns are past their limit of "
            f"{MAX_DIMENSION:,}; reduce the dimension first"
        )
    size = math.prod(points.shape) * points.dtype.itemsize
    require_memory(size, "making the points dense", "reduce their dimension first")
    return np.asarray(points.toarray())


def checked_dense(points: Any, queries: Any = None) -> tuple[np.ndarray, np.ndarray | None]:
    """The points and any queries as dense matrices, of a shape that a search can take."""
    sets = [as_dense(rows) for rows in (points, queries) if rows is not None]
    check_shapes(sets)
    return sets[0], None if queries is None else sets[1]
