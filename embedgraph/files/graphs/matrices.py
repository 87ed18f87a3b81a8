"""A matrix as a graph: each entry is an edge from its row to its column."""

import codecs
from typing import Any

import numpy as np

from embedgraph.errors import Setting
from embedgraph.files.graphs.request import Request, counted_names, names_of_sides
from embedgraph.files.matrix_market import is_matrix_market, read_matrix_market, whole_matrix
from embedgraph.files.sparse_matrices import read_matlab, read_npz
from embedgraph.graph.graph import Graph
from embedgraph.limits import MAX_NODES

SIDES = ("row:", "column:")
# Isolated nodes cost a row of vectors each. Past both of these bounds the size must be wrong.
NODES_ALWAYS_ALLOWED = 250_000
MOST_NODES_PER_ENTRY = 20


def market_graph(request: Request) -> Graph:
    request.check("a MatrixMarket file", separators=" \t,", has_sides=True)
    is_utf8 = codecs.lookup(request.form.encoding).name == "utf-8"
    data = request.data if is_utf8 and is_matrix_market(request.data) else request.text().encode()
    if not is_matrix_market(data):
        raise request.error("has stray characters before its first line; remove them")
    file = read_matrix_market(request.path, data)
    symmetric = file.symmetry == "symmetric" and not request.bipartite
    matrix = file.matrix if symmetric or file.symmetry == "general" else whole_matrix(file)
    graph = _entries(request, matrix, 1, has_values=file.has_values, symmetric=symmetric)
    return request.finish(graph, renumber=True)


def npz_graph(request: Request) -> Graph:
    request.check("a sparse matrix", has_sides=True)
    return _stored_graph(request, read_npz(request.path, request.data), 0)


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
    return _stored_graph(request, matrix, 1)


def _stored_graph(request: Request, matrix: Any, first_name: int) -> Graph:
    """Return the graph of a matrix that does not say whether it is symmetric, in its own order."""
    from scipy import sparse

    _check_size(request, matrix, _is_bipartite(request, matrix))
    with np.errstate(all="ignore"):
        matrix = sparse.coo_array((matrix.data.astype(np.float64), matrix.coords), matrix.shape)
    symmetric = not _is_bipartite(request, matrix) and not (matrix != matrix.T).nnz
    if symmetric:
        matrix = sparse.tril(matrix)
    request.note(f"its nodes are named by their index, from {first_name}")
    graph = _entries(request, matrix, first_name, has_values=True, symmetric=symmetric)
    return request.finish(graph)


def _is_bipartite(request: Request, matrix: Any) -> bool:
    rows, columns = matrix.shape
    if rows != columns and request.bipartite is False:
        raise request.error(
            f"has {rows:,} rows and {columns:,} columns, which must be different kinds of node; "
            "leave out ",
            Setting("bipartite", False),
        )
    return rows != columns or bool(request.bipartite)


def _check_size(request: Request, matrix: Any, is_bipartite: bool) -> None:
    """Refuse a stated size that the entries do not bear out, before anything is allocated."""
    nodes = sum(matrix.shape) if is_bipartite else matrix.shape[0]
    if nodes > min(max(NODES_ALWAYS_ALLOWED, MOST_NODES_PER_ENTRY * matrix.nnz), MAX_NODES):
        raise request.error(
            f"its size gives {nodes:,} nodes, too many for its {matrix.nnz:,} entries; mend the "
            "size, or save the entries alone as a list of edges"
        )


def _entries(
    request: Request, matrix: Any, first_name: int, *, has_values: bool, symmetric: bool
) -> Graph:
    """Return the graph with an edge for each entry of a COO matrix, and the rows' nodes first."""
    is_bipartite = _is_bipartite(request, matrix)
    _check_size(request, matrix, is_bipartite)
    rows, columns = matrix.shape
    edges = np.empty((matrix.nnz, 2), np.uint32)
    edges[:, 0] = matrix.row
    edges[:, 1] = matrix.col
    names = counted_names(first_name, rows)
    if is_bipartite:
        edges[:, 1] += rows
        names = names_of_sides(SIDES, names, counted_names(first_name, columns))
    weights = matrix.data if has_values and request.wants_weights else None
    if weights is not None and not (sound := np.isfinite(weights) & (weights >= 0)).all():
        at = sound.argmin()
        raise request.error(
            f"row {matrix.row[at] + first_name}, column {matrix.col[at] + first_name} holds "
            f"{weights[at]:g}, but a weight must be finite and 0 or more; ",
            *request.without_weights,
        )
    if has_values and weights is None:
        request.note("left out the weights")
    return Graph(names, edges, weights, symmetric, SIDES if is_bipartite else ())
