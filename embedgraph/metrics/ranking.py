"""Counting how many nodes are at least as near to a source node as each of its targets is.

Nodes are compared by a key. For a source p, the key of node q is |p - q|^2 times q's scale. With
the scale 1 / (1 - |q|^2), keys are in the same order as hyperbolic distances from p. With
`by_product`, the key is the dot product p . q instead.

Keys are computed for a few sources and one tile of nodes at a time, so no n x n matrix is held.
"""

from collections.abc import Callable

import numpy as np

from embedgraph.compute import simd
from embedgraph.compute.constant import Constant
from embedgraph.compute.jit import inline, kernel, unsigned
from embedgraph.compute.memory import aligned_zeros, round_up
from embedgraph.compute.simd import Vector, load, store
from embedgraph.compute.threads import Workers
from embedgraph.graph.adjacency import first_at_least

LANES = 8
COUNT_LANES = 16
SOURCES = 4  # The number of sources whose partial keys are kept in registers at once.
TILE = 256
AXES_PER_CHECK = 24
MOST_TARGETS_COMPARED = 48  # A source with more targets finds each key's bin by binary search.
WORK_PER_SLICE = 400_000_000


def ball_scales(points: np.ndarray) -> np.ndarray:
    """Return each point's scale 1 / (1 - |q|^2), which orders keys by hyperbolic distance."""
    return 1 / (1 - np.einsum("ij,ij->i", points, points))


def _tail_lengths(points: np.ndarray) -> np.ndarray:
    """Return upper bounds on the norms of each row's trailing coordinates, as (rows, checks).

    A partial key is checked after every AXES_PER_CHECK coordinates, and a row's tail is the
    coordinates not yet summed. The product of two rows' tail lengths bounds what their tails can
    add to the dot product, rounding error included.
    """
    if points.shape[1] <= AXES_PER_CHECK:
        return np.empty((len(points), 0))
    peaks = np.abs(points).max(axis=1, keepdims=True)
    squares = np.square(points / np.where(peaks > 0, peaks, 1))  # So that no square overflows.
    parts = np.add.reduceat(squares, np.arange(0, points.shape[1], AXES_PER_CHECK), axis=1)
    lengths = np.sqrt(parts[:, ::-1].cumsum(axis=1))[:, ::-1]
    with np.errstate(over="ignore"):  # An infinite bound is still a bound.
        return peaks * (lengths[:, 1:] + 1e-5 * lengths[:, :1])


