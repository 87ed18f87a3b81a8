"""Points to search: binary matrices, tables with or without row names, and vectors files."""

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
from embedgraph.files.tables.header import GIVE_HEADER, first_of_count, table_from_text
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
    path: str
    values: np.ndarray
    names: Names | None = None
    lines: range | np.ndarray | None = None

    def place(self, row: int) -> str:
        """Where the user will find a row."""
        if self.lines is not None:
            return f"{self.path}:{self.lines[row]}: the point"
        name = "" if self.names is None else f" ({shorten(self.names[row].as_py())})"
        return f"{self.path}: row {row}{name}"


def read_points(path: str, form: TableFormat) -> Points:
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
    """Tell a word2vec file of one dimension from two columns of numbers that begin with `N 1`."""
    count, dimension = vectors.values.shape
    if dimension > 1 or not all(map(is_number, vectors.names.to_pylist())):
        return False
    if form.header is None:
        raise EmbedgraphError(
            f"{vectors.path}:1: '{count} 1' may be a word2vec header or a point; ", *GIVE_HEADER
        )
    return not form.header


def binary_matrix(path: str, data: np.ndarray) -> np.ndarray | None:
    """A view of the matrix in a .npy, .fvecs or .fbin file, or their kin. None for any other."""
    if is_npy(data):
        return npy_matrix(path, data)
    kind = suffix(path)
    if kind not in VECS_TYPES | BIN_TYPES:
        return None
    dtype = np.dtype((VECS_TYPES | BIN_TYPES)[kind])
    first, second = np.frombuffer(data[:8].tobytes().ljust(8, b"\0"), "<u4").tolist()
    if kind in BIN_TYPES and len(data) == 8 + first * second * dtype.itemsize > 8:
        return data[8:].view(dtype).reshape(first, second)
    if kind in VECS_TYPES and first and len(data) % (4 + first * dtype.itemsize) == 0:
        rows = data.reshape(-1, 4 + first * dtype.itemsize)
        if (rows[:, :4] == rows[0, :4]).all():
            return rows[:, 4:].view(dtype)
    raise EmbedgraphError(
        f"{path}: its {len(data):,} bytes do not match the sizes that it states as a {kind} file; "
        f"write it again"
    )


def _points_in_table(table: Table, form: TableFormat) -> Points:
    if table.header is None and form.header is None:
        _refuse_numbered_header(table)
    columns = table.find_columns(form.chosen_columns)
    named = _name_column(table, columns, form.row_names)
    if table.header is not None and named is not None:
        _refuse_summary_row(table, named)
    if not columns:
        columns = coordinate_columns(table, named)
        _refuse_other_content(table, columns, first_is_coordinate=form.row_names is False)
    values = _with_long_integers(table, columns, matrix_in_table(table, columns))
    names = None if named is None else names_in(table, named)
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


def _with_long_integers(table: Table, columns: list[int], values: np.ndarray) -> np.ndarray:
    """The same columns as int64, if all are whole and float64 rounded some, as it does times."""
    if max(-values.min(), values.max()) >= EXACT_INTEGERS:
        with contextlib.suppress(pa.ArrowInvalid):
            return np.column_stack([as_numpy(table.columns[at].cast(pa.int64())) for at in columns])
    return values


def _name_column(table: Table, chosen: list[int], row_names: bool | None) -> int | None:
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


def _refuse_other_content(table: Table, columns: list[int], first_is_coordinate: bool) -> None:
    """Text is no coordinate, and a column of classes or ids is seldom meant as one."""
    headed = columns_headed(table.header, LABEL_WORDS | {"id", "target"})
    headed = [column for column in headed if column or not first_is_coordinate]
    for column in columns:
        first = table.columns[column][0].as_py()
        if first is None or is_number(first) or any(map(is_number, table.sample(column))):
            if column not in headed or has_fractions(table.columns[column]):
                continue
            problem = "may be no coordinate"
        else:
            problem = "holds text"
        others = [at + 1 for at in columns if at != column] or [column + 1]
        is_run = len(others) > 1 and others[-1] - others[0] == len(others) - 1
        example = f"{others[0]}-{others[-1]}" if is_run else ",".join(map(str, others[:8]))
        raise table.error(
            0,
            f"{table.column_name(column)} {problem}, as in {table.shown(0)}; choose the "
            "coordinates, as in ",
            Setting("columns", example),
        )


def _refuse_numbered_header(table: Table) -> None:
    """Columns may be headed 0, 1, 2, as by pandas, or by their years."""
    first = table.row(0)
    skipped = int(not is_number(first[0]))
    start, count = first_of_count(first[skipped:]), len(first) - skipped
    if start is None or count < 2 or len(table) < 2:
        return
    above_fractions = all(map(has_fractions, table.columns[skipped : skipped + 3]))
    if start in YEARS:
        is_doubtful = above_fractions or count > 2
    else:
        is_doubtful = above_fractions and start < 2 and (count > 3 or start == skipped == 0)
    if is_doubtful:
        raise table.error(0, f"{table.shown(0)} may be a header or a point; ", *GIVE_HEADER)


def _first_column_is_names(table: Table) -> bool:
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
    # A column of measurements with a slip in it is still a coordinate, and gets its error.
    if 2 * (len(numbers) - len(wholes)) > len(sample):
        return False
    if not table.holds_numbers(0):
        return 2 * len(numbers) <= len(sample) or is_distinct()
    if not is_distinct() or has_fractions(column):
        return False
    beside_fractions, values = any(map(has_fractions, table.columns[1:])), table.numbers(0)
    counts_rows = len(table) > 2 and values.min() in (0, 1) and np.ptp(values) == len(table) - 1
    if beside_fractions and table.header is None:
        return True
    if beside_fractions or counts_rows:
        raise table.error(
            0,
            f"the first column of {table.shown(0)} may be row names or a coordinate; give ",
            Setting("row_names", True),
            " or ",
            Setting("row_names", False),
        )
    return False
