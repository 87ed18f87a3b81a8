"""Columns with a whole vector in each field: Parquet's lists, and text such as `[0.1, 0.2]`."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from embedgraph.errors import shorten
from embedgraph.files.arrow import as_numpy, first_true
from embedgraph.files.tables.layout import SAMPLE_BYTES
from embedgraph.files.tables.numerals import has_fractions, is_number
from embedgraph.files.tables.table import Table
from embedgraph.files.tables.typed import is_list, is_numeric

BRACKETED = r"^[\[({].*[\])}]$"
BETWEEN_NUMBERS = r"\s*,\s*|\s+"
# Patterns for a whole line: a quoted vector with line breaks in it, and one that lacks quotes.
WRAPPED = re.compile(rb'("\[[-+.\deE ]*+\n[-+.\deE \n]*+\]")([^\n]*+\n)')
UNQUOTED = re.compile(rb'(?m)^((?:[^\n\t"\[]*[, ])?)(\[[-+.\deE ,]++\])$')


def is_vector_text(field: str) -> bool:
    """Return whether a field is numbers in brackets. numpy's `...` counts, to be reported."""
    if not re.match(BRACKETED, field):
        return False
    parts = re.split(BETWEEN_NUMBERS, field[1:-1].strip())
    return all(is_number(part) or part == "..." for part in parts) and (
        len(parts) > 1 or (field[0] == "[" and "." in field)  # `(1)` and `[1]` are names.
    )


def unwrap_vectors(text: bytes) -> bytes:
    """Make each bracketed vector one field on one line. numpy breaks long ones into lines."""
    top = text[:SAMPLE_BYTES]
    if b"[" not in top:
        return text
    if WRAPPED.search(top):  # The line breaks move below the row, so that line numbers stay true.
        return WRAPPED.sub(
            lambda row: row[1].replace(b"\n", b" ") + row[2] + b"\n" * row[1].count(b"\n"), text
        )
    return UNQUOTED.sub(rb'\1"\2"', text) if UNQUOTED.search(top) else text


def holds_vectors(table: Table, column: int) -> bool:
    values = table.columns[column]
    if is_list(values):
        return is_numeric(pa.nulls(0, values.type.value_type))
    if is_numeric(values) or (values[0].as_py() or "[")[0] not in "[({":
        return False
    sample = table.sample(column)[:10]
    if column == 0 and _may_be_names(table, sample):
        return False
    return 2 * sum(map(is_vector_text, sample)) > len(sample)


def _may_be_names(table: Table, sample: list[str]) -> bool:
    """Return whether a first column such as `(0, 1)` names the numbers that follow it."""
    numeric = filter(table.holds_numbers, range(1, len(table.columns)))
    is_like_ids = table.header is None or "." not in "".join(sample)
    return any(is_like_ids or has_fractions(table.columns[at]) for at in numeric)


def vectors_in(table: Table, column: int) -> np.ndarray:
    """Return a column of vectors as a matrix. Numbers that were text become float64."""
    lists = table.required_column(column)
    name = table.column_name(column)
    if not is_list(lists):
        if not pc.all(is_bracketed := pc.match_substring_regex(lists, BRACKETED)).as_py():
            row = first_true(pc.invert(is_bracketed))
            raise table.error(row, f"{name} holds no vector in {table.row_text(row)}; mend it")
        inner = pc.utf8_trim_whitespace(pc.utf8_slice_codeunits(lists, 1, -1))
        lists = pc.split_pattern_regex(inner, BETWEEN_NUMBERS)
    lengths = as_numpy(pc.list_value_length(lists))
    width = int(lengths[0])
    if not width or (lengths != width).any():
        row = int((lengths != width).argmax())
        raise table.error(
            row,
            f"{name} holds {lengths[row]} numbers here and {width} in the first row; give every "
            "row the same number of them, and at least one",
        )
    fields = pc.list_flatten(lists)
    if not is_numeric(fields):
        try:
            fields = fields.cast(pa.float64())
        except pa.ArrowInvalid:
            texts = fields.to_pylist()
            at = next((at for at, text in enumerate(texts) if not is_number(text)), 0)
            cause = "numpy cut the vector short, so " if texts[at] == "..." else ""
            raise table.error(
                at // width, f"{name} holds {shorten(texts[at])}; {cause}save every number in it"
            ) from None
    if fields.null_count:
        raise table.error(first_true(fields.is_null()) // width, f"{name} lacks a number; add it")
    values = as_numpy(fields).reshape(-1, width)
    if not (is_finite := np.isfinite(values).all(axis=1)).all():
        row = int(is_finite.argmin())
        raise table.error(row, f"{name} holds a number that is not finite; mend or remove the row")
    return values
