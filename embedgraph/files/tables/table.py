"""Parsing tables with Arrow's CSV parser. Every field stays text until a number is asked for."""

import bisect
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from embedgraph.compute.memory import require_memory
from embedgraph.compute.threads import Workers
from embedgraph.errors import EmbedgraphError, Part, Setting, shorten
from embedgraph.files.arrow import as_numpy, first_true, holds_byte
from embedgraph.files.reading import line_at
from embedgraph.files.tables.csv_parser import parse_csv
from embedgraph.files.tables.layout import SAMPLE_LINES, Layout, no_data_error
from embedgraph.files.tables.numerals import WHOLE, any_match, evident_decimal_mark, like_thousands
from embedgraph.files.tables.spacing import StrayQuoteError, tidy_rows
from embedgraph.limits import MAX_COLUMNS, MAX_LINE_BYTES

MOST_COLUMNS_SAMPLED = 16
# The smallest block that holds any line. Small blocks stay in the processor's cache.
BLOCK_BYTES = MAX_LINE_BYTES + 64


class OpenQuoteError(EmbedgraphError):
    """A quoted field does not end on its line, which it may do on a later one."""


@dataclass(frozen=True)
class Table:
    """Columns of text, in which an empty or missing field is null."""

    path: str
    layout: Layout
    columns: list[Any]
    lines: range | np.ndarray  # The line of each row, from 1.
    header: list[str] | None = None

    def __len__(self) -> int:
        return len(self.lines)

    def row(self, index: int) -> list[str]:
        """Return the fields of one row, with "" for those that are empty."""
        return [column[index].as_py() or "" for column in self.columns]

    def sample(self, column: int) -> list[str]:
        """Return the fields that are not empty among the first rows of a column."""
        return [text for text in self.columns[column][:SAMPLE_LINES].to_pylist() if text]

    def error(self, row: int, *problem: Part) -> EmbedgraphError:
        """Return an error whose message begins with the path and the line number of a row."""
        return EmbedgraphError(f"{self.path}:{self.lines[row]}: ", *problem)

    def row_text(self, row: int) -> str:
        """Return a row's text, quoted and shortened for a message."""
        return shorten(self.layout.separator.join(self.row(row)).rstrip(self.layout.separator))

    def column_name(self, column: int) -> str:
        """Name a column for a message: by its heading, or else by its number from 1."""
        named = self.header is not None and self.header[column]
        return f"column {shorten(named) if named else column + 1}"

    def column_names(self, columns: list[int]) -> str:
        """Name some columns for a message: a few by their headings, and more by their numbers."""
        if len(columns) == 1 or (self.header and len(columns) <= 3):
            return ", ".join(map(self.column_name, columns))
        return f"columns {column_ranges(columns)}"

    def without_first_row(self) -> Self:
        return replace(self, columns=[column[1:] for column in self.columns], lines=self.lines[1:])

    def filter_rows(self, mask: Any) -> Self:
        """Return a table of the rows in which the Arrow array `mask` is true."""
        columns = [column.filter(mask) for column in self.columns]
        return replace(self, columns=columns, lines=np.asarray(self.lines)[as_numpy(mask)])

    def find_columns(self, names: list[str]) -> list[int]:
        """Return the indices of the columns that the user gave by number or by heading."""
        return [self._find_column(name) for name in names]

    def _find_column(self, name: str) -> int:
        """Return the index of the column that has this number, from 1, or this heading."""
        headings = [heading.casefold() for heading in self.header or []]
        if (
            name.isascii()
            and name.isdigit()
            and len(name) < 9
            and 1 <= int(name) <= len(self.columns)
        ):
            return int(name) - 1
        if headings.count(name.casefold()) == 1:
            return headings.index(name.casefold())
        raise self.error(
            0,
            f"no one column is {name!r}; give ",
            Setting("columns"),
            f" a number from 1 to {len(self.columns)}",
        )

    def first_overlong_row(self, last_column: int) -> int | None:
        """Return the first row with a field in `last_column`, if most rows have none there."""
        column = self.columns[last_column]
        return first_true(column.is_valid()) if 2 * column.null_count > len(self) else None

    def required_column(self, column: int) -> Any:
        """Return a column, after refusing any empty field in it."""
        if self.columns[column].null_count:
            row = first_true(self.columns[column].is_null())
            problem = f"{self.column_name(column)} is empty in {self.row_text(row)}"
            raise self.error(row, f"{problem}; fill it in, check the separator, or remove the line")
        return self.columns[column]

    def _as_numbers(self, texts: Any) -> Any:
        """Cast strings to float64, accepting decimal commas unless the separator is a comma."""
        try:
            return texts.cast(pa.float64())
        except pa.ArrowInvalid:
            if self.layout.separator == ",":  # A quoted 1,234 there probably means thousands.
                raise
            return pc.replace_substring(texts, ",", ".").cast(pa.float64())

    @cached_property
    def _decimal_mark(self) -> str | None:
        """The decimal mark that a sample of the last columns shows, or None if it shows none."""
        last = range(len(self.columns))[-MOST_COLUMNS_SAMPLED:]
        return evident_decimal_mark([text for column in last for text in self.sample(column)])

    def _refuse_thousands(self, column: int) -> None:
        """Refuse a number such as 1.200 or 1,200 if its mark may be a thousands separator."""
        texts = self.columns[column]
        separator = self.layout.separator
        if separator == ",":
            return
        has_commas = holds_byte(texts, ord(","))
        mark = self._decimal_mark or ("," if separator == ";" and has_commas else None)
        if mark == ",":
            pattern = like_thousands(".")
        elif has_commas:
            pattern = like_thousands(",")
        elif separator == ";" and mark is None and _has_points_and_wholes(texts):
            # A program that writes three as 3 would not write 1.2 as 1.200.
            pattern = r"^[-+]?[1-9]\d{0,2}\.\d\d0$"
        else:
            return
        if (doubtful := as_numpy(pc.match_substring_regex(texts, pattern))).any():
            row = int(doubtful.argmax())
            raise self.error(
                row,
                f"{self._describe_field(row, column)}, which may be a fraction or over a thousand; "
                "save the numbers with decimal points and no thousands marks",
            )

    def _describe_field(self, row: int, column: int) -> str:
        """Describe a field and its row for a message."""
        text = shorten(self.row(row)[column])
        return f"{self.column_name(column)} of {self.row_text(row)} is {text}"

    def holds_numbers(self, column: int, rows: slice = slice(None)) -> bool:
        """Return whether every field in these rows of a column is a number or is empty."""
        try:
            self._as_numbers(self.columns[column][rows])
        except pa.ArrowInvalid:
            return False
        return True

    def numbers(self, column: int, least: float = -np.inf) -> np.ndarray:
        """Return a column as float64, refusing any field that is not a finite number >= `least`."""
        texts = self.required_column(column)
        try:
            values = as_numpy(self._as_numbers(texts))
        except pa.ArrowInvalid:
            first_bad_row = bisect.bisect(
                range(1, len(self)),
                False,
                key=lambda stop: not self.holds_numbers(column, slice(stop)),
            )
            values = np.r_[as_numpy(self._as_numbers(texts[:first_bad_row])), np.nan]
        is_valid = np.isfinite(values) & (values >= least)
        if is_valid.all():
            self._refuse_thousands(column)
            return values
        row = int(is_valid.argmin())
        wanted = "a finite number" + (f" of at least {least}" if least > -np.inf else "")
        remedy = f"write {wanted} there, such as 0.5, or remove the row"
        raise self.error(row, f"{self._describe_field(row, column)}; {remedy}")

    def matrix(self, columns: list[int]) -> np.ndarray:
        """Return some columns as a float64 matrix, refusing any field but a finite number."""
        values = np.empty((len(self), len(columns)))
        with Workers() as workers:
            if self.layout.separator != ";" and self._decimal_mark != ",":
                texts = pa.table([self.columns[at] for at in columns], list(map(str, columns)))
                batches = [batch for batch in texts.to_batches() if len(batch)]
                starts = np.cumsum([len(batch) for batch in batches])[:-1]
                if all(
                    list(
                        workers.map(
                            _convert_batch, zip(np.split(values, starts), batches, strict=True)
                        )
                    )
                ):
                    return values
            # Column by column is slower, but reads decimal commas and finds the field at fault.
            for place, numbers in enumerate(workers.map(self.numbers, columns)):
                values[:, place] = numbers
        return values


