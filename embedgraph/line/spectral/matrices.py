"""The sparse matrices of an undirected graph, which all have the same pattern of entries.

With P the chances of a random walk's steps, second-order LINE fits log(P[u, v] / noise[v]) on the
edges (Qiu and others, 2018). The *affinity* adds 1 before the logarithm, or a light edge would be a
large negative entry. The noise is ProNE's (Zhang and others, 2019).
"""

from typing import NamedTuple

import numpy as np

from embedgraph.compute.jit import kernel

NOISE_POWER = 0.75
PADDING = 16  # `columns` can be read this far past its end.
BYTES_PER_ENTRY = 16


class Matrices(NamedTuple):
    """Row u's entries are those from `starts[u]` to `starts[u + 1]`."""

    starts: np.ndarray
    columns: np.ndarray
    steps: np.ndarray  # P.
    affinities: np.ndarray
    transposed: np.ndarray  # The affinities' transpose.


def make_matrices(edges: np.ndarray, weights: np.ndarray, node_count: int) -> Matrices:
    """The edges must be distinct, each listed one way, with weights above 0."""
    starts = np.zeros(node_count + 1, np.int64)
    degrees, noise = np.zeros((2, node_count))
    _total_by_node(edges, weights, starts[1:], degrees, noise)
    np.cumsum(starts, out=starts)
    noise **= NOISE_POWER
    noise /= noise.sum()
    count = starts[-1]
    columns = np.zeros(count + PADDING, np.uint32)[:count]
    matrices = Matrices(starts, columns, *np.empty((3, count), np.float32))
    _fill(edges, weights, np.column_stack([degrees, noise]), starts[:-1].copy(), matrices)
    for ratios in matrices.affinities, matrices.transposed:
        np.log(ratios, out=ratios)
    return matrices


@kernel
def _total_by_node(
    edges: np.ndarray,
    weights: np.ndarray,
    counts: np.ndarray,
    degrees: np.ndarray,
    arrivals: np.ndarray,
) -> None:
    """Add up each node's entries, its weight, and the chances of the steps that lead to it."""
    for edge in range(len(edges)):
        for end in range(1 + (edges[edge, 0] != edges[edge, 1])):
            counts[edges[edge, end]] += 1
            degrees[edges[edge, end]] += weights[edge]
    for edge in range(len(edges)):
        for end in range(1 + (edges[edge, 0] != edges[edge, 1])):
            arrivals[edges[edge, 1 - end]] += weights[edge] / degrees[edges[edge, end]]


@kernel
def _fill(
    edges: np.ndarray,
    weights: np.ndarray,
    degree_and_noise: np.ndarray,
    cursors: np.ndarray,
    matrices: Matrices,
) -> None:
    """Write each edge into the rows of its ends. The affinities still need their logarithm."""
    for edge in range(len(edges)):
        for end in range(1 + (edges[edge, 0] != edges[edge, 1])):
            u, v = edges[edge, end], edges[edge, 1 - end]
            entry = cursors[u]
            cursors[u] += 1
            step = weights[edge] / degree_and_noise[u, 0]
            step_back = weights[edge] / degree_and_noise[v, 0]
            matrices.columns[entry] = v
            matrices.steps[entry] = step
            matrices.affinities[entry] = 1 + step / degree_and_noise[v, 1]
            matrices.transposed[entry] = 1 + step_back / degree_and_noise[u, 1]
