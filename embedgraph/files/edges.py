"""Reading a graph from a file: a named format, a taxonomy of paths, or a table of edges."""

import logging
import re
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from embedgraph.compute.threads import Workers
from embedgraph.errors import EmbedgraphError, Message, Part, Setting
from embedgraph.files import edge_checks as checks
from embedgraph.files import taxonomies
from embedgraph.files.arrow import as_numpy, holds_byte, text_array
from embedgraph.files.banners import is_typed_undirected, read_banner
from embedgraph.files.edge_columns import NO_PARENT, Reading, Wanted, as_setting, choose_reading
from embedgraph.files.edge_header import with_header
from embedgraph.files.formats import TableFormat
from embedgraph.files.graphs import named_graph
from embedgraph.files.graphs.matrices import market_graph
from embedgraph.files.graphs.matrix_tables import matrix_graph
from embedgraph.files.graphs.request import Request
from embedgraph.files.matrix_market import is_matrix_market
from embedgraph.files.numbering import number_names
from embedgraph.files.parquet import parquet_table
from embedgraph.files.reading import as_lines, mapped, read_bytes
from embedgraph.files.tables.evidence import sample_of
from embedgraph.files.tables.header import report_titles
from embedgraph.files.tables.layout import find_layout
from embedgraph.files.tables.spacing import JOINT, with_joined_rows
from embedgraph.files.tables.table import OpenQuoteError, Table, parse_rows
from embedgraph.graph.graph import Graph, Origin
from embedgraph.limits import MAX_EDGES, MAX_NODES

log = logging.getLogger(__name__)

DOUBLE_COLONS = re.compile(rb"(\w+(::[\w.]+)+\n){2}")  # As in MovieLens's ratings.dat.


def read_edges(path: str, form: TableFormat, **wanted: bool) -> Graph:
    """Read a graph, and log how. The keywords are the fields of `Wanted`.

    The nodes of a table are numbered in order of first appearance.
    """
    graph, how = _read(path, form, Wanted(**wanted))
    graph = replace(graph, symmetric=graph.symmetric or bool(graph.sides))
    pa.default_memory_pool().release_unused()
    if len(graph.edges) > MAX_EDGES // 2 or graph.node_count > MAX_NODES:
        raise graph.error(f"is past the limit of {MAX_NODES:,} lines or nodes")
    size = f"{graph.node_count:,} nodes and {len(graph.edges):,} edges"
    if graph.weights is not None and len(graph.weights):
        size += f", with weights from {graph.weights.min():g} to {graph.weights.max():g}"
    if graph.sides:
        size += f"; names begin with {' and '.join(graph.sides)}"
    log.info(Message(f"{path}: ", *how, size, "; undirected" * graph.symmetric))
    return graph


def _read(path: str, form: TableFormat, wanted: Wanted) -> tuple[Graph, list[Part]]:
    """Return the graph and how it was read. All that was parsed is freed on return."""
    request = Request(path, b"", form, wanted.target_first, wanted.weighted)
    # Copying a MatrixMarket file into memory would take a third as long as parsing it.
    if form.is_utf8 and (contents := mapped(path)) and is_matrix_market(contents):
        return market_graph(request, contents), []
    data = read_bytes(path)
    if (table := parquet_table(path, data)) is not None:
        del data
        graph, how = _from_table(table, form, wanted)
        checks.check_single_lines(graph)
        return graph, how
    if named := named_graph(path, data, form, wanted.target_first, weighted=wanted.weighted):
        return named, []
    text = as_lines(path, data, form.encoding)
    del data
    has_line_breaks = False
    if form.separator is None and not form.chosen_columns and taxonomies.holds_bare_paths(text):
        rows = taxonomies.bare_paths(path, text)
    else:
        try:
            rows = _parsed(path, text, form)
        except OpenQuoteError:
            has_line_breaks = True
            rows = _parsed(path, with_joined_rows(text), form)
    del text
    report_titles(rows)
    if matrix := matrix_graph(request, rows):
        return matrix, []
    graph, how = _from_rows(rows, form, wanted)
    if has_line_breaks:
        checks.check_single_lines(graph, JOINT)
    return graph, how


def _parsed(path: str, text: bytes, form: TableFormat) -> Table:
    if form.separator is None and DOUBLE_COLONS.match(text):
        text = text.replace(b"::", b"\t")
    rows = parse_rows(path, text, find_layout(path, text, form.separator_character, numeric=False))
    if [field for field in rows.row(0) if field] == [str(len(rows) - 1)] and len(rows) > 2:
        return rows.without_first_row()  # It only counts the lines below.
    return rows


