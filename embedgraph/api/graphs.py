"""Graphs as Python programs hold them."""

from dataclasses import replace
from typing import Any

import numpy as np

from embedgraph.errors import EmbedgraphError, SettingError
from embedgraph.files.formats import TableFormat
from embedgraph.graph.distinct import count_ends, distinct_edges
from embedgraph.graph.from_networkx import from_networkx
from embedgraph.graph.graph import MATRIX_SIDES, PLAIN_SIDES, Graph
from embedgraph.limits import EXACT_INTEGERS, MAX_NODES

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
    _refuse_rounded([most], _exact_below(edges.dtype))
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


def numbered_graph(
    edges: Any, node_count: int | None = None, bipartite: bool = False, remedy: str = AS_NAMES
) -> Graph:
    """The graph of an (E, 2) array of node numbers. If `bipartite`, each column has its own."""
    pairs, count = numbered_edges(edges, node_count, remedy)
    if not bipartite:
        return Graph(np.arange(count), pairs)
    if node_count is not None:
        raise SettingError("bipartite", "counts each side's nodes, so give no number of nodes")
    return _two_sides(pairs, pairs.max(axis=0) + 1, PLAIN_SIDES)


def _two_sides(pairs: np.ndarray, counts: Any, sides: tuple[str, ...]) -> Graph:
    """A bipartite graph whose targets are numbered on from its sources."""
    names = [
        f"{side}{at}" for side, count in zip(sides, counts, strict=True) for at in range(count)
    ]
    edges = pairs + np.array([0, counts[0]], np.uint32)
    return Graph(np.array(names, object), edges, symmetric=True, sides=sides)


def matrix_graph(given: Any, node_count: int | None = None, bipartite: bool | None = None) -> Graph:
    """A graph with an edge for each stored entry. `node_count` overrules the matrix's size.

    A symmetric matrix gives its lower triangle, as its MatrixMarket file does. One that is not
    square is bipartite.
    """
    is_square = given.ndim == 2 and given.shape[0] == given.shape[1]
    if given.ndim != 2 or (bipartite is False and not is_square):
        raise EmbedgraphError(
            f"a sparse matrix of one kind of node must be square, not {given.shape}"
        )
    matrix = given.tocoo()
    ends = np.column_stack([matrix.row, matrix.col])
    if node_count is None:  # SciPy takes the shape from the largest id, unless it is given one.
        _refuse_unused_rows(ends, max(matrix.shape), MATRIX_AS_NAMES)
    edges, count = numbered_edges(ends, node_count or max(matrix.shape))
    weights = _weights(matrix.data)
    if bipartite or not is_square:
        return replace(_two_sides(edges, matrix.shape, MATRIX_SIDES), weights=weights)
    if not distinct_edges(edges[weights > 0], weights[weights > 0], directed=True).symmetric:
        return Graph(np.arange(count), edges, weights)
    is_lower = edges[:, 0] >= edges[:, 1]
    return Graph(np.arange(count), edges[is_lower], weights[is_lower], symmetric=True)


def as_graph(given: Any, bipartite: bool | None = None, columns: str | None = None) -> Graph:
    """From a networkx graph, a SciPy sparse matrix, a data frame, or an array or list of edges.

    In an array of numbers, node i is row i of the result. Any other names, and all those in a data
    frame, are numbered by first appearance.
    """
    form = TableFormat(bipartite=bipartite, columns=columns)
    is_frame = hasattr(given, "iloc")
    if columns is not None and not is_frame:
        raise SettingError("columns", "applies only to a data frame; leave it out")
    if hasattr(given, "is_multigraph") and not is_frame:
        if bipartite:
            raise SettingError("bipartite", "does not apply to a networkx graph; leave it out")
        return from_networkx(given)
    if hasattr(given, "tocoo"):
        return matrix_graph(given, bipartite=bipartite)
    table = given if is_frame else _as_table(given)
    if table.ndim != 2 or not (is_frame or table.shape[1] in (2, 3)) or not len(table):
        raise EmbedgraphError(f"edges must have the shape (E, 2) or (E, 3), not {table.shape}")
    if is_frame:
        return _frame_graph(given, form)
    weights = table[:, 2] if table.shape[1] == 3 else None
    if table.dtype.kind in "iuf":
        graph = numbered_graph(table[:, :2], bipartite=bool(bipartite))
        return replace(graph, weights=None if weights is None else _weights(weights))
    ends, names = _number_names(table[:, :2])
    _refuse_rounded(names, EXACT_INTEGERS)
    return _named_graph(ends.reshape(-1, 2), names, weights, PLAIN_SIDES if bipartite else ())


