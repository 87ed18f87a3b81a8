"""Label files: a node and one or more labels to a line. A node may have several lines."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from embedgraph.files.arrow import Names, as_numpy
from embedgraph.files.formats import TableFormat
from embedgraph.files.numbering import number_names
from embedgraph.files.table import read_table


@dataclass(frozen=True)
class Labels:
    nodes: Names
    labels: Names
    memberships: np.ndarray  # (pairs, 2): a node's number and a label's.


def read_labels(path: str, form: TableFormat) -> Labels:
    table = read_table(path, form)
    first, *rest = [table.find_column(name) for name in form.chosen_columns] or range(
        len(table.columns)
    )
    if not rest:
        raise table.error(
            0, f"expected a node and a label in {table.shown(0)}; separate them with a tab"
        )
    table.filled(rest[0])
    node_of_row, nodes = number_names([table.filled(first)])
    columns = [table.columns[column] for column in rest]
    owners = np.concatenate([node_of_row[as_numpy(column.is_valid())] for column in columns])
    texts = pa.chunked_array([chunk for column in columns for chunk in column.drop_null().chunks])
    numbers, labels = number_names([texts])
    return Labels(nodes, labels, np.hstack([owners, numbers]))
