"""Edges as Bézier curves. A point of the plane is a complex number."""

import numpy as np


def geodesic_curves(starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """Approximate each geodesic of the Poincaré disc by two cubic Bézier curves.

    The result is (n, 7) control points, of which columns 0, 3 and 6 lie on the geodesic.
    """
    # The angle between the chord and the arc. It is at most a right angle.
    bend = -np.angle(1 - starts.conj() * ends)
    middles = starts + (ends - starts) / 2 * (1 + 1j * np.tan(bend / 2))
    handle = np.exp(0.5j * bend) / (3 * np.cos(bend / 4) ** 2)
    points = [starts]
    for start, end in (starts, middles), (middles, ends):
        points += [start + (end - start) * handle, end - (end - start) * handle.conj(), end]
    return np.column_stack(points)


def hyperbolic_radii(places: np.ndarray) -> np.ndarray:
    """Return each point's hyperbolic distance from the centre of the disc."""
    return 2 * np.arctanh(np.abs(places))


def drawn_inward(places: np.ndarray, scale: float) -> np.ndarray:
    """Multiply each point's hyperbolic distance from the centre by `scale`, keeping its angle."""
    return np.tanh(scale * hyperbolic_radii(places) / 2) * np.exp(1j * np.angle(places))