def _frame_graph(frame: Any, form: TableFormat) -> Graph:
    import pandas as pd

    from embedgraph.api.frames import frame_edges  # Late, since only frames need Arrow.

    found = frame_edges(frame, form)
    sources = found.sources
    targets = found.targets[found.has_edge]
    for end in sources, targets:
        if end.dtype.kind == "f":
            _refuse_rounded([float(end.astype("f8").abs().max())], _exact_below(end.dtype))
    if sources.dtype.kind in "iu" and targets.dtype.kind == "f" and not (targets % 1).any():
        targets = targets.astype(np.int64)  # pandas holds whole numbers with gaps as floats.
    # Each row's source comes before its target, if it has one.
    is_given = np.column_stack([np.ones(len(sources), bool), found.has_edge])
    places = np.column_stack([np.arange(len(sources)), len(sources) - 1 + found.has_edge.cumsum()])
    order = places[is_given]
    numbers, index = pd.concat([sources, targets], ignore_index=True).take(order).factorize()
    ends = np.full(is_given.shape, -1)
    ends[is_given] = numbers
    names = index.to_numpy(object)
    _refuse_rounded(names, EXACT_INTEGERS)
    weights = None if found.weights is None else np.asarray(found.weights)
    graph = _named_graph(ends, names, weights, found.sides)
    return replace(graph, is_hierarchy=found.is_hierarchy)


def _named_graph(
    ends: np.ndarray, names: np.ndarray, weights: np.ndarray | None, sides: tuple[str, ...]
) -> Graph:
    """The graph of (E, 2) numbers of `names`, where -1 is a gap. A row may lack its target."""
    if ends[:, 0].min() < 0:
        raise EmbedgraphError(f"edge {ends[:, 0].argmin()} has no source; drop that row")
    has_edge = ends[:, 1] >= 0
    if not has_edge.any():
        raise EmbedgraphError("no row has both a source and a target; check the columns")
    if sides:
        ends, names = _parted(ends, names, sides)
    if weights is not None:
        weights = _weights(np.where(has_edge, weights, 0))[has_edge]
    return Graph(names, ends[has_edge].astype(np.uint32), weights, bool(sides), sides)


def _parted(
    ends: np.ndarray, names: np.ndarray, sides: tuple[str, ...]
) -> tuple[np.ndarray, np.ndarray]:
    """Number each name anew for each side that it is on, still by first appearance."""
    is_given = ends >= 0
    keys, firsts, numbers = np.unique((2 * ends + [0, 1])[is_given], True, True)
    order = np.argsort(firsts)
    parted = ends.copy()
    parted[is_given] = np.argsort(order)[numbers]
    return parted, np.array([f"{sides[key % 2]}{names[key // 2]}" for key in keys[order]], object)


def _refuse_rounded(names: Any, exact_below: float) -> None:
    if rounded := [name for name in names if isinstance(name, float) and abs(name) >= exact_below]:
        raise EmbedgraphError(
            f"the id {rounded[0]!r} is too large for a float to hold exactly, so different nodes "
            "may have merged; build the table from integer or text columns"
        )


def _as_table(given: Any) -> np.ndarray:
    """An array. The cells of a list keep their types, where numpy would turn them all into text."""
    table = np.asarray(given)
    return np.asarray(given, object) if table.dtype.kind in "US" else table


def _exact_below(dtype: Any) -> float:
    """The size below which a type of float tells all whole numbers apart."""
    return 2.0 ** (np.finfo(dtype.type).nmant + 1) if dtype.kind == "f" else EXACT_INTEGERS


def _number_names(table: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each cell's number by first appearance, or -1 for a gap, and the names in that order."""
    numbers: dict[Any, int] = {}
    ends = np.array([numbers.setdefault(name, len(numbers)) for name in table.ravel().tolist()])
    is_name = np.array([name is not None and _equals_itself(name) for name in numbers])
    renumbered = np.where(is_name, np.cumsum(is_name) - 1, -1)
    return renumbered[ends], np.fromiter(numbers, object)[is_name]


def _equals_itself(name: Any) -> bool:
    """False for NaN, and for pandas' NA, whose comparisons give NA."""
    same = name == name
    return isinstance(same, bool | np.bool_) and bool(same)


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
