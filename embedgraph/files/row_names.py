"""Deciding which column of a table of points or vectors holds the row names."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from embedgraph.errors import Setting, shorten
from embedgraph.files.arrow import Names, as_numpy, first_broken_line
from embedgraph.files.formats import TableFormat
from embedgraph.files.point_columns import (
    counts_rows,
    is_id_heading,
    is_index_heading,
    is_name_heading,
)
from embedgraph.files.tables.numerals import (
    MISSING,
    WHOLE,
    has_fractions,
    is_number,
)
from embedgraph.files.tables.table import Table
from embedgraph.files.tables.typed import TypedTable, is_list
from embedgraph.files.vector_columns import holds_vectors

SUMMARY_NAMES = frozenset({"total", "totals", "grand total", "sum", "average", "mean"})


def heading_of(table: Table, column: int) -> str | None:
    return table.header[column] if table.header else None


def index_count_of(table: Table) -> int | None:
    """Return how many of the first columns are a stored index, or None for a table of text."""
    return table.index_count if isinstance(table, TypedTable) else None


def is_distinct(table: Table, column: int) -> bool:
    return bool(pc.count_distinct(table.columns[column]).as_py() == len(table))


def holds_wholes(table: Table, column: int) -> bool:
    return table.holds_numbers(column) and not has_fractions(table.columns[column])


def _could_be_names(table: Table, column: int) -> bool:
    """Return whether a column holds text or whole numbers, and not vectors or fractions."""
    if is_list(table.columns[column]) or holds_vectors(table, column):
        return False
    return not table.holds_numbers(column) or holds_wholes(table, column)


def begins_with_row_numbers(table: Table) -> bool:
    """Return whether the first column is the index that pandas or R writes, of whole numbers."""
    heading = heading_of(table, 0)
    return heading is not None and is_index_heading(heading) and holds_wholes(table, 0)


def choose_name_column(table: Table, form: TableFormat | None, chosen: list[int]) -> int | None:
    """Return the column that holds the row names, or None if the rows have no names."""
    if form and form.row_names is not None:
        return 0 if form.row_names else None
    headed = [
        at
        for at, heading in enumerate(table.header or [])
        if at and heading and at not in chosen and is_id_heading(heading)
        if heading.lower() != "row" and _could_be_names(table, at)
    ]
    named = [
        at
        for at in headed
        if is_name_heading(heading := heading_of(table, at) or "")
        # A table of word counts may well have a column for the word "name".
        if "id" in heading.lower() or not table.holds_numbers(at) or is_distinct(table, at)
    ]
    if begins_with_row_numbers(table):  # They give way to real names.
        for at in named + headed:
            if not is_index_heading(heading_of(table, at) or "") and is_distinct(table, at):
                return at
    if form is None:
        is_text_file = index_count_of(table) is None and not holds_vectors(table, 0)
        if _could_be_names(table, 0) or index_count_of(table):
            return 0
        return named[0] if named else 0 if is_text_file else None
    if 0 not in chosen and _first_column_is_names(table, is_left_over=bool(chosen)):
        return 0
    return named[0] if named else None


def _first_column_is_names(table: Table, is_left_over: bool) -> bool:
    """Return whether the first column holds row names. `is_left_over` if it is no coordinate."""
    if len(table.columns) == 1 or is_list(table.columns[0]) or holds_vectors(table, 0):
        return False
    heading = heading_of(table, 0)
    if index_count_of(table) or (heading is not None and is_name_heading(heading)):
        return True
    sample = table.sample(0)
    numbers = [text for text in sample if is_number(text)]
    # A column of measurements with a typo in it is still a coordinate, so the typo is reported.
    if 2 * sum(not re.match(WHOLE, text) for text in numbers) > len(sample):
        return False
    if not table.holds_numbers(0):
        if 2 * len(numbers) <= len(sample):
            return True
        if not is_left_over and is_distinct(table, 0):
            _refuse_missing_number(table)
        return is_distinct(table, 0)
    if not holds_wholes(table, 0) or not is_distinct(table, 0):
        return False
    if (heading is not None and is_id_heading(heading)) or _is_below_short_header(table):
        return True
    if any(holds_vectors(table, at) for at in range(1, len(table.columns))):
        return True
    if is_beside_fractions(table):
        return heading is None or is_left_over
    return is_left_over and counts_rows(table.numbers(0))


def _is_below_short_header(table: Table) -> bool:
    """Return whether a header lacks one heading, as R's write.table does above row names."""
    if table.header:
        return all(table.header[:-1]) and not table.header[-1] and not table.columns[-1].null_count
    line = "".join(table.layout.preamble[-1:])  # Such a header may have been taken for a title.
    return line.startswith('"') and line.count('"') == 2 * (len(table.columns) - 1)


def is_beside_fractions(table: Table) -> bool:
    """Return whether any column after the first holds more than whole numbers."""
    return any(not is_list(column) and has_fractions(column) for column in table.columns[1:])


def _refuse_missing_number(table: Table) -> None:
    """Refuse a first column that holds only numbers, but for marks such as `n/a`."""
    is_whole = pc.match_substring_regex(table.columns[0], WHOLE)
    rows = np.flatnonzero(~as_numpy(is_whole))
    fields = (table.columns[0][int(row)].as_py() for row in rows)
    if all(MISSING.fullmatch(field) for field in fields):
        raise table.error(
            int(rows[0]),
            f"{table.column_name(0)} is {shorten(table.row(int(rows[0]))[0])} here, among whole "
            "numbers; write a number there, or if the column holds row names, give ",
            Setting("row_names", True),
        )


def refuse_summary_row(table: Table, name_column: int) -> None:
    """Refuse a last row that is named like the totals or means at the foot of a spreadsheet."""
    name = table.row(-1)[name_column]
    if name.lower() in SUMMARY_NAMES:
        raise table.error(
            -1,
            f"the last row is named {name!r}, so it may sum up the rows above; delete that row, "
            "or rename it if it is a point",
        )


def names_in(table: Table, column: int) -> Names:
    if is_list(table.columns[column]):
        raise table.error(0, f"{table.column_name(column)} holds lists; give the rows names")
    names = table.required_column(column).cast(pa.large_string())
    # Parquet can hold a line break in a name, but our outputs cannot.
    if index_count_of(table) is not None and (row := first_broken_line(names)) is not None:
        name = shorten(names[row].as_py())
        raise table.error(row, f"a name must be one line of text, unlike {name}; rename it")
    return names.combine_chunks()
