"""The LINE driver, which pauses for checkpoints, detects divergence and scales the vectors."""

from collections.abc import Callable, Iterator
from contextlib import closing

import numpy as np

from embedgraph.errors import EmbedgraphError
from embedgraph.geometry import to_unit_length
from embedgraph.line.backend import Report, Steps
from embedgraph.line.model import stored_scale
from embedgraph.line.plan import Schedule
from embedgraph.start import Start

# A run has diverged if a coordinate or the loss reaches its limit. No sound run comes near them.
LARGEST_VALUE = 1e4
LARGEST_LOSS_PER_PAIR = 100.0
DIVERGED = "training diverged, and no vectors were kept; lower the learning rate"

Progress = Callable[[float, float], object]


class LineTrainer:
    """Runs a back end through a schedule, and turns its rows into the output vectors."""

    def __init__(self, steps: Steps, schedule: Schedule, start: Start | None) -> None:
        self.steps = steps
        self.schedule = schedule
        self.start = start
        self.settings = schedule.settings
        self.samples = schedule.samples
        self.loss = 0.0

    def run(self, interval: int, progress: Progress) -> Iterator[int]:
        """Train, pausing every `interval` epochs to yield the number of epochs done.

        An `interval` of 0 never pauses. After each report from the back end, `progress` is called
        with the number of new samples and the latest mean loss.
        """
        total = self.schedule.sweeps
        per_epoch = self.schedule.sweeps_per_epoch
        sweeps_per_pause = interval * per_epoch if interval > 0 else total + 1
        for first in range(0, total, sweeps_per_pause):
            with closing(
                self.steps.train(range(first, min(first + sweeps_per_pause, total)))
            ) as reports:
                for report in reports:
                    self._note_loss(report)
                    progress(report.samples, self.loss)
            if first + sweeps_per_pause <= total:
                yield (first + sweeps_per_pause) // per_epoch

    def train(self, progress: Progress = lambda samples, loss: None) -> None:
        """Train to the end without a pause."""
        for _ in self.run(0, progress):
            pass

    def _note_loss(self, report: Report) -> None:
        """Update the mean loss from a report, and raise an error if training has diverged."""
        if report.loss_count:
            self.loss = float(report.loss_sum / report.loss_count)
        pair_weight = 1 + self.settings.number_negatives * self.settings.negative_weight
        if not self.loss < LARGEST_LOSS_PER_PAIR * pair_weight:
            raise EmbedgraphError(DIVERGED)

    def vectors(self, last: bool = False) -> np.ndarray:
        """Return the current vectors, scaled as the settings ask.

        With `last`, the model's own memory may be reused to avoid a copy, so training cannot go on.
        """
        settings = self.settings
        vectors = self.steps.vertices(last)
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
