"""Partial files: outputs that are being written under temporary names.

A group of them is renamed together or not at all. This module is cheap to import.
"""

import contextlib
import os
import threading
from collections.abc import Iterator
from contextvars import ContextVar
from pathlib import Path
from typing import NamedTuple

from embedgraph.errors import EmbedgraphError


class Partial(NamedTuple):
    """The paths of one output that is being written."""

    given: str  # The output as the user spelt it.
    final: Path
    temporary: Path


# Reentrant, because Ctrl-C can leave the lock held, and cleaning up then needs it again.
_renaming = threading.RLock()
_unfinished: set[Partial] = set()
_waiting: ContextVar[list[Partial] | None] = ContextVar("waiting", default=None)


@contextlib.contextmanager
def reporting_write_errors(path: str) -> Iterator[None]:
    """Turn an OSError in the block into an error that says why `path` cannot be written."""
    try:
        yield
    except OSError as error:
        raise EmbedgraphError(f"{path}: cannot be written: {error.strerror or error}") from None


def partial_for(path: str) -> Partial:
    """Choose a temporary name beside the output `path`, and record it as unfinished."""
    final = Path(os.path.realpath(path))
    partial = Partial(path, final, final.with_name(f".embedgraph-{os.urandom(6).hex()}.partial"))
    _unfinished.add(partial)
    return partial


def discard(partial: Partial) -> None:
    """Remove a partial file if it still exists, and forget it."""
    with contextlib.suppress(OSError):
        partial.temporary.unlink()
    _unfinished.discard(partial)


@contextlib.contextmanager
def abandoning() -> Iterator[None]:
    """Remove all partial files, for a process that is about to end.

    Any renaming that has begun finishes first, and no other thread can rename during the block.
    """
    with _renaming:
        for partial in list(_unfinished):
            discard(partial)
        yield


@contextlib.contextmanager
def renaming_together() -> Iterator[list[Partial]]:
    """Yield a list to which the caller adds complete partial files.

    These blocks can be nested. The files take their final names when the outermost one ends without
    an error.
    """
    if (outer := _waiting.get()) is not None:
        yield outer
        return
    from concurrent.futures import ThreadPoolExecutor  # Imported late, to keep the help quick.

    partials: list[Partial] = []
    token = _waiting.set(partials)
    try:
        yield partials
        with ThreadPoolExecutor(1) as pool:  # Ctrl-C interrupts only the main thread.
            pool.submit(_rename, partials).result()
    finally:
        _waiting.reset(token)
        with _renaming:
            for partial in partials:
                discard(partial)


def _rename(partials: list[Partial]) -> None:
    """Give the partial files their final names, replacing any old files."""
    with _renaming:
        if not _unfinished.issuperset(partials):  # Interrupted before this thread began.
            return
        # Remove the other old files first. A kill between two renames then leaves a file missing,
        # but never an old file beside a new one.
        for partial in partials[1:]:
            with reporting_write_errors(partial.given):
                partial.final.unlink(missing_ok=True)
        for partial in partials:
            with reporting_write_errors(partial.given):
                partial.temporary.replace(partial.final)
