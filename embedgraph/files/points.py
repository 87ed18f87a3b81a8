"""Reading points to search, from binary matrices, tables and files of vectors."""

import contextlib
import logging
import re
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from embedgraph.errors import EmbedgraphError, Message, Setting, shorten
from embedgraph.files.arrow import Names, as_numpy
from embedgraph.files.formats import TableFormat
from embedgraph.files.reading import as_lines, map_bytes, require_room_to_parse, suffix
from embedgraph.files.tables.column_words import LABEL_WORDS, ROW_NAME_WORDS, columns_headed, stem
from embedgraph.files.tables.header import GIVE_HEADER, first_of_sequence, table_from_text
from embedgraph.files.tables.numerals import WHOLE, has_fractions, is_number
from embedgraph.files.tables.table import Table
from embedgraph.files.vectors import (
    Vectors,
    coordinate_columns,
    holds_measurements,
    is_npy,
    matrix_in_table,
    names_in,
    npy_matrix,
    npy_names,
    word2vec_vectors,
)
from embedgraph.limits import EXACT_INTEGERS

log = logging.getLogger(__name__)

VECS_TYPES = {".fvecs": "<f4", ".ivecs": "<i4", ".bvecs": "u1"}
BIN_TYPES = {".fbin": "<f4", ".ibin": "<i4", ".u8bin": "u1", ".i8bin": "i1", ".f16bin": "<f2"}
YEARS = range(1800, 2200)
SUMMARY_NAMES = frozenset({"total", "totals", "grand total", "sum", "average", "mean"})


@dataclass(frozen=True)
class Points:
    """The points in a file, with their names and line numbers if the file has them."""

    path: str
    values: np.ndarray
    names: Names | None = None
    lines: range | np.ndarray | None = None

    def place(self, row: int) -> str:
        """Describe where a row is in the file, as the start of an error message."""
        if self.lines is not None:
            return f"{self.path}:{self.lines[row]}: the point"
        name = "" if self.names is None else f" ({shorten(self.names[row].as_py())})"
        return f"{self.path}: row {row}{name}"


def read_points(path: str, form: TableFormat) -> Points:
    """Read a binary matrix, a word2vec file, or a table with or without row names."""
    data = map_bytes(path)
    if (values := binary_matrix(path, data)) is not None:
        points = Points(path, values, npy_names(path, len(values)) if is_npy(data) else None)
    else:
        require_room_to_parse(path, len(data))
        vectors = word2vec_vectors(path, text := data.tobytes())
        if vectors is None or _first_line_is_a_point(vectors, form):
            table = table_from_text(path, as_lines(path, text, form.encoding), form, numeric=True)
            del text
            return _points_in_table(table, form)
        points = Points(path, vectors.values, vectors.names)
    if form.columns is not None or form.row_names is not None:
        raise EmbedgraphError(
            f"{path}: is no table, so ",
            Setting("columns"),
            " and ",
            Setting("row_names"),
            " do not apply; leave them out",
        )
    return points


def _first_line_is_a_point(vectors: Vectors, form: TableFormat) -> bool:
    """Return whether what looks like a word2vec header, `N 1`, is a point with two coordinates.

    If all the names are numbers too, only the user can tell, so the `header` setting is required.
    """
    count, dimension = vectors.values.shape
    if dimension > 1 or not all(map(is_number, vectors.names.to_pylist())):
        return False
    if form.header is None:
        raise EmbedgraphError(
            f"{vectors.path}:1: '{count} 1' may be a word2vec header or a point; ", *GIVE_HEADER
        )
    return not form.header


def binary_matrix(path: str, data: np.ndarray) -> np.ndarray | None:
    """Return a view of the matrix in a binary file, or None if the file is in no such format.

    A .npy file is known by its first bytes, and those like .fvecs and .fbin by the path's ending.
    """
    if is_npy(data):
        return npy_matrix(path, data)
    ending = suffix(path)
    if ending not in VECS_TYPES | BIN_TYPES:
        return None
    dtype = np.dtype((VECS_TYPES | BIN_TYPES)[ending])
    # A .fbin file begins with its shape, and each row of a .fvecs file with its length.
    first, second = np.frombuffer(data[:8].tobytes().ljust(8, b"\0"), "<u4").tolist()
    if ending in BIN_TYPES and len(data) == 8 + first * second * dtype.itemsize > 8:
        return data[8:].view(dtype).reshape(first, second)
    if ending in VECS_TYPES and first and len(data) % (4 + first * dtype.itemsize) == 0:
        rows = data.reshape(-1, 4 + first * dtype.itemsize)
        if (rows[:, :4] == rows[0, :4]).all():
            return rows[:, 4:].view(dtype)
    raise EmbedgraphError(
        f"{path}: its {len(data):,} bytes do not match the sizes that it states as a {ending} "
        "file; write it again"
    )


