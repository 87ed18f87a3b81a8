"""One SGD step for each edge, computed on the ball so that threads need no locks.

Let x be the source and y a candidate, which is the target or a negative. Their rooms are a = 1 -
|x|^2 and b = 1 - |y|^2, and gap = |x - y|^2. Then:

    root = sqrt(gap (gap + a b))               exp(-distance) = a b / (a b + 2 gap + 2 root)
    heading = (b (x - y) - gap y) / root       the unit vector at y along the geodesic to x

A candidate's probability P is the softmax of -distance, and its label is 1 for the target and 0 for
a negative. y travels rate * (label - P) along its heading, and x by the sum of the opposite moves.
So an edge takes three stages: measuring the gaps and rooms, computing the scalars of all candidates
side by side in SIMD lanes, and updating the rows.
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
    DRAW_BATCH,
    WANTED,
    Draws,
    Sampler,
    draw_negatives,
    prefetch_sources,
)
from embedgraph.poincare.rows import CACHE_LINE_VALUES, SUM_LANES

SPAN = 8  # Candidates whose scalars are computed together.
LEAD = 2  # Negatives are drawn this many edges ahead, so that their rows can be prefetched.
RING = 4  # Rows in the ring buffer of drawn candidates: a power of two above LEAD.
LEAST_GAP = 1e-100
LEAST_STEP = 1e-10

# These are the rows of the table of scalars, which has a column for each candidate. NEARNESS is
# exp(-distance), and POSITION is the column's own index. A candidate y moves by GROW * y + TOWARD *
# (x - y), and adds PULL * (x - y) to the source's step.
FIELDS = 9
GAP, ROOM, INVERSE_ROOT, NEARNESS, LABEL, POSITION, GROW, TOWARD, PULL = range(FIELDS)


@holds_constants
class Rows(NamedTuple):
    """The (nodes, width) float64 points, padded with zeros to a whole number of chunks."""

    points: np.ndarray
    width: int  # A Constant when a row is one chunk.
    lanes: Constant  # The width of a chunk.
    frozen: np.ndarray  # A mask of the rows that must not move.
    any_frozen: Constant


class Scratch(NamedTuple):
    """One thread's scratch arrays for `train_edges`."""

    ring: np.ndarray  # (RING, slots + DRAW_BATCH): the candidates of this edge and the next ones.
    scalars: np.ndarray  # (FIELDS, slots): the table of scalars.
    gradient: np.ndarray  # (width,): the source's step.


def make_scratch(negatives: int, width: int) -> Scratch:
    """Allocate a `Scratch`, with harmless values in the columns that no candidate fills."""
    slots = round_up(negatives + 1, SPAN)
    scalars = aligned_zeros((FIELDS, slots), np.float64)
    scalars[[GAP, ROOM]] = 1.0
    scalars[LABEL, 0] = 1.0
    scalars[POSITION] = np.arange(slots)
    ring = aligned_zeros((RING, slots + DRAW_BATCH), np.uint32)
    return Scratch(ring, scalars, aligned_zeros((width,), np.float64))


@inline
def _prefetch_chunk(rows: Rows, node: int, column: int) -> None:
    """Prefetch, for writing, the chunk of a node's row that begins at `column`."""
    for offset in range(0, rows.lanes, CACHE_LINE_VALUES):
        prefetch_to_write(simd.with_width(rows.points, rows.width), (node, column + offset))


@inline
def _is_movable(rows: Rows, node: int) -> bool:
    return not (rows.any_frozen and rows.frozen[node])


@inline
def _measure_candidates(
    rows: Rows, source: int, chosen: np.ndarray, count: int, scalars: np.ndarray
) -> None:
    """Write GAP and ROOM into `scalars` for the first `count` of `chosen`, four at a time."""
    points = simd.with_width(rows.points, rows.width)
    lanes = rows.lanes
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
def _fill_nearness(a: float, count: int, scalars: np.ndarray) -> float:
    """Write each candidate's INVERSE_ROOT and NEARNESS, and return the sum of NEARNESS.

    `a` is the source's room. The columns after the first `count` get a NEARNESS of 0.
    """
    nearnesses = simd.splat(0.0, SPAN)
    for n in range(0, scalars.shape[1], SPAN):
        gap = load(scalars, (GAP, n), SPAN)
        rooms = a * load(scalars, (ROOM, n), SPAN)
        root = simd.sqrt(gap * (gap + rooms))
        farness = rooms + 2.0 * gap + 2.0 * root
        inverse_product = 1.0 / (root * farness)
        present = load(scalars, (POSITION, n), SPAN) < count
        nearness = simd.where(present, rooms, 0.0) * root * inverse_product
        store(scalars, (INVERSE_ROOT, n), farness * inverse_product)
        store(scalars, (NEARNESS, n), nearness)
        nearnesses += nearness
    return simd.total(nearnesses)


