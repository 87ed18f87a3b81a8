"""Deciding whether the first row of a table of edges is a header, when its words do not say."""

import re
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from embedgraph.files.arrow import as_arrow, as_numpy, concatenated
from embedgraph.files.formats import TableFormat
from embedgraph.files.tables.column_words import has_heading_word
from embedgraph.files.tables.evidence import MOST_COLUMNS
from embedgraph.files.tables.header import GIVE_HEADER, take_header
from embedgraph.files.tables.layout import COMMENT_MARKS
from embedgraph.files.tables.numerals import is_meant_as_number
from embedgraph.files.tables.table import Table
from embedgraph.files.taxonomies import has_step, with_roots_for_paths

FEWEST_ROWS = 5  # Fewer show nothing, unless they are paths or the first is a lone name.
COMPARED_ROWS = 1000
# Names often hold these, and headings seldom do.
KINDS_OF_CHARACTER = (r"\d", r"[A-Z]", r"[:/>(]")
# The first row is in doubt if a smaller share of the others stand apart as it does.
RARE = 0.05
UNUSUAL = 0.5  # The share that applies where a header is likely anyway.


def with_header(rows: Table, form: TableFormat, is_part: bool) -> Table:
    """Separate any header from the rows, or ask if the first row may be one.

    `is_part` says that the rows are only some of a graph's edges, so any pair may stand apart.
    """
    table = take_header(rows, form, numeric=False)
    if table.header is not None or form.header is not None or (is_part and len(rows.columns) < 3):
        return table
    first = [field for field in rows.row(0)[:MOST_COLUMNS] if field]
    share = _share_standing_apart(rows, first)
    known = sum(has_heading_word(field) or field.startswith(COMMENT_MARKS) for field in first)
    if known and len(first) > 1 and share < (UNUSUAL if 2 * known > len(first) else RARE):
        return take_header(rows, replace(form, header=True), numeric=False)
    if share < (UNUSUAL if known or rows.layout.separator in ",;" else RARE):
        problem = f"no other line has the names in {rows.row_text(0)}, so it may be a header; "
        raise rows.error(0, problem, *GIVE_HEADER)
    return table


def _share_standing_apart(rows: Table, first: list[str]) -> float:
    """Return the share of the other rows that look as much like a header as the first does.

    Such a row has no field that occurs elsewhere, and no kind of character that the first lacks.
    The share is 1 if the first row is plainly data.
    """
    if any(is_meant_as_number(field) or has_step(field) for field in first):
        return 1.0
    if _first_row_recurs(rows.columns[:MOST_COLUMNS]):
        return 1.0
    compared = with_roots_for_paths(rows)
    columns = compared.columns[:MOST_COLUMNS]
    fewest = FEWEST_ROWS if compared is rows and len(first) > 1 else 3
    if len(rows) < fewest or (compared is not rows and _first_row_recurs(columns)):
        return 1.0
    places = as_arrow(np.unique(np.linspace(1, len(rows) - 1, COMPARED_ROWS).astype(np.int64)))
    fields = [column.take(places) for column in columns]
    everything = concatenated(columns).drop_null()
    uses = everything.filter(pc.is_in(everything, concatenated(fields))).value_counts()
    repeated = uses.field("values").take(
        as_arrow(np.flatnonzero(as_numpy(uses.field("counts")) > 1))
    )
    traits = [pc.is_in(column, repeated) for column in fields]
    if lacking := [kind for kind in KINDS_OF_CHARACTER if not re.search(kind, "".join(first))]:
        texts = (column.take(places) for column in rows.columns[:MOST_COLUMNS])
        traits += [pc.match_substring_regex(text, "|".join(lacking)) for text in texts]
    has_trait = [as_numpy(pc.and_kleene(trait.is_valid(), trait)) for trait in traits]
    return float(1 - np.any(has_trait, axis=0).mean())


def _first_row_recurs(columns: list[pa.ChunkedArray]) -> bool:
    """Look a chunk at a time, since the first names of a large file mostly recur soon."""
    first = [column[0] for column in columns if column[0].is_valid]
    chunks = (chunk for column in columns for chunk in column[1:].chunks)
    return any(pc.any(pc.equal(chunk, field)).as_py() for chunk in chunks for field in first)
