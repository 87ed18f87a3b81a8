"""The readers and writers that the commands use, for Python programs.

`read_edges` and `read_points` take the table settings as keywords: `columns`, `header`, `separator`
and `encoding`. `read_edges` also takes `bipartite`, and `read_points` takes `row_names`.
"""

import os
import re
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from embedgraph.errors import EmbedgraphError, check_choice
from embedgraph.files import edges, points, vectors
from embedgraph.files.arrow import text_array
from embedgraph.files.formats import VECTOR_FORMATS, TableFormat
from embedgraph.files.output import vectors as vector_writer

AnyPath = str | os.PathLike[str]


def read_edges(path: AnyPath, **table: Any) -> tuple[list[str], np.ndarray]:
    """Read an edge list, and return the names and an array in which node i is `names[i]`.

    Each row of the array holds a source, a target and, if the file has weights, a weight. A file
    that declares itself symmetric gives each edge in both directions.
    """
    graph = edges.read_edges(os.fspath(path), TableFormat(**table), weighted=True)
    rows = graph.edges
    if graph.weights is not None:
        rows = np.column_stack([rows, graph.weights])
    if graph.symmetric:
        reversed_rows = rows[rows[:, 0] != rows[:, 1]]
        reversed_rows[:, [0, 1]] = reversed_rows[:, [1, 0]]
        rows = np.vstack([rows, reversed_rows])
    return graph.names.to_pylist(), rows


def read_points(path: AnyPath, **table: Any) -> tuple[list[str] | None, np.ndarray]:
    """Read points, and return their names, or None if they have none, and their matrix.

    The matrix of a binary file is read-only, and is memory-mapped where possible.
    """
    found = points.read_points(os.fspath(path), TableFormat(**table))
    return None if found.names is None else found.names.to_pylist(), found.values


def read_vectors(path: AnyPath) -> tuple[list[str], np.ndarray]:
    """Read vectors in any format that `write_vectors` writes, and return the names and matrix."""
    found = vectors.read_vectors(os.fspath(path))
    return found.names.to_pylist(), np.require(found.values, requirements="W")


def write_vectors(
    path: AnyPath, names: Iterable[object], values: ArrayLike, output_format: str | None = None
) -> None:
    """Write each name and its row of `values`.

    `output_format` is "csv", "padded", "word2vec", "word2vec-binary", "npy" or "parquet". The
    default is "csv", or "parquet" for a file that is named so.
    """
    output_format = vector_writer.choose_format(os.fspath(path), output_format)
    check_choice("output_format", output_format, VECTOR_FORMATS)
    texts = list(map(str, names))
    matrix = np.asarray(values)
    matrix = matrix if matrix.dtype == np.float32 else matrix.astype(np.float64, copy=False)
    if matrix.ndim != 2 or len(matrix) != len(texts) or not matrix.size:
        raise EmbedgraphError(f"{len(texts)} names need a row each, not the shape {matrix.shape}")
    if not np.isfinite(matrix).all():
        raise EmbedgraphError("the vectors must be finite")
    if bad_names := list(filter(re.compile(r"\A\Z|[\r\n\0]").search, texts)):
        raise EmbedgraphError(f"a name must be one line of text, unlike {bad_names[0]!r}")
    vector_writer.output_paths(os.fspath(path), output_format)  # Refuses an unsuitable path.
    name_array = text_array(texts)
    vector_writer.check_names(name_array, output_format)
    vector_writer.write_vectors(os.fspath(path), name_array, matrix, output_format)
