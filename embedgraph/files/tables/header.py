"""Reading a table, and telling its header from its first row."""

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
from embedgraph.files.tables.numerals import are_headings, is_number, is_value
from embedgraph.files.tables.table import Table, parse_rows

log = logging.getLogger(__name__)

GIVE_HEADER = ("give ", Setting("header", True), " or ", Setting("header", False))


def read_table(path: str, form: TableFormat) -> Table:
    """Read a file as a table whose rows need not end in numbers."""
    text = as_lines(path, read_bytes(path), form.encoding)
    return table_from_text(path, text, form, numeric=False)


def table_from_text(path: str, text: bytes, form: TableFormat | None, numeric: bool) -> Table:
    layout = find_layout(path, text, form.separator_character if form else None, numeric)
    for number, line in enumerate(layout.preamble, 1):
        if line.strip('\t;, "') and not line.lstrip().startswith(COMMENT_MARKS):
            log.info(f"{path}: skipped line {number} as a title: {shorten(line)}")
    return take_header(parse_rows(path, text, layout), form, numeric)


def first_of_count(fields: list[str]) -> int | None:
    """The first of some fields that count up by one, as 0, 1, 2 and 2019, 2020 do."""
    if not (fields and fields[0].isascii() and fields[0].isdigit() and len(fields[0]) < 10):
        return None
    first = int(fields[0])
    return first if fields == [str(first + step) for step in range(len(fields))] else None


def looks_like_header(table: Table, numeric: bool = False) -> bool:
    """`numeric` says that the rows end in numbers."""
    headings, body = table.row(0), table.without_first_row()
    if are_column_words(headings):
        return True
    if not len(body):
        return False
    # pandas heads columns that have no names with 0, 1, 2, and its index with nothing.
    if numeric and first_of_count(headings[1:]) is not None and stem(headings[0]) in ROW_NAME_WORDS:
        return len(headings) > 2 or not headings[0]
    if not numeric and len(headings) > 1 and len(body) > 2 and first_of_count(headings) == 0:
        return not any(map(is_number, body.sample(0) + body.sample(1)))

    def holds_numbers(column: int) -> bool:
        is_clean = body.holds_numbers(column, slice(SAMPLE_LINES))
        return is_clean or (numeric and all(map(is_value, body.sample(column))))

    return are_headings([text for at, text in enumerate(headings) if text and holds_numbers(at)])


def take_header(table: Table, form: TableFormat | None, numeric: bool) -> Table:
    has_settings = form is not None
    form = form or TableFormat()
    commented, width = table.layout.headings, len(table.columns)
    is_repeated = commented and list(map(stem, commented)) == list(map(stem, table.row(0)))
    if commented and not is_repeated and form.header is not False:
        return replace(table, header=(commented + [""] * width)[:width])
    by_name = not all(name.isdigit() for name in form.chosen_columns)
    declared = by_name if form.header is None else form.header
    if not declared and (form.header is False or not looks_like_header(table, numeric)):
        return table
    headings, body = table.row(0), table.without_first_row()
    words = text_array([heading for heading in headings if heading and not is_number(heading)])
    used = [pc.is_in(column, words) for column in body.columns[:3]]
    if any(pc.any(mask).as_py() for mask in used):
        # Joined exports repeat the header. Any other use of its words makes them names.
        repeats = reduce(pc.and_, map(_equals, body.columns, headings))
        if not declared and any(pc.any(pc.and_not(mask, repeats)).as_py() for mask in used):
            return table
        body = body.keeping(pc.invert(repeats))
    no_header = Setting("header", False)
    if not len(body):
        remedy = (
            ("if it is data, give ", no_header)
            if has_settings
            else ("check the step that made it",)
        )
        raise table.error(0, "a header, but no data below it; ", *remedy)
    hint = (" (", no_header, " reads it as data)") if has_settings and not declared else ()
    log.info(
        Message(f"{table.path}: took line {table.lines[0]} as a header: {table.shown(0)}", *hint)
    )
    if numeric and lacks_first_heading(headings, body):
        headings = ["", *headings[:-1]]
    return replace(body, header=headings)


def _equals(column: Any, heading: str) -> Any:
    return pc.is_in(column, text_array([heading])) if heading else column.is_null()


def lacks_first_heading(headings: list[str], body: Table) -> bool:
    """R's write.table numbers the rows, and gives that column no place in the header."""
    is_short = all(headings[:-1]) and not headings[-1] and not body.columns[-1].null_count
    return is_short and len(body) > 1 and first_of_count(body.sample(0)) == 1
