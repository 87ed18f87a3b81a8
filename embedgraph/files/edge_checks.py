"""Checks that a table was a list of edges, and was read as its writer meant."""

import re

import numpy as np
import pyarrow.compute as pc

from embedgraph.errors import EmbedgraphError, Setting, shorten
from embedgraph.files.arrow import first_broken_line, first_true, holds_byte, text_array
from embedgraph.files.edge_columns import Reading, as_setting
from embedgraph.files.tables.header import GIVE_HEADER
from embedgraph.files.tables.table import Table
from embedgraph.graph.graph import Graph

FEWEST_EDGES_FOR_COUNTS = 10  # In a shorter list, an edge may equal the counts by chance.
FEWEST_LINES_TO_JUDGE = 5
MOST_LONE_LINES = 0.9
AS_EDGES = "write one edge to a line, as two names with a tab between them"


def check_shape(table: Table) -> None:
    """Refuse a table whose rows plainly are not edges, before any column is chosen."""
    width = len(table.columns)
    first = table.row(0)
    if width == 1:
        mark = next((mark for mark in "|:=/" if mark in first[0]), None)
        raise table.error(
            0,
            f"expected 2 columns, found 1 in {table.row_text(0)}; separate them with a tab, "
            "or give ",
            Setting("separator", mark),
        )
    if (
        first[0][:1] in ("(", "[")
        and re.search(r"[)\]],?$", first[-1])
        and first[0][-1] not in ")]"
    ):
        raise table.error(0, f"{table.row_text(0)} is a tuple, as Python prints it; {AS_EDGES}")
    if width > 2 and table.header is None and (row := _ragged_row(table)) is not None:
        raise table.error(
            row,
            f"{table.row_text(row)} has more columns than most lines; quote any name that holds "
            "the separator, and delete any notes above a header. If each line is a node and its "
            "neighbours, name the file *.adjlist; to read only two columns, give ",
            Setting("columns", "1,2"),
        )
    # `a b<TAB>1` is a weighted edge to some tools, and an edge from `a b` to others. `a b 0,5` is
    # ambiguous in the same way, because its comma may be a decimal comma.
    pattern = {"\t": r"\S+ \S+", ",": r"\S+ \S+ \d+"}.get(table.layout.separator)
    if (
        width == 2
        and pattern
        and table.header is None
        and table.holds_numbers(1, slice(100))
        and all(re.fullmatch(pattern, name) for name in table.sample(0))
    ):
        raise table.error(
            0,
            f"{table.row_text(0)} may be split at its spaces; give ",
            Setting("separator", "space"),
            ", or ",
            Setting("columns", "1,2"),
        )


def _ragged_row(table: Table) -> int | None:
    """A row of the greatest length, if rows have many lengths or most are shorter."""
    lengths = {column.null_count for column in table.columns[1:]}
    # With other separators, empty fields may just be empty.
    if len(lengths) > 2 and table.layout.separator in " \t":
        return first_true(table.columns[-1].is_valid())
    return table.first_overlong_row(-1)


def check_single_lines(graph: Graph, joint: str = "") -> None:
    """Refuse names that our outputs could not hold. `joint` stands for a line break, if given."""
    names = pc.replace_substring(graph.names, joint, "\n") if joint else graph.names
    if (node := first_broken_line(names)) is not None:
        problem = f"the name {shorten(names[node].as_py())} is not one line; mend it"
        rows = np.flatnonzero((graph.edges == node).any(axis=1))
        if graph.origin and graph.origin.lines is not None and len(rows):
            raise EmbedgraphError(f"{graph.origin.path}:{graph.origin.lines[rows[0]]}: {problem}")
        raise graph.error(problem)


def check_comments(table: Table) -> None:
    """Refuse a comment among space-separated edges, where its words would be read as names."""
    if table.layout.separator == " " and any(holds_byte(table.columns[0], mark) for mark in b"#%"):
        marks = pc.is_in(table.columns[0], text_array(["#", "%", "##", "%%"]))
        if pc.any(marks).as_py():
            raise table.error(
                first_true(marks), "a comment among the edges; move it to the top of the file"
            )