def _from_rows(rows: Table, form: TableFormat, wanted: Wanted) -> tuple[Graph, list[Part]]:
    """Read rows that may begin with a header."""
    table = with_header(rows, form, wanted.is_part)
    checks.check_comments(table)
    graph, how = _from_table(table, form, wanted)
    if table.header is not None and table.lines[0] > rows.lines[0]:
        hint: list[Part] = [" (", Setting("header", False), " reads it as data)"]
        how = [f"took line {rows.lines[0]} as a header", *hint * (form.header is None), "; ", *how]
    return graph, how


def _from_table(table: Table, form: TableFormat, wanted: Wanted) -> tuple[Graph, list[Part]]:
    if not form.chosen_columns:
        if taxonomy := taxonomies.taxonomy_in(table):
            graph = _graph(taxonomy.table, Reading(0, 1, None, (), True, True, True), wanted)
            return graph, [taxonomy.description, "; "]
        checks.check_shape(table)
    banner = read_banner(table)
    if banner.is_konect and not form.chosen_columns:  # A fourth column there is a time.
        table = replace(table, columns=table.columns[:3])
        wanted = replace(wanted, third_is_weight=True)
    if form.bipartite is None and (banner.is_bipartite or banner.symmetric):
        form = replace(form, bipartite=banner.is_bipartite)
    reading = choose_reading(sample_of(table), form, wanted)
    table = _with_one_target_each(_without_rows_of_other_data(table, reading), reading)
    if not form.chosen_columns:
        checks.check_lists(table, reading)
        checks.check_rows_without_target(table, reading)
    graph = _graph(table, reading, wanted)
    if table.header is None and form.header is None:
        checks.check_counts(table, graph.node_count)
    if not (reading.is_named or wanted.is_part):
        checks.check_connected(table, reading, graph.edges, graph.node_count)
    how = _described(table, reading)
    if without := len(table) - len(graph.edges):
        how.append(f"{without:,} rows give a node without a target; ")
    return replace(graph, symmetric=banner.symmetric or is_typed_undirected(table)), how


def _without_rows_of_other_data(table: Table, reading: Reading) -> Table:
    """Leave out the rows with neither end, in which Neo4j's exports describe the nodes."""
    sources, targets = (table.columns[at] for at in reading[:2])
    if not (table.header and 0 < sources.null_count < len(table)):
        return table
    kept = table.filter_rows(pc.or_(sources.is_valid(), targets.is_valid()))
    if len(kept) < len(table):
        log.info(f"{table.path}: left out {len(table) - len(kept):,} rows that have neither end")
    return kept


def _with_one_target_each(table: Table, reading: Reading) -> Table:
    """Give each name a row of its own, where a field such as `A|B` lists several of the sources."""
    sources = table.columns[reading.source]
    targets = sample_of(table).columns[reading.target].drop_null()
    for mark in "|;," if reading.is_hierarchy else "|":
        if not holds_byte(targets, ord(mark)):
            continue
        pattern = rf" *[{mark}] *"
        lists = targets.filter(pc.match_substring(targets, mark))
        pieces = pc.list_flatten(pc.split_pattern_regex(lists, pattern))
        is_name = pc.any(pc.is_in(lists, sources)).as_py()
        if len(pieces) and not is_name and pc.mean(pc.is_in(pieces, sources)).as_py() > 0.5:
            fields = pc.split_pattern_regex(table.columns[reading.target].fill_null(""), pattern)
            rows = pc.list_parent_indices(fields)
            names = pc.list_flatten(fields)
            columns = [column.take(rows) for column in table.columns]
            columns[reading.target] = pc.if_else(pc.equal(names, ""), None, names)
            log.info(f"{table.path}: split {table.column_name(reading.target)} at {mark!r}")
            return replace(table, columns=columns, lines=np.asarray(table.lines)[as_numpy(rows)])
    return table


def _described(table: Table, reading: Reading) -> list[Part]:
    roles = {"source": reading.source, "target": reading.target, "weight": reading.weight}
    text = ", ".join(
        f"the {role} is {table.column_name(at)}" for role, at in roles.items() if at is not None
    )
    if reading.spare is None:
        return [text, "; "]
    choice = as_setting(reading.source, reading.target, reading.spare)
    return [text, " (", choice, f" takes {table.column_name(reading.spare)} as the weight); "]


