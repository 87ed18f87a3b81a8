"""The row of totals that a spreadsheet may have below its points."""

import re

import numpy as np

SUMMARY = re.compile(r"(grand |sub)?totals?:?|sum:?|average:?|mean:?", re.I)
FEWEST_ROWS_FOR_SUSPICION = 4


def is_summary_name(name: str) -> bool:
    return SUMMARY.fullmatch(name) is not None


def ends_in_rounded_summary(values: np.ndarray) -> bool:
    """Whether the last row is the sum or the mean of the others, as a sheet would round it."""
    above, last = values[:-1], values[-1]
    if len(above) < 2 or not last.any():
        return False
    with np.errstate(over="ignore", invalid="ignore"):
        sums = above.sum(axis=0)
        slack = 1e-9 * np.abs(above).max()
        return any(np.allclose(found, last, 0.02, slack) for found in (sums, sums / len(above)))


def ends_in_exact_sum(values: np.ndarray) -> bool:
    """Whether the last row is the sum of the others, in a table too long for that to be usual."""
    above, last = values[:-1], values[-1]
    if len(above) < FEWEST_ROWS_FOR_SUSPICION or not last.any():
        return False
    with np.errstate(over="ignore", invalid="ignore"):
        # Column by column, so that an ordinary table is cleared after the first.
        return all(
            abs(column.sum() - total) <= 1e-9 * abs(total)
            for column, total in zip(above.T, last, strict=True)
        )
