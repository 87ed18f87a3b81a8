"""Edge lists: which columns hold the ends and the weight, and the names that they hold."""

import logging
import re
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from embedgraph.errors import EmbedgraphError, SettingError
from embedgraph.files.arrow import Names, as_numpy, text_array
from embedgraph.files.column_words import (
    SOURCE_WORDS,
    TARGET_WORDS,
    WEIGHT_WORDS,
    columns_headed,
    stem,
)
from embedgraph.files.formats import TableFormat
from embedgraph.files.numbering import number_names
from embedgraph.files.obo import is_obo, obo_edges
from embedgraph.files.reading import as_lines, read_bytes
from embedgraph.files.table import Table, table_from_text
from embedgraph.limits import MAX_EDGES, MAX_NODES

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class EdgeList:
    names: Names
    edges: np.ndarray  # (E, 2) uint32, in the order of the file.
    weights: np.ndarray | None  # Finite and not negative.
    symmetric: bool  # The file says that each line stands for both directions.


def read_edges(
    path: str,
    form: TableFormat,
    *,
    weighted: bool = False,
    target_first: bool = False,
    third_is_weight: bool = False,
) -> EdgeList:
    """Nodes are numbered by first appearance, within a line source first unless `target_first`.

    Unless `weighted`, a weight column is left out.
    """
    if len(form.chosen_columns) not in (0, 2, 3):
        raise SettingError("columns", "must give a source, a target and perhaps a weight")
    order = slice(None, None, -1 if target_first else 1)
    text = as_lines(path, read_bytes(path), form.encoding)
    if is_obo(text):
        terms = [
            pa.chunked_array([text_array(end)]) for end in zip(*obo_edges(path, text), strict=True)
        ]
        return EdgeList(*_numbered(path, terms, order), None, False)
    table = table_from_text(path, text, form, numeric=False)
    del text
    banner = table.layout.preamble[0].lower().split() if table.layout.preamble else []
    is_matrix = banner[:1] == ["%%matrixmarket"]
    if is_matrix:
        table = _matrix_entries(table, banner)
    _refuse_late_comment(table)
    is_konect = banner[:1] == ["%"] and bool({"sym", "asym", "bip"} & set(banner[1:2]))
    if form.chosen_columns:
        columns = [table.find_column(name) for name in form.chosen_columns]
    else:
        columns = _choose_columns(table, third_is_weight or is_matrix, is_konect)
    if columns != list(range(len(table.columns))):
        roles = zip(("source", "target", "weight"), map(table.column_name, columns), strict=False)
        log.info(f"{path}: " + ", ".join(f"the {role} is {name}" for role, name in roles))
    ends, weights = [table.filled(column) for column in columns[:2]], None
    if len(columns) == 3 and weighted:
        weights = table.numbers(columns[2], least=0)
    elif len(columns) == 3:
        log.info(f"{path}: left out the weights in {table.column_name(columns[2])}")
    names, edges = _numbered(path, ends, order)
    symmetric = "symmetric" in banner if is_matrix else is_konect and banner[1] == "sym"
    del table, ends
    pa.default_memory_pool().release_unused()
    return EdgeList(names, edges, weights, symmetric)


def _numbered(path: str, ends: list[Names], order: slice) -> tuple[Names, np.ndarray]:
    edges, names = number_names(ends[order])
    if len(edges) > MAX_EDGES // 2 or len(names) > MAX_NODES:
        raise EmbedgraphError(f"{path}: is past the limit of {MAX_NODES:,} lines or nodes")
    return names, np.ascontiguousarray(edges[:, order])


