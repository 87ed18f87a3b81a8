"""Opening outputs so that each file appears whole or not at all."""

import contextlib
import os
import re
import stat
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import BinaryIO

from embedgraph.errors import EmbedgraphError
from embedgraph.files.compression import compressing, compression_named
from embedgraph.files.output.partials import (
    discard,
    partial_for,
    renaming_together,
    reporting_write_errors,
)
from embedgraph.files.output.permissions import copy_permissions


def _descriptor(path: str) -> int | None:
    """Return the file descriptor that a path such as `-` or /dev/stdout stands for, or None."""
    if match := re.fullmatch(r"/(?:dev|proc/self)/fd/([0-9]{1,9})", path):
        return int(match[1])
    return {"-": 1, "/dev/stdout": 1, "/dev/stderr": 2}.get(path)


def is_stream(path: str) -> bool:
    """Return whether the path is a pipe or a device, which is written to and never replaced."""
    if _descriptor(path) is not None:
        return True
    with contextlib.suppress(OSError):
        mode = Path(path).stat().st_mode
        return not (stat.S_ISREG(mode) or stat.S_ISDIR(mode))
    return False


def check_outputs(outputs: Iterable[str | None], inputs: Iterable[str | None]) -> None:
    """Refuse, before any work, outputs that cannot be written or that would replace an input."""
    input_paths = [Path("/dev/stdin" if path == "-" else path) for path in inputs if path]
    taken: set[str] = set()
    for path in outputs:
        if path is None:
            continue
        with reporting_write_errors(path):
            if (descriptor := _descriptor(path)) is not None:
                os.write(descriptor, b"")  # Fails unless it is open for writing.
            if is_stream(path):
                continue
            final = Path(os.path.realpath(path))
            if final.is_dir() or path.endswith("/"):
                raise EmbedgraphError(f"{path!r} is a folder; give the output a file name")
            if not final.parent.is_dir():
                raise EmbedgraphError(f"{path}: its folder does not exist; create it first")
            if final.exists() and any(
                other.exists() and final.samefile(other) for other in input_paths
            ):
                raise EmbedgraphError(f"{path}: is an input too; give the output another name")
            if final.exists() and not os.access(final, os.W_OK):
                raise EmbedgraphError(f"{path}: is read-only; give the output another name")
            if str(final) in taken:
                raise EmbedgraphError(f"{path}: is named for two outputs; give each its own file")
            taken.add(str(final))
            trial = partial_for(path)
            try:
                trial.temporary.write_bytes(b"\n")
            finally:
                discard(trial)


def outputs_together() -> contextlib.AbstractContextManager[object]:
    """Return a context in which outputs replace the old files only once all are complete."""
    return renaming_together()


@contextlib.contextmanager
def _replacing(path: str) -> Iterator[BinaryIO]:
    """Open a partial file, which takes the name `path` if the block ends without an error."""
    with renaming_together() as complete:
        partial = partial_for(path)
        try:
            # A replacement starts private: whoever opened it early could go on reading it.
            is_replacement = partial.final.exists()
            mode = 0o600 if is_replacement else 0o666
            descriptor = os.open(partial.temporary, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode)
            with os.fdopen(descriptor, "wb") as stream:
                if is_replacement:
                    copy_permissions(partial.final, descriptor)
                yield stream
                stream.flush()
                os.fsync(stream.fileno())
            complete.append(partial)
        except BaseException:
            discard(partial)
            raise


@contextlib.contextmanager
def open_output(path: str) -> Iterator[BinaryIO]:
    """Open an output for writing, compressed if its name ends in .gz, .bz2, .xz or .zst.

    A file takes the name `path` only if the block ends without an error. A pipe or a device is
    written directly.
    """
    with reporting_write_errors(path), contextlib.ExitStack() as stack:
        stream: BinaryIO
        if (descriptor := _descriptor(path)) is not None:
            stream = stack.enter_context(os.fdopen(descriptor, "wb", closefd=False))
        elif is_stream(path):
            stream = stack.enter_context(Path(path).open("wb"))
        else:
            stream = stack.enter_context(_replacing(path))
        if kind := compression_named(path):
            stream = stack.enter_context(compressing(stream, kind))
        yield stream
