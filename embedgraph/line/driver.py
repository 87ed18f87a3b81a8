"""The LINE driver: checkpoints, the watch for divergence, and the finish of the vectors."""

from collections.abc import Callable, Iterator
from contextlib import closing

import numpy as np

from embedgraph.errors import EmbedgraphError
from embedgraph.geometry import to_unit_length
from embedgraph.line.backend import Report, Steps
from embedgraph.line.model import stored_scale
from embedgraph.line.plan import Schedule
from embedgraph.start import Start

LARGEST_VALUE = 1e4  # No sound run comes near this, nor near the next.
LARGEST_LOSS_PER_PAIR = 100.0
DIVERGED = "training diverged, and no vectors were kept; lower the learning rate"

Progress = Callable[[float, float], object]


class LineTrainer:
    def __init__(self, steps: Steps, schedule: Schedule, start: Start | None) -> None:
        self.steps = steps
        self.schedule = schedule
        self.start = start
        self.settings = schedule.settings
        self.samples = schedule.samples
        self.loss = 0.0

    def run(self, interval: int, progress: Progress) -> Iterator[int]:
        """Train, yielding the epochs done every `interval`. `progress` gets samples and loss."""
        total, per_epoch = self.schedule.sweeps, self.schedule.sweeps_per_epoch
        pause = interval * per_epoch if interval > 0 else total + 1
        for first in range(0, total, pause):
            with closing(self.steps.train(range(first, min(first + pause, total)))) as reports:
                for report in reports:
                    self._note_loss(report)
                    progress(report.samples, self.loss)
            if first + pause <= total:
                yield (first + pause) // per_epoch

    def train(self, progress: Progress = lambda samples, loss: None) -> None:
        """Train to the end without a pause."""
        for _ in self.run(0, progress):
            pass

    def _note_loss(self, report: Report) -> None:
        if report.loss_count:
            self.loss = float(report.loss_sum / report.loss_count)
        pairs = 1 + self.settings.number_negatives * self.settings.negative_weight
        if not self.loss < LARGEST_LOSS_PER_PAIR * pairs:
            raise EmbedgraphError(DIVERGED)

    def vectors(self, last: bool = False) -> np.ndarray:
        """The vectors as they stand. The `last` call saves a copy by using up the model."""
        settings, vectors = self.settings, self.steps.vertices(last)
        if not (vectors.min() > -LARGEST_VALUE and vectors.max() < LARGEST_VALUE):
            raise EmbedgraphError(DIVERGED)
        if settings.order == "both":
            for part in settings.parts():
                to_unit_length(vectors[:, part.columns])
        elif settings.scaled_scores:
            vectors /= stored_scale(settings, settings.dimension)
        if settings.normalize:
            to_unit_length(vectors)
        if self.start is not None and self.start.frozen:
            vectors[self.start.nodes] = self.start.points
        return vectors
