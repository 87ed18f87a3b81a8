"""The driver of a neighbour search: which steps to ask of a back end, and when to stop."""

from dataclasses import replace

import numpy as np

from embedgraph.compute.memory import require_memory
from embedgraph.compute.random import stream_key
from embedgraph.compute.threads import Workers
from embedgraph.errors import EmbedgraphError
from embedgraph.rsfk.agreement import Agreement
from embedgraph.rsfk.backend import ListSteps, MakeBackend, Results
from embedgraph.rsfk.focus import AddTree, Focus, isolated_rows, radius_doubts
from embedgraph.rsfk.footprint import search_bytes
from embedgraph.rsfk.forms import Form, cheapest_form, choose_form_for_exact_search, unresolved_rows
from embedgraph.rsfk.leaves import DEPTH, START, STOP
from embedgraph.rsfk.lists import CHUNK, EMPTY, list_length
from embedgraph.rsfk.planner import Planner
from embedgraph.rsfk.results import Neighbors, Progress, TreeShape, ignore_progress
from embedgraph.rsfk.samples import AUDIT, TREE, steering_rows, steering_sample_size
from embedgraph.rsfk.settings import SearchSettings
from embedgraph.rsfk.truth import Truth

FEWEST_TREES_WORTH_TRYING = 6
FEW_ROWS = 1024  # So few are quicker to search exactly than to plan for.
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
        self.coarsest = coarsest
        self.has_queries = queries is not None
        wanted = settings.number_neighbors
        self.others = settings.others(self.has_queries)
        self.lists_self = wanted > self.others
        self.count = len(points if queries is None else queries)
        self.searcher = self.unsketched = make_backend(points, queries, settings, workers)
        if coarsest == Form.POINTS:
            self.searcher.give_up_codes()
        if wanted > (most := len(points) - (not self.has_queries) + self.lists_self):
            raise EmbedgraphError(
                f"{len(points)} points cannot give {wanted} neighbours each; ask for at most {most}"
            )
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
        if self.others and (self._exact_is_cheaper() or not self._approximate()):
            self._exact()
        self._report(1.0, self.settings.target if self.found.work else 1.0)
        return self.found

    def _sample(self, size: int) -> np.ndarray:
        return steering_rows(self.count, size, self.settings.seed)

    def _sample_size(self) -> int:
        return steering_sample_size(self.count, self.others, self.settings.target)

    def _exact_is_cheaper(self) -> bool:
        if self.settings.n_trees is not None:
            return False
        costs = self.searcher.costs(self.length)
        _, most = self.leaf_sizes
        trees = FEWEST_TREES_WORTH_TRYING * costs.tree(
            0.7 * most, np.log2(1 + costs.base_count / most), self.count
        )
        samples = 3 * self._sample_size() / self.count * costs.base_count * costs.pair
        return self.settings.recall == 1 or costs.exact() < trees + samples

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
        self.searcher, self.length = cheapest_form(
            searcher, truth, lists, self.length, self.settings, self.coarsest
        )
        return truth._replace(query_ids=self.searcher.arrange(self.settings.seed)[query_ids])

    def _approximate(self) -> bool:
        """Search by trees and exploring. Returns False if exact search turns out to be cheaper."""
        truth = self._steering_sample()
        searcher = self.searcher
        steps = searcher.steps(searcher.spaces[0], searcher.spaces[-1], self.length)
        if (helped := self._fill_lists(steps, truth)) is None:
            return False
        self._fill_short_lists(steps)
        farthest = searcher.write(steps, self.results)
        doubts = searcher.doubts(steps.entries_at(self.length - 1), farthest)
        del steps  # Searching again needs the room.
        helped += self._mend_coarse_rows(doubts)
        found = self.found
        found.work = f"{len(found.trees)} trees and {found.rounds} rounds of exploring"
        if helped:
            found.work += f", with more work for the {min(helped, self.count)} most doubtful"
        return True

    def _fill_lists(self, steps: ListSteps, truth: Truth) -> int | None:
        """Add trees and explore until the target is met, for all rows and for the doubtful ones.

        Returns how many rows got work of their own, or None if exact search is cheaper.
        """
        settings = self.settings
        found = self.found
        agreement = None
        if not settings.n_trees:
            agreement = Agreement(steps, len(self.points), self.has_queries, self.others)
        planner = Planner(self.searcher, steps, truth, agreement)

        def add_tree(rows: np.ndarray | None = None, leaf_size: int = 0) -> None:
            key = stream_key(settings.seed, TREE, len(found.trees))
            # Leaves are on average about 0.7 of the most that they may hold.
            most = self.leaf_sizes if rows is None else settings.leaf_sizes(int(leaf_size / 0.7))
            leaves = steps.add_random_tree(key, most, settings.max_tree_depth, rows)
            sizes = leaves[:, STOP] - leaves[:, START]
            found.trees.append(
                TreeShape(
                    int(leaves[:, DEPTH].max()), int(sizes.max()), int(sizes.min()), len(sizes)
                )
            )
            if rows is None:
                planner.note_tree(leaves)
            share = (
                len(found.trees) / settings.n_trees
                if settings.n_trees
                else np.log(planner.miss) / np.log(1 - settings.target)
            )
            self._report(min(0.8 * share, 0.8), 1 - planner.miss)

        def explore(reach: np.ndarray) -> None:
            steps.explore(reach)
            found.rounds += 1
            planner.measure()

        rounds = 0 if self.has_queries else settings.nn_exploring_factor
        for _ in range(settings.n_trees or 0):
            add_tree()
        if not settings.n_trees and not planner.work_to(
            settings.target, add_tree, explore if rounds is None else None
        ):
            return None
        if rounds is None and settings.n_trees:
            rounds = int(planner.miss > 1 - settings.target)
        for _ in range(rounds or 0):
            explore(planner.best_way(planner.ways_to_explore()).reach)
        if not agreement:
            return 0
        return self._help_doubtful_rows(planner, agreement, add_tree)

    def _help_doubtful_rows(
        self, planner: Planner, agreement: Agreement, add_tree: AddTree
    ) -> int | None:
        """Returns how many rows got work of their own, or None if exact search is cheaper.

        Each kind of evidence finds rows that the other ranks low, so each gets its own audit.
        """
        steps = planner.steps
        is_helped, is_exact = np.zeros((2, self.count), bool)
        if len(isolated := isolated_rows(planner)):
            steps.compare_all(rows=isolated)
            is_helped[isolated] = is_exact[isolated] = True
        evidence = agreement.doubts, lambda: radius_doubts(steps, self.others)
        for number, doubts in enumerate(evidence):
            key = stream_key(self.settings.seed, AUDIT, 2 * number)
            focus = Focus(planner, doubts() * ~is_exact, key)
            if not focus.work_to(self.settings.target, add_tree):
                return None
            is_helped[focus.ranked[: focus.rows_helped]] = True
            is_exact[focus.ranked[: focus.exact_count]] = True
        return int(is_helped.sum())

    def _fill_short_lists(self, steps: ListSteps) -> None:
        """Small leaves can leave a list short. One tree whose leaves are all large fills them."""
        if (steps.entries_at(self.others - 1) == EMPTY).any():
            sizes = self.others + 1, 3 * (self.others + 1)
            key = stream_key(self.settings.seed, TREE)
            steps.add_random_tree(key, sizes, SearchSettings.max_tree_depth)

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
        # Each point is taken out of its own list. Where equal points hid it, the last one goes.
        is_self = (again.ids == rows[:, None]) & (not self.has_queries)
        kept = np.argsort(is_self, axis=1, kind="stable")[:, : self.others]
        self.found.ids[rows, -self.others :] = np.take_along_axis(again.ids, kept, 1)
        self.found.distances[rows, -self.others :] = np.take_along_axis(again.distances, kept, 1)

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
