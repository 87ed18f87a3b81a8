"""Reading ground truth: the labels of nodes, and ratings of pairs of words."""

import logging
from dataclasses import dataclass
from itertools import islice

import numpy as np

from embedgraph.errors import Setting
from embedgraph.files.arrow import Names, as_numpy, concatenated
from embedgraph.files.formats import TableFormat
from embedgraph.files.numbering import number_names
from embedgraph.files.tables.column_words import (
    LABEL_WORDS,
    NODE_WORDS,
    columns_headed,
    edge_columns,
)
from embedgraph.files.tables.header import read_table
from embedgraph.files.tables.numerals import is_meant_as_number
from embedgraph.files.tables.table import Table

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Labels:
    """The distinct nodes and labels in a file, and which node has which label."""

    nodes: Names
    labels: Names
    memberships: np.ndarray  # (pairs, 2): a node's number and a label's.


def _label_columns(table: Table) -> list[int]:
    """Return the node's column and then the labels' columns.

    If the header names both, it picks them. Otherwise all the columns are taken in order.
    """
    nodes, labels = (columns_headed(table.header, words) for words in (NODE_WORDS, LABEL_WORDS))
    if not (table.header and nodes and labels):
        return list(range(len(table.columns)))
    columns = [nodes[0], *labels, *(at for at, heading in enumerate(table.header) if not heading)]
    if columns != list(range(len(table.columns))):
        log.info(
            f"{table.path}: the node is {table.column_name(nodes[0])}, and its label "
            f"{table.column_name(labels[0])}"
        )
    return columns


def read_labels(path: str, form: TableFormat) -> Labels:
    """Read a node and one or more labels from each line. A node may have several lines."""
    table = read_table(path, form)
    chosen = table.find_columns(form.chosen_columns)
    node_column, *label_columns = chosen or _label_columns(table)
    if not label_columns:
        raise table.error(
            0, f"expected a node and a label in {table.row_text(0)}; separate them with a tab"
        )
    table.required_column(label_columns[0])  # Every row needs at least one label.
    node_of_row, nodes = number_names([table.required_column(node_column)])
    columns = [table.columns[column] for column in label_columns]
    node_numbers = np.concatenate([node_of_row[as_numpy(column.is_valid())] for column in columns])
    texts = concatenated(column.drop_null() for column in columns)
    label_numbers, labels = number_names([texts])
    return Labels(nodes, labels, np.hstack([node_numbers, label_numbers]))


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
