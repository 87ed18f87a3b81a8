"""The rate and the loss at each iteration of the fit.

The loss starts soft, with extra weight on ancestors that are far behind, which settles the large
shapes. It ends sharp, so that only the pairs still in the wrong order pull.
"""

from dataclasses import dataclass, replace

from embedgraph.poincare.fit.frames import MEAN_RATE, SQUARE_RATE, Pace
from embedgraph.poincare.fit.gradient import Loss

WARM_UP = 10
WARM_START_SHARE = 0.3  # Of the rate, so that known nodes stay about where they were.
CROWDED_PLANE = 4000  # With more nodes than this, nested balls do not fit in two dimensions.


@dataclass(frozen=True)
class Schedule:
    rate: float = 0.1
    penalty: float = 8.0
    stages: tuple[tuple[int, float], ...] = (2, 8.0), (3, 4.0), (4, 1.0), (5, 1.0)  # As in Loss.
    on_the_rim: bool = False  # Start with each subtree on its share of the rim, and keep it there.

    def pace(self, iteration: int, iterations: int) -> Pace:
        rate = self.rate * min(1, iteration / WARM_UP) * (1 - (iteration - 1) / iterations)
        mean_share, square_share = (
            1 - (1 - share) ** iteration for share in (MEAN_RATE, SQUARE_RATE)
        )
        return Pace(rate / mean_share, 1 / square_share)

    def loss(self, iteration: int, iterations: int, mean_ancestors: float) -> Loss:
        squarings, most_boost = self.stages[(iteration - 1) * len(self.stages) // iterations]
        return Loss(squarings, most_boost, self.penalty, mean_ancestors)


def schedule_for(node_count: int, dimension: int, moves_known_nodes: bool) -> Schedule:
    schedule = Schedule()
    if dimension == 2:  # Subtrees cannot pass one another there, so long steps only tangle them.
        schedule = Schedule(rate=0.01, stages=((1, 1.0), (2, 1.0), (3, 1.0)))
        if node_count > CROWDED_PLANE:
            schedule = replace(schedule, rate=0.02, penalty=300.0, on_the_rim=True)
    if moves_known_nodes:
        return replace(schedule, rate=schedule.rate * WARM_START_SHARE)
    return schedule
