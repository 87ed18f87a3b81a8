"""The interface between the LINE driver and its CPU, GPU and cluster back ends."""

from collections.abc import Generator
from typing import NamedTuple, Protocol

import numpy as np


class Report(NamedTuple):
    """The sample count and the loss for one stretch of training.

    The loss of a sample includes the weighted loss of its negatives.
    """

    samples: float  # How many samples each model trained on.
    loss_sum: float  # The total loss of the samples that were measured, which may be only a few.
    loss_count: float  # How many samples were measured.


class Steps(Protocol):
    """A back end, which holds one model for each of `settings.parts()` and trains them.

    A back end is built from a `TrainingGraph`, a `Schedule` and an optional `Start`. Its
    constructor refuses a job that would not fit in memory.
    """

    def train(self, sweeps: range) -> Generator[Report]:
        """Train each model on the samples of `sweeps`, at those sweeps' learning rates.

        Reports must be frequent, because Ctrl-C takes effect only between them.
        """

    def vertices(self, last: bool) -> np.ndarray:
        """Return the models' vertex rows side by side, as (nodes, dimension) float32.

        The rows are as stored, without any final scaling, and the caller may overwrite them. `last`
        promises that no call follows, so the back end may release its models.
        """
