"""Training pairs made of a source node and the end of a short random walk from it."""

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

LEAST_WALKS = 2**20  # At least this many walks are drawn at a time, if the run needs so many.
WALKS_AT_ONCE = 256  # This many walks advance together, so that their cache misses overlap.
STEPS_PER_SLICE = 2**20


class Walker(NamedTuple):
    """A graph's adjacency lists, with the alias tables to draw the steps of a walk by weight."""

    starts: np.ndarray  # Where each node's edges begin.
    edges: np.ndarray  # (edges, 2), sorted by source.
    first_step_table: np.ndarray  # One alias table over all edges, or empty if all weigh the same.
    later_step_tables: np.ndarray  # An alias table over each node's edges, or empty likewise.


def make_walker(graph: TrainingGraph, directed: bool) -> Walker:
    """Sort the edges by source and build their alias tables. Undirected edges go both ways."""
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


def _sweeps_per_walk_draw(schedule: Schedule) -> int:
    """Return how many sweeps train on one draw of walks. Without walks, that is all of them."""
    if schedule.settings.walk_length == 1:
        return schedule.sweeps
    return math.ceil(LEAST_WALKS / max(schedule.samples_per_sweep, 1))


def sweeps_by_walk_draw(schedule: Schedule, sweeps: range) -> Iterator[tuple[int, range]]:
    """Split `sweeps` into runs that train on the same walks.

    Each item is the sweep at which the walks are drawn, and those of `sweeps` that use them.
    """
    step = _sweeps_per_walk_draw(schedule)
    for first in range(sweeps.start // step * step, sweeps.stop, step):
        yield first, range(max(first, sweeps.start), min(first + step, sweeps.stop))


def walked_cells(
    walker: Walker, blocks: grid.Blocks, schedule: Schedule, sweep: int, workers: Workers
) -> grid.Cells:
    """Draw the walks that begin to be used at `sweep`, and sort their pairs into cells."""
    samples = min(_sweeps_per_walk_draw(schedule) * schedule.samples_per_sweep, schedule.samples)
    key = stream_key(schedule.settings.seed, 0, sweep)
    pairs = walk_pairs(walker, math.ceil(samples), schedule.settings.walk_length, key, workers)
    return grid.sort_into_cells(blocks, pairs, None, False)


def walk_pairs(
    walker: Walker, count: int, walk_length: int, key: np.uint64, workers: Workers
) -> np.ndarray:
    """Return the first and last nodes of `count` random walks, as a (count, 2) array.

    Each length from 1 to `walk_length` is equally likely. A walk stops early at a dead end.
    """
    pairs = np.empty((count, 2), np.uint32)

    def run(part: slice) -> None:
        _walk(walker, walk_length, key, part.start, pairs[part], np.empty(WALKS_AT_ONCE, np.int64))

    workers.run(run, workers.slices(count, STEPS_PER_SLICE // walk_length))
    return pairs


@inline
def _draw_edge(table: np.ndarray, start: int, count: int, bits: Any) -> int:
    """Draw one of the `count` edges from index `start`, uniformly if `table` is empty."""
    if len(table):
        return draw_one(table, start, count, bits)
    return start + below(bits, count)


@kernel
def _walk(
    walker: Walker,
    walk_length: int,
    key: Any,
    first: int,
    pairs: np.ndarray,
    last_edges: np.ndarray,
) -> None:
    """Overwrite the (walks, 2) `pairs` with the ends of the walks numbered from `first`.

    Walk n takes n % walk_length + 1 steps, and depends only on `key` and n. `last_edges` is scratch
    space for the index of the latest edge of each of `WALKS_AT_ONCE` walks.
    """
    edges = simd.with_width(walker.edges, 2)
    starts = walker.starts
    for at in range(0, len(pairs), WALKS_AT_ONCE):
        count = min(WALKS_AT_ONCE, len(pairs) - at)
        number = first + at
        for i in range(count):
            last_edges[i] = _draw_edge(
                walker.first_step_table, 0, len(edges), random_bits(key, (number + i) * walk_length)
            )
            simd.prefetch(edges, last_edges[i])
        for i in range(count):
            pairs[at + i, 0] = edges[unsigned(last_edges[i]), 0]
        # Walks that are `walk_length` apart have the same length, so they advance together.
        for phase in range(min(walk_length, count)):
            for step in range(1, (number + phase) % walk_length + 1):
                for i in range(phase, count, walk_length):
                    node = edges[unsigned(last_edges[i]), 1]
                    start, stop = starts[node], starts[node + unsigned(1)]
                    if stop > start:
                        bits = random_bits(key, (number + i) * walk_length + step)
                        last_edges[i] = _draw_edge(
                            walker.later_step_tables, start, stop - start, bits
                        )
                        simd.prefetch(edges, last_edges[i])
        for i in range(count):
            pairs[at + i, 1] = edges[unsigned(last_edges[i]), 1]
