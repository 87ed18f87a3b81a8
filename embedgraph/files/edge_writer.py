"""Writing edge lists."""

from typing import BinaryIO

import numpy as np

from embedgraph.files.arrow import Names, as_arrow, text_array
from embedgraph.files.vector_writer import exact_digits, joined, quoted, write_lines

(TAB,) = text_array(["\t"])
# Only a tab parts these fields, so spaces inside a name need no quotes.
NEEDS_QUOTES = '[\t"]|^[ #%\ufeff]| $'


def write_edges(
    stream: BinaryIO,
    edges: np.ndarray,
    sources: Names,
    targets: Names,
    weights: np.ndarray | None = None,
) -> None:
    names = quoted(sources, NEEDS_QUOTES), quoted(targets, NEEDS_QUOTES)

    def lines(rows: slice) -> Names:
        source, target = (names[end].take(as_arrow(edges[rows, end])) for end in range(2))
        weight = () if weights is None else (TAB, exact_digits(weights[rows, None]))
        return joined(source, TAB, target, *weight)

    write_lines(stream, len(edges), 2, lines)
