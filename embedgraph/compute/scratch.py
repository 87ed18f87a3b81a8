"""Arrays in files, which any process on the same file system can map."""

import contextlib
import mmap
import os
import secrets
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, Self, TypeVar

import numpy as np
from numpy.typing import DTypeLike

from embedgraph.errors import EmbedgraphError, Setting

Fields = TypeVar("Fields")

BYTES_PER_WRITE = 2**24
BYTES_PER_MAPPING = 2**24


@dataclass(frozen=True)
class Stored:
    """Where an array lies in a file."""

    path: str
    shape: tuple[int, ...]
    dtype: np.dtype
    offset: int = 0
    strides: tuple[int, ...] | None = None

    @classmethod
    def behind(cls, array: np.ndarray) -> Self | None:
        """The place of an array that is a view of a named file's mapping."""
        whole: Any = array
        while isinstance(whole.base, np.ndarray):
            whole = whole.base
        is_mapped = isinstance(whole, np.memmap) and isinstance(whole.base, mmap.mmap)
        if not (is_mapped and whole.filename and whole.mode != "c"):
            return None
        path = os.path.realpath(whole.filename)  # /dev/stdin means another file in each process.
        offset = whole.offset + array.ctypes.data - whole.ctypes.data
        found = cls(path, array.shape, array.dtype, offset, array.strides)
        return found if Path(path).is_file() else None

    def __len__(self) -> int:
        return self.shape[0]

    def open(self, writable: bool = False) -> np.ndarray:
        if not all(self.shape):
            return np.empty(self.shape, self.dtype)
        mapping = np.memmap(self.path, mode="r+" if writable else "r")
        return np.ndarray(self.shape, self.dtype, mapping, self.offset, self.strides)

    def read(self, rows: range | np.ndarray) -> np.ndarray:
        """Copy some rows of a matrix, whose numbers ascend, into memory.

        Dask counts every page that a mapping has touched against a worker's limit, and the kernel
        maps far more pages than were asked for. So each mapping is dropped after a small tile.
        """
        numbers = np.asarray(rows)
        width = self.shape[1]
        copy = np.empty((len(numbers), width), self.dtype)
        rows_per_tile, columns_per_tile = (
            max(BYTES_PER_MAPPING // max(abs(stride), 1), 1) for stride in self.open().strides
        )
        start = 0
        while start < len(numbers):
            stop = int(np.searchsorted(numbers, int(numbers[start]) + rows_per_tile))
            for column in range(0, width, columns_per_tile):
                columns = slice(column, column + columns_per_tile)
                copy[start:stop, columns] = self.open()[numbers[start:stop], columns]
            start = stop
        return copy

    def remove(self) -> None:
        Path(self.path).unlink(missing_ok=True)


@dataclass(frozen=True)
class StoredFields(Generic[Fields]):
    """A value whose arrays are in files."""

    kind: type[Fields]
    fields: dict[str, Any]

    def open(self) -> Fields:
        return self.kind(
            **{
                name: field.open() if isinstance(field, Stored) else field
                for name, field in self.fields.items()
            }
        )


@dataclass(frozen=True)
class Scratch:
    """A run's folder, in which each write makes a new file.

    So a task that runs twice harms nothing, and no two machines write to one file: NFS writes back
    whole pages, and would let one machine undo another's bytes.
    """

    folder: str

    def make_folder(self) -> None:
        with _reporting(str(Path(self.folder).parent)):
            Path(self.folder).mkdir(mode=0o700)

    def join(self, pieces: Iterable[np.ndarray], like: np.ndarray) -> Stored:
        """Write the rows of some arrays, end to end, with the width and type of `like`."""
        count = 0
        with self._new_file() as file:
            for piece in pieces:
                step = max(BYTES_PER_WRITE * len(piece) // max(piece.nbytes, 1), 1)
                for start in range(0, len(piece), step):
                    file.write(np.ascontiguousarray(piece[start : start + step], like.dtype).data)
                count += len(piece)
        return Stored(file.name, (count, *like.shape[1:]), like.dtype)

    def concatenate(self, parts: list[Stored]) -> Stored:
        """Move the rows of some files, end to end, into one. Each is removed once it is copied."""

        def emptying() -> Iterator[np.ndarray]:
            for part in parts:
                yield part.open()
                part.remove()

        return self.join(emptying(), np.empty((0, *parts[0].shape[1:]), parts[0].dtype))

    def write(self, array: np.ndarray) -> Stored:
        return self.join([array], array)

    def write_fields(self, value: Fields) -> StoredFields[Fields]:
        """Write each array of a named tuple or a dataclass to a file of its own."""
        fields = {name: getattr(value, name) for name in type(value).__annotations__}
        arrays = {name: self.write(f) for name, f in fields.items() if isinstance(f, np.ndarray)}
        return StoredFields(type(value), fields | arrays)

    def zeros(self, shape: tuple[int, int], dtype: DTypeLike) -> Stored:
        """Write a file of zeros, so that a full disk is an error now and not a crash later."""
        row = np.zeros((1, shape[1]), dtype)
        return self.write(np.broadcast_to(row, shape))

    @contextlib.contextmanager
    def _new_file(self) -> Iterator[Any]:
        with (
            _reporting(self.folder),
            tempfile.NamedTemporaryFile(dir=self.folder, delete=False) as file,
        ):
            yield file


@contextlib.contextmanager
def scratch_in(parent: str) -> Iterator[Scratch]:
    """Yield scratch space whose folder is not made yet, and remove the folder afterwards.

    Mappings of its files stay valid after that.
    """
    folder = Path(parent).resolve() / f"embedgraph-scratch-{secrets.token_hex(4)}"
    try:
        yield Scratch(str(folder))
    finally:
        shutil.rmtree(folder, ignore_errors=True)


@contextlib.contextmanager
def _reporting(path: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise EmbedgraphError(
            f"{path}: scratch files cannot be written: {error.strerror}; name another folder with ",
            Setting("scratch"),
        ) from None
