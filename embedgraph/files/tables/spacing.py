"""Preparing a table's bytes for the CSV parser, which handles neither padding nor stray quotes.

Padding is the spaces around a field, and the tabs too unless the separator is a tab.
"""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from embedgraph.compute.jit import inline, kernel, unsigned

SPACE, TAB, LINE_FEED, QUOTE = b' \t\n"'
BLOCK_BYTES = 2**24  # More than the longest line allowed.
JOINT = "\u2028"  # Unicode's line separator stands for a line break within a quoted field.
QUOTED_FIELD = re.compile(rb'(?<![^,;\n])"(?:[^"]++|"")*+"(?=[,;\n])')


class StrayQuoteError(Exception):
    """A quote opens a field, but does not close at the field's end."""

    def __init__(self, offset: int) -> None:
        self.offset = offset


def with_joined_rows(text: bytes) -> bytes:
    """Put each row whose quoted fields hold line breaks on one line.

    Blank lines below it make up for those that it lost, so that later rows keep their numbers.
    """

    def joined(field: re.Match[bytes]) -> bytes:
        return field[0].replace(b"\n", b"\0")  # Text that has been read holds no zero byte.

    lines = QUOTED_FIELD.sub(joined, text).split(b"\n")
    rows = (line.replace(b"\0", JOINT.encode()) + b"\n" * line.count(b"\0") for line in lines)
    return b"\n".join(rows)


def _blocks(text: bytes, start: int) -> Iterator[tuple[int, np.ndarray]]:
    """Yield the text from `start` on in blocks of whole lines, each with its offset."""
    while start < len(text):
        stop = text.rfind(b"\n", start, start + BLOCK_BYTES) + 1
        yield start, np.frombuffer(text, np.uint8, stop - start, start)
        start = stop


def tidy_rows(text: bytes, start: int, separator: str, quoting: bool) -> np.ndarray:
    """Return the lines from the offset `start` on, without the padding around their fields."""
    separator_byte = ord(separator)
    if not quoting and not any(
        _needs_tidying(lines, separator_byte) for _, lines in _blocks(text, start)
    ):
        return np.frombuffer(text, np.uint8)[start:]
    rows = np.empty(len(text) - start, np.uint8)
    size = 0
    for offset, lines in _blocks(text, start):
        written = _tidy(lines, separator_byte, quoting, rows[size:])
        if written < 0:
            raise StrayQuoteError(offset + ~written)
        size += written
    return rows[:size]


@inline
def _is_padding(byte: int, separator: Any) -> bool:
    return (byte == SPACE) | ((byte == TAB) & (separator != TAB))


@kernel
def _needs_tidying(lines: np.ndarray, separator: int) -> bool:
    """Return whether any field has padding, or a tab is used where the separator is a space."""
    separator_byte = np.uint8(separator)
    found = _is_padding(lines[0], separator_byte)
    for at in range(len(lines) - 1):  # Without a branch, so that it vectorises.
        left, right = lines[at], lines[at + 1]
        found |= _is_padding(left, separator_byte) & (
            (right == separator_byte) | (right == LINE_FEED)
        )
        found |= _is_padding(right, separator_byte) & (
            (left == separator_byte) | (left == LINE_FEED)
        )
        found |= (right == TAB) & (separator_byte == SPACE)
    return found


@inline
def _ends_field(byte: int, separator: int) -> bool:
    return (byte == separator) | (byte == LINE_FEED) | ((byte == TAB) & (separator == SPACE))


@inline
def _skip_padding(lines: np.ndarray, at: int, separator: int) -> int:
    """Return the first offset from `at` on that does not hold padding."""
    while _is_padding(lines[unsigned(at)], separator):
        at += 1
    return at


@kernel
def _tidy(lines: np.ndarray, separator: int, quoting: bool, rows: np.ndarray) -> int:
    """Copy `lines` to `rows` field by field, leaving out the padding.

    Returns the number of bytes written, or `~offset`, which is negative, for a stray quote.
    """
    at = 0
    size = 0
    while at < len(lines):
        at = _skip_padding(lines, at, separator)
        opening = at
        if quoting and lines[unsigned(at)] == QUOTE:
            is_open = False
            while is_open or lines[unsigned(at)] == QUOTE:  # A doubled quote closes and opens.
                byte = lines[unsigned(at)]
                if byte == LINE_FEED:
                    return ~opening
                is_open ^= byte == QUOTE
                rows[unsigned(size)] = byte
                at += 1
                size += 1
            if separator != SPACE:
                at = _skip_padding(lines, at, separator)
            if not _ends_field(lines[unsigned(at)], separator):
                return ~opening
        else:
            while not _ends_field(lines[unsigned(at)], separator):
                rows[unsigned(size)] = lines[unsigned(at)]
                at += 1
                size += 1
            last = at
            while last > opening and _is_padding(lines[unsigned(last - 1)], separator):
                last -= 1
            size -= at - last
        if separator == SPACE:
            at = _skip_padding(lines, at, separator)
        if separator == SPACE and lines[unsigned(at)] != LINE_FEED:
            rows[unsigned(size)] = SPACE
        else:
            rows[unsigned(size)] = lines[unsigned(at)]
            at += 1
        size += 1
    return size
