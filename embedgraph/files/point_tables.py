"""Parsing the text of a table of points or vectors, and finding its header."""

import contextlib
import re
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from embedgraph.errors import EmbedgraphError, Part, Setting
from embedgraph.files.arrow import as_arrow, text_array
from embedgraph.files.formats import TableFormat
from embedgraph.files.point_columns import is_id_heading
from embedgraph.files.tables.header import (
    GIVE_HEADER,
    first_of_sequence,
    table_from_text,
    take_header,
)
from embedgraph.files.tables.layout import SAMPLE_LINES, Layout, find_layout
from embedgraph.files.tables.numerals import has_fractions, is_number
from embedgraph.files.tables.numeric_rows import split_numbers
from embedgraph.files.tables.spacing import StrayQuoteError, tidy_rows
from embedgraph.files.tables.table import Table, parse_rows
from embedgraph.files.tables.typed import TypedTable
from embedgraph.files.vector_columns import is_vector_text, unwrap_vectors
from embedgraph.limits import EXACT_INTEGERS

PLAIN_FRACTION = re.compile(r"-?[0-9]*\.0*[1-9][0-9]*(e-[0-9]+)?")
YEARS = range(1800, 2200)
LEAST_BYTES_PARSED_DIRECTLY = 2**20  # In a smaller file, parsing a sample first gains nothing.


def table_of_points(path: str, text: bytes, form: TableFormat | None) -> Table:
    """Parse clean UTF-8 lines. A `form` of None means that the user has no settings to give."""
    text = unwrap_vectors(text)
    layout = find_layout(path, text, form.separator_character if form else None, numeric=True)
    start = _after_lines(text, 0, len(layout.preamble))
    lines = text[start : _after_lines(text, start, 3)].splitlines()
    if layout.separator == "," and not (form and form.separator) and (mark := _name_mark(lines)):
        text = text[:start] + re.sub(
            rb"(?m)^([^%b\n]*)%b(.+)" % (mark, mark), _bracket, text[start:]
        )
        layout = find_layout(path, text, None, numeric=True)
    if _has_headed_vectors(text, layout) and not (form and form.header is not None):
        form_for_header: TableFormat | None = replace(form or TableFormat(), header=True)
    else:
        form_for_header = form
    table = _with_numbers_parsed(path, text, layout, form_for_header)
    if table is None:
        table = table_from_text(path, text, form_for_header, numeric=True)
    if table.header is None and (form is None or form.header is None):
        _refuse_line_of_sizes(table, has_settings=form is not None)
        if form is not None:
            _refuse_numbered_header(table)
    return table


def _after_lines(text: bytes, start: int, count: int) -> int:
    """Return the offset that lies `count` lines after `start`, or the end of the text."""
    for _ in range(count):
        start = text.find(b"\n", start) + 1 or len(text)
    return start


def _name_mark(lines: list[bytes]) -> bytes | None:
    """Return the tab or semicolon in lines such as `name<TAB>0.1,0.2`, or None if they differ."""
    for mark in b"\t", b";":
        pattern = rb'[^"%b]+%b[-+.\deE]+(?:, ?[-+.\deE]+)+' % (mark, mark)
        if all(re.fullmatch(pattern, line) for line in lines[1:] or lines):
            return mark
    return None


def _bracket(line: re.Match[bytes]) -> bytes:
    """Rewrite a line such as `name<TAB>0.1,0.2` so that its numbers are one field, a vector."""
    return line[1] + (b"\t[%b]" if re.match(rb"[-+.\d]", line[2]) else b"\t%b") % line[2]


def _has_headed_vectors(text: bytes, layout: Layout) -> bool:
    """Return whether the second row has a vector in one field, and the first row has none."""
    start = _after_lines(text, 0, len(layout.preamble))
    first, second, *_ = text[start : _after_lines(text, start, 2)].decode().split("\n")
    if not any(map(is_vector_text, re.findall(r"[\[({][^\[({\])}]*+[\])}]", second))):
        return False
    fields = [field.strip(' "') for field in first.split(layout.separator)]
    # pandas gives an unnamed column the heading 0, and its index an empty heading.
    return fields == ["", "0"] or not any(
        is_number(field) or re.match(r"[\[({]", field) for field in fields
    )


