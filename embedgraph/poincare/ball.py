"""Points of the Poincaré ball, as rows of float64. A point's `room` is 1 - |x|^2."""

import numpy as np

# Where `evaluate` sees the boundary, and where a retraction that leaves the ball is put back.
BOUNDARY_NORM = 1 - 1e-5
# With less room than this, float64 would know a point's distances to fewer than four digits.
LEAST_ROOM = 1e-12
# A norm up to this is 1 but for rounding to float32 or to a few decimals.
ROUNDED_NORM = 1 + 1e-3


def norms(points: np.ndarray) -> np.ndarray:
    return np.sqrt(np.einsum("ij,ij->i", points, points))


def distances(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Hyperbolic distances along the last axis, which broadcast like any numpy operation."""
    rooms = (1 - np.square(first).sum(axis=-1)) * (1 - np.square(second).sum(axis=-1))
    # Equal to the usual acosh(1 + 2t), which rounds to zero for close points.
    return 2 * np.arcsinh(np.sqrt(np.square(first - second).sum(axis=-1) / rooms))


def pull_back(points: np.ndarray, beyond: float, to: float = BOUNDARY_NORM) -> int:
    """Rescale, in place, the rows whose norm exceeds `beyond`. Returns how many there were."""
    lengths = norms(points)
    outside = lengths > beyond
    points[outside] *= (to / lengths[outside])[:, None]
    return int(outside.sum())


def confine(points: np.ndarray) -> int:
    """Pull back just the rows that have no room left."""
    return pull_back(points, np.sqrt(1 - LEAST_ROOM / 2), np.sqrt(1 - LEAST_ROOM))


def scatter_around_origin(points: np.ndarray, std_dev: float, seed: int) -> None:
    """Overwrite each row with the exponential map of a normal vector at the origin."""
    rng = np.random.default_rng(seed)
    for block in np.array_split(points, 1 + points.size // 2**20):
        block[:] = rng.standard_normal(block.shape)
    lengths = norms(points)
    points *= (np.tanh(std_dev * lengths / 2) / lengths)[:, None]
    confine(points)