def check_lists(table: Table, reading: Reading) -> None:
    """Refuse fields that hold several names, as `a<TAB>b,c,d` does."""
    sources = set(table.sample(reading.source))
    targets = table.sample(reading.target)
    lists = [text for text in targets if text not in sources and re.search(r"[,;|]\S", text)]
    if 4 * len(lists) > len(targets) and any(
        sources & set(re.split("[,;|]", text)) for text in lists
    ):
        raise table.error(
            0,
            f"{table.column_name(reading.target)} holds lists of nodes, such as "
            f"{lists[0][:70]!r}; {AS_EDGES}",
        )


def check_rows_without_target(table: Table, reading: Reading) -> None:
    """Refuse a row without a target that seems a broken line or a footer, and not a node."""
    targets = table.columns[reading.target]
    if not 0 < targets.null_count < len(table):
        return
    lone = table.filter_rows(targets.is_null())
    linked = table.filter_rows(targets.is_valid())
    sources = set(linked.sample(reading.source))
    names = sources.union(linked.sample(reading.target))
    empty = f"{table.column_name(reading.target)} is empty in "
    weight = [] if reading.weight is None else [reading.weight]
    insist = ", or if it is a node, give ", as_setting(reading.source, reading.target, *weight)
    suspects = [] if reading.is_hierarchy else lone.sample(reading.source)  # Roots have no target.
    for row, text in enumerate(suspects):
        pieces = re.split(r"[\t ,;]+", text)
        if len(pieces) > 1 and text not in names and not names.isdisjoint(pieces):
            problem = "is not split as the other lines are; use the same separator on every line"
            raise lone.error(row, f"{lone.row_text(row)} {problem}", *insist)
        has_more = any(lone.row(row)[reading.source + 1 :]) and not reading.has_parents
        if has_more or (weight and text in sources):
            raise lone.error(
                row, f"{empty}{lone.row_text(row)}; fill it in, remove the line", *insist
            )
    is_unused = pc.invert(pc.is_in(lone.columns[reading.source], targets))
    is_last = lone.lines[-1] == table.lines[-1] and pc.sum(is_unused).as_py() == 1
    has_other_fields = any(lone.row(-1)[reading.source + 1 :])
    if is_last and is_unused[-1].as_py() and not has_other_fields:
        raise lone.error(-1, f"{empty}the last line, {lone.row_text(-1)}; remove it", *insist)


def lone_lines(edges: np.ndarray) -> np.ndarray:
    """Flag the edges that share no node with another."""
    return (np.bincount(edges.ravel())[edges] == 1).all(axis=1)


def check_counts(table: Table, node_count: int) -> None:
    """Refuse a first row that may be the counts of nodes and edges, which some lists begin with."""
    # The counts themselves may have been taken for one or two more nodes.
    possible = {str(node_count - extra) for extra in range(3)}
    nodes, edges = table.row(0)[:2]
    if len(table) > FEWEST_EDGES_FOR_COUNTS and edges == str(len(table) - 1) and nodes in possible:
        raise table.error(
            0, f"{table.row_text(0)} may count the nodes and edges, or be one; ", *GIVE_HEADER
        )


def check_connected(table: Table, reading: Reading, edges: np.ndarray, node_count: int) -> None:
    """Refuse a graph in which nearly every line is a component of its own."""
    could_be = len(edges) >= FEWEST_LINES_TO_JUDGE and node_count >= 2 * MOST_LONE_LINES * len(
        edges
    )
    if could_be and lone_lines(edges).mean() >= MOST_LONE_LINES:
        raise table.error(
            0,
            f"hardly any two lines share a name, so {table.row_text(0)} seems to be a name and its "
            "id, code or tree number, and not an edge; write each child beside its parent, put "
            "`>` between the steps of any paths, or insist with ",
            as_setting(reading.source, reading.target),
        )
