"""A graph's edges grouped by source.

Edges are an (E, 2) uint32 array of sources and targets, which are node numbers from 0.
"""

from typing import NamedTuple

import numpy as np

from embedgraph.compute.jit import inline


class Adjacency(NamedTuple):
    """Node u's targets are `targets[starts[u]:starts[u + 1]]`."""

    starts: np.ndarray  # (nodes + 1,) int64
    targets: np.ndarray  # (pairs,) uint32

    @property
    def node_count(self) -> int:
        return len(self.starts) - 1

    def degrees(self) -> np.ndarray:
        return np.diff(self.starts)

    def sources(self) -> np.ndarray:
        return np.repeat(np.arange(self.node_count, dtype=np.uint32), self.degrees())

    def edges(self) -> np.ndarray:
        return np.column_stack([self.sources(), self.targets])


def pair_keys(edges: np.ndarray) -> np.ndarray:
    """One number for each edge, which sorts by source and then by target."""
    keys = edges[:, 0].astype(np.uint64)
    keys <<= np.uint64(32)
    keys |= edges[:, 1]
    return keys


def is_among(edges: np.ndarray, others: np.ndarray) -> np.ndarray:
    """A mask of the edges that `others` holds too."""
    return np.isin(pair_keys(edges), pair_keys(others))


def adjacency(edges: np.ndarray, node_count: int) -> Adjacency:
    """Each node's distinct targets, in ascending order."""
    keys = pair_keys(edges)
    keys.sort()
    keys = np.delete(keys, np.flatnonzero(keys[1:] == keys[:-1]))
    starts = np.searchsorted(keys, np.arange(node_count + 1, dtype=np.uint64) << np.uint64(32))
    return Adjacency(starts, keys.astype(np.uint32))


def both_ways(edges: np.ndarray) -> np.ndarray:
    """Each edge, followed by its reverse."""
    return edges[:, [0, 1, 1, 0]].reshape(-1, 2)


@inline
def first_at_least(ascending: np.ndarray, start: int, stop: int, value: float) -> int:
    """Where `value` would go in `ascending[start:stop]`, before any equal to it."""
    while start < stop:
        middle = (start + stop) >> 1
        if ascending[middle] < value:
            start = middle + 1
        else:
            stop = middle
    return start


@inline
def has_edge(graph: Adjacency, source: int, target: int) -> bool:
    stop = graph.starts[source + 1]
    place = first_at_least(graph.targets, graph.starts[source], stop, target)
    return place < stop and graph.targets[place] == target
