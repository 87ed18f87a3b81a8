"""The learning rate and the loss at each iteration of the fit.

The loss starts with a low exponent and extra weight on ancestors that are far behind the rivals,
which settles the overall layout. It ends with a high exponent, so that only the pairs still in the
wrong order have much gradient.
"""

from dataclasses import dataclass, replace

from embedgraph.poincare.fit.frames import MEAN_RATE, SQUARE_RATE, Pace
from embedgraph.poincare.fit.gradient import Loss

WARM_UP = 10  # The rate rises linearly over this many iterations.
WARM_START_SHARE = 0.3  # A warm start uses this share of the rate, so known nodes move little.
CROWDED_PLANE = 4000  # With more nodes than this, nested balls do not fit in two dimensions.


@dataclass(frozen=True)
class Schedule:
    """The peak learning rate, the boundary penalty and the stages of the loss for one fit."""

    rate: float = 0.1
    penalty: float = 8.0
    # The stages are equally long. Each gives the `squarings` and `most_boost` of a `Loss`.
    stages: tuple[tuple[int, float], ...] = (2, 8.0), (3, 4.0), (4, 1.0), (5, 1.0)
    fixed_arcs: bool = False  # Whether each subtree keeps a fixed arc of the boundary circle.

    def pace(self, iteration: int, iterations: int) -> Pace:
        """Return Adam's rates for an iteration, counted from 1: a warm-up, then a linear decay."""
        rate = self.rate * min(1, iteration / WARM_UP) * (1 - (iteration - 1) / iterations)
        mean_correction = 1 - (1 - MEAN_RATE) ** iteration
        square_correction = 1 - (1 - SQUARE_RATE) ** iteration
        return Pace(rate / mean_correction, 1 / square_correction)

    def loss(self, iteration: int, iterations: int, mean_ancestors: float) -> Loss:
        """Return the parameters of the loss for an iteration, counted from 1."""
        squarings, most_boost = self.stages[(iteration - 1) * len(self.stages) // iterations]
        return Loss(squarings, most_boost, self.penalty, mean_ancestors)


def schedule_for(node_count: int, dimension: int, moves_known_nodes: bool) -> Schedule:
    """Choose the schedule for a hierarchy of this size and dimension."""
    schedule = Schedule()
    # In a plane, subtrees cannot pass one another, so long steps only tangle them.
    if dimension == 2:
        schedule = Schedule(rate=0.01, stages=((1, 1.0), (2, 1.0), (3, 1.0)))
        if node_count > CROWDED_PLANE:
            schedule = replace(schedule, rate=0.02, penalty=300.0, fixed_arcs=True)
    if moves_known_nodes:
        return replace(schedule, rate=schedule.rate * WARM_START_SHARE)
    return schedule
