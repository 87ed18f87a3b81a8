"""Conversion between the upper half-space and the ball.

The origin of the ball is the point at height 1 and position 0.
"""

import numpy as np


def to_ball(rows: np.ndarray) -> np.ndarray:
    """Return the points in the ball for (n, d) rows of the half-space, whose column 0 is y."""
    squares = np.einsum("ij,ij->i", rows, rows)
    heights = rows[:, 0]
    points = 2 * rows
    points[:, 0] = squares - 1
    points /= (squares + 2 * heights + 1)[:, None]
    return points


def from_ball(points: np.ndarray) -> np.ndarray:
    """Return the rows of the half-space, with y in column 0, for (n, d) points in the ball."""
    other_squares = np.einsum("ij,ij->i", points[:, 1:], points[:, 1:])
    rows = 2 * points
    rows[:, 0] = 1 - other_squares - points[:, 0] ** 2
    rows /= (other_squares + (1 - points[:, 0]) ** 2)[:, None]
    return rows
