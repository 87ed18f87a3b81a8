"""Between the upper half-space and the ball. The point at height 1 above 0 is the origin."""

import numpy as np


def to_ball(rows: np.ndarray) -> np.ndarray:
    squares, heights = np.einsum("ij,ij->i", rows, rows), rows[:, 0]
    points = 2 * rows
    points[:, 0] = squares - 1
    points /= (squares + 2 * heights + 1)[:, None]
    return points


def from_ball(points: np.ndarray) -> np.ndarray:
    across = np.einsum("ij,ij->i", points[:, 1:], points[:, 1:])
    rows = 2 * points
    rows[:, 0] = 1 - across - points[:, 0] ** 2
    rows /= (across + (1 - points[:, 0]) ** 2)[:, None]
    return rows
