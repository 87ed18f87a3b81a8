"""Deciding which columns of a table are the coordinates.

A column is left out if its rows and its heading both say that it holds ids or classes. If only one
of them says so, the user is asked.
"""

import contextlib
import logging
import re

import numpy as np
import pyarrow as pa

from embedgraph.errors import EmbedgraphError, Message, Part, Setting
from embedgraph.files.arrow import Names, as_numpy
from embedgraph.files.formats import TableFormat
from embedgraph.files.point_columns import (
    are_distinct,
    counts_rows,
    is_class_heading,
    is_id_heading,
    out_of_series,
    unlike_measurements,
    whole_columns,
)
from embedgraph.files.row_names import (
    begins_with_row_numbers,
    choose_name_column,
    heading_of,
    holds_wholes,
    index_count_of,
    is_beside_fractions,
    is_distinct,
    names_in,
    refuse_summary_row,
)
from embedgraph.files.tables.numerals import (
    any_match,
    has_fractions,
    is_meant_as_number,
    is_number,
)
from embedgraph.files.tables.table import Table, column_ranges
from embedgraph.files.tables.typed import is_list, is_numeric
from embedgraph.files.vector_columns import holds_vectors, vectors_in
from embedgraph.limits import EXACT_INTEGERS

log = logging.getLogger(__name__)

BEGINS_AS_NUMBER = r"^[-+\x{2212}(<>~=$€£. ]*\pN"  # As a measurement such as `5 kg` does.


def named_coordinates(table: Table, form: TableFormat | None) -> tuple[Names | None, np.ndarray]:
    """Return the row names, or None if there are none, and the coordinates. Log the reading.

    A `form` of None stands for a file of vectors, whose rows have names and which has no settings.
    """
    chosen = table.find_columns(form.chosen_columns) if form else []
    name_column = choose_name_column(table, form, chosen)
    if form and table.header and name_column is not None and index_count_of(table) is None:
        refuse_summary_row(table, name_column)
    columns = chosen or _candidates(table, name_column, form)
    values = _matrix(table, columns)
    is_one_to_one = values.shape[1] == len(columns) and not holds_vectors(table, columns[0])
    if is_one_to_one and not chosen and (form or table.header):
        kept = _measurements(table, columns, values, form)
        if len(kept) < len(columns):
            columns, values = [columns[at] for at in kept], values.take(kept, axis=1)
    if is_one_to_one:
        values = _restore_large_integers(table, columns, values)
    names = None if name_column is None else names_in(table, name_column)
    if form or table.header:  # Vectors without a header can be read in only one way.
        _log_reading(table, name_column, columns, form)
    return names, values


def _log_reading(
    table: Table, name_column: int | None, columns: list[int], form: TableFormat | None
) -> None:
    parts: list[Part] = [f"{table.path}: took {table.column_names(columns)} as coordinates"]
    if name_column is not None:
        parts.append(f", and {table.column_name(name_column)} as row names")
    if form and form.row_names is None and name_column == 0 and table.holds_numbers(0):
        parts += [" (", Setting("row_names", False), " reads it as a coordinate)"]
    if left_out := sorted(set(range(len(table.columns))) - {name_column, *columns}):
        parts.append(f"; left out {table.column_names(left_out)}")
    log.info(Message(*parts))


def _candidates(table: Table, name_column: int | None, form: TableFormat | None) -> list[int]:
    """Return the column of vectors, or else those of numbers. Words need a header to be skipped."""
    skipped = 0  # The columns of an index, which stay if the user says that there are no names.
    if name_column is not None:
        skipped = index_count_of(table) or int(begins_with_row_numbers(table))
    columns = [at for at in range(skipped, len(table.columns)) if at != name_column]
    if not columns:
        raise table.error(
            0, f"expected numbers after the name in {table.row_text(0)}; separate them with spaces"
        )
    vectors = [at for at in columns if holds_vectors(table, at)]
    if len(vectors) > 1:
        remedy: list[Part] = ["keep only one"]
        if form:
            first, second = (Setting("columns", str(at + 1)) for at in vectors[:2])
            remedy = ["choose one, as in ", first, " or ", second]
        raise table.error(0, f"there are vectors in {table.column_names(vectors)}; ", *remedy)
    if vectors:
        _refuse_numbers_beside_vectors(table, columns, vectors[0], form)
        return vectors
    if table.header:
        columns = [at for at in columns if not _holds_words(table, at)] or columns
    texts = [at for at in columns if _holds_text(table, at)]
    if texts and (form or is_list(table.columns[texts[0]])):
        others = [at for at in columns if at not in texts]
        remedy = ["the coordinates must be numbers"]
        if form and others:
            remedy = ["choose the coordinates, as in ", Setting("columns", column_ranges(others))]
        problem = f"{table.column_name(texts[0])} holds text, as in {table.row_text(0)}; "
        raise table.error(0, problem, *remedy)
    return columns


def _refuse_numbers_beside_vectors(
    table: Table, columns: list[int], vector: int, form: TableFormat | None
) -> None:
    """Ask which are the coordinates if several columns of fractions stand beside the vectors."""
    numeric = filter(table.holds_numbers, columns)
    fractional = [at for at in numeric if has_fractions(table.columns[at])]
    if form and len(fractional) > 1:
        raise table.error(
            0,
            f"the coordinates may be the vectors in {table.column_name(vector)}, or "
            f"{table.column_names(fractional)}; give ",
            Setting("columns", str(vector + 1)),
            " or ",
            Setting("columns", column_ranges(fractional)),
        )


