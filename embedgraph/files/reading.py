"""Reading the bytes of a file, and turning them into clean UTF-8 lines."""

import codecs
import contextlib
import gzip
import io
import os
import sys
import zlib
from pathlib import Path
from typing import BinaryIO

import numpy as np

from embedgraph.compute.memory import require_memory
from embedgraph.errors import EmbedgraphError, Part, Setting
from embedgraph.limits import MAX_LINE_BYTES

GZIP_MAGIC = b"\x1f\x8b\x08"
NPY_MAGIC = b"\x93NUMPY"
BLOCK_BYTES = 2**24
BLOCK_CHARACTERS = 2**18
COPIES_WHILE_PARSING = 3
# The first bytes of files that are not text, and what to tell the user about each kind.
NOT_TEXT = {
    b"PK\x03\x04": "a zip archive or a workbook; unpack it, or save the sheet as CSV",
    b"\xd0\xcf\x11\xe0": "a workbook; save the sheet as CSV",
    b"BZh91AY": "bzip2 data; unpack it, or pipe it in as -",
    b"\xfd7zXZ": "xz data; unpack it, or pipe it in as -",
    b"\x28\xb5\x2f\xfd": "zstd data; unpack it, or pipe it in as -",
    b"\x89HDF": "an HDF5 file; save the matrix in it as .npy",
    b"PAR1\x15": "a Parquet file; save the table as CSV",
    NPY_MAGIC: "a .npy file, but this input must be text; save it with numpy.savetxt",
}


def read_bytes(path: str) -> bytes:
    """Read a whole file or pipe, and decompress it if it is gzip. `-` is standard input."""
    try:
        if path == "-" and sys.stdin is None:
            raise EmbedgraphError("-: standard input is closed; name a file")
        if path == "-":
            data = _read_all(path, sys.stdin.buffer)
        else:
            with Path(path).open("rb") as stream:
                data = _read_all(path, stream, os.fstat(stream.fileno()).st_size)
        if data.startswith(GZIP_MAGIC):
            return _read_all(path, gzip.GzipFile(fileobj=io.BytesIO(data)))
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise EmbedgraphError(f"{path}: damaged gzip data ({error}); fetch it again") from None
    except OSError as error:
        raise EmbedgraphError(f"{path}: cannot be read: {error.strerror}") from None
    return data


def map_bytes(path: str) -> np.ndarray:
    """Return a file's bytes as an array: memory-mapped if possible, or else from `read_bytes`."""
    with contextlib.suppress(OSError, ValueError):  # `read_bytes` then reports what is wrong.
        if path != "-" and Path(path).is_file():
            data = np.asarray(np.memmap(path, mode="r"))
            if data[: len(GZIP_MAGIC)].tobytes() != GZIP_MAGIC:
                return data
    return np.frombuffer(read_bytes(path), np.uint8)


def suffix(path: str) -> str:
    """Return the ending that names a file's format, in lower case and ignoring a final .gz."""
    return Path(path.lower().removesuffix(".gz")).suffix


def is_parquet(data: bytes | np.ndarray) -> bool:
    """Return whether the data begins as a Parquet file does, and not as text such as `PAR1,F2`."""
    return bytes(data[:5]) == b"PAR1\x15" or (
        bytes(data[:4]) == bytes(data[-4:]) == b"PAR1" and (b"\0" in bytes(data[-8:]))
    )


def require_room_to_parse(path: str, size: int) -> None:
    """Refuse a file of `size` bytes if parsing it would need more memory than is allowed."""
    require_memory(COPIES_WHILE_PARSING * size, f"reading {path}", "use a smaller file")


def _read_all(path: str, stream: BinaryIO | gzip.GzipFile, expected: int = 0) -> bytes:
    """Read a stream to its end, checking as it grows that there will be memory to parse it."""
    require_room_to_parse(path, expected)
    data = stream.read(expected or BLOCK_BYTES)
    if not (block := stream.read(BLOCK_BYTES)):
        return data
    gathered = io.BytesIO()  # It grows in place, where a join would need twice the room.
    gathered.write(data)
    while block:
        gathered.write(block)
        require_room_to_parse(path, gathered.tell())
        block = stream.read(BLOCK_BYTES)
    return gathered.getvalue()


def line_at(data: bytes, offset: int) -> int:
    """Return the number, from 1, of the line that holds the byte at `offset`."""
    return data.count(b"\n", 0, offset) + 1


def as_lines(path: str, data: bytes, encoding: str | None = None) -> bytes:
    """Return the text as UTF-8 without byte-order marks, each line ending in one line feed.

    An `encoding` of None means that the user cannot choose one, so the file must be UTF-8.
    """
    for magic, what in NOT_TEXT.items():
        if data.startswith(magic):
            raise EmbedgraphError(f"{path}: is {what}")
    remedy: list[Part] = ["save the file as UTF-8"]
    if encoding:
        remedy += [
            ", or name its encoding, as in ",
            Setting("encoding", "cp1252"),
            " or ",
            Setting("encoding", "utf-16"),
        ]
    encoding = encoding or "utf-8"
    if codecs.lookup(encoding).name != "utf-8" or b"\r" in data or not data.isascii():
        data = _recoded(path, data, encoding, remedy)
    if (offset := data.find(b"\0")) >= 0:
        raise EmbedgraphError(f"{path}:{line_at(data, offset)}: holds a zero byte; ", *remedy)
    if not data.endswith(b"\n"):
        data += b"\n"
    _check_line_lengths(path, data)
    return data


def _recoded(path: str, data: bytes, encoding: str, remedy: list[Part]) -> bytes:
    """Convert text to UTF-8 with line feeds as line ends, and remove its byte-order marks."""
    source = io.BytesIO(data)
    text = io.TextIOWrapper(source, encoding)
    recoded = io.BytesIO()
    try:
        while lines := text.read(BLOCK_CHARACTERS) + text.readline():
            # Concatenated files have a byte-order mark wherever one of them began.
            if "\ufeff" in lines:
                lines = lines.lstrip("\ufeff").replace("\n\ufeff", "\n")
            recoded.write(lines.encode())
    except UnicodeError as error:
        line = 1
        if isinstance(error, UnicodeDecodeError):  # `error.object` is the last block read.
            offset = source.tell() - len(error.object) + error.start
            line = line_at(data, offset)
        raise EmbedgraphError(f"{path}:{line}: not {encoding} text; ", *remedy) from None
    return recoded.getvalue()


def _check_line_lengths(path: str, data: bytes) -> None:
    start = 0
    while start < len(data):
        end = data.rfind(b"\n", start, start + MAX_LINE_BYTES + 1)
        if end < 0:
            raise EmbedgraphError(
                f"{path}:{line_at(data, start)}: longer than the limit of {MAX_LINE_BYTES:,} "
                "bytes; put each record on a line of its own"
            )
        start = end + 1
