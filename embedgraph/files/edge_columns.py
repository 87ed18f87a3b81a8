"""The one place that decides which columns of a table are an edge's ends and its weight.

The rows give the evidence, and headings confirm it. Where the evidence is split, the error names
the setting for each reading. Files, Parquet and data frames all come through here.
"""

from dataclasses import dataclass
from itertools import combinations, product
from typing import NamedTuple

import pyarrow.compute as pc

from embedgraph.errors import EmbedgraphError, Part, Setting, SettingError, shorten
from embedgraph.files.arrow import first_true
from embedgraph.files.edge_sides import has_two_kinds
from embedgraph.files.formats import TableFormat
from embedgraph.files.tables import column_words as words
from embedgraph.files.tables.evidence import (
    FEW_VALUES,
    MOST_COLUMNS,
    Column,
    Pair,
    columns_of,
    rows_with_both,
)
from embedgraph.files.tables.table import Table
from embedgraph.graph.graph import PLAIN_SIDES

NO_PARENT = ("NULL", "null", "Null", "\\N", "None", "NA", "N/A", "NaN", "nan", "-", "-1")
MOST_READINGS_SHOWN = 3
MOST_COLUMNS_FOR_A_HINT = 5  # In a wider table, the first column of numbers is seldom a weight.
FEWEST_ROWS_FOR_PARENTS = 5
RELATION_RATIO = 5  # A numbered relation has this many times fewer values than either end.
MOST_ZERO_WEIGHTS = 0.2  # A column with a larger share of zeros is likelier a class or a relation.
MOST_ZERO_LABELS = 0.4  # With more, the zeros may mark pairs that are no edges.


@dataclass(frozen=True, kw_only=True)
class Wanted:
    """What the caller knows about a table of edges, besides the user's settings."""

    weighted: bool = False  # Whether it can use weights.
    third_is_weight: bool = False  # Its format says so, unless headings say otherwise.
    is_part: bool = False  # The table holds only some of a graph's edges, so they may lie apart.
    target_first: bool = False  # Whether to number each line's target before its source.


class Reading(NamedTuple):
    source: int
    target: int
    weight: int | None
    sides: tuple[str, ...]  # The prefixes of the two kinds of node, if there are two.
    is_named: bool  # The user or the headings named the ends.
    is_hierarchy: bool  # The headings call one end a child or a parent.
    has_parents: bool = False  # The headings or the rows show that the targets are parents.
    spare: int | None = None  # A column of numbers that was not taken for the weight.


def choose_reading(sample: Table, form: TableFormat, wanted: Wanted) -> Reading:
    """Decide how to read a table, from a sample of its rows."""
    columns = columns_of(sample)
    spare = None
    if form.chosen_columns:
        if len(form.chosen_columns) not in (2, 3):
            raise SettingError("columns", "must give a source, a target and perhaps a weight")
        chosen = sample.find_columns(form.chosen_columns)
        if len(set(chosen)) < len(chosen):
            raise SettingError("columns", "must list different columns")
        ends = columns[chosen[0]], columns[chosen[1]]
        weight = columns[chosen[2]] if len(chosen) == 3 else None
        is_named = True
    else:
        named = _named_ends(sample, columns)
        ends = named or _ends_by_rows(sample, columns, wanted)
        is_named = named is not None
        others = [column for column in columns if column not in ends]
        weight = _weight(sample, ends, others, is_named, wanted) if wanted.weighted else None
        spares = (c.index for c in others if c.index > 1 and c.numbers is not None and not weight)
        spare = next(spares, None)
    source, target = ends
    is_bipartite = form.bipartite
    if is_bipartite is None:
        may_differ = sample.header is not None or not wanted.third_is_weight
        is_bipartite = may_differ and has_two_kinds(sample, ends, columns, wanted.is_part)
    headings = [end.heading.strip("# ") for end in ends]
    are_headed = all(headings) and headings[0] != headings[1]
    sides = tuple(f"{heading}:" for heading in headings) if are_headed else PLAIN_SIDES
    is_hierarchy = bool(
        words.words_in(source.heading) & words.CHILD_WORDS or words.names_a_parent(target.heading)
    )
    return Reading(
        source.index,
        target.index,
        weight.index if weight else None,
        sides if is_bipartite else (),
        is_named,
        is_hierarchy,
        is_hierarchy or _has_parents(source, target),
        spare if wanted.weighted and len(columns) <= MOST_COLUMNS_FOR_A_HINT else None,
    )