def column_ranges(columns: list[int]) -> str:
    """Spell indices of columns as the `columns` setting takes them, as in `2,4-9`."""
    runs: list[list[int]] = []
    for column in columns:
        if runs and runs[-1][-1] == column:
            runs[-1][1:] = [column + 1]
        else:
            runs.append([column + 1])
    return ",".join("-".join(map(str, run)) for run in runs)


def _convert_batch(task: tuple[np.ndarray, Any]) -> bool:
    """Convert a batch of strings into its rows of a matrix. The task is (rows, batch).

    Returns False unless every field is a finite number without a decimal comma.
    """
    rows, batch = task
    texts = pa.chunked_array(batch.columns)
    if texts.null_count:
        return False
    try:
        numbers = as_numpy(texts.cast(pa.float64()))
    except pa.ArrowInvalid:
        return False
    rows[:] = numbers.reshape(-1, len(rows)).T
    return bool(np.isfinite(numbers).all())


def _has_points_and_wholes(texts: Any) -> bool:
    """Return whether some of the strings have a decimal point and some are whole numbers."""
    return holds_byte(texts, ord(".")) and any_match(texts, WHOLE)


def parse_rows(path: str, text: bytes, layout: Layout) -> Table:
    """Parse the rows below the preamble, leaving out blank rows and empty columns at either end."""
    skipped_lines = len(layout.preamble)
    start = 0
    for _ in range(skipped_lines):
        start = text.index(b"\n", start) + 1
    quoting = layout.quoting and text.find(b'"', start) >= 0
    try:
        rows = tidy_rows(text, start, layout.separator, quoting)
    except StrayQuoteError as stray:
        if layout.separator not in "\t ":
            raise OpenQuoteError(
                f"{path}:{line_at(text, stray.offset)}: a quoted field does not end at a separator "
                'on this line; remove any line break in it, and write a quote inside it as ""'
            ) from None
        quoting = False  # Such files have no quoting: their quotes belong to the names.
        rows = tidy_rows(text, start, layout.separator, quoting)
    columns = _parse_columns(path, rows, layout, quoting)
    while len(columns) > 1 and columns[-1].null_count == len(columns[-1]):
        columns.pop()
    table = Table(
        path, layout, columns, range(skipped_lines + 1, skipped_lines + 1 + len(columns[0]))
    )
    if all(column.null_count for column in columns):
        table = table.filter_rows(reduce(pc.or_, (column.is_valid() for column in columns)))
    if not len(table):
        raise no_data_error(path)
    while table.columns[0].null_count == len(table):  # The table starts further to the right.
        table = replace(table, columns=table.columns[1:])
    return table


