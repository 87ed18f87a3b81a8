"""Reading edge lists: choosing the source, target and weight columns, and numbering the nodes."""

import logging
import re
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from embedgraph.compute.threads import Workers
from embedgraph.errors import EmbedgraphError, Message, Part, Setting, SettingError
from embedgraph.files.arrow import Names, as_numpy, first_true, holds_byte, text_array
from embedgraph.files.banners import Banner, matrix_entries, read_banner
from embedgraph.files.formats import TableFormat
from embedgraph.files.graphs import named_graph
from embedgraph.files.numbering import number_names
from embedgraph.files.obo import is_obo, obo_edges
from embedgraph.files.reading import as_lines, read_bytes
from embedgraph.files.tables.column_words import (
    CHILD_WORDS,
    PARENT_WORDS,
    WEIGHT_WORDS,
    edge_columns,
    stem,
)
from embedgraph.files.tables.header import (
    GIVE_HEADER,
    lacks_first_heading,
    looks_like_header,
    table_from_text,
)
from embedgraph.files.tables.layout import find_layout
from embedgraph.files.tables.table import Table, parse_rows
from embedgraph.graph.graph import Graph, Origin
from embedgraph.limits import MAX_EDGES, MAX_NODES

log = logging.getLogger(__name__)

FEWEST_EDGES_FOR_COUNTS = 10  # In a shorter list, an edge may equal the counts by chance.


def read_edges(
    path: str,
    form: TableFormat,
    *,
    weighted: bool = False,
    target_first: bool = False,
    third_is_weight: bool = False,
) -> Graph:
    """Read an edge list or an OBO ontology, and number its nodes in order of first appearance.

    Within a line the source is numbered first, unless `target_first`. A weight column is left out
    unless `weighted`. `third_is_weight` says that a third column of numbers is the weight, even
    where the three columns could be a row id and two nodes.
    """
    if len(form.chosen_columns) not in (0, 2, 3):
        raise SettingError("columns", "must give a source, a target and perhaps a weight")
    order = slice(None, None, -1 if target_first else 1)
    graph = _read(path, form, weighted, order, third_is_weight)
    pa.default_memory_pool().release_unused()
    return graph


def _read(
    path: str, form: TableFormat, weighted: bool, order: slice, third_is_weight: bool
) -> Graph:
    """Read the graph. The parsed table is freed on return, so its memory can then be released."""
    data = read_bytes(path)
    if named := named_graph(path, data, form, order.step == -1, weighted=weighted):
        return named
    text = as_lines(path, data, form.encoding)
    del data
    if is_obo(text):
        terms = [
            pa.chunked_array([text_array(end)]) for end in zip(*obo_edges(path, text), strict=True)
        ]
        return Graph(*_number_nodes(path, terms, order), is_hierarchy=True, origin=Origin(path))
    table = table_from_text(path, text, form, numeric=False)
    del text
    banner = read_banner(table)
    if banner.is_matrix:
        table = matrix_entries(table)
    _refuse_late_comment(table)
    if form.chosen_columns:
        columns = table.find_columns(form.chosen_columns)
        if len(set(columns)) < len(columns):
            raise SettingError("columns", "must list different columns")
    else:
        columns = _choose_columns(table, third_is_weight, banner)
    _report_columns(table, columns, weighted, bool(form.chosen_columns))
    ends = [table.required_column(column) for column in columns[:2]]
    if banner.sides:
        log.info(f"{path}: is bipartite, so its names begin with {' and '.join(banner.sides)}")
        ends = list(map(_prefixed, banner.sides, ends))
    with Workers(2) as workers:  # One core numbers the nodes while another parses the weights.
        weights = workers.map(
            lambda column: table.numbers(column, least=0), columns[2:] if weighted else []
        )
        names, edges = _number_nodes(path, ends, order)
        graph = Graph(
            names,
            edges,
            next(weights, None),
            symmetric=banner.symmetric,
            sides=banner.sides,
            is_hierarchy=_header_names_a_hierarchy(table, columns),
            origin=Origin(path, table.lines, (columns[0], columns[1])),
        )
    if form.header is None and table.header is None and not banner.is_matrix:
        _refuse_line_of_counts(table, len(names))
    return graph


def _header_names_a_hierarchy(table: Table, columns: list[int]) -> bool:
    """Return whether the source's heading names a child, or the target's heading a parent."""
    source, target = (stem(table.header[column]) if table.header else "" for column in columns[:2])
    return source in CHILD_WORDS or target in PARENT_WORDS


def reads_as_written(text: bytes, width: int) -> bool:
    """Return whether `read_edges`, with no settings, would take all these lines as edges.

    The lines have `width` fields, separated by tabs: a source, a target and perhaps a weight.
    """
    try:
        layout = find_layout("", text, None, numeric=False)
        table = parse_rows("", text, layout)
        if is_obo(text) or layout.preamble or layout.separator != "\t" or looks_like_header(table):
            return False
        return _choose_columns(table, False, Banner()) == list(range(width))
    except EmbedgraphError:
        return False


