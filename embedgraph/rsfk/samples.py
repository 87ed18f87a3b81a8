"""The random samples of rows that steer a search and measure it, in memory and in shards alike."""

import numpy as np

from embedgraph.compute.random import stream_key
from embedgraph.rsfk.recall import STEERING_ERRORS, UNSEEN_MISS

STEERING, TREE, REPORT, AUDIT, CELLS = range(5)  # Labels that keep a seed's random streams apart.
MISSES_TO_SEE = 35
FEWEST_ROWS, ROWS_PER_SAMPLED_ROW, MOST_ROWS_FOR_SIZE = 256, 2000, 1000
REPORTED_NEIGHBORS, MOST_REPORTED_ROWS = 2048, 1024
ROWS_TO_CHECK_EXACT_SEARCH = 64


def steering_sample_size(row_count: int, neighbors: int, target: float) -> int:
    """Enough rows to see some dozens of misses at the target, and for a bound to get under it."""
    allowed = max(1 - target, 1e-6)
    for_size = min(row_count / ROWS_PER_SAMPLED_ROW, MOST_ROWS_FOR_SIZE)
    for_misses = max(MISSES_TO_SEE / neighbors, 3 * STEERING_ERRORS * UNSEEN_MISS) / allowed
    return min(int(max(FEWEST_ROWS, for_size, for_misses)), row_count)


def steering_rows(row_count: int, size: int, seed: int) -> np.ndarray:
    """The rows whose true neighbours tell the search what to do next, and when to stop."""
    rng = np.random.default_rng(stream_key(seed, STEERING))
    return rng.choice(row_count, size, replace=False).astype(np.uint32)


def reported_rows(row_count: int, neighbors: int, seed: int, is_exact: bool) -> np.ndarray:
    """The rows whose recall is logged. They are drawn independently of those that steered.

    Short lists need more rows for the same error. Exact search is only checked for faults.
    """
    size = np.clip(REPORTED_NEIGHBORS // neighbors, FEWEST_ROWS, MOST_REPORTED_ROWS)
    size = min(ROWS_TO_CHECK_EXACT_SEARCH if is_exact else int(size), row_count)
    rng = np.random.default_rng(stream_key(seed, REPORT))
    return np.sort(rng.choice(row_count, size, replace=False))