class Ranking:
    """The nodes' vectors, laid out for counting the nodes whose keys are within a limit.

    A question asks for that count for one source and one limit. It is stored as the complex number
    source + i * limit, because numpy sorts those by source and then by limit.
    """

    def __init__(
        self, queries: np.ndarray, points: np.ndarray, scales: np.ndarray, by_product: bool = False
    ) -> None:
        """Prepare to rank the rows of `points` from sources that are rows of `queries`.

        With `by_product`, all `scales` must be 1.
        """
        count, dimension = points.shape
        self.by_product = Constant(by_product)
        self.queries = np.ascontiguousarray(queries)
        self.query_tails = _tail_lengths(queries) if by_product else np.empty((count, 0))
        # A row holds a node's coordinates, any tail lengths, and its scale. The rows that pad the
        # last tile are NaN, so their keys are never within a limit.
        width = dimension + self.query_tails.shape[1] + 1
        self.rows = np.full((round_up(count, TILE), width), np.nan)
        self.rows[:count, :dimension] = points
        self.rows[:count, -1] = scales
        if by_product:
            self.rows[:count, dimension:-1] = _tail_lengths(points)
        # A panel holds the rows of LANES nodes, transposed. Nodes are sorted by scale, so that the
        # keys in a panel tend to exceed a limit together and their sums can stop early.
        self.panels = aligned_zeros((len(self.rows) // LANES, width, LANES), np.float64)
        by_scale = np.argsort(self.rows[:, -1], kind="stable").reshape(-1, LANES)
        for lane in range(LANES):
            self.panels[:, :, lane] = self.rows[by_scale[:, lane]]

    def questions(self, edges: np.ndarray) -> np.ndarray:
        """Return one question per edge: the edge's source, with its target's key as the limit."""
        keys = np.empty(len(edges))
        _pair_keys(
            self.by_product, self.queries, self.rows, edges[:, 0].copy(), edges[:, 1].copy(), keys
        )
        return edges[:, 0] + 1j * keys

    def all_within(
        self,
        questions: np.ndarray,
        workers: Workers,
        progress: Callable[[int], object] = lambda sources: None,
    ) -> np.ndarray:
        """Count, for each question, the nodes whose keys are at most its limit.

        The questions must be sorted. The source itself is counted like any other node.
        """
        owners = questions.real.astype(np.uint32)
        limits = questions.imag.copy()
        starts = np.r_[0, np.bincount(owners, minlength=len(self.queries)).cumsum()]
        sources = np.flatnonzero(np.diff(starts))
        reaches = limits[starts[sources + 1] - 1]  # Each source's largest limit.
        # Group sources with similar limits, so that their sums can stop early together.
        order = np.argsort(reaches)
        arrivals = np.zeros(len(limits), np.int64)

        def run(part: slice) -> int:
            # Pad the last group with copies of the last source, which the kernel does not count.
            group = np.pad(order[part], (0, SOURCES), mode="edge")
            asking = sources[group].astype(np.uint32), reaches[group]
            scratch = aligned_zeros((SOURCES, TILE), np.float64)
            _count_arrivals(
                self.by_product,
                self.queries,
                self.query_tails,
                self.panels,
                *asking,
                starts,
                limits,
                arrivals,
                scratch,
            )
            return part.stop - part.start

        most = min(max(WORK_PER_SLICE // self.rows.size, 4 * SOURCES), 512)
        for done in workers.map(run, workers.slices(len(sources), most)):
            progress(done)
        running = np.r_[0, arrivals.cumsum()]
        return running[1:] - running[starts[owners]]


def listed_within(listed: np.ndarray, questions: np.ndarray) -> np.ndarray:
    """Count, for each question, its source's targets whose keys are at most its limit.

    `listed` gives the edges to those targets, as the sorted result of `Ranking.questions`.
    """
    earlier_sources = np.searchsorted(listed.real.copy(), questions.real)
    return np.searchsorted(listed, questions, "right") - earlier_sources


@inline
def _add_term(by_product: int, sums: Vector, nodes: Vector, source: Vector) -> Vector:
    """Add one coordinate's term to a vector of partial keys.

    `_pair_keys` and `_fill_keys` both sum with this function, so equal points tie exactly.
    """
    if by_product:
        return simd.multiply_add(nodes, source, sums)
    apart = nodes - source
    return simd.multiply_add(apart, apart, sums)


@kernel
def _pair_keys(
    by_product: int,
    queries: np.ndarray,
    rows: np.ndarray,
    sources: np.ndarray,
    targets: np.ndarray,
    keys: np.ndarray,
) -> None:
    """Fill `keys` with the key of each target, as seen from the source at the same index."""
    for pair in range(len(keys)):
        gap = simd.splat(0.0, 1)
        for axis in range(queries.shape[1]):
            source = load(queries, (sources[pair], axis), 1)
            gap = _add_term(by_product, gap, load(rows, (targets[pair], axis), 1), source)
        store(keys, pair, gap * rows[targets[pair], -1])


@inline
def _fill_keys(
    by_product: int,
    rows: np.ndarray,
    tails: np.ndarray,
    panels: np.ndarray,
    first: int,
    group: np.ndarray,
    reaches: np.ndarray,
    out: np.ndarray,
) -> None:
    """Fill `out` with the keys of one tile of nodes, for the first SOURCES sources in `group`.

    The tile starts at panel `first`. `reaches` holds each source's largest limit. A key that is
    certain to exceed it may be left as a partial sum, which also exceeds it.
    """
    dimension = rows.shape[1]
    x0, x1, x2, x3 = rows[group[0]], rows[group[1]], rows[group[2]], rows[group[3]]
    tail0, tail1, tail2, tail3 = tails[group[0]], tails[group[1]], tails[group[2]], tails[group[3]]
    for panel in range(TILE // LANES):
        gap0 = gap1 = gap2 = gap3 = simd.splat(0.0, LANES)
        scale = load(panels, (first + panel, panels.shape[1] - 1), LANES)
        start = 0
        while True:
            stop = min(start + AXES_PER_CHECK, dimension)
            for axis in range(unsigned(start), unsigned(stop)):
                y = load(panels, (first + panel, axis), LANES)
                gap0 = _add_term(by_product, gap0, y, simd.splat(x0[axis], LANES))
                gap1 = _add_term(by_product, gap1, y, simd.splat(x1[axis], LANES))
                gap2 = _add_term(by_product, gap2, y, simd.splat(x2[axis], LANES))
                gap3 = _add_term(by_product, gap3, y, simd.splat(x3[axis], LANES))
            if stop == dimension:
                break
            least0, least1, least2, least3 = gap0, gap1, gap2, gap3
            if by_product:  # Unlike squares, the remaining products may lower the sum.
                check = unsigned(start) // unsigned(AXES_PER_CHECK)
                tail = load(panels, (first + panel, unsigned(dimension) + check), LANES)
                least0, least1 = gap0 - tail * tail0[check], gap1 - tail * tail1[check]
                least2, least3 = gap2 - tail * tail2[check], gap3 - tail * tail3[check]
            if not (
                simd.bits(least0 * scale <= reaches[0])
                | simd.bits(least1 * scale <= reaches[1])
                | simd.bits(least2 * scale <= reaches[2])
                | simd.bits(least3 * scale <= reaches[3])
            ):
                break
            start = stop
        store(out, (0, panel * LANES), gap0 * scale)
        store(out, (1, panel * LANES), gap1 * scale)
        store(out, (2, panel * LANES), gap2 * scale)
        store(out, (3, panel * LANES), gap3 * scale)


@inline
def _count_within(tile: np.ndarray, limit: float) -> int:
    """Count the keys in a tile that are at most `limit`."""
    counts = simd.splat(0, COUNT_LANES)
    for at in range(0, TILE, COUNT_LANES):
        counts -= simd.where(load(tile, at, COUNT_LANES) <= limit, -1, 0)
    return simd.total(counts)


@inline
def _tally(tile: np.ndarray, keys: np.ndarray, arrivals: np.ndarray, start: int, stop: int) -> None:
    """Add a tile's keys to the histogram `arrivals`, whose bins end at `keys[start:stop]`.

    Each key is counted in the first bin whose upper limit is no smaller, if there is one.
    """
    within = _count_within(tile, keys[stop - 1])
    if within and stop - start > MOST_TARGETS_COMPARED:
        for at in range(TILE):
            if tile[at] <= keys[stop - 1]:
                arrivals[first_at_least(keys, start, stop, tile[at])] += 1
        return
    while within:
        stop -= 1
        nearer = _count_within(tile, keys[stop - 1]) if stop > start else 0
        arrivals[stop] += within - nearer
        within = nearer


@kernel
def _count_arrivals(
    by_product: int,
    rows: np.ndarray,
    tails: np.ndarray,
    panels: np.ndarray,
    sources: np.ndarray,
    reaches: np.ndarray,
    starts: np.ndarray,
    limits: np.ndarray,
    arrivals: np.ndarray,
    scratch: np.ndarray,
) -> None:
    """Add the keys of all nodes to each source's histogram in `arrivals`.

    The bins of source s end at `limits[starts[s]:starts[s + 1]]`. The last SOURCES entries of
    `sources` are padding, and `scratch` is overwritten.
    """
    count = len(sources) - SOURCES
    for first in range(0, len(panels), TILE // LANES):
        for at in range(0, count, SOURCES):
            _fill_keys(by_product, rows, tails, panels, first, sources[at:], reaches[at:], scratch)
            for member in range(min(SOURCES, count - at)):
                source = sources[at + member]
                _tally(scratch[member], limits, arrivals, starts[source], starts[source + 1])
