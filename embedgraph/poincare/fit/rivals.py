"""The search for each node's rivals, which are its nearest non-ancestors.

A node's partners are the nodes in its terms of the loss: first its rivals, then its ancestors.
"""

from typing import Any, NamedTuple

import numpy as np

from embedgraph.compute import simd
from embedgraph.compute.jit import inline, kernel, signed, unsigned
from embedgraph.compute.random import random_words
from embedgraph.compute.simd import Vector, add_products, load, store
from embedgraph.graph.adjacency import Adjacency, adjacency
from embedgraph.poincare.fit.frames import Points
from embedgraph.poincare.fit.tree import Tree

RIVALS = PROPOSALS = 16  # A node has this many rivals, and a search proposes as many new ones.
GROUP = 4  # Partners whose distances are computed together.


class Partners(NamedTuple):
    """The partners of all nodes. Those of node u are `ids[starts[u]:starts[u + 1]]`.

    Each list has RIVALS rivals and then the ancestors, padded to a multiple of GROUP. Node 0, the
    virtual root, fills the padding and any empty place for a rival.
    """

    starts: np.ndarray
    ids: np.ndarray
    ancestor_counts: np.ndarray
    rivals: np.ndarray  # (nodes, RIVALS): a snapshot that is safe to read during a search.


