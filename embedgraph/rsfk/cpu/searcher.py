"""The CPU's back end: the points as they are, as 16-bit codes, or as a sketch."""

import copy
from functools import cached_property
from typing import Self

import numpy as np

from embedgraph.compute.random import stream_key
from embedgraph.compute.threads import Workers
from embedgraph.rsfk.backend import Backend, Results
from embedgraph.rsfk.costs import Costs
from embedgraph.rsfk.cpu.codes import Coding, encode, recode
from embedgraph.rsfk.cpu.finish import rank_exactly
from embedgraph.rsfk.cpu.sketch import sketch
from embedgraph.rsfk.cpu.space import Space, float_space
from embedgraph.rsfk.cpu.steps import Steps, leaves_of, make_tree
from embedgraph.rsfk.metric import make_geometry

ENTRIES_PER_SLICE = 2**17
NO_RENUMBERING = np.empty(0, np.uint32)
ARRANGED_LEAVES = 32, 128
WIDEST_ARRANGED_ROW = 1024  # Bytes. Wider rows are fetched as quickly from anywhere.


class Searcher(Backend):
    coding: Coding | None

    def __init__(
        self, points: np.ndarray, queries: np.ndarray | None, metric: str, workers: Workers
    ) -> None:
        self.workers = workers
        self.geometry = make_geometry(points, queries, metric, workers)
        self.coding = encode(self.geometry, workers) if self.geometry.can_be_coded else None
        self.given_ids = NO_RENUMBERING
        self.unsketched: Searcher | None = None

    def sketched(self, seed: int) -> Self | None:
        """The same points in the form of their sketch, if that keeps enough of their variance."""
        if not self.coding or (short := sketch(self.coding, seed, self.workers)) is None:
            return None
        other = copy.copy(self)
        other.coding, other.unsketched = short, self
        return other

    def in_finer_form(self, query_ids: np.ndarray, others: int) -> tuple[np.ndarray, np.ndarray]:
        if self.unsketched:
            return self.unsketched.true_neighbors(self.in_given_order(query_ids), others)
        return super().in_finer_form(query_ids, others)

    @cached_property
    def floats(self) -> list[Space]:
        return [float_space(self.geometry, which) for which in range(len(self.geometry.sets))]

    @property
    def exact_scale(self) -> float:
        return self.coding.scale if self.coding and not self.error else 0.0

    def arrange(self, seed: int) -> np.ndarray:
        """Renumber the codes, once, so that near points are near in memory. Returns the new ids."""
        space = self.spaces[0]
        ids = np.arange(len(self.spaces[-1].rows), dtype=np.uint32)
        pays = len(self.spaces) == 1 and space.rows[0].nbytes <= WIDEST_ARRANGED_ROW
        if self.coding and pays and len(ids) > 2048 and not len(self.given_ids):
            tree = make_tree(space, space, stream_key(seed), ARRANGED_LEAVES, len(ids))
            leaves_of(space, space, tree, self.workers)
            self.given_ids = tree.order
            recode(self.coding, 0, tree.order, self.workers)
        ids[self.given_ids] = np.arange(len(self.given_ids))
        return ids

    def in_given_order(self, ids: np.ndarray) -> np.ndarray:
        return self.given_ids[ids] if len(self.given_ids) else ids

    def rank(self, query_ids: np.ndarray, lists: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return rank_exactly(
            self.geometry, self.in_given_order(query_ids), lists, self.given_ids, self.exact_scale
        )

    def rank_on_floats(
        self, query_ids: np.ndarray, lists: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        return rank_exactly(self.geometry, query_ids, lists, NO_RENUMBERING, 0.0)

    def costs(self, length: int) -> Costs:
        """What each kind of work costs, in rough processor cycles."""
        base = self.spaces[0]
        has_queries = len(self.spaces) > 1
        words = base.words * (1 if base.coded else base.factors.itemsize / 3)
        return Costs(
            base_count=len(base.rows),
            has_queries=has_queries,
            pair=words / 11 + 1,
            level=words + 50,
            candidate=0.6 * words + 40,
            lists=2 * words + 25 * length,
            share=1.0 if has_queries else 0.5,
        )

    def steps(self, base: Space, query_set: Space, length: int) -> Steps:
        return Steps(base, query_set, length, self.workers)

    def one_tree(
        self, key: np.uint64, sizes: tuple[int, int], max_depth: int
    ) -> tuple[np.ndarray, np.ndarray]:
        (space,) = self.spaces if self.exact_scale else self.floats
        tree = make_tree(space, space, key, sizes, max_depth)
        return leaves_of(space, space, tree, self.workers), tree.order

    def write(self, steps: Steps, results: Results) -> np.ndarray:
        farthest = np.empty(steps.count)

        def write_slice(part: slice) -> None:
            query_ids = steps.order[part]
            ids, squares = self.rank(query_ids, steps.lists[query_ids])
            self.keep(query_ids, ids, squares, results)
            farthest[query_ids] = squares[:, results.others - 1]

        parts = self.workers.slices(steps.count, ENTRIES_PER_SLICE // steps.length)
        self.workers.run(write_slice, parts)
        return farthest
