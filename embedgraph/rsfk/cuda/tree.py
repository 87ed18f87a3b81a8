"""Random sample trees, grown a level at a time by tree.cu."""

import numpy as np

from embedgraph.compute.cuda import arrays
from embedgraph.compute.cuda.kernels import WARP, blocks_for
from embedgraph.compute.random import stream_key
from embedgraph.rsfk.cuda.space import DeviceSpace
from embedgraph.rsfk.leaves import DEPTH, QUERY_START, QUERY_STOP

SPLIT_FIELDS = 11
COUNTING_THREADS = 1024


class Order:
    """A permutation of one set's points, or of some of its rows, in which each node is a run."""

    def __init__(self, space: DeviceSpace, rows: np.ndarray | None = None) -> None:
        self.space = space
        self.points = arrays.upload(np.arange(len(space.rows)) if rows is None else rows, np.uint32)
        self.count = len(self.points)
        self.spare = arrays.empty((self.count,), np.uint32)
        self.slots = arrays.empty((self.count,), np.int32)
        self.sides = arrays.empty((self.count // WARP + 1, 2), np.uint32)


class Grower:
    """Grows trees. `orders` has the order of the base points, then that of any queries."""

    def __init__(
        self, base: DeviceSpace, query_set: DeviceSpace, rows: np.ndarray | None = None
    ) -> None:
        self.base = base
        self.kernels = base.kernels("tree.cu")
        has_queries = query_set is not base or rows is not None
        self.orders = [Order(base), Order(query_set, rows)] if has_queries else [Order(base)]
        self.large_depth = arrays.empty((1,), np.int32)
        self.nodes = self.splits = arrays.empty((0,), np.int32)

    def grow(self, key: np.uint64, sizes: tuple[int, int], max_depth: int) -> np.ndarray:
        """Grow a tree. Returns the leaves that hold a query, as leaves.py describes them."""
        count = self.orders[0].count
        least, most = (min(size, count) for size in sizes)
        if len(self.nodes) != (slot_count := count // least + 1):
            self.nodes = arrays.empty((slot_count, DEPTH + 1), np.int32)
            self.splits = arrays.empty((slot_count, SPLIT_FIELDS), np.int32)
        for array in self.nodes, self.large_depth, *(order.slots for order in self.orders):
            array.clear()
        self.nodes[:1].set([0, count, 0, self.orders[-1].count, 0])

        # Waiting for the answer stalls the GPU, so it is not asked while even halves are too large.
        depth = 0
        level_keys = np.random.default_rng(stream_key(int(key)))
        while depth < max_depth and (count >> depth > most or self.large_depth.get()[0] == depth):
            self._split_level(level_keys.integers(2**63), least, most, max_depth)
            depth += 1
        nodes = self.nodes.get().astype(np.int64)
        return nodes[nodes[:, QUERY_STOP] > nodes[:, QUERY_START]]

    def _split_level(self, key: np.int64, least: int, most: int, max_depth: int) -> None:
        kernels = self.kernels
        splits = self.splits
        base = self.base.named("base")
        level = {
            "nodes": self.nodes,
            "splits": splits,
            "slot_count": len(splits),
            "most": most,
            "max_depth": max_depth,
        }
        kernels.choose_planes(
            blocks_for(len(splits) * WARP), order=self.orders[0].points, key=key, **base, **level
        )
        for order in self.orders:
            kernels.take_sides(
                blocks_for(len(order.sides) * WARP),
                rows=order.space.rows,
                order=order.points,
                slots=order.slots,
                count=order.count,
                splits=splits,
                key=key,
                sides=order.sides,
                **base,
            )
            kernels.count_sides(1, COUNTING_THREADS, sides=order.sides, length=len(order.sides))
        kernels.split_nodes(
            blocks_for(len(splits)),
            base_sides=self.orders[0].sides,
            query_sides=self.orders[1].sides if len(self.orders) > 1 else None,
            least=least,
            large_depth=self.large_depth,
            **level,
        )
        for number, order in enumerate(self.orders):
            kernels.partition(
                blocks_for(order.count),
                order=order.points,
                slots=order.slots,
                count=order.count,
                set=number,
                splits=splits,
                sides=order.sides,
                new_order=order.spare,
            )
            order.points, order.spare = order.spare, order.points
