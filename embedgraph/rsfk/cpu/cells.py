"""Search by cells: each query is compared with the points of the cells nearest to it.

Without separate queries every comparison feeds both of its ends, so a pair is found if either
point probes the other's cell.
"""

import math
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from embedgraph.compute.jit import kernel
from embedgraph.compute.threads import Workers
from embedgraph.rsfk.cpu import join
from embedgraph.rsfk.cpu.centres import (
    MOST_CELLS,
    Centres,
    cells_of,
    gaps_of,
    nearest_cells,
    ranks_of,
)
from embedgraph.rsfk.cpu.kmeans import cluster_sample, means, neighboring_cells, rank_cells
from embedgraph.rsfk.cpu.space import Space
from embedgraph.rsfk.cpu.steps import Steps
from embedgraph.rsfk.lists import shared_limits_of
from embedgraph.rsfk.results import Grouping

CELLS_PER_ROOT = 3  # Of the number of points.
LISTS_PER_CELL = 4  # A cell holds on average at least this many times a list's length.
CROWDED = 4  # A cell with this many times the usual number of points may hold many equal ones.
PROBES_PER_TASK = 2**20
TASKS_PER_THREAD = 4
PAIRS_PER_TASK = 2**23


def cell_count(point_count: int, length: int) -> int:
    count = min(CELLS_PER_ROOT * math.sqrt(point_count), point_count / (LISTS_PER_CELL * length))
    return int(min(max(count, 1), MOST_CELLS))


class Cells:
    """The base points, grouped by their nearest centre.

    `order` lists them cell by cell, between `bounds`. Where many points are equal, a few stand for
    them all. The rest come last in `order`, in the runs `spare`, and nobody probes them.
    `ranked` is as `rank_cells` gives it.
    """

    def __init__(
        self, base: Space, length: int, key: np.uint64, workers: Workers, known: Grouping | None
    ) -> None:
        """`known` is from an earlier search of these points, in any form, if there was one."""
        rng = np.random.default_rng(key)
        wanted = cell_count(len(base.rows), length)
        sample, sample_homes = known[:2] if known else cluster_sample(base, wanted, rng, workers)
        self.centres = means(base.take(sample), sample_homes, int(sample_homes.max()) + 1)
        self.ranked = known[2][:, None] if known else rank_cells(base, self.centres, workers)
        self.homes = cells_of(self.ranked[:, 0])
        self.grouping = sample, sample_homes, self.homes
        self.count = len(self.centres.rows)
        order = np.argsort(self.homes, kind="stable").astype(np.uint32)
        runs = np.split(order, np.bincount(self.homes).cumsum())
        crowded = (run for run in runs if len(run) > CROWDED * len(order) / wanted)
        spares = [group for run in crowded for group in _spare_copies(base, run, 2 * length, rng)]
        is_probed = np.ones(len(order), bool)
        is_probed[np.concatenate([order[:0], *spares])] = False
        probed = order[is_probed[order]]
        self.order = np.concatenate([probed, *spares])
        self.bounds = np.searchsorted(self.homes[probed], np.arange(self.count + 1))
        cuts = np.cumsum([len(probed), *map(len, spares)])
        self.spare = np.column_stack([cuts[:-1], cuts[1:]])

    def renumber(self) -> None:
        """Note that the base points have been put in `order`."""
        self.homes = self.homes[self.order]
        self.ranked = self.ranked.take(self.order, axis=0)
        self.order = np.arange(len(self.order), dtype=np.uint32)


