"""The grid that lets threads train without conflicts: blocks of nodes, and cells of edges.

Cell (a, b) holds the edges from block a to block b, and draws its negatives from block b. Its
number is `a * blocks + b`. Cells with no block in common touch different rows, so they can train at
the same time, and the result does not depend on their timing.

A visit trains on samples from one cell. A sweep visits every cell once.
"""

from typing import NamedTuple

import numpy as np

from embedgraph.compute.jit import kernel, unsigned
from embedgraph.graph.alias import alias_tables

MOST_BLOCKS = 64
EDGES_PER_CELL = 2000  # With fewer, moving rows between cores costs more than a core adds.
# The largest ratio allowed between a block's shares of negatives and of samples.
MOST_IMBALANCE = 2.0


class Blocks(NamedTuple):
    """A division of the nodes into blocks, with the tables to draw negatives from each block."""

    of_node: np.ndarray  # The block of each node, as uint8.
    starts: np.ndarray  # Where each block begins in `members` and `noise`.
    members: np.ndarray  # The nodes, sorted by block.
    noise: np.ndarray  # For each block, an alias table of its members' weights as negatives.
    # Each block's share of the noise weight, divided by its share of the targets. Multiplying the
    # number of negatives by this keeps their distribution over the whole graph exact.
    negative_factors: np.ndarray
    # Each block's share of the noise weight, divided by its share of the sources. This is empty if
    # the two shares are too far apart for negatives to be drawn from source blocks.
    source_factors: np.ndarray

    @property
    def size(self) -> int:
        """The number of blocks, which is a power of two."""
        return len(self.negative_factors)


class Cells(NamedTuple):
    """The edges sorted by cell, with the tables to draw samples from each cell."""

    starts: np.ndarray  # Where each cell begins in `edges` and `tables`.
    edges: np.ndarray  # uint64, with the source in the low 32 bits and the target in the high 32.
    tables: np.ndarray  # Each cell's alias table of edge weights, or empty if all are equal.
    shares: np.ndarray  # Each cell's share of the samples.


class Visits(NamedTuple):
    """The order in which one sweep visits the cells, and the locks that enforce it.

    A lock guards one block of one matrix. Each visit holds two: those of its source block and its
    target block. Visits hold a lock in a fixed order, and a visit's turn is its place in that
    order.
    """

    cells: np.ndarray  # The cell of each visit.
    locks: np.ndarray  # (visits, 2): the locks of the source block and the target block.
    turns: np.ndarray  # (visits, 2): how many earlier visits of the sweep hold that lock.
    turns_per_sweep: np.ndarray  # How many visits of a sweep hold each lock.
    odd_sweep_mask: int  # Odd sweeps replace each target block b with b ^ odd_sweep_mask.

    def turns_before(self, number: int) -> np.ndarray:
        """Count how often each lock is held during the first `number` visits of the run."""
        sweep, visit = divmod(number, len(self.cells))
        in_this_sweep = np.zeros_like(self.turns_per_sweep)
        locks = self.locks[:visit] ^ [0, self.odd_sweep_mask * (sweep % 2)]
        np.maximum.at(in_this_sweep, locks.ravel(), self.turns[:visit].ravel() + 1)
        return sweep * self.turns_per_sweep + in_this_sweep


def degrees(edges: np.ndarray, weights: np.ndarray | None, node_count: int) -> np.ndarray:
    """Return the weighted out-degrees and in-degrees, as the rows of a (2, nodes) array."""
    totals = np.zeros((2, node_count))
    _add_degrees(edges, np.empty(0) if weights is None else weights, totals)
    return totals


@kernel
def _add_degrees(edges: np.ndarray, weights: np.ndarray, totals: np.ndarray) -> None:
    """Add each of the (edges, 2) edges' weights to its two ends in the (2, nodes) `totals`.

    Row 0 is for sources and row 1 for targets. If `weights` is empty, every edge weighs 1.
    """
    for e in range(len(edges)):
        for side in range(2):
            totals[side, edges[e, side]] += weights[e] if len(weights) else 1.0


def _is_balanced(first: np.ndarray, second: np.ndarray) -> bool:
    """Tell whether two arrays differ by less than a factor of `MOST_IMBALANCE` everywhere."""
    return bool((np.maximum(first, second) < MOST_IMBALANCE * np.minimum(first, second)).all())


