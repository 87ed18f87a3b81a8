"""Vectors files as points of the Poincaré ball."""

import numpy as np

from embedgraph.console.logs import log
from embedgraph.errors import EmbedgraphError
from embedgraph.files.arrow import Names
from embedgraph.geometry import farthest_outside_ball, into_ball


def check_in_ball(path: str, names: Names, points: np.ndarray) -> None:
    if outside := farthest_outside_ball(points):
        row, norm = outside
        raise EmbedgraphError(
            f"{path}: these are not points of the Poincaré ball: {names[row].as_py()!r} has norm "
            f"{norm:.4g}, above 1; use vectors that poincare wrote"
        )


def inside_ball(path: str, names: Names, values: np.ndarray) -> np.ndarray:
    """The points as float64, with any that rounding left on the boundary put back."""
    check_in_ball(path, names, points := values.astype(np.float64))
    if pulled := into_ball(points):
        log.warning(f"pulled {pulled} points back from the boundary.")
    return points
