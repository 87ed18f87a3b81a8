"""Writing edge lists."""

from collections.abc import Callable
from typing import BinaryIO

import numpy as np

from embedgraph.files.arrow import Names, as_arrow, text_array
from embedgraph.files.banners import symmetric_banner
from embedgraph.files.edge_checks import lone_lines
from embedgraph.files.edge_header import FEWEST_ROWS
from embedgraph.files.edges import reads_as_written
from embedgraph.files.output.vectors import exact_digits, joined, quoted, write_lines
from embedgraph.files.tables.column_words import stem
from embedgraph.files.tables.layout import SAMPLE_LINES

(TAB,) = text_array(["\t"])
# Only a tab separates these fields, so spaces inside a name need no quotes.
NEEDS_QUOTES = '[\t"]|^[ ,;#%\ufeff]| $'


def write_edges(
    stream: BinaryIO,
    edges: np.ndarray,
    sources: Names,
    targets: Names,
    weights: np.ndarray | None = None,
    symmetric: bool = False,
) -> None:
    """Write one edge to a line, with tabs between the source, the target and any weight.

    If `symmetric`, the first line says that each edge stands for both directions.
    """
    if symmetric:
        stream.write(symmetric_banner(weights is not None).encode())
    names = quoted(sources, NEEDS_QUOTES), quoted(targets, NEEDS_QUOTES)

    def lines(rows: slice) -> Names:
        source, target = (names[end].take(as_arrow(edges[rows, end])) for end in range(2))
        weight = () if weights is None else (TAB, exact_digits(weights[rows, None]))
        return joined(source, TAB, target, *weight)

    # A first line that shares no node with the others may be doubted as a header.
    is_first_alone = len(edges) >= FEWEST_ROWS and bool(lone_lines(edges)[0])
    _write_unambiguously(stream, len(edges), 1, lines, weights is not None, is_first_alone)


def write_edges_by_source(
    stream: BinaryIO, ids: np.ndarray, sources: Names, targets: Names
) -> None:
    """Write an edge from source i to each target that row i of `ids` lists."""
    width = ids.shape[1]
    quoted_targets = quoted(targets, NEEDS_QUOTES)

    def lines(rows: slice) -> Names:
        source_of_edge = np.repeat(np.arange(rows.stop - rows.start), width)
        source = quoted(sources[rows], NEEDS_QUOTES).take(as_arrow(source_of_edge))
        return joined(source, TAB, quoted_targets.take(as_arrow(ids[rows])))

    _write_unambiguously(stream, len(ids), width, lines, weighted=False)


def _write_unambiguously(
    stream: BinaryIO,
    rows: int,
    width: int,
    lines: Callable[[slice], Names],
    weighted: bool,
    is_first_alone: bool = False,
) -> None:
    """Write the edges, below a comment of headings if they would be misread without one.

    The first edge could pass for a header, for example. `lines` formats a slice of the `rows` rows,
    each of which holds `width` edges.
    """
    if not rows * width:
        return
    first = lines(slice(0, min(rows, SAMPLE_LINES // width + 2))).to_pylist()
    if is_first_alone or not reads_as_written(
        "".join(f"{line}\n" for line in first).encode(), weighted
    ):
        # A first edge that equals the headings would be skipped as a repeat of the header.
        headings = "from\tto" if "source" in stem(first[0]) else "source\ttarget"
        stream.write(f"# {headings}".encode() + b"\tweight" * weighted + b"\n")
    write_lines(stream, rows, 2 * width, lines)
