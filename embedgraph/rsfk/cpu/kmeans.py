"""A short k-means on codes, and each point's home: the cell whose centre is nearest to it."""

import numpy as np

from embedgraph.compute import simd
from embedgraph.compute.jit import kernel
from embedgraph.compute.threads import Workers
from embedgraph.rsfk.cpu.centres import Centres, cells_of, nearest_cells, ranks_of
from embedgraph.rsfk.cpu.space import Space

POINTS_PER_CENTRE = 24  # In the sample. More, or more rounds, gave no better cells.
ROUNDS = 3
SMALL, LARGE = 0.6, 1.4  # Times the mean size of a cell.
CELLS_PER_PIVOT = 16
HOMES_FOUND = 0.95  # The share of points whose nearest centre is among their pivot's candidates.
POINTS_TO_TRY_PIVOTS_ON = 512
RANKS_KEPT = 32  # For more probes than this, ranking the cells again is a small part of the work.
PAIRS_PER_TASK = 2**23


def cluster_sample(
    space: Space, count: int, rng: np.random.Generator, workers: Workers
) -> tuple[np.ndarray, np.ndarray]:
    """Group some points into up to `count` cells, whose `means` are the centres.

    Returns their ids and their cells. Near cells mostly have near numbers, and none is empty.
    """
    size = min(len(space.rows), POINTS_PER_CENTRE * count)
    ids = rng.choice(len(space.rows), size, replace=False)
    sample = space.take(ids)
    centres = sample.take(np.arange(count))
    for rounds_left in reversed(range(ROUNDS)):
        homes = _nearest(Centres.all_of(centres), sample, workers)
        if rounds_left:
            _even_out(sample, homes, count, rng)
        centres = means(sample, homes, count)
    pivots = centres.take(np.arange(-(-len(centres.rows) // CELLS_PER_PIVOT)))
    order = np.argsort(_nearest(Centres.all_of(pivots), centres, workers), kind="stable")
    return ids, np.argsort(order).astype(np.uint16)[np.unique(homes, return_inverse=True)[1]]


def rank_cells(space: Space, centres: Space, workers: Workers) -> np.ndarray:
    """A row for each point, with the keys of its nearest cells in order. The first is its home.

    Where that serves, a point is compared with a few pivots, and then only with the centres near
    its pivot. That finds the home alone. Otherwise, the next nearest come almost for free.
    """
    count = len(centres.rows)
    pivots = np.arange(0, count, CELLS_PER_PIVOT, dtype=np.uint32)
    by_pivot = Centres.all_of(centres.take(pivots))
    tried = space.take(np.linspace(0, len(space.rows) - 1, POINTS_TO_TRY_PIVOTS_ON).astype(int))
    guesses = pivots[_nearest(by_pivot, tried, workers)]
    ranks = ranks_of(centres, centres, guesses, _nearest(Centres.all_of(centres), tried, workers))
    width = int(np.quantile(ranks, HOMES_FOUND)) + 1
    if 2 * (width + len(pivots)) > count or len(space.rows) < 8 * count:
        return _ranked(Centres.all_of(centres), space, min(RANKS_KEPT, count), workers)
    near = Centres(centres, neighboring_cells(centres, pivots, width, workers))
    return _ranked(near, space, 1, workers, _nearest(by_pivot, space, workers))


def neighboring_cells(
    centres: Space, cells: np.ndarray, width: int, workers: Workers
) -> np.ndarray:
    """For each of some cells, the `width` cells whose centres are nearest to its own."""
    every = Centres.all_of(centres)

    def nearest_to(part: slice) -> np.ndarray:
        no_homes = np.zeros(len(cells[part]), np.uint16)
        return cells_of(nearest_cells(every, centres, cells[part], no_homes, range(width), False))

    parts = workers.slices(len(cells), PAIRS_PER_TASK // len(centres.rows))
    return np.concatenate(list(workers.map(nearest_to, parts)), dtype=np.uint32)


def _nearest(centres: Centres, space: Space, workers: Workers) -> np.ndarray:
    return cells_of(_ranked(centres, space, 1, workers)[:, 0])


def _ranked(
    centres: Centres, space: Space, count: int, workers: Workers, guesses: np.ndarray | None = None
) -> np.ndarray:
    """The keys of each point's nearest centres. Its guess is the row of candidates to look in."""
    keys = np.empty((len(space.rows), count), np.int32)
    if guesses is None:
        guesses = np.zeros(len(keys), np.uint16)
    order = np.argsort(guesses, kind="stable").astype(np.uint32)

    def assign(part: slice) -> None:
        ids = order[part]
        keys[ids] = np.sort(nearest_cells(centres, space, ids, guesses[ids], range(count), False))

    workers.run(assign, workers.slices(len(order), PAIRS_PER_TASK // centres.candidates.shape[1]))
    return keys


def _codes(space: Space) -> np.ndarray:
    return space.rows.view(np.int16 if space.packing == simd.PAIRS else np.uint8)


def _even_out(sample: Space, homes: np.ndarray, count: int, rng: np.random.Generator) -> None:
    """Halve the largest cells, and give the new halves the numbers of the smallest.

    A large cell is probed more often, and costs more each time. The points of the small cells get
    the home `count`, which is none.
    """
    sizes = np.bincount(homes, minlength=count)
    by_size = np.argsort(sizes, kind="stable")
    members = np.split(np.argsort(homes, kind="stable"), np.cumsum(sizes))
    for small, large in zip(by_size, by_size[::-1], strict=True):
        if sizes[large] <= LARGE * sizes.mean() or sizes[small] > SMALL * sizes.mean():
            break
        codes = _codes(sample)[members[large]].astype(np.int64)
        first, second = codes[rng.choice(len(codes), 2, replace=False)]
        heights = codes @ (first - second)
        homes[members[small]] = count
        homes[members[large][heights > np.median(heights)]] = small


def means(sample: Space, homes: np.ndarray, count: int) -> Space:
    """The mean of each of `count` cells that has a point, as a code."""
    codes = _codes(sample)
    sums = np.zeros((count + 1, codes.shape[1]), np.int64)
    _add_rows(codes, homes, sums)
    sizes = np.bincount(homes, minlength=count + 1)
    sizes[count] = 0
    rounded = np.rint(sums[sizes > 0] / sizes[sizes > 0, None])
    lengths = (
        np.square(rounded - (0 if sample.packing == simd.PAIRS else 128))
        .sum(axis=1)
        .astype(np.int32)
    )
    return sample._replace(rows=rounded.astype(codes.dtype).view(np.int32), factors=lengths)


@kernel
def _add_rows(codes: np.ndarray, homes: np.ndarray, sums: np.ndarray) -> None:
    for row in range(len(codes)):
        total = sums[homes[row]]
        for column in range(codes.shape[1]):
            total[column] += codes[row, column]
