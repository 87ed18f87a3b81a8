"""Graphs as Python programs hold them."""

from typing import Any

import numpy as np

from embedgraph.errors import EmbedgraphError
from embedgraph.graph.distinct import count_ends, distinct_edges
from embedgraph.graph.graph import Graph
from embedgraph.limits import EXACT_INTEGERS, MAX_NODES
from embedgraph.start import Start

# Gaps in the node numbers cost a row each. Past both of these bounds the numbers must be ids.
ROWS_ALWAYS_ALLOWED = 250_000
MOST_ROWS_PER_NODE = 10
AS_NAMES = "pass the ids as names, with `pandas.DataFrame(edges)` or `edges.astype(object)`"
MATRIX_AS_NAMES = (
    "pass the ids as names to LINE or PoincareEmbedding, with "
    "`pandas.DataFrame(dict(enumerate(scipy.sparse.find(matrix))))`"
)


def numbered_edges(
    edges: Any, node_count: int | None = None, remedy: str = AS_NAMES
) -> tuple[np.ndarray, int]:
    """An (E, 2) array of node numbers as uint32, and the number of nodes.

    Without `node_count`, ids that cannot serve as row numbers are refused with `remedy`.
    """
    edges = np.asarray(edges)
    if edges.ndim != 2 or edges.shape[1] != 2 or not len(edges):
        raise EmbedgraphError(f"edges must have the shape (E, 2) with E above 0, not {edges.shape}")
    if edges.dtype.kind not in "iu" and not (
        edges.dtype.kind == "f" and (edges == np.rint(edges)).all()
    ):
        raise EmbedgraphError(f"node numbers must be whole, and these are {edges.dtype}")
    least = edges.min().item()
    most = edges.max().item()
    if edges.dtype.kind == "f" and most >= _exact_below(edges.dtype):
        raise EmbedgraphError(_rounding_problem(most))
    limit = MAX_NODES if node_count is None else min(node_count, MAX_NODES)
    if least < 0 or most >= limit:
        raise EmbedgraphError(
            f"node numbers must be from 0 to {limit - 1}, but go from {least} to {most}"
            + (f"; {remedy}" if node_count is None else "")
        )
    edges = np.ascontiguousarray(edges, np.uint32)
    if node_count is None:
        node_count = int(most) + 1
        _refuse_unused_rows(edges, node_count, remedy)
    return edges, int(node_count)


def _refuse_unused_rows(edges: np.ndarray, row_count: int, remedy: str) -> None:
    """Refuse numbers that are ids and not row numbers, before a row is allocated for each."""
    # The first bound needs no counting, which takes a byte for each row.
    if row_count > ROWS_ALWAYS_ALLOWED and (
        row_count > MOST_ROWS_PER_NODE * edges.size
        or row_count > MOST_ROWS_PER_NODE * count_ends(edges)
    ):
        raise EmbedgraphError(
            f"node i gets row i, so these node numbers need {row_count:,} rows, and fewer than 1 "
            f"in {MOST_ROWS_PER_NODE} of them has an edge; {remedy}"
        )


def matrix_graph(given: Any, node_count: int | None = None) -> Graph:
    """A graph with an edge for each stored entry. `node_count` overrules the matrix's size.

    A symmetric matrix gives its lower triangle, as its MatrixMarket file does.
    """
    if given.ndim != 2 or given.shape[0] != given.shape[1]:
        raise EmbedgraphError(f"a sparse matrix of edges must be square, not {given.shape}")
    matrix = given.tocoo()
    ends = np.column_stack([matrix.row, matrix.col])
    if node_count is None:  # SciPy takes the shape from the largest id, unless it is given one.
        _refuse_unused_rows(ends, matrix.shape[0], MATRIX_AS_NAMES)
    edges, count = numbered_edges(ends, node_count or matrix.shape[0])
    weights = _weights(matrix.data)
    if not distinct_edges(edges[weights > 0], weights[weights > 0], directed=True).symmetric:
        return Graph(np.arange(count), edges, weights)
    is_lower = edges[:, 0] >= edges[:, 1]
    return Graph(np.arange(count), edges[is_lower], weights[is_lower], symmetric=True)


