"""The points on the GPU: as floats, and as half-precision codes if the metric allows."""

import numpy as np

from embedgraph.compute.cuda import arrays
from embedgraph.compute.cuda.gpu import open_gpu
from embedgraph.compute.memory import round_up
from embedgraph.compute.threads import Workers
from embedgraph.rsfk.backend import Backend, Results
from embedgraph.rsfk.costs import Costs
from embedgraph.rsfk.cuda import finish
from embedgraph.rsfk.cuda.codes import TILE, encode
from embedgraph.rsfk.cuda.space import SCRATCH_BYTES, DeviceSpace, float_layout, float_space
from embedgraph.rsfk.cuda.steps import CudaSteps
from embedgraph.rsfk.cuda.tree import Grower
from embedgraph.rsfk.metric import make_geometry

NARROWEST_CODED = 9  # Fewer columns gain nothing from tensor cores, and need finer codes.
BYTES_PER_POINT = 100  # For trees and factors.
BYTES_PER_PLACE, SPARE_PLACES = 17, 20  # A list's, and then its snapshot's or its results'.
TREE_PICOSECONDS = 2e9  # For the launches, and the look at the sample.


class CudaSearcher(Backend):
    """The GPU's back end. `neighbors` is the most that any row will need."""

    def __init__(
        self,
        points: np.ndarray,
        queries: np.ndarray | None,
        metric: str,
        workers: Workers,
        neighbors: int,
    ) -> None:
        self.geometry = make_geometry(points, queries, metric, workers)
        sets = self.geometry.sets
        is_coded = self.geometry.can_be_coded and sets[0].shape[1] >= NARROWEST_CODED
        dtype, width = float_layout(self.geometry)
        row_bytes = width * dtype.itemsize + is_coded * 2 * round_up(width, TILE)
        needed = sum(map(len, sets)) * (row_bytes + BYTES_PER_POINT)
        needed += len(sets[-1]) * BYTES_PER_PLACE * (neighbors + SPARE_PLACES)
        open_gpu().require_memory(
            needed + 2 * SCRATCH_BYTES,
            f"finding {neighbors} neighbours of {len(sets[-1]):,} points",
            "ask for fewer, give a shard size",
        )
        self._floats = [float_space(self.geometry, which) for which in range(len(sets))]
        self.coding = encode(self._floats, self.geometry) if is_coded else None

    @property
    def floats(self) -> list[DeviceSpace]:
        return self._floats

    def costs(self, length: int) -> Costs:
        """What each kind of work costs, in picoseconds, reckoned from the data sheet of an H100."""
        base = self.spaces[0]
        reading = base.rows.row_bytes / 2.5
        return Costs(
            base_count=len(base.rows),
            has_queries=len(self.spaces) > 1,
            pair=0.6 + base.words * (0.065 if base.coded else 0.4),
            level=reading + 20,
            candidate=0.7 * reading + 10,
            lists=60 * length,
            launches=TREE_PICOSECONDS,
        )

    def steps(self, base: DeviceSpace, query_set: DeviceSpace, length: int) -> CudaSteps:
        return CudaSteps(base, query_set, length)

    def one_tree(
        self, key: np.uint64, sizes: tuple[int, int], max_depth: int
    ) -> tuple[np.ndarray, np.ndarray]:
        grower = Grower(self.floats[0], self.floats[0])
        return grower.grow(key, sizes, max_depth), grower.orders[0].points.get()

    def rank(self, query_ids: np.ndarray, lists: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        uploaded = arrays.upload(query_ids, np.uint32), arrays.upload(lists)
        ids, squares = finish.rank(self.floats, *uploaded, False, lists.shape[1])
        return ids.get(), squares.get()

    rank_on_floats = rank

    def write(self, steps: CudaSteps, results: Results) -> np.ndarray:
        return finish.write_results(self.geometry, self.floats, steps.order, steps.lists, results)