def _has_parents(source: Column, target: Column) -> bool:
    """Whether each source has one row, and most targets are sources too."""
    has_enough_rows = len(source.fields) >= FEWEST_ROWS_FOR_PARENTS
    return has_enough_rows and source.is_unique and target.is_drawn_from(source)


def _could_be_ends(columns: list[Column]) -> list[Column]:
    """All but an index, and the columns that are headed as times, relations or weights."""
    if len(columns) == 2:
        return columns
    has_header = any(column.heading for column in columns)
    return [
        column
        for column in columns
        if not (
            has_header and column.index == 0 and words.stem(column.heading) in words.INDEX_WORDS
        )
        and not words.words_in(column.heading) & (words.TIME_WORDS | words.RELATION_WORDS)
        and not words.names_a_weight(column.heading)
    ]


def _named_ends(sample: Table, columns: list[Column]) -> Pair | None:
    """The ends that headings name, unless the rows show that they mean something else."""
    columns = _could_be_ends(columns)
    sources, targets = (
        [columns[at] for at in places[:MOST_COLUMNS]]
        for places in words.end_places([c.heading for c in columns])
    )
    if not (sources or targets):
        return None
    pairs = [(s, t) for s, t in product(sources or columns, targets or columns) if s is not t]
    if len(columns) == 2:
        return pairs[0] if pairs else None
    # Beside a parent, the child is the column that holds the parents' names, each once.
    if sharing := [(source, target) for source, target in pairs if source.shares_names(target)]:
        return max(
            sharing,
            key=lambda pair: (
                max(len(end.values) for end in pair) > 2,
                _is_well_filled(pair[1], [target for _, target in sharing]),
                pair[1].is_drawn_from(pair[0]),
                not sources and pair[0].is_unique,
            ),
        )
    if not sources and any(words.names_a_parent(end.heading) for end in targets):
        children = [pair for pair in pairs if pair[0].is_unique] or pairs
        children.sort(key=lambda pair: pair[0].is_numeric != pair[1].is_numeric)
        raise _split(sample, "which column is the child", children)
    if not (sources and targets and pairs):
        return None
    # A column headed `source` may say where a row came from.
    has_rival = any(
        not other.is_numeric and end.is_like(other)
        for end, other in product(pairs[0], columns)
        if other not in pairs[0] and len(other.values) > 2
    )
    return None if has_rival else pairs[0]


def _is_well_filled(column: Column, rivals: list[Column]) -> bool:
    """A column that few rows fill, such as one of former parents, is seldom an edge's end."""
    return 2 * len(column.fields) > max(len(rival.fields) for rival in rivals)


def _ends_by_rows(sample: Table, every: list[Column], wanted: Wanted) -> Pair:
    """The two columns that share names, or else the first two, as most tables have it."""
    every = every[:MOST_COLUMNS]
    columns = _could_be_ends(every)
    if len(columns) < 2:
        columns = every
    first, second, *rest = columns
    if not rest or (wanted.third_is_weight and rest[0].is_numeric and len(rest) == 1):
        return first, second
    if [column for column in columns if words.names_ids(column.heading)] == [first, second]:
        return first, second
    most_values = max(len(column.values) for column in columns)
    alike = [
        (left, right)
        for left, right in combinations(columns, 2)
        # Two columns of few values, such as the types of both ends, are alike too.
        if max(len(left.values), len(right.values)) > min(FEW_VALUES, most_values / 2)
        and 2 * min(len(left.fields), len(right.fields)) > len(sample.columns[0])
        and not (left.is_time and right.is_time and (left, right) != (first, second))
        and left.is_like(right)
    ]
    usual, around = (first, second), (first, rest[0])
    fewest = min(len(first.values), len(rest[0].values))
    if second.is_numeric:
        has_relation = RELATION_RATIO * len(second.values) <= fewest
    else:
        has_relation = len(second.values) <= fewest
    textual = _most_alike([pair for pair in alike if not pair[0].is_numeric])
    if len(textual) == 1:
        return textual[0]
    if has_relation and not second.is_numeric and not textual:
        is_triple = not rest[0].is_numeric and len(second.values) <= max(fewest / 2, 1)
        if around in alike or (is_triple and len(rest) == 1):
            return around
    is_doubtful = (
        textual
        or (alike and usual not in alike)
        or (has_relation and around in alike)
        or (first.counts_rows and any(map(_could_number_nodes, rest)))
        or (usual not in alike and not all(column.is_numeric or column.is_time for column in rest))
    )
    if not is_doubtful:
        return usual
    pairs = dict.fromkeys([*textual, *alike, usual, (second, rest[0]), around])
    readings = [
        (*pair, rest[0]) if pair == usual and wanted.weighted and rest[0].is_numeric else pair
        for pair in pairs
    ]
    raise _split(sample, "which columns are the source and the target", readings)


