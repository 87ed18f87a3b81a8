"""An adjacency matrix written out as a table, as R, pandas and Gephi export one."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pyarrow.compute as pc

from embedgraph.errors import Setting, shorten
from embedgraph.files.arrow import Names, text_array, text_column
from embedgraph.files.graphs.matrices import stored_graph
from embedgraph.files.graphs.request import COLUMN_CHOICES, Request
from embedgraph.files.tables.column_words import end_places
from embedgraph.files.tables.header import first_of_sequence
from embedgraph.files.tables.numerals import is_number
from embedgraph.files.tables.table import Table
from embedgraph.graph.graph import Graph

FEWEST_COLUMNS = 4
SAMPLED_ROWS = 20


def matrix_graph(request: Request, rows: Table) -> Graph | None:
    """Read rows that are a matrix, with or without labels. Return None for any other table."""
    width = len(rows.columns)
    if width < FEWEST_COLUMNS or request.columns not in COLUMN_CHOICES:
        return None
    header = rows.row(0) if _heads_a_matrix(rows.row(0)) else []
    body = rows.without_first_row() if header else rows
    labels = set(body.sample(0))
    if len(body) == width - 1 and len(labels) > 2 and labels <= set(header) and _has_numbers(body):
        return _read(request, body, header, has_labels=True, is_square=True)
    if len(body) < 3 or not all(body.holds_numbers(at, slice(100)) for at in range(1, width)):
        return None
    cells = [text for at in range(min(len(body), SAMPLED_ROWS)) for text in body.row(at)[1:]]
    if 2 * sum(text in ("", "0", "0.0") for text in cells) <= len(cells):
        return None
    if len(body) == width - 1 or (len(body) == width and body.holds_numbers(0)):
        return _read(request, body, header, has_labels=len(body) < width, is_square=True)
    if header and _links_rows_to_columns(request, rows, body):
        return _read(request, body, header, has_labels=True, is_square=False)
    return None


def _heads_a_matrix(fields: list[str]) -> bool:
    later = list(filter(None, fields[1:]))
    return not fields[0] or not all(map(is_number, later)) or first_of_sequence(later) is not None


def _has_numbers(body: Table) -> bool:
    """Return whether most cells of the first row are numbers or empty. A slip is reported later."""
    cells = body.row(0)[1:]
    return 2 * sum(not text or is_number(text) for text in cells) > len(cells)


def _read(
    request: Request, body: Table, header: list[str], *, has_labels: bool, is_square: bool
) -> Graph:
    from scipy import sparse

    zero = text_column(["0"])[0]
    filled = replace(body, columns=[pc.coalesce(column, zero) for column in body.columns])
    values = filled.matrix(list(range(has_labels, len(body.columns))))
    if is_square and np.count_nonzero(values) >= values.size - len(values):
        _refuse_distances(request)
    if has_labels and header and header[0] and not header[-1]:
        header = header[:-1]  # R leaves out the heading above the labels.
    headings = header[-values.shape[1] :]
    labels = body.required_column(0).to_pylist() if has_labels else headings
    if not headings or (is_square and not request.bipartite):
        if sorted(headings) == sorted(labels) != []:  # The columns may be in another order.
            values = values[:, np.argsort(headings)[np.argsort(np.argsort(labels))]]
        headings = labels
    names = (_names(request, labels), _names(request, headings)) if labels else None
    request.note("is an adjacency matrix")
    matrix = sparse.coo_array(values)
    graph = stored_graph(request, matrix, 1, names)
    return replace(graph, weights=None) if (matrix.data == 1).all() else graph


def _links_rows_to_columns(request: Request, rows: Table, body: Table) -> bool:
    """Return whether a table that is not square and mostly zeros is a matrix, or else ask."""
    has_a_row_each = len(body.columns[0].unique()) == len(body)
    if not has_a_row_each or any(end_places(rows.row(0))):
        return False
    if request.bipartite is None and not request.columns:
        raise rows.error(
            0,
            "this may be a matrix that links each row to its columns; if so give ",
            Setting("bipartite", True),
            ", and if it lists edges give ",
            Setting("columns", "1,2"),
        )
    return bool(request.bipartite)


def _refuse_distances(request: Request) -> None:
    if len(request.form.chosen_columns) < 3:
        raise request.error(
            "is a full matrix, so it may hold distances; if its numbers are weights, give ",
            Setting("columns", "1,2,3"),
        )


def _names(request: Request, labels: list[str]) -> Names:
    label, uses = Counter(labels).most_common(1)[0]
    if uses > 1 or "" in labels:
        problem = f"the label {shorten(label)} twice" if uses > 1 else "an empty label"
        raise request.error(f"is a matrix with {problem}; give each row and column its own")
    return text_array(labels)
