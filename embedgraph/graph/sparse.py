"""Neighbour lists as the sparse matrix that scikit-learn wants."""

from typing import Any

import numpy as np
from scipy import sparse


def sparse_graph(ids: np.ndarray, distances: np.ndarray, columns: int) -> Any:
    """CSR with each row in order of distance, and its zeros kept."""
    starts = np.arange(0, ids.size + 1, ids.shape[1])
    return sparse.csr_matrix((distances.ravel(), ids.ravel(), starts), (len(ids), columns))