def _graph(table: Table, reading: Reading, wanted: Wanted) -> Graph:
    """Number the nodes and parse the weights. A row without a target is a node without an edge."""
    sources, targets = _spelt_alike(table, reading)
    has_edge = _rows_with_edges(table, reading, sources, targets)
    if reading.sides and not _is_prefixed(table, reading):
        sources, targets = (
            pc.binary_replace_slice(end, 0, 0, prefix)
            for end, prefix in zip((sources, targets), reading.sides, strict=True)
        )
    if has_edge is not None:
        targets = pc.if_else(has_edge, targets, sources)
        if not len(table := table.filter_rows(has_edge)):
            raise EmbedgraphError(
                f"{table.path}: no row has both a source and a target; check the columns"
            )
    order = slice(None, None, -1 if wanted.target_first else 1)
    with Workers(2) as workers:  # One core numbers the nodes while another parses the weights.
        has_weights = wanted.weighted and reading.weight is not None
        weights = workers.map(lambda _: _weights(table, reading), range(has_weights))
        edges, names = number_names([sources, targets][order])
        edges = edges[:, order] if has_edge is None else edges[as_numpy(has_edge), order]
        return Graph(
            names,
            np.ascontiguousarray(edges),
            next(weights, None),
            sides=reading.sides,
            is_hierarchy=reading.is_hierarchy,
            origin=Origin(table.path, table.lines, (reading.source, reading.target)),
        )


def _spelt_alike(table: Table, reading: Reading) -> list[Any]:
    """Return both columns, without the `.0` that pandas adds to the ids of a column with a gap."""
    ends = [table.required_column(reading.source), table.columns[reading.target]]
    samples = [[name for name in table.sample(at) if name not in NO_PARENT] for at in reading[:2]]
    for side, other in (0, 1), (1, 0):
        has_points = all(re.fullmatch(r"-?\d+\.0", name) for name in samples[side])
        if has_points and all(re.fullmatch(r"-?\d+", name) for name in samples[other]):
            ends[side] = pc.replace_substring_regex(ends[side], r"\.0$", "")
    return ends


def _rows_with_edges(table: Table, reading: Reading, sources: Any, targets: Any) -> Any:
    """Flag the rows that have a target, or return None if all have.

    In a table of parents, a root may also have itself, or a marker that is no node, as its parent.
    """
    if not reading.has_parents:
        return targets.is_valid() if targets.null_count else None
    markers = text_array(NO_PARENT)
    markers = markers.filter(
        pc.invert(pc.is_in(markers, sources.filter(pc.is_in(sources, markers))))
    )
    is_root = pc.or_(pc.is_in(targets, markers), targets.is_null())
    if reading.is_hierarchy and not reading.sides:
        is_root = pc.or_kleene(is_root, pc.equal(sources, targets))
    return pc.invert(is_root) if pc.any(is_root).as_py() else None


def _is_prefixed(table: Table, reading: Reading) -> bool:
    """Return whether the names already show their sides, as in the files that `split` writes."""
    prefixes = [{name[: name.find(":") + 1] for name in table.sample(at)} for at in reading[:2]]
    return (
        table.header is None
        and all(len(found) == 1 and "" not in found for found in prefixes)
        and prefixes[0] != prefixes[1]
    )


def _weights(table: Table, reading: Reading) -> np.ndarray:
    assert reading.weight is not None
    try:
        return table.numbers(reading.weight, least=0)
    except EmbedgraphError as error:
        unweighted = as_setting(reading.source, reading.target)
        raise EmbedgraphError(
            *error.message.parts, ", or give ", unweighted, " to leave all weights out"
        ) from None


def reads_as_written(text: bytes, weighted: bool) -> bool:
    """Return whether these tab-separated edges would all be read as they are, with no settings."""
    try:
        if named_graph("", text, TableFormat(), False):
            return False
        rows = _parsed("", text, TableFormat())
        graph, _ = _from_rows(rows, TableFormat(), Wanted(weighted=True, is_part=True))
    except EmbedgraphError:
        return False
    names = np.array(graph.names.to_pylist(), object)[graph.edges]
    return (
        rows.layout.separator == "\t"
        and not taxonomies.holds_bare_paths(text)
        and len(rows) == text.count(b"\n")
        and names.T.tolist() == [column.to_pylist() for column in rows.columns[:2]]
        and (graph.weights is not None) == weighted
    )
