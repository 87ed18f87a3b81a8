"""The LINE driver: the schedule of sweeps, their rates, checkpoints and the watch for divergence.

A sweep visits every cell of the grid once. It has at most an epoch's samples, because a visit that
goes over its cell's edges several times costs quality.
"""

import logging
import math
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from embedgraph.compute import threads
from embedgraph.compute.memory import aligned_zeros, require_memory
from embedgraph.compute.random import stream_key
from embedgraph.compute.threads import Workers
from embedgraph.errors import EmbedgraphError
from embedgraph.graph.start import Start
from embedgraph.line import grid, walks
from embedgraph.line.group_kernel import GROUP, Model, make_workspace, row_shape
from embedgraph.line.model import make_model, stored_scale, to_unit_length
from embedgraph.line.settings import LineSettings
from embedgraph.line.visit_kernel import Stretch, make_batch, run_visits

log = logging.getLogger(__name__)

SWEEPS_WANTED = 4, 32  # In a short run: few make the rate fall in jumps, many make visits tiny.
PRODUCTS_PER_STRETCH = 1e9  # About a tenth of a second for a thread.
LEAST_WALKS = 2**20  # Drawn at a time.
LARGEST_VALUE = 1e4  # No sound run comes near this, nor near the next.
LARGEST_LOSS_PER_PAIR = 100.0
BYTES_PER_EDGE, BYTES_PER_NODE = 64, 80  # Besides the matrices.

Progress = Callable[[float, float], object]


class DivergenceError(EmbedgraphError):
    def __str__(self) -> str:
        return "training diverged, and no vectors were kept; lower the learning rate"