@inline
def _plan_moves(
    rows: Rows,
    rule: Rule,
    rate: float,
    a: float,
    total: float,
    scalars: np.ndarray,
    upcoming: np.ndarray,
) -> tuple[float, bool]:
    """Write each candidate's GROW, TOWARD and PULL into `scalars`.

    `a` is the source's room, and `total` is the sum of NEARNESS. Returns the coefficient of x in
    the source's step, and whether any candidate may reach the boundary. This function reads no
    rows, so it uses the time to prefetch those of the `upcoming` candidates.
    """
    inward = simd.splat(0.0, SPAN)
    least_margin = simd.splat(1.0, SPAN)
    for n in range(0, scalars.shape[1], SPAN):
        for offset in range(SPAN):
            _prefetch_chunk(rows, upcoming[unsigned(n + offset)], 0)
        gap = load(scalars, (GAP, n), SPAN)
        b = load(scalars, (ROOM, n), SPAN)
        inverse_root = load(scalars, (INVERSE_ROOT, n), SPAN)
        step = rate * load(scalars, (LABEL, n), SPAN)
        step -= rate / total * load(scalars, (NEARNESS, n), SPAN)
        step = simd.where(gap > LEAST_GAP, step, 0.0)  # Equal points have no heading.
        outward = (0.5 * b * (b - a + gap) - gap) * inverse_root
        grow, along, margin = move(rule, step, outward, b)
        along = along * inverse_root
        step = step * inverse_root
        store(scalars, (GROW, n), grow - along * gap)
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
    upcoming: np.ndarray,
) -> tuple[float, float]:
    """Move the first `count` of `chosen` in place, and write the source's step to `scratch`.

    `inward` is the coefficient of x in that step. Returns the step's length, and its dot product
    with x.
    """
    points = simd.with_width(rows.points, rows.width)
    lanes = rows.lanes
    scalars = scratch.scalars
    squares = products = simd.splat(0.0, SUM_LANES)
    for column in range(0, rows.width, lanes):
        x = load(points, (source, column), lanes)
        step = inward * x
        for n in range(unsigned(count)):
            if column:
                _prefetch_chunk(rows, upcoming[n], column)
            y = load(points, (chosen[n], column), lanes)
            step += scalars[PULL, n] * (x - y)
            if _is_movable(rows, chosen[n]):
                moved = y + scalars[GROW, n] * y + scalars[TOWARD, n] * (x - y)
                store(points, (chosen[n], column), moved)
        store(scratch.gradient, column, step)
        squares = add_products(squares, step, step)
        products = add_products(products, step, x)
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
    """Move the source along `gradient`, and return whether it may have reached the boundary.

    `length` is the gradient's length, `product` its dot product with x, and `a` the room of x.
    """
    points = simd.with_width(rows.points, rows.width)
    lanes = rows.lanes
    outward = simd.splat(product / length, 1)
    grow, along, margin = move(rule, simd.splat(length, 1), outward, simd.splat(a, 1))
    for column in range(0, rows.width, lanes):
        x = load(points, (source, column), lanes)
        heading = load(gradient, column, lanes) * (1 / length)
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
    """Take one SGD step for each of the (edges, 2) `edges` in turn, updating `rows` in place.

    The learning rate goes linearly from `rates[0]` to `rates[1]`. `draws` and `scratch` belong to
    this thread and are overwritten, and `slots` is the width of `scratch.scalars`. Returns the sum
    of the targets' probabilities, the number of updates, and the number of points pulled back.
    """
    objective = 0.0
    updates = 0
    pullbacks = 0
    drawn = 0
    last = len(edges) - 1
    points = simd.with_width(rows.points, rows.width)
    scalars = simd.with_width(scratch.scalars, slots)
    scratch = Scratch(simd.with_width(scratch.ring, slots + DRAW_BATCH), scalars, scratch.gradient)
    rate_change = (rates[1] - rates[0]) / len(edges)
    edges = simd.with_width(edges, 2)
    # The first LEAD iterations only draw negatives, to fill the ring buffer.
    for e in range(-LEAD, len(edges)):
        later = unsigned(min(e + 3 * LEAD, last))
        sooner = unsigned(min(e + 2 * LEAD, last))
        prefetch_sources(sampler, edges[later, 0], edges[sooner, 0])
        upcoming_edge = edges[unsigned(min(e + LEAD, last))]
        upcoming = scratch.ring[(e + LEAD) & (RING - 1)]
        for column in range(0, rows.width, rows.lanes):
            _prefetch_chunk(rows, upcoming_edge[0], column)
        upcoming[0] = upcoming_edge[1]
        drawn = draw_negatives(
            sampler, draws, drawn, upcoming_edge[0], np.uint16(e + LEAD + 1), upcoming
        )
        if e < 0:
            continue
        source = edges[unsigned(e), 0]
        chosen = scratch.ring[e & (RING - 1)]
        count = signed(sampler.records[source, WANTED]) + 1

        a = max(room_of(points, source, rows.lanes), LEAST_ROOM)
        _measure_candidates(rows, source, chosen, count, scalars)
        total = _fill_nearness(a, count, scalars)
        rate = rates[0] + rate_change * (e + 1)
        inward, near_boundary = _plan_moves(rows, rule, rate, a, total, scalars, upcoming)
        length, product = _move_candidates(rows, source, inward, chosen, count, scratch, upcoming)
        if length >= LEAST_STEP and _is_movable(rows, source):
            near_boundary |= _move_source(rows, rule, source, a, scratch.gradient, length, product)
        if near_boundary:
            for n in range(count + 1):
                node = chosen[n] if n < count else source
                if _is_movable(rows, node):
                    pullbacks += confine_row(points, node, rule, rows.lanes)
        objective += scalars[NEARNESS, 0] / total
        updates += count + 1
    return objective, updates, pullbacks
