"""Graded lexical entailment: how far one thing is a kind of another, by Poincaré vectors."""

import numpy as np

from embedgraph.geometry import ball_distances, row_norms
from embedgraph.graph.adjacency import Adjacency

SEVERITY = 1000.0
NUMBERS_PER_BLOCK = 2**18


def is_a_scores(points: np.ndarray, senses: Adjacency, pairs: np.ndarray) -> np.ndarray:
    """Score each pair of words (u, v) for how far u is a kind of v.

    The score is Nickel and Kiela's -(1 + 1000 (|v| - |u|)) d(u, v). `senses` maps each word to one
    or more rows of `points`, and the two senses that are nearest each other are scored.
    """
    counts = senses.degrees()[pairs]
    choices = counts.prod(axis=1)
    firsts = choices.cumsum() - choices
    owners = np.repeat(np.arange(len(pairs)), choices)
    places = np.column_stack(np.divmod(np.arange(len(owners)) - firsts[owners], counts[owners, 1]))
    rows = senses.targets[senses.starts[pairs[owners]] + places]
    blocks = np.array_split(rows, 1 + len(rows) * points.shape[1] // NUMBERS_PER_BLOCK)
    distances = np.concatenate([ball_distances(*points[block.T]) for block in blocks])
    nearest = np.lexsort((distances, owners))[firsts]
    child_norms, parent_norms = row_norms(points)[rows[nearest].T]
    return -(1 + SEVERITY * (parent_norms - child_norms)) * distances[nearest]


def spearman(first: np.ndarray, second: np.ndarray) -> float:
    """Return Spearman's rank correlation of two arrays.

    Importing SciPy's version takes longer than running this one.
    """
    return float(np.corrcoef(_ranks(first), _ranks(second))[0, 1])


def _ranks(values: np.ndarray) -> np.ndarray:
    """Rank the values, up to a constant offset. Equal values get the mean of their ranks."""
    _, places, counts = np.unique(values, return_inverse=True, return_counts=True)
    return (counts.cumsum() - counts / 2)[places]