class LineTrainer:
    """`weights`, if any, are finite and not negative. Repeated edges add up."""

    def __init__(
        self,
        edges: np.ndarray,
        weights: np.ndarray | None,
        node_count: int,
        settings: LineSettings,
        start: Start | None = None,
    ) -> None:
        self.settings, self.start = settings, start
        floats = sum(order * row_shape(dimension)[0] for order, dimension in settings.parts())
        require_memory(
            node_count * (4 * floats + BYTES_PER_NODE) + len(edges) * BYTES_PER_EDGE,
            f"training {node_count:,} nodes in {settings.dimension} dimensions",
            "lower the dimension",
        )
        edges, weights = _usable(edges, weights)
        self.blocks = _blocks(edges, weights, node_count, settings)
        self.walker = None
        if settings.walk_length > 1:
            self.walker = walks.make_walker(edges, weights, node_count, settings.directed)
        else:
            self.cells = grid.sort_into_cells(self.blocks, edges, weights, not settings.directed)

        self.samples, self.loss = settings.sample_count(len(edges)), 0.0
        epochs, self.cell_count = self.samples / len(edges), len(self.blocks.negative_shares) ** 2
        self.stretch_samples = PRODUCTS_PER_STRETCH / (
            (floats + 32) * (settings.number_negatives + 2)
        )
        short_visits = len(edges) / self.cell_count / self.stretch_samples
        wanted = np.clip(self.samples / self.cell_count / grid.EDGES_PER_CELL, *SWEEPS_WANTED)
        self.sweeps_per_epoch = math.ceil(max(wanted / max(epochs, 1e-12), short_visits))
        self.sweeps = math.ceil(epochs * self.sweeps_per_epoch)
        with Workers(settings.threads) as workers:
            self.models = [
                make_model(
                    node_count,
                    order,
                    dimension,
                    settings,
                    self._start_of(order, dimension),
                    workers,
                )
                for order, dimension in settings.parts()
            ]

    def _start_of(self, order: int, dimension: int) -> Start | None:
        columns = slice(dimension) if order == 1 else slice(-dimension, None)
        return self.start and replace(self.start, points=self.start.points[:, columns])

    def run(self, interval: int, progress: Progress) -> Iterator[int]:
        """Train, yielding the epochs done every `interval`. `progress` gets samples and loss."""
        # A thread without a core of its own would hold up those that wait for its locks.
        cores = min(threads.usable_cores(), len(self.blocks.negative_shares))
        pause = (interval if interval > 0 else self.sweeps + 1) * self.sweeps_per_epoch
        per_sweep = self.samples / max(self.sweeps, 1)
        same_walks = math.ceil(LEAST_WALKS / max(per_sweep, 1)) if self.walker else self.sweeps
        with Workers(min(self.settings.threads or cores, cores)) as workers:
            steps = [_Stepper(self, model, workers) for model in self.models]
            visit, count = 0, self.cell_count
            most = math.ceil(
                count * min(workers.count * self.stretch_samples / max(per_sweep, 1e-9), 2**16)
            )
            while visit < self.sweeps * count:
                if self.walker and visit % (same_walks * count) == 0:
                    self._draw_walks(self.walker, visit, same_walks * per_sweep, workers)
                ends = (
                    (visit // (n * count) + 1) * n * count for n in (pause, same_walks, self.sweeps)
                )
                stop = min(visit + most, *ends)
                self._note_loss(np.sum([step.run(visit, stop) for step in steps], axis=0))
                progress((stop - visit) / count * per_sweep, self.loss)
                if (visit := stop) % (pause * count) == 0:
                    yield visit // count // self.sweeps_per_epoch

    def train(self, progress: Progress = lambda samples, loss: None) -> np.ndarray:
        """The whole run, and its vectors."""
        for _ in self.run(0, progress):
            pass
        return np.ascontiguousarray(self.vectors(last=True))

    def _draw_walks(
        self, walker: walks.Walker, visit: int, samples: float, workers: Workers
    ) -> None:
        key, count = stream_key(self.settings.seed, 0, visit), math.ceil(min(samples, self.samples))
        pairs = walks.walk_pairs(walker, count, self.settings.walk_length, key, workers)
        self.cells = grid.sort_into_cells(self.blocks, pairs, None, False)

    def _note_loss(self, sums: np.ndarray) -> None:
        total, samples = sums
        if samples:
            self.loss = float(total / samples)
        pairs = 1 + self.settings.number_negatives * self.settings.negative_weight
        if not self.loss < LARGEST_LOSS_PER_PAIR * pairs:
            raise DivergenceError

    def vectors(self, last: bool = False) -> np.ndarray:
        """The vectors as they stand. The `last` call saves a copy by using up the model."""
        settings, parts = self.settings, []
        for model, (_, dimension) in zip(self.models, settings.parts(), strict=True):
            part = model.vertex[:, :dimension] if last else model.vertex[:, :dimension].copy()
            if not (part.min() > -LARGEST_VALUE and part.max() < LARGEST_VALUE):
                raise DivergenceError
            if settings.order == "both":
                to_unit_length(part)
            elif settings.scaled_scores:
                part /= stored_scale(settings, dimension)
            parts.append(part)
        if last:
            self.models.clear()
        vectors = np.hstack(parts) if len(parts) > 1 else parts[0]
        if settings.normalize:
            to_unit_length(vectors)
        if self.start is not None and self.start.frozen:
            vectors[self.start.nodes] = self.start.points
        return vectors


class _Stepper:
    """The step under the driver: train one model for some visits, on the CPU."""

    def __init__(self, trainer: LineTrainer, model: Model, workers: Workers) -> None:
        self.trainer, self.model, self.workers = trainer, model, workers
        blocks, order = (
            len(trainer.blocks.negative_shares),
            1 if model.vertex is model.context else 2,
        )
        self.visits = grid.plan_visits(blocks, order)
        self.turns_done = aligned_zeros((2 * blocks, 8), np.int64)  # A cache line for each lock.
        self.key = stream_key(trainer.settings.seed, order)

    def run(self, first: int, stop: int) -> np.ndarray:
        """Returns the sum of the losses that were sampled, and their number."""
        trainer, settings = self.trainer, self.trainer.settings
        sweeps = np.arange(first // trainer.cell_count, (stop - 1) // trainer.cell_count + 1)
        stretch = Stretch(
            self.key,
            stop,
            int(sweeps[0]),
            settings.learning_rate(
                sweeps // trainer.sweeps_per_epoch, (sweeps + 0.5) / trainer.sweeps
            ).astype(np.float64),
            trainer.samples / trainer.sweeps / GROUP,
            int(settings.number_negatives),
            float(settings.negative_weight),
            float(settings.weight_decay),
            self.model.vertex is self.model.context and len(trainer.blocks.source_shares) > 0,
        )
        next_visit, most = (
            np.array([first]),
            math.ceil(grid.MOST_IMBALANCE * settings.number_negatives) + 1,
        )

        def work(_: int) -> np.ndarray:
            losses, own = np.zeros(2), (make_batch(most), make_workspace(most, self.model.lanes))
            run_visits(
                self.model,
                trainer.blocks,
                trainer.cells,
                self.visits,
                stretch,
                next_visit,
                self.turns_done,
                *own,
                losses,
            )
            return losses

        return np.sum(list(self.workers.map(work, range(self.workers.count))), axis=0)


def _usable(edges: np.ndarray, weights: np.ndarray | None) -> tuple[np.ndarray, np.ndarray | None]:
    """The edges that weigh anything, and their weights scaled to at most 1, or None if equal."""
    if weights is not None and not weights.all():
        log.warning(f"dropped {np.count_nonzero(weights == 0)} edges of weight 0.")
        edges, weights = edges[weights > 0], weights[weights > 0]
    if not len(edges):
        raise EmbedgraphError("the graph has no edge with a weight above 0")
    if weights is None or weights.min() == weights.max():
        return edges, None
    return edges, np.maximum(weights / weights.max(), 1e-300)


def _blocks(
    edges: np.ndarray, weights: np.ndarray | None, node_count: int, settings: LineSettings
) -> grid.Blocks:
    outgoing, incoming = (np.bincount(ends, weights, node_count) for ends in edges.T)
    degrees = outgoing + incoming
    learners = outgoing if settings.directed and settings.order != "1" else degrees
    if untrained := np.count_nonzero(learners == 0):
        remedy = "; undirected edges would reach them" if (degrees[learners == 0] > 0).any() else ""
        log.warning(
            f"{untrained} of {node_count} nodes have no edge from them, and stay untrained{remedy}."
        )
    as_negative = (degrees / degrees.max()) ** settings.distribution_power
    as_source, as_target = (outgoing, incoming) if settings.directed else (degrees, degrees)
    return grid.deal_blocks(
        as_source, as_target, as_negative, len(edges) * (1 + (not settings.directed))
    )