def as_graph(given: Any) -> Graph:
    """From a square SciPy sparse matrix, or a table of source, target and perhaps weight.

    In an array of numbers, node i is row i of the result. Any other names, and all those in a data
    frame, are numbered by first appearance.
    """
    if hasattr(given, "tocoo"):
        return matrix_graph(given)
    is_frame = hasattr(given, "iloc")
    table = given if is_frame else _as_table(given)
    if table.ndim != 2 or table.shape[1] not in (2, 3) or not len(table):
        raise EmbedgraphError(f"edges must have the shape (E, 2) or (E, 3), not {table.shape}")
    cells = given.iloc if is_frame else table
    weights = _weights(np.asarray(cells[:, 2])) if table.shape[1] == 3 else None
    if not is_frame and table.dtype.kind in "iuf":
        edges, count = numbered_edges(table[:, :2])
        return Graph(np.arange(count), edges, weights)
    ends, nodes = _number_frame(cells[:, :2]) if is_frame else _number_names(cells[:, :2])
    if ends.min() < 0:
        raise EmbedgraphError(f"edge {ends.argmin() // 2} has a missing end; drop that row")
    exact = min(map(_exact_below, list(given.dtypes)[:2])) if is_frame else EXACT_INTEGERS
    if rounded := [name for name in nodes if isinstance(name, float) and abs(name) >= exact]:
        raise EmbedgraphError(_rounding_problem(rounded[0]))
    return Graph(nodes, ends.astype(np.uint32).reshape(-1, 2), weights)


def _as_table(given: Any) -> np.ndarray:
    """An array. The cells of a list keep their types, where numpy would turn them all into text."""
    table = np.asarray(given)
    return np.asarray(given, object) if table.dtype.kind in "US" else table


def _exact_below(dtype: Any) -> float:
    """The size below which a type of float tells all whole numbers apart."""
    return 2.0 ** (np.finfo(dtype.type).nmant + 1) if dtype.kind == "f" else EXACT_INTEGERS


def _rounding_problem(name: float) -> str:
    return (
        f"the id {name!r} is too large for a float to hold exactly, so different nodes "
        "may have merged; build the table from integer or text columns"
    )


def _number_frame(frame: Any) -> tuple[np.ndarray, np.ndarray]:
    """Each end's number, or -1 if it is missing, and the names in order."""
    import pandas as pd

    columns = pd.concat([frame.iloc[:, 0], frame.iloc[:, 1]], ignore_index=True)
    ends, names = columns.take(np.arange(len(columns)).reshape(2, -1).T.ravel()).factorize()
    return ends, names.to_numpy(object)


def _number_names(table: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Like `_number_frame`, without pandas."""
    numbers: dict[Any, int] = {}
    ends = np.array([numbers.setdefault(name, len(numbers)) for name in table.ravel().tolist()])
    is_missing = np.array([name is None or (name == name) is not True for name in numbers])
    return np.where(is_missing[ends], -1, ends), np.fromiter(numbers, object)


def _weights(column: np.ndarray) -> np.ndarray:
    try:
        weights = column.astype(np.float64)
    except (ValueError, TypeError) as error:
        raise EmbedgraphError(
            f"the third column is the weight, so it must hold numbers ({error}); "
            "pass just the columns of the two ends"
        ) from None
    if not (sound := np.isfinite(weights) & (weights >= 0)).all():
        row = sound.argmin()
        raise EmbedgraphError(
            f"edge {row} has the weight {weights[row]}; it must be finite and 0 or more"
        )
    return weights


def as_start(initial: Any, freeze: bool, nodes: np.ndarray, dimension: int) -> Start | None:
    """Starting vectors, from a mapping of some nodes to their vectors."""
    if initial is None and freeze:
        raise EmbedgraphError("freeze keeps the starting vectors, so it needs `initial`")
    if initial is None or not (initial := dict(initial)):
        return None
    numbers = {name: number for number, name in enumerate(nodes.tolist())}
    if strangers := [name for name in initial if name not in numbers]:
        raise EmbedgraphError(f"{strangers[0]!r} has a starting vector, but is not in the graph")
    vectors = [np.asarray(vector, np.float64) for vector in initial.values()]
    if any(vector.shape != (dimension,) or not np.isfinite(vector).all() for vector in vectors):
        raise EmbedgraphError(f"each starting vector must be {dimension} finite numbers")
    points = np.array(vectors)
    return Start(np.array([numbers[name] for name in initial]), points, freeze)
