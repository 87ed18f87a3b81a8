"""The recall of a sample of rows, and how far their mean can be trusted."""

import math
from typing import NamedTuple, Self

import numpy as np

# Distances within this ratio are ties: a sum of float32 squares is no more exact than that.
TIE = 1 + 2e-6
STEERING_ERRORS, STATED_ERRORS = 1.65, 3.0  # In standard errors: 95% one-sided, and 99.7%.
UNSEEN_MISS = 0.25


class Recall(NamedTuple):
    """A measured recall. The true one is within `error` of it, but for a rare run."""

    value: float
    error: float
    sample_size: int

    @classmethod
    def of(cls, recalls: np.ndarray, neighbors: int, row_count: int) -> Self:
        """Estimate the recall of `row_count` rows from the recalls of a random sample of them."""
        unsampled = 1 - len(recalls) / row_count
        error = STATED_ERRORS * standard_error(recalls, neighbors) * math.sqrt(unsampled)
        return cls(float(recalls.mean()), error, len(recalls))


def standard_error(recalls: np.ndarray, neighbors: int) -> float:
    """The standard error of the rows' mean recall.

    Misses gather in few rows, which a sample may lack, so one more such row is assumed.
    """
    unseen = max(UNSEEN_MISS, 1 / neighbors)
    return math.sqrt(recalls.var() * len(recalls) + unseen**2) / len(recalls)


def miss_bound(recalls: np.ndarray, neighbors: int) -> float:
    """An upper confidence bound on the share of all neighbours that are missed."""
    return min(1 - recalls.mean() + STEERING_ERRORS * standard_error(recalls, neighbors), 1.0)


def row_recalls(true: np.ndarray, found: np.ndarray) -> np.ndarray:
    """Each row's recall, from its true distances in order and those of the distinct points found.

    Points tied with the K-th can stand in for one another, but not for a nearer one.
    """
    farthest = true[:, -1:]
    nearer_missed = (true * TIE < farthest).sum(axis=1) - (found * TIE < farthest).sum(axis=1)
    return 1 - np.maximum((found > farthest * TIE).sum(axis=1), nearer_missed) / true.shape[1]
