"""t-SNE's repulsion between all pairs of points in the plane, by the method of Barnes and Hut.

Each cell of the tree splits its points into two equal halves, so the tree is stored like a binary
heap: cell c has the children 2c and 2c + 1. The points of a leaf fit in one SIMD vector and
traverse the tree together.
"""

import numpy as np

from embedgraph.compute import simd
from embedgraph.compute.jit import inline, kernel
from embedgraph.compute.simd import Vector, load, store
from embedgraph.compute.threads import Workers

LANES = 16
LEAVES_PER_SLICE = 4096
# A cell is treated as one point if its diagonal is at most this fraction of its distance.
OPENING = 0.5
COUNT, X, Y, LEFT, RIGHT, BOTTOM, TOP = range(7)


def _cuts(count: int, cells: int) -> np.ndarray:
    """Return the boundaries that divide `count` points evenly among `cells` cells."""
    return np.arange(cells + 1) * count // cells


def _levels(count: int) -> int:
    """Return how often `count` points must be halved to leave at most LANES in each leaf."""
    return ((count - 1) // LANES).bit_length()


def tree_order(places: np.ndarray) -> np.ndarray:
    """Order the (2, n) positions so that each cell of the tree holds points that are close.

    The order can be reused for several steps, while the points move only a little.
    """
    count = places.shape[1]
    order = np.arange(count)
    for level in range(_levels(count)):
        cuts = _cuts(count, 2**level)
        ordered = places.take(order, axis=1)
        low = np.minimum.reduceat(ordered, cuts[:-1], axis=1)
        spans = np.maximum.reduceat(ordered, cuts[:-1], axis=1) - low
        cells = np.repeat(np.arange(2**level), np.diff(cuts))
        across = np.where((spans[0] > spans[1])[cells], ordered[0], ordered[1])
        order = order[np.argsort(cells * 2.0 * float(np.ptp(places) + 1) + across)]
    return order


def repulsion(places: np.ndarray, order: np.ndarray, workers: Workers) -> np.ndarray:
    """Return the repulsive term of the t-SNE gradient, as (2, n).

    With q_ij = 1 / (1 + |y_i - y_j|^2), the term for point i is the sum over j of q_ij^2 (y_i -
    y_j), divided by the sum of q over all pairs. `order` comes from `tree_order`.
    """
    count = places.shape[1]
    leaves = 2 ** _levels(count)
    cuts = _cuts(count, leaves)
    ordered = np.zeros((2, count + LANES), np.float32)  # The last leaf loads a whole vector.
    ordered[:, :count] = places.take(order, axis=1)
    cells = np.empty((2 * leaves, TOP + 1), np.float32)
    _summarise(ordered, cuts, cells)
    sums = np.empty((3, leaves, LANES), np.float32)
    workers.run(
        lambda part: _walk(ordered, cuts, cells, part.start, part.stop, sums),
        workers.slices(leaves, LEAVES_PER_SLICE),
    )
    filled = np.flatnonzero(np.arange(LANES) < np.diff(cuts)[:, None])
    found = sums.reshape(3, -1).take(filled, axis=1)
    total = float(found[2].sum(dtype=np.float64)) - count  # Leave out each point's q_ii = 1.
    pushes = np.empty_like(places)
    pushes[0, order], pushes[1, order] = found[:2] / max(total, 1e-6)
    return pushes


@kernel
def _summarise(places: np.ndarray, cuts: np.ndarray, cells: np.ndarray) -> None:
    """Fill each row of `cells` with that cell's point count, centroid and bounding box."""
    leaves = len(cuts) - 1
    for leaf in range(leaves):
        start, stop = cuts[leaf], cuts[leaf + 1]
        cells[leaves + leaf, COUNT] = stop - start
        for axis in range(2):
            total = 0.0
            low, high = np.inf, -np.inf
            for at in range(start, stop):
                total += places[axis, at]
                low = min(low, places[axis, at])
                high = max(high, places[axis, at])
            cells[leaves + leaf, X + axis] = total / (stop - start)
            cells[leaves + leaf, LEFT + 2 * axis] = low
            cells[leaves + leaf, RIGHT + 2 * axis] = high
    for cell in range(leaves - 1, 0, -1):
        first, second = cells[2 * cell], cells[2 * cell + 1]
        cells[cell, COUNT] = first[COUNT] + second[COUNT]
        share = second[COUNT] / cells[cell, COUNT]
        for axis in range(2):
            mean, low, high = X + axis, LEFT + 2 * axis, RIGHT + 2 * axis
            cells[cell, mean] = first[mean] + share * (second[mean] - first[mean])
            cells[cell, low] = min(first[low], second[low])
            cells[cell, high] = max(first[high], second[high])


@inline
def _is_far(cell: np.ndarray, leaf: np.ndarray) -> bool:
    """Test whether a cell is far enough from a leaf to be treated as a single point."""
    across = max(leaf[LEFT] - cell[X], cell[X] - leaf[RIGHT], np.float32(0))
    up = max(leaf[BOTTOM] - cell[Y], cell[Y] - leaf[TOP], np.float32(0))
    diagonal = (cell[RIGHT] - cell[LEFT]) ** 2 + (cell[TOP] - cell[BOTTOM]) ** 2
    # q is smooth over distances below 1, so a very small cell counts as far at any distance.
    return diagonal <= OPENING**2 * (across**2 + up**2 + 0.25)


@inline
def _pushed(
    sums: tuple[Vector, Vector, Vector], across: Vector, up: Vector, weight: np.float32
) -> tuple[Vector, Vector, Vector]:
    """Add the repulsion from `weight` points at the offset (`across`, `up`) to a leaf's sums."""
    q = simd.splat(np.float32(1), LANES) / (across * across + up * up + np.float32(1))
    mass = q * weight
    return sums[0] + mass * q * across, sums[1] + mass * q * up, sums[2] + mass


@kernel
def _walk(
    places: np.ndarray, cuts: np.ndarray, cells: np.ndarray, first: int, last: int, out: np.ndarray
) -> None:
    """Traverse the tree for each leaf from `first` up to `last`, and write its sums to `out`.

    `out` is (3, leaves, LANES): each point's repulsion in x and in y, and its sum of q.
    """
    leaves = len(cuts) - 1
    for leaf in range(first, last):
        x, y = load(places, (0, cuts[leaf]), LANES), load(places, (1, cuts[leaf]), LANES)
        zero = simd.splat(np.float32(0), LANES)
        sums = (zero, zero, zero)
        cell = 1
        while True:
            if _is_far(cells[cell], cells[leaves + leaf]):
                sums = _pushed(sums, x - cells[cell, X], y - cells[cell, Y], cells[cell, COUNT])
            elif cell < leaves:
                cell *= 2
                continue
            else:
                for at in range(cuts[cell - leaves], cuts[cell - leaves + 1]):
                    sums = _pushed(sums, x - places[0, at], y - places[1, at], np.float32(1))
            while cell & 1:  # Climb while this cell is its parent's second child.
                cell >>= 1
            if cell == 0:
                break
            cell += 1
        store(out, (0, leaf), sums[0])
        store(out, (1, leaf), sums[1])
        store(out, (2, leaf), sums[2])
