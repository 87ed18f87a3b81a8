"""Reading named vectors in any of the formats that embedgraph writes."""

import logging
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from embedgraph.errors import EmbedgraphError, Setting, shorten
from embedgraph.files.arrow import Names, as_numpy, lines_of, text_array, text_buffers
from embedgraph.files.compression import without_compression_ending
from embedgraph.files.coordinates import named_coordinates
from embedgraph.files.matrices import is_npy, npy_matrix
from embedgraph.files.output.matrices import row_blocks
from embedgraph.files.parquet import parquet_columns
from embedgraph.files.point_tables import table_of_points
from embedgraph.files.reading import (
    as_lines,
    map_bytes,
    read_bytes,
    require_room_to_parse,
)
from embedgraph.files.tables.layout import Layout
from embedgraph.files.tables.numerals import is_number
from embedgraph.files.tables.table import Table, parse_rows
from embedgraph.geometry import without_padding

log = logging.getLogger(__name__)

WORD2VEC_HEADER = re.compile(rb"(?:\xef\xbb\xbf)?(\d{1,12}) (\d{1,9}) *\r?\n")


@dataclass(frozen=True)
class Vectors:
    """The named vectors in a file. A name may be repeated."""

    path: str
    names: Names
    values: np.ndarray  # (rows, dimension), finite.

    def name(self, row: int) -> str:
        """Return a row's name, quoted and shortened for a message."""
        return shorten(self.names[row].as_py())

    def with_dimension(self, dimension: int) -> np.ndarray:
        """Check the dimension, and return the values as float64 without any padding.

        The padding is the zero that the `padded` format adds to each vector.
        """
        values = without_padding(self.values, dimension)
        if (width := values.shape[1]) != dimension:
            raise EmbedgraphError(
                f"{self.path}: holds vectors of dimension {width}, but ",
                Setting("dimension"),
                f" is {dimension}; give ",
                Setting("dimension", width),
            )
        return values.astype(np.float64)

    def rows_of(self, names: Names) -> np.ndarray:
        """Return the row of each name: the last if it has several, or -1 if it has none."""
        from_end = pc.index_in(names, self.names[::-1])
        rows = np.full(len(names), -1)
        rows[as_numpy(from_end.is_valid())] = len(self.names) - 1 - as_numpy(from_end.drop_null())
        return rows

    def match(self, nodes: Names) -> tuple[np.ndarray, np.ndarray]:
        """Return the indices of the nodes that have a vector, and the rows of those vectors.

        A vector whose name is not among the nodes is an error.
        """
        known = as_numpy(pc.is_in(self.names, nodes))
        if not known.all():
            raise EmbedgraphError(
                f"{self.path}: {self.name(int(known.argmin()))} is not in the graph "
                f"({np.count_nonzero(~known)} of its names are not); remove those rows"
            )
        rows = self.rows_of(nodes)
        return np.flatnonzero(rows >= 0), rows[rows >= 0]

    def of(self, names: Names) -> np.ndarray:
        """Return the vector of each name. A name that has no vector is an error."""
        rows = self.rows_of(names)
        if len(missing := np.flatnonzero(rows < 0)):
            raise EmbedgraphError(
                f"{self.path}: has no vector for {shorten(names[missing[0]].as_py())} "
                f"({len(missing)} of {len(names)} nodes lack one); use vectors trained on this "
                "graph"
            )
        if unused := len(self.names) - len(names):
            left_out = int(np.setdiff1d(np.arange(len(self.names)), rows)[0])
            log.info(
                f"{self.path}: left out {unused} vectors that are repeated or not asked for, "
                f"such as {self.name(left_out)}"
            )
        return self.values[rows]


def names_path(npy_path: str) -> str:
    """Return the path of the text file that holds the row names of a .npy file, one to a line."""
    return re.sub(r"\.npy$", "", without_compression_ending(npy_path), flags=re.I) + ".names.txt"


