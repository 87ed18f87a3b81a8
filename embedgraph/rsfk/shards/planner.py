"""Choosing the next cut, by how many true pairs of neighbours it keeps in one shard."""

import math
from typing import NamedTuple

import numpy as np

from embedgraph.compute.random import stream_key
from embedgraph.rsfk.shards.cuts import Cut, Frame, make_cut
from embedgraph.rsfk.shards.merging import Lists
from embedgraph.rsfk.shards.tasks import Problem

OVERLAPS = 0.02, 0.04, 0.06, 0.09, 0.12, 0.16, 0.22
SAMPLE_PER_SHARD, LEAST_SAMPLE = 256, 8192
MOST_PAIRS = 16_384
FIRST_STEPS, LATER_STEPS = 8, 2  # Later cuts must differ from the first, to join what it parted.
PARTED_SHARE = 0.3  # Of the neighbours that may be missed.
SAMPLE, CUT = range(10, 12)  # Labels of random streams.


class Option(NamedTuple):
    cut: Cut
    growth: float  # The points in all shards, over the points.
    parted: np.ndarray  # Which pairs would still have shared no shard.
    cost: float  # The growth of all the cuts like it that would be needed.


class CutPlanner:
    def __init__(self, problem: Problem, truth: Lists, shard_size: int) -> None:
        self.settings = problem.settings
        self.has_queries = problem.queries is not None
        points = problem.points.open()
        rng = np.random.default_rng(self._key(SAMPLE))
        self.least_shards = len(points) / shard_size
        self.cut_count = 0
        wanted = max(LEAST_SAMPLE, int(SAMPLE_PER_SHARD * self.least_shards))
        ids = rng.choice(len(points), min(wanted, len(points)), replace=False)
        self.frame = Frame.around(sample := points[ids], self.settings.metric)
        self.sample = self.frame.place(sample, ids)
        # Equal points can stand in for one another, so parting them loses nothing.
        pairs = rng.permutation(np.flatnonzero(truth.distances > 0))[:MOST_PAIRS]
        query_ids = truth.query_ids[pairs // problem.others]
        neighbors = truth.ids.ravel()[pairs]
        self.query_ids = self.frame.place(problem.query_set.open()[query_ids], query_ids)
        self.neighbors = self.frame.place(points[neighbors], neighbors)
        self.parted = np.ones(len(pairs), bool)

    def _key(self, *labels: int) -> np.uint64:
        return stream_key(self.settings.seed, *labels)

    def _option(self, overlap: float) -> Option:
        depth = math.ceil(math.log(self.least_shards, 2 / (1 + overlap)))
        steps = LATER_STEPS if self.cut_count else FIRST_STEPS
        key = self._key(CUT, self.cut_count)
        cut = make_cut(self.frame, self.sample, depth, overlap, steps, key)
        parted = self.parted.copy()
        for query_ids, neighbors in zip(
            cut.shards_of(self.query_ids, not self.has_queries),
            cut.shards_of(self.neighbors, True),
            strict=True,
        ):
            parted[np.intersect1d(query_ids, neighbors, assume_unique=True)] = False
        allowed = PARTED_SHARE * (1 - self.settings.target) * len(parted)
        before = self.parted.sum()
        after = parted.sum()
        growth = (1 + overlap) ** depth
        if after <= allowed:
            return Option(cut, growth, parted, growth)
        cuts = math.log(before / allowed) / math.log((before + 1) / after)
        return Option(cut, growth, parted, growth * max(math.ceil(cuts), 2))

    def next_cut(self) -> Option:
        best = self._option(OVERLAPS[0])
        for overlap in OVERLAPS[1:]:
            if best.cost == best.growth:  # One cut is enough, and more overlap only costs more.
                break
            best = min(best, self._option(overlap), key=lambda option: option.cost)
        self.parted = best.parted
        self.cut_count = self.cut_count + 1
        return best
