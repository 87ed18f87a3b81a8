"""One SGD step for each edge, computed on the ball so that threads need no locks.

With x the source, y a candidate (the target or a negative), a and b their rooms, and
gap = |x - y|^2:

    root = sqrt(gap (gap + a b))               exp(-distance) = a b / (a b + 2 gap + 2 root)
    heading = (b (x - y) - gap y) / root       the unit vector at y along the geodesic to x

y travels rate * (label - P) along its heading, and x by the sum of the opposite moves. So an edge
takes three passes: distances, the scalars of all candidates side by side, and blends of two rows.
"""

from typing import NamedTuple

import numpy as np

from embedgraph.compute import simd
from embedgraph.compute.constant import Constant, holds_constants
from embedgraph.compute.jit import inline, kernel, signed, unsigned
from embedgraph.compute.memory import aligned_zeros, round_up
from embedgraph.compute.simd import add_products, load, maximum, prefetch_to_write, store
from embedgraph.geometry import LEAST_ROOM
from embedgraph.poincare.moves import Rule, confine_row, move, room_of
from embedgraph.poincare.negatives import (
    BLOCK,
    WANTED,
    Draws,
    Sampler,
    draw_negatives,
    prefetch_sources,
)
from embedgraph.poincare.rows import LINE, SUM_LANES

SPAN = 8  # Candidates whose scalars are computed together.
LEAD, RING = 2, 4  # Negatives are drawn LEAD edges ahead, and held in a ring.
LEAST_GAP = 1e-100
LEAST_STEP = 1e-10

# The rows of the table of scalars, which has a column for each candidate.
FIELDS = 9
GAP, ROOM, OVER_ROOT, NEARNESS, LABEL, POSITION, KEEP, TOWARD, PULL = range(FIELDS)


@holds_constants
class Rows(NamedTuple):
    """The points, padded with zeros to a whole number of chunks."""

    points: np.ndarray
    width: int  # A Constant when a row is one chunk.
    lanes: Constant  # The width of a chunk.
    frozen: np.ndarray  # Marks the rows that must not move.
    any_frozen: Constant


class Scratch(NamedTuple):
    ring: np.ndarray
    scalars: np.ndarray
    gradient: np.ndarray


def make_scratch(negatives: int, width: int) -> Scratch:
    slots = round_up(negatives + 1, SPAN)
    scalars = aligned_zeros((FIELDS, slots), np.float64)
    scalars[[GAP, ROOM]] = 1.0
    scalars[LABEL, 0] = 1.0
    scalars[POSITION] = np.arange(slots)
    ring = aligned_zeros((RING, slots + BLOCK), np.uint32)
    return Scratch(ring, scalars, aligned_zeros((width,), np.float64))


@inline
def _prefetch_chunk(rows: Rows, node: int, column: int) -> None:
    for offset in range(0, rows.lanes, LINE):
        prefetch_to_write(simd.with_width(rows.points, rows.width), (node, column + offset))


@inline
def _moves(rows: Rows, node: int) -> bool:
    return not (rows.any_frozen and rows.frozen[node])


@inline
def _measure(rows: Rows, source: int, chosen: np.ndarray, count: int, scalars: np.ndarray) -> None:
    """Fill in each candidate's GAP and ROOM, four at a time."""
    points, lanes = simd.with_width(rows.points, rows.width), rows.lanes
    for n in range(0, count, SUM_LANES):
        gap0 = gap1 = gap2 = gap3 = norm0 = norm1 = norm2 = norm3 = simd.splat(0.0, SUM_LANES)
        for column in range(0, rows.width, lanes):
            x = load(points, (source, column), lanes)
            y = load(points, (chosen[unsigned(n)], column), lanes)
            gap0, norm0 = add_products(gap0, x - y, x - y), add_products(norm0, y, y)
            y = load(points, (chosen[unsigned(n + 1)], column), lanes)
            gap1, norm1 = add_products(gap1, x - y, x - y), add_products(norm1, y, y)
            y = load(points, (chosen[unsigned(n + 2)], column), lanes)
            gap2, norm2 = add_products(gap2, x - y, x - y), add_products(norm2, y, y)
            y = load(points, (chosen[unsigned(n + 3)], column), lanes)
            gap3, norm3 = add_products(gap3, x - y, x - y), add_products(norm3, y, y)
        rooms = 1.0 - simd.totals((norm0, norm1, norm2, norm3))
        store(scalars, (GAP, n), maximum(simd.totals((gap0, gap1, gap2, gap3)), LEAST_GAP))
        store(scalars, (ROOM, n), maximum(rooms, LEAST_ROOM))


