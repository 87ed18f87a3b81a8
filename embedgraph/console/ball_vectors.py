"""Vectors files as points of the Poincaré ball."""

import numpy as np

from embedgraph.errors import EmbedgraphError
from embedgraph.files.arrow import Names
from embedgraph.poincare.ball import ROUNDED_NORM


def check_in_ball(path: str, names: Names, points: np.ndarray) -> None:
    with np.errstate(over="ignore"):
        norms = np.linalg.norm(points, axis=1)
    if norms.max() > ROUNDED_NORM:
        row = int(norms.argmax())
        raise EmbedgraphError(
            f"{path}: these are not points of the Poincaré ball: {names[row].as_py()!r} has norm "
            f"{norms[row]:.4g}, above 1; use vectors that poincare wrote"
        )
