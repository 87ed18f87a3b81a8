"""Exact search through an inverted index, which lists the points that use each column.

A query's products with all points of a block are summed column by column, so the work is in the
pairs of values that meet. The nearest points are then measured again, from their differences.
"""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from embedgraph.compute import simd
from embedgraph.compute.jit import inline, kernel, unsigned
from embedgraph.compute.memory import aligned_zeros, require_memory, round_up
from embedgraph.compute.threads import Workers
from embedgraph.rsfk.lists import CHUNK, NO_ID, empty_lists, insert, limit_of
from embedgraph.rsfk.recall import Recall
from embedgraph.rsfk.results import Neighbors, Progress
from embedgraph.rsfk.samples import reported_rows
from embedgraph.rsfk.settings import SearchSettings
from embedgraph.rsfk.sparse.reference import sparse_recalls
from embedgraph.rsfk.sparse.rows import Rows, checked_matrices, rows_of

BLOCK = 2**12  # Points whose sums stay in the first-level cache.
LANES = 16
QUERIES_PER_TASK = 2048
BYTES_PER_VALUE = 56  # In the input, its copies and the index.
# Products cannot tell apart squared distances under this share of the query's squared length.
RESOLUTION = 1e-9


class Block(NamedTuple):
    """The inverted index of the points from `first` on. Arrays by point are padded to LANES."""

    first: int
    starts: np.ndarray  # For each column, into the next two.
    places: np.ndarray
    values: np.ndarray
    squares: np.ndarray
    means: np.ndarray


def search_sparse(
    points: Any, settings: SearchSettings, queries: Any, progress: Progress
) -> Neighbors:
    has_queries = queries is not None
    given = [points, queries][: 1 + has_queries]
    count = given[-1].shape[0]
    others = settings.others(has_queries)
    length = round_up(others + 1, CHUNK)
    needed = sum(
        BYTES_PER_VALUE * getattr(each, "nnz", each.size) + 48 * each.shape[0] for each in given
    )
    job = f"finding {settings.number_neighbors} neighbours of {count:,} points"
    require_memory(needed + 32 * length * count, job, "ask for fewer")
    matrices = checked_matrices(points, queries)
    settings.check_count(points.shape[0], has_queries)
    sets, unit = rows_of(matrices, settings.metric)
    base, query_set = sets[0], sets[-1]
    with Workers(settings.threads) as workers:
        lists = empty_lists(count, length, workers)
        parts = workers.slices(count, QUERIES_PER_TASK)
        firsts = range(0, points.shape[0], BLOCK)
        column_count = 1 + max(int(rows.columns.max(initial=0)) for rows in sets)
        for first in firsts:
            block = _index(base, first, column_count)
            for _ in workers.map(partial(_offer, block, query_set, lists, not has_queries), parts):
                progress(1 / len(firsts) / len(parts), 1.0)
        ids = lists[:, :others].astype(np.uint32)
        del lists
        is_dot = settings.metric == "dot"
        keys = np.empty(ids.shape)
        finish = partial(_finish, base, query_set, is_dot, not has_queries, ids, keys)
        workers.run(finish, parts if others else [])
    if settings.number_neighbors > others:
        ids = np.column_stack([np.arange(count), ids])
        keys = np.column_stack([-query_set.squares if is_dot else np.zeros(count), keys])
    # Adding 0 turns a negated zero into a plain one.
    found = Neighbors(ids.astype(np.int32), _distances(keys + 0.0, settings.metric, unit))
    if others:
        rows = reported_rows(count, others, settings.seed, is_exact=True)
        recalls = sparse_recalls(matrices, settings.metric, rows, found.ids[rows], others)
        found.measured = Recall.of(recalls, others, count)
    return found


def _distances(keys: np.ndarray, metric: str, unit: float) -> np.ndarray:
    with np.errstate(over="ignore"):  # A distance past float32's range is written as inf.
        if metric in ("cosine", "correlation"):
            return (keys / 2).astype(np.float32)
        return (np.sqrt(keys) * unit if metric == "euclidean" else keys * unit * unit).astype(
            np.float32
        )


def _index(base: Rows, first: int, column_count: int) -> Block:
    starts = base.starts[first : first + BLOCK + 1]
    count = len(starts) - 1
    held = slice(starts[0], starts[-1])
    order = np.argsort(base.columns[held], kind="stable")
    places = np.repeat(np.arange(count, dtype=np.uint16), np.diff(starts))[order]
    sizes = np.bincount(base.columns[held], minlength=column_count)
    padding = 0, -count % LANES
    squares = np.pad(base.squares[first : first + count], padding, constant_values=np.inf)
    means = np.pad(base.means[first : first + count], padding)
    return Block(first, np.r_[0, sizes.cumsum()], places, base.values[held][order], squares, means)