def _count_lines(rows: np.ndarray) -> int:
    blocks = np.array_split(rows, 1 + len(rows) // MAX_LINE_BYTES)
    return sum(int(np.count_nonzero(block == ord("\n"))) for block in blocks)


def _parse_columns(path: str, rows: np.ndarray, layout: Layout, quoting: bool) -> list[Any]:
    """Parse tidied rows into columns of strings.

    The parser needs the number of columns in advance, so it is run again with more columns whenever
    a row turns out to be longer.
    """
    widths = [layout.width]

    def note_longer_row(row: Any) -> str:
        widths.append(row.actual_columns)
        return "error"

    while (width := max(widths)) <= MAX_COLUMNS:
        if len(widths) > 1:
            widths[:] = [width := min(2 * width, MAX_COLUMNS)]
        if width > 16:  # Every row takes memory in every column, even a short row.
            require_memory(4 * width * _count_lines(rows), f"reading {path}", "shorten its rows")
        names = [str(column) for column in range(width)]
        try:
            return parse_csv(
                rows if len(rows) else np.frombuffer(b"\n", np.uint8),
                csv.ReadOptions(column_names=names, block_size=BLOCK_BYTES),
                csv.ConvertOptions(
                    check_utf8=False,
                    column_types=dict.fromkeys(names, pa.string()),
                    null_values=[""],
                    strings_can_be_null=True,
                ),
                invalid_row_handler=note_longer_row,
                delimiter=layout.separator,
                quote_char='"' if quoting else False,
                ignore_empty_lines=False,  # So that a row's index gives its line number.
                pad_short_rows=True,
            ).columns
        except pa.ArrowInvalid as error:
            if len(widths) == 1:
                raise EmbedgraphError(f"{path}: is not a table ({error})") from None
    raise EmbedgraphError(f"{path}: a row has more than the limit of {MAX_COLUMNS:,} fields")
