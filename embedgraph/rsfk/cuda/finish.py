"""From lists of candidates to the results, by finish.cu."""

import numpy as np

from embedgraph.compute.cuda import arrays
from embedgraph.compute.cuda.arrays import DeviceArray
from embedgraph.compute.cuda.kernels import BLOCK, USUAL_SHARED_BYTES, WARP, blocks_for
from embedgraph.rsfk.backend import Results
from embedgraph.rsfk.cuda.space import SCRATCH_BYTES, DeviceSpace
from embedgraph.rsfk.metric import Geometry

EUCLIDEAN, POINCARE, SQUARED = range(3)


def rank(
    floats: list[DeviceSpace], query_ids: DeviceArray, lists: DeviceArray, in_place: bool, kept: int
) -> tuple[DeviceArray, DeviceArray]:
    """The ids and scaled squares of the `kept` nearest in each query's list.

    That is its own row of `lists` if `in_place`, and else the row of its place in `query_ids`.
    """
    ids = arrays.empty((len(query_ids), kept), np.uint32)
    squares = arrays.empty((len(query_ids), kept), np.float64)
    warps = max(min(BLOCK // WARP, USUAL_SHARED_BYTES // lists.row_bytes), 1)
    floats[0].kernels("finish.cu").rank(
        blocks_for(len(query_ids), warps),
        warps * WARP,
        warps * lists.row_bytes,
        skips_self=len(floats) == 1,
        query_ids=query_ids,
        count=len(query_ids),
        lists=lists,
        length=lists.shape[1],
        in_place=in_place,
        kept=kept,
        ids=ids,
        squares=squares,
        **floats[-1].named("query_set"),
        **floats[0].named("base"),
    )
    return ids, squares


def write_results(
    geometry: Geometry,
    floats: list[DeviceSpace],
    order: DeviceArray,
    lists: DeviceArray,
    results: Results,
) -> np.ndarray:
    """Rank all lists, in an order. Returns the scaled square of each one's farthest result."""
    neighbors = arrays.empty(results.ids.shape, np.int32)
    distances = arrays.empty(results.ids.shape, results.distances.dtype)
    farthest = arrays.empty((len(lists),), np.float64)
    form = {"euclidean": EUCLIDEAN, "poincare": POINCARE}.get(geometry.metric, SQUARED)
    step = SCRATCH_BYTES // (12 * results.others)
    for start in range(0, len(order), step):
        query_ids = order[start : start + step]
        ids, squares = rank(floats, query_ids, lists, True, results.others)
        floats[0].kernels("finish.cu").write_results(
            blocks_for(len(query_ids) * neighbors.shape[1]),
            query_ids=query_ids,
            count=len(query_ids),
            ids=ids,
            squares=squares,
            kept=results.others,
            form=form,
            multiple=geometry.multiple,
            columns=neighbors.shape[1],
            neighbors=neighbors,
            distances=distances,
            in_double=distances.dtype == np.float64,
            farthest=farthest,
        )
    neighbors.get(results.ids)
    distances.get(results.distances)
    return farthest.get()
