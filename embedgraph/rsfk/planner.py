"""What the planners of trees and of cells share: watching a sample's recall, and exploring."""

import math
from abc import ABC, abstractmethod
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from embedgraph.rsfk.backend import Backend, ListSteps
from embedgraph.rsfk.recall import miss_bound
from embedgraph.rsfk.results import Progress
from embedgraph.rsfk.settings import SearchSettings
from embedgraph.rsfk.truth import Truth

WIDTHS = 0.25, 0.4, 0.6, 1.0  # Of exploring, as shares of a list's length.
WIDEST = 48
DOUBTFUL_SHARE = 1 / 8  # Of the rows: those that can get work of their own at little cost.
# Once the other rows miss this many times less than is allowed, the doubtful ones hold the misses.
SURER_ROWS_MARGIN = 2


def reaches(length: int, width: float) -> np.ndarray:
    """How far to read the list of a point's i-th neighbour: a near one's is likelier to pay."""
    counts = np.minimum(width * width / (np.arange(length) + width / 4), length).astype(np.int64)
    return counts[counts > 0]


class Exploring(NamedTuple):
    """What one round of exploring would give the sample, and what it would cost."""

    reach: np.ndarray
    lists: np.ndarray
    miss: float
    cost: float


class Planner(ABC):
    """Chooses work by the recall of a sample. Costs are for each row, in the unit of `Costs`."""

    left_after_focus = 1.0  # The usual share of the misses that work on the weakest rows leaves.

    def __init__(
        self,
        searcher: Backend,
        steps: ListSteps,
        truth: Truth,
        settings: SearchSettings,
        report: Progress,
    ) -> None:
        """`report` is told the share of this planner's work that is done in all, and the recall."""
        self.searcher = searcher
        self.steps = steps
        self.truth = truth
        self.settings = settings
        self.report = report
        self.costs = searcher.costs(steps.length)
        # Work for some rows alone, where no pair serves both of its points.
        self.one_way_costs = replace(self.costs, has_queries=True, share=1.0)
        self.others = truth.squares.shape[1]
        self.may_explore = not self.costs.has_queries and settings.nn_exploring_factor is None
        self.miss = 1.0
        self.spent = 0.0
        self.rounds = 0  # Of exploring.

    @abstractmethod
    def work_to(self, target: float) -> bool:
        """Fill the lists until the sample shows this recall. False if exact search is cheaper."""

    @abstractmethod
    def doubts(self) -> np.ndarray:
        """For each row, a uint16 that is greater where its own evidence of recall is weaker."""

    @abstractmethod
    def doubts_of(self, rows: np.ndarray, lists: np.ndarray) -> np.ndarray | None:
        """Like `doubts`, if some rows had these lists. None if there is no evidence."""

    @abstractmethod
    def help_all(self) -> None:
        """Give every row another step of work."""

    @abstractmethod
    def cost_of_helping(self, row_count: int, times_helped: int) -> float:
        """What `help_rows` would cost each row. It is infinite if exact search would do as well."""

    @abstractmethod
    def help_rows(self, rows: np.ndarray, times_helped: int) -> None:
        """Give some rows another step of work, after so many earlier ones."""

    @abstractmethod
    def best_way(self, ways: list[Exploring]) -> Exploring:
        """The way to explore that gains most for its work."""

    @abstractmethod
    def fill_short_lists(self) -> None:
        """Make sure that every list has enough entries."""

    @abstractmethod
    def summary(self) -> str:
        """The work done, for the log."""

    def sample_lists(self) -> np.ndarray:
        return self.steps.lists_of(self.truth.query_ids)

    def recalls(self) -> np.ndarray:
        """The recall so far of each row of the sample."""
        return self.truth.recalls(self.searcher, self.sample_lists())

    def miss_of(self, lists: np.ndarray) -> float:
        """The share of neighbours that these lists of the sample miss, as an upper bound."""
        doubts = self.doubts_of(self.truth.query_ids, lists)
        return self.bound_on_miss(self.truth.recalls(self.searcher, lists), doubts)

    def bound_on_miss(self, recalls: np.ndarray, doubts: np.ndarray | None) -> float:
        """The same bound, from the recall of each row of the sample and any doubts about them.

        Steering by a bound, and not by the mean, keeps luck with the sample from ending the search.
        The most doubtful rows count less, since they can get work of their own.
        """
        bound = miss_bound(recalls, self.others)
        if doubts is None:
            return bound
        order = np.argsort(doubts, kind="stable")
        surer = recalls[order[: math.ceil((1 - DOUBTFUL_SHARE) * len(order))]]
        return min(
            self.left_after_focus * bound, SURER_ROWS_MARGIN * miss_bound(surer, self.others)
        )

    def measure(self) -> None:
        self.miss = self.miss_of(self.sample_lists())

    def ways_to_explore(self) -> list[Exploring]:
        length = self.steps.length
        query_ids = self.truth.query_ids

        def preview(share: float) -> Exploring:
            reach = reaches(length, share * min(length, WIDEST))
            lists, computed = self.steps.preview_exploring(query_ids, reach)
            candidates = computed / len(query_ids)
            cost = candidates * self.costs.candidate + 4 * reach.sum() + self.costs.lists
            return Exploring(reach, lists, self.miss_of(lists), cost)

        return list(self.steps.workers.map(preview, WIDTHS))

    def explore(self, way: Exploring) -> None:
        self.steps.explore(way.reach)
        self.rounds += 1
        self.measure()

    def explore_as_asked(self) -> None:
        """Do the rounds that the settings ask for. Queries are never explored."""
        for _ in range(0 if self.costs.has_queries else self.settings.nn_exploring_factor or 0):
            self.explore(self.best_way(self.ways_to_explore()))