def _offer(block: Block, query_set: Rows, lists: np.ndarray, skips_self: bool, part: slice) -> None:
    scratch = aligned_zeros((BLOCK,), np.float64), np.empty(LANES, np.int32)
    _offer_block(block, query_set, lists, skips_self, part.start, part.stop, *scratch)


@kernel
def _offer_block(
    block: Block,
    query_set: Rows,
    lists: np.ndarray,
    skips_self: bool,
    start: int,
    stop: int,
    sums: np.ndarray,
    offered: np.ndarray,
) -> None:
    """Offer a block's points to the queries from `start` to `stop`. `sums` begins and ends as 0."""
    for query in range(start, stop):
        for at in range(query_set.starts[query], query_set.starts[query + 1]):
            column = query_set.columns[at]
            value = query_set.values[at]
            for entry in range(unsigned(block.starts[column]), unsigned(block.starts[column + 1])):
                sums[block.places[entry]] += value * block.values[entry]
        limit = limit_of(lists, query)
        own_square, own_mean = query_set.squares[query], query_set.means[query]
        for first in range(0, len(block.squares), LANES):
            products = (
                simd.load(sums, first, LANES) - simd.load(block.means, first, LANES) * own_mean
            )
            squares = simd.load(block.squares, first, LANES) + own_square - 2 * products
            int_distances = simd.leading_bits(simd.maximum(squares, 0))
            simd.store(sums, first, simd.splat(0.0, LANES))
            hits = simd.bits(int_distances < limit)
            if hits:
                simd.store(offered, 0, int_distances)
            while hits:
                lane = simd.lowest_bit(hits)
                hits &= hits - 1
                point = block.first + first + lane
                if not (skips_self and point == query):
                    insert(lists, query, offered[lane], point)
                    limit = limit_of(lists, query)


def _finish(
    base: Rows,
    query_set: Rows,
    is_dot: bool,
    skips_self: bool,
    ids: np.ndarray,
    keys: np.ndarray,
    part: slice,
) -> None:
    """Measure and sort some lists. One that the products could not resolve meets every point."""
    _measure(base, query_set, is_dot, part.start, ids[part], keys[part])
    farthest = keys[part].max(axis=1)
    is_unresolved = (farthest > 0) & (farthest < RESOLUTION * query_set.squares[part])
    for query in part.start + np.flatnonzero(is_unresolved & (not is_dot)):
        every = np.arange(len(base.squares), dtype=np.uint32)[None]
        _measure(base, query_set, is_dot, query, every, squares := np.empty(every.shape))
        if skips_self:
            squares[0, query] = np.inf
        ids[query] = np.argsort(squares[0], kind="stable")[: ids.shape[1]]
        keys[query] = squares[0, ids[query]]
    order = np.argsort(keys[part], axis=1, kind="stable")
    for table in ids, keys:
        table[part] = np.take_along_axis(table[part], order, 1)


@inline
def _square_and_product(x: Rows, u: int, y: Rows, v: int) -> tuple[float, float]:
    """The squared length of two rows' difference, and their product."""
    square = product = 0.0
    i, j = x.starts[u], y.starts[v]
    while i < x.starts[u + 1] or j < y.starts[v + 1]:
        left = x.columns[i] if i < x.starts[u + 1] else NO_ID
        right = y.columns[j] if j < y.starts[v + 1] else NO_ID
        a = x.values[i] if left <= right else 0.0
        b = y.values[j] if right <= left else 0.0
        square += (a - b) * (a - b)
        product += a * b
        i += left <= right
        j += right <= left
    return square, product


@kernel
def _measure(
    base: Rows, query_set: Rows, is_dot: bool, first: int, ids: np.ndarray, keys: np.ndarray
) -> None:
    """Fill `keys` with the squared distances, or negated products, of the lists from `first` on."""
    for row in range(len(ids)):
        for place in range(ids.shape[1]):
            point = ids[row, place]
            square, product = _square_and_product(query_set, first + row, base, point)
            apart = query_set.means[first + row] - base.means[point]
            keys[row, place] = -product if is_dot else max(square - apart * apart, 0.0)
