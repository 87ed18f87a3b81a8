"""Whether the two ends of a table's edges are one kind of node, or two."""

from dataclasses import replace

import numpy as np

from embedgraph.errors import Setting
from embedgraph.files.tables import column_words as words
from embedgraph.files.tables.evidence import FEW_VALUES, Column, Pair, rows_with_both
from embedgraph.files.tables.table import Table

FEWEST_ROWS_FOR_CHANCE = 100
LEAST_LOOPS_EXPECTED = 6  # If chance would give so many self-loops, their absence is no chance.


def has_two_kinds(sample: Table, ends: Pair, columns: list[Column], is_part: bool) -> bool:
    """Whether the ends are two kinds of node that were numbered apart, such as users and films.

    `is_part` says that the table holds only some of a graph's edges.
    """
    source, target = _whole_pairs(sample, ends)
    if not len(source):
        return False
    if source.min() > target.max() or target.min() > source.max():
        return False  # No number is on both sides, so the names need no prefix.
    if sample.header:
        kinds = [words.kind_of_node(end.heading) for end in ends]
        if set(kinds) == {"user", "item"}:
            return True
        # One kind of node seldom links to itself, whereas two kinds have equal numbers by chance.
        has_loops = (source == target).any()
        is_one_kind = not has_loops and _loops_by_chance(source, target) > LEAST_LOOPS_EXPECTED
        if is_one_kind or not all(kinds) or kinds[0] == kinds[1]:
            return False
    else:
        others = [column for column in columns if column not in ends and column.is_numeric]
        if not _seem_numbered_apart(source, target, ends, others, is_part):
            return False
    first, second = (sample.column_name(end.index) for end in ends)
    raise sample.error(
        0,
        f"cannot tell whether {first} and {second} number the same nodes; give ",
        Setting("bipartite", True),
        " if they are two kinds, such as users and films, or ",
        Setting("bipartite", False),
        " if they are one",
    )


def _whole_pairs(sample: Table, ends: Pair) -> list[np.ndarray]:
    """Both ends of the sampled edges as numbers, or no numbers unless all are whole."""
    has_both = rows_with_both(sample, ends)
    paired = [
        replace(end, fields=sample.columns[end.index].filter(has_both).combine_chunks())
        for end in ends
    ]
    numbers = [end.numbers for end in paired if end.numbers is not None and end.is_whole]
    return numbers if len(numbers) == 2 else [np.empty(0)] * 2


def _seem_numbered_apart(
    source: np.ndarray, target: np.ndarray, ends: Pair, others: list[Column], is_part: bool
) -> bool:
    """Whether each end is numbered to a limit of its own, or few numbers stand at both ends."""
    loops = np.count_nonzero(source == target)
    small, large = sorted([source.max(), target.max()])
    if loops and large > 1.2 * small + 2 and 0.05 < np.mean(source < target) < 0.99:
        if others:
            return True
        # Without ratings to go by, the self-loops must be as many as chance would give.
        is_telling = len(source) > FEWEST_ROWS_FOR_CHANCE and not is_part
        is_chance = loops < 2 * _loops_by_chance(source, target) + 3
        return is_telling and bool(is_chance) and not _lists_neighbors(source)
    if len(source) <= FEW_VALUES or not any(1 < len(each.values) <= FEW_VALUES for each in others):
        return False
    overlap = max(ends[0].share_found_in(ends[1]), ends[1].share_found_in(ends[0]))
    return 0 < overlap < ends[0].coverage / 2


def _lists_neighbors(source: np.ndarray) -> bool:
    """Whether nearly all sources have equally many rows, as in the graphs of `rsfk-knn`."""
    _, row_counts = np.unique(source, return_counts=True)
    return bool(np.mean(row_counts == row_counts.max()) > 0.5)


def _loops_by_chance(source: np.ndarray, target: np.ndarray) -> float:
    """How many rows would have equal ends if the two columns were paired at random."""
    _, numbers = np.unique(np.r_[source, target], return_inverse=True)
    as_source, as_target = (
        np.bincount(end, minlength=len(numbers)) for end in np.split(numbers, 2)
    )
    return float(as_source @ as_target / len(source))
