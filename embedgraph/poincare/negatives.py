"""The sampling of negatives for SGD.

The negatives of an edge (u, v) are distinct nodes, drawn by weight from all but u and its targets.
They are found by rejection: each edge has a new stamp, and a node is ruled out by writing that
stamp into its mark, so the marks never need clearing.
"""

from typing import Any, NamedTuple

import numpy as np

from embedgraph.compute import simd
from embedgraph.compute.jit import inline, signed, unsigned
from embedgraph.compute.memory import aligned_zeros
from embedgraph.compute.random import LANES, random_below, random_bits
from embedgraph.graph import alias
from embedgraph.graph.adjacency import Adjacency, first_at_least, has_edge

# Each source has a record of uint32 values that fills one cache line. These are its fields.
WANTED = 0  # Its number of negatives, which is lower than asked if too few are possible.
# The range of `graph.targets` that does not fit in the record. For most sources it is 0 to 0.
EXTRA_START = 1
EXTRA_STOP = 2
FIRST_TARGET = 3  # Its first targets fill the rest of the record, padded with the source itself.
RECORD_SIZE = 16
TARGETS_IN_RECORD = RECORD_SIZE - FIRST_TARGET

# With more extra targets than this per negative, searching them is faster than marking them all.
MARKED_TARGETS_PER_NEGATIVE = 32
DRAW_BATCH = 8  # This many draws are tested before checking whether enough were accepted.
POOL_SIZE = 512
STAMP_LIMIT = np.iinfo(np.uint16).max


class Sampler(NamedTuple):
    """The read-only tables from which negatives are drawn."""

    graph: Adjacency
    records: np.ndarray  # (nodes, RECORD_SIZE): each source's record.
    uniform: bool  # Whether all nodes weigh the same, so that `table` is not needed.
    table: np.ndarray  # The alias table of the nodes' weights.
    lightest_first: np.ndarray  # The nodes whose weight is not zero, in ascending order of weight.
    cumulative: np.ndarray  # The running totals of the weights in `lightest_first`.


class Draws(NamedTuple):
    """One thread's scratch space for drawing negatives, good for `STAMP_LIMIT` edges."""

    key: np.uint64
    pool: np.ndarray  # Nodes drawn in bulk, so that cache misses in the alias table overlap.
    marks: np.ndarray  # For each node, the stamp of the last edge that ruled it out.


def node_weights(edges: np.ndarray, node_count: int, power: float, smoothing: float) -> np.ndarray:
    """Return each node's weight as a negative, scaled so that the largest is 1.

    The weight is (the number of edges with the node as target + smoothing) ** power.
    """
    counts = np.bincount(edges[:, 1], minlength=node_count) + float(smoothing)
    weights = (counts / counts.max()) ** power
    weights[weights < 1e-300] = 0.0  # Subnormal weights cannot be drawn in proportion.
    return weights


def make_sampler(graph: Adjacency, weights: np.ndarray, negatives: int) -> Sampler:
    """Build the tables for drawing up to `negatives` nodes per edge, by `weights`."""
    drawable = weights > 0
    degrees = graph.degrees()
    lightest_first = np.argsort(weights, kind="stable")[np.count_nonzero(~drawable) :]
    drawable_targets = np.diff(np.r_[0, np.cumsum(drawable[graph.targets])][graph.starts])
    records = aligned_zeros((graph.node_count, RECORD_SIZE), np.uint32)
    records[:] = np.arange(graph.node_count)[:, None]
    records[:, WANTED] = np.minimum(len(lightest_first) - drawable_targets - drawable, negatives)
    records[:, EXTRA_START] = (graph.starts[:-1] + TARGETS_IN_RECORD) * (
        degrees > TARGETS_IN_RECORD
    )
    records[:, EXTRA_STOP] = graph.starts[1:] * (degrees > TARGETS_IN_RECORD)
    for place in range(TARGETS_IN_RECORD):
        sources = np.flatnonzero(degrees > place)
        records[sources, FIRST_TARGET + place] = graph.targets[graph.starts[sources] + place]
    return Sampler(
        graph,
        records,
        bool((weights == 1).all()),
        alias.alias_table(weights),
        lightest_first.astype(np.uint32),
        np.cumsum(weights[lightest_first]),
    )


def make_draws(key: np.uint64, node_count: int) -> Draws:
    return Draws(key, np.zeros(POOL_SIZE, np.uint32), np.zeros(node_count, np.uint16))


