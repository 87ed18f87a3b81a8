"""The driver of a search in shards: cut, search each shard, measure, and merge by point."""

import logging
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import TypeVar

import numpy as np

from embedgraph.compute.cluster import Cluster
from embedgraph.compute.memory import allowed_bytes
from embedgraph.compute.random import stream_key
from embedgraph.compute.scratch import Stored
from embedgraph.errors import SettingError
from embedgraph.rsfk.exact import right_shares
from embedgraph.rsfk.geometry import check_shapes
from embedgraph.rsfk.search import SAMPLE, Neighbors, Progress, search_bytes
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
LEAST_SAMPLE, MOST_SAMPLE, MISSES_TO_SEE = 512, 10_000, 35
MISSED_SHARE = 0.9  # Of the neighbours that may be missed. Falling short would cost a whole cut.
BLOCK_PAIR_COST = 2.0  # Against a shard's: without symmetry each pair is computed twice.


@dataclass
class ShardedNeighbors(Neighbors):
    """The arrays are mapped from scratch files."""

    work: str = ""

    def summary(self) -> str:
        if not self.sample_size:
            return super().summary()
        return (
            f"Recall {self.recall:.4f}, measured on {self.sample_size} points, after {self.work}."
        )


def find_in_shards(
    points: np.ndarray,
    settings: SearchSettings,
    queries: np.ndarray | None,
    cluster: Cluster,
    shard_size: int | None = None,
    progress: Progress = lambda share, recall: None,
) -> Neighbors:
    """Like `find_neighbors`. The result depends on `shard_size`, but not on the cluster."""
    if queries is not None and len(points) < settings.number_neighbors:
        queries = queries[:1]  # The search will refuse so few points, so it need not read the rest.
    sets, wanted = [points] if queries is None else [points, queries], settings.number_neighbors
    check_shapes(sets)
    each = search_bytes(points[0].nbytes, 1, wanted)
    shard_size = _shard_size(shard_size, max(map(len, sets)), each, wanted, cluster)
    cluster.require_memory(
        lambda running: running * each * min(shard_size, max(map(len, sets))),
        # Overlaps make more shards, but together they seldom hold over twice the points.
        2 * math.ceil(max(map(len, sets)) / shard_size) - 1,
        f"searching shards of {shard_size:,} points",
        "give a smaller -shard-size",
    )
    if cluster.client is not None:  # Dask gives each of a worker's threads a task.
        settings = replace(settings, threads=1)
    else:
        cluster.scratch.make_folder()
    others = wanted - (settings.include_self and queries is None)
    stored_queries = None if queries is None else cluster.share(queries)
    problem = Problem(cluster.share(points), stored_queries, settings, others, cluster.scratch)
    if max(map(len, sets)) <= shard_size:
        (found,) = cluster.map(tasks.search_whole, [problem])
        progress(1.0, found.recall)
        return found
    return _ShardedSearch(problem, cluster, shard_size, progress).run()


def _shard_size(given: int | None, count: int, each: float, wanted: int, cluster: Cluster) -> int:
    least = 8 * wanted + 64
    if given is not None:
        if given < least:
            raise SettingError("shard_size", f"must be at least {least} for {wanted} neighbours")
        return given
    room = SHARD_BYTES if cluster.client else min(SHARD_BYTES, allowed_bytes() / 3)
    return max(min(int(room / each), max(int(count * LARGEST_SHARE), SMALLEST_USUAL_SHARD)), least)