def _points_in_table(table: Table, form: TableFormat) -> Points:
    if table.header is None and form.header is None:
        _refuse_numbered_header(table)
    columns = table.find_columns(form.chosen_columns)
    name_column = _name_column(table, columns, form.row_names)
    if table.header is not None and name_column is not None:
        _refuse_summary_row(table, name_column)
    if not columns:
        columns = coordinate_columns(table, name_column)
        _refuse_non_coordinates(table, columns, first_is_coordinate=form.row_names is False)
    values = _restore_large_integers(table, columns, matrix_in_table(table, columns))
    names = None if name_column is None else names_in(table, name_column)
    return Points(table.path, values, names, table.lines)


def _refuse_summary_row(table: Table, name_column: int) -> None:
    """Refuse a last row that is named like the totals or means at the foot of a spreadsheet."""
    name = table.row(-1)[name_column]
    if name.lower() in SUMMARY_NAMES:
        raise table.error(
            -1,
            f"the last row is named {name!r}, so it may sum up the rows above; delete that row, "
            "or rename it if it is a point",
        )


def _restore_large_integers(table: Table, columns: list[int], values: np.ndarray) -> np.ndarray:
    """Return the columns as int64 if all are whole numbers and float64 may have rounded some.

    That happens to timestamps, for example. Otherwise `values` is returned unchanged.
    """
    if max(-values.min(), values.max()) >= EXACT_INTEGERS:
        with contextlib.suppress(pa.ArrowInvalid):
            return np.column_stack([as_numpy(table.columns[at].cast(pa.int64())) for at in columns])
    return values


def _name_column(table: Table, chosen: list[int], row_names: bool | None) -> int | None:
    """Return the column that holds the row names, or None if the rows have no names."""
    if row_names is not None:
        return 0 if row_names else None
    if 0 not in chosen and _first_column_is_names(table):
        log.info(
            Message(
                f"{table.path}: took the first column as row names (",
                Setting("row_names", False),
                " reads it as a coordinate)",
            )
        )
        return 0
    for column in columns_headed(table.header, ROW_NAME_WORDS - {"", "row"}):
        if column and column not in chosen and not holds_measurements(table, column):
            log.info(f"{table.path}: took {table.column_name(column)} as row names")
            return column
    return None


def _refuse_non_coordinates(table: Table, columns: list[int], first_is_coordinate: bool) -> None:
    """Refuse a column of text, and a column of whole numbers headed as classes or ids.

    Such whole numbers are seldom meant as a coordinate.
    """
    label_columns = columns_headed(table.header, LABEL_WORDS | {"id", "target"})
    label_columns = [column for column in label_columns if column or not first_is_coordinate]
    for column in columns:
        first = table.columns[column][0].as_py()
        if first is None or is_number(first) or any(map(is_number, table.sample(column))):
            if column not in label_columns or has_fractions(table.columns[column]):
                continue
            problem = "may be no coordinate"
        else:
            problem = "holds text"
        others = [at + 1 for at in columns if at != column] or [column + 1]
        is_range = len(others) > 1 and others[-1] - others[0] == len(others) - 1
        example = f"{others[0]}-{others[-1]}" if is_range else ",".join(map(str, others[:8]))
        raise table.error(
            0,
            f"{table.column_name(column)} {problem}, as in {table.row_text(0)}; choose the "
            "coordinates, as in ",
            Setting("columns", example),
        )


def _refuse_numbered_header(table: Table) -> None:
    """Refuse a first row that may be a header of numbers: pandas' 0, 1, 2, or successive years."""
    first = table.row(0)
    skipped = int(not is_number(first[0]))
    start = first_of_sequence(first[skipped:])
    count = len(first) - skipped
    if start is None or count < 2 or len(table) < 2:
        return
    above_fractions = all(map(has_fractions, table.columns[skipped : skipped + 3]))
    if start in YEARS:
        is_doubtful = above_fractions or count > 2
    else:
        is_doubtful = above_fractions and start < 2 and (count > 3 or start == skipped == 0)
    if is_doubtful:
        raise table.error(0, f"{table.row_text(0)} may be a header or a point; ", *GIVE_HEADER)


def _first_column_is_names(table: Table) -> bool:
    """Return whether the first column holds row names, or refuse it if that is unclear."""
    column = table.columns[0]
    if len(table.columns) == 1:
        return False
    if table.header is not None and stem(table.header[0]) in ROW_NAME_WORDS:
        return True

    def is_distinct() -> bool:
        return pc.count_distinct(column).as_py() == len(table)

    sample = table.sample(0)
    numbers = [text for text in sample if is_number(text)]
    wholes = [text for text in numbers if re.match(WHOLE, text)]
    # A column of measurements with a typo in it is still a coordinate, so the typo is reported.
    if 2 * (len(numbers) - len(wholes)) > len(sample):
        return False
    if not table.holds_numbers(0):
        return 2 * len(numbers) <= len(sample) or is_distinct()
    if not is_distinct() or has_fractions(column):
        return False
    beside_fractions = any(map(has_fractions, table.columns[1:]))
    values = table.numbers(0)
    counts_rows = len(table) > 2 and values.min() in (0, 1) and np.ptp(values) == len(table) - 1
    if beside_fractions and table.header is None:
        return True
    if beside_fractions or counts_rows:
        raise table.error(
            0,
            f"the first column of {table.row_text(0)} may be row names or a coordinate; give ",
            Setting("row_names", True),
            " or ",
            Setting("row_names", False),
        )
    return False
