"""The inputs common to all back ends: the graph with its blocks, and the schedule of sweeps.

A sweep visits every cell of the grid once, at a single learning rate. It has at most one epoch's
samples, because quality drops when a visit goes over its cell's edges several times.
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

# The range for the number of sweeps that a short run aims at. With too few, the learning rate falls
# in large jumps. With too many, each visit is tiny.
SWEEPS_WANTED = 4, 32
PRODUCTS_PER_STRETCH = 1e9  # A thread does this many in about a tenth of a second.


class TrainingGraph(NamedTuple):
    """A graph prepared for sampling, with its noise distribution and its blocks."""

    edges: np.ndarray  # As they were listed: `settings.directed` says whether they go both ways.
    weights: np.ndarray | None  # Above 0 and at most 1, or None if all are equal.
    noise: np.ndarray  # Each node's weight as a negative.
    blocks: grid.Blocks

    @property
    def node_count(self) -> int:
        return len(self.noise)


@dataclass(frozen=True)
class Schedule:
    """The division of a run's samples into sweeps of equal size."""

    settings: LineSettings
    samples: float
    sweeps: int
    sweeps_per_epoch: int

    @property
    def samples_per_sweep(self) -> float:
        return self.samples / max(self.sweeps, 1)

    def rates(self, sweeps: range) -> np.ndarray:
        """Return the learning rate of each of `sweeps`."""
        numbers = np.arange(sweeps.start, sweeps.stop)
        epochs = numbers // self.sweeps_per_epoch
        progress = (numbers + 0.5) / self.sweeps
        return self.settings.learning_rate(epochs, progress).astype(np.float64)


def stretch_samples(settings: LineSettings) -> float:
    """Return how many samples a thread may train on before it must return to Python.

    Only Python can report progress and notice Ctrl-C.
    """
    return PRODUCTS_PER_STRETCH / ((2 * settings.dimension + 32) * (settings.number_negatives + 2))


def training_graph(
    edges: np.ndarray, weights: np.ndarray | None, node_count: int, settings: LineSettings
) -> TrainingGraph:
    """Compute the noise distribution and the blocks, and warn of nodes that cannot be trained.

    `weights`, if given, must be above 0. The weights of repeated edges add up.
    """
    weights = relative(weights)
    outgoing, incoming = grid.degrees(edges, weights, node_count)
    degrees = outgoing + incoming
    trained_degrees = outgoing if settings.directed and settings.order != "1" else degrees
    if untrained := np.count_nonzero(trained_degrees == 0):
        remedy = (
            "; undirected edges would reach them"
            if (degrees[trained_degrees == 0] > 0).any()
            else ""
        )
        log.warning(
            f"{untrained} of {node_count} nodes have no edge from them, and stay untrained{remedy}."
        )
    noise = (degrees / degrees.max()) ** settings.distribution_power
    if settings.directed:
        blocks = grid.split_into_blocks(outgoing, incoming, noise, len(edges))
    else:
        blocks = grid.split_into_blocks(degrees, degrees, noise, 2 * len(edges))
    return TrainingGraph(edges, weights, noise, blocks)


def make_schedule(graph: TrainingGraph, settings: LineSettings) -> Schedule:
    """Choose the number of sweeps, keeping each visit short enough to be interrupted soon."""
    edge_count = len(graph.edges)
    cell_count = graph.blocks.size**2
    samples = settings.sample_count(edge_count)
    epochs = samples / edge_count
    wanted = np.clip(samples / cell_count / grid.EDGES_PER_CELL, *SWEEPS_WANTED)
    for_short_visits = edge_count / cell_count / stretch_samples(settings)
    sweeps_per_epoch = math.ceil(max(wanted / max(epochs, 1e-12), for_short_visits))
    return Schedule(settings, samples, math.ceil(epochs * sweeps_per_epoch), sweeps_per_epoch)
