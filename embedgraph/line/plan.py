"""What every back end trains on and follows: the graph, its blocks and the schedule of sweeps.

A sweep has one rate, and at most an epoch's samples: a visit that goes over its cell's edges
several times costs quality.
"""

import logging
import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from embedgraph.line import grid
from embedgraph.line.settings import LineSettings
from embedgraph.line.weights import relative

log = logging.getLogger(__name__)

SWEEPS_WANTED = 4, 32  # In a short run: few make the rate fall in jumps, many make visits tiny.
PRODUCTS_PER_STRETCH = 1e9  # About a tenth of a second for a thread.


class TrainingGraph(NamedTuple):
    edges: np.ndarray  # As they were listed: `settings.directed` says whether they go both ways.
    weights: np.ndarray | None  # Above 0 and at most 1, or None if all are equal.
    noise: np.ndarray  # Each node's weight as a negative.
    blocks: grid.Blocks

    @property
    def node_count(self) -> int:
        return len(self.noise)


@dataclass(frozen=True)
class Schedule:
    settings: LineSettings
    samples: float
    sweeps: int
    sweeps_per_epoch: int

    @property
    def samples_per_sweep(self) -> float:
        return self.samples / max(self.sweeps, 1)

    def rates(self, sweeps: range) -> np.ndarray:
        numbers = np.arange(sweeps.start, sweeps.stop)
        epochs, progress = numbers // self.sweeps_per_epoch, (numbers + 0.5) / self.sweeps
        return self.settings.learning_rate(epochs, progress).astype(np.float64)


def stretch_samples(settings: LineSettings) -> float:
    """How many samples a thread may train on before it must return to Python."""
    return PRODUCTS_PER_STRETCH / ((2 * settings.dimension + 32) * (settings.number_negatives + 2))


def training_graph(
    edges: np.ndarray, weights: np.ndarray | None, node_count: int, settings: LineSettings
) -> TrainingGraph:
    """`weights`, if any, are above 0. Repeated edges add up."""
    weights = relative(weights)
    outgoing, incoming = grid.degrees(edges, weights, node_count)
    degrees = outgoing + incoming
    learners = outgoing if settings.directed and settings.order != "1" else degrees
    if untrained := np.count_nonzero(learners == 0):
        remedy = "; undirected edges would reach them" if (degrees[learners == 0] > 0).any() else ""
        log.warning(
            f"{untrained} of {node_count} nodes have no edge from them, and stay untrained{remedy}."
        )
    noise = (degrees / degrees.max()) ** settings.distribution_power
    if settings.directed:
        blocks = grid.deal_blocks(outgoing, incoming, noise, len(edges))
    else:
        blocks = grid.deal_blocks(degrees, degrees, noise, 2 * len(edges))
    return TrainingGraph(edges, weights, noise, blocks)


def make_schedule(graph: TrainingGraph, settings: LineSettings) -> Schedule:
    edge_count, cell_count = len(graph.edges), graph.blocks.size**2
    samples = settings.sample_count(edge_count)
    epochs = samples / edge_count
    wanted = np.clip(samples / cell_count / grid.EDGES_PER_CELL, *SWEEPS_WANTED)
    for_short_visits = edge_count / cell_count / stretch_samples(settings)
    sweeps_per_epoch = math.ceil(max(wanted / max(epochs, 1e-12), for_short_visits))
    return Schedule(settings, samples, math.ceil(epochs * sweeps_per_epoch), sweeps_per_epoch)
