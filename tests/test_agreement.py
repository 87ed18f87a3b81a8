"""The evidence by which rows are ranked for more work, against numpy."""

import numpy as np
import pytest

from embedgraph.compute.threads import Workers
from embedgraph.rsfk.agreement import Agreement
from embedgraph.rsfk.cpu.searcher import Searcher
from embedgraph.rsfk.lists import EMPTY, NO_ID, int_distances_of


def check_doubts(searcher, spaces, tree_count, has_linear_distances):
    steps, others = searcher.steps(spaces[0], spaces[-1], 16), 10
    agreement = Agreement(steps, len(spaces[0].rows), len(spaces) > 1, others)
    together = []
    for key in range(tree_count):
        leaves = steps.add_random_tree(np.uint64(key), (2, 8), 99)
        agreement.note_tree(leaves)
        members, query_ids = steps.tree_orders()[0], steps.tree_orders()[-1]
        together.append(np.zeros((steps.count, len(spaces[0].rows) + 1), int))
        for start, stop, query_start, query_stop, _ in leaves:
            together[-1][np.ix_(query_ids[query_start:query_stop], members[start:stop])] = 1
    rows = np.arange(steps.count, dtype=np.uint32)
    lists = steps.lists_of(rows)
    ids = (lists & NO_ID)[:, :others]
    meetings = np.take_along_axis(sum(together[-32:]), np.where(ids == NO_ID, -1, ids), axis=1)
    int_distances = int_distances_of(lists)
    logarithms = (
        int_distances.astype(np.float32).view(np.int32) if has_linear_distances else int_distances
    )
    contrasts = (logarithms[:, -1] - logarithms[:, 4]).astype(float)
    contrasts = np.where(lists[:, -1] == EMPTY, 1, np.where(contrasts > 0, contrasts, 2**23))
    disagreement = np.floor(2.0 ** (16 - np.maximum(meetings - 1, 0))).sum(axis=1)
    expected = (disagreement / np.sqrt(contrasts)).astype(np.float32).view(np.int32) >> 15
    expected[int_distances[:, others - 1] == 0] = 0
    np.testing.assert_allclose(agreement.doubts(), expected, atol=1)
    np.testing.assert_allclose(
        agreement.doubts_of(rows[::-7].copy(), lists[::-7].copy()), expected[::-7], atol=1
    )
    assert len(set(expected)) > (tree_count > 3) * 20


def points_with_equals(rng, has_queries):
    points = rng.normal(size=(500, 12)).astype(np.float32)
    points[:40] = points[0]
    return points, points[::3].copy() if has_queries else None


@pytest.mark.parametrize("has_queries", [False, True])
@pytest.mark.parametrize("tree_count", [3, 35])
@pytest.mark.parametrize("coded", [False, True])
def test_doubts_match_numpy(coded, tree_count, has_queries, rng):
    with Workers(2) as workers:
        searcher = Searcher(*points_with_equals(rng, has_queries), "euclidean", workers)
        check_doubts(searcher, searcher.spaces if coded else searcher.floats, tree_count, coded)
