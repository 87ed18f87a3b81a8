"""The loop in which threads work through the visits to cells without returning to Python.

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

BATCH_GROUPS = 64  # This many groups are drawn at once, so that their cache misses overlap.
LOSS, LOSS_SAMPLES = range(2)  # Indices into a thread's `losses`.


class Stretch(NamedTuple):
    """The parameters of the consecutive visits that one call of `run_visits` works through."""

    key: np.uint64
    stop: int  # One more than the number of the last visit.
    first_sweep: int
    rates: np.ndarray  # The learning rate of each sweep, from `first_sweep` on.
    groups_per_sweep: float
    negatives: int
    negative_weight: float
    weight_decay: float
    # First order has one matrix. If all negatives came from the target block, they would push the
    # two blocks apart as wholes, which costs two points of F1. With this flag, about half come from
    # the source block, whose lock the visit also holds.
    negatives_from_both: bool


class Mixture(NamedTuple):
    """The blocks that a cell's negatives are drawn from, and how many it draws."""

    target_block: int
    source_block: int
    from_source: float  # The probability that a negative comes from the source block.
    factor: float  # The cell draws this multiple of the usual number of negatives.


class Batch(NamedTuple):
    """One thread's buffers for the nodes drawn for `BATCH_GROUPS` groups."""

    sources: np.ndarray
    targets: np.ndarray
    negatives: np.ndarray


def make_batch(most_negatives: int) -> Batch:
    """Allocate a `Batch`, with spare entries for prefetching and for whole-vector stores."""
    sizes = GROUP, GROUP, most_negatives
    return Batch(*(np.zeros((BATCH_GROUPS + 2) * size + LANES, np.uint32) for size in sizes))


@inline
def _whole_count(index: int, mean: float, key: Any) -> int:
    """Return term `index` of a sequence of whole numbers whose average is `mean`.

    The sum of any n consecutive terms is within 1 of n * mean. `key` sets the rounding's phase.
    """
    phase = (random_bits(key, 0) >> unsigned(11)) * 2.0**-53
    return signed((index + 1) * mean + phase) - signed(index * mean + phase)


@inline
def draw_samples(cells: Cells, cell: int, key: Any, first: int, count: int, batch: Batch) -> None:
    """Draw `count` of a cell's edges by weight, into `batch.sources` and `batch.targets`.

    `first` is the position in the random stream `key`. `count` is rounded up to whole vectors.
    """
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
    """Return the mixture for a cell that keeps the noise distribution exact over the graph."""
    source_block, target_block = divmod(cell, len(blocks.negative_factors))
    factor = blocks.negative_factors[target_block]
    if not from_both:
        return Mixture(target_block, source_block, 0.0, factor)
    both = factor + blocks.source_factors[source_block]
    return Mixture(target_block, source_block, 1 - factor / both, both / 2)


@inline
def _draw_members(blocks: Blocks, block: int, key: Any, counter: int) -> simd.Vector:
    """Draw a vector of LANES nodes from one block, by their weights as negatives."""
    start, stop = blocks.starts[block], blocks.starts[block + 1]
    return simd.gather(blocks.members[start:], alias.draw(blocks.noise[start:stop], key, counter))


@inline
def draw_negatives(
    blocks: Blocks, mixture: Mixture, key: Any, first: int, count: int, batch: Batch
) -> None:
    """Draw `count` negatives from the blocks of `mixture`, into `batch.negatives`.

    `first` is the position in the random stream `key`. `count` is rounded up to whole vectors.
    """
    for at in range(0, count, LANES):
        nodes = _draw_members(blocks, mixture.target_block, key, first + at)
        if mixture.from_source:
            others = _draw_members(blocks, mixture.source_block, key, first + at)
            coins = random_words(random_bits(key, 2), first + at)
            nodes = simd.where(coins < np.uint32(mixture.from_source * 2.0**32), others, nodes)
        simd.store(batch.negatives, at, nodes)


@inline
def _add_loss(scores: np.ndarray, count: int, negative_weight: float, losses: np.ndarray) -> None:
    """Add to `losses` the loss of a group's first sample, given its (1 + count, GROUP) scores.

    One sample from each batch is enough for a running estimate.
    """
    for k in range(1 + count):
        signed_score = scores[k, 0] if k else -scores[0, 0]
        loss = math.log1p(math.exp(signed_score)) if signed_score < 30 else signed_score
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
    workspace: Workspace,
    losses: np.ndarray,
) -> None:
    """Claim visits and train `model` on them in place, until the stretch has none left.

    All threads use the same `next_visit`, a one-element counter of the next unclaimed visit, and
    the same `turns_done`, which has a row for each lock that counts the visits that have released
    it. Both are incremented atomically.

    The other writable arguments belong to this thread. `batch` and `workspace` are overwritten, and
    the two entries of `losses` accumulate the measured loss and the number of samples measured.
    """
    while True:
        number = atomics.increment(next_visit, 0)
        if number >= stretch.stop:
            return
        sweep, visit = divmod(number, len(visits.cells))
        mask = visits.odd_sweep_mask * (sweep & 1)
        cell = visits.cells[visit] ^ mask
        locks = visits.locks[visit, 0], visits.locks[visit, 1] ^ mask
        key = random_bits(stretch.key, sweep * len(cells.shares) + cell)
        mixture = mixture_of(blocks, cell, stretch.negatives_from_both)
        mean_negatives = stretch.negatives * mixture.factor
        groups = _whole_count(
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
            size = min(BATCH_GROUPS, groups - first)
            used = 0
            count = 0
            draw_samples(cells, cell, key, first * GROUP, (size + 1) * GROUP, batch)
            to_draw = signed((size + 1) * mean_negatives) + 2
            draw_negatives(blocks, mixture, random_bits(key, 2), drawn, to_draw, batch)
            for group in range(size):
                count = _whole_count(first + group, mean_negatives, key)
                at = group * GROUP
                train_group(
                    model,
                    step,
                    batch.sources[at:],
                    batch.targets[at:],
                    batch.negatives[used:],
                    count,
                    workspace,
                )
                used += count
            drawn += used
            _add_loss(workspace.scores, count, stretch.negative_weight, losses)

        atomics.increment(turns_done, locks[0])
        if locks[1] != locks[0]:
            atomics.increment(turns_done, locks[1])
