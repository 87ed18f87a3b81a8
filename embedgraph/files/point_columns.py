"""The evidence that a column of whole numbers holds ids or classes, and not measurements.

There are two witnesses, the rows and the heading. `coordinates.py` weighs them.
"""

import re
from collections import Counter
from collections.abc import Iterator

import numpy as np

from embedgraph.limits import EXACT_INTEGERS

NAME_HEADING = re.compile(
    r"(?:numeric)?(?:|id|name|index|node|word|row|unnamed0)(?:node)?(?:id|name)?[12]?"
)
ID_WORDS = frozenset({"id", "ids", "idx", "uid", "uuid", "barcode", "rowname", "rownames"})
CLASS_WORDS = frozenset(
    {"label", "labels", "class", "category", "group", "type", "target", "cluster", "clusters"}
    | {"leiden", "louvain", "kmeans", "community", "partition", "batch", "fold"}
)
SAMPLED_ROWS = 10_000
LEAST_ROWS = 4  # Fewer rows show nothing.
FEW_VALUES = 20
SHORTEST_SERIES = 16


def _letters(heading: str) -> str:
    return re.sub(r"[\s_.:#%-]", "", heading[:80].lower())


def _last_word(heading: str) -> str:
    """Return `id` for `cell_id`, `cellId` or `CELL.ID`, but `grid` for `grid`."""
    words = re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+", heading[-80:])
    return str(words[-1]).lower() if words else ""


def is_name_heading(heading: str) -> bool:
    """Return whether the heading, which may be empty, is one that people give to row names."""
    letters = _letters(heading)
    return not letters or (
        bool(NAME_HEADING.fullmatch(letters)) and letters not in ("1", "2", "numeric")
    )


def is_index_heading(heading: str) -> bool:
    """Return whether the heading is one that pandas or R gives to its row numbers."""
    return re.fullmatch(r"|index|level\d|unnamed\d+", _letters(heading)) is not None


def is_id_heading(heading: str) -> bool:
    return is_name_heading(heading) or is_index_heading(heading) or _last_word(heading) in ID_WORDS


def is_class_heading(heading: str) -> bool:
    return _last_word(heading) in CLASS_WORDS or _letters(heading).rstrip("12") in CLASS_WORDS


def are_distinct(numbers: np.ndarray) -> bool:
    return len(np.unique(numbers)) == len(numbers)


def counts_rows(numbers: np.ndarray) -> bool:
    """Return whether distinct whole numbers run from 0 or 1 without a gap, in any order."""
    return len(numbers) > 2 and numbers.min() in (0, 1) and np.ptp(numbers) == len(numbers) - 1


def whole_columns(values: np.ndarray) -> list[int]:
    """Return the columns of a matrix that hold only whole numbers, even if written as `2.0`."""
    is_whole = np.ones(values.shape[1], bool)
    for rows in values[:100], values[100:SAMPLED_ROWS], values[:: 1 + len(values) // SAMPLED_ROWS]:
        part = rows[:, is_whole]
        is_whole[is_whole] = ((part == np.floor(part)) & (abs(part) < 2.0**64)).all(axis=0)
    return list(np.flatnonzero(is_whole).tolist())


def unlike_measurements(values: np.ndarray, wholes: list[int]) -> set[int]:
    """Return those of the columns `wholes` that the rows show to be like ids or classes."""
    if len(values) < LEAST_ROWS or values.shape[1] < 2 or not wholes:
        return set()
    sample = values[:: 1 + len(values) // SAMPLED_ROWS]
    fractional = np.delete(sample, wholes, axis=1)
    columns = {at: numbers for at in wholes if np.ptp(numbers := sample[:, at].copy())}
    # Where another column is nearly all whole, a column may well be all whole by chance.
    whole_share = (fractional == np.floor(fractional)).mean(axis=0).max(initial=0)
    is_chance = whole_share ** len(sample) > 0.05
    if fractional.size and not is_chance and len(columns) <= max(3, fractional.shape[1]):
        return {at for at, numbers in columns.items() if _is_odd_beside_fractions(numbers)}
    return set(_odd_among_wholes(values, columns))


def out_of_series(headings: list[str], values: np.ndarray) -> set[int]:
    """Return the columns that would outweigh a long series such as `emb_0`, `emb_1` beside them."""
    stems = np.array([re.sub(r"\d+$", "#", heading[-80:]) for heading in headings])
    stem, count = Counter(stems.tolist()).most_common(1)[0]
    if not (stem.endswith("#") and max(SHORTEST_SERIES, len(stems) / 2) <= count < len(stems)):
        return set()
    spreads = np.ptp(values[:: 1 + len(values) // SAMPLED_ROWS], axis=0)
    return set(np.flatnonzero(spreads > 2 * spreads[stems == stem].max()).tolist())


def _is_odd_beside_fractions(numbers: np.ndarray) -> bool:
    """Return whether whole numbers are all different, take few values, or number their values.

    Measurements such as ages do none of these.
    """
    count = len(np.unique(numbers))
    are_codes = numbers.min() in (-1, 0, 1) and np.ptp(numbers) < 1.1 * count
    return count == len(numbers) or count <= FEW_VALUES or bool(are_codes)


def _odd_among_wholes(values: np.ndarray, columns: dict[int, np.ndarray]) -> Iterator[int]:
    """Yield the columns that stand out in a table of counts, pixels or the like.

    `columns` holds a sample of each column that varies. A trait that many share shows nothing.
    """
    tallies = {at: np.unique(numbers, return_counts=True) for at, numbers in columns.items()}
    distinct = [at for at, (found, _) in tallies.items() if len(found) == len(columns[at])]
    others = [abs(tallies[at][0]).max() for at in columns if at not in distinct]
    ids = [at for at in distinct if _is_like_ids(values[:, at], max(others, default=np.inf))]
    # Pixels, ratings and grids may be evenly spread too, but several columns share their range.
    peaks = Counter(found[-1] for found, _ in tallies.values())
    classes = [
        at
        for at, (found, counts) in tallies.items()
        if _is_like_classes(found, counts) and peaks[found[-1]] <= max(1, len(columns) // 4)
    ]
    for odd in ids, classes:
        if len(odd) <= 2 and len(odd) < len(columns):
            yield from odd


def _is_like_ids(numbers: np.ndarray, largest_other: float) -> bool:
    """Return whether distinct numbers are too orderly, crowded or large to be measurements."""
    count = len(numbers)
    if abs(numbers).max() >= EXACT_INTEGERS or count < 2 * LEAST_ROWS:
        return counts_rows(numbers) or abs(numbers).min() > 100 * largest_other
    expected_repeats = count * (count - 1) / 2 / (np.ptp(numbers) + 1)
    return bool(
        (np.diff(numbers) > 0).all()
        or (expected_repeats > 7 and are_distinct(numbers))
        or counts_rows(numbers)
        or np.median(numbers) > 10 * largest_other
    )


def _is_like_classes(found: np.ndarray, counts: np.ndarray) -> bool:
    """Return whether the values run from 0 or 1 with none rare, unlike the tail of a count."""
    is_run = found[0] in (0, 1) and np.ptp(found) == len(found) - 1
    is_even = 2 * counts.min() >= counts.mean()
    return bool(is_run and is_even and counts.sum() >= max(50, 10 * len(found)))
