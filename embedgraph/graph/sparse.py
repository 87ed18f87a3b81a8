"""Graphs and neighbour lists as the sparse matrices that SciPy and scikit-learn want."""

from typing import Any

import numpy as np
from scipy import sparse

from embedgraph.graph.adjacency import Adjacency


def as_matrix(graph: Adjacency) -> Any:
    """CSR with a 1 for each edge, in the row of its source."""
    ones = np.ones(len(graph.targets), np.int64)
    return sparse.csr_matrix((ones, graph.targets, graph.starts), (graph.node_count,) * 2)


def sparse_graph(ids: np.ndarray, distances: np.ndarray, columns: int) -> Any:
    """Neighbour lists as a CSR matrix, with each row in order of distance and its zeros kept."""
    starts = np.arange(0, ids.size + 1, ids.shape[1])
    return sparse.csr_matrix((distances.ravel(), ids.ravel(), starts), (len(ids), columns))
