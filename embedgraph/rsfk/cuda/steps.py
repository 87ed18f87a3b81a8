"""The steps under the driver, on the GPU. The lists stay there until the end."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from embedgraph.compute.cuda import arrays
from embedgraph.compute.cuda.arrays import DeviceArray
from embedgraph.compute.cuda.gpu import open_gpu
from embedgraph.compute.cuda.kernels import WARP, blocks_for, load_kernels
from embedgraph.compute.threads import Workers
from embedgraph.rsfk.cuda.join import MEMBERS, blocks_for_queries, join
from embedgraph.rsfk.cuda.space import FOLDER, SCRATCH_BYTES, DeviceSpace
from embedgraph.rsfk.cuda.tree import Grower
from embedgraph.rsfk.leaves import DEPTH

BLOCKS_PER_PROCESSOR = 4  # Of a join.
MEMBER_BYTES = 2**22  # That all queries meet in one round, so that they stay in cache.
LEAST_MEMBERS_PER_PLACE = 16  # Fewer are not worth a list of their own.
EXPLORED_BYTES = 1e9  # For each processor in a launch: about a twentieth of a second.


def _empty_lists(count: int, length: int) -> DeviceArray:
    lists = arrays.empty((count, length), np.int64)
    total = count * length
    load_kernels(FOLDER / "lists.cu").empty_lists(blocks_for(total), lists=lists, total=total)
    return lists


class CudaSteps:
    def __init__(self, base: DeviceSpace, query_set: DeviceSpace, length: int) -> None:
        self.base = base
        self.query_set = query_set
        self.count = len(query_set.rows)
        self.length = length
        self.has_linear_distances = False
        self.gpu = open_gpu()
        self.workers = Workers(1)  # The GPU belongs to the thread that opened it.
        self.lists = _empty_lists(self.count, length)

    @cached_property
    def grower(self) -> Grower:
        return Grower(self.base, self.query_set)

    @property
    def order(self) -> DeviceArray:
        """The queries' ids, in an order that keeps near points together once a tree has grown."""
        if "grower" in vars(self):
            return self.grower.orders[-1].points
        return arrays.upload(np.arange(self.count, dtype=np.uint32))

    def lists_of(self, query_ids: np.ndarray) -> np.ndarray:
        return self.lists.take(arrays.upload(query_ids, np.uint32)).get()

    def entries_at(self, place: int) -> np.ndarray:
        return self.lists.take(None, slice(place, place + 1)).get()[:, 0]

    def add_random_tree(
        self, key: np.uint64, sizes: tuple[int, int], max_depth: int, rows: np.ndarray | None = None
    ) -> np.ndarray:
        grower = self.grower if rows is None else Grower(self.base, self.query_set, rows)
        leaves = grower.grow(key, sizes, max_depth)
        into_own_lists = np.column_stack([leaves[:, :DEPTH], np.zeros_like(leaves[:, 0])])
        members = grower.orders[0].points
        query_ids = grower.orders[-1].points
        join(self.query_set, self.base, query_ids, members, into_own_lists, self.lists)
        return leaves

    def tree_orders(self) -> list[np.ndarray]:
        return [order.points.get() for order in self.grower.orders]

    def explore(self, reach: np.ndarray) -> None:
        self._explore(self.lists.take(None), reach, self.order, self.lists, None)

    def preview_exploring(self, points: np.ndarray, reach: np.ndarray) -> tuple[np.ndarray, int]:
        uploaded = arrays.upload(points, np.uint32)
        computed = arrays.zeros((1,), np.uint64)
        lists = self.lists.take(uploaded)
        self._explore(self.lists, reach, uploaded, lists, computed)
        return lists.get(), int(computed.get()[0])

    def _explore(
        self,
        snapshot: DeviceArray,
        reach: np.ndarray,
        points: DeviceArray,
        lists: DeviceArray,
        computed: DeviceArray | None,
    ) -> None:
        in_place = lists is self.lists
        paths = arrays.upload(np.argwhere(np.arange(reach.max()) < reach[:, None]), np.uint32)
        point_bytes = len(paths) * (self.base.rows.row_bytes + 64)
        step = max(int(self.gpu.processors * EXPLORED_BYTES / point_bytes), 1)
        for start in range(0, len(points), step):
            some = points[start : start + step]
            self.base.kernels("explore.cu").explore(
                blocks_for(len(some) * WARP),
                snapshot=snapshot,
                length=self.length,
                paths=paths,
                path_count=len(paths),
                points=some,
                count=len(some),
                lists=lists if in_place else lists[start : start + step],
                in_place=in_place,
                computed=computed,
                **self.base.named("base"),
            )
            self.gpu.wait()

    def compare_all(
        self,
        progress: Callable[[float], object] = lambda share: None,
        rows: np.ndarray | None = None,
    ) -> None:
        """Offer every point to each query, or to each of `rows`.

        If the queries are too few to fill the GPU, they meet several parts of the base at once.
        Each part fills spare lists, which are merged at the end.
        """
        members = len(self.base.rows)
        count = self.count if rows is None else len(rows)
        query_ids = None if rows is None else arrays.upload(rows, np.uint32)
        parts = min(
            BLOCKS_PER_PROCESSOR * self.gpu.processors // blocks_for_queries(self.query_set, count),
            members // (LEAST_MEMBERS_PER_PLACE * self.length),
            SCRATCH_BYTES // self.lists.nbytes,
        )
        parts = max(parts, 1)
        lists = self.lists if parts == 1 else _empty_lists(parts * self.count, self.length)
        span = max(MEMBER_BYTES // self.base.rows.row_bytes // MEMBERS, 16) * MEMBERS
        for start in range(0, members, parts * span):
            size = min(parts * span, members - start)
            cuts = start + size * np.arange(parts + 1) // parts
            leaves = [[*cuts[part : part + 2], 0, count, part] for part in range(parts)]
            join(self.query_set, self.base, query_ids, None, np.array(leaves), lists)
            progress(size / members)
        if parts > 1:
            load_kernels(FOLDER / "lists.cu").merge_lists(
                blocks_for(self.count * WARP),
                lists=self.lists,
                count=self.count,
                length=self.length,
                parts=lists,
                part_count=parts,
            )
