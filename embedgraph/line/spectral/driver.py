"""The steps of the factorisation: find the affinities' leading singular vectors, then smooth them.

Smoothing averages each row over short random walks, scales it to unit length, and evens out the
spectrum in part, since averaging alone would leave only a few directions.
"""

import math
from collections.abc import Callable

import numpy as np

from embedgraph.compute.blas import one_blas_thread
from embedgraph.compute.memory import require_memory, round_up
from embedgraph.compute.random import stream_key
from embedgraph.compute.threads import Workers
from embedgraph.errors import Setting
from embedgraph.geometry import unit_rows
from embedgraph.line.settings import LineSettings
from embedgraph.line.spectral.matrices import BYTES_PER_ENTRY, Matrices, make_matrices
from embedgraph.line.spectral.product import Products
from embedgraph.line.spectral.spectrum import Reshaping, blocks_of, reshape
from embedgraph.line.spectral.table import WIDTH_STEP, blank_table, fill_at_random

WIDENING = 2  # The work is done at this multiple of the dimension, and cut at the end.
POWER_ITERATIONS = 4
LAZY_STEPS = 2  # In each iteration. They favour the vectors that vary little along an edge.
FIRST_POWER = 0.5
SMOOTHING_POWERS = 0.3, 0.3, 0.75  # Of the singular values, after each round.
WALK_SCALE, SHORTEST_WALK, LONGEST_WALK = 16, 2, 8
OWN_WEIGHT = 0.5  # Of a row in its own average, against 1 for each length of walk.
TABLES = 3
START_STREAM, LONE_STREAM = 4, 5  # The lower random streams are SGD's.

Progress = Callable[[float], object]  # It is told each further share of the work that is done.


def factorise(
    edges: np.ndarray,
    weights: np.ndarray,
    node_count: int,
    settings: LineSettings,
    progress: Progress,
) -> np.ndarray:
    """Return float32 vectors of unit length, for the distinct edges of an undirected graph."""
    has_edge = np.zeros(node_count, bool)
    has_edge[edges] = True
    linked = np.flatnonzero(has_edge)
    width = round_up(WIDENING * settings.dimension, WIDTH_STEP)
    require_memory(
        2 * TABLES * width * node_count + (2 * BYTES_PER_ENTRY + 24) * len(edges),
        f"factorising {node_count:,} nodes at dimension {settings.dimension}",
        "lower the ",
        Setting("dimension"),
        ", or give ",
        Setting("method", "sgd"),
        " with ",
        Setting("scheduler"),
    )
    if len(linked) < node_count:
        edges = (np.cumsum(has_edge, dtype=np.uint32) - 1)[edges]
    with Workers(settings.threads) as workers, one_blas_thread():
        matrices = make_matrices(edges, weights, len(linked))
        vectors = _Factorisation(matrices, width, workers, progress).run(settings)
    if len(linked) < node_count:
        vectors, of_linked = np.zeros((node_count, settings.dimension), np.float32), vectors
        vectors[linked] = of_linked
    _place_lone_nodes(vectors, settings.seed)
    return vectors


def _place_lone_nodes(vectors: np.ndarray, seed: int) -> None:
    """Give each row of zeros a random direction, which is near no other node's."""
    lone = np.flatnonzero(~vectors.any(axis=1))
    rng = np.random.default_rng(stream_key(seed, LONE_STREAM))
    vectors[lone] = unit_rows(rng.standard_normal((len(lone), vectors.shape[1])))


class _Factorisation:
    def __init__(
        self, matrices: Matrices, width: int, workers: Workers, progress: Progress
    ) -> None:
        self.matrices = matrices
        self.workers = workers
        self.progress = progress
        self.products = Products(matrices, width, workers)
        count = len(matrices.starts) - 1
        self.table, *self.spares = (blank_table(count, width) for _ in range(TABLES))
        # Sparse graphs need longer walks to see as much of each node's surroundings.
        steps = round(WALK_SCALE / math.sqrt(len(matrices.columns) / count))
        self.walk_length = min(max(steps, SHORTEST_WALK), LONGEST_WALK)
        to_factorise = (2 + LAZY_STEPS) * POWER_ITERATIONS + 1
        self.product_count = to_factorise + len(SMOOTHING_POWERS) * self.walk_length

    def run(self, settings: LineSettings) -> np.ndarray:
        self._start_at_random(settings.seed)
        for _ in range(POWER_ITERATIONS):
            self._apply(self.matrices.affinities)
            for _ in range(LAZY_STEPS):
                self._apply(self.matrices.steps, own_weight=1)
            self._apply(self.matrices.transposed)
            reshape(self.table, Reshaping(0), self.workers)
        self._apply(self.matrices.affinities)
        reshape(self.table, Reshaping(FIRST_POWER, to_unit_rows=True), self.workers)
        *powers, last_power = SMOOTHING_POWERS
        for power in powers:
            self._average_over_walks()
            how = Reshaping(power, from_unit_rows=True, centres=True, to_unit_rows=True)
            reshape(self.table, how, self.workers)
        self._average_over_walks()
        self.spares.clear()  # The vectors need the room.
        vectors = np.empty((len(self.table), settings.dimension), np.float32)
        how = Reshaping(last_power, from_unit_rows=True, to_unit_rows=True)
        reshape(self.table, how, self.workers, vectors)
        return vectors

    def _start_at_random(self, seed: int) -> None:
        def fill(block: slice) -> None:
            fill_at_random(self.table[block], stream_key(seed, START_STREAM, block.start))

        self.workers.run(fill, blocks_of(self.table))

    def _multiply(
        self, values: np.ndarray, table: np.ndarray, result: np.ndarray, own_weight: float
    ) -> None:
        self.products.multiply(values, table, result, self.table, own_weight)
        self.progress(1 / self.product_count)

    def _apply(self, values: np.ndarray, own_weight: float = 0) -> None:
        """Replace the table with `matrix @ table + own_weight * table`."""
        self._multiply(values, self.table, self.spares[0], own_weight)
        self.table, self.spares[0] = self.spares[0], self.table

    def _average_over_walks(self) -> None:
        """Replace the table X with (OWN_WEIGHT + P + P^2 + ...) X, by Horner's rule."""
        partial_sum = self.table
        for step in range(self.walk_length - 1):
            self._multiply(self.matrices.steps, partial_sum, self.spares[step % 2], 1)
            partial_sum = self.spares[step % 2]
        self._multiply(self.matrices.steps, partial_sum, self.table, OWN_WEIGHT)
