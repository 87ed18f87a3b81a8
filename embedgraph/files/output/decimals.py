"""Rows of float32 as text, several times faster than a general formatter."""

import numpy as np

from embedgraph.compute.jit import inline, kernel, unsigned
from embedgraph.files.arrow import Names, texts_from_buffers

SMALLEST, LARGEST = 1e-13, 1e8  # Sizes other than 0 that `exact_decimals` takes.
MOST_BYTES = 26
MINUS, POINT, SPACE, ZERO = b"-. 0"
PAIRS = np.array([list(f"{number:02d}".encode()) for number in range(100)], np.uint8)
POWERS = np.array([float(10**power) for power in range(23)])  # All exact.


def six_decimals(values: np.ndarray) -> Names:
    """As printf's `%f ` would write values under 1e12, which is how the C++ LINE does."""
    return _as_text(values, exact=False)


def fits_exact_decimals(values: np.ndarray) -> bool:
    sizes = np.abs(values)
    return (
        values.dtype == np.float32
        and not ((sizes > LARGEST) | ((sizes < SMALLEST) & (sizes > 0))).any()
    )


def exact_decimals(values: np.ndarray) -> Names:
    """In at most nine digits that read back to the same bits, with spaces between."""
    return _as_text(values, exact=True)


def _as_text(values: np.ndarray, exact: bool) -> Names:
    offsets, text = (
        np.zeros(len(values) + 1, np.int64),
        np.empty(values.size * MOST_BYTES, np.uint8),
    )
    rows = np.ascontiguousarray(values, np.float32)
    _format(rows, rows.view(np.int32), exact, PAIRS, POWERS, offsets, text)
    return texts_from_buffers(offsets, text)


@inline
def _write(
    number: np.uint64,
    decimals: int,
    pairs: np.ndarray,
    powers: np.ndarray,
    text: np.ndarray,
    at: int,
) -> int:
    """Write number / 10**decimals, where `decimals` is not 0. Returns the place after it."""
    digits = decimals + 1
    while number >= powers[unsigned(digits)] and digits < len(powers) - 1:
        digits += 1
    for end in range(at + 1 + digits, at + 1, -2):  # One place to the right, to make room.
        pair, number = number % unsigned(100), number // unsigned(100)
        text[unsigned(end - 2)], text[unsigned(end - 1)] = pairs[pair, 0], pairs[pair, 1]
    for place in range(at, at + digits - decimals):
        text[unsigned(place)] = text[unsigned(place + 1)]
    text[unsigned(at + digits - decimals)] = POINT
    return at + digits + 1


@kernel
def _format(
    rows: np.ndarray,
    bits: np.ndarray,
    exact: bool,
    pairs: np.ndarray,
    powers: np.ndarray,
    offsets: np.ndarray,
    text: np.ndarray,
) -> None:
    at = 0
    for row in range(len(rows)):
        for column in range(rows.shape[1]):
            text[unsigned(at)] = MINUS
            at += bits[row, column] < 0
            size, decimals = abs(np.float64(rows[row, column])), 6
            if exact and size:
                # Eight digits, or nine: 1233 / 4096 is log10(2).
                exponent = (bits[row, column] >> 23 & 255) - 127
                decimals = min(max(7 - (exponent * 1233 >> 12), 1), len(powers) - 2)
                decimals -= decimals > 1 and size * powers[decimals] >= 1e8
                decimals += np.float32(np.rint(size * powers[decimals]) / powers[decimals]) != size
            # With six decimals the product is exact, so this rounds as printf does.
            at = _write(
                unsigned(np.rint(size * powers[decimals])), decimals, pairs, powers, text, at
            )
            if exact:
                while text[unsigned(at - 1)] == ZERO:
                    at -= 1
                at -= text[unsigned(at - 1)] == POINT
            text[unsigned(at)] = SPACE
            at += 1
        at -= exact
        offsets[row + 1] = at