def make_partners(tree: Tree, ancestors: Adjacency) -> Partners:
    """Lay out each node's ancestors, in the tree's numbering, after an empty list of rivals."""
    renumbered = adjacency(tree.numbers[ancestors.edges()], len(tree.parents))
    counts = renumbered.degrees()
    starts = np.r_[0, np.cumsum(RIVALS + (counts + GROUP - 1) // GROUP * GROUP)]
    ids = np.zeros(starts[-1] + 1, np.uint32)
    shifts = starts[:-1] + RIVALS - renumbered.starts[:-1]
    ids[np.repeat(shifts, counts) + np.arange(len(renumbered.targets))] = renumbered.targets
    return Partners(starts, ids, counts, np.zeros((len(counts), RIVALS), np.uint32))


@inline
def spreads_and_heights(
    points: Points, node: int, ids: np.ndarray, at: int
) -> tuple[Vector, Vector]:
    """Return the spreads from `node` to the GROUP points from `ids[at]` on, and their heights."""
    rows = simd.with_width(points.rows, points.width)
    lanes = points.lanes
    group = ids[at:]
    s0 = s1 = s2 = s3 = simd.splat(0.0, GROUP)
    for column in range(0, points.width, lanes):
        x = load(rows, (node, column), lanes)
        d0 = x - load(rows, (group[0], column), lanes)
        d1 = x - load(rows, (group[1], column), lanes)
        s0 = add_products(s0, d0, d0)
        s1 = add_products(s1, d1, d1)
        d2 = x - load(rows, (group[2], column), lanes)
        d3 = x - load(rows, (group[3], column), lanes)
        s2 = add_products(s2, d2, d2)
        s3 = add_products(s3, d3, d3)
    heights = simd.gather(rows, simd.convert(load(group, 0, GROUP), np.uint64) * points.width)
    return simd.totals((s0, s1, s2, s3)) + 2 * rows[node, 0] * heights, heights


@inline
def _fill_distance_keys(points: Points, node: int, ids: np.ndarray, into: np.ndarray) -> None:
    """Overwrite `into` with a key for each of the first RIVALS `ids`, to order them by distance.

    The key is spread / y', which is proportional to cosh d. The virtual root's key is infinite.
    """
    for at in range(0, RIVALS, GROUP):
        spreads, heights = spreads_and_heights(points, node, ids, at)
        store(into, at, simd.where(load(ids, at, GROUP) == 0, np.inf, spreads / heights))


@inline
def _propose(
    partners: Partners, children: Adjacency, node: int, words: np.ndarray, proposals: np.ndarray
) -> None:
    """Overwrite `proposals` with PROPOSALS candidate rivals, one for each random word.

    As in NN-descent, candidates are neighbours of neighbours. Of every eight, one is a random node,
    two are rivals of an ancestor, and one is a rival of a rival. The other four are children: one
    of the node itself, one of a rival, and two of an ancestor.
    """
    first = partners.starts[node] + RIVALS
    rivals = partners.rivals
    for index in range(PROPOSALS):
        word = signed(words[index])
        kind = index % 8
        ancestor = partners.ids[
            unsigned(first + ((word & 0xFFFF) * partners.ancestor_counts[node] >> 16))
        ]
        rival = rivals[node, word & (RIVALS - 1)]
        if kind == 0:
            proposals[index] = word * len(rivals) >> 32
        elif kind < 4:
            proposals[index] = rivals[ancestor if kind < 3 else rival, word >> 16 & (RIVALS - 1)]
        else:
            parent = unsigned(node if kind == 4 else rival if kind == 5 else ancestor)
            start = children.starts[parent]
            child_count = children.starts[parent + unsigned(1)] - children.starts[parent]
            # For a leaf this picks some other node's child, which is harmless and saves a branch.
            place = start + ((word * 0x9E3779B9 & 0xFFFFFFFF) * child_count >> 32)
            proposals[index] = children.targets[unsigned(min(place, len(children.targets) - 1))]


@kernel
def find_rivals(
    points: Points,
    partners: Partners,
    children: Adjacency,
    key: Any,
    start: int,
    stop: int,
    buffers: np.ndarray,
    distance_keys: np.ndarray,
) -> None:
    """Improve the rivals of the nodes from `start` to `stop`, in place in `partners.ids`.

    A proposal replaces the farthest rival if it is nearer, and is neither the node itself nor
    already a partner. Other nodes' rivals are read from the snapshot, so the result does not depend
    on the threads.

    Two scratch arrays are overwritten. `buffers` is (3, PROPOSALS), for two nodes' proposals and
    the random words. `distance_keys` is (2, RIVALS), with a row for the rivals and one for the
    proposals.
    """
    for node in range(start - 1, stop):
        # Proposals are made one node ahead, so that their rows can be prefetched.
        next_node = min(node + 1, stop - 1)
        proposals = buffers[(node + 1) & 1]
        store(buffers, 2, random_words(key, next_node * PROPOSALS))
        _propose(partners, children, next_node, buffers[2], proposals)
        for index in range(PROPOSALS):
            simd.prefetch(points.rows, proposals[index])
            simd.prefetch(points.rows, (proposals[index], points.lanes - 1))
        if node < start or not partners.ancestor_counts[node]:
            continue
        ids = partners.ids[partners.starts[node] :]
        proposals = buffers[node & 1]
        _fill_distance_keys(points, node, ids, distance_keys[0])
        _fill_distance_keys(points, node, proposals, distance_keys[1])
        worst = simd.greatest(load(distance_keys, 0, RIVALS))
        hits = simd.bits(load(distance_keys, 1, PROPOSALS) < worst) & ~simd.bits(
            load(proposals, 0, PROPOSALS) == node
        )
        for at in range(RIVALS + partners.ancestor_counts[node]):
            hits &= ~simd.bits(load(proposals, 0, PROPOSALS) == ids[at])
        while hits:
            index = simd.lowest_bit(hits)
            hits &= ~simd.bits(load(proposals, 0, PROPOSALS) == proposals[index])
            if distance_keys[1, index] < worst:
                slot = simd.lowest_bit(simd.bits(load(distance_keys, 0, RIVALS) == worst))
                ids[slot] = proposals[index]
                distance_keys[0, slot] = distance_keys[1, index]
                worst = simd.greatest(load(distance_keys, 0, RIVALS))


@kernel
def take_snapshot(partners: Partners, start: int, stop: int) -> None:
    """Copy the current rivals of the nodes from `start` to `stop` into `partners.rivals`."""
    for node in range(start, stop):
        store(partners.rivals, node, load(partners.ids, partners.starts[node], RIVALS))
