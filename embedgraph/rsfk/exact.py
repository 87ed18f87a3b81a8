"""True neighbours: found on the codes, proved by their error bound, and searched again if not."""

import copy
import math
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from embedgraph.compute.memory import round_up
from embedgraph.compute.random import stream_key
from embedgraph.compute.threads import Workers
from embedgraph.rsfk.codes import encode, recode
from embedgraph.rsfk.finish import rank_exactly
from embedgraph.rsfk.geometry import make_geometry
from embedgraph.rsfk.lists import CHUNK, EMPTY, levels_of
from embedgraph.rsfk.sketch import sketch
from embedgraph.rsfk.space import Space, float_space
from embedgraph.rsfk.steps import Steps, leaves_of, make_tree

SPARE_PLACES = 4  # The gap that they open behind the K-th is what makes the proof succeed.
NO_RENUMBERING = np.empty(0, np.uint32)
ARRANGED_LEAVES = 32, 128
WIDEST_ARRANGED_ROW = 1024  # Bytes. Wider rows are fetched as quickly from anywhere.
TIE = 1 + 1e-6


class Searcher:
    """The points in the form that is being searched: codes at first, if the metric allows."""

    def __init__(
        self, points: np.ndarray, queries: np.ndarray | None, metric: str, workers: Workers
    ) -> None:
        self.workers, self.geometry = workers, make_geometry(points, queries, metric, workers)
        self.coding = None if self.geometry.factors else encode(self.geometry.sets, workers)
        self.given_ids = NO_RENUMBERING

    def sketched(self, seed: int) -> Self | None:
        """The same points in the form of their sketch, if they have a fair one."""
        if not self.coding or (sets := sketch(self.geometry.sets, seed, self.workers)) is None:
            return None
        other = copy.copy(self)
        other.coding = encode(sets, self.workers)._replace(error=math.inf)  # It proves nothing.
        return other

    @cached_property
    def floats(self) -> list[Space]:
        sets = self.geometry.sets
        factors = self.geometry.factors or [np.ones(len(points), points.dtype) for points in sets]
        return list(map(float_space, sets, factors))

    @property
    def spaces(self) -> list[Space]:
        """The base, and last the points that ask."""
        return self.coding.spaces if self.coding else self.floats

    @property
    def error(self) -> float:
        return self.coding.error if self.coding else 0.0

    @property
    def exact_scale(self) -> float:
        return self.coding.scale if self.coding and not self.error else 0.0

    def arrange(self, seed: int) -> np.ndarray:
        """Renumber the codes, once, so that near points are near in memory. Returns the new ids."""
        space, ids = self.spaces[0], np.arange(len(self.spaces[-1].rows), dtype=np.uint32)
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

    def rank(self, askers: np.ndarray, lists: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """`rank_exactly`, for lists on the present form. It returns the given ids."""
        return rank_exactly(
            self.geometry, self.in_given_order(askers), lists, self.given_ids, self.exact_scale
        )

    def provable_length(self, others: int) -> int:
        """The length of a list from which the nearest `others` can usually be proved."""
        return round_up(others + (SPARE_PLACES + others // 32 if self.error else 0), CHUNK)

    def scan(self, askers: np.ndarray, length: int, spaces: list[Space]) -> np.ndarray:
        """The lists that all base points give some askers. An asker may be in its own."""
        steps = Steps(spaces[0], spaces[-1].take(askers), length, self.workers)
        steps.compare_all()
        return steps.lists

    def doubtful(self, lists: np.ndarray, farthest_squares: np.ndarray) -> np.ndarray:
        """Which complete lists could, for all the codes show, lack a point nearer than that."""
        if not (self.coding and self.error):
            return np.zeros(len(lists), bool)
        nearest_left_out = np.sqrt(levels_of(lists[:, -1])) / self.coding.scale - 2 * self.error
        return (np.sqrt(farthest_squares) > np.maximum(nearest_left_out, 0)) & (
            lists[:, -1] != EMPTY
        )

    def true_neighbors(
        self, askers: np.ndarray, others: int, lists: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Ids and scaled squares. `lists`, if given, are those of `scan` on the present form."""
        if lists is None:
            lists = self.scan(askers, self.provable_length(others + 1), self.spaces)
        ids, squares = self.rank(askers, lists)
        ids, squares = ids[:, :others], squares[:, :others]
        if (again := self.doubtful(lists, squares[:, -1])).any():
            ids[again], squares[again] = self.without_codes(askers[again], others)
        return ids, squares

    def without_codes(self, askers: np.ndarray, others: int) -> tuple[np.ndarray, np.ndarray]:
        askers = self.in_given_order(askers)
        lists = self.scan(askers, round_up(others + 1, CHUNK), self.floats)
        ids, squares = rank_exactly(self.geometry, askers, lists, NO_RENUMBERING, 0.0)
        return ids[:, :others], squares[:, :others]


class Truth(NamedTuple):
    """How far away the true neighbours of some points are."""

    askers: np.ndarray
    squares: np.ndarray  # Ascending in each row.

    @classmethod
    def of(
        cls, searcher: Searcher, askers: np.ndarray, others: int, lists: np.ndarray | None = None
    ) -> Self:
        return cls(askers, searcher.true_neighbors(askers, others, lists)[1])

    def part(self, rows: slice) -> "Truth":
        return Truth(self.askers[rows], self.squares[rows])

    def recalls(self, searcher: Searcher, lists: np.ndarray) -> np.ndarray:
        """The share of each list that is right. Ties with the K-th can stand in for one another."""
        farthest, others = self.squares[:, -1:], self.squares.shape[1]
        found = searcher.rank(self.askers, lists)[1][:, :others]
        nearer_missed = (self.squares * TIE < farthest).sum(axis=1) - (found * TIE < farthest).sum(
            axis=1
        )
        return 1 - np.maximum((found > farthest * TIE).sum(axis=1), nearer_missed) / others
