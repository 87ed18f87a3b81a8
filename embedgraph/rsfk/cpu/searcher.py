"""The CPU's back end: the points as they are, as codes, or as a sketch."""

import copy
from collections.abc import Callable
from functools import cached_property
from typing import Self

import numpy as np

from embedgraph.compute import simd
from embedgraph.compute.random import stream_key
from embedgraph.compute.threads import Workers
from embedgraph.rsfk.backend import Backend, Results
from embedgraph.rsfk.costs import Costs
from embedgraph.rsfk.cpu.boxes import BoxSearch, make_boxes, split_into_cells
from embedgraph.rsfk.cpu.cells import Cells, Prober
from embedgraph.rsfk.cpu.codes import Coding, encode, recode
from embedgraph.rsfk.cpu.finish import rank_exactly
from embedgraph.rsfk.cpu.sketch import sketch
from embedgraph.rsfk.cpu.space import Space, float_space
from embedgraph.rsfk.cpu.steps import Steps, leaves_of, make_tree
from embedgraph.rsfk.metric import make_geometry
from embedgraph.rsfk.samples import CELLS

ENTRIES_PER_SLICE = 2**17
NO_RENUMBERING = np.empty(0, np.uint32)
FEWEST_WORDS_FOR_BYTES = 24  # In shorter rows the products are not most of the work.
MOST_BOXED_DIMENSIONS = 16
BOXED_PAIR_COST = 3.6  # Small cells fill their tiles less well than large ones.
ARRANGED_LEAVES = 32, 128
WIDEST_ARRANGED_ROW = 1024  # Bytes. Wider rows are fetched as quickly from anywhere.


def _work_of_a_row(space: Space) -> float:
    """In words of codes."""
    return space.words * (1 if space.packing else space.factors.itemsize / 3)


def _pair_cost(space: Space) -> float:
    return _work_of_a_row(space) / 11 + 1


class Searcher(Backend):
    cells: Cells

    def __init__(
        self, points: np.ndarray, queries: np.ndarray | None, metric: str, workers: Workers
    ) -> None:
        self.workers = workers
        self.geometry = make_geometry(points, queries, metric, workers)
        self.given_ids = NO_RENUMBERING

    @cached_property
    def coding(self) -> Coding | None:  # type: ignore[override]
        return encode(self.geometry, self.workers) if self.geometry.can_be_coded else None

    def release_codes(self) -> None:
        del self.coding

    def sketched(self, seed: int) -> Self | None:
        """The same points in the form of their sketch, if that keeps enough of their variance."""
        if not self.coding or (short := sketch(self.coding, seed, self.workers)) is None:
            return None
        return self._coarser(short)

    def in_bytes(self) -> Self | None:
        coding = self.coding
        if (
            not coding
            or simd.FASTEST_BYTES is None
            or coding.spaces[0].words < FEWEST_WORDS_FOR_BYTES
        ):
            return None
        short = encode(coding.geometry, self.workers, simd.FASTEST_BYTES)
        error = short.error * coding.unit + (coding.error if self.is_coarse else 0)
        return self._coarser(short._replace(error=error, unit=coding.unit))

    def _coarser(self, coding: Coding) -> Self:
        other = copy.copy(self)
        other.coding = coding
        other.unsketched = self.unsketched or self
        return other

    @property
    def width(self) -> int:
        return (self.coding or self).geometry.sets[0].shape[1]

    @property
    def has_cells(self) -> bool:
        return self.coding is not None

    def group(self, length: int, seed: int) -> None:
        """Make the cells for lists of this length, and note their `grouping`."""
        self.cells = Cells(
            self.spaces[0], length, stream_key(seed, CELLS), self.workers, self.grouping
        )
        self.grouping = self.cells.grouping

    def arrange_in_cells(self, length: int, seed: int) -> np.ndarray:
        self.group(length, seed)
        if len(self.spaces) == 1:
            self._renumber(self.cells.order)
            self.cells.renumber()
        return self._new_ids()

    def cell_steps(self, steps: Steps) -> Prober:
        return Prober(self.cells, steps)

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

    def search_in_boxes(
        self, length: int, seed: int, budget: float, progress: Callable[[float], object]
    ) -> Steps | None:
        spaces = self.floats
        if spaces[0].words > MOST_BOXED_DIMENSIONS:
            return None
        key = stream_key(seed, CELLS)
        cuts = [split_into_cells(space, length, key, self.workers) for space in spaces]
        orders = [order for _, order in cuts]
        given_ids = NO_RENUMBERING
        if len(spaces) == 1:  # In few dimensions, a copy in the cells' order costs little.
            given_ids = orders[0]
            spaces = [spaces[0].take(given_ids)]
            orders = [np.arange(len(given_ids), dtype=np.uint32)]
        boxes = make_boxes(spaces[0], orders[0], cuts[0][0])
        steps = self.steps(spaces[0], spaces[-1], length)
        search = BoxSearch(steps, orders, boxes, cuts[-1][0])
        if not search.stays_within(budget / (BOXED_PAIR_COST * _pair_cost(spaces[0]))):
            return None
        search.run(progress)
        self.give_up_codes()
        self.given_ids = given_ids
        return steps

    def arrange(self, seed: int) -> np.ndarray:
        """Renumber the codes, once, so that near points are near in memory. Returns the new ids."""
        space = self.spaces[0]
        pays = len(self.spaces) == 1 and space.rows[0].nbytes <= WIDEST_ARRANGED_ROW
        if self.coding and pays and len(space.rows) > 2048 and not len(self.given_ids):
            tree = make_tree(space, space, stream_key(seed), ARRANGED_LEAVES, len(space.rows))
            leaves_of(space, space, tree, self.workers)
            self._renumber(tree.order)
        return self._new_ids()

    def _renumber(self, order: np.ndarray) -> None:
        assert self.coding is not None
        self.given_ids = order
        recode(self.coding, 0, order, self.workers)

    def _new_ids(self) -> np.ndarray:
        ids = np.arange(len(self.spaces[-1].rows), dtype=np.uint32)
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
        words = _work_of_a_row(base)
        return Costs(
            base_count=len(base.rows),
            has_queries=has_queries,
            pair=_pair_cost(base),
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
