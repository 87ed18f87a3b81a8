"""Each node's partners: its nearest non-ancestors, called rivals, and then its ancestors."""

from typing import Any, NamedTuple

import numpy as np

from embedgraph.compute import simd
from embedgraph.compute.jit import inline, kernel, signed, unsigned
from embedgraph.compute.random import random_words
from embedgraph.compute.simd import Vector, add_products, load, store
from embedgraph.graph.adjacency import Adjacency, adjacency
from embedgraph.poincare.fit.frames import Points
from embedgraph.poincare.fit.tree import Tree

RIVALS = PROPOSALS = 16
GROUP = 4


class Partners(NamedTuple):
    """Node u's are `ids[starts[u]:starts[u + 1]]`, padded with the virtual root to whole groups."""

    starts: np.ndarray
    ids: np.ndarray
    ancestor_counts: np.ndarray
    rivals: np.ndarray  # (nodes, RIVALS): a snapshot, for other nodes to read.


def make_partners(tree: Tree, ancestors: Adjacency) -> Partners:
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
    """Of the GROUP points from `ids[at]` on."""
    rows, lanes, these = simd.with_width(points.rows, points.width), points.lanes, ids[at:]
    s0 = s1 = s2 = s3 = simd.splat(0.0, GROUP)
    for column in range(0, points.width, lanes):
        x = load(rows, (node, column), lanes)
        d0, d1 = (
            x - load(rows, (these[0], column), lanes),
            x - load(rows, (these[1], column), lanes),
        )
        s0, s1 = add_products(s0, d0, d0), add_products(s1, d1, d1)
        d2, d3 = (
            x - load(rows, (these[2], column), lanes),
            x - load(rows, (these[3], column), lanes),
        )
        s2, s3 = add_products(s2, d2, d2), add_products(s3, d3, d3)
    heights = simd.gather(rows, simd.convert(load(these, 0, GROUP), np.uint64) * points.width)
    return simd.totals((s0, s1, s2, s3)) + 2 * rows[node, 0] * heights, heights


@inline
def _farness(points: Points, node: int, ids: np.ndarray, into: np.ndarray) -> None:
    """Orders RIVALS points by their distance from the node. The virtual root is farthest."""
    for at in range(0, RIVALS, GROUP):
        spreads, heights = spreads_and_heights(points, node, ids, at)
        store(into, at, simd.where(load(ids, at, GROUP) == 0, np.inf, spreads / heights))


@inline
def _propose(
    partners: Partners, children: Adjacency, node: int, words: np.ndarray, proposals: np.ndarray
) -> None:
    """As in NN-descent: the rivals and children of its ancestors and rivals, and a stranger."""
    first, rivals = partners.starts[node] + RIVALS, partners.rivals
    for turn in range(PROPOSALS):
        word, kind = signed(words[turn]), turn % 8
        ancestor = partners.ids[
            unsigned(first + ((word & 0xFFFF) * partners.ancestor_counts[node] >> 16))
        ]
        rival = rivals[node, word & (RIVALS - 1)]
        if kind == 0:
            proposals[turn] = word * len(rivals) >> 32
        elif kind < 4:
            proposals[turn] = rivals[ancestor if kind < 3 else rival, word >> 16 & (RIVALS - 1)]
        else:
            parent = unsigned(node if kind == 4 else rival if kind == 5 else ancestor)
            start, fan = (
                children.starts[parent],
                children.starts[parent + unsigned(1)] - children.starts[parent],
            )
            # A leaf proposes some other node's child, which is harmless and needs no branch.
            place = start + ((word * 0x9E3779B9 & 0xFFFFFFFF) * fan >> 32)
            proposals[turn] = children.targets[unsigned(min(place, len(children.targets) - 1))]


@kernel
def find_rivals(
    points: Points,
    partners: Partners,
    children: Adjacency,
    key: Any,
    start: int,
    stop: int,
    numbers: np.ndarray,
    farness: np.ndarray,
) -> None:
    """Offer some nodes new rivals. The scratch arrays are (3, PROPOSALS) and (2, RIVALS)."""
    for node in range(start - 1, stop):
        # Each node's proposals are made, and fetched, while the node before it is served.
        coming, proposals = min(node + 1, stop - 1), numbers[(node + 1) & 1]
        store(numbers, 2, random_words(key, coming * PROPOSALS))
        _propose(partners, children, coming, numbers[2], proposals)
        for turn in range(PROPOSALS):
            simd.prefetch(points.rows, proposals[turn])
            simd.prefetch(points.rows, (proposals[turn], points.lanes - 1))
        if node < start or not partners.ancestor_counts[node]:
            continue
        ids, proposals = partners.ids[partners.starts[node] :], numbers[node & 1]
        _farness(points, node, ids, farness[0])
        _farness(points, node, proposals, farness[1])
        worst = simd.greatest(load(farness, 0, RIVALS))
        hits = simd.bits(load(farness, 1, PROPOSALS) < worst) & ~simd.bits(
            load(proposals, 0, PROPOSALS) == node
        )
        for at in range(RIVALS + partners.ancestor_counts[node]):
            hits &= ~simd.bits(load(proposals, 0, PROPOSALS) == ids[at])
        while hits:
            turn = simd.lowest_bit(hits)
            hits &= ~simd.bits(load(proposals, 0, PROPOSALS) == proposals[turn])
            if farness[1, turn] < worst:
                slot = simd.lowest_bit(simd.bits(load(farness, 0, RIVALS) == worst))
                ids[slot], farness[0, slot] = proposals[turn], farness[1, turn]
                worst = simd.greatest(load(farness, 0, RIVALS))


@kernel
def take_snapshot(partners: Partners, start: int, stop: int) -> None:
    for node in range(start, stop):
        store(partners.rivals, node, load(partners.ids, partners.starts[node], RIVALS))
