"""Numbers as people write them."""

import re
from typing import Any

import pyarrow.compute as pc

NUMBER = re.compile(r"[-+]?(?:(?:\d++[.,]?\d*+|[.,]\d++)(?:e[-+]?\d++)?|nan|inf|infinity)", re.I)
# What stands in for a number, or is one in a form that we do not read.
MISSING = re.compile(r"#?n/?a|null|none|\?|#[a-z/0]+[!?]", re.I)
DRESSED_UP = re.compile(r"[-+(\u2212$€£]*+\d[\d.,\s]*+[-)%€]?")
WHOLE = r"^[-+]?\d+$"


def is_number(field: str) -> bool:
    return NUMBER.fullmatch(field) is not None


def is_value(field: str) -> bool:
    """Whether the field is meant as a number, readable or not."""
    return any(form.fullmatch(field) for form in (NUMBER, MISSING, DRESSED_UP))


def are_headings(fields: list[str]) -> bool:
    """For fields above numbers. `Na` and `50%` are headings only beside a plainer one."""
    return not any(map(is_number, fields)) and not all(map(is_value, fields))


def any_match(texts: Any, pattern: str) -> bool:
    return bool(pc.any(pc.match_substring_regex(texts, pattern)).as_py())


def has_fractions(texts: Any) -> bool:
    return not all(
        pc.all(pc.match_substring_regex(part, WHOLE), min_count=0).as_py()
        for part in (texts[:100], texts[100:])  # The first nearly always settles it.
    )


def like_thousands(mark: str) -> str:
    """A pattern for numbers such as 1,234, in which the mark could as well group thousands."""
    return rf"^[-+]?[1-9]\d{{0,2}}[{mark}]\d{{3}}$"


def shown_decimal_mark(fields: list[str]) -> str | None:
    """The mark in any field that can only be a fraction. A comma outweighs a point."""
    for mark in ",.":
        if any(
            mark in field and is_number(field) and not re.match(like_thousands(mark), field)
            for field in fields
        ):
            return mark
    return None
