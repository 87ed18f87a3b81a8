"""Exact search in few dimensions, where a cell's bounding box rules out most other cells.

The cells are the leaves of a tree that splits along the axes. The queries of one cell walk the
tree together, nearer child first, and skip each box that is too far to improve their lists.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from embedgraph.compute import simd
from embedgraph.compute.jit import inline, kernel, unsigned
from embedgraph.compute.simd import Vector
from embedgraph.compute.threads import Workers
from embedgraph.rsfk.cpu import join
from embedgraph.rsfk.cpu.space import Space, coordinate, int_distances
from embedgraph.rsfk.cpu.steps import Steps, leaves_of, make_tree
from embedgraph.rsfk.cpu.tile import PANEL, Panels, make_panels, pack
from embedgraph.rsfk.cpu.tree import DEEPEST
from embedgraph.rsfk.leaves import DEPTH, START, STOP
from embedgraph.rsfk.lists import limit_of

SMALLEST_CELL = 48  # The most points in a cell, unless the lists are long.
POINTS_PER_TASK = 2**13
CELLS_TO_TRY = 24
ROUNDING = 1 - 1e-6  # A box's distance is lowered by more than rounding can have raised it.
FIRST, SECOND = 2, 3  # The columns of a node that hold its children.


class Boxes(NamedTuple):
    """A tree's nodes, children before their parent. The last one is the root."""

    nodes: np.ndarray  # Rows of (start, stop, first child, second child). A leaf's children are -1.
    lows: np.ndarray
    highs: np.ndarray
    factors: np.ndarray  # The least by which a point of the node scales its squared distances.