def split_into_blocks(
    as_source: np.ndarray, as_target: np.ndarray, as_negative: np.ndarray, edge_count: int
) -> Blocks:
    """Split the nodes into as many blocks of about equal weight as the graph allows.

    The three arrays give each node's weight in that role. The number of threads plays no part, so
    it cannot affect the vectors.
    """
    heaviest_first = np.lexsort((-as_negative, -as_target))
    ranks = np.arange(len(as_target))
    count = min(MOST_BLOCKS, 2 ** int(np.log2(max(edge_count / EDGES_PER_CELL, 1)) / 2))
    of_node = np.empty(len(ranks), np.uint8)
    while True:
        # Going up the blocks and then back down, heaviest nodes first, evens out their weights.
        zigzag = ranks % (2 * count)
        of_node[heaviest_first] = np.minimum(zigzag, 2 * count - 1 - zigzag)
        sources, targets, negatives = (
            np.bincount(of_node, w / w.sum(), count) for w in (as_source, as_target, as_negative)
        )
        if _is_balanced(targets, negatives):
            break
        count //= 2  # A few hubs outweigh whole blocks, so try larger blocks.
    members = np.argsort(of_node, kind="stable").astype(np.uint32)
    starts = np.r_[0, np.cumsum(np.bincount(of_node))]
    noise = alias_tables(as_negative[members], starts)
    source_factors = negatives / sources if _is_balanced(sources, negatives) else np.empty(0)
    return Blocks(of_node, starts, members, noise, negatives / targets, source_factors)


def sort_into_cells(
    blocks: Blocks, edges: np.ndarray, weights: np.ndarray | None, both_ways: bool
) -> Cells:
    """Sort the edges into the cells between `blocks`, adding their reverses if `both_ways`."""
    count = blocks.size
    total = len(edges) * (1 + both_ways)
    weights_or_empty = np.empty(0) if weights is None else weights
    starts = np.zeros(count * count + 1, np.int64)
    cell_weights = np.zeros(count * count)
    packed = np.empty(total, np.uint64)
    ordered_weights = np.empty(total if len(weights_or_empty) else 0)
    _counting_sort(
        blocks.of_node,
        count,
        edges,
        weights_or_empty,
        both_ways,
        starts,
        cell_weights,
        packed,
        ordered_weights,
    )
    tables = (
        alias_tables(ordered_weights, starts) if len(weights_or_empty) else np.empty(0, np.uint64)
    )
    return Cells(starts, packed, tables, cell_weights / cell_weights.sum())


@kernel
def _counting_sort(
    block_of_node: np.ndarray,
    block_count: int,
    edges: np.ndarray,
    weights: np.ndarray,
    both_ways: bool,
    starts: np.ndarray,
    cell_weights: np.ndarray,
    packed: np.ndarray,
    ordered_weights: np.ndarray,
) -> None:
    """Sort the (edges, 2) edges by cell into `packed`, and their weights into `ordered_weights`.

    `starts` (cells + 1) and `cell_weights` (cells) must hold zeros. They receive the position where
    each cell begins, and its total weight. If `weights` is empty, every edge weighs 1.
    """
    for e in range(len(edges)):
        for side in range(1 + both_ways):
            cell = unsigned(
                block_of_node[edges[e, side]] * block_count + block_of_node[edges[e, 1 - side]]
            )
            starts[cell] += 1
            cell_weights[cell] += weights[e] if len(weights) else 1.0
    # The running totals mark the cells' ends. Filling each cell backwards turns them into starts.
    for cell in range(len(cell_weights)):
        starts[cell + 1] += starts[cell]
    for e in range(len(edges)):
        for side in range(1 + both_ways):
            source, target = edges[e, side], edges[e, 1 - side]
            cell = unsigned(block_of_node[source] * block_count + block_of_node[target])
            starts[cell] -= 1
            packed[unsigned(starts[cell])] = unsigned(source) | unsigned(target) << unsigned(32)
            if len(weights):
                ordered_weights[unsigned(starts[cell])] = weights[e]


def odd_sweep_mask(count: int, order: int) -> int:
    """Return the mask that odd sweeps XOR into the target block, for `count` blocks.

    In second order, the mask swaps the two halves of every odd sweep. Each sweep then starts in the
    half where the last one ended, so a cluster sends fewer rows between workers.
    """
    return count // 2 if order == 2 else 0


def plan_visits(count: int, order: int, only_cells: np.ndarray | None = None) -> Visits:
    """Order the cells between `count` blocks into rounds, within which no lock is needed twice.

    Round r pairs each block a with block a ^ r. First order has only one matrix, so it visits those
    pairs in one direction and then in the other. Consecutive rounds stay within the same aligned
    runs of blocks, which lets a cluster use such runs as its partitions.

    If `only_cells` is given, the plan covers just those cells, in the same order.
    """
    cells = np.arange(count * count) if only_cells is None else only_cells
    sources, targets = np.divmod(cells, count)
    in_order = np.lexsort((sources, (sources > targets) & (order == 1), sources ^ targets))
    locks = np.column_stack([sources, targets + count * (order == 2)])[in_order]
    turns = []
    times_held = [0] * (2 * count)
    for first, second in locks.tolist():
        turns.append((times_held[first], times_held[second]))
        times_held[first] += 1
        times_held[second] += second != first
    return Visits(
        cells[in_order],
        locks,
        np.array(turns),
        np.array(times_held),
        odd_sweep_mask(count, order) if only_cells is None else 0,
    )