@inline
def _weigh(a: float, count: int, scalars: np.ndarray) -> float:
    """Fill in each candidate's OVER_ROOT and NEARNESS, exp(-distance). Returns the latter's sum."""
    nearnesses = simd.splat(0.0, SPAN)
    for n in range(0, scalars.shape[1], SPAN):
        gap, rooms = load(scalars, (GAP, n), SPAN), a * load(scalars, (ROOM, n), SPAN)
        root = simd.sqrt(gap * (gap + rooms))
        farness = rooms + 2.0 * gap + 2.0 * root
        over_both = 1.0 / (root * farness)
        present = load(scalars, (POSITION, n), SPAN) < count
        nearness = simd.where(present, rooms, 0.0) * root * over_both
        store(scalars, (OVER_ROOT, n), farness * over_both)
        store(scalars, (NEARNESS, n), nearness)
        nearnesses += nearness
    return simd.total(nearnesses)


@inline
def _plan(
    rows: Rows,
    rule: Rule,
    rate: float,
    a: float,
    total: float,
    scalars: np.ndarray,
    ahead: np.ndarray,
) -> tuple[float, bool]:
    """Fill in each candidate's blend, KEEP and TOWARD, and its PULL on the source.

    Returns the share of x itself in the source's step, and whether a row may reach the boundary.
    This pass reads no rows, so it is the one that fetches those of the edge `ahead`.
    """
    inward, least_margin = simd.splat(0.0, SPAN), simd.splat(1.0, SPAN)
    for n in range(0, scalars.shape[1], SPAN):
        for offset in range(SPAN):
            _prefetch_chunk(rows, ahead[unsigned(n + offset)], 0)
        gap, b = load(scalars, (GAP, n), SPAN), load(scalars, (ROOM, n), SPAN)
        over_root = load(scalars, (OVER_ROOT, n), SPAN)
        step = rate * load(scalars, (LABEL, n), SPAN)
        step -= rate / total * load(scalars, (NEARNESS, n), SPAN)
        step = simd.where(gap > LEAST_GAP, step, 0.0)  # Equal points have no heading.
        outward = (0.5 * b * (b - a + gap) - gap) * over_root
        grow, along, margin = move(rule, step, outward, b)
        along, step = along * over_root, step * over_root
        store(scalars, (KEEP, n), grow - along * gap)
        store(scalars, (TOWARD, n), along * b)
        store(scalars, (PULL, n), -a * step)
        inward -= step * gap
        least_margin = simd.minimum(least_margin, margin)
    return simd.total(inward), simd.bits(least_margin <= LEAST_ROOM) != 0


@inline
def _move_candidates(
    rows: Rows,
    source: int,
    inward: float,
    chosen: np.ndarray,
    count: int,
    scratch: Scratch,
    ahead: np.ndarray,
) -> tuple[float, float]:
    """Blend each candidate with x, and leave the source's step in `scratch.gradient`.

    Returns that step's length and its product with x.
    """
    points, lanes, scalars = simd.with_width(rows.points, rows.width), rows.lanes, scratch.scalars
    squares = products = simd.splat(0.0, SUM_LANES)
    for column in range(0, rows.width, lanes):
        x = load(points, (source, column), lanes)
        step = inward * x
        for n in range(unsigned(count)):
            if column:
                _prefetch_chunk(rows, ahead[n], column)
            y = load(points, (chosen[n], column), lanes)
            step += scalars[PULL, n] * (x - y)
            if _moves(rows, chosen[n]):
                moved = y + scalars[KEEP, n] * y + scalars[TOWARD, n] * (x - y)
                store(points, (chosen[n], column), moved)
        store(scratch.gradient, column, step)
        squares, products = add_products(squares, step, step), add_products(products, step, x)
    return np.sqrt(simd.total(squares)), simd.total(products)


