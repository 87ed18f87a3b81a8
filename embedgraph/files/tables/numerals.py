"""Recognising numbers in the forms in which people write them."""

import re
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

NUMBER = re.compile(r"[-+]?(?:(?:\d++[.,]?\d*+|[.,]\d++)(?:e[-+]?\d++)?|nan|inf|infinity)", re.I)
# Markers of a missing number, including the error values of spreadsheets.
MISSING = re.compile(r"#?n/?a|null|none|\?|#[a-z/0]+[!?]", re.I)
# Numbers in forms that are not parsed, such as $5, 50%, (3) and 1 000.
FORMATTED = re.compile(r"[-+(\u2212$€£]*+\d[\d.,\s]*+[-)%€]?")
WHOLE = r"^[-+]?\d+$"


def is_number(field: str) -> bool:
    return NUMBER.fullmatch(field) is not None


def is_meant_as_number(field: str) -> bool:
    """Return whether the field is meant as a number, even if it is missing or cannot be parsed."""
    return any(pattern.fullmatch(field) for pattern in (NUMBER, MISSING, FORMATTED))


def are_headings(fields: list[str]) -> bool:
    """Return whether fields that stand above columns of numbers are headings.

    Fields such as `Na` and `50%` could be meant as numbers, so at least one other must be plain
    text.
    """
    return not any(map(is_number, fields)) and not all(map(is_meant_as_number, fields))


def any_match(texts: Any, pattern: str) -> bool:
    """Return whether any string in an Arrow array matches the regular expression."""
    return bool(pc.any(pc.match_substring_regex(texts, pattern)).as_py())


def has_fractions(texts: Any) -> bool:
    """Return whether any string or number in an Arrow array is other than a whole number."""
    if pa.types.is_integer(texts.type):
        return False
    if pa.types.is_floating(texts.type):
        return any(
            pc.any(pc.not_equal(part, pc.floor(part))).as_py()
            for part in (texts[:100], texts[100:])
        )
    return not all(
        pc.all(pc.match_substring_regex(part, WHOLE), min_count=0).as_py()
        for part in (texts[:100], texts[100:])  # The first part nearly always decides.
    )


def like_thousands(mark: str) -> str:
    """Return a pattern for numbers such as 1,234, in which `mark` may be a thousands separator."""
    return rf"^[-+]?[1-9]\d{{0,2}}[{mark}]\d{{3}}$"


def evident_decimal_mark(fields: list[str]) -> str | None:
    """Return the decimal mark of any field that can only be a fraction, or None if none can.

    If the fields show both marks, the comma is returned.
    """
    for mark in ",.":
        if any(
            mark in field and is_number(field) and not re.match(like_thousands(mark), field)
            for field in fields
        ):
            return mark
    return None