def _spare_copies(
    base: Space, members: np.ndarray, kept: int, rng: np.random.Generator
) -> Iterator[np.ndarray]:
    """Yield groups of at least `kept` equal points. Of each point, so many copies are in none."""
    hashes = np.empty(len(members), np.int64)
    _hash(base.rows, members, rng.integers(2**62, size=base.rows.shape[1:]), hashes)
    by_hash = np.argsort(hashes, kind="stable")
    _, starts, counts = np.unique(hashes[by_hash], return_index=True, return_counts=True)
    for start, count in np.column_stack([starts, counts])[counts >= 2 * kept]:
        yield from np.array_split(members[by_hash[start + kept : start + count]], count // kept - 1)


@kernel
def _hash(rows: np.ndarray, ids: np.ndarray, multipliers: np.ndarray, hashes: np.ndarray) -> None:
    for at in range(len(ids)):
        total = 0
        for column in range(rows.shape[1]):
            total += rows[ids[at], column] * multipliers[column]
        hashes[at] = total


class Prober:
    """The CPU's `CellSteps`, which fill the lists of `steps` from some cells."""

    def __init__(self, cells: Cells, steps: Steps) -> None:
        self.cells = cells
        self.steps = steps
        self.workers = steps.workers
        self.cell_count = cells.count
        self.cell_sizes = np.diff(cells.bounds)
        self.is_mutual = steps.query_set is steps.base
        self.ranked = (
            cells.ranked
            if self.is_mutual
            else rank_cells(steps.query_set, cells.centres, self.workers)
        )
        self.homes = cells_of(self.ranked[:, 0])
        self.probes_ranked = self.ranked.shape[1] - 1
        if self.is_mutual:
            self.query_order = cells.order[: cells.bounds[-1]]
        else:
            self.query_order = steps.order = np.argsort(self.homes, kind="stable").astype(np.uint32)
        self.gaps = np.full(steps.count, np.inf, np.float32)

    def join_homes(self) -> None:
        cells = self.cells
        runs = np.column_stack([cells.bounds[:-1], cells.bounds[1:]])
        if self.is_mutual:
            runs = query_runs = np.vstack([runs, cells.spare])
            joining = partial(self.steps.join, cells.order, cells.order, mode=join.WITHIN)
        else:
            cuts = np.searchsorted(self.homes[self.query_order], np.arange(cells.count + 1))
            query_runs = np.column_stack([cuts[:-1], cuts[1:]])
            joining = partial(self.steps.join, self.query_order, cells.order, mode=join.ONE_WAY)
        leaves = np.hstack([runs, query_runs])[query_runs[:, 0] < query_runs[:, 1]]
        pairs = int(np.diff(runs).ravel() @ np.diff(query_runs).ravel())
        most = min(len(leaves) * PAIRS_PER_TASK // max(pairs, 1), len(leaves) // 8)
        self.workers.run(joining, (leaves[part] for part in self.workers.slices(len(leaves), most)))

    def probe(
        self,
        ranks: range,
        width: int,
        rows: np.ndarray | None = None,
        progress: Callable[[float], object] = lambda share: None,
    ) -> float:
        cells = self.cells
        centres = Centres.all_of(cells.centres)
        if width < cells.count:
            every = np.arange(cells.count, dtype=np.uint32)
            near = neighboring_cells(cells.centres, every, width, self.workers)
            centres = centres._replace(candidates=near)
        queries = self.query_order if rows is None else rows[np.argsort(self.homes[rows])]
        query_set = self.steps.query_set
        limits = shared_limits_of(self.steps.lists)
        mode = join.MUTUAL if self.is_mutual else join.ONE_WAY

        def probe_from(part: slice) -> int:
            ids = queries[part]
            if width == cells.count and ranks.stop <= self.probes_ranked:
                keys = self.ranked[ids, 1 + ranks.start : 1 + ranks.stop]
            else:
                keys = nearest_cells(centres, query_set, ids, self.homes[ids], ranks, True)
            self.gaps[ids] = gaps_of(keys.max(axis=1))
            chosen = cells_of(keys)
            cuts = np.zeros(cells.count + 2, np.int64)
            visitors = np.empty(chosen.size, np.uint32)
            _group_by_cell(ids, chosen, cuts, visitors)
            leaves = np.column_stack([cells.bounds[:-1], cells.bounds[1:], cuts[:-2], cuts[1:-1]])
            self.steps.join(visitors, cells.order, leaves[cuts[:-2] < cuts[1:-1]], mode, limits)
            return int(np.diff(cuts[:-1]) @ self.cell_sizes)

        # Each task copies the cells that it probes, so small jobs get one task for each thread.
        fewest = max(len(queries) // (TASKS_PER_THREAD * self.workers.count), 2**17 // len(ranks))
        parts = self.workers.slices(len(queries), min(PROBES_PER_TASK // len(ranks), fewest))
        pairs = 0
        for compared in self.workers.map(probe_from, parts):
            pairs += compared
            progress(1 / len(parts))
        return pairs / len(queries) / len(ranks)

    def probes_needed(
        self, query_ids: np.ndarray, ids: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        base_homes = self.cells.homes
        ways = [(self.steps.query_set, query_ids, self.homes[query_ids], base_homes[ids])]
        if self.is_mutual:
            ways.append((self.steps.base, ids, base_homes[ids], base_homes[query_ids]))
        found = list(self.workers.map(lambda way: self._reach(*way), ways))
        return np.array([probes for probes, _ in found]), np.array([widths for _, widths in found])

    def _reach(
        self, space: Space, ids: np.ndarray, homes: np.ndarray, cells: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The probes and the width with which each point would reach a cell from its home."""
        centres = self.cells.centres
        probes = ranks_of(centres, space, ids, cells)
        widths = ranks_of(centres, centres, homes.astype(np.uint32), cells)
        return np.maximum(probes, 1) * (homes != cells), widths + 1


@kernel
def _group_by_cell(
    ids: np.ndarray, chosen: np.ndarray, cuts: np.ndarray, visitors: np.ndarray
) -> None:
    """List the points that chose cell c in `visitors[cuts[c] : cuts[c + 1]]`.

    `cuts` must be given as zeros.
    """
    for row in range(len(ids)):
        for cell in chosen[row]:
            cuts[cell + 2] += 1
    for cell in range(2, len(cuts)):
        cuts[cell] += cuts[cell - 1]
    for row in range(len(ids)):
        for cell in chosen[row]:
            visitors[cuts[cell + 1]] = ids[row]
            cuts[cell + 1] += 1
