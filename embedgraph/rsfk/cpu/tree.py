"""One random sample tree: each node is split halfway between two of its points, or on an axis.

A node's random choices follow from its place in the order alone, so the tree is the same however
the work is divided among threads.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from embedgraph.compute import simd
from embedgraph.compute.constant import holds_constants
from embedgraph.compute.jit import inline, kernel, shared, signed, unsigned
from embedgraph.compute.random import below, random_bits
from embedgraph.rsfk.cpu.space import LANES, PADDING, Space, coordinate, prepared, sums_with
from embedgraph.rsfk.leaves import DEPTH, QUERY_START, QUERY_STOP, START, STOP

PROBES, PLANE_TRIES = 16, 4
SMALLEST_SIDE = 16  # A side has at least one in this many points, which bounds the depth.
DEEPEST = 400  # What that bound comes to.


class Tree(NamedTuple):
    key: np.uint64
    least: int  # Points in a leaf.
    most: int
    max_depth: int
    order: np.ndarray  # Of the base points.
    query_order: np.ndarray  # The same array, unless there are queries.
    has_queries: bool
    along_axes: bool = False  # Split at a value of one coordinate. Not for codes, or with queries.


@holds_constants
class _Scratch(NamedTuple):
    plane: Space  # For codes: one row, the difference of the two points.
    probes: np.ndarray
    margins: np.ndarray
    spare: np.ndarray
    stack: np.ndarray


def grow(base: Space, query_set: Space, tree: Tree, node: np.ndarray, depth: int) -> np.ndarray:
    """Split a node, down to leaves or to `depth`. Returns the nodes reached, in order."""
    size = node[STOP] - node[START]
    queries = node[QUERY_STOP] - node[QUERY_START]
    scratch = _Scratch(
        base._replace(rows=np.empty((1, base.rows.shape[1]), base.rows.dtype)),
        np.zeros(PROBES + PADDING, np.uint32),
        np.empty(max(size, queries) + PROBES, np.float32),
        np.empty(max(size, queries), np.uint32),
        np.empty((DEEPEST, len(node)), np.int64),
    )
    scratch.stack[0] = node
    reached = np.empty(
        (min(size // tree.least + 1, 2 ** min(depth - int(node[DEPTH]), 32)), len(node)), np.int64
    )
    return reached[: _grow(base, query_set, tree, min(depth, tree.max_depth), scratch, reached)]


@shared
def _fill_margins(
    base: Space, a: int, b: int, space: Space, ids: np.ndarray, scratch: _Scratch
) -> None:
    """Fill `scratch.margins` with how much nearer each of `ids` is to point a than to point b."""
    _set_plane(base, a, b, scratch.plane.rows[0])
    for at in range(0, len(ids), LANES):
        if base.packing:
            heights = sums_with(scratch.plane, 0, space, ids, at)
            margins = simd.convert(heights - (base.factors[a] - base.factors[b]) // 2, np.float32)
        else:
            apart = _float_margins(base, a, b, space, ids[at:])
            # Only the sign and the order of margins matter, and their leading bits keep both.
            margins = simd.reinterpret(simd.leading_bits(apart), np.float32)
        simd.store(scratch.margins, at, margins)


@inline
def _float_margins(base: Space, a: int, b: int, space: Space, ids: np.ndarray) -> simd.Vector:
    """The squared distances of the first 8 `ids` to point b, less those to point a.

    The difference is taken column by column. Otherwise a huge value in one column, such as a mark
    for missing data, would swamp both distances, and its rows would take sides at random.
    """
    number = space.factors.dtype.type
    roots = (
        simd.splat(number(1 if base.normalizes else math.sqrt(base.factors[a])), LANES),
        simd.splat(number(1 if base.normalizes else math.sqrt(base.factors[b])), LANES),
    )
    s0 = s1 = s2 = s3 = s4 = s5 = s6 = s7 = simd.splat(number(0), LANES)
    for column in range(0, space.rows.shape[1], LANES):
        for later in range(LANES, 2 * LANES):
            simd.prefetch(space.rows, (ids[later], column))
        ends = _numbers(base, a, column), _numbers(base, b, column)
        s0 += _apart(_numbers(space, ids[0], column), ends, roots)
        s1 += _apart(_numbers(space, ids[1], column), ends, roots)
        s2 += _apart(_numbers(space, ids[2], column), ends, roots)
        s3 += _apart(_numbers(space, ids[3], column), ends, roots)
        s4 += _apart(_numbers(space, ids[4], column), ends, roots)
        s5 += _apart(_numbers(space, ids[5], column), ends, roots)
        s6 += _apart(_numbers(space, ids[6], column), ends, roots)
        s7 += _apart(_numbers(space, ids[7], column), ends, roots)
    return simd.totals((s0, s1, s2, s3, s4, s5, s6, s7))


@inline
def _numbers(space: Space, point: Any, column: int) -> simd.Vector:
    """Up to 8 of a point's numbers, from `column` on, and then zeros."""
    left = space.rows.shape[1] - column
    return prepared(space, simd.load_first(space.rows, (point, column), left, LANES), point)


@inline
def _apart(x: simd.Vector, ends: Any, roots: Any) -> simd.Vector:
    """Each column's part of a margin. `roots` are those of the two ends' factors."""
    to_a = (x - ends[0]) * roots[0]
    to_b = (x - ends[1]) * roots[1]
    return (to_b - to_a) * (to_b + to_a)


@inline
def _set_plane(base: Space, a: int, b: int, plane: np.ndarray) -> None:
    """For codes, write the difference of points a and b to `plane`."""
    if base.packing:
        for at in range(0, len(plane), LANES):
            first, second = (
                simd.load(base.rows, (a, at), LANES),
                simd.load(base.rows, (b, at), LANES),
            )
            apart = simd.reinterpret(first, np.int16) - simd.reinterpret(second, np.int16)
            simd.store(plane, at, simd.reinterpret(apart, plane.dtype.type))