def _with_numbers_parsed(
    path: str, text: bytes, layout: Layout, form: TableFormat | None
) -> Table | None:
    """Parse a large table faster, by converting at once the columns that a sample shows numeric.

    Returns None for anything irregular, which the parser of text reads or reports.
    """
    start = _after_lines(text, 0, len(layout.preamble))
    stop = _after_lines(text, start, SAMPLE_LINES + 1)
    if len(text) - stop < LEAST_BYTES_PARSED_DIRECTLY or layout.separator not in ",\t |":
        return None
    sample = parse_rows(path, text[:stop], layout)
    first_row = sample.row(0)
    typed = _columns_of_plain_numbers(sample)
    is_headed = not all(is_number(first_row[at]) for at in typed)
    if not typed or list(sample.lines) != [
        len(layout.preamble) + 1 + at for at in range(len(sample))
    ]:
        return None
    start = _after_lines(text, start, is_headed)
    is_numeric = np.isin(np.arange(len(sample.columns)), typed)
    if (columns := _parse_directly(path, text, start, layout, is_numeric)) is None:
        return None
    # A header's words may occur in later rows, which makes it a row itself.
    words = text_array(field for field in first_row if field and not is_number(field))
    for at in {0, 1, 2} & set(range(len(columns))) - set(typed):
        if pc.any(pc.is_in(columns[at][1 - is_headed :], words)).as_py():
            return None
    if layout.preamble:  # Then there may be titles to report.
        top = table_from_text(path, text[:stop], form, numeric=True)
    else:
        top = take_header(sample, form, numeric=True)
    dropped = int(top.lines[0] - sample.lines[0]) - is_headed
    if dropped not in (0, 1) or len(top.columns) != len(columns):
        return None
    columns = [column[dropped:] for column in columns]
    lines = range(top.lines[0], top.lines[0] + len(columns[0]))
    return TypedTable(path, layout, columns, lines, top.header)


def _columns_of_plain_numbers(sample: Table) -> list[int]:
    """Return the columns whose numbers lose nothing by being converted at once.

    That leaves out those that may be names, and those with integers too large for float64.
    """
    typed = []
    for at, (heading, field) in enumerate(zip(sample.row(0), sample.row(-1), strict=True)):
        if at == 0 or is_id_heading(heading) or not is_number(field):
            continue
        if "," in field:
            return []
        if PLAIN_FRACTION.fullmatch(field):  # This settles most columns at little cost.
            typed.append(at)
            continue
        with contextlib.suppress(pa.ArrowInvalid):
            texts = sample.columns[at][1:]
            numbers = texts.cast(pa.float64())
            if has_fractions(numbers) or not has_fractions(texts):  # Unlike `2.0`.
                typed.append(at)
    return typed


def _parse_directly(
    path: str, text: bytes, start: int, layout: Layout, is_numeric: np.ndarray
) -> list[Any] | None:
    """Parse the rows from `start` on, with float64 in the flagged columns, or else return None."""
    quoting = layout.quoting and text.find(b'"', start) >= 0
    try:
        rows = tidy_rows(text, start, layout.separator, quoting)
    except StrayQuoteError:
        return None
    if (parts := split_numbers(rows, layout.separator, quoting, is_numeric)) is None:
        return None
    numbers, lines = parts
    wholes = numbers[numbers[:, 0] == np.floor(numbers[:, 0])]
    if wholes.size and max(-wholes.min(), wholes.max()) >= EXACT_INTEGERS:
        return None  # They may have been rounded.
    width = len(is_numeric) - len(numbers)
    try:
        texts = parse_rows(path, lines, Layout(layout.separator, [], width, quoting))
    except EmbedgraphError:
        return None
    if (len(texts), len(texts.columns)) != (numbers.shape[1], width):
        return None
    sources = iter(texts.columns), (pa.chunked_array([as_arrow(column)]) for column in numbers)
    return [next(sources[flag]) for flag in is_numeric.tolist()]


def _refuse_line_of_sizes(table: Table, has_settings: bool) -> None:
    """Refuse a first row of two whole numbers that may state the size of the rows below it."""
    first = table.row(0)
    if len(table) < 2 or len(first) < 2 or any(first[2:]):
        return
    if not all(re.fullmatch(r"[0-9]{1,12}", field) for field in first[:2]):
        return
    count, promised = int(first[0]), int(first[1])
    second = list(filter(None, table.row(1)))
    if count != len(table) - 1 or len(second) < 2:
        return
    held = len(second) - (len(second) > promised or not is_number(second[0]))
    if held == promised == len(second) and has_settings:
        if len(second) > 2 or all(map(has_fractions, table.columns)):
            raise table.error(0, f"{table.row_text(0)} may be a header or a point; ", *GIVE_HEADER)
    elif held != promised and len(second) > 2:
        remedy: list[Part] = ["write the file again"]
        if held == promised + 1:
            remedy = ["if this is Cleora's output, the first is a count, so remove that column"]
            if has_settings:
                remedy += [", or give ", Setting("header", True), " with "]
                remedy += [Setting("columns", f"3-{len(second)}")]
        raise table.error(
            0, f"promises {promised} numbers after each name, but the rows hold {held}; ", *remedy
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
