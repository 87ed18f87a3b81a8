"""Taxonomies that give each category's path from the root, and not its parent.

A path is one field, such as `Animals > Pets > Dogs` or `1.2.3`, or has a column for each level.
"""

import re
from collections import Counter, defaultdict
from dataclasses import replace
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from embedgraph.files.arrow import text_column
from embedgraph.files.tables import column_words as words
from embedgraph.files.tables.evidence import MOST_COLUMNS, Column, columns_of, sample_of
from embedgraph.files.tables.layout import COMMENT_MARKS, SAMPLE_BYTES, SEPARATORS, Layout
from embedgraph.files.tables.table import Table

STEP = " > "
BETWEEN_STEPS = re.compile(r"(?<![-=])>(?!=)")  # Not in an arrow or a comparison.
# Names and lists of edges hold these too, so they part steps only where the rows bear that out.
OTHER_MARKS = ("»", "›", "->", "::", "|", "\\", "/", ":", ".")  # noqa: RUF001
MOST_ROOTS = 0.9  # For each path.
LEADING_ID = re.compile(r"^\S+\s+[-:|=]\s+|^\S+[:.)]\s+|^\S*\d\S*\s+")
FEWEST_PATHS = 4
FEWEST_LEVELS = 3
LEAST_OWN_NAMES = 0.6  # Distinct names for each category of a level.
NEARLY_ALL = 0.9

Path = tuple[str, ...]
Row = tuple[str | None, ...]  # A field for each level.


class Taxonomy(NamedTuple):
    table: Table  # A row for each category, with its parent.
    description: str


def has_step(text: str) -> bool:
    return "<" not in text and BETWEEN_STEPS.search(text.strip().strip(">")) is not None


def _steps(text: str, mark: str) -> Path:
    pieces = BETWEEN_STEPS.split(text) if mark == STEP else text.split(mark)
    return tuple(filter(None, map(str.strip, pieces)))


def _lists_parents(paths: list[Path]) -> bool:
    """Return whether most paths lead on from another that is listed, over several levels."""
    listed = set(paths)
    continued = [path for path in listed if path[:-1] in listed and len(path) > 1]
    return 2 * len(continued) > len(paths) >= FEWEST_PATHS and max(map(len, continued)) > 2


def holds_bare_paths(text: bytes) -> bool:
    """Return whether each line is one path, in which commas and spaces belong to the names."""
    lines = text[:SAMPLE_BYTES].decode(errors="replace").split("\n")
    lines = [line for line in lines if line.strip() and not line.startswith(COMMENT_MARKS)]
    paths = [line for line in lines if ">" in line and has_step(line)]
    if not paths or 2 * len(paths) < len(lines):
        marks = (mark for mark in OTHER_MARKS if 2 * sum(mark in x for x in lines) > len(lines))
        if not any(_lists_parents([_steps(line, mark) for line in lines]) for mark in marks):
            return False
        paths = lines
    has_columns = any(all(mark in line for line in paths) for mark in SEPARATORS if mark != " ")
    return not has_columns and not any(line.startswith('"') for line in paths)


def bare_paths(path: str, text: bytes) -> Table:
    """Return the lines that are neither blank nor comments, as a table of one column."""
    rows = {
        number: line.strip()
        for number, line in enumerate(text.decode().split("\n"), 1)
        if line.strip() and not line.startswith(COMMENT_MARKS)
    }
    return Table(path, Layout("\t", [], 1), [text_column(rows.values())], np.array(list(rows)))


def _path_column(table: Table) -> int | None:
    """Return the column of `>` paths, if there is just one. Two would be the ends of edges."""
    samples = [table.sample(column) for column in range(min(len(table.columns), MOST_COLUMNS))]
    steps = [sum(map(has_step, fields)) / max(len(fields), 1) for fields in samples]
    return int(np.argmax(steps)) if np.count_nonzero(steps) == 1 and max(steps) >= 0.5 else None


