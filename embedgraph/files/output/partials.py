"""Files being written, which take their final names together or not at all. Cheap to import."""

import contextlib
import os
import threading
from collections.abc import Iterator
from contextvars import ContextVar
from pathlib import Path
from typing import NamedTuple

from embedgraph.errors import EmbedgraphError


class Partial(NamedTuple):
    given: str  # The output as the user spelt it.
    final: Path
    temporary: Path


_renaming = threading.RLock()  # Ctrl-C can leave it held, and cleaning up needs it again.
_unfinished: set[Partial] = set()
_waiting: ContextVar[list[Partial] | None] = ContextVar("waiting", default=None)


@contextlib.contextmanager
def reporting(path: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise EmbedgraphError(f"{path}: cannot be written: {error.strerror or error}") from None


def partial_for(path: str) -> Partial:
    final = Path(os.path.realpath(path))
    partial = Partial(path, final, final.with_name(f".embedgraph-{os.urandom(6).hex()}.partial"))
    _unfinished.add(partial)
    return partial


def discard(partial: Partial) -> None:
    with contextlib.suppress(OSError):
        partial.temporary.unlink()
    _unfinished.discard(partial)


@contextlib.contextmanager
def abandoning() -> Iterator[None]:
    """For a process about to end: let any renaming finish, remove the rest, and allow no more."""
    with _renaming:
        for partial in list(_unfinished):
            discard(partial)
        yield


@contextlib.contextmanager
def together() -> Iterator[list[Partial]]:
    """The files in the list take their names when the outermost such block ends without error."""
    if (outer := _waiting.get()) is not None:
        yield outer
        return
    from concurrent.futures import ThreadPoolExecutor  # Late, so that -h stays quick.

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
    with _renaming:
        if not _unfinished.issuperset(partials):  # Interrupted before this thread began.
            return
        # A kill between two renames then leaves a file missing, never an old one beside a new one.
        for partial in partials[1:]:
            with reporting(partial.given):
                partial.final.unlink(missing_ok=True)
        for partial in partials:
            with reporting(partial.given):
                partial.temporary.replace(partial.final)
