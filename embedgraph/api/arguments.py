"""Points and seeds as Python programs give them."""

import math
from numbers import Integral
from typing import Any

import numpy as np

from embedgraph.compute.memory import require_memory


def as_points(given: Any) -> np.ndarray:
    """Points from an array, a data frame, or a SciPy sparse matrix, which is made dense."""
    if hasattr(given, "toarray"):
        size = math.prod(given.shape) * given.dtype.itemsize
        require_memory(size, "making the points dense", "reduce their dimension first")
        return given.toarray()
    points = np.asarray(given)
    is_mixed_frame = points.dtype == object and hasattr(given, "iloc")
    return given.to_numpy(np.float64, na_value=np.nan) if is_mixed_frame else points


def as_seed(random_state: Any) -> int | None:
    """A seed from a number, from None, or from a NumPy generator, which gives its next draw."""
    if random_state is None or isinstance(random_state, Integral):
        return None if random_state is None else int(random_state)
    return int.from_bytes(random_state.bytes(7))
