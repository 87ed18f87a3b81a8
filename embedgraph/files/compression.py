"""The compressed formats: how each is recognised, unpacked and written."""

import bz2
import contextlib
import gzip
import io
import lzma
import re
import zlib
from collections.abc import Callable, Iterator
from typing import Any, BinaryIO, NamedTuple, cast

import pyarrow as pa

DAMAGE_ERRORS = (OSError, EOFError, zlib.error, lzma.LZMAError, pa.ArrowException)
BYTES_PER_WRITE = 2**20  # Ctrl-C cannot stop a compressor, so it gets a little at a time.


class Compression(NamedTuple):
    name: str
    ending: str
    magic: bytes  # A pattern for the first bytes.
    reader: Callable[[Any], Any]  # Makes a stream of the unpacked bytes from the packed ones.
    writer: Callable[[Any], Any]  # Makes a stream that packs its bytes into another stream.


COMPRESSIONS = (
    Compression(
        "gzip",
        ".gz",
        rb"\x1f\x8b\x08",
        lambda data: gzip.GzipFile(fileobj=io.BytesIO(data)),
        # No name or time in the header, so that a repeated run writes identical bytes.
        lambda stream: gzip.GzipFile("", "wb", compresslevel=1, fileobj=stream, mtime=0),
    ),
    Compression(
        "bzip2",
        ".bz2",
        rb"BZh[1-9](?:1AY&SY|\x17rE8P\x90)",
        # Python's own reader may take a damaged later part for the end of the data.
        lambda data: pa.CompressedInputStream(pa.BufferReader(data), "bz2"),
        lambda stream: bz2.BZ2File(stream, "wb"),
    ),
    Compression(
        "xz",
        ".xz",
        rb"\xfd7zXZ\x00",
        lambda data: lzma.LZMAFile(io.BytesIO(data)),  # noqa: SIM115
        lambda stream: lzma.LZMAFile(stream, "wb", preset=1),  # noqa: SIM115
    ),
    Compression(
        "zstd",
        ".zst",
        rb"\x28\xb5\x2f\xfd|\x50\x2a\x4d\x18",  # The second is how pzstd begins.
        lambda data: pa.CompressedInputStream(pa.BufferReader(data), "zstd"),
        lambda stream: pa.CompressedOutputStream(stream, "zstd"),
    ),
)


def compression_of(data: Any) -> Compression | None:
    """Return the compression that the first bytes of the data show, or None."""
    return next((kind for kind in COMPRESSIONS if re.match(kind.magic, bytes(data[:16]))), None)


def compression_named(path: str) -> Compression | None:
    """Return the compression that the ending of a path stands for, or None."""
    return next((kind for kind in COMPRESSIONS if path.lower().endswith(kind.ending)), None)


def without_compression_ending(path: str) -> str:
    kind = compression_named(path)
    return path[: -len(kind.ending)] if kind else path


class Forwarder(io.RawIOBase):
    """A stream that passes its bytes on to another, which it neither seeks nor closes.

    GzipFile claims that it can seek, so a zip archive written to it would try to go back. Arrow
    closes the stream that it writes to.
    """

    def __init__(self, target: Any) -> None:
        self._target = target
        self._position = 0

    def writable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._position

    def write(self, data: Any) -> int:
        view = memoryview(data)
        for start in range(0, view.nbytes, BYTES_PER_WRITE):
            self._target.write(view.cast("B")[start : start + BYTES_PER_WRITE])
        self._position += view.nbytes
        return view.nbytes


@contextlib.contextmanager
def compressing(stream: BinaryIO, kind: Compression) -> Iterator[BinaryIO]:
    """Return a stream whose bytes go to `stream` compressed. The block's end completes them."""
    with kind.writer(Forwarder(stream)) as compressor:
        yield cast(BinaryIO, Forwarder(compressor))
