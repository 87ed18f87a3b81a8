"""Choosing among more trees, exploring and exact search, by recall for each unit of work.

Progress is the fall in log(share of neighbours missed), which each tree cuts by about the same.
The most doubtful rows are not waited for, because focus.py can help them at less cost.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from embedgraph.rsfk.agreement import FEWEST_TREES, Agreement
from embedgraph.rsfk.backend import Backend, ListSteps
from embedgraph.rsfk.leaves import DEPTH, START, STOP
from embedgraph.rsfk.recall import miss_bound
from embedgraph.rsfk.truth import Truth

WIDTHS = 0.25, 0.4, 0.6, 1.0  # Of exploring, as shares of a list's length.
WIDEST = 48
MOST_EXPLORING_GAIN = 12
LEAST_GAIN = 1e-9
DOUBTFUL_SHARE = 1 / 8  # Of the rows: those that can get work of their own at little cost.
LEFT_AFTER_FOCUS = 0.85  # The usual share of the misses that work on the weakest rows leaves.
# Once the other rows miss this many times less than is allowed, the doubtful ones hold the misses.
SURER_ROWS_MARGIN = 2


def reaches(length: int, width: float) -> np.ndarray:
    """How far to read the list of a point's i-th neighbour: a near one's is likelier to pay."""
    counts = np.minimum(width * width / (np.arange(length) + width / 4), length).astype(np.int64)
    return counts[counts > 0]


class Exploring(NamedTuple):
    """What one round of exploring would leave missed, and what it would cost."""

    reach: np.ndarray
    miss: float
    cost: float


class Planner:
    """Watches the recall of a sample. Without an `agreement`, all of its rows count."""

    def __init__(
        self, searcher: Backend, steps: ListSteps, truth: Truth, agreement: Agreement | None
    ) -> None:
        self.searcher = searcher
        self.steps = steps
        self.truth = truth
        self.agreement = agreement
        self.costs = searcher.costs(steps.length)
        self.others = truth.squares.shape[1]
        self.gains: list[float] = []
        self.miss = 1.0
        self.tree_cost = self.leaf_size = 1.0

    def recalls(self) -> np.ndarray:
        """The recall so far of each row of the sample."""
        return self.truth.recalls(self.searcher, self.steps.lists_of(self.truth.query_ids))

    def _miss(self, lists: np.ndarray) -> float:
        """The share of neighbours that these lists of the sample miss, as an upper bound.

        Steering by a bound, and not by the mean, keeps luck with the sample from ending the search.
        The most doubtful rows count less, since they can get work of their own.
        """
        recalls = self.truth.recalls(self.searcher, lists)
        bound = miss_bound(recalls, self.others)
        if not self.agreement:
            return bound
        order = np.argsort(self.agreement.doubts_of(self.truth.query_ids, lists), kind="stable")
        surer = recalls[order[: math.ceil((1 - DOUBTFUL_SHARE) * len(order))]]
        return min(LEFT_AFTER_FOCUS * bound, SURER_ROWS_MARGIN * miss_bound(surer, self.others))

    def measure(self) -> None:
        self.miss = self._miss(self.steps.lists_of(self.truth.query_ids))

    def note_tree(self, leaves: np.ndarray) -> None:
        sizes = leaves[:, STOP] - leaves[:, START]
        before = self.miss
        self.leaf_size = np.average(sizes, weights=sizes)
        depth = np.average(leaves[:, DEPTH], weights=sizes)
        self.tree_cost = self.costs.tree(self.leaf_size, depth, self.steps.count)
        if self.agreement:
            self.agreement.note_tree(leaves)
        self.measure()
        self.gains.append(math.log(before / self.miss))

    def tree_rate(self) -> float:
        """The progress that a tree makes for each unit of work, judged by the later trees.

        The floor keeps a few unlucky ones from looking like a dead end.
        """
        gain = max(np.mean(self.gains[len(self.gains) // 2 :]), np.mean(self.gains) / 4, LEAST_GAIN)
        return float(gain) / self.tree_cost

    def ways_to_explore(self) -> list[Exploring]:
        length = self.steps.length
        query_ids = self.truth.query_ids

        def preview(share: float) -> Exploring:
            reach = reaches(length, share * min(length, WIDEST))
            lists, computed = self.steps.preview_exploring(query_ids, reach)
            cost = (
                computed / len(query_ids) * self.costs.candidate
                + 4 * reach.sum()
                + self.costs.lists
            )
            return Exploring(reach, self._miss(lists), cost)

        return list(self.steps.workers.map(preview, WIDTHS))

    def best_way(self, ways: list[Exploring]) -> Exploring:
        """The way to explore that gains most, compared with spending its work on trees."""
        return min(ways, key=lambda way: math.log(way.miss) + self.tree_rate() * way.cost)

    def work_to(
        self,
        target: float,
        add_tree: Callable[[], None],
        explore: Callable[[np.ndarray], None] | None,
    ) -> bool:
        """Add trees, and explore once if that ends the job. False if exact search is cheaper."""
        allowed = 1 - target
        while self.miss > allowed or len(self.gains) < FEWEST_TREES:
            add_tree()
            # Far from the target, a look at every power of two is enough.
            is_due = self.miss < MOST_EXPLORING_GAIN * allowed or len(self.gains).bit_count() == 1
            if self.miss <= allowed or len(self.gains) < FEWEST_TREES or not is_due:
                continue
            ways = [
                Exploring(np.empty(0), self.miss, 0.0),
                *(self.ways_to_explore() if explore else []),
            ]
            best = self.best_way(ways)
            trees_needed = math.ceil(
                max(math.log(best.miss / allowed), 0) / self.tree_rate() / self.tree_cost
            )
            remaining = best.cost + trees_needed * self.tree_cost
            enough = [way for way in ways if way.miss <= allowed and way.cost <= remaining]
            if explore and enough:
                explore(enough[0].reach)
            elif max(remaining, len(self.gains) * self.tree_cost) > self.costs.exact():
                return False
        return True
