"""Threads working through the visits to the grid's cells, without returning to Python.

Visits are numbered through the whole run. A thread takes the next number, and waits until every
earlier visit that holds one of its two locks has ended. So each row sees the same updates in the
same order, however many threads there are.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from embedgraph.compute import atomics, simd
from embedgraph.compute.jit import inline, kernel, signed, unsigned
from embedgraph.compute.random import LANES, random_below, random_bits, random_words
from embedgraph.graph import alias
from embedgraph.line.cpu.group_kernel import GROUP, Model, Step, Workspace, train_group
from embedgraph.line.grid import Blocks, Cells, Visits

BATCH_GROUPS = 64  # Drawn at once, so that the misses in the tables overlap.
LOSS, LOSS_SAMPLES = 0, 1


class Stretch(NamedTuple):
    """Some consecutive visits."""

    key: np.uint64
    stop: int  # The number after the last.
    first_sweep: int
    rates: np.ndarray  # Of each sweep from that one.
    groups_per_sweep: float
    negatives: int
    negative_weight: float
    weight_decay: float
    # With one matrix, negatives from the targets' block alone push the two blocks apart as wholes,
    # which costs two points of F1. Half then come from the sources' block, which is held too.
    negatives_from_both: bool


class Mixture(NamedTuple):
    """Where a cell's negatives come from."""

    target_block: int
    source_block: int
    from_source: float  # The chance of each.
    share: float  # Of the usual number.


class Batch(NamedTuple):
    sources: np.ndarray
    targets: np.ndarray
    negatives: np.ndarray


def make_batch(most_negatives: int) -> Batch:
    sizes = GROUP, GROUP, most_negatives
    return Batch(*(np.zeros((BATCH_GROUPS + 2) * size + LANES, np.uint32) for size in sizes))


@inline
def _share_of_turn(turn: int, mean: float, key: Any) -> int:
    """Whole numbers, one for each turn, that add up to `mean` for each within 1."""
    phase = (random_bits(key, 0) >> unsigned(11)) * 2.0**-53
    return signed((turn + 1) * mean + phase) - signed(turn * mean + phase)


@inline
def draw_samples(cells: Cells, cell: int, key: Any, first: int, count: int, batch: Batch) -> None:
    start, stop = cells.starts[cell], cells.starts[cell + 1]
    for at in range(0, count, LANES):
        if len(cells.tables):
            places = alias.draw(cells.tables[start:stop], key, first + at)
        else:
            places = simd.convert(random_below(key, first + at, stop - start), np.uint32)
        edges = simd.gather(cells.edges[start:], places)
        simd.store(batch.sources, at, simd.convert(edges, np.uint32))
        simd.store(batch.targets, at, simd.convert(edges >> 32, np.uint32))


@inline
def mixture_of(blocks: Blocks, cell: int, from_both: bool) -> Mixture:
    source_block, target_block = divmod(cell, len(blocks.negative_shares))
    share = blocks.negative_shares[target_block]
    if not from_both:
        return Mixture(target_block, source_block, 0.0, share)
    both = share + blocks.source_shares[source_block]
    return Mixture(target_block, source_block, 1 - share / both, both / 2)


@inline
def _draw_members(blocks: Blocks, block: int, key: Any, counter: int) -> simd.Vector:
    start, stop = blocks.starts[block], blocks.starts[block + 1]
    return simd.gather(blocks.members[start:], alias.draw(blocks.noise[start:stop], key, counter))


@inline
def draw_negatives(
    blocks: Blocks, mixture: Mixture, key: Any, first: int, count: int, batch: Batch
) -> None:
    for at in range(0, count, LANES):
        nodes = _draw_members(blocks, mixture.target_block, key, first + at)
        if mixture.from_source:
            others = _draw_members(blocks, mixture.source_block, key, first + at)
            coins = random_words(random_bits(key, 2), first + at)
            nodes = simd.where(coins < np.uint32(mixture.from_source * 2.0**32), others, nodes)
        simd.store(batch.negatives, at, nodes)


@inline
def _add_loss(scores: np.ndarray, count: int, negative_weight: float, losses: np.ndarray) -> None:
    """The loss of the first sample of the last group: enough for a running estimate."""
    for k in range(1 + count):
        wrongness = scores[k, 0] if k else -scores[0, 0]
        loss = math.log1p(math.exp(wrongness)) if wrongness < 30 else wrongness
        losses[LOSS] += loss * (negative_weight if k else 1.0)
    losses[LOSS_SAMPLES] += 1


@kernel
def run_visits(
    model: Model,
    blocks: Blocks,
    cells: Cells,
    visits: Visits,
    stretch: Stretch,
    next_visit: np.ndarray,
    turns_done: np.ndarray,
    batch: Batch,
    space: Workspace,
    losses: np.ndarray,
) -> None:
    """Take visits until none is left. The last three arguments are the thread's own."""
    while True:
        number = atomics.increment(next_visit, 0)
        if number >= stretch.stop:
            return
        sweep, visit = divmod(number, len(visits.cells))
        twist = visits.twist * (sweep & 1)
        cell = visits.cells[visit] ^ twist
        locks = visits.locks[visit, 0], visits.locks[visit, 1] ^ twist
        key = random_bits(stretch.key, sweep * len(cells.shares) + cell)
        mixture = mixture_of(blocks, cell, stretch.negatives_from_both)
        mean_negatives = stretch.negatives * mixture.share
        groups = _share_of_turn(
            sweep, stretch.groups_per_sweep * cells.shares[cell], stretch.key + unsigned(cell)
        )
        step = Step(
            stretch.rates[sweep - stretch.first_sweep],
            stretch.negative_weight,
            stretch.weight_decay,
        )
        for side in range(2):
            turn = sweep * visits.turns_per_sweep[locks[side]] + visits.turns[visit, side]
            atomics.wait_for(turns_done, locks[side], turn)

        drawn = 0
        for first in range(0, groups, BATCH_GROUPS):
            size, used, count = min(BATCH_GROUPS, groups - first), 0, 0
            draw_samples(cells, cell, key, first * GROUP, (size + 1) * GROUP, batch)
            ahead = signed((size + 1) * mean_negatives) + 2
            draw_negatives(blocks, mixture, random_bits(key, 2), drawn, ahead, batch)
            for group in range(size):
                count, at = _share_of_turn(first + group, mean_negatives, key), group * GROUP
                train_group(
                    model,
                    step,
                    batch.sources[at:],
                    batch.targets[at:],
                    batch.negatives[used:],
                    count,
                    space,
                )
                used += count
            drawn += used
            _add_loss(space.scores, count, stretch.negative_weight, losses)

        atomics.increment(turns_done, locks[0])
        if locks[1] != locks[0]:
            atomics.increment(turns_done, locks[1])
