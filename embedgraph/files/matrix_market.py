"""Reading a MatrixMarket file through SciPy.

SciPy trusts the stated sizes, reads `0,5` as 0, and crashes on a zero byte or an unfinished last
line. So it is given a header that has been checked, and a body without those faults.
"""

import io
import re
from dataclasses import dataclass
from typing import Any

import numpy as np

from embedgraph.compute.jit import kernel
from embedgraph.compute.memory import require_memory
from embedgraph.compute.threads import Workers
from embedgraph.errors import EmbedgraphError, shorten
from embedgraph.files.libraries import library_errors
from embedgraph.files.reading import Buffer, line_at
from embedgraph.limits import MAX_NODES

BANNER = re.compile(rb"(?:\xef\xbb\xbf)?\s*+%++ *MatrixMarket\b([^\r\n]*)", re.IGNORECASE)
COMMENTS_AND_SIZES = re.compile(rb"(?:\s*+[%#].*+)*+\s*+(.*)\n")
FIRST_ENTRY = re.compile(rb"\s*+(.*)")
NUMBER_BYTES = b"0123456789+-.eE \t\n"
BLOCK_BYTES = 2**15
SCANNED_BYTES = 2**24  # By one thread at a time.
BYTES_PER_ENTRY = 40


@dataclass(frozen=True)
class MarketFile:
    matrix: Any  # A `coo_array` whose entries are in the order of the file.
    symmetry: str  # "general", "symmetric" or "skew-symmetric".
    has_values: bool


def is_matrix_market(data: Buffer) -> bool:
    return BANNER.match(data) is not None


def read_matrix_market(path: str, data: Buffer) -> MarketFile:
    """Read the entries that the file lists, which for a symmetric matrix are one triangle."""
    import scipy.io
    from scipy import sparse

    if b"\r" in data[:BLOCK_BYTES]:  # `_plain_numbers` finds any later ones.
        data = _with_line_feeds(data[:])
    if data[-1:] != b"\n":
        data = data[:] + b"\n"
    banner = BANNER.match(data)
    assert banner is not None
    layout, field, symmetry = _kind(path, banner[1].decode("latin-1").lower().split())
    header = COMMENTS_AND_SIZES.match(data, banner.end())
    if header is None:
        raise EmbedgraphError(f"{path}: ends before its line of sizes; fetch the file again")
    start = header.end()
    sizes_line = line_at(data[:start], header.start(1))
    place = f"{path}:{sizes_line}: the sizes {shorten(header[1].decode('latin-1'))}"
    sizes = _sizes(place, header[1], layout, symmetry)
    data = _plain_numbers(path, data, start)
    mismatch = f"{place} do not match the entries below; fetch the file again"
    if layout == "array":
        count = _stored_values(sizes, symmetry)
        is_blank = np.frombuffer(data, np.uint8, offset=start - 1) <= ord(" ")
        if count != np.count_nonzero(is_blank[:-1] & ~is_blank[1:]):
            raise EmbedgraphError(mismatch)
    else:
        count = sizes[2]
        if count * len("1 1\n") > len(data) - start:
            raise EmbedgraphError(mismatch)
        first = FIRST_ENTRY.match(data, start)
        if first and len(first[1].split()) == 2:  # Many such files claim to hold values.
            field = "pattern"
    require_memory(BYTES_PER_ENTRY * count, f"reading {path}", "use a smaller file")
    # The comments become empty ones, so that SciPy's messages give the file's own line numbers.
    checked_header = (
        f"%%MatrixMarket matrix {layout} {field} {symmetry if layout == 'array' else 'general'}\n"
        + "%\n" * (sizes_line - 2)
        + " ".join(map(str, sizes))
        + "\n"
    )
    with library_errors(path, "MatrixMarket", "mend that line or the sizes, or fetch it again"):
        try:
            matrix = scipy.io.mmread(_Stream(checked_header.encode(), data, start))
        except ValueError as error:
            if re.search("Truncated file|Too many lines", str(error)):
                raise EmbedgraphError(mismatch) from None
            raise
    if layout == "array":
        matrix = matrix if symmetry == "general" else np.tril(matrix)
        matrix = sparse.coo_array(matrix)
    return MarketFile(matrix, symmetry, has_values=field != "pattern")


def whole_matrix(file: MarketFile) -> Any:
    """Return the matrix as a `coo_array`, with both triangles if it is symmetric."""
    from scipy import sparse

    matrix = file.matrix
    if file.symmetry == "general":
        return sparse.coo_array(matrix)
    mirrored = matrix.row != matrix.col
    sign = 1 if file.symmetry == "symmetric" else -1
    values = np.r_[matrix.data, sign * matrix.data[mirrored]]
    rows = np.r_[matrix.row, matrix.col[mirrored]]
    columns = np.r_[matrix.col, matrix.row[mirrored]]
    return sparse.coo_array((values, (rows, columns)), matrix.shape)


