"""Pairs of a source and the end of a short random walk from it."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from embedgraph.compute import simd
from embedgraph.compute.jit import inline, kernel, unsigned
from embedgraph.compute.random import below, random_bits, stream_key
from embedgraph.compute.threads import Workers
from embedgraph.graph.adjacency import both_ways
from embedgraph.graph.alias import alias_table, alias_tables, draw_one
from embedgraph.line import grid
from embedgraph.line.plan import Schedule, TrainingGraph
from embedgraph.line.weights import as_copies

LEAST_WALKS = 2**20  # Drawn at a time.
WALKS_AT_ONCE = 256  # They step side by side, so that their misses in memory overlap.
STEPS_PER_SLICE = 2**20


class Walker(NamedTuple):
    starts: np.ndarray  # Where each node's edges begin.
    edges: np.ndarray  # Sorted by source.
    first_steps: np.ndarray  # The alias table of all edges, or empty if they weigh the same.
    later_steps: np.ndarray  # Likewise, one for each node.


def make_walker(graph: TrainingGraph, directed: bool) -> Walker:
    edges, weights = as_copies(graph.edges, graph.weights)
    if not directed:
        edges = both_ways(edges)
    starts = np.r_[0, np.cumsum(np.bincount(edges[:, 0], minlength=graph.node_count))]
    keys = edges[:, 0].astype(np.uint64) << np.uint64(32) | np.arange(len(edges), dtype=np.uint64)
    order = np.sort(keys).astype(np.uint32)  # Several times faster than a stable argsort.
    if weights is None:
        return Walker(starts, edges.take(order, 0), np.empty(0, np.uint64), np.empty(0, np.uint64))
    weights = weights[order if directed else order // 2]
    return Walker(starts, edges.take(order, 0), alias_table(weights), alias_tables(weights, starts))


def _sweeps_per_drawing(schedule: Schedule) -> int:
    if schedule.settings.walk_length == 1:
        return schedule.sweeps
    return math.ceil(LEAST_WALKS / max(schedule.samples_per_sweep, 1))


def sweeps_sharing_walks(schedule: Schedule, sweeps: range) -> Iterator[tuple[int, range]]:
    """Each sweep at which walks are drawn, with those of `sweeps` that use them."""
    step = _sweeps_per_drawing(schedule)
    for first in range(sweeps.start // step * step, sweeps.stop, step):
        yield first, range(max(first, sweeps.start), min(first + step, sweeps.stop))


def walked_cells(
    walker: Walker, blocks: grid.Blocks, schedule: Schedule, sweep: int, workers: Workers
) -> grid.Cells:
    """The walks drawn at a sweep, as the edges of the grid."""
    samples = min(_sweeps_per_drawing(schedule) * schedule.samples_per_sweep, schedule.samples)
    key = stream_key(schedule.settings.seed, 0, sweep)
    pairs = walk_pairs(walker, math.ceil(samples), schedule.settings.walk_length, key, workers)
    return grid.sort_into_cells(blocks, pairs, None, False)


def walk_pairs(
    walker: Walker, count: int, longest: int, key: np.uint64, workers: Workers
) -> np.ndarray:
    """Each length from 1 to `longest` is as likely. A walk that meets a dead end stops there."""
    pairs = np.empty((count, 2), np.uint32)

    def run(part: slice) -> None:
        _walk(walker, longest, key, part.start, pairs[part], np.empty(WALKS_AT_ONCE, np.int64))

    workers.run(run, workers.slices(count, STEPS_PER_SLICE // longest))
    return pairs


@inline
def _choose(table: np.ndarray, start: int, count: int, bits: Any) -> int:
    if len(table):
        return draw_one(table, start, count, bits)
    return start + below(bits, count)


@kernel
def _walk(
    walker: Walker, longest: int, key: Any, first: int, pairs: np.ndarray, places: np.ndarray
) -> None:
    """Walk number n takes n % longest + 1 steps. `places` holds each walk's latest edge."""
    edges, starts = simd.with_width(walker.edges, 2), walker.starts
    for at in range(0, len(pairs), WALKS_AT_ONCE):
        count, number = min(WALKS_AT_ONCE, len(pairs) - at), first + at
        for i in range(count):
            places[i] = _choose(
                walker.first_steps, 0, len(edges), random_bits(key, (number + i) * longest)
            )
            simd.prefetch(edges, places[i])
        for i in range(count):
            pairs[at + i, 0] = edges[unsigned(places[i]), 0]
        for lane in range(min(longest, count)):
            for step in range(1, (number + lane) % longest + 1):
                for i in range(lane, count, longest):
                    node = edges[unsigned(places[i]), 1]
                    start, stop = starts[node], starts[node + unsigned(1)]
                    if stop > start:
                        bits = random_bits(key, (number + i) * longest + step)
                        places[i] = _choose(walker.later_steps, start, stop - start, bits)
                        simd.prefetch(edges, places[i])
        for i in range(count):
            pairs[at + i, 1] = edges[unsigned(places[i]), 1]
