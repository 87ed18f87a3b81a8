"""Taxonomies that give each category's path from the root, as in `Animals > Pets > Dogs`."""

import re
from collections import Counter
from dataclasses import replace

import numpy as np

from embedgraph.files.arrow import text_column
from embedgraph.files.tables.layout import COMMENT_MARKS, SAMPLE_BYTES, Layout
from embedgraph.files.tables.table import Table

STEP = " > "
BETWEEN_STEPS = re.compile(r"(?<![-=])>(?!=)")  # Not in an arrow or a comparison.
MOST_ROOTS = 0.9  # For each path.
LEADING_ID = re.compile(r"^\S+\s+[-:|=]\s+|^\S+[:.)]\s+|^\S*\d\S*\s+")


def _has_step(text: str) -> bool:
    return "<" not in text and BETWEEN_STEPS.search(text.strip().strip(">")) is not None


def holds_bare_paths(text: bytes) -> bool:
    """Return whether each line is one path, in which commas and spaces belong to the names."""
    if b">" not in text[:SAMPLE_BYTES]:
        return False
    lines = text[:SAMPLE_BYTES].split(b"\n")
    lines = [line for line in lines if line.strip() and not line.startswith((b"#", b"%"))]
    paths = [line for line in lines if _has_step(line.decode(errors="replace"))]
    if not paths or 2 * len(paths) < len(lines):
        return False
    return not any(all(mark in line for line in paths) for mark in (b"\t", b";", b",")) and not any(
        line.startswith(b'"') for line in paths
    )


def bare_paths(path: str, text: bytes) -> Table:
    """Return the lines that are neither blank nor comments, as a table of one column."""
    rows = {
        number: line.strip()
        for number, line in enumerate(text.decode().split("\n"), 1)
        if line.strip() and not line.startswith(COMMENT_MARKS)
    }
    return Table(path, Layout("\t", [], 1), [text_column(rows.values())], np.array(list(rows)))


def path_column(table: Table) -> int | None:
    """Return the table's column of paths, if it has just one. Two would be the ends of edges."""
    samples = [table.sample(column) for column in range(min(len(table.columns), 64))]
    steps = [sum(map(_has_step, fields)) / max(len(fields), 1) for fields in samples]
    return int(np.argmax(steps)) if np.count_nonzero(steps) == 1 and max(steps) >= 0.5 else None


def _paths(table: Table, column: int) -> list[tuple[str, ...]]:
    """Return each row's steps. Where each begins with an id of its own, that is cut off."""
    fields = [field or "" for field in table.columns[column].to_pylist()]
    for texts in fields, (LEADING_ID.sub("", field, 1) for field in fields):
        paths = [tuple(filter(None, map(str.strip, BETWEEN_STEPS.split(text)))) for text in texts]
        if len({steps[:1] for steps in paths}) < max(MOST_ROOTS * len(set(paths)), 2):
            return paths
    raise table.error(
        0,
        f"the paths share hardly any roots, as if each began with an id, as in "
        f"{table.row_text(0)}; put a tab between the id and the path",
    )


def children_and_parents(table: Table, column: int) -> Table:
    """Return a row for each category on any of the paths, with its parent.

    A category is named by its last step, or by its whole path if another has the same last step.
    """
    first_lines: dict[tuple[str, ...], int] = {}
    for steps, line in zip(_paths(table, column), table.lines, strict=True):
        for depth in range(1, len(steps) + 1):
            first_lines.setdefault(steps[:depth], line)
    uses = Counter(steps[-1] for steps in first_lines)
    names = {
        steps: steps[-1] if uses[steps[-1]] == 1 else STEP.join(steps) for steps in first_lines
    }
    parents = (names.get(steps[:-1]) for steps in names)
    return replace(
        table,
        columns=[text_column(names.values()), text_column(parents)],
        lines=np.array(list(first_lines.values())),
        header=["child", "parent"],
    )