def _with_line_feeds(text: bytes) -> bytes:
    return text.replace(b"\r\n", b"\n").replace(b"\r", b"\n")


def _kind(path: str, words: list[str]) -> tuple[str, str, str]:
    """Return the layout, field and symmetry that a banner's words state."""
    layout = next((word for word in words if word in ("coordinate", "array")), None)
    if layout is None or {"complex", "vector"} & set(words) or {"array", "pattern"} <= set(words):
        raise EmbedgraphError(
            f"{path}:1: only a real, integer or pattern matrix can be read; save one with "
            "scipy.io.mmwrite"
        )
    # Integers are read as reals, because SciPy would drop any fractions without a word.
    field = "pattern" if "pattern" in words else "real"
    if "skew-symmetric" in words:
        return layout, field, "skew-symmetric"
    return layout, field, "symmetric" if {"symmetric", "hermitian"} & set(words) else "general"


def _sizes(place: str, line: bytes, layout: str, symmetry: str) -> list[int]:
    """Return the numbers of rows and columns, and of entries in the coordinate layout."""
    words = line.replace(b",", b" ").split()
    if len(words) != (2 if layout == "array" else 3) or not all(map(bytes.isdigit, words)):
        expected = "rows and columns" if layout == "array" else "rows, columns and entries"
        raise EmbedgraphError(f"{place} must count the {expected}; mend that line")
    sizes = [int(word[:30]) for word in words]
    if not all(0 < size <= MAX_NODES for size in sizes[:2]):
        raise EmbedgraphError(f"{place} must be from 1 to {MAX_NODES:,}; mend that line")
    if symmetry != "general" and sizes[0] != sizes[1]:
        raise EmbedgraphError(f"{place} of a {symmetry} matrix must be equal; mend that line")
    return sizes


def _stored_values(sizes: list[int], symmetry: str) -> int:
    """Return how many values a file in the array layout lists."""
    rows, columns = sizes
    if symmetry == "general":
        return rows * columns
    return rows * (rows + (1 if symmetry == "symmetric" else -1)) // 2


def _plain_numbers(path: str, data: Buffer, start: int) -> Buffer:
    """Return the file with only numbers from `start` on, in the form that SciPy reads."""
    body = np.frombuffer(data, np.uint8, offset=start - 1)
    with Workers(1 if len(body) < SCANNED_BYTES else None) as workers:
        parts = (
            body[part.start : part.stop + 1] for part in workers.slices(len(body), SCANNED_BYTES)
        )
        is_plain = not any(workers.map(_holds_stray_byte, parts))
    if is_plain:
        return data
    entries = _with_line_feeds(data[start:]).replace(b" +", b" ").replace(b"\t+", b"\t")
    if b"," in entries:
        if re.match(rb"\s*+\d++,", entries):
            entries = entries.replace(b",", b" ")
        elif b"." not in entries and re.search(rb",(?!\d{3}\b)\d", entries):  # Unlike 1,200.
            entries = entries.replace(b",", b".")
    data = data[:start] + entries
    if stray := entries.translate(None, NUMBER_BYTES):
        offset = data.index(stray[:1], start)
        line = data[data.rfind(b"\n", 0, offset) + 1 : data.index(b"\n", offset)]
        raise EmbedgraphError(
            f"{path}:{line_at(data, offset)}: {shorten(line.decode('latin-1'))} holds more than "
            "plain finite numbers; mend that line"
        )
    return data


@kernel
def _holds_stray_byte(text: np.ndarray) -> bool:
    """Return whether a byte after the first is not in NUMBER_BYTES, or is a number's leading +.

    The loop has no branches, so that it is vectorised.
    """
    found = False
    for index in range(len(text) - 1):
        byte = text[index + 1]
        is_digit = (byte >= ord("0")) & (byte <= ord("9"))
        is_blank = (byte == ord(" ")) | (byte == ord("\t")) | (byte == ord("\n"))
        is_inner_plus = (byte == ord("+")) & (text[index] > ord(" "))
        is_mark = is_inner_plus | (byte == ord("-")) | (byte == ord("."))
        found |= not (is_digit | is_blank | is_mark | (byte == ord("e")) | (byte == ord("E")))
    return found


class _Stream:
    """A header followed by `data[start:]`, as a file that can be read without copying it first."""

    def __init__(self, header: bytes, data: Buffer, start: int) -> None:
        self._header = io.BytesIO(header)
        self._body = io.BytesIO(data) if isinstance(data, bytes) else data
        self._body.seek(start)

    def read(self, _size: int = -1) -> bytes:
        """Return the next block. SciPy asks for small ones, but is faster with larger ones."""
        return self._header.read() or self._body.read(BLOCK_BYTES)
