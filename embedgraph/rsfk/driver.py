"""The driver of a neighbour search: what to run, until when, and how good the result is."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from embedgraph.compute.devices import require_device
from embedgraph.compute.memory import require_memory
from embedgraph.compute.random import stream_key
from embedgraph.compute.threads import Workers
from embedgraph.errors import EmbedgraphError
from embedgraph.rsfk.agreement import Agreement
from embedgraph.rsfk.backend import Backend, ListSteps, Results
from embedgraph.rsfk.cpu.searcher import Searcher, Truth
from embedgraph.rsfk.cpu.tree import DEPTH, START, STOP
from embedgraph.rsfk.cuda.searcher import CudaSearcher
from embedgraph.rsfk.focus import Focus, radius_doubts
from embedgraph.rsfk.footprint import search_bytes
from embedgraph.rsfk.forms import Form, cheapest_form, choose_form_for_exact_search, unresolved_rows
from embedgraph.rsfk.lists import CHUNK, EMPTY, list_length
from embedgraph.rsfk.metric import check_shapes
from embedgraph.rsfk.planner import Planner
from embedgraph.rsfk.recall import Recall, reported_sample_size, steering_sample_size
from embedgraph.rsfk.reference import Reference
from embedgraph.rsfk.settings import SearchSettings

FEWEST_TREES_WORTH_TRYING = 6
FEW_ROWS = 1024  # So few are quicker to search exactly than to plan for.
DOUBTS_AT_ONCE = 2**15
ROWS_TO_TRY_CODES_ON = 64
STEERING, TREE, REPORT, AUDIT = range(4)  # Labels of random streams.

Progress = Callable[[float, float], object]


@dataclass
class Neighbors:
    ids: np.ndarray  # int32, nearest first.
    distances: np.ndarray
    work: str = ""  # What an approximate search did. Empty after exact search.
    # Each one's depth, its largest and least leaves, and their count.
    trees: list[tuple[int, int, int, int]] = field(default_factory=list)
    rounds: int = 0
    measured: Recall = Recall(1.0, 0.0, 0)  # noqa: RUF009  # A list of just the point is right.

    @property
    def recall(self) -> float:
        """Of the neighbours other than the point itself."""
        return self.measured.value

    def summary(self) -> str:
        recall, error, sample_size = self.measured
        if self.work:
            return (
                f"Recall {recall:.4f} ± {error:.4f}, measured on {sample_size} points, "
                f"after {self.work}."
            )
        return f"Recall {recall:.4f}, by exact search. It was measured on {sample_size} points."


def find_neighbors(
    points: np.ndarray,
    settings: SearchSettings,
    queries: np.ndarray | None = None,
    progress: Progress = lambda share, recall: None,
) -> Neighbors:
    """Search, and measure the result's recall.

    `progress` hears each further share of the work that is done, and the recall so far.
    """
    found = search(points, settings, queries, progress)
    if others := settings.others(queries is not None):
        rows = reported_rows(len(found.ids), others, settings.seed, is_exact=not found.work)
        reference = Reference(points, queries, settings.metric, rows)
        with Workers(settings.threads) as workers:
            recalls = reference.recalls(points, found.ids[rows], others, workers)
        found.measured = Recall.of(recalls, others, len(found.ids))
    return found


def reported_rows(count: int, others: int, seed: int, is_exact: bool) -> np.ndarray:
    """The sample whose recall is reported. It is drawn apart from any that steered the search."""
    size = reported_sample_size(count, others, is_exact)
    rng = np.random.default_rng(stream_key(seed, REPORT))
    return np.sort(rng.choice(count, size, replace=False))


def search(
    points: np.ndarray,
    settings: SearchSettings,
    queries: np.ndarray | None = None,
    progress: Progress = lambda share, recall: None,
    distance_type: type = np.float32,
) -> Neighbors:
    """Like `find_neighbors`, for a caller that does not report the recall or measures it itself."""
    require_device(settings.device)
    check_shapes([points] if queries is None else [points, queries])
    count, wanted = len(points if queries is None else queries), settings.number_neighbors
    require_memory(
        search_bytes(points, queries, settings),
        f"finding {wanted} neighbours of {count:,} points",
        "ask for fewer",
    )
    with Workers(settings.threads) as workers:
        return _Search(points, queries, settings, workers, progress, distance_type).run()


def partition(points: np.ndarray, settings: SearchSettings) -> np.ndarray:
    """The number of each point's leaf in one tree, as int32."""
    require_device(settings.device)
    with Workers(settings.threads) as workers:
        searcher = make_backend(points, None, replace(settings, number_neighbors=1), workers)
        key = stream_key(settings.seed, TREE, 0)
        leaves, order = searcher.one_tree(key, settings.leaf_sizes(128), settings.max_tree_depth)
    sizes = np.diff(np.r_[np.sort(leaves[:, START]), len(points)])
    numbers = np.empty(len(points), np.int32)
    numbers[order] = np.repeat(np.arange(len(sizes)), sizes)
    return numbers


