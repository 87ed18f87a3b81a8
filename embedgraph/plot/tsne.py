"""t-SNE on our own neighbour graph. The result does not depend on the number of threads."""

from collections.abc import Callable
from typing import Any

import numpy as np

from embedgraph.compute.jit import kernel, unsigned
from embedgraph.compute.threads import Workers
from embedgraph.graph.sparse import sparse_graph
from embedgraph.plot.repulsion import repulsion, tree_order
from embedgraph.plot.settings import PHASES
from embedgraph.rsfk.run import run
from embedgraph.rsfk.settings import SearchSettings

PERPLEXITY = 30
RECALL = 0.95
MOMENTUM = 0.8
STEPS_PER_TREE = 25
START_SPREAD = 1e-4
LONGEST_STEP = 5.0
POINTS_PER_SLICE = 100_000


def tsne(
    points: np.ndarray,
    metric: str,
    seed: int,
    threads: int | None = None,
    progress: Callable[[int], object] = lambda steps: None,
) -> np.ndarray:
    """Lay out two or more points in the plane, and return their positions as (n, 2)."""
    count = len(points)
    settings = SearchSettings(
        number_neighbors=min(3 * PERPLEXITY, count - 1),
        include_self=False,
        metric=metric,
        recall=RECALL,
        seed=seed,
        threads=threads,
    )
    found = run(points, settings)
    perplexity = float(np.clip((count - 1) / 3, 1.5, PERPLEXITY))
    chances = sparse_graph(found.ids, neighbor_chances(found.distances, perplexity), count)
    affinities = ((chances + chances.T) / (2 * count)).astype(np.float32)
    places = _start(points, seed)
    # With few points, a step takes less time than handing it to other threads does.
    with Workers(threads if count > 2000 else 1) as workers:
        for phase in PHASES:
            _descend(places, affinities, *phase, workers, progress)
    return places.T.astype(np.float64)


def neighbor_chances(distances: np.ndarray, perplexity: float) -> np.ndarray:
    """Convert each row of sorted neighbour distances to probabilities, by a Gaussian kernel.

    Each row's bandwidth is found by bisection, so that its probabilities have the given perplexity.
    """
    squares = np.square(distances, dtype=np.float64)
    squares -= squares[:, :1]
    scaled = (squares / np.maximum(squares[:, -1:], 1e-300)).astype(np.float32)
    log_sharpness = np.full((len(scaled), 1), 10, np.float32)
    for halving in range(14):
        energies = np.minimum(scaled * np.exp(log_sharpness), 50)  # Avoids subnormal weights.
        weights = np.exp(-energies)
        totals = weights.sum(axis=1)
        entropies = np.log(totals) + np.einsum("ij,ij->i", weights, energies) / totals
        log_sharpness[:, 0] += np.sign(entropies - np.log(perplexity)) * 8 / 2**halving
    return weights / totals[:, None]


def _start(points: np.ndarray, seed: int) -> np.ndarray:
    """Return initial positions, as (2, n): roughly the first two principal components.

    A little noise is added to separate equal points.
    """
    rng = np.random.default_rng(seed)
    centred = points - points.mean(axis=0)
    centred /= np.abs(centred).max() or 1
    places = rng.normal(size=(2, len(points)))
    for _ in range(8):
        places = np.linalg.qr(centred @ (places @ centred).T)[0].T
    places = places / places.std() + rng.normal(0, 0.01, places.shape)
    return np.ascontiguousarray(START_SPREAD * places, np.float32)


def _descend(
    places: np.ndarray,
    affinities: Any,
    steps: int,
    exaggeration: float,
    workers: Workers,
    progress: Callable[[int], object],
) -> None:
    """Run one phase of gradient descent with momentum and adaptive gains, updating `places`."""
    rate = places.shape[1] / exaggeration
    velocity = np.zeros_like(places)
    gains = np.ones_like(places)
    for step in range(steps):
        if step % STEPS_PER_TREE == 0:
            order = tree_order(places)
        slope = exaggeration * attraction(places, affinities, workers)
        slope -= repulsion(places, order, workers)
        gains = np.where(slope * velocity < 0, gains + 0.2, 0.8 * gains + 0.01)
        velocity = np.clip(MOMENTUM * velocity - rate * gains * slope, -LONGEST_STEP, LONGEST_STEP)
        places += velocity
        places -= places.mean(axis=1, keepdims=True)
        progress(1)


def attraction(places: np.ndarray, affinities: Any, workers: Workers) -> np.ndarray:
    """Return the attractive term of the t-SNE gradient, as (2, n).

    For point i it is the sum over j of p_ij (y_i - y_j) / (1 + |y_i - y_j|^2), where p is the CSR
    matrix `affinities` and y is `places`.
    """
    pulls = np.empty_like(places)
    rows = affinities.indptr, affinities.indices, affinities.data
    pairs = np.ascontiguousarray(places.T)
    workers.run(
        lambda part: _attract(pairs, *rows, part.start, part.stop, pulls),
        workers.slices(places.shape[1], POINTS_PER_SLICE),
    )
    return pulls


@kernel
def _attract(
    places: np.ndarray,
    starts: np.ndarray,
    others: np.ndarray,
    weights: np.ndarray,
    first: int,
    last: int,
    pulls: np.ndarray,
) -> None:
    """Fill `pulls[:, first:last]` with the attraction on those points of the (n, 2) `places`."""
    for point in range(first, last):
        x, y = places[point, 0], places[point, 1]
        pull_x = pull_y = np.float32(0)
        for at in range(unsigned(starts[point]), unsigned(starts[point + 1])):
            other = unsigned(others[at])
            across, up = x - places[other, 0], y - places[other, 1]
            pull = weights[at] / (np.float32(1) + across * across + up * up)
            pull_x += pull * across
            pull_y += pull * up
        pulls[0, point], pulls[1, point] = pull_x, pull_y
