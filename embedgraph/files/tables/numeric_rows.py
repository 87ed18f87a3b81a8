"""Converting the numbers in rows of text straight to float64, with no strings in between.

Arrow's parser takes about twice as long. The method is Eisel and Lemire's: the digits are
multiplied by the first 64 bits of a power of ten. Any field that this cannot round with certainty,
or that is no plain decimal, goes to Arrow, so every number is the one that Arrow would give.
"""

from collections.abc import Iterator
from fractions import Fraction
from functools import cache
from typing import Any

import numpy as np
import pyarrow as pa
from numba.cpython.unsafe.numbers import leading_zeros

from embedgraph.compute.jit import inline, kernel, signed, unsigned
from embedgraph.compute.threads import Workers
from embedgraph.files.arrow import as_numpy, lines_of

LINE_FEED, QUOTE, PLUS, MINUS, POINT, ZERO, NINE, SMALL_E, CAPITAL_E = b'\n"+-.09eE'
BLOCK_BYTES = 2**20
MOST_DIGITS = 19  # Which 64 bits can hold.
MOST_EXPONENT = 250  # Far from where float64 overflows or loses precision.
UNSETTLED = -1  # As float64, these bits are a NaN.
SIGN_BIT = -(2**63)


@cache
def _powers_of_ten() -> tuple[np.ndarray, np.ndarray]:
    """Return each power's first 64 bits, rounded down, and the power of two that scales them."""
    leading, scales = [], []
    for exponent in range(-MOST_EXPONENT, MOST_EXPONENT + 1):
        length = (10 ** abs(exponent)).bit_length()
        scales.append(length - 64 if exponent >= 0 else -length - 63)
        leading.append(int(Fraction(10) ** exponent / Fraction(2) ** scales[-1]))
    return np.array(leading, np.uint64), np.array(scales)


def _blocks(rows: np.ndarray) -> Iterator[np.ndarray]:
    """Split text that ends in a line feed into blocks of whole lines."""
    while len(rows):
        stop = min(BLOCK_BYTES, len(rows)) - 1
        while (found := rows[stop : stop + 4096].tobytes().find(b"\n")) < 0:
            stop += 4096
        yield rows[: stop + found + 1]
        rows = rows[stop + found + 1 :]


def split_numbers(
    rows: np.ndarray, separator: str, quoting: bool, is_numeric: np.ndarray
) -> tuple[np.ndarray, bytes] | None:
    """Convert the columns that `is_numeric` flags, in the bytes of tidied lines.

    Returns the numbers, with a row for each such column, and the lines without those columns.
    Returns None unless every line has all its fields, and every number is finite.
    """
    blocks = list(_blocks(rows))
    stops = np.cumsum([np.count_nonzero(block == LINE_FEED) for block in blocks])
    if stops[-1] * len(is_numeric) > len(rows):
        return None
    numbers = np.empty((np.count_nonzero(is_numeric), stops[-1]))
    powers = _powers_of_ten()

    def convert(at: int) -> bytes | None:
        start = stops[at - 1] if at else 0
        texts, unsettled = np.empty((2, len(blocks[at])), np.uint8)
        settings = ord(separator), quoting, is_numeric, *powers
        sizes = _convert(blocks[at], *settings, numbers.view(np.int64), start, texts, unsettled)
        if sizes[0] < 0:
            return None
        if sizes[1]:
            part = numbers[:, start : stops[at]].T
            try:
                rest = as_numpy(lines_of(unsettled[: sizes[1]].tobytes()).cast(pa.float64()))
            except pa.ArrowInvalid:
                return None
            if not np.isfinite(rest).all():
                return None
            part[np.isnan(part)] = rest
        return bytes(texts[: sizes[0]])

    with Workers() as workers:
        parts = list(workers.map(convert, range(len(blocks))))
    return None if None in parts else (numbers, b"".join(filter(None, parts)))


@inline
def _nearest_bits(digits: Any, exponent: int, leading: np.ndarray, scales: np.ndarray) -> Any:
    """Return the bits of the float64 nearest to digits * 10**exponent, or else UNSETTLED."""
    if digits == 0:
        return 0
    if abs(exponent) > MOST_EXPONENT:
        return UNSETTLED
    zeros = np.uint64(leading_zeros(digits))
    left, right = digits << zeros, leading[unsigned(exponent + MOST_EXPONENT)]
    half_word, low_bits = np.uint64(32), np.uint64(2**32 - 1)
    # The high word of the product. The true value is larger by less than 4.
    product = (
        (left >> half_word) * (right >> half_word)
        + ((left >> half_word) * (right & low_bits) >> half_word)
        + ((left & low_bits) * (right >> half_word) >> half_word)
    )
    dropped = 10 + signed(product >> np.uint64(63))  # That leaves 53 bits.
    past_halfway = (signed(product) & ((1 << dropped) - 1)) - (1 << (dropped - 1))
    if -4 <= past_halfway <= 0 or product < np.uint64(2**62):
        return UNSETTLED
    significand = signed(product >> np.uint64(dropped)) + (past_halfway > 0)
    power_of_two = scales[unsigned(exponent + MOST_EXPONENT)] + 64 + dropped - signed(zeros)
    return ((power_of_two + 1074) << 52) + significand


