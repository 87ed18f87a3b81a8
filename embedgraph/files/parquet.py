"""Reading Parquet files through Arrow, without importing pandas."""

import json
import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from embedgraph.compute.memory import require_memory
from embedgraph.errors import EmbedgraphError, shorten
from embedgraph.files.arrow import text_array
from embedgraph.files.reading import COPIES_WHILE_PARSING, is_parquet
from embedgraph.files.tables.layout import Layout, no_data_error
from embedgraph.files.tables.table import Table
from embedgraph.files.tables.typed import TypedTable, is_list, is_numeric

UNNAMED_INDEX = re.compile(r"__index_level_\d+__")


@dataclass(frozen=True)
class ParquetColumns:
    """The typed columns of a Parquet file. Those of pandas' index come first, as in a CSV file."""

    path: str
    header: list[str]  # An index without a name has an empty heading.
    columns: list[Any]
    index_count: int  # How many of the columns are pandas' index.

    def as_table(self, keep_numbers: bool = False) -> TypedTable:
        """Return a table in which lists keep their type, and other columns become text."""
        columns = [
            column
            if is_list(column) or (keep_numbers and is_numeric(column))
            else as_text(self.path, heading, column)
            for heading, column in zip(self.header, self.columns, strict=True)
        ]
        layout, lines = Layout(",", [], len(columns)), range(1, len(columns[0]) + 1)
        return TypedTable(self.path, layout, columns, lines, self.header, self.index_count)


def parquet_columns(path: str, data: bytes | np.ndarray) -> ParquetColumns | None:
    """Read the columns of a Parquet file. Return None if the data is in another format."""
    if not is_parquet(data):
        return None
    from pyarrow import parquet  # Late, since most runs need none of it.

    try:
        # Without threads, Arrow holds no Python object once the call has ended.
        file = parquet.ParquetFile(pa.BufferReader(pa.py_buffer(data)), pre_buffer=False)
        needed = COPIES_WHILE_PARSING * _unpacked_bytes(file.metadata)
        require_memory(needed, f"reading {path}", "use a smaller file")
        stored = file.read(use_threads=False)
        stored.validate(full=True)
        named = list(zip(stored.column_names, stored.columns, strict=True))
    except (pa.ArrowException, OSError, UnicodeError) as error:
        reason = shorten(str(error).strip())
        raise EmbedgraphError(f"{path}: damaged Parquet data ({reason}); write it again") from None
    if not stored.num_rows or not named:
        raise no_data_error(path)
    index = _pandas_index(stored)
    named = [*index, *(pair for pair in named if pair[0] not in dict(index))]
    header = ["" if UNNAMED_INDEX.fullmatch(name) else name for name, _ in named]
    return ParquetColumns(path, header, [_decoded(column) for _, column in named], len(index))


def _unpacked_bytes(metadata: Any) -> int:
    """Estimate the size of a file's columns in memory, where repeated values are written out.

    The columns' own sizes are not asked for, because Arrow aborts if their records are damaged.
    """
    groups = map(metadata.row_group, range(metadata.num_row_groups))
    return sum(max(part.total_byte_size, 8 * part.num_rows * part.num_columns) for part in groups)


def _pandas_index(stored: Any) -> list[tuple[str, Any]]:
    """Return the name and the column of each level of the index that pandas stored.

    pandas stores evenly spaced numbers as a range. That is written out only if it has a name.
    """
    try:
        index = []
        for level in json.loads(stored.schema.metadata[b"pandas"])["index_columns"]:
            if isinstance(level, str):
                index.append((level, stored.column(level)))
            elif level["name"] is not None:
                bounds = level["start"], level["stop"], level["step"]
                if len(range(*bounds)) == stored.num_rows:
                    index.append((str(level["name"]), pa.chunked_array([pa.arange(*bounds)])))
    except (LookupError, TypeError, ValueError, OverflowError):  # pandas did not write the file.
        return []
    return index


def _decoded(column: Any) -> Any:
    """Return a column with the values of its categories in place of their numbers."""
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    # Arrow has few functions for float16.
    return column.cast(pa.float32()) if column.type == pa.float16() else column


def as_text(path: str, heading: str, column: Any) -> Any:
    """Return a column as strings, with nulls where a value is missing, empty or not a number."""
    try:
        texts = column.cast(pa.string())
    except pa.ArrowException:  # Lists, records and bytes, which may well be left out later.
        try:
            fields = ["" if value is None else str(value) for value in column.to_pylist()]
        except (pa.ArrowException, ValueError, OverflowError):
            raise EmbedgraphError(
                f"{path}: column {shorten(heading)} cannot be read as text; save the table "
                "without it"
            ) from None
        texts = pa.chunked_array([text_array(fields).cast(pa.string())])
    missing = text_array(["", "nan"] if pa.types.is_floating(column.type) else [""])
    is_missing = pc.is_in(texts, missing)
    if pc.any(is_missing).as_py():
        return pc.if_else(is_missing, pa.nulls(1, pa.string())[0], texts)
    return texts


def parquet_table(path: str, data: bytes | np.ndarray) -> Table | None:
    """Read a Parquet file as a table of text. Return None if the data is in another format.

    The index that pandas stored is left out unless it has a name.
    """
    found = parquet_columns(path, data)
    if found is None:
        return None
    kept = [at for at, heading in enumerate(found.header) if heading or at >= found.index_count]
    if not kept:
        raise no_data_error(path)
    header = [found.header[at] for at in kept]
    columns = [as_text(path, found.header[at], found.columns[at]) for at in kept]
    return Table(path, Layout(",", [], len(kept)), columns, range(1, len(columns[0]) + 1), header)
