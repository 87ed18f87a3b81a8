"""Formatting rows of float32 as text, several times faster than a general formatter."""

import numpy as np

from embedgraph.compute.jit import inline, kernel, unsigned
from embedgraph.files.arrow import Names, texts_from_buffers

SMALLEST, LARGEST = 1e-13, 1e8  # The magnitudes, apart from 0, that `exact_decimals` can format.
MOST_BYTES_PER_VALUE = 26
MINUS, POINT, SPACE, ZERO = b"-. 0"
PAIRS = np.array([list(f"{number:02d}".encode()) for number in range(100)], np.uint8)
POWERS = np.array([float(10**power) for power in range(23)])  # float64 holds these exactly.


def six_decimals(values: np.ndarray) -> Names:
    """Format each row as the C++ LINE does, with printf's `%f `. Values must be under 1e12."""
    return _as_text(values, exact=False)


def fits_exact_decimals(values: np.ndarray) -> bool:
    """Return whether the values are float32 and in the range that `exact_decimals` can format."""
    magnitudes = np.abs(values)
    return (
        values.dtype == np.float32
        and not ((magnitudes > LARGEST) | ((magnitudes < SMALLEST) & (magnitudes > 0))).any()
    )


def exact_decimals(values: np.ndarray) -> Names:
    """Format each row with spaces between its values, so that they read back to the same bits.

    Each value takes at most nine significant digits.
    """
    return _as_text(values, exact=True)


def _as_text(values: np.ndarray, exact: bool) -> Names:
    offsets = np.zeros(len(values) + 1, np.int64)
    text = np.empty(values.size * MOST_BYTES_PER_VALUE, np.uint8)
    rows = np.ascontiguousarray(values, np.float32)
    _format_rows(rows, rows.view(np.int32), exact, PAIRS, POWERS, offsets, text)
    return texts_from_buffers(offsets, text)


@inline
def _write_decimal(
    number: np.uint64,
    decimals: int,
    pairs: np.ndarray,
    powers: np.ndarray,
    text: np.ndarray,
    at: int,
) -> int:
    """Write `number / 10**decimals` into `text` from `at` on, and return the offset after it.

    `decimals` must not be 0.
    """
    digits = decimals + 1
    while number >= powers[unsigned(digits)] and digits < len(powers) - 1:
        digits += 1
    # Write all digits one place too far right, then move the whole part back to fit the point in.
    for end in range(at + 1 + digits, at + 1, -2):
        pair, number = number % unsigned(100), number // unsigned(100)
        text[unsigned(end - 2)], text[unsigned(end - 1)] = pairs[pair, 0], pairs[pair, 1]
    for place in range(at, at + digits - decimals):
        text[unsigned(place)] = text[unsigned(place + 1)]
    text[unsigned(at + digits - decimals)] = POINT
    return at + digits + 1


@kernel
def _format_rows(
    rows: np.ndarray,
    bits: np.ndarray,
    exact: bool,
    pairs: np.ndarray,
    powers: np.ndarray,
    offsets: np.ndarray,
    text: np.ndarray,
) -> None:
    """Write the rows into `text`, and the offset at which row i ends into `offsets[i + 1]`.

    `bits` is `rows` viewed as int32. If `exact`, the values read back to the same bits. Otherwise
    each has six decimals.
    """
    at = 0
    for row in range(len(rows)):
        for column in range(rows.shape[1]):
            text[unsigned(at)] = MINUS
            at += bits[row, column] < 0
            magnitude = abs(np.float64(rows[row, column]))
            decimals = 6
            if exact and magnitude:
                # Use eight significant digits, or nine if eight would not read back the same.
                # 1233 / 4096 approximates log10(2).
                exponent = (bits[row, column] >> 23 & 255) - 127
                decimals = min(max(7 - (exponent * 1233 >> 12), 1), len(powers) - 2)
                decimals -= decimals > 1 and magnitude * powers[decimals] >= 1e8
                decimals += (
                    np.float32(np.rint(magnitude * powers[decimals]) / powers[decimals])
                    != magnitude
                )
            # With six decimals the product is exact, so this rounds as printf does.
            at = _write_decimal(
                unsigned(np.rint(magnitude * powers[decimals])), decimals, pairs, powers, text, at
            )
            if exact:
                while text[unsigned(at - 1)] == ZERO:
                    at -= 1
                at -= text[unsigned(at - 1)] == POINT
            text[unsigned(at)] = SPACE
            at += 1
        at -= exact
        offsets[row + 1] = at
