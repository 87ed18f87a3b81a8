"""The driver of a neighbour search: which steps to ask of a back end, and when to stop."""

from dataclasses import replace

import numpy as np

from embedgraph.compute.memory import require_memory, round_up
from embedgraph.compute.random import stream_key
from embedgraph.compute.threads import Workers
from embedgraph.rsfk.backend import MakeBackend, Results
from embedgraph.rsfk.cell_planner import CellPlanner
from embedgraph.rsfk.focus import Focus, isolated_rows, radius_doubts
from embedgraph.rsfk.footprint import search_bytes
from embedgraph.rsfk.forms import (
    Choice,
    Form,
    cheapest_form,
    choose_form_for_exact_search,
    unresolved_rows,
)
from embedgraph.rsfk.lists import CHUNK, list_length, renumbered
from embedgraph.rsfk.planner import Planner
from embedgraph.rsfk.results import Neighbors, Progress, ignore_progress, without_own_ids
from embedgraph.rsfk.samples import AUDIT, steering_rows, steering_sample_size
from embedgraph.rsfk.settings import SearchSettings
from embedgraph.rsfk.tree_planner import USUAL_FILL, TreePlanner
from embedgraph.rsfk.truth import Truth

FEWEST_TREES_WORTH_TRYING = 6
BOXES_WORTH = 1.5  # Times the cost of cells, since boxes are exact and need no samples.
FEW_ROWS = 1024  # So few are quicker to search exactly than to plan for.
FEWEST_QUERIES_TO_CODE = 32  # For fewer, coding the points takes longer than the search saves.
ROWS_FOR_A_COARSE_FORM = 1 / 16  # For each point.
DOUBTS_AT_ONCE = 2**15
ROWS_TO_TRY_CODES_ON = 64


def search(
    make_backend: MakeBackend,
    points: np.ndarray,
    settings: SearchSettings,
    queries: np.ndarray | None = None,
    progress: Progress = ignore_progress,
    distance_type: type = np.float32,
) -> Neighbors:
    """Search all the points at once. The recall of the result is not yet measured."""
    count = len(points if queries is None else queries)
    require_memory(
        search_bytes(points, queries, settings),
        f"finding {settings.number_neighbors} neighbours of {count:,} points",
        "ask for fewer",
    )
    with Workers(settings.threads) as workers:
        return _Search(
            make_backend, points, queries, settings, workers, progress, distance_type
        ).run()