@inline
def prefetch_sources(sampler: Sampler, later: int, sooner: int) -> None:
    """Prefetch what `draw_negatives` will read for two upcoming sources.

    Each source should be passed twice. As `later`, its record is fetched. As `sooner`, that record
    is read to fetch its extra targets.
    """
    simd.prefetch(sampler.records, later)
    simd.prefetch(sampler.graph.targets, sampler.records[sooner, EXTRA_START])


@inline
def _refill_pool(sampler: Sampler, draws: Draws, drawn: int) -> None:
    """Overwrite `draws.pool` with nodes drawn by weight, from position `drawn` in the stream."""
    for place in range(0, POOL_SIZE, LANES):
        if sampler.uniform:
            nodes = simd.convert(
                random_below(draws.key, drawn + place, len(draws.marks)), np.uint32
            )
        else:
            nodes = alias.draw(sampler.table, draws.key, drawn + place)
        simd.store(draws.pool, place, nodes)


@inline
def _draw_remaining(
    sampler: Sampler, draws: Draws, source: int, stamp: Any, chosen: np.ndarray, filled: int
) -> None:
    """Fill the rest of `chosen`, from index `filled`, when plain rejection is too slow.

    That happens when the source's targets hold most of the weight. This draws only among the nodes
    no heavier than the heaviest one still allowed. The distribution stays the same, and a negative
    takes about as many tries as there are nodes ruled out, at worst.
    """
    key = random_bits(~draws.key, stamp)
    tries = 0
    nodes = sampler.lightest_first
    heaviest = len(sampler.lightest_first) - 1
    while filled <= sampler.records[source, WANTED]:
        node = nodes[heaviest]
        if draws.marks[node] == stamp or has_edge(sampler.graph, source, node):
            heaviest -= 1
            continue
        tries += 1
        mass = (random_bits(key, tries) >> unsigned(11)) * 2.0**-53 * sampler.cumulative[heaviest]
        node = nodes[first_at_least(sampler.cumulative, 0, heaviest, mass)]
        if draws.marks[node] != stamp and not has_edge(sampler.graph, source, node):
            draws.marks[node] = stamp
            chosen[filled] = node
            filled += 1


@inline
def draw_negatives(
    sampler: Sampler, draws: Draws, drawn: int, source: int, stamp: Any, chosen: np.ndarray
) -> int:
    """Write a source's negatives into `chosen`, from index 1, and update `draws` in place.

    Their number is the WANTED field of the source's record. DRAW_BATCH copies of the source follow
    them as padding, and `chosen[0]` is left for the target. `stamp` is a uint16 that must be new
    for each edge. `drawn` counts the random draws used so far, and its new value is returned.
    """
    graph = sampler.graph
    marks = draws.marks
    record = sampler.records[source]
    wanted = signed(record[WANTED])
    marks[source] = stamp
    for place in range(FIRST_TARGET, RECORD_SIZE):
        marks[record[place]] = stamp
    searching = record[EXTRA_STOP] > record[EXTRA_START] + MARKED_TARGETS_PER_NEGATIVE * wanted
    if not searching:
        for at in range(record[EXTRA_START], record[EXTRA_STOP]):
            marks[graph.targets[at]] = stamp
    filled = 1
    give_up = drawn + 16 * wanted + 64
    while filled <= wanted and drawn < give_up:
        place = drawn & (POOL_SIZE - 1)
        if place == 0:
            _refill_pool(sampler, draws, drawn)
        if searching:
            for node in draws.pool[place : place + DRAW_BATCH]:
                if has_edge(graph, source, node):
                    marks[node] = stamp
        accepted_bits = 0  # With two loops, no load of a mark has to wait for a store to `chosen`.
        for offset in range(DRAW_BATCH):
            node = draws.pool[unsigned(place + offset)]
            accepted_bits |= (marks[node] != stamp) << offset
            marks[node] = stamp
        for offset in range(DRAW_BATCH):
            chosen[unsigned(filled)] = draws.pool[unsigned(place + offset)]
            filled += accepted_bits >> offset & 1
        drawn += DRAW_BATCH
    if filled <= wanted:
        _draw_remaining(sampler, draws, source, stamp, chosen, filled)
    simd.store(chosen, wanted + 1, simd.splat(np.uint32(source), DRAW_BATCH))
    return drawn
