"""The driver of a search in shards: cut, search each shard, measure, and merge by point."""

import logging
import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial, reduce
from itertools import pairwise
from typing import TypeVar

import numpy as np

from embedgraph.compute.cluster import Cluster
from embedgraph.compute.memory import allowed_bytes
from embedgraph.compute.random import stream_key
from embedgraph.compute.scratch import Stored
from embedgraph.errors import Setting
from embedgraph.rsfk.audit import ROWS_PER_BAND, Audit, most_missed
from embedgraph.rsfk.backend import MakeBackend
from embedgraph.rsfk.footprint import list_bytes, point_bytes
from embedgraph.rsfk.recall import miss_bound, row_recalls
from embedgraph.rsfk.reference import Reference, least_of
from embedgraph.rsfk.results import Neighbors, Progress, with_recall
from embedgraph.rsfk.samples import AUDIT, steering_rows, steering_sample_size
from embedgraph.rsfk.settings import SearchSettings
from embedgraph.rsfk.shards import tasks
from embedgraph.rsfk.shards.cuts import Cut
from embedgraph.rsfk.shards.merging import Lists
from embedgraph.rsfk.shards.planner import PARTED_SHARE, CutPlanner
from embedgraph.rsfk.shards.tasks import Found, Problem

log = logging.getLogger(__name__)

Item = TypeVar("Item")
Result = TypeVar("Result")

SHARD_BYTES = 2**30
# Each level of a cut adds a tenth or more to the work, so shards are large: but at least two.
LARGEST_SHARE, SMALLEST_USUAL_SHARD = 2 / 3, 20_000
SAMPLE_MULTIPLE = 4  # Of one search's steering sample, because a wrong guess costs a whole cut.
MISSED_SHARE = 0.9  # Of the neighbours that may be missed. Falling short would cost a whole cut.
BLOCK_PAIR_COST = 2.0  # Against a shard's: without symmetry each pair is computed twice.


def search_in_shards(
    make_backend: MakeBackend,
    points: np.ndarray,
    settings: SearchSettings,
    queries: np.ndarray | None,
    cluster: Cluster,
    progress: Progress,
) -> Neighbors:
    """Search and measure. The result depends on the shards' size, but not on the cluster."""
    if queries is not None and len(points) < settings.number_neighbors:
        queries = queries[:1]  # The search will refuse so few points, so it need not read the rest.
    sets = [points] if queries is None else [points, queries]
    wanted = settings.number_neighbors
    of_point = max(point_bytes(rows.dtype, sets, settings) for rows in sets)
    of_list = list_bytes(settings) + 4 * wanted  # A shard's distances are float64.
    each = len(sets) * of_point + of_list
    shard_size = settings.shard_size or _usual_shard_size(
        max(map(len, sets)), each, settings, cluster
    )
    most_each = 2 * of_point + of_list  # At worst a task searches one block for another.
    cluster.require_memory(
        lambda running: running * most_each * min(shard_size, max(map(len, sets))),
        # Overlaps make more shards, but together they seldom hold over twice the points.
        2 * math.ceil(max(map(len, sets)) / shard_size) - 1,
        f"searching shards of {shard_size:,} points",
        "give a smaller ",
        Setting("shard_size"),
    )
    if cluster.client is not None:  # Dask gives each of a worker's threads a task.
        settings = replace(settings, threads=1)
    else:
        cluster.scratch.make_folder()
    others = settings.others(queries is not None)
    stored_queries = None if queries is None else cluster.stored(queries)
    problem = Problem(
        cluster.stored(points), stored_queries, settings, others, cluster.scratch, make_backend
    )
    if max(map(len, sets)) <= shard_size:
        (found,) = cluster.map(tasks.search_whole, [problem])
        progress(1.0, found.recall)
        return found
    return _ShardedSearch(problem, cluster, shard_size, progress).run()


def _usual_shard_size(count: int, each: float, settings: SearchSettings, cluster: Cluster) -> int:
    """The default size of a shard, for `count` points that need `each` bytes in a search."""
    room = SHARD_BYTES if cluster.client else min(SHARD_BYTES, allowed_bytes() / 3)
    return max(
        min(int(room / each), max(int(count * LARGEST_SHARE), SMALLEST_USUAL_SHARD)),
        settings.smallest_shard,
    )