@inline
def _add_digits(lines: np.ndarray, at: int, digits: Any) -> tuple[int, Any]:
    """Append the digits from the offset `at` on to a number. Return where they end, and it."""
    while ZERO <= lines[unsigned(at)] <= NINE:
        digits = digits * np.uint64(10) + np.uint64(lines[unsigned(at)] - ZERO)
        at += 1
    return at, digits


@inline
def _decimal(lines: np.ndarray, at: int, leading: np.ndarray, scales: np.ndarray) -> Any:
    """Read a decimal at the offset `at`. Return where it ends, and its bits or UNSETTLED."""
    is_negative = lines[unsigned(at)] == MINUS
    start = at + is_negative
    at, digits = _add_digits(lines, start, np.uint64(0))
    is_plain = at > start
    exponent = 0
    if lines[unsigned(at)] == POINT:
        point = at
        at, digits = _add_digits(lines, at + 1, digits)
        exponent = point + 1 - at
    if at - start > MOST_DIGITS:  # Leading zeros and the point do not count.
        while lines[unsigned(start)] == ZERO or lines[unsigned(start)] == POINT:
            start += 1
        is_plain &= at - start - (0 < -exponent < at - start) <= MOST_DIGITS
    if lines[unsigned(at)] == SMALL_E or lines[unsigned(at)] == CAPITAL_E:
        sign = lines[unsigned(at + 1)]
        start = at + 1 + ((sign == MINUS) | (sign == PLUS))
        at, size = _add_digits(lines, start, np.uint64(0))
        is_plain &= 0 < at - start < 5
        exponent += -signed(size) if sign == MINUS else signed(size)
    bits = _nearest_bits(digits, exponent, leading, scales) if is_plain else UNSETTLED
    return at, bits | SIGN_BIT * is_negative


@inline
def _copy_field(
    lines: np.ndarray, at: int, separator: int, quoting: bool, copy: np.ndarray, size: int
) -> tuple[int, int]:
    """Append a field to the `size` bytes of `copy`. Return where it ends, and the new size."""
    is_quoted = quoting and lines[unsigned(at)] == QUOTE
    is_open = False
    while lines[unsigned(at)] != LINE_FEED and (is_open or lines[unsigned(at)] != separator):
        byte = lines[unsigned(at)]
        is_open ^= is_quoted and byte == QUOTE
        copy[unsigned(size)] = byte
        at += 1
        size += 1
    return at, size


@kernel
def _convert(
    lines: np.ndarray,
    separator: int,
    quoting: bool,
    is_numeric: np.ndarray,
    leading: np.ndarray,
    scales: np.ndarray,
    numbers: np.ndarray,
    row: int,
    texts: np.ndarray,
    unsettled: np.ndarray,
) -> tuple[int, int]:
    """Write the bits of the numbers to `numbers[:, row:]`, and the other fields to `texts`.

    Unsettled numbers go to `unsettled`, one to a line. Returns the sizes of those two texts, or -1
    if a line has too few or too many fields. The first column must not be numeric.
    """
    at = text_size = unsettled_size = 0
    while at < len(lines):
        place = 0
        for column in range(len(is_numeric)):
            ending = separator if column + 1 < len(is_numeric) else LINE_FEED
            if is_numeric[column]:
                stop, bits = _decimal(lines, at, leading, scales)
                if bits == UNSETTLED or lines[unsigned(stop)] != ending:
                    bits = UNSETTLED
                    stop, unsettled_size = _copy_field(
                        lines, at, separator, False, unsettled, unsettled_size
                    )
                    unsettled[unsigned(unsettled_size)] = LINE_FEED
                    unsettled_size += 1
                numbers[unsigned(place), unsigned(row)] = bits
                place += 1
            else:
                stop, text_size = _copy_field(lines, at, separator, quoting, texts, text_size)
                texts[unsigned(text_size)] = separator
                text_size += 1
            if lines[unsigned(stop)] != ending:
                return -1, -1
            at = stop + 1
        texts[unsigned(text_size - 1)] = LINE_FEED
        row += 1
    return text_size, unsettled_size