def _matrix_entries(table: Table, banner: list[str]) -> Table:
    """The rows of a MatrixMarket file below its line of sizes."""
    if "coordinate" not in banner or {"complex", "skew-symmetric"} & set(banner):
        raise table.error(0, "only a real, integer or pattern coordinate matrix is a graph")
    sizes, entries = table.row(0), table.without_first_row()
    if len(sizes) != 3 or sizes[2] != str(len(entries)) or not len(entries):
        raise table.error(
            0,
            f"the sizes {table.shown(0)} do not match the {len(entries)} entries below; fetch the "
            f"file again",
        )
    return replace(entries, columns=entries.columns[: 2 if "pattern" in banner else 3])


def _refuse_late_comment(table: Table) -> None:
    if table.layout.separator == " ":
        marks = pc.is_in(table.columns[0], text_array(["#", "%", "##", "%%"]))
        if pc.any(marks).as_py():
            row = int(as_numpy(marks).argmax())
            raise table.error(row, "a comment among the edges; move it to the top of the file")


def _columns_by_heading(header: list[str]) -> list[int] | None:
    source, target, weight = (
        columns_headed(header, words) for words in (SOURCE_WORDS, TARGET_WORDS, WEIGHT_WORDS)
    )
    if not source and not target:  # As in id1 and id2.
        source, target = (
            [at for at, text in enumerate(header) if text.endswith(end)] for end in "12"
        )
    elif len(header) == 2 and len(source + target) == 1:  # As in parent and name.
        source, target = source or [1 - target[0]], target or [1 - source[0]]
    is_clear = len(source) == len(target) == 1 and len(weight) <= 1
    return list(dict.fromkeys(source + target + weight)) if is_clear else None


def _choose_columns(table: Table, third_is_weight: bool, is_konect: bool) -> list[int]:
    if table.header and (columns := _columns_by_heading(table.header)):
        return columns
    width = len(table.columns)
    if width == 1:
        raise table.error(
            0,
            f"expected 2 columns, found 1 in {table.shown(0)}; separate them with a tab, or give "
            f"-separator",
        )
    if width > 2 and 2 * table.columns[-1].null_count > len(table):
        row = int(as_numpy(table.columns[-1].is_valid()).argmax())
        raise table.error(
            row,
            f"{table.shown(row)} has more columns than most lines; mend it, quote any name that "
            "holds the separator, or give -columns 1,2",
        )
    if width == 2:
        _refuse_mixed_separators(table)
        return [0, 1]
    if is_konect:  # A fourth column there is a time.
        return [0, 1, 2]
    is_mostly_numbers = table.holds_numbers(2, slice(1)) or table.holds_numbers(2, slice(-1, None))
    if width == 3 and is_mostly_numbers and (third_is_weight or not _counts_rows(table)):
        return [0, 1, 2]
    raise table.error(
        0,
        f"cannot tell which of the {width} columns in {table.shown(0)} are the source and the "
        "target; choose them with -columns, as in -columns 2,3 (or 1,2,3 with a weight)",
    )


def _refuse_mixed_separators(table: Table) -> None:
    """`a b<TAB>1` is a weighted edge to some tools, and an edge from `a b` to others."""
    sources = table.columns[0][:100].to_pylist()
    two_words = all(name and re.fullmatch(r"\S+ \S+", name) for name in sources)
    if two_words and table.layout.separator == "\t" and table.holds_numbers(1):
        raise table.error(
            0, f"{table.shown(0)} has a space and a tab; give -separator space, or -columns 1,2"
        )


def _counts_rows(table: Table) -> bool:
    """Whether the first of three columns may be a row id, and the last a node."""
    if table.header and stem(table.header[2]) in WEIGHT_WORDS:
        return False
    if len(table) < 3 or any(column.null_count for column in table.columns):
        return False
    for rows in (slice(100), slice(None)):  # A sample first: it nearly always settles this.
        try:
            first, last = (as_numpy(table.columns[at][rows].cast(pa.int64())) for at in (0, 2))
        except pa.ArrowInvalid:
            return False
        if first[0] not in (0, 1) or (np.diff(first) != 1).any():
            return False
    return bool(last.min() < last.max())
