"""Reading ground truth: the labels of nodes, and ratings of pairs of words."""

import logging
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

import numpy as np
import pyarrow.compute as pc

from embedgraph.errors import Part, Setting
from embedgraph.files.arrow import Names, as_numpy, concatenated
from embedgraph.files.formats import TableFormat
from embedgraph.files.numbering import number_names
from embedgraph.files.parquet import as_text, parquet_columns
from embedgraph.files.reading import as_lines, read_bytes
from embedgraph.files.tables.column_words import (
    LABEL_WORDS,
    NODE_WORDS,
    columns_headed,
    edge_columns,
)
from embedgraph.files.tables.header import read_table, table_from_text
from embedgraph.files.tables.layout import no_data_error
from embedgraph.files.tables.numerals import is_meant_as_number
from embedgraph.files.tables.table import Table
from embedgraph.files.tables.typed import is_list

log = logging.getLogger(__name__)

SAMPLED_ROWS = 10_000


@dataclass(frozen=True)
class Labels:
    """The distinct nodes and labels in a file, and which node has which label."""

    nodes: Names
    labels: Names
    memberships: np.ndarray  # (pairs, 2): a node's number and a label's.


def _label_columns(table: Table) -> list[int]:
    """Return the node's column and then the labels' columns.

    If the header names both, it picks them. Otherwise the node comes first, and the other columns
    are labels, except those that give each row an id or a title of its own.
    """
    header = table.header or []
    nodes, labels = (columns_headed(header, words) for words in (NODE_WORDS, LABEL_WORDS))
    if nodes and labels:
        unheaded = [at for at, heading in enumerate(header) if not heading and at > labels[0]]
        return [nodes[0], *labels, *unheaded]
    is_indexed = bool(header) and not header[0]
    node = nodes[0] if nodes and is_indexed and len(header) > 2 else 0
    others = list(range(node + 1, len(table.columns))) or list(range(1, node))
    titles = [at for at in others if _holds_titles(table, at, others)] if len(others) > 1 else []
    rest = [at for at in others if at not in titles]
    if not titles or not rest:
        return [node, *others]
    if is_indexed and node == 0:  # Either pandas' index or the titles may be the nodes.
        readings = [[0, rest[0]], [titles[0], rest[0]]]
    elif header and (labels or len(rest) == 1):
        return [node, *(labels or rest)]
    else:
        readings = [[node, at] for at in rest[:3]]
    choices: list[Part] = []
    for reading in readings:
        choices += [Setting("columns", ",".join(str(at + 1) for at in reading)), " or "]
    raise table.error(
        0,
        f"{table.column_name(titles[0])} differs in nearly every row, so it may hold no labels; "
        "choose the node and its label with ",
        *choices[:-1],
        ", or take all as labels with ",
        Setting("columns", f"{node + 1}-{len(table.columns)}"),
    )


def _holds_titles(table: Table, column: int, label_columns: list[int]) -> bool:
    """Return whether nearly every row has a value of its own, which no other column shares."""
    texts = table.columns[column][:SAMPLED_ROWS]
    if is_list(texts) or len(texts) < (3 if table.header else 4):
        return False
    if pc.count_distinct(texts).as_py() < 0.9 * len(texts):
        return False
    others = [table.columns[at][:SAMPLED_ROWS] for at in label_columns if at != column]
    others = [other.drop_null() for other in others if not is_list(other)]
    if not table.header and any(len(other) < len(texts) for other in others):
        return False  # Rows of different lengths are lists of labels.
    shared = sum(pc.sum(pc.is_in(texts, other), min_count=0).as_py() for other in others)
    return bool(table.header and table.holds_numbers(column)) or 10 * shared < len(texts)


def _read_label_table(path: str, form: TableFormat) -> Table:
    data = read_bytes(path)
    if stored := parquet_columns(path, data):
        return stored.as_table()
    text = as_lines(path, data, form.encoding)
    table = table_from_text(path, text, form, numeric=False)
    first, *others = table.row(0)
    if table.header is None and form.header is None and not first and all(others):
        # No node lacks a name, but pandas and R give their index no heading.
        return table_from_text(path, text, replace(form, header=True), numeric=False)
    return table


def _labels_in(table: Table, column: int) -> tuple[np.ndarray, Any]:
    """Return the row and the text of each label in a column, which in Parquet may hold lists."""
    texts, rows = table.columns[column], np.arange(len(table))
    if is_list(texts):
        rows = as_numpy(pc.list_parent_indices(texts))
        texts = as_text(table.path, table.column_name(column), pc.list_flatten(texts))
    return rows[as_numpy(texts.is_valid())], texts.drop_null()


def read_labels(path: str, form: TableFormat) -> Labels:
    """Read a node and one or more labels from each line. A node may have several lines."""
    table = _read_label_table(path, form)
    chosen = table.find_columns(form.chosen_columns)
    node_column, *label_columns = chosen or _label_columns(table)
    if not label_columns or is_list(table.columns[node_column]):
        raise table.error(
            0, f"expected a node and a label in {table.row_text(0)}; separate them with a tab"
        )
    table.required_column(label_columns[0])  # Every row needs at least one label.
    node_of_row, nodes = number_names([table.required_column(node_column)])
    rows, texts = zip(*(_labels_in(table, column) for column in label_columns), strict=True)
    if not sum(map(len, rows)):
        raise no_data_error(path)
    label_numbers, labels = number_names([concatenated(texts)])
    log.info(
        f"{path}: took {table.column_name(node_column)} as {len(nodes)} nodes, and "
        f"{table.column_names(label_columns)} as their {len(labels)} labels"
    )
    return Labels(nodes, labels, np.hstack([node_of_row[np.concatenate(rows)], label_numbers]))


def _rating_columns(table: Table) -> list[int]:
    """Return the columns of the two words and the rating.

    The header picks those that it names. Otherwise the words are in the first two columns, and the
    rating is in the next column of numbers.
    """
    columns = edge_columns(table.header or []) or [0, 1]
    numeric_columns = (
        at for at, text in enumerate(table.row(0)) if at > max(columns) and is_meant_as_number(text)
    )
    return [*columns, *islice(numeric_columns, 1)][:3]


def read_rated_pairs(path: str, form: TableFormat) -> list[tuple[str, str, float]]:
    """Read two words and a rating from each line."""
    table = read_table(path, form)
    columns = table.find_columns(form.chosen_columns) or _rating_columns(table)
    if len(columns) != 3:
        raise table.error(
            0,
            f"expected two words and a rating in {table.row_text(0)}; choose three with ",
            Setting("columns"),
        )
    log.info(f"{path}: the rating is {table.column_name(columns[2])}")
    words = (table.required_column(column).to_pylist() for column in columns[:2])
    return list(zip(*words, table.numbers(columns[2]).tolist(), strict=True))