def make_backend(
    points: np.ndarray, queries: np.ndarray | None, settings: SearchSettings, workers: Workers
) -> Backend:
    if settings.device == "cuda":
        return CudaSearcher(points, queries, settings.metric, workers, settings.number_neighbors)
    return Searcher(points, queries, settings.metric, workers)


class _Search:
    def __init__(
        self,
        points: np.ndarray,
        queries: np.ndarray | None,
        settings: SearchSettings,
        workers: Workers,
        progress: Progress,
        distance_type: type,
        coarsest: Form = Form.SKETCH,
    ) -> None:
        self.points, self.queries, self.settings = points, queries, settings
        self.workers, self.progress, self.coarsest = workers, progress, coarsest
        self.has_queries, wanted = queries is not None, settings.number_neighbors
        self.others = settings.others(self.has_queries)
        self.lists_self = wanted > self.others
        self.count = len(points if queries is None else queries)
        self.searcher = self.unsketched = make_backend(points, queries, settings, workers)
        if coarsest == Form.POINTS:
            self.searcher.coding = None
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
        rng = np.random.default_rng(stream_key(self.settings.seed, STEERING))
        return rng.choice(self.count, size, replace=False).astype(np.uint32)

    def _sample_size(self) -> int:
        return steering_sample_size(self.count, self.others, self.settings.target)

    def _exact_is_cheaper(self) -> bool:
        if self.settings.n_trees is not None:
            return False
        costs, (_, most) = self.searcher.costs(self.length), self.leaf_sizes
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
        searcher, askers = self.searcher, self._sample(self._sample_size())
        longer = max(searcher.provable_length(self.others + 1), self.length + CHUNK)
        lists = searcher.scan(askers, longer, searcher.spaces)
        truth = Truth.of(searcher, askers, self.others, lists)
        self.searcher, self.length = cheapest_form(
            searcher, truth, lists, self.length, self.settings, self.coarsest
        )
        return truth._replace(askers=self.searcher.arrange(self.settings.seed)[askers])

    def _approximate(self) -> bool:
        """Returns False if exact search turns out to be the cheaper way."""
        truth, searcher = self._steering_sample(), self.searcher
        steps = searcher.steps(searcher.spaces[0], searcher.spaces[-1], self.length)
        if (helped := self._fill_lists(steps, truth)) is None:
            return False
        self._fill_short_lists(steps)
        farthest = searcher.write(steps, self.results)
        doubts = searcher.doubts(steps.keys_at(self.length - 1), farthest)
        del steps  # Searching again needs the room.
        helped += self._mend_coarse_rows(doubts)
        found = self.found
        found.work = f"{len(found.trees)} trees and {found.rounds} rounds of exploring"
        if helped:
            found.work += f", with more work for the {min(helped, self.count)} most doubtful"
        return True

    def _fill_lists(self, steps: ListSteps, truth: Truth) -> int | None:
        """Returns how many rows got work of their own, or None if exact search is cheaper."""
        settings, found = self.settings, self.found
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
                (int(leaves[:, DEPTH].max()), int(sizes.max()), int(sizes.min()), len(sizes))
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
        # Each kind of evidence finds rows that the other ranks low, so each gets its own audit.
        evidence = agreement.doubts, lambda: radius_doubts(steps, self.others)
        is_helped, is_exact = np.zeros((2, self.count), bool)
        for number, doubts in enumerate(evidence):
            key = stream_key(settings.seed, AUDIT, 2 * number)
            focus = Focus(planner, doubts() * ~is_exact, key)
            if not focus.work_to(settings.target, add_tree):
                return None
            is_helped[focus.ranked[: focus.rows_helped]] = True
            is_exact[focus.ranked[: focus.exact_count]] = True
        return int(is_helped.sum())

    def _fill_short_lists(self, steps: ListSteps) -> None:
        """Small leaves can leave a list short. One tree whose leaves are all large fills them."""
        if (steps.keys_at(self.others - 1) == EMPTY).any():
            sizes = self.others + 1, 3 * (self.others + 1)
            key = stream_key(self.settings.seed, TREE)
            steps.add_random_tree(key, sizes, SearchSettings.max_tree_depth)

    def _mend_coarse_rows(self, doubts: np.ndarray) -> int:
        """Search again the rows that the sketch or the codes do not resolve. Returns how many."""
        searcher, key = self.searcher, stream_key(self.settings.seed, AUDIT, 1)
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
            self.points,
            (self.points if self.queries is None else self.queries)[rows],
            replace(self.settings, number_neighbors=places),
            self.workers,
            lambda share, recall: None,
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
            askers = rows[start : start + DOUBTS_AT_ONCE].astype(np.uint32)
            found = self.searcher.in_finer_form(askers, self.others)
            self.searcher.keep(askers, *found, self.results)

    def _exact(self) -> None:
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
        doubts = searcher.doubts(steps.keys_at(length - 1), farthest)
        del steps  # Searching again needs the room.
        self._search_exactly(np.flatnonzero(doubts))
