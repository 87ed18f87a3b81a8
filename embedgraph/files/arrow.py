"""Conversions between Arrow and numpy that work on the arrays' buffers.

Arrow's own conversions import pandas wherever it is installed, and that import takes longer than a
small run.
"""

from collections.abc import Iterable
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

Names: TypeAlias = Any  # An Arrow array of large strings.


def as_numpy(values: Any) -> np.ndarray:
    """Convert an Arrow array or chunked array of numbers or booleans, with no nulls, to numpy."""
    if values.type == pa.bool_():
        return as_numpy(values.cast(pa.uint8())).view(bool)
    chunks = values.chunks if isinstance(values, pa.ChunkedArray) else [values]
    return np.concatenate([np.from_dlpack(chunk) for chunk in chunks or [pa.nulls(0, values.type)]])


def first_true(mask: Any) -> int:
    """Return the index of the first true value in an Arrow array of booleans that has one."""
    return int(as_numpy(mask).argmax())


def first_broken_line(texts: Any) -> int | None:
    """Return the index of the first string with a line break or a zero byte, or None."""
    is_broken = pc.match_substring_regex(texts, r"[\r\n\x00]")
    return first_true(is_broken) if pc.any(is_broken).as_py() else None


def concatenated(columns: Iterable[Any]) -> Any:
    """Join chunked arrays end to end, without copying their chunks."""
    return pa.chunked_array([chunk for column in columns for chunk in column.chunks])


def as_arrow(values: np.ndarray) -> Any:
    """Convert a numpy array of numbers to a flat Arrow array."""
    buffer = pa.py_buffer(np.ascontiguousarray(values))
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), values.size, [None, buffer])


def texts_from_buffers(offsets: np.ndarray, data: Any) -> Names:
    """Make an Arrow array in which string i is `data[offsets[i]:offsets[i + 1]]`.

    The offsets must be int64. Nothing is copied.
    """
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(data)]
    return pa.Array.from_buffers(pa.large_string(), len(offsets) - 1, buffers)


def text_array(texts: Iterable[str]) -> Names:
    encoded = [text.encode() for text in texts]
    return texts_from_buffers(np.cumsum([0, *map(len, encoded)], dtype=np.int64), b"".join(encoded))


def text_column(texts: Iterable[str | None]) -> Any:
    """Make a column of a table from strings. An empty or missing one becomes null."""
    array = text_array(text or "" for text in texts).cast(pa.string())
    return pa.chunked_array(
        [
            pc.if_else(
                pc.binary_length(array).cast(pa.bool_()), array, pa.nulls(len(array), pa.string())
            )
        ]
    )


def lines_of(text: bytes) -> Names:
    """Split UTF-8 text, in which every line ends in a line feed, into an Arrow array of lines."""
    ends = np.flatnonzero(np.frombuffer(text, np.uint8) == ord("\n"))
    return texts_from_buffers(np.r_[0, ends - np.arange(len(ends))], text.replace(b"\n", b""))


def text_buffers(texts: Names) -> tuple[np.ndarray, np.ndarray]:
    """Return an Arrow array's offsets and bytes: string i is `bytes[offsets[i]:offsets[i + 1]]`."""
    _, offsets, data = texts.buffers()
    offset_type = np.int64 if texts.type == pa.large_string() else np.int32
    bounds = np.frombuffer(offsets, offset_type)[texts.offset : texts.offset + len(texts) + 1]
    return bounds, np.frombuffer(data or b"", np.uint8)


def holds_byte(column: Any, byte: int) -> bool:
    """Return whether any string of a chunked array contains the byte.

    This is many times faster than Arrow's own search.
    """
    buffers = map(text_buffers, filter(len, column.chunks))
    return any((data[bounds[0] : bounds[-1]] == byte).any() for bounds, data in buffers)
