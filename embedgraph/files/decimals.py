"""float32 rows as printf's `%f ` would write them, which is how the C++ LINE does."""

import numpy as np

from embedgraph.compute.jit import kernel, unsigned
from embedgraph.files.arrow import Names, texts_from_buffers

MOST_BYTES = 21  # For values under 1e12.
ZERO, MINUS, POINT, SPACE = b"0-. "
TRIPLES = np.array([list(f"{number:03d}".encode()) for number in range(1000)], np.uint8)


def six_decimals(values: np.ndarray) -> Names:
    offsets, text = (
        np.zeros(len(values) + 1, np.int64),
        np.empty(values.size * MOST_BYTES, np.uint8),
    )
    rows = np.ascontiguousarray(values, np.float32)
    _format(rows, rows.view(np.int32), TRIPLES, offsets, text)
    return texts_from_buffers(offsets, text)


@kernel
def _format(
    rows: np.ndarray, bits: np.ndarray, triples: np.ndarray, offsets: np.ndarray, text: np.ndarray
) -> None:
    at = 0
    for row in range(len(rows)):
        for column in range(rows.shape[1]):
            text[unsigned(at)] = MINUS
            at += bits[row, column] < 0
            # The product is exact in float64, so this rounds as printf does.
            millionths = unsigned(np.rint(abs(np.float64(rows[row, column])) * 1e6))
            whole, fraction = millionths // unsigned(10**6), millionths % unsigned(10**6)
            digits, power = 1, unsigned(10)
            while power <= whole:
                digits, power = digits + 1, power * unsigned(10)
            for place in range(at + digits - 1, at - 1, -1):
                text[unsigned(place)], whole = ZERO + whole % unsigned(10), whole // unsigned(10)
            at += digits
            text[unsigned(at)], text[unsigned(at + 7)] = POINT, SPACE
            for place in range(3):
                text[unsigned(at + 1 + place)] = triples[fraction // unsigned(1000), place]
                text[unsigned(at + 4 + place)] = triples[fraction % unsigned(1000), place]
            at += 8
        offsets[row + 1] = at
