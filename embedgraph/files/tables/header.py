"""Reading a table, and deciding whether its first row is a header."""

import logging
from dataclasses import replace
from functools import reduce
from typing import Any

import pyarrow.compute as pc

from embedgraph.errors import Message, Setting, shorten
from embedgraph.files.arrow import text_array
from embedgraph.files.formats import TableFormat
from embedgraph.files.reading import as_lines, read_bytes
from embedgraph.files.tables.column_words import ROW_NAME_WORDS, are_column_words, stem
from embedgraph.files.tables.layout import COMMENT_MARKS, SAMPLE_LINES, find_layout
from embedgraph.files.tables.numerals import are_headings, is_meant_as_number, is_number
from embedgraph.files.tables.table import Table, parse_rows

log = logging.getLogger(__name__)

MOST_NAME_COLUMNS = 8  # Later columns are not searched for the words of a header.
MOST_HEADINGS_PER_NAME = 5  # In a wide header, one word in so many may be a name by chance.
GIVE_HEADER = ("give ", Setting("header", True), " or ", Setting("header", False))


def read_table(path: str, form: TableFormat) -> Table:
    """Read a file as a table whose rows need not end in numbers."""
    text = as_lines(path, read_bytes(path), form.encoding)
    return table_from_text(path, text, form, numeric=False)


def table_from_text(path: str, text: bytes, form: TableFormat | None, numeric: bool) -> Table:
    """Parse clean UTF-8 lines into a table, and separate any header from its rows.

    `numeric` says that the rows end in numbers. A `form` of None means that the user has no
    settings for this file, so no message suggests one.
    """
    layout = find_layout(path, text, form.separator_character if form else None, numeric)
    rows = parse_rows(path, text, layout)
    report_titles(rows)
    table = take_header(rows, form, numeric)
    if table.lines[0] > rows.lines[0]:
        hint = (" (", Setting("header", False), " reads it as data)") * bool(
            form and form.header is None
        )
        log.info(
            Message(f"{path}: took line {rows.lines[0]} as a header: {rows.row_text(0)}", *hint)
        )
    return table


def report_titles(table: Table) -> None:
    for number, line in enumerate(table.layout.preamble, 1):
        if line.strip('\t;, "') and not line.lstrip().startswith(COMMENT_MARKS):
            log.info(f"{table.path}: skipped line {number} as a title: {shorten(line)}")


def first_of_sequence(fields: list[str]) -> int | None:
    """Return the first number if the fields count up by one, as in 2019, 2020, or else None."""
    if not (fields and fields[0].isascii() and fields[0].isdigit() and len(fields[0]) < 10):
        return None
    first = int(fields[0])
    return first if fields == [str(first + step) for step in range(len(fields))] else None


def looks_like_header(table: Table, numeric: bool = False) -> bool:
    """Return whether the first row looks like a header. If `numeric`, the rows end in numbers."""
    headings = table.row(0)
    body = table.without_first_row()
    if are_column_words(headings):
        return True
    if not len(body):
        return False
    # pandas gives unnamed columns the headings 0, 1, 2, and gives its index an empty heading.
    if first_of_sequence(headings[1:]) is not None and (
        stem(headings[0]) in ROW_NAME_WORDS if numeric else not headings[0]
    ):
        return len(headings) > 2 or not headings[0]
    if not headings[0] and all(headings[1:]) and body.holds_numbers(0) and not numeric:
        return True
    if not numeric and len(headings) > 1 and len(body) > 2 and first_of_sequence(headings) == 0:
        return not any(map(is_number, body.sample(0) + body.sample(1)))

    def holds_numbers(column: int) -> bool:
        is_clean = body.holds_numbers(column, slice(SAMPLE_LINES))
        return is_clean or (numeric and all(map(is_meant_as_number, body.sample(column))))

    return are_headings([text for at, text in enumerate(headings) if text and holds_numbers(at)])


def take_header(table: Table, form: TableFormat | None, numeric: bool) -> Table:
    """Return the table with its header, if it has one, moved from the rows to `Table.header`.

    The header is either the first row or a comment just above it. A `form` of None means that the
    user has no settings for this file, so no message suggests one.
    """
    has_settings = form is not None
    form = form or TableFormat()
    comment_headings = table.layout.headings
    width = len(table.columns)
    comment_stems = list(map(stem, comment_headings or []))
    is_repeated = comment_stems and comment_stems == list(map(stem, table.row(0)))
    if comment_headings and not is_repeated and form.header is not False:
        return replace(table, header=(comment_headings + [""] * width)[:width])
    by_name = not all(name.isdigit() for name in form.chosen_columns)
    is_declared = by_name if form.header is None else form.header
    if not is_declared and (form.header is False or not looks_like_header(table, numeric)):
        return table
    headings = table.row(0)
    body = table.without_first_row()
    words = text_array([heading for heading in headings if heading and not is_number(heading)])
    word_uses = [pc.is_in(column, words) for column in body.columns[:MOST_NAME_COLUMNS]]
    if any(pc.any(mask).as_py() for mask in word_uses):
        # Concatenated exports repeat the whole header. If its words occur in any other row, they
        # are names, and the first row is data.
        repeats = reduce(pc.and_, map(_equals, body.columns, headings))
        columns = zip(body.columns, word_uses, strict=False)
        uses = (column.filter(pc.and_not(mask, repeats)) for column, mask in columns)
        used = {word for found in uses for word in found.unique().to_pylist()}
        if not is_declared and len(used) > len(words) // MOST_HEADINGS_PER_NAME:
            return table
        body = body.filter_rows(pc.invert(repeats))
    no_header = Setting("header", False)
    if not len(body):
        problem = "a header, but no data below it; "
        if has_settings:
            raise table.error(0, problem, "if it is data, give ", no_header)
        raise table.error(0, problem, "check the step that made it")
    if lacks_first_heading(headings, body):
        headings = ["", *headings[:-1]]
    return replace(body, header=headings)


def _equals(column: Any, heading: str) -> Any:
    """Flag the fields of a column that equal the heading, which may be empty."""
    return pc.is_in(column, text_array([heading])) if heading else column.is_null()


def lacks_first_heading(headings: list[str], body: Table) -> bool:
    """Return whether the first column holds row numbers that the header has no field for.

    R's write.table writes such files, and so does pandas if spaces separate the fields. Each
    heading then stands one column too far to the left.
    """
    is_short = all(headings[:-1]) and not headings[-1] and not body.columns[-1].null_count
    return is_short and len(body) > 1 and first_of_sequence(body.sample(0)) in (0, 1)
