"""Negatives for an edge (u, v): distinct nodes, drawn by weight, other than u and its targets."""

from typing import Any, NamedTuple

import numpy as np

from embedgraph.compute import simd
from embedgraph.compute.jit import inline, signed, unsigned
from embedgraph.compute.memory import aligned_zeros
from embedgraph.compute.random import LANES, random_below, random_bits
from embedgraph.graph import alias
from embedgraph.graph.adjacency import Adjacency, first_at_least, has_edge

# A source's card is one cache line: its number of negatives, where in the graph its further
# targets lie (0 to 0 for most sources of a hierarchy), and its first targets, padded with itself.
WANTED, FURTHER_START, FURTHER_STOP, FIRST_TARGET, CARD_SIZE = 0, 1, 2, 3, 16
TARGETS_ON_CARD = CARD_SIZE - FIRST_TARGET

MARKED_TARGETS_PER_NEGATIVE = 32  # A source with more targets has them searched, not marked.
BLOCK = 8  # Draws tested between looks at the count.
POOL_SIZE = 512
STAMP_LIMIT = np.iinfo(np.uint16).max


class Sampler(NamedTuple):
    graph: Adjacency
    cards: np.ndarray
    uniform: bool
    table: np.ndarray  # The alias table of the nodes' weights.
    lightest_first: np.ndarray  # The nodes whose weight is not zero.
    cumulative: np.ndarray  # Running totals of their weights.


class Draws(NamedTuple):
    """One thread's scratch space, good for `STAMP_LIMIT` edges."""

    key: np.uint64
    pool: np.ndarray  # Nodes drawn in bulk, so that the misses in the alias table overlap.
    marks: np.ndarray  # For each node, the stamp of the last edge that ruled it out.


def node_weights(edges: np.ndarray, node_count: int, power: float, smoothing: float) -> np.ndarray:
    """(Lines with the node as target + smoothing) ** power, scaled so that the largest is 1."""
    counts = np.bincount(edges[:, 1], minlength=node_count) + float(smoothing)
    weights = (counts / counts.max()) ** power
    weights[weights < 1e-300] = 0.0  # Subnormal weights cannot be drawn in proportion.
    return weights


def make_sampler(graph: Adjacency, weights: np.ndarray, negatives: int) -> Sampler:
    drawable, degrees = weights > 0, graph.degrees()
    lightest_first = np.argsort(weights, kind="stable")[np.count_nonzero(~drawable) :]
    drawable_targets = np.diff(np.r_[0, np.cumsum(drawable[graph.targets])][graph.starts])
    cards = aligned_zeros((graph.node_count, CARD_SIZE), np.uint32)
    cards[:] = np.arange(graph.node_count)[:, None]
    cards[:, WANTED] = np.minimum(len(lightest_first) - drawable_targets - drawable, negatives)
    cards[:, FURTHER_START] = (graph.starts[:-1] + TARGETS_ON_CARD) * (degrees > TARGETS_ON_CARD)
    cards[:, FURTHER_STOP] = graph.starts[1:] * (degrees > TARGETS_ON_CARD)
    for place in range(TARGETS_ON_CARD):
        sources = np.flatnonzero(degrees > place)
        cards[sources, FIRST_TARGET + place] = graph.targets[graph.starts[sources] + place]
    return Sampler(
        graph,
        cards,
        bool((weights == 1).all()),
        alias.alias_table(weights),
        lightest_first.astype(np.uint32),
        np.cumsum(weights[lightest_first]),
    )


def make_draws(key: np.uint64, node_count: int) -> Draws:
    return Draws(key, np.zeros(POOL_SIZE, np.uint32), np.zeros(node_count, np.uint16))


@inline
def prefetch_sources(sampler: Sampler, later: int, sooner: int) -> None:
    """Fetch what `draw_negatives` will read. Each source comes as `later`, and then as `sooner`."""
    simd.prefetch(sampler.cards, later)
    simd.prefetch(sampler.graph.targets, sampler.cards[sooner, FURTHER_START])


@inline
def _refill(sampler: Sampler, draws: Draws, drawn: int) -> None:
    for place in range(0, POOL_SIZE, LANES):
        if sampler.uniform:
            nodes = simd.convert(
                random_below(draws.key, drawn + place, len(draws.marks)), np.uint32
            )
        else:
            nodes = alias.draw(sampler.table, draws.key, drawn + place)
        simd.store(draws.pool, place, nodes)


@inline
def _draw_the_rest(
    sampler: Sampler, draws: Draws, source: int, stamp: Any, chosen: np.ndarray, filled: int
) -> None:
    """Finish a list for which plain rejection is too slow, as when u's targets hold most weight.

    Drawing only among the nodes no heavier than the heaviest one allowed keeps the distribution,
    and a draw succeeds at least once in as many tries as there are nodes ruled out.
    """
    key, tries = random_bits(~draws.key, stamp), 0
    nodes, heaviest = sampler.lightest_first, len(sampler.lightest_first) - 1
    while filled <= sampler.cards[source, WANTED]:
        node = nodes[heaviest]
        if draws.marks[node] == stamp or has_edge(sampler.graph, source, node):
            heaviest -= 1
            continue
        tries += 1
        mass = (random_bits(key, tries) >> unsigned(11)) * 2.0**-53 * sampler.cumulative[heaviest]
        node = nodes[first_at_least(sampler.cumulative, 0, heaviest, mass)]
        if draws.marks[node] != stamp and not has_edge(sampler.graph, source, node):
            draws.marks[node], chosen[filled] = stamp, node
            filled += 1


@inline
def draw_negatives(
    sampler: Sampler, draws: Draws, drawn: int, source: int, stamp: Any, chosen: np.ndarray
) -> int:
    """Fill `chosen[1:]` with the source's WANTED negatives, then BLOCK times the source.

    `stamp` is a uint16 that is new for each edge. `drawn` counts the draws used so far, and its
    new value is returned.
    """
    graph, marks, card = sampler.graph, draws.marks, sampler.cards[source]
    wanted = signed(card[WANTED])
    marks[source] = stamp
    for place in range(FIRST_TARGET, CARD_SIZE):
        marks[card[place]] = stamp
    searching = card[FURTHER_STOP] > card[FURTHER_START] + MARKED_TARGETS_PER_NEGATIVE * wanted
    if not searching:
        for at in range(card[FURTHER_START], card[FURTHER_STOP]):
            marks[graph.targets[at]] = stamp
    filled, give_up = 1, drawn + 16 * wanted + 64
    while filled <= wanted and drawn < give_up:
        place = drawn & (POOL_SIZE - 1)
        if place == 0:
            _refill(sampler, draws, drawn)
        if searching:
            for node in draws.pool[place : place + BLOCK]:
                if has_edge(graph, source, node):
                    marks[node] = stamp
        fresh = 0  # Two loops, so that no mark's load waits for a store to `chosen`.
        for offset in range(BLOCK):
            node = draws.pool[unsigned(place + offset)]
            fresh |= (marks[node] != stamp) << offset
            marks[node] = stamp
        for offset in range(BLOCK):
            chosen[unsigned(filled)] = draws.pool[unsigned(place + offset)]
            filled += fresh >> offset & 1
        drawn += BLOCK
    if filled <= wanted:
        _draw_the_rest(sampler, draws, source, stamp, chosen, filled)
    simd.store(chosen, wanted + 1, simd.splat(np.uint32(source), BLOCK))
    return drawn
