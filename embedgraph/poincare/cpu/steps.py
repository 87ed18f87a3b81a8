"""The CPU back end of SGD, whose threads train slices of the edges in order, without locks."""

from collections.abc import Iterator

import numpy as np

from embedgraph.compute.constant import Constant
from embedgraph.compute.random import stream_key
from embedgraph.compute.threads import Workers
from embedgraph.poincare import negatives
from embedgraph.poincare.backend import Report
from embedgraph.poincare.cpu.sgd_kernel import LEAD, Rows, make_scratch, train_edges
from embedgraph.poincare.moves import make_rule
from embedgraph.poincare.rows import row_shape
from embedgraph.poincare.settings import PoincareSettings

COORDINATES_PER_SLICE = 20_000_000  # A few hundredths of a second of work.


class CpuSteps:
    """The `Steps` back end that updates the points in place, in this machine's memory."""

    def __init__(
        self, edges: np.ndarray, points: np.ndarray, frozen: np.ndarray, settings: PoincareSettings
    ) -> None:
        self.edges = edges
        self.rows = Rows(points, *row_shape(settings.dimension), frozen, Constant(frozen.any()))

    def begin_pass(
        self, number: int, settings: PoincareSettings, sampler: negatives.Sampler
    ) -> None:
        self.pass_number = number
        self.settings = settings
        self.sampler = sampler

    def train(self, epoch: int) -> Iterator[Report]:
        settings = self.settings
        rule = make_rule(self.settings)

        def train_slice(part: slice) -> Report:
            key = stream_key(settings.seed, self.pass_number, epoch, part.start)
            draws = negatives.make_draws(key, len(self.rows.points))
            scratch = make_scratch(settings.number_negatives, self.rows.width)
            rates = (
                settings.learning_rate(epoch + part.start / len(self.edges)),
                settings.learning_rate(epoch + part.stop / len(self.edges)),
            )
            edges = self.edges[part]
            slots = Constant(scratch.scalars.shape[1])
            sums = train_edges(self.rows, edges, self.sampler, draws, rule, rates, scratch, slots)
            return Report(len(edges), *sums)

        most_edges = COORDINATES_PER_SLICE // (
            (settings.number_negatives + 2) * (self.rows.width + 8)
        )
        with Workers(settings.threads or 1) as workers:
            # Each edge of a slice needs its own stamp, as do those drawn ahead of its end.
            parts = workers.slices(len(self.edges), min(most_edges, negatives.STAMP_LIMIT - LEAD))
            yield from workers.map(train_slice, parts)

    def points(self) -> np.ndarray:
        return self.rows.points
