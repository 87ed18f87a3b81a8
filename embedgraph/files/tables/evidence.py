"""What a bounded sample of a table's rows shows about each column, and about pairs of columns."""

import re
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from embedgraph.files.arrow import as_numpy, concatenated
from embedgraph.files.tables.column_words import TIME_WORDS, words_in
from embedgraph.files.tables.numerals import is_meant_as_number
from embedgraph.files.tables.table import Table

SAMPLED_RUNS, ROWS_PER_RUN = 32, 1024  # Runs from all over, since a file may be sorted.
MOST_COLUMNS = 64  # Only so many are compared with one another.
FEW_VALUES = 20  # A column with no more may be a relation, a type or a rating.
UNIX_SECONDS = 6e8, 4e9  # From 1989 to 2096.
DATE = re.compile(r"\d{4}-\d\d-\d\d|\d\d?/\d\d?/\d{4}")
LEAST_OVERLAP = 0.1  # Of the smaller column's values, if all rows are sampled.
MOST_SIZE_RATIO = 4  # Between the medians of two columns of numbers that name the same nodes.


@dataclass(frozen=True, eq=False)
class Column:
    index: int
    heading: str
    fields: Any  # The sampled fields that are not empty, as an Arrow array.
    coverage: float  # The share of the table's rows that were sampled.

    @cached_property
    def values(self) -> Any:
        """The distinct fields. A whole number counts as the same with or without `.0`."""
        return pc.replace_substring_regex(self.fields.unique(), r"^(-?\d+)\.0$", r"\1")

    @cached_property
    def numbers(self) -> np.ndarray | None:
        """The fields as numbers, or None unless all are plain ones."""
        try:
            self.fields[:8].cast(pa.float64())  # Arrow takes long to fail on a whole column.
            return as_numpy(self.fields.cast(pa.float64())) if len(self.fields) else None
        except pa.ArrowInvalid:
            return None

    @cached_property
    def is_numeric(self) -> bool:
        """Whether most fields are meant as numbers. A slip does not turn a weight into a name."""
        first = self.fields[:100].to_pylist()
        return self.numbers is not None or 2 * sum(map(is_meant_as_number, first)) > len(first)

    @cached_property
    def is_whole(self) -> bool:
        return self.numbers is not None and bool((self.numbers == np.floor(self.numbers)).all())

    @property
    def zero_share(self) -> float:
        return 0.0 if self.numbers is None else float(np.mean(self.numbers == 0))

    @property
    def is_unique(self) -> bool:
        first = self.fields[:ROWS_PER_RUN]  # These often settle it, at little cost.
        return len(first.unique()) == len(first) and len(self.values) == len(self.fields)

    @property
    def counts_rows(self) -> bool:
        first = np.empty(0) if self.numbers is None else self.numbers[:ROWS_PER_RUN]
        return len(first) > 2 and first[0] in (0, 1) and bool((np.diff(first) == 1).all())

    @cached_property
    def is_time(self) -> bool:
        """Whether it is headed as a time, or holds dates, or Unix seconds or milliseconds."""
        if words_in(self.heading) & TIME_WORDS:
            return True
        if self.numbers is None:
            return len(self.fields) > 0 and all(map(DATE.match, self.fields[:100].to_pylist()))
        low, high = UNIX_SECONDS
        return any(
            low * unit < self.numbers.min() and self.numbers.max() < high * unit
            for unit in (1, 1000)
        )

    def share_found_in(self, other: "Column") -> float:
        """The share of this column's distinct values that the other column holds too."""
        return float(as_numpy(pc.is_in(self.values, other.values)).sum() / max(len(self.values), 1))

    def is_drawn_from(self, other: "Column") -> bool:
        """Whether the other column seems to hold most of these values, as ids do parents' ids."""
        return self.share_found_in(other) >= self.coverage / 2

    def shares_names(self, other: "Column") -> bool:
        overlap = max(self.share_found_in(other), other.share_found_in(self))
        return overlap > LEAST_OVERLAP * self.coverage

    def is_like(self, other: "Column") -> bool:
        """Whether both columns seem to name the same nodes.

        Small counts are also found among the numbers of nodes, so numbers must be of like size.
        """
        if self.numbers is not None and other.numbers is not None:
            small, large = sorted(
                abs(np.median(each.numbers)) + 1
                for each in (self, other)
                if each.numbers is not None
            )
            if not (self.is_whole and other.is_whole) or large > MOST_SIZE_RATIO * small:
                return False
        return self.shares_names(other)


def sampled_runs(row_count: int) -> list[slice]:
    if row_count <= SAMPLED_RUNS * ROWS_PER_RUN:
        return [slice(row_count)]
    starts = np.linspace(0, row_count - ROWS_PER_RUN, SAMPLED_RUNS).astype(int).tolist()
    return [slice(start, start + ROWS_PER_RUN) for start in starts]


def sample_of(table: Table) -> Table:
    """The sampled rows of a table, whose `lines` still give the whole table's length."""
    runs = sampled_runs(len(table))
    columns = [concatenated(column[run] for run in runs) for column in table.columns]
    return replace(table, columns=columns)


def columns_of(sample: Table) -> list[Column]:
    coverage = len(sample.columns[0]) / len(sample)
    header = sample.header or [""] * len(sample.columns)
    return [
        Column(index, heading, fields.drop_null().combine_chunks(), coverage)
        for index, (heading, fields) in enumerate(zip(header, sample.columns, strict=False))
    ]


Pair = tuple[Column, Column]


def rows_with_both(sample: Table, pair: Pair) -> Any:
    """An Arrow mask of the rows in which neither column is empty."""
    return pc.and_(*(sample.columns[column.index].is_valid() for column in pair))
