"""From a path to bytes, and from bytes to clean UTF-8 lines."""

import contextlib
import gzip
import io
import sys
import zlib
from pathlib import Path
from typing import BinaryIO

import numpy as np

from embedgraph.compute.memory import require_memory
from embedgraph.errors import EmbedgraphError
from embedgraph.limits import MAX_LINE_BYTES

GZIP_MAGIC = b"\x1f\x8b\x08"
BLOCK_BYTES = 2**28
COPIES_WHILE_PARSING = 3


def read_bytes(path: str) -> bytes:
    """All of a file or pipe, unpacked if it is gzip. `-` is standard input."""
    try:
        if path == "-":
            data = _read_all(path, sys.stdin.buffer)
        else:
            with Path(path).open("rb") as stream:
                data = _read_all(path, stream)
        if data.startswith(GZIP_MAGIC):
            return _read_all(path, gzip.GzipFile(fileobj=io.BytesIO(data)))
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise EmbedgraphError(f"{path}: damaged gzip data ({error}); fetch it again") from None
    except OSError as error:
        raise EmbedgraphError(f"{path}: cannot be read: {error.strerror}") from None
    return data


def map_bytes(path: str) -> np.ndarray:
    """Like `read_bytes`, but a plain file is mapped, not copied."""
    with contextlib.suppress(OSError, ValueError):  # Reading it will then say what is wrong.
        if Path(path).is_file():
            data = np.asarray(np.memmap(path, mode="r"))
            if data[: len(GZIP_MAGIC)].tobytes() != GZIP_MAGIC:
                return data
    return np.frombuffer(read_bytes(path), np.uint8)


def suffix(path: str) -> str:
    """The ending that names a file's format, before any .gz."""
    return Path(path.lower().removesuffix(".gz")).suffix


def _read_all(path: str, stream: BinaryIO | gzip.GzipFile) -> bytes:
    blocks: list[bytes] = []
    while block := stream.read(BLOCK_BYTES):
        blocks.append(block)
        size = COPIES_WHILE_PARSING * sum(map(len, blocks))
        require_memory(size, f"reading {path}", "use a smaller file")
    return b"".join(blocks)


def line_at(data: bytes, offset: int) -> int:
    return data.count(b"\n", 0, offset) + 1


def as_lines(path: str, data: bytes, encoding: str) -> bytes:
    """The text as UTF-8 without a byte-order mark, each line ending in one line feed."""
    remedy = "save the file as UTF-8, or name its encoding with -encoding"
    try:
        data = data.decode(encoding).lstrip("\ufeff").encode()
    except UnicodeError as error:
        line = line_at(data, getattr(error, "start", 0))
        raise EmbedgraphError(f"{path}:{line}: not {encoding} text; {remedy}") from None
    if b"\r" in data:
        data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    if (offset := data.find(b"\0")) >= 0:
        raise EmbedgraphError(f"{path}:{line_at(data, offset)}: holds a zero byte; {remedy}")
    if not data.endswith(b"\n"):
        data += b"\n"
    _check_line_lengths(path, data)
    return data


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