class _ShardedSearch:
    def __init__(
        self, problem: Problem, cluster: Cluster, shard_size: int, progress: Progress
    ) -> None:
        self.problem = problem
        self.cluster = cluster
        self.shard_size = shard_size
        self.settings = problem.settings
        self.progress = progress
        self.blocks = self._blocks(problem.points)
        self.found: list[Found] = []
        self.work: list[str] = []
        # For each row and kind of evidence, the least doubt of all the shards that it was in.
        self.doubts = np.full((len(problem.query_set), 2), 2**16 - 1, np.uint16)
        self.share_left = 1.0
        self.recall = 0.0

    def _blocks(self, rows: Stored) -> list[range]:
        count = 2 ** ((len(rows) - 1) // self.shard_size).bit_length()
        return [range(*ends) for ends in pairwise(len(rows) * n // count for n in range(count + 1))]

    def _map(
        self, task: Callable[[Item], Result], items: Sequence[Item], share: float
    ) -> list[Result]:
        """Run a task on each item. Together they are this `share` of the work that is left."""
        results = []
        each = self.share_left * share / len(items)
        for result in self.cluster.map(task, items):
            results.append(result)
            self.share_left -= each
            self.progress(each, self.recall)
        return results

    def _aiming_at(self, recall: float) -> Problem:
        """The problem with another target, and a new seed so that earlier misses do not repeat."""
        seed = int(stream_key(self.settings.seed, len(self.work))) >> 1
        n_trees = None if recall == 1 else self.settings.n_trees
        settings = replace(self.settings, recall=recall, seed=seed, n_trees=n_trees)
        return replace(self.problem, settings=settings)

    def run(self) -> Neighbors:
        count = len(self.problem.query_set)
        others = self.problem.others
        if not others:
            found = Neighbors(*self._write())
            self.progress(self.share_left, found.recall)
            return found
        size = min(
            SAMPLE_MULTIPLE * steering_sample_size(count, others, self.settings.target), count
        )
        if count <= min(size, self.shard_size):  # The sample would be everyone.
            self.found = self._search_exactly(np.arange(count, dtype=np.int32), 0.9)
        elif self.settings.target == 1:
            self._search_all_blocks(1.0)
        else:
            self._approximate(self._truth(steering_rows(count, size, self.settings.seed)))
        found = Neighbors(*self._write())
        if self.settings.target < 1:
            steps = Counter(self.work).items()
            found.work = " and ".join(
                work + f" ({times} times)" * (times > 1) for work, times in steps
            )
        queries = self.problem.queries.open() if self.problem.queries else None
        found = with_recall(found, self.problem.points.open(), queries, self.settings, self._scan)
        self.progress(self.share_left, found.recall)
        return found

    def _scan(self, reference: Reference, listed: np.ndarray) -> np.ndarray:
        """Do the brute force that measures the recall, a block at a time."""
        scan = partial(tasks.scan_block, self.problem, reference, listed)
        return reduce(least_of, self._map(scan, self.blocks, 0.9))

    def _search_exactly(self, query_ids: np.ndarray, share: float) -> list[Found]:
        """Search each block exactly for some queries. This also finds any bad point."""
        search = partial(tasks.search_blocks, self._aiming_at(1.0))
        return self._map(search, [(query_ids, [block]) for block in self.blocks], share)

    def _truth(self, rows: np.ndarray) -> Lists:
        """The true neighbours of some rows, in the order of their ids."""
        query_ids = np.sort(rows).astype(np.int32)
        return self.problem.merged(query_ids, self._search_exactly(query_ids, 0.05))

    def _recalls(self, truth: Lists) -> np.ndarray:
        return row_recalls(
            truth.distances, self.problem.merged(truth.query_ids, self.found).distances
        )

    def _approximate(self, steering: Lists) -> None:
        allowed = 1 - self.settings.target
        budget = BLOCK_PAIR_COST * len(self.blocks)
        # Few queries, or few points, are quicker to search for block by block than to deal.
        if len(self.blocks) > 1 and len(self.problem.query_set) > 4 * len(steering.query_ids):
            planner = CutPlanner(self.problem, steering, self.shard_size)
            spent = 0.0
            while (option := planner.next_cut()).cost < budget - spent or self.settings.n_trees:
                parted = min(
                    option.parted.sum() / max(len(option.parted), 1), PARTED_SHARE * allowed
                )
                problem = self._aiming_at(1 - (MISSED_SHARE * allowed - parted))
                if not self._search_cut(problem, option.cut, 0.9 * option.growth / option.cost):
                    break
                spent += option.growth
                self.recall = float(self._recalls(steering).mean())
                if self.settings.n_trees or (
                    self.recall >= self.settings.target and self._finish(steering, spent / budget)
                ):
                    return
        self._search_all_blocks(1 - MISSED_SHARE * allowed)

    def _finish(self, steering: Lists, affordable_share: float) -> bool:
        """Search every block for the rows that the cuts left weak. Returns whether that is enough.

        If they are over `affordable_share` of all rows, another cut is the cheaper next step.
        """
        target = self.settings.target
        for kind, doubts in enumerate(self.doubts.T if most_missed(target) < 1 else ()):
            weak = self._weak_rows(
                doubts, stream_key(self.settings.seed, AUDIT, len(self.work), kind)
            )
            if len(weak) > affordable_share * len(doubts):
                return False
            if len(weak):
                self._search_again(weak.astype(np.int32))
        return miss_bound(self._recalls(steering), self.problem.others) <= 1 - target

    def _weak_rows(self, doubts: np.ndarray, key: np.uint64) -> np.ndarray:
        """The most doubtful rows, as far down as an audit shows them to be weak."""
        ranked = np.argsort(~doubts, kind="stable")[: np.count_nonzero(doubts)]
        if not len(ranked):
            return ranked
        audit = Audit(ranked, ROWS_PER_BAND, key)
        truth = self._truth(audit.sample)
        recalls = self._recalls(truth)[np.searchsorted(truth.query_ids, audit.sample)]
        return np.sort(ranked[: audit.weak_count(1 - recalls, most_missed(self.settings.target))])

    def _search_again(self, rows: np.ndarray) -> None:
        log.info(f"Searching every block for the {len(rows)} most doubtful points.")
        # Each block gets them all at once, unless their lists would outgrow a shard's.
        batches = np.array_split(rows, math.ceil(len(rows) / self.shard_size))
        groups = min(len(self.blocks), math.ceil(len(self.doubts) / len(rows)))
        work = [(batch, self.blocks[at::groups]) for batch in batches for at in range(groups)]
        problem = self._aiming_at(1 - most_missed(self.settings.target))
        self.found += self._map(partial(tasks.search_blocks, problem), work, 0.3)
        self.doubts[rows] = 0
        self.work.append(f"more work for the {len(rows)} most doubtful")

    def _search_cut(self, problem: Problem, cut: Cut, share: float) -> bool:
        """Deal the points into a cut's shards, and search each.

        Returns False, having searched nothing, if a shard has too few points to fill a list.
        """

        def dealt(rows: Stored, overlap: bool) -> list[list[tasks.Piece]]:
            deal = partial(tasks.deal, problem.scratch, cut, rows, overlap)
            by_block = self._map(deal, self._blocks(rows), 0.05 * share)
            return [list(pieces) for pieces in zip(*by_block, strict=True)]

        def size(pieces: list[tasks.Piece]) -> int:
            return sum(piece.span.stop - piece.span.start for piece in pieces)

        members = dealt(problem.points, True)
        query_set = dealt(problem.queries, False) if problem.queries else members
        if is_sound := min(map(size, members)) > problem.others:
            shards = [
                tasks.Shard(number, own, query_ids if problem.queries else None)
                for number, (own, query_ids) in enumerate(zip(members, query_set, strict=True))
                if size(query_ids)
            ]
            log.info(f"Searching {len(shards)} shards of up to {max(map(size, members))} points.")
            search = partial(tasks.search_shard, problem, cut)
            for found, doubts in self._map(search, shards, 0.95 * share):
                rows = found.open().query_ids
                self.doubts[rows] = np.minimum(self.doubts[rows], doubts.open())
                self.found.append(found)
            self.work.append(f"a cut into {cut.shard_count} shards")
        for piece in members[0] + query_set[0]:
            piece.ids.remove()
            piece.values.remove()
        return is_sound

    def _search_all_blocks(self, recall: float) -> None:
        work = [(query_ids, self.blocks) for query_ids in self._blocks(self.problem.query_set)]
        reason = "The search must be exact" if recall == 1 else "No cut would be quicker"
        log.info(
            f"{reason}, so every block is searched for every other: {len(work)} x "
            f"{len(self.blocks)} searches, which takes quadratic time."
        )
        self.found += self._map(partial(tasks.search_blocks, self._aiming_at(recall)), work, 0.95)
        self.work.append(f"a search of all {len(self.blocks)} blocks")

    def _write(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the ids and the distances, writable because UMAP 0.5, for one, writes to them."""
        write = partial(tasks.write_block, self.problem, self.found)
        by_block = self._map(write, self._blocks(self.problem.query_set), 0.5)
        ids, distances = (
            self.cluster.scratch.concatenate(list(parts)).open(writable=True)
            for parts in zip(*by_block, strict=True)
        )
        return ids, distances
