"""The commands' readers and writers, for Python programs.

Keywords are the commands' flags: `columns`, `header`, `row_names`, `separator` and `encoding`.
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
    """The names, and rows of source, target and any weight, in which node i is `names[i]`."""
    listed = edges.read_edges(os.fspath(path), TableFormat(**table), weighted=True)
    rows = listed.edges
    if listed.weights is not None:
        rows = np.column_stack([rows, listed.weights])
    if listed.symmetric:
        others = rows[rows[:, 0] != rows[:, 1]]
        others[:, [0, 1]] = others[:, [1, 0]]
        rows = np.vstack([rows, others])
    return listed.names.to_pylist(), rows


def read_points(path: AnyPath, **table: Any) -> tuple[list[str] | None, np.ndarray]:
    """Any row names, and the matrix. That of a binary file is mapped, and is read-only."""
    found = points.read_points(os.fspath(path), TableFormat(**table))
    return None if found.names is None else found.names.to_pylist(), found.values


def read_vectors(path: AnyPath) -> tuple[list[str], np.ndarray]:
    found = vectors.read_vectors(os.fspath(path))
    return found.names.to_pylist(), np.require(found.values, requirements="W")


def write_vectors(
    path: AnyPath, names: Iterable[object], values: ArrayLike, output_format: str = "csv"
) -> None:
    check_choice("output_format", output_format, VECTOR_FORMATS)
    texts, matrix = list(map(str, names)), np.asarray(values)
    matrix = matrix if matrix.dtype == np.float32 else matrix.astype(np.float64, copy=False)
    if matrix.ndim != 2 or len(matrix) != len(texts) or not matrix.size:
        raise EmbedgraphError(f"{len(texts)} names need a row each, not the shape {matrix.shape}")
    if not np.isfinite(matrix).all():
        raise EmbedgraphError("the vectors must be finite")
    if unfit := list(filter(re.compile(r"\A\Z|[\r\n\0]").search, texts)):
        raise EmbedgraphError(f"a name must be one line of text, unlike {unfit[0]!r}")
    vector_writer.output_paths(os.fspath(path), output_format)  # Refuses a path that cannot be.
    vector_writer.check_names(fit := text_array(texts), output_format)
    vector_writer.write_vectors(os.fspath(path), fit, matrix, output_format)
