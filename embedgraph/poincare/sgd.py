"""The SGD driver: passes, epochs and the rate schedule.

The model is that of Nickel and Kiela, "Poincaré Embeddings for Learning Hierarchical
Representations" (2017), with the geodesic updates of Wilson and Leimeister (2018).
"""

import logging
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from embedgraph.compute.constant import Constant
from embedgraph.compute.memory import aligned_zeros, require_memory
from embedgraph.compute.random import stream_key
from embedgraph.compute.threads import Workers
from embedgraph.graph.adjacency import adjacency
from embedgraph.graph.start import Start
from embedgraph.poincare import ball, negatives
from embedgraph.poincare.moves import make_rule
from embedgraph.poincare.settings import SgdSettings
from embedgraph.poincare.sgd_kernel import LEAD, Rows, make_scratch, row_shape, train_edges

log = logging.getLogger(__name__)

COORDINATES_PER_SLICE = 20_000_000  # A few hundredths of a second of work.
BYTES_PER_EDGE, BYTES_PER_NODE = 40, 160  # Besides the points.


@dataclass(frozen=True)
class Epoch:
    mean_objective: float  # The mean probability given to the true target. Higher is better.
    updates: int
    pullbacks: int
    seconds: float


class SgdTrainer:
    """Trains on `edges`, which hold no self-loop, in their order."""

    def __init__(
        self, edges: np.ndarray, node_count: int, settings: SgdSettings, start: Start | None = None
    ) -> None:
        self.edges, self.settings = edges, settings
        width, lanes = row_shape(settings.dimension)
        require_memory(
            node_count * (8 * width + BYTES_PER_NODE) + len(edges) * BYTES_PER_EDGE,
            f"training {node_count:,} nodes in {settings.dimension} dimensions",
            "lower the dimension",
        )
        self.graph = adjacency(edges, node_count)
        padded = aligned_zeros((node_count, width), np.float64)
        self.points = padded[:, : settings.dimension]
        ball.scatter_around_origin(self.points, settings.init_std_dev, settings.seed)
        frozen = np.zeros(node_count, bool)
        if start is not None:
            self.points[start.nodes] = start.points
            frozen[start.nodes] = start.frozen
        self.rows = Rows(padded, width, lanes, frozen, Constant(frozen.any()))

    def vectors(self) -> np.ndarray:
        """The points as they are now, each strictly inside the ball. A view, not a copy."""
        ball.confine(self.points)
        return self.points

    def run(
        self, progress: Callable[[int, float], object] = lambda edges, rate: None
    ) -> Iterator[Epoch]:
        """Train, one epoch for each item. `progress` hears of each batch of edges and its rate."""
        with Workers(self.settings.threads) as workers:
            for number, settings in enumerate(self.settings.passes()):
                sampler = self._sampler(settings)
                for epoch in range(settings.epochs):
                    yield self._epoch(workers, settings, sampler, (number, epoch), progress)

    def _sampler(self, settings: SgdSettings) -> negatives.Sampler:
        weights = negatives.node_weights(
            self.edges, len(self.points), settings.distribution_power, settings.negative_smoothing
        )
        sampler = negatives.make_sampler(self.graph, weights, settings.number_negatives)
        wanted = sampler.cards[self.graph.degrees() > 0, negatives.WANTED]
        if short := np.count_nonzero(wanted < settings.number_negatives):
            log.warning(
                f"{short} of the {len(wanted)} sources have fewer than "
                f"{settings.number_negatives} possible negatives, and use those that exist."
            )
        return sampler

    def _epoch(
        self,
        workers: Workers,
        settings: SgdSettings,
        sampler: negatives.Sampler,
        place: tuple[int, int],
        progress: Callable[[int, float], object],
    ) -> Epoch:
        began, rule, edge_count = time.perf_counter(), make_rule(settings), len(self.edges)

        def rate_after(edges_done: int) -> float:
            return settings.learning_rate(place[1] + edges_done / edge_count)

        def train(part: slice) -> tuple[float, int, int]:
            key = stream_key(settings.seed, *place, part.start)
            draws = negatives.make_draws(key, len(self.points))
            scratch = make_scratch(settings.number_negatives, self.rows.width)
            rates = rate_after(part.start), rate_after(part.stop)
            slots = Constant(scratch.scalars.shape[1])
            return train_edges(
                self.rows, self.edges[part], sampler, draws, rule, rates, scratch, slots
            )

        most = COORDINATES_PER_SLICE // ((settings.number_negatives + 2) * (self.rows.width + 8))
        parts = workers.slices(edge_count, min(most, negatives.STAMP_LIMIT - LEAD))
        sums = np.zeros(3)
        for part, result in zip(parts, workers.map(train, parts), strict=True):
            sums += result
            progress(part.stop - part.start, rate_after(part.stop))
        # The 1 is the original's, and keeps its logs and checkpoint names comparable with ours.
        objective = sums[0] / (edge_count + 1)
        return Epoch(objective, int(sums[1]), int(sums[2]), time.perf_counter() - began)