def split_into_cells(
    space: Space, length: int, key: np.uint64, workers: Workers
) -> tuple[np.ndarray, np.ndarray]:
    """Returns the cells in order, as the leaves of a tree, and the order of the points."""
    most = max(SMALLEST_CELL, 2 * length)
    tree = make_tree(space, space, key, (most // 4, most), DEEPEST)._replace(along_axes=True)
    leaves = leaves_of(space, space, tree, workers)
    return leaves[leaves[:, START].argsort()], tree.order


def make_boxes(space: Space, order: np.ndarray, leaves: np.ndarray) -> Boxes:
    count = 2 * len(leaves) - 1
    lows, highs = np.empty((2, count, space.words), space.factors.dtype)
    boxes = Boxes(np.empty((count, 4), np.int64), lows, highs, np.empty(count, space.factors.dtype))
    _fill_boxes(space, order, leaves, np.empty((DEEPEST + 1, 2), np.int64), boxes)
    return boxes


@kernel
def _fill_boxes(
    space: Space, order: np.ndarray, leaves: np.ndarray, stack: np.ndarray, boxes: Boxes
) -> None:
    """Bound each leaf, and join two nodes under a parent whenever the latest are equally deep."""
    nodes, lows, highs, factors = boxes
    node = pending = 0
    for leaf in leaves:
        points = order[leaf[START] : leaf[STOP]]
        nodes[node, START], nodes[node, STOP] = leaf[START], leaf[STOP]
        nodes[node, FIRST] = nodes[node, SECOND] = -1
        factors[node] = _factor(space, points[0])
        for point in points:
            factors[node] = min(factors[node], _factor(space, point))
        for axis in range(space.words):
            low = high = coordinate(space, points[0], axis)
            for point in points:
                value = coordinate(space, point, axis)
                low, high = min(low, value), max(high, value)
            lows[node, axis], highs[node, axis] = low, high
        depth = leaf[DEPTH]
        while pending and stack[pending - 1, 1] == depth:
            pending -= 1
            first, second = stack[pending, 0], node
            node += 1
            depth -= 1
            nodes[node, FIRST], nodes[node, SECOND] = first, second
            factors[node] = min(factors[first], factors[second])
            for axis in range(space.words):
                lows[node, axis] = min(lows[first, axis], lows[second, axis])
                highs[node, axis] = max(highs[first, axis], highs[second, axis])
        stack[pending, 0], stack[pending, 1] = node, depth
        pending += 1
        node += 1


class _Cell(NamedTuple):
    """One thread's copy of the queries that walk the tree together."""

    queries: Panels
    limits: np.ndarray  # Of their lists.
    places: np.ndarray  # Of those that reach a leaf,
    ids: np.ndarray  # and their ids.


class BoxSearch:
    """Fills the lists of `steps`. `orders` are those of the base, and last of the queries."""

    def __init__(
        self, steps: Steps, orders: list[np.ndarray], boxes: Boxes, query_cells: np.ndarray
    ) -> None:
        self.steps = steps
        self.orders = orders
        self.boxes = boxes
        self.cells = query_cells
        self.sizes = query_cells[:, STOP] - query_cells[:, START]

    def _search(self, cells: np.ndarray, most_pairs: float = np.inf) -> int:
        steps = self.steps
        queries = make_panels(steps.query_set, int(self.sizes.max()))
        arrays = (np.zeros(len(queries.factors), kind) for kind in (np.int32, np.uint32, np.uint32))
        return _search_cells(
            (steps.base, steps.query_set),
            (self.orders[0], self.orders[-1]),
            self.boxes,
            cells,
            most_pairs,
            steps.lists,
            join.UNSHARED,
            join.AMONG if steps.query_set is steps.base else join.ONE_WAY,
            steps.tile_buffer(),
            _Cell(queries, *arrays),
            np.empty(DEEPEST + 1, np.int64),
        )

    def stays_within(self, pairs: float) -> bool:
        """Try some cells. Returns whether their queries met at most so many points on average."""
        tried = np.unique(np.linspace(0, len(self.cells) - 1, CELLS_TO_TRY).astype(int))
        most = float(pairs * self.sizes[tried].sum())
        return self._search(self.cells[tried], most) <= most

    def run(self, progress: Callable[[float], object]) -> None:
        workers = self.steps.workers
        parts = workers.slices(len(self.cells), int(POINTS_PER_TASK / self.sizes.mean()))
        for _ in workers.map(self._search, (self.cells[part] for part in parts)):
            progress(1 / len(parts))


@inline
def _factor(space: Space, point: int) -> float:
    return space.factors.dtype.type(1) if space.normalizes else space.factors[point]


@inline
def _to_box(space: Space, queries: Panels, panel: int, boxes: Boxes, node: int) -> Vector:
    """Lower bounds on the integer distances from a panel of queries to the points of a node."""
    squares = simd.splat(boxes.lows.dtype.type(0), PANEL)
    for axis in range(unsigned(space.words)):
        values = simd.load(queries.words, (panel, axis), PANEL)
        gaps = simd.maximum(boxes.lows[node, axis] - values, values - boxes.highs[node, axis])
        gaps = simd.maximum(gaps, 0)
        squares += gaps * gaps
    factors = simd.load(queries.factors, panel * PANEL, PANEL)
    return int_distances(space, squares * ROUNDING, boxes.factors[node], factors)


@inline
def _reaching(space: Space, cell: _Cell, count: int, boxes: Boxes, node: int) -> int:
    """List the places of the queries whose lists a node may improve, and return their number.

    For a node with children, one such query is enough.
    """
    size = 0
    for first in range(0, count, PANEL):
        bounds = _to_box(space, cell.queries, first // PANEL, boxes, node)
        hits = simd.bits(bounds < simd.load(cell.limits, first, PANEL))
        hits &= (1 << min(count - first, PANEL)) - 1
        if hits and boxes.nodes[node, FIRST] >= 0:
            return 1
        while hits:
            cell.places[unsigned(size)] = first + simd.lowest_bit(hits)
            hits &= hits - 1
            size += 1
    return size


@inline
def _apart(cell: _Cell, boxes: Boxes, node: int) -> float:
    """The squared distance from the first of a cell's queries to a node's box."""
    square = zero = boxes.lows.dtype.type(0)
    for axis in range(boxes.lows.shape[1]):
        value = cell.queries.words[0, axis, 0]
        square += max(boxes.lows[node, axis] - value, value - boxes.highs[node, axis], zero) ** 2
    return square


@kernel
def _search_cells(
    spaces: tuple[Space, Space],
    orders: tuple[np.ndarray, np.ndarray],
    boxes: Boxes,
    cells: np.ndarray,
    most_pairs: float,
    lists: np.ndarray,
    unshared: np.ndarray,
    mode: int,
    buffer: join.TileBuffer,
    cell: _Cell,
    stack: np.ndarray,
) -> int:
    """Complete the lists of the queries in `cells`. Each pair has the base, then the queries.

    Returns how many pairs it compared or bounded, and gives up once they are over `most_pairs`.
    """
    base, query_set = spaces
    pairs = 0
    for leaf in cells:
        queries = orders[1][leaf[START] : leaf[STOP]]
        pack(query_set, queries, cell.queries)
        for place in range(len(queries)):
            cell.limits[place] = limit_of(lists, queries[place])
        stack[0] = len(boxes.nodes) - 1
        pending = 1
        while pending and pairs <= most_pairs:
            pending -= 1
            pairs += 2 * len(queries)
            node = unsigned(stack[pending])
            count = _reaching(query_set, cell, len(queries), boxes, node)
            first, second = boxes.nodes[node, FIRST], boxes.nodes[node, SECOND]
            if count and first >= 0:
                if _apart(cell, boxes, first) > _apart(cell, boxes, second):
                    first, second = second, first
                stack[pending], stack[pending + 1] = second, first
                pending += 2
            elif count:
                members = orders[0][boxes.nodes[node, START] : boxes.nodes[node, STOP]]
                pairs += count * len(members)
                ids = cell.ids[:count]
                for at in range(count):
                    ids[at] = queries[cell.places[at]]
                join.join_leaf(query_set, base, ids, members, lists, unshared, mode, buffer)
                for at in range(count):
                    cell.limits[cell.places[at]] = limit_of(lists, ids[at])
    return pairs
