"""Points to search: binary matrices, tables with or without row names, and vectors files."""

import logging
import re
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from embedgraph.errors import EmbedgraphError
from embedgraph.files.arrow import Names
from embedgraph.files.column_words import stem
from embedgraph.files.formats import TableFormat
from embedgraph.files.layout import SAMPLE_LINES, is_number
from embedgraph.files.reading import as_lines, map_bytes, suffix
from embedgraph.files.table import Table, shorten, table_from_text
from embedgraph.files.vectors import (
    NPY_MAGIC,
    matrix_in_table,
    npy_matrix,
    npy_names,
    self_described_vectors,
)

log = logging.getLogger(__name__)

VECS_TYPES = {".fvecs": "<f4", ".ivecs": "<i4", ".bvecs": "u1"}
BIN_TYPES = {".fbin": "<f4", ".ibin": "<i4", ".u8bin": "u1", ".i8bin": "i1", ".f16bin": "<f2"}
NAME_WORDS = frozenset({"", "id", "name", "index", "node", "word", "row", "unnamed0"})
WHOLE = r"^[-+]?\d+$"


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
        points = Points(path, values, npy_names(path, len(values)) if _is_npy(data) else None)
    elif vectors := self_described_vectors(path, text := data.tobytes()):
        points = Points(path, vectors.values, vectors.names)
    else:
        return _points_in_table(
            table_from_text(path, as_lines(path, text, form.encoding), form, True), form
        )
    if form.columns is not None or form.row_names is not None:
        raise EmbedgraphError(
            f"{path}: is no table, so -columns and -row-names do not apply; leave them out"
        )
    return points


def _is_npy(data: np.ndarray) -> bool:
    return data[: len(NPY_MAGIC)].tobytes() == NPY_MAGIC


def binary_matrix(path: str, data: np.ndarray) -> np.ndarray | None:
    """A view of the matrix in a .npy, .fvecs or .fbin file, or their kin. None for any other."""
    if _is_npy(data):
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
        table = _without_numbered_header(table)
    chosen = [table.find_column(name) for name in form.chosen_columns]
    has_names = form.row_names
    if has_names is None:
        has_names = 0 not in chosen and _first_column_is_names(table)
        if has_names:
            log.info(
                f"{table.path}: took the first column as row names (-row-names 0 reads it as a "
                f"coordinate)"
            )
    columns = chosen or list(range(has_names, len(table.columns)))
    for column in [] if chosen else columns:
        if not any(
            map(is_number, table.columns[column][:SAMPLE_LINES].drop_null().to_pylist() or ["0"])
        ):
            raise table.error(
                0,
                f"{table.column_name(column)} holds text, as in {table.shown(0)}; choose the "
                f"coordinates with -columns",
            )
    names = table.filled(0).cast(pa.large_string()).combine_chunks() if has_names else None
    return Points(table.path, matrix_in_table(table, columns), names, table.lines)


def _has_fractions(table: Table, columns: slice) -> bool:
    return not all(
        pc.all(pc.match_substring_regex(column, WHOLE)).as_py() for column in table.columns[columns]
    )


def _without_numbered_header(table: Table) -> Table:
    """pandas heads the columns of a bare matrix with 0, 1, 2, and its index with nothing."""
    first = table.row(0)
    numbers = first[not first[0] :]
    if len(table) < 2 or numbers != [str(number) for number in range(len(numbers))]:
        return table
    if not first[0]:
        log.info(f"{table.path}: took line {table.lines[0]} as a header: {table.shown(0)}")
        return replace(table.without_first_row(), header=first)
    if len(first) > 1 and all(
        _has_fractions(table, slice(at, at + 1)) for at in range(min(len(first), 3))
    ):
        raise table.error(0, f"{table.shown(0)} may be a header or a point; give -header 1 or 0")
    return table


def _first_column_is_names(table: Table) -> bool:
    column = table.columns[0]
    if len(table.columns) == 1:
        return False
    if table.header is not None and stem(table.header[0]) in NAME_WORDS:
        return True
    is_distinct = pc.count_distinct(column).as_py() == len(table)
    if not table.holds_numbers(0):
        sample = column[:SAMPLE_LINES].drop_null().to_pylist()
        numbers = [text for text in sample if is_number(text)]
        wholes = [text for text in numbers if re.match(WHOLE, text)]
        # A column of measurements with a slip in it is still a coordinate, and gets its error.
        return 2 * (len(numbers) - len(wholes) * is_distinct) <= len(sample)
    if not is_distinct or _has_fractions(table, slice(1)):
        return False
    beside_fractions, values = _has_fractions(table, slice(1, None)), table.numbers(0)
    counts_rows = len(table) > 2 and values.min() in (0, 1) and np.ptp(values) == len(table) - 1
    if beside_fractions and table.header is None:
        return True
    if beside_fractions or counts_rows:
        raise table.error(
            0,
            f"the first column of {table.shown(0)} may be row names or a coordinate; give "
            f"-row-names 1 or 0",
        )
    return False
