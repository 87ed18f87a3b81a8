"""The interface between the SGD driver and its CPU and GPU back ends."""

from collections.abc import Callable, Iterator
from typing import NamedTuple, Protocol

import numpy as np

from embedgraph.poincare.negatives import Sampler
from embedgraph.poincare.settings import PoincareSettings


class Report(NamedTuple):
    """The objective and the counts for one batch of edges."""

    edges: int
    objective: float  # The sum of the probabilities given to the true targets.
    updates: int  # How many updates of a point were computed.
    pullbacks: int  # How many updates left the ball, so that the point was pulled back inside.


class Steps(Protocol):
    """A back end, which holds the points and trains them.

    A back end is built from the edges, the padded starting points, a mask of the frozen points, and
    the settings.
    """

    def begin_pass(self, number: int, settings: PoincareSettings, sampler: Sampler) -> None:
        """Prepare for a pass, the burn-in or the main one, with its settings and its sampler."""

    def train(self, epoch: int) -> Iterator[Report]:
        """Train on each edge once, at the learning rates of this epoch of the pass.

        Reports must be frequent, because Ctrl-C takes effect only between them.
        """

    def points(self) -> np.ndarray:
        """Return the current points, as a padded (nodes, width) array."""


MakeSteps = Callable[[np.ndarray, np.ndarray, np.ndarray, PoincareSettings], Steps]