def with_roots_for_paths(table: Table) -> Table:
    """Return the table with only the root of each path, which is what its rows have in common."""
    columns, mark = levels_or_paths(sample_of(table)) or ([], "")
    if len(columns) != 1:
        return table
    roots = (path[0] if path else None for path in _paths(table, columns[0], mark))
    return replace(table, columns=[text_column(roots)])


def levels_or_paths(sample: Table) -> tuple[list[int], str] | None:
    """Return the columns of a taxonomy's paths and the mark between steps, or None for edges."""
    columns = columns_of(sample)[:MOST_COLUMNS]
    # Unlike `node1,node2`, the headings `level1,level2` name no edge.
    headings = [column.heading for column in columns if not words.names_a_level(column.heading)]
    if all(words.end_places(headings)) or {"user", "item"} <= set(
        map(words.kind_of_node, headings)
    ):
        return None
    if (column := _path_column(sample)) is not None:
        return [column], STEP
    if outline := _outline_columns(sample, columns):
        return outline, STEP
    if any(words.names_a_parent(column.heading) for column in columns):
        return None
    if levels := _numbered_levels(columns) or _level_columns(sample, columns):
        return levels, STEP
    for candidate in columns:
        if mark := _other_mark(candidate, columns):
            return [candidate.index], mark
    return None


def taxonomy_in(table: Table) -> Taxonomy | None:
    """Return the taxonomy whose paths the table holds, or None if it seems to list edges."""
    if (found := levels_or_paths(sample_of(table))) is None:
        return None
    columns, mark = found
    if len(columns) == 1:
        paths = _paths(table, columns[0], mark)
        role = f"holds paths split at {mark.strip()!r}"
    else:
        rows = zip(*(table.columns[at].to_pylist() for at in columns), strict=True)
        paths = list(map(_without_padding, accumulate(rows, _filled_from_above)))
        role = "are the levels of a taxonomy"
    description = f"{table.column_names(columns)} {role}"
    return Taxonomy(_children_and_parents(table, paths, mark), description)


def _other_mark(column: Column, columns: list[Column]) -> str | None:
    """Return the mark between the steps of a column's paths, unless it holds other names."""
    first = column.fields[:100].to_pylist()
    marks = [mark for mark in OTHER_MARKS if 2 * sum(mark in text for text in first) > len(first)]
    if not marks or column.numbers is not None or column.is_time or "://" in first[0]:
        return None
    others = [other for other in columns if other is not column]
    if len(column.values) < NEARLY_ALL * len(column.fields) or any(map(column.is_like, others)):
        return None
    # Beside a column that repeats, these may be the names of the nodes at one end of an edge.
    is_alone = all(len(other.values) > NEARLY_ALL * len(other.fields) for other in others)
    if not is_alone and len(columns) == 2:
        return None
    is_headed = words.names_a_level(column.heading)
    for mark in marks:
        paths = [_steps(text, mark) for text in column.values.to_pylist()]
        branches = 2 * len({path[:-1] for path in paths}) <= len(paths)
        is_deep = 4 * sum(len(path) > 2 for path in paths) > len(paths)
        if _lists_parents(paths) or (mark not in ":." and is_headed and branches and is_deep):
            return mark
    return None


def _level_columns(sample: Table, columns: list[Column]) -> list[int]:
    """Return three or more columns of text that each divide the one before, if there are such."""
    texts = [column for column in columns if len(column.fields) and not column.is_numeric]
    headed = [column for column in texts if words.names_a_level(column.heading)]
    is_headed = len(headed) >= FEWEST_LEVELS
    if len(texts) < FEWEST_LEVELS or len(sample) < FEWEST_PATHS:
        return []
    levels: list[int] = []
    paths: list[Row] = []
    for column in headed if is_headed else texts:
        fields = sample.columns[column.index].to_pylist()
        longer = [(*path, field) for path, field in zip(paths, fields, strict=False)]
        if len(set(longer)) == len(set(paths)) > 1 and None not in fields:
            continue  # It is a code or a description of the level before.
        if levels and _is_next_level(longer):
            levels.append(column.index)
            paths = longer
        elif len(levels) < FEWEST_LEVELS:
            levels = [column.index]
            paths = [(field,) for field in fields]
        else:
            break
    # Without headings to say otherwise, rows that repeat a path are about something else.
    names_each_row = len(set(paths)) > NEARLY_ALL * len(paths)
    return levels if len(levels) >= FEWEST_LEVELS and (is_headed or names_each_row) else []


