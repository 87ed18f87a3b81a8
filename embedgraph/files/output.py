"""Output that appears whole or not at all."""

import contextlib
import gzip
import os
import re
import secrets
import stat
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import BinaryIO, cast

from embedgraph.errors import EmbedgraphError


def _descriptor(path: str) -> int | None:
    """The open file that a path such as `-` or /dev/stdout stands for."""
    if match := re.fullmatch(r"/(?:dev|proc/self)/fd/(\d+)", path):
        return int(match[1])
    return {"-": 1, "/dev/stdout": 1, "/dev/stderr": 2}.get(path)


def is_stream(path: str) -> bool:
    """Whether the path is a pipe or a device, which is written directly and never replaced."""
    if _descriptor(path) is not None:
        return True
    with contextlib.suppress(OSError):
        mode = Path(path).stat().st_mode
        return not (stat.S_ISREG(mode) or stat.S_ISDIR(mode))
    return False


@contextlib.contextmanager
def _reporting(path: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise EmbedgraphError(f"{path}: cannot be written: {error.strerror or error}") from None


def _partial_beside(final: Path) -> Path:
    return final.with_name(f".embedgraph-{secrets.token_hex(6)}.partial")


def check_outputs(outputs: Iterable[str | None], inputs: Iterable[str | None]) -> None:
    """Refuse, before any work, outputs that cannot be written or that would replace an input."""
    read = [Path("/dev/stdin" if path == "-" else path) for path in inputs if path]
    taken: set[str] = set()
    for path in outputs:
        if path is None or is_stream(path):
            continue
        with _reporting(path):
            final = Path(os.path.realpath(path))
            if final.is_dir() or path.endswith("/"):
                raise EmbedgraphError(f"{path!r} is a folder; give the output a file name")
            if not final.parent.is_dir():
                raise EmbedgraphError(f"{path}: its folder does not exist; create it first")
            if final.exists() and any(other.exists() and final.samefile(other) for other in read):
                raise EmbedgraphError(f"{path}: is an input too; give the output another name")
            if final.exists() and not os.access(final, os.W_OK):
                raise EmbedgraphError(f"{path}: is read-only; give the output another name")
            if str(final) in taken:
                raise EmbedgraphError(f"{path}: is named for two outputs; give each its own file")
            taken.add(str(final))
            trial = _partial_beside(final)
            try:
                trial.write_bytes(b"\n")
            finally:
                trial.unlink(missing_ok=True)


@contextlib.contextmanager
def _replacing(path: str) -> Iterator[BinaryIO]:
    final = Path(os.path.realpath(path))
    partial = _partial_beside(final)
    try:
        with partial.open("xb") as stream:
            if final.exists():
                partial.chmod(stat.S_IMODE(final.stat().st_mode))
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        partial.replace(final)
    finally:
        partial.unlink(missing_ok=True)


@contextlib.contextmanager
def open_output(path: str) -> Iterator[BinaryIO]:
    """A stream whose bytes take the name `path` only if the block ends without an error."""
    with _reporting(path), contextlib.ExitStack() as stack:
        stream: BinaryIO
        if (descriptor := _descriptor(path)) is not None:
            stream = stack.enter_context(os.fdopen(descriptor, "wb", closefd=False))
        elif is_stream(path):
            stream = stack.enter_context(Path(path).open("wb"))
        else:
            stream = stack.enter_context(_replacing(path))
        if path.lower().endswith(".gz"):
            # No name or time in the header, so that a run repeats to the byte.
            packer = gzip.GzipFile("", "wb", compresslevel=1, fileobj=stream, mtime=0)
            stream = cast(BinaryIO, stack.enter_context(packer))
        yield stream