@inline
def _move_source(
    rows: Rows,
    rule: Rule,
    source: int,
    a: float,
    gradient: np.ndarray,
    length: float,
    product: float,
) -> bool:
    """Returns whether the row may have reached the boundary."""
    points, lanes = simd.with_width(rows.points, rows.width), rows.lanes
    outward = simd.splat(product / length, 1)
    grow, along, margin = move(rule, simd.splat(length, 1), outward, simd.splat(a, 1))
    for column in range(0, rows.width, lanes):
        x, heading = (
            load(points, (source, column), lanes),
            load(gradient, column, lanes) * (1 / length),
        )
        store(points, (source, column), x + simd.total(grow) * x + simd.total(along) * heading)
    return simd.total(margin) <= LEAST_ROOM


@kernel
def train_edges(
    rows: Rows,
    edges: np.ndarray,
    sampler: Sampler,
    draws: Draws,
    rule: Rule,
    rates: tuple[float, float],
    scratch: Scratch,
    slots: int,
) -> tuple[float, int, int]:
    """Train on each edge in turn, as the rate goes in a line from `rates[0]` to `rates[1]`.

    `slots` is the width of the table of scalars. Returns the sum of the targets' probabilities,
    the number of points moved, and the number pulled back.
    """
    objective, updates, pullbacks, drawn, last = 0.0, 0, 0, 0, len(edges) - 1
    points, scalars = (
        simd.with_width(rows.points, rows.width),
        simd.with_width(scratch.scalars, slots),
    )
    scratch = Scratch(simd.with_width(scratch.ring, slots + BLOCK), scalars, scratch.gradient)
    edges, rate_change = simd.with_width(edges, 2), (rates[1] - rates[0]) / len(edges)
    for e in range(-LEAD, len(edges)):
        later, sooner = unsigned(min(e + 3 * LEAD, last)), unsigned(min(e + 2 * LEAD, last))
        prefetch_sources(sampler, edges[later, 0], edges[sooner, 0])
        coming, ahead = edges[unsigned(min(e + LEAD, last))], scratch.ring[(e + LEAD) & (RING - 1)]
        for column in range(0, rows.width, rows.lanes):
            _prefetch_chunk(rows, coming[0], column)
        ahead[0] = coming[1]
        drawn = draw_negatives(sampler, draws, drawn, coming[0], np.uint16(e + LEAD + 1), ahead)
        if e < 0:
            continue
        source, chosen = edges[unsigned(e), 0], scratch.ring[e & (RING - 1)]
        count = signed(sampler.cards[source, WANTED]) + 1

        a = max(room_of(points, source, rows.lanes), LEAST_ROOM)
        _measure(rows, source, chosen, count, scalars)
        total = _weigh(a, count, scalars)
        rate = rates[0] + rate_change * (e + 1)
        inward, near_boundary = _plan(rows, rule, rate, a, total, scalars, ahead)
        length, product = _move_candidates(rows, source, inward, chosen, count, scratch, ahead)
        if length >= LEAST_STEP and _moves(rows, source):
            near_boundary |= _move_source(rows, rule, source, a, scratch.gradient, length, product)
        if near_boundary:
            for n in range(count + 1):
                node = chosen[n] if n < count else source
                if _moves(rows, node):
                    pullbacks += confine_row(points, node, rule, rows.lanes)
        objective += scalars[NEARNESS, 0] / total
        updates += count + 1
    return objective, updates, pullbacks
