"""Vectors files as points of the Poincaré ball."""

import numpy as np

from embedgraph.errors import EmbedgraphError
from embedgraph.files.arrow import Names
from embedgraph.files.vectors import Vectors

# A norm up to this is 1 but for rounding to float32 or to a few decimals.
ROUNDED_NORM = 1 + 1e-3


def check_in_ball(path: str, names: Names, points: np.ndarray) -> None:
    with np.errstate(over="ignore"):
        norms = np.linalg.norm(points, axis=1)
    if norms.max() > ROUNDED_NORM:
        row = int(norms.argmax())
        raise EmbedgraphError(
            f"{path}: these are not points of the Poincaré ball: {names[row].as_py()!r} has norm "
            f"{norms[row]:.4g}, above 1; use vectors that poincare wrote"
        )


def with_dimension(vectors: Vectors, dimension: int) -> np.ndarray:
    """The points as float64, without the zero that the padded format adds to each."""
    rows, width = vectors.values.shape
    ends_in_zeros = not vectors.values[:, -1].any()
    # A few points typed by hand may well lie on one plane; many do so only when padded.
    is_padded = ends_in_zeros and (
        width == dimension + 1 or (rows > width > 1 and vectors.values.any())
    )
    if width - is_padded != dimension:
        raise EmbedgraphError(
            f"{vectors.path}: holds vectors of dimension {width - is_padded}, but -dimension is "
            f"{dimension}; give -dimension {width - is_padded}"
        )
    return vectors.values[:, :dimension].astype(np.float64)
