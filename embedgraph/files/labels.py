"""Files that say what is true of nodes: their labels, and ratings of pairs."""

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
from embedgraph.files.tables.numerals import is_value
from embedgraph.files.tables.table import Table

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Labels:
    nodes: Names
    labels: Names
    memberships: np.ndarray  # (pairs, 2): a node's number and a label's.


def _label_columns(table: Table) -> list[int]:
    """The node's column and its labels': as the header names them, or else all in order."""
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
    """A node and one or more labels to a line. A node may have several lines."""
    table = read_table(path, form)
    first, *rest = table.find_columns(form.chosen_columns) or _label_columns(table)
    if not rest:
        raise table.error(
            0, f"expected a node and a label in {table.shown(0)}; separate them with a tab"
        )
    table.filled(rest[0])
    node_of_row, nodes = number_names([table.filled(first)])
    columns = [table.columns[column] for column in rest]
    owners = np.concatenate([node_of_row[as_numpy(column.is_valid())] for column in columns])
    texts = concatenated(column.drop_null() for column in columns)
    numbers, labels = number_names([texts])
    return Labels(nodes, labels, np.hstack([owners, numbers]))


def _rating_columns(table: Table) -> list[int]:
    """As the header names them, or else the first two and the next one of numbers."""
    columns = edge_columns(table.header or []) or [0, 1]
    rated = (at for at, text in enumerate(table.row(0)) if at > max(columns) and is_value(text))
    return [*columns, *islice(rated, 1)][:3]


def read_rated_pairs(path: str, form: TableFormat) -> list[tuple[str, str, float]]:
    """Two words and a rating to a line."""
    table = read_table(path, form)
    columns = table.find_columns(form.chosen_columns) or _rating_columns(table)
    if len(columns) != 3:
        raise table.error(
            0,
            f"expected two words and a rating in {table.shown(0)}; choose three with ",
            Setting("columns"),
        )
    log.info(f"{path}: the rating is {table.column_name(columns[2])}")
    words = (table.filled(column).to_pylist() for column in columns[:2])
    return list(zip(*words, table.numbers(columns[2]).tolist(), strict=True))
