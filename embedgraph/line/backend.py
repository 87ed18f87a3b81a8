"""What the driver asks of a back end."""

from collections.abc import Generator
from typing import NamedTuple, Protocol

import numpy as np


class Report(NamedTuple):
    """Of a stretch of training. A loss is a sample's, with its weighted negatives."""

    samples: float  # Given to each of the models.
    loss_sum: float  # Of some of them.
    loss_count: float


class Steps(Protocol):
    """Holds a model for each of `settings.parts()`, and whatever it draws samples from.

    It is made from a `TrainingGraph`, a `Schedule` and any `Start`. It refuses a job that would not
    fit in the memory that it uses.
    """

    def train(self, sweeps: range) -> Generator[Report]:
        """Give each model these sweeps' samples, at their rates. Ctrl-C waits for a report."""

    def vertices(self, last: bool) -> np.ndarray:
        """The models' vertex rows as stored, side by side: (nodes, dimension) float32.

        The caller may overwrite them. After the `last` call nothing more is asked.
        """
