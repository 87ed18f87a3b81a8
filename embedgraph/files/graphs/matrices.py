"""A matrix as a graph: each entry is an edge from its row to its column."""

import math
from typing import Any

import numpy as np

from embedgraph.errors import Setting
from embedgraph.files.arrow import Names, as_arrow
from embedgraph.files.graphs.node_numbers import decimal_names
from embedgraph.files.graphs.request import Request, names_of_sides
from embedgraph.files.matrix_market import is_matrix_market, read_matrix_market, whole_matrix
from embedgraph.files.reading import Buffer
from embedgraph.files.sparse_matrices import read_matlab, read_npz
from embedgraph.graph.graph import MATRIX_SIDES, Graph
from embedgraph.limits import MAX_NODES

# Isolated nodes cost a row of vectors each. Past both of these bounds the size must be wrong.
NODES_ALWAYS_ALLOWED = 250_000
MOST_NODES_PER_ENTRY = 20
LEAST_ORDERS = 1000  # Weights that have fewer possible orders may be in the rising one by chance.

Labels = tuple[Names, Names] | None  # Those of the rows and the columns, if a matrix has any.


def market_graph(request: Request, data: Buffer | None = None) -> Graph:
    """Read the request's MatrixMarket file, or `data` if the file was mapped and not read."""
    request.check("a MatrixMarket file", separators=" \t,", has_sides=True)
    if data is None:
        is_plain = request.form.is_utf8 and is_matrix_market(request.data)
        data = request.data if is_plain else request.text().encode()
    if not is_matrix_market(data):
        raise request.error("has stray characters before its first line; remove them")
    file = read_matrix_market(request.path, data)
    symmetric = file.symmetry == "symmetric" and not request.bipartite
    matrix = file.matrix if symmetric or file.symmetry == "general" else whole_matrix(file)
    weights = _weights(request, matrix, 1) if file.has_values else None
    return _graph(request, matrix, weights, 1, symmetric=symmetric, renumber=True)


def npz_graph(request: Request) -> Graph:
    request.check("a sparse matrix", has_sides=True)
    return stored_graph(request, read_npz(request.path, request.data), 0)


def matlab_graph(request: Request) -> Graph:
    request.check("a MATLAB file", has_sides=True)
    matrix = read_matlab(request.path, request.data, prefer_square=True)
    rows, columns = matrix.shape
    if rows != columns and matrix.nnz > rows * columns / 2 and not request.bipartite:
        raise request.error(
            f"holds a full {rows:,} by {columns:,} matrix; if that lists edges, save it as CSV, "
            "and if it links its rows to its columns, give ",
            Setting("bipartite", True),
        )
    return stored_graph(request, matrix, 1)


def stored_graph(request: Request, matrix: Any, first_name: int, labels: Labels = None) -> Graph:
    """Return the graph of a matrix that does not say whether it is symmetric, in its own order."""
    from scipy import sparse

    _node_count(request, matrix)
    with np.errstate(all="ignore"):
        matrix = sparse.coo_array((matrix.data.astype(np.float64), matrix.coords), matrix.shape)
    if labels is None and len(request.form.chosen_columns) < 3 and _lists_neighbors(matrix):
        return _neighbor_graph(request, matrix, first_name)
    symmetric = not _is_bipartite(request, matrix) and not (matrix != matrix.T).nnz
    if symmetric:
        matrix = sparse.tril(matrix)
    if labels is None:
        request.note(f"its nodes are named by their index, from {first_name}")
    weights = _weights(request, matrix, first_name)
    return _graph(request, matrix, weights, first_name, symmetric=symmetric, labels=labels)


def _lists_neighbors(matrix: Any) -> bool:
    """Return whether all rows hold equally many values in rising order, as distances are listed."""
    rows = matrix.shape[0]
    count, rest = divmod(matrix.nnz, max(rows, 1))
    if rest or rows * math.lgamma(count + 1) < math.log(LEAST_ORDERS):
        return False
    steps = np.diff(matrix.data.reshape(rows, count))
    are_even = (matrix.row.reshape(rows, count) == np.arange(rows)[:, None]).all()
    return bool(are_even and (steps >= 0).all() and (steps > 0).any(axis=1).mean() > 0.5)


def _neighbor_graph(request: Request, matrix: Any, first_name: int) -> Graph:
    """Return an edge from each point to each of its neighbours. A distance is no weight."""
    from scipy import sparse

    request.note(
        f"lists neighbours by distance, so its values are not weights; its nodes are named by "
        f"their index, from {first_name}"
    )
    is_kept = (matrix.row != matrix.col) | _is_bipartite(request, matrix)
    ends = matrix.row[is_kept], matrix.col[is_kept]
    links = sparse.coo_array((matrix.data[is_kept], ends), matrix.shape)
    return _graph(request, links, None, first_name, symmetric=False)


def _is_bipartite(request: Request, matrix: Any) -> bool:
    rows, columns = matrix.shape
    if rows != columns and request.bipartite is False:
        raise request.error(
            f"has {rows:,} rows and {columns:,} columns, which must be different kinds of node; "
            "leave out ",
            Setting("bipartite", False),
        )
    return rows != columns or bool(request.bipartite)


def _node_count(request: Request, matrix: Any) -> int:
    """Return the count of nodes, or refuse a stated size that the entries do not bear out."""
    nodes = sum(matrix.shape) if _is_bipartite(request, matrix) else matrix.shape[0]
    if nodes > min(max(NODES_ALWAYS_ALLOWED, MOST_NODES_PER_ENTRY * matrix.nnz), MAX_NODES):
        raise request.error(
            f"its size gives {nodes:,} nodes, too many for its {matrix.nnz:,} entries; mend the "
            "size, or save the entries alone as a list of edges"
        )
    return nodes


def _weights(request: Request, matrix: Any, first_name: int) -> np.ndarray | None:
    if not request.wants_weights:
        request.note("left out the weights")
        return None
    if not 0 <= matrix.data.min(initial=0) <= matrix.data.max(initial=0) < np.inf:
        at = (np.isfinite(matrix.data) & (matrix.data >= 0)).argmin()
        raise request.error(
            f"row {matrix.row[at] + first_name}, column {matrix.col[at] + first_name} holds "
            f"{matrix.data[at]:g}, but a weight must be finite and 0 or more; ",
            *request.without_weights,
        )
    return matrix.data


def _graph(
    request: Request,
    matrix: Any,
    weights: np.ndarray | None,
    first_name: int,
    *,
    symmetric: bool,
    renumber: bool = False,
    labels: Labels = None,
) -> Graph:
    """Return the graph with an edge for each entry of a COO matrix.

    The nodes are in order of first appearance if `renumber`, or else in the matrix's order.
    """
    node_count = _node_count(request, matrix)
    sides = MATRIX_SIDES if _is_bipartite(request, matrix) else ()
    targets = matrix.col + matrix.shape[0] if sides else matrix.col
    if renumber:
        edges, order = request.renumbered(matrix.row, targets, node_count)
    else:
        edges = np.column_stack([matrix.row, targets]).astype(np.uint32)
        order = np.arange(node_count, dtype=np.uint32)
    if sides:
        indexes = (np.arange(size, dtype=np.uint32) + first_name for size in matrix.shape)
        names = names_of_sides(sides, *(labels or map(decimal_names, indexes)))
        names = names.take(as_arrow(order))
    else:
        names = labels[0] if labels else decimal_names(order + first_name)
    return request.finish(Graph(names, edges, weights, symmetric, sides))
