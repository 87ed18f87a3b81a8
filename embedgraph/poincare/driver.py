"""The SGD driver: passes, epochs and the rate schedule.

The model is that of Nickel and Kiela, "Poincaré Embeddings for Learning Hierarchical
Representations" (2017), with the geodesic updates of Wilson and Leimeister (2018).
"""

import logging
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from embedgraph.compute.memory import aligned_zeros, require_memory
from embedgraph.geometry import confine, row_norms
from embedgraph.graph.adjacency import adjacency
from embedgraph.poincare import negatives
from embedgraph.poincare.backend import MakeSteps, Report
from embedgraph.poincare.rows import row_shape
from embedgraph.poincare.settings import PoincareSettings
from embedgraph.start import Start

log = logging.getLogger(__name__)

# These estimates of memory do not include the points.
BYTES_PER_EDGE = 40
BYTES_PER_NODE = 160


@dataclass(frozen=True)
class Epoch:
    """The objective, the counts and the duration of one epoch."""

    mean_objective: float  # The mean probability given to the true target. Higher is better.
    updates: int
    pullbacks: int
    seconds: float


def scatter_around_origin(points: np.ndarray, std_dev: float, seed: int) -> None:
    """Overwrite each row with the exponential map of a normal vector at the origin."""
    rng = np.random.default_rng(seed)
    for block in np.array_split(points, 1 + points.size // 2**20):
        block[:] = rng.standard_normal(block.shape)
    lengths = row_norms(points)
    points *= (np.tanh(std_dev * lengths / 2) / lengths)[:, None]
    confine(points)


class SgdTrainer:
    """Trains points in the ball by SGD on `edges`, which must contain no self-loop."""

    def __init__(
        self,
        backend: MakeSteps,
        edges: np.ndarray,
        node_count: int,
        settings: PoincareSettings,
        start: Start | None = None,
    ) -> None:
        self.edges = edges
        self.settings = settings
        width, _ = row_shape(settings.dimension)
        require_memory(
            node_count * (8 * width + BYTES_PER_NODE) + len(edges) * BYTES_PER_EDGE,
            f"training {node_count:,} nodes in {settings.dimension} dimensions",
            "lower the dimension",
        )
        self.graph = adjacency(edges, node_count)
        padded = aligned_zeros((node_count, width), np.float64)
        points = padded[:, : settings.dimension]
        scatter_around_origin(points, settings.init_std_dev, settings.seed)
        frozen = np.zeros(node_count, bool)
        if start is not None:
            points[start.nodes] = start.points
            frozen[start.nodes] = start.frozen
        self.steps = backend(edges, padded, frozen, settings)

    def vectors(self) -> np.ndarray:
        """Return a view, not a copy, of the current points, each strictly inside the ball."""
        points = self.steps.points()[:, : self.settings.dimension]
        confine(points)
        return points

    def run(
        self, progress: Callable[[int, float], object] = lambda edges, rate: None
    ) -> Iterator[Epoch]:
        """Train, yielding a summary after each epoch.

        After each batch, `progress` is called with its number of edges and the learning rate.
        """
        for number, settings in enumerate(self.settings.passes()):
            self.steps.begin_pass(number, settings, self._sampler(settings))
            for epoch in range(settings.epochs):
                yield self._epoch(settings, epoch, progress)

    def _sampler(self, settings: PoincareSettings) -> negatives.Sampler:
        """Build a pass's sampler, and warn if some sources have too few possible negatives."""
        weights = negatives.node_weights(
            self.edges,
            self.graph.node_count,
            settings.distribution_power,
            settings.negative_smoothing,
        )
        sampler = negatives.make_sampler(self.graph, weights, settings.number_negatives)
        wanted = sampler.records[self.graph.degrees() > 0, negatives.WANTED]
        if short := np.count_nonzero(wanted < settings.number_negatives):
            log.warning(
                f"{short} of the {len(wanted)} sources have fewer than "
                f"{settings.number_negatives} possible negatives, and use those that exist."
            )
        return sampler

    def _epoch(
        self, settings: PoincareSettings, epoch: int, progress: Callable[[int, float], object]
    ) -> Epoch:
        """Train for one epoch, and add up the back end's reports."""
        began = time.perf_counter()
        sums = np.zeros(len(Report._fields))
        for report in self.steps.train(epoch):
            sums += report
            progress(report.edges, settings.learning_rate(epoch + sums[0] / len(self.edges)))
        edges, objective, updates, pullbacks = sums
        # The original also divides by one too many. Doing so keeps logs and checkpoint names
        # comparable.
        mean = objective / (edges + 1)
        return Epoch(mean, int(updates), int(pullbacks), time.perf_counter() - began)
