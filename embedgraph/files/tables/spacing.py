"""Preparing a table's bytes for the CSV parser, which allows no loose spaces or stray quotes."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from embedgraph.compute.jit import inline, kernel, unsigned

SPACE, TAB, LINE_FEED, QUOTE = b' \t\n"'
BLOCK_BYTES = 2**24  # Above the longest line.


class StrayQuoteError(Exception):
    """A quote opens a field, but does not close at the field's end."""

    def __init__(self, offset: int) -> None:
        self.offset = offset


def _blocks(text: bytes, start: int) -> Iterator[tuple[int, np.ndarray]]:
    while start < len(text):
        stop = text.rfind(b"\n", start, start + BLOCK_BYTES) + 1
        yield start, np.frombuffer(text, np.uint8, stop - start, start)
        start = stop


def tidy_rows(text: bytes, start: int, separator: str, quoting: bool) -> np.ndarray:
    """The lines from `start` on, without the spaces and tabs around their fields."""
    mark = ord(separator)
    if not quoting and not any(_is_loose(lines, mark) for _, lines in _blocks(text, start)):
        return np.frombuffer(text, np.uint8)[start:]
    rows, size = np.empty(len(text) - start, np.uint8), 0
    for offset, lines in _blocks(text, start):
        written = _tidy(lines, mark, quoting, rows[size:])
        if written < 0:
            raise StrayQuoteError(offset + ~written)
        size += written
    return rows[:size]


@inline
def _is_blank(byte: int, separator: Any) -> bool:
    return (byte == SPACE) | ((byte == TAB) & (separator != TAB))


@kernel
def _is_loose(lines: np.ndarray, separator: int) -> bool:
    mark = np.uint8(separator)
    loose = _is_blank(lines[0], mark)
    for at in range(len(lines) - 1):  # Without a branch, so that it vectorises.
        left, right = lines[at], lines[at + 1]
        loose |= _is_blank(left, mark) & ((right == mark) | (right == LINE_FEED))
        loose |= _is_blank(right, mark) & ((left == mark) | (left == LINE_FEED))
        loose |= (right == TAB) & (mark == SPACE)
    return loose


@inline
def _ends_field(byte: int, separator: int) -> bool:
    return (byte == separator) | (byte == LINE_FEED) | ((byte == TAB) & (separator == SPACE))


@inline
def _past_blanks(lines: np.ndarray, at: int, separator: int) -> int:
    while _is_blank(lines[unsigned(at)], separator):
        at += 1
    return at


@kernel
def _tidy(lines: np.ndarray, separator: int, quoting: bool, rows: np.ndarray) -> int:
    """Copy field by field. Returns the bytes written, or ~offset for a stray quote."""
    at, size = 0, 0
    while at < len(lines):
        at = _past_blanks(lines, at, separator)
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
                at = _past_blanks(lines, at, separator)
            if not _ends_field(lines[unsigned(at)], separator):
                return ~opening
        else:
            while not _ends_field(lines[unsigned(at)], separator):
                rows[unsigned(size)] = lines[unsigned(at)]
                at += 1
                size += 1
            last = at
            while last > opening and _is_blank(lines[unsigned(last - 1)], separator):
                last -= 1
            size -= at - last
        if separator == SPACE:
            at = _past_blanks(lines, at, separator)
        if separator == SPACE and lines[unsigned(at)] != LINE_FEED:
            rows[unsigned(size)] = SPACE
        else:
            rows[unsigned(size)] = lines[unsigned(at)]
            at += 1
        size += 1
    return size
