"""The metrics that are searched as another metric, on a changed copy of the points.

Correlation is the cosine of centred rows. For the inner product, each point gets one more
coordinate that puts it on a sphere, and each query gets a 0 there. The nearest point to a query is
then the one with the greatest product (Bachrach and others, 2014).
"""

import math
from dataclasses import replace

import numpy as np

from embedgraph.compute.memory import require_memory
from embedgraph.compute.threads import Workers
from embedgraph.rsfk.metric import NOT_FINITE, VALUES_PER_BLOCK, refuse_rows, without_direction
from embedgraph.rsfk.results import Neighbors, without_own_ids


def reduced(
    points: np.ndarray, queries: np.ndarray | None, metric: str
) -> tuple[np.ndarray, np.ndarray | None, str]:
    """The points, queries and metric that give the same neighbours. `dot` always has queries."""
    if metric == "correlation":
        return (
            _centred(points, False),
            None if queries is None else _centred(queries, True),
            "cosine",
        )
    if metric == "dot":
        return _on_sphere(points), _on_equator(points if queries is None else queries), "euclidean"
    return points, queries, metric


def _blocks(rows: np.ndarray, width: int = 1) -> list[slice]:
    step = max(VALUES_PER_BLOCK // 8 // (rows.shape[1] * width), 1)
    return [slice(start, start + step) for start in range(0, len(rows), step)]


def _blank(rows: np.ndarray, width: int) -> np.ndarray:
    """Room for a copy. It has float64, since the changed values need more digits than the given."""
    require_memory(8 * len(rows) * width, "copying the points for this metric", "use cosine")
    return np.zeros((len(rows), width))


def _peaks(rows: np.ndarray, is_query: bool) -> np.ndarray:
    """The greatest size of a value in each row, after refusing a row that is not finite."""
    peaks = np.concatenate([np.abs(rows[part], dtype=float).max(axis=1) for part in _blocks(rows)])
    refuse_rows(~np.isfinite(peaks), is_query, NOT_FINITE)
    return peaks


def _centred(rows: np.ndarray, is_query: bool) -> np.ndarray:
    peaks = _peaks(rows, is_query)
    refuse_rows(rows.min(axis=1) == rows.max(axis=1), is_query, without_direction("correlation"))
    centred = _blank(rows, rows.shape[1])
    for part in _blocks(rows):
        block = np.divide(rows[part], peaks[part, None], out=centred[part])
        block -= block.mean(axis=1, keepdims=True)
    return centred


def _on_sphere(points: np.ndarray) -> np.ndarray:
    placed = _blank(points, points.shape[1] + 1)
    np.divide(points, _peaks(points, False).max() or 1, out=placed[:, :-1], dtype=float)
    squares = np.einsum("ij,ij->i", placed, placed)
    placed[:, -1] = np.sqrt(squares.max() - squares)
    placed /= math.sqrt(squares.max() or 1)
    return placed


def _on_equator(queries: np.ndarray) -> np.ndarray:
    """Queries of length 1. One of zeros stays so, and every point is equally near it."""
    placed = _blank(queries, queries.shape[1] + 1)
    peaks = _peaks(queries, True)
    np.divide(queries, np.where(peaks > 0, peaks, 1)[:, None], out=placed[:, :-1])
    placed /= np.maximum(np.sqrt(np.einsum("ij,ij->i", placed, placed)), 1)[:, None]
    return placed


def with_products(
    found: Neighbors,
    points: np.ndarray,
    queries: np.ndarray | None,
    wanted: int,
    others: int,
    workers: Workers,
) -> Neighbors:
    """Turn the lists of a reduced search into `wanted` ids a row, with their negated products.

    Without queries, the lists may hold the point itself in any place. It goes first if it is
    wanted, which it is if `others` is less than that.
    """
    ids = found.ids
    if queries is None:
        own = np.arange(len(ids), dtype=np.int32)
        (ids,) = without_own_ids(own, others, ids)
        ids = np.column_stack([own, ids])[:, -wanted:].copy()
    query_set = points if queries is None else queries
    distances = np.empty(ids.shape, np.float32)

    def fill(part: slice) -> None:
        with np.errstate(over="ignore", invalid="ignore"):
            products = np.einsum("ij,ikj->ik", query_set[part], points[ids[part]], dtype=float)
            order = np.argsort(-products[:, wanted - others :], kind="stable") + wanted - others
            distances[part] = 0 - products
        for table in ids[part], distances[part]:
            table[:, wanted - others :] = np.take_along_axis(table, order, 1)

    workers.run(fill, _blocks(query_set, wanted))
    return replace(found, ids=ids, distances=distances)