@inline
def _count(mask: simd.Vector) -> int:
    return simd.bit_count(simd.bits(mask))


@inline
def _median_of_probes(margins: np.ndarray) -> float:
    """The median of the first `PROBES` margins."""
    probes = simd.load(margins, 0, PROBES)
    median = margins[0]
    for i in range(PROBES):
        if _count(probes < margins[i]) <= PROBES // 2 <= _count(probes <= margins[i]):
            median = margins[i]
    return median


@inline
def _partition(ids: np.ndarray, threshold: float, key: Any, scratch: _Scratch) -> int:
    """Move the ids whose margins pass the threshold, and half of the ties, to the end.

    Returns how many stay in front.
    """
    left = right = 0
    for first in range(0, len(ids), PROBES):
        margins = simd.load(scratch.margins, first, PROBES)  # As bits, lest the compiler branch.
        sides = simd.bits(margins > threshold) | simd.bits(margins == threshold) & signed(
            random_bits(key, first)
        )
        for at in range(first, min(first + PROBES, len(ids))):
            moves = sides & 1
            sides = sides >> 1
            ids[unsigned(left)] = scratch.spare[unsigned(right)] = ids[unsigned(at)]
            left, right = left + 1 - moves, right + moves
    for at in range(right):
        ids[unsigned(left + at)] = scratch.spare[at]
    return left


@inline
def _choose_plane(
    base: Space, members: np.ndarray, key: Any, scratch: _Scratch
) -> tuple[int, int, float]:
    """Choose two of the members to split between, and the margin at which to split.

    The margin is 0, unless every pair tried splits a few probe points lopsidedly.
    """
    size = len(members)
    a = members[0]
    b = members[0]
    for attempt in range(PLANE_TRIES):
        first = below(random_bits(key, 2 * attempt), size)
        second = (first + 1 + below(random_bits(key, 2 * attempt + 1), size - 1)) % size
        a, b = members[first], members[second]
        _fill_margins(base, a, b, base, scratch.probes[:PROBES], scratch)
        if PROBES // 4 <= _count(simd.load(scratch.margins, 0, PROBES) > 0) <= PROBES * 3 // 4:
            return a, b, 0.0
    return a, b, _median_of_probes(scratch.margins)


@inline
def _fill_axis_margins(base: Space, members: np.ndarray, scratch: _Scratch) -> float:
    """Fill the margins along the axis on which the probes spread most. Returns their median."""
    probes = scratch.probes[:PROBES]
    widest, best = -1.0, 0
    for axis in range(base.words):
        low = high = coordinate(base, probes[0], axis)
        for probe in probes:
            value = coordinate(base, probe, axis)
            low, high = min(low, value), max(high, value)
        if high - low > widest:
            widest, best = high - low, axis
    origin = coordinate(base, probes[0], best)
    median = 0.0
    for ids in probes, members:
        for at in range(len(ids)):
            simd.prefetch(base.rows, ids[min(at + PADDING, len(ids) - 1)])
            apart = simd.splat(coordinate(base, ids[at], best), 1) - origin
            simd.store(scratch.margins, at, simd.reinterpret(simd.leading_bits(apart), np.float32))
        if ids is probes:
            median = _median_of_probes(scratch.margins)
    return median


@inline
def _split(
    base: Space, query_set: Space, tree: Tree, node: np.ndarray, scratch: _Scratch
) -> tuple[int, int]:
    """Split a node in two. Returns where the second child begins, among points and queries."""
    members = tree.order[node[START] : node[STOP]]
    key = random_bits(tree.key, node[START] << 32 | node[STOP])
    for probe in range(PROBES):
        place = below(random_bits(key, 2 * PLANE_TRIES + probe), len(members))
        scratch.probes[probe] = members[place]
    if not base.packing and tree.along_axes:
        a = b = members[0]
        threshold = _fill_axis_margins(base, members, scratch)
    else:
        a, b, threshold = _choose_plane(base, members, key, scratch)
        _fill_margins(base, a, b, base, members, scratch)
    least = max(tree.least, len(members) // SMALLEST_SIDE)
    cut = node[START] + min(
        max(_partition(members, threshold, ~key, scratch), least), len(members) - least
    )
    if not tree.has_queries:
        return cut, cut
    queries = tree.query_order[node[QUERY_START] : node[QUERY_STOP]]
    _fill_margins(base, a, b, query_set, queries, scratch)
    return cut, node[QUERY_START] + _partition(queries, threshold, ~key, scratch)


@kernel
def _grow(
    base: Space, query_set: Space, tree: Tree, depth: int, scratch: _Scratch, reached: np.ndarray
) -> int:
    """Split the node on top of the stack, depth first, down to leaves or to `depth`.

    Writes the nodes that it ends at to `reached`, and returns their number. A node without queries
    is dropped.
    """
    pending = 1
    count = 0
    while pending:
        node = scratch.stack[pending - 1]
        if node[QUERY_STOP] == node[QUERY_START]:
            pending -= 1
        elif node[STOP] - node[START] <= tree.most or node[DEPTH] >= depth:
            for field in range(len(node)):
                reached[count, field] = node[field]
            pending = pending - 1
            count = count + 1
        else:
            cut, query_cut = _split(base, query_set, tree, node, scratch)
            first = scratch.stack[pending]
            first[START], first[QUERY_START] = node[START], node[QUERY_START]
            first[STOP] = node[START] = cut
            first[QUERY_STOP] = node[QUERY_START] = query_cut
            first[DEPTH] = node[DEPTH] = node[DEPTH] + 1
            pending += 1
    return count