class _ShardedSearch:
    def __init__(
        self, problem: Problem, cluster: Cluster, shard_size: int, progress: Progress
    ) -> None:
        if problem.settings.n_trees is not None:  # Then the recall only sizes samples and overlaps.
            problem = replace(
                problem, settings=replace(problem.settings, recall=SearchSettings.recall)
            )
        self.problem, self.cluster, self.shard_size = problem, cluster, shard_size
        self.settings, self.progress = problem.settings, progress
        self.blocks = self._blocks(problem.points)
        self.found: list[Found] = []
        self.work: list[str] = []
        self.share_left, self.recall = 1.0, 0.0

    def _blocks(self, rows: Stored) -> list[range]:
        count = 2 ** ((len(rows) - 1) // self.shard_size).bit_length()
        return [range(*ends) for ends in pairwise(len(rows) * n // count for n in range(count + 1))]

    def _map(
        self, task: Callable[[Item], Result], items: Sequence[Item], share: float
    ) -> list[Result]:
        """`share` is of the work that is left."""
        results, each = [], self.share_left * share / len(items)
        for result in self.cluster.map(task, items):
            results.append(result)
            self.share_left -= each
            self.progress(each, self.recall)
        return results

    def _aiming_at(self, recall: float) -> Problem:
        """With a seed of its own, so that no search repeats an earlier one's misses."""
        seed = int(stream_key(self.settings.seed, len(self.work))) >> 1
        n_trees = None if recall == 1 else self.settings.n_trees
        settings = replace(self.settings, recall=recall, seed=seed, n_trees=n_trees)
        return replace(self.problem, settings=settings)

    def run(self) -> Neighbors:
        count = len(self.problem.asking)
        size = min(self._sample_size(), count)
        if not self.problem.others:
            return ShardedNeighbors(*self._write())
        if count <= min(size, self.shard_size):  # The samples would be everyone.
            self.found = self._search_exactly(np.arange(count, dtype=np.int32), 0.95)
            return ShardedNeighbors(*self._write())
        if self.settings.recall == 1:
            self._search_all_blocks(1.0)
            return ShardedNeighbors(*self._write())
        rng = np.random.default_rng(stream_key(self.settings.seed, SAMPLE))
        askers = np.sort(rng.choice(count, size, replace=False)).astype(np.int32)
        truth = self.problem.merged(askers, self._search_exactly(askers, 0.05))
        steering, reporting = (Lists(*(field[half::2] for field in truth)) for half in (0, 1))
        self._approximate(steering)
        return ShardedNeighbors(
            *self._write(),
            recall=self._recall_of(reporting),
            sample_size=len(reporting.askers),
            work=" and ".join(self.work),
        )

    def _sample_size(self) -> int:
        """Of the two samples together: one to steer by, and one to report from."""
        misses_each = max(self.problem.others * (1 - self.settings.recall), 1e-9)
        return 2 * int(np.clip(MISSES_TO_SEE / misses_each, LEAST_SAMPLE, MOST_SAMPLE))

    def _search_exactly(self, askers: np.ndarray, share: float) -> list[Found]:
        """This reads every point, and so finds any bad one."""
        search = partial(tasks.search_blocks, self._aiming_at(1.0))
        return self._map(search, [(askers, [block]) for block in self.blocks], share)

    def _recall_of(self, truth: Lists) -> float:
        found = self.problem.merged(np.ascontiguousarray(truth.askers), self.found)
        return float(right_shares(truth.distances, found.distances).mean())

    def _approximate(self, steering: Lists) -> None:
        allowed, budget = 1 - self.settings.recall, BLOCK_PAIR_COST * len(self.blocks)
        # Few askers, or few points, are quicker to search for block by block than to deal.
        if len(self.blocks) > 1 and len(self.problem.asking) > 4 * len(steering.askers):
            planner = CutPlanner(self.problem, steering, self.shard_size)
            while (option := planner.next_cut()).cost < budget or self.settings.n_trees:
                parted = min(
                    option.parted.sum() / max(len(option.parted), 1), PARTED_SHARE * allowed
                )
                problem = self._aiming_at(1 - (MISSED_SHARE * allowed - parted))
                if not self._search_cut(problem, option.cut, option.growth / option.cost):
                    break
                budget, self.recall = budget - option.growth, self._recall_of(steering)
                if self.recall >= self.settings.recall or self.settings.n_trees:
                    return
        self._search_all_blocks(1 - MISSED_SHARE * allowed)

    def _search_cut(self, problem: Problem, cut: Cut, share: float) -> bool:
        """Returns False, having searched nothing, if a shard has too few points to fill a list."""

        def dealt(rows: Stored, overlap: bool) -> list[list[tasks.Piece]]:
            deal = partial(tasks.deal, problem.scratch, cut, rows, overlap)
            by_block = self._map(deal, self._blocks(rows), 0.05 * share)
            return [list(pieces) for pieces in zip(*by_block, strict=True)]

        def size(pieces: list[tasks.Piece]) -> int:
            return sum(piece.span.stop - piece.span.start for piece in pieces)

        members = dealt(problem.points, True)
        asking = dealt(problem.queries, False) if problem.queries else members
        if is_sound := min(map(size, members)) > problem.others:
            shards = [
                (own, askers if problem.queries else None)
                for own, askers in zip(members, asking, strict=True)
                if size(askers)
            ]
            log.info(f"Searching {len(shards)} shards of up to {max(map(size, members))} points.")
            self.found += self._map(partial(tasks.search_shard, problem), shards, 0.95 * share)
            self.work.append(f"a cut into {cut.shard_count} shards")
        for piece in members[0] + asking[0]:
            piece.ids.remove()
            piece.values.remove()
        return is_sound

    def _search_all_blocks(self, recall: float) -> None:
        work = [(askers, self.blocks) for askers in self._blocks(self.problem.asking)]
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
        by_block = self._map(write, self._blocks(self.problem.asking), 1.0)
        ids, distances = (
            self.cluster.scratch.concatenate(list(parts)).open(writable=True)
            for parts in zip(*by_block, strict=True)
        )
        return ids, distances
