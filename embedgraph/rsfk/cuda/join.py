"""Cutting all pairs between queries and members into the blocks and launches of join.cu."""

import numpy as np

from embedgraph.compute.cuda import arrays
from embedgraph.compute.cuda.arrays import DeviceArray
from embedgraph.compute.cuda.gpu import open_gpu
from embedgraph.compute.cuda.kernels import BLOCK, WARP, blocks_for
from embedgraph.rsfk.cuda.space import WORD_BYTES, DeviceSpace
from embedgraph.rsfk.leaves import QUERY_START, QUERY_STOP, START, STOP

# The shape of the kernel's shared memory.
MEMBERS, WIDEST_CHUNK = 64, 16
RESULT_BYTES = BLOCK // WARP * 16 * (MEMBERS + 4) * 4
# Pairs times words for each processor in a launch: about a tenth of a second.
CODED_WORK, FLOAT_WORK = 1e10, 2e9


def queries_per_block(space: DeviceSpace) -> int:
    return 128 if space.coded else 64


def _shared_bytes(space: DeviceSpace) -> int:
    row_bytes = (min(space.words, WIDEST_CHUNK) | 1) * WORD_BYTES
    return queries_per_block(space) * row_bytes + max(MEMBERS * row_bytes, RESULT_BYTES)


def _tasks(leaves: np.ndarray, block_queries: int) -> np.ndarray:
    """A row for each block: a leaf's members, with as many of its queries as a block holds."""
    counts = -(-(leaves[:, QUERY_STOP] - leaves[:, QUERY_START]) // block_queries)
    tasks = np.repeat(leaves, counts, axis=0)
    turns = np.arange(len(tasks)) - np.repeat(np.cumsum(counts) - counts, counts)
    tasks[:, QUERY_START] += block_queries * turns
    tasks[:, QUERY_STOP] = np.minimum(tasks[:, QUERY_STOP], tasks[:, QUERY_START] + block_queries)
    return tasks


def join(
    query_set: DeviceSpace,
    base: DeviceSpace,
    query_order: DeviceArray | None,
    member_order: DeviceArray | None,
    leaves: np.ndarray,
    lists: DeviceArray,
) -> None:
    """Offer each leaf's members to its queries. An order of None is that of the points.

    A row of `leaves` has the start and stop of its members, then of its queries, then the number of
    the set of lists to use. `lists` holds such sets end to end, and leaves with the same queries
    must use different ones.
    """
    gpu = open_gpu()
    block_queries = queries_per_block(base)
    tasks = _tasks(leaves, block_queries)
    work = np.cumsum(tasks[:, STOP] - tasks[:, START]) * float(block_queries * (base.words + 8))
    launches = work // (gpu.processors * (CODED_WORK if base.coded else FLOAT_WORK))
    for some in np.split(tasks, np.flatnonzero(np.diff(launches)) + 1):
        uploaded = arrays.upload(some, np.int32)
        base.kernels("join.cu").join(
            len(some),
            BLOCK,
            _shared_bytes(base),
            query_order=query_order,
            member_order=member_order,
            tasks=uploaded,
            skips_self=query_set is base,
            lists=lists,
            list_count=len(query_set.rows),
            length=lists.shape[1],
            **query_set.named("query_set"),
            **base.named("base"),
        )
        gpu.wait()


def blocks_for_queries(space: DeviceSpace, count: int) -> int:
    return blocks_for(count, queries_per_block(space))
