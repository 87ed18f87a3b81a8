"""Graded lexical entailment: how far one thing is a kind of another, by Poincaré vectors."""

import numpy as np

from embedgraph.poincare import ball

SEVERITY = 1000.0


def is_a_score(children: np.ndarray, parents: np.ndarray) -> float:
    """Nickel and Kiela's -(1 + 1000 (|v| - |u|)) d(u, v), for the nearest pair of senses."""
    distances = ball.distances(children[:, None], parents)
    u, v = np.unravel_index(distances.argmin(), distances.shape)
    return float(
        -(1 + SEVERITY * (ball.norms(parents)[v] - ball.norms(children)[u])) * distances[u, v]
    )