class _Search:
    """One search: it chooses exact or approximate work, and then mends what the codes lost."""

    def __init__(
        self,
        make_backend: MakeBackend,
        points: np.ndarray,
        queries: np.ndarray | None,
        settings: SearchSettings,
        workers: Workers,
        progress: Progress,
        distance_type: type,
        coarsest: Form = Form.SKETCH,
    ) -> None:
        """`coarsest` rules out the forms of the points that an earlier search found too coarse."""
        self.make_backend = make_backend
        self.points = points
        self.queries = queries
        self.settings = settings
        self.workers = workers
        self.progress = progress
        self.has_queries = queries is not None
        wanted = settings.number_neighbors
        self.others = settings.others(self.has_queries)
        self.lists_self = wanted > self.others
        self.count = len(points if queries is None else queries)
        # A coarser form is made of all the points, which pays only if many rows gain from it.
        has_few_rows = self.count < ROWS_FOR_A_COARSE_FORM * len(points)
        self.coarsest = max(coarsest, Form.CODES) if has_few_rows else coarsest
        self.searcher = self.unsketched = make_backend(points, queries, settings, workers)
        if coarsest == Form.POINTS or (self.has_queries and self.count < FEWEST_QUERIES_TO_CODE):
            self.searcher.give_up_codes()
        settings.check_count(len(points), self.has_queries)
        self.length = list_length(self.others + bool(self.searcher.error))
        # With the trees fixed, users expect each to cost about what the original's does.
        small_leaves = settings.n_trees is not None or points.shape[1] <= 16
        self.leaf_sizes = settings.leaf_sizes(
            4 * self.length if small_leaves else max(768, 8 * self.length)
        )
        shape = self.count, wanted
        self.found = Neighbors(np.empty(shape, np.int32), np.empty(shape, distance_type))
        self.results = Results(self.found.ids, self.found.distances, self.others)
        self.share_done = 0.0

    def run(self) -> Neighbors:
        if self.lists_self:
            self.found.ids[:, 0], self.found.distances[:, 0] = np.arange(self.count), 0
        is_done = not self.others or self._search_in_boxes()
        if not is_done and (self._exact_is_cheaper() or not self._approximate()):
            self._exact()
        self._report(1.0, self.settings.target if self.found.work else 1.0)
        return self.found

    def _sample(self, size: int) -> np.ndarray:
        return steering_rows(self.count, size, self.settings.seed)

    def _sample_size(self) -> int:
        return steering_sample_size(self.count, self.others, self.settings.target)

    def _search_in_boxes(self) -> bool:
        """Search exactly with bounding boxes, if that is cheapest. Returns whether it was."""
        costs = self.searcher.costs(self.length)
        budget = costs.exact()
        if self.settings.asks_for_trees or min(self.count, costs.base_count) < FEW_ROWS:
            return False
        if self.settings.recall < 1:
            budget = min(budget, BOXES_WORTH * costs.cells(self.count))

        def progress(share: float) -> None:
            self._report(self.share_done + 0.8 * share, 1.0)

        length = round_up(self.others, CHUNK)
        steps = self.searcher.search_in_boxes(length, self.settings.seed, budget, progress)
        if steps is not None:
            self.searcher.write(steps, self.results)
        return steps is not None

    def _exact_is_cheaper(self) -> bool:
        if self.settings.n_trees is not None:
            return False
        costs = self.searcher.costs(self.length)
        if self._uses_cells():
            least = costs.cells(self.count, are_made=self.searcher.grouping is not None)
        else:
            _, most = self.leaf_sizes
            depth = np.log2(1 + costs.base_count / most)
            least = FEWEST_TREES_WORTH_TRYING * costs.tree(USUAL_FILL * most, depth, self.count)
        samples = 3 * self._sample_size() / self.count * costs.base_count * costs.pair
        return self.settings.recall == 1 or costs.exact() < least + samples

    def _report(self, share: float, recall: float) -> None:
        self.progress(max(share - self.share_done, 0), recall)
        self.share_done = max(share, self.share_done)

    def _steering_sample(self) -> Truth:
        """The true neighbours of some rows, which also settle the form to search."""
        searcher = self.searcher
        query_ids = self._sample(self._sample_size())
        longer = max(searcher.provable_length(self.others + 1), self.length + CHUNK)
        lists = searcher.scan(query_ids, longer, searcher.spaces)
        truth = Truth.of(searcher, query_ids, self.others, lists)
        first = Choice(searcher, self.length, lists)
        self.searcher, self.length, lists = cheapest_form(
            first, truth, self.settings, self.coarsest, self._uses_cells()
        )
        if self.searcher is not self.unsketched:
            self.unsketched.release_codes()
        if not self._uses_cells():
            return truth._replace(query_ids=self.searcher.arrange(self.settings.seed)[query_ids])
        new_ids = self.searcher.arrange_in_cells(self.length, self.settings.seed)
        scanned = lists if self.has_queries else renumbered(lists, new_ids)
        return truth._replace(query_ids=new_ids[query_ids], scanned=scanned)

    def _uses_cells(self) -> bool:
        return self.searcher.has_cells and not self.settings.asks_for_trees

    def _planner(self) -> Planner:
        truth = self._steering_sample()
        searcher = self.searcher
        steps = searcher.steps(searcher.spaces[0], searcher.spaces[-1], self.length)

        def report(share: float, recall: float) -> None:
            self._report(0.8 * share, recall)

        arguments = searcher, steps, truth, self.settings, report
        if self._uses_cells():
            return CellPlanner(*arguments, cells=searcher.cell_steps(steps))
        planner = TreePlanner(*arguments, leaf_sizes=self.leaf_sizes)
        self.found.trees = planner.trees
        return planner

    def _approximate(self) -> bool:
        """Search by cells or trees. Returns False if exact search turns out to be cheaper."""
        planner = self._planner()
        if not planner.work_to(self.settings.target):
            return False
        planner.explore_as_asked()
        if (helped := 0 if self.settings.n_trees else self._help_doubtful_rows(planner)) is None:
            return False
        planner.fill_short_lists()
        found = self.found
        found.work = planner.summary()
        found.rounds = planner.rounds
        found.grouping = self.searcher.grouping
        farthest = self.searcher.write(planner.steps, self.results)
        doubts = self.searcher.doubts(planner.steps.entries_at(self.length - 1), farthest)
        del planner  # Searching again needs the room.
        if helped := helped + self._mend_coarse_rows(doubts):
            found.work += f", with more work for the {min(helped, self.count)} most doubtful"
        return True

    def _help_doubtful_rows(self, planner: Planner) -> int | None:
        """Returns how many rows got work of their own, or None if exact search is cheaper.

        Each kind of evidence finds rows that the other ranks low, so each gets its own audit.
        """
        steps = planner.steps
        is_helped, is_exact = np.zeros((2, self.count), bool)
        if len(isolated := isolated_rows(planner)):
            steps.compare_all(rows=isolated)
            is_helped[isolated] = is_exact[isolated] = True
        evidence = planner.doubts, lambda: radius_doubts(steps, self.others)
        for number, doubts in enumerate(evidence):
            key = stream_key(self.settings.seed, AUDIT, 2 * number)
            focus = Focus(planner, doubts() * ~is_exact, key)
            if not focus.work_to(self.settings.target):
                return None
            is_helped[focus.ranked[: focus.rows_helped]] = True
            is_exact[focus.ranked[: focus.exact_count]] = True
        return int(is_helped.sum())

    def _mend_coarse_rows(self, doubts: np.ndarray) -> int:
        """Search again the rows that the sketch or the codes do not resolve. Returns how many."""
        searcher = self.searcher
        key = stream_key(self.settings.seed, AUDIT, 1)
        rows = unresolved_rows(
            searcher, doubts, self.length, self.others, self.settings.target, key
        )
        if len(rows) > FEW_ROWS:
            self._search_as_queries(np.sort(searcher.in_given_order(rows)))
        else:
            self._search_exactly(rows)
        return len(rows)

    def _search_as_queries(self, rows: np.ndarray) -> None:
        """Give some rows a search of their own, in a finer form than this one's."""
        finer = Form.POINTS if self.searcher is self.unsketched else Form.CODES
        del self.searcher, self.unsketched  # The new search needs the room.
        places = self.others + (not self.has_queries)
        again = _Search(
            self.make_backend,
            self.points,
            (self.points if self.queries is None else self.queries)[rows],
            replace(self.settings, number_neighbors=places),
            self.workers,
            ignore_progress,
            self.found.distances.dtype.type,
            finer,
        ).run()
        own = np.full(len(rows), -1) if self.has_queries else rows
        ids, distances = without_own_ids(own, self.others, again.ids, again.distances)
        self.found.ids[rows, -self.others :] = ids
        self.found.distances[rows, -self.others :] = distances

    def _search_exactly(self, rows: np.ndarray) -> None:
        """Compare some rows with every point, in a finer form than the present one."""
        for start in range(0, len(rows), DOUBTS_AT_ONCE):
            query_ids = rows[start : start + DOUBTS_AT_ONCE].astype(np.uint32)
            found = self.searcher.in_finer_form(query_ids, self.others)
            self.searcher.keep(query_ids, *found, self.results)

    def _exact(self) -> None:
        """Compare all pairs on the codes, then search again the rows that those leave unproved."""
        searcher = self.searcher = self.unsketched
        if searcher.error and self.count >= 64 * ROWS_TO_TRY_CODES_ON:
            choose_form_for_exact_search(searcher, self._sample(ROWS_TO_TRY_CODES_ON), self.others)
        before = self.share_done
        searcher.arrange(self.settings.seed)
        length = searcher.provable_length(self.others)
        steps = searcher.steps(searcher.spaces[0], searcher.spaces[-1], length)
        steps.compare_all(
            lambda share: self._report(self.share_done + 0.9 * share * (1 - before), 1.0)
        )
        farthest = searcher.write(steps, self.results)
        doubts = searcher.doubts(steps.entries_at(length - 1), farthest)
        del steps  # Searching again needs the room.
        self._search_exactly(np.flatnonzero(doubts))
