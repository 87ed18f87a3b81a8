"""Each row's own evidence of its recall: the trees' agreement, and the contrast in its list.

Where most trees put a point in one leaf with each of its neighbours, few neighbours can have
escaped them all. Where each neighbour was met just once, about as many were never met.

Trees can also agree and be wrong. A point far off the surface that holds the rest always meets the
points right below it. Its listed neighbours are then all about equally far, so a list with little
contrast between its nearer and its farthest distances is more doubtful.
"""

import math
from functools import partial

import numpy as np

from embedgraph.compute import simd
from embedgraph.compute.jit import inline, kernel, signed
from embedgraph.compute.memory import aligned_zeros
from embedgraph.rsfk.backend import ListSteps
from embedgraph.rsfk.leaves import QUERY_START, QUERY_STOP, START, STOP
from embedgraph.rsfk.lists import DISTANCE_OFFSET, EMPTY, NO_ID

TREES_KEPT = 32  # A byte for each, so that one vector compares two points' leaves.
FEWEST_TREES = 3  # Fewer cannot tell a neighbour met by luck from one that is always met.
FEWEST_NEIGHBORS = 8  # To judge a row by.
ENTRIES_PER_SLICE = 2**18
FULL_DOUBT = 2**16
TIED_CONTRAST = 2**23  # Equal distances are no evidence, so they count as a usual contrast.


class Agreement:
    """Remembers each point's leaf in the latest trees."""

    def __init__(self, steps: ListSteps, base_count: int, has_queries: bool, others: int) -> None:
        self.steps = steps
        self.others = others
        self.tree_count = 0
        counts = [base_count, steps.count] if has_queries else [base_count]
        self.leaves = [aligned_zeros((count, TREES_KEPT), np.uint8) for count in counts]

    def note_tree(self, leaves: np.ndarray) -> None:
        """Record the tree that the steps have just added for all rows."""
        column = self.tree_count % TREES_KEPT
        self.tree_count += 1
        if self.tree_count > TREES_KEPT and len(self.leaves) > 1:
            self.leaves[0][:, column] = 0  # Leaves without queries are not labelled again.
        # Leaves that are close in the tree's order get different labels. 0 is for no leaf.
        leaves = leaves[leaves[:, START].argsort()]
        labels = (np.arange(len(leaves)) % 255 + 1).astype(np.uint8)
        bounds = [leaves[:, [START, STOP]], leaves[:, [QUERY_START, QUERY_STOP]]]
        for table, order, runs in zip(self.leaves, self.steps.tree_orders(), bounds, strict=False):
            label = partial(_label, table, column, order, np.ascontiguousarray(runs), labels)
            parts = self.steps.workers.slices(len(runs), len(runs))
            self.steps.workers.run(lambda part: label(part.start, part.stop), parts)  # noqa: B023

    def doubts_of(self, rows: np.ndarray, lists: np.ndarray) -> np.ndarray:
        """For each of some rows' lists, a uint16 that is greater where the evidence is weaker."""
        doubts = np.empty(len(rows), np.uint16)
        used = (1 << min(self.tree_count, TREES_KEPT)) - 1
        judged = max(self.others, FEWEST_NEIGHBORS)
        tables = (self.leaves[0], self.leaves[-1])
        are_linear = self.steps.has_linear_distances
        _doubt(*tables, used, rows, lists, are_linear, self.others, judged, doubts)
        return doubts

    def doubts(self) -> np.ndarray:
        rows = np.arange(self.steps.count, dtype=np.uint32)
        workers = self.steps.workers
        parts = (
            rows[part] for part in workers.slices(len(rows), ENTRIES_PER_SLICE // self.steps.length)
        )
        doubts = workers.map(lambda some: self.doubts_of(some, self.steps.lists_of(some)), parts)
        return np.concatenate(list(doubts))


@kernel
def _label(
    table: np.ndarray,
    column: int,
    order: np.ndarray,
    runs: np.ndarray,
    labels: np.ndarray,
    start: int,
    stop: int,
) -> None:
    """Write the label of each leaf from `start` to `stop` into its points' rows of `table`."""
    for leaf in range(start, stop):
        for point in order[runs[leaf, 0] : runs[leaf, 1]]:
            table[point, column] = labels[leaf]


@inline
def _logarithm(int_distance: int, is_linear: bool) -> int:
    """A number that rises by the same amount each time that the distance doubles."""
    return signed(np.float32(int_distance).view(np.int32)) if is_linear else int_distance


@inline
def _contrast(entries: np.ndarray, are_linear: bool) -> int:
    """How much farther a list's last point is than the one a quarter of the way down it."""
    if entries[-1] == EMPTY:
        return 1
    near, far = (
        (entries[len(entries) // 4] >> 32) - DISTANCE_OFFSET,
        (entries[-1] >> 32) - DISTANCE_OFFSET,
    )
    contrast = _logarithm(far, are_linear) - _logarithm(near, are_linear)
    return contrast if contrast > 0 else TIED_CONTRAST


@kernel
def _doubt(
    base_leaves: np.ndarray,
    query_leaves: np.ndarray,
    used: int,
    rows: np.ndarray,
    lists: np.ndarray,
    are_linear: bool,
    others: int,
    judged: int,
    doubts: np.ndarray,
) -> None:
    """Fill `doubts` with a number for each of `rows`, which is greater where it is less sure.

    The two tables hold each point's leaf in each tree, and `used` has a bit for each tree. Of the
    first `judged` neighbours in a row's list, one that shared its leaf in at most one tree counts
    in full, and each further tree halves that. The sum is divided by the root of the list's
    contrast.
    """
    for at in range(len(rows)):
        own = simd.load(query_leaves, rows[at], TREES_KEPT)
        total = 0
        for place in range(judged):
            neighbor = np.uint32(lists[at, place])
            agreeing = 0
            if neighbor != NO_ID:
                same = simd.load(base_leaves, neighbor, TREES_KEPT) == own
                agreeing = simd.bit_count(simd.bits(same) & used)
            total += FULL_DOUBT >> max(agreeing - 1, 0)
        doubt = total / math.sqrt(_contrast(lists[at], are_linear))
        # Trees part equal points at random, but nothing is nearer than they are.
        has_only_equals = lists[at, others - 1] >> 32 == DISTANCE_OFFSET
        doubts[at] = 0 if has_only_equals else np.float32(doubt).view(np.int32) >> 15
