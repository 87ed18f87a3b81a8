"""The steps under the driver, on the CPU: add a tree, explore, or compare all pairs."""

import threading
from collections.abc import Callable
from functools import partial

import numpy as np

from embedgraph.compute.threads import Workers
from embedgraph.rsfk.cpu import join
from embedgraph.rsfk.cpu.explore import Snapshot, explore
from embedgraph.rsfk.cpu.space import Space, padded_ids
from embedgraph.rsfk.cpu.tree import Tree, grow
from embedgraph.rsfk.leaves import DEPTH, START, STOP
from embedgraph.rsfk.lists import empty_lists

SUBTREE_BYTES = 2**22  # A subtree of this size stays in cache while it is split and joined.
WORDS_PER_TASK = 2e9  # Products of words: about a twentieth of a second.


def make_tree(
    base: Space,
    query_set: Space,
    key: np.uint64,
    sizes: tuple[int, int],
    max_depth: int,
    rows: np.ndarray | None = None,
) -> Tree:
    """A tree that is not yet split. If `rows` are given, only those queries go down it."""
    order = padded_ids(np.arange(len(base.rows)))
    if query_set is base and rows is None:
        return Tree(key, *sizes, int(max_depth), order, order, False)
    queries = padded_ids(np.arange(len(query_set.rows)) if rows is None else rows)
    return Tree(key, *sizes, int(max_depth), order, queries, True)


def leaves_of(
    base: Space,
    query_set: Space,
    tree: Tree,
    workers: Workers,
    use: Callable[[np.ndarray], object] = len,
) -> np.ndarray:
    """Grow a tree, and return its leaves.

    The top is split level by level. Each subtree is then one task, which passes its leaves to `use`
    while its points are still in cache.
    """
    most = max(
        min(SUBTREE_BYTES // base.rows[0].nbytes, len(tree.order) // (8 * workers.count)), tree.most
    )
    large = [np.array([0, len(tree.order), 0, len(tree.query_order), 0])]
    small: list[np.ndarray] = []
    while large:
        halves = workers.map(lambda node: grow(base, query_set, tree, node, node[DEPTH] + 1), large)
        nodes = [node for pair in halves for node in pair]
        large = []
        for node in nodes:
            is_large = node[STOP] - node[START] > most and node[DEPTH] < tree.max_depth
            (large if is_large else small).append(node)

    def finish(node: np.ndarray) -> np.ndarray:
        leaves = grow(base, query_set, tree, node, tree.max_depth)
        use(leaves)
        return leaves

    return np.vstack(
        list(workers.map(finish, sorted(small, key=lambda node: node[START] - node[STOP])))
    )


class Steps:
    """The CPU's `ListSteps`. Without separate queries, `query_set` is `base` itself."""

    def __init__(self, base: Space, query_set: Space, length: int, workers: Workers) -> None:
        self.base = base
        self.query_set = query_set
        self.workers = workers
        self.count = len(query_set.rows)
        self.length = length
        self.has_linear_distances = bool(base.packing)
        self.lists = empty_lists(len(query_set.rows), length, workers)
        self.order = np.arange(len(query_set.rows), dtype=np.uint32)  # Near points come together.
        self._member_order = self.order
        self._one_way = join.AMONG if query_set is base else join.ONE_WAY
        self._own = threading.local()

    def tile_buffer(self) -> join.TileBuffer:
        """This thread's own."""
        if not hasattr(self._own, "buffer"):
            self._own.buffer = join.make_tile_buffer(self.base)
        return self._own.buffer

    def join(
        self,
        query_ids: np.ndarray,
        members: np.ndarray,
        leaves: np.ndarray,
        mode: int,
        shared_limits: np.ndarray = join.UNSHARED,
    ) -> None:
        """Call `join.join` with these points and lists."""
        sets = self.query_set, self.base
        join.join(
            *sets, query_ids, members, leaves, self.lists, shared_limits, mode, self.tile_buffer()
        )

    def _side(self) -> int:
        """How many points make a task when all their pairs are compared."""
        return int((WORDS_PER_TASK / (self.base.words + 8 + self.lists.shape[1] / 8)) ** 0.5)

    def lists_of(self, query_ids: np.ndarray) -> np.ndarray:
        return self.lists[query_ids]

    def entries_at(self, place: int) -> np.ndarray:
        return self.lists[:, place]

    def add_random_tree(
        self, key: np.uint64, sizes: tuple[int, int], max_depth: int, rows: np.ndarray | None = None
    ) -> np.ndarray:
        tree = make_tree(self.base, self.query_set, key, sizes, max_depth, rows)
        if rows is None:
            self._member_order = tree.order
            self.order = tree.query_order
        return self.add_tree(tree)

    def tree_orders(self) -> list[np.ndarray]:
        return [self._member_order, self.order]

    def add_tree(self, tree: Tree) -> np.ndarray:
        """Offer each point the others in its leaf. Returns the leaves."""
        mode = self._one_way if tree.has_queries else join.WITHIN
        joining = partial(self.join, tree.query_order, tree.order, mode=mode)
        return leaves_of(self.base, self.query_set, tree, self.workers, joining)

    def explore(self, reach: np.ndarray) -> None:
        snapshot = Snapshot(np.empty(self.lists.shape, np.uint32), 1)
        self.workers.run(
            lambda part: np.copyto(snapshot.ids[part], self.lists[part], casting="unsafe"),
            self.workers.slices(self.count, self.count),
        )
        parts = self.workers.slices(
            len(self.order), int(WORDS_PER_TASK / 8 / reach.sum() / (self.base.words + 40))
        )
        points = (self.order[part] for part in parts)
        self.workers.run(
            lambda ids: explore(self.base, snapshot, reach, ids, self.lists, ids), points
        )

    def preview_exploring(self, points: np.ndarray, reach: np.ndarray) -> tuple[np.ndarray, int]:
        lists = self.lists[points]
        rows = np.arange(len(points), dtype=np.uint32)
        return lists, explore(
            self.base, Snapshot(self.lists.view(np.uint32), 2), reach, points, lists, rows
        )

    def compare_all(
        self,
        progress: Callable[[float], object] = lambda share: None,
        rows: np.ndarray | None = None,
    ) -> None:
        """Compare every pair, in rounds of tasks that write to different lists."""
        side = self._side()
        query_ids = self.order if rows is None else rows
        if self.query_set is self.base and rows is None:
            # Blocks meet their nearest in the order first, which soon makes the limits tight.
            count = 2 ** max((len(self.order) // side).bit_length(), 4 * (len(self.order) > 2048))
            cuts = len(self.order) * np.arange(count + 1) // count
            members = self.order
            blocks = np.column_stack([cuts[:-1], cuts[1:]])
            firsts = [
                np.flatnonzero(np.arange(count) <= np.arange(count) ^ flips)
                for flips in range(count)
            ]
            rounds = (
                (
                    np.hstack([blocks[own ^ flips], blocks[own]]),
                    join.MUTUAL if flips else join.WITHIN,
                )
                for flips, own in enumerate(firsts)
            )
        else:
            members = np.arange(len(self.base.rows), dtype=np.uint32)
            parts = self.workers.slices(len(query_ids), side)
            step = side * side // (parts[0].stop + 16)
            count = -(-len(members) // step)
            rounds = (
                (
                    np.array(
                        [
                            [start, min(start + step, len(members)), part.start, part.stop]
                            for part in parts
                        ]
                    ),
                    self._one_way,
                )
                for start in range(0, len(members), step)
            )
        for tasks, mode in rounds:
            self.workers.run(partial(self.join, query_ids, members, mode=mode), tasks[:, None])
            progress(1 / count)
