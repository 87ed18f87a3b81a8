"""Reading points to search, from binary matrices, tables and files of vectors."""

from dataclasses import dataclass

import numpy as np

from embedgraph.errors import EmbedgraphError, Setting, shorten
from embedgraph.files.arrow import Names
from embedgraph.files.coordinates import named_coordinates
from embedgraph.files.formats import TableFormat
from embedgraph.files.matrices import binary_matrix, is_npy, map_matrix_bytes, saved_matrix
from embedgraph.files.parquet import parquet_columns
from embedgraph.files.point_tables import table_of_points
from embedgraph.files.reading import as_lines, require_room_to_parse
from embedgraph.files.tables.header import GIVE_HEADER
from embedgraph.files.tables.numerals import is_number
from embedgraph.files.tables.table import Table
from embedgraph.files.vectors import Vectors, npy_names, word2vec_vectors


@dataclass(frozen=True)
class Points:
    """The points in a file, with their names and line numbers if the file has them."""

    path: str
    values: np.ndarray
    names: Names | None = None
    lines: range | np.ndarray | None = None

    @property
    def count(self) -> int:
        return self.values.shape[0]

    def place(self, row: int) -> str:
        """Describe where a row is in the file, as the start of an error message."""
        if self.lines is not None:
            return f"{self.path}:{self.lines[row]}: the point"
        name = "" if self.names is None else f" ({shorten(self.names[row].as_py())})"
        return f"{self.path}: row {row}{name}"


def read_points(path: str, form: TableFormat, keeps_sparse: bool = False) -> Points:
    """Read a binary or sparse matrix, a word2vec file, or a table with or without row names.

    If `keeps_sparse`, the values may be one of SciPy's sparse matrices.
    """
    data = map_matrix_bytes(path)
    if (values := binary_matrix(path, data)) is not None:
        names = npy_names(path, len(values)) if is_npy(data) else None
        return _without_table_settings(Points(path, values, names), form)
    require_room_to_parse(path, len(data))
    if stored := parquet_columns(path, data):
        return _points_in_table(stored.as_table(keep_numbers=True), form)
    text = data.tobytes()
    del data
    if (values := saved_matrix(path, text, keeps_sparse)) is not None:
        return _without_table_settings(Points(path, values), form)
    vectors = word2vec_vectors(path, text)
    if vectors is not None and not _is_table_of_pairs(vectors, form):
        return _without_table_settings(Points(path, vectors.values, vectors.names), form)
    table = table_of_points(path, as_lines(path, text, form.encoding), form)
    del text
    return _points_in_table(table, form)


def _points_in_table(table: Table, form: TableFormat) -> Points:
    names, values = named_coordinates(table, form)
    return Points(table.path, values, names, table.lines)


def _without_table_settings(points: Points, form: TableFormat) -> Points:
    """Return points that came from no table, after refusing the settings that choose columns."""
    if form.columns is not None or form.row_names is not None:
        raise EmbedgraphError(
            f"{points.path}: is no table, so ",
            Setting("columns"),
            " and ",
            Setting("row_names"),
            " do not apply; leave them out",
        )
    return points


def _is_table_of_pairs(vectors: Vectors, form: TableFormat) -> bool:
    """Return whether what looks like a word2vec file of dimension 1 has two coordinates a row.

    If all the names are numbers too, only the user can tell, so a setting is required.
    """
    count, dimension = vectors.values.shape
    if dimension > 1 or not all(map(is_number, vectors.names.to_pylist())):
        return False
    if form.row_names is False:
        return True
    if form.header is None:
        raise EmbedgraphError(
            f"{vectors.path}:1: '{count} 1' may be a word2vec header or a point; ", *GIVE_HEADER
        )
    return not form.header
