"""Files of neighbour lists, their distances, and the graphs and partitions made from them."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from embedgraph.errors import EmbedgraphError, shorten
from embedgraph.files.arrow import Names, as_arrow, as_numpy, concatenated, first_true, text_array
from embedgraph.files.matrices import (
    BIN_TYPES,
    VECS_TYPES,
    binary_matrix,
    ground_truth_ids,
    map_matrix_bytes,
)
from embedgraph.files.output.edges import write_edges_by_source
from embedgraph.files.output.matrices import write_csr, write_npy, write_vecs
from embedgraph.files.output.streams import open_output
from embedgraph.files.output.vectors import (
    SPACE,
    exact_digits,
    joined,
    joined_rows,
    quoted,
    write_lines,
)
from embedgraph.files.reading import as_lines, suffix
from embedgraph.files.tables.csv_parser import parse_csv
from embedgraph.files.tables.layout import Layout
from embedgraph.files.tables.table import parse_rows
from embedgraph.files.vectors import numbered


def check_suffix(path: str | None, *allowed: str) -> None:
    """Refuse a path whose ending stands for a binary format other than the allowed ones."""
    if path and suffix(path) in {".npy", ".npz", ".parquet", *VECS_TYPES, *BIN_TYPES} - set(
        allowed
    ):
        raise EmbedgraphError(
            f"{path}: this output can be {' or '.join(allowed)}, or text; give it another ending"
        )


def write_matrix(path: str, values: np.ndarray, names: Names | None = None) -> None:
    """Write an int32 or float32 matrix in the format that the path's ending stands for.

    If `names` is given, the values are row numbers, and a text file holds their names instead.
    """
    with open_output(path) as stream:
        if suffix(path) == ".npy":
            write_npy(stream, values)
        elif suffix(path) in VECS_TYPES:
            write_vecs(stream, values, VECS_TYPES[suffix(path)])
        elif names is None:
            write_lines(
                stream, len(values), values.shape[1], lambda rows: exact_digits(values[rows])
            )
        else:
            quoted_names = quoted(names)
            write_lines(
                stream,
                len(values),
                values.shape[1],
                lambda rows: joined_rows(
                    quoted_names.take(as_arrow(values[rows])), values.shape[1]
                ),
            )


def write_partition(path: str, leaves: np.ndarray, names: Names | None) -> None:
    """Write the leaf of each point. In a text file it follows the point's name, if there is one."""
    if suffix(path) == ".npy" or names is None:
        write_matrix(path, leaves if suffix(path) == ".npy" else leaves[:, None])
        return
    with open_output(path) as stream:
        write_lines(
            stream,
            len(leaves),
            1,
            lambda rows: joined(quoted(names[rows]), SPACE, exact_digits(leaves[rows, None])),
        )


def write_sparse_graph(path: str, ids: np.ndarray, distances: np.ndarray, columns: int) -> None:
    """Write the neighbours as a CSR matrix, keeping their order and any distances of zero."""
    with open_output(path) as stream:
        write_csr(stream, ids, distances, columns)


def write_edge_list(path: str, ids: np.ndarray, sources: Names, targets: Names) -> None:
    """Write an edge from each source to every target that its row of `ids` lists."""
    with open_output(path) as stream:
        write_edges_by_source(stream, ids, sources, targets)


def _parse_plain_integers(data: np.ndarray) -> np.ndarray | None:
    """Parse rows of integers with single spaces between them, as `write_matrix` writes them.

    Returns None for any other text, which needs the slower reader of tables.
    """
    try:
        table = parse_csv(
            data,
            csv.ReadOptions(autogenerate_column_names=True),
            csv.ConvertOptions(default_column_type=pa.int32(), null_values=[]),
            delimiter=" ",
            quote_char=False,
        )
    except pa.ArrowException:
        return None
    return np.vstack([batch.to_tensor().to_numpy() for batch in table.to_batches()])


def read_neighbors(path: str, names: Names | None, count: int) -> np.ndarray:
    """Read neighbour lists in any format of `write_matrix`, as row numbers below `count`.

    The ground truth of big-ann-benchmarks is read too. A missing neighbour is -1.
    """
    data = map_matrix_bytes(path)
    ids = binary_matrix(path, data)
    if ids is not None or (ids := ground_truth_ids(data)) is not None:
        if ids.dtype.kind not in "iu" or ids.max() >= count:
            raise EmbedgraphError(
                f"{path}: does not hold row numbers under {count}; give the neighbours of these "
                f"points"
            )
        return np.maximum(ids.astype(np.int64), -1)
    if (
        names is None
        and (ids := _parse_plain_integers(data)) is not None
        and ids.min() >= -1
        and ids.max() < count
    ):
        return ids
    if names is not None and len(names.unique()) < len(names):
        raise EmbedgraphError(
            f"{path}: lists names, but several points have the same name; give the neighbours as "
            "row numbers in a .npy file"
        )
    table = parse_rows(path, as_lines(path, data.tobytes()), Layout(" ", [], 1))
    texts = concatenated(map(table.required_column, range(len(table.columns))))
    known = pa.concat_arrays([numbered(count) if names is None else names, text_array(["-1"])])
    found = pc.index_in(texts, known)
    if found.null_count:
        column, row = divmod(first_true(found.is_null()), len(table))
        raise table.error(
            row,
            f"{shorten(table.row(row)[column])} is not one of the points; give their own "
            "neighbours",
        )
    ids = np.ascontiguousarray(as_numpy(found).reshape(-1, len(table)).T)
    return np.where(ids == count, -1, ids)
