"""Choosing among more trees, exploring and exact search, by recall for each unit of work.

Progress is the fall in log(share of neighbours missed), which each tree cuts by about the same.
"""

import math
from typing import Any

import numpy as np

from embedgraph.compute.random import stream_key
from embedgraph.rsfk.agreement import FEWEST_TREES, Agreement
from embedgraph.rsfk.leaves import DEPTH, START, STOP
from embedgraph.rsfk.lists import EMPTY
from embedgraph.rsfk.planner import Exploring, Planner
from embedgraph.rsfk.results import TreeShape
from embedgraph.rsfk.samples import TREE
from embedgraph.rsfk.settings import SearchSettings

MOST_EXPLORING_GAIN = 12
LEAST_GAIN = 1e-9
FEWEST_LEAVES = 8  # A tree with fewer is no better than exact search.
USUAL_FILL = 0.7  # Leaves hold on average about this share of the most that they may.


class TreePlanner(Planner):
    left_after_focus = 0.85

    def __init__(self, *arguments: Any, leaf_sizes: tuple[int, int]) -> None:
        super().__init__(*arguments)
        self.leaf_sizes = leaf_sizes
        self.agreement = None
        if not self.settings.n_trees:
            costs = self.costs
            self.agreement = Agreement(self.steps, costs.base_count, costs.has_queries, self.others)
        self.trees: list[TreeShape] = []
        self.gains: list[float] = []
        self.tree_cost = self.leaf_size = 1.0

    def work_to(self, target: float) -> bool:
        """Add trees, and explore once if that ends the job. A number of trees may be fixed."""
        allowed = 1 - target
        if self.settings.n_trees:
            for _ in range(self.settings.n_trees):
                self.help_all()
            if self.may_explore and self.miss > allowed:
                self.explore(self.best_way(self.ways_to_explore()))
            return True
        while self.miss > allowed or len(self.gains) < FEWEST_TREES:
            self.help_all()
            # Far from the target, a look at every power of two is enough.
            is_due = self.miss < MOST_EXPLORING_GAIN * allowed or len(self.gains).bit_count() == 1
            if self.miss <= allowed or len(self.gains) < FEWEST_TREES or not is_due:
                continue
            ways = self.ways_to_explore() if self.may_explore else []
            best = self.best_way([Exploring(np.empty(0), np.empty(0), self.miss, 0.0), *ways])
            gain_needed = max(math.log(best.miss / allowed), 0)
            trees_needed = math.ceil(gain_needed / self._tree_rate() / self.tree_cost)
            remaining = best.cost + trees_needed * self.tree_cost
            if enough := [way for way in ways if way.miss <= allowed and way.cost <= remaining]:
                self.explore(enough[0])
            elif max(remaining, self.spent) > self.costs.exact():
                return False
        return True

    def _tree_rate(self) -> float:
        """The progress that a tree makes for each unit of work, judged by the later trees.

        The floor keeps a few unlucky ones from looking like a dead end.
        """
        gain = max(np.mean(self.gains[len(self.gains) // 2 :]), np.mean(self.gains) / 4, LEAST_GAIN)
        return float(gain) / self.tree_cost

    def best_way(self, ways: list[Exploring]) -> Exploring:
        return min(ways, key=lambda way: math.log(way.miss) + self._tree_rate() * way.cost)

    def doubts(self) -> np.ndarray:
        assert self.agreement is not None
        return self.agreement.doubts()

    def doubts_of(self, rows: np.ndarray, lists: np.ndarray) -> np.ndarray | None:
        return self.agreement.doubts_of(rows, lists) if self.agreement else None

    def _add_tree(self, sizes: tuple[int, int], rows: np.ndarray | None = None) -> np.ndarray:
        key = stream_key(self.settings.seed, TREE, len(self.trees))
        leaves = self.steps.add_random_tree(key, sizes, self.settings.max_tree_depth, rows)
        found = leaves[:, STOP] - leaves[:, START]
        depth = int(leaves[:, DEPTH].max())
        self.trees.append(TreeShape(depth, int(found.max()), int(found.min()), len(found)))
        return leaves

    def help_all(self) -> None:
        leaves = self._add_tree(self.leaf_sizes)
        sizes = leaves[:, STOP] - leaves[:, START]
        before = self.miss
        self.leaf_size = np.average(sizes, weights=sizes)
        depth = np.average(leaves[:, DEPTH], weights=sizes)
        self.tree_cost = self.costs.tree(self.leaf_size, depth, self.steps.count)
        self.spent += self.tree_cost
        if self.agreement:
            self.agreement.note_tree(leaves)
        self.measure()
        self.gains.append(math.log(before / self.miss))
        if self.settings.n_trees:
            share = len(self.trees) / self.settings.n_trees
        else:
            share = math.log(self.miss) / math.log(1 - self.settings.target)
        self.report(min(share, 1), 1 - self.miss)

    def _tree_for(self, row_count: int) -> tuple[int, float]:
        """The leaf size at which joining costs as much as splitting, and the cost for each row."""
        costs = self.one_way_costs
        leaf_size = self.leaf_size
        for _ in range(2):  # The depth depends on the leaf size, but only a little.
            depth = max(math.log2(costs.base_count / leaf_size), 1)
            leaf_size = max(costs.tree(0, depth, row_count) / costs.pair, self.leaf_size)
        return int(leaf_size), costs.tree(leaf_size, depth, row_count)

    def cost_of_helping(self, row_count: int, times_helped: int) -> float:
        leaf_size, cost = self._tree_for(row_count)
        return math.inf if FEWEST_LEAVES * leaf_size > self.costs.base_count else cost

    def help_rows(self, rows: np.ndarray, times_helped: int) -> None:
        """A tree that only these rows ask in is cheap, so its leaves can be large."""
        leaf_size, _ = self._tree_for(len(rows))
        self._add_tree(self.settings.leaf_sizes(int(leaf_size / USUAL_FILL)), rows)

    def fill_short_lists(self) -> None:
        """Small leaves can leave a list short. One tree whose leaves are all large fills them."""
        if (self.steps.entries_at(self.others - 1) == EMPTY).any():
            sizes = self.others + 1, 3 * (self.others + 1)
            key = stream_key(self.settings.seed, TREE)
            self.steps.add_random_tree(key, sizes, SearchSettings.max_tree_depth)

    def summary(self) -> str:
        return f"{len(self.trees)} trees and {self.rounds} rounds of exploring"