def _numbered_levels(columns: list[Column]) -> list[int]:
    """Return the columns of text that are headed like `Tier 1`, `Tier 2` and `Tier 3`, in order."""
    series: dict[str, dict[int, int]] = defaultdict(dict)
    for column in columns:
        match = re.fullmatch(r"(\D*)(\d)(\D*)", column.heading)
        if match and words.names_a_level(column.heading) and not column.is_numeric:
            series[match[1] + match[3]][int(match[2])] = column.index
    longest = max(series.values(), key=len, default={})
    return [longest[depth] for depth in sorted(longest)] if len(longest) >= FEWEST_LEVELS else []


def _outline_columns(sample: Table, columns: list[Column]) -> list[int]:
    """Return the levels of an outline, whose rows leave out the steps that the row above gave."""
    headed = [c for c in columns if words.names_a_level(c.heading) and not c.is_numeric]
    if len(headed) < FEWEST_LEVELS or not sample.columns[headed[0].index][0].is_valid:
        return []
    is_indented = 2 * len(headed[0].fields) < len(sample.columns[0])
    return [column.index for column in headed] if is_indented else []


def _filled_from_above(above: Row, row: Row) -> Row:
    indent = next((at for at, field in enumerate(row) if field), len(row))
    return above[:indent] + row[indent:]


def _is_next_level(rows: list[Row]) -> bool:
    """Return whether the last field of these rows divides the categories of the one before."""
    pairs = {(row[-2], row[-1]) for row in rows if row[-1] and row[-1] != row[-2]}
    parents = {parent for parent, _ in pairs}
    children = {child for _, child in pairs}
    # A name such as "Other" recurs under several parents, but most do not.
    is_nested = len(children) > LEAST_OWN_NAMES * len(pairs) and None not in parents
    # In a table of parents and their children, both columns hold the same names.
    return is_nested and 2 * len(parents & children) <= len(parents)


def _without_padding(row: Row) -> Path:
    """Return the steps in a row of levels, which may end in gaps or repeats of its last."""
    steps = pairwise((None, *filter(None, row)))
    return tuple(step for before, step in steps if step and step != before)


def _paths(table: Table, column: int, mark: str) -> list[Path]:
    """Return each row's steps. Where each begins with an id of its own, that is cut off."""
    fields = [field or "" for field in table.columns[column].to_pylist()]
    for texts in fields, (LEADING_ID.sub("", field, 1) for field in fields):
        paths = [_steps(text, mark) for text in texts]
        if len({steps[:1] for steps in paths}) < max(MOST_ROOTS * len(set(paths)), 2):
            return paths
    raise table.error(
        0,
        f"the paths share hardly any roots, as if each began with an id, as in "
        f"{table.row_text(0)}; put a tab between the id and the path",
    )


def _children_and_parents(table: Table, paths: list[Path], mark: str) -> Table:
    """Return a row for each category on any of the paths, with its parent.

    A category is named by its last step, or by its whole path if another has the same last step.
    The steps of a code such as `1.2.3` mean nothing alone, so a code always keeps its path.
    """
    first_lines: dict[Path, int] = {}
    for steps, line in zip(paths, table.lines, strict=True):
        for depth in range(1, len(steps) + 1):
            first_lines.setdefault(steps[:depth], line)
    uses = Counter(steps[-1] for steps in first_lines)
    names = {
        steps: steps[-1] if uses[steps[-1]] == 1 and mark != "." else mark.join(steps)
        for steps in first_lines
    }
    parents = (names.get(steps[:-1]) for steps in names)
    return replace(
        table,
        columns=[text_column(names.values()), text_column(parents)],
        lines=np.array(list(first_lines.values())),
        header=["child", "parent"],
    )
