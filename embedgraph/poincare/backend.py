"""What the SGD driver asks of a back end."""

from collections.abc import Callable, Iterator
from typing import NamedTuple, Protocol

import numpy as np

from embedgraph.poincare.negatives import Sampler
from embedgraph.poincare.settings import PoincareSettings


class Report(NamedTuple):
    """Of some edges."""

    edges: int
    objective: float  # The sum of the probabilities given to the true targets.
    updates: int
    pullbacks: int


class Steps(Protocol):
    """It is made from the edges, the padded starting points, and the marks of the frozen ones."""

    def begin_pass(self, number: int, settings: PoincareSettings, sampler: Sampler) -> None: ...

    def train(self, epoch: int) -> Iterator[Report]:
        """Train on each edge once, at that epoch's rates. Ctrl-C waits for a report."""

    def points(self) -> np.ndarray:
        """The padded points as they are now."""


MakeSteps = Callable[[np.ndarray, np.ndarray, np.ndarray, PoincareSettings], Steps]
