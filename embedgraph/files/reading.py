"""Reading the bytes of a file, and turning them into clean UTF-8 lines."""

import codecs
import contextlib
import io
import mmap
import os
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO

import numpy as np

from embedgraph.compute.memory import require_memory
from embedgraph.errors import EmbedgraphError, Part, Setting
from embedgraph.files.compression import (
    COMPRESSIONS,
    DAMAGE_ERRORS,
    compression_of,
    without_compression_ending,
)
from embedgraph.limits import MAX_LINE_BYTES

NPY_MAGIC = b"\x93NUMPY"
BLOCK_BYTES = 2**24
FIRST_BYTES = 2**16  # A small file then needs no whole block, which Arrow keeps if a read fails.
BLOCK_CHARACTERS = 2**18
COPIES_WHILE_PARSING = 3
# Patterns for the first bytes of files that are not text, and what to tell the user about each.
NOT_TEXT = {
    rb"(?s)PK\x03\x04.{26}[^\0]{0,200}/data\.pkl": "a PyTorch file; load it with torch.load, and "
    "save the matrix with numpy.save",
    rb"PK\x03\x04": "a zip archive or a workbook; unpack it, or save the sheet as CSV",
    rb"\xd0\xcf\x11\xe0": "a workbook; save the sheet as CSV",
    rb"(?s).{257}ustar(?:\x0000|  \0)": "a tar archive; unpack it with tar",
    rb"7z\xbc\xaf|Rar!\x1a\x07": "a 7z or RAR archive; unpack it",
    rb"\x04\x22\x4d\x18": "lz4 data; unpack it, or pipe it in as -",
    b"|".join(kind.magic for kind in COMPRESSIONS): "compressed twice; unpack it once",
    rb"\x89HDF": "an HDF5 file, as .h5, .h5ad and .loom files are; open it with h5py or anndata, "
    "and save the matrix with numpy.save, or the table as CSV",
    rb"ARROW1\0|FEA1\0|\xff\xff\xff\xff": "a Feather or Arrow file; read it with pyarrow or "
    "pandas.read_feather, and save the table as Parquet or CSV",
    rb"\x80[\x02-\x05]": "a Python pickle, which is not opened because it can run code; load it "
    "in Python, and save the matrix with numpy.save, or the table as CSV",
    rb"X\n\0\0\0|RD[XA][23]\n[XA]\n": "an R data file (.rds or .RData); load it in R, and save "
    "the table with write.csv",
    rb"SQLite format 3\0": "an SQLite database; export the table as CSV",
    rb'(?s).{4}\0\0\0\0\{"': "a safetensors file; load it with safetensors.numpy.load_file, and "
    "save the matrix with numpy.save",
    rb"PAR1\x15": "a Parquet file, but this input must be text; save the table as CSV",
    rb"MATLAB \d\.\d MAT-file": "a MATLAB file, but this input must be text; save it as CSV",
    NPY_MAGIC: "a .npy file, but this input must be text; save it with numpy.savetxt",
}

Buffer = bytes | mmap.mmap


def read_bytes(path: str) -> bytes:
    """Read a whole file or pipe, and decompress it if it is compressed. `-` is standard input."""
    return _unpacked(path, _read_raw(path))


def _read_raw(path: str) -> bytes:
    try:
        if path != "-":
            with Path(path).open("rb") as stream:
                return _read_all(path, stream, os.fstat(stream.fileno()).st_size)
        if sys.stdin is None:
            raise EmbedgraphError("-: standard input is closed; name a file")
        return _read_all(path, sys.stdin.buffer)
    except OSError as error:
        raise EmbedgraphError(f"{path}: cannot be read: {error.strerror}") from None


def _unpacked(path: str, data: bytes) -> bytes:
    """Return the data, decompressed if its first bytes are those of a compressed format."""
    if (kind := compression_of(data)) is None:
        return data
    try:
        with kind.reader(data) as stream:
            return _read_all(path, stream)
    except DAMAGE_ERRORS as error:
        problem = f"damaged {kind.name} data ({error})"
        raise EmbedgraphError(f"{path}: {problem}; fetch it again") from None


def mapped(path: str) -> mmap.mmap | None:
    """Return a plain file's bytes without copying them, or None if it cannot be mapped."""
    with contextlib.suppress(OSError, ValueError):  # Reading it then reports what is wrong.
        if path != "-" and Path(path).is_file():
            with Path(path).open("rb") as stream:
                return mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ)
    return None


def map_bytes(path: str, is_plain: Callable[[np.ndarray], bool] = lambda _: False) -> np.ndarray:
    """Return a file's bytes, decompressed, as an array that is memory-mapped if possible.

    `is_plain` recognises data that is not compressed, although it begins as if it were.
    """
    data = None
    with contextlib.suppress(OSError, ValueError):  # `_read_raw` then reports what is wrong.
        if path != "-" and Path(path).is_file():
            # Shards find the file behind an array only through numpy's own kind of map.
            data = np.asarray(np.memmap(path, mode="r"))
    if data is None:
        data = np.frombuffer(_read_raw(path), np.uint8)
    if compression_of(data) is None or is_plain(data):
        return data
    require_room_to_parse(path, len(data))
    return np.frombuffer(_unpacked(path, data.tobytes()), np.uint8)


def suffix(path: str) -> str:
    """Return the ending that names a file's format, in lower case, ignoring one such as .gz."""
    return Path(without_compression_ending(path).lower()).suffix


def is_parquet(data: bytes | np.ndarray) -> bool:
    """Return whether the data begins as a Parquet file does, and not as text such as `PAR1,F2`."""
    start, end = bytes(data[:5]), bytes(data[-5:])
    return start == b"PAR1\x15" or (start.startswith(b"PAR1") and end == b"\0PAR1")


def require_room_to_parse(path: str, size: int) -> None:
    """Refuse a file of `size` bytes if parsing it would need more memory than is allowed."""
    require_memory(COPIES_WHILE_PARSING * size, f"reading {path}", "use a smaller file")


def _read_all(path: str, stream: BinaryIO, expected: int = 0) -> bytes:
    """Read a stream to its end, checking as it grows that there will be memory to parse it."""
    require_room_to_parse(path, expected)
    data = stream.read(expected or FIRST_BYTES)
    if not (block := stream.read(FIRST_BYTES)):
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
        if re.match(magic, data):
            raise EmbedgraphError(f"{path}: is {what}")
    remedy: list[Part] = ["save the file as UTF-8"]
    if encoding:
        remedy += [
            ", or name its encoding, as in ",
            Setting("encoding", "cp1252"),
            " or ",
            # Without a byte-order mark, the order must be named.
            Setting("encoding", "utf-16-le" if encoding.lower() == "utf-16" else "utf-16"),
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
