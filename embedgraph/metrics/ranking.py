"""Where each linked node stands among all nodes, seen from its source.

For a source p, node q's key is |p - q|^2 times a scale. With 1 / (1 - |q|^2), keys go as hyperbolic
distances do. By product, the key is p . q instead. A few sources meet one tile of nodes at a time,
so no n x n matrix is ever held.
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
SOURCES = 4  # Sources whose sums share the registers.
TILE = 256
AXES_PER_CHECK = 24
MOST_TARGETS_COMPARED = 48  # With more, each node is placed among them by binary search.
WORK_PER_SLICE = 400_000_000


def ball_scales(points: np.ndarray) -> np.ndarray:
    return 1 / (1 - np.einsum("ij,ij->i", points, points))


def _tail_lengths(points: np.ndarray) -> np.ndarray:
    """For each check on a key, a little more than the length of each row's remaining axes.

    The product of two such lengths bounds what those axes can add to a dot product, rounding
    included.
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
    """A question is a complex number: a source, plus i times a limit on keys.

    numpy sorts those by source and then by limit.
    """

    def __init__(
        self, queries: np.ndarray, points: np.ndarray, scales: np.ndarray, by_product: bool = False
    ) -> None:
        """A source is its row of `queries`. By product, the scales must be 1."""
        count, dimension = points.shape
        self.by_product = Constant(by_product)
        self.queries = np.ascontiguousarray(queries)
        self.query_tails = _tail_lengths(queries) if by_product else np.empty((count, 0))
        # A row holds a node's coordinates, any tail lengths and its scale. The keys of the padding
        # are NaN, which is within no limit.
        width = dimension + self.query_tails.shape[1] + 1
        self.rows = np.full((round_up(count, TILE), width), np.nan)
        self.rows[:count, :dimension] = points
        self.rows[:count, -1] = scales
        if by_product:
            self.rows[:count, dimension:-1] = _tail_lengths(points)
        # A panel holds the rows of LANES nodes by column. Like scales stop together.
        self.panels = aligned_zeros((len(self.rows) // LANES, width, LANES), np.float64)
        by_scale = np.argsort(self.rows[:, -1], kind="stable").reshape(-1, LANES)
        for lane in range(LANES):
            self.panels[:, :, lane] = self.rows[by_scale[:, lane]]

    def questions(self, edges: np.ndarray) -> np.ndarray:
        """Each edge's source and its target's key."""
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
        """For sorted questions: the nodes whose keys are at most the limit, the source included."""
        owners, limits = questions.real.astype(np.uint32), questions.imag.copy()
        starts = np.r_[0, np.bincount(owners, minlength=len(self.queries)).cumsum()]
        sources = np.flatnonzero(np.diff(starts))
        reaches = limits[starts[sources + 1] - 1]
        order = np.argsort(reaches)  # Sources of like reach stop together.
        arrivals = np.zeros(len(limits), np.int64)

        def run(part: slice) -> int:
            # Repeating the last source fills the group; the kernel counts only the true ones.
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
    """Like `all_within`, but counting only the source's targets among some sorted edges."""
    earlier_sources = np.searchsorted(listed.real.copy(), questions.real)
    return np.searchsorted(listed, questions, "right") - earlier_sources


@inline
def _add_term(by_product: int, sums: Vector, nodes: Vector, source: Vector) -> Vector:
    """Add one axis to some keys. Both kernels sum through this, so equal points tie exactly."""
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
    """The keys of the tile that starts at panel `first`, for SOURCES sources.

    A key that is past its source's reach may be left unfinished, but is still past it.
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
            if by_product:  # Unlike squares, the terms to come may lower the sum.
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
    counts = simd.splat(0, COUNT_LANES)
    for at in range(0, TILE, COUNT_LANES):
        counts -= simd.where(load(tile, at, COUNT_LANES) <= limit, -1, 0)
    return simd.total(counts)


@inline
def _tally(tile: np.ndarray, keys: np.ndarray, arrivals: np.ndarray, start: int, stop: int) -> None:
    """Count each node of a tile under the first of `keys[start:stop]` that is no smaller."""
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
    count = len(sources) - SOURCES
    for first in range(0, len(panels), TILE // LANES):
        for at in range(0, count, SOURCES):
            _fill_keys(by_product, rows, tails, panels, first, sources[at:], reaches[at:], scratch)
            for member in range(min(SOURCES, count - at)):
                source = sources[at + member]
                _tally(scratch[member], limits, arrivals, starts[source], starts[source + 1])
