"""Moving between Arrow and numpy by their buffers.

Arrow's own conversions import pandas wherever it is installed, which takes longer than a small run.
"""

from collections.abc import Iterable
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa

Names: TypeAlias = Any  # An Arrow array of large strings.


def as_numpy(values: Any) -> np.ndarray:
    """An array or chunked array of numbers or booleans, which holds no nulls."""
    if values.type == pa.bool_():
        return as_numpy(values.cast(pa.uint8())).view(bool)
    chunks = values.chunks if isinstance(values, pa.ChunkedArray) else [values]
    return np.concatenate([np.from_dlpack(chunk) for chunk in chunks or [pa.nulls(0, values.type)]])


def first_true(mask: Any) -> int:
    """Return the index of the first true value in an Arrow array of booleans that has one."""
    return int(as_numpy(mask).argmax())


def concatenated(columns: Iterable[Any]) -> Any:
    """Join chunked arrays end to end, without copying their chunks."""
    return pa.chunked_array([chunk for column in columns for chunk in column.chunks])


def as_arrow(values: np.ndarray) -> Any:
    """An array of numbers, flattened."""
    buffer = pa.py_buffer(np.ascontiguousarray(values))
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), values.size, [None, buffer])


def texts_from_buffers(offsets: np.ndarray, data: Any) -> Names:
    """The inverse of `text_buffers`, for int64 offsets. Nothing is copied."""
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(data)]
    return pa.Array.from_buffers(pa.large_string(), len(offsets) - 1, buffers)


def text_array(texts: Iterable[str]) -> Names:
    encoded = [text.encode() for text in texts]
    return texts_from_buffers(np.cumsum([0, *map(len, encoded)], dtype=np.int64), b"".join(encoded))


def lines_of(text: bytes) -> Names:
    """UTF-8 lines, each of which ends in a line feed."""
    ends = np.flatnonzero(np.frombuffer(text, np.uint8) == ord("\n"))
    return texts_from_buffers(np.r_[0, ends - np.arange(len(ends))], text.replace(b"\n", b""))


def text_buffers(texts: Names) -> tuple[np.ndarray, np.ndarray]:
    """(offsets, bytes): text i is `bytes[offsets[i]:offsets[i + 1]]`."""
    _, offsets, data = texts.buffers()
    kind = np.int64 if texts.type == pa.large_string() else np.int32
    bounds = np.frombuffer(offsets, kind)[texts.offset : texts.offset + len(texts) + 1]
    return bounds, np.frombuffer(data or b"", np.uint8)


def holds_byte(column: Any, byte: int) -> bool:
    """Whether any text of a chunked array does. Many times faster than Arrow's own search."""
    buffers = map(text_buffers, filter(len, column.chunks))
    return any((data[bounds[0] : bounds[-1]] == byte).any() for bounds, data in buffers)
