"""Further work for just the rows whose own evidence is weak.

Misses gather in a few rows: outliers, sparse regions and rare groups. Those can afford many times
the work of the rest, and a few of them are soon compared with every point.
"""

import bisect
import math
from collections.abc import Callable

import numpy as np

from embedgraph.rsfk.audit import ROWS_PER_BAND, Audit, most_missed
from embedgraph.rsfk.backend import ListSteps
from embedgraph.rsfk.lists import CHUNK, int_distances_of
from embedgraph.rsfk.planner import Planner
from embedgraph.rsfk.recall import miss_bound

MISSES_COVERED = 0.5  # Of the steering sample's, by the rows that get more work.
WIDEST_FOCUS = 1 / 3  # For a larger share of the rows, work for all of them costs no more.
# Rows get exact search once helping them has cost this share of it. So neither is a costly choice.
HELP_BEFORE_EXACT = 0.5
# A row is isolated if its farthest neighbour is this many times as far as is usual.
ISOLATION = 16
ISOLATED_WORK = 0.5  # The most that exact search of such rows may add to the work.


def radius_doubts(steps: ListSteps, others: int) -> np.ndarray:
    """For each row, a uint16 that is greater where its farthest neighbour is farther.

    Planes and centres are chosen for the bulk of the points, and tear a sparse group apart. Its
    rows then lack most of their neighbours, whatever other evidence says.
    """
    int_distances = int_distances_of(steps.entries_at(others - 1))
    bits = (
        int_distances.astype(np.float32).view(np.int32)
        if steps.has_linear_distances
        else int_distances
    )
    return (bits >> 15).astype(np.uint16)


def isolated_rows(planner: Planner) -> np.ndarray:
    """The rows that lie far from all the rest, or as many of the farthest as are cheap to search.

    A search serves such rows badly, and their groups are often too small for an audit to meet.
    """
    steps = planner.steps
    affordable = ISOLATED_WORK * planner.spent * steps.count / planner.one_way_costs.exact()
    ranked = np.argsort(~radius_doubts(steps, planner.others), kind="stable")
    rows = ranked[: math.ceil(affordable)].astype(np.uint32)
    usual = np.median(planner.truth.squares[:, -1])

    def is_usual(place: int) -> bool:
        row = rows[place : place + 1]
        _, squares = planner.searcher.rank(row, steps.lists_of(row))
        return squares[0, planner.others - 1] / ISOLATION**2 <= usual

    return np.sort(rows[: bisect.bisect(range(len(rows)), False, key=is_usual)])


class Focus:
    """Gives more work to the rows that one kind of evidence doubts most, while they prove weak."""

    def __init__(self, planner: Planner, doubts: np.ndarray, key: np.uint64) -> None:
        self.planner = planner
        self.steps = planner.steps
        self.costs = planner.one_way_costs
        self.ranked = np.argsort(~doubts, kind="stable").astype(np.uint32)
        ranks = np.empty(len(doubts), np.uint32)
        ranks[self.ranked] = np.arange(len(doubts))
        self.steering_ranks = ranks[planner.truth.query_ids]
        self.audit = Audit(self.ranked[: np.count_nonzero(doubts)], ROWS_PER_BAND, key)
        self.exact_count = 0  # This many of the first ranked rows have met every point.
        self.rows_helped = 0

    def work_to(self, target: float) -> bool:
        """Work until no band is weak and the target is met. False if exact search is cheaper."""
        planner = self.planner
        count = self.steps.count
        misses = self._audit_misses() if most_missed(target) < 1 else None
        spent_on_each = spent_on_all = 0.0
        times_helped = 0
        while True:
            weak = self.audit.weak_count(misses(), most_missed(target)) if misses else 0
            recalls = planner.recalls()
            if miss_bound(recalls, planner.others) > 1 - target:
                weak = max(weak, self._rows_with_most_misses(recalls))
            if weak <= self.exact_count:
                return True
            if spent_on_all > planner.costs.exact():
                return False
            if weak - self.exact_count > WIDEST_FOCUS * count:
                spent_on_all -= planner.spent
                planner.help_all()
                spent_on_all += planner.spent
                continue
            rows = np.sort(self.ranked[self.exact_count : weak])
            self.rows_helped = max(self.rows_helped, weak)
            cost = planner.cost_of_helping(len(rows), times_helped)
            if spent_on_each + cost > HELP_BEFORE_EXACT * self.costs.exact():
                self.steps.compare_all(rows=rows)
                self.exact_count = weak
                cost = self.costs.exact()
            else:
                planner.help_rows(rows, times_helped)
                times_helped += 1
                spent_on_each += cost
            spent_on_all += cost * len(rows) / count

    def _audit_misses(self) -> Callable[[], np.ndarray] | None:
        """A function that gives the share of each audited row's neighbours not yet found.

        Neighbours here are by the form being searched, because no search of it does better.
        """
        searcher = self.planner.searcher
        others = self.planner.others
        sample = self.audit.sample
        if not len(sample):
            return None
        best = int_distances_of(searcher.scan(sample, self.steps.length + CHUNK, searcher.spaces))
        last = others - self.planner.costs.has_queries  # A scan lists the point itself too.
        # Halfway to the next distance, so that rounding does not make the last neighbour a miss.
        limits = (best[:, [last]] + best[:, [last + 1]]) // 2
        return lambda: (int_distances_of(self.steps.lists_of(sample)[:, :others]) > limits).mean(
            axis=1
        )

    def _rows_with_most_misses(self, recalls: np.ndarray) -> int:
        """How many of the ranked rows hold most of the misses that more work could mend."""
        order = np.argsort(self.steering_ranks)
        ranks = self.steering_ranks[order]
        missed = np.cumsum((1 - recalls[order]) * (ranks >= self.exact_count))
        if not missed[-1]:
            return self.steps.count
        # Up to the next sampled row, so that the sample's own rows are not favoured.
        after = np.searchsorted(missed, MISSES_COVERED * missed[-1]) + 1
        return int(ranks[after]) if after < len(ranks) else self.steps.count