def _most_alike(pairs: list[Pair]) -> list[Pair]:
    """Leave out the pairs that share far fewer names than another, and so perhaps by chance."""
    shared = [left.share_found_in(right) * len(left.values) for left, right in pairs]
    return [pair for pair, count in zip(pairs, shared, strict=True) if 10 * count > max(shared)]


def _could_number_nodes(column: Column) -> bool:
    return column.is_whole and len(column.values) > 1 and not column.is_time


def _weight(
    sample: Table, ends: Pair, others: list[Column], is_named: bool, wanted: Wanted
) -> Column | None:
    """The weight among the `others`. Under a header, its heading must say so."""
    numeric = [column for column in others if column.is_numeric]
    is_third = len(others) == len(numeric) == 1 and others[0].index == 2
    if sample.header:
        headed = [column for column in numeric if words.names_a_weight(column.heading)]
        doubtful = [c for c in headed if words.stem(c.heading) in words.WEIGHT_WORDS] or headed
        if len(doubtful) == 1:
            return doubtful[0]
        if is_third and not others[0].is_time and not words.is_known(others[0].heading):
            if wanted.third_is_weight:
                return others[0]
            doubtful = [] if is_named else others
        if is_third and not wanted.third_is_weight and others[0].zero_share > MOST_ZERO_LABELS:
            doubtful = others
    elif wanted.third_is_weight and is_third:
        return others[0]
    else:
        last = max(end.index for end in ends)
        untimed = [column for column in others if not column.is_time]
        doubtful = [column for column in untimed if column.is_numeric and column.index > last]
        if len(doubtful) == 1 and not _may_be_a_code(doubtful[0], ends, len(untimed) > 1):
            return doubtful[0]
    if not doubtful:
        return None
    readings = [(*ends, column) for column in doubtful[: MOST_READINGS_SHOWN - 1]]
    raise _split(sample, "whether a column is the weight", [ends, *readings])


def _may_be_a_code(column: Column, ends: Pair, has_company: bool) -> bool:
    """Whether whole numbers may stand for a class, or for the relation of numbered triples."""
    if column.numbers is None or not column.is_whole:
        return False
    has_many_zeros = column.zero_share > max(MOST_ZERO_WEIGHTS, 1 / len(column.numbers))
    return has_company or (has_many_zeros and all(end.is_whole for end in ends))


def as_setting(*columns: int) -> Setting:
    return Setting("columns", ",".join(str(column + 1) for column in columns))


def _split(sample: Table, question: str, readings: list) -> EmbedgraphError:
    """An error that gives the setting for each of the likeliest readings."""
    parts: list[Part] = []
    for source, target, *weight in readings[:MOST_READINGS_SHOWN]:
        has_both = rows_with_both(sample, (source, target))
        row = sample.row(first_true(has_both) if pc.any(has_both).as_py() else 0)
        shown = f"{shorten(row[source.index])} -> {shorten(row[target.index])}"
        shown += "".join(f" with weight {shorten(row[column.index])}" for column in weight)
        indices = (column.index for column in (source, target, *weight))
        parts += [", or " if parts else "", as_setting(*indices), f" for {shown}"]
    return sample.error(0, f"cannot tell {question} in {sample.row_text(0)}; give ", *parts)
