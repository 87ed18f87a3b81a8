"""Graphs as Python programs hold them."""

from typing import Any, NamedTuple

import numpy as np

from embedgraph.errors import EmbedgraphError
from embedgraph.graph.start import Start
from embedgraph.limits import MAX_NODES


class Graph(NamedTuple):
    nodes: np.ndarray  # The name or number of each node.
    edges: np.ndarray
    weights: np.ndarray | None


def numbered_edges(edges: Any, node_count: int | None = None) -> tuple[np.ndarray, int]:
    """An (E, 2) array of node numbers as uint32, and the number of nodes."""
    edges = np.asarray(edges)
    if edges.ndim != 2 or edges.shape[1] != 2 or not len(edges):
        raise EmbedgraphError(f"edges must have the shape (E, 2) with E above 0, not {edges.shape}")
    if edges.dtype.kind not in "iu" and not (
        edges.dtype.kind == "f" and (edges == np.rint(edges)).all()
    ):
        raise EmbedgraphError(f"node numbers must be whole, and these are {edges.dtype}")
    least, most = edges.min(), edges.max()
    limit = MAX_NODES if node_count is None else min(node_count, MAX_NODES)
    if least < 0 or most >= limit:
        raise EmbedgraphError(
            f"node numbers must be from 0 to {limit - 1}, but go from {least} to {most}"
        )
    return np.ascontiguousarray(edges, np.uint32), int(most) + 1 if node_count is None else int(
        node_count
    )


def as_graph(given: Any) -> Graph:
    """From a square SciPy sparse matrix, or a table of source, target and perhaps weight.

    In an array of numbers, node i is row i of the result. Any other names, and all those in a data
    frame, are numbered by first appearance.
    """
    if hasattr(given, "tocoo"):
        matrix = given.tocoo()
        if matrix.shape[0] != matrix.shape[1]:
            raise EmbedgraphError(f"a sparse matrix of edges must be square, not {matrix.shape}")
        edges, count = numbered_edges(np.column_stack([matrix.row, matrix.col]), matrix.shape[0])
        return Graph(np.arange(count), edges, _weights(matrix.data))
    is_frame = hasattr(given, "columns")
    table = np.asarray(given.astype(object) if is_frame else given)
    if table.ndim != 2 or table.shape[1] not in (2, 3) or not len(table):
        raise EmbedgraphError(f"edges must have the shape (E, 2) or (E, 3), not {table.shape}")
    weights = _weights(table[:, 2]) if table.shape[1] == 3 else None
    if table.dtype.kind in "iuf":
        edges, count = numbered_edges(table[:, :2])
        return Graph(np.arange(count), edges, weights)
    numbers: dict[Any, int] = {}
    ends = [numbers.setdefault(name, len(numbers)) for name in table[:, :2].ravel().tolist()]
    if any(name is None or (name == name) is not True for name in numbers):
        raise EmbedgraphError("an edge has a missing end; drop that row")
    return Graph(np.fromiter(numbers, object), np.array(ends, np.uint32).reshape(-1, 2), weights)


def _weights(column: np.ndarray) -> np.ndarray:
    weights = column.astype(np.float64)
    if not (sound := np.isfinite(weights) & (weights >= 0)).all():
        row = sound.argmin()
        raise EmbedgraphError(
            f"edge {row} has the weight {weights[row]}; it must be finite and 0 or more"
        )
    return weights


def as_start(initial: Any, freeze: bool, nodes: np.ndarray, dimension: int) -> Start | None:
    """From a mapping of some nodes to their vectors."""
    if not initial:
        return None
    numbers = {name: number for number, name in enumerate(nodes.tolist())}
    if strangers := [name for name in initial if name not in numbers]:
        raise EmbedgraphError(f"{strangers[0]!r} has a starting vector, but is not in the graph")
    points = np.array(list(initial.values()), np.float64)
    if points.shape != (len(initial), dimension) or not np.isfinite(points).all():
        raise EmbedgraphError(f"each starting vector must be {dimension} finite numbers")
    return Start(np.array([numbers[name] for name in initial]), points, freeze)
