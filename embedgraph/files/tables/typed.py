"""Tables in which some columns already hold numbers, or lists of them, in place of text."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from embedgraph.compute.threads import Workers
from embedgraph.files.arrow import as_arrow, as_numpy, first_true
from embedgraph.files.tables.layout import SAMPLE_LINES
from embedgraph.files.tables.table import Table

ROWS_PER_BATCH = 2048  # Few enough to stay in the processor's cache while they are transposed.


def is_numeric(column: Any) -> bool:
    return bool(pa.types.is_integer(column.type) or pa.types.is_floating(column.type))


def is_list(column: Any) -> bool:
    return isinstance(column.type, pa.ListType | pa.LargeListType | pa.FixedSizeListType)


def _as_field(scalar: Any) -> str:
    """Spell a value as a file of text might."""
    if not scalar.is_valid:
        return ""
    if is_list(scalar):
        return "[...]"
    value = scalar.as_py()
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)


@dataclass(frozen=True)
class TypedTable(Table):
    """A table from Parquet, or from text whose numbers were converted as it was parsed."""

    index_count: int | None = None  # In Parquet, how many of the first columns are pandas' index.

    def row(self, index: int) -> list[str]:
        return [_as_field(column[index]) for column in self.columns]

    def sample(self, column: int) -> list[str]:
        return list(filter(None, map(_as_field, self.columns[column][:SAMPLE_LINES])))

    def holds_numbers(self, column: int, rows: slice = slice(None)) -> bool:
        values = self.columns[column]
        return is_numeric(values) or (not is_list(values) and super().holds_numbers(column, rows))

    def numbers(self, column: int, least: float = -math.inf) -> np.ndarray:
        if not is_numeric(self.columns[column]):
            return super().numbers(column, least)
        values = self.required_column(column)
        if not pc.all(is_finite := pc.is_finite(values)).as_py():
            row = first_true(pc.invert(is_finite))
            problem = self._describe_field(row, column)
            raise self.error(row, f"{problem}; write a finite number there, or remove the row")
        return as_numpy(values).astype(np.float64, copy=False)

    def matrix(self, columns: list[int]) -> np.ndarray:
        """Return some columns as a float64 matrix, or as float32 if all of them are."""
        arrays = [self.columns[at] for at in columns]
        if not any(map(is_numeric, arrays)):
            return super().matrix(columns)
        is_narrow = all(array.type == pa.float32() for array in arrays)
        values = np.empty((len(self), len(columns)), np.float32 if is_narrow else np.float64)
        arrays = [
            array if is_numeric(array) and not array.null_count else as_arrow(self.numbers(at))
            for at, array in zip(columns, arrays, strict=True)
        ]
        batches = pa.table(arrays, list(map(str, columns))).to_batches(ROWS_PER_BATCH)
        batches = [batch for batch in batches if len(batch)]
        starts = np.cumsum([len(batch) for batch in batches])[:-1]
        with Workers() as workers:
            tasks = zip(np.split(values, starts), batches, strict=True)
            is_finite = all(list(workers.map(_copy_batch, tasks)))
        if not is_finite:
            self.numbers(columns[int(np.isfinite(values).all(axis=0).argmin())])  # It raises.
        return values


def _copy_batch(task: tuple[np.ndarray, Any]) -> bool:
    """Copy a batch of numbers into its rows of a matrix, and return whether all are finite."""
    rows, batch = task
    rows[:] = batch.to_tensor(row_major=False).to_numpy()
    return bool(np.isfinite(rows).all())
