"""Points, seeds and starting vectors as Python programs give them."""

from numbers import Integral
from typing import Any

import numpy as np

from embedgraph.errors import EmbedgraphError
from embedgraph.rsfk.sparse.choice import as_dense, is_better_sparse, is_sparse
from embedgraph.start import Start


def as_points(given: Any) -> Any:
    """Points from an array, a data frame, or a SciPy sparse matrix, which may stay one."""
    if is_sparse(given):
        return given if is_better_sparse(given) else as_dense(given)
    points = np.asarray(given)
    is_mixed_frame = points.dtype == object and hasattr(given, "iloc")
    return given.to_numpy(np.float64, na_value=np.nan) if is_mixed_frame else points


def as_seed(random_state: Any) -> int | None:
    """A seed from a number, from None, or from a NumPy generator, which gives its next draw."""
    if random_state is None or isinstance(random_state, Integral):
        return None if random_state is None else int(random_state)
    return int.from_bytes(random_state.bytes(7))


def as_start(initial: Any, freeze: bool, nodes: np.ndarray, dimension: int) -> Start | None:
    """Starting vectors, from a mapping of some nodes to their vectors."""
    if initial is None and freeze:
        raise EmbedgraphError("freeze keeps the starting vectors, so it needs `initial`")
    if initial is None or not (initial := dict(initial)):
        return None
    numbers = {name: number for number, name in enumerate(nodes.tolist())}
    if strangers := [name for name in initial if name not in numbers]:
        raise EmbedgraphError(f"{strangers[0]!r} has a starting vector, but is not in the graph")
    vectors = [np.asarray(vector, np.float64) for vector in initial.values()]
    if any(vector.shape != (dimension,) or not np.isfinite(vector).all() for vector in vectors):
        raise EmbedgraphError(f"each starting vector must be {dimension} finite numbers")
    points = np.array(vectors)
    return Start(np.array([numbers[name] for name in initial]), points, freeze)
