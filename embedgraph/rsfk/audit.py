"""Finding the rows that miss far more than the rest, however few they are.

An even sample does not see a rare group. So rows are ranked by their own evidence of doubt and cut
into bands that double in size, and a few rows of each band are searched exactly. The evidence needs
only to rank the rows: the audit shows how far down they are weak.
"""

import numpy as np

FIRST_BAND = 64
ROWS_PER_BAND = 20
WEAK_MISSES = 5  # A band is weak if it misses this many times the share that the target allows.


def most_missed(target: float) -> float:
    """The share of its neighbours that a band may miss: 0.05 at the default target."""
    return WEAK_MISSES * (1 - target)


class Audit:
    """A sample of ranked rows, with up to `rows_per_band` of them from each band."""

    def __init__(self, ranked: np.ndarray, rows_per_band: int, key: np.uint64) -> None:
        """`ranked` has the rows that are in doubt, the most doubtful first."""
        doubling = FIRST_BAND << np.arange((max(len(ranked) - 1, 0) // FIRST_BAND).bit_length())
        self.ends = np.r_[doubling, len(ranked)]
        rng = np.random.default_rng(key)
        starts = np.r_[0, doubling]
        drawn = [
            start + rng.choice(end - start, min(rows_per_band, end - start), replace=False)
            for start, end in zip(starts, self.ends, strict=True)
        ]
        self.places = np.concatenate(drawn)
        self.sample = ranked[self.places]

    def weak_count(self, misses: np.ndarray, allowed: float) -> int:
        """How many of the ranked rows are weak, given the share that each sampled row misses.

        A band is judged together with the one above it. That halves the noise, and takes in the
        band in which a weak group ends.
        """
        bands = np.searchsorted(self.ends, self.places, side="right")
        sums, sizes = (
            np.convolve(np.bincount(bands, weights, len(self.ends)), [1, 1])[:-1]
            for weights in (misses, None)
        )
        return int(self.ends[sums > allowed * sizes].max(initial=0))
