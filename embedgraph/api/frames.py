"""The columns of a data frame that hold its edges, chosen as those of a file are."""

from typing import Any, NamedTuple

import numpy as np

from embedgraph.errors import EmbedgraphError
from embedgraph.files.arrow import text_column
from embedgraph.files.edge_columns import NO_PARENT, Wanted, choose_reading
from embedgraph.files.formats import TableFormat
from embedgraph.files.tables.evidence import MOST_COLUMNS, ROWS_PER_RUN, sampled_runs
from embedgraph.files.tables.layout import Layout
from embedgraph.files.tables.table import Table
from embedgraph.files.taxonomies import levels_or_paths, taxonomy_in


class FrameEdges(NamedTuple):
    sources: Any  # Two series of names.
    targets: Any
    has_edge: np.ndarray  # False for a row that only names a node.
    weights: Any  # A series, or None.
    sides: tuple[str, ...]
    is_hierarchy: bool


def frame_edges(frame: Any, form: TableFormat) -> FrameEdges:
    """Without headings, two columns and any third of numbers are source, target and weight."""
    header = [heading if isinstance(heading, str) else "" for heading in frame.columns]
    if len(header) > 3 and frame.index.equals(frame.columns) and not form.chosen_columns:
        raise EmbedgraphError(
            "the frame is an adjacency matrix; pass `networkx.from_pandas_adjacency(frame)`"
        )
    sample = _as_table(frame.iloc[_sampled_rows(frame)], header, len(frame))
    has_paths = not form.chosen_columns and levels_or_paths(sample)
    if has_paths and (taxonomy := taxonomy_in(_as_table(frame, header, len(frame)))):
        children, parents = (column.to_pandas() for column in taxonomy.table.columns)
        return FrameEdges(children, parents, parents.notna().to_numpy(), None, (), True)
    if len(header) < 2:
        raise EmbedgraphError("edges must have a column of sources and one of targets")
    is_plain = len(header) == 2 or (len(header) == 3 and frame.dtypes.iloc[2].kind in "iufb")
    if not any(header) and is_plain and not form.chosen_columns:
        form = TableFormat(columns=f"1-{len(header)}", bipartite=bool(form.bipartite))
    wanted = Wanted(weighted=True, third_is_weight=True)
    reading = choose_reading(sample, form, wanted)
    sources = frame.iloc[:, reading.source]
    targets = frame.iloc[:, reading.target]
    has_edge = targets.notna()
    if reading.has_parents and any(header):
        has_edge &= ~targets.isin([*NO_PARENT, "", -1]) | targets.isin(sources)
    weights = None if reading.weight is None else frame.iloc[:, reading.weight]
    return FrameEdges(
        sources, targets, has_edge.to_numpy(), weights, reading.sides, reading.is_hierarchy
    )


def _sampled_rows(frame: Any) -> np.ndarray:
    rows = np.concatenate([np.arange(*run.indices(len(frame))) for run in sampled_runs(len(frame))])
    # A wide frame gives fewer rows, since each field is converted in Python.
    return rows[:ROWS_PER_RUN] if frame.shape[1] > MOST_COLUMNS else rows


def _as_table(rows: Any, header: list[str], length: int) -> Table:
    """Some or all of a frame's `length` rows as text. Row i of the frame stands on line i."""
    columns = []
    for _, column in rows.items():
        fields = zip(column.tolist(), column.isna().tolist(), strict=True)
        columns.append(text_column(None if is_gap else _as_text(field) for field, is_gap in fields))
    layout = Layout(",", [], len(columns))
    return Table("edges", layout, columns, range(length), header if any(header) else None)


def _as_text(field: Any) -> str:
    """A field as text that Arrow can hold, which a lone surrogate is not."""
    return str(field).encode(errors="backslashreplace").decode()
