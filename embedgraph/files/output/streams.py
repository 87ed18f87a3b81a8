"""Output that appears whole or not at all."""

import contextlib
import gzip
import io
import os
import re
import stat
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import BinaryIO, cast

from embedgraph.errors import EmbedgraphError
from embedgraph.files.output.partials import discard, partial_for, reporting, together
from embedgraph.files.output.permissions import copy_permissions


def _descriptor(path: str) -> int | None:
    """The open file that a path such as `-` or /dev/stdout stands for."""
    if match := re.fullmatch(r"/(?:dev|proc/self)/fd/([0-9]{1,9})", path):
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


def check_outputs(outputs: Iterable[str | None], inputs: Iterable[str | None]) -> None:
    """Refuse, before any work, outputs that cannot be written or that would replace an input."""
    read = [Path("/dev/stdin" if path == "-" else path) for path in inputs if path]
    taken: set[str] = set()
    for path in outputs:
        if path is None:
            continue
        with reporting(path):
            if (descriptor := _descriptor(path)) is not None:
                os.write(descriptor, b"")  # Fails unless it is open for writing.
            if is_stream(path):
                continue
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
            trial = partial_for(path)
            try:
                trial.temporary.write_bytes(b"\n")
            finally:
                discard(trial)


def outputs_together() -> contextlib.AbstractContextManager[object]:
    """A block whose output files replace the old ones only once all of them are complete."""
    return together()


@contextlib.contextmanager
def _replacing(path: str) -> Iterator[BinaryIO]:
    with together() as complete:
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


class _Packer(gzip.GzipFile):
    def seek(self, offset: int, whence: int = 0) -> int:
        """gzip claims that it can, and a zip archive would then try to go back."""
        raise io.UnsupportedOperation("seek")


@contextlib.contextmanager
def open_output(path: str) -> Iterator[BinaryIO]:
    """A stream whose bytes take the name `path` only if the block ends without an error."""
    with reporting(path), contextlib.ExitStack() as stack:
        stream: BinaryIO
        if (descriptor := _descriptor(path)) is not None:
            stream = stack.enter_context(os.fdopen(descriptor, "wb", closefd=False))
        elif is_stream(path):
            stream = stack.enter_context(Path(path).open("wb"))
        else:
            stream = stack.enter_context(_replacing(path))
        if path.lower().endswith(".gz"):
            # No name or time in the header, so that a run repeats to the byte.
            packer = _Packer("", "wb", compresslevel=1, fileobj=stream, mtime=0)
            stream = cast(BinaryIO, stack.enter_context(packer))
        yield stream