def read_vectors(path: str) -> Vectors:
    """Read a .npy file, a word2vec file, or a table of named rows, as text or Parquet."""
    mapped = map_bytes(path)
    if is_npy(mapped):
        values = npy_matrix(path, mapped)
        names = npy_names(path, len(values))
        return _require_finite(
            Vectors(path, numbered(len(values)) if names is None else names, values)
        )
    require_room_to_parse(path, len(mapped))
    if stored := parquet_columns(path, mapped):
        return vectors_in_table(stored.as_table(keep_numbers=True))
    data = mapped.tobytes()
    del mapped
    if vectors := word2vec_vectors(path, data):
        return vectors
    return vectors_in_table(table_of_points(path, as_lines(path, data), form=None))


def word2vec_vectors(path: str, data: bytes) -> Vectors | None:
    """Parse a word2vec file, text or binary. Return None if the data is in another format."""
    header = WORD2VEC_HEADER.match(data)
    if header is None:
        return None
    count, dimension = int(header[1]), int(header[2])
    first_line = data[header.end() : data.find(b"\n", header.end()) % (len(data) + 1)]
    first_fields = first_line.decode(errors="replace").rstrip(" \r").split(" ")
    if not all(map(is_number, first_fields[1:])) or len(first_fields) == 1:
        is_binary = re.search(rb"[^\t\r\n -~]", data[header.end() :][:4096].partition(b" ")[2])
        if is_binary:
            return _require_finite(_word2vec_binary(path, data, header.end(), count, dimension))
    if len(first_fields) != dimension + 1:
        return None
    layout = Layout(" ", [header[0].decode()], dimension + 1, quoting=False)
    table = parse_rows(path, as_lines(path, data), layout)
    if len(table) == count:
        return vectors_in_table(table)
    if dimension == 1:  # Then the first line could as well be a row: a name and a number.
        return None
    raise EmbedgraphError(
        f"{path}:1: promises {count} vectors, but {len(table)} follow; write it again"
    )


def numbered(count: int) -> Names:
    """Return the names "0", "1", "2" and so on, for `count` rows that have no names."""
    return pa.arange(0, count).cast(pa.large_string())


def vectors_in_table(table: Table) -> Vectors:
    names, values = named_coordinates(table, form=None)
    return Vectors(table.path, numbered(len(values)) if names is None else names, values)


def npy_names(npy_path: str, count: int) -> Names | None:
    """Read the `count` row names beside a .npy file. Return None if there is no file of names."""
    path = names_path(npy_path)
    if not Path(path).is_file():
        return None
    names = lines_of(as_lines(path, read_bytes(path)).rstrip(b"\n") + b"\n")
    if len(names) != count:
        raise EmbedgraphError(
            f"{path}: has {len(names)} names for the {count} rows of {npy_path}; write both again"
        )
    if not (lengths := np.diff(text_buffers(names)[0])).all():
        raise EmbedgraphError(f"{path}:{lengths.argmin() + 1}: is empty; give each row a name")
    return names


def _word2vec_binary(path: str, data: bytes, start: int, count: int, dimension: int) -> Vectors:
    """Parse the vectors of a binary word2vec file, which begin at the offset `start`."""
    size_error = EmbedgraphError(
        f"{path}: does not hold the {count} vectors of {dimension} numbers that its first line "
        f"promises; write it again"
    )
    if not 0 < count * dimension * 4 <= len(data):
        raise size_error
    names = []
    rows = []
    for _ in range(count):
        space = data.find(b" ", start)
        if space < 0 or space + 1 + 4 * dimension > len(data):
            raise size_error
        try:
            names.append(data[start:space].lstrip(b"\n").decode())
        except UnicodeDecodeError:
            raise EmbedgraphError(
                f"{path}: the name of vector {len(names) + 1} is not UTF-8; write it again"
            ) from None
        start = space + 1 + 4 * dimension
        rows.append(data[space + 1 : start])
    if data[start:].strip():
        raise size_error
    return Vectors(path, text_array(names), np.frombuffer(b"".join(rows), "<f4").reshape(count, -1))


def _require_finite(vectors: Vectors) -> Vectors:
    """Return the vectors, after refusing any that is not finite."""
    for rows in row_blocks(*vectors.values.shape):
        if not (finite := np.isfinite(vectors.values[rows])).all():
            name = vectors.name(rows.start + int(finite.all(axis=1).argmin()))
            raise EmbedgraphError(
                f"{vectors.path}: the vector of {name} is not finite; train it again"
            )
    return vectors
