"""Further work for just the rows whose own evidence is weak.

Misses gather in a few rows: outliers, sparse regions and rare groups. A tree that only those rows
ask in is cheap, so its leaves can be large; and a few rows are soon compared with every point.
"""

import bisect
import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from embedgraph.rsfk.audit import ROWS_PER_BAND, Audit, most_missed
from embedgraph.rsfk.backend import ListSteps
from embedgraph.rsfk.costs import Costs
from embedgraph.rsfk.lists import CHUNK, int_distances_of
from embedgraph.rsfk.planner import Planner
from embedgraph.rsfk.recall import miss_bound

MISSES_COVERED = 0.5  # Of the steering sample's, by the rows that get more work.
WIDEST_FOCUS = 1 / 3  # For a larger share of the rows, a tree for all of them costs no more.
FEWEST_LEAVES = 8  # A tree with fewer is no better than exact search.
# Rows get exact search once their trees have cost this share of it. So neither is a costly choice.
TREES_BEFORE_EXACT = 0.5
# A row is isolated if its farthest neighbour is this many times as far as is usual.
ISOLATION = 16
ISOLATED_WORK = 0.25  # The most that exact search of such rows may add to the trees' work.

AddTree = Callable[[np.ndarray | None, int], None]  # For these rows or all, with this leaf size.


def radius_doubts(steps: ListSteps, others: int) -> np.ndarray:
    """For each row, a uint16 that is greater where its farthest neighbour is farther.

    The planes of a tree are chosen for the bulk of the points, and tear a sparse group apart in the
    same way each time. Its rows then lack most of their neighbours, whatever the trees agree on.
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

    Trees serve such rows badly, and their groups are often too small for an audit to meet.
    """
    steps = planner.steps
    spent = len(planner.gains) * planner.tree_cost * steps.count
    affordable = ISOLATED_WORK * spent / _costs_of_queries(planner).exact()
    ranked = np.argsort(~radius_doubts(steps, planner.others), kind="stable")
    rows = ranked[: math.ceil(affordable)].astype(np.uint32)
    usual = np.median(planner.truth.squares[:, -1])

    def is_usual(place: int) -> bool:
        row = rows[place : place + 1]
        _, squares = planner.searcher.rank(row, steps.lists_of(row))
        return squares[0, planner.others - 1] / ISOLATION**2 <= usual

    return np.sort(rows[: bisect.bisect(range(len(rows)), False, key=is_usual)])


def _costs_of_queries(planner: Planner) -> Costs:
    """The costs of work for some rows alone, where no pair serves both of its points."""
    return replace(planner.costs, has_queries=True, share=1.0)


class Focus:
    """Gives more work to the rows that one kind of evidence doubts most, while they prove weak."""

    def __init__(self, planner: Planner, doubts: np.ndarray, key: np.uint64) -> None:
        self.planner = planner
        self.steps = planner.steps
        self.costs = _costs_of_queries(planner)
        self.ranked = np.argsort(~doubts, kind="stable").astype(np.uint32)
        ranks = np.empty(len(doubts), np.uint32)
        ranks[self.ranked] = np.arange(len(doubts))
        self.steering_ranks = ranks[planner.truth.query_ids]
        self.audit = Audit(self.ranked[: np.count_nonzero(doubts)], ROWS_PER_BAND, key)
        self.exact_count = 0  # This many of the first ranked rows have met every point.
        self.rows_helped = 0

    def work_to(self, target: float, add_tree: AddTree) -> bool:
        """Work until no band is weak and the target is met. False if exact search is cheaper."""
        planner = self.planner
        count = self.steps.count
        misses = self._audit_misses() if most_missed(target) < 1 else None
        spent_on_each = spent_on_all = 0.0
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
                add_tree(None, 0)
                spent_on_all += planner.tree_cost
                continue
            rows = np.sort(self.ranked[self.exact_count : weak])
            self.rows_helped = max(self.rows_helped, weak)
            leaf_size, cost = self._tree_for(len(rows))
            if (
                spent_on_each + cost > TREES_BEFORE_EXACT * self.costs.exact()
                or FEWEST_LEAVES * leaf_size > self.costs.base_count
            ):
                self.steps.compare_all(rows=rows)
                self.exact_count = weak
                cost = self.costs.exact()
            else:
                add_tree(rows, leaf_size)
                spent_on_each += cost
            spent_on_all += cost * len(rows) / count

    def _audit_misses(self) -> Callable[[], np.ndarray] | None:
        """A function that gives the share of each audited row's neighbours not yet found.

        Neighbours here are by the form being searched, because trees can do no better than that.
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

    def _tree_for(self, row_count: int) -> tuple[int, float]:
        """The leaf size at which joining costs as much as splitting, and the cost for each row."""
        costs = self.costs
        leaf_size = self.planner.leaf_size
        for _ in range(2):  # The depth depends on the leaf size, but only a little.
            depth = max(math.log2(costs.base_count / leaf_size), 1)
            leaf_size = max(costs.tree(0, depth, row_count) / costs.pair, self.planner.leaf_size)
        return int(leaf_size), costs.tree(leaf_size, depth, row_count)
