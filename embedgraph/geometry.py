"""What more than one method knows about vectors: the Poincaré ball, unit rows and padding.

A point of the ball is a row of float64. Its `room` is 1 - |x|^2, which is 0 on the boundary.
"""

import numpy as np

# These bounds go outward. Each says how near the boundary a point may be for one purpose.
# `evaluate` pulls points back to this norm, as the original does. The fit stays within it.
BOUNDARY_NORM = 1 - 1e-5
# SGD keeps this much room. With less, float64 would know distances to fewer than four digits.
LEAST_ROOM = 1e-12
# The neighbour search takes points as they are up to here, where float64 can show no more room.
LAST_NORM = 1 - 2**-52
# A norm up to this is 1 but for rounding to float32 or to a few decimals. A larger one is refused.
ROUNDED_NORM = 1 + 1e-3


def row_norms(points: np.ndarray) -> np.ndarray:
    return np.sqrt(np.einsum("ij,ij->i", points, points))


def ball_distances(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Hyperbolic distances along the last axis, which broadcast like any numpy operation."""
    rooms = (1 - np.square(first).sum(axis=-1)) * (1 - np.square(second).sum(axis=-1))
    # Equal to the usual acosh(1 + 2t), which rounds to zero for close points.
    return 2 * np.arcsinh(np.sqrt(np.square(first - second).sum(axis=-1) / rooms))


def farthest_outside_ball(points: np.ndarray) -> tuple[int, float] | None:
    """The row and norm of the longest point, if more than rounding puts it outside the ball."""
    with np.errstate(over="ignore"):
        norms = row_norms(points)
    return (int(norms.argmax()), float(norms.max())) if norms.max() > ROUNDED_NORM else None


def pull_back(points: np.ndarray, beyond: float, to: float = BOUNDARY_NORM) -> int:
    """Rescale, in place, the rows whose norm exceeds `beyond`. Returns how many there were."""
    norms = row_norms(points)
    outside = norms > beyond
    points[outside] *= (to / norms[outside])[:, None]
    return int(outside.sum())


def confine(points: np.ndarray) -> int:
    """Pull back the rows that have too little room to train. Returns how many there were."""
    return pull_back(points, np.sqrt(1 - LEAST_ROOM / 2), np.sqrt(1 - LEAST_ROOM))


def into_ball(points: np.ndarray) -> int:
    """Put back, in place, the points that rounding left on the boundary. Returns their number."""
    return pull_back(points, np.nextafter(1, 0)) + confine(points)


def with_some_room(points: np.ndarray) -> np.ndarray:
    """The points, or if some lie beyond `LAST_NORM`, a copy in which those are just inside it."""
    if row_norms(points).max() <= LAST_NORM:
        return points
    inside = points.copy()
    pull_back(inside, LAST_NORM, 1 - 2**-51)
    return inside


def to_unit_length(rows: np.ndarray) -> None:
    """Scale each float32 row to length 1, in place and without a copy. A row of zeros stays."""
    lengths = np.sqrt(np.einsum("ij,ij->i", rows, rows, dtype=np.float64))
    rows /= np.where(lengths > 0, lengths, 1)[:, None]


def unit_rows(vectors: np.ndarray) -> np.ndarray:
    """A float64 copy with each row at length 1, for values of any size. A row of zeros stays."""
    rows = vectors.astype(np.float64)
    peaks = np.abs(rows).max(axis=1, keepdims=True)
    np.divide(rows, peaks, out=rows, where=peaks > 0)  # So that no square overflows.
    return rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1)


def without_padding(values: np.ndarray, dimension: int | None = None) -> np.ndarray:
    """The vectors without the column of zeros that the original `poincare` puts after them.

    `dimension` is what the caller expects them to have, if it knows.
    """
    rows, width = values.shape
    if values[:, -1].any():
        return values
    if dimension is None:
        is_padded = width > 2
    else:  # A few points typed by hand may well lie on one plane; many do so only when padded.
        is_padded = width == dimension + 1 or (rows > width > 1 and bool(values.any()))
    return values[:, :-1] if is_padded else values