def _report_columns(table: Table, columns: list[int], weighted: bool, user_chose: bool) -> None:
    """Log the choice of columns unless it is all of them in order, and any weights left out."""
    others = [column for column in range(len(table.columns)) if column not in columns]
    if others or columns != sorted(columns):
        roles = zip(("source", "target", "weight"), map(table.column_name, columns), strict=False)
        text = ", ".join(f"the {role} is {name}" for role, name in roles)
        hint: list[Part] = []
        numeric_columns = (
            at for at in others if at > max(columns) and table.holds_numbers(at, slice(1))
        )
        if (
            weighted
            and len(columns) == 2
            and not user_chose
            and (spare := next(numeric_columns, None))
        ):
            choice = Setting("columns", ",".join(str(column + 1) for column in [*columns, spare]))
            hint = [" (", choice, f" takes {table.column_name(spare)} as the weight)"]
        log.info(Message(f"{table.path}: {text}", *hint))
    if len(columns) == 3 and not weighted:
        log.info(f"{table.path}: left out the weights in {table.column_name(columns[2])}")


def _prefixed(prefix: str, column: Any) -> Any:
    return pc.binary_replace_slice(column, 0, 0, prefix)


def _refuse_line_of_counts(table: Table, name_count: int) -> None:
    """Refuse a first row that may be the counts of nodes and edges, which some lists begin with."""
    nodes, edges = table.row(0)[:2]
    # The counts themselves may have been taken for one or two more nodes.
    possible_node_counts = {str(name_count - extra) for extra in range(3)}
    if (
        len(table) > FEWEST_EDGES_FOR_COUNTS
        and edges == str(len(table) - 1)
        and nodes in possible_node_counts
    ):
        raise table.error(
            0, f"{table.row_text(0)} may count the nodes and edges, or be one; ", *GIVE_HEADER
        )


def _number_nodes(path: str, ends: list[Names], order: slice) -> tuple[Names, np.ndarray]:
    """Return the names, and the edges as pairs of node numbers.

    `ends` holds the column of sources and the column of targets. `order` is the slice of it that
    puts the two in the order in which they are numbered.
    """
    edges, names = number_names(ends[order])
    if len(edges) > MAX_EDGES // 2 or len(names) > MAX_NODES:
        raise EmbedgraphError(f"{path}: is past the limit of {MAX_NODES:,} lines or nodes")
    return names, np.ascontiguousarray(edges[:, order])


def _refuse_late_comment(table: Table) -> None:
    """Refuse a comment among space-separated edges, where its words would be read as names."""
    if table.layout.separator == " " and any(holds_byte(table.columns[0], mark) for mark in b"#%"):
        marks = pc.is_in(table.columns[0], text_array(["#", "%", "##", "%%"]))
        if pc.any(marks).as_py():
            row = first_true(marks)
            raise table.error(row, "a comment among the edges; move it to the top of the file")


def _choose_columns(table: Table, third_is_weight: bool, banner: Banner) -> list[int]:
    """Return the columns of the source, the target and any weight, or refuse to guess them."""
    header_is_shifted = table.header is not None and lacks_first_heading(table.header, table)
    if table.header and not header_is_shifted and (columns := edge_columns(table.header)):
        return columns
    width = len(table.columns)
    if width == 1:
        raise table.error(
            0,
            f"expected 2 columns, found 1 in {table.row_text(0)}; separate them with a tab, "
            "or give ",
            Setting("separator"),
        )
    if width > 2 and (row := table.first_overlong_row(-1)) is not None:
        raise table.error(
            row,
            f"{table.row_text(row)} has more columns than most lines; mend it, quote any name that "
            "holds the separator, or give ",
            Setting("columns", "1,2"),
        )
    if width == 2:
        _refuse_mixed_separators(table)
        return [0, 1]
    if banner.is_matrix or banner.is_konect:  # KONECT's fourth column is a time.
        return [0, 1, 2]
    third_looks_numeric = table.holds_numbers(2, slice(1)) or table.holds_numbers(
        2, slice(-1, None)
    )
    could_be_weighted = width == 3 and third_looks_numeric and not header_is_shifted
    if could_be_weighted and (third_is_weight or not _may_begin_with_row_ids(table)):
        return [0, 1, 2]
    raise table.error(
        0,
        f"cannot tell which of the {width} columns in {table.row_text(0)} are the source and the "
        "target; choose them, as in ",
        Setting("columns", "2,3"),
        " (or ",
        Setting("columns", "1,2,3"),
        " with a weight)",
    )


def _refuse_mixed_separators(table: Table) -> None:
    """Refuse two columns that could also be read as three fields separated by spaces.

    `a b<TAB>1` is a weighted edge to some tools, and an edge from `a b` to others. `a b 0,5` is
    ambiguous in the same way, because its comma may be a decimal comma.
    """
    source_pattern = {"\t": r"\S+ \S+", ",": r"\S+ \S+ \d+"}.get(table.layout.separator)
    if source_pattern is None or table.header is not None:
        return
    if all(re.fullmatch(source_pattern, name) for name in table.sample(0)) and table.holds_numbers(
        1
    ):
        raise table.error(
            0,
            f"{table.row_text(0)} may be split at its spaces; give ",
            Setting("separator", "space"),
            ", or ",
            Setting("columns", "1,2"),
        )


def _may_begin_with_row_ids(table: Table) -> bool:
    """Return whether the first of three columns may be a row id, and the last a node."""
    if table.header and stem(table.header[2]) in WEIGHT_WORDS:
        return False
    if len(table) < 3 or any(column.null_count for column in table.columns):
        return False
    for rows in (slice(100), slice(None)):  # The first 100 rows nearly always decide.
        try:
            first, last = (as_numpy(table.columns[at][rows].cast(pa.int64())) for at in (0, 2))
        except pa.ArrowInvalid:
            return False
        if first[0] not in (0, 1) or (np.diff(first) != 1).any():
            return False
    return bool(last.min() < last.max())