def _holds_text(table: Table, column: int) -> bool:
    """Return whether the first rows of a column have a field, but no number."""
    values = table.columns[column]
    if is_numeric(values) or is_list(values):
        return is_list(values)
    first = values[0].as_py()
    return not (first is None or is_number(first) or any(map(is_number, table.sample(column))))


def _holds_words(table: Table, column: int) -> bool:
    """Return whether a column under a header is plainly no coordinate, such as one of remarks."""
    values, heading = table.columns[column], heading_of(table, column) or ""
    if is_list(values):
        return True
    if heading and (is_id_heading(heading) or is_class_heading(heading)):
        has_gaps = values.null_count or not table.holds_numbers(column)
        numbers = filter(is_number, table.sample(column))
        if has_gaps and all(re.fullmatch(r"[-+]?\d+(\.0)?", text) for text in numbers):
            return True
    if is_numeric(values) or is_number(values[0].as_py() or ""):
        return False
    is_missing = all(map(is_meant_as_number, table.sample(column)))
    return not is_missing and not any_match(values, BEGINS_AS_NUMBER)


def _matrix(table: Table, columns: list[int]) -> np.ndarray:
    """Return the columns as a matrix, refusing a row with more fields than most."""
    is_vector = [holds_vectors(table, at) for at in columns]
    for at, flag in zip(columns, is_vector, strict=True):
        if is_list(table.columns[at]) and not flag:
            raise table.error(0, f"{table.column_name(at)} holds no numbers; choose another")
    if is_vector == [True]:
        return vectors_in(table, columns[0])
    if any(is_vector):
        return np.hstack([_matrix(table, [at]) for at in columns])
    if (row := table.first_overlong_row(columns[-1])) is not None:
        raise table.error(
            row,
            f"{table.row_text(row)} has more fields than most lines; mend it, and quote any name "
            f"that holds the separator",
        )
    return table.matrix(columns)


def _measurements(
    table: Table, columns: list[int], values: np.ndarray, form: TableFormat | None
) -> list[int]:
    """Return the places in `columns` of the coordinates, or ask if the evidence is split."""
    wholes = whole_columns(values)
    by_rows = unlike_measurements(values, wholes)
    by_heading = {
        at
        for at in wholes
        if (heading := heading_of(table, columns[at]))
        and (is_id_heading(heading) or is_class_heading(heading) or heading.lower().endswith("id"))
    }
    if columns[0] == 0 and form and form.row_names is False:
        by_rows.discard(0)
        by_heading.discard(0)
    elif columns[0] == 0 and len(columns) > 1 and holds_wholes(table, 0):
        # Ids so often come first that even a few rows count as evidence.
        is_like_ids = is_beside_fractions(table) or counts_rows(values[:, 0])
        if is_like_ids and is_distinct(table, 0):
            by_rows.add(0)
    kept = [at for at in range(len(columns)) if at not in by_rows & by_heading]
    odd = out_of_series([heading_of(table, at) or "" for at in columns], values)
    doubtful = sorted((by_rows ^ by_heading) | odd.intersection(kept))
    if not kept:  # Something must be the coordinates.
        kept = doubtful = list(range(len(columns)))
    if len(doubtful) == len(kept):
        doubtful = doubtful[:-1]
    if doubtful and form:
        raise _doubt(table, [columns[at] for at in kept], [columns[at] for at in doubtful], values)
    if doubtful:
        names = table.column_names([columns[at] for at in doubtful])
        log.warning(f"{table.path}: {names} may hold ids or classes; if so, save the file without")
    return kept


def _doubt(
    table: Table, columns: list[int], doubtful: list[int], values: np.ndarray
) -> EmbedgraphError:
    """Return the error that names the setting for each reading of some doubtful columns."""
    if doubtful == [0] and holds_wholes(table, 0) and are_distinct(values[:, 0]):
        return table.error(
            0,
            f"the first column of {table.row_text(0)} may be row names or a coordinate; give ",
            Setting("row_names", True),
            " or ",
            Setting("row_names", False),
        )
    return table.error(
        0,
        f"{table.column_names(doubtful)} may be no coordinate, but ids, classes or the like, as in "
        f"{table.row_text(0)}; give ",
        Setting("columns", column_ranges([at for at in columns if at not in doubtful])),
        " to leave that out, or ",
        Setting("columns", column_ranges(columns)),
        " to keep it",
    )


def _restore_large_integers(table: Table, columns: list[int], values: np.ndarray) -> np.ndarray:
    """Return the columns as int64 if all are whole numbers and float64 may have rounded some.

    That happens to timestamps, for example. Otherwise `values` is returned unchanged.
    """
    is_whole = (values[0] == np.floor(values[0])).all()
    if is_whole and max(-values.min(), values.max()) >= EXACT_INTEGERS:
        with contextlib.suppress(pa.ArrowInvalid):
            return np.column_stack([as_numpy(table.columns[at].cast(pa.int64())) for at in columns])
    return values
